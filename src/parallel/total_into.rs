//! Reductions over all ranks whose results stay on the device.

use super::{RowLoop, Total};
use crate::context::Context;
use crate::error::Result;
use crate::kernel::reduce::Reduce;
use crate::kernel::{ElementKernel, Kernel};
use crate::storage::Vector;
use corpuscle_macros::kernel;

/// What reduces over all ranks.
pub(crate) trait HasTotal {
    fn total(&mut self) -> (&Context, &mut Total);
}

impl HasTotal for (&Context, &mut Total) {
    fn total(&mut self) -> (&Context, &mut Total) {
        (self.0, self.1)
    }
}

#[kernel(index)]
fn known_total<T: Reduce>(_: usize, total: T) -> T {
    total
}

/// Replaces `results[at]` with the total that `reduce` finds. On a lone rank, that must be by one launch through the
/// container's `Total`.
///
/// Collective.
pub(crate) fn total_into<C: HasTotal, T: Reduce>(
    container: &mut C,
    results: &mut Vector<T>,
    at: usize,
    reduce: impl FnOnce(&mut C) -> Result<T>,
) -> Result<()> {
    let table = results.table_mut();
    let (context, total) = container.total();
    let checked = table.check_device(&context.device, "the vector for the result").and_then(|()| table.check_index(at));
    if checked.is_err() {
        // The other ranks hear of it in their reduction.
        return context.comm.all_reduce("`reduce_into`", checked);
    }
    let is_alone_on_gpu = context.ranks() == 1 && !context.device.is_addressable_by_host();
    let stays_on_device = is_alone_on_gpu && T::BYTES > 0 && !total.is_exact::<T>();
    table.launch(0, !0, at..at + 1, |table| {
        container.total().1.stays_on_device = stays_on_device;
        let outcome = reduce(container);
        let (_, total) = container.total();
        total.stays_on_device = false;
        let value = outcome?;
        if stays_on_device {
            total.terms.store_total::<T>(table, at)
        } else {
            table.target_of(at..at + 1).fill(known_total(value))
        }
    })
}

impl Context {
    /// Runs a kernel on each element of each rank's vector, and leaves the total over all ranks in `results[at]`.
    ///
    /// It waits only where [`Grid::reduce_into`](crate::Grid::reduce_into) does. In reproducible mode, sums of floats do not
    /// depend on which rank has which element.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Config, Vector, kernel};
    ///
    /// #[kernel]
    /// fn square(value: &f64) -> f64 { *value * *value }
    ///
    /// let context = Config::new().local()?;
    /// let mut own = Vector::from_slice(&context, &[3.0, 4.0])?;
    /// let mut results = Vector::zeros(&context, 1)?;
    /// context.all_reduce_into(&mut own, square(), &mut results, 0)?;
    /// assert_eq!(results.get(0)?, 25.0 * context.ranks() as f64);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the kernel faults, if `at` is out of bounds, or if a vector belongs to another context.
    pub fn all_reduce_into<K: ElementKernel>(
        &self,
        vector: &mut Vector<K::Element>,
        kernel: Kernel<'_, K>,
        results: &mut Vector<K::Output>,
        at: usize,
    ) -> Result<()> {
        vector.table_mut().with_workspace(Total::new, |table, total| {
            total_into(&mut (self, total), results, at, |(_, total)| {
                let checked = table.check_device(&self.device, "the vector");
                let own = checked.and_then(|()| RowLoop::without_ids(table, kernel).start_total(total));
                total.finish(&self.comm, "`all_reduce_into`", own)
            })
        })
    }
}
