//! The top of the tree: the cubes that have particles of several ranks.
//!
//! Such a cube has a *host*, which is the rank with the most particles in it. From the root down, each rank tells the host
//! how many it has in each eighth, and learns which of those are shared in turn. One that is not is the root of one of its
//! own subtrees. The moments then go back up from host to host, and are combined just as within a subtree.
//!
//! Only the cubes along the borders between ranks are shared, so this is done on the host.

use super::OPERATION;
use crate::comm::{Comm, Message};
use crate::context::Context;
use crate::error::{Result, require};
use crate::kernel::aggregate::{Aggregate, from_bytes, to_bytes};
use crate::kernel::property::All;
use crate::kernel::reduce::Reduce;
use crate::math::Real;
use crate::search::{Children, Content, DEPTHS, Node, Octree, Span};
use crate::storage::{Buffer, Table, View};
use corpuscle_macros::{Aggregate, kernel};
use std::collections::BTreeMap;

/// The name of a cube: it is an eighth of one that a rank hosts.
#[derive(Aggregate, Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
struct Eighth {
    host: u32,
    /// The parent's number among those of its host.
    parent: u32,
    digit: u8,
}

const ROOT: Eighth = Eighth { host: u32::MAX, parent: 0, digit: 0 };
/// The host of a cube that has the particles of only one rank.
const NO_HOST: u32 = u32::MAX;

/// This rank's particles in a cube.
struct Portion {
    cube: Eighth,
    depth: u32,
    span: Span,
    host: u32,
}

/// A shared cube that this rank hosts.
struct Hosted {
    cube: Eighth,
    depth: u32,
}

/// What a rank tells the host of a cube, and what the host answers.
#[derive(Aggregate)]
struct Counts {
    cube: Eighth,
    by_digit: [u32; 8],
}

#[derive(Aggregate, Clone, Copy)]
struct Answer {
    number: u32,
    hosts: [u32; 8],
}

/// A row of the table of nodes.
pub(super) type Row<M, R, const D: usize> = (Node<M, R, D>, Children);

/// Delivers values to the ranks that they name. Returns those received with their senders, in the order of those.
///
/// Collective.
fn send<T: Aggregate>(comm: &Comm, values: Result<Vec<(u32, T)>>) -> Result<Vec<(u32, T)>> {
    let messages = values.map(|values| {
        let mut by_peer = BTreeMap::<u32, Vec<u8>>::new();
        for (peer, value) in &values {
            to_bytes(value, by_peer.entry(*peer).or_default());
        }
        by_peer.into_iter().map(|(peer, bytes)| Message { peer: peer as usize, bytes }).collect()
    });
    let mut received = Vec::new();
    for Message { peer, bytes } in comm.deliver(OPERATION, messages)? {
        received.extend(bytes.chunks(T::BYTES).filter_map(from_bytes).map(|value| (peer as u32, value)));
    }
    Ok(received)
}

/// Who has particles in an eighth.
#[derive(Clone, Copy, Default)]
struct Tally {
    ranks: u32,
    most: u32,
    rank_with_most: u32,
}

impl Tally {
    fn add(&mut self, rank: u32, particles: u32) {
        self.ranks += u32::from(particles > 0);
        if particles > self.most {
            self.most = particles;
            self.rank_with_most = rank;
        }
    }

    fn host(self) -> u32 {
        if self.ranks > 1 { self.rank_with_most } else { NO_HOST }
    }
}

#[kernel(index)]
pub(super) fn copy_of<T: Aggregate>(k: usize, values: &View<T>) -> T {
    values.at(k)
}

#[derive(Default)]
pub(super) struct Sharing {
    /// The cubes that this rank has to itself, and whose parents are shared.
    own: Vec<Portion>,
    hosted: Vec<Hosted>,
    /// No shared cube is this deep.
    depths: u32,
}

impl Sharing {
    /// Collective.
    pub fn find(context: &Context, octree: &mut Octree, particles: &Table, ids: usize) -> Result<Self> {
        let comm = &context.comm;
        let span = Span { first: 0, count: particles.len() as u32 };
        let mut shared = Vec::from_iter((span.count > 0).then_some(Portion { cube: ROOT, depth: 0, span, host: 0 }));
        if comm.size == 1 {
            return Ok(Self { own: shared, ..Self::default() });
        }
        let mut sharing = Self::default();
        while comm.all_reduce(OPERATION, Ok(!shared.is_empty()))? {
            require!(sharing.depths < DEPTHS, "two particles have the same id");
            // The answers come in the order of the hosts.
            shared.sort_by_key(|portion| portion.host);
            let spans: Vec<_> = shared.iter().map(|portion| portion.span).collect();
            let counts = comm.fail_together(OPERATION, octree.eighths(particles, ids, &spans, sharing.depths))?;
            let tell = |(portion, &by_digit): (&Portion, _)| (portion.host, Counts { cube: portion.cube, by_digit });
            let told = send(comm, Ok(shared.iter().zip(&counts).map(tell).collect()))?;
            let answers = send(comm, Ok(sharing.answer(&told)))?;

            sharing.depths += 1;
            let mut eighths = Vec::new();
            for ((portion, by_digit), (_, answer)) in shared.iter().zip(counts).zip(answers) {
                eighths.extend(portion.eighths(by_digit, answer));
            }
            sharing.own.extend(eighths.extract_if(.., |portion| portion.host == NO_HOST));
            shared = eighths;
        }
        Ok(sharing)
    }

