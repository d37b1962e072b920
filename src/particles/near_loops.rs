//! The passes in which the user's kernel drives a cursor over the neighbours.

use super::pair_data::Loan;
use super::pair_pass::PairPass;
use super::pair_sum::Sum;
use super::set::Set;
use super::settings::ListUse;
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::data::Data;
use crate::kernel::masks::{IdReads, Reads, StaticMask as _, Writes, element_has_side_effects};
use crate::kernel::primitives::Planar;
use crate::kernel::property::Properties;
use crate::kernel::reduce::Reduce;
use crate::kernel::{ElementKernel, Kernel};
use crate::math::{Max, Real};
use crate::parallel::{Merge, Total};
use crate::search::{Near, NearMut, PairSearch, Round};
use crate::storage::Replacement;
use std::any::TypeId;

impl<'a, A: Aggregate, B: Aggregate, R: Real, const D: usize, const PER_PARTICLE: bool>
    PairPass<'a, A, B, R, D, true, PER_PARTICLE>
{
    /// Makes a list and no more.
    ///
    /// Collective.
    pub fn list_only(mut self) -> Result<()> {
        self.declare_reads(0, 0);
        self.prepare("`update_neighbors`", ListUse::NeedsFull, false).map(drop)
    }

    /// Notes what a kernel reads and writes, whose cursor is an `N` and reads these properties of its neighbours.
    fn declare_near<K, N: Data>(&mut self, kernel: &Kernel<'_, K>, of_neighbors: u64) -> Result<()>
    where
        K: ElementKernel<N, Element = A>,
    {
        self.declare_reads(Reads::<K, N>::bits(), of_neighbors);
        let own = &mut self.sets.own;
        own.own_reads |= own.set.store.columns.image_among(IdReads::<K, N>::bits());
        own.writes = Writes::<K, N>::bits().into();
        // The items of a list have no second copy.
        let table = &own.set.store.table;
        let contested = table.selected(own.neighbor_reads & own.writes & table.nested_columns()).next();
        let contested = contested.map(|column| column.info.name);
        require!(
            contested.is_none(),
            "kernel `{}` writes the lists of `{}` while it reads its neighbours'",
            kernel.label,
            contested.unwrap_or_default()
        );
        Ok(())
    }

    /// Makes the launch that has been prepared, and lets what it writes count.
    pub fn launch_near<T>(
        &mut self,
        launch: impl FnOnce(PairSearch<'_, A, B, R, D, true, PER_PARTICLE>, &Replacement, &mut Total) -> Result<T>,
    ) -> Result<T> {
        let own = &mut self.sets.own;
        let reads = own.reads();
        let replacement = Replacement::begin(&mut own.set.store.table, reads, own.writes, own.neighbor_reads)?;
        let (search, total) = self.search();
        let outcome = launch(search, &replacement, total);
        self.sets.own.set.end_replacing(replacement, outcome)
    }

    /// Collective.
    pub fn for_each_near<K, Q>(mut self, mut kernel: Kernel<'a, K>) -> Result<K::Output>
    where
        Q: Properties<B>,
        K: ElementKernel<Near<Q::Value, R, D>, Element = A>,
    {
        const OPERATION: &str = "`for_each_near`";
        self.pair_data = Loan::from(&mut kernel, true);
        let kernel = &kernel;
        self.declare_near(kernel, Q::MASK)?;
        let launches = Sum {
            launch: &|pass: &mut Self, launch| {
                let (mut search, total) = pass.search();
                search.for_each_near::<K, Q>(kernel, launch, total)
            },
            writes: self.sets.own.writes,
            has_gauge: false,
            kernels: TypeId::of::<K>(),
            has_side_effects: element_has_side_effects::<K, Near<Q::Value, R, D>>,
        };
        let prepare = |pass: &mut Self| Ok(pass.prepare(OPERATION, ListUse::NeedsFull, false)?.stale_ghosts);
        let own = self.run_after(&launches, prepare)?;
        self.finish(OPERATION, own)
    }
}

impl<A: Aggregate, R: Real, const D: usize, const PER_PARTICLE: bool> PairPass<'_, A, A, R, D, true, PER_PARTICLE> {
    /// What the kernel adds goes to a column of `S`s.
    ///
    /// Collective.
    pub fn for_each_near_mut<K, Q, S>(mut self, kernel: &Kernel<'_, K>, column: usize) -> Result<K::Output>
    where
        Q: Properties<A>,
        S: Reduce + Planar<Scalar: Real>,
        K: ElementKernel<NearMut<S, Q::Value, R, D>, Element = A>,
    {
        const { assert!(!K::TAKES_PAIR_DATA, "`#[pair_data]` goes with a `Near`, and not with a `NearMut`") };
        let operation = &format!("`for_each_near_mut` into `{}`", A::PROPERTIES[column].name);
        self.declare_near(kernel, Q::MASK)?;
        let prepared = self.prepare(operation, ListUse::NeedsFull, false)?;
        self.refresh_ghosts(prepared.stale_ghosts)?;
        let own = self.launch_near(|mut search, replacement, total| {
            search.for_each_near_mut::<K, Q, S>(kernel, replacement, total)
        });
        let Set { store, ghosts, loop_memory, scratch, .. } = &mut *self.sets.own.set;
        let context = &store.context;
        let (output, Max(largest), Max(most_left)) = scratch.total.finish(&context.comm, operation, own)?;
        // A particle gets as many shares as it leaves, if its neighbours all have it too.
        let most_shares = if self.state.settings.criterion().is_one_sided() { usize::MAX } else { most_left };

        let list = self.state.list_mut();
        let shares = &mut loop_memory.shares;
        let mut outcome = Ok(());
        for round in Round::all_of::<S>(largest, most_shares) {
            let summed = outcome.and_then(|()| shares.sum::<S::Scalar>(list, round));
            context.comm.all_reduce(operation, summed.and_then(|()| context.wait_before_messages()))?;
            ghosts.exchange.plan.put(context, &mut shares.sums, Merge::Add, 1)?;
            outcome = shares.add_sums_to::<S::Scalar>(&mut store.table, column, round);
        }
        outcome.map(|()| output)
    }
}
