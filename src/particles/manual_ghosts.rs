//! Ghosts by hand, for programs that want to say when messages go.

use super::limits::check_size;
use super::rebuild::RebuildColumns;
use super::{Method, Particles, Set};
use crate::comm::Fingerprint;
use crate::error::{Result, error, require};
use crate::kernel::aggregate::{Aggregate, Particle};
use crate::kernel::masks::{IdReads, Reads, StaticMask as _, Writes};
use crate::kernel::property::Properties;
use crate::kernel::{ElementKernel, Kernel};
use crate::math::{Real, VecN};
use crate::parallel::{Merge, RowLoop};
use crate::routing::GhostQuery;
use crate::storage::{ColumnMask, Table};
use std::marker::PhantomData;

/// A rank's own particles, while their ghosts are under way. [`Particles::ghost_get_async`] lends it, and has an example.
pub struct Own<'a, A> {
    table: &'a mut Table,
    of: PhantomData<fn() -> A>,
}

impl<A: Aggregate> Own<'_, A> {
    /// As [`Particles::for_each`]. The ghosts get the values from before.
    ///
    /// # Errors
    /// Those of `Particles::for_each`.
    pub fn for_each<K: ElementKernel<Element = A, Output = ()>>(&mut self, kernel: Kernel<'_, K>) -> Result<()> {
        RowLoop::with_ids(self.table, kernel).reduce()
    }
}

/// Checks that every rank has ghosts, and returns the columns in which they are stale on any.
///
/// Collective.
fn find_stale(set: &mut Set, query: GhostQuery<'_>, ready: Result<()>) -> Result<ColumnMask> {
    let ready = ready.and_then(|()| {
        require!(
            set.validity.has_ghosts(),
            "{} needs ghosts: call `plan_ghosts` after particles are added, removed or moved to other ranks",
            query.operation
        );
        Ok(())
    });
    set.ghosts.exchange.find_stale(&set.store.context, &mut set.store.table, query, ready)
}

/// Collective.
fn rebuild_for_ghosts<R: Real, const D: usize>(set: &mut Set, distance: f64) -> Result<()> {
    check_size::<R>(&set.store.geometry, distance, 0, 0)?;
    let columns = RebuildColumns { for_ghosts: 1 << set.store.columns.position, overwritten: 0, cutoff: None };
    set.rebuild::<R, D>(distance, Method::Cells, columns)
}

/// Does a `find_stale` before the ghosts are used afresh. A pair loop may have wrapped the particles into a new box and kept
/// its plan, whose ghosts are then on the wrong side for some. So the plan is made again.
///
/// Collective.
fn renew_and_find_stale<R: Real, const D: usize>(set: &mut Set, query: GhostQuery<'_>) -> Result<ColumnMask> {
    let stale = find_stale(set, query, Ok(()))?;
    let Some(last) = set.validity.last_rebuild.filter(|last| last.is_wrapped) else { return Ok(stale) };
    rebuild_for_ghosts::<R, D>(set, last.distance)?;
    find_stale(set, query, Ok(()))
}

