//! A rank's tuples without their type.

use super::link::Link;
use super::memberships::Memberships;
use crate::backend::Side;
use crate::context::Context;
use crate::error::{Result, require};
use crate::kernel::aggregate::{Aggregate, PropertyInfo, to_bytes};
use crate::math::Digest;
use crate::storage::{ColumnMask, Lent, Table, View, store_on_host};
use corpuscle_macros::{Aggregate, helper};
use std::sync::MutexGuard;

/// [`Tuples`](crate::Tuples) of any size and with any properties.
pub trait AnyTuples: Untyped {}

/// The method behind [`AnyTuples`], which other crates can neither name nor implement.
pub trait Untyped {
    fn untyped(&self) -> MutexGuard<'_, TupleStore>;
}

/// An *entry* is one member of one tuple. Those of all first members come first, then those of the second, and so on.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Entries {
    pub tuples: u32,
    /// The members of a tuple.
    pub size: u32,
    /// The ids from one plane of the members' column to the next.
    stride: usize,
}

#[helper]
impl Entries {
    pub fn len(&self) -> usize {
        self.tuples as usize * self.size as usize
    }

    pub fn of(&self, tuple: usize, member: usize) -> usize {
        member * self.tuples as usize + tuple
    }

    pub fn tuple(&self, entry: usize) -> usize {
        (entry as u32 % self.tuples) as usize
    }

    pub fn member(&self, entry: usize) -> usize {
        (entry as u32 / self.tuples) as usize
    }

    pub fn id_of(&self, ids: &View<u64>, tuple: usize, member: usize) -> u64 {
        ids.at(member * self.stride + tuple)
    }

    pub fn id(&self, ids: &View<u64>, entry: usize) -> u64 {
        self.id_of(ids, self.tuple(entry), self.member(entry))
    }
}

/// The library's own columns, which follow those of the properties.
#[derive(Clone, Copy)]
pub(super) struct TupleColumns {
    pub members: usize,
    /// A hash of the members and the first properties, which no rank has a say in. Sums go in its order.
    pub key: usize,
    /// The members of a tuple.
    pub size: usize,
}

impl TupleColumns {
    pub fn mask(self) -> ColumnMask {
        1 << self.members | 1 << self.key
    }

    /// Lends the members' ids in a table with these columns, and the way to read them.
    pub fn entries(self, table: &Table) -> (Entries, Lent<'_, View<u64>>) {
        let entries = Entries { tuples: table.len() as u32, size: self.size as u32, stride: table.capacity() };
        (entries, table.view_of_scalars(self.members))
    }
}

/// `properties` tell a tuple from others with the same members.
fn key_of(members: &[u64], properties: &[u8]) -> u64 {
    let of_members = members.iter().fold(Digest::of(0), |digest, &id| digest.with(id));
    properties.iter().fold(of_members, |digest, &byte| digest.with(byte)).bits()
}

pub struct TupleStore {
    pub(crate) context: Context,
    pub(crate) table: Table,
    pub(super) columns: TupleColumns,
    pub(crate) is_unwrapped: bool,
    /// How often this rank has added or removed tuples.
    pub(super) edits: u64,
    pub(super) link: Link,
    pub(super) memberships: Memberships,
    /// A table for each type of share that loops have had.
    pub(super) shares: Vec<Table>,
}

impl TupleStore {
    pub(super) fn new<T: Aggregate, const N: usize>(context: &Context) -> Self {
        let own = [PropertyInfo::of::<[u64; N]>("members"), PropertyInfo::of::<u64>("key")];
        let table = Table::new(&context.device, T::PROPERTIES.iter().copied().chain(own));
        Self {
            context: context.for_container::<(T, [u64; N])>("tuples"),
            columns: TupleColumns { members: T::PROPERTIES.len(), key: T::PROPERTIES.len() + 1, size: N },
            is_unwrapped: false,
            edits: 0,
            link: Link::new(&context.device),
            memberships: Memberships::new(&table),
            shares: Vec::new(),
            table,
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.columns.size
    }

    /// Refuses more tuples on one rank than their entries can be numbered for.
    pub(super) fn check_count(&self, tuples: usize) -> Result<()> {
        let limit = i32::MAX as usize / self.size();
        require!(tuples <= limit, "over {limit} such tuples on one rank are too many: use more ranks");
        Ok(())
    }

    /// The columns of the tuples' properties, which are the first.
    pub(crate) fn properties(&self) -> usize {
        self.columns.members
    }

    pub(super) fn entries(&self) -> (Entries, Lent<'_, View<u64>>) {
        self.columns.entries(&self.table)
    }

    /// Comes before tuples are added or removed.
    pub(super) fn edit(&mut self) {
        self.edits += 1;
        self.link.row_order = None;
    }

    pub(super) fn push<T: Aggregate, const N: usize>(&mut self, members: [u64; N], properties: T) -> Result<()> {
        let is_repeated = |k: usize| members[..k].contains(&members[k]);
        require!(!(1..N).any(is_repeated), "the tuple {members:?} has one particle twice");
        let mut bytes = Vec::new();
        to_bytes(&properties, &mut bytes);
        self.edit();
        let row = self.table.len()..self.table.len() + 1;
        self.table.write_on_host(!0, &row)?;
        store_on_host::<T>(&mut self.table, 0, row.clone(), [properties]);
        store_on_host::<[u64; N]>(&mut self.table, self.columns.members, row.clone(), [members]);
        store_on_host::<u64>(&mut self.table, self.columns.key, row, [key_of(&members, &bytes)]);
        Ok(())
    }

    /// Replaces the tuples with those of a file, whose members come tuple after tuple. Their properties are zero, and are
    /// marked as written by the host.
    pub(crate) fn replace_on_host(&mut self, members: &[u64], types: &[u32]) -> Result<()> {
        let TupleColumns { members: column, key, size } = self.columns;
        let rows = 0..types.len();
        self.edit();
        self.table.clear();
        self.table.resize(rows.end)?;
        self.table.read(Side::Host, !0)?;
        self.table.write_on_host(!0, &rows)?;
        let keys = members.chunks(size).zip(types).map(|(ids, number)| key_of(ids, &number.to_le_bytes()));
        store_on_host::<u64>(&mut self.table, key, rows, keys);
        for (member, (_, plane)) in self.table.columns[column].host_bytes_mut().into_iter().enumerate() {
            for (stored, ids) in plane.as_chunks_mut().0.iter_mut().zip(members.chunks(size)) {
                *stored = ids[member].to_ne_bytes();
            }
        }
        Ok(())
    }

    /// The ids of the members, tuple after tuple.
    pub(crate) fn members_on_host(&mut self) -> Result<Vec<u64>> {
        self.table.read(Side::Host, 1 << self.columns.members)?;
        let planes = self.table.columns[self.columns.members].host_bytes();
        let of_tuple = |row: usize| planes.iter().map(move |plane| u64::from_ne_bytes(plane.bytes.as_chunks().0[row]));
        Ok((0..self.table.len()).flat_map(of_tuple).collect())
    }
}
