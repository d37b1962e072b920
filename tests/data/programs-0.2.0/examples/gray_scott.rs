//! Gray and Scott's reaction and diffusion in a periodic cube.
//!
//! The chemical u is fed in, v turns it into more v, and v is drained. Both diffuse, and spots and stripes form:
//!
//! ```text
//! du/dt = DIFFUSION_U lap(u) - u v^2 + FEED (1 - u)
//! dv/dt = DIFFUSION_V lap(v) + u v^2 - (FEED + KILL) v
//! ```

use corpuscle::cli::{self, Options, Report};
use corpuscle::{All, Context, Digest, Domain, Grid, Max, Mesh, Point, Result, Stencil, Vec2, Writer, kernel};

#[derive(clap::Parser)]
struct Arguments {
    /// The points along each axis
    #[arg(long, default_value_t = 64)]
    n: usize,
    /// The time steps to take
    #[arg(long, default_value_t = 200)]
    steps: u64,
    /// Where the final state goes
    #[arg(long, value_name = "FILE.pvti")]
    output: Option<std::path::PathBuf>,
    #[command(flatten)]
    options: Options,
}

const DIFFUSION_U: f64 = 2e-5;
const DIFFUSION_V: f64 = 1e-5;
const FEED: f64 = 0.014;
const KILL: f64 = 0.053;
const BOX_SIDE: f64 = 2.5;
/// The reaction starts in a cube between these fractions of the box's side.
const SEED_FROM: f64 = 0.62;
const SEED_TO: f64 = 0.74;

#[derive(corpuscle::Aggregate)]
struct Cell {
    u: f64,
    v: f64,
}

#[kernel]
fn seed(cell: &mut Cell, #[index] point: Point<3>, first: i64, last: i64) {
    let [i, j, k] = point.index;
    let is_in_seed = first <= i.min(j).min(k) && i.max(j).max(k) <= last;
    *cell = if is_in_seed { Cell { u: 0.5, v: 0.25 } } else { Cell { u: 1.0, v: 0.0 } };
}

/// A forward Euler step with the seven-point Laplacian. `old` has the values from before the step.
#[kernel]
fn react(cell: &mut Cell, #[near] old: Stencil<Cell, 3>, dt: f64, per_dx2: f64) {
    let Cell { u, v } = old.get([0; 3]);
    let mut differences = Vec2::new(u, v) * -6.0;
    for axis in 0..3 {
        let below = old.along(axis, -1);
        let above = old.along(axis, 1);
        differences += Vec2::new(below.u + above.u, below.v + above.v);
    }
    cell.u = u + dt * (DIFFUSION_U * per_dx2 * differences[0] - u * v * v + FEED * (1.0 - u));
    cell.v = v + dt * (DIFFUSION_V * per_dx2 * differences[1] + u * v * v - (FEED + KILL) * v);
}

/// Gives the sums of u and v, the largest v and a hash of the state.
#[kernel]
fn measure(cell: &Cell, #[id] id: u64) -> (f64, f64, Max<f64>, Digest) {
    (cell.u, cell.v, Max(cell.v), Digest::of(id).with([cell.u, cell.v]))
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let mut grid = Grid::new(context, Mesh::new(Domain::periodic([0.0; 3], [BOX_SIDE; 3]), [arguments.n; 3]))?;
    let output = arguments.output.as_ref().map(Writer::new);
    if let Some(output) = &output {
        // A file that cannot be written should stop the run before it starts.
        output.check(&mut grid)?;
    }
    let n = arguments.n as f64;
    grid.for_each(seed((SEED_FROM * n) as i64, (SEED_TO * n) as i64))?;

    // To stay stable on a grid finer than 128 points, the time step shrinks with the square of the spacing dx.
    let dt = (128.0 / n).powi(2).min(1.0);
    let per_dx2 = (n / BOX_SIDE).powi(2);
    let seconds_per_step = report.timed(context, arguments.steps, |_| grid.stencil(All, react(dt, per_dx2)))?;

    if let Some(output) = &output {
        output.write(&mut grid)?;
    }
    let (sum_u, sum_v, Max(max_v), hash) = grid.reduce(measure())?;
    report.summary(&serde_json::json!({
        "sum_u": sum_u,
        "sum_v": sum_v,
        "max_v": max_v,
        "cell_updates_per_second": n.powi(3) / seconds_per_step,
        "state_hash": hash.to_string(),
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
