//! D commutes with a gauge transformation: a random rotation G(x) of the colours at each site.

use super::{ONE, SquaredNorms, compare, relative_error, widened};
use crate::fields::link;
use crate::operator::{Link, Site, SiteGrid, Spinor, apply, multiply};
use corpuscle::{All, Context, Grid, Result, Stencil, helper, kernel};

const ROTATION_SEED: u64 = 6;

#[helper]
fn rotation_at(id: u64) -> Link {
    link(ROTATION_SEED, id, 0)
}

#[helper]
fn rotated(rotation: &Link, psi: Spinor) -> Spinor {
    [multiply(rotation, psi[0]), multiply(rotation, psi[1]), multiply(rotation, psi[2]), multiply(rotation, psi[3])]
}

#[kernel]
fn random_rotation(rotation: &mut Link, #[id] id: u64) {
    *rotation = rotation_at(id);
}

#[kernel]
fn no_clover(site: &mut Site) {
    site.clover = [[[0.0; 6]; 6]; 2];
}

#[kernel]
fn rotate_result(expected: &mut Spinor, #[id] id: u64, #[near] d_psi: Stencil<Spinor, 4>) {
    *expected = rotated(&rotation_at(id), d_psi.get([0; 4]));
}

/// `ψ(x)` becomes `G(x) ψ(x)`, and `U(x)` becomes `G(x) U(x) G†(x + mu)`.
#[kernel]
fn transform(site: &mut Site, #[near] rotations: Stencil<Link, 4>) {
    let here = rotations.get([0; 4]);
    site.psi = rotated(&here, site.psi);
    for mu in 0..4 {
        let old = site.links[mu];
        let next = rotations.along(3 - mu, 1);
        for column in 0..3 {
            let adjoint_column = [next[column][0].conj(), next[column][1].conj(), next[column][2].conj()];
            let product = multiply(&here, multiply(&old, adjoint_column));
            for row in 0..3 {
                site.links[mu][row][column] = product[row];
            }
        }
    }
}

#[kernel]
fn covariance_error(expected: &Spinor, #[near] d_psi: Stencil<Spinor, 4>) -> SquaredNorms {
    compare(&d_psi.get([0; 4]), &widened(*expected), ONE)
}

/// It transforms the spinor and the links. It drops the clover term, since a random one would not transform with them.
pub fn gauge_covariance(context: &Context, lattice: &mut SiteGrid) -> Result<f64> {
    let mut rotations = Grid::new(context, *lattice.mesh())?;
    let mut expected = Grid::new(context, lattice.mesh().halo(0))?;
    rotations.for_each(random_rotation())?;
    lattice.for_each(no_clover())?;

    // First D, and then the rotation.
    apply(lattice)?;
    expected.stencil_with(lattice, Site::D_PSI, rotate_result())?;

    // First the rotation, and then D.
    lattice.stencil_with(&mut rotations, All, transform())?;
    apply(lattice)?;
    Ok(relative_error(expected.stencil_with(lattice, Site::D_PSI, covariance_error())?))
}
