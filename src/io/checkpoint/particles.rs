//! Particles in a checkpoint.
//!
//! After their properties come their ids and images, and their reference positions if they have had a neighbour search.
//! With those and the search's state, a restart rebuilds its lists at the same steps and sums in the same order.

use super::Checkpoint;
use super::blocks::PartFile;
use super::containers::{Storable, Stored, load_share};
use super::geometry::StoredDomain;
use super::manifest::{BoxChange, Item, ItemKind, SearchState};
use crate::backend::Side;
use crate::context::Context;
use crate::domain::Geometry;
use crate::error::{Result, require};
use crate::kernel::aggregate::Particle;
use crate::math::{Max, Real, VecN};
use crate::particles::{ID_LIMIT, LastRebuild, Method, Particles, check_rows, clear_open_images};

const OPERATION: &str = "the writing of particles";

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// The state of the neighbour search, if every rank has had one. One may have changed its particles alone.
    ///
    /// Collective.
    fn stored_search_state(&self, context: &Context) -> Result<Option<SearchState>> {
        let validity = &self.set.validity;
        let store = &self.set.store;
        let has_moved = validity.seen_positions != Some(store.position_version());
        let own = (validity.last_rebuild.is_none(), has_moved, validity.must_wrap);
        let (any_lacks_search, has_moved, must_wrap) = context.comm.all_reduce(OPERATION, Ok(own))?;
        let Some(last) = validity.last_rebuild.filter(|_| !any_lacks_search) else { return Ok(None) };
        let LastRebuild { distance, asked, method, asked_method, age, is_wrapped } = last;
        let by_tree = method == Method::Tree;
        let asked_tree = asked_method == Method::Tree;
        let search = SearchState { distance, asked, age, has_moved, box_change: None, by_tree, asked_tree };
        if store.reference_geometry == store.geometry && !is_wrapped && !must_wrap {
            return Ok(Some(search));
        }
        let domain = StoredDomain::of(&store.reference_geometry.domain::<D>());
        let box_change = Some(BoxChange { domain, is_wrapped, must_wrap });
        Ok(Some(SearchState { box_change, ..search }))
    }

    fn restore_search_state(&mut self, search: &SearchState) -> Result<()> {
        let SearchState { distance, asked, age, has_moved, .. } = *search;
        let [method, asked_method] =
            [search.by_tree, search.asked_tree].map(|is| if is { Method::Tree } else { Method::Cells });
        let mut last = LastRebuild { distance, asked, method, asked_method, age, is_wrapped: false };
        if let Some(change) = &search.box_change {
            let geometry = Geometry::of(&change.domain.domain::<D>()?)?;
            require!(
                geometry.periodic == self.set.store.geometry.periodic,
                "its two boxes differ in their periodic axes"
            );
            self.set.store.reference_geometry = geometry;
            self.set.validity.must_wrap = change.must_wrap;
            last.is_wrapped = change.is_wrapped;
        }
        require!(last.distance >= 0.0 && age < ID_LIMIT, "its counters are out of range");
        self.set.validity.last_rebuild = Some(last);
        self.set.validity.seen_positions = if has_moved { None } else { Some(self.set.store.position_version()) };
        Ok(())
    }

    /// How many of the table's columns are stored. That of the reference positions is the last.
    fn stored_columns(&self, search: &Option<SearchState>) -> usize {
        self.set.store.columns.reference + usize::from(search.is_some())
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Storable for Particles<A> {}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Stored for Particles<A> {
    fn save(&mut self, context: &Context, part: &mut PartFile) -> Result<Item> {
        self.set.check_before_writing(OPERATION, Ok(()))?;
        let Max(next_id) = context.comm.all_reduce(OPERATION, Ok(Max(self.set.ids.next)))?;
        let search = self.stored_search_state(context)?;
        let columns = self.stored_columns(&search);
        let kind = ItemKind::Particles {
            domain: StoredDomain::of(&self.domain()),
            position: A::PROPERTIES[A::POSITION].name.into(),
            next_id,
            escaped: self.set.migration.escaped,
            species: self.species().to_vec(),
            type_masses: self.set.type_masses.clone(),
            search,
        };
        let table = &mut self.set.store.table;
        table.read(Side::Host, (1 << columns) - 1)?;
        context.wait()?;
        let blocks = part.write_rows(&table.columns[..columns], table.len())?;
        Ok(Item::unnamed(kind, A::PROPERTIES, blocks))
    }

    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self> {
        let ItemKind::Particles { domain, position, next_id, escaped, species, type_masses, search } = &item.kind
        else {
            return Err(item.is_not("particles"));
        };
        let mut column_order = item.column_order(A::PROPERTIES)?;
        let own_position = A::PROPERTIES[A::POSITION].name;
        require!(position == own_position, "its position is `{position}`, not `{own_position}`");
        let are_counters_sound = *next_id <= ID_LIMIT && escaped.is_none_or(|escaped| escaped < ID_LIMIT);
        require!(are_counters_sound, "its counters are out of range");

        let mut particles = Self::new(&checkpoint.context, domain.domain()?)?;
        column_order.extend(particles.set.store.columns.id..particles.stored_columns(search));
        load_share(checkpoint, item, &mut particles.set.store.table, &column_order)?;
        check_rows(particles.len())?;
        clear_open_images(&mut particles.set.store)?;
        particles.set.ids.next = *next_id;
        particles.set.migration.escaped = *escaped;
        particles.set_species(species);
        particles.set.type_masses.clone_from(type_masses);
        if let Some(search) = search {
            particles.restore_search_state(search)?;
        }
        Ok(particles)
    }
}
