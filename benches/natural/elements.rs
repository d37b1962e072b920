//! Kernels that change each element alone.

use crate::harness::{Bench, Case, State, between};
use corpuscle::{Aggregate, Random, Result, Vec3, VecN, Vector, helper, kernel};
use serde::Serialize;
use std::array::from_fn;

const SPECIES: usize = 12;

#[derive(Aggregate, Clone, Copy)]
struct Reaction {
    reactants: [usize; 2],
    product: usize,
    rate: f64,
}

const REACTIONS: [Reaction; 20] = {
    let mut reactions = [Reaction { reactants: [0; 2], product: 0, rate: 0.0 }; 20];
    let mut r = 0;
    while r < reactions.len() {
        let reactants = [r % SPECIES, (5 * r + 1) % SPECIES];
        reactions[r] = Reaction { reactants, product: (7 * r + 3) % SPECIES, rate: 1.0 / (r + 1) as f64 };
        r += 1;
    }
    reactions
};

#[derive(Aggregate, Serialize)]
struct Mixture {
    amounts: VecN<f64, SPECIES>,
}

#[helper]
impl State for Mixture {
    fn start(random: &mut Random) -> Self {
        Self { amounts: VecN(between(random, 0.0, 1.0)) }
    }
}

#[helper]
fn production(amounts: VecN<f64, SPECIES>) -> VecN<f64, SPECIES> {
    let mut change = VecN([0.0; SPECIES]);
    for reaction in REACTIONS {
        let speed = reaction.rate * amounts[reaction.reactants[0]] * amounts[reaction.reactants[1]];
        for species in reaction.reactants {
            change[species] -= speed;
        }
        change[reaction.product] += 2.0 * speed;
    }
    change
}

#[kernel]
fn react(mixture: &mut Mixture, dt: f64, substeps: u32) {
    for _ in 0..substeps {
        let midpoint = mixture.amounts + production(mixture.amounts) * (0.5 * dt);
        mixture.amounts += production(midpoint) * dt;
    }
}

const NETWORK: Case = Case {
    name: "reaction network",
    side: 200,
    bytes: 192,
    operations: 2300,
    twin: r#"
__device__ __forceinline__ void advance(const double* from, const double* at, double* to, double dt) {
    double change[12] = {};
    UNROLL for (int r = 0; r < 20; ++r) {
        double speed = 1. / (r + 1) * at[r % 12] * at[(5 * r + 1) % 12];
        change[r % 12] -= speed;
        change[(5 * r + 1) % 12] -= speed;
        change[(7 * r + 3) % 12] += 2 * speed;
    }
    UNROLL for (int s = 0; s < 12; ++s) to[s] = from[s] + change[s] * dt;
}
extern "C" __global__ void twin(View<1> v) {
    THREAD(v.len);
    double y[12], midpoint[12];
    UNROLL for (int s = 0; s < 12; ++s) y[s] = v.at<double>(0, i, s);
    for (int step = 0; step < 8; ++step) { advance(y, y, midpoint, 0.005); advance(y, midpoint, y, 0.01); }
    UNROLL for (int s = 0; s < 12; ++s) v.at<double>(0, i, s) = y[s];
}"#,
};

#[derive(Aggregate, Serialize)]
struct MaterialPoint {
    deformation: [[f32; 3]; 3],
    stress: [[f32; 3]; 3],
}

#[helper]
impl State for MaterialPoint {
    fn start(random: &mut Random) -> Self {
        let [a, b, c, d] = between::<f32, 4>(random, -0.2, 0.2);
        Self { deformation: [[1.0 + a, b, c], [d, 1.0 + b, a], [c, a, 1.0 + d]], stress: [[0.0; 3]; 3] }
    }
}

#[kernel]
fn neo_hookean(point: &mut MaterialPoint, shear: f32, bulk: f32) {
    let f = point.deformation;
    let volume = VecN(f[0]).dot(VecN(f[1]).cross(VecN(f[2])));
    for i in 0..3 {
        for j in 0..3 {
            let mut stretch = 0.0;
            for k in 0..3 {
                stretch += f[i][k] * f[j][k];
            }
            point.stress[i][j] = shear * stretch + if i == j { bulk * volume.ln() - shear } else { 0.0 };
        }
    }
}

