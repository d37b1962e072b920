//! Sums of differences with weights that are stored on the pairs: a sparse matrix times a vector.
//!
//! It reads only the slots, whose partners name the neighbours, and no positions. That leaves 4 bytes a pair beside the weights.

#![allow(unsafe_code)]

use super::PairSearch;
use super::verlet::RawList;
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, HasProperty};
use crate::kernel::pair_slot::PairSlots;
use crate::kernel::property::Property;
use crate::kernel::raw::Raw;
use crate::math::Real;
use crate::storage::Replacement;
use corpuscle_macros::{helper, kernel};

/// The pairs whose loads are in flight together.
const BATCH: usize = 8;
/// The values and the weights may each have so many.
const MOST_COMPONENTS: usize = 9;

/// Loads a number that is read once, and should not displace the values from the cache.
#[helper]
#[unsafe_cuda("return __ldcs(($0*)numbers.m_planes.m_base + index);")]
unsafe fn streamed<T: Aggregate>(numbers: Raw<T>, index: usize) -> T {
    numbers.get(index)
}

/// The values are `T`s and the weights `W`s, both as their planes.
#[kernel(index)]
unsafe fn sum_differences<S: Real, T: Aggregate, W: Aggregate>(
    row: usize,
    list: RawList,
    slots: PairSlots,
    values: Raw<T>,
    weights: Raw<W>,
    results: Raw<S>,
) {
    let values = values.cast::<S>(0);
    let weights = weights.cast::<S>(0);
    let first_slot = list.place_of_share(row, list.first_quad(row), 0);
    let count = list.counts.get(row) as usize;
    let mut own = [S::ZERO; MOST_COMPONENTS];
    for m in 0..const { T::BYTES / S::BYTES } {
        own[m] = values.plane(m).get(row);
    }
    let mut sums = [[S::ZERO; MOST_COMPONENTS]; MOST_COMPONENTS];
    #[unroll(1)]
    for first in (0..count).step_by(BATCH) {
        let mut partners = [0; BATCH];
        let mut factors = [[S::ZERO; BATCH]; MOST_COMPONENTS];
        for k in 0..BATCH {
            let slot = first_slot + ((first + k).min(count - 1) << list.slice_bits);
            partners[k] = streamed(slots.partners, slot);
            for c in 0..const { W::BYTES / S::BYTES } {
                factors[c][k] = streamed(weights.plane(c), slot);
            }
        }
        #[unroll]
        for k in 0..BATCH {
            let has_weight = (first + k < count) & (partners[k] != 0);
            let other = if has_weight { partners[k] as usize - 1 } else { row };
            for m in 0..const { T::BYTES / S::BYTES } {
                let difference = values.plane(m).get(other) - own[m];
                for c in 0..const { W::BYTES / S::BYTES } {
                    sums[m][c] += if has_weight { factors[c][k] * difference } else { S::ZERO };
                }
            }
        }
    }
    for m in 0..const { T::BYTES / S::BYTES } {
        for c in 0..const { W::BYTES / S::BYTES } {
            results.plane(m * const { W::BYTES / S::BYTES } + c).set(row, sums[m][c]);
        }
    }
}

impl<A: Aggregate, R: Real, const D: usize, const PER_PARTICLE: bool> PairSearch<'_, A, A, R, D, true, PER_PARTICLE> {
    /// Sets the property `N` to the sums over the differences of a column of `T`s.
    ///
    /// # Safety
    /// The pair data must be `W`s, and all three types must be made of `S`s.
    pub(crate) unsafe fn sum_differences<S: Real, T: Aggregate, W: Aggregate, const N: usize>(
        &mut self,
        from: usize,
        replacement: &Replacement,
    ) -> Result<()>
    where
        A: HasProperty<N>,
    {
        const {
            assert!(T::BYTES <= MOST_COMPONENTS * S::BYTES && W::BYTES <= MOST_COMPONENTS * S::BYTES);
            assert!(
                <A as HasProperty<N>>::Value::BYTES * S::BYTES == T::BYTES * W::BYTES,
                "the sum has a component for each of the weight and each of the value"
            );
        };
        let table = &*self.own.table;
        let pairs = self.listed_pairs();
        let slots = pairs.partners.pair_data;
        let results = Raw::new(replacement.rows_of::<A, Property<A, N>>(table, 1 << N, 1 << from).column(0));
        // SAFETY: the pairs have been checked, and each partner is an entry of their list. Each call writes its own row,
        // of planes that no other reads.
        let sum = unsafe {
            sum_differences::<S, T, W>(pairs.candidates, slots, table.raw(from), slots.values.cast(0), results)
        };
        self.device().run(self.work(), sum)
    }
}
