//! Fourier transforms against the plain sum.

use crate::common::{Suite, assert_close, assert_error, can_run, job};
use crate::grids::{indices, is_odd_one};
use crate::mix_ups::assert_refused;
use crate::named;
use corpuscle::fourier::{Fft, Wave};
use corpuscle::{
    Aggregate, All, Backend, Complex, Config, Context, Domain, ErrorKind, Grid, Max, Mesh, Point, Random, Real, Result,
    Vec3, Vector, View, helper, kernel,
};
use std::f64::consts::TAU;

#[derive(Aggregate)]
struct Node<R: Real> {
    real: R,
    complex: Complex<R>,
}

#[helper]
fn noise(id: u64) -> Complex {
    let mut random = Random::new(20, id, 0);
    Complex::new(random.uniform() - 0.3, random.uniform())
}

#[kernel]
fn fill<R: Real>(node: &mut Node<R>, #[id] id: u64) {
    node.complex = noise(id).cast();
    node.real = node.complex.re;
}

#[kernel]
fn distance_from_noise<R: Real>(node: &Node<R>, #[id] id: u64) -> Max<f64> {
    Max((node.complex.cast::<f64>() - noise(id)).norm_squared().sqrt().max((node.real.to_f64() - noise(id).re).abs()))
}

/// Also counts the modes.
#[kernel]
fn distance_from<R: Real>(amplitude: &Complex<R>, #[id] id: u64, expected: &View<Complex>) -> (Max<f64>, usize) {
    (Max((amplitude.cast::<f64>() - expected.get(id as usize)).norm_squared().sqrt()), 1)
}

fn plain_transform<const D: usize>(shape: [usize; D], period: [usize; D], is_real: bool) -> Vec<Complex> {
    let points = indices(shape.map(|len| 0..len as i64));
    let amplitude = |mode: [i64; D]| {
        let terms = points.iter().zip(0..).map(|(point, id)| {
            let turns: f64 = (0..D).map(|axis| (point[axis] * mode[axis]) as f64 / period[axis] as f64).sum();
            Complex::phase(-TAU * turns) * if is_real { Complex::new(noise(id).re, 0.0) } else { noise(id) }
        });
        terms.fold(Complex::ZERO, |sum, term| sum + term) * (1.0 / period.iter().product::<usize>() as f64)
    };
    indices(period.map(|len| 0..len as i64)).into_iter().map(amplitude).collect()
}

fn check<R: Real, const D: usize>(
    context: &Context,
    fft: Fft<R, D>,
    shape: [usize; D],
    period: [usize; D],
) -> Result<()> {
    let mut fft = fft.padded(period);
    let mesh = Mesh::new(Domain::periodic([0.0; D], [1.0; D]), shape);
    let mut grid = Grid::<Node<R>, D>::new(context, mesh)?;
    let mut back = Grid::<Node<R>, D>::new(context, mesh.cell_centered().halo(0))?;
    grid.for_each(fill())?;
    let tolerance = 40.0 * R::EPSILON.to_f64();
    for is_real in [true, false] {
        let expected = Vector::from_slice(context, &plain_transform(shape, period, is_real))?;
        if is_real { fft.forward(&mut grid, Node::<R>::REAL) } else { fft.forward(&mut grid, Node::<R>::COMPLEX) }?;
        let (Max(distance), modes) = fft.reduce(distance_from(&*expected.to_kernel(All)?))?;
        assert!(distance < tolerance && modes == expected.len(), "{shape:?}, {is_real}: {distance} over {modes} modes");
        if is_real { fft.inverse(&mut back, Node::<R>::REAL) } else { fft.inverse(&mut back, Node::<R>::COMPLEX) }?;
    }
    assert_close(back.reduce(distance_from_noise())?.0, 0.0, tolerance, shape);
    Ok(())
}

fn fourier_transforms_match_the_plain_sum(context: &Context) -> Result<()> {
    for len in [1, 2, 13, 64, 210] {
        check::<f64, 1>(context, Fft::new(), [len], [len])?;
    }
    for shape in [[9, 4], [1, 17], [22, 3]] {
        check::<f32, 2>(context, Fft::new(), shape, shape)?;
    }
    check::<f32, 2>(context, Fft::new().in_pencils(), [6, 11], [6, 11])?;
    for shape in [[5, 7, 3], [8, 2, 11], [2, 1, 2]] {
        check::<f64, 3>(context, Fft::new(), shape, shape)?;
    }
    check::<f64, 3>(context, Fft::new().in_pencils(), [3, 2, 4], [6, 5, 4])
}

/// Several ranks take this way in the examples' test of their bits.
fn fourier_transforms_by_kernels_match_it_too(context: &Context) -> Result<()> {
    fourier_transforms_match_the_plain_sum(
        &Config::new().backend(context.backend()).threads(2).reproducible(true).local()?,
    )
}

#[derive(Aggregate)]
struct Ripple {
    height: f64,
    slope: Vec3,
    curvature: f64,
}

#[kernel]
fn ripple(node: &mut Ripple, #[index] point: Point<3>, k: Vec3) {
    node.height = k.dot(point.position).sin();
}

