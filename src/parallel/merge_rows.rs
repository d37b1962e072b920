//! Merges rows of one column into those of another, in a fixed order.

use super::{Merge, Sort};
use crate::backend::{Device, Side};
use crate::kernel::aggregate::Planes;
use crate::kernel::raw::Raw;
use crate::kernel::scalar::Scalar;
use crate::kernel::view::check_index;
use crate::storage::{Column, Mask, Table};
use crate::{Number, Result, helper, kernel};
use corpuscle_macros::Data;

/// Row `order[k]` goes to row `sorted[k]`, which ascends. Without those lists, row `k` goes to `offset + k`.
#[derive(Clone, Copy, Data)]
pub(super) struct Targets {
    pub offset: usize,
    pub count: usize,
    /// The rows that there are to go to.
    pub len: usize,
    pub sorted: Raw<u64>,
    pub order: Raw<u32>,
    /// If it is given, a target that is not present takes its first value as it is.
    pub present: Raw<bool>,
}

impl Targets {
    pub fn run(offset: usize, count: usize, len: usize) -> Self {
        Self { offset, count, len, sorted: Raw::null(), order: Raw::null(), present: Raw::null() }
    }

    pub fn sorted(sort: &Sort, len: usize) -> Self {
        Self { sorted: sort.keys().raw(), order: sort.order().raw(), ..Self::run(0, sort.order().len(), len) }
    }
}

#[helper]
impl Targets {
    pub unsafe fn rows(&self, k: usize) -> (usize, usize) {
        if self.sorted.is_null() {
            (k, self.offset + k)
        } else {
            (self.order.get(k) as usize, self.sorted.get(k) as usize)
        }
    }

    /// Whether a row is the first that goes to its target.
    unsafe fn leads(&self, k: usize) -> bool {
        check_index(self.rows(k).1, self.len);
        k == 0 || self.rows(k - 1).1 != self.rows(k).1
    }
}

/// The first call for a target takes all that go there.
#[kernel(index)]
unsafe fn merge_planes<T: Number>(
    first: usize,
    rule: Merge,
    targets: &Targets,
    planes: usize,
    from: Raw<T>,
    to: Raw<T>,
) {
    let target = targets.rows(first).1;
    if !targets.leads(first) {
        return;
    }
    let is_new = !targets.present.is_null() && !targets.present.get(target);
    for plane in 0..planes {
        let (from, to) = (from.plane(plane), to.plane(plane));
        let (mut value, mut k) = (to.get(target), first);
        while k < targets.count && targets.rows(k).1 == target {
            let arrival = from.get(targets.rows(k).0);
            value = match if is_new && k == first { Merge::Replace } else { rule } {
                Merge::Replace => arrival,
                Merge::Add => value + arrival,
                Merge::Min => value.lesser(arrival),
                Merge::Max => value.greater(arrival),
            };
            k += 1;
        }
        to.set(target, value);
    }
}

#[kernel(index)]
unsafe fn occupy(k: usize, targets: &Targets) {
    if targets.leads(k) {
        targets.present.set(targets.rows(k).1, true);
    }
}

/// Merges planes of the type of a flat column.
///
/// # Safety
/// The planes and the lists must be on that side and have the rows that `targets` names, which nothing else uses.
pub(super) unsafe fn merge_column(
    device: &Device,
    side: Side,
    column: &Column,
    rule: Merge,
    targets: &Targets,
    ends: [Planes; 2],
) -> Result<()> {
    let [mut from, mut to] = ends;
    for run in column.scalars.chunk_by(|a, b| a == b) {
        macro_rules! merge {
            ($($scalar:pat => $ty:ty),*) => { match run[0] {$(
                $scalar => {
                    let rule = if run[0] == Scalar::Bool && rule == Merge::Add { Merge::Max } else { rule };
                    // SAFETY: the caller's promise, and each target has one call.
                    let kernel = unsafe { merge_planes::<$ty>(rule, targets, run.len(), Raw::new(from), Raw::new(to)) };
                    if side == Side::Host { device.run_on_host(targets.count, kernel) } else { device.run(targets.count, kernel) }
                })*
            }};
        }
        use Scalar::*;
        merge!(Bool | U8 => u8, U16 => u16, U32 => u32, U64 => u64, I8 => i8, I16 => i16, I32 => i32, I64 => i64, F32 => f32, F64 => f64)?;
        for planes in [&mut from, &mut to] {
            planes.base += run.len() * run[0].bytes() * planes.stride;
        }
    }
    Ok(())
}

impl Table {
    /// Merges the first columns of `source` into these flat ones, on the device. Each row goes to the one that was its key
    /// in the sort. `present` is a column of `bool`s that says which rows hold a value, and then has those that gain one.
    pub fn merge_sorted(
        &mut self,
        (rule, mask): (Merge, Mask),
        source: &Self,
        sort: &Sort,
        present: Option<usize>,
    ) -> Result<()> {
        assert!(sort.order().is_below(source.capacity()) && present.is_none_or(|column| mask >> column & 1 == 0));
        assert!(source.device.id == self.device.id);
        let present = present.map_or(Raw::null(), |column| self.raw(column));
        let targets = Targets { present, ..Targets::sorted(sort, self.len()) };
        // SAFETY: the sort has finished, so it has rows of the source and keys that ascend, which the kernels check. The
        // table is borrowed mutably.
        unsafe {
            for (own, arrived) in self.selected(mask).zip(&source.columns) {
                assert!(own.values.is_none() && own.scalars == arrived.scalars);
                merge_column(
                    &self.device,
                    Side::Device,
                    own,
                    rule,
                    &targets,
                    [arrived.device_planes(), own.device_planes()],
                )?;
            }
            if present.is_null() { Ok(()) } else { self.device.run(targets.count, occupy(&targets)) }
        }
    }
}
