//! From what a kernel returns for each member of a tuple to the sum for each particle.

#![allow(unsafe_code)]

use super::store::{Entries, TupleStore};
use crate::backend::Work;
use crate::error::Result;
use crate::kernel::IndexKernel;
use crate::kernel::aggregate::{Aggregate, PropertyInfo};
use crate::kernel::masks::Every;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::reduce::Reduce;
use crate::parallel::PartRows;
use crate::storage::Table;
use corpuscle_macros::{helper, kernel};
use std::any::TypeId;

/// What the kernel of a sum over tuples returns: an array with a share for each member, or such an array and a total.
#[helper]
#[diagnostic::on_unimplemented(
    message = "a sum over tuples takes a share for each of the {N} members, and not a `{Self}`",
    note = "return an array, as `[Vec3; {N}]`, or an array and a total, as `([Vec3; {N}], f64)`"
)]
pub trait Shares<const N: usize>: Aggregate {
    /// What each member gets.
    type Share: Reduce;
    /// What is combined over all tuples.
    type Total: Reduce;

    #[doc(hidden)]
    fn split(self) -> ([Self::Share; N], Self::Total);
}

#[helper]
impl<S: Reduce, const N: usize> Shares<N> for [S; N] {
    type Share = S;
    type Total = ();

    fn split(self) -> ([S; N], ()) {
        (self, ())
    }
}

#[helper]
impl<S: Reduce, T: Reduce, const N: usize> Shares<N> for ([S; N], T) {
    type Share = S;
    type Total = T;

    fn split(self) -> ([S; N], T) {
        self
    }
}

#[kernel(index)]
pub(super) unsafe fn keep_shares<K: IndexKernel<Output = O>, O: Shares<N>, const N: usize>(
    call: usize,
    part: &PartRows,
    body: &K,
    entries: Entries,
    kept: Raw<O::Share>,
) -> O::Total {
    let Some(tuple) = part.row(call) else { return O::Total::identity() };
    let (shares, total) = body.call(tuple).split();
    for member in 0..N {
        kept.set(entries.of(tuple, member), shares[member]);
    }
    total
}

/// What a sum does with the value that a particle had before.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Earlier {
    Replace,
    AddTo,
}

#[kernel(index)]
unsafe fn add_up_shares<S: Reduce>(
    row: usize,
    starts: Raw<u32>,
    memberships: Raw<u32>,
    shares: Raw<S>,
    sums: &Rows<S>,
    keeps_earlier: bool,
) {
    let mut sum = if keeps_earlier { sums.load::<Every>(row) } else { S::identity() };
    for k in starts.get(row)..starts.get(row + 1) {
        sum = sum.combine(shares.get(memberships.get(k as usize) as usize));
    }
    sums.store::<Every>(row, &sum);
}

/// The table of shares of one type, which is made when it is first needed.
fn table_of<'a, S: Aggregate>(tables: &'a mut Vec<Table>, tuples: &Table) -> &'a mut Table {
    let known = tables.iter().position(|table| (table.columns[0].info.type_id)() == TypeId::of::<S>());
    let place = known.unwrap_or_else(|| {
        tables.push(Table::new(&tuples.device, [PropertyInfo::of::<S>("share")]));
        tables.len() - 1
    });
    &mut tables[place]
}

impl TupleStore {
    /// Makes room for a share for each membership.
    pub(super) fn reserve_shares<S: Reduce>(&mut self) -> Result<Raw<S>> {
        let entries = self.entries().0.len();
        let table = table_of::<S>(&mut self.shares, &self.table);
        table.clear_with_room_for(entries + self.link.homeward.arrivals())?;
        table.adopt_rows(entries);
        Ok(table.raw(0))
    }

    /// Sends the shares of fetched members to their ranks.
    ///
    /// Collective.
    pub(super) fn send_shares_home<S: Reduce>(&mut self) -> Result<()> {
        if self.context.ranks() == 1 {
            return Ok(());
        }
        self.link.homeward.send(&self.context, None, table_of::<S>(&mut self.shares, &self.table), !0)
    }

    /// # Safety
    /// The shares must be those of `reserve_shares`. `sums` must have the rows of the linked set, which nothing else uses.
    pub(super) unsafe fn add_up<S: Reduce>(&self, shares: Raw<S>, sums: &Rows<S>, earlier: Earlier) -> Result<()> {
        let starts = &self.memberships.starts;
        let listed = self.memberships.listed.raw();
        // SAFETY: the caller's promise, and each call has a row of its own.
        let kernel = unsafe { add_up_shares(starts.raw(), listed, shares, sums, earlier == Earlier::AddTo) };
        self.table.device.run(Work::heavy(starts.len() - 1), kernel)
    }
}
