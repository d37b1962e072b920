"""Checks with h5py, MDAnalysis and VTK the files that `writes_hdf5` has left here, and writes H5MD as others do."""

import warnings

import h5py
import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOHDF import vtkHDFReader

warnings.simplefilter("ignore")
import MDAnalysis

TIMES = [0.0, 1.0, 1.5]
IDS = np.arange(1, 20001)
UNWRAPPED = np.stack([IDS % 64 / 4, IDS % 7 / 2, IDS % 5 / 4], axis=1)
PLACES = UNWRAPPED % [8, 4, 2]


def frames_of(path):
    reader = vtkHDFReader()
    reader.SetFileName(path)
    reader.UpdateInformation()
    assert reader.GetNumberOfSteps() == len(TIMES), path
    for step, time in enumerate(TIMES):
        reader.SetStep(step)
        reader.Update()
        assert reader.GetTimeValue() == time
        data = reader.GetOutput()
        yield time, data, lambda name: vtk_to_numpy(data.GetPointData().GetArray(name))


with h5py.File("a.h5md") as file:
    group = file["particles/trajectory"]
    assert list(file["h5md"].attrs["version"]) == [1, 1]
    assert list(group["box"].attrs["boundary"]) == [b"periodic", b"periodic", b"none"]
    assert list(group["mass/time"]) == TIMES and list(group["box/edges/step"]) == [0, 1, 2]
    assert (group["id/value"][:] == IDS).all() and (group["species/value"][:] == 1 + IDS % 2).all()
    assert (group["position/value"][:] + group["image/value"][:] * [8, 4, 2] == UNWRAPPED).all()
    assert (group["charge/value"][:] == np.array(TIMES)[:, None]).all()

universe = MDAnalysis.Universe.empty(len(IDS)).load_new("a.h5md", convert_units=False)
assert [frame.time for frame in universe.trajectory] == TIMES
assert (universe.atoms.positions == PLACES).all() and (universe.atoms.velocities[:, 0] == IDS).all()
assert list(universe.dimensions) == [8, 4, 2, 90, 90, 90]

for time, data, array in frames_of("a.vtkhdf"):
    # The first frame has no particles.
    count = len(IDS) if time > 0 else 0
    assert data.GetNumberOfPoints() == count and data.GetNumberOfCells() == count
    if count:
        assert sorted(array("id")) == list(IDS) and (array("charge") == time).all()
        assert (vtk_to_numpy(data.GetPoints().GetData()) == PLACES[array("id") - 1]).all()
        assert data.GetCell(count - 1).GetPointId(0) == count - 1

for path, points in [("grid.vtkhdf", 40 * 30 * 20), ("plane.vtkhdf", 9 * 5), ("sparse.vtkhdf", 2)]:
    for time, data, array in frames_of(path):
        places = [data.GetPoint(point) for point in range(points)]
        assert data.GetNumberOfPoints() == points and np.allclose(array("x"), places) and (array("charge") == time).all()

# The masses are the same at all times, the forces come less often, and a row is empty.
with h5py.File("theirs.h5md", "w") as file:
    group = file.create_group("particles/all")
    group.create_group("box").attrs["boundary"] = ["periodic"] * 3
    group["box/edges"] = [4.0, 5.0, 6.0]
    group.create_dataset("position/value", data=np.arange(18, dtype="f4").reshape(2, 3, 3) / 8, compression="gzip")
    group["position/step"] = 10
    group["velocity/value"] = [[[1, 2, 3]] * 3]
    group["velocity/step"] = [10]
    group["id"] = [9, -1, 4]
    group["mass"] = [2.0, 0.0, 3.0]

with h5py.File("hollow.h5md", "w") as file:
    file.create_dataset("particles/all/position", shape=(10**12, 3), dtype="f8", chunks=(1000, 3))
