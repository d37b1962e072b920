//! Arrays of several dimensions.

mod launch;
mod layout;
mod loops;
#[cfg(feature = "ndarray")]
mod ndarray;
mod place;
mod storage;
mod tiles;
mod view;

pub use layout::Layout;
pub use storage::{Storage, StorageMut};
pub use view::{ArrayView, Window};

use crate::context::Context;
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::parallel::Indices;
use crate::storage::Vector;
use place::Place;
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
    /// It has every row of `place`, which the unchecked kernels rely on.
    storage: S,
    place: Place<D>,
    of: PhantomData<fn() -> T>,
}

impl<T: Aggregate, const D: usize> Array<T, D> {
    /// Makes an array of [`Aggregate::zero`] on the context's device. The layout may be just a shape.
    ///
    /// # Errors
    /// It fails if [`Layout::storage_len`] does, or if memory runs out.
    pub fn new(context: &Context, layout: impl Into<Layout<D>>) -> Result<Self> {
        let layout = layout.into();
        Self::over(Vector::zeros(context, layout.storage_len()?)?, layout)
    }
}

impl<T: Aggregate, const D: usize, S: Storage<T>> Array<T, D, S> {
    /// Lays an array over a vector, or over a slice that stays on the host. It copies nothing.
    ///
    /// ```
    /// use corpuscle::{Array, Layout, Order};
    ///
    /// let mut memory = [1, 2, 3, 4];
    /// let mut matrix = Array::over(&mut memory[..], Layout::new([2, 2]).order(Order::ColumnMajor))?;
    /// assert_eq!(matrix.get([0, 1])?, 3);
    /// matrix.set([1, 0], 9)?;
    /// assert_eq!(matrix.to_vec()?, [1, 3, 9, 4]);
    /// assert_eq!(memory, [1, 9, 3, 4]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if [`Layout::storage_len`] does, or if the storage ends before the last element.
    pub fn over(storage: S, layout: impl Into<Layout<D>>) -> Result<Self> {
        let place = layout.into().checked()?.place;
        let needed = place.rows().end;
        let found = match storage.elements() {
            Elements::Vector(vector) => vector.len(),
            Elements::Slice(slice) => slice.len(),
        };
        require!(needed <= found, "the shape {:?} needs {needed} elements, but the storage has {found}", place.shape);
        Ok(Self { storage, place, of: PhantomData })
    }

    /// The storage, to read or to save it. For explicit transfers, keep the vector and lay an array [`over`](Self::over)
    /// a `&mut` of it.
    pub fn storage(&self) -> &S {
        &self.storage
    }

    /// Gives up the layout, and returns the storage.
    pub fn into_storage(self) -> S {
        self.storage
    }

    /// The length along each axis.
    pub fn shape(&self) -> [usize; D] {
        self.place.shape
    }

    /// The number of elements from one index to the next along each axis.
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

    /// Every index in the order of the memory, for the launch of an index kernel.
    pub fn indices(&self) -> Indices<D> {
        self.place.indices()
    }

    /// Borrows a box of these elements as an array, whose indices start from 0.
    ///
    /// ```
    /// use corpuscle::{Array, Config};
    ///
    /// let mut table = Array::<u32, 2>::new(&Config::new().local()?, [2, 3])?;
    /// table.slice_mut([0..2, 1..2])?.fill(7)?;
    /// assert_eq!(table.slice([1..2, 0..3])?.to_vec()?, [0, 7, 0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a range is reversed or out of bounds.
    #[doc(alias = "subview")]
    pub fn slice(&self, ranges: [Range<usize>; D]) -> Result<Array<T, D, &S::Target>> {
        Ok(Array { storage: self.storage.target(), place: self.place.slice(ranges)?, of: PhantomData })
    }

    /// Copies one element to the host.
    ///
    /// # Errors
    /// It fails if the index is out of bounds, or if a kernel that faulted has written the elements.
    pub fn get(&self, index: [usize; D]) -> Result<T> {
        let row = self.place.checked_row(index)?;
        match self.storage.elements() {
            Elements::Vector(vector) => vector.get(row),
            Elements::Slice(slice) => Ok(slice[row].duplicate()),
        }
    }

    /// Copies the elements to the host, with the last index fastest whatever their layout.
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written the elements.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut elements: Vec<_> = std::iter::repeat_with(T::zero).take(self.len()).collect();
        Array::over(&mut elements[..], self.shape())?.copy_from(self)?;
        Ok(elements)
    }
}

impl<T: Aggregate, const D: usize, S: StorageMut<T>> Array<T, D, S> {
    /// Borrows a box of these elements as an array that can change them.
    ///
    /// # Errors
    /// As for [`slice`](Self::slice), which has an example.
    pub fn slice_mut(&mut self, ranges: [Range<usize>; D]) -> Result<Array<T, D, &mut S::Target>> {
        Ok(Array { place: self.place.slice(ranges)?, storage: self.storage.target_mut(), of: PhantomData })
    }

    /// Replaces one element.
    ///
    /// # Errors
    /// It fails if the index is out of bounds.
    pub fn set(&mut self, index: [usize; D], element: T) -> Result<()> {
        let row = self.place.checked_row(index)?;
        match self.storage.elements_mut() {
            Elements::Vector(vector) => return vector.set(row, element),
            Elements::Slice(slice) => slice[row] = element,
        }
        Ok(())
    }

    /// Gives every element this value: on the device, unless the storage is a slice.
    ///
    /// # Errors
    /// It fails if memory runs out, or if the device reports an error.
    pub fn fill(&mut self, value: T) -> Result<()> {
        match self.storage.elements_mut() {
            Elements::Vector(vector) if T::IS_FLAT => launch::fill(vector, &self.place, &value),
            _ => self.write_on_host(|_| value.duplicate()),
        }
    }

    /// Copies an array of the same shape and any layout: on the device if both are in one context, else on the host.
    ///
    /// [`Array`] has an example.
    ///
    /// # Errors
    /// It fails if the shapes differ, or if a kernel that faulted has written the source.
    #[doc(alias = "deep_copy")]
    pub fn copy_from(&mut self, source: &Array<T, D, impl Storage<T>>) -> Result<()> {
        let own = self.shape();
        let theirs = source.shape();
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
                launch::copy(target, &self.place, vector, &source.place)
            }
            (_, Elements::Vector(vector)) => {
                let elements = vector.iter()?;
                self.write_on_host(|index| elements.at(source.place.row(index)))
            }
            (_, Elements::Slice(slice)) => self.write_on_host(|index| slice[source.place.row(index)].duplicate()),
        }
    }

    /// Sets each element to what a function gives for its index.
    fn write_on_host(&mut self, value: impl Fn([usize; D]) -> T) -> Result<()> {
        let place = &self.place;
        match self.storage.elements_mut() {
            Elements::Slice(slice) => place.visit(|index| slice[place.row(index)] = value(index)),
            Elements::Vector(vector) => launch::write_on_host(vector, place, value)?,
        }
        Ok(())
    }
}
