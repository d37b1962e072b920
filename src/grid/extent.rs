//! Boxes of indices.

use std::cmp::Ordering;
use std::ops::Range;

/// A box of indices. It is empty if any of its ranges is.
pub(crate) type Extent<const D: usize> = [Range<i64>; D];

/// The first index along each axis.
pub(super) fn starts<const D: usize>(extent: &Extent<D>) -> [i64; D] {
    extent.each_ref().map(|range| range.start)
}

/// One past the last index along each axis.
pub(super) fn ends<const D: usize>(extent: &Extent<D>) -> [i64; D] {
    extent.each_ref().map(|range| range.end)
}

/// The number of indices along each axis.
pub(super) fn lengths<const D: usize>(extent: &Extent<D>) -> [i64; D] {
    extent.each_ref().map(|range| (range.end - range.start).max(0))
}

/// The number of indices in the box.
pub(crate) fn volume<const D: usize>(extent: &Extent<D>) -> usize {
    lengths(extent).into_iter().map(|len| len as usize).product()
}

pub(super) fn contains<const D: usize>(extent: &Extent<D>, index: [i64; D]) -> bool {
    (0..D).all(|axis| extent[axis].contains(&index[axis]))
}

pub(crate) fn overlap<const D: usize>(first: &Extent<D>, second: &Extent<D>) -> Extent<D> {
    std::array::from_fn(|axis| first[axis].start.max(second[axis].start)..first[axis].end.min(second[axis].end))
}

pub(super) fn is_within<const D: usize>(inner: &Extent<D>, outer: &Extent<D>) -> bool {
    volume(inner) == 0 || overlap(inner, outer) == *inner
}

/// The same box with three axes, of which those that it lacks have only the index 0.
pub(super) fn in_three_dimensions<const D: usize>(extent: &Extent<D>) -> Extent<3> {
    const { assert!(D <= 3, "this takes a grid of 1 to 3 dimensions") };
    std::array::from_fn(|axis| extent.get(axis).cloned().unwrap_or(0..1))
}

pub(super) fn shifted<const D: usize>(extent: &Extent<D>, by: [i64; D]) -> Extent<D> {
    std::array::from_fn(|axis| extent[axis].start + by[axis]..extent[axis].end + by[axis])
}

/// The box with `layers` more indices at both ends of every axis.
pub(super) fn grown<const D: usize>(extent: &Extent<D>, layers: i64) -> Extent<D> {
    extent.each_ref().map(|range| range.start - layers..range.end + layers)
}

/// Every index, with the first axis fastest.
pub(super) fn indices<const D: usize>(extent: &Extent<D>) -> impl ExactSizeIterator<Item = [i64; D]> + use<D> {
    let extent = extent.clone();
    let mut next = starts(&extent);
    (0..volume(&extent)).map(move |_| {
        let index = next;
        // This counts like an odometer: an axis that reaches its end starts again, and carries to the next.
        for (along, range) in next.iter_mut().zip(&extent) {
            *along += 1;
            if *along < range.end {
                break;
            }
            *along = range.start;
        }
        index
    })
}

/// The first index of each line along the first axis.
pub(crate) fn lines<const D: usize>(extent: &Extent<D>) -> impl Iterator<Item = [i64; D]> + use<D> {
    let mut face = extent.clone();
    face[0].end = face[0].end.min(face[0].start + 1);
    indices(&face)
}

/// The boxes that make up what `outer` has beyond `inner`, which lies within it.
///
/// Each axis gives a slab below `inner` and one above. Edges and corners go to the slabs of their last axis.
pub(super) fn shell<const D: usize>(outer: &Extent<D>, inner: &Extent<D>) -> impl Iterator<Item = Extent<D>> + use<D> {
    let outer = outer.clone();
    let inner = inner.clone();
    let slabs_across = move |axis: usize| {
        let below = outer[axis].start..inner[axis].start;
        let above = inner[axis].end..outer[axis].end;
        [below, above].map(|thickness| {
            std::array::from_fn(|other| match other.cmp(&axis) {
                Ordering::Less => outer[other].clone(),
                Ordering::Equal => thickness.clone(),
                Ordering::Greater => inner[other].clone(),
            })
        })
    };
    (0..D).flat_map(slabs_across).filter(|slab| volume(slab) > 0)
}
