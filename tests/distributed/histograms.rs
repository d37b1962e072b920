//! Histograms of particles, grids and spectra, against serial loops.

use crate::common::{BACKENDS, Dice, Outcome, PROGRAM, Suite, assert_close, assert_error, can_run, launcher};
use crate::dots::{Dot, cube, dots};
use crate::grids::{indices, is_odd_one};
use crate::mix_ups::assert_refused;
use crate::named;
use crate::splines::Node;
use corpuscle::fourier::{Fft, Wave};
use corpuscle::{Backend, Complex, Context, Domain, ErrorKind, Grid, Mesh, Point, Result, Vector, helper, kernel};
use std::f64::consts::TAU;

/// A count and a sum.
type Bin = (u64, f64);

/// Each slab's weights are of another size.
const SCALES: [f64; 4] = [1.0, 1.0 / (1_u128 << 100) as f64, (1_u128 << 100) as f64, 1.0];
const SHAPE: [usize; 2] = [6, 5];

#[kernel]
fn by_slab(dot: &Dot<f64, 3>, #[id] id: u64) -> (usize, Bin) {
    (dot.x[0] as usize, (1, weight_of(id) * SCALES[dot.x[0] as usize]))
}

/// The large ones cancel, and leave nothing of the others in a rounded sum.
#[helper]
fn weight_of(id: u64) -> f64 {
    [1e16, 1.0, -1e16, 0.25][(id % 4) as usize]
}

fn histograms_of_particles(context: &Context) -> Result<()> {
    let dice = &mut Dice::new(4);
    let places: Vec<_> = (0..120).map(|k| [(k / 40) as f64 + 0.5, dice.between(0.0, 4.0), 1.0]).collect();
    let mut dots = dots(context, cube(4.0), &places)?;
    dots.migrate()?;
    let mut bins = Vector::zeros(context, 4)?;
    dots.histogram(by_slab(), &mut bins)?;
    for (slab, (count, sum)) in bins.iter()?.enumerate() {
        assert_eq!(count, if slab < 3 { 40 } else { 0 });
        let tolerance = if context.is_reproducible() { 0.0 } else { 100.0 };
        assert!((sum / SCALES[slab] - 1.25 * count as f64 / 4.0).abs() <= tolerance, "{sum} in slab {slab}");
    }

    let mut uneven = Vector::zeros(context, 4 + usize::from(is_odd_one(context)))?;
    assert_refused(context, dots.histogram(by_slab(), &mut uneven), ErrorKind::Input, "the number of bins");
    assert_error(dots.histogram(by_slab(), &mut Vector::zeros(context, 2)?), ErrorKind::Kernel, "out of bounds");
    Ok(())
}

#[helper]
fn charge_at(index: [i64; 2]) -> f64 {
    ((7 * index[0] + 3 * index[1] * index[1]) % 11) as f64
}

#[kernel]
fn charge_by_row(node: &mut Node, #[index] point: Point<2>) -> (usize, Bin) {
    node.charge = charge_at(point.index);
    (point.index[1] as usize, (1, node.charge))
}

#[kernel]
fn power_by_periods(amplitude: &Complex, #[index] wave: Wave<2>) -> (usize, Bin) {
    ((wave.index[0].abs() + wave.index[1].abs()) as usize, (1, amplitude.norm_squared()))
}

fn histograms_of_points_and_modes(context: &Context) -> Result<()> {
    let all = indices(SHAPE.map(|len| 0..len as i64));
    let mut grid = Grid::new(context, Mesh::new(Domain::periodic([0.0; 2], [1.0; 2]), SHAPE))?;
    let mut bins = Vector::zeros(context, 6)?;
    grid.histogram(charge_by_row(), &mut bins)?;
    let mut expected = [(0, 0.0); 6];
    for &index in &all {
        expected[index[1] as usize].0 += 1;
        expected[index[1] as usize].1 += charge_at(index);
    }
    assert_eq!(bins.to_vec()?, expected);

    let mut fft = Fft::new();
    fft.forward(&mut grid, Node::CHARGE)?;
    fft.histogram(power_by_periods(), &mut bins)?;
    let mut expected = [(0, 0.0); 6];
    for mode in &all {
        let phase = |at: [i64; 2]| (mode[0] * at[0]) as f64 / 6.0 + (mode[1] * at[1]) as f64 / 5.0;
        let sum = all.iter().fold(Complex::ZERO, |sum, &at| sum + charge_at(at) * Complex::phase(-TAU * phase(at)));
        let bin = &mut expected[(mode[0].min(6 - mode[0]) + mode[1].min(5 - mode[1])) as usize];
        bin.0 += 1;
        bin.1 += (sum / 30.0).norm_squared();
    }
    for (found, expected) in bins.iter()?.zip(expected) {
        assert_eq!(found.0, expected.0);
        assert_close(found.1, expected.1, 1e-12, expected);
    }
    Ok(())
}

fn reproducible_histograms_are_exact(backend: Backend, ranks: usize) {
    let mut command = launcher(std::env::current_exe().unwrap(), backend, ranks);
    let outcome = Outcome::of(command.env(PROGRAM, "histograms_of").env("CORPUSCLE_REPRODUCIBLE", "1"));
    assert_eq!(outcome.succeeds().lines().count(), 2);
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![histograms_of_particles, histograms_of_points_and_modes]);
    for (backend, ranks) in BACKENDS.into_iter().flat_map(|backend| [(backend, 1), (backend, 3)]) {
        suite.test(
            format!("reproducible_histograms_are_exact::{backend}::{ranks}_ranks"),
            can_run(backend, ranks),
            move || {
                reproducible_histograms_are_exact(backend, ranks);
            },
        );
    }
}
