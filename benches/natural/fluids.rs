//! Solvers of flow.

use crate::harness::{Bench, Case, State, between};
use corpuscle::{Aggregate, All, Grid, Random, Real, Result, Stencil, Vec3, VecN, helper, kernel};
use serde::Serialize;

/// A velocity of lattice Boltzmann.
#[derive(Aggregate, Clone, Copy)]
struct Link {
    velocity: [i64; 3],
    weight: f64,
}

/// The velocities of a cube of 27 that have a weight for the square of their length.
const fn links<const Q: usize>(weights: &[f64]) -> [Link; Q] {
    let mut links = [Link { velocity: [0; 3], weight: 0.0 }; Q];
    let mut found = 0;
    let mut k = 0;
    while k < 27 {
        let [x, y, z] = [k % 3 - 1, k / 3 % 3 - 1, k / 9 - 1];
        let square = (x * x + y * y + z * z) as usize;
        if square < weights.len() {
            links[found] = Link { velocity: [x, y, z], weight: weights[square] };
            found += 1;
        }
        k += 1;
    }
    links
}

const D3Q19: [Link; 19] = links(&[1.0 / 3.0, 1.0 / 18.0, 1.0 / 36.0]);
const D3Q27: [Link; 27] = links(&[8.0 / 27.0, 2.0 / 27.0, 1.0 / 54.0, 1.0 / 216.0]);

#[helper]
fn direction<R: Real>(link: Link) -> Vec3<R> {
    Vec3::new(link.velocity[0] as f64, link.velocity[1] as f64, link.velocity[2] as f64).cast::<R>()
}

#[helper]
fn stream_and_collide<R: Real, const Q: usize>(old: Stencil<[R; Q], 3>, links: [Link; Q], rate: R) -> [R; Q] {
    let mut f = [R::ZERO; Q];
    let mut density = R::ZERO;
    let mut momentum = Vec3::<R>::ZERO;
    for q in 0..Q {
        let [x, y, z] = links[q].velocity;
        f[q] = old.get([-x, -y, -z])[q];
        density += f[q];
        momentum += direction::<R>(links[q]) * f[q];
    }
    let u = momentum * density.recip();
    for q in 0..Q {
        let cu = R::of(3.0) * direction::<R>(links[q]).dot(u);
        let shape = R::of(1.0) + cu + R::of(0.5) * cu * cu - R::of(1.5) * u.norm_squared();
        f[q] = f[q] + rate * (R::of(links[q].weight) * density * shape - f[q]);
    }
    f
}

#[derive(Aggregate, Serialize)]
struct Cell19 {
    f: [f64; 19],
}

#[helper]
impl State for Cell19 {
    fn start(random: &mut Random) -> Self {
        Self { f: between(random, 0.05, 0.055) }
    }
}

#[kernel]
fn step19(cell: &mut Cell19, #[near] old: Stencil<[f64; 19], 3>, rate: f64) {
    cell.f = stream_and_collide(old, D3Q19, rate);
}

const LBM19: Case = Case {
    name: "lattice Boltzmann, 19",
    side: 256,
    bytes: 304,
    operations: 300,
    twin: concat!(
        "#define R double\n#define LONGEST 2\n#define WEIGHTS {1. / 3, 1. / 18, 1. / 36, 0}\n",
        include_str!("lattice_boltzmann.cuh")
    ),
};

#[derive(Aggregate, Serialize)]
struct Cell27 {
    f: [f32; 27],
}

#[helper]
impl State for Cell27 {
    fn start(random: &mut Random) -> Self {
        Self { f: between(random, 0.035, 0.04) }
    }
}

#[kernel]
fn step27(cell: &mut Cell27, #[near] old: Stencil<[f32; 27], 3>, rate: f32) {
    cell.f = stream_and_collide(old, D3Q27, rate);
}

const LBM27: Case = Case {
    name: "lattice Boltzmann, 27, f32",
    side: 256,
    bytes: 216,
    operations: 220,
    twin: concat!(
        "#define R float\n#define LONGEST 3\n#define WEIGHTS {8.f / 27, 2.f / 27, 1.f / 54, 1.f / 216}\n",
        include_str!("lattice_boltzmann.cuh")
    ),
};

#[derive(Aggregate, Serialize)]
struct Gas {
    conserved: VecN<f64, 5>,
}

#[helper]
impl State for Gas {
    fn start(random: &mut Random) -> Self {
        let [density, x, y, z] = between(random, 0.9, 1.1);
        Self { conserved: VecN([density, x - 1.0, y - 1.0, z - 1.0, 2.5]) }
    }
}

/// The flux along an axis, and the speed of the fastest wave.
#[helper]
fn gas_flux(state: VecN<f64, 5>, axis: usize) -> (VecN<f64, 5>, f64) {
    let volume = 1.0 / state[0];
    let speed = state[1 + axis] * volume;
    let pressure = 0.4 * (state[4] - 0.5 * volume * (state[1] * state[1] + state[2] * state[2] + state[3] * state[3]));
    let mut flux = state * speed;
    flux[1 + axis] += pressure;
    flux[4] += pressure * speed;
    (flux, speed.abs() + (1.4 * pressure * volume).sqrt())
}

