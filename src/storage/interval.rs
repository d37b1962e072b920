//! Ranges of rows.

use crate::Result;
use crate::error::require;
use std::ops::{Bound, Range, RangeBounds};

pub(super) type Interval = Range<usize>;

pub(super) fn overlap(a: &Interval, b: &Interval) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

pub(super) fn hull(a: &Interval, b: &Interval) -> Interval {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b.clone(),
        (_, true) => a.clone(),
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}

/// The smallest interval that holds the rows of `a` outside `b`.
pub(super) fn without(a: &Interval, b: &Interval) -> Interval {
    hull(&(a.start..a.end.min(b.start)), &(a.start.max(b.end)..a.end))
}

pub(crate) fn within(range: impl RangeBounds<usize>, len: usize) -> Result<Interval> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    require!(start <= end && end <= len as u128, "the range {start}..{end} is out of bounds for length {len}");
    Ok(start as usize..end as usize)
}
