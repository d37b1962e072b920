//! Python's protocol for DLPack, in which `__dlpack__` returns a tensor in a capsule. Whoever takes the tensor out renames
//! the capsule, and must call the tensor's deleter from then on.

#![deny(clippy::undocumented_unsafe_blocks)]

use crate::raise;
use corpuscle::Context;
use corpuscle::dlpack::dlpark::ffi::{DLDeviceType, DLManagedTensor, DLManagedTensorVersioned};
use corpuscle::dlpack::dlpark::{Managed, ManagedTensorBase};
use corpuscle::dlpack::{Taken, Tensor};
use corpuscle::support::Planar;
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use std::ffi::CStr;

/// The `stream` of a consumer that sees to the order itself.
const NO_STREAM: isize = -1;

/// The names of the capsules for one of DLPack's two forms.
trait Form: ManagedTensorBase {
    const FULL: &CStr;
    const EMPTIED: &CStr;
}

impl Form for DLManagedTensorVersioned {
    const FULL: &CStr = c"dltensor_versioned";
    const EMPTIED: &CStr = c"used_dltensor_versioned";
}

impl Form for DLManagedTensor {
    const FULL: &CStr = c"dltensor";
    const EMPTIED: &CStr = c"used_dltensor";
}

/// A lent property, for `from_dlpack` of PyTorch, NumPy, CuPy or JAX.
#[pyclass(frozen)]
pub struct Array {
    context: Context,
    tensor: Tensor,
}

impl Array {
    pub fn new(context: &Context, tensor: Tensor) -> Self {
        Self { context: context.clone(), tensor }
    }
}

#[pymethods]
impl Array {
    fn __dlpack_device__(&self) -> (u32, i32) {
        self.tensor.device().into()
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(true) || dl_device.is_some_and(|wanted| wanted != self.__dlpack_device__()) {
            return Err(PyBufferError::new_err("this array is only lent where it is: copy it afterwards"));
        }
        let is_in_order = stream == Some(NO_STREAM) || stream == self.context.cuda_stream().map(|own| own as isize);
        if !is_in_order {
            self.context.wait().map_err(raise)?;
        }
        if max_version.is_some_and(|(major, _)| major >= 1) {
            fill::<DLManagedTensorVersioned>(py, self.tensor.to_dlpack())
        } else {
            fill::<DLManagedTensor>(py, self.tensor.to_dlpack())
        }
    }
}

fn fill<M: Form>(py: Python<'_>, tensor: Managed<M>) -> PyResult<Bound<'_, PyAny>> {
    // SAFETY: the name is static, and the capsule owns the tensor from here on.
    unsafe {
        let capsule = ffi::PyCapsule_New(tensor.into_raw().cast(), M::FULL.as_ptr(), Some(drop_if_full::<M>));
        Bound::from_owned_ptr_or_err(py, capsule)
    }
}

unsafe extern "C" fn drop_if_full<M: Form>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python calls this once, for a capsule of `fill`. With its first name, that still owns the tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::FULL.as_ptr()) == 1 {
            drop(Managed::<M>::from_raw(ffi::PyCapsule_GetPointer(capsule, M::FULL.as_ptr()).cast()));
        }
    }
}

/// Takes any array that has `__dlpack__`. Python code must not write it while the result lives.
pub fn take<T: Planar>(context: &Context, array: &Bound<'_, PyAny>) -> PyResult<Taken<T>> {
    let py = array.py();
    if !array.hasattr("__dlpack__")? {
        let found = array.get_type().name()?;
        return Err(PyTypeError::new_err(format!("a `{found}` is not an array, since it has no `__dlpack__`")));
    }
    let options = PyDict::new(py);
    let (device_type, _): (u32, i32) = array.call_method0("__dlpack_device__")?.extract()?;
    if DLDeviceType(device_type) == DLDeviceType::CUDA {
        // The producer has our stream wait for its own, which also ends its use of what we have lent.
        options.set_item("stream", context.cuda_stream())?;
    }
    options.set_item("max_version", (1, 0))?;
    let capsule = match array.call_method("__dlpack__", (), Some(&options)) {
        // A producer from before DLPack 1.0 does not know that keyword.
        Err(refusal) if refusal.is_instance_of::<PyTypeError>(py) => {
            options.del_item("max_version")?;
            array.call_method("__dlpack__", (), Some(&options))?
        }
        capsule => capsule?,
    };
    let capsule = capsule.cast_into::<PyCapsule>()?;
    if capsule.is_valid_checked(Some(DLManagedTensorVersioned::FULL)) {
        empty::<DLManagedTensorVersioned, T>(context, &capsule)
    } else {
        empty::<DLManagedTensor, T>(context, &capsule)
    }
}

fn empty<M: Form, T: Planar>(context: &Context, capsule: &Bound<'_, PyCapsule>) -> PyResult<Taken<T>> {
    let pointer = capsule.pointer_checked(Some(M::FULL))?;
    // SAFETY: a capsule of that name has such a tensor, which the renaming makes ours. `take` has named our stream.
    unsafe {
        ffi::PyCapsule_SetName(capsule.as_ptr(), M::EMPTIED.as_ptr());
        let tensor = Managed::<M>::from_raw(pointer.as_ptr().cast());
        let tensor = tensor.map_err(|cause| PyBufferError::new_err(cause.to_string()))?;
        Taken::new(context, tensor).map_err(raise)
    }
}
