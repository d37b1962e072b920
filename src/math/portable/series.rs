//! The coefficients of Taylor series, and their sums.

use corpuscle_macros::helper;

/// `exp(x) = 1 + x + x^2 * polynomial(EXP_TERMS, x)`
pub const EXP_TERMS: [f64; 12] = inverse_factorials(2, 1, 1.0);

/// `sin(x) = x - x^3 * polynomial(SIN_TERMS, x^2)`
pub const SIN_TERMS: [f64; 8] = inverse_factorials(3, 2, -1.0);

/// `cos(x) = 1 - x^2 / 2 + x^4 * polynomial(COS_TERMS, x^2)`
pub const COS_TERMS: [f64; 7] = inverse_factorials(4, 2, -1.0);

/// `2 atanh(x) = 2 x + 2 x^3 / 3 + x^5 * polynomial(ATANH_TERMS, x^2)`
pub const ATANH_TERMS: [f64; 11] = {
    let mut terms = [0.0; 11];
    let mut k = 0;
    while k < terms.len() {
        terms[k] = 2.0 / (2 * k + 5) as f64;
        k += 1;
    }
    terms
};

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

/// Sums `terms[k] * x^k` by Horner's rule.
#[helper]
pub fn polynomial<const N: usize>(terms: [f64; N], x: f64) -> f64 {
    let mut sum = terms[N - 1];
    for k in 1..N {
        sum = sum.mul_add(x, terms[N - 1 - k]);
    }
    sum
}
