//! Checks a merge before anything is written, and finds which column and which row go where.

use super::sealed::Destination;
use crate::backend::Side;
use crate::error::{Result, require};
use crate::kernel::property::All;
use crate::parallel::Sort;
use crate::parallel::rows::{Repeats, check_index_list};
use crate::storage::{Table, Vector, View};
use corpuscle_macros::kernel;
use std::ops::Range;

/// A column of the source, the column of the target that it goes into, and the side on which they meet.
#[derive(Clone, Copy)]
pub(super) struct ColumnPair {
    pub from: usize,
    pub into: usize,
    pub side: Side,
}

/// Checks that the columns of each pair have one type, and makes the source's current.
pub(super) fn pair_columns(
    side: Side,
    target: &Table,
    into: &[usize],
    source: &mut Table,
    from: &[usize],
) -> Result<Vec<ColumnPair>> {
    require!(into.len() == from.len(), "{} properties cannot take the values of {}", into.len(), from.len());
    if side == Side::Device {
        source.check_device(&target.device, "the other vector")?;
    }
    let mut pairs = Vec::new();
    for (&into, &from) in into.iter().zip(from) {
        let target_column = &target.columns[into];
        let source_column = &mut source.columns[from];
        require!(
            (target_column.info.type_id)() == (source_column.info.type_id)(),
            "property `{}` has another type than `{}`, which it is to take",
            target_column.info.name,
            source_column.info.name
        );
        // Only the host can allocate a list.
        let side = if target_column.values.is_some() { Side::Host } else { side };
        source_column.read(side)?;
        pairs.push(ColumnPair { from, into, side });
    }
    Ok(pairs)
}

/// What a `Sort` of an index list gives, on the host.
#[derive(Default)]
pub(super) struct HostSort {
    /// The indices in ascending order.
    pub keys: Vec<u64>,
    /// The entry that each index was.
    pub order: Vec<u32>,
}

impl HostSort {
    /// Sorts a list, and checks that its indices are below `len`.
    fn new(list: &Vector<usize>, len: usize) -> Result<Self> {
        let mut entries: Vec<_> = list.iter()?.map(|index| index as u64).zip(0..=u32::MAX).collect();
        entries.sort_unstable();
        if let Some((index, entry)) = entries.last() {
            require!(
                *index < len as u64,
                "entry {entry} of the index list is {index}, which is out of bounds for length {len}"
            );
        }
        let (keys, order) = entries.into_iter().unzip();
        Ok(Self { keys, order })
    }
}

#[kernel(index)]
fn entry(entry_number: usize, list: &View<usize>) -> usize {
    list.at(entry_number)
}

/// An index list, sorted on each side on which some columns meet.
pub(super) struct SortedList {
    pub on_host: HostSort,
    pub on_device: Sort,
}

/// Where the rows of a source go. They are all within the target.
pub(super) struct RowPlan {
    /// The target's rows that may change. Without a list, the source's rows go to these in order.
    pub written: Range<usize>,
    pub list: Option<SortedList>,
}

impl RowPlan {
    /// Plans for a source of `count` rows.
    pub fn new(
        side: Side,
        target: &Table,
        pairs: &[ColumnPair],
        count: usize,
        destination: Destination<'_>,
    ) -> Result<Self> {
        let len = target.len();
        match destination {
            Destination::Offset(offset) => {
                require!(
                    offset <= len && count <= len - offset,
                    "{count} elements from {offset} on are out of bounds for length {len}"
                );
                Ok(Self { written: offset..offset + count, list: None })
            }
            Destination::Listed(list) => {
                require!(list.len() == count, "the index list has {} entries for {count} elements", list.len());
                require!(
                    count <= u32::MAX as usize,
                    "cannot merge {count} elements: the limit on one rank is {}",
                    u32::MAX
                );
                let mut sorted = SortedList { on_host: HostSort::default(), on_device: Sort::new(&target.device) };
                if pairs.iter().any(|pair| pair.side == Side::Host) {
                    sorted.on_host = HostSort::new(list, len)?;
                }
                if side == Side::Device {
                    check_index_list(&target.device, list, len, Repeats::Allow)?;
                    sorted.on_device.sort(count, entry(&*list.to_kernel(All)?))?;
                }
                Ok(Self { written: 0..len, list: Some(sorted) })
            }
        }
    }
}
