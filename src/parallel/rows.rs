//! Runs an element kernel on the rows of a table.
//!
//! `each` turns the element kernel into an index kernel that loads a row, calls it and stores the row, without checks.
//! That is sound as long as no row is out of bounds or visited twice. Each method of `RowLoop` is one way to ensure so.

#![allow(unsafe_code)]

use super::index_set::{IndexSet, index_list_on};
use super::partials::ResultSlot;
use super::walk::Fold;
use super::{Selection, Sort, Total};
use crate::backend::{Device, Work};
use crate::error::{Result, require};
use crate::kernel::aggregate::{Aggregate, Planes};
use crate::kernel::masks::{IdReads, Reads, StaticMask as _, Writes};
use crate::kernel::raw::{Raw, Rows, start_loads_now};
use crate::kernel::reduce::Reduce;
use crate::kernel::stored::lend_row;
use crate::kernel::supplied::IdAndImage;
use crate::kernel::{ElementKernel, IndexKernel, Kernel};
use crate::math::{Min, Number, Real};
use crate::storage::{Buffer, ColumnMask, Distinct, Table, Vector, View};
use corpuscle_macros::kernel;
use std::ops::Range;

#[kernel(index)]
unsafe fn each<K: ElementKernel, const HAS_IDS: bool>(
    row: usize,
    body: &K,
    rows: &Rows<K::Element>,
    ids: &Rows<IdAndImage>,
) -> K::Output {
    let mut element = rows.load_to_lend::<Reads<K>>(row);
    start_loads_now::<Reads<K>>();
    let mut in_planes = 0;
    let lent = lend_row(rows, row, &mut element, &mut in_planes);
    let output =
        if HAS_IDS { body.call(lent, row, ids.load::<IdReads<K>>(row)) } else { body.call(lent, row, row as u64) };
    rows.store_back::<Reads<K>, Writes<K>>(row, &element, in_planes);
    output
}

#[kernel(index)]
fn listed<K: IndexKernel>(entry: usize, rows: &View<u32>, body: &K) -> K::Output {
    body.call(rows.at(entry) as usize)
}

#[kernel(index)]
fn widened<K: IndexKernel<Output: Real>>(row: usize, body: &K) -> f64 {
    body.call(row).to_f64()
}

/// Which rows a launch visits.
enum Visits {
    AllRows,
    /// The other rows keep their values, so the columns that the kernel writes must be current as well.
    SomeRows,
}

/// An element kernel, and a table whose first columns are those of its element.
#[must_use]
pub(crate) struct RowLoop<'a, K, const HAS_IDS: bool> {
    table: &'a mut Table,
    kernel: Kernel<'a, K>,
}

impl<'a, K: ElementKernel> RowLoop<'a, K, false> {
    /// The loop in which an element's id is its row.
    pub fn without_ids(table: &'a mut Table, kernel: Kernel<'a, K>) -> Self {
        Self { table, kernel }
    }
}

impl<'a, K: ElementKernel> RowLoop<'a, K, true> {
    /// The loop over a table that has the ids and the images in the columns after those of the element.
    pub fn with_ids(table: &'a mut Table, kernel: Kernel<'a, K>) -> Self {
        Self { table, kernel }
    }

    /// `reduce` over the rows that follow the last, such as ghosts. They must have what the kernel reads.
    pub fn reduce_past_end(self, count: usize) -> Result<K::Output> {
        let Self { table, kernel } = self;
        let past_end = table.len()..table.len() + count;
        assert!(past_end.end <= table.capacity());
        assert!(ColumnMask::from(Writes::<K>::bits()) & table.nested_columns() == 0);
        let rows = table.rows();
        let ids = table.rows_from(Self::ID_COLUMN);
        // SAFETY: each call has a row of its own within the capacity, and the table is borrowed mutably.
        let each = unsafe { each::<K, true>(&kernel.body, &rows, &ids) };
        past_end.launch(&table.device, Fold::to_host(each.labelled(kernel.label)))
    }
}

