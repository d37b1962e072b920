//! Copies a vector out of its context.

use crate::context::Context;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::All;
use crate::storage::Vector;

impl<A: Aggregate> Vector<A> {
    /// Copies the elements, through the host, into a vector of another context.
    ///
    /// ```
    /// use corpuscle::{Config, Vector};
    ///
    /// let detached = Vector::from(vec![1.0, 2.0]);
    /// let on_device = detached.to_context(&Config::new().local()?)?;
    /// assert_eq!(on_device.to_detached()?, detached);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a kernel that faulted has written any property, or if memory runs out.
    pub fn to_context(&self, context: &Context) -> Result<Self> {
        self.copy_into(Self::new(context))
    }

    /// Copies the elements into a vector that needs no context.
    ///
    /// # Errors
    /// It fails as [`to_context`](Self::to_context) does.
    pub fn to_detached(&self) -> Result<Self> {
        self.copy_into(Self::detached())
    }

    fn copy_into(&self, mut empty: Self) -> Result<Self> {
        empty.append_on_host(self, All, All)?;
        Ok(empty)
    }
}