const MPM: Case = Case {
    name: "MPM stress, f32",
    side: 256,
    bytes: 72,
    operations: 50,
    twin: r#"
extern "C" __global__ void twin(View<2> v) {
    THREAD(v.len);
    float f[9];
    UNROLL for (int k = 0; k < 9; ++k) f[k] = v.at<float>(0, i, k);
    float volume = f[0] * (f[4] * f[8] - f[5] * f[7]) + f[1] * (f[5] * f[6] - f[3] * f[8]) + f[2] * (f[3] * f[7] - f[4] * f[6]);
    UNROLL for (int r = 0; r < 9; r += 3) UNROLL for (int c = 0; c < 9; c += 3) v.at<float>(1, i, r + c / 3) =
        f[r] * f[c] + f[r + 1] * f[c + 1] + f[r + 2] * f[c + 2] + (r == c ? 2 * logf(volume) - 1 : 0);
}"#,
};

#[derive(Aggregate, Serialize)]
struct Neuron {
    voltage: f64,
    gates: [f64; 3],
}

#[helper]
impl State for Neuron {
    fn start(random: &mut Random) -> Self {
        Self { voltage: -70.0 + 10.0 * random.uniform(), gates: between(random, 0.1, 0.5) }
    }
}

#[kernel]
fn hodgkin_huxley(neuron: &mut Neuron, dt: f64) {
    let v = neuron.voltage;
    let opening = [
        0.1 * (v + 40.0) / (1.0 - (-0.1 * (v + 40.0)).exp()),
        0.07 * (-0.05 * (v + 65.0)).exp(),
        0.01 * (v + 55.0) / (1.0 - (-0.1 * (v + 55.0)).exp()),
    ];
    let closing = [
        4.0 * (-0.0556 * (v + 65.0)).exp(),
        1.0 / (1.0 + (-0.1 * (v + 35.0)).exp()),
        0.125 * (-0.0125 * (v + 65.0)).exp(),
    ];
    for k in 0..3 {
        neuron.gates[k] += dt * (opening[k] * (1.0 - neuron.gates[k]) - closing[k] * neuron.gates[k]);
    }
    let [m, h, n] = neuron.gates;
    neuron.voltage -= dt * (120.0 * m.powi(3) * h * (v - 50.0) + 36.0 * n.powi(4) * (v + 77.0) + 0.3 * (v + 54.4));
}

const NEURON: Case = Case {
    name: "Hodgkin-Huxley neurons",
    side: 256,
    bytes: 64,
    operations: 200,
    twin: r#"
extern "C" __global__ void twin(View<2> v) {
    THREAD(v.len);
    double u = v.at<double>(0, i), g[3];
    double opening[] = {0.1 * (u + 40) / (1 - exp(-0.1 * (u + 40))), 0.07 * exp(-0.05 * (u + 65)),
                        0.01 * (u + 55) / (1 - exp(-0.1 * (u + 55)))};
    double closing[] = {4 * exp(-0.0556 * (u + 65)), 1 / (1 + exp(-0.1 * (u + 35))), 0.125 * exp(-0.0125 * (u + 65))};
    UNROLL for (int k = 0; k < 3; ++k) g[k] = v.at<double>(1, i, k);
    UNROLL for (int k = 0; k < 3; ++k) v.at<double>(1, i, k) = g[k] += 0.01 * (opening[k] * (1 - g[k]) - closing[k] * g[k]);
    double sodium = 120 * g[0] * g[0] * g[0] * g[1], potassium = 36 * g[2] * g[2] * g[2] * g[2];
    v.at<double>(0, i) = u - 0.01 * (sodium * (u - 50) + potassium * (u + 77) + 0.3 * (u + 54.4));
}"#,
};

#[derive(Aggregate, Serialize)]
struct Orbit {
    mean_anomaly: f64,
    eccentricity: f64,
    x: f64,
}

#[helper]
impl State for Orbit {
    fn start(random: &mut Random) -> Self {
        Self { mean_anomaly: 6.0 * random.uniform(), eccentricity: 0.6 * random.uniform(), x: 0.0 }
    }
}

#[kernel]
fn solve_kepler(orbit: &mut Orbit) {
    let mut anomaly = orbit.mean_anomaly;
    loop {
        let miss = anomaly - orbit.eccentricity * anomaly.sin() - orbit.mean_anomaly;
        if miss.abs() < 1e-12 {
            break;
        }
        anomaly -= miss / (1.0 - orbit.eccentricity * anomaly.cos());
    }
    orbit.x = anomaly.cos() - orbit.eccentricity;
}

