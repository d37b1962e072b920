//! From particles to a dense grid, and back.
//!
//! `alignment` brings every particle to the rank that has the points around it. A `scheme` weighs those along one axis,
//! and `cloud` in all dimensions. The other files have one direction each.

mod alignment;
mod cloud;
mod deposit;
mod interpolation;
mod remesh;
mod scheme;

pub use scheme::Scheme;
