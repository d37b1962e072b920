//! How the results of a kernel's calls become one.

use super::aggregate::Aggregate;
use super::data::for_each_tuple;
use corpuscle_macros::helper;

/// A value that a kernel returns, to be combined with those of its other calls.
///
/// Numbers and vectors add up, [`Max`](crate::Max) and [`Min`](crate::Min) keep an extreme, and tuples and arrays
/// combine each member. For a reducer of your own, implement this under `#[helper]`. Back ends combine in different
/// orders, so `combine` must be associative and commutative, up to rounding. The back end `mirror` tries that on the
/// values that it meets, and prints a note if it fails.
///
/// ```
/// use corpuscle::{Aggregate, Reduce, Vector, helper, kernel};
///
/// #[derive(Aggregate, Clone, Copy)]
/// struct Fastest { speed: f64, count: u64 }
///
/// #[helper]
/// impl Reduce for Fastest {
///     fn identity() -> Self {
///         Self { speed: 0.0, count: 0 }
///     }
///
///     fn combine(self, other: Self) -> Self {
///         Self { speed: self.speed.max(other.speed), count: self.count + other.count }
///     }
/// }
///
/// #[kernel]
/// fn survey(velocity: &f64) -> Fastest {
///     Fastest { speed: velocity.abs(), count: 1 }
/// }
///
/// let fastest = Vector::from(vec![1.0, -3.0, 2.0]).reduce(survey())?;
/// assert_eq!((fastest.speed, fastest.count), (3.0, 3));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[helper]
#[diagnostic::on_unimplemented(
    message = "the results of a kernel cannot be combined as `{Self}`",
    note = "return a number or a vector to sum it, `Max(x)` or `Min(x)`, or a tuple of those"
)]
pub trait Reduce: Aggregate + Copy {
    /// Reports for each scalar whether it is a plain sum, which reproducible mode can make exact.
    #[doc(hidden)]
    const SUMS: fn(&mut dyn FnMut(bool)) = |report| Self::scalars(&mut |_| report(false));

    /// Whether it is the library's own, so that `mirror` need not try its laws.
    #[doc(hidden)]
    const IS_BUILT_IN: bool = false;

    /// The result of no calls. Combining it with a value must give that value.
    fn identity() -> Self;

    /// The result of two sets of calls together.
    fn combine(self, other: Self) -> Self;
}

macro_rules! sums {
    ($($ty:ident)*) => {$(
        #[helper]
        impl Reduce for $ty {
            const IS_BUILT_IN: bool = true;

            const SUMS: fn(&mut dyn FnMut(bool)) = |report| report(true);

            fn identity() -> Self {
                0 as $ty
            }

            fn combine(self, other: Self) -> Self {
                self + other
            }
        }
    )*};
}

sums!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

#[helper]
impl<T: Reduce, const N: usize> Reduce for [T; N] {
    const IS_BUILT_IN: bool = T::IS_BUILT_IN;

    const SUMS: fn(&mut dyn FnMut(bool)) = |report| (0..N).for_each(|_| T::SUMS(report));

    fn identity() -> Self {
        [T::identity(); N]
    }

    fn combine(self, other: Self) -> Self {
        let mut both = self;
        for k in 0..N {
            both[k] = self[k].combine(other[k]);
        }
        both
    }
}

/// The result is whether any is true.
#[helper]
impl Reduce for bool {
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {
        false
    }

    fn combine(self, other: Self) -> Self {
        self | other
    }
}

#[helper]
impl Reduce for () {
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {}

    fn combine(self, _: Self) -> Self {}
}

macro_rules! reduce_tuple {
    ($($member:ident $position:tt)*) => {
        #[helper]
        impl<$($member: Reduce),*> Reduce for ($($member,)*) {
            const IS_BUILT_IN: bool = true $(&& $member::IS_BUILT_IN)*;

            const SUMS: fn(&mut dyn FnMut(bool)) = |report| { $($member::SUMS(report);)* };

            fn identity() -> Self {
                ($($member::identity(),)*)
            }

            fn combine(self, other: Self) -> Self {
                ($(self.$position.combine(other.$position),)*)
            }
        }
    };
}

for_each_tuple!(reduce_tuple);
