//! Pair kernels in `f32`, over positions that need more digits than that.
//!
//! Before such a loop, each position is rounded to whole steps, a tiny share of the cutoff, and only the lowest 32 bits
//! of each count are kept. The difference of two counts wraps around, so it is exact for neighbours however far they are
//! from the origin. One load fetches all of a neighbour's counts.

#![allow(unsafe_code)]

use super::{Criterion, Reach};
use crate::domain::Geometry;
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::data::Data;
use crate::kernel::pair_slot::PairSlot;
use crate::kernel::raw::Raw;
use crate::kernel::supplied::IdAndImage;
use crate::kernel::{Kernel, PairKernel};
use crate::math::{Real, Vec3, VecN};
use crate::storage::Buffer;
use corpuscle_macros::{Data, helper, kernel};
use std::marker::PhantomData;
use std::ops::Range;

/// A pair kernel in `f32` for particles whose positions are in `R`. [`Kernel::mixed`] makes one.
#[derive(Data)]
pub struct Mixed<K: Data, R: Real> {
    kernel: K,
    positions: PhantomData<fn() -> R>,
}

impl<'a, K: Data> Kernel<'a, K> {
    /// Lets a pair kernel that takes its separation in `f32` run on particles whose positions are in `f64`.
    ///
    /// The separation is right to 1e-6 of the cutoff, wherever the box is, and the cutoff is tested in `f32`. The kernel's
    /// results are combined in the type that it returns, so return a total of all pairs, such as an energy, as `f64`.
    /// Kernels of both precisions can share one [`Neighbors`](crate::Neighbors). If the kernel has the precision of the
    /// positions, this changes nothing, so generic code can always call it.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Neighbors, Particles, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Disc { #[position] x: Vec2, force: Vec2<f32> }
    ///
    /// #[kernel(pair, antisymmetric)]
    /// fn spring(r: Vec2<f32>) -> Vec2<f32> { r * -2.0 }
    ///
    /// // An `f32` could not tell these two apart.
    /// let mut discs = Particles::new(&Config::new().local()?, Domain::open([1e9; 2], [1e9 + 9.0; 2]))?;
    /// for x in [1.0, 1.25] {
    ///     discs.push(Disc { x: Vec2::new(1e9 + x, 1e9), force: Vec2::ZERO })?;
    /// }
    /// discs.sum_pairs(&mut Neighbors::within(1.0), spring().mixed(), Disc::FORCE)?;
    /// assert!(discs.to_vec(corpuscle::All)?.iter().all(|disc| disc.force[0].abs() == 0.5));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// The loop fails if the square of the cutoff is beyond the range of `f32`, if the skin is over a hundred cutoffs,
    /// if the box is some hundred million cutoffs wide, or if the search is for the nearest or for boxes.
    pub fn mixed<R: Real>(self) -> Kernel<'a, Mixed<K, R>> {
        self.wrapped(|kernel| Mixed { kernel, positions: PhantomData })
    }
}

#[helper]
impl<K, A: Aggregate, B: Aggregate, F: Real, R: Real, const D: usize> PairKernel<A, B> for Mixed<K, R>
where
    K: PairKernel<A, B, Separation = VecN<F, D>>,
{
    type Separation = VecN<R, D>;
    type Output = K::Output;
    const HAS_SYMMETRY: bool = K::HAS_SYMMETRY;
    const IS_MIXED: bool = K::IS_MIXED || size_of::<F>() < size_of::<R>();
    const TAKES_PAIR_DATA: bool = K::TAKES_PAIR_DATA;
    const WRITES_PAIR_DATA: bool = K::WRITES_PAIR_DATA;

    fn swapped(output: K::Output) -> K::Output {
        K::swapped(output)
    }

    // The separation was an `F` before, so compilers drop both conversions.
    fn call(
        &self,
        separation: VecN<R, D>,
        this: &A,
        other: &B,
        this_id: IdAndImage,
        other_id: IdAndImage,
        slot: PairSlot,
    ) -> K::Output {
        self.kernel.call(separation.cast::<F>(), this, other, this_id, other_id, slot)
    }
}

/// The length of a step, which is a power of two. It follows from the box and the search alone.
pub(super) fn step_for<R: Real>(geometry: &Geometry, criterion: Criterion) -> Result<f64> {
    let Criterion { cutoff, skin, .. } = criterion;
    require!(
        criterion.nearest == 0 && !criterion.has_boxes,
        "a kernel in mixed precision cannot take the nearest or boxes, whose separations no cutoff bounds"
    );
    // Rounding by half of this at both ends and along three axes leaves a separation right to 1e-6 of the cutoff.
    let coarsest = cutoff * 2_f64.powi(-21);
    // Candidates have moved since they were listed, and their box may have been stretched.
    let farthest = 4.0 * Reach::new::<R>(geometry, cutoff + skin).covered;
    // Any finer, an `f32` would not show the gain.
    let wanted = coarsest.min(farthest * 2_f64.powi(-27));
    let step = f64::from_bits(wanted.to_bits() >> 52 << 52);
    require!(
        farthest < step * 2_f64.powi(32),
        "the skin or the box is too large beside the cutoff, {cutoff}, for a kernel in mixed precision"
    );
    Ok(step)
}

#[kernel(index)]
unsafe fn count_steps<R: Real, const D: usize>(
    call: usize,
    first_row: usize,
    positions: Raw<VecN<R, D>>,
    origin: Vec3,
    steps_per_length: f64,
    counts: Raw<u32>,
) {
    let row = first_row + call;
    let position = positions.get(row);
    let mut steps = [0; 4];
    for axis in 0..D {
        steps[axis] = ((position[axis].to_f64() - origin[axis]) * steps_per_length).round_ties_even() as i64 as u32;
    }
    counts.set_quad(row, steps);
}

/// Gives each of these rows a quad with its counts of steps.
///
/// # Safety
/// `positions` must have these rows.
pub(super) unsafe fn round_positions<R: Real, const D: usize>(
    positions: Raw<VecN<R, D>>,
    rows: Range<usize>,
    geometry: &Geometry,
    step: f64,
    counts: &mut Buffer<u32>,
) -> Result<()> {
    assert!(4 * rows.end <= counts.len());
    // SAFETY: the caller's promise, and each call has a quad of its own.
    counts
        .device
        .run(rows.len(), unsafe { count_steps(rows.start, positions, geometry.origin, step.recip(), counts.raw()) })
}
