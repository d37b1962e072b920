//! Reducers other than the sum.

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
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {
        Self(T::LOWEST)
    }

    fn combine(self, other: Self) -> Self {
        Self(self.0.greater(other.0))
    }
}

#[helper]
impl<T: Number> Reduce for Min<T> {
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {
        Self(T::HIGHEST)
    }

    fn combine(self, other: Self) -> Self {
        Self(self.0.lesser(other.0))
    }
}

/// Both extremes of the values that a kernel returns.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct MinMax<T> {
    /// As [`Min`].
    pub min: T,
    /// As [`Max`].
    pub max: T,
}

#[helper]
impl<T: Number> MinMax<T> {
    /// The extremes of one value.
    pub fn of(value: T) -> Self {
        Self { min: value, max: value }
    }
}

#[helper]
impl<T: Number> Reduce for MinMax<T> {
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {
        Self { min: T::HIGHEST, max: T::LOWEST }
    }

    fn combine(self, other: Self) -> Self {
        Self { min: self.min.lesser(other.min), max: self.max.greater(other.max) }
    }
}

/// The product of the values that a kernel returns.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct Product<T>(pub T);

#[helper]
impl<T: Number> Reduce for Product<T> {
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {
        Self(T::ONE)
    }

    fn combine(self, other: Self) -> Self {
        Self(self.0 * other.0)
    }
}

/// The logical "and" of `bool`s, or the bitwise one of integers.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct And<T>(pub T);

/// The logical "or" of `bool`s, or the bitwise one of integers.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct Or<T>(pub T);

macro_rules! bitwise {
    ($($ty:ident)*) => {$(
        bitwise!(And $ty, !(false as $ty), &);
        bitwise!(Or $ty, false as $ty, |);
    )*};
    ($name:ident $ty:ident, $identity:expr, $operator:tt) => {
        #[helper]
        impl Reduce for $name<$ty> {
            const IS_BUILT_IN: bool = true;

            fn identity() -> Self {
                Self($identity)
            }

            fn combine(self, other: Self) -> Self {
                Self(self.0 $operator other.0)
            }
        }
    };
}

bitwise!(bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

const NOWHERE: usize = usize::MAX;

macro_rules! located {
    ($(#[$doc:meta] $name:ident, $none:ident, $beats:tt;)*) => {$(
        #[$doc]
        /// NaN wins, and of equal values the one with the lowest index.
        #[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
        pub struct $name<T> {
            /// The value.
            pub value: T,
            /// Where it is, or `usize::MAX` if there were no values.
            pub index: usize,
        }

        #[helper]
        impl<T: Number> $name<T> {
            /// One candidate.
            pub fn of(value: T, index: usize) -> Self {
                Self { value, index }
            }
        }

        impl<T> $name<T> {
            /// The value and its index, if there were any values.
            pub fn get(self) -> Option<(T, usize)> {
                (self.index != NOWHERE).then_some((self.value, self.index))
            }
        }

        #[helper]
        impl<T: Number> Reduce for $name<T> {
            const IS_BUILT_IN: bool = true;

            fn identity() -> Self {
                Self { value: T::$none, index: NOWHERE }
            }

            fn combine(self, other: Self) -> Self {
                // Nearly always the leader stays, which one comparison shows.
                if self.value $beats other.value {
                    return self;
                }
                let (is_nan, other_is_nan) = (self.value != self.value, other.value != other.value);
                let is_tied = (self.value == other.value) | is_nan & other_is_nan;
                if if is_tied { self.index < other.index } else { is_nan } { self } else { other }
            }
        }
    )*};
}

located! {
    /// The smallest of the values that a kernel returns, and its index.
    ArgMin, HIGHEST, <;
    /// The largest of the values that a kernel returns, and its index.
    ArgMax, LOWEST, >;
}

/// Both extremes of the values that a kernel returns, and their indices.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct ArgMinMax<T> {
    /// The smallest.
    pub min: ArgMin<T>,
    /// The largest.
    pub max: ArgMax<T>,
}

#[helper]
impl<T: Number> ArgMinMax<T> {
    /// One candidate.
    pub fn of(value: T, index: usize) -> Self {
        Self { min: ArgMin { value, index }, max: ArgMax { value, index } }
    }
}

#[helper]
impl<T: Number> Reduce for ArgMinMax<T> {
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {
        Self { min: ArgMin::<T>::identity(), max: ArgMax::<T>::identity() }
    }

    fn combine(self, other: Self) -> Self {
        Self { min: self.min.combine(other.min), max: self.max.combine(other.max) }
    }
}
