//! Ghosts by hand, for programs that want to say when messages go.

use super::cells::Reach;
use super::renewal::check_size;
use super::{Particles, Set};
use crate::backend::Side;
use crate::error::require;
use crate::kernel::access::{Mask as _, Reads, Writes};
use crate::parallel::RowLoop;
use crate::routing::Held;
use crate::storage::{Mask, Replacement, Table};
use crate::{Aggregate, ElementKernel, Kernel, Merge, MinMax, Or, Particle, Properties, Real, Result, VecN};
use std::marker::PhantomData;

/// A rank's own particles, while their ghosts are under way.
pub struct Own<'a, A> {
    table: &'a mut Table,
    of: PhantomData<fn() -> A>,
}

impl<A: Aggregate> Own<'_, A> {
    /// As [`Particles::for_each`]. The ghosts get the values from before.
    pub fn for_each<K: ElementKernel<Element = A, Output = ()>>(&mut self, kernel: Kernel<'_, K>) -> Result<()> {
        RowLoop::with_ids(self.table, kernel).reduce()
    }
}

impl Set {
    /// Collective: checks that every rank has a plan and these columns. Returns those whose ghosts are stale anywhere.
    fn agree_on_plan(&mut self, operation: &str, mask: Mask, ready: Result<()>) -> Result<Mask> {
        let status = ready.and_then(|()| {
            require!(self.layout.serial.is_some(), "{operation} needs ghosts: call `plan_ghosts` after particles are added, removed or moved to other ranks");
            self.context.wait()?;
            self.table.read(Side::Device, mask)?;
            Ok((Or(self.layout.ghosts.held.stale(&self.table) as u64), MinMax::of(mask as u64)))
        });
        let (Or(stale), masks) = self.context.comm.agree(operation, status)?;
        require!(masks.min == masks.max, "the ranks differ in the properties of {operation}");
        Ok(stale.into())
    }

    /// A column that has been swapped for its spare has left its ghosts behind.
    pub(super) fn end_replacing<T>(&mut self, replacement: Replacement, outcome: Result<T>) -> Result<T> {
        self.mark_ghosts(replacement.contested, |_| Held::Nothing);
        self.table.end_replacing(replacement, outcome)
    }

    fn check_put(&self, mask: Mask) -> Result<()> {
        let unfit = self
            .table
            .selected(mask & (self.position_mask() | self.table.nested_columns()))
            .map(|column| column.info.name)
            .next();
        require!(
            unfit.is_none(),
            "`ghost_put` cannot merge `{}`: it takes no position, `List` or `HostOnly`",
            unfit.unwrap_or("")
        );
        self.layout.serial.map_or(Ok(()), |_| self.layout.ghosts.held.check_put(&self.table, mask))
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Collective: migrates the particles, and makes a ghost of each that is within `distance` of another rank's part or
    /// of a periodic border. Pair loops make such a plan themselves, and the methods below can use theirs.
    pub fn plan_ghosts(&mut self, distance: f64) -> Result<()> {
        let set = &mut self.set;
        let settings = set.context.comm.agree("`plan_ghosts`", Ok(set.settings_hash(distance.to_bits())))?;
        require!(settings.min == settings.max, "the ranks differ in their box or distance");
        require!(
            distance >= 0.0 && distance.is_finite(),
            "the ghosts' distance is {distance}: it must be finite and not negative"
        );
        check_size(&set.geometry, Reach::new::<R>(&set.geometry, distance), 0)?;
        set.rebuild::<R, D>(Some(distance), set.position_mask(), 0)
    }

    /// The number of ghosts on this rank, or 0 without a plan.
    pub fn ghost_count(&self) -> usize {
        self.set.layout.serial.map_or(0, |_| self.set.layout.ghosts.len())
    }

    /// Collective: copies these properties to the ghosts of the present plan.
    pub fn ghost_get<P: Properties<A>>(&mut self, properties: P) -> Result<()> {
        self.ghost_get_async(properties, |_| Ok(()))
    }

    /// Collective: [`ghost_get`](Self::ghost_get) that runs `meanwhile` while the messages are under way.
    /// [`Neighbors::overlapped`](crate::Neighbors::overlapped) does the same within a pair loop.
    #[doc(alias = "Ighost_get")]
    pub fn ghost_get_async<P: Properties<A>, T>(
        &mut self,
        _properties: P,
        meanwhile: impl FnOnce(&mut Own<'_, A>) -> Result<T>,
    ) -> Result<T> {
        let (context, set) = (self.set.context.clone(), &mut self.set);
        set.agree_on_plan("`ghost_get`", P::MASK.into(), Ok(()))?;
        let under_way = set.start_ghosts(&context, P::MASK.into())?;
        let outcome = meanwhile(&mut Own { table: &mut set.table, of: PhantomData });
        under_way.finish::<R, D>(set).and(outcome)
    }

    /// Collective: runs a kernel on each ghost, and combines what it returns over all ranks. Its `#[index]` counts from
    /// [`len`](Self::len) on.
    ///
    /// What it writes stays on the ghosts, for [`ghost_put`](Self::ghost_put) or a later call, until the next `ghost_get`
    /// or pair loop that reads the property. Whatever else it reads is fetched if it is stale.
    pub fn for_each_ghost<K: ElementKernel<Element = A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        const OPERATION: &str = "`for_each_ghost`";
        let (set, reads, writes) = (&mut self.set, Mask::from(Reads::<K>::bits()), Mask::from(Writes::<K>::bits()));
        let kept = set.layout.ghosts.held.own();
        let stale = set.agree_on_plan(OPERATION, reads & !kept, Ok(()))?;
        require!(
            writes & set.table.nested_columns() == 0,
            "kernel `{}` cannot write the lists of ghosts",
            kernel.label
        );
        set.refresh_ghosts::<R, D>(stale & reads & !kept)?;
        let local = RowLoop::with_ids(&mut set.table, kernel)
            .reduce_past_end(set.layout.ghosts.len())
            .and_then(|total| set.context.wait().map(|()| total));
        let total = set.context.comm.agree(OPERATION, local);
        set.mark_ghosts(writes, |_| if total.is_ok() { Held::Own } else { Held::Nothing });
        total
    }

    /// Collective: merges these properties of each ghost into its particle. The ghosts arrive in an order that is fixed
    /// for one decomposition.
    pub fn ghost_put<P: Properties<A>>(&mut self, rule: Merge, _properties: P) -> Result<()> {
        let (set, mask) = (&mut self.set, Mask::from(P::MASK));
        set.agree_on_plan("`ghost_put`", mask, set.check_put(mask))?;
        set.mark_ghosts(mask, |_| Held::Nothing);
        set.layout.ghosts.plan.put(&set.context, &mut set.table, rule, mask)
    }
}
