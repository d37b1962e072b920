"""The gallery's panels. Each function takes what the run of its name has kept."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, spatial

from data import Array, Record
from render import BACKGROUND, HEIGHT, WIDTH, Camera, level_surface, sample, spheres, unit

# All panels share one scale of colours.
COLOURS = np.array([[38, 84, 190], [44, 160, 225], [150, 225, 230], [255, 224, 140], [255, 140, 60], [225, 60, 55]])
GREY = np.array([0.55, 0.58, 0.63])
# The corners of the box in the water's way, as in examples/dam_break/tank.rs.
OBSTACLE = ((0.66, 0.3, 0.0), (0.82, 0.7, 0.16))


class Panel(NamedTuple):
    image: Array
    title: str
    detail: str


def colour_of(values: Array) -> Array:
    """Spreads the colours over all but the most extreme values."""
    stops = np.linspace(np.quantile(values, 0.01), np.quantile(values, 0.99), len(COLOURS))
    return np.column_stack([np.interp(values, stops, channel / 255) for channel in COLOURS.T])


def dam_break(record: Record) -> Panel:
    water = record["position"]
    spacing = float(record["spacing"])
    # The obstacle is drawn as spheres that are too small to be told apart.
    grain = 0.004
    ranges = [np.arange(low, high, grain) for low, high in zip(*OBSTACLE, strict=True)]
    obstacle = np.stack(np.meshgrid(*ranges), axis=-1).reshape(-1, 3)
    centres = np.vstack([water, obstacle])
    radii = np.repeat([0.8 * spacing, grain], [len(water), len(obstacle)])
    colours = np.vstack([colour_of(record["speed"]), np.tile(GREY, (len(obstacle), 1))])

    camera = Camera.framing(centres, azimuth=-42, elevation=26, fill=0.94)
    surface, shown = spheres(camera, centres, radii)
    # Rows of particles that are a few pixels apart would show as a moire.
    surface.normal = unit(np.column_stack([surface.blur(component, 2.0) for component in surface.normal.T]))
    return Panel(surface.shade(colours[shown]), "Dam break", f"SPH with {len(water):,} particles, coloured by speed")


def vortex(record: Record) -> Panel:
    n = len(record["strength"])
    level = float(record["level"])
    # The file has z first. Zeros around the box close the tubes that its faces cut.
    strength = np.pad(record["strength"].T, 1)
    camera = Camera.framing(np.argwhere(strength > level), azimuth=24, elevation=24)
    surface, points = level_surface(camera, strength, level)
    # The flow has two layers, and the colour is the height within each.
    image = surface.shade(colour_of((points[:, 2] - 1.0) % (n / 2)))
    return Panel(image, "Taylor-Green vortex", f"vortex-in-cell on {n}³ points, at Re = {int(record['reynolds']):,}")


def galaxy(record: Record) -> Panel:
    stars = record["position"].astype(float)
    # Some stars are flung far out, so only those with company set the frame.
    few = stars[:: max(1, len(stars) // 10_000)]
    distances, _ = spatial.KDTree(few).query(few, 8)
    is_in_company = distances[:, -1] < np.quantile(distances[:, -1], 0.92)
    camera = Camera.framing(few[is_in_company], azimuth=80, elevation=80, fill=0.88)
    # Fewer stars are spread wider, so that the glow stays as smooth.
    spread = max(1.0, 500.0 / np.sqrt(len(stars)))
    glow = np.zeros((HEIGHT, WIDTH, 3))
    for members, tint in zip(np.split(stars, 2), ([0.25, 0.6, 1.0], [1.0, 0.55, 0.22]), strict=True):
        column, row, _ = camera.project(members).T
        counts, _, _ = np.histogram2d(row, column, (HEIGHT, WIDTH), ((0, HEIGHT), (0, WIDTH)))
        density = ndimage.gaussian_filter(counts, spread) + 0.4 * ndimage.gaussian_filter(counts, 6.0 * spread)
        glow += density[..., None] * tint * (HEIGHT * WIDTH / len(stars))
    # As in astronomers' pictures, the scale is linear in the faint tails and logarithmic in the cores.
    brightness = (np.arcsinh(glow / 1.2) / 4.6).clip(0.0, 1.0)
    image = BACKGROUND + (1.0 - BACKGROUND) * brightness
    return Panel(image, "Colliding galaxies", f"gravity by a tree, among {len(stars):,} stars")


def chute(record: Record) -> Panel:
    position = record["position"]
    diameter = record["diameter"]
    # Small grains are cut away in front of the first row of boulders, which would be hidden.
    is_boulder = diameter > 1.01
    is_kept = is_boulder | (position[:, 1] > np.quantile(position[is_boulder, 1], 0.2))
    colours = np.where(is_boulder[:, None], 1.4 * GREY, colour_of(record["speed"]))
    camera = Camera.framing(position[is_kept], azimuth=18, elevation=14, roll=26)
    surface, shown = spheres(camera, position[is_kept], diameter[is_kept] / 2)
    image = surface.shade(colours[is_kept][shown])
    return Panel(image, "Granular chute", f"{len(position):,} spheres with friction, coloured by speed")


def polymer(record: Record) -> Panel:
    chains = record["chains"]
    count, length, _ = chains.shape
    # Spheres between the beads make each chain read as one strand.
    strands = ndimage.zoom(chains, (1, 3, 1), order=1)
    centres = strands.reshape(-1, 3)
    surface, shown = spheres(Camera.framing(centres, azimuth=32, elevation=22, fill=0.96), centres, 0.5)
    colours = colour_of(np.random.default_rng(1).uniform(size=count))
    image = surface.shade(colours[shown // strands.shape[1]])
    return Panel(image, "Polymer melt", f"{count:,} chains of {length} beads, coloured by chain")


def gray_scott(record: Record) -> Panel:
    indices = np.column_stack(np.unravel_index(record["number"], (int(record["n"]),) * 3, order="F"))
    indices += 4 - indices.min(axis=0)
    presence = np.zeros(indices.max(axis=0) + 5, np.float32)
    u = np.zeros_like(presence)
    presence[tuple(indices.T)] = 1.0
    u[tuple(indices.T)] = record["u"]

    # A view from near the rod's direction brings the spheres together.
    camera = Camera.framing(indices, azimuth=105, elevation=22, fill=0.92)
    surface, points = level_surface(camera, ndimage.gaussian_filter(presence, 1.5), 0.6)
    # Missing points must not count as zeros.
    consumed = 1.0 - sample(u, points) / sample(presence, points).clip(1e-6)
    image = surface.shade(colour_of(consumed))
    return Panel(image, "Reaction and diffusion", f"Gray-Scott on a sparse grid of {len(indices):,} points")
