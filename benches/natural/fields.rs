//! Stencils over vectors and tensors.

use crate::harness::{Bench, Case, State, between};
use corpuscle::{Aggregate, Grid, Random, Result, Stencil, Vec3, VecN, helper, kernel};
use serde::Serialize;

#[derive(Aggregate, Serialize)]
struct Yee {
    electric: Vec3<f32>,
    magnetic: Vec3<f32>,
    material: u8,
}

#[helper]
impl State for Yee {
    fn start(random: &mut Random) -> Self {
        let electric = VecN(between(random, -1.0, 1.0));
        let magnetic = VecN(between(random, -1.0, 1.0));
        Self { electric, magnetic, material: (random.bits() % 4) as u8 }
    }
}

#[derive(Aggregate, Clone, Copy)]
struct Material {
    decay: f32,
    gain: f32,
}

#[kernel]
fn update_electric(cell: &mut Yee, #[near] magnetic: Stencil<Vec3<f32>, 3>, materials: [Material; 4]) {
    let material = materials[cell.material as usize];
    let here = magnetic.get([0, 0, 0]);
    for a in 0..3 {
        let b = (a + 1) % 3;
        let c = (a + 2) % 3;
        let curl = (here[c] - magnetic.along(b, -1)[c]) - (here[b] - magnetic.along(c, -1)[b]);
        cell.electric[a] = material.decay * cell.electric[a] + material.gain * curl;
    }
}

const FDTD: Case = Case {
    name: "FDTD with materials, f32",
    side: 384,
    bytes: 37,
    operations: 9,
    twin: r#"
__device__ const float decay[] = {1, 0.75, 0.5, 0.25}, gain[] = {0.5, 0.25, 0.125, 0.0625};
extern "C" __global__ void twin(View<3> old, View<3> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    int m = old.at<u8>(2, i);
    float e[3];
    UNROLL for (int a = 0; a < 3; ++a) {
        int b = (a + 1) % 3, c = (a + 2) % 3;
        auto change = [&](int part, int axis) { return old.at<float>(1, i, part) - old.at<float>(1, p.along(axis, -1), part); };
        e[a] = decay[m] * old.at<float>(0, i, a) + gain[m] * (change(c, b) - change(b, c));
    }
    UNROLL for (int a = 0; a < 3; ++a) now.at<float>(0, i, a) = e[a];
}"#,
};

const GRAINS: usize = 12;

#[derive(Aggregate, Serialize)]
struct Grains {
    order: [f64; GRAINS],
}

#[helper]
impl State for Grains {
    fn start(random: &mut Random) -> Self {
        Self { order: between(random, 0.0, 0.3) }
    }
}

/// Allen and Cahn's equation with an order parameter for each orientation.
#[kernel]
fn coarsen(point: &mut Grains, #[near] old: Stencil<[f64; GRAINS], 3>, dt: f64) {
    let mut squares = 0.0;
    for eta in old.get([0, 0, 0]) {
        squares += eta * eta;
    }
    for grain in 0..GRAINS {
        let eta = old.get([0, 0, 0])[grain];
        let mut laplacian = -6.0 * eta;
        for axis in 0..3 {
            laplacian += old.along(axis, -1)[grain] + old.along(axis, 1)[grain];
        }
        point.order[grain] = eta + dt * (laplacian + eta * (1.0 + eta * eta - 2.0 * squares));
    }
}

const PHASES: Case = Case {
    name: "phase field, 12 grains",
    side: 256,
    bytes: 192,
    operations: 200,
    twin: r#"
extern "C" __global__ void twin(View<1> old, View<1> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    double eta[12], squares = 0;
    UNROLL for (int g = 0; g < 12; ++g) { eta[g] = old.at<double>(0, i, g); squares += eta[g] * eta[g]; }
    UNROLL for (int g = 0; g < 12; ++g) {
        double sum = -6 * eta[g];
        UNROLL for (int a = 0; a < 3; ++a) sum += old.at<double>(0, p.along(a, -1), g) + old.at<double>(0, p.along(a, 1), g);
        eta[g] += 0.1 * (sum + eta[g] * (1 + eta[g] * eta[g] - 2 * squares));
    }
    UNROLL for (int g = 0; g < 12; ++g) now.at<double>(0, i, g) = eta[g];
}"#,
};

#[derive(Aggregate, Serialize)]
struct Rock {
    velocity: Vec3,
    stress: [f64; 6],
}

