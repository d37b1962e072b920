//! The kernels that add each particle's shares to the points of its cloud, as integers.
//!
//! The limbs of all components of a point lie side by side, so a line of a cloud along the first axis is one stretch of
//! memory. That matters on a GPU, where atomic additions cost by the 32 bytes that a warp touches, and not by their number.

use super::cloud::{Spread, points_along};
use super::load::{Along, Batch, LIMBS, MOST_COMPONENTS, Sources};
use super::scheme::{Scheme, with_points};
use crate::backend::{Plain, Work};
use crate::error::Result;
use crate::grid::dense::Field;
use crate::kernel::label::label;
use crate::math::{Real, VecN};
use crate::parallel::LIMB_BITS;
use crate::parallel::fixed_point::{split, whole_number_in};
use crate::particles::Store;
use crate::storage::{Atomic, Buffer, View};
use corpuscle_macros::{Aggregate, helper, kernel};

/// How many consecutive particles a call takes where calls run in step.
const PARTICLES_PER_CALL: usize = 16;
/// The corner of a call's cloud before its first particle with a load.
const NO_CORNER: usize = usize::MAX;

/// For each component, two factors that bring every value below `1 << LIMB_BITS`.
type Scales = [[f64; 2]; MOST_COMPONENTS];

/// What both kernels know of a deposit.
#[derive(Aggregate)]
struct Deposit<const D: usize, const POINTS: usize> {
    spread: Spread<D, POINTS>,
    batch: Batch<D>,
    scales: Scales,
    particles: usize,
}

/// Each call adds all shares of one particle. `is_alone` says that no two calls run at once.
#[kernel(index)]
fn deposit_by_particle<R: Real, S: Real, const D: usize, const POINTS: usize, const HAS_SLOPE: bool>(
    row: usize,
    deposit: &Deposit<D, POINTS>,
    positions: &View<VecN<R, D>>,
    values: &View<S>,
    slopes: &View<S>,
    limbs: &Atomic<i64>,
    is_alone: bool,
) {
    let cloud = deposit.spread.cloud(positions.at(row));
    let factors = deposit.batch.factors(&cloud);
    let limbs_per_point = deposit.batch.limbs_per_point();
    for component in 0..deposit.batch.components {
        let load = deposit.batch.load::<S, HAS_SLOPE>(values, slopes, component, row).scaled(deposit.scales[component]);
        if load.is_zero() {
            continue;
        }
        for k in 0..const { points_along(2, D, POINTS) } {
            for j in 0..const { points_along(1, D, POINTS) } {
                let first = cloud.corner + deposit.spread.rows_to_line(j, k);
                let y = Along::at(&cloud, &factors, 1, j);
                let z = Along::at(&cloud, &factors, 2, k);
                for i in 0..POINTS {
                    let x = Along::at(&cloud, &factors, 0, i);
                    let share = split(load.share::<HAS_SLOPE>(x, y, z), LIMB_BITS);
                    for limb in 0..LIMBS {
                        let place = (first + i) * limbs_per_point + LIMBS * component + limb;
                        if is_alone {
                            limbs.add_alone(place, whole_number_in(share[limb]));
                        } else {
                            limbs.add(place, whole_number_in(share[limb]));
                        }
                    }
                }
            }
        }
    }
}

