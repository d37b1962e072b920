//! The names under which other modules still reach the loops over rows.

use super::{Merge, RowLoop, Selection, Sort, Total, merge_sorted};
use crate::storage::{Buffer, Distinct, Mask, Table};
use crate::{ElementKernel, Kernel, Real, Result};
use std::ops::Range;

impl Table {
    pub fn each<K: ElementKernel, const HAS_IDS: bool>(
        &mut self,
        kernel: Kernel<'_, K>,
        _: Option<()>,
    ) -> Result<K::Output> {
        RowLoop::with_ids(self, kernel).reduce()
    }

    pub fn each_in<K: ElementKernel>(&mut self, rows: Range<usize>, kernel: Kernel<'_, K>) -> Result<K::Output> {
        RowLoop::with_ids(self, kernel).reduce_range(rows)
    }

    pub fn each_past_end<K: ElementKernel>(&mut self, count: usize, kernel: Kernel<'_, K>) -> Result<K::Output> {
        RowLoop::with_ids(self, kernel).reduce_past_end(count)
    }

    pub fn total<K: ElementKernel>(&mut self, total: &mut Total, kernel: Kernel<'_, K>) -> Result<K::Output> {
        RowLoop::with_ids(self, kernel).start_total(total)
    }

    pub fn total_of<K: ElementKernel>(
        &mut self,
        rows: &Distinct,
        total: &mut Total,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output> {
        RowLoop::with_ids(self, kernel).start_total_of(rows, total)
    }

    pub fn select<K: ElementKernel<Output = bool>, const HAS_IDS: bool>(
        &mut self,
        selection: &mut Selection,
        test: Kernel<'_, K>,
        rows: &mut Distinct,
    ) -> Result<usize> {
        RowLoop::with_ids(self, test).select(selection, rows)
    }

    pub fn measure<K: ElementKernel<Output: Real>>(
        &mut self,
        kernel: Kernel<'_, K>,
        values: &mut Buffer<f64>,
    ) -> Result<()> {
        RowLoop::with_ids(self, kernel).store_outputs(values)
    }

    pub fn merge_sorted(
        &mut self,
        (rule, mask): (Merge, Mask),
        source: &Self,
        sort: &Sort,
        present: Option<usize>,
    ) -> Result<()> {
        merge_sorted(self, rule, mask, source, sort, present)
    }
}
