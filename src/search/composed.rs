//! A sum over pairs, and then an element kernel that takes it.
//!
//! Where calls run in lockstep, one call does both for its particle, so the sum is never stored. Elsewhere, and with a
//! half list, the sums are kept for a second pass. Both ways give the same bits.

#![allow(unsafe_code)]

use super::PairSearch;
use super::loops::{Adder, RowFilter, SumLaunch, with_pairs};
use super::skin::Gauge;
use super::traversal::{Candidates, Pairs};
use crate::backend::{Plain, Work};
use crate::error::{Result, lock};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::label::Label;
use crate::kernel::masks::{IdReads, Reads, StaticMask as _, Writes};
use crate::kernel::property::All;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::reduce::Reduce;
use crate::kernel::supplied::{IdAndImage, Summed};
use crate::kernel::{ElementKernel, Kernel, PairKernel};
use crate::math::{Real, VecN};
use crate::parallel::Total;
use crate::storage::{ColumnMask, Replacement};
use corpuscle_macros::{Data, helper, kernel};
use std::collections::BTreeMap;
use std::sync::Mutex;

/// The particles as the element kernel finds them, and as it leaves them.
#[derive(Data)]
struct Update<A: Aggregate> {
    before: Rows<A>,
    after: Rows<A>,
    ids: Rows<IdAndImage>,
}

#[helper]
impl<A: Aggregate> Update<A> {
    unsafe fn apply<E, T: Reduce>(&self, kernel: &E, row: usize, total: T) -> E::Output
    where
        E: ElementKernel<Summed<T>, Element = A>,
    {
        let mut particle = self.before.load::<Reads<E, Summed<T>>>(row);
        let id = self.ids.load::<IdReads<E, Summed<T>>>(row);
        let output = kernel.call(&mut particle, Summed { total, row }, id);
        self.after.store::<Writes<E, Summed<T>>>(row, &particle);
        output
    }
}

#[kernel(index)]
unsafe fn sum_and_update<K, E, A: Aggregate, R: Real, const D: usize, C: Candidates, const PER_PARTICLE: bool>(
    call: usize,
    pair_kernel: &K,
    element_kernel: &E,
    pairs: &Pairs<A, A, R, D, C, PER_PARTICLE>,
    filter: &RowFilter,
    update: &Update<A>,
    new_positions: Raw<VecN<R, D>>,
    gauge: &Gauge<R, D>,
) -> E::Output
where
    K: PairKernel<A, A, Separation = VecN<R, D>>,
    E: ElementKernel<Summed<K::Output>, Element = A>,
{
    let Some(row) = filter.row(call) else { return E::Output::identity() };
    let mut adder = Adder { total: K::Output::identity() };
    pairs.visit(pair_kernel, row, &mut adder);
    let output = update.apply(element_kernel, row, adder.total);
    gauge.note(new_positions, row);
    output
}

#[kernel(index)]
unsafe fn update_with_kept<E, T: Reduce, A: Aggregate>(
    row: usize,
    kernel: &E,
    sums: Raw<T>,
    update: &Update<A>,
) -> E::Output
where
    E: ElementKernel<Summed<T>, Element = A>,
{
    update.apply(kernel, row, sums.get(row))
}

impl<A: Aggregate, R: Real, const D: usize, const LISTED: bool, const PER_PARTICLE: bool>
    PairSearch<'_, A, A, R, D, LISTED, PER_PARTICLE>
{
    /// For a kernel that writes some columns, while the launch reads others, or the same, in other rows.
    fn update(&self, replacement: &Replacement, written: ColumnMask, read_of_other_rows: ColumnMask) -> Update<A> {
        let table = &*self.own.table;
        assert!(written & replacement.contested & table.nested_columns() == 0);
        let after = replacement.rows_of::<A, All>(table, written, read_of_other_rows);
        Update { before: table.rows(), after, ids: table.rows_from(self.own.columns.id) }
    }

    /// Runs both kernels in one pass, over a full list or none. Returns this rank's part of the second's total.
    pub(crate) fn sum_and_update<K, E>(
        &mut self,
        pair_kernel: &Kernel<'_, K>,
        element_kernel: &Kernel<'_, E>,
        launch: SumLaunch<'_>,
        total: &mut Total,
    ) -> Result<E::Output>
    where
        K: PairKernel<A, A, Separation = VecN<R, D>>,
        E: ElementKernel<Summed<K::Output>, Element = A>,
    {
        assert!(self.others.is_none() && !(LISTED && self.list.is_half()));
        self.ready_part_for::<K>(launch.part)?;
        let filter = self.filter(launch)?;
        let written = Writes::<E, Summed<K::Output>>::bits().into();
        let update = self.update(launch.replacement, written, self.read_of_other_rows::<K>());
        let columns = self.own.columns;
        // This checks the type of the column.
        let _: Raw<VecN<R, D>> = self.own.table.raw(columns.position);
        let new_positions = Raw::new(update.after.column(columns.position));
        let gauge = self.own.memory.skin_check.gauge(launch.gauge, self.own.table, columns.reference());
        with_pairs!(self, |pairs| {
            // SAFETY: the pairs have been checked. Each call writes its own row, of planes that no other reads.
            let both = unsafe {
                sum_and_update(&pair_kernel.body, &element_kernel.body, &pairs, &filter, &update, new_positions, &gauge)
            };
            total.run_with(
                filter.work(),
                both.labelled(joint_label(pair_kernel.label, "then", element_kernel.label)),
                Plain,
            )
        })
    }

    /// The first of two passes.
    pub(crate) fn keep_sums<K>(&mut self, kernel: &Kernel<'_, K>, launch: SumLaunch<'_>) -> Result<()>
    where
        K: PairKernel<A, A, Separation = VecN<R, D>>,
    {
        let sums = self.own.memory.sums.reserve_as::<K::Output>(self.own.table.len())?;
        // SAFETY: there is a row for each particle, in memory that serves nothing else.
        unsafe { self.sum_into(kernel, Rows::within(sums.planes), launch) }
    }

    /// The second of two passes. Returns this rank's part of the kernel's total.
    pub(crate) fn update_with_kept<E, T: Reduce>(
        &mut self,
        kernel: &Kernel<'_, E>,
        replacement: &Replacement,
        total: &mut Total,
    ) -> Result<E::Output>
    where
        E: ElementKernel<Summed<T>, Element = A>,
    {
        let rows = self.own.table.len();
        let sums = self.own.memory.sums.reserve_as::<T>(rows)?;
        let update = self.update(replacement, Writes::<E, Summed<T>>::bits().into(), 0);
        // SAFETY: the first pass has left a sum for each row, and each call touches only its own.
        total.run(Work::from(rows), unsafe { update_with_kept(&kernel.body, sums, &update) }.labelled(kernel.label))
    }
}

/// The name that errors and profiles give to a pass of two kernels. A program has few, so they are kept for good.
pub(super) fn joint_label(first: Label, word: &'static str, second: Label) -> Label {
    static LABELS: Mutex<BTreeMap<[&str; 3], &str>> = Mutex::new(BTreeMap::new());
    let joined = || &*format!("{first}, {word} {second}").leak();
    Label { name: lock(&LABELS).entry([first.name, word, second.name]).or_insert_with(joined), ..first }
}
