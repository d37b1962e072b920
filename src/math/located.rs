//! Reducers that find an extreme, and where it is.

use super::number::Number;
use crate::kernel::reduce::Reduce;
use corpuscle_macros::{Aggregate, helper};

/// The index of an extreme of no values.
const NOWHERE: usize = usize::MAX;

macro_rules! located {
    ($($(#[$doc:meta])* $name:ident { identity: $identity:ident, beats: $beats:tt })*) => {$(
        $(#[$doc])*
        #[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
        pub struct $name<T> {
            /// The value.
            pub value: T,
            /// Where it is, or `usize::MAX` if there were no values.
            pub index: usize,
        }

        #[helper]
        impl<T: Number> $name<T> {
            /// The result for one value at this index.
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
                Self { value: T::$identity, index: NOWHERE }
            }

            fn combine(self, other: Self) -> Self {
                // Nearly always the leader stays, which one comparison shows.
                if self.value $beats other.value {
                    return self;
                }
                let is_nan = self.value != self.value;
                let other_is_nan = other.value != other.value;
                let is_tied = (self.value == other.value) | (is_nan & other_is_nan);
                let stays = if is_tied { self.index < other.index } else { is_nan };
                if stays { self } else { other }
            }
        }
    )*};
}

located! {
    /// The smallest of the values that a kernel returns, and its index.
    ///
    /// NaN wins, and of equal values the one with the lowest index.
    ///
    /// ```
    /// use corpuscle::{ArgMin, Vector, kernel};
    ///
    /// #[kernel]
    /// fn valley(height: &f64, #[index] index: usize) -> ArgMin<f64> {
    ///     ArgMin::of(*height, index)
    /// }
    ///
    /// assert_eq!(Vector::from(vec![1.0, -3.0, 2.0]).reduce(valley())?.get(), Some((-3.0, 1)));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ArgMin { identity: HIGHEST, beats: < }

    /// The largest of the values that a kernel returns, and its index.
    ///
    /// NaN wins, and of equal values the one with the lowest index.
    ///
    /// ```
    /// use corpuscle::{ArgMax, Vector, kernel};
    ///
    /// #[kernel]
    /// fn peak(height: &f64, #[index] index: usize) -> ArgMax<f64> {
    ///     ArgMax::of(*height, index)
    /// }
    ///
    /// assert_eq!(Vector::from(vec![1.0, -3.0, 2.0]).reduce(peak())?.get(), Some((2.0, 2)));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ArgMax { identity: LOWEST, beats: > }
}

/// Both extremes of the values that a kernel returns, and their indices.
///
/// ```
/// use corpuscle::{ArgMinMax, Vector, kernel};
///
/// #[kernel]
/// fn extremes(height: &f64, #[index] index: usize) -> ArgMinMax<f64> {
///     ArgMinMax::of(*height, index)
/// }
///
/// let found = Vector::from(vec![1.0, -3.0, 2.0]).reduce(extremes())?;
/// assert_eq!((found.min.index, found.max.index), (1, 2));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct ArgMinMax<T> {
    /// The smallest value, and its index.
    pub min: ArgMin<T>,
    /// The largest value, and its index.
    pub max: ArgMax<T>,
}

#[helper]
impl<T: Number> ArgMinMax<T> {
    /// The result for one value at this index.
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
