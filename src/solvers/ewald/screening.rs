//! The split of `1 / r` into a short part for pairs, and a smooth one for the mesh.

use corpuscle::numerics::{erf, erfc};
use corpuscle::{Aggregate, Real, helper};
use std::f64::consts::{FRAC_2_SQRT_PI, PI};

/// The terms of the polynomial that an ordinary accuracy needs, and those for the highest.
const FEW_TERMS: usize = 12;
const TERMS: usize = 32;

/// The smooth part of the energy of two unit charges, and its force over their distance, for a splitting of 1.
#[helper]
pub(super) fn smooth_part(square: f64) -> (f64, f64) {
    // Up to here the series is exact, and the difference below is not.
    if square < 1e-3 {
        let energy = 1.0 - square * (1.0 / 3.0 - square * (1.0 / 10.0 - square * (1.0 / 42.0 - square / 216.0)));
        let force = 2.0 / 3.0 - square * (2.0 / 5.0 - square * (1.0 / 7.0 - square * (1.0 / 27.0 - square / 132.0)));
        return (FRAC_2_SQRT_PI * energy, FRAC_2_SQRT_PI * force);
    }
    let distance = square.sqrt();
    let energy = erf(distance) / distance;
    (energy, (energy - FRAC_2_SQRT_PI * (-square).exp()) / square)
}

/// What is left of the interaction of two unit charges for a pair kernel. [`Ewald`](super::Ewald) has an example.
#[derive(Aggregate, Clone, Copy, Debug)]
pub struct Screening<F: Real = f64> {
    splitting: F,
    /// Two over the square of the cutoff.
    scale: F,
    /// The smooth force as a polynomial in a number that goes from -1 to 1 with the square of the distance. That is several
    /// times as fast as `erfc` and `exp`.
    coefficients: [F; TERMS],
    needs_all_terms: bool,
}

#[helper]
impl<F: Real> Screening<F> {
    /// The force over the distance, given the square of the distance. It is 0 beyond the cutoff.
    pub fn force(&self, square: F) -> F {
        let t = square.mul_add(self.scale, -F::ONE);
        let mut smooth = F::ZERO;
        if self.needs_all_terms {
            for k in 0..TERMS - FEW_TERMS {
                smooth = smooth.mul_add(t, self.coefficients[TERMS - 1 - k]);
            }
        }
        for k in 0..FEW_TERMS {
            smooth = smooth.mul_add(t, self.coefficients[FEW_TERMS - 1 - k]);
        }
        let inverse = square.recip();
        let force = inverse.mul_add(inverse.sqrt(), -smooth);
        if t > F::ONE { F::ZERO } else { force }
    }

    /// The energy, given the square of the distance. It is 0 beyond the cutoff, and is not shifted.
    pub fn energy(&self, square: F) -> F {
        let distance = square.sqrt();
        if square * self.scale > F::of(2.0) { F::ZERO } else { erfc(self.splitting * distance) / distance }
    }
}

/// The Chebyshev series of the smooth force, up to a distance with this square.
fn chebyshev_series(reach_square: f64) -> [f64; TERMS] {
    let angle = |node: usize| PI * (node as f64 + 0.5) / TERMS as f64;
    let values: [_; TERMS] =
        std::array::from_fn(|node| smooth_part(0.5 * reach_square * (1.0 + Real::cos(angle(node)))).1);
    std::array::from_fn(|degree| {
        let sum: f64 = (0..TERMS).map(|node| values[node] * Real::cos(degree as f64 * angle(node))).sum();
        sum * if degree == 0 { 1.0 } else { 2.0 } / TERMS as f64
    })
}

/// Turns a Chebyshev series into the coefficients of the powers.
fn powers_of(series: &[f64]) -> [f64; TERMS] {
    let mut powers = [0.0; TERMS];
    let mut polynomial: [f64; TERMS] = std::array::from_fn(|power| f64::from(power == 0));
    // That of the degree -1 is that of 1.
    let mut before: [f64; TERMS] = std::array::from_fn(|power| f64::from(power == 1));
    for term in series {
        powers = std::array::from_fn(|power| powers[power] + term * polynomial[power]);
        let next =
            std::array::from_fn(|power| if power > 0 { 2.0 * polynomial[power - 1] } else { 0.0 } - before[power]);
        before = std::mem::replace(&mut polynomial, next);
    }
    powers
}

impl<F: Real> Screening<F> {
    pub(super) fn new(splitting: f64, cutoff: f64) -> Self {
        let reach = splitting * cutoff;
        let series = chebyshev_series(reach * reach);
        // What is left out must be small beside the force that the cutoff drops.
        let left_out: f64 = series[FEW_TERMS..].iter().map(|term| term.abs()).sum();
        let needs_all_terms = left_out * reach * reach * reach > 0.01 * Real::exp(-reach * reach);
        let powers = powers_of(&series[..if needs_all_terms { TERMS } else { FEW_TERMS }]);
        Self {
            splitting: F::of(splitting),
            scale: F::of(2.0 / (cutoff * cutoff)),
            coefficients: powers.map(|coefficient| F::of(coefficient * splitting * splitting * splitting)),
            needs_all_terms,
        }
    }
}
