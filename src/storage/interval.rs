//! Ranges of rows.

use crate::error::{Result, require};
use std::ops::{Bound, Range, RangeBounds};

pub(super) type Interval = Range<usize>;

pub(super) fn overlap(a: &Interval, b: &Interval) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// The smallest interval that holds the rows of both.
pub(super) fn hull(a: &Interval, b: &Interval) -> Interval {
    if a.is_empty() {
        b.clone()
    } else if b.is_empty() {
        a.clone()
    } else {
        a.start.min(b.start)..a.end.max(b.end)
    }
}

/// The smallest interval that holds the rows of `a` outside `b`.
pub(super) fn without(a: &Interval, b: &Interval) -> Interval {
    let below = a.start..a.end.min(b.start);
    let above = a.start.max(b.end)..a.end;
    hull(&below, &above)
}

/// The rows that a user's range names, which must be among `0..len`.
pub(super) fn checked_range(range: impl RangeBounds<usize>, len: usize) -> Result<Interval> {
    // The wide type has room for one more than the largest bound.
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
