"""The files that pass from one stage to the other: one archive of named arrays for each run."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]

Array = NDArray[Any]
Record = dict[str, Any]


def pack(name: str, values: Array, dtype: type[np.uint8 | np.uint16]) -> Record:
    """Spreads the range of some values over small integers, which `load` turns back into numbers."""
    if not np.isfinite(values).all():
        raise ValueError(f"the {name} is not finite")
    low = float(values.min())
    step = (float(values.max()) - low) / np.iinfo(dtype).max or 1.0
    return {name: np.rint((values - low) / step).astype(dtype), f"{name}_scale": [low, step]}


def save(folder: Path, run: str, record: Record) -> Path:
    path = folder / f"{run}.npz"
    np.savez_compressed(path, **record)
    return path


def load(folder: Path, run: str) -> Record:
    with np.load(folder / f"{run}.npz") as archive:
        record = dict(archive)
    for name in list(record):
        if f"{name}_scale" in record:
            low, step = record.pop(f"{name}_scale")
            record[name] = (low + step * record[name]).astype(np.float32)
    return record
