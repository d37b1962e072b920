//! Views for the crate `ndarray`.

use super::layout::Place;
use super::{Array, Storage, StorageMut};
use crate::error::error;
use crate::{HasProperty, Planar, Property, Result, Vector};
use ndarray::{ArrayViewD, ArrayViewMutD, IxDyn, ShapeBuilder, ShapeError, StrideShape};

fn shape<const D: usize>(place: &Place<D>) -> StrideShape<IxDyn> {
    if place.len() == 0 { IxDyn(&place.shape).into() } else { IxDyn(&place.shape).strides(IxDyn(&place.strides)) }
}

fn refusal(cause: ShapeError) -> crate::Error {
    error!(Input, "ndarray refuses the layout: {cause}")
}

impl<T, const D: usize, S> Array<T, D, S>
where
    T: Planar<Scalar = T> + HasProperty<0, Value = T>,
    S: Storage<T, Target = Vector<T>>,
{
    /// The host's copy of an array of numbers, for ndarray. It needs the feature `ndarray`.
    pub fn to_ndarray(&self) -> Result<ArrayViewD<'_, T>> {
        let values = self.storage.target().column(Property::new())?;
        ArrayViewD::from_shape(shape(&self.place), &values[self.place.rows()]).map_err(refusal)
    }

    /// [`to_ndarray`](Self::to_ndarray), to change the elements.
    pub fn to_ndarray_mut(&mut self) -> Result<ArrayViewMutD<'_, T>>
    where
        S: StorageMut<T>,
    {
        let values = self.storage.target_mut().column_mut(Property::new())?;
        ArrayViewMutD::from_shape(shape(&self.place), &mut values[self.place.rows()]).map_err(refusal)
    }
}
