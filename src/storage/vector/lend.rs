//! Views of a vector for kernels.

use super::Vector;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::Properties;
use crate::storage::lent::Lent;
use crate::storage::{Atomic, AtomicNumber, View};

impl<A: Aggregate> Vector<A> {
    /// Makes these properties current on the device, and lends a view of them for kernels to read.
    ///
    /// The view borrows the vector, so the compiler refuses any change to that while the view is in use.
    ///
    /// ```
    /// use corpuscle::{All, Config, Vector, View, kernel};
    ///
    /// #[kernel(index)]
    /// fn rise(index: usize, heights: &View<f64>) -> f64 {
    ///     (heights.get(index + 1) - heights.get(index)).max(0.0)
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let heights = Vector::from_slice(&context, &[1.0, 4.0, 2.0, 3.0])?;
    /// let view = heights.to_kernel(All)?;
    /// assert_eq!(context.reduce(0..heights.len() - 1, rise(&view))?, 4.0);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written the properties.
    #[doc(alias = "toKernel")]
    pub fn to_kernel<P: Properties<A>>(&self, _properties: P) -> Result<Lent<'_, View<P::Value>>> {
        self.table.view::<A, P>()
    }

    /// Does a [`to_kernel`](Self::to_kernel) for CUDA C++ or another library to write through. The device's copy of these
    /// properties becomes the current one.
    ///
    /// [`Context::launch_cuda`](crate::Context::launch_cuda) has an example.
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written the properties.
    pub fn to_kernel_mut<P: Properties<A>>(&mut self, _properties: P) -> Result<Lent<'_, View<P::Value>>> {
        self.table_mut().lend_view_mut::<A, P>()
    }

    /// Lends a view of one number of each element, which every call of a kernel may change.
    ///
    /// [`Atomic`] says what a kernel can do with it.
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written the property.
    pub fn to_atomic<P: Properties<A, Value: AtomicNumber>>(
        &mut self,
        _property: P,
    ) -> Result<Lent<'_, Atomic<P::Value>>> {
        self.table_mut().lend_atomic(P::POSITIONS[0])
    }
}
