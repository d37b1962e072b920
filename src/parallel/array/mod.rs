//! Arrays of several dimensions.

mod layout;
mod loops;
#[cfg(feature = "ndarray")]
mod ndarray;
mod storage;
mod view;

pub use layout::Layout;
pub use storage::{Storage, StorageMut};
pub use view::{ArrayView, Window};

use crate::backend::Side;
use crate::error::require;
use crate::{Aggregate, Context, Indices, Result, Vector};
use layout::Place;
use std::marker::PhantomData;
use std::ops::Range;
use storage::Elements;

/// An array of `D` dimensions, from 1 to 6, of numbers or aggregates.
///
/// It is a [`Layout`] over some storage. Its own storage is a [`Vector`], so it is a struct of arrays that moves between
/// host and device by itself. A sub-view borrows that vector, and [`over`](Self::over) takes the user's own memory.
///
/// ```
/// use corpuscle::{Array, Config, kernel};
///
/// #[kernel]
/// fn number(cell: &mut i64, #[index] [i, j]: [i64; 2]) {
///     *cell = 10 * i + j;
/// }
///
/// let mut table = Array::new(&Config::new().local()?, [3, 4])?;
/// table.for_each(number())?;
/// let mut corner = [0; 4];
/// Array::over(&mut corner[..], [2, 2])?.copy_from(&table.slice([1..3, 2..4])?)?;
/// assert_eq!(corner, [12, 13, 22, 23]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Array<T, const D: usize, S = Vector<T>> {
    /// It has every row of `place`.
    storage: S,
    place: Place<D>,
    of: PhantomData<fn() -> T>,
}

impl<T: Aggregate, const D: usize> Array<T, D> {
    /// An array of [`Aggregate::zero`] on the context's device. The layout may be just a shape.
    pub fn new(context: &Context, layout: impl Into<Layout<D>>) -> Result<Self> {
        let layout = layout.into();
        Self::over(Vector::zeros(context, layout.storage_len()?)?, layout)
    }
}

impl<T: Aggregate, const D: usize, S: Storage<T>> Array<T, D, S> {
    /// An array over a vector, or over a slice that stays on the host. It copies nothing.
    pub fn over(storage: S, layout: impl Into<Layout<D>>) -> Result<Self> {
        let (place, _) = layout.into().place()?;
        let (needed, found) = (
            place.rows().end,
            match storage.elements() {
                Elements::Vector(vector) => vector.len(),
                Elements::Slice(slice) => slice.len(),
            },
        );
        require!(needed <= found, "the shape {:?} needs {needed} elements, but the storage has {found}", place.shape);
        Ok(Self { storage, place, of: PhantomData })
    }

    /// The storage, to read or to save it. For explicit transfers, keep the vector and lay an array [`over`](Self::over)
    /// a `&mut` of it.
    pub fn storage(&self) -> &S {
        &self.storage
    }

    /// Gives up the layout.
    pub fn into_storage(self) -> S {
        self.storage
    }

    /// The length along each axis.
    pub fn shape(&self) -> [usize; D] {
        self.place.shape
    }

    /// The elements from one index to the next along each axis.
    pub fn strides(&self) -> [usize; D] {
        self.place.strides
    }

    /// The number of elements, without padding.
    pub fn len(&self) -> usize {
        self.place.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every index, in the order of the memory.
    pub fn indices(&self) -> Indices<D> {
        self.place.indices()
    }

    /// The array of a box of these elements, whose indices start from 0.
    #[doc(alias = "subview")]
    pub fn slice(&self, ranges: [Range<usize>; D]) -> Result<Array<T, D, &S::Target>> {
        Ok(Array { storage: self.storage.target(), place: self.place.part(ranges)?, of: PhantomData })
    }

    /// A copy of one element.
    pub fn get(&self, index: [usize; D]) -> Result<T> {
        let row = self.place.checked_row(index)?;
        match self.storage.elements() {
            Elements::Vector(vector) => vector.get(row),
            Elements::Slice(slice) => Ok(slice[row].duplicate()),
        }
    }

    /// The elements with the last index fastest, whatever their layout.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut elements: Vec<_> = std::iter::repeat_with(T::zero).take(self.len()).collect();
        Array::over(&mut elements[..], self.shape())?.copy_from(self).map(|()| elements)
    }
}

impl<T: Aggregate, const D: usize, S: StorageMut<T>> Array<T, D, S> {
    /// [`slice`](Self::slice), to change the elements.
    pub fn slice_mut(&mut self, ranges: [Range<usize>; D]) -> Result<Array<T, D, &mut S::Target>> {
        Ok(Array { place: self.place.part(ranges)?, storage: self.storage.target_mut(), of: PhantomData })
    }

    /// Replaces one element.
    pub fn set(&mut self, index: [usize; D], element: T) -> Result<()> {
        let row = self.place.checked_row(index)?;
        match self.storage.elements_mut() {
            Elements::Vector(vector) => return vector.set(row, element),
            Elements::Slice(slice) => slice[row] = element,
        }
        Ok(())
    }

    /// Gives every element this value: on the device, unless the storage is a slice.
    pub fn fill(&mut self, value: T) -> Result<()> {
        match self.storage.elements_mut() {
            Elements::Vector(vector) if T::IS_FLAT => loops::fill(vector.table_mut(), &self.place, &value),
            _ => self.write_on_host(|_| value.duplicate()),
        }
    }

    /// Copies an array of the same shape and any layout: on the device if both are in one context, else on the host.
    #[doc(alias = "deep_copy")]
    pub fn copy_from(&mut self, source: &Array<T, D, impl Storage<T>>) -> Result<()> {
        let (own, theirs) = (self.shape(), source.shape());
        for axis in 0..D {
            require!(
                own[axis] == theirs[axis],
                "cannot copy the shape {theirs:?} into {own:?}: axis {axis} has {} and {}",
                theirs[axis],
                own[axis]
            );
        }
        match (self.storage.elements_mut(), source.storage.elements()) {
            (Elements::Vector(target), Elements::Vector(vector))
                if T::IS_FLAT && target.device().id == vector.device().id =>
            {
                loops::copy::<T, D>((target.table_mut(), &self.place), (&mut vector.table(), &source.place))
            }
            (_, Elements::Vector(vector)) => {
                let elements = vector.iter()?;
                self.write_on_host(|index| elements.at(source.place.row(index)))
            }
            (_, Elements::Slice(slice)) => self.write_on_host(|index| slice[source.place.row(index)].duplicate()),
        }
    }

    fn write_on_host(&mut self, value: impl Fn([usize; D]) -> T) -> Result<()> {
        let place = &self.place;
        match self.storage.elements_mut() {
            Elements::Slice(slice) => place.visit(|index| slice[place.row(index)] = value(index)),
            Elements::Vector(vector) => {
                let table = vector.table_mut();
                table.read(Side::Host, if place.is_dense() { 0 } else { !0 })?;
                table.write_on_host(!0, &place.rows())?;
                let columns = table.host_columns::<T>(0);
                // SAFETY: the storage has every row of its place, and is borrowed mutably.
                place.visit(|index| unsafe { value(index).write_host(&columns, place.row(index)) });
            }
        }
        Ok(())
    }
}