/// Each call takes one place in the stretch of a line, so that calls in step add to adjacent limbs. It does so for every
/// line of several particles, and keeps its sums to itself for as long as those have the same points.
#[kernel(index)]
fn deposit_by_limb<R: Real, S: Real, const D: usize, const POINTS: usize, const HAS_SLOPE: bool>(
    call: usize,
    deposit: &Deposit<D, POINTS>,
    positions: &View<VecN<R, D>>,
    values: &View<S>,
    slopes: &View<S>,
    limbs: &Atomic<i64>,
) {
    let limbs_per_point = deposit.batch.limbs_per_point();
    let place_in_line = call % (POINTS * limbs_per_point);
    let own_point = place_in_line / limbs_per_point;
    let component = place_in_line % limbs_per_point / LIMBS;
    let is_high = place_in_line % LIMBS == 0;
    let scales = deposit.scales[component];
    let first_row = call / (POINTS * limbs_per_point) * PARTICLES_PER_CALL;

    let mut sums = [[0_i64; POINTS]; POINTS];
    let mut corner = NO_CORNER;
    for row in first_row..deposit.particles.min(first_row + PARTICLES_PER_CALL) {
        let load = deposit.batch.load::<S, HAS_SLOPE>(values, slopes, component, row).scaled(scales);
        if load.is_zero() {
            continue;
        }
        let cloud = deposit.spread.cloud(positions.at(row));
        let factors = deposit.batch.factors(&cloud);
        if cloud.corner != corner && corner != NO_CORNER {
            add_to_lines(deposit, limbs, corner * limbs_per_point + place_in_line, &sums);
            sums = [[0; POINTS]; POINTS];
        }
        corner = cloud.corner;
        // A computed index would move the weights out of the registers.
        let mut x = Along::at(&cloud, &factors, 0, 0);
        for i in 1..POINTS {
            if i == own_point {
                x = Along::at(&cloud, &factors, 0, i);
            }
        }
        for k in 0..const { points_along(2, D, POINTS) } {
            for j in 0..const { points_along(1, D, POINTS) } {
                let y = Along::at(&cloud, &factors, 1, j);
                let z = Along::at(&cloud, &factors, 2, k);
                let [high, low] = split(load.share::<HAS_SLOPE>(x, y, z), LIMB_BITS);
                sums[k][j] += whole_number_in(if is_high { high } else { low });
            }
        }
    }
    if corner != NO_CORNER {
        add_to_lines(deposit, limbs, corner * limbs_per_point + place_in_line, &sums);
    }
}

/// Adds to one limb in each line of a cloud. `place` is that limb in the first line.
#[helper]
fn add_to_lines<const D: usize, const POINTS: usize>(
    deposit: &Deposit<D, POINTS>,
    limbs: &Atomic<i64>,
    place: usize,
    sums: &[[i64; POINTS]; POINTS],
) {
    for k in 0..const { points_along(2, D, POINTS) } {
        for j in 0..const { points_along(1, D, POINTS) } {
            limbs.add(place + deposit.spread.rows_to_line(j, k) * deposit.batch.limbs_per_point(), sums[k][j]);
        }
    }
}

/// Sets `limbs` to the sums of this rank's particles at each row of the field.
pub(super) fn add_shares<R: Real, S: Real, const D: usize, const HAS_SLOPE: bool>(
    field: &Field<D>,
    scheme: Scheme,
    particles: &Store,
    sources: Sources,
    batch: Batch<D>,
    scales: Scales,
    limbs: &mut Buffer<i64>,
) -> Result<()> {
    let table = &particles.table;
    let device = &table.device;
    let positions = table.view::<VecN<R, D>>(particles.columns.position);
    let [values, slopes] = &sources.columns().map(|column| table.view_of_scalars::<S>(column));
    let limbs = limbs.atomic_zeros(field.patch.rows * batch.limbs_per_point())?;
    with_points!(scheme, |POINTS| {
        let deposit =
            Deposit::<D, POINTS> { spread: Spread::new(field, scheme), batch, scales, particles: table.len() };
        if device.runs_in_lockstep() {
            let calls = table.len().div_ceil(PARTICLES_PER_CALL) * POINTS * batch.limbs_per_point();
            let kernel = deposit_by_limb::<R, S, D, POINTS, HAS_SLOPE>(&deposit, &positions, values, slopes, &limbs);
            device.run_with(Work::heavy(calls), kernel.labelled(label!("deposit")), Plain)
        } else {
            let is_alone = device.threads().count == 1;
            let kernel = deposit_by_particle::<R, S, D, POINTS, HAS_SLOPE>(
                &deposit, &positions, values, slopes, &limbs, is_alone,
            );
            device.run_with(Work::heavy(table.len()), kernel.labelled(label!("deposit")), Plain)
        }
    })
}
