//! Particles in a checkpoint.
//!
//! After their properties come their ids and images, and their reference positions if they have had a neighbour search.
//! With those and the search's state, a restart rebuilds its lists at the same steps and sums in the same order.

use super::Checkpoint;
use super::blocks::PartFile;
use super::containers::{Storable, Stored, load_share};
use super::geometry::StoredDomain;
use super::manifest::{Item, ItemKind, SearchState};
use crate::backend::Side;
use crate::context::Context;
use crate::error::{Result, require};
use crate::kernel::aggregate::Particle;
use crate::math::{Max, Real, VecN};
use crate::particles::{ID_LIMIT, LastRebuild, Particles, check_rows, clear_open_images};

const OPERATION: &str = "the writing of particles";

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// This rank's state of the neighbour search, if there has been one.
    fn stored_search_state(&self) -> Option<SearchState> {
        let LastRebuild { distance, asked, age } = self.set.validity.last_rebuild?;
        let has_moved = self.set.validity.seen_positions != Some(self.set.store.position_version());
        Some(SearchState { distance, asked, age, has_moved })
    }

    fn restore_search_state(&mut self, search: SearchState) {
        let SearchState { distance, asked, age, has_moved } = search;
        self.set.validity.last_rebuild = Some(LastRebuild { distance, asked, age });
        self.set.validity.seen_positions = if has_moved { None } else { Some(self.set.store.position_version()) };
    }

    /// How many of the table's columns are stored. That of the reference positions is the last.
    fn stored_columns(&self, search: Option<SearchState>) -> usize {
        self.set.store.columns.reference + usize::from(search.is_some())
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Storable for Particles<A> {}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Stored for Particles<A> {
    fn save(&mut self, context: &Context, part: &mut PartFile) -> Result<Item> {
        self.set.check_before_writing(OPERATION, Ok(()))?;
        // One rank may have changed its particles alone.
        let own_search = self.stored_search_state();
        let own = (own_search.is_none(), own_search.is_some_and(|search| search.has_moved), Max(self.set.ids.next));
        let (any_lacks_search, has_moved, Max(next_id)) = context.comm.all_reduce(OPERATION, Ok(own))?;
        let search = if any_lacks_search { None } else { own_search.map(|own| SearchState { has_moved, ..own }) };

        let kind = ItemKind::Particles {
            domain: StoredDomain::of(&self.domain()),
            position: A::PROPERTIES[A::POSITION].name.into(),
            next_id,
            escaped: self.set.migration.escaped,
            species: self.species().to_vec(),
            search,
        };
        let columns = self.stored_columns(search);
        let table = &mut self.set.store.table;
        table.read(Side::Host, (1 << columns) - 1)?;
        context.wait()?;
        let blocks = part.write_rows(&table.columns[..columns], table.len())?;
        Ok(Item::unnamed(kind, A::PROPERTIES, blocks))
    }

    fn load(checkpoint: &Checkpoint, item: &Item) -> Result<Self> {
        let ItemKind::Particles { domain, position, next_id, escaped, species, search } = &item.kind else {
            return Err(item.is_not("particles"));
        };
        let mut column_order = item.column_order(A::PROPERTIES)?;
        let own_position = A::PROPERTIES[A::POSITION].name;
        require!(position == own_position, "its position is `{position}`, not `{own_position}`");
        let are_counters_sound = *next_id <= ID_LIMIT
            && escaped.is_none_or(|escaped| escaped < ID_LIMIT)
            && search.is_none_or(|search| search.distance >= 0.0 && search.age < ID_LIMIT);
        require!(are_counters_sound, "its counters are out of range");

        let mut particles = Self::new(&checkpoint.context, domain.domain()?)?;
        column_order.extend(particles.set.store.columns.id..particles.stored_columns(*search));
        load_share(checkpoint, item, &mut particles.set.store.table, &column_order)?;
        check_rows(particles.len())?;
        clear_open_images(&mut particles.set.store)?;
        particles.set.ids.next = *next_id;
        particles.set.migration.escaped = *escaped;
        particles.set_species(species);
        if let Some(search) = *search {
            particles.restore_search_state(search);
        }
        Ok(particles)
    }
}
