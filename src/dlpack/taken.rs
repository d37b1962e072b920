//! Another library's tensor, checked once so that kernels can read it where it is.

#![allow(unsafe_code)]

use super::vocabulary::{data_type, name_of_place, name_of_type, place_of};
use crate::backend::{Device, Side};
use crate::context::Context;
use crate::error::{Error, Result, error, note, require};
use crate::kernel::aggregate::{Aggregate, Planes};
use crate::kernel::primitives::Planar;
use crate::storage::{Lent, TensorView, ViewBounds};
use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::{AllocationDeleter, Managed, ManagedTensorBase, TensorRef};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// Another library's tensor, with a `T` in each row, which kernels read in place.
///
/// A `T` with three components takes the shape `[rows, 3]`, and a `Mat3` takes `[rows, 9]` or `[rows, 3, 3]`. The tensor
/// may be transposed, sliced or broadcast.
///
/// Dropping it waits for the device, since the other library may use the memory again at once. A fault that this
/// finds is printed, and is an error at the next use of what its kernel wrote.
///
/// ```
/// use corpuscle::dlpack::{Taken, TensorView, dlpark::versioned::Dlpack};
/// use corpuscle::{All, Config, Side, Vec2, Vector, kernel};
///
/// #[kernel(index)]
/// fn length(index: usize, steps: &TensorView<Vec2>) -> f64 {
///     steps.get(index).norm()
/// }
///
/// let context = Config::new().local()?;
/// // A vector stands in for the other library.
/// let mut theirs = Vector::from_slice(&context, &[[3.0, 4.0], [0.0, 2.0]])?;
/// let tensor: Dlpack = theirs.lend(Side::Device, All, |tensors| Ok(tensors[0].to_dlpack()))?;
///
/// // SAFETY: the tensor is a true one, it is ready on our stream, and nothing writes it.
/// let steps = unsafe { Taken::<Vec2>::new(&context, tensor) }?;
/// assert_eq!(context.reduce(steps.len(), length(&steps.to_kernel()))?, 7.0);
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub struct Taken<T> {
    layout: TensorLayout,
    device: Arc<Device>,
    _tensor: AllocationDeleter,
    of: PhantomData<fn() -> T>,
}

/// Where the scalars of a tensor are.
struct TensorLayout {
    rows: usize,
    /// The first row, with the stride from one of its components to the next.
    first: Planes,
    bytes_between_rows: usize,
}

fn malformed(cause: impl fmt::Display) -> Error {
    error!(Input, "the tensor is malformed: {cause}")
}

fn check_place(found: DLDevice, device: &Device) -> Result<()> {
    let wanted = place_of(device, Side::Device);
    let is_on_host = matches!(found.device_type, DLDeviceType::CPU | DLDeviceType::CUDAHOST);
    require!(
        if wanted == DLDevice::CPU { is_on_host } else { found == wanted },
        "the tensor is on {}, but this rank's kernels run on {}",
        name_of_place(found),
        name_of_place(wanted)
    );
    Ok(())
}

fn check_type<T: Planar>(tensor: &TensorRef<'_>) -> Result<()> {
    let found = tensor.dtype();
    let mut wanted = found;
    T::Scalar::scalars(&mut |scalar| wanted = data_type(scalar));
    require!(found == wanted, "the tensor holds {}, but it must hold {}", name_of_type(found), name_of_type(wanted));

    let shape = tensor.shape();
    let components = T::BYTES / T::Scalar::BYTES;
    let in_row = |sizes: &[i64]| sizes.iter().fold(1, |product: usize, &size| product.saturating_mul(size as usize));
    require!(
        shape.get(1..).map(in_row) == Some(components),
        "the tensor has the shape {shape:?}, but it must have rows of {components}"
    );
    Ok(())
}

/// The one stride that leads through all components of a row, if there is one. The last axis is the fastest.
fn stride_within_row(sizes: &[i64], strides: &[i64]) -> Option<i64> {
    let mut axes = sizes.iter().zip(strides).rev().filter(|&(&size, _)| size > 1);
    let Some((&size, &fastest)) = axes.next() else { return Some(0) };
    let mut passed = size;
    for (&size, &stride) in axes {
        if Some(stride) != fastest.checked_mul(passed) {
            return None;
        }
        passed *= size;
    }
    Some(fastest)
}

impl TensorLayout {
    /// The tensor must have passed `check_type`.
    fn of(tensor: &TensorRef<'_>, scalar_bytes: usize) -> Result<Self> {
        if tensor.num_elements() == 0 {
            return Ok(Self { rows: 0, first: Planes::at(0, 0), bytes_between_rows: 0 });
        }
        let shape = tensor.shape();
        let strides = tensor.strides_or_compact().map_err(malformed)?;
        let rows = shape[0] as usize;
        // The stride of an axis with one item may be anything.
        let between_rows = if rows == 1 { 0 } else { strides[0] };
        let within_row = stride_within_row(&shape[1..], &strides[1..]);
        let Some(within_row) = within_row.filter(|&stride| stride >= 0 && between_rows >= 0) else {
            return Err(error!(
                Input,
                "the tensor's strides {strides:?} are negative, or uneven within a row: pass a contiguous copy"
            ));
        };

        require!(!tensor.data_ptr().is_null(), "the tensor is malformed: it has elements, but no address");
        let address = tensor.data_ptr().expose_provenance() + tensor.byte_offset() as usize;
        require!(
            address.is_multiple_of(scalar_bytes),
            "the tensor's numbers are not aligned to their {scalar_bytes} bytes: pass a copy"
        );
        let first = Planes::at(address, within_row as usize);
        Ok(Self { rows, first, bytes_between_rows: between_rows as usize * scalar_bytes })
    }
}

impl<T: Planar> Taken<T> {
    /// Takes over a tensor of either form of DLPack. [`Managed::from_raw`] makes one from the pointer that C gives.
    ///
    /// # Safety
    /// The tensor's memory must be as it describes it, and nothing may write that until this is dropped. On a GPU, its
    /// values must be ready for what is queued on [`Context::cuda_stream`] from now on.
    ///
    /// # Errors
    /// It fails if the tensor is not where the context's kernels run, if its type or shape is not that of rows of `T`, if
    /// it is not aligned, or if its strides are negative or uneven within a row.
    pub unsafe fn new<M: ManagedTensorBase>(context: &Context, tensor: Managed<M>) -> Result<Self> {
        let described = tensor.validate().map_err(malformed)?;
        check_place(described.device(), &context.device)?;
        check_type::<T>(&described)?;
        let layout = TensorLayout::of(&described, T::Scalar::BYTES)?;
        Ok(Self { layout, device: context.device.clone(), _tensor: tensor.into_deleter(), of: PhantomData })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.layout.rows
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Lends a view for kernels to read.
    pub fn to_kernel(&self) -> Lent<'_, TensorView<T>> {
        let TensorLayout { rows, first, bytes_between_rows } = self.layout;
        // SAFETY: `new` has checked the layout and has its caller's promise, and `self` stays borrowed.
        Lent::new(unsafe { TensorView::new(first, bytes_between_rows, ViewBounds::new(rows, self.device.id)) })
    }
}

impl<T> Drop for Taken<T> {
    fn drop(&mut self) {
        if let Err(fault) = self.device.wait() {
            note(fault);
        }
    }
}

impl<T> fmt::Debug for Taken<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Taken").field("len", &self.layout.rows).finish_non_exhaustive()
    }
}
