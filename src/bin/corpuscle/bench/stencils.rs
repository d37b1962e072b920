//! A step of Gray and Scott's equations, halos included, against Kokkos on a GPU and a loop by hand on the CPU.

use super::Bench;
use super::loops::pool;
use corpuscle::{All, Domain, Grid, Mesh, Result, SparseGrid, Stencil, helper, kernel};
use rayon::prelude::*;

#[helper]
fn reacted((u, v): (f64, f64), (around_u, around_v): (f64, f64)) -> (f64, f64) {
    let (reaction, dt) = (u * v * v, 0.06);
    (
        u + dt * (0.8 * (around_u - 6.0 * u) - reaction + 0.014 * (1.0 - u)),
        v + dt * (0.4 * (around_v - 6.0 * v) + reaction - 0.067 * v),
    )
}

#[kernel]
pub fn seed(cell: &mut (f64, f64), #[id] id: u64) {
    *cell = (0.5 + (id % 7) as f64 / 14.0, (id % 5) as f64 / 20.0);
}

#[kernel]
pub fn react(cell: &mut (f64, f64), #[near] old: Stencil<(f64, f64), 3>) {
    let mut around = (0.0, 0.0);
    for axis in 0..3 {
        let (below, above) = (old.along(axis, -1), old.along(axis, 1));
        around = (around.0 + below.0 + above.0, around.1 + below.1 + above.1);
    }
    *cell = reacted(old.get([0; 3]), around);
}

fn cube(bench: &Bench<'_>, side: usize) -> Result<Grid<(f64, f64), 3>> {
    let mut grid = Grid::new(bench.context, Mesh::new(Domain::periodic([0.0; 3], [2.5; 3]), [side; 3]))?;
    grid.for_each(seed()).map(|()| grid)
}

fn rate(side: usize, seconds: f64) -> f64 {
    32.0 * side.pow(3) as f64 / seconds / 1e9
}

pub fn on_gpu(bench: &mut Bench<'_>) -> Result<()> {
    const STEPS: usize = 10;
    let (before, mut grid) = (bench.context.usage().device_bytes, cube(bench, 512)?);
    let [seconds] = bench.race([&mut || (0..STEPS).try_for_each(|_| grid.stencil(All, react()))])?;
    let dense = rate(512, seconds / STEPS as f64);
    bench.row("Gray-Scott on 512^3, GB/s", dense, ("Kokkos's best tile", bench.published([2304.0, 2560.0])), 1.1)?;
    let held = (bench.context.usage().device_bytes - before) as f64 / 1e9;
    bench.cost("Gray-Scott on 512^3, GB", held, ("grids, halos and 5%", 1.05 * 32.0 * 514_f64.powi(3) / 1e9))?;

    let mut sparse = SparseGrid::new(bench.context, *grid.mesh(), (0.0, 0.0))?;
    sparse.fill([0..512, 0..512, 0..512], seed())?;
    let [seconds] = bench.race([&mut || (0..STEPS).try_for_each(|_| sparse.stencil(All, react()))])?;
    bench.row(
        "the same on a full sparse grid, GB/s",
        rate(512, seconds / STEPS as f64),
        ("dense grid", Some(dense)),
        0.75,
    )
}

pub fn on_cpu(bench: &mut Bench<'_>) -> Result<()> {
    // Not a power of two, at which the planes of the loop by hand would share their cache sets.
    const N: usize = 248;
    let (mut grid, pool) = (cube(bench, N)?, pool(bench.context)?);
    let mut old: (Vec<_>, Vec<_>) = grid.to_vec(All)?.into_iter().unzip();
    let mut new = old.clone();
    let mut by_hand = || {
        let lines = new.0.par_chunks_mut(N).zip(new.1.par_chunks_mut(N)).enumerate();
        pool.install(|| lines.for_each(|(line, (u, v))| step_line::<N>([&old.0, &old.1], line, u, v)));
        std::mem::swap(&mut old, &mut new);
        Ok(())
    };
    let [ours, theirs] = bench.race([&mut || grid.stencil(All, react()), &mut by_hand])?;
    bench.row("Gray-Scott on 248^3, GB/s", rate(N, ours), ("rayon by hand", Some(rate(N, theirs))), 0.9)
}

/// Out of line, its slices are known not to overlap, so it is vectorised.
#[inline(never)]
fn step_line<const N: usize>(old: [&[f64]; 2], line: usize, new_u: &mut [f64], new_v: &mut [f64]) {
    let (y, z) = (line % N, line / N);
    let around = [(y, z), (y + N - 1, z), (y + 1, z), (y, z + N - 1), (y, z + 1)];
    let [u, v] = old.map(|field| around.map(|(y, z)| &field.as_chunks::<N>().0[z % N * N + y % N]));
    let (new_u, new_v) = (&mut new_u[..N], &mut new_v[..N]);
    let sum = |f: [&[f64; N]; 5], left: usize, x: usize, right: usize| {
        f[0][left] + f[0][right] + f[1][x] + f[2][x] + f[3][x] + f[4][x]
    };
    for x in 1..N - 1 {
        (new_u[x], new_v[x]) = reacted((u[0][x], v[0][x]), (sum(u, x - 1, x, x + 1), sum(v, x - 1, x, x + 1)));
    }
    for (left, x, right) in [(N - 1, 0, 1), (N - 2, N - 1, 0)] {
        (new_u[x], new_v[x]) = reacted((u[0][x], v[0][x]), (sum(u, left, x, right), sum(v, left, x, right)));
    }
}
