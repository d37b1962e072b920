"""The start of a close passage of two galaxies, each a light disc of stars around a heavy core. Gravity's G is 1."""

from typing import NamedTuple

import numpy as np

from data import Array

CORE_MASS = 1.0
DISC_MASS = 0.04
SCALE_LENGTH = 0.24
# Nearer to the core, an orbit would take too few of the example's steps.
INNER_RADIUS = 0.04
OUTER_RADIUS = 0.8
# Random motion, as a share of the circular speed, keeps a disc from breaking into clumps.
DISPERSION = 0.035
# Both discs turn with the orbit, which draws the longest tails.
TILTS_IN_DEGREES = (10.0, -45.0)
FIRST_DISTANCE = 3.0
CLOSEST_DISTANCE = 1.1


class Stars(NamedTuple):
    position: Array
    velocity: Array
    mass: Array


def galaxy(count: int, tilt: float, random: np.random.Generator) -> Stars:
    """An exponential disc at rest, tilted about the x axis. The first star is the core."""
    radii = np.linspace(INNER_RADIUS, OUTER_RADIUS, 1000)
    cumulative = np.cumsum(radii * np.exp(-radii / SCALE_LENGTH))
    share_inside = random.uniform(size=count)
    radius = np.interp(share_inside, cumulative / cumulative[-1], radii)
    speed = np.sqrt((CORE_MASS + DISC_MASS * share_inside) / radius)

    angle = random.uniform(0.0, 2.0 * np.pi, count)
    axes = np.array([[1.0, 0.0, 0.0], [0.0, np.cos(tilt), np.sin(tilt)]])
    outward = np.column_stack([np.cos(angle), np.sin(angle)]) @ axes
    forward = np.column_stack([-np.sin(angle), np.cos(angle)]) @ axes
    position = radius[:, None] * outward
    velocity = speed[:, None] * (forward + random.normal(0.0, DISPERSION, (count, 3)))
    mass = np.full(count, DISC_MASS / count)

    position[0] = 0.0
    velocity[0] = 0.0
    mass[0] = CORE_MASS
    return Stars(position, velocity, mass)


def encounter(count: int) -> Stars:
    """Two galaxies on a parabolic orbit in the xy plane. Each has one half of the rows."""
    anomaly = -np.arccos(2.0 * CLOSEST_DISTANCE / FIRST_DISTANCE - 1.0)
    separation = FIRST_DISTANCE * np.array([np.cos(anomaly), np.sin(anomaly), 0.0])
    speed_scale = np.sqrt((CORE_MASS + DISC_MASS) / CLOSEST_DISTANCE)
    approach = speed_scale * np.array([-np.sin(anomaly), 1.0 + np.cos(anomaly), 0.0])

    random = np.random.default_rng(1)
    first, second = (galaxy(count // 2, np.radians(tilt), random) for tilt in TILTS_IN_DEGREES)
    position = np.vstack([first.position + separation / 2, second.position - separation / 2])
    velocity = np.vstack([first.velocity + approach / 2, second.velocity - approach / 2])
    return Stars(position, velocity, np.concatenate([first.mass, second.mass]))
