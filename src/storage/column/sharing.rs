//! Lets another library hold on to one side's copy of a column.

use super::Column;
use crate::backend::{Memory, Side};
use crate::error::Result;
use std::sync::Arc;

impl Column {
    /// The memory of a flat column that is current on that side. `stop_sharing` must come before the column's next use.
    pub fn share(&self, side: Side) -> Arc<Memory> {
        assert!(self.values.is_none() && self.is_current(side), "the caller has read the column");
        self.memory(side).share()
    }

    /// Moves to a copy if anyone still holds what `share` has returned.
    pub fn stop_sharing(&mut self, side: Side) -> Result<()> {
        self.memory_mut(side).stop_sharing()
    }
}