fn check_put(set: &Set, columns: ColumnMask) -> Result<()> {
    let table = &set.store.table;
    let unfit = 1 << set.store.columns.position | table.nested_columns();
    if let Some(column) = table.selected(columns & unfit).next() {
        let name = column.info.name;
        return Err(error!(Input, "`ghost_put` cannot merge `{name}`: it takes no position, `List` or `HostOnly`"));
    }
    // A set without ghosts gets the message of `find_stale`.
    if set.validity.has_ghosts() { set.ghosts.exchange.check_put(table, columns) } else { Ok(()) }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Migrates the particles, and makes a ghost of each that is within `distance` of another rank's part of the box or
    /// of a periodic border.
    ///
    /// Pair loops make a plan of the ghosts that they need themselves, and the methods below can use theirs. After this, the
    /// next one rebuilds its list.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Merge, Particles, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Disc { #[position] x: Vec2, copies: u32 }
    ///
    /// #[kernel]
    /// fn count_in(ghost: &mut Disc) { ghost.copies = 1; }
    ///
    /// let mut discs = Particles::new(&Config::new().local()?, Domain::periodic([0.0; 2], [9.0; 2]))?;
    /// discs.push(Disc { x: Vec2::new(0.5, 0.5), copies: 0 })?;
    /// discs.plan_ghosts(1.0)?;
    /// assert_eq!(discs.ghost_count(), 3); // A corner has an image beyond each of the other three.
    /// discs.for_each_ghost(count_in())?;
    /// discs.ghost_put(Merge::Add, Disc::COPIES)?;
    /// assert_eq!(discs.get(0)?.copies, 3);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`migrate`](Self::migrate), and if the distance is negative, not finite, differs among the ranks, or
    /// reaches over 65,536 periodic images.
    pub fn plan_ghosts(&mut self, distance: f64) -> Result<()> {
        let set = &mut self.set;
        set.check_together("`plan_ghosts`", "their box or distance", distance.to_bits(), Ok(()))?;
        require!(
            distance >= 0.0 && distance.is_finite(),
            "the ghosts' distance is {distance}: it must be finite and not negative"
        );
        rebuild_for_ghosts::<R, D>(set, distance)
    }

    /// The number of ghosts on this rank, or 0 without a plan.
    pub fn ghost_count(&self) -> usize {
        if self.set.validity.has_ghosts() { self.set.ghosts.len() } else { 0 }
    }

    /// Copies these properties to the ghosts of the present plan.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if any rank has no plan, if the ranks name different properties, or if memory runs out.
    pub fn ghost_get<P: Properties<A>>(&mut self, properties: P) -> Result<()> {
        self.ghost_get_async(properties, |_| Ok(()))
    }

    /// [`ghost_get`](Self::ghost_get) that runs `meanwhile` while the messages are under way.
    ///
    /// [`Neighbors::overlapped`](crate::Neighbors::overlapped) does the same within a pair loop.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Disc { #[position] x: Vec2, age: u32 }
    ///
    /// #[kernel]
    /// fn grow_older(disc: &mut Disc) { disc.age += 1; }
    ///
    /// let mut discs = Particles::new(&Config::new().local()?, Domain::periodic([0.0; 2], [9.0; 2]))?;
    /// discs.push(Disc { x: Vec2::new(0.5, 4.0), age: 0 })?;
    /// discs.plan_ghosts(1.0)?;
    /// discs.ghost_get_async(Disc::X, |own| own.for_each(grow_older()))?;
    /// assert_eq!(discs.get(0)?.age, 1);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `ghost_get`, and that of `meanwhile`, which is this rank's alone.
    #[doc(alias = "Ighost_get")]
    pub fn ghost_get_async<P: Properties<A>, T>(
        &mut self,
        _properties: P,
        meanwhile: impl FnOnce(&mut Own<'_, A>) -> Result<T>,
    ) -> Result<T> {
        let columns = ColumnMask::from(P::MASK);
        renew_and_find_stale::<R, D>(&mut self.set, GhostQuery::new("`ghost_get`", columns))?;
        let Set { store, ghosts, .. } = &mut self.set;
        let context = store.context.clone();
        let under_way = ghosts.start_refresh::<R, D>(&context, store, columns, None)?;
        let outcome = meanwhile(&mut Own { table: &mut store.table, of: PhantomData });
        ghosts.finish_refresh::<R, D>(store, under_way)?;
        outcome
    }

    /// Runs a kernel on each ghost, and combines what it returns over all ranks.
    ///
    /// Its `#[index]` counts from [`len`](Self::len) on. What it writes stays on the ghosts, for
    /// [`ghost_put`](Self::ghost_put) or a later call, until the next `ghost_get` or pair loop that reads the property.
    /// Whatever else it reads is fetched if it is stale. [`plan_ghosts`](Self::plan_ghosts) has an example.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`ghost_get`](Self::ghost_get), and if the kernel writes a [`List`](crate::List) or faults.
    pub fn for_each_ghost<K: ElementKernel<Element = A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        const OPERATION: &str = "`for_each_ghost`";
        let writes = ColumnMask::from(Writes::<K>::bits());
        let fetched = ColumnMask::from(Reads::<K>::bits()) & !self.set.ghosts.exchange.written_columns();
        // The images may lie beyond the columns that the ranks compare, so they are fetched in any case.
        let images = self.set.store.columns.image_among(IdReads::<K>::bits());
        let stale = renew_and_find_stale::<R, D>(&mut self.set, GhostQuery::new(OPERATION, fetched | images))? | images;
        let Set { store, ghosts, .. } = &mut self.set;
        let writes_lists = writes & store.table.nested_columns() != 0;
        require!(!writes_lists, "kernel `{}` cannot write the lists of ghosts", kernel.label);
        ghosts.refresh::<R, D>(store, stale)?;
        let own = RowLoop::with_ids(&mut store.table, kernel).reduce_past_end(ghosts.len());
        let own = own.and_then(|total| store.context.wait().map(|()| total));
        let total = store.context.comm.all_reduce(OPERATION, own);
        ghosts.exchange.mark_written(writes, &total);
        total
    }

    /// Merges these properties of each ghost into its particle.
    ///
    /// The ghosts arrive in an order that is fixed for one decomposition. [`plan_ghosts`](Self::plan_ghosts) has an
    /// example.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`ghost_get`](Self::ghost_get). It also fails if the ghosts have no current value of a property, or if
    /// that is the position, a [`List`](crate::List) or [`HostOnly`](crate::HostOnly).
    pub fn ghost_put<P: Properties<A>>(&mut self, rule: Merge, _properties: P) -> Result<()> {
        let columns = ColumnMask::from(P::MASK);
        let query = GhostQuery { settings: Fingerprint::of(rule as u8), ..GhostQuery::new("`ghost_put`", columns) };
        let ready = check_put(&self.set, columns);
        find_stale(&mut self.set, query, ready)?;
        let Set { store, ghosts, .. } = &mut self.set;
        ghosts.exchange.put(&store.context, &mut store.table, rule, columns)
    }
}
