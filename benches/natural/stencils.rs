//! Stencils of one number.

use crate::harness::{Bench, Case, State};
use corpuscle::{Aggregate, Grid, Random, Result, Stencil, helper, kernel};
use serde::Serialize;

#[derive(Aggregate, Serialize)]
struct Heat {
    u: f64,
}

#[helper]
impl State for Heat {
    fn start(random: &mut Random) -> Self {
        Self { u: random.uniform() }
    }
}

#[kernel]
fn seven_points(point: &mut Heat, #[near] old: Stencil<f64, 3>, rate: f64) {
    let mut sum = -6.0 * old.get([0, 0, 0]);
    for axis in 0..3 {
        sum += old.along(axis, -1) + old.along(axis, 1);
    }
    point.u = old.get([0, 0, 0]) + rate * sum;
}

const SEVEN: Case = Case {
    name: "7 points on 64^3",
    side: 64,
    bytes: 16,
    operations: 9,
    twin: r#"
extern "C" __global__ void twin(View<1> old, View<1> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    double sum = -6 * old.at<double>(0, i);
    UNROLL for (int a = 0; a < 3; ++a) sum += old.at<double>(0, p.along(a, -1)) + old.at<double>(0, p.along(a, 1));
    now.at<double>(0, i) = old.at<double>(0, i) + 0.1 * sum;
}"#,
};

/// By the number of axes along which the offset is not 0.
const SMOOTHING: [f64; 4] = [0.125, 0.0625, 0.03125, 0.015625];

#[kernel]
fn smooth(point: &mut Heat, #[near] old: Stencil<f64, 3>) {
    let mut sum = 0.0;
    for z in -1..=1_i64 {
        for y in -1..=1_i64 {
            for x in -1..=1_i64 {
                sum += SMOOTHING[(x.abs() + y.abs() + z.abs()) as usize] * old.get([x, y, z]);
            }
        }
    }
    point.u = sum;
}

const SMOOTH: Case = Case {
    name: "27 points",
    side: 512,
    bytes: 16,
    operations: 54,
    twin: r#"
extern "C" __global__ void twin(View<1> old, View<1> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    const double w[] = {0.125, 0.0625, 0.03125, 0.015625};
    double sum = 0;
    UNROLL for (int z = -1; z < 2; ++z) UNROLL for (int y = -1; y < 2; ++y) UNROLL for (int x = -1; x < 2; ++x)
        sum += w[x * x + y * y + z * z] * old.at<double>(0, p(x, y, z));
    now.at<double>(0, i) = sum;
}"#,
};

#[derive(Aggregate, Serialize)]
struct Wave {
    u: f32,
    earlier: f32,
    courant_squared: f32,
}

#[helper]
impl State for Wave {
    fn start(random: &mut Random) -> Self {
        let u = random.uniform() as f32;
        Self { u, earlier: u, courant_squared: 0.05 + 0.05 * random.uniform() as f32 }
    }
}

const EIGHTH_ORDER: [f32; 5] = [-205.0 / 72.0, 1.6, -0.2, 8.0 / 315.0, -1.0 / 560.0];

#[kernel]
fn propagate(point: &mut Wave, #[near] u: Stencil<f32, 3>) {
    let centre = u.get([0, 0, 0]);
    let mut laplacian = 3.0 * EIGHTH_ORDER[0] * centre;
    for axis in 0..3 {
        for k in 1..=4 {
            laplacian += EIGHTH_ORDER[k] * (u.along(axis, k as i64) + u.along(axis, -(k as i64)));
        }
    }
    point.u = 2.0 * centre - point.earlier + point.courant_squared * laplacian;
    point.earlier = centre;
}

const WAVE: Case = Case {
    name: "8th-order wave, f32",
    side: 512,
    bytes: 20,
    operations: 21,
    twin: r#"
extern "C" __global__ void twin(View<3> old, View<3> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    const float c[] = {-205.f / 72, 1.6f, -0.2f, 8.f / 315, -1.f / 560};
    float centre = old.at<float>(0, i), sum = 3 * c[0] * centre;
    UNROLL for (int a = 0; a < 3; ++a) UNROLL for (int k = 1; k <= 4; ++k)
        sum += c[k] * (old.at<float>(0, p.along(a, k)) + old.at<float>(0, p.along(a, -k)));
    now.at<float>(0, i) = 2 * centre - old.at<float>(1, i) + old.at<float>(2, i) * sum;
    now.at<float>(1, i) = centre;
}"#,
};

#[derive(Aggregate, Serialize)]
struct Pixel {
    value: f32,
}

