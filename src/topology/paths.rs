//! The pairs of particles that are a few links apart.
//!
//! It works on the host, and shares out the particles among the ranks by id. A path grows by one link in each round, on the
//! rank of the particle at its end.

use super::Tuples;
use crate::comm::{Comm, Message};
use crate::error::{Result, require};
use crate::kernel::aggregate::Aggregate;
use crate::particles::directory_rank;
use std::collections::{HashMap, HashSet};

const OPERATION: &str = "`pairs_within`";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Path {
    start: u64,
    end: u64,
}

/// Sends each path to the rank of its end.
///
/// Collective.
fn deliver(comm: &Comm, paths: impl Iterator<Item = Path>) -> Result<Vec<Path>> {
    let messages = Message::by_rank(paths.map(|Path { start, end }| (directory_rank(end, comm.size), [start, end])));
    let ids: Vec<_> = comm.deliver(OPERATION, Ok(messages))?.iter().flat_map(Message::numbers).collect();
    Ok(ids.as_chunks().0.iter().map(|&[start, end]| Path { start, end }).collect())
}

impl<T: Aggregate> Tuples<T, 2> {
    /// The pairs that are at most so many links apart, which may be 1 to 3. Each has the links on the shortest way between its
    /// two as its property, and its lower id first.
    ///
    /// A search can be [`excluding`](crate::Neighbors::excluding) them, and a loop over them can then give some a weaker
    /// force. They are found once, on the host, and do not follow later changes of these tuples.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Config, Tuples};
    ///
    /// let mut bonds = Tuples::new(&Config::new().local()?);
    /// for members in [[1, 2], [2, 3], [3, 4]] {
    ///     bonds.push(members, ())?;
    /// }
    /// let mut pairs: Vec<_> = bonds.pairs_within(2)?.entries()?.collect();
    /// pairs.sort();
    /// assert_eq!(pairs, [([1, 2], 1), ([1, 3], 2), ([2, 3], 1), ([2, 4], 2), ([3, 4], 1)]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails for another number of links, if the ranks differ in that or in the tuples, or if memory runs out.
    pub fn pairs_within(&mut self, links: u32) -> Result<Tuples<u32, 2>> {
        let mut store = self.store();
        let context = store.context.clone();
        let comm = &context.comm;
        comm.check_same(OPERATION, "the number of links", links)?;
        require!((1..=3).contains(&links), "pairs can be 1 to 3 links apart, and not {links}");
        let members = comm.fail_together(OPERATION, store.members_on_host())?;
        let both_ways = |&[a, b]: &[u64; 2]| [Path { start: a, end: b }, Path { start: b, end: a }];
        let mut paths = deliver(comm, members.as_chunks().0.iter().flat_map(both_ways))?;
        let mut partners = HashMap::<u64, Vec<u64>>::new();
        for path in &paths {
            partners.entry(path.end).or_default().push(path.start);
        }

        let mut pairs = Tuples::new(&context);
        pairs.store().is_unwrapped = store.is_unwrapped;
        let mut known = HashSet::new();
        for length in 1..=links {
            paths.retain(|&path| path.start != path.end && known.insert(path));
            let mut ascending = paths.iter().filter(|path| path.start < path.end);
            comm.all_reduce(OPERATION, ascending.try_for_each(|path| pairs.push([path.start, path.end], length)))?;
            if length < links {
                let longer = |&Path { start, end }: &Path| partners[&end].iter().map(move |&end| Path { start, end });
                paths = deliver(comm, paths.iter().flat_map(longer))?;
            }
        }
        Ok(pairs)
    }
}
