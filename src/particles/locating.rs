//! Finds the rank and the row of particles that other ranks have, by their ids.
//!
//! It asks the rank that is likely to have each, then the adjacent ranks, and last a directory that is spread over all ranks
//! by id. Only that step costs time for each particle, and a steady run of short bonds never comes to it.

use super::Set;
use super::rows_by_id::{NO_ROW, scramble};
use crate::backend::Side;
use crate::comm::{Comm, Message};
use crate::error::Result;
use crate::storage::values_on_host;
use std::collections::HashMap;

const OPERATION: &str = "the search for particles by id";
const NOWHERE: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(crate) struct Whereabouts {
    pub rank: usize,
    pub row: u32,
}

/// The rank that stands for an id.
pub(crate) fn directory_rank(id: u64, ranks: usize) -> usize {
    scramble(id) % ranks
}

/// The rank on which each of the `wanted` ids is among the `entered`, if there is one.
///
/// Collective.
pub(super) fn look_up(
    comm: &Comm,
    entered: Result<Vec<u64>>,
    wanted: impl Iterator<Item = u64>,
) -> Result<HashMap<u64, usize>> {
    let entries = entered.map(|ids| Message::by_rank(ids.into_iter().map(|id| (directory_rank(id, comm.size), [id]))));
    let mut directory = HashMap::new();
    for message in comm.deliver(OPERATION, entries)? {
        directory.extend(message.numbers().map(|id| (id, message.peer as u64)));
    }

    let mut questions: Vec<_> = wanted.map(|id| (directory_rank(id, comm.size), id)).collect();
    questions.sort_unstable();
    questions.dedup();
    let answer = |ids: &[u64]| Ok(ids.iter().map(|id| directory.get(id).copied().unwrap_or(NOWHERE)).collect());
    let answers = comm.ask(OPERATION, &questions, answer)?;
    let found = questions.into_iter().zip(answers).filter(|&(_, rank)| rank != NOWHERE);
    Ok(found.map(|((_, id), rank)| (id, rank as usize)).collect())
}

struct IdSearch {
    /// The ids that have not been found yet.
    open: Vec<u64>,
    found: HashMap<u64, Whereabouts>,
}

impl IdSearch {
    /// Asks some ranks for each open id.
    ///
    /// Collective.
    fn ask<I: IntoIterator<Item = usize>>(&mut self, set: &mut Set, ranks_for: impl Fn(u64) -> I) -> Result<()> {
        let questions_about = |&id: &u64| ranks_for(id).into_iter().map(move |rank| (rank, id));
        let mut questions: Vec<_> = self.open.iter().flat_map(questions_about).collect();
        questions.sort_unstable();
        let comm = set.store.context.comm.clone();
        let answer = |ids: &[u64]| Ok(set.rows_of_ids(ids)?.into_iter().map(u64::from).collect());
        let rows = comm.ask(OPERATION, &questions, answer)?;
        for ((rank, id), row) in questions.into_iter().zip(rows) {
            if row != u64::from(NO_ROW) {
                self.found.insert(id, Whereabouts { rank, row: row as u32 });
            }
        }
        self.open.retain(|id| !self.found.contains_key(id));
        Ok(())
    }
}

impl Set {
    /// Finds those of the ids that another rank has. `guesses` are the ranks that had some before. It follows `index_ids`.
    ///
    /// Collective.
    pub(crate) fn locate(&mut self, ids: &[u64], guesses: &HashMap<u64, usize>) -> Result<HashMap<u64, Whereabouts>> {
        let comm = self.store.context.comm.clone();
        let mut search = IdSearch { open: ids.to_vec(), found: HashMap::new() };
        search.open.sort_unstable();
        search.open.dedup();
        if comm.size == 1 || !comm.all_reduce(OPERATION, Ok(!ids.is_empty()))? {
            return Ok(search.found);
        }

        let departed = self.migration.addresses.get_or_insert_default().clone();
        search.ask(self, |id| departed.get(&id).or(guesses.get(&id)).copied())?;

        let adjacent = self.adjacent_ranks();
        let directory_is_cheaper = search.open.len() * adjacent.len() > 4 * self.store.table.len();
        let (is_open, skips_adjacent) =
            comm.all_reduce(OPERATION, Ok((!search.open.is_empty(), directory_is_cheaper)))?;
        if is_open && !skips_adjacent {
            search.ask(self, |_| adjacent.iter().copied())?;
        }

        if is_open && comm.all_reduce(OPERATION, Ok(!search.open.is_empty()))? {
            let owners = look_up(&comm, self.own_ids(), search.open.iter().copied())?;
            search.ask(self, |id| owners.get(&id).copied())?;
        }
        Ok(search.found)
    }

    fn adjacent_ranks(&self) -> Vec<usize> {
        let rank = self.store.context.rank();
        let routes = self.store.decomposition.routes(rank, [1; 3], self.store.geometry.periodic);
        let mut peers: Vec<_> = routes.iter().map(|route| route.peer).filter(|&peer| peer != rank).collect();
        peers.dedup();
        peers
    }

    fn own_ids(&mut self) -> Result<Vec<u64>> {
        let column = self.store.columns.id;
        self.store.table.read(Side::Host, 1 << column)?;
        Ok(values_on_host::<u64>(&self.store.table, column).collect())
    }
}
