//! Tells a search which pairs are members of one tuple.

use super::Tuples;
use super::loops::NO_ID;
use super::store::{Entries, TupleStore};
use crate::backend::Work;
use crate::error::{Result, lock, require};
use crate::kernel::{IndexKernel, Kernel};
use crate::math::Min;
use crate::particles::{Exclusion, Neighbors, Set};
use crate::search::ExcludedIds;
use crate::storage::View;
use corpuscle_macros::kernel;
use std::sync::Mutex;

#[kernel(index)]
fn first_partner(row: usize, starts: &View<u32>, size: u32) -> u32 {
    starts.at(row) * size
}

/// A particle is among its own partners. That does no harm, since it is not its own neighbour.
#[kernel(index)]
fn partner_id(
    k: usize,
    memberships: &View<u32>,
    own: Entries,
    own_ids: &View<u64>,
    elsewhere: Entries,
    ids_elsewhere: &View<u64>,
) -> u64 {
    let entry = memberships.at((k as u32 / own.size) as usize) as usize;
    let member = (k as u32 % own.size) as usize;
    if entry < own.len() {
        own.id_of(own_ids, own.tuple(entry), member)
    } else {
        elsewhere.id_of(ids_elsewhere, entry - own.len(), member)
    }
}

/// `partner` is a `partner_id`.
#[kernel(index)]
fn id_if_paired_twice<K: IndexKernel<Output = u64>>(
    row: usize,
    starts: &View<u32>,
    size: u32,
    ids: &View<u64>,
    partner: &K,
) -> Min<u64> {
    let first = (starts.at(row) * size) as usize;
    let end = (starts.at(row + 1) * size) as usize;
    let mut is_paired_twice = false;
    for later in first..end {
        let id = partner.call(later);
        for earlier in first..later {
            is_paired_twice |= id != ids.at(row) && id == partner.call(earlier);
        }
    }
    Min(if is_paired_twice { ids.at(row) } else { NO_ID })
}

impl TupleStore {
    /// Lends how many partners this rank's particles have in all, and the kernel that gives the id of each.
    fn with_partners<T>(&self, work: impl FnOnce(usize, Kernel<'_, partner_id>) -> Result<T>) -> Result<T> {
        let (own, own_ids) = self.entries();
        let (elsewhere, ids_elsewhere) = self.columns.entries(&self.memberships.elsewhere);
        let memberships = self.memberships.listed.view();
        let count = memberships.len() * self.size();
        require!(count <= u32::MAX as usize, "one rank has too many excluded pairs: use more ranks");
        work(count, partner_id(&memberships, own, &own_ids, elsewhere, &ids_elsewhere))
    }

    /// The lowest of these ids of the rank's particles that has one partner in two tuples.
    pub(super) fn lowest_paired_twice(&self, ids: &View<u64>) -> Result<Min<u64>> {
        let starts = self.memberships.starts.view();
        self.with_partners(|_, partner| {
            let look = id_if_paired_twice(&starts, self.size() as u32, ids, &partner.body);
            self.table.device.run(Work::heavy(starts.len() - 1), look)
        })
    }

    fn list_partners(&self, into: &mut ExcludedIds) -> Result<()> {
        let starts = self.memberships.starts.view();
        self.with_partners(|count, partner| {
            into.starts.target(starts.len())?.fill(first_partner(&starts, self.size() as u32))?;
            into.ids.target(count)?.fill(partner)
        })
    }
}

impl Exclusion for Mutex<TupleStore> {
    fn edits(&self) -> u64 {
        lock(self).edits
    }

    fn list_partners(&self, set: &mut Set, into: &mut ExcludedIds) -> Result<Result<()>> {
        let mut tuples = lock(self);
        tuples.prepare(set, "a search's `excluding`", 0)?;
        Ok(tuples.list_partners(into))
    }
}

impl<const PER_PARTICLE: bool> Neighbors<true, PER_PARTICLE> {
    /// Leaves out each pair of particles that are members of one of these tuples. It may be called for several.
    ///
    /// They are taken out of the list when it is built, so loops pay nothing for them. The search follows the tuples as they
    /// are added and removed. Of a partner's periodic images, only the nearest is left out. For pairs that are two or three
    /// bonds apart, see [`Tuples::pairs_within`].
    ///
    /// A pair loop fails if such a search is `unlisted`, is for the nearest, or is between two sets.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Neighbors, Particles, Tuples, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Bead { #[position] x: Vec2 }
    ///
    /// #[kernel(pair)]
    /// fn one(_r: Vec2) -> u64 { 1 }
    ///
    /// let context = Config::new().local()?;
    /// let mut beads = Particles::new(&context, Domain::open([0.0; 2], [9.0; 2]))?;
    /// for id in 1..=3 {
    ///     beads.push_with_id(id, Bead { x: Vec2::new(id as f64, 1.0) })?;
    /// }
    /// let mut bonds = Tuples::new(&context);
    /// let mut near = Neighbors::within(2.5).excluding(&bonds);
    /// assert_eq!(beads.reduce_pairs(&mut near, one())?, 3);
    /// bonds.push([1, 2], ())?;
    /// assert_eq!(beads.reduce_pairs(&mut near, one())?, 2);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    #[doc(alias = "special_bonds")]
    pub fn excluding<T, const N: usize>(self, tuples: &Tuples<T, N>) -> Self {
        self.with_exclusion(tuples.store.clone())
    }
}
