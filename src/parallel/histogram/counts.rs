//! The histogram of integer sums on a GPU. They come out the same in any order, so all calls add atomically.
//!
//! If the bins fit in shared memory, each team adds to bins of its own there, and in the end adds those to the result.
//! CPU threads come here only in place of a GPU, and one of them then runs all teams.

#![allow(unsafe_code)]

use super::Binned;
use crate::backend::{MOST_SHARED_BYTES, Plain, Work};
use crate::error::Result;
use crate::kernel::fault::check_index;
use crate::kernel::raw::{Raw, is_on_gpu};
use crate::kernel::reduce::Reduce;
use crate::kernel::scalar::Scalar;
use crate::kernel::team::{Team, meet, position_in, slots_among};
use crate::kernel::{IndexKernel, Kernel};
use crate::parallel::partials::store_bins;
use crate::parallel::walk::{Run, Walk};
use crate::storage::Vector;
use corpuscle_macros::{Data, helper, kernel};

/// Teams of this size fill a GPU even if each takes all the shared memory that it may.
const LANES: usize = 512;

/// Each team has to clear its bins and add them to the result, so there should be no more than fill a large GPU twice.
const MOST_TEAMS: usize = 1024;

/// Planes with a multiple of this many rows are all aligned.
const ALIGNED_ROWS: usize = 2;

/// Whether each scalar of `T` is a plain sum of integers that a GPU can add atomically.
pub(super) fn is_count<T: Reduce>() -> bool {
    let mut is_count = T::BYTES > 0;
    T::SUMS(&mut |is_sum| is_count &= is_sum);
    T::scalars(&mut |scalar| is_count &= matches!(scalar, Scalar::U32 | Scalar::I32 | Scalar::U64 | Scalar::I64));
    is_count
}

#[derive(Data)]
struct Counts<T: Reduce> {
    totals: Raw<T>,
    bins: usize,
}

/// The team's own bins.
#[helper]
#[unsafe_cuda("return {{corpuscle::shared_bytes<$1>(), _stride}};", MOST_SHARED_BYTES)]
fn shared_bins<T: Reduce>(_stride: usize) -> Raw<T> {
    unreachable!("only a GPU has shared memory")
}

/// Adds to a bin. Only on a GPU may other calls do so at the same time.
#[helper]
#[unsafe_cuda("corpuscle::add_to_planes<$1>(bins.m_planes, bin, value);", IS_SHARED)]
unsafe fn add_to_bin<T: Reduce, const IS_SHARED: bool>(bins: Raw<T>, bin: usize, value: T) {
    bins.set(bin, bins.get(bin).combine(value));
}

/// The lanes of all teams take the runs in turn.
#[kernel(index)]
unsafe fn count_into_bins<W: Walk, K, T: Reduce, const IS_SHARED: bool>(
    number: usize,
    teams: usize,
    walk: &W,
    runs: usize,
    body: &K,
    counts: &Counts<T>,
) where
    K: IndexKernel<W::Index, Output: Binned<Value = T>>,
{
    let team = Team::<LANES>::new(number);
    let has_own_bins = IS_SHARED && is_on_gpu();
    let mut own = counts.totals;
    if has_own_bins {
        own = shared_bins::<T>(counts.bins.div_ceil(ALIGNED_ROWS) * ALIGNED_ROWS);
        for bin in (position_in(team, 0)..counts.bins).step_by(LANES) {
            own.set(bin, T::identity());
        }
        meet();
    }
    for slot in 0..slots_among(LANES) {
        let mut call = number * LANES + position_in(team, slot);
        while call < runs {
            let Run { first, len } = walk.run(call);
            for step in 0..len {
                let output = body.call(walk.step(first, step));
                for k in 0..K::Output::PARTS {
                    let (bin, value) = output.part(k);
                    check_index(bin, counts.bins);
                    add_to_bin::<T, IS_SHARED>(own, bin, value);
                }
            }
            call += teams * LANES;
        }
    }
    if has_own_bins {
        meet();
        for bin in (position_in(team, 0)..counts.bins).step_by(LANES) {
            add_to_bin::<T, false>(counts.totals, bin, own.get(bin));
        }
    }
}

/// Sets `result` to the sums. `is_count` must hold for them.
pub(super) fn fill<W: Walk, K, T: Reduce>(
    walk: &W,
    runs: usize,
    kernel: Kernel<'_, K>,
    result: &mut Vector<T>,
) -> Result<()>
where
    K: IndexKernel<W::Index, Output: Binned<Value = T>>,
{
    assert!(is_count::<T>());
    let table = result.table_mut();
    let bins = table.len();
    let counts = Counts { totals: table.scratch.reserve_as::<T>(bins)?, bins };
    table.scratch.zeroed(table.scratch.len())?;
    let teams = runs.div_ceil(LANES).min(MOST_TEAMS);
    let in_one_task = Work { count: teams, grain: MOST_TEAMS };
    let fits_in_team = bins.next_multiple_of(ALIGNED_ROWS) * T::BYTES <= MOST_SHARED_BYTES;
    // SAFETY: each bin is checked, and the shared ones fit. A GPU adds atomically, and CPU threads have one task.
    table.launch(0, !0, 0..bins, |table| unsafe {
        let device = &table.device;
        if fits_in_team {
            let count = count_into_bins::<W, K, T, true>(teams, walk, runs, &kernel.body, &counts);
            device.run_teams(LANES, in_one_task, count.labelled(kernel.label), Plain)?;
        } else {
            let count = count_into_bins::<W, K, T, false>(teams, walk, runs, &kernel.body, &counts);
            device.run_teams(LANES, in_one_task, count.labelled(kernel.label), Plain)?;
        }
        device.run(bins, store_bins(counts.totals, &table.rows()))
    })
}
