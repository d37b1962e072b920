//! Reducers other than the sum: extremes, products and logic.

use super::number::Number;
use crate::kernel::reduce::Reduce;
use corpuscle_macros::{Aggregate, helper};

/// The largest of the values that a kernel returns. NaN wins, and no values give [`Number::LOWEST`].
///
/// ```
/// use corpuscle::{Max, Vector, kernel};
///
/// #[kernel]
/// fn top_speed(velocity: &f64) -> Max<f64> {
///     Max(velocity.abs())
/// }
///
/// let Max(speed) = Vector::from(vec![1.0, -3.0]).reduce(top_speed())?;
/// assert_eq!(speed, 3.0);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct Max<T>(pub T);

/// The smallest of the values that a kernel returns. NaN wins, and no values give [`Number::HIGHEST`].
///
/// ```
/// use corpuscle::{Min, Vector, kernel};
///
/// #[kernel]
/// fn time_step(speed: &f64) -> Min<f64> {
///     Min(1.0 / *speed)
/// }
///
/// let Min(step) = Vector::from(vec![1.0, 4.0]).reduce(time_step())?;
/// assert_eq!(step, 0.25);
/// # Ok::<(), corpuscle::Error>(())
/// ```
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
///
/// ```
/// use corpuscle::{MinMax, Vector, kernel};
///
/// #[kernel]
/// fn extremes(height: &f64) -> MinMax<f64> {
///     MinMax::of(*height)
/// }
///
/// assert_eq!(Vector::from(vec![1.0, -3.0, 2.0]).reduce(extremes())?, MinMax { min: -3.0, max: 2.0 });
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct MinMax<T> {
    /// The smallest value, as [`Min`] finds it.
    pub min: T,
    /// The largest value, as [`Max`] finds it.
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
///
/// ```
/// use corpuscle::{Product, Vector, kernel};
///
/// #[kernel]
/// fn survival(risk: &f64) -> Product<f64> {
///     Product(1.0 - *risk)
/// }
///
/// assert_eq!(Vector::from(vec![0.5, 0.75]).reduce(survival())?, Product(0.125));
/// # Ok::<(), corpuscle::Error>(())
/// ```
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
///
/// ```
/// use corpuscle::{And, Vector, kernel};
///
/// #[kernel]
/// fn all_finite(energy: &f64) -> And<bool> {
///     And(energy.is_finite())
/// }
///
/// assert_eq!(Vector::from(vec![1.0, f64::NAN]).reduce(all_finite())?, And(false));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct And<T>(pub T);

/// The logical "or" of `bool`s, or the bitwise one of integers.
///
/// ```
/// use corpuscle::{Or, Vector, kernel};
///
/// #[kernel]
/// fn species_present(species: &u8) -> Or<u32> {
///     Or(1_u32 << *species)
/// }
///
/// assert_eq!(Vector::from(vec![0, 2, 2]).reduce(species_present())?, Or(0b101));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct Or<T>(pub T);

macro_rules! bitwise {
    ($($ty:ident)*) => {$(
        #[helper]
        impl Reduce for And<$ty> {
            const IS_BUILT_IN: bool = true;

            fn identity() -> Self {
                Self(!(false as $ty))
            }

            fn combine(self, other: Self) -> Self {
                Self(self.0 & other.0)
            }
        }

        #[helper]
        impl Reduce for Or<$ty> {
            const IS_BUILT_IN: bool = true;

            fn identity() -> Self {
                Self(false as $ty)
            }

            fn combine(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }
    )*};
}

bitwise!(bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
