"""Reads what one rank of an example writes. docs/files.md and docs/checkpoints.md describe the formats."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from data import Array


def read_vtk(index: Path) -> dict[str, Array]:
    """Returns the arrays of a .pvtp or .pvti file, with a row for each point."""
    (piece,) = ElementTree.parse(index).iter("Piece")
    content = (index.parent / piece.attrib["Source"]).read_bytes()
    appended = content.index(b"<AppendedData")
    start = content.index(b"_", appended) + 1
    arrays = {}
    for element in ElementTree.fromstring(content[:appended] + b"</VTKFile>").iter("DataArray"):
        dtype = np.dtype(element.attrib["type"].lower())
        # The length in bytes comes before the values.
        offset = start + int(element.attrib["offset"])
        length = int.from_bytes(content[offset : offset + 8], "little")
        values = np.frombuffer(content, dtype, length // dtype.itemsize, offset + 8)
        arrays[element.attrib["Name"]] = values.reshape(-1, int(element.attrib["NumberOfComponents"]))
    return arrays


def read_last_frame(series: Path) -> dict[str, Array]:
    frames = list(ElementTree.parse(series).iter("DataSet"))
    return read_vtk(series.parent / frames[-1].attrib["file"])


def read_checkpoint(folder: Path, name: str) -> dict[str, Array]:
    """Returns the properties of a set of particles in the order of their ids, and the lengths of the box as `box`."""
    checkpoint = max(folder.glob("checkpoint-*"))
    _, manifest = (checkpoint / "manifest").read_text().split("\n", 1)
    (item,) = (item for item in json.loads(manifest)["items"] if item["name"] == name)
    (block,) = item["blocks"]
    content = (checkpoint / f"part-{block['part']:06}").read_bytes()

    offset = block["offset"]
    columns = {}
    for column in [*item["properties"], {"name": "id", "type": "u64"}]:
        parts = re.fullmatch(r"\[?([fiu])(\d+)(?:; (\d+)\])?", column["type"])
        if parts is None:
            raise ValueError(f"the property {column['name']} is neither a number nor an array of numbers")
        kind, bits, components = parts.groups("1")
        values = np.frombuffer(content, f"<{kind}{int(bits) // 8}", int(components) * block["rows"], offset)
        columns[column["name"]] = values.reshape(-1, block["rows"]).T
        offset += values.nbytes

    order = columns["id"][:, 0].argsort()
    edges = item["kind"]["particles"]["domain"]["edges"]
    return {key: values[order] for key, values in columns.items()} | {"box": np.diag(edges)}


def write_stars(path: Path, position: Array, velocity: Array, mass: Array) -> None:
    header = f"{len(mass)}\nProperties=species:S:1:pos:R:3:velocity:R:3:mass:R:1"
    np.savetxt(path, np.column_stack([position, velocity, mass]), "X" + " %.7g" * 7, header=header, comments="")


def read_xyz_positions(path: Path) -> Array:
    return np.loadtxt(path, skiprows=2, usecols=(1, 2, 3))