const KEPLER: Case = Case {
    name: "Kepler's equation",
    side: 256,
    bytes: 24,
    operations: 350,
    twin: r#"
extern "C" __global__ void twin(View<3> v) {
    THREAD(v.len);
    double mean = v.at<double>(0, i), e = v.at<double>(1, i), anomaly = mean, miss;
    while (fabs(miss = anomaly - e * sin(anomaly) - mean) >= 1e-12) anomaly -= miss / (1 - e * cos(anomaly));
    v.at<double>(2, i) = cos(anomaly) - e;
}"#,
};

const DEGREE: usize = 8;

#[derive(Aggregate, Serialize)]
struct Satellite {
    sine: f64,
    potential: f64,
}

#[helper]
impl State for Satellite {
    fn start(random: &mut Random) -> Self {
        Self { sine: random.uniform(), potential: 0.0 }
    }
}

/// Sums associated Legendre functions, from a triangle of them.
#[kernel]
fn geopotential(satellite: &mut Satellite, coefficients: &[[f64; DEGREE + 1]; DEGREE + 1]) {
    let x = satellite.sine;
    let mut p = [[0.0; DEGREE + 1]; DEGREE + 1];
    p[0][0] = 1.0;
    satellite.potential = 0.0;
    for l in 1..=DEGREE {
        p[l][l] = -((2 * l - 1) as f64) * (1.0 - x * x).sqrt() * p[l - 1][l - 1];
        for m in 0..l {
            let before = if l >= 2 { p[l - 2][m] } else { 0.0 };
            p[l][m] = ((2 * l - 1) as f64 * x * p[l - 1][m] - (l + m - 1) as f64 * before) * (1.0 / (l - m) as f64);
        }
        for m in 0..=l {
            satellite.potential += coefficients[l][m] * p[l][m];
        }
    }
}

const LEGENDRE: Case = Case {
    name: "spherical harmonics",
    side: 256,
    bytes: 16,
    operations: 280,
    twin: r#"
extern "C" __global__ void twin(View<2> v) {
    THREAD(v.len);
    double x = v.at<double>(0, i), p[9][9] = {{1}}, sum = 0;
    UNROLL for (int l = 1; l <= 8; ++l) {
        p[l][l] = -(2 * l - 1) * sqrt(1 - x * x) * p[l - 1][l - 1];
        UNROLL for (int m = 0; m < l; ++m)
            p[l][m] = ((2 * l - 1) * x * p[l - 1][m] - (l + m - 1) * (l >= 2 ? p[l - 2][m] : 0)) * (1. / (l - m));
        UNROLL for (int m = 0; m <= l; ++m) sum += 1. / (1 + l + m) * p[l][m];
    }
    v.at<double>(1, i) = sum;
}"#,
};

const LEVELS: usize = 32;

#[derive(Aggregate, Serialize)]
struct AirColumn {
    temperature: [f32; LEVELS],
    mixing: f32,
}

#[helper]
impl State for AirColumn {
    fn start(random: &mut Random) -> Self {
        Self { temperature: between(random, 0.0, 1.0), mixing: random.uniform() as f32 }
    }
}

/// Implicit diffusion, by the Thomas algorithm.
#[kernel]
fn mix_column(column: &mut AirColumn) {
    let k = column.mixing;
    let mut upper = [0.0; LEVELS];
    upper[0] = k / (1.0 + k);
    column.temperature[0] /= 1.0 + k;
    for level in 1..LEVELS {
        let scale = 1.0 / (1.0 + 2.0 * k - k * upper[level - 1]);
        upper[level] = k * scale;
        column.temperature[level] = (column.temperature[level] + k * column.temperature[level - 1]) * scale;
    }
    for level in (0..LEVELS - 1).rev() {
        column.temperature[level] += upper[level] * column.temperature[level + 1];
    }
}

