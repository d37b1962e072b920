//! Polynomials, and the coefficients of Taylor series.

use super::layout::is_single;
use crate::math::real::Real;
use corpuscle_macros::{Data, helper};

/// The coefficients of a polynomial for each precision, from the constant term on.
#[derive(Clone, Copy, Data)]
pub struct Series<const SINGLE: usize, const DOUBLE: usize> {
    pub single: [f64; SINGLE],
    pub double: [f64; DOUBLE],
}

#[helper]
impl<const SINGLE: usize, const DOUBLE: usize> Series<SINGLE, DOUBLE> {
    pub fn at<R: Real>(self, x: R) -> R {
        if const { is_single::<R>() } { polynomial(self.single, x) } else { polynomial(self.double, x) }
    }
}

/// Sums `terms[k] * x^k` by Horner's rule.
#[helper]
fn polynomial<R: Real, const N: usize>(terms: [f64; N], x: R) -> R {
    let mut sum = R::of(terms[N - 1]);
    for k in 1..N {
        sum = sum.mul_add(x, R::of(terms[N - 1 - k]));
    }
    sum
}

/// `exp(x) = 1 + x + x^2 * EXP.at(x)`
pub const EXP: Series<7, 12> = Series { single: inverse_factorials(2, 1, 1.0), double: inverse_factorials(2, 1, 1.0) };

/// `sin(x) = x - x^3 * SIN.at(x^2)`
pub const SIN: Series<4, 8> = Series { single: inverse_factorials(3, 2, -1.0), double: inverse_factorials(3, 2, -1.0) };

/// `cos(x) = 1 - x^2 / 2 + x^4 * COS.at(x^2)`
pub const COS: Series<4, 7> = Series { single: inverse_factorials(4, 2, -1.0), double: inverse_factorials(4, 2, -1.0) };

/// `2 atanh(x) = 2 x + 2 x^3 / 3 + x^5 * ATANH.at(x^2)`
pub const ATANH: Series<3, 11> = Series { single: atanh_terms(), double: atanh_terms() };

const fn atanh_terms<const N: usize>() -> [f64; N] {
    let mut terms = [0.0; N];
    let mut k = 0;
    while k < N {
        terms[k] = 2.0 / (2 * k + 5) as f64;
        k += 1;
    }
    terms
}

/// Returns `1 / first!`, `sign / (first + step)!`, `sign^2 / (first + 2 * step)!` and so on.
const fn inverse_factorials<const N: usize>(first: u64, step: u64, sign: f64) -> [f64; N] {
    let mut terms = [0.0; N];
    let mut signed_factorial = 1.0;
    let mut n = 1;
    let mut k = 0;
    while k < N {
        signed_factorial *= n as f64;
        if n == first + step * k as u64 {
            terms[k] = 1.0 / signed_factorial;
            signed_factorial *= sign;
            k += 1;
        }
        n += 1;
    }
    terms
}
