//! What a `NearMut` has left for the neighbours, and its sum for each row.
//!
//! The sums are of integers (`parallel/fixed_point.rs`), so they depend neither on the order of their terms nor on which
//! of those have gone to a ghost first.

#![allow(unsafe_code)]

use super::VerletList;
use super::verlet::RawList;
use crate::backend::{Device, Plain, Work};
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, PropertyInfo};
use crate::kernel::primitives::Planar;
use crate::kernel::raw::Raw;
use crate::math::Real;
use crate::parallel::fixed_point::{Limbs, join, split, whole_number_in};
use crate::parallel::{exponent_above, powers_of_two};
use crate::storage::{Buffer, Table};
use corpuscle_macros::{Aggregate, Data, helper, kernel};
use std::sync::Arc;

/// A limb of this size has room for the shares of four times `MOST_NEIGHBORS`.
const BITS: i32 = 45;
/// The components that are summed at once. A value with more takes several rounds.
const COMPONENTS: usize = 3;
/// The only column of the table of sums.
const SUMS: usize = 0;

/// The shares as kernels see them. `F` is the type of their components.
#[derive(Clone, Copy, Data)]
pub(super) struct Shares<F: Real> {
    /// The short list, which has the neighbour of each share.
    pub list: RawList,
    /// The plane of the first component.
    pub scalars: Raw<F>,
}

#[helper]
impl<F: Real> Shares<F> {
    pub unsafe fn get(&self, place: usize, component: usize) -> f64 {
        self.scalars.plane(component).get(place).to_f64()
    }
}

/// Consecutive components of the shares, with their scale.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Round {
    first: usize,
    components: usize,
    /// Each pair of factors makes one power of two.
    to_limbs: [f64; 2],
    from_limbs: [f64; 2],
}

impl Round {
    /// Those that cover an `S`, given the largest magnitude in the shares of all ranks.
    pub fn all_of<S: Planar>(largest: f64) -> impl Iterator<Item = Self> {
        let all = S::BYTES / S::Scalar::BYTES;
        let exponent = exponent_above(largest.max(0.0));
        (0..all).step_by(COMPONENTS).map(move |first| Self {
            first,
            components: COMPONENTS.min(all - first),
            to_limbs: powers_of_two(BITS - exponent),
            from_limbs: powers_of_two(exponent - BITS),
        })
    }
}

#[kernel(index)]
fn no_sums(_row: usize) -> [Limbs; COMPONENTS] {
    [[0; 2]; COMPONENTS]
}

/// `is_alone` says that no two calls run at once.
#[kernel(index)]
unsafe fn add_shares<F: Real>(row: usize, shares: Shares<F>, round: Round, limbs: Raw<i64>, is_alone: bool) {
    let list = shares.list;
    let first_quad = list.first_quad(row);
    for k in 0..list.counts.get(row) as usize {
        let other = list.entries.get(list.slot(first_quad, k)) as usize;
        for component in 0..COMPONENTS {
            if component < round.components {
                let share = shares.get(list.place_of_share(row, first_quad, k), round.first + component);
                let parts = split::<BITS>(share * round.to_limbs[0] * round.to_limbs[1]);
                for limb in 0..2 {
                    let sums = limbs.plane(2 * component + limb);
                    if is_alone {
                        sums.set(other, sums.get(other) + whole_number_in(parts[limb]));
                    } else {
                        sums.add_atomically(other, whole_number_in(parts[limb]));
                    }
                }
            }
        }
    }
}

#[kernel(index)]
unsafe fn add_sums<F: Real>(row: usize, sums: Raw<[Limbs; COMPONENTS]>, round: Round, values: Raw<F>) {
    let sums = sums.get(row);
    for component in 0..COMPONENTS {
        if component < round.components {
            let sum = join::<BITS>(sums[component]) * round.from_limbs[0] * round.from_limbs[1];
            let plane = values.plane(round.first + component);
            plane.set(row, F::of(plane.get(row).to_f64() + sum));
        }
    }
}

