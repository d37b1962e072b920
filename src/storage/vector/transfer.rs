//! Explicit copies between a vector's two sides.

use super::Vector;
use crate::backend::Side;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::Properties;
use crate::storage::host;
use crate::storage::interval::checked_range;
use crate::storage::transfer::{OnConflict, Transfer};
use std::ops::RangeBounds;

impl<A: Aggregate> Vector<A> {
    fn plan_transfer<P: Properties<A>>(&mut self, to: Side, range: impl RangeBounds<usize>) -> Result<Transfer> {
        let rows = checked_range(range, self.table_mut().len())?;
        Ok(Transfer { to, columns: P::MASK.into(), rows })
    }

    /// Copies these properties of these elements to the device, and no other bytes.
    ///
    /// A kernel gets what it needs without this. It is for programs that want to choose when the data moves.
    ///
    /// The range is Rust's. OpenFPM's ranges include their end, so its `(a, b)` is `a..=b`. A property with a
    /// [`List`](crate::List) in it moves whole.
    ///
    /// ```
    /// use corpuscle::{All, Backend, Config, Vector};
    ///
    /// let context = Config::new().backend(Backend::Mirror).local()?;
    /// let mut numbers = Vector::new(&context);
    /// numbers.extend_from_slice(&[1.0_f64; 10])?;
    /// numbers.host_to_device(All, 0..4)?;
    /// assert_eq!(context.usage().bytes_to_device, 32);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the range is out of bounds, or if the device has newer values among those that it would replace.
    #[doc(alias = "hostToDevice")]
    pub fn host_to_device<P: Properties<A>>(&mut self, _properties: P, range: impl RangeBounds<usize>) -> Result<()> {
        self.plan_transfer::<P>(Side::Device, range)?.run(self.table_mut(), OnConflict::Refuse)
    }

    /// Does the reverse of [`host_to_device`](Self::host_to_device).
    ///
    /// # Errors
    /// It fails if the range is out of bounds, or if the host has newer values among those that it would replace.
    #[doc(alias = "deviceToHost")]
    pub fn device_to_host<P: Properties<A>>(&mut self, _properties: P, range: impl RangeBounds<usize>) -> Result<()> {
        self.plan_transfer::<P>(Side::Host, range)?.run(self.table_mut(), OnConflict::Refuse)
    }

    /// Does a [`host_to_device`](Self::host_to_device) that discards newer values on the device. The `cpu` back end has
    /// one copy, so there it changes nothing.
    ///
    /// # Errors
    /// It fails if the range is out of bounds.
    pub fn host_to_device_overwrite<P: Properties<A>>(
        &mut self,
        _properties: P,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        self.plan_transfer::<P>(Side::Device, range)?.run(self.table_mut(), OnConflict::Overwrite)
    }

    /// Does the reverse of [`host_to_device_overwrite`](Self::host_to_device_overwrite).
    ///
    /// ```
    /// use corpuscle::{All, Backend, Config, ErrorKind, Vector};
    ///
    /// let mut numbers = Vector::from_slice(&Config::new().backend(Backend::Mirror).local()?, &[1, 2])?;
    /// numbers.set(0, 7)?;
    /// assert_eq!(numbers.device_to_host(All, ..).unwrap_err().kind(), ErrorKind::Stale);
    /// numbers.device_to_host_overwrite(All, ..)?;
    /// assert_eq!(numbers.to_vec()?, [1, 2]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the range is out of bounds.
    pub fn device_to_host_overwrite<P: Properties<A>>(
        &mut self,
        _properties: P,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        self.plan_transfer::<P>(Side::Host, range)?.run(self.table_mut(), OnConflict::Overwrite)
    }

    /// Does a [`host_to_device`](Self::host_to_device) that overlaps with `meanwhile` and the kernels that it launches, and
    /// returns what `meanwhile` does. The vector is borrowed until both have ended, so nothing can see it half copied.
    ///
    /// ```
    /// use corpuscle::{All, Config, Vector, kernel};
    ///
    /// #[kernel]
    /// fn double(number: &mut f64) {
    ///     *number *= 2.0;
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let mut current = Vector::from_slice(&context, &[1.0, 2.0])?;
    /// let mut next = Vector::new(&context);
    /// next.extend_from_slice(&[3.0, 4.0])?;
    /// next.host_to_device_async(All, .., || current.for_each(double()))?;
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails as `host_to_device` does, or with the error of `meanwhile`.
    pub fn host_to_device_async<P: Properties<A>, T>(
        &mut self,
        _properties: P,
        range: impl RangeBounds<usize>,
        meanwhile: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.plan_transfer::<P>(Side::Device, range)?.run_overlapped(self.table_mut(), meanwhile)
    }

    /// Does the reverse of [`host_to_device_async`](Self::host_to_device_async).
    ///
    /// # Errors
    /// It fails as [`device_to_host`](Self::device_to_host) does, or with the error of `meanwhile`.
    pub fn device_to_host_async<P: Properties<A>, T>(
        &mut self,
        _properties: P,
        range: impl RangeBounds<usize>,
        meanwhile: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.plan_transfer::<P>(Side::Host, range)?.run_overlapped(self.table_mut(), meanwhile)
    }

    /// Does a [`host_to_device`](Self::host_to_device) that first moves these properties to fresh pages, each touched
    /// first by the CPU thread whose kernels use it. The system then puts the page in that thread's memory node. On a GPU
    /// it is the plain transfer.
    ///
    /// # Errors
    /// It fails as `host_to_device` does, or if there is no memory for the fresh pages.
    #[doc(alias = "hostToDeviceNUMA")]
    pub fn host_to_device_numa<P: Properties<A>>(
        &mut self,
        _properties: P,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        let transfer = self.plan_transfer::<P>(Side::Device, range)?;
        let table = self.table_mut();
        for column in table.selected_mut(transfer.columns) {
            column.spread_over_threads()?;
        }
        transfer.run(table, OnConflict::Refuse)
    }

    /// Replaces the elements with an array of structs, which the CPU threads transpose on its way to the device. The
    /// host's copy is not made.
    ///
    /// ```
    /// use corpuscle::{All, Config, Side, Vector};
    ///
    /// let mut pairs = Vector::new(&Config::new().local()?);
    /// pairs.upload(&[(1_u32, 0.5_f64), (2, 0.25)])?;
    /// assert!(pairs.is_current(Side::Device, All));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if memory runs out.
    pub fn upload(&mut self, elements: &[A]) -> Result<()> {
        host::upload(self.table_mut(), elements)
    }

    /// Whether this side has the latest values of these properties, for all elements.
    pub fn is_current<P: Properties<A>>(&self, side: Side, _properties: P) -> bool {
        self.table().selected(P::MASK.into()).all(|column| column.newer(side.other()).is_empty())
    }
}
