//! What is left to do for a file once the ranks have agreed on its content. None of that communicates, so a thread can do it.

use super::on_root;
use crate::context::Context;
use crate::error::{Result, error};
use rustix::fs::{Advice, FallocateFlags, fadvise, fallocate};
use std::fs::File;
use std::io;
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;

/// When the bytes of a container go to the disk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::io) enum Timing {
    /// Straight from its columns.
    Now,
    /// From a copy, in `Unfinished::write_own`.
    Later,
}

/// Bytes in memory, and their place in a file.
#[derive(Debug)]
pub(in crate::io) struct Excerpt {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

impl Excerpt {
    pub fn copy_of(bytes: &[u8], offset: u64) -> Result<Self> {
        let mut copy = Vec::new();
        let refusal = |_| error!(OutOfMemory, "out of host memory: cannot keep a copy to write in the background");
        copy.try_reserve_exact(bytes.len()).map_err(refusal)?;
        copy.extend_from_slice(bytes);
        Ok(Self { offset, bytes: copy })
    }

    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    /// Takes out what it has from an offset in the file on.
    pub fn split_off(&mut self, offset: u64) -> Self {
        let offset = offset.clamp(self.offset, self.end());
        // Taking all must not copy it.
        let bytes = match (offset - self.offset) as usize {
            0 => std::mem::take(&mut self.bytes),
            kept => self.bytes.split_off(kept),
        };
        Self { offset, bytes }
    }

    /// Adds what a later one has beyond its end, and returns whether it could: there must be no gap between them.
    pub fn join(&mut self, later: &Self) -> bool {
        let Some(overlap) = self.end().checked_sub(later.offset) else { return false };
        self.bytes.extend_from_slice(later.bytes.get(overlap as usize..).unwrap_or_default());
        true
    }

    /// Writes some, and frees each as it goes.
    pub fn write_all(excerpts: &mut Vec<Self>, file: &File) -> io::Result<()> {
        excerpts.drain(..).try_for_each(|excerpt| excerpt.write(file))
    }

    /// The disk starts on each part of a long one at once, so that little is left for the sync.
    fn write(&self, file: &File) -> io::Result<()> {
        const PART_BYTES: usize = 1 << 22;
        // Unless the blocks are claimed first, that is slower than leaving all to the sync.
        let claim = || fallocate(file, FallocateFlags::KEEP_SIZE, self.offset, self.bytes.len() as u64);
        let starts_at_once = self.bytes.len() >= PART_BYTES && claim().is_ok();
        for (offset, part) in (self.offset..).step_by(PART_BYTES).zip(self.bytes.chunks(PART_BYTES)) {
            file.write_all_at(part, offset)?;
            if starts_at_once {
                _ = fadvise(file, offset, NonZeroU64::new(part.len() as u64), Advice::DontNeed);
            }
        }
        Ok(())
    }
}

/// A file that does not count yet. Dropping it leaves the old one as it was.
pub(in crate::io) trait Unfinished: Send {
    /// Writes this rank's bytes.
    fn write_own(&mut self) -> Result<()>;

    /// Rank 0 calls it once every rank has written its bytes.
    fn publish(self: Box<Self>) -> Result<()>;
}

/// Does what is left at once.
///
/// Collective.
pub(in crate::io) fn finish(context: &Context, operation: &str, mut file: Box<dyn Unfinished>) -> Result<()> {
    context.comm.all_reduce(operation, file.write_own())?;
    on_root(context, operation, || file.publish())
}
