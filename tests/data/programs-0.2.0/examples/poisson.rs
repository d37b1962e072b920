//! Solves `-div(k grad u) = f` on the unit cube, for a solution that is known: `cargo run --release --example poisson`
//!
//! For multigrid, `k` varies from 1 to 10, `u` is fixed on the two x faces, and nothing flows through the others. For the
//! FFT, `k` is 1 and the cube is periodic.

use corpuscle::boundary::{Condition, Face};
use corpuscle::cli::{self, Options, Report};
use corpuscle::solvers::{Multigrid, Poisson};
use corpuscle::{Aggregate, Context, Digest, Domain, Grid, Max, Mesh, Point, Result, Vec3, helper, kernel};
use std::f64::consts::{PI, TAU};
use std::time::Instant;

#[derive(clap::Parser)]
struct Arguments {
    /// The cells along each axis
    #[arg(long, default_value_t = 64)]
    n: usize,
    #[arg(long, default_value = "multigrid")]
    solver: Solver,
    /// The residual at which multigrid stops, over that of a solution of zero
    #[arg(long, default_value_t = 1e-8)]
    tolerance: f64,
    /// Have even a lone rank transform one axis at a time, as several do
    #[arg(long)]
    pencils: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Aggregate, Clone, Copy, PartialEq, clap::ValueEnum)]
enum Solver {
    Fft,
    Multigrid,
}

/// One more comes before these, in which a GPU compiles its kernels.
const TIMED_SOLVES: u32 = 3;

#[derive(Aggregate)]
struct Cell {
    u: f64,
    f: f64,
    k: f64,
}

/// The cell at a place, with the solution that is to be found.
#[helper]
fn exact(solver: Solver, x: Vec3) -> Cell {
    if solver == Solver::Fft {
        let u = (TAU * x[0]).sin() * (TAU * x[1]).sin() * (TAU * x[2]).sin();
        return Cell { u, f: 3.0 * TAU * TAU * u, k: 1.0 };
    }
    let (sin_x, cos_x) = (PI * x[0]).sin_cos();
    let (sin_y, cos_y) = (PI * x[1]).sin_cos();
    let (sin_z, cos_z) = (PI * x[2]).sin_cos();
    let ripple = sin_x * cos_y * cos_z;
    let slope_of_ripple = Vec3::new(cos_x * cos_y * cos_z, -sin_x * sin_y * cos_z, -sin_x * cos_y * sin_z) * PI;
    let k = 5.5 + 4.5 * ripple;
    let slope_of_u = slope_of_ripple + Vec3::new(1.0, 0.0, 0.0);
    Cell { u: x[0] + ripple, f: 3.0 * PI * PI * k * ripple - 4.5 * slope_of_ripple.dot(slope_of_u), k }
}

#[kernel]
fn pose(cell: &mut Cell, #[index] point: Point<3>, solver: Solver) {
    *cell = Cell { u: 0.0, ..exact(solver, point.position) };
}

#[kernel]
fn measure(cell: &Cell, #[index] point: Point<3>, #[id] id: u64, solver: Solver) -> (Max<f64>, Digest) {
    (Max((cell.u - exact(solver, point.position).u).abs()), Digest::of(id).with(cell.u))
}

/// Solves several times from zero. Returns the iterations and the seconds of one.
fn time_solves(
    context: &Context,
    grid: &mut Grid<Cell, 3>,
    solver: Solver,
    mut solve: impl FnMut(&mut Grid<Cell, 3>) -> Result<usize>,
) -> Result<(usize, f64)> {
    let iterations = solve(grid)?;
    let mut seconds = 0.0;
    for _ in 0..TIMED_SOLVES {
        grid.for_each(pose(solver))?;
        context.barrier()?;
        let start = Instant::now();
        solve(grid)?;
        context.barrier()?;
        seconds += start.elapsed().as_secs_f64();
    }
    Ok((iterations, seconds / f64::from(TIMED_SOLVES)))
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let solver = arguments.solver;
    let cube = Domain::open([0.0; 3], [1.0; 3]).with_periodic([solver == Solver::Fft; 3]);
    let mut grid = Grid::new(context, Mesh::new(cube, [arguments.n; 3]).cell_centered())?;
    grid.for_each(pose(solver))?;

    let (iterations, seconds) = if solver == Solver::Fft {
        let poisson = Poisson::periodic().remove_mean();
        let mut poisson = if arguments.pencils { poisson.in_pencils() } else { poisson };
        time_solves(context, &mut grid, solver, |grid| poisson.solve(grid, Cell::F, Cell::U).map(|()| 1))?
    } else {
        grid.set_boundary(Face::Low(0), Cell::U, Condition::Value(0.0))?;
        grid.set_boundary(Face::High(0), Cell::U, Condition::Value(1.0))?;
        let mut multigrid = Multigrid::new(&mut grid, Cell::U)?.tolerance(arguments.tolerance);
        multigrid.set_coefficient(&mut grid, Cell::K)?;
        time_solves(context, &mut grid, solver, |grid| Ok(multigrid.solve(grid, Cell::F, Cell::U)?.iterations))?
    };

    let (Max(max_error), hash) = grid.reduce(measure(solver))?;
    let Max(device_bytes) = context.all_reduce(Max(context.usage().peak_device_bytes))?;
    report.summary(&serde_json::json!({
        "iterations": iterations,
        "max_error": max_error,
        "seconds_per_solve": seconds,
        "device_bytes": device_bytes,
        "state_hash": hash.to_string(),
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