#[helper]
impl State for Rock {
    fn start(random: &mut Random) -> Self {
        Self { velocity: VecN(between(random, -1.0, 1.0)), stress: [0.0; 6] }
    }
}

const VOIGT: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1)];

#[kernel]
fn strain(rock: &mut Rock, #[near] velocity: Stencil<Vec3, 3>, stiffness: &[[f64; 6]; 6]) {
    let mut gradient = [Vec3::ZERO; 3];
    for axis in 0..3 {
        gradient[axis] = (velocity.along(axis, 1) - velocity.along(axis, -1)) * 0.5;
    }
    for row in 0..6 {
        for column in 0..6 {
            let (i, j) = VOIGT[column];
            rock.stress[row] += stiffness[row][column] * (gradient[i][j] + gradient[j][i]);
        }
    }
}

const ELASTIC: Case = Case {
    name: "anisotropic elasticity",
    side: 256,
    bytes: 120,
    operations: 100,
    twin: r#"
extern "C" __global__ void twin(View<2> old, View<2> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    const int first[] = {0, 1, 2, 1, 0, 0}, second[] = {0, 1, 2, 2, 2, 1};
    double g[3][3], stress[6];
    UNROLL for (int a = 0; a < 3; ++a) UNROLL for (int c = 0; c < 3; ++c)
        g[a][c] = 0.5 * (old.at<double>(0, p.along(a, 1), c) - old.at<double>(0, p.along(a, -1), c));
    UNROLL for (int r = 0; r < 6; ++r) {
        stress[r] = old.at<double>(1, i, r);
        UNROLL for (int c = 0; c < 6; ++c) stress[r] += 1. / (1 + r + c) * (g[first[c]][second[c]] + g[second[c]][first[c]]);
    }
    UNROLL for (int r = 0; r < 6; ++r) now.at<double>(1, i, r) = stress[r];
}"#,
};

const GROUPS: usize = 24;

#[derive(Aggregate, Serialize)]
struct Radiation {
    energy: [f32; GROUPS],
}

#[helper]
impl State for Radiation {
    fn start(random: &mut Random) -> Self {
        Self { energy: between(random, 0.0, 1.0) }
    }
}

/// Each group of energies diffuses, and scatters down into the next. It is written as a Fortran programmer would.
#[kernel]
fn radiate(point: &mut Radiation, #[near] old: Stencil<[f32; GROUPS], 2>, dt: f32) {
    let mut from_above = 0.0;
    let mut g = 0;
    while g < GROUPS {
        let own = old.get([0, 0])[g];
        let around = old.get([-1, 0])[g] + old.get([1, 0])[g] + old.get([0, -1])[g] + old.get([0, 1])[g];
        point.energy[g] = own + dt * (around - 5.0 * own + from_above);
        from_above = own;
        g += 1;
    }
}

const RADIATION: Case = Case {
    name: "radiation, 24 groups, f32",
    side: 4096,
    bytes: 192,
    operations: 96,
    twin: r#"
extern "C" __global__ void twin(View<1> old, View<1> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    float above = 0, energy[24];
    UNROLL for (int g = 0; g < 24; ++g) {
        auto at = [&](int x, int y) { return old.at<float>(0, p(x, y), g); };
        energy[g] = at(0, 0) + 0.1f * (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) - 5 * at(0, 0) + above);
        above = at(0, 0);
    }
    UNROLL for (int g = 0; g < 24; ++g) now.at<float>(0, i, g) = energy[g];
}"#,
};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let materials = [0, 1, 2, 3].map(|k| Material { decay: 1.0 - 0.25 * k as f32, gain: 0.5_f32.powi(k + 1) });
    bench.on_grid(&FDTD, 1, |grid: &mut Grid<Yee, 3>| grid.stencil(Yee::MAGNETIC, update_electric(materials)))?;
    bench.on_grid(&PHASES, 1, |grid: &mut Grid<Grains, 3>| grid.stencil(Grains::ORDER, coarsen(0.1)))?;
    let stiffness = std::array::from_fn(|row| std::array::from_fn(|column| 1.0 / (1 + row + column) as f64));
    bench.on_grid(&ELASTIC, 1, |grid: &mut Grid<Rock, 3>| grid.stencil(Rock::VELOCITY, strain(&stiffness)))?;
    bench.on_grid(&RADIATION, 1, |grid: &mut Grid<Radiation, 2>| grid.stencil(Radiation::ENERGY, radiate(0.1)))
}
