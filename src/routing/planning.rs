//! The ways to make a plan: from what the senders know, or from what the receivers want.

use super::{Plan, Segment, Traffic};
use crate::comm::{Comm, Message};
use crate::context::Context;
use crate::error::Result;
use crate::parallel::{Sort, lower_bound};
use crate::storage::{Buffer, View};
use corpuscle_macros::kernel;
use std::collections::HashMap;

const OPERATION: &str = "the planning of an exchange";

/// What a rank wants of one owner.
#[derive(Default)]
pub(crate) struct RowRequest {
    /// The rows in the owner's table.
    rows: Vec<u32>,
    /// The rows in this rank's table that they are for.
    targets: Vec<u32>,
}

impl RowRequest {
    pub fn push(&mut self, row: usize, target: usize) {
        self.rows.push(row as u32);
        self.targets.push(target as u32);
    }
}

#[kernel(index)]
fn end_of_peer(peer: usize, owners: &View<u64>) -> usize {
    lower_bound(owners, peer as u64 + 1)
}

impl Traffic {
    /// Tells each peer what it is about to be sent, and learns the same of them.
    ///
    /// Collective.
    pub fn announce(comm: &Comm, operation: &str, sends: Vec<Segment>) -> Result<Self> {
        let counts = sends.iter().map(|segment| Message::of_numbers(segment.peer, [segment.rows as u64]));
        let counts = comm.announce(operation, counts.collect())?;
        let segment = |count: &Message| Segment { peer: count.peer, rows: count.numbers().sum::<u64>() as usize };
        Ok(Self { sends, receives: counts.iter().map(segment).collect(), own_rows: 0 })
    }

    /// From segments among which the rank's own, if it has any, come last.
    pub fn with_own_last(comm: &Comm, mut sends: Vec<Segment>, mut receives: Vec<Segment>) -> Self {
        let needs_no_message = |last: &mut Segment| last.peer == comm.rank && !comm.is_own_neighbor();
        receives.pop_if(needs_no_message);
        let own = sends.pop_if(needs_no_message);
        Self { sends, receives, own_rows: own.map_or(0, |own| own.rows) }
    }
}

impl Plan {
    /// The plan that fetches what this rank wants of each owner.
    ///
    /// Collective.
    pub fn from_requests(context: &Context, requests: Result<HashMap<usize, RowRequest>>) -> Result<Self> {
        let rank = context.rank();
        let mut requests = Vec::from_iter(context.comm.fail_together(OPERATION, requests)?);
        requests.sort_by_key(|(owner, _)| (*owner == rank, *owner));
        let wanted = requests.iter().map(|(owner, request)| Segment { peer: *owner, rows: request.rows.len() });
        let rows: Vec<_> = requests.iter().flat_map(|(_, request)| &request.rows).copied().collect();
        let mut plan = Self::new(&context.device);
        plan.fetch(context, wanted.collect(), &rows)?;

        let targets: Vec<_> = requests.into_iter().flat_map(|(_, request)| request.targets).collect();
        context.comm.all_reduce(OPERATION, plan.targets.insert(Buffer::new(&context.device)).upload(&targets))?;
        Ok(plan)
    }

    /// Becomes the plan that fetches so many rows from each owner, and returns what is asked of this rank. The owners ascend,
    /// but the rank itself comes last. `rows` are those in their tables.
    ///
    /// Collective.
    pub fn fetch(&mut self, context: &Context, wanted: Vec<Segment>, rows: &[u32]) -> Result<Vec<Segment>> {
        let rank = context.rank();
        let mut rows = rows.iter();
        let message = |segment: &Segment| Message {
            peer: segment.peer,
            bytes: rows.by_ref().take(segment.rows).flat_map(|row| row.to_ne_bytes()).collect(),
        };
        let mut asked = context.comm.deliver(OPERATION, Ok(wanted.iter().map(message).collect()))?;
        asked.sort_by_key(|message| message.peer == rank);

        let segment = |message: &Message| Segment { peer: message.peer, rows: message.bytes.len() / 4 };
        let sends: Vec<_> = asked.iter().map(segment).collect();
        self.set_traffic(Traffic::with_own_last(&context.comm, sends.clone(), wanted));
        let asked_rows = asked.iter().flat_map(|message| message.bytes.as_chunks().0);
        let asked_rows: Vec<_> = asked_rows.map(|&row| u32::from_ne_bytes(row)).collect();
        context.comm.all_reduce(OPERATION, self.rows.upload(&asked_rows))?;
        Ok(sends)
    }

    /// The plan that sends each row to the rank that is its key in a sort. A rank's own rows go as a message too, so
    /// that all arrive in the order of their senders.
    ///
    /// Collective.
    pub fn from_owners(context: &Context, sorted: Result<Sort>) -> Result<Self> {
        let counted = sorted.and_then(|sort| Ok((segments_of(context, &sort)?, sort)));
        let (sends, sort) = context.comm.fail_together(OPERATION, counted)?;
        let mut plan = Self::new(&context.device);
        plan.rows = sort.into_order();
        plan.set_traffic(Traffic::announce(&context.comm, OPERATION, sends)?);
        Ok(plan)
    }
}

/// How many of the sorted keys name each rank.
fn segments_of(context: &Context, sort: &Sort) -> Result<Vec<Segment>> {
    let mut ends = Buffer::new(&context.device);
    ends.target(context.ranks())?.fill(end_of_peer(&sort.keys().view()))?;
    let mut segments = Vec::new();
    let mut start = 0;
    for (peer, end) in ends.download()?.into_iter().enumerate() {
        if end > start {
            segments.push(Segment { peer, rows: end - start });
        }
        start = end;
    }
    Ok(segments)
}
