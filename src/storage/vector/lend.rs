//! Views of a vector for kernels.

use super::Vector;
use crate::backend::Side;
use crate::storage::properties::ViewBounds;
use crate::{Aggregate, Atomic, AtomicNumber, Properties, Result, View};
use std::marker::PhantomData;
use std::ops::Deref;

/// A view for kernels, which borrows its container. Pass it as `&lent`.
pub struct Lent<'a, V> {
    view: V,
    container: PhantomData<&'a ()>,
}

impl<V> Lent<'_, V> {
    pub(crate) fn new(view: V) -> Self {
        Self { view, container: PhantomData }
    }
}

impl<V> Deref for Lent<'_, V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.view
    }
}

impl<A: Aggregate> Vector<A> {
    /// A view of these properties for kernels to read, current on the device.
    ///
    /// It borrows the vector, so it cannot outlive a reallocation:
    ///
    /// ```compile_fail,E0502
    /// let mut numbers = corpuscle::Vector::from(vec![1.0]);
    /// let view = numbers.to_kernel(corpuscle::All).unwrap();
    /// numbers.push(2.0).unwrap();
    /// view.len();
    /// ```
    #[doc(alias = "toKernel")]
    pub fn to_kernel<P: Properties<A>>(&self, _properties: P) -> Result<Lent<'_, View<P::Value>>> {
        let mut table = self.table();
        table.read(Side::Device, P::MASK.into())?;
        // SAFETY: the rows are current, and every write or reallocation needs `&mut self`.
        Ok(Lent::new(unsafe { View::new(table.rows_of::<A, P>(), ViewBounds::new(table.len(), table.device.id)) }))
    }

    /// [`to_kernel`](Self::to_kernel) for CUDA C++ or another library to write through. The device's copy of these
    /// properties becomes the current one.
    pub fn to_kernel_mut<P: Properties<A>>(&mut self, properties: P) -> Result<Lent<'_, View<P::Value>>> {
        let view = self.to_kernel(properties)?.view;
        self.table_mut().lend_for_writing(P::MASK.into()).map(|()| Lent::new(view))
    }

    /// A view of one number of each element, which every call of a kernel may change.
    pub fn to_atomic<P: Properties<A, Value: AtomicNumber>>(
        &mut self,
        _property: P,
    ) -> Result<Lent<'_, Atomic<P::Value>>> {
        let table = self.table_mut();
        table.lend_for_writing(P::MASK.into())?;
        // SAFETY: the rows are current, and `self` stays borrowed mutably.
        Ok(Lent::new(unsafe {
            Atomic::new(table.raw::<P::Value>(P::POSITIONS[0]), ViewBounds::new(table.len(), table.device.id))
        }))
    }
}
