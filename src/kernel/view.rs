//! What the derive tells views. cargo-semver-checks knows a derived trait by its path, so this one keeps that of 0.1.0.

use super::aggregate::Aggregate;

/// An aggregate that a view returns as it is: anything but a `List` or a tuple.
pub trait Whole: Aggregate {}
