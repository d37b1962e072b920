//! Rows of tables on their way between ranks. Migration, ghosts, halos and redistribution all go this way.
//!
//! A `Plan` says which rows go to which ranks, and sends any columns of them. A `GhostExchange` is a plan that is used
//! again and again, and knows whether the copies that it made are current.

mod ghosts;
mod mailbox;
mod nested;
mod plan;
mod planning;

pub(crate) use ghosts::{GhostExchange, GhostQuery};
pub(crate) use mailbox::{Flow, Mailbox, Transit};
pub(crate) use plan::{Packed, Plan, Segment, Traffic};
pub(crate) use planning::RowRequest;
