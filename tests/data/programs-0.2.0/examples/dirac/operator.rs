//! The Wilson-Dirac operator with a clover term, in a chiral basis.
//!
//! ```text
//! D ψ(x) = (4 + m + C(x)) ψ(x) - 1/2 Σ_mu [(1 - γ_mu) U_mu(x) ψ(x + mu) + (1 + γ_mu) U_mu†(x - mu) ψ(x - mu)]
//! ```
//!
//! Each gamma matrix is `[[0, e], [e†, 0]]`, with `e` one of 1, -i σx, -i σy and -i σz. So `1 ± γ` has rank two, and a
//! link multiplies only half a spinor. Direction `mu` is the grid's axis `3 - mu`, which makes x3 the fastest index.

use corpuscle::{Aggregate, Complex, Context, Domain, Grid, Mesh, Result, Stencil, helper, kernel};

/// A vector in colour space.
pub type Color = [Complex<f32>; 3];
/// A colour vector for each of the four spin components.
pub type Spinor = [Color; 4];
/// The rows of the SU(3) matrix U that carries colour between two neighbouring sites.
pub type Link = [Color; 3];
/// Two Hermitian blocks, each with its real parts on and above the diagonal and its imaginary parts below.
pub type Clover = [[[f32; 6]; 6]; 2];

pub const MASS: f32 = 0.1;
pub const ZERO: Complex<f32> = Complex::ZERO;

#[derive(Aggregate)]
pub struct Site {
    pub psi: Spinor,
    /// The link to the next site in each direction.
    pub links: [Link; 4],
    pub clover: Clover,
    /// The operator's result.
    pub d_psi: Spinor,
}

pub type SiteGrid = Grid<Site, 4>;

/// What a site reads of its neighbours: `psi` and `links`.
type Around = Stencil<(Spinor, [Link; 4]), 4>;

/// A periodic lattice of zeros, with this many sites along each direction `mu`.
pub fn new_lattice(context: &Context, [l0, l1, l2, l3]: [usize; 4]) -> Result<SiteGrid> {
    Grid::new(context, Mesh::new(Domain::periodic([0.0; 4], [1.0; 4]), [l3, l2, l1, l0]))
}

/// `link * color`
#[helper]
pub fn multiply(link: &Link, color: Color) -> Color {
    transport(link, false, color)
}

/// `link * color`, or the same with the link's adjoint.
#[helper]
fn transport(link: &Link, is_adjoint: bool, color: Color) -> Color {
    let mut product = [ZERO; 3];
    for row in 0..3 {
        for column in 0..3 {
            let entry = if is_adjoint { link[column][row].conj() } else { link[row][column] };
            product[row] = entry.mul_add(color[column], product[row]);
        }
    }
    product
}

/// `e * (up, down)`, for the block `e` of the gamma matrix of direction `mu`.
#[helper]
fn times_e(mu: usize, up: Complex<f32>, down: Complex<f32>) -> [Complex<f32>; 2] {
    match mu {
        0 => [up, down],
        1 => [-down.times_i(), -up.times_i()],
        2 => [-down, up],
        _ => [-up.times_i(), down.times_i()],
    }
}

/// Adds the term `(1 - steps γ) U ψ` of the neighbour that is `steps`, 1 or -1, away in direction `MU`.
#[helper]
fn hop<const MU: usize>(sum: &mut Spinor, around: &Around, steps: i64) {
    let psi = around.along(3 - MU, steps).0;
    let sign = steps as f32;
    // A link is stored at the lower of the two sites that it joins, and going backward takes its adjoint.
    let link = around.along(3 - MU, steps.min(0)).1[MU];
    let is_backward = steps < 0;

    // Project onto the upper two spin components.
    let mut half = [[ZERO; 3]; 2];
    for color in 0..3 {
        let rotated = times_e(MU, psi[2][color], psi[3][color]);
        for spin in 0..2 {
            half[spin][color] = psi[spin][color] - rotated[spin] * sign;
        }
    }
    let moved = [transport(&link, is_backward, half[0]), transport(&link, is_backward, half[1])];

    // The lower two follow from those.
    for color in 0..3 {
        // The adjoint of `e` is `-e`, except for the identity.
        let rotated = times_e(MU, moved[0][color], moved[1][color]);
        for spin in 0..2 {
            sum[spin][color] += moved[spin][color];
            sum[2 + spin][color] += rotated[spin] * if MU == 0 { -sign } else { sign };
        }
    }
}

/// Unpacks one entry of a Hermitian block.
#[helper]
pub fn clover_entry(block: &[[f32; 6]; 6], row: usize, column: usize) -> Complex<f32> {
    let low = row.min(column);
    let high = row.max(column);
    let im = if row == column { 0.0 } else { block[high][low] };
    Complex::new(block[low][high], if row < column { im } else { -im })
}

#[kernel]
fn dirac(site: &mut Site, #[near] around: Around) {
    let mut sum = [[ZERO; 3]; 4];
    for side in 0..2 {
        let steps = 2 * side - 1;
        hop::<0>(&mut sum, &around, steps);
        hop::<1>(&mut sum, &around, steps);
        hop::<2>(&mut sum, &around, steps);
        hop::<3>(&mut sum, &around, steps);
    }
    // Each block of the clover term mixes two spin components with their three colours.
    for block in 0..2 {
        for row in 0..6 {
            let spin = 2 * block + row / 3;
            let color = row % 3;
            let mut value = site.psi[spin][color] * (4.0 + MASS) - sum[spin][color] * 0.5;
            for column in 0..6 {
                let entry = clover_entry(&site.clover[block], row, column);
                value = entry.mul_add(site.psi[2 * block + column / 3][column % 3], value);
            }
            sum[spin][color] = value;
        }
    }
    site.d_psi = sum;
}

/// Sets `d_psi` at every site.
pub fn apply(lattice: &mut SiteGrid) -> Result<()> {
    lattice.stencil((Site::PSI, Site::LINKS), dirac())
}
