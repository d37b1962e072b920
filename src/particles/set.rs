//! The parts of a set of particles, none of which depends on their type.

use super::ghosts::Ghosts;
use super::ids::{ID_LIMIT, Ids};
use super::locality::Locality;
use super::migration::Migration;
use super::rows_by_id::RowsById;
use super::store::{Store, check_rows};
use super::tree_search::AlongCurve;
use super::trust::Trust;
use super::validity::Validity;
use crate::context::Context;
use crate::domain::{Decomposition, Geometry, NewRegions};
use crate::error::{Result, require};
use crate::kernel::aggregate::Particle;
use crate::math::Real;
use crate::parallel::{Selection, Total};
use crate::search::{CellList, KeyColumns, LoopMemory, SearchedSet};
use crate::storage::{Buffer, Distinct, Replacement, Table, store_on_host};
use std::hash::Hash;

pub(crate) struct Set {
    pub store: Store,
    pub ids: Ids,
    /// The name of each type of particle, from type 1 on.
    pub species: Vec<String>,
    /// The mass that a data file has given to each type, from type 1 on, so that a type without particles keeps it.
    pub type_masses: Vec<f64>,
    pub validity: Validity,
    pub migration: Migration,
    pub(super) ghosts: Ghosts,
    pub(super) cells: CellList,
    /// It is there from the first search by a tree on.
    pub(super) along_curve: Option<Box<AlongCurve>>,
    pub(super) locality: Locality,
    pub(super) loop_memory: LoopMemory,
    /// The positions that pair loops take after a wrap without a rebuild.
    pub(super) unwrapped: Option<Table>,
    pub(super) rows_by_id: RowsById,
    pub(super) trust: Trust,
    pub(super) scratch: Scratch,
    has_noted_resolution: bool,
}

/// Memory that operations keep, so that a steady step does not allocate.
pub(super) struct Scratch {
    pub selection: Selection,
    pub selected: Distinct,
    pub costs: Buffer<f64>,
    pub total: Total,
}

impl Set {
    pub(super) fn new<A: Particle>(context: Context, geometry: Geometry) -> Self {
        let device = context.device.clone();
        let store = Store::new::<A>(context, geometry);
        let scratch = Scratch {
            selection: Selection::new(&device),
            selected: Distinct::new(&device),
            costs: Buffer::new(&device),
            total: Total::new(&device),
        };
        Self {
            ids: Ids::new(),
            species: Vec::new(),
            type_masses: Vec::new(),
            validity: Validity::default(),
            migration: Migration::new(&device),
            ghosts: Ghosts::new(&store),
            cells: CellList::new(&device),
            along_curve: None,
            locality: Locality::default(),
            loop_memory: LoopMemory::new(&device),
            unwrapped: None,
            rows_by_id: RowsById::new(&device),
            trust: Trust::default(),
            scratch,
            has_noted_resolution: false,
            store,
        }
    }

    /// Adds particles with these ids and images, on the host.
    pub fn append_on_host<A: Particle>(
        &mut self,
        particles: impl IntoIterator<Item = A>,
        ids: &[u64],
        images: &[[i32; 3]],
    ) -> Result<()> {
        let Store { table, columns, geometry, .. } = &mut self.store;
        let rows = table.len()..table.len() + ids.len();
        let highest = ids.iter().copied().max().unwrap_or(0);
        require!(highest < ID_LIMIT, "the id {highest} is over the limit of {}", ID_LIMIT - 1);
        check_rows(rows.end)?;
        self.validity.forget_references();
        table.write_on_host(columns.visible(), &rows)?;
        self.ids.next = self.ids.next.max(highest + 1);
        store_on_host::<A>(table, 0, rows.clone(), particles);
        store_on_host::<u64>(table, columns.id, rows.clone(), ids);
        // An open axis has no image.
        let periodic = |image: &[i32; 3]| std::array::from_fn(|axis| image[axis] * i32::from(geometry.periodic[axis]));
        store_on_host::<[i32; 3]>(table, columns.image, rows, images.iter().map(periodic));
        Ok(())
    }

    /// The start of a collective that does not migrate. It checks that the ranks have one box, distinct ids, and the same
    /// further settings, which `name` names for the user. `ready` is how this rank's work has gone so far.
    ///
    /// Collective.
    pub fn check_together(
        &mut self,
        operation: &str,
        name: &str,
        settings: impl Hash,
        ready: Result<()>,
    ) -> Result<()> {
        let own = ready.map(|()| (self.store.fingerprint(settings), self.ids.status()));
        let (fingerprint, ids) = self.store.context.comm.all_reduce(operation, own)?;
        fingerprint.check(name)?;
        self.ids.reconcile(&mut self.store, operation, ids)
    }

    /// `check_together` for a file, which also has the species and the count of those that escaped.
    pub fn check_before_writing(&mut self, operation: &str, ready: Result<()>) -> Result<()> {
        let settings = (self.species.clone(), self.migration.escaped);
        self.check_together(operation, "their box, their species or `remove_escaping`", settings, ready)
    }

    /// Takes the newer of two decompositions, and returns whether that changes the other one.
    pub fn align(&mut self, other: &mut Decomposition) -> bool {
        let new_regions = self.store.decomposition.align(other);
        if new_regions == NewRegions::Own {
            self.validity.forget_placement();
        }
        new_regions == NewRegions::Other
    }

    /// Says once if positions are too coarse for a length, such as "the cutoff".
    pub fn check_resolution<R: Real>(&mut self, name: &str, length: f64) {
        if !self.has_noted_resolution
            && let Some(note) = super::limits::resolution_note::<R>(&self.store.geometry, name, length)
        {
            self.store.context.comm.note(note);
            self.has_noted_resolution = true;
        }
    }

    /// Lends the particles, and the memory for a reduction.
    pub fn store_and_total(&mut self) -> (&mut Store, &mut Total) {
        (&mut self.store, &mut self.scratch.total)
    }

    /// Lends the set to a search, and the memory for a reduction.
    pub(super) fn searched(&mut self, columns: KeyColumns) -> (SearchedSet<'_>, &mut Total) {
        let Self { store, validity, cells, loop_memory, unwrapped, scratch, .. } = self;
        let unwrapped = unwrapped.as_ref().filter(|_| validity.is_wrapped());
        (SearchedSet { table: &mut store.table, columns, cells, unwrapped, memory: loop_memory }, &mut scratch.total)
    }

    /// A column that has been swapped for its second copy has left its ghosts behind.
    pub(super) fn end_replacing<T>(&mut self, replacement: Replacement, outcome: Result<T>) -> Result<T> {
        self.ghosts.exchange.invalidate(replacement.contested);
        replacement.end(&mut self.store.table, outcome)
    }
}
