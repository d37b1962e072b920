//! The traits of the crate `approx`. Two values are close if each scalar of one is close to that of the other.

use super::{Aabb, Complex, MatN, Quaternion, Real, VecN};
use approx::{AbsDiffEq, RelativeEq, UlpsEq};

/// Implements the three traits for a type, by the parts of it that an expression gives. The parts' own impls do the rest.
macro_rules! compare_by_parts {
    ([$($generics:tt)*] $type:ty, of $part:ident, |$value:ident| $parts:expr) => {
        impl<$($generics)*> AbsDiffEq for $type
        where
            $part: AbsDiffEq<Epsilon: Clone>,
        {
            type Epsilon = $part::Epsilon;

            fn default_epsilon() -> Self::Epsilon {
                $part::default_epsilon()
            }

            fn abs_diff_eq(&self, other: &Self, epsilon: Self::Epsilon) -> bool {
                let [own, others] = [self, other].map(|$value| $parts);
                own.abs_diff_eq(&others, epsilon)
            }
        }

        impl<$($generics)*> RelativeEq for $type
        where
            $part: RelativeEq<Epsilon: Clone>,
        {
            fn default_relative_epsilon() -> Self::Epsilon {
                $part::default_relative_epsilon()
            }

            fn default_max_relative() -> Self::Epsilon {
                $part::default_max_relative()
            }

            fn relative_eq(&self, other: &Self, epsilon: Self::Epsilon, max_relative: Self::Epsilon) -> bool {
                let [own, others] = [self, other].map(|$value| $parts);
                own.relative_eq(&others, epsilon, max_relative)
            }
        }

        impl<$($generics)*> UlpsEq for $type
        where
            $part: UlpsEq<Epsilon: Clone>,
        {
            fn default_max_ulps() -> u32 {
                $part::default_max_ulps()
            }

            fn ulps_eq(&self, other: &Self, epsilon: Self::Epsilon, max_ulps: u32) -> bool {
                let [own, others] = [self, other].map(|$value| $parts);
                own.ulps_eq(&others, epsilon, max_ulps)
            }
        }
    };
}

pub(crate) use compare_by_parts;

compare_by_parts!([R: Real, const D: usize] VecN<R, D>, of R, |vector| vector.0);
compare_by_parts!([R: Real, const M: usize, const N: usize] MatN<R, M, N>, of R, |matrix| matrix.0);
compare_by_parts!([R: Real] Complex<R>, of R, |number| [number.re, number.im]);
compare_by_parts!([R: Real] Quaternion<R>, of R, |turn| [turn.w, turn.x, turn.y, turn.z]);
compare_by_parts!([R: Real, const D: usize] Aabb<R, D>, of R, |bounds| [bounds.low, bounds.high]);
