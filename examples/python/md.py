"""Lennard-Jones dynamics with forces from Python. It prints a line of JSON for each report."""

import argparse
import json
import sys
from contextlib import ExitStack

import corpuscle_md


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", help="a LAMMPS data file, or .xyz")
    parser.add_argument("--forces", choices=["torch", "numpy"], default="torch")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--thermo", type=int, default=50, help="the steps between reports")
    flags = parser.parse_args()
    if flags.steps < 0 or flags.thermo < 1:
        parser.error("--steps must not be negative, and --thermo must be positive")
    return flags


def simulate(job: corpuscle_md.Job, flags: argparse.Namespace) -> None:
    with ExitStack() as stack:
        if flags.forces == "torch":
            import with_torch

            stack.enter_context(with_torch.on_stream_of(job))
            simulation = corpuscle_md.Simulation(job, flags.input, with_torch.model, cutoff=2.5, skin=0.3, dt=0.005)
        else:
            import with_numpy

            if job.cuda_device is not None:
                raise corpuscle_md.Error("NumPy cannot read a GPU's memory: set CORPUSCLE_BACKEND=cpu")
            simulation = corpuscle_md.Simulation(job, flags.input, with_numpy.model, cutoff=2.5, skin=0.3, dt=0.005)

        while True:
            thermo = simulation.measure()
            if job.rank == 0:
                print(json.dumps({**thermo, "bytes_moved": job.bytes_moved}), flush=True)
            if thermo["step"] == flags.steps:
                return
            simulation.advance(min(flags.thermo, flags.steps - thermo["step"]))


if __name__ == "__main__":
    flags = parse_flags()
    sys.exit(corpuscle_md.run(lambda job: simulate(job, flags)))
