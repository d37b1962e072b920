"""Models that keep what they are lent, speak old DLPack, fail, or are in the docs. The argument names the case."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsFloat

import corpuscle_md
import numpy as np
from with_numpy import model

if TYPE_CHECKING:
    from corpuscle_md import Graph, Job

    Model = Callable[[Graph], tuple[object, SupportsFloat]]


def melt(job: Job, forces: Model) -> corpuscle_md.Simulation:
    return corpuscle_md.Simulation(job, "tests/data/melt864.data", forces, cutoff=2.5, skin=0.3, dt=0.005)


def assert_raises(kind: type[Exception], text: str, work: Callable[[], object]) -> None:
    try:
        work()
    except kind as exception:
        assert text in str(exception), exception
    else:
        raise AssertionError(f"no exception, but `{text}` was expected")


def assert_moves_as_usual(job: Job, forces: Model) -> None:
    simulations = [melt(job, forces), melt(job, model)]
    for simulation in simulations:
        simulation.advance(12)
    assert simulations[0].measure() == simulations[1].measure()


def arrays_outlive_the_simulation(job: Job) -> None:
    kept = []

    def keep(graph: Graph) -> tuple[object, float]:
        for lent in graph["x"], graph["separation"]:
            array = np.from_dlpack(lent)
            assert not array.flags.writeable and not array.flags.owndata
            kept.append((lent, array, array.copy()))
        return model(graph)

    assert_moves_as_usual(job, keep)
    assert len(kept) == 26
    assert all(np.array_equal(array, copy) and np.array_equal(np.from_dlpack(lent), copy) for lent, array, copy in kept)


class Old:
    """An array as a library from before DLPack 1.0 hands it over."""

    def __init__(self, array: Any) -> None:  # noqa: ANN401
        self.array = array

    def __dlpack_device__(self) -> Any:  # noqa: ANN401
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream: int | None = None) -> Any:  # noqa: ANN401
        return self.array.__dlpack__(stream=stream)


def old_libraries_lend_and_take(job: Job) -> None:
    def old(graph: Graph) -> tuple[object, float]:
        old_graph: Any = {name: Old(array) for name, array in graph.items()}
        forces, energy = model(old_graph)
        return Old(np.asfortranarray(forces)), energy

    assert_moves_as_usual(job, old)


def wrong_results_are_refused(job: Job) -> None:
    def start_with(change: Callable[[Any], object]) -> Callable[[], object]:
        return lambda: melt(job, lambda graph: (change(model(graph)[0]), 0.0))

    assert_raises(corpuscle_md.Error, "holds f32, but it must hold f64", start_with(np.float32))
    assert_raises(corpuscle_md.Error, "must have rows of 3", start_with(np.transpose))
    assert_raises(corpuscle_md.Error, "has given 5 forces for", start_with(lambda forces: forces[:5]))
    assert_raises(TypeError, "a `list` is not an array", start_with(list))

    calls = iter(range(2))
    simulation = melt(job, lambda graph: (model(graph)[0], 1 / (1 - next(calls))))
    assert_raises(ZeroDivisionError, "zero", lambda: simulation.advance(1))
    assert_raises(corpuscle_md.Error, "its last step has failed", lambda: simulation.advance(1))


def one_rank_raises(job: Job) -> None:
    def fail(graph: Graph) -> tuple[object, float]:
        if job.rank == 1:
            raise ValueError("no weights")
        return model(graph)

    melt(job, fail).advance(5)


def run_the_page(job: Job, block_count: int) -> None:
    """Runs the first blocks of docs/python.md. The second replaces the model of the first."""
    blocks = re.findall(r"```python\n(.*?)```", Path("docs/python.md").read_text(), re.DOTALL)
    assert len(blocks) == 2, "each block of the page needs a test"
    page: dict[str, Any] = {"__name__": "page"}
    exec("".join(blocks[:block_count]), page)  # noqa: S102
    page["main"](job)

    simulations = [melt(job, page["model"]), melt(job, model)]
    for simulation in simulations:
        simulation.advance(12)
    found, expected = (simulation.measure() for simulation in simulations)
    assert math.isclose(found["potential_energy"], expected["potential_energy"], rel_tol=1e-9)
    assert math.isclose(found["kinetic_energy"], expected["kinetic_energy"], rel_tol=1e-9)


def the_page_runs_with_numpy(job: Job) -> None:
    run_the_page(job, block_count=1)


def the_page_runs_with_torch(job: Job) -> None:
    run_the_page(job, block_count=2)


if __name__ == "__main__":
    sys.exit(corpuscle_md.run(globals()[sys.argv[1]]))
