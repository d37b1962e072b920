//! Gray and Scott's reaction and diffusion in a periodic cube.

use corpuscle::{All, Digest, Domain, Grid, Max, Mesh, Point, Stencil, Vec2, Writer, cli, kernel};

#[derive(clap::Parser)]
struct Arguments {
    /// The points along each axis
    #[arg(long, default_value_t = 64)]
    n: usize,
    #[arg(long, default_value_t = 200)]
    steps: u64,
    #[arg(long, value_name = "FILE.pvti")]
    output: Option<std::path::PathBuf>,
    #[command(flatten)]
    options: cli::Options,
}

#[derive(corpuscle::Aggregate)]
struct Cell {
    u: f64,
    v: f64,
}

#[kernel]
fn seed(cell: &mut Cell, #[index] point: Point<3>, first: i64, last: i64) {
    let [i, j, k] = point.index;
    *cell = if first <= i.min(j).min(k) && i.max(j).max(k) <= last {
        Cell { u: 0.5, v: 0.25 }
    } else {
        Cell { u: 1.0, v: 0.0 }
    };
}

#[kernel]
fn react(cell: &mut Cell, #[near] old: Stencil<Cell, 3>, dt: f64, per_area: f64) {
    let Cell { u, v } = old.get([0; 3]);
    let mut sum = Vec2::new(u, v) * -6.0;
    for axis in 0..3 {
        let (below, above) = (old.along(axis, -1), old.along(axis, 1));
        sum += Vec2::new(below.u + above.u, below.v + above.v);
    }
    cell.u = u + dt * (2e-5 * per_area * sum[0] - u * v * v + 0.014 * (1.0 - u));
    cell.v = v + dt * (1e-5 * per_area * sum[1] + u * v * v - (0.014 + 0.053) * v);
}

#[kernel]
fn survey(cell: &Cell, #[id] id: u64) -> (f64, f64, Max<f64>, Digest) {
    (cell.u, cell.v, Max(cell.v), Digest::of(id).with([cell.u, cell.v]))
}

fn simulate(context: &corpuscle::Context, arguments: &Arguments, report: &mut cli::Report) -> corpuscle::Result<()> {
    let mut grid = Grid::new(context, Mesh::new(Domain::periodic([0.0; 3], [2.5; 3]), [arguments.n; 3]))?;
    let (n, output) = (arguments.n as f64, arguments.output.as_ref().map(Writer::new));
    output.iter().try_for_each(|output| output.check(&mut grid))?;
    grid.for_each(seed((0.62 * n) as i64, (0.74 * n) as i64))?;
    let seconds = report.timed(context, arguments.steps, |_| {
        grid.stencil(All, react((128.0 / n).powi(2).min(1.0), (n / 2.5).powi(2)))
    })?;
    output.iter().try_for_each(|output| output.write(&mut grid))?;
    let (sum_u, sum_v, Max(max_v), hash) = grid.reduce(survey())?;
    let rate = n.powi(3) / seconds;
    report.summary(&serde_json::json!({"sum_u": sum_u, "sum_v": sum_v, "max_v": max_v, "cell_updates_per_second": rate, "state_hash": hash.to_string()}))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
