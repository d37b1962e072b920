"""Draws the two pictures that hold a long run against a reference."""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from data import ROOT, Array, load

PIXELS = 560
EXPERIMENT = "dambreak/kleefsman_spheric2_100Hz.csv"
# The column of each gauge, its label, and the factor to the label's unit.
GAUGES = (("H4_m", "H4, m", 1.0), ("H2_m", "H2, m", 1.0), ("P1_Pa", "P1, kPa", 1e-3), ("P3_Pa", "P3, kPa", 1e-3))


def read_table(path: Path) -> Array:
    with path.open() as file:
        return np.genfromtxt(file, delimiter=",", names=True)


def depth_of_surface(strength: Array, level: float) -> Array:
    """How far each pixel's ray goes into an oblique view of the box, as a fraction. It is NaN where the ray misses."""
    turn = Rotation.from_euler("zx", [20, 28], degrees=True).as_matrix() * (1.65 * len(strength) / PIXELS)
    offset = len(strength) / 2 - turn @ np.full(3, PIXELS / 2)
    view = ndimage.affine_transform(strength, turn, offset, (PIXELS,) * 3, order=1)
    first = (view > level).argmax(axis=1)[:, None]
    inside, outside = (np.take_along_axis(view, first - back, axis=1)[:, 0] for back in (0, 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        depth = first[:, 0] - (inside - level) / (inside - outside)
    return np.where(inside > level, depth / PIXELS, np.nan)


def shade(depth: Array) -> Array:
    up, right = np.gradient(np.nan_to_num(depth, nan=1.0) * PIXELS)
    light = np.clip((1.0 + 0.4 * up - 0.4 * right) / np.sqrt(1.32 * (1.0 + up**2 + right**2)), 0.0, 1.0)
    colour = plt.colormaps["viridis"](1.25 - 1.5 * depth)[..., :3] * (0.35 + 0.65 * light[..., None])
    return np.where(np.isnan(depth)[..., None], 1.0, colour)


def draw_vortex(data: Path, path: Path) -> None:
    record = load(data, "vortex_1600")
    times = record["t"]
    level = float(record["level"])
    reference = read_table(ROOT / "tests/data/taylor_green_1600.csv")

    figure, (picture, plot) = plt.subplots(1, 2, figsize=(10, 4.6), layout="constrained")
    picture.imshow(shade(depth_of_surface(record["strength"], level)), origin="lower")
    picture.set_title(f"vorticity above {level:g}, at the time {times[-1]:g}")
    picture.set_axis_off()
    plot.plot(reference["t"], reference["dissipation"], color="0.6", linewidth=3, label="pseudo-spectral")
    plot.plot(times, record["dissipation"], label="vortex-in-cell")
    plot.set(xlabel="time", ylabel="dissipation", xlim=(0, times[-1]), ylim=(0, None))
    plot.legend(frameon=False)
    figure.savefig(path, dpi=100)


def draw_probes(data: Path, path: Path) -> None:
    record = load(data, "probes")
    table = record["table"]
    experiment = read_table(Path(os.environ.get("CORPUSCLE_REFERENCE_DIR", "")) / EXPERIMENT)

    figure, plots = plt.subplots(2, 2, figsize=(9, 5), sharex=True, layout="constrained")
    for plot, (column, label, factor) in zip(plots.flat, GAUGES, strict=True):
        plot.plot(experiment["t_s"], factor * experiment[column], "0.45", label="experiment (Kleefsman et al. 2005)")
        plot.plot(table["t_s"], factor * table[column], label=f"dam_break --dp {float(record['spacing']):g}")
        plot.set(ylabel=label, xlim=(0, table["t_s"][-1]))
        plot.grid(alpha=0.3)
    for plot in plots[1]:
        plot.set_xlabel("time, s")
    plots[0, 0].legend(frameon=False)
    figure.savefig(path, dpi=90)