#[helper]
fn rusanov(left: VecN<f64, 5>, right: VecN<f64, 5>, axis: usize) -> VecN<f64, 5> {
    let (left_flux, left_speed) = gas_flux(left, axis);
    let (right_flux, right_speed) = gas_flux(right, axis);
    (left_flux + right_flux - (right - left) * left_speed.max(right_speed)) * 0.5
}

/// One sweep of a split scheme, so the axis is known only at run time.
#[kernel]
fn sweep(cell: &mut Gas, #[near] old: Stencil<VecN<f64, 5>, 3>, axis: usize, dt: f64) {
    let centre = old.get([0, 0, 0]);
    let inflow = rusanov(old.along(axis, -1), centre, axis);
    cell.conserved = centre + (inflow - rusanov(centre, old.along(axis, 1), axis)) * dt;
}

const EULER: Case = Case {
    name: "Euler sweep along any axis",
    side: 256,
    bytes: 80,
    operations: 200,
    twin: r#"
extern "C" __global__ void twin(View<1> old, View<1> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    int axis = n > 0;
    double s[3][5], f[3][5], wave[3];
    UNROLL for (int k = 0; k < 3; ++k) {
        UNROLL for (int c = 0; c < 5; ++c) s[k][c] = old.at<double>(0, p.along(axis, k - 1), c);
        double* q = s[k];
        double volume = 1 / q[0], speed = (axis == 0 ? q[1] : axis == 1 ? q[2] : q[3]) * volume;
        double pressure = 0.4 * (q[4] - 0.5 * volume * (q[1] * q[1] + q[2] * q[2] + q[3] * q[3]));
        UNROLL for (int c = 0; c < 5; ++c) f[k][c] = q[c] * speed + (c == 4 ? pressure * speed : c == 1 + axis ? pressure : 0);
        wave[k] = fabs(speed) + sqrt(1.4 * pressure * volume);
    }
    UNROLL for (int c = 0; c < 5; ++c) {
        auto face = [&](int k) { return 0.5 * (f[k][c] + f[k + 1][c] - (s[k + 1][c] - s[k][c]) * fmax(wave[k], wave[k + 1])); };
        now.at<double>(0, i, c) = s[1][c] + (face(0) - face(1)) * 0.1;
    }
}"#,
};

#[derive(Aggregate, Serialize)]
struct Column {
    depth: f32,
    flow: VecN<f32, 2>,
    bed: f32,
}

#[helper]
impl State for Column {
    fn start(random: &mut Random) -> Self {
        let [depth, x, y, bed] = between::<f32, 4>(random, 0.9, 1.1);
        Self { depth, flow: VecN([x - 1.0, y - 1.0]), bed }
    }
}

/// The shallow-water equations by Lax and Friedrichs, in units in which gravity is 1.
#[kernel]
fn flood(column: &mut Column, #[near] old: Stencil<Column, 2>, dt: f32) {
    let mut depth = 0.0;
    let mut flow = VecN([0.0; 2]);
    for axis in 0..2 {
        for side in [-1, 1] {
            let other = old.along(axis, side);
            let factor = 0.5 * dt * side as f32;
            depth += 0.25 * other.depth - factor * other.flow[axis];
            flow += other.flow * (0.25 - factor * other.flow[axis] / other.depth);
            flow[axis] -= factor * (0.5 * other.depth * other.depth + column.depth * other.bed);
        }
    }
    column.depth = depth;
    column.flow = flow;
}

const SHALLOW: Case = Case {
    name: "shallow water, f32",
    side: 8192,
    bytes: 28,
    operations: 45,
    twin: r#"
extern "C" __global__ void twin(View<3> old, View<3> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    float depth = 0, flow[2] = {};
    UNROLL for (int a = 0; a < 2; ++a) UNROLL for (int side = -1; side < 2; side += 2) {
        u32 j = p.along(a, side);
        float h = old.at<float>(0, j), q[] = {old.at<float>(1, j, 0), old.at<float>(1, j, 1)}, factor = 0.05f * side;
        depth += 0.25f * h - factor * q[a];
        UNROLL for (int c = 0; c < 2; ++c) flow[c] += q[c] * (0.25f - factor * q[a] / h);
        flow[a] -= factor * (0.5f * h * h + old.at<float>(0, i) * old.at<float>(2, j));
    }
    now.at<float>(0, i) = depth;
    UNROLL for (int c = 0; c < 2; ++c) now.at<float>(1, i, c) = flow[c];
}"#,
};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.on_grid(&LBM19, 1, |grid: &mut Grid<Cell19, 3>| grid.stencil(Cell19::F, step19(1.25)))?;
    bench.on_grid(&LBM27, 1, |grid: &mut Grid<Cell27, 3>| grid.stencil(Cell27::F, step27(1.25)))?;
    bench.on_grid(&EULER, 1, |grid: &mut Grid<Gas, 3>| grid.stencil(Gas::CONSERVED, sweep(1, 0.1)))?;
    bench.on_grid(&SHALLOW, 1, |grid: &mut Grid<Column, 2>| grid.stencil(All, flood(0.1)))
}
