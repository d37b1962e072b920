//! The Python module `corpuscle_md`: molecular dynamics whose forces come from a function of the edges.
//!
//! This file has what Python sees, and corpuscle_md.pyi its types. `dynamics` has the physics, which knows no Python.
//! `capsules` has Python's form of DLPack, and serves any module as it is.

mod capsules;
mod dynamics;

use corpuscle::dlpack::{Taken, Tensor};
use corpuscle::{Context, ErrorKind, Neighbors, Vec3};
use dynamics::{Dynamics, Model};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::path::PathBuf;
use std::process::ExitCode;

pyo3::create_exception!(corpuscle_md, Error, PyException, "An error of the library, which names its cause.");

fn raise(cause: corpuscle::Error) -> PyErr {
    Error::new_err(cause.to_string())
}

/// This rank's part in a run.
#[pyclass(frozen)]
struct Job(Context);

#[pymethods]
impl Job {
    #[getter]
    fn rank(&self) -> usize {
        self.0.rank()
    }

    #[getter]
    fn cuda_device(&self) -> Option<usize> {
        self.0.cuda_device()
    }

    #[getter]
    fn cuda_stream(&self) -> Option<usize> {
        self.0.cuda_stream()
    }

    #[getter]
    fn bytes_moved(&self) -> u64 {
        let usage = self.0.usage();
        usage.bytes_to_host + usage.bytes_to_device
    }
}

/// Calls a program on every rank, and returns the exit code. An exception on one rank ends them all.
#[pyfunction]
fn run(program: &Bound<'_, PyAny>) -> u8 {
    let py = program.py();
    let code = corpuscle::run(|context| {
        program.call1((Job(context.clone()),)).map(drop).map_err(|exception| {
            if exception.is_instance_of::<Error>(py) {
                return corpuscle::Error::new(ErrorKind::Input, exception.value(py).to_string());
            }
            exception.display(py);
            corpuscle::Error::new(ErrorKind::Input, exception.to_string())
        })
    });
    u8::from(code != ExitCode::SUCCESS)
}

/// A Python function from a graph to the forces and the energy.
struct PythonModel {
    function: Py<PyAny>,
    /// The energy of the last call. It may be on a GPU, so it is read only for a report.
    energy: Option<Py<PyAny>>,
    /// What the last call has raised, which goes back to Python as it is.
    exception: Option<PyErr>,
}

impl PythonModel {
    fn call(&mut self, py: Python<'_>, context: &Context, tensors: Vec<Tensor>) -> PyResult<Taken<Vec3>> {
        let graph = PyDict::new(py);
        for tensor in tensors {
            graph.set_item(tensor.name(), capsules::Array::new(context, tensor))?;
        }
        let (forces, energy): (Bound<'_, PyAny>, _) = self.function.bind(py).call1((graph,))?.extract()?;
        self.energy = Some(energy);
        capsules::take(context, &forces)
    }

    /// The exception that an error of the dynamics stands for.
    fn raise(&mut self, cause: corpuscle::Error) -> PyErr {
        self.exception.take().unwrap_or_else(|| raise(cause))
    }
}

impl Model for PythonModel {
    fn forces(&mut self, context: &Context, graph: Vec<Tensor>) -> corpuscle::Result<Taken<Vec3>> {
        Python::attach(|py| self.call(py, context, graph)).map_err(|exception| {
            self.exception = Some(exception);
            corpuscle::Error::new(ErrorKind::Input, "the model has raised an exception")
        })
    }
}

/// Atoms under velocity Verlet.
#[pyclass]
struct Simulation {
    dynamics: Dynamics,
    model: PythonModel,
}

#[pymethods]
impl Simulation {
    #[new]
    #[pyo3(signature = (job, path, model, *, cutoff, skin, dt))]
    fn new(job: &Job, path: PathBuf, model: Py<PyAny>, cutoff: f64, skin: f64, dt: f64) -> PyResult<Self> {
        let mut model = PythonModel { function: model, energy: None, exception: None };
        let near = Neighbors::within(cutoff).skin(skin);
        let dynamics = Dynamics::new(&job.0, &path, near, dt, &mut model).map_err(|cause| model.raise(cause))?;
        Ok(Self { dynamics, model })
    }

    fn advance(&mut self, steps: u64) -> PyResult<()> {
        (0..steps).try_for_each(|_| self.dynamics.advance(&mut self.model)).map_err(|cause| self.model.raise(cause))
    }

    fn measure<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let energy = self.model.energy.as_ref().expect("`new` has called the model").extract(py)?;
        let thermo = self.dynamics.measure(energy).map_err(raise)?;
        let report = PyDict::new(py);
        report.set_item("step", thermo.step)?;
        report.set_item("particles", thermo.particles)?;
        report.set_item("edges", thermo.edges)?;
        report.set_item("potential_energy", thermo.potential_energy)?;
        report.set_item("kinetic_energy", thermo.kinetic_energy)?;
        Ok(report)
    }
}

#[pymodule]
mod corpuscle_md {
    #[pymodule_export]
    use super::{Error, Job, Simulation, capsules::Array, run};
}
