"""Molecular dynamics whose forces come from a function of the edges."""

from collections.abc import Callable
from os import PathLike
from typing import Any, SupportsFloat, TypedDict, type_check_only

class Error(Exception):
    """An error of the library, which names its cause."""

class Array:
    """A lent property, for `from_dlpack` of PyTorch, NumPy, CuPy or JAX. It must not be written."""

    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...  # noqa: ANN401

@type_check_only
class Graph(TypedDict):
    """The first five have a row for each edge, and the last two for each atom and ghost."""

    particle: Array
    neighbor: Array
    neighbor_id: Array
    shift: Array
    separation: Array
    x: Array
    kind: Array

@type_check_only
class Thermo(TypedDict):
    """The state of all ranks together. The energies are per atom."""

    step: int
    particles: int
    edges: int
    potential_energy: float
    kinetic_energy: float

class Job:
    """This rank's part in a run."""

    @property
    def rank(self) -> int: ...
    @property
    def cuda_device(self) -> int | None: ...
    @property
    def cuda_stream(self) -> int | None: ...
    @property
    def bytes_moved(self) -> int:
        """What the library has copied between the host and the device so far."""

class Simulation:
    """Atoms from a file, under velocity Verlet. Every rank must make each call.

    The model returns the forces on this rank's atoms and ghosts, as an array of float64 with three columns, and this
    rank's part of the energy.
    """

    def __init__(
        self,
        job: Job,
        path: str | PathLike[str],
        model: Callable[[Graph], tuple[object, SupportsFloat]],
        *,
        cutoff: float,
        skin: float,
        dt: float,
    ) -> None: ...
    def advance(self, steps: int) -> None: ...
    def measure(self) -> Thermo: ...

def run(program: Callable[[Job], None]) -> int:
    """Calls a program on every rank, once in a process, and returns the exit code."""
