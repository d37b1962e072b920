"""Prints, as JSON, what VTK or ASE reads from a file."""

import json
import math
import sys
from pathlib import Path
from xml.etree import ElementTree


def read_vtk(path):
    from vtkmodules import vtkIOXML

    reader = vtkIOXML.vtkXMLPPolyDataReader() if path.suffix == ".pvtp" else vtkIOXML.vtkXMLPImageDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    data = reader.GetOutput()
    points = range(data.GetNumberOfPoints())
    columns = {"position": [data.GetPoint(k) for k in points], "cells": data.GetNumberOfCells()}
    for array in map(data.GetPointData().GetArray, range(data.GetPointData().GetNumberOfArrays())):
        columns[array.GetName()] = [[None if math.isnan(x) else x for x in array.GetTuple(k)] for k in points]
    return columns


def read_ase(path):
    import ase.io

    for atoms in ase.io.read(path, ":"):
        columns = {name: array.reshape(len(atoms), -1).tolist() for name, array in atoms.arrays.items()}
        columns |= {"its_velocities": atoms.get_velocities().tolist(), "its_masses": atoms.get_masses().tolist()}
        yield columns | {"position": columns["positions"], "cell": atoms.cell.tolist(), "pbc": atoms.pbc.tolist()}


def read(path):
    if path.suffix == ".pvd":
        frames = ElementTree.parse(path).iter("DataSet")
        return [read_vtk(path.parent / frame.get("file")) | {"time": float(frame.get("timestep"))} for frame in frames]
    return list(read_ase(path)) if path.suffix in (".xyz", ".dump") else [read_vtk(path)]


print(json.dumps([read(Path(argument)) for argument in sys.argv[1:]]))
