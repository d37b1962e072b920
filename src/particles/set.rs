//! The part of a set of particles that does not depend on their type.

use super::layout::Layout;
use super::migration::Migration;
use crate::domain::{Decomposition, Geometry};
use crate::error::require;
use crate::kernel::aggregate::PropertyInfo;
use crate::parallel::{Selection, Total};
use crate::storage::{Buffer, Distinct, Mask, Table};
use crate::{Context, Particle, Result};

pub(crate) struct Set {
    pub context: Context,
    /// The aggregate's columns, then the ids, the images and the anchors. Ghosts follow the last row.
    ///
    /// An anchor is where a particle was when neighbours were last renewed. Owners, cells and ghosts follow from the
    /// anchors alone, so they can be built again for other ranks without changing the order of any sum.
    pub table: Table,
    pub position: usize,
    pub geometry: Geometry,
    pub decomposition: Decomposition,
    /// Above every id that this rank knows of.
    pub next_id: u64,
    /// The particles of all ranks that have left through an open face, unless that is an error.
    pub escaped: Option<u64>,
    /// The name of each type of particle, from type 1 on.
    pub species: Vec<String>,
    pub layout: Layout,
    pub(super) migration: Migration,
    pub(super) selection: Selection,
    pub(super) selected: Distinct,
    pub(super) costs: Buffer<f64>,
    pub total: Total,
}

/// Rows, ghosts included, are numbered in 32 bits.
const MOST_ROWS: usize = i32::MAX as usize;
pub(crate) const ID_LIMIT: u64 = 1 << 63;

pub(crate) fn check_rows(rows: usize) -> Result<()> {
    require!(
        rows <= MOST_ROWS,
        "{rows} particles and ghosts on one rank are over the limit of {MOST_ROWS}: use more ranks"
    );
    Ok(())
}

impl Set {
    pub(super) fn new<A: Particle>(context: &Context, geometry: Geometry) -> Self {
        let device = &context.device;
        let own = [
            PropertyInfo::of::<u64>("id"),
            PropertyInfo::of::<[i32; 3]>("image"),
            PropertyInfo::of::<A::Position>("anchor"),
        ];
        Self {
            context: context.clone(),
            table: Table::new(device, A::PROPERTIES.iter().copied().chain(own)),
            position: A::POSITION,
            geometry,
            decomposition: Decomposition::uniform(context.ranks(), geometry.lengths()),
            next_id: 1,
            escaped: None,
            species: Vec::new(),
            layout: Layout::new(device),
            migration: Migration::new(device),

            selection: Selection::new(device),
            selected: Distinct::new(device),
            costs: Buffer::new(device),
            total: Total::new(device),
        }
    }

    pub fn id_column(&self) -> usize {
        self.table.columns.len() - 3
    }

    pub fn image_column(&self) -> usize {
        self.table.columns.len() - 2
    }

    pub fn anchor_column(&self) -> usize {
        self.table.columns.len() - 1
    }

    pub fn position_mask(&self) -> Mask {
        1 << self.position
    }

    pub fn position_version(&self) -> u64 {
        self.table.columns[self.position].version
    }

    /// All but the anchors.
    pub fn visible_columns(&self) -> Mask {
        (1 << self.anchor_column()) - 1
    }

    /// Adds particles with these ids and images, on the host.
    pub fn append_on_host<A: Particle>(
        &mut self,
        particles: impl IntoIterator<Item = A>,
        ids: &[u64],
        images: &[[i32; 3]],
    ) -> Result<()> {
        let (rows, highest) = (self.table.len()..self.table.len() + ids.len(), ids.iter().copied().max().unwrap_or(0));
        require!(highest < ID_LIMIT, "the id {highest} is over the limit of {}", ID_LIMIT - 1);
        check_rows(rows.end)?;
        self.layout.invalidate();
        self.table.write_on_host(self.visible_columns(), &rows)?;
        self.next_id = self.next_id.max(highest + 1);
        self.table.store_on_host::<A>(0, rows.clone(), particles);
        self.table.store_on_host::<u64>(self.id_column(), rows.clone(), ids);
        self.table.store_on_host::<[i32; 3]>(self.image_column(), rows, images);
        Ok(())
    }

    /// The first free id of this rank, and the step to its next. Ranks take turns, so that they need not ask each other.
    pub(super) fn free_ids(&self) -> (u64, u64) {
        let (rank, ranks) = (self.context.rank() as u64, self.context.ranks() as u64);
        (self.next_id + (rank + ranks - self.next_id % ranks) % ranks, ranks)
    }

    /// For rows past the end, with enough to spare that the counts can drift.
    pub(super) fn make_room(&mut self, more: usize) -> Result<()> {
        let rows = self.table.len() + more;
        check_rows(rows)?;
        if rows > self.table.capacity() { self.table.set_capacity(rows + rows / 16) } else { Ok(()) }
    }

    /// Takes the newer of two decompositions, and returns whether that changes the other one.
    pub fn align(&mut self, other: &mut Decomposition) -> bool {
        let [own_changed, other_changed] = self.decomposition.align(other);
        if own_changed {
            self.layout.displace();
        }
        other_changed
    }
}
