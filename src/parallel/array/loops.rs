//! Kernels over the elements of an array.

use super::launch::{reduce_elements, reduce_windows};
use super::{Array, ArrayView, Storage, StorageMut, Window};
use crate::backend::Side;
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::Properties;
use crate::kernel::reduce::Reduce;
use crate::kernel::{ElementKernel, IndexKernel, Kernel};
use crate::parallel::Indices;
use crate::parallel::partials::reduce_into;
use crate::storage::{Lent, Vector, ViewBounds};

impl<T: Aggregate, const D: usize, S: Storage<T, Target = Vector<T>>> Array<T, D, S> {
    /// Makes these properties current on the device, and lends a view of them for kernels to read.
    ///
    /// [`ArrayView`] has an example.
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written the properties.
    pub fn to_kernel<P: Properties<T>>(&self, _properties: P) -> Result<Lent<'_, ArrayView<P::Value, D>>> {
        let mut table = self.storage.target().table();
        table.read(Side::Device, P::MASK.into())?;
        Ok(Lent::new(ArrayView {
            rows: table.rows_of::<T, P>(),
            place: self.place.on_device(),
            bounds: ViewBounds::new(self.len(), table.device.id),
        }))
    }
}

impl<T: Aggregate, const D: usize, S: StorageMut<T, Target = Vector<T>>> Array<T, D, S> {
    /// Runs a kernel on each element, on the device. Its `#[index]` is an `[i64; D]`. It does not wait for a GPU.
    ///
    /// [`Array`] has an example.
    ///
    /// # Errors
    /// As for [`Vector::for_each`].
    pub fn for_each<K: ElementKernel<[i64; D], Element = T, Output = ()>>(
        &mut self,
        kernel: Kernel<'_, K>,
    ) -> Result<()> {
        self.reduce(kernel)
    }

    /// Runs a kernel on each element, and combines what it returns. Its `#[index]` is an `[i64; D]`.
    ///
    /// ```
    /// use corpuscle::{Array, Config, kernel};
    ///
    /// #[kernel]
    /// fn trace(entry: &f64, #[index] [i, j]: [i64; 2]) -> f64 {
    ///     if i == j { *entry } else { 0.0 }
    /// }
    ///
    /// let mut matrix = Array::new(&Config::new().local()?, [3, 3])?;
    /// matrix.fill(2.0)?;
    /// assert_eq!(matrix.reduce(trace())?, 6.0);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Vector::reduce`].
    pub fn reduce<K: ElementKernel<[i64; D], Element = T>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        self.reduce_in(self.indices(), kernel)
    }

    /// Does a [`for_each`](Self::for_each) on a box of the elements, tile by tile if the indices have tiles.
    ///
    /// The kernel's `#[index]` is that in the whole array. Within a tile the order is that of the array's memory, whatever
    /// the indices say.
    ///
    /// ```
    /// use corpuscle::{Array, Config, Indices, kernel};
    ///
    /// #[kernel]
    /// fn number(cell: &mut i64, #[index] [i, j]: [i64; 2]) {
    ///     *cell = 10 * i + j;
    /// }
    ///
    /// let mut table = Array::new(&Config::new().local()?, [2, 3])?;
    /// table.for_each_in(Indices::new([0..2, 1..3]).tiles([8, 32]), number())?;
    /// assert_eq!(table.to_vec()?, [0, 1, 2, 0, 11, 12]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `for_each`, and if a range is out of bounds or a tile is empty.
    pub fn for_each_in<K>(&mut self, indices: Indices<D>, kernel: Kernel<'_, K>) -> Result<()>
    where
        K: ElementKernel<[i64; D], Element = T, Output = ()>,
    {
        self.reduce_in(indices, kernel)
    }

    /// Does a [`reduce`](Self::reduce) on the elements of a [`for_each_in`](Self::for_each_in).
    ///
    /// # Errors
    /// As for those two.
    pub fn reduce_in<K>(&mut self, indices: Indices<D>, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: ElementKernel<[i64; D], Element = T>,
    {
        reduce_elements(self.storage.target_mut(), &self.place, &indices, kernel, None)
    }

    /// Does a [`reduce`](Self::reduce) into `results[at]` on the device. It does not wait for a GPU.
    ///
    /// [`Context::reduce_into`](crate::Context::reduce_into) has an example.
    ///
    /// # Errors
    /// As for [`Vector::reduce_into`].
    pub fn reduce_into<K>(&mut self, kernel: Kernel<'_, K>, results: &mut Vector<K::Output>, at: usize) -> Result<()>
    where
        K: ElementKernel<[i64; D], Element = T>,
    {
        let vector = self.storage.target_mut();
        let device = vector.table_mut().device.clone();
        reduce_into(&device, results, at, |slot| {
            reduce_elements(vector, &self.place, &self.place.indices(), kernel, Some(slot))
        })
    }

    /// Does a [`reduce`](Self::reduce) with a kernel whose `#[index]` is a `usize`. That counts the elements in the order of
    /// the memory, without padding.
    ///
    /// # Errors
    /// As for [`Vector::reduce`].
    pub fn reduce_flat<K: ElementKernel<Element = T>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        reduce_elements(self.storage.target_mut(), &self.place, &self.place.indices(), kernel, None)
    }

    /// Does a [`reduce_flat`](Self::reduce_flat) without a result, so it does not wait for a GPU.
    ///
    /// ```
    /// use corpuscle::{Array, Config, Layout, Order, kernel};
    ///
    /// #[kernel]
    /// fn number(cell: &mut usize, #[index] index: usize) {
    ///     *cell = index;
    /// }
    ///
    /// let mut table = Array::new(&Config::new().local()?, Layout::new([2, 2]).order(Order::ColumnMajor))?;
    /// table.for_each_flat(number())?;
    /// assert_eq!(table.get([1, 0])?, 1);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Vector::for_each`].
    pub fn for_each_flat<K: ElementKernel<Element = T, Output = ()>>(&mut self, kernel: Kernel<'_, K>) -> Result<()> {
        self.reduce_flat(kernel)
    }

    /// Does a [`reduce_along`](Self::reduce_along) without a result, so it does not wait for a GPU.
    ///
    /// [`Window`] has an example.
    ///
    /// # Errors
    /// As for [`reduce_along`](Self::reduce_along). A GPU reports a fault only at the next wait.
    pub fn for_each_along<K>(&mut self, axes: &[usize], kernel: Kernel<'_, K>) -> Result<()>
    where
        K: IndexKernel<Window<T, D>, Output = ()>,
    {
        self.reduce_along(axes, kernel)
    }

    /// Calls an index kernel with a [`Window`] that spans these axes, for each index along the others, and combines what
    /// it returns. The kernel writes its own loops along these axes.
    ///
    /// # Errors
    /// As for [`Vector::reduce`], and if the array does not have one of the axes.
    pub fn reduce_along<K>(&mut self, axes: &[usize], kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: IndexKernel<Window<T, D>, Output: Reduce>,
    {
        require!(axes.iter().all(|&axis| axis < D), "the axes {axes:?} are not all among the {D} of the array");
        reduce_windows(self.storage.target_mut(), &self.place, axes, kernel)
    }
}
