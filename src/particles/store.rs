//! A rank's particles without their type: their table, their box, and which rank owns which part of it.

use crate::comm::Fingerprint;
use crate::context::Context;
use crate::domain::{Decomposition, Geometry, Region};
use crate::error::{Result, require};
use crate::kernel::aggregate::{Particle, PropertyInfo};
use crate::kernel::supplied::IdAndImage;
use crate::search::KeyColumns;
use crate::storage::{ColumnMask, Lent, Table, View};
use std::hash::Hash;

/// Rows, ghosts included, are numbered in 32 bits.
const MOST_ROWS: usize = i32::MAX as usize;

pub(crate) fn check_rows(rows: usize) -> Result<()> {
    require!(
        rows <= MOST_ROWS,
        "{rows} particles and ghosts on one rank are over the limit of {MOST_ROWS}: use more ranks"
    );
    Ok(())
}

/// Where the library's own columns are in the table. They follow those of the particle's properties.
#[derive(Clone, Copy)]
pub(crate) struct Columns {
    /// This one is among the properties.
    pub position: usize,
    pub id: usize,
    /// How often the particle has been wrapped along each edge.
    pub image: usize,
    /// Where the particle was at the last rebuild.
    ///
    /// Owners, cells and ghosts follow from these reference positions alone. So they can be made again for other ranks,
    /// after a balancing or a restart, without changing the order of any sum.
    pub reference: usize,
}

impl Columns {
    /// All but the reference positions.
    pub fn visible(self) -> ColumnMask {
        (1 << self.reference) - 1
    }

    /// The column of the images, if a kernel takes them by its mask of an `IdAndImage`. The ids need no such care: they
    /// are current wherever there are ghosts.
    pub(super) fn image_among(self, mask: u64) -> ColumnMask {
        ColumnMask::from(mask) << self.id & 1 << self.image
    }
}

pub(crate) struct Store {
    pub context: Context,
    /// Ghosts follow the last row.
    pub table: Table,
    pub columns: Columns,
    pub geometry: Geometry,
    /// The box that the reference positions are in. It is the same on every rank.
    pub reference_geometry: Geometry,
    pub decomposition: Decomposition,
}

impl Store {
    pub(super) fn new<A: Particle>(context: Context, geometry: Geometry) -> Self {
        let id = A::PROPERTIES.len();
        let own = [
            PropertyInfo::of::<u64>("id"),
            PropertyInfo::of::<[i32; 3]>("image"),
            PropertyInfo::of::<A::Position>("reference position"),
        ];
        Self {
            table: Table::new(&context.device, A::PROPERTIES.iter().copied().chain(own)),
            columns: Columns { position: A::POSITION, id, image: id + 1, reference: id + 2 },
            decomposition: Decomposition::uniform(context.ranks(), geometry.lengths()),
            geometry,
            reference_geometry: geometry,
            context,
        }
    }

    /// The part of the box that this rank owns.
    pub fn region(&self) -> Region {
        self.decomposition.region(self.context.rank())
    }

    /// It changes whenever the positions may have.
    pub fn position_version(&self) -> u64 {
        self.table.columns[self.columns.position].version
    }

    /// Makes room for rows past the end, with enough to spare that the counts can drift.
    pub(super) fn make_room(&mut self, more: usize) -> Result<()> {
        check_rows(self.table.len() + more)?;
        self.table.make_room_for(more).map(drop)
    }

    /// Those of a search that takes no sizes.
    pub(super) fn key_columns(&self) -> KeyColumns {
        KeyColumns { position: self.columns.position, id: self.columns.id, cutoff: None, half_widths: None }
    }

    pub(super) fn identities(&self) -> Lent<'_, View<IdAndImage>> {
        self.table.view_from(self.columns.id)
    }

    /// That of the box and its decomposition, together with other settings that every rank must share.
    pub fn fingerprint(&self, settings: impl Hash) -> Fingerprint {
        let Geometry { origin, edges: [a, b, c], periodic, .. } = self.geometry;
        let corners = [origin, a, b, c].map(|vector| vector.0.map(f64::to_bits));
        Fingerprint::of((corners, periodic, self.decomposition.generation, settings))
    }
}
