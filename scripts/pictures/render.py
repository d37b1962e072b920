"""Draws spheres and level surfaces in a parallel projection. Images have their lowest row first."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from data import Array

# A panel has twice the pixels that it gets in the gallery along each axis, which smooths its edges.
WIDTH = 1064
HEIGHT = 840
BACKGROUND = np.array([0.051, 0.067, 0.098])
# In the camera's axes: right, up and toward the viewer.
LIGHT = np.array([-0.4, 0.6, 0.7])


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


@dataclass
class Camera:
    axes: Array
    centre: Array
    pixels_per_length: float

    @staticmethod
    def framing(points: Array, azimuth: float, elevation: float, roll: float = 0.0, fill: float = 0.9) -> "Camera":
        """Fits the points into a share of the panel. With angles of 0 degrees, x is to the right and z is up."""
        azimuth, elevation, roll = np.radians([azimuth, elevation, roll])
        right = np.array([np.cos(azimuth), np.sin(azimuth), 0.0])
        toward = np.cos(elevation) * np.cross(right, [0, 0, 1]) + [0.0, 0.0, np.sin(elevation)]
        up = np.cross(toward, right)
        axes = np.array([np.cos(roll) * right + np.sin(roll) * up, np.cos(roll) * up - np.sin(roll) * right, toward])
        seen = points @ axes.T
        low = seen.min(axis=0)
        high = seen.max(axis=0)
        scale = fill * min(WIDTH / (high[0] - low[0]), HEIGHT / (high[1] - low[1]))
        return Camera(axes, (low + high) / 2 @ axes, scale)

    def project(self, points: Array) -> Array:
        """Returns the column, the row and the nearness of each point, all in pixels."""
        return np.asarray((points - self.centre) @ self.axes.T * self.pixels_per_length + [WIDTH / 2, HEIGHT / 2, 0])

    def unproject(self, pixels: Array) -> Array:
        return np.asarray((pixels - [WIDTH / 2, HEIGHT / 2, 0]) / self.pixels_per_length @ self.axes + self.centre)


@dataclass
class Surface:
    """What the camera sees. `normal` and `nearness` have a row for each pixel that `is_covered`."""

    is_covered: Array
    normal: Array
    nearness: Array

    def blur(self, values: Array, pixels: float) -> Array:
        """Averages one value for each covered pixel over the covered pixels around it."""
        image = np.zeros((HEIGHT, WIDTH), np.float32)
        image[self.is_covered] = values
        total = ndimage.gaussian_filter(image, pixels)
        weight = ndimage.gaussian_filter(self.is_covered.astype(np.float32), pixels)
        return np.asarray(total[self.is_covered] / weight[self.is_covered])

    def shade(self, colour: Array) -> Array:
        light = unit(LIGHT)
        diffuse = (self.normal @ light).clip(0.0)
        highlight = (self.normal @ unit(light + [0, 0, 1])).clip(0.0) ** 40
        # What lies deeper than its surroundings gets less light.
        hollow = sum(((self.blur(self.nearness, reach) - self.nearness) / reach).clip(0.0, 2.0) for reach in (5, 20))
        exposure = 1.0 / (1.0 + 0.4 * hollow)
        lit = colour * (0.38 + 0.7 * diffuse[:, None]) + 0.22 * highlight[:, None]
        image = np.tile(BACKGROUND, (HEIGHT, WIDTH, 1))
        image[self.is_covered] = (lit * np.reshape(exposure, (-1, 1))).clip(0.0, 1.0)
        return image


def spheres(camera: Camera, centres: Array, radii: Array | float) -> tuple[Surface, Array]:
    """Returns the surface, and the number of the sphere that each of its pixels shows."""
    seen = camera.project(centres)
    radius = np.broadcast_to(radii, len(centres)) * camera.pixels_per_length
    reaches = np.ceil(radius).astype(int)
    nearness = np.full(HEIGHT * WIDTH, -np.inf)
    owner = np.full(HEIGHT * WIDTH, -1)
    # Spheres of one size are drawn together, one pixel of each at a time.
    for reach in np.unique(reaches):
        group = np.flatnonzero(reaches == reach)
        x, y, z = seen[group].T.copy()
        square = radius[group] ** 2
        for right, up in np.ndindex(2 * reach + 1, 2 * reach + 1):
            column = np.rint(x) + (right - reach)
            row = np.rint(y) + (up - reach)
            bulge = square - (column - x) ** 2 - (row - y) ** 2
            is_hit = (bulge > 0) & (column >= 0) & (column < WIDTH) & (row >= 0) & (row < HEIGHT)
            pixel = (row * WIDTH + column)[is_hit].astype(int)
            front = z[is_hit] + np.sqrt(bulge[is_hit])
            np.maximum.at(nearness, pixel, front)
            is_nearest = nearness[pixel] == front
            owner[pixel[is_nearest]] = group[is_hit][is_nearest]

    is_covered = (owner >= 0).reshape(HEIGHT, WIDTH)
    rows, columns = np.nonzero(is_covered)
    shown = owner[owner >= 0]
    points = np.column_stack([columns, rows, nearness[owner >= 0]])
    return Surface(is_covered, unit(points - seen[shown]), points[:, 2]), shown


def sample(field: Array, points: Array) -> Array:
    return np.asarray(ndimage.map_coordinates(field, points.T, order=1, mode="nearest"))


def level_surface(camera: Camera, field: Array, level: float) -> tuple[Surface, Array]:
    """Returns the surface around the values above a level, and the point that each of its pixels shows.

    Lengths are in the grid's spacings. The field must be below the level on the grid's faces.
    """
    # A ray can safely leap almost as far as the nearest point above the level.
    leaps = np.maximum(ndimage.distance_transform_edt(field <= level) - 2.0, 0.5)
    last_index = np.array(field.shape) - 1
    toward = camera.axes[2]
    rows, columns = np.indices((HEIGHT, WIDTH)).reshape(2, -1)
    starts = camera.unproject(np.column_stack([columns, rows, np.zeros(len(rows))]))

    # Each ray goes from where it enters the grid to where it leaves.
    with np.errstate(divide="ignore"):
        crossings = np.array([-starts / toward, (last_index - starts) / toward])
    nearness = crossings.max(axis=0).min(axis=1)
    farthest = crossings.min(axis=0).max(axis=1)
    is_covered = np.zeros(len(starts), bool)
    rays = np.flatnonzero(nearness > farthest)
    while len(rays) > 0:
        points = starts[rays] + nearness[rays, None] * toward
        is_inside = sample(field, points) > level
        is_covered[rays[is_inside]] = True
        rays = rays[~is_inside]
        nearness[rays] -= leaps[tuple(np.rint(points[~is_inside]).astype(int).T)]
        rays = rays[nearness[rays] > farthest[rays]]

    # Bisection finds the surface within the last leap.
    points = starts[is_covered] + nearness[is_covered, None] * toward
    for step in 0.5 ** np.arange(1, 7):
        points += np.where(sample(field, points) > level, step, -step)[:, None] * toward
    gradient = np.column_stack([sample(slope, points) for slope in np.gradient(field)])
    normal = unit(-gradient @ camera.axes.T)
    return Surface(is_covered.reshape(HEIGHT, WIDTH), normal, camera.project(points)[:, 2]), points
