//! One side's copy of a column, as other libraries get it.

#![allow(unsafe_code)]

use super::vocabulary::{data_type, place_of};
use crate::backend::{Memory, Side};
use crate::kernel::scalar::Scalar;
use crate::storage::Column;
use dlpark::ffi::DLDevice;
use dlpark::metadata::Dynamic;
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use std::fmt;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::Arc;

/// What the borrower may do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

/// A property that has been lent. It keeps its memory alive, and so does each DLPack tensor that is made from it.
///
/// [`Vector::lend`](crate::Vector::lend) has an example.
#[derive(Clone)]
pub struct Tensor {
    name: &'static str,
    memory: Arc<Memory>,
    place: DLDevice,
    scalar: Scalar,
    rows: usize,
    components: usize,
    /// The scalars from one component of a row to the next.
    stride: usize,
    access: Access,
}

impl Tensor {
    /// The column must be flat, current on that side, and of one type of scalar.
    pub(super) fn of(column: &Column, side: Side, rows: usize, access: Access) -> Self {
        let memory = column.share(side);
        let stride = column.planes(side).stride;
        assert!(rows <= stride);
        Self {
            name: column.info.name,
            place: place_of(memory.device(), side),
            memory,
            scalar: column.scalars[0],
            rows,
            components: column.scalars.len(),
            stride,
            access,
        }
    }

    /// The name of the property.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Where the memory is.
    pub fn device(&self) -> DLDevice {
        self.place
    }

    /// Describes the memory to another library, as often as needed. [`Managed::into_raw`] gives the pointer that C takes.
    ///
    /// The result is a [`dlpark::versioned::Dlpack`], or a [`dlpark::legacy::Dlpack`] for a library from before DLPack 1.0.
    /// Only the first can tell that a tensor must not be written.
    pub fn to_dlpack<M: ManagedTensorBase>(&self) -> Managed<M> {
        let axes = if self.components == 1 { 1 } else { 2 };
        let shape = [self.rows, self.components];
        let strides = [1, self.stride];
        let layout = Dynamic::new(&shape[..axes], &strides[..axes]).prepare_as::<M>();
        let mut tensor = layout.expect("the sizes of an allocation fit an i64").initialize(self.memory.clone());
        // DLPack wants no address for a tensor without elements.
        let data = if self.rows == 0 { null_mut() } else { with_exposed_provenance_mut(self.memory.address()) };
        tensor.set_data(data).set_device(self.place).set_dtype(data_type(self.scalar));
        let flags = if self.access == Access::Write { DlpackFlags::empty() } else { DlpackFlags::READ_ONLY };
        // SAFETY: the shape and the strides stay within the memory, which the tensor keeps alive. It is not a copy.
        unsafe {
            tensor.set_flags_unchecked(flags);
            tensor.finish()
        }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, rows, components, scalar, .. } = self;
        write!(formatter, "Tensor({name}: {rows} x {components} {})", scalar.name())
    }
}
