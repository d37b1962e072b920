//! Hands out ids, and checks those that users give.
//!
//! Ranks add particles without asking each other, so two may give out one id. The next collective finds that. It must
//! not cost a sort of all ids each time that a few are added. So the ranks first pool a sieve that the given ids pass, and
//! only the particles that pass it are compared, each id on one rank.

use super::store::Store;
use crate::backend::Side;
use crate::comm::Message;
use crate::context::Context;
use crate::error::{Result, require};
use crate::kernel::reduce::Reduce;
use crate::math::{Max, Min, MinMax, Or};
use crate::parallel::Selection;
use crate::storage::{Buffer, Distinct, View};
use corpuscle_macros::{Aggregate, helper, kernel};

pub(crate) const ID_LIMIT: u64 = 1 << 63;

/// A prime, so that ids at regular steps spread over all residues.
const RESIDUES: u64 = 1021;

/// Some ids pass it, and few others: those in their range that share a residue with one of them.
#[derive(Aggregate, Clone, Copy)]
struct Sieve {
    range: MinMax<u64>,
    residues: [Or<u64>; 16],
}

#[helper]
impl Sieve {
    fn add(&mut self, id: u64) {
        self.range = self.range.combine(MinMax::of(id));
        self.residues[(id % RESIDUES / 64) as usize].0 |= 1 << (id % RESIDUES % 64);
    }

    fn passes(&self, id: u64) -> bool {
        let has_residue = self.residues[(id % RESIDUES / 64) as usize].0 >> (id % RESIDUES % 64) & 1 != 0;
        self.range.min <= id && id <= self.range.max && has_residue
    }
}

impl Sieve {
    fn empty() -> Self {
        Self { range: Reduce::identity(), residues: Reduce::identity() }
    }
}

#[kernel(index)]
fn passes_sieve(row: usize, sieve: &Sieve, ids: &View<u64>) -> bool {
    sieve.passes(ids.at(row))
}

#[kernel(index)]
fn id_of(k: usize, ids: &View<u64>, rows: &View<u32>) -> u64 {
    ids.at(rows.at(k) as usize)
}

/// The ids of the listed rows, on the host.
pub(super) fn download_ids(store: &mut Store, rows: &Distinct) -> Result<Vec<u64>> {
    store.table.read(Side::Device, 1 << store.columns.id)?;
    let mut ids = Buffer::new(&store.context.device);
    ids.target(rows.len())?.fill(id_of(&store.table.view(store.columns.id), &rows.view()))?;
    ids.download()
}

/// What the ranks tell each other of their ids: the next free one, and whether any are unchecked.
pub(super) type IdStatus = (Max<u64>, bool);

/// New ids from `first` on, `step` apart.
#[derive(Clone, Copy)]
pub(super) struct FreeIds {
    pub first: u64,
    pub step: u64,
}

pub(crate) struct Ids {
    /// Above every id that this rank knows of.
    pub next: u64,
    /// Those that the user has given on this rank since the last check.
    unchecked: Option<Box<Sieve>>,
}

impl Ids {
    pub(super) fn new() -> Self {
        Self { next: 1, unchecked: None }
    }

    /// Ranks take turns with the ids, so that they need not ask each other.
    pub(super) fn free(&self, context: &Context) -> FreeIds {
        let rank = context.rank() as u64;
        let ranks = context.ranks() as u64;
        FreeIds { first: self.next + (rank + ranks - self.next % ranks) % ranks, step: ranks }
    }

    pub(super) fn check_room(first: u64, count: u64) -> Result<()> {
        require!(first.saturating_add(count) < ID_LIMIT, "the ids have run out: the next is {first}");
        Ok(())
    }

    pub(super) fn check_later(&mut self, given: u64) {
        self.unchecked.get_or_insert_with(|| Box::new(Sieve::empty())).add(given);
    }

    pub(super) fn are_unchecked(&self) -> bool {
        self.unchecked.is_some()
    }

