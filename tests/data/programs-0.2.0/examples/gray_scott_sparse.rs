//! Gray and Scott's reaction and diffusion on a sparse grid, with no flux through the surface of its points.
//!
//! The equations are those of the example `gray_scott`, and with every point present the result has the same bits. The
//! shapes show the two ways to make points: `fill` tests every point of a box, and `insert` adds those that a kernel
//! names, so that a thin shell costs its area and not the volume around it.

use corpuscle::cli::{self, Options, Report};
use corpuscle::{
    All, Context, Digest, Domain, Max, Merge, Mesh, Point, Result, SparseGrid, Stencil, Vec2, Vec3, Writer, helper,
    kernel,
};

#[derive(clap::Parser)]
struct Arguments {
    /// The points along each axis
    #[arg(long, default_value_t = 64)]
    n: usize,
    /// The time steps to take
    #[arg(long, default_value_t = 200)]
    steps: u64,
    /// Which points exist: all, three spheres on a rod, or a thin spherical shell
    #[arg(long, default_value = "spheres")]
    shape: GridShape,
    /// Where the final state goes
    #[arg(long, value_name = "FILE.pvtp")]
    output: Option<std::path::PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum GridShape {
    Full,
    Spheres,
    Shell,
}

const DIFFUSION_U: f64 = 2e-5;
const DIFFUSION_V: f64 = 1e-5;
const FEED: f64 = 0.014;
const KILL: f64 = 0.053;
const BOX_SIDE: f64 = 2.5;
/// The reaction starts in a cube between these fractions of the box's side.
const SEED_FROM: f64 = 0.62;
const SEED_TO: f64 = 0.74;

/// The spheres lie on the box's diagonal, so one coordinate gives a centre. The rod joins the first and the last.
const SPHERE_CENTRES: [f64; 3] = [0.5, 1.0, 2.0];
const SPHERE_RADIUS: f64 = 0.3;
const ROD_RADIUS: f64 = 0.1;

/// The shell's radius is a fraction of the box's side, but its thickness is in grid spacings.
const SHELL_RADIUS: f64 = 0.46;
const SHELL_HALF_THICKNESS: f64 = 2.0;
/// A line along the axis that a point is farthest out on crosses the shell in at most this many points.
const POINTS_PER_LINE: i64 = 8;

/// Balancing moves points if a rank has this many times the mean.
const MAX_IMBALANCE: f64 = 1.1;

#[derive(corpuscle::Aggregate)]
struct Cell {
    u: f64,
    v: f64,
}

const UNREACTED: Cell = Cell { u: 1.0, v: 0.0 };

#[kernel]
fn everywhere(_: &Cell) -> bool {
    true
}

/// The distance to the part of the box's diagonal between two coordinates.
#[helper]
fn distance_to_diagonal(x: Vec3, from: f64, to: f64) -> f64 {
    let nearest = ((x[0] + x[1] + x[2]) / 3.0).clamp(from, to);
    (x - Vec3::splat(nearest)).norm()
}

#[kernel]
fn in_spheres_or_rod(_: &Cell, #[index] point: Point<3>) -> bool {
    let mut is_inside = distance_to_diagonal(point.position, SPHERE_CENTRES[0], SPHERE_CENTRES[2]) <= ROD_RADIUS;
    for centre in SPHERE_CENTRES {
        is_inside |= distance_to_diagonal(point.position, centre, centre) <= SPHERE_RADIUS;
    }
    is_inside
}

/// Gives whether a candidate is on the shell, its index in the grid, and its value.
///
/// The shell is seen from each of the box's six faces, through a square of `side` by `side` grid lines. The candidates
/// are the `POINTS_PER_LINE` points on each line from the shell's outer surface inward.
#[kernel(index)]
fn on_shell(candidate: usize, n: i64, side: i64) -> (bool, [i64; 3], Cell) {
    let candidate = candidate as i64;
    let centre = n as f64 / 2.0;
    let radius = SHELL_RADIUS * n as f64;
    let depth = candidate % POINTS_PER_LINE;
    let face = candidate / (POINTS_PER_LINE * side * side);

    // The indices i and j pick the line, and k runs along it.
    let i = candidate / POINTS_PER_LINE % side + (n - side) / 2;
    let j = candidate / (POINTS_PER_LINE * side) % side + (n - side) / 2;
    let di = (i as f64 - centre).abs();
    let dj = (j as f64 - centre).abs();
    let surface = ((radius + SHELL_HALF_THICKNESS).powi(2) - di * di - dj * dj).max(0.0).sqrt();
    let k = if face < 3 { (centre + surface).floor() as i64 - depth } else { (centre - surface).ceil() as i64 + depth };
    let dk = (k as f64 - centre).abs();

    let is_in_grid = 0 <= i.min(j).min(k) && i.max(j).max(k) < n;
    let is_seen_from_face = dk >= di.max(dj);
    let is_on_shell = ((di * di + dj * dj + dk * dk).sqrt() - radius).abs() < SHELL_HALF_THICKNESS;
    let index = [[k, i, j], [i, k, j], [i, j, k]][face as usize % 3];
    (is_in_grid && is_seen_from_face && is_on_shell, index, UNREACTED)
}

/// Each rank tries an equal share of the candidates, and `insert` sends the points to their owners.
fn insert_shell(context: &Context, grid: &mut SparseGrid<Cell, 3>, n: usize) -> Result<()> {
    // A point that is farthest out along one axis is within a radius over sqrt(2) of the centre along the others.
    let outer_radius = SHELL_RADIUS * n as f64 + SHELL_HALF_THICKNESS;
    let side = (2_f64.sqrt() * outer_radius) as usize + 4;
    let candidates = 6 * side * side * POINTS_PER_LINE as usize;
    let first_of = |rank: usize| candidates * rank / context.ranks();
    let own_candidates = first_of(context.rank())..first_of(context.rank() + 1);
    grid.insert(Merge::Replace, own_candidates, on_shell(n as i64, side as i64))
}

fn make_points(context: &Context, grid: &mut SparseGrid<Cell, 3>, shape: GridShape, n: usize) -> Result<()> {
    let whole_box = [0..n as i64, 0..n as i64, 0..n as i64];
    match shape {
        GridShape::Full => {
            grid.fill(whole_box, everywhere())?;
        }
        GridShape::Spheres => {
            grid.fill(whole_box, in_spheres_or_rod())?;
        }
        GridShape::Shell => insert_shell(context, grid, n)?,
    }
    grid.balance(MAX_IMBALANCE)?;
    Ok(())
}

#[kernel]
fn seed(cell: &mut Cell, #[index] point: Point<3>, first: i64, last: i64) {
    let [i, j, k] = point.index;
    if first <= i.min(j).min(k) && i.max(j).max(k) <= last {
        *cell = Cell { u: 0.5, v: 0.25 };
    }
}

/// A missing neighbour takes the centre's value, so nothing diffuses toward it.
#[helper]
fn neighbor(old: Stencil<Cell, 3>, axis: usize, steps: i64) -> Cell {
    let mut offset = [0; 3];
    offset[axis] = steps;
    let centre = old.get([0; 3]);
    let other = old.get(offset);
    if old.exists(offset) { other } else { centre }
}

/// A forward Euler step with the seven-point Laplacian. `old` has the values from before the step.
#[kernel]
fn react(cell: &mut Cell, #[near] old: Stencil<Cell, 3>, dt: f64, per_dx2: f64) {
    let Cell { u, v } = old.get([0; 3]);
    let mut differences = Vec2::new(u, v) * -6.0;
    for axis in 0..3 {
        let below = neighbor(old, axis, -1);
        let above = neighbor(old, axis, 1);
        differences += Vec2::new(below.u + above.u, below.v + above.v);
    }
    cell.u = u + dt * (DIFFUSION_U * per_dx2 * differences[0] - u * v * v + FEED * (1.0 - u));
    cell.v = v + dt * (DIFFUSION_V * per_dx2 * differences[1] + u * v * v - (FEED + KILL) * v);
}

/// Gives the number of points, the sums of u and v, the largest v and a hash of the state.
#[kernel]
fn measure(cell: &Cell, #[id] id: u64) -> (u64, f64, f64, Max<f64>, Digest) {
    (1, cell.u, cell.v, Max(cell.v), Digest::of(id).with([cell.u, cell.v]))
}

fn simulate(context: &Context, arguments: &Arguments, report: &mut Report) -> Result<()> {
    let mesh = Mesh::new(Domain::periodic([0.0; 3], [BOX_SIDE; 3]), [arguments.n; 3]);
    let mut grid = SparseGrid::new(context, mesh, UNREACTED)?;
    let output = arguments.output.as_ref().map(Writer::new);
    if let Some(output) = &output {
        // A file that cannot be written should stop the run before it starts.
        output.check(&mut grid)?;
    }
    make_points(context, &mut grid, arguments.shape, arguments.n)?;
    let n = arguments.n as f64;
    grid.for_each(seed((SEED_FROM * n) as i64, (SEED_TO * n) as i64))?;

    // To stay stable on a grid finer than 128 points, the time step shrinks with the square of the spacing dx.
    let dt = (128.0 / n).powi(2).min(1.0);
    let per_dx2 = (n / BOX_SIDE).powi(2);
    let seconds_per_step = report.timed(context, arguments.steps, |_| grid.stencil(All, react(dt, per_dx2)))?;

    if let Some(output) = &output {
        output.write(&mut grid)?;
    }
    let (cells, sum_u, sum_v, Max(max_v), hash) = grid.reduce(measure())?;
    let Max(device_bytes) = context.all_reduce(Max(context.usage().peak_device_bytes))?;
    report.summary(&serde_json::json!({
        "sum_u": sum_u,
        "sum_v": sum_v,
        "max_v": max_v,
        "active_cells": cells,
        "state_hash": hash.to_string(),
        "cell_updates_per_second": cells as f64 / seconds_per_step,
        "device_bytes": device_bytes,
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, simulate)
}