#[helper]
impl State for Pixel {
    fn start(random: &mut Random) -> Self {
        Self { value: random.uniform() as f32 }
    }
}

#[kernel]
fn median(pixel: &mut Pixel, #[near] old: Stencil<f32, 2>) {
    let mut window = [0.0; 9];
    let mut count = 0;
    for y in -1..=1 {
        for x in -1..=1 {
            window[count] = old.get([x, y]);
            count += 1;
        }
    }
    for pass in 0..5 {
        for k in 0..8 - pass {
            if window[k] > window[k + 1] {
                let larger = window[k];
                window[k] = window[k + 1];
                window[k + 1] = larger;
            }
        }
    }
    pixel.value = window[4];
}

const MEDIAN: Case = Case {
    name: "median filter, f32",
    side: 8192,
    bytes: 8,
    operations: 45,
    twin: r#"
extern "C" __global__ void twin(View<1> old, View<1> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    float w[9];
    UNROLL for (int k = 0; k < 9; ++k) w[k] = old.at<float>(0, p(k % 3 - 1, k / 3 - 1));
    UNROLL for (int pass = 0; pass < 5; ++pass) UNROLL for (int k = 0; k < 8 - pass; ++k)
        if (w[k] > w[k + 1]) { float larger = w[k]; w[k] = w[k + 1]; w[k + 1] = larger; }
    now.at<float>(0, i) = w[4];
}"#,
};

#[derive(Aggregate, Serialize)]
struct Life {
    alive: u8,
}

#[helper]
impl State for Life {
    fn start(random: &mut Random) -> Self {
        Self { alive: (random.bits() % 2) as u8 }
    }
}

const MOORE: [[i64; 2]; 8] = [[-1, -1], [0, -1], [1, -1], [-1, 0], [1, 0], [-1, 1], [0, 1], [1, 1]];

#[kernel]
fn live(cell: &mut Life, #[near] old: Stencil<u8, 2>) {
    let mut neighbors = 0;
    for offset in MOORE {
        neighbors += old.get(offset);
    }
    cell.alive = match (old.get([0, 0]), neighbors) {
        (1, 2) | (_, 3) => 1,
        _ => 0,
    };
}

const LIFE: Case = Case {
    name: "game of life, u8",
    side: 8192,
    bytes: 2,
    operations: 6,
    twin: r#"
extern "C" __global__ void twin(View<1> old, View<1> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    int sum = 0;
    UNROLL for (int k = 0; k < 9; ++k) if (k != 4) sum += old.at<u8>(0, p(k % 3 - 1, k / 3 - 1));
    now.at<u8>(0, i) = sum == 3 || sum == 2 && old.at<u8>(0, i);
}"#,
};

#[derive(Aggregate, Serialize)]
struct Front {
    arrival: f64,
    slowness: f64,
}

#[helper]
impl State for Front {
    fn start(random: &mut Random) -> Self {
        Self { arrival: 10.0 * random.uniform(), slowness: 1.0 + random.uniform() }
    }
}

/// Godunov's update of the eikonal equation, which takes the upwind axes in the order of their times.
#[kernel]
fn advance_front(point: &mut Front, #[near] time: Stencil<f64, 3>) {
    let mut upwind = [0.0; 3];
    for axis in 0..3 {
        let earliest = time.along(axis, -1).min(time.along(axis, 1));
        let mut place = axis;
        while place > 0 && upwind[place - 1] > earliest {
            upwind[place] = upwind[place - 1];
            place -= 1;
        }
        upwind[place] = earliest;
    }
    let mut arrival = time.get([0, 0, 0]);
    let mut sum = 0.0;
    let mut squares = -point.slowness * point.slowness;
    for k in 0..3 {
        if upwind[k] >= arrival {
            break;
        }
        sum += upwind[k];
        squares += upwind[k] * upwind[k];
        let axes = (k + 1) as f64;
        arrival = arrival.min((sum + (sum * sum - axes * squares).abs().sqrt()) / axes);
    }
    point.arrival = arrival;
}

const EIKONAL: Case = Case {
    name: "eikonal front",
    side: 384,
    bytes: 24,
    operations: 60,
    twin: r#"
extern "C" __global__ void twin(View<2> old, View<2> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    double u[3];
    UNROLL for (int a = 0; a < 3; ++a) u[a] = fmin(old.at<double>(0, p.along(a, -1)), old.at<double>(0, p.along(a, 1)));
    UNROLL for (int k = 0; k < 3; ++k)
        if (double low = u[k % 2 + 1]; low < u[k % 2]) { u[k % 2 + 1] = u[k % 2]; u[k % 2] = low; }
    double t = old.at<double>(0, i), sum = 0, squares = -old.at<double>(1, i) * old.at<double>(1, i);
    UNROLL for (int k = 0; k < 3; ++k) {
        if (u[k] >= t) break;
        sum += u[k];
        squares += u[k] * u[k];
        t = fmin(t, (sum + sqrt(fabs(sum * sum - (k + 1) * squares))) / (k + 1));
    }
    now.at<double>(0, i) = t;
}"#,
};

