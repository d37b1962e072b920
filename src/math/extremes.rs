//! Reducers that keep an extreme.

use super::Number;
use crate::{Aggregate, Reduce, helper};

/// The largest of the values that a kernel returns. NaN wins, and no values give [`Number::LOWEST`].
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct Max<T>(pub T);

/// The smallest of the values that a kernel returns. NaN wins, and no values give [`Number::HIGHEST`].
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct Min<T>(pub T);

#[helper]
impl<T: Number> Reduce for Max<T> {
    fn identity() -> Self {
        Self(T::LOWEST)
    }

    fn combine(self, other: Self) -> Self {
        Self(self.0.greater(other.0))
    }
}

#[helper]
impl<T: Number> Reduce for Min<T> {
    fn identity() -> Self {
        Self(T::HIGHEST)
    }

    fn combine(self, other: Self) -> Self {
        Self(self.0.lesser(other.0))
    }
}
