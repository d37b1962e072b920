//! Rows of tables on their way between ranks. Migration, ghosts, halos and redistribution all go this way.

mod held;
mod mailbox;
mod plan;

pub(crate) use held::{Held, Holdings};
pub(crate) use mailbox::Transit;
pub(crate) use plan::{Plan, Segment};