#[derive(Aggregate, Serialize)]
struct Level {
    distance: f64,
}

#[helper]
impl State for Level {
    fn start(random: &mut Random) -> Self {
        Self { distance: random.uniform() }
    }
}

/// Jiang and Peng's weighted slope of fifth order, from five differences that start upwind.
#[helper]
fn weno(v: [f64; 5]) -> f64 {
    let slopes =
        [2.0 * v[0] - 7.0 * v[1] + 11.0 * v[2], 5.0 * v[2] - v[1] + 2.0 * v[3], 2.0 * v[2] + 5.0 * v[3] - v[4]];
    let tilts = [v[0] - 4.0 * v[1] + 3.0 * v[2], v[1] - v[3], 3.0 * v[2] - 4.0 * v[3] + v[4]];
    let mut sum = 0.0;
    let mut weights = 0.0;
    for k in 0..3 {
        let bend = v[k] - 2.0 * v[k + 1] + v[k + 2];
        let roughness = 1e-6 + 13.0 / 12.0 * bend * bend + 0.25 * tilts[k] * tilts[k];
        let weight = [0.1, 0.6, 0.3][k] / (roughness * roughness);
        sum += weight * slopes[k];
        weights += weight;
    }
    sum / (6.0 * weights)
}

#[kernel]
fn advect(point: &mut Level, #[near] old: Stencil<f64, 3>, courant: [f64; 3]) {
    for axis in 0..3 {
        let mut differences = [0.0; 5];
        for k in 0..5 {
            differences[k] = old.along(axis, k as i64 - 2) - old.along(axis, k as i64 - 3);
        }
        point.distance -= courant[axis] * weno(differences);
    }
}

const LEVEL_SET: Case = Case {
    name: "level set by WENO5",
    side: 384,
    bytes: 16,
    operations: 300,
    twin: r#"
extern "C" __global__ void twin(View<1> old, View<1> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    double distance = old.at<double>(0, i);
    UNROLL for (int a = 0; a < 3; ++a) {
        double v[5], sum = 0, weights = 0;
        UNROLL for (int k = 0; k < 5; ++k) v[k] = old.at<double>(0, p.along(a, k - 2)) - old.at<double>(0, p.along(a, k - 3));
        double slopes[] = {2 * v[0] - 7 * v[1] + 11 * v[2], 5 * v[2] - v[1] + 2 * v[3], 2 * v[2] + 5 * v[3] - v[4]};
        double tilts[] = {v[0] - 4 * v[1] + 3 * v[2], v[1] - v[3], 3 * v[2] - 4 * v[3] + v[4]}, ideal[] = {0.1, 0.6, 0.3};
        UNROLL for (int k = 0; k < 3; ++k) {
            double bend = v[k] - 2 * v[k + 1] + v[k + 2];
            double roughness = 1e-6 + 13. / 12 * bend * bend + 0.25 * tilts[k] * tilts[k];
            double weight = ideal[k] / (roughness * roughness);
            sum += weight * slopes[k];
            weights += weight;
        }
        distance -= 0.05 * (sum / (6 * weights));
    }
    now.at<double>(0, i) = distance;
}"#,
};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.on_grid(&SEVEN, 1, |grid: &mut Grid<Heat, 3>| grid.stencil(Heat::U, seven_points(0.1)))?;
    bench.on_grid(&SMOOTH, 1, |grid: &mut Grid<Heat, 3>| grid.stencil(Heat::U, smooth()))?;
    bench.on_grid(&WAVE, 4, |grid: &mut Grid<Wave, 3>| grid.stencil(Wave::U, propagate()))?;
    bench.on_grid(&MEDIAN, 1, |grid: &mut Grid<Pixel, 2>| grid.stencil(Pixel::VALUE, median()))?;
    bench.on_grid(&LIFE, 1, |grid: &mut Grid<Life, 2>| grid.stencil(Life::ALIVE, live()))?;
    bench.on_grid(&LEVEL_SET, 3, |grid: &mut Grid<Level, 3>| grid.stencil(Level::DISTANCE, advect([0.05; 3])))?;
    bench.on_grid(&EIKONAL, 1, |grid: &mut Grid<Front, 3>| grid.stencil(Front::ARRIVAL, advance_front()))
}
