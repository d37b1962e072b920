//! The kernels that add each particle's shares to the points of its cloud, as integers.
//!
//! The limbs of all components of a point lie side by side, so a line of a cloud along the first axis is one stretch of
//! memory. That matters on a GPU, where atomic additions cost by the 32 bytes that a warp touches, and not by their number.

use super::cloud::{Spread, points_along};
use super::scheme::{Scheme, with_points};
use crate::backend::{Plain, Work};
use crate::error::Result;
use crate::grid::dense::Field;
use crate::math::{Real, VecN};
use crate::parallel::LIMB_BITS;
use crate::parallel::fixed_point::{split, whole_number_in};
use crate::particles::Store;
use crate::storage::{Atomic, Buffer, Table, View};
use corpuscle_macros::{Aggregate, helper, kernel};

/// The integers that hold one sum.
pub(super) const LIMBS: usize = 2;
/// A property with more components goes in several batches. That bounds the memory for limbs, and costs little time.
pub(super) const MOST_COMPONENTS: usize = 8;
/// How many consecutive particles a call takes where calls run in step.
const PARTICLES_PER_CALL: usize = 16;

/// Consecutive components of a column of the particles.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Batch {
    pub column: usize,
    pub first: usize,
    pub components: usize,
    /// The rows from one component's plane to the next.
    stride: usize,
}

impl Batch {
    /// The batches that cover a column.
    pub fn all_of(table: &Table, column: usize) -> impl Iterator<Item = Self> {
        let all = table.columns[column].scalars.len();
        let stride = table.capacity();
        let batch = move |first| Self { column, first, components: MOST_COMPONENTS.min(all - first), stride };
        (0..all).step_by(MOST_COMPONENTS).map(batch)
    }
}

#[helper]
impl Batch {
    /// `values` has all scalars of the column.
    pub fn value<S: Real>(&self, values: &View<S>, component: usize, row: usize) -> f64 {
        values.at((self.first + component) * self.stride + row).to_f64()
    }

    pub fn limbs_per_point(&self) -> usize {
        LIMBS * self.components
    }
}

/// For each component, two factors that bring every value below `1 << LIMB_BITS`.
type Factors = [[f64; 2]; MOST_COMPONENTS];

/// What both kernels know of a deposit.
#[derive(Aggregate)]
struct Deposit<const D: usize, const POINTS: usize> {
    spread: Spread<D, POINTS>,
    batch: Batch,
    factors: Factors,
    particles: usize,
}

/// Each call adds all shares of one particle. `is_alone` says that no two calls run at once.
#[kernel(index)]
fn deposit_by_particle<R: Real, S: Real, const D: usize, const POINTS: usize>(
    row: usize,
    deposit: &Deposit<D, POINTS>,
    positions: &View<VecN<R, D>>,
    values: &View<S>,
    limbs: &Atomic<i64>,
    is_alone: bool,
) {
    let cloud = deposit.spread.cloud(positions.at(row));
    let limbs_per_point = deposit.batch.limbs_per_point();
    for component in 0..deposit.batch.components {
        let factors = deposit.factors[component];
        let value = deposit.batch.value(values, component, row) * factors[0] * factors[1];
        for k in 0..const { points_along(2, D, POINTS) } {
            for j in 0..const { points_along(1, D, POINTS) } {
                let first = cloud.corner + deposit.spread.rows_to_line(j, k);
                for i in 0..POINTS {
                    let share =
                        split(cloud.weights[0][i] * cloud.weights[1][j] * cloud.weights[2][k] * value, LIMB_BITS);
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
fn deposit_by_limb<R: Real, S: Real, const D: usize, const POINTS: usize>(
    call: usize,
    deposit: &Deposit<D, POINTS>,
    positions: &View<VecN<R, D>>,
    values: &View<S>,
    limbs: &Atomic<i64>,
) {
    let limbs_per_point = deposit.batch.limbs_per_point();
    let place_in_line = call % (POINTS * limbs_per_point);
    let own_point = place_in_line / limbs_per_point;
    let component = place_in_line % limbs_per_point / LIMBS;
    let is_high = place_in_line % LIMBS == 0;
    let factors = deposit.factors[component];
    let first_row = call / (POINTS * limbs_per_point) * PARTICLES_PER_CALL;

    let mut sums = [[0_i64; POINTS]; POINTS];
    let mut corner = 0;
    for row in first_row..deposit.particles.min(first_row + PARTICLES_PER_CALL) {
        let value = deposit.batch.value(values, component, row) * factors[0] * factors[1];
        let cloud = deposit.spread.cloud(positions.at(row));
        if cloud.corner != corner && row != first_row {
            add_to_lines(deposit, limbs, corner * limbs_per_point + place_in_line, &sums);
            sums = [[0; POINTS]; POINTS];
        }
        corner = cloud.corner;
        // A computed index would move the weights out of the registers.
        let mut own_weight = cloud.weights[0][0];
        for i in 1..POINTS {
            if i == own_point {
                own_weight = cloud.weights[0][i];
            }
        }
        for k in 0..const { points_along(2, D, POINTS) } {
            for j in 0..const { points_along(1, D, POINTS) } {
                let [high, low] = split(own_weight * cloud.weights[1][j] * cloud.weights[2][k] * value, LIMB_BITS);
                sums[k][j] += whole_number_in(if is_high { high } else { low });
            }
        }
    }
    add_to_lines(deposit, limbs, corner * limbs_per_point + place_in_line, &sums);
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
pub(super) fn add_shares<R: Real, S: Real, const D: usize>(
    field: &Field<D>,
    scheme: Scheme,
    particles: &Store,
    batch: Batch,
    factors: Factors,
    limbs: &mut Buffer<i64>,
) -> Result<()> {
    let table = &particles.table;
    let device = &table.device;
    let positions = table.view::<VecN<R, D>>(particles.columns.position);
    let values = table.view_of_scalars::<S>(batch.column);
    let limbs = limbs.atomic_zeros(field.patch.rows * batch.limbs_per_point())?;
    with_points!(scheme, |POINTS| {
        let deposit =
            Deposit::<D, POINTS> { spread: Spread::new(field, scheme), batch, factors, particles: table.len() };
        if device.runs_in_lockstep() {
            let calls = table.len().div_ceil(PARTICLES_PER_CALL) * POINTS * batch.limbs_per_point();
            let kernel = deposit_by_limb(&deposit, &positions, &values, &limbs);
            device.run_with(Work::heavy(calls), kernel.labelled("deposit"), Plain)
        } else {
            let kernel = deposit_by_particle(&deposit, &positions, &values, &limbs, device.threads().count == 1);
            device.run_with(Work::heavy(table.len()), kernel.labelled("deposit"), Plain)
        }
    })
}