#[kernel]
fn differentiate(amplitudes: &mut [Complex; 4], #[index] wave: Wave<3>) -> f64 {
    let height = amplitudes[0];
    for axis in 0..3 {
        amplitudes[axis] = height.times_i() * wave.gradient[axis];
    }
    amplitudes[3] = -height * wave.vector.norm_squared();
    height.norm_squared()
}

#[kernel]
fn error_of_derivatives(node: &Ripple, #[index] point: Point<3>, k: Vec3) -> Max<f64> {
    let slope = k * k.dot(point.position).cos();
    Max((node.slope - slope).norm() + (node.curvature + k.norm_squared() * node.height).abs())
}

fn fourier_waves_follow_a_tilted_box(context: &Context) -> Result<()> {
    let mut grid = Grid::new(context, Mesh::new(Domain::periodic([0.0; 3], [1.0; 3]), [6, 7, 5]))?;
    let mut fft = Fft::new();
    for tilt in [0.0, 0.7] {
        let [a, b, c] = [Vec3::new(3.0, 0.0, tilt), Vec3::new(tilt, 4.0, 0.0), Vec3::new(-tilt, 1.5 * tilt, 5.0)];
        grid.deform(Domain::tilted([1.0, -2.0, 0.5], [a, b, c]))?;
        let k = (b.cross(c) * 2.0 - c.cross(a) * 3.0 + a.cross(b)) * (TAU / a.dot(b.cross(c)));
        grid.for_each(ripple(k))?;
        let mean_square =
            fft.convolve(&mut grid, Ripple::HEIGHT, differentiate(), (Ripple::SLOPE, Ripple::CURVATURE))?;
        assert_close(mean_square, 0.5, 1e-14, tilt);
        assert_close(grid.reduce(error_of_derivatives(k))?.0, 0.0, 1e-11, tilt);
    }
    Ok(())
}

#[kernel]
fn give_up(amplitude: &mut Complex, #[index] wave: Wave<3>) {
    assert!(wave.index[0] > 0, "the mean is in the way");
    *amplitude = -*amplitude;
}

#[kernel]
fn swap_two(amplitudes: &mut [Complex; 2]) {
    amplitudes.swap(0, 1);
}

fn fourier_mistakes_are_named(context: &Context) -> Result<()> {
    let mesh = |len| Mesh::new(Domain::periodic([0.0; 3], [1.0; 3]), [len; 3]);
    let mut grid = Grid::<Ripple, 3>::new(context, mesh(4))?;
    let mut other = Grid::<Complex, 3>::new(context, mesh(4))?;
    let mut fft = Fft::new();
    assert_error(fft.inverse(&mut grid, Ripple::HEIGHT), ErrorKind::Input, "there is no spectrum");
    fft.forward(&mut grid, Ripple::HEIGHT)?;
    assert_error(fft.inverse(&mut grid, Ripple::SLOPE), ErrorKind::Input, "have 3 components, but the spectrum has 1");
    assert_error(fft.inverse(&mut other, All), ErrorKind::Input, "both real or both complex");
    assert_error(
        fft.inverse(&mut Grid::<f64, 3>::new(context, mesh(5))?, All),
        ErrorKind::Input,
        "but the grid has [5, 5, 5]",
    );
    fft.forward(&mut grid, Ripple::SLOPE)?;
    assert_error(fft.for_each(swap_two()), ErrorKind::Input, "takes 2 amplitudes, but the spectrum has 3");
    assert_error(Fft::new().padded([4, 3, 4]).forward(&mut other, All), ErrorKind::Input, "cannot be padded");
    let mixed = if is_odd_one(context) {
        fft.forward(&mut grid, Ripple::CURVATURE)
    } else {
        fft.forward(&mut grid, Ripple::HEIGHT)
    };
    assert_refused(context, mixed, ErrorKind::Input, "the properties or the plans");
    let faulty = fft.convolve(&mut grid, Ripple::HEIGHT, give_up(), Ripple::CURVATURE).and_then(|()| context.wait());
    assert_error(faulty, ErrorKind::Kernel, "the mean is in the way");
    Ok(())
}

/// There are four planes for sixteen ranks.
fn fourier_memory_is_shared_out(context: &Context) -> Result<()> {
    for shape in [[64, 64, 64], [256, 256, 4]] {
        let before = context.usage().device_bytes;
        let mut grid = Grid::<f64, 3>::new(context, Mesh::new(Domain::periodic([0.0; 3], [1.0; 3]), shape).halo(0))?;
        let mut fft = Fft::new();
        fft.forward(&mut grid, All)?;
        fft.inverse(&mut grid, All)?;
        let share = 8 * 64 * 64 * 64 / context.ranks() as u64;
        let Max(peak) = context.all_reduce(Max(context.usage().peak_device_bytes - before))?;
        assert!(peak < 8 * share, "{shape:?}: {peak} bytes for a share of {share}");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![fourier_transforms_match_the_plain_sum, fourier_waves_follow_a_tilted_box, fourier_mistakes_are_named],
    );
    suite.local(named![fourier_transforms_by_kernels_match_it_too]);
    suite.programs(named![fourier_memory_is_shared_out]);
    suite.test("fourier_memory_is_shared_out", can_run(Backend::Cpu, 16), || {
        job("fourier_memory_is_shared_out", Backend::Cpu, 16).succeeds();
    });
}