impl<K: ElementKernel, const HAS_IDS: bool> RowLoop<'_, K, HAS_IDS> {
    const ID_COLUMN: usize = K::Element::PROPERTIES.len();

    /// Makes current what the kernel reads, hands `launch` the kernel for one row, and marks what it has written.
    ///
    /// # Safety
    /// `launch` must call that kernel only for rows of the table, and for each at most once.
    unsafe fn run<T>(
        self,
        visits: Visits,
        launch: impl FnOnce(&Device, Kernel<'_, each<K, HAS_IDS>>) -> Result<T>,
    ) -> Result<T> {
        let Self { table, kernel } = self;
        let writes = ColumnMask::from(Writes::<K>::bits());
        let mut reads = ColumnMask::from(Reads::<K>::bits());
        if HAS_IDS {
            reads |= ColumnMask::from(IdReads::<K>::bits()) << Self::ID_COLUMN;
        }
        match visits {
            Visits::AllRows => {
                table
                    .device
                    .count_traffic(kernel.label, || table.len() * (table.row_bytes(reads) + table.row_bytes(writes)));
            }
            Visits::SomeRows => reads |= writes,
        }
        table.launch(reads, writes, 0..table.len(), |table| {
            let rows = table.rows();
            let ids = if HAS_IDS { table.rows_from(Self::ID_COLUMN) } else { Rows::new(|_| Planes::default()) };
            // SAFETY: the caller's promise, and the kernel's views cannot be of a table that is borrowed mutably.
            let each = unsafe { each::<K, HAS_IDS>(&kernel.body, &rows, &ids) };
            launch(&table.device, each.labelled(kernel.label))
        })
    }

    /// Runs the kernel on every row, and combines what it returns.
    pub fn reduce(self) -> Result<K::Output> {
        self.reduce_to(None)
    }

    /// `reduce`, but with a slot the result goes there.
    pub(super) fn reduce_to(self, slot: Option<ResultSlot<K::Output>>) -> Result<K::Output> {
        let len = self.table.len();
        // SAFETY: a count has each row once.
        unsafe { self.run(Visits::AllRows, |device, kernel| len.launch(device, Fold { kernel, slot })) }
    }

    /// `reduce` over a range of rows.
    pub fn reduce_range(self, rows: Range<usize>) -> Result<K::Output> {
        assert!(rows.end <= self.table.len());
        // SAFETY: a range has each row once.
        unsafe { self.run(Visits::SomeRows, |device, each| rows.launch(device, Fold::to_host(each))) }
    }

    /// `reduce` over a user's list of rows, which it checks first.
    pub(super) fn reduce_list(self, list: &Vector<usize>) -> Result<K::Output> {
        check_index_list(&self.table.device, list, self.table.len(), Repeats::Refuse(&mut self.table.scratch))?;
        // SAFETY: the list was just checked, and stays borrowed.
        unsafe { self.run(Visits::SomeRows, |device, each| list.launch(device, Fold::to_host(each))) }
    }

    /// `reduce` as the first half of a reduction over all ranks, which `Total::finish` completes.
    pub fn start_total(self, total: &mut Total) -> Result<K::Output> {
        let work = Work::from(self.table.len());
        // SAFETY: a count has each row once.
        unsafe { self.run(Visits::AllRows, |_, each| total.run(work, each)) }
    }

    /// The first half of a histogram over all ranks, which `Total::finish_histogram` completes.
    pub fn start_histogram<T: Reduce>(self, total: &mut Total, bins: &mut Vector<T>) -> Result<()>
    where
        K: ElementKernel<Output = (usize, T)>,
    {
        let len = self.table.len();
        // SAFETY: a histogram calls the kernel once for each row.
        unsafe { self.run(Visits::AllRows, |_, each| total.start_histogram(len, each, bins)) }
    }

    /// `start_total` over a list of rows.
    pub fn start_total_of(self, rows: &Distinct, total: &mut Total) -> Result<K::Output> {
        assert!(rows.is_below(self.table.len()));
        let work = Work::heavy(rows.len());
        let rows = rows.view();
        // SAFETY: the list has rows of the table, each once.
        unsafe { self.run(Visits::SomeRows, |_, each| total.run(work, listed(&rows, &each.body).labelled(each.label))) }
    }
}

impl<K: ElementKernel<Output = bool>, const HAS_IDS: bool> RowLoop<'_, K, HAS_IDS> {
    /// Lists the rows for which the kernel returns true, and returns how many there are.
    pub fn select(self, selection: &mut Selection, rows: &mut Distinct) -> Result<usize> {
        let len = self.table.len();
        // SAFETY: the selection calls the kernel once for each row.
        unsafe { self.run(Visits::AllRows, |_, each| selection.select(len, each, rows)) }
    }
}

impl<K: ElementKernel<Output: Number>, const HAS_IDS: bool> RowLoop<'_, K, HAS_IDS> {
    /// Finds the order of the rows by the key that the kernel returns.
    pub(super) fn sort(self, sort: &mut Sort) -> Result<()> {
        let len = self.table.len();
        // SAFETY: the sort calls the kernel once for each row.
        unsafe { self.run(Visits::AllRows, |_, each| sort.sort(len, each)) }
    }
}

impl<K: ElementKernel<Output: Real>, const HAS_IDS: bool> RowLoop<'_, K, HAS_IDS> {
    /// Keeps what the kernel returns for each row.
    pub fn store_outputs(self, outputs: &mut Buffer<f64>) -> Result<()> {
        let outputs = outputs.target(self.table.len())?.heavy();
        // SAFETY: filling calls the kernel once for each row.
        unsafe { self.run(Visits::AllRows, |_, each| outputs.fill(widened(&each.body).labelled(each.label))) }
    }
}

/// Whether a list may have an index twice.
pub(super) enum Repeats<'a> {
    Allow,
    /// The visits of each index are counted in this memory.
    Refuse(&'a mut Buffer<u8>),
}

const NONE: usize = usize::MAX;

/// Finds the first entry that is out of bounds and, given counts of visits, the lowest index that repeats.
#[kernel(index)]
unsafe fn check_entry(entry: usize, indices: &View<usize>, len: usize, visits: Raw<u32>) -> (Min<usize>, Min<usize>) {
    let index = indices.at(entry);
    let repeats = index < len && !visits.is_null() && visits.increment(index) > 0;
    (Min(if index < len { NONE } else { entry }), Min(if repeats { index } else { NONE }))
}

/// Checks on the device that each index of a list is below `len`.
pub(super) fn check_index_list(device: &Device, list: &Vector<usize>, len: usize, repeats: Repeats<'_>) -> Result<()> {
    let indices = index_list_on(device, list)?;
    let visits = match repeats {
        Repeats::Allow => Raw::null(),
        Repeats::Refuse(scratch) => scratch.zeroed(size_of::<u32>() * len)?.cast(0),
    };
    // SAFETY: if there are counts, there is one for each index below `len`.
    let (Min(outside), Min(repeated)) = device.run(indices.len(), unsafe { check_entry(&indices, len, visits) })?;
    require!(
        outside == NONE,
        "entry {outside} of the index list is {}, which is out of bounds for length {len}",
        list.get(outside)?
    );
    require!(repeated == NONE, "the index list has {repeated} twice, so two calls would write one element");
    Ok(())
}