/// What the shares of the last loop were reserved for.
#[derive(Clone, Copy)]
struct Layout {
    list: RawList,
    scalars: Raw<u8>,
    scalar_bytes: usize,
    components: usize,
    /// The rows that get shares, ghosts included.
    receivers: usize,
    is_filled: bool,
}

/// The memory that a set keeps for its loops that add to neighbours.
pub(crate) struct ShareMemory {
    entries: Buffer<u32>,
    counts: Buffer<u32>,
    values: Buffer<u8>,
    layout: Option<Layout>,
    /// The sums of one round. Those of the ghosts follow its last row.
    pub sums: Table,
}

impl ShareMemory {
    pub(super) fn new(device: &Arc<Device>) -> Self {
        Self {
            entries: Buffer::new(device),
            counts: Buffer::new(device),
            values: Buffer::new(device),
            layout: None,
            sums: Table::new(device, [PropertyInfo::of::<[Limbs; COMPONENTS]>("sums for neighbours")]),
        }
    }

    /// Makes room for a share beside each slot of a list of so many `rows`, whose entries are below `receivers`.
    pub(super) fn reserve<S: Planar<Scalar: Real>>(
        &mut self,
        list: &VerletList,
        rows: usize,
        receivers: usize,
    ) -> Result<Shares<S::Scalar>> {
        self.layout = None;
        if receivers > self.sums.capacity() {
            self.sums.resize(0)?;
            self.sums.set_capacity(receivers + receivers / 16)?;
        }
        self.sums.resize(rows)?;
        let list_of_shares = list.raw().with_entries(self.entries.reserve(list.slots)?, self.counts.reserve(rows)?);
        let values = self.values.reserve_as::<S>(list.slots)?;
        let scalar_bytes = S::Scalar::BYTES;
        self.layout = Some(Layout {
            list: list_of_shares,
            scalars: values.cast(0),
            scalar_bytes,
            components: S::BYTES / scalar_bytes,
            receivers,
            is_filled: false,
        });
        Ok(Shares { list: list_of_shares, scalars: values.cast(0) })
    }

    /// Comes after a launch has written every row's short list and shares.
    pub(super) fn mark_as_filled(&mut self) {
        self.layout = self.layout.map(|layout| Layout { is_filled: true, ..layout });
    }

    /// Sets `sums` to what each row gets from this rank's particles. `list` must be as it was in the loop.
    pub fn sum<F: Real>(&mut self, list: &VerletList, round: Round) -> Result<()> {
        let layout = self.layout.filter(|layout| layout.is_filled).expect("a loop has left shares");
        assert!(layout.scalar_bytes == F::BYTES && round.first + round.components <= layout.components);
        assert!(list.fits(self.sums.len(), layout.receivers) && list.raw().has_room_of(layout.list));
        let shares = Shares::<F> { list: layout.list, scalars: layout.scalars.cast(0) };
        let device = self.sums.device.clone();
        let is_alone = !device.runs_in_lockstep() && device.threads().count == 1;
        self.sums.launch(0, 1 << SUMS, 0..self.sums.len(), |sums| {
            sums.target(SUMS, 0..layout.receivers).fill(no_sums())?;
            // SAFETY: each entry is a row of the sums, and calls that may run at once add to those atomically.
            let add = unsafe { add_shares(shares, round, sums.raw_scalars::<i64>(SUMS).0, is_alone) };
            device.run_with(Work::heavy(sums.len()), add, Plain)
        })
    }

    /// Adds the sums to a column of `F`s.
    pub fn add_sums_to<F: Real>(&self, table: &mut Table, column: usize, round: Round) -> Result<()> {
        table.launch(1 << column, 1 << column, 0..table.len(), |table| {
            let (values, components) = table.raw_scalars::<F>(column);
            assert!(round.first + round.components <= components && table.len() == self.sums.len());
            // SAFETY: both tables have these rows and planes, and each call has a row of its own.
            let add = unsafe { add_sums(self.sums.raw(SUMS), round, values) };
            table.device.run_with(table.len().into(), add, Plain)
        })
    }
}
