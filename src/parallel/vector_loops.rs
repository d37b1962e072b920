//! Kernels, reductions and scans over the elements of a vector.

use super::RowLoop;
use super::partials::reduce_into;
use super::scan::{ScanKind, scan_properties};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::Properties;
use crate::kernel::reduce::Reduce;
use crate::kernel::{ElementKernel, Kernel};
use crate::math::{ArgMax, ArgMin, Number};
use crate::storage::{Vector, View};
use corpuscle_macros::kernel;

#[kernel(index)]
fn lowest<T: Number>(index: usize, values: &View<T>) -> ArgMin<T> {
    ArgMin::of(values.get(index), index)
}

#[kernel(index)]
fn highest<T: Number>(index: usize, values: &View<T>) -> ArgMax<T> {
    ArgMax::of(values.get(index), index)
}

impl<A: Aggregate> Vector<A> {
    /// Runs a kernel on each element, on the device. It does not wait for a GPU.
    ///
    /// [`reduce`](Self::reduce) has an example.
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce). A GPU reports a fault only at the next wait.
    pub fn for_each<K: ElementKernel<Element = A, Output = ()>>(&mut self, kernel: Kernel<'_, K>) -> Result<()> {
        self.reduce(kernel)
    }

    /// Runs a kernel on each element, and combines what it returns. Floats repeat bit for bit from run to run.
    ///
    /// ```
    /// use corpuscle::{Config, Vector, kernel};
    ///
    /// #[kernel]
    /// fn scale(speed: &mut f64, factor: f64) {
    ///     *speed *= factor;
    /// }
    ///
    /// #[kernel]
    /// fn energy(speed: &f64) -> f64 {
    ///     0.5 * *speed * *speed
    /// }
    ///
    /// let mut speeds = Vector::from_slice(&Config::new().local()?, &[1.0, 2.0])?;
    /// speeds.for_each(scale(2.0))?;
    /// assert_eq!(speeds.reduce(energy())?, 10.0);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the kernel faults, reads what a kernel that faulted has written, or has a view from another context.
    pub fn reduce<K: ElementKernel<Element = A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        RowLoop::without_ids(self.table_mut(), kernel).reduce()
    }

    /// Does a [`reduce`](Self::reduce) into `results[at]` on the device, for the next kernel to read. It does not wait for
    /// a GPU.
    ///
    /// [`Context::reduce_into`](crate::Context::reduce_into) has an example.
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce), and if `at` is out of bounds or `results` belongs to another context.
    pub fn reduce_into<K: ElementKernel<Element = A>>(
        &mut self,
        kernel: Kernel<'_, K>,
        results: &mut Vector<K::Output>,
        at: usize,
    ) -> Result<()> {
        let table = self.table_mut();
        let device = table.device.clone();
        reduce_into(&device, results, at, |slot| RowLoop::without_ids(table, kernel).reduce_to(Some(slot)))
    }

    /// Does a [`reduce`](Self::reduce) over the elements that a list names.
    ///
    /// ```
    /// use corpuscle::{Config, Vector, kernel};
    ///
    /// #[kernel]
    /// fn take(amount: &mut u32) -> u32 {
    ///     let taken = *amount;
    ///     *amount = 0;
    ///     taken
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let mut amounts = Vector::from_slice(&context, &[1, 2, 4])?;
    /// assert_eq!(amounts.reduce_at(&Vector::from_slice(&context, &[2, 0])?, take())?, 5);
    /// assert_eq!(amounts.to_vec()?, [0, 2, 0]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce). It also fails, before the kernel runs, if an index repeats or is out of bounds, or
    /// if the list belongs to another context.
    pub fn reduce_at<K: ElementKernel<Element = A>>(
        &mut self,
        indices: &Vector<usize>,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output> {
        RowLoop::without_ids(self.table_mut(), kernel).reduce_list(indices)
    }

    /// Runs a kernel on the elements that a list names.
    ///
    /// # Errors
    /// As for [`reduce_at`](Self::reduce_at), which has an example.
    pub fn for_each_at<K>(&mut self, indices: &Vector<usize>, kernel: Kernel<'_, K>) -> Result<()>
    where
        K: ElementKernel<Element = A, Output = ()>,
    {
        self.reduce_at(indices, kernel)
    }

    /// Finds the smallest value of a property and its index, as [`ArgMin`] does. An empty vector has none.
    ///
    /// ```
    /// use corpuscle::{All, Config, Vector};
    ///
    /// let heights = Vector::from_slice(&Config::new().local()?, &[3_u32, 1, 4, 1])?;
    /// assert_eq!(heights.min_element(All)?, Some((1, 1)));
    /// assert_eq!(heights.max_element(All)?, Some((4, 2)));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written the property.
    pub fn min_element<P: Properties<A, Value: Number>>(&self, property: P) -> Result<Option<(P::Value, usize)>> {
        let values = self.to_kernel(property)?;
        self.device().run(values.len(), lowest(&values)).map(ArgMin::get)
    }

    /// Finds the largest value of a property and its index, as [`ArgMax`] does. An empty vector has none.
    ///
    /// # Errors
    /// As for [`min_element`](Self::min_element), which has an example.
    pub fn max_element<P: Properties<A, Value: Number>>(&self, property: P) -> Result<Option<(P::Value, usize)>> {
        let values = self.to_kernel(property)?;
        self.device().run(values.len(), highest(&values)).map(ArgMax::get)
    }

    /// Replaces these properties of each element with the combination of those before it: their sum for numbers, their
    /// largest for [`Max`](crate::Max), and so on. It does not wait for a GPU, and floats repeat from run to run.
    ///
    /// ```
    /// use corpuscle::{All, Config, Vector};
    ///
    /// let mut counts = Vector::from_slice(&Config::new().local()?, &[3_u32, 1, 2])?;
    /// counts.exclusive_scan(All)?;
    /// assert_eq!(counts.to_vec()?, [0, 3, 4]);
    /// counts.inclusive_scan(All)?;
    /// assert_eq!(counts.to_vec()?, [0, 3, 7]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written the properties, or if memory runs out.
    #[doc(alias = "prefix_sum")]
    pub fn exclusive_scan<P: Properties<A, Value: Reduce>>(&mut self, _properties: P) -> Result<()> {
        scan_properties::<A, P>(self.table_mut(), ScanKind::Exclusive)
    }

    /// Replaces these properties of each element with the combination of those before it and its own.
    ///
    /// # Errors
    /// As for [`exclusive_scan`](Self::exclusive_scan), which has an example.
    pub fn inclusive_scan<P: Properties<A, Value: Reduce>>(&mut self, _properties: P) -> Result<()> {
        scan_properties::<A, P>(self.table_mut(), ScanKind::Inclusive)
    }
}