    pub(super) fn status(&self) -> IdStatus {
        (Max(self.next), self.are_unchecked())
    }

    /// Takes in the status of all ranks, and fails if two particles have one id.
    ///
    /// Collective.
    pub(super) fn reconcile(&mut self, store: &mut Store, operation: &str, status: IdStatus) -> Result<()> {
        let (Max(next), any_are_unchecked) = status;
        self.next = next;
        if any_are_unchecked {
            let own = self.unchecked.as_deref().copied().unwrap_or_else(Sieve::empty);
            let (range, residues) = store.context.comm.all_reduce(operation, Ok((own.range, own.residues)))?;
            check_distinct(store, operation, &Sieve { range, residues })?;
            self.unchecked = None;
        }
        Ok(())
    }

    /// A new id for each of these old ones, in the order that the old ones have over all ranks. Also returns how many
    /// that is on all ranks.
    ///
    /// Collective, after `reconcile`.
    pub(super) fn in_order_of(&mut self, context: &Context, operation: &str, old: &[u64]) -> Result<(Vec<u64>, u64)> {
        let first = self.next;
        // Each rank puts one range of the old ids in order.
        let judge_of = |id: u64| (u128::from(id) * context.ranks() as u128 / u128::from(first)) as usize;
        let mut order: Vec<_> = (0..old.len()).collect();
        order.sort_unstable_by_key(|&k| old[k]);
        let questions: Vec<_> = order.iter().map(|&k| (judge_of(old[k]), old[k])).collect();
        let mut total = 0;
        let answers = context.comm.ask(operation, &questions, |asked| {
            let mut sorted = asked.to_vec();
            sorted.sort_unstable();
            let (on_lower_ranks, on_all) = context.comm.scan(operation, Ok(sorted.len() as u64))?;
            total = on_all;
            Self::check_room(first, total)?;
            let place_of = |id: u64| on_lower_ranks + sorted.partition_point(|&lower| lower < id) as u64;
            Ok(asked.iter().map(|&id| first + place_of(id)).collect())
        })?;
        let mut new = vec![0; old.len()];
        for (k, id) in order.into_iter().zip(answers) {
            new[k] = id;
        }
        self.next = first + total;
        Ok((new, total))
    }
}

fn ids_passing(store: &mut Store, sieve: &Sieve) -> Result<Vec<u64>> {
    let device = store.context.device.clone();
    let mut rows = Distinct::new(&device);
    store.table.read(Side::Device, 1 << store.columns.id)?;
    Selection::new(&device).select(
        store.table.len(),
        passes_sieve(sieve, &store.table.view(store.columns.id)),
        &mut rows,
    )?;
    download_ids(store, &rows)
}

/// Collective.
fn check_distinct(store: &mut Store, operation: &str, sieve: &Sieve) -> Result<()> {
    let comm = store.context.comm.clone();
    // Stretches of ids go to one rank, so a rank that has given consecutive ones has few peers.
    let judge_of = |id: u64| ((id >> 16) % comm.size as u64) as usize;
    let messages = ids_passing(store, sieve).map(|mut ids| {
        ids.sort_unstable_by_key(|&id| judge_of(id));
        let stretches = ids.chunk_by(|&a, &b| judge_of(a) == judge_of(b));
        stretches.map(|ids| Message::of_numbers(judge_of(ids[0]), ids.iter().copied())).collect()
    });
    let mut ids: Vec<_> = comm.deliver(operation, messages)?.iter().flat_map(Message::numbers).collect();
    ids.sort_unstable();
    let repeated = ids.windows(2).find(|pair| pair[0] == pair[1]).map_or(u64::MAX, |pair| pair[0]);
    let Min(repeated) = comm.all_reduce(operation, Ok(Min(repeated)))?;
    require!(
        repeated == u64::MAX,
        "two particles have the id {repeated}: `push_with_id` must not repeat one, and `push` knows the ids of other ranks \
         only after a collective of the set, such as `migrate`"
    );
    Ok(())
}
