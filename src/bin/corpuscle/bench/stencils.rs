//! A step of Gray and Scott's equations, halos included, against Kokkos on a GPU and a loop by hand on the CPU.

use super::Bench;
use super::loops::thread_pool;
use super::published::Published;
use super::table::{Baseline, Limit};
use super::timing::gb_per_second;
use corpuscle::{Aggregate, All, Context, Domain, Grid, Mesh, Result, SparseGrid, Stencil, helper, kernel};
use rayon::prelude::*;
use std::time::Instant;

const DT: f64 = 0.06;
/// The diffusion constants, over the square of the grid's spacing.
const DIFFUSION_U: f64 = 0.8;
const DIFFUSION_V: f64 = 0.4;
const FEED: f64 = 0.014;
const FEED_PLUS_KILL: f64 = 0.067;

const GPU_SIDE: usize = 512;
/// Not a power of two, at which the planes of the loop by hand would share their cache sets.
const CPU_SIDE: usize = 248;
/// A step reads one copy of the grid and writes another.
const BYTES_PER_POINT: usize = 2 * size_of::<Cell>();
/// In GB/s.
const KOKKOS_BEST_TILE: Published = Published { h100: 2304.0, h200: 2560.0 };

#[derive(Aggregate, Clone, Copy)]
struct Cell {
    u: f64,
    v: f64,
}

/// A cell after one step. `around` is the sum of its six neighbours.
#[helper]
fn reacted(cell: Cell, around: Cell) -> Cell {
    let Cell { u, v } = cell;
    let reaction = u * v * v;
    Cell {
        u: u + DT * (DIFFUSION_U * (around.u - 6.0 * u) - reaction + FEED * (1.0 - u)),
        v: v + DT * (DIFFUSION_V * (around.v - 6.0 * v) + reaction - FEED_PLUS_KILL * v),
    }
}

#[kernel]
fn seed(cell: &mut Cell, #[id] id: u64) {
    *cell = Cell { u: 0.5 + (id % 7) as f64 / 14.0, v: (id % 5) as f64 / 20.0 };
}

#[kernel]
fn react(cell: &mut Cell, #[near] old: Stencil<Cell, 3>) {
    let mut around = Cell { u: 0.0, v: 0.0 };
    for axis in 0..3 {
        let below = old.along(axis, -1);
        let above = old.along(axis, 1);
        around = Cell { u: around.u + below.u + above.u, v: around.v + below.v + above.v };
    }
    *cell = reacted(old.get([0; 3]), around);
}

fn seeded_cube(context: &Context, side: usize) -> Result<Grid<Cell, 3>> {
    let mut grid = Grid::new(context, Mesh::new(Domain::periodic([0.0; 3], [2.5; 3]), [side; 3]))?;
    grid.for_each(seed())?;
    Ok(grid)
}

fn bandwidth(side: usize, seconds_per_step: f64) -> f64 {
    gb_per_second(BYTES_PER_POINT * side.pow(3), seconds_per_step)
}

/// Times several steps at once, since the wait after a single one would count.
fn bandwidth_on_gpu(bench: &Bench<'_>, mut step: impl FnMut() -> Result<()>) -> Result<f64> {
    const STEPS: usize = 10;
    let seconds = bench.time(|| {
        for _ in 0..STEPS {
            step()?;
        }
        Ok(())
    })?;
    Ok(bandwidth(GPU_SIDE, seconds / STEPS as f64))
}

/// That of a grid of its own, over enough steps for messages to fall into their rhythm.
pub fn dense_bandwidth(context: &Context) -> Result<f64> {
    const STEPS: usize = 100;
    let mut grid = seeded_cube(context, GPU_SIDE)?;
    let mut take_steps = |steps| (0..steps).try_for_each(|_| grid.stencil(All, react())).and_then(|()| context.wait());
    take_steps(2)?;
    let start = Instant::now();
    take_steps(STEPS)?;
    Ok(bandwidth(GPU_SIDE, start.elapsed().as_secs_f64() / STEPS as f64))
}

