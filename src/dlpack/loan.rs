//! The course of a loan: the columns become current, are lent, and leave their memory to the tensors that remain.

use super::tensor::{Access, Tensor};
use crate::backend::Side;
use crate::error::{Result, require};
use crate::storage::{Column, ColumnMask, Table};

pub(super) struct Loan {
    /// The positions of the columns, in the order of their tensors.
    pub columns: &'static [usize],
    pub side: Side,
    pub access: Access,
    /// How many rows past the table's end go with them.
    pub ghosts: usize,
}

/// Fails unless the column is a matrix of one type.
fn check_is_tensor(column: &Column) -> Result<()> {
    let name = column.info.name;
    require!(
        column.info.is_flat && !column.info.has_bounded_list,
        "`{name}` cannot be a tensor, since it has a list or a `HostOnly` in it"
    );
    let scalars = &column.scalars;
    require!(
        scalars.first().is_some_and(|first| scalars.iter().all(|scalar| scalar == first)),
        "`{name}` cannot be a tensor, since it does not consist of numbers of one type"
    );
    Ok(())
}

impl Loan {
    pub fn run<T>(self, table: &mut Table, borrower: impl FnOnce(Vec<Tensor>) -> Result<T>) -> Result<T> {
        let tensors = self.begin(table)?;
        let outcome = borrower(tensors);
        let ended = self.end(table);
        outcome.and_then(|value| ended.map(|()| value))
    }

    fn begin(&self, table: &mut Table) -> Result<Vec<Tensor>> {
        let mask: ColumnMask = self.columns.iter().fold(0, |mask, column| mask | 1 << column);
        table.selected(mask).try_for_each(check_is_tensor)?;
        table.read(self.side, mask)?;
        match (self.access, self.side) {
            (Access::Read, _) => {}
            (Access::Write, Side::Host) => table.write_on_host(mask, &(0..table.len()))?,
            (Access::Write, Side::Device) => table.lend_for_writing(mask)?,
        }
        let rows = table.len() + self.ghosts;
        let tensor = |&column: &usize| Tensor::of(&table.columns[column], self.side, rows, self.access);
        Ok(self.columns.iter().map(tensor).collect())
    }

    fn end(&self, table: &mut Table) -> Result<()> {
        table.end_lending();
        self.columns.iter().try_for_each(|&column| table.columns[column].stop_sharing(self.side))
    }
}
