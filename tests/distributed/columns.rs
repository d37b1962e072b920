//! Whole columns of particles and grids. After each way of writing one, no ghost, halo or list may show the old values.

use crate::beads::{BEADS, Bead, beads, domain, home, neighbors, neighbors_of};
use crate::common::{Suite, assert_error};
use crate::grids::indices;
use crate::named;
use corpuscle::{
    All, Atomic, Backend, Context, ErrorKind, Grid, GridView, Mesh, Neighbors, Particles, Result, Vec2, View, kernel,
};

const DOUBLE: &str = r#"
extern "C" __global__ void double_rows(View<1> numbers, u64 first, u64 rows) {
    u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < rows) numbers.at<double>(0, first + i) *= 2.0;
}"#;

/// Doubles some numbers behind the library's back. The view must be from a `to_kernel_mut`.
fn double_rows(context: &Context, view: &View<f64>, first: usize, rows: usize) -> Result<()> {
    assert!(first + rows <= view.len());
    if context.backend() == Backend::Cuda {
        // SAFETY: the arguments are those of `double_rows`, and the view has the rows.
        return unsafe { context.launch_cuda(DOUBLE, "double_rows", rows, &[view, &first, &rows]) };
    }
    let (address, _) = view.planes(0).unwrap();
    for row in first..first + rows {
        // SAFETY: without a GPU the device's memory is the host's, and the view has the row.
        unsafe { *std::ptr::with_exposed_provenance_mut::<f64>(address).add(row) *= 2.0 };
    }
    Ok(())
}

#[kernel(pair)]
fn charge_nearby(_r: Vec2, (_, other): (&Bead, &Bead)) -> f64 {
    other.charge
}

#[kernel(index)]
fn add_one(index: usize, charges: &Atomic<f64>) {
    charges.add(index, 1.0);
}

#[kernel(index)]
fn read_charge(index: usize, charges: &View<f64>) -> f64 {
    charges.get(index)
}

#[track_caller]
fn assert_sums(
    beads: &mut Particles<Bead>,
    neighbors: &mut Neighbors,
    place: impl Fn(u64) -> Vec2,
    charge: impl Fn(u64) -> f64,
) -> Result<()> {
    beads.sum_pairs(neighbors, charge_nearby(), Bead::SUM)?;
    let expected = |&id: &u64| (neighbors_of(id, &place).map(&charge).sum::<f64>(), charge(id));
    let expected: Vec<_> = beads.ids()?.iter().map(expected).collect();
    assert_eq!(beads.to_vec((Bead::SUM, Bead::CHARGE))?, expected);
    Ok(())
}

fn columns_of_particles_reach_their_neighbors(context: &Context) -> Result<()> {
    let mut beads = beads(context)?;
    let mut neighbors = neighbors();
    assert_sums(&mut beads, &mut neighbors, home, |_| 0.0)?;

    let charges: Vec<f64> = beads.ids()?.iter().map(|&id| id as f64).collect();
    beads.upload(Bead::CHARGE, &charges)?;
    assert_sums(&mut beads, &mut neighbors, home, |id| id as f64)?;

    context.for_each(beads.len(), add_one(&*beads.to_atomic(Bead::CHARGE)?))?;
    assert_sums(&mut beads, &mut neighbors, home, |id| id as f64 + 1.0)?;

    let view = beads.to_kernel_mut(Bead::CHARGE)?;
    double_rows(context, &view, 0, view.len())?;
    let doubled = |id| 2.0 * (id as f64 + 1.0);
    assert_sums(&mut beads, &mut neighbors, home, doubled)?;
    let own = context.reduce(beads.len(), read_charge(&*beads.to_kernel(Bead::CHARGE)?))?;
    assert_eq!(context.all_reduce(own)?, (0..BEADS).map(doubled).sum::<f64>());

    // The view ends before the ghosts. And the columns were lent for earlier launches, so this fault leaves them valid.
    let too_far = context.reduce(beads.len() + 1, read_charge(&*beads.to_kernel(Bead::CHARGE)?));
    assert_error(too_far, ErrorKind::Kernel, "out of bounds");

    // Only one rank writes, from here on.
    if let Some(row) = beads.ids()?.iter().position(|&id| id == 0) {
        beads.column_mut(Bead::CHARGE)?[row] = -7.0;
        assert_eq!(beads.column(Bead::CHARGE)?[row], -7.0);
    }
    let charge = |id| if id == 0 { -7.0 } else { doubled(id) };
    assert_sums(&mut beads, &mut neighbors, home, charge)?;
    assert_eq!(neighbors.builds(), 1);

    if let Some(row) = beads.ids()?.iter().position(|&id| id == 0) {
        beads.component_mut(Bead::X, 1)?[row] += 3.5;
        assert_eq!(beads.component(Bead::X, 1)?[row], 3.5);
    }
    assert_sums(&mut beads, &mut neighbors, |id| home(id) + Vec2::new(0.0, if id == 0 { 3.5 } else { 0.0 }), charge)?;
    assert_eq!(neighbors.builds(), 2);

    assert_error(beads.upload(Bead::CHARGE, &[0.0; 99]), ErrorKind::Input, "99 values cannot fill");
    assert_error(beads.component(Bead::X, 2), ErrorKind::Input, "component 2 is out of bounds");
    Ok(())
}

/// Sums the points at the corners of a box around the bead's own.
#[kernel]
fn sum_corners(bead: &mut Bead, grid: &GridView<f64, 2>, reach: i64) {
    let i = bead.x[0] as i64;
    let j = bead.x[1] as i64;
    bead.sum = grid.get([i - reach, j - reach]) + grid.get([i + reach, j + reach]);
}

fn views_of_grids_have_a_current_halo(context: &Context) -> Result<()> {
    let value = |[i, j]: [i64; 2]| (i.rem_euclid(8) + 10 * j.rem_euclid(8)) as f64;
    let mut beads = beads(context)?;
    let mut grid = Grid::<f64, 2>::new(context, Mesh::new(domain(), [8, 8]).halo(2))?;
    grid.align_with(&mut beads)?;
    let own_points = indices(grid.local_ranges());
    grid.upload(All, &own_points.iter().copied().map(value).collect::<Vec<_>>())?;

    for factor in [1.0, 2.0] {
        beads.for_each(sum_corners(&*grid.to_kernel(All)?, 1))?;
        for (x, sum) in beads.to_vec((Bead::X, Bead::SUM))? {
            let [i, j] = x.0.map(|along| along as i64);
            assert_eq!(sum, factor * (value([i - 1, j - 1]) + value([i + 1, j + 1])));
        }
        let [across, up] = grid.local_ranges();
        let view = grid.to_kernel_mut(All)?;
        assert_eq!(view.row([across.start - 1, up.start]), None);
        let Some(first) = view.row([across.start, up.start]) else { continue };
        for line in 0..up.count() {
            double_rows(context, view.rows(), first + line * view.strides()[1], across.clone().count())?;
        }
    }
    assert!(grid.to_vec(All)?.into_iter().eq(own_points.into_iter().map(|index| 4.0 * value(index))));

    let too_far = beads.for_each(sum_corners(&*grid.to_kernel(All)?, 99)).and_then(|()| context.wait());
    if !beads.is_empty() {
        assert_error(too_far, ErrorKind::Kernel, "is outside this rank's points");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![columns_of_particles_reach_their_neighbors, views_of_grids_have_a_current_halo]);
}
