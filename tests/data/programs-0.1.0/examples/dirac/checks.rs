//! Four ways to tell that the operator is right. Each gives a relative error, with sums and phases in `f64`.

use crate::fields::{self, link, spinor};
use crate::operator::{Link, MASS, Site, Spinor, ZERO, apply, clover_entry, multiply};
use corpuscle::{All, Complex, Context, Grid, Point, Result, Stencil, helper, kernel};

type Exact = [[Complex; 3]; 4];
type Matrix = [[Complex; 4]; 4];

/// The gamma matrices written out, with no use of their structure.
fn gammas() -> [Matrix; 4] {
    let [o, l, i] = [Complex::ZERO, Complex::new(1.0, 0.0), Complex::new(0.0, 1.0)];
    [
        [[o, o, l, o], [o, o, o, l], [l, o, o, o], [o, l, o, o]],
        [[o, o, o, -i], [o, o, -i, o], [o, i, o, o], [i, o, o, o]],
        [[o, o, o, -l], [o, o, l, o], [o, l, o, o], [-l, o, o, o]],
        [[o, o, -i, o], [o, o, o, i], [i, o, o, o], [o, -i, o, o]],
    ]
}

/// The squares of the difference and of the expected value.
#[helper]
fn distance(found: &Spinor, expected: &Exact, factor: Complex) -> [f64; 2] {
    let mut squares = [0.0; 2];
    for spin in 0..4 {
        for color in 0..3 {
            squares[0] += (found[spin][color].cast::<f64>() - expected[spin][color] * factor).norm_squared();
            squares[1] += expected[spin][color].norm_squared();
        }
    }
    squares
}

fn relative([difference, expected]: [f64; 2]) -> f64 {
    (difference / expected).sqrt()
}

#[helper]
fn widened(spinor: Spinor) -> Exact {
    let mut wide = [[Complex::ZERO; 3]; 4];
    for spin in 0..4 {
        for color in 0..3 {
            wide[spin][color] = spinor[spin][color].cast();
        }
    }
    wide
}

#[helper]
fn wave(point: Point<4>, momentum: [f64; 4]) -> Complex {
    let [x3, x2, x1, x0] = point.index;
    Complex::phase(
        momentum[0] * x0 as f64 + momentum[1] * x1 as f64 + momentum[2] * x2 as f64 + momentum[3] * x3 as f64,
    )
}

#[kernel]
fn free_wave(site: &mut Site, #[index] point: Point<4>, momentum: [f64; 4], amplitude: &Exact) {
    let (one, phase, mut psi) = (Complex::new(1.0, 0.0), wave(point, momentum), [[ZERO; 3]; 4]);
    for spin in 0..4 {
        for color in 0..3 {
            psi[spin][color] = (amplitude[spin][color] * phase).cast();
        }
    }
    site.psi = psi;
    site.links = [[[one, ZERO, ZERO], [ZERO, one, ZERO], [ZERO, ZERO, one]]; 4];
    site.clover = [[[0.0; 6]; 6]; 2];
}

#[kernel]
fn wave_error(site: &Site, #[index] point: Point<4>, momentum: [f64; 4], expected: &Exact) -> [f64; 2] {
    distance(&site.image, expected, wave(point, momentum))
}

/// It replaces all fields.
pub fn plane_wave(lattice: &mut Grid<Site, 4>) -> Result<f64> {
    let (shape, amplitude) = (lattice.mesh().shape(), widened(spinor(3, 0)));
    let momentum: [f64; 4] =
        std::array::from_fn(|mu| std::f64::consts::TAU * (1 + mu + shape[3 - mu] / 7) as f64 / shape[3 - mu] as f64);
    let mut expected = amplitude
        .map(|colors| colors.map(|value| value * momentum.iter().fold(f64::from(MASS), |sum, p| sum + 1.0 - p.cos())));
    for (gamma, p) in gammas().iter().zip(momentum) {
        for (row, column, color) in (0..48).map(|k| (k / 12, k / 3 % 4, k % 3)) {
            expected[row][color] += (gamma[row][column] * amplitude[column][color]).times_i() * p.sin();
        }
    }
    lattice.for_each(free_wave(momentum, &amplitude))?;
    apply(lattice)?;
    lattice.reduce(wave_error(momentum, &expected)).map(relative)
}

#[kernel]
fn random_psi(site: &mut Site, #[id] id: u64, seed: u64) {
    site.psi = spinor(seed, id);
}

/// The product of a random spinor with γ5 times the image, and the squares of its terms.
#[kernel]
fn overlap(site: &Site, #[id] id: u64, seed: u64) -> (Complex, f64) {
    let (other, image, mut sum) = (widened(spinor(seed, id)), widened(site.image), Complex::ZERO);
    for spin in 0..4 {
        for color in 0..3 {
            sum += other[spin][color].conj() * image[spin][color] * if spin < 2 { 1.0 } else { -1.0 };
        }
    }
    (sum, sum.norm_squared())
}

/// It replaces the spinor.
pub fn gamma5(lattice: &mut Grid<Site, 4>) -> Result<f64> {
    let mut product = |left, right| {
        lattice.for_each(random_psi(right)).and_then(|()| apply(lattice)).and_then(|()| lattice.reduce(overlap(left)))
    };
    let ((forth, squares), (back, _)) = (product(4, 5)?, product(5, 4)?);
    Ok(relative([(forth - back.conj()).norm_squared(), squares]))
}

