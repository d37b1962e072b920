//! Explicit copies between a vector's two sides.

use super::Vector;
use crate::backend::Side;
use crate::storage::interval::within;
use crate::storage::transfer::Loss;
use crate::{Aggregate, Properties, Result};
use std::ops::RangeBounds;

impl<A: Aggregate> Vector<A> {
    fn transfer<P: Properties<A>>(&mut self, to: Side, range: impl RangeBounds<usize>, loss: Loss) -> Result<()> {
        let table = self.table_mut();
        table.transfer(to, P::MASK.into(), within(range, table.len())?, loss)
    }

    /// Copies these properties of these elements to the device, and no other bytes. It is an error if the device has
    /// newer values among them.
    ///
    /// The range is Rust's. OpenFPM's ranges include their end, so its `(a, b)` is `a..=b`. A property with a
    /// [`List`](crate::List) in it moves whole.
    #[doc(alias = "hostToDevice")]
    pub fn host_to_device<P: Properties<A>>(&mut self, _properties: P, range: impl RangeBounds<usize>) -> Result<()> {
        self.transfer::<P>(Side::Device, range, Loss::Refused)
    }

    /// The reverse of [`host_to_device`](Self::host_to_device).
    #[doc(alias = "deviceToHost")]
    pub fn device_to_host<P: Properties<A>>(&mut self, _properties: P, range: impl RangeBounds<usize>) -> Result<()> {
        self.transfer::<P>(Side::Host, range, Loss::Refused)
    }

    /// [`host_to_device`](Self::host_to_device) that discards newer values on the device. The `cpu` back end has one
    /// copy, so there it changes nothing.
    pub fn host_to_device_overwrite<P: Properties<A>>(
        &mut self,
        _properties: P,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        self.transfer::<P>(Side::Device, range, Loss::Meant)
    }

    /// The reverse of [`host_to_device_overwrite`](Self::host_to_device_overwrite).
    pub fn device_to_host_overwrite<P: Properties<A>>(
        &mut self,
        _properties: P,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        self.transfer::<P>(Side::Host, range, Loss::Meant)
    }

    /// [`host_to_device`](Self::host_to_device) that overlaps with `meanwhile` and the kernels that it launches. The
    /// vector is borrowed until both have ended, so nothing can see it half copied.
    pub fn host_to_device_async<P: Properties<A>, T>(
        &mut self,
        _properties: P,
        range: impl RangeBounds<usize>,
        meanwhile: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let table = self.table_mut();
        table.transfer_aside(Side::Device, P::MASK.into(), within(range, table.len())?, meanwhile)
    }

    /// The reverse of [`host_to_device_async`](Self::host_to_device_async).
    pub fn device_to_host_async<P: Properties<A>, T>(
        &mut self,
        _properties: P,
        range: impl RangeBounds<usize>,
        meanwhile: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let table = self.table_mut();
        table.transfer_aside(Side::Host, P::MASK.into(), within(range, table.len())?, meanwhile)
    }

    /// [`host_to_device`](Self::host_to_device) that first moves these properties to fresh pages, each touched first by
    /// the CPU thread whose kernels use it. The system then puts the page in that thread's memory node. On a GPU it is
    /// the plain transfer.
    #[doc(alias = "hostToDeviceNUMA")]
    pub fn host_to_device_numa<P: Properties<A>>(
        &mut self,
        _properties: P,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        let table = self.table_mut();
        let rows = within(range, table.len())?;
        table.selected_mut(P::MASK.into()).try_for_each(|column| column.spread_over_threads())?;
        table.transfer(Side::Device, P::MASK.into(), rows, Loss::Refused)
    }

    /// Replaces the elements with an array of structs, which the CPU threads transpose on its way to the device. The
    /// host's copy is not made.
    pub fn upload(&mut self, elements: &[A]) -> Result<()> {
        let table = self.table_mut();
        table.reserve(elements.len().saturating_sub(table.len()))?;
        if A::IS_FLAT && table.device.is_discrete() {
            return table.upload(elements);
        }
        table.write_on_host(!0, &(0..elements.len()))?;
        table.set_len(elements.len());
        // With every row written, what a fault left invalid is valid again.
        table.write_on_host(!0, &(0..elements.len()))?;
        let columns = table.host_columns::<A>(0);
        // SAFETY: the host's columns have a row for each element, and each task has its own.
        table.device.cpu.divide(elements.len(), crate::backend::LIGHT, &|rows| unsafe {
            rows.for_each(|row| elements[row].write_host(&columns, row));
        });
        table.read(Side::Device, !0)
    }

    /// Whether this side has the latest values of these properties, for all elements.
    pub fn is_current<P: Properties<A>>(&self, side: Side, _properties: P) -> bool {
        self.table().selected(P::MASK.into()).all(|column| column.newer(side.other()).is_empty())
    }
}
