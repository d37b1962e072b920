"""Lennard-Jones forces from NumPy, for atoms on the CPU."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from corpuscle_md import Array, Graph


def rows_in(array: Array) -> NDArray[np.int32]:
    return np.asarray(np.from_dlpack(array), dtype=np.int32)


def model(graph: Graph) -> tuple[NDArray[np.float64], float]:
    separation = np.from_dlpack(graph["separation"])
    inverse_r2 = 1 / np.square(separation).sum(axis=1)
    inverse_r6 = inverse_r2**3
    # Each pair has two edges, so each has half of its energy.
    energy = np.sum(2 * inverse_r6 * (inverse_r6 - 1))
    push = separation * (inverse_r2 * inverse_r6 * (24 * inverse_r6 - 12))[:, np.newaxis]
    forces = np.zeros(np.from_dlpack(graph["x"]).shape)
    np.add.at(forces, rows_in(graph["particle"]), push)
    np.subtract.at(forces, rows_in(graph["neighbor"]), push)
    return forces, float(energy)
