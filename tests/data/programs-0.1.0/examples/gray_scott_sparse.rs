//! Gray and Scott's reaction and diffusion on a sparse grid, with no flux through the surface of its points.

use corpuscle::{All, Digest, Domain, Max, Merge, Mesh, Point, SparseGrid, Stencil, Vec2, Vec3, Writer};
use corpuscle::{cli, helper, kernel};

#[derive(clap::Parser)]
struct Arguments {
    /// The points along each axis
    #[arg(long, default_value_t = 64)]
    n: usize,
    #[arg(long, default_value_t = 200)]
    steps: u64,
    #[arg(long, default_value = "spheres", value_parser = ["full", "spheres", "shell"])]
    shape: String,
    #[arg(long, value_name = "FILE.pvtp")]
    output: Option<std::path::PathBuf>,
    #[command(flatten)]
    options: cli::Options,
}

#[derive(corpuscle::Aggregate)]
struct Cell {
    u: f64,
    v: f64,
}

const BARE: Cell = Cell { u: 1.0, v: 0.0 };

#[helper]
fn distance_to_diagonal(x: Vec3, from: f64, to: f64) -> f64 {
    (x - Vec3::splat(((x[0] + x[1] + x[2]) / 3.0).clamp(from, to))).norm()
}

/// Three spheres, and a rod through them.
#[kernel]
fn is_in_shape(_: &Cell, #[index] point: Point<3>, is_full: bool) -> bool {
    let mut is_inside = is_full || distance_to_diagonal(point.position, 0.5, 2.0) <= 0.1;
    for centre in [0.5, 1.0, 2.0] {
        is_inside |= distance_to_diagonal(point.position, centre, centre) <= 0.3;
    }
    is_inside
}

/// A line along the axis that a point is farthest out on crosses the shell in at most eight points. The calls take those of
/// a square of lines on each of the six sides.
#[kernel(index)]
fn on_shell(call: usize, n: i64, side: i64) -> (bool, [i64; 3], Cell) {
    let (call, centre, radius) = (call as i64, n as f64 / 2.0, 0.46 * n as f64);
    let (step, face) = (call % 8, call / (8 * side * side));
    let (i, j) = (call / 8 % side + (n - side) / 2, call / (8 * side) % side + (n - side) / 2);
    let (a, b) = ((i as f64 - centre).abs(), (j as f64 - centre).abs());
    let outermost = ((radius + 2.0).powi(2) - a * a - b * b).max(0.0).sqrt();
    let k =
        if face < 3 { (centre + outermost).floor() as i64 - step } else { (centre - outermost).ceil() as i64 + step };
    let c = (k as f64 - centre).abs();
    let is_inside = 0 <= i.min(j).min(k) && i.max(j).max(k) < n && c >= a.max(b);
    let index = [[k, i, j], [i, k, j], [i, j, k]][face as usize % 3];
    (is_inside && ((a * a + b * b + c * c).sqrt() - radius).abs() < 2.0, index, BARE)
}

#[kernel]
fn seed(cell: &mut Cell, #[index] point: Point<3>, first: i64, last: i64) {
    let [i, j, k] = point.index;
    if first <= i.min(j).min(k) && i.max(j).max(k) <= last {
        *cell = Cell { u: 0.5, v: 0.25 };
    }
}

/// A missing neighbour takes the centre's value.
#[helper]
fn neighbor(old: Stencil<Cell, 3>, axis: usize, steps: i64) -> Cell {
    let mut offset = [0; 3];
    offset[axis] = steps;
    let (centre, other) = (old.get([0; 3]), old.get(offset));
    if old.exists(offset) { other } else { centre }
}

#[kernel]
fn react(cell: &mut Cell, #[near] old: Stencil<Cell, 3>, dt: f64, per_area: f64) {
    let Cell { u, v } = old.get([0; 3]);
    let mut sum = Vec2::new(u, v) * -6.0;
    for axis in 0..3 {
        let (below, above) = (neighbor(old, axis, -1), neighbor(old, axis, 1));
        sum += Vec2::new(below.u + above.u, below.v + above.v);
    }
    cell.u = u + dt * (2e-5 * per_area * sum[0] - u * v * v + 0.014 * (1.0 - u));
    cell.v = v + dt * (1e-5 * per_area * sum[1] + u * v * v - (0.014 + 0.053) * v);
}

#[kernel]
fn survey(cell: &Cell, #[id] id: u64) -> (u64, f64, f64, Max<f64>, Digest) {
    (1, cell.u, cell.v, Max(cell.v), Digest::of(id).with([cell.u, cell.v]))
}

fn simulate(context: &corpuscle::Context, arguments: &Arguments, report: &mut cli::Report) -> corpuscle::Result<()> {
    let mut grid = SparseGrid::new(context, Mesh::new(Domain::periodic([0.0; 3], [2.5; 3]), [arguments.n; 3]), BARE)?;
    let (n, len, output) = (arguments.n as f64, arguments.n as i64, arguments.output.as_ref().map(Writer::new));
    output.iter().try_for_each(|output| output.check(&mut grid))?;
    if arguments.shape == "shell" {
        let side = (2_f64.sqrt() * (0.46 * n + 2.0)) as usize + 4;
        let first_call = |rank: usize| 6 * 8 * side * side * rank / context.ranks();
        grid.insert(
            Merge::Replace,
            first_call(context.rank())..first_call(context.rank() + 1),
            on_shell(len, side as i64),
        )?;
    } else {
        grid.fill([0..len, 0..len, 0..len], is_in_shape(arguments.shape == "full"))?;
    }
    grid.balance(1.1)?;
    grid.for_each(seed((0.62 * n) as i64, (0.74 * n) as i64))?;
    let step = |_| grid.stencil(All, react((128.0 / n).powi(2).min(1.0), (n / 2.5).powi(2)));
    let seconds = report.timed(context, arguments.steps, step)?;
    output.iter().try_for_each(|output| output.write(&mut grid))?;
    let (cells, sum_u, sum_v, Max(max_v), hash) = grid.reduce(survey())?;
    report.summary(&serde_json::json!({
        "sum_u": sum_u, "sum_v": sum_v, "max_v": max_v, "active_cells": cells, "state_hash": hash.to_string(),
        "cell_updates_per_second": cells as f64 / seconds,
        "device_bytes": context.all_reduce(Max(context.usage().peak_device_bytes))?.0,
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
