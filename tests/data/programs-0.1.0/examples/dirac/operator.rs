//! The Wilson-Dirac operator with a clover term, in a chiral basis.
//!
//! Each gamma matrix is `[[0, e], [e†, 0]]`, with `e` one of 1, -i σx, -i σy and -i σz. So `1 ± γ` has rank two, and a
//! link multiplies only half a spinor. Direction `mu` is the grid's axis `3 - mu`, which makes x3 the fastest index.

use corpuscle::{Aggregate, Complex, Grid, Result, Stencil, helper, kernel};

pub type Color = [Complex<f32>; 3];
pub type Spinor = [Color; 4];
pub type Link = [Color; 3];
/// Two Hermitian blocks, each with its real parts on and above the diagonal and its imaginary parts below.
pub type Clover = [[[f32; 6]; 6]; 2];

pub const MASS: f32 = 0.1;
pub const ZERO: Complex<f32> = Complex::ZERO;

#[derive(Aggregate)]
pub struct Site {
    pub psi: Spinor,
    pub links: [Link; 4],
    pub clover: Clover,
    /// The operator's result.
    pub image: Spinor,
}

/// `link * color`, or the same with its adjoint.
#[helper]
pub fn multiply(link: &Link, is_adjoint: bool, color: Color) -> Color {
    let mut product = [ZERO; 3];
    for row in 0..3 {
        for column in 0..3 {
            let entry = if is_adjoint { link[column][row].conj() } else { link[row][column] };
            product[row] = entry.mul_add(color[column], product[row]);
        }
    }
    product
}

/// `e * (up, down)`
#[helper]
fn rotate(mu: usize, up: Complex<f32>, down: Complex<f32>) -> [Complex<f32>; 2] {
    match mu {
        0 => [up, down],
        1 => [-down.times_i(), -up.times_i()],
        2 => [-down, up],
        _ => [-up.times_i(), down.times_i()],
    }
}

/// Adds `(1 - sign γ) U ψ` of the neighbour at `sign` along `MU`.
#[helper]
fn hop<const MU: usize>(sum: &mut Spinor, around: &Stencil<(Spinor, [Link; 4]), 4>, steps: i64) {
    let (psi, sign, mut half) = (around.along(3 - MU, steps).0, steps as f32, [[ZERO; 3]; 2]);
    let link = around.along(3 - MU, steps.min(0)).1[MU];
    for color in 0..3 {
        let rotated = rotate(MU, psi[2][color], psi[3][color]);
        for spin in 0..2 {
            half[spin][color] = psi[spin][color] - rotated[spin] * sign;
        }
    }
    let moved = [multiply(&link, steps < 0, half[0]), multiply(&link, steps < 0, half[1])];
    for color in 0..3 {
        // The adjoint of `e` is `-e`, except for the identity.
        let rotated = rotate(MU, moved[0][color], moved[1][color]);
        for spin in 0..2 {
            sum[spin][color] += moved[spin][color];
            sum[2 + spin][color] += rotated[spin] * if MU == 0 { -sign } else { sign };
        }
    }
}

#[helper]
pub fn clover_entry(block: &[[f32; 6]; 6], row: usize, column: usize) -> Complex<f32> {
    let (low, high) = (row.min(column), row.max(column));
    let im = if row == column { 0.0 } else { block[high][low] };
    Complex::new(block[low][high], if row < column { im } else { -im })
}

#[kernel]
fn dirac(site: &mut Site, #[near] around: Stencil<(Spinor, [Link; 4]), 4>) {
    let mut sum = [[ZERO; 3]; 4];
    for side in 0..2 {
        let steps = 2 * side - 1;
        hop::<0>(&mut sum, &around, steps);
        hop::<1>(&mut sum, &around, steps);
        hop::<2>(&mut sum, &around, steps);
        hop::<3>(&mut sum, &around, steps);
    }
    for block in 0..2 {
        for row in 0..6 {
            let (spin, color) = (2 * block + row / 3, row % 3);
            let mut value = site.psi[spin][color] * (4.0 + MASS) - sum[spin][color] * 0.5;
            for column in 0..6 {
                value = clover_entry(&site.clover[block], row, column)
                    .mul_add(site.psi[2 * block + column / 3][column % 3], value);
            }
            sum[spin][color] = value;
        }
    }
    site.image = sum;
}

pub fn apply(lattice: &mut Grid<Site, 4>) -> Result<()> {
    lattice.stencil((Site::PSI, Site::LINKS), dirac())
}