const THOMAS: Case = Case {
    name: "tridiagonal columns, f32",
    side: 200,
    bytes: 260,
    operations: 250,
    twin: r#"
extern "C" __global__ void twin(View<2> v) {
    THREAD(v.len);
    float k = v.at<float>(1, i), t[32], upper[32] = {k / (1 + k)};
    UNROLL for (int l = 0; l < 32; ++l) t[l] = v.at<float>(0, i, l);
    t[0] /= 1 + k;
    UNROLL for (int l = 1; l < 32; ++l) {
        float scale = 1 / (1 + 2 * k - k * upper[l - 1]);
        upper[l] = k * scale;
        t[l] = (t[l] + k * t[l - 1]) * scale;
    }
    UNROLL for (int l = 30; l >= 0; --l) t[l] += upper[l] * t[l + 1];
    UNROLL for (int l = 0; l < 32; ++l) v.at<float>(0, i, l) = t[l];
}"#,
};

const NODES: usize = 20;

#[derive(Aggregate, Serialize)]
struct Tetrahedron {
    values: [f64; NODES],
}

#[helper]
impl State for Tetrahedron {
    fn start(random: &mut Random) -> Self {
        Self { values: between(random, -1.0, 1.0) }
    }
}

/// A step within each element of a discontinuous Galerkin scheme.
#[kernel]
fn differentiate(element: &mut Tetrahedron, matrix: &[[f64; NODES]; NODES]) {
    let old = element.values;
    for row in 0..NODES {
        let mut sum = 0.0;
        for column in 0..NODES {
            sum += matrix[row][column] * old[column];
        }
        element.values[row] = sum;
    }
}

const GALERKIN: Case = Case {
    name: "Galerkin elements",
    side: 200,
    bytes: 320,
    operations: 800,
    twin: r#"
extern "C" __global__ void twin(View<1> v) {
    THREAD(v.len);
    double old[20];
    UNROLL for (int c = 0; c < 20; ++c) old[c] = v.at<double>(0, i, c);
    UNROLL for (int r = 0; r < 20; ++r) {
        double sum = 0;
        UNROLL for (int c = 0; c < 20; ++c) sum += 0.5 / (1 + r + c) * old[c];
        v.at<double>(0, i, r) = sum;
    }
}"#,
};

#[derive(Aggregate, Serialize)]
struct Track {
    covariance: [[f32; 5]; 5],
    length: f32,
}

#[helper]
impl State for Track {
    fn start(random: &mut Random) -> Self {
        let row = between(random, 0.0, 1.0);
        Self { covariance: [row; 5], length: 0.001 * random.uniform() as f32 }
    }
}

/// The prediction of a Kalman filter: J C J^T.
#[kernel]
fn transport(track: &mut Track) {
    let mut jacobian = [[0.0; 5]; 5];
    for i in 0..5 {
        for j in i..5 {
            jacobian[i][j] = if i == j { 1.0 } else { track.length };
        }
    }
    for _ in 0..2 {
        let old = track.covariance;
        for i in 0..5 {
            for j in 0..5 {
                track.covariance[j][i] = 0.0;
                for k in 0..5 {
                    track.covariance[j][i] += jacobian[i][k] * old[k][j];
                }
            }
        }
    }
}

const KALMAN: Case = Case {
    name: "Kalman filter, f32",
    side: 200,
    bytes: 204,
    operations: 250,
    twin: r#"
extern "C" __global__ void twin(View<2> v) {
    THREAD(v.len);
    float length = v.at<float>(1, i), c[3][25] = {};
    UNROLL for (int k = 0; k < 25; ++k) c[0][k] = v.at<float>(0, i, k);
    UNROLL for (int pass = 0; pass < 2; ++pass) UNROLL for (int r = 0; r < 5; ++r)
        UNROLL for (int j = 0; j < 5; ++j) UNROLL for (int k = r; k < 5; ++k)
            c[pass + 1][5 * j + r] += (k == r ? 1 : length) * c[pass][5 * k + j];
    UNROLL for (int k = 0; k < 25; ++k) v.at<float>(0, i, k) = c[2][k];
}"#,
};

#[derive(Aggregate, Serialize)]
struct Parcel {
    species: u32,
    temperature: f64,
    enthalpy: f64,
}

#[helper]
impl State for Parcel {
    fn start(random: &mut Random) -> Self {
        Self { species: (random.bits() % 16) as u32, temperature: 2.0 * random.uniform(), enthalpy: 0.0 }
    }
}

/// Each species has a polynomial for low temperatures, and one for high.
#[kernel]
fn find_enthalpy(parcel: &mut Parcel, polynomials: [[[f64; 7]; 2]; 16]) {
    let coefficients = polynomials[parcel.species as usize][(parcel.temperature > 1.0) as usize];
    parcel.enthalpy = 0.0;
    for power in (0..7).rev() {
        parcel.enthalpy = parcel.enthalpy * parcel.temperature + coefficients[power];
    }
}

