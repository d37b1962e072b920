//! What a `NearMut` has left for the neighbours, and its sum for each row.
//!
//! The sums are of integers (`parallel/fixed_point.rs`), so they depend neither on the order of their terms nor on which
//! of those have gone to a ghost first.
//!
//! Their scale follows from the largest share, which is known only after the loop. But it seldom changes. So the loop sums
//! its shares at once, at the last scale, and a pass of its own follows only if that was not the right one.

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

/// A limb of this size has room for so many shares, and one of the coarse size for one from every row.
const BITS: i32 = 45;
const MOST_FINE_SHARES: usize = 1 << 17;
const COARSE_BITS: i32 = 31;
/// The exponent of a scale is a multiple of this.
const SCALE_STEP: i32 = 8;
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
    round: Round,
    /// The first plane of the sums.
    limbs: Raw<i64>,
    /// Whether no two calls run at once.
    is_alone: bool,
}

#[helper]
impl<F: Real> Shares<F> {
    pub unsafe fn get(&self, place: usize, component: usize) -> f64 {
        self.scalars.plane(component).get(place).to_f64()
    }

    /// Adds a particle's shares in the round to the sums of its neighbours.
    pub unsafe fn hand_over(&self, row: usize) {
        let Self { list, round, .. } = *self;
        let first_quad = list.first_quad(row);
        for k in 0..list.counts.get(row) as usize {
            let other = list.entries.get(list.slot(first_quad, k)) as usize;
            for component in 0..COMPONENTS {
                if component < round.components {
                    let share = self.get(list.place_of_share(row, first_quad, k), round.first + component);
                    let parts = split(share * round.to_limbs[0] * round.to_limbs[1], round.bits);
                    for limb in 0..2 {
                        self.add_to_limb(2 * component + limb, other, whole_number_in(parts[limb]));
                    }
                }
            }
        }
    }

    unsafe fn add_to_limb(&self, plane: usize, row: usize, term: i64) {
        let sums = self.limbs.plane(plane);
        if self.is_alone {
            sums.set(row, sums.get(row) + term);
        } else if term != 0 {
            sums.add_atomically(row, term);
        }
    }
}

/// Consecutive components of the shares, with their scale.
#[derive(Aggregate, Clone, Copy, PartialEq)]
pub(crate) struct Round {
    first: usize,
    components: usize,
    /// Two to this power is above every share.
    exponent: i32,
    /// The size of a limb.
    bits: i32,
    /// Each pair of factors makes one power of two.
    to_limbs: [f64; 2],
    from_limbs: [f64; 2],
}

impl Round {
    fn new<S: Planar>(first: usize, exponent: i32, bits: i32) -> Self {
        Self {
            first,
            components: COMPONENTS.min(S::BYTES / S::Scalar::BYTES - first),
            exponent,
            bits,
            to_limbs: powers_of_two(bits - exponent),
            from_limbs: powers_of_two(exponent - bits),
        }
    }

    /// Those that cover an `S`, given the largest magnitude in the shares of all ranks, and the most that a row can get.
    pub fn all_of<S: Planar>(largest: f64, most_shares: usize) -> impl Iterator<Item = Self> {
        let bits = if most_shares <= MOST_FINE_SHARES { BITS } else { COARSE_BITS };
        let least_exponent = exponent_above(largest.max(0.0));
        let exponent = least_exponent + (-least_exponent).rem_euclid(SCALE_STEP);
        (0..S::BYTES / S::Scalar::BYTES).step_by(COMPONENTS).map(move |first| Self::new::<S>(first, exponent, bits))
    }
}

#[kernel(index)]
fn no_sums(_row: usize) -> [Limbs; COMPONENTS] {
    [[0; 2]; COMPONENTS]
}

#[kernel(index)]
unsafe fn add_shares<F: Real>(row: usize, shares: Shares<F>) {
    shares.hand_over(row);
}

#[kernel(index)]
unsafe fn add_sums<F: Real>(row: usize, sums: Raw<[Limbs; COMPONENTS]>, round: Round, values: Raw<F>) {
    let sums = sums.get(row);
    for component in 0..COMPONENTS {
        if component < round.components {
            let sum = join(sums[component], round.bits) * round.from_limbs[0] * round.from_limbs[1];
            let plane = values.plane(round.first + component);
            plane.set(row, F::of(plane.get(row).to_f64() + sum));
        }
    }
}

