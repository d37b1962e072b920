//! How the library's own types are laid out in C++ and in planes, where a derive cannot tell.

#![allow(unsafe_code)]

use super::bounds::ViewBounds;
use super::host_only::HostOnly;
use super::list::List;
use crate::kernel::aggregate::{Aggregate, Exporter, HasProperty, Importer, Planes, PropertyInfo};
use crate::kernel::data::{Data, Operand};
use crate::kernel::emitter::Emitter;
use crate::kernel::image::Handle;
use crate::kernel::packer::Packer;
use crate::kernel::primitives::Planar;
use crate::kernel::scalar::Scalar;
use crate::math::{Complex, MatN, Quaternion, Real, VecN};
use serde::Serialize;
use serde::de::DeserializeOwned;

// SAFETY: it is its array, and has that array's planes.
unsafe impl<R: Real, const D: usize> Planar for VecN<R, D> {
    type Scalar = R::Scalar;
}

// SAFETY: it is its array of rows, and has that array's planes.
unsafe impl<R: Real, const M: usize, const N: usize> Planar for MatN<R, M, N> {
    type Scalar = R::Scalar;
}

// SAFETY: its planes are those of two `R`s, which `repr(C)` puts side by side.
unsafe impl<R: Real> Planar for Complex<R> {
    type Scalar = R::Scalar;
}

// SAFETY: its planes are those of four `R`s, which `repr(C)` puts side by side.
unsafe impl<R: Real> Planar for Quaternion<R> {
    type Scalar = R::Scalar;
}

impl Operand for ViewBounds {
    type Erased = Self;
}

// SAFETY: `pack` writes the members of `cuda_type`, in order.
unsafe impl Data for ViewBounds {
    const ALIGN: usize = 8;
    const SIZE: usize = 24;
    const HAS_VIEW: bool = true;

    fn cuda_type(emitter: &mut Emitter) -> String {
        emitter.record::<Self>(
            "ViewBounds",
            &[("m_len", u64::cuda_type), ("m_readable", u64::cuda_type), ("m_device", u64::cuda_type)],
        )
    }

    fn cuda_value(&self, _: &mut Emitter) -> String {
        unreachable!("no constant holds a view")
    }

    #[inline]
    fn pack(&self, packer: &mut Packer<'_>) {
        packer.view_on(self.device());
        // A GPU may read all of any view that reaches it.
        let readable = self.len;
        (self.len, readable, self.device()).pack(packer);
    }

    #[inline(always)]
    unsafe fn enter_kernel(&mut self) {
        self.make_readable();
    }

    #[inline(always)]
    fn check_views_are_lent(&self) {
        self.check_is_lent();
    }
}

impl<T: Aggregate> Operand for List<T> {
    type Erased = Self;
}

// SAFETY: the C++ struct has the handle as its one member. As a constant or an argument, a list is empty.
unsafe impl<T: Aggregate> Data for List<T> {
    const ALIGN: usize = Handle::ALIGN;
    const SIZE: usize = Handle::SIZE;

    fn cuda_type(emitter: &mut Emitter) -> String {
        emitter.record::<Self>("List", &[("m_handle", Handle::cuda_type)])
    }

    fn cuda_value(&self, emitter: &mut Emitter) -> String {
        emitter.braced::<Self>(&[])
    }

    fn pack(&self, packer: &mut Packer<'_>) {
        Handle::default().pack(packer);
    }
}

// SAFETY: it is its own one property.
unsafe impl<T: Aggregate> HasProperty<0> for List<T> {
    type Value = Self;
}

// SAFETY: its planes are those of the handle, and `export` and `import` visit just those.
unsafe impl<T: Aggregate> Aggregate for List<T> {
    const BYTES: usize = Handle::BYTES;
    const IS_FLAT: bool = false;
    const PROPERTIES: &'static [PropertyInfo] = &[PropertyInfo::of::<Self>("value")];
    type Columns = [Planes; 1];

    #[inline(always)]
    fn zero() -> Self {
        Self::default()
    }

    #[inline(always)]
    fn split(planes: Planes) -> Self::Columns {
        [planes]
    }

    #[inline(always)]
    unsafe fn load(columns: &Self::Columns, index: usize, mask: u64) -> Self {
        // SAFETY: the caller's promise. A task loads only from containers that its launch has borrowed.
        unsafe { Self::on_device(Handle::load(columns, index, mask), home(columns, index)) }
    }

    /// A list stays where it is, or becomes empty. So no two rows ever have one handle.
    #[inline(always)]
    unsafe fn store(&self, columns: &Self::Columns, index: usize, mask: u64) {
        if mask & 1 != 0 && !self.is_loaded_from(home(columns, index)) {
            self.check_is_new();
            // SAFETY: the caller's promise.
            unsafe { Handle::default().store(columns, index, mask) }
        }
    }

    fn duplicate(&self) -> Self {
        self.with_items(|items| items.iter().map(T::duplicate).collect())
    }

    fn export(&self, exporter: &mut impl Exporter) {
        self.with_items(|items| exporter.list(items));
    }

    fn import(&mut self, importer: &mut impl Importer) {
        importer.list(self.items_mut());
    }

    fn scalars(report: &mut dyn FnMut(Scalar)) {
        Handle::scalars(report);
    }

    fn signature() -> String {
        format!("[{}]", T::signature())
    }
}

/// The address of the handle in one row of a column of lists.
#[inline(always)]
fn home([planes]: &[Planes; 1], index: usize) -> usize {
    planes.pointer::<usize>(index).addr()
}

impl<T: Send + Sync + 'static> Operand for HostOnly<T> {
    type Erased = Self;
}

// SAFETY: it is an empty struct in C++, and no helper reaches the value.
unsafe impl<T: Send + Sync + 'static> Data for HostOnly<T> {
    const ALIGN: usize = 1;
    const SIZE: usize = 1;
    const IS_HOST_ONLY: bool = true;

    fn cuda_type(emitter: &mut Emitter) -> String {
        <()>::cuda_type(emitter)
    }

    fn cuda_value(&self, emitter: &mut Emitter) -> String {
        ().cuda_value(emitter)
    }

    fn pack(&self, packer: &mut Packer<'_>) {
        ().pack(packer);
    }
}

// SAFETY: it has no planes.
unsafe impl<T: Clone + Default + Serialize + DeserializeOwned + Send + Sync + 'static> Aggregate for HostOnly<T> {
    const BYTES: usize = 0;
    const IS_FLAT: bool = false;
    const PROPERTIES: &'static [PropertyInfo] = &[PropertyInfo::of::<Self>("value")];
    type Columns = [Planes; 1];

    #[inline(always)]
    fn zero() -> Self {
        Self::default()
    }

    #[inline(always)]
    fn split(planes: Planes) -> Self::Columns {
        [planes]
    }

    #[inline(always)]
    unsafe fn load(_: &Self::Columns, _: usize, _: u64) -> Self {
        Self::default()
    }

    #[inline(always)]
    unsafe fn store(&self, _: &Self::Columns, _: usize, _: u64) {}

    fn duplicate(&self) -> Self {
        self.clone()
    }

    fn export(&self, exporter: &mut impl Exporter) {
        exporter.host_only(self.get());
    }

    fn import(&mut self, importer: &mut impl Importer) {
        importer.host_only(self.get_mut());
    }

    fn scalars(_: &mut dyn FnMut(Scalar)) {}

    fn signature() -> String {
        "serde".into()
    }
}
