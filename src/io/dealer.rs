//! Rank 0 reads a file, and deals what it finds to the ranks.
//!
//! So the file is read once, however many ranks there are, and whether or not it is packed. What rank 0 finds are
//! *records* of numbers. They leave in rounds of a few megabytes, and each rank takes its own in the order of the file.
//! A rank may find fault with a record. The job reports the earliest fault, which is the one that a lone rank would meet.

use super::input::READING;
use crate::comm::Message;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result, error};
use crate::math::{Max, Min};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const ROUND_WORDS: usize = 1 << 20;
/// The ranks that wait for a round must not take rank 0 for dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(2);

struct RecordFault {
    /// The number of records before it.
    place: u64,
    cause: Error,
}

pub(super) struct Dealer<'a> {
    context: &'a Context,
    take: &'a mut dyn FnMut(&[u64]) -> Result<()>,
    /// What each rank gets in the next round. A record follows its place, its line and its length.
    outgoing: BTreeMap<usize, Vec<u64>>,
    outgoing_words: usize,
    records: u64,
    last_round: Instant,
    /// The earliest that this rank has met.
    fault: Option<RecordFault>,
    has_ended: bool,
}

impl Dealer<'_> {
    pub fn ranks(&self) -> usize {
        self.context.ranks()
    }

    /// Gives a rank a record from this line of the file. An error means that the reading is over.
    pub fn send(&mut self, rank: usize, line: u64, record: &[u64]) -> Result<()> {
        let place = self.records;
        self.records += 1;
        if rank == 0 {
            self.take_own(place, line, record);
        } else {
            let words = self.outgoing.entry(rank).or_default();
            words.extend([place, line, record.len() as u64]);
            words.extend(record);
        }
        self.outgoing_words += record.len();
        if self.outgoing_words >= ROUND_WORDS || self.fault.is_some() { self.go_on() } else { Ok(()) }
    }

    /// Rank 0 calls it now and then while it skips much of a file.
    pub fn show_life(&mut self) -> Result<()> {
        if self.last_round.elapsed() > LONGEST_SILENCE { self.go_on() } else { Ok(()) }
    }

    fn go_on(&mut self) -> Result<()> {
        self.round(false);
        // Nobody sees this error, since the fault that has ended the reading is earlier.
        if self.has_ended { Err(error!(Input, "the reading has ended")) } else { Ok(()) }
    }

    fn record_fault(&mut self, place: u64, cause: Error) {
        self.fault.get_or_insert(RecordFault { place, cause });
    }

    fn take_own(&mut self, place: u64, line: u64, record: &[u64]) {
        if self.fault.is_none()
            && let Err(cause) = (self.take)(record)
        {
            self.record_fault(place, if line > 0 { cause.at(format_args!("line {line}")) } else { cause });
        }
    }

    /// Sends what has piled up, and takes what arrives. Rank 0 says with `is_last` that no records will follow.
    ///
    /// Collective.
    fn round(&mut self, is_last: bool) {
        self.has_ended = self.try_round(is_last).unwrap_or_else(|cause| {
            self.record_fault(0, cause);
            true
        });
        self.outgoing_words = 0;
        self.last_round = Instant::now();
    }

    /// Returns whether the reading is over.
    fn try_round(&mut self, is_last: bool) -> Result<bool> {
        let comm = &self.context.comm;
        let outgoing = std::mem::take(&mut self.outgoing).into_iter();
        let messages = outgoing.map(|(rank, words)| Message::of_numbers(rank, words)).collect();
        for message in comm.relay(READING, Ok(messages))? {
            let words: Vec<_> = message.numbers().collect();
            let mut unread = &words[..];
            while let [place, line, length, rest @ ..] = unread {
                let (record, after) = rest.split_at(*length as usize);
                self.take_own(*place, *line, record);
                unread = after;
            }
        }
        comm.all_reduce(READING, Ok(is_last || self.fault.is_some()))
    }

    /// Gives every rank the earliest fault, in words that do not depend on which rank has met it.
    ///
    /// Collective.
    fn agree_on_fault(self) -> Result<()> {
        let Self { context, fault, .. } = self;
        let own_place = fault.as_ref().map_or(u64::MAX, |fault| fault.place);
        let Min(earliest) = context.comm.all_reduce(READING, Ok(Min(own_place)))?;
        if earliest == u64::MAX {
            return Ok(());
        }
        let own = fault.filter(|fault| fault.place == earliest).map(|fault| fault.cause);
        let Max(finder) = context.comm.all_reduce(READING, Ok(Max(own.as_ref().map_or(0, |_| context.rank()))))?;
        let kind = ErrorKind::ALL.iter().position(|&kind| own.as_ref().is_some_and(|own| own.kind() == kind));
        let message = own.as_ref().map(Error::to_string).unwrap_or_default();
        let (kind, message) = context.broadcast(finder, &(kind.unwrap_or(0), message))?;
        Err(own.unwrap_or_else(|| Error::new(ErrorKind::ALL[kind], message)))
    }
}

/// Has rank 0 `parse` a file, and each rank `take` the records that are sent to it. All get what `parse` returns.
///
/// Collective.
pub(super) fn deal<T: Serialize + DeserializeOwned>(
    context: &Context,
    mut take: impl FnMut(&[u64]) -> Result<()>,
    parse: impl FnOnce(&mut Dealer<'_>) -> Result<T>,
) -> Result<T> {
    let mut dealer = Dealer {
        context,
        take: &mut take,
        outgoing: BTreeMap::new(),
        outgoing_words: 0,
        records: 0,
        last_round: Instant::now(),
        fault: None,
        has_ended: false,
    };
    let mut parsed = None;
    if context.rank() == 0 {
        match parse(&mut dealer) {
            Ok(value) => parsed = Some(value),
            Err(cause) => dealer.record_fault(dealer.records, cause),
        }
    }
    while !dealer.has_ended {
        dealer.round(context.rank() == 0);
    }
    dealer.agree_on_fault()?;
    context.broadcast(0, &parsed)?.ok_or_else(|| error!(Communication, "the ranks run different programs"))
}
