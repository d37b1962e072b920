//! Loops, scans and sorts, written once in the kernel language.

mod binning;
mod each;
mod scan;
mod select;

pub(crate) use binning::Binning;
pub(crate) use each::each_row;
pub(crate) use scan::Scan;
pub(crate) use select::{Selection, lower_bound};
