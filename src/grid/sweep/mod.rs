//! The loops over a grid's points. They read and write rows without a check each time, so each way in checks its whole box
//! or its blocks against the table.

mod boxes;
mod dense;
mod sparse;
mod stencil;

pub(super) use dense::{OwnPoints, each_in};
pub(super) use sparse::{OwnRows, Slots};
pub use stencil::Stencil;
