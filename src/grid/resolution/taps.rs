//! Which points of one mesh make up a point of another in the same box, and with what weights.
//!
//! Along each axis, both spacings are whole multiples of one unit. So the indices are exact, whatever the two shapes are.

use crate::grid::extent::Extent;
use crate::grid::mesh::{AxisKind, Mesh};
use crate::math::Divisor;
use corpuscle_macros::{Aggregate, helper};

#[derive(Aggregate, Clone, Copy, Hash, PartialEq)]
pub(in crate::grid) enum Rule {
    /// The mean over the target's cell, of values that are constant in each of the source's.
    Average,
    /// Linear interpolation.
    Interpolate,
}

/// Consecutive points of the source along one axis.
#[derive(Aggregate, Clone, Copy)]
pub(in crate::grid) struct Taps {
    pub first: i64,
    pub count: i64,
    pub first_weight: f64,
    pub middle_weight: f64,
    pub last_weight: f64,
}

#[helper]
impl Taps {
    pub fn weight(&self, k: i64) -> f64 {
        if k == 0 {
            return self.first_weight;
        }
        if k == self.count - 1 { self.last_weight } else { self.middle_weight }
    }
}

/// Its lengths are in the axis's unit.
#[derive(Aggregate, Clone, Copy)]
pub(in crate::grid) struct AxisMap {
    rule: Rule,
    source_spacing: Divisor,
    target_spacing: i64,
    /// From the source's point `-margin` to the target's point 0, or between the starts of their cells for an average.
    offset: i64,
    margin: i64,
    /// The share of a unit in the weights.
    per_unit: f64,
    /// The bounds on the source's indices. The last cells of an open axis count as reaching to the faces.
    lowest: i64,
    highest: i64,
}

fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl AxisMap {
    pub fn new<const D: usize>(rule: Rule, source: &Mesh<D>, target: &Mesh<D>, axis: usize) -> Self {
        let source_intervals = source.intervals(axis) as i64;
        let target_intervals = target.intervals(axis) as i64;
        let common = greatest_common_divisor(source_intervals, target_intervals);
        let half_source = target_intervals / common;
        let half_target = source_intervals / common;
        let mut offset = target.margin(axis) as i64 * half_target - source.margin(axis) as i64 * half_source;
        if rule == Rule::Average {
            offset += half_source - half_target;
        }
        // Enough that no dividend is negative.
        let margin = half_target / half_source + 2;
        let is_bounded = rule == Rule::Average && source.axis_kind(axis) != AxisKind::Periodic;
        Self {
            rule,
            source_spacing: Divisor::new(2 * half_source as usize),
            target_spacing: 2 * half_target,
            offset: offset + margin * 2 * half_source,
            margin,
            per_unit: 0.5 / if rule == Rule::Average { half_target } else { half_source } as f64,
            lowest: if is_bounded { 0 } else { i64::MIN },
            highest: if is_bounded { source.shape[axis] as i64 - 1 } else { i64::MAX },
        }
    }

    /// Whether no point has more than two taps.
    pub fn is_narrow(&self) -> bool {
        let source_spacing = self.source_spacing.value() as i64;
        let is_nested = self.target_spacing == 2 * source_spacing && self.offset % source_spacing == 0;
        self.rule == Rule::Interpolate || self.target_spacing <= source_spacing || is_nested
    }
}

#[helper]
impl AxisMap {
    pub fn taps(&self, target: i64) -> Taps {
        let spacing = self.source_spacing.value();
        let (cell, into) = self.source_spacing.divide((self.offset + target * self.target_spacing) as usize);
        let first = cell as i64 - self.margin;
        if self.rule == Rule::Interpolate {
            let last_weight = into as f64 * self.per_unit;
            return Taps {
                first,
                count: 1 + (into > 0) as i64,
                first_weight: 1.0 - last_weight,
                middle_weight: 0.0,
                last_weight,
            };
        }
        let (further, rest) = self.source_spacing.divide(into + self.target_spacing as usize - 1);
        Taps {
            first,
            count: further as i64 + 1,
            first_weight: if further == 0 { 1.0 } else { (spacing - into) as f64 * self.per_unit },
            middle_weight: spacing as f64 * self.per_unit,
            last_weight: (rest + 1) as f64 * self.per_unit,
        }
    }

    pub fn index(&self, taps: &Taps, k: i64) -> i64 {
        (taps.first + k).max(self.lowest).min(self.highest)
    }
}

/// The source's points that a box of the target reads. They may lie beyond the source's faces.
pub(in crate::grid) fn reach<const D: usize>(maps: &[AxisMap; D], target: &Extent<D>) -> Extent<D> {
    std::array::from_fn(|axis| {
        let map = &maps[axis];
        if target.iter().any(|range| range.is_empty()) {
            return 0..0;
        }
        let last = map.taps(target[axis].end - 1);
        map.index(&map.taps(target[axis].start), 0)..map.index(&last, last.count - 1) + 1
    })
}
