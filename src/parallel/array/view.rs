//! Arrays as kernels see them.

#![allow(unsafe_code)]

use super::place::DevicePlace;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::masks::Every;
use crate::kernel::raw::Rows;
use crate::parallel::Reach;
use crate::storage::{ViewBounds, Viewable};
use corpuscle_macros::{Data, helper};

/// The elements of an [`Array`](crate::Array) on the device, which a kernel takes as `&ArrayView<T, D>` and may read
/// anywhere. [`Array::to_kernel`](crate::Array::to_kernel) lends one.
///
/// ```
/// use corpuscle::{All, Array, ArrayView, Config, Vector, kernel};
///
/// #[kernel]
/// fn transpose(cell: &mut u32, #[index] [i, j]: [i64; 2], source: &ArrayView<u32, 2>) {
///     *cell = source.get([j, i]);
/// }
///
/// let context = Config::new().local()?;
/// let wide = Array::over(Vector::from_slice(&context, &[1_u32, 2, 3, 4, 5, 6])?, [2, 3])?;
/// let mut tall = Array::new(&context, [3, 2])?;
/// tall.for_each(transpose(&*wide.to_kernel(All)?))?;
/// assert_eq!(tall.to_vec()?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Data)]
pub struct ArrayView<T: Aggregate, const D: usize> {
    pub(super) rows: Rows<T>,
    pub(super) place: DevicePlace<D>,
    pub(super) bounds: ViewBounds,
}

#[helper]
impl<T: Aggregate, const D: usize> ArrayView<T, D> {
    /// The length along an axis.
    pub fn len_along(&self, axis: usize) -> i64 {
        self.place.shape[axis] as i64
    }

    /// Reads one element. An index out of bounds is a fault.
    pub fn get(&self, index: [i64; D]) -> T::Item
    where
        T: Viewable,
    {
        assert!(self.bounds.readable == self.bounds.len, "only a kernel can read through a view");
        for axis in 0..D {
            let along = index[axis];
            let len = self.place.shape[axis];
            assert!((along as usize) < len, "index {along} is out of bounds for length {len} along axis {axis}");
        }
        // SAFETY: the index was just checked, and the storage has every row of its place.
        unsafe { T::item(&self.rows, self.place.row(index)) }
    }
}

/// The part of an [`Array`](crate::Array) that one call of [`for_each_along`](crate::Array::for_each_along) may read
/// and write. Its indices are the array's.
///
/// ```
/// use corpuscle::{Array, Config, Window, kernel};
///
/// #[kernel(index)]
/// fn accumulate(mut line: Window<u32, 2>) {
///     let i = line.start(0);
///     let mut sum = 0;
///     for j in line.start(1)..line.end(1) {
///         sum += line.get([i, j]);
///         line.set([i, j], sum);
///     }
/// }
///
/// let mut table = Array::new(&Config::new().local()?, [2, 3])?;
/// table.fill(1)?;
/// table.for_each_along(&[1], accumulate())?;
/// assert_eq!(table.to_vec()?, [1, 2, 3, 1, 2, 3]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Data)]
pub struct Window<T: Aggregate, const D: usize> {
    pub(super) rows: Rows<T>,
    pub(super) place: DevicePlace<D>,
    pub(super) start: [i64; D],
    pub(super) end: [i64; D],
}

#[helper]
impl<T: Aggregate, const D: usize> Window<T, D> {
    /// The first index along an axis.
    pub fn start(&self, axis: usize) -> i64 {
        self.start[axis]
    }

    /// One past the last index along an axis.
    pub fn end(&self, axis: usize) -> i64 {
        self.end[axis]
    }

    fn checked_row(&self, index: [i64; D]) -> usize {
        const { assert!(T::IS_FLAT, "a window cannot hold a `List` or `HostOnly`") };
        Reach::Window.check(index, self.start, self.end);
        self.place.row(index)
    }

    /// Reads one element. An index outside the window is a fault.
    pub fn get(&self, index: [i64; D]) -> T {
        // SAFETY: `checked_row` keeps the index inside the window, which is this call's alone.
        unsafe { self.rows.load::<Every>(self.checked_row(index)) }
    }

    /// Replaces one element. An index outside the window is a fault.
    pub fn set(&mut self, index: [i64; D], element: T) {
        // SAFETY: as in `get`.
        unsafe { self.rows.store::<Every>(self.checked_row(index), &element) }
    }
}
