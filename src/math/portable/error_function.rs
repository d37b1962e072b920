//! `erf` and `erfc`.

use super::double_double::DoubleDouble;
use super::exponential::Exponential;
use super::fits::{ERF, ERFC};
use super::layout::{at_most, by_precision, times_power_of_two};
use crate::math::real::Real;
use corpuscle_macros::helper;

/// The error function, within 2 ulp, and with the same bits on every back end and on the host.
///
/// ```
/// use corpuscle::numerics::erf;
///
/// let within_one_sigma = erf(0.5_f64.sqrt());
/// assert!((within_one_sigma - 0.682689492137086).abs() < 1e-15);
/// ```
#[helper]
pub fn erf<R: Real>(x: R) -> R {
    if x.abs() < R::ONE { x.mul_add(ERF.at(x * x), x) } else { (R::ONE - upper_tail(x.abs())).copysign(x) }
}

/// `1 - erf(x)`, within 2 ulp also where that is tiny, and with the same bits on every back end and on the host.
///
/// ```
/// use corpuscle::numerics::erfc;
/// use corpuscle::{Vector, kernel};
///
/// #[kernel]
/// fn screened_coulomb(distance: &f64, alpha: f64) -> f64 {
///     erfc(alpha * *distance) / *distance
/// }
///
/// assert_eq!(Vector::from(vec![2.0]).reduce(screened_coulomb(3.0))?, erfc(6.0) / 2.0);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[helper]
pub fn erfc<R: Real>(x: R) -> R {
    let tail = upper_tail(x.abs());
    if x < R::ZERO { R::of(2.0) - tail } else { tail }
}

/// `erfc` of a number that is not negative.
///
/// `(1 + 2 x) exp(x^2) erfc(x)` stays between 1 and 1.3, and is smooth in `q = (x - 3) / (x + 3)`. So one polynomial
/// serves every `x`, and the threads of a warp never part ways.
#[helper]
fn upper_tail<R: Real>(x: R) -> R {
    // The result is 0 from here on.
    let x = at_most(x, by_precision::<R>(10.15, 27.3));
    let three = R::of(3.0);
    let linear = DoubleDouble::unordered_sum(R::ONE, x + x);
    // One division gives one over each of the two factors.
    let inverse_of_both = ((x + three) * linear.high).recip();
    let inverse_of_shifted = inverse_of_both * linear.high;
    let inverse_of_linear = inverse_of_both * (x + three);

    let rough_q = (x - three) * inverse_of_shifted;
    let remainder = (-rough_q).mul_add(x, (-three).mul_add(rough_q + R::ONE, x));
    let q = remainder.mul_add(inverse_of_shifted, rough_q);

    // The exponential would magnify the rounding of the square, so that is kept whole.
    let square = x * x;
    let gaussian = Exponential::of(DoubleDouble { high: -square, low: (-x).mul_add(x, square) });
    let mantissa = gaussian.mantissa;
    let rest = mantissa.rounded().mul_add(ERFC.at(q), mantissa.low);
    let tail = DoubleDouble::sum(mantissa.high, rest).over_with_inverse(linear, inverse_of_linear);
    times_power_of_two(tail.rounded(), gaussian.exponent)
}
