//! Views for the crate `ndarray`.

use super::place::Place;
use super::{Array, Storage, StorageMut};
use crate::error::{Result, error};
use crate::kernel::aggregate::HasProperty;
use crate::kernel::primitives::Planar;
use crate::kernel::property::Property;
use crate::storage::Vector;
use ndarray::{ArrayViewD, ArrayViewMutD, IxDyn, ShapeBuilder, ShapeError, StrideShape};

/// An empty array gets ndarray's own strides, since it checks those against the length of the slice.
fn shape<const D: usize>(place: &Place<D>) -> StrideShape<IxDyn> {
    if place.len() == 0 { IxDyn(&place.shape).into() } else { IxDyn(&place.shape).strides(IxDyn(&place.strides)) }
}

fn refusal(cause: ShapeError) -> crate::error::Error {
    error!(Input, "ndarray refuses the layout: {cause}")
}

impl<T, const D: usize, S> Array<T, D, S>
where
    T: Planar<Scalar = T> + HasProperty<0, Value = T>,
    S: Storage<T, Target = Vector<T>>,
{
    /// Lends the host's copy of an array of numbers to ndarray. It needs the feature `ndarray`.
    ///
    /// ```
    /// use corpuscle::{Array, Config};
    ///
    /// let mut table = Array::<f64, 2>::new(&Config::new().local()?, [2, 3])?;
    /// table.to_ndarray_mut()?.fill(0.5);
    /// assert_eq!(table.to_ndarray()?.sum(), 3.0);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written the elements, or if ndarray refuses the layout.
    pub fn to_ndarray(&self) -> Result<ArrayViewD<'_, T>> {
        let values = self.storage.target().column(Property::new())?;
        ArrayViewD::from_shape(shape(&self.place), &values[self.place.rows()]).map_err(refusal)
    }

    /// Lends the host's copy to ndarray, which may change the elements.
    ///
    /// # Errors
    /// As for [`to_ndarray`](Self::to_ndarray), which has an example.
    pub fn to_ndarray_mut(&mut self) -> Result<ArrayViewMutD<'_, T>>
    where
        S: StorageMut<T>,
    {
        let values = self.storage.target_mut().column_mut(Property::new())?;
        ArrayViewMutD::from_shape(shape(&self.place), &mut values[self.place.rows()]).map_err(refusal)
    }
}
