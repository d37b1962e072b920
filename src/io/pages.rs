//! Shares out the bytes of one file among the ranks that write it.
//!
//! Nodes that write to one page of a file on NFS overwrite each other's bytes. So each rank is sent whole pages, and writes
//! only those.

use super::disk::{Excerpt, at};
use super::writer::OPERATION;
use crate::comm::Message;
use crate::context::Context;
use crate::error::Result;
use std::fs::{File, OpenOptions};
use std::ops::Range;
use std::path::Path;

/// The largest page of any common system.
pub(super) const PAGE_BYTES: u64 = 1 << 16;

/// Excerpts, each addressed to the rank that is to write it. Its offset follows its bytes.
#[derive(Default)]
pub(super) struct Pages(Vec<Message>);

impl Pages {
    pub fn give_to(&mut self, rank: usize, Excerpt { offset, mut bytes }: Excerpt) {
        if !bytes.is_empty() {
            bytes.reserve_exact(size_of::<u64>());
            bytes.extend(offset.to_ne_bytes());
            self.0.push(Message { peer: rank, bytes });
        }
    }

    /// Cuts a range of the file into equal shares, and gives each rank what an excerpt has of its share.
    pub fn spread(&mut self, mut excerpt: Excerpt, range: &Range<u64>, ranks: usize) {
        let first_page = range.start - range.start % PAGE_BYTES;
        let share_bytes = (range.end - first_page).div_ceil(ranks as u64).next_multiple_of(PAGE_BYTES);
        while !excerpt.bytes.is_empty() {
            let last_share = (excerpt.end() - 1 - first_page) / share_bytes;
            self.give_to(last_share as usize, excerpt.split_off(first_page + last_share * share_bytes));
        }
    }

    /// Returns what this rank is to write. If that is anything, a rank but 0 also opens the file, which is at `place` for now.
    ///
    /// Collective.
    pub fn deliver(self, context: &Context, path: &Path, place: &Path) -> Result<(Vec<Excerpt>, Option<File>)> {
        let excerpt_in = |Message { mut bytes, .. }| {
            let offset = bytes.split_off(bytes.len() - size_of::<u64>());
            Excerpt { offset: u64::from_ne_bytes(offset.as_chunks().0[0]), bytes }
        };
        let mut own: Vec<_> = context.comm.relay(OPERATION, Ok(self.0))?.into_iter().map(excerpt_in).collect();
        own.sort_by_key(|excerpt| excerpt.offset);
        // The lines of a grid are short, and must not each take a write.
        own.dedup_by(|next, last| next.bytes.len() < PAGE_BYTES as usize && last.join(next));

        let must_open = context.rank() > 0 && !own.is_empty();
        let opened = must_open.then(|| OpenOptions::new().write(true).open(place)).transpose();
        Ok((own, context.comm.fail_together(OPERATION, at(path, opened))?))
    }
}
