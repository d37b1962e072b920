//! Particles that differ in size: their own cutoffs, and their bounding boxes.

#![allow(unsafe_code)]

use super::KeyColumns;
use super::tree::{Bodies, Body};
use crate::backend::Work;
use crate::domain::lift;
use crate::error::{Result, require};
use crate::kernel::raw::Raw;
use crate::kernel::reduce::Reduce;
use crate::math::{Max, Min, Real, VecN};
use crate::storage::Table;
use corpuscle_macros::{Aggregate, Data, helper, kernel};

/// How the cutoff of a pair follows from those of its particles. [`Neighbors::cutoff_rule`](crate::Neighbors::cutoff_rule) takes it.
#[derive(Aggregate, Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum CutoffRule {
    /// Their mean. Spheres whose cutoffs are their diameters are then a pair if they overlap.
    #[default]
    Mean,
    /// The larger of the two, as symmetric SPH forces need.
    Largest,
    /// That of the particle whose neighbours are wanted, as an SPH density needs. A wide particle then has neighbours
    /// that do not have it.
    Own,
}

/// What makes two particles a pair.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Criterion {
    /// That of all pairs, or the most that a particle's own may be.
    pub cutoff: f64,
    pub skin: f64,
    pub rule: CutoffRule,
    /// Whether particles have their own cutoffs. That of a set without any is then 0.
    pub has_cutoffs: bool,
    /// Whether distances are between the boxes of either set, and not between positions.
    pub has_boxes: bool,
    /// If it is not 0, each particle has so many of the nearest, and there is no cutoff.
    pub nearest: u32,
}

#[helper]
impl Criterion {
    /// Whether a particle may have a neighbour that does not have it.
    pub fn is_one_sided(&self) -> bool {
        self.nearest != 0 || self.has_cutoffs && self.rule == CutoffRule::Own
    }
}

/// The columns of a set's sizes. Each is null if the search takes none from this set.
#[derive(Clone, Copy, Data)]
pub(super) struct Sizes<R: Real, const D: usize> {
    cutoffs: Raw<R>,
    half_widths: Raw<VecN<R, D>>,
}

impl<R: Real, const D: usize> Sizes<R, D> {
    pub fn of(table: &Table, columns: KeyColumns) -> Self {
        Self {
            cutoffs: columns.cutoff.map_or(Raw::null(), |column| table.raw(column)),
            half_widths: columns.half_widths.map_or(Raw::null(), |column| table.raw(column)),
        }
    }
}

#[helper]
impl<R: Real, const D: usize> Sizes<R, D> {
    pub unsafe fn cutoff(&self, row: usize) -> R {
        if self.cutoffs.is_null() { R::ZERO } else { self.cutoffs.get(row) }
    }

    pub unsafe fn half_widths(&self, row: usize) -> VecN<R, D> {
        if self.half_widths.is_null() { VecN::<R, D>::ZERO } else { self.half_widths.get(row) }
    }
}

/// The volume that the widest possible particle searches. In such units the sum is exact.
const FULL_VOLUME: u64 = 1 << 16;

/// What a look at the sizes of some particles has found.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct SizeSurvey {
    /// The particles that have a cutoff of their own, and the volume that they search together.
    counted: u64,
    volume: u64,
    /// The least of their cutoffs plus the skin, over the most that it could be.
    narrowest: Min<f64>,
    /// The farthest that a corner of a box is from its particle.
    pub widest_box: Max<f64>,
    /// The most that a particle has grown since it was listed.
    pub growth: Max<f64>,
}

#[helper]
impl Reduce for SizeSurvey {
    const IS_BUILT_IN: bool = true;

    fn identity() -> Self {
        Self { counted: 0, volume: 0, narrowest: Min(1.0), widest_box: Max(0.0), growth: Max(0.0) }
    }

    fn combine(self, other: Self) -> Self {
        Self {
            counted: self.counted + other.counted,
            volume: self.volume + other.volume,
            narrowest: self.narrowest.combine(other.narrowest),
            widest_box: self.widest_box.combine(other.widest_box),
            growth: self.growth.combine(other.growth),
        }
    }
}

/// Also returns the lowest id whose cutoff is not allowed, and the lowest whose box is not.
#[kernel(index)]
unsafe fn survey_size<R: Real, const D: usize>(
    row: usize,
    sizes: Sizes<R, D>,
    ids: Raw<u64>,
    criterion: Criterion,
    listed: Raw<Body>,
) -> (SizeSurvey, Min<u64>, Min<u64>) {
    let cutoff = sizes.cutoff(row);
    let half_widths = lift(sizes.half_widths(row));
    let mut survey = SizeSurvey::identity();
    survey.widest_box = Max(half_widths.norm());
    if !sizes.cutoffs.is_null() {
        let share = (cutoff.to_f64() + criterion.skin) / (criterion.cutoff + criterion.skin);
        survey.counted = 1;
        survey.volume = (share.powi(D as i32) * FULL_VOLUME as f64) as u64;
        survey.narrowest = Min(share);
    }
    if !listed.is_null() {
        survey.growth = Max(listed.get(row).growth_to(cutoff.to_f64(), half_widths));
    }

    let has_good_cutoff = R::ZERO <= cutoff && cutoff <= R::of(criterion.cutoff);
    let mut has_good_box = survey.widest_box.0.is_finite();
    for axis in 0..D {
        has_good_box &= half_widths[axis] >= 0.0;
    }
    let id = ids.get(row);
    (survey, Min(if has_good_cutoff { u64::MAX } else { id }), Min(if has_good_box { u64::MAX } else { id }))
}

impl SizeSurvey {
    /// Looks at a table's particles, whose sizes must be current on the device. `listed` has them as a list last saw them.
    pub fn of<R: Real, const D: usize>(
        table: &Table,
        columns: KeyColumns,
        criterion: Criterion,
        listed: Option<&Bodies>,
    ) -> Result<Self> {
        let rows = table.len();
        let listed = listed.map_or(Raw::null(), |bodies| bodies.first(rows));
        // SAFETY: all have these rows, and nothing is written.
        let look = unsafe { survey_size(Sizes::<R, D>::of(table, columns), table.raw(columns.id), criterion, listed) };
        let (survey, Min(bad_cutoff), Min(bad_box)) = table.device.run(Work::heavy(rows), look)?;
        require!(
            bad_cutoff == u64::MAX,
            "the cutoff of particle {bad_cutoff} is not between 0 and that of the search, {}",
            criterion.cutoff
        );
        require!(bad_box == u64::MAX, "a half width of particle {bad_box} is negative or not finite");
        Ok(survey)
    }

    /// Whether cells for the widest possible particle would offer the others too many candidates.
    pub fn is_uneven(&self) -> bool {
        self.narrowest.0 < 0.5 || 2 * self.volume < self.counted * FULL_VOLUME
    }
}
