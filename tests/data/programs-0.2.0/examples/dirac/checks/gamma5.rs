//! γ5 D is Hermitian: for two random spinors, <a| γ5 D |b> is the conjugate of <b| γ5 D |a>. γ5 is diag(1, 1, -1, -1).

use super::{relative_error, widened};
use crate::fields::spinor;
use crate::operator::{Site, SiteGrid, apply};
use corpuscle::{Complex, Result, kernel};

const SEED_OF_A: u64 = 4;
const SEED_OF_B: u64 = 5;

#[kernel]
fn random_psi(site: &mut Site, #[id] id: u64, seed: u64) {
    site.psi = spinor(seed, id);
}

/// Gives a site's term in the product of a random spinor with γ5 D ψ, and the term's squared norm.
#[kernel]
fn overlap(site: &Site, #[id] id: u64, seed: u64) -> (Complex, f64) {
    let left = widened(spinor(seed, id));
    let d_psi = widened(site.d_psi);
    let mut term = Complex::ZERO;
    for spin in 0..4 {
        for color in 0..3 {
            term += left[spin][color].conj() * d_psi[spin][color] * if spin < 2 { 1.0 } else { -1.0 };
        }
    }
    (term, term.norm_squared())
}

/// Returns <left| γ5 D |right>, and the sum of its terms' squared norms, which is the scale of its error.
fn matrix_element(lattice: &mut SiteGrid, left_seed: u64, right_seed: u64) -> Result<(Complex, f64)> {
    lattice.for_each(random_psi(right_seed))?;
    apply(lattice)?;
    lattice.reduce(overlap(left_seed))
}

/// It replaces the spinor.
pub fn gamma5(lattice: &mut SiteGrid) -> Result<f64> {
    let (a_b, squared_scale) = matrix_element(lattice, SEED_OF_A, SEED_OF_B)?;
    let (b_a, _) = matrix_element(lattice, SEED_OF_B, SEED_OF_A)?;
    Ok(relative_error(((a_b - b_a.conj()).norm_squared(), squared_scale)))
}
