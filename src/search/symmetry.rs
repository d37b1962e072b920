//! Checks a kernel's mark `symmetric` or `antisymmetric`, by running it for both particles of a pair.
//!
//! The two results may differ by rounding, since `x * a.m * b.m` is not `x * b.m * a.m`. Where terms cancel, that is
//! large beside the result. So a difference is also weighed against the results of the pairs nearby.

#![allow(unsafe_code)]

use super::PairSearch;
use super::loops::with_pairs;
use super::traversal::{Candidates, Pair, Pairs, Partners, Visitor};
use crate::backend::{Plain, Work};
use crate::error::{ErrorKind, Result};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::{Kernel, PairKernel};
use crate::math::compare::{scalar_at, scalar_count, tolerance_of};
use crate::math::{Real, VecN};
use corpuscle_macros::{Aggregate, Data, helper, kernel};

/// The size of results is judged from this many pairs, or from as many rows if those have fewer.
const PAIRS_FOR_SCALE: usize = 32;
/// A sample has few rows, and each is slow to check.
const ROWS_PER_TASK: usize = 8;

/// Every `stride`th row, from `first` on.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sample {
    pub first: usize,
    pub stride: usize,
}

impl Sample {
    pub const EVERY_ROW: Self = Self { first: 0, stride: 1 };
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SymmetryFinding {
    Holds,
    Broken,
    /// The kernel faulted. The loop itself will say so, if it runs the kernel for both particles too.
    Unknown,
}

/// Compares some scalars of the two results of each pair.
#[derive(Data)]
struct Comparer {
    first_scalar: usize,
    end_scalar: usize,
    /// How large nearby results must be for all differences to be rounding. It is 0 if each pair excuses its own.
    size_needed: f64,
}

#[helper]
impl<K, A: Aggregate, B: Aggregate, R: Real, const D: usize> Visitor<K, A, B, R, D> for Comparer
where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    unsafe fn neighbor(&mut self, kernel: &K, partners: &Partners<A, B>, particle: &A, pair: Pair<R, D>) {
        let promised = K::swapped(partners.call_on(kernel, particle, pair));
        let found = partners.call(kernel, pair.reversed());
        let tolerance = const { tolerance_of(if K::IS_MIXED { size_of::<f32>() } else { size_of::<R>() }) };
        for scalar in self.first_scalar..self.end_scalar {
            let first = scalar_at(&promised, scalar);
            let second = scalar_at(&found, scalar);
            if !first.is_same_as(second) {
                // No result is more exact than the positions that it comes from.
                let size_needed = first.size_to_excuse(second, tolerance);
                if !(first.size(second) > size_needed) {
                    self.size_needed = self.size_needed.max(size_needed);
                }
            }
        }
    }
}

/// The largest value of one scalar among the pairs that it has seen.
#[derive(Data)]
struct Scale {
    scalar: usize,
    largest: f64,
    pairs: usize,
}

#[helper]
impl<K, A: Aggregate, B: Aggregate, R: Real, const D: usize> Visitor<K, A, B, R, D> for Scale
where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    unsafe fn neighbor(&mut self, kernel: &K, partners: &Partners<A, B>, particle: &A, pair: Pair<R, D>) {
        let output = partners.call_on(kernel, particle, pair);
        let size = scalar_at(&output, self.scalar).value.abs();
        if size.is_finite() {
            self.largest = self.largest.max(size);
        }
        self.pairs += 1;
    }
}

/// Whether a pair of this call's row breaks the mark.
#[kernel(index)]
unsafe fn check_symmetry<
    K,
    A: Aggregate,
    B: Aggregate,
    R: Real,
    const D: usize,
    C: Candidates,
    const PER_PARTICLE: bool,
>(
    call: usize,
    sample: Sample,
    rows: usize,
    scalars: usize,
    kernel: &K,
    pairs: &Pairs<A, B, R, D, C, PER_PARTICLE>,
) -> bool
where
    K: PairKernel<A, B, Separation = VecN<R, D>>,
{
    let row = sample.first + call * sample.stride;
    let mut all = Comparer { first_scalar: 0, end_scalar: scalars, size_needed: 0.0 };
    pairs.visit(kernel, row, &mut all);
    if all.size_needed == 0.0 {
        return false;
    }
    // Each scalar has its own units, and so its own scale.
    for scalar in 0..scalars {
        let mut one = Comparer { first_scalar: scalar, end_scalar: scalar + 1, size_needed: 0.0 };
        pairs.visit(kernel, row, &mut one);
        // Rows are sorted by cell, so the next ones are nearby.
        let mut scale = Scale { scalar, largest: 0.0, pairs: 0 };
        for step in 0..PAIRS_FOR_SCALE.min(rows) {
            if scale.largest >= one.size_needed || scale.pairs >= PAIRS_FOR_SCALE {
                break;
            }
            pairs.visit(kernel, (row + step) % rows, &mut scale);
        }
        if scale.largest < one.size_needed {
            return true;
        }
    }
    false
}

impl<A: Aggregate, B: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairSearch<'_, A, B, R, D, LISTED, PER_PARTICLE>
{
    /// Checks the pairs of some rows within one set. The ghosts must have what the kernel reads of either particle.
    pub fn check_symmetry<K>(&mut self, kernel: &Kernel<'_, K>, sample: Sample) -> Result<SymmetryFinding>
    where
        K: PairKernel<A, B, Separation = VecN<R, D>>,
    {
        assert!(self.others.is_none());
        self.ready_for::<K>()?;
        let rows = self.own.table.len();
        let work = Work { count: rows.saturating_sub(sample.first).div_ceil(sample.stride), grain: ROWS_PER_TASK };
        let scalars = scalar_count::<K::Output>();
        let is_broken = with_pairs!(self, |pairs| {
            // SAFETY: the pairs have been checked, both particles are of one table, and nothing is written.
            let check = unsafe { check_symmetry(sample, rows, scalars, &kernel.body, &pairs) };
            self.device().run_with(work, check, Plain)
        });
        match is_broken {
            Ok(true) => Ok(SymmetryFinding::Broken),
            Ok(false) => Ok(SymmetryFinding::Holds),
            Err(fault)
                if fault.kind() == ErrorKind::Kernel && fault.to_string().starts_with("kernel `check_symmetry`") =>
            {
                Ok(SymmetryFinding::Unknown)
            }
            Err(cause) => Err(cause),
        }
    }
}