pub fn on_gpu(bench: &mut Bench<'_>) -> Result<()> {
    let bytes_before = bench.context.usage().device_bytes;
    let mut grid = seeded_cube(bench.context, GPU_SIDE)?;
    let dense_rate = bandwidth_on_gpu(bench, || grid.stencil(All, react()))?;
    let kokkos = bench.published("Kokkos's best tile", KOKKOS_BEST_TILE, 1.1);
    bench.print_rate("Gray-Scott on 512^3, GB/s", dense_rate, kokkos)?;

    let gb_used = (bench.context.usage().device_bytes - bytes_before) as f64 / 1e9;
    let gb_with_halos = (BYTES_PER_POINT * (GPU_SIDE + 2).pow(3)) as f64 / 1e9;
    let limit = Limit { name: "grids, halos and 5%", most: 1.05 * gb_with_halos };
    bench.print_cost("Gray-Scott on 512^3, GB", gb_used, limit)?;

    let mut sparse = SparseGrid::new(bench.context, *grid.mesh(), Cell::zero())?;
    sparse.fill(std::array::from_fn(|_| 0..GPU_SIDE as i64), seed())?;
    let sparse_rate = bandwidth_on_gpu(bench, || sparse.stencil(All, react()))?;
    let dense = Baseline { name: "dense grid", rate: Some(dense_rate), target: 0.75 };
    bench.print_rate("the same on a full sparse grid, GB/s", sparse_rate, dense)
}

pub fn on_cpu(bench: &mut Bench<'_>) -> Result<()> {
    let mut grid = seeded_cube(bench.context, CPU_SIDE)?;
    let pool = thread_pool(bench.context)?;
    let mut old = PlainGrid { u: grid.to_vec(Cell::U)?, v: grid.to_vec(Cell::V)? };
    let mut new = old.clone();
    let mut by_hand = || {
        pool.install(|| step_by_hand(&old, &mut new));
        std::mem::swap(&mut old, &mut new);
        Ok(())
    };
    let seconds = bench.time_in_turns([&mut || grid.stencil(All, react()), &mut by_hand])?;
    let [ours, theirs] = seconds.map(|seconds| bandwidth(CPU_SIDE, seconds));
    let baseline = Baseline { name: "rayon by hand", rate: Some(theirs), target: 0.9 };
    bench.print_rate("Gray-Scott on 248^3, GB/s", ours, baseline)
}

/// The grid of the loop by hand, with x varying fastest and no halo.
#[derive(Clone)]
struct PlainGrid {
    u: Vec<f64>,
    v: Vec<f64>,
}

type Line = [f64; CPU_SIDE];

/// A line of one field along x, and the four lines beside it.
struct LinesAround<'a> {
    centre: &'a Line,
    beside: [&'a Line; 4],
}

impl<'a> LinesAround<'a> {
    #[inline(always)]
    fn new(field: &'a [f64], line: usize) -> Self {
        const N: usize = CPU_SIDE;
        let (lines, _) = field.as_chunks();
        let at = |y: usize, z: usize| &lines[z % N * N + y % N];
        let y = line % N;
        let z = line / N;
        Self { centre: at(y, z), beside: [at(y + N - 1, z), at(y + 1, z), at(y, z + N - 1), at(y, z + 1)] }
    }

    /// The sum of the six neighbours of `x`, of which `left` and `right` are on its own line.
    #[inline(always)]
    fn sum(&self, left: usize, x: usize, right: usize) -> f64 {
        let [a, b, c, d] = self.beside;
        self.centre[left] + self.centre[right] + a[x] + b[x] + c[x] + d[x]
    }
}

fn step_by_hand(old: &PlainGrid, new: &mut PlainGrid) {
    let lines = new.u.par_chunks_mut(CPU_SIDE).zip(new.v.par_chunks_mut(CPU_SIDE)).enumerate();
    lines.for_each(|(line, (new_u, new_v))| step_line(old, line, new_u, new_v));
}

/// Out of line, its slices are known not to overlap, so it is vectorised.
#[inline(never)]
fn step_line(old: &PlainGrid, line: usize, new_u: &mut [f64], new_v: &mut [f64]) {
    const LAST: usize = CPU_SIDE - 1;
    let u = LinesAround::new(&old.u, line);
    let v = LinesAround::new(&old.v, line);
    // With their lengths known, the loop needs no bounds checks.
    let new_u = &mut new_u[..CPU_SIDE];
    let new_v = &mut new_v[..CPU_SIDE];
    for x in 1..LAST {
        Cell { u: new_u[x], v: new_v[x] } = step_point(&u, &v, x - 1, x, x + 1);
    }
    // The two ends are each other's neighbours.
    Cell { u: new_u[0], v: new_v[0] } = step_point(&u, &v, LAST, 0, 1);
    Cell { u: new_u[LAST], v: new_v[LAST] } = step_point(&u, &v, LAST - 1, LAST, 0);
}

#[inline(always)]
fn step_point(u: &LinesAround<'_>, v: &LinesAround<'_>, left: usize, x: usize, right: usize) -> Cell {
    reacted(Cell { u: u.centre[x], v: v.centre[x] }, Cell { u: u.sum(left, x, right), v: v.sum(left, x, right) })
}
