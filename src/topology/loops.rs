//! The loops over tuples that users call.

#![allow(unsafe_code)]

use super::Tuples;
use super::shares::{Earlier, Shares, keep_shares};
use super::store::TupleStore;
use crate::backend::{Side, Work};
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, Particle};
use crate::kernel::property::Properties;
use crate::kernel::reduce::Reduce;
use crate::kernel::{Kernel, TupleKernel};
use crate::math::{Min, Real, VecN};
use crate::parallel::{Part, Selection};
use crate::particles::Particles;
use crate::storage::{ColumnMask, Distinct, Replacement, View, gather_rows};
use corpuscle_macros::kernel;

pub(super) const NO_ID: u64 = u64::MAX;

#[kernel(index)]
fn id_if_shared(row: usize, starts: &View<u32>, ids: &View<u64>) -> Min<u64> {
    Min(if starts.at(row + 1) - starts.at(row) > 1 { ids.at(row) } else { NO_ID })
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Sets a property of each particle to the sum of its shares from the tuples that it is in, or to zero if there are none.
    /// [`Tuples`] has an example. To add to a force that a pair loop has found, call
    /// [`accumulate_tuples`](Self::accumulate_tuples).
    ///
    /// The kernel runs once for each tuple, and may change that tuple's properties. It returns an array with a share for each
    /// member. If it returns a total beside that, such as an energy, this returns the sum for all ranks. Otherwise it does
    /// not wait for a GPU. Each particle's sum has the same bits for any threads, ranks and back end.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if a member does not exist, and then names the tuple's ids. It also fails if the kernel faults, if the
    /// tuples are of another context, if the ranks differ in the box, the tuples or the kernel, or if memory runs out.
    pub fn sum_tuples<K, T: Aggregate, Q, O, F: Real, const N: usize>(
        &mut self,
        tuples: &mut Tuples<T, N>,
        kernel: Kernel<'_, K>,
        _into: Q,
    ) -> Result<O::Total>
    where
        K: TupleKernel<T, N, Offset = VecN<F, D>, Read: Properties<A, Value = K::Member>, Output = O>,
        O: Shares<N>,
        Q: Properties<A, Value = O::Share>,
    {
        self.sum_shares::<K, T, Q, O, F, N>(&mut tuples.store(), &kernel, "`sum_tuples`", Earlier::Replace)
    }

    /// Does a [`sum_tuples`](Self::sum_tuples), but adds to what the property has. It may be one that the kernel reads.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `sum_tuples`.
    pub fn accumulate_tuples<K, T: Aggregate, Q, O, F: Real, const N: usize>(
        &mut self,
        tuples: &mut Tuples<T, N>,
        kernel: Kernel<'_, K>,
        _onto: Q,
    ) -> Result<O::Total>
    where
        K: TupleKernel<T, N, Offset = VecN<F, D>, Read: Properties<A, Value = K::Member>, Output = O>,
        O: Shares<N>,
        Q: Properties<A, Value = O::Share>,
    {
        self.sum_shares::<K, T, Q, O, F, N>(&mut tuples.store(), &kernel, "`accumulate_tuples`", Earlier::AddTo)
    }

    /// Runs a kernel once for each tuple, and combines what it returns on all ranks. It may change the tuple's properties.
    /// [`Kernel::reading`] has an example.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`sum_tuples`](Self::sum_tuples).
    pub fn reduce_tuples<K, T: Aggregate, F: Real, const N: usize>(
        &mut self,
        tuples: &mut Tuples<T, N>,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        K: TupleKernel<T, N, Offset = VecN<F, D>, Read: Properties<A, Value = K::Member>, Output: Reduce>,
    {
        const OPERATION: &str = "`reduce_tuples`";
        let mut tuples = tuples.store();
        self.prepare_tuples::<K::Read>(&mut tuples, OPERATION)?;
        let work = Work::heavy(tuples.table.len());
        let (store, total) = self.set.store_and_total();
        // SAFETY: the tuples have just been prepared, and a count has each once.
        let own = unsafe { tuples.run::<A, K, T, F, R, _, D, N>(store, &kernel, |each| total.run(work, each)) };
        total.finish(&store.context.comm, OPERATION, own)
    }

    /// Removes the tuples for which a kernel returns false, on the device. Returns how many those are on all ranks.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Tuples, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Node { #[position] x: Vec2 }
    ///
    /// #[kernel(tuple)]
    /// fn holds(r: [Vec2; 2], longest: &f64) -> bool { (r[1] - r[0]).norm() < *longest }
    ///
    /// let context = Config::new().local()?;
    /// let mut nodes = Particles::new(&context, Domain::open([0.0; 2], [9.0; 2]))?;
    /// for (id, x) in [(1, 1.0), (2, 2.0), (3, 5.0)] {
    ///     nodes.push_with_id(id, Node { x: Vec2::new(x, 1.0) })?;
    /// }
    /// let mut fibres = Tuples::new(&context);
    /// fibres.push([1, 2], 1.5)?;
    /// fibres.push([2, 3], 1.5)?;
    /// assert_eq!(nodes.retain_tuples(&mut fibres, holds())?, 1);
    /// assert!(fibres.entries()?.eq([([1, 2], 1.5)]));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`sum_tuples`](Self::sum_tuples).
    pub fn retain_tuples<K, T: Aggregate, F: Real, const N: usize>(
        &mut self,
        tuples: &mut Tuples<T, N>,
        keep: Kernel<'_, K>,
    ) -> Result<u64>
    where
        K: TupleKernel<T, N, Offset = VecN<F, D>, Read: Properties<A, Value = K::Member>, Output = bool>,
    {
        const OPERATION: &str = "`retain_tuples`";
        let mut tuples = tuples.store();
        self.prepare_tuples::<K::Read>(&mut tuples, OPERATION)?;
        let before = tuples.table.len();
        let store = &self.set.store;
        let mut selection = std::mem::replace(&mut tuples.link.selection, Selection::new(&store.context.device));
        let mut kept = std::mem::replace(&mut tuples.link.selected, Distinct::new(&store.context.device));
        // SAFETY: the tuples have just been prepared, and the selection calls the kernel once for each.
        let selected = unsafe {
            tuples.run::<A, K, T, F, R, _, D, N>(store, &keep, |each| selection.select(before, each, &mut kept))
        };
        let removed = selected.and_then(|count| {
            if count < before {
                tuples.edit();
                gather_rows(&mut tuples.table, &kept)?;
            }
            Ok((before - count) as u64)
        });
        tuples.link.selection = selection;
        tuples.link.selected = kept;
        store.context.comm.all_reduce(OPERATION, removed)
    }

    /// Removes the tuples that have a particle that does not exist. Returns how many those are on all ranks.
    ///
    /// Removing a particle does not remove its tuples, and every loop over them fails until this has been called.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if the tuples are of another context, if the ranks differ in the box or the tuples, or if memory runs out.
    pub fn prune_tuples<T, const N: usize>(&mut self, tuples: &mut Tuples<T, N>) -> Result<u64> {
        let removed = tuples.store().prune(&mut self.set)?;
        self.set.store.context.comm.all_reduce("`prune_tuples`", Ok(removed as u64))
    }

    /// The lowest id of a particle that is in more than one of the tuples, if there is any.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`sum_tuples`](Self::sum_tuples).
    pub fn shared_member<T, const N: usize>(&mut self, tuples: &mut Tuples<T, N>) -> Result<Option<u64>> {
        const OPERATION: &str = "`shared_member`";
        let mut tuples = tuples.store();
        tuples.prepare(&mut self.set, OPERATION, 0)?;
        let context = &self.set.store.context;
        let own = match tuples.memberships.lowest_shared {
            Some(known) => Ok(known),
            None => {
                let (_, ids) = self.set.id_table();
                context.device.run(self.len(), id_if_shared(&tuples.memberships.starts.view(), &ids))
            }
        };
        tuples.memberships.lowest_shared = own.clone().ok();
        let Min(id) = context.comm.all_reduce(OPERATION, own)?;
        Ok((id != NO_ID).then_some(id))
    }

    /// The lowest id of a particle that is in more than one of the tuples with the same other particle, if there is any.
    /// Its time grows as the square of the tuples that one particle is in.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`sum_tuples`](Self::sum_tuples).
    pub fn member_of_shared_pair<T, const N: usize>(&mut self, tuples: &mut Tuples<T, N>) -> Result<Option<u64>> {
        const OPERATION: &str = "`member_of_shared_pair`";
        let mut tuples = tuples.store();
        tuples.prepare(&mut self.set, OPERATION, 0)?;
        let known = tuples.memberships.lowest_paired_twice;
        let own = known.map_or_else(|| tuples.lowest_paired_twice(&self.set.id_table().1), Ok);
        tuples.memberships.lowest_paired_twice = own.clone().ok();
        let Min(id) = self.set.store.context.comm.all_reduce(OPERATION, own)?;
        Ok((id != NO_ID).then_some(id))
    }

    /// Those that a kernel reads of the members, if it takes the properties `P`.
    fn columns_for_tuples<P: Properties<A>>(&self, tuples: &TupleStore) -> ColumnMask {
        ColumnMask::from(P::MASK) | tuples.place_columns(self.set.store.columns)
    }

    /// Collective.
    fn prepare_tuples<P: Properties<A>>(&mut self, tuples: &mut TupleStore, operation: &str) -> Result<()> {
        let reads = self.columns_for_tuples::<P>(tuples);
        tuples.prepare(&mut self.set, operation, reads)
    }

    /// Collective.
    fn sum_shares<K, T: Aggregate, Q, O, F: Real, const N: usize>(
        &mut self,
        tuples: &mut TupleStore,
        kernel: &Kernel<'_, K>,
        operation: &str,
        earlier: Earlier,
    ) -> Result<O::Total>
    where
        K: TupleKernel<T, N, Offset = VecN<F, D>, Read: Properties<A, Value = K::Member>, Output = O>,
        O: Shares<N>,
        Q: Properties<A, Value = O::Share>,
    {
        let context = self.set.store.context.clone();
        let device = &context.device;
        let starts_early = context.overlaps_messages && context.ranks() > 1 && O::Total::BYTES == 0;
        let fetched = self.columns_for_tuples::<K::Read>(tuples);
        if starts_early {
            tuples.link(&mut self.set, operation, fetched, device.report_faults())?;
            tuples.link.outward.reserve_together(&context, &tuples.link.fetched, fetched)?;
        } else {
            tuples.prepare(&mut self.set, operation, fetched)?;
        }

        let (store, total) = self.set.store_and_total();
        let writes = ColumnMask::from(Q::MASK);
        let reads = if earlier == Earlier::AddTo { writes } else { 0 };
        // It begins before the kernel, so that a fault which a GPU reports later spoils the sums too.
        let ready = store.table.read(Side::Device, reads).and_then(|()| tuples.reserve_shares::<O::Share>());
        let begun = ready.and_then(|shares| Ok((shares, Replacement::begin(&mut store.table, reads, writes, 0)?)));
        let room_for_shares = begun.as_ref().map(|&(shares, _)| shares).map_err(Clone::clone);
        let mut run = |tuples: &mut TupleStore, part| {
            let shares = room_for_shares.clone()?;
            let (entries, _) = tuples.entries();
            let rows = tuples.link.split.rows_of(part, tuples.table.len())?;
            // SAFETY: the tuples are linked, the members of this part have been fetched, the part has each of its tuples
            // once, and each entry has a share of its own.
            unsafe {
                tuples.run::<A, K, T, F, R, _, D, N>(store, kernel, |each| {
                    if part == Part::Interior {
                        device.fork()?;
                    }
                    let keep = keep_shares::<_, O, N>(&rows, &each.body, entries, shares);
                    total.run(Work::heavy(rows.calls), keep.labelled(each.label))
                })
            }
        };

        let own_total = if starts_early {
            let first_launch = device.faults.now();
            let of_interior = run(tuples, Part::Interior).or_else(|cause| device.fork().and(Err(cause)));
            device.aside_and_join(|| {
                tuples.fetch(&store.table, fetched)?;
                let found = of_interior.and_then(|_| run(tuples, Part::Border));
                let own_total = context.agree_on_faults(operation, first_launch, found)?;
                tuples.send_shares_home::<O::Share>().map(|()| own_total)
            })?
        } else {
            let found = run(tuples, Part::All).and_then(|own_total| context.wait_before_messages().map(|()| own_total));
            let own_total = context.comm.fail_together(operation, found)?;
            tuples.send_shares_home::<O::Share>().map(|()| own_total)?
        };
        let (shares, replacement) = begun?;
        // SAFETY: the tuples are linked to this set, whose table is borrowed mutably.
        let added = unsafe { tuples.add_up(shares, &store.table.rows_of::<A, Q>(), earlier) };
        let own_total = replacement.end(&mut store.table, added).map(|()| own_total);
        if O::Total::BYTES == 0 { own_total } else { total.finish(&context.comm, operation, own_total) }
    }
}