    /// Takes on the cubes that ranks have told this one of.
    fn answer(&mut self, told: &[(u32, Counts)]) -> Vec<(u32, Answer)> {
        let mut tallies = BTreeMap::<Eighth, [Tally; 8]>::new();
        for (rank, counts) in told {
            for (tally, &particles) in tallies.entry(counts.cube).or_default().iter_mut().zip(&counts.by_digit) {
                tally.add(*rank, particles);
            }
        }
        let mut answers = BTreeMap::new();
        for (cube, tallies) in tallies {
            answers.insert(cube, Answer { number: self.hosted.len() as u32, hosts: tallies.map(Tally::host) });
            self.hosted.push(Hosted { cube, depth: self.depths });
        }
        told.iter().map(|(rank, counts)| (*rank, answers[&counts.cube])).collect()
    }

    /// The particles of each of this rank's subtrees.
    pub fn own_spans(&self) -> Vec<Span> {
        self.own.iter().map(|portion| portion.span).collect()
    }

    /// Adds the children of the hosted cubes and the root to the subtrees, unless those have not been `built`. Returns the
    /// row of the root, if there are any particles.
    ///
    /// Collective.
    pub fn combine<M: Reduce, R: Real, const D: usize>(
        &self,
        context: &Context,
        nodes: &mut Table,
        built: Result<()>,
    ) -> Result<Option<usize>> {
        let comm = &context.comm;
        if comm.size == 1 {
            return built.map(|()| (nodes.len() > 0).then_some(0));
        }
        let mut staged = Buffer::<Row<M, R, D>>::new(&context.device);
        let roots = built.and_then(|()| {
            staged.target(self.own.len())?.fill(copy_of(&nodes.view_of::<Row<M, R, D>, All>()))?;
            staged.download()
        });
        let roots = comm.fail_together(OPERATION, roots)?;

        let mut top = Top { rank: comm.rank as u32, first_row: nodes.len(), rows: Vec::new() };
        let mut eighths = vec![[None; 8]; self.hosted.len()];
        for depth in (1..=self.depths).rev() {
            let own = self.own.iter().zip(&roots).filter(|(portion, _)| portion.depth == depth);
            let mut finished: Vec<_> = own.map(|(portion, &root)| (portion.cube.host, (portion.cube, root))).collect();
            for (hosted, eighths) in self.hosted.iter().zip(&eighths).filter(|(hosted, _)| hosted.depth == depth) {
                finished.extend(top.join(eighths).map(|row| (hosted.cube.host, (hosted.cube, row))));
            }
            for (_, (cube, row)) in send(comm, Ok(finished))? {
                eighths[cube.parent as usize][cube.digit as usize] = Some(row);
            }
        }

        // The first cube that rank 0 hosts is the root.
        let mut bytes = Vec::new();
        if let Some(root) = eighths.first().filter(|_| comm.rank == 0).and_then(|eighths| top.join(eighths)) {
            to_bytes(&root, &mut bytes);
        }
        let Some(root) = from_bytes(&comm.broadcast(OPERATION, 0, Ok(bytes))?) else { return Ok(None) };
        top.rows.push(root);
        let added = staged.upload(&top.rows).and_then(|()| {
            let rows = nodes.make_room_for(top.rows.len())?;
            nodes.target_of::<Row<M, R, D>>(rows).fill(copy_of(&staged.view()))?;
            nodes.adopt_rows(top.rows.len());
            Ok(Some(nodes.len() - 1))
        });
        comm.fail_together(OPERATION, added)
    }
}

impl Portion {
    /// This rank's portions of the eighths in which it has particles.
    fn eighths(&self, counts: [u32; 8], answer: Answer) -> impl Iterator<Item = Self> {
        let mut end = self.span.first;
        (0..8).filter(move |&digit| counts[digit] > 0).map(move |digit| {
            let span = Span { first: end, count: counts[digit] };
            end += span.count;
            let cube = Eighth { host: self.host, parent: answer.number, digit: digit as u8 };
            Self { cube, depth: self.depth + 1, span, host: answer.hosts[digit] }
        })
    }
}

/// The children of the cubes that this rank hosts, which will follow its subtrees.
struct Top<M: Reduce, R: Real, const D: usize> {
    rank: u32,
    first_row: usize,
    rows: Vec<Row<M, R, D>>,
}

impl<M: Reduce, R: Real, const D: usize> Top<M, R, D> {
    /// The node of a cube. As in a subtree, that of a cube with only one child is the child's.
    fn join(&mut self, eighths: &[Option<Row<M, R, D>>; 8]) -> Option<Row<M, R, D>> {
        let children: Vec<_> = eighths.iter().flatten().copied().collect();
        if let [only] = children[..] {
            return Some(only);
        }
        let node = children.iter().map(|(node, _)| *node).reduce(Node::with)?;
        let first = (self.first_row + self.rows.len()) as u32;
        self.rows.extend(&children);
        Some((node, Children { content: Content::Scattered, rank: self.rank, first, count: children.len() as u32 }))
    }
}
