//! A kernel moves only the properties that it uses, and never loses one that it writes in part.

use crate::common::Suite;
use crate::named;
use corpuscle::{Aggregate, Backend, Context, ElementKernel, Kernel, Result, Vec3, Vector, helper, kernel};

/// The sizes tell which properties moved.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Row {
    one: u8,
    two: u16,
    four: f32,
    twenty_four: Vec3,
}

const START: Row = Row { one: 1, two: 2, four: 4.0, twenty_four: Vec3::new(3.0, 0.0, 4.0) };

#[helper]
impl Row {
    fn double(&mut self) {
        self.two *= 2;
    }
}

#[helper]
fn clear(vector: &mut Vec3) {
    vector[0] = 0.0;
}

#[kernel]
fn overwrites(row: &mut Row) {
    row.four = row.twenty_four.norm() as f32;
}

#[kernel]
fn writes_sometimes(row: &mut Row) {
    if row.one == 0 {
        row.four = 0.0;
    }
}

#[kernel]
fn returns_early(row: &mut Row) {
    if row.one == 1 {
        return;
    }
    row.two = 0;
}

#[kernel]
fn calls(row: &mut Row) {
    row.double();
    clear(&mut row.twenty_four);
}

#[kernel]
fn aliases(row: &mut Row) {
    let alias = row;
    alias.one = 9;
}

#[kernel]
fn iterates(row: &mut Row) {
    let sum: f64 = row.twenty_four.0.iter().sum();
    row.four = (0..2).map(|k| (row.one + k) as f32).fold(sum as f32, f32::max) + row.twenty_four.0.map(|x| x as f32)[0];
}

#[kernel]
fn writes_through_borrows(row: &mut Row) {
    row.twenty_four.0[1..].iter_mut().for_each(|x| *x += 1.0);
    *None.unwrap_or(&mut row.two) = 7;
    let (small, _) = (&mut row.one, &row.four);
    *small += 1;
}

#[helper]
fn reset(row: &mut &mut Row) {
    let Row { two, .. } = *row;
    *two = 0;
}

#[kernel]
fn writes_through_a_pattern(mut row: &mut Row) {
    reset(&mut row);
}

#[helper]
impl Row {
    fn stamp(&self, other: &mut Self) {
        other.two = 9;
    }

    fn stamp_if_some(&mut self, stamp: Option<Self>) -> Option<()> {
        stamp?.stamp(self);
        self.four = 0.0;
        Some(())
    }
}

#[kernel]
fn leaves_at_a_none(row: &mut Row) {
    row.stamp_if_some(None);
    let Some(one) = (0..row.one).find(|&k| k > 5) else { return };
    row.one = one;
}

/// The bytes that go up and down for one row, and the row afterwards.
fn traffic<K: ElementKernel<Element = Row, Output = ()>>(
    context: &Context,
    kernel: Kernel<'_, K>,
) -> Result<(u64, u64, Row)> {
    let mut rows = Vector::new(context);
    let before = context.usage();
    rows.push(START)?;
    rows.for_each(kernel)?;
    let row = rows.get(0)?;
    let after = context.usage();
    Ok((after.bytes_to_device - before.bytes_to_device, after.bytes_to_host - before.bytes_to_host, row))
}

fn only_used_properties_move(context: &Context) -> Result<()> {
    assert_eq!(traffic(context, overwrites())?, (24, 4, Row { four: 5.0, ..START }));
    assert_eq!(traffic(context, writes_sometimes())?, (5, 4, START));
    assert_eq!(traffic(context, returns_early())?, (3, 2, START));
    assert_eq!(traffic(context, calls())?, (26, 26, Row { two: 4, twenty_four: Vec3::new(0.0, 0.0, 4.0), ..START }));
    assert_eq!(traffic(context, aliases())?, (31, 31, Row { one: 9, ..START }));
    assert_eq!(traffic(context, iterates())?, (25, 4, Row { four: 10.0, ..START }));
    let twenty_four = Vec3::new(3.0, 1.0, 5.0);
    assert_eq!(traffic(context, writes_through_borrows())?, (31, 27, Row { one: 2, two: 7, twenty_four, ..START }));
    assert_eq!(traffic(context, writes_through_a_pattern())?, (31, 31, Row { two: 0, ..START }));
    assert_eq!(traffic(context, leaves_at_a_none())?, (7, 7, START));
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.on(&[Backend::Mirror, Backend::Cuda], true, named![only_used_properties_move]);
}
