"""The first stage: runs the examples, and reduces the output of each to a few MB. It needs only numpy."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import formats
import galaxies
from data import Record, pack, save


@dataclass
class Job:
    examples: Path
    scratch: Path
    is_small: bool

    def run(self, command: str) -> list[Record]:
        """Runs an example in the scratch folder, and returns its reports."""
        example, *flags = command.split()
        arguments = [str(self.examples / example), *flags, "--json"]
        result = subprocess.run(arguments, cwd=self.scratch, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise RuntimeError(f"`{command}` ended with the code {result.returncode}: {result.stderr.strip()}")
        return [json.loads(line) for line in result.stdout.splitlines()]


def dam_break(job: Job) -> Record:
    spacing = 0.1 if job.is_small else 0.01
    job.run(f"dam_break --dp {spacing} --end 0.6 --output water.pvd")
    water = formats.read_last_frame(job.scratch / "water.pvd")
    speed = np.linalg.norm(water["velocity"], axis=1)
    return pack("position", water["position"], np.uint16) | pack("speed", speed, np.uint8) | {"spacing": spacing}


def probes(job: Job) -> Record:
    spacing = 0.1 if job.is_small else 0.01
    end = 0.5 if job.is_small else 4.0
    job.run(f"dam_break --dp {spacing} --end {end} --probes probes.csv")
    return {"table": np.genfromtxt(job.scratch / "probes.csv", delimiter=",", names=True), "spacing": spacing}


def taylor_green(job: Job, n: int, reynolds: int, end: float, level: float | None) -> Record:
    """Keeps the size of the vorticity near the level of the surface. Without one, that encloses 4% of the box."""
    reports = job.run(f"vortex --n {n} --reynolds {reynolds} --end {end} --output last.pvti")
    vorticity = formats.read_vtk(job.scratch / "last.pvti")["vorticity"]
    strength = np.linalg.norm(vorticity, axis=1).reshape(n, n, n)
    if level is None:
        level = float(np.quantile(strength, 0.96))
    # Values far from the level do not shape the surface, and the file is much smaller without them.
    record = pack("strength", strength.clip(0.4 * level, 4.0 * level), np.uint8)
    record |= {key: [report[key] for report in reports] for key in ("t", "dissipation")}
    return record | {"level": level, "reynolds": reynolds}


def vortex(job: Job) -> Record:
    if job.is_small:
        return taylor_green(job, n=16, reynolds=50, end=4.0, level=None)
    # These points resolve this flow as well as 256 do that at 1,600, in a fifteenth of the time.
    return taylor_green(job, n=128, reynolds=600, end=9.0, level=None)


def vortex_1600(job: Job) -> Record:
    if job.is_small:
        return taylor_green(job, n=16, reynolds=1600, end=1.0, level=1.2)
    return taylor_green(job, n=256, reynolds=1600, end=10.0, level=9.0)


def galaxy(job: Job) -> Record:
    count = 400 if job.is_small else 400_000
    formats.write_stars(job.scratch / "first.xyz", *galaxies.encounter(count))
    job.run("galaxy --input first.xyz --steps 800 --precision f32 --output last.xyz")
    return {"position": formats.read_xyz_positions(job.scratch / "last.xyz").astype(np.float16)}


def gray_scott(job: Job) -> Record:
    # The example's seed does not touch its shell, so only the spheres get a pattern.
    n = 80 if job.is_small else 256
    end = 2500 if job.is_small else 6000
    steps = round(end * max(1.0, (n / 128) ** 2))
    job.run(f"gray_scott_sparse --shape spheres --n {n} --steps {steps} --output last.pvtp")
    points = formats.read_vtk(job.scratch / "last.pvtp")
    # A point's id is its number in the whole mesh.
    return pack("u", points["u"][:, 0], np.uint8) | {"number": points["id"][:, 0].astype(np.uint32), "n": n}


def chute(job: Job) -> Record:
    size = "--steps 50" if job.is_small else "--steps 25000 --replicate 2 1 1"
    job.run(f"chute --size-ratio 6 {size} --thermo 5000 --checkpoint last")
    grains = formats.read_checkpoint(job.scratch / "last", "grains")
    position = grains["x"].astype(np.float32)
    position[:, :2] %= grains["box"][:2]
    speed = np.linalg.norm(grains["v"], axis=1)
    return {"position": position, "diameter": grains["diameter"][:, 0]} | pack("speed", speed, np.uint8)


def polymer(job: Job) -> Record:
    size = "--steps 500" if job.is_small else "--steps 50000 --replicate 2 2 2"
    job.run(f"polymer {size} --bending 1.5 --thermo 5000 --checkpoint last")
    beads = formats.read_checkpoint(job.scratch / "last", "beads")
    box = beads["box"]
    # The example's chains have 16 beads with consecutive ids. Each is made whole, with its centre in the box.
    chains = beads["x"].reshape(-1, 16, 3)
    bonds = np.diff(chains, axis=1, prepend=chains[:, :1])
    chains = chains - box * np.rint(bonds / box).cumsum(axis=1)
    chains -= box * np.floor(chains.mean(axis=1, keepdims=True) / box)
    return {"chains": chains.astype(np.float32)}


Run = Callable[[Job], Record]
GALLERY: dict[str, Run] = {run.__name__: run for run in (dam_break, vortex, galaxy, chute, polymer, gray_scott)}
ALL = GALLERY | {run.__name__: run for run in (vortex_1600, probes)}


def simulate(names: list[str], examples: Path, data: Path, is_small: bool) -> bool:
    """Makes the runs at once, and saves each as it ends. Returns whether all have succeeded."""
    data.mkdir(parents=True, exist_ok=True)
    start = time.monotonic()

    def attempt(name: str) -> bool:
        try:
            with tempfile.TemporaryDirectory(prefix=f"{name}-") as scratch:
                path = save(data, name, ALL[name](Job(examples.resolve(), Path(scratch), is_small)))
        except Exception as error:  # noqa: BLE001 - no fault of one run may cost the others
            print(f"error: {name}: {error}", file=sys.stderr, flush=True)
            return False
        print(f"{path.name}: {path.stat().st_size / 1e6:.2f} MB after {time.monotonic() - start:.0f} s", flush=True)
        return True

    with ThreadPoolExecutor(len(names)) as pool:
        return all(list(pool.map(attempt, set(names))))
