//! What an index kernel can be launched over, and those launches.

use super::partials::reduce_into;
use super::walk::{Counting, Fold, Loop};
use crate::backend::Device;
use crate::context::Context;
use crate::error::{Result, require};
use crate::kernel::data::Data;
use crate::kernel::property::All;
use crate::kernel::reduce::Reduce;
use crate::kernel::{IndexKernel, Kernel};
use crate::storage::{Lent, Vector, View};
use std::ops::Range;

/// The indices of a launch.
///
/// | set | the kernel's first parameter |
/// |---|---|
/// | a count, or a `Range<usize>` | `usize` |
/// | a list of indices, as `&Vector<usize>` | `usize` |
/// | [`Indices`](crate::Indices), or an array of `Range<i64>` | `[i64; D]` |
///
/// ```
/// use corpuscle::{Config, Vector, kernel};
///
/// #[kernel(index)]
/// fn itself(i: usize) -> usize {
///     i
/// }
///
/// let context = Config::new().local()?;
/// let list = Vector::from_slice(&context, &[7_usize, 7, 100])?;
/// assert_eq!(context.reduce(4, itself())?, 6);
/// assert_eq!(context.reduce(2..4, itself())?, 5);
/// assert_eq!(context.reduce(&list, itself())?, 114);
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub trait IndexSet {
    /// The type of the kernel's first parameter.
    type Index: Data + Copy;
    #[doc(hidden)]
    fn launch<L: Loop<Self::Index>>(self, device: &Device, launch: L) -> Result<L::Output>;
}

impl IndexSet for usize {
    type Index = usize;

    fn launch<L: Loop<usize>>(self, device: &Device, launch: L) -> Result<L::Output> {
        (0..self).launch(device, launch)
    }
}

impl IndexSet for Range<usize> {
    type Index = usize;

    fn launch<L: Loop<usize>>(self, device: &Device, launch: L) -> Result<L::Output> {
        require!(self.len() <= isize::MAX as usize, "the range {self:?} has more than 2^63 indices");
        launch.over(device, self.len().into(), &Counting { first: self.start })
    }
}

impl IndexSet for &Vector<usize> {
    type Index = usize;

    fn launch<L: Loop<usize>>(self, device: &Device, launch: L) -> Result<L::Output> {
        let indices = index_list_on(device, self)?;
        launch.over(device, indices.len().into(), &*indices)
    }
}

/// A view of a list of indices, which must belong to this device.
pub(super) fn index_list_on<'a>(device: &Device, list: &'a Vector<usize>) -> Result<Lent<'a, View<usize>>> {
    list.table().check_device(device, "the index list")?;
    list.to_kernel(All)
}

impl Context {
    /// Calls an index kernel for each index, on this rank's device. It does not wait for a GPU.
    ///
    /// Such a kernel has no element to write, so it acts through an [`Atomic`](crate::Atomic).
    ///
    /// ```
    /// use corpuscle::{All, Atomic, Config, Vector, kernel};
    ///
    /// #[kernel(index)]
    /// fn count_parity(i: usize, counts: &Atomic<u32>) {
    ///     counts.add(i % 2, 1);
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let mut counts = Vector::<u32>::zeros(&context, 2)?;
    /// context.for_each(5, count_parity(&*counts.to_atomic(All)?))?;
    /// assert_eq!(counts.to_vec()?, [3, 2]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce). A GPU reports a fault only at the next wait.
    pub fn for_each<S: IndexSet, K: IndexKernel<S::Index, Output = ()>>(
        &self,
        indices: S,
        kernel: Kernel<'_, K>,
    ) -> Result<()> {
        self.reduce(indices, kernel)
    }

    /// Calls an index kernel for each index, on this rank's device, and combines the results. Floats repeat bit for bit
    /// from run to run.
    ///
    /// ```
    /// use corpuscle::{Config, Max, kernel};
    ///
    /// #[kernel(index)]
    /// fn area([i, j]: [i64; 2]) -> (u64, Max<i64>) {
    ///     (1, Max(i * j))
    /// }
    ///
    /// assert_eq!(Config::new().local()?.reduce([-4..4, 0..3], area())?, (24, Max(6)));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the kernel faults, if a view or the list of indices belongs to another context, if a tile is empty, or
    /// if there are too many indices: over 2^63 in a range, or 2^56 in a box.
    #[doc(alias = "parallel_reduce")]
    pub fn reduce<S: IndexSet, K>(&self, indices: S, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: IndexKernel<S::Index, Output: Reduce>,
    {
        indices.launch(&self.device, Fold::to_host(kernel))
    }

    /// Does a [`reduce`](Self::reduce) into `results[at]` on the device, for the next kernel to read. It does not wait for
    /// a GPU.
    ///
    /// ```
    /// use corpuscle::{Config, Vector, kernel};
    ///
    /// #[kernel(index)]
    /// fn square(i: usize) -> usize {
    ///     i * i
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let mut results = Vector::zeros(&context, 2)?;
    /// context.reduce_into(4, square(), &mut results, 1)?;
    /// assert_eq!(results.to_vec()?, [0, 14]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`reduce`](Self::reduce), and if `at` is out of bounds or `results` belongs to another context.
    pub fn reduce_into<S: IndexSet, K>(
        &self,
        indices: S,
        kernel: Kernel<'_, K>,
        results: &mut Vector<K::Output>,
        at: usize,
    ) -> Result<()>
    where
        K: IndexKernel<S::Index, Output: Reduce>,
    {
        reduce_into(&self.device, results, at, |slot| indices.launch(&self.device, Fold { kernel, slot: Some(slot) }))
    }
}