/// What the shares of the last loop were reserved for.
#[derive(Clone, Copy)]
struct Reservation {
    list: RawList,
    scalars: Raw<u8>,
    scalar_bytes: usize,
    components: usize,
    /// The rows that get shares, ghosts included.
    receivers: usize,
    /// The round that `sums` has, once the loop has ended.
    summed: Option<Round>,
}

/// The memory that a set keeps for its loops that add to neighbours.
pub(crate) struct ShareMemory {
    entries: Buffer<u32>,
    counts: Buffer<u32>,
    values: Buffer<u8>,
    reservation: Option<Reservation>,
    last_exponent: i32,
    last_bits: i32,
    /// The sums of one round. Those of the ghosts follow its last row.
    pub sums: Table,
}

impl ShareMemory {
    pub(super) fn new(device: &Arc<Device>) -> Self {
        Self {
            entries: Buffer::new(device),
            counts: Buffer::new(device),
            values: Buffer::new(device),
            reservation: None,
            last_exponent: 0,
            last_bits: BITS,
            sums: Table::new(device, [PropertyInfo::of::<[Limbs; COMPONENTS]>("sums for neighbours")]),
        }
    }

    /// Makes room for a share beside each slot of a list of so many `rows`, whose entries are below `receivers`.
    /// The sums are cleared, for the loop to `hand_over` its shares.
    pub(super) fn reserve<S: Planar<Scalar: Real>>(
        &mut self,
        list: &VerletList,
        rows: usize,
        receivers: usize,
    ) -> Result<Shares<S::Scalar>> {
        self.reservation = None;
        if receivers > self.sums.capacity() {
            self.sums.clear_with_room_for(receivers)?;
        }
        self.sums.resize(rows)?;
        let list_of_shares = list.raw().with_entries(self.entries.reserve(list.slots)?, self.counts.reserve(rows)?);
        let values = self.values.reserve_as::<S>(list.slots)?;
        let scalar_bytes = S::Scalar::BYTES;
        let reservation = Reservation {
            list: list_of_shares,
            scalars: values.cast(0),
            scalar_bytes,
            components: S::BYTES / scalar_bytes,
            receivers,
            summed: None,
        };
        self.reservation = Some(reservation);
        self.begin_round(reservation, Round::new::<S>(0, self.last_exponent, self.last_bits))
    }

    /// Clears the sums.
    fn begin_round<F: Real>(&mut self, reservation: Reservation, round: Round) -> Result<Shares<F>> {
        let rows = 0..self.sums.len();
        self.sums.launch(0, 1 << SUMS, rows, |sums| sums.target(SUMS, 0..reservation.receivers).fill(no_sums()))?;
        let device = &self.sums.device;
        Ok(Shares {
            list: reservation.list,
            scalars: reservation.scalars.cast(0),
            round,
            limbs: self.sums.raw_scalars::<i64>(SUMS).0,
            is_alone: !device.runs_in_lockstep() && device.threads().count == 1,
        })
    }

    /// Comes after a launch has written every row's short list and shares, and has handed those over.
    pub(super) fn mark_as_summed<F: Real>(&mut self, shares: Shares<F>) {
        self.reservation =
            self.reservation.map(|reservation| Reservation { summed: Some(shares.round), ..reservation });
    }

    /// Sets `sums` to what each row gets from this rank's particles. `list` must be as it was in the loop.
    pub fn sum<F: Real>(&mut self, list: &VerletList, round: Round) -> Result<()> {
        let reservation =
            self.reservation.filter(|reservation| reservation.summed.is_some()).expect("a loop has left shares");
        assert!(reservation.scalar_bytes == F::BYTES && round.first + round.components <= reservation.components);
        assert!(list.fits(self.sums.len(), reservation.receivers) && list.raw().has_room_of(reservation.list));
        self.last_exponent = round.exponent;
        self.last_bits = round.bits;
        if reservation.summed == Some(round) {
            return Ok(());
        }
        let shares = self.begin_round::<F>(reservation, round)?;
        // SAFETY: each entry is a row of the sums, and calls that may run at once add to those atomically.
        self.sums.device.run_with(Work::heavy(self.sums.len()), unsafe { add_shares(shares) }, Plain)?;
        self.mark_as_summed(shares);
        Ok(())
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
