//! With unit links and no clover term, D multiplies a plane wave by m + Σ (1 - cos p_mu) + i Σ γ_mu sin p_mu.

use super::{SquaredNorms, WideSpinor, compare, gammas, relative_error, widened};
use crate::fields::spinor;
use crate::operator::{MASS, Site, SiteGrid, ZERO, apply};
use corpuscle::{Complex, Point, Result, helper, kernel};
use std::f64::consts::TAU;

const AMPLITUDE_SEED: u64 = 3;

/// exp(i p.x)
#[helper]
fn phase_at(point: Point<4>, momentum: [f64; 4]) -> Complex {
    let [x3, x2, x1, x0] = point.index;
    let [p0, p1, p2, p3] = momentum;
    Complex::phase(p0 * x0 as f64 + p1 * x1 as f64 + p2 * x2 as f64 + p3 * x3 as f64)
}

#[kernel]
fn free_wave(site: &mut Site, #[index] point: Point<4>, momentum: [f64; 4], amplitude: &WideSpinor) {
    let phase = phase_at(point, momentum);
    let mut psi = [[ZERO; 3]; 4];
    for spin in 0..4 {
        for color in 0..3 {
            psi[spin][color] = (amplitude[spin][color] * phase).cast();
        }
    }
    let one = Complex::new(1.0, 0.0);
    site.psi = psi;
    site.links = [[[one, ZERO, ZERO], [ZERO, one, ZERO], [ZERO, ZERO, one]]; 4];
    site.clover = [[[0.0; 6]; 6]; 2];
}

#[kernel]
fn wave_error(site: &Site, #[index] point: Point<4>, momentum: [f64; 4], expected: &WideSpinor) -> SquaredNorms {
    compare(&site.d_psi, expected, phase_at(point, momentum))
}

/// A momentum that fits the periodic lattice, with another number of periods in each direction.
fn momentum_on(lattice: &SiteGrid) -> [f64; 4] {
    std::array::from_fn(|mu| {
        let sites = lattice.mesh().shape()[3 - mu];
        let periods = 1 + mu + sites / 7;
        TAU * periods as f64 / sites as f64
    })
}

/// The amplitude of the wave after D.
fn in_momentum_space(amplitude: &WideSpinor, momentum: [f64; 4]) -> WideSpinor {
    let diagonal = momentum.iter().fold(f64::from(MASS), |sum, p| sum + 1.0 - p.cos());
    let mut result = amplitude.map(|colors| colors.map(|value| value * diagonal));
    for (gamma, p) in gammas().iter().zip(momentum) {
        for spin in 0..4 {
            for from_spin in 0..4 {
                for color in 0..3 {
                    result[spin][color] += (gamma[spin][from_spin] * amplitude[from_spin][color]).times_i() * p.sin();
                }
            }
        }
    }
    result
}

/// It replaces all fields.
pub fn plane_wave(lattice: &mut SiteGrid) -> Result<f64> {
    let momentum = momentum_on(lattice);
    let amplitude = widened(spinor(AMPLITUDE_SEED, 0));
    lattice.for_each(free_wave(momentum, &amplitude))?;
    apply(lattice)?;
    let expected = in_momentum_space(&amplitude, momentum);
    Ok(relative_error(lattice.reduce(wave_error(momentum, &expected))?))
}
