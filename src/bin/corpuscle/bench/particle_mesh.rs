//! Transfers between particles and a grid on a GPU, against plain CUDA whose deposits add floats in any order.

use super::Bench;
use super::published::Card;
use super::table::Baseline;
use corpuscle::{Aggregate, Domain, Grid, Mesh, Particles, Random, Result, Scheme, Vec3, Vector, kernel};

const SIDE: usize = 128;
const PARTICLES_PER_CELL: usize = 16;
const PARTICLES: usize = PARTICLES_PER_CELL * SIDE.pow(3);

/// A scheme, and the milliseconds that plain CUDA takes with it on an H100.
struct Case {
    name: &'static str,
    scheme: Scheme,
    interpolation_ms: f64,
    deposit_ms: f64,
}

const CASES: [Case; 2] = [
    Case { name: "cloud in cell", scheme: Scheme::CloudInCell, interpolation_ms: 1.12, deposit_ms: 4.61 },
    Case { name: "triangular", scheme: Scheme::TriangularCloud, interpolation_ms: 2.78, deposit_ms: 15.0 },
];

#[derive(Aggregate)]
struct Ion {
    #[position]
    x: Vec3,
    current: Vec3,
    /// The electric and the magnetic field.
    fields: [Vec3; 2],
}

#[derive(Aggregate)]
struct Node {
    current: Vec3,
    fields: [Vec3; 2],
}

/// The ions are in the order of their cells, and anywhere within them.
#[kernel]
fn scatter(ion: &mut Ion, #[index] index: usize) {
    let mut random = Random::new(1, index as u64, 0);
    let mut cell = index / PARTICLES_PER_CELL;
    for axis in 0..3 {
        ion.x[axis] = (cell % SIDE) as f64 + random.uniform();
        ion.current[axis] = random.uniform() - 0.5;
        cell /= SIDE;
    }
}

/// Prints millions of particles a second.
fn print(bench: &mut Bench<'_>, case: &str, seconds: f64, plain_ms: f64, target: f64) -> Result<()> {
    let rate = |seconds: f64| PARTICLES as f64 / seconds / 1e6;
    let plain_rate = matches!(bench.card(), Some(Card::H100)).then(|| rate(plain_ms / 1e3));
    bench.print_rate(case, rate(seconds), Baseline { name: "plain CUDA", rate: plain_rate, target })
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let domain = Domain::periodic([0.0; 3], [SIDE as f64; 3]);
    let mut grid = Grid::<Node, 3>::new(bench.context, Mesh::new(domain, [SIDE; 3]).halo(2))?;
    let mut ions = Particles::new(bench.context, domain)?;
    ions.append(&Vector::zeros(bench.context, PARTICLES)?)?;
    ions.for_each(scatter())?;

    for Case { name, scheme, interpolation_ms, deposit_ms } in CASES {
        let seconds = bench.time(|| grid.interpolate(scheme, Node::FIELDS, &mut ions, Ion::FIELDS))?;
        print(bench, &format!("interpolate 6 numbers, {name}, M/s"), seconds, interpolation_ms, 0.8)?;
        let seconds = bench.time(|| grid.deposit(scheme, &mut ions, Ion::CURRENT, Node::CURRENT))?;
        print(bench, &format!("deposit 3 numbers, {name}, M/s"), seconds, deposit_ms, 0.6)?;
    }
    Ok(())
}
