//! The search for neighbours, and the loops over them. Their inner loops read rows without a check each time.
//!
//! That rests on two things. `Points` and `List` are written only here, and know above which row their entries end. And
//! `Sides::new` compares that with the tables before each launch.

mod half;
mod list;
mod near;
mod pairs;
mod staged;
mod sums;
mod walk;

pub(super) use half::Transpose;
pub(super) use list::{List, MOST_NEIGHBORS};
pub use near::Near;
pub(super) use walk::Points;