#[helper]
fn rotated(rotation: &Link, psi: Spinor) -> Spinor {
    [
        multiply(rotation, false, psi[0]),
        multiply(rotation, false, psi[1]),
        multiply(rotation, false, psi[2]),
        multiply(rotation, false, psi[3]),
    ]
}

#[kernel]
fn random_rotation(rotation: &mut Link, #[id] id: u64) {
    *rotation = link(6, id, 0);
}

#[kernel]
fn no_clover(site: &mut Site) {
    site.clover = [[[0.0; 6]; 6]; 2];
}

#[kernel]
fn keep_rotated(kept: &mut Spinor, #[id] id: u64, #[near] image: Stencil<Spinor, 4>) {
    *kept = rotated(&link(6, id, 0), image.get([0; 4]));
}

/// `U(x)` becomes `G(x) U(x) G†(x + mu)`.
#[kernel]
fn transform(site: &mut Site, #[near] rotations: Stencil<Link, 4>) {
    let here = rotations.get([0; 4]);
    site.psi = rotated(&here, site.psi);
    for mu in 0..4 {
        let (old, next) = (site.links[mu], rotations.along(3 - mu, 1));
        for column in 0..3 {
            let adjoint = [next[column][0].conj(), next[column][1].conj(), next[column][2].conj()];
            let product = multiply(&here, false, multiply(&old, false, adjoint));
            for row in 0..3 {
                site.links[mu][row][column] = product[row];
            }
        }
    }
}

#[kernel]
fn covariance_error(kept: &Spinor, #[near] image: Stencil<Spinor, 4>) -> [f64; 2] {
    distance(&image.get([0; 4]), &widened(*kept), Complex::new(1.0, 0.0))
}

/// It transforms the links, and drops the clover term, which a random one would not follow.
pub fn gauge_covariance(context: &Context, lattice: &mut Grid<Site, 4>) -> Result<f64> {
    let (mut rotations, mut kept) = (Grid::new(context, *lattice.mesh())?, Grid::new(context, lattice.mesh().halo(0))?);
    rotations.for_each(random_rotation())?;
    lattice.for_each(no_clover())?;
    apply(lattice)?;
    kept.stencil_with(lattice, Site::IMAGE, keep_rotated())?;
    lattice.stencil_with(&mut rotations, All, transform())?;
    apply(lattice)?;
    kept.stencil_with(lattice, Site::IMAGE, covariance_error()).map(relative)
}

/// The definition at one site of a lattice of 4^4.
fn by_definition(id: u64) -> Exact {
    let (psi, clover) = (widened(spinor(7, id)), fields::clover(id));
    let mut image = psi.map(|colors| colors.map(|value| value * (4.0 + f64::from(MASS))));
    for (block, row, column) in (0..72).map(|k| (k / 36, k / 6 % 6, k % 6)) {
        image[2 * block + row / 3][row % 3] +=
            clover_entry(&clover[block], row, column).cast::<f64>() * psi[2 * block + column / 3][column % 3];
    }
    for (mu, sign) in (0..4).flat_map(|mu| [(mu, 1.0), (mu, -1.0)]) {
        let (stride, gamma) = (4_u64.pow(3 - mu as u32), gammas()[mu]);
        let other = id - id / stride % 4 * stride + (id / stride + if sign > 0.0 { 1 } else { 3 }) % 4 * stride;
        let (psi, link) = (widened(spinor(7, other)), fields::links(if sign > 0.0 { id } else { other })[mu]);
        for (spin, from_spin, color, from_color) in (0..144).map(|k| (k / 36, k / 9 % 4, k / 3 % 3, k % 3)) {
            let projector = Complex::new(f64::from(spin == from_spin), 0.0) - gamma[spin][from_spin] * sign;
            let entry = if sign > 0.0 { link[color][from_color] } else { link[from_color][color].conj() };
            image[spin][color] -= projector * entry.cast::<f64>() * psi[from_spin][from_color] * 0.5;
        }
    }
    image
}

pub fn plain_loop(context: &Context) -> Result<f64> {
    let mut lattice = crate::lattice(context, [4; 4])?;
    let ids = fields::local_ids(&lattice);
    lattice.upload(
        (Site::PSI, Site::LINKS, Site::CLOVER),
        &fields::generate(&ids, |id| (spinor(7, id), fields::links(id), fields::clover(id))),
    )?;
    apply(&mut lattice)?;
    let errors = ids
        .iter()
        .zip(lattice.to_vec(Site::IMAGE)?)
        .map(|(&id, found)| distance(&found, &by_definition(id), Complex::new(1.0, 0.0)));
    let errors =
        context.broadcast(0, &context.gather(0, &ids.iter().copied().zip(errors).collect::<Vec<_>>())?.concat())?;
    // In the order of the sites, the sums are the same for any ranks.
    let in_order = std::collections::BTreeMap::from_iter(errors).into_values();
    Ok(relative(in_order.fold([0.0; 2], |sums, squares| [sums[0] + squares[0], sums[1] + squares[1]])))
}