const ENTHALPY: Case = Case {
    name: "polynomials by species",
    side: 400,
    bytes: 20,
    operations: 14,
    twin: r#"
struct Table {
    double c[32][7] = {};
    constexpr Table() { for (int k = 0; k < 224; ++k) c[k / 7][k % 7] = 1. / (1 + k); }
};
__device__ const Table table;
extern "C" __global__ void twin(View<3> v) {
    THREAD(v.len);
    double t = v.at<double>(1, i), sum = 0;
    const double* c = table.c[2 * v.at<u32>(0, i) + (t > 1)];
    UNROLL for (int k = 6; k >= 0; --k) sum = sum * t + c[k];
    v.at<double>(2, i) = sum;
}"#,
};

#[derive(Aggregate, Serialize)]
struct Photon {
    x: Vec3,
    direction: Vec3,
}

#[helper]
impl State for Photon {
    fn start(random: &mut Random) -> Self {
        Self { x: VecN(between(random, 0.0, 1.0)), direction: VecN(between(random, -1.0, 1.0)) }
    }
}

/// Flies to the nearest face of the unit cube, and is reflected there.
#[kernel]
fn reflect(photon: &mut Photon) {
    let mut nearest = 0;
    let mut time = f64::INFINITY;
    for axis in 0..3 {
        let face = if photon.direction[axis] > 0.0 { 1.0 } else { 0.0 };
        let to_face = (face - photon.x[axis]) / photon.direction[axis];
        if to_face < time {
            time = to_face;
            nearest = axis;
        }
    }
    photon.x += photon.direction * time;
    photon.direction[nearest] = -photon.direction[nearest];
}

const PHOTONS: Case = Case {
    name: "photons in a box",
    side: 256,
    bytes: 96,
    operations: 50,
    twin: r#"
extern "C" __global__ void twin(View<2> v) {
    THREAD(v.len);
    double x[3], d[3], time = 1e300;
    int nearest = 0;
    UNROLL for (int a = 0; a < 3; ++a) {
        x[a] = v.at<double>(0, i, a);
        d[a] = v.at<double>(1, i, a);
        if (double t = ((d[a] > 0) - x[a]) / d[a]; t < time) { time = t; nearest = a; }
    }
    UNROLL for (int a = 0; a < 3; ++a) {
        v.at<double>(0, i, a) = x[a] + d[a] * time;
        v.at<double>(1, i, a) = a == nearest ? -d[a] : d[a];
    }
}"#,
};

fn hilbert<const N: usize>(factor: f64) -> [[f64; N]; N] {
    from_fn(|row| from_fn(|column| factor / (1 + row + column) as f64))
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    bench.on_vector(&NETWORK, |all: &mut Vector<Mixture>| all.for_each(react(0.01, 8)))?;
    bench.on_vector(&MPM, |all: &mut Vector<MaterialPoint>| all.for_each(neo_hookean(1.0, 2.0)))?;
    bench.on_vector(&NEURON, |all: &mut Vector<Neuron>| all.for_each(hodgkin_huxley(0.01)))?;
    bench.on_vector(&KEPLER, |all: &mut Vector<Orbit>| all.for_each(solve_kepler()))?;
    bench.on_vector(&LEGENDRE, |all: &mut Vector<Satellite>| all.for_each(geopotential(&hilbert(1.0))))?;
    bench.on_vector(&THOMAS, |all: &mut Vector<AirColumn>| all.for_each(mix_column()))?;
    bench.on_vector(&GALERKIN, |all: &mut Vector<Tetrahedron>| all.for_each(differentiate(&hilbert(0.5))))?;
    bench.on_vector(&KALMAN, |all: &mut Vector<Track>| all.for_each(transport()))?;
    let polynomials = from_fn(|species| from_fn(|range| from_fn(|k| 1.0 / (1 + 14 * species + 7 * range + k) as f64)));
    bench.on_vector(&ENTHALPY, |all: &mut Vector<Parcel>| all.for_each(find_enthalpy(polynomials)))?;
    bench.on_vector(&PHOTONS, |all: &mut Vector<Photon>| all.for_each(reflect()))
}
