//! Every index of a range is visited exactly once.

use crate::common::{Suite, assert_error};
use crate::named;
use corpuscle::Order::{ColumnMajor, RowMajor};
use corpuscle::{Aggregate, All, Atomic, Context, ErrorKind, Indices, MinMax, Result, Vector, kernel};
use std::ops::Range;

/// The parameters that two kernels share.
#[derive(Aggregate, Clone, Copy)]
struct Bounds<const D: usize> {
    low: [i64; D],
    extents: [i64; D],
}

#[corpuscle::helper]
impl<const D: usize> Bounds<D> {
    fn number(&self, index: [i64; D]) -> usize {
        let mut number = 0;
        for axis in 0..D {
            let offset = index[axis] - self.low[axis];
            assert!(0 <= offset && offset < self.extents[axis]);
            number = number * self.extents[axis] + offset;
        }
        number as usize
    }
}

#[kernel(index)]
fn visit<const D: usize>(index: [i64; D], bounds: &Bounds<D>, visits: &Atomic<u32>) {
    visits.add(bounds.number(index), 1);
}

#[kernel(index)]
fn add_up<const D: usize>(index: [i64; D], bounds: &Bounds<D>) -> (u64, f64) {
    (1, bounds.number(index) as f64)
}

#[kernel]
fn extremes(visits: &u32) -> MinMax<u32> {
    MinMax::of(*visits)
}

fn check<const D: usize>(context: &Context, ranges: [Range<i64>; D], tile: Option<[usize; D]>) -> Result<()> {
    let bounds = Bounds {
        low: ranges.clone().map(|range| range.start),
        extents: ranges.clone().map(|range| range.end - range.start),
    };
    let count = bounds.extents.iter().product::<i64>() as u64;
    for (among, within) in
        [(RowMajor, RowMajor), (RowMajor, ColumnMajor), (ColumnMajor, RowMajor), (ColumnMajor, ColumnMajor)]
    {
        let indices = tile.into_iter().fold(Indices::new(ranges.clone()).order(among, within), Indices::tiles);
        let mut visits = Vector::zeros(context, count as usize)?;
        let mut results = Vector::zeros(context, 2)?;
        context.for_each(indices.clone(), visit(&bounds, &*visits.to_atomic(All)?))?;
        assert_eq!(visits.reduce(extremes())?, MinMax::of(1), "{indices:?}");
        context.reduce_into(indices.clone(), add_up(&bounds), &mut results, 1)?;
        let expected = (count, (count * (count - 1) / 2) as f64);
        assert_eq!(context.reduce(indices, add_up(&bounds))?, expected);
        assert_eq!(results.to_vec()?, [(0, 0.0), expected]);
    }
    Ok(())
}

fn shape<const D: usize>(context: &Context, shape: [i64; D]) -> Result<()> {
    for low in [0, 1] {
        for tile in [None, Some(std::array::from_fn(|axis| [7, 3, 4, 3, 2, 3][axis]))] {
            check(context, shape.map(|len| low..len), tile)?;
        }
    }
    Ok(())
}

fn ranks_1_to_3(context: &Context) -> Result<()> {
    shape(context, [5000])?;
    shape(context, [100, 100])?;
    shape(context, [100, 10, 100])
}

fn ranks_4_to_6(context: &Context) -> Result<()> {
    shape(context, [100, 10, 10, 10])?;
    shape(context, [100, 10, 10, 10, 5])?;
    shape(context, [100, 10, 10, 10, 5, 5])
}

fn long_axes_and_many_tiles(context: &Context) -> Result<()> {
    check(context, [0..2, 0..131_072], None)?;
    check(context, [0..131_072, 0..2], None)?;
    check(context, [0..1031, 0..1033], Some([3, 515]))?;
    (0..3).try_for_each(|long| {
        check::<3>(context, std::array::from_fn(|axis| 0..if axis == long { 140_001 } else { 2 }), Some([2; 3]))
    })
}

#[kernel(index)]
fn one<const D: usize>(_: [i64; D]) -> u64 {
    1
}

#[allow(clippy::reversed_empty_ranges)]
fn bounds_are_signed_and_wide(context: &Context) -> Result<()> {
    check(context, [-4..4, -4..4], None)?;
    check(context, [i64::MIN..i64::MIN + 5, i64::MAX - 9..i64::MAX], Some([2, 4]))?;
    assert_eq!(context.reduce([100..95, 100..105], one())?, 0);
    assert_eq!(context.reduce([100..95, 105..100], one())?, 0);
    assert_eq!(context.reduce([i64::MIN..i64::MAX, 0..0], one())?, 0);
    assert_eq!(context.reduce([0..65_536, 0..65_536], one())?, 1 << 32);
    Ok(())
}

fn bad_ranges_are_refused(context: &Context) -> Result<()> {
    assert_error(
        context.reduce(Indices::new([0..4, 0..4]).tiles([2, 0]), one()),
        ErrorKind::Input,
        "the tile [2, 0] is 0 along axis 1",
    );
    assert_error(context.reduce([0..1 << 40, 0..1 << 40], one()), ErrorKind::Input, "0..1099511627776 along axis 1");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        ranks_1_to_3,
        ranks_4_to_6,
        long_axes_and_many_tiles,
        bounds_are_signed_and_wide,
        bad_ranges_are_refused
    ]);
}
