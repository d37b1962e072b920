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
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.on(&[Backend::Mirror, Backend::Cuda], true, named![only_used_properties_move]);
}
