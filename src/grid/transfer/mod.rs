//! From particles to a dense grid, and back.
//!
//! `alignment` brings every particle to the rank that has the points around it. A `scheme` weighs those along one axis,
//! and `cloud` in all dimensions. `interpolation` and `deposit` have one direction each, with their kernels in `gather`
//! and `shares`. A `load` is what one particle deposits.

mod alignment;
mod cloud;
mod deposit;
mod gather;
mod interpolation;
mod load;
mod remesh;
mod scheme;
mod shares;

pub(super) use deposit::DepositScratch;
pub use scheme::Scheme;
