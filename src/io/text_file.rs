//! One file of text that all ranks write.
//!
//! Nodes that write to one page of a file on NFS overwrite each other's bytes. So the file is cut into equal shares of
//! whole pages, and each rank is sent the text of one share, and writes only that.

use super::disk::{Draft, Excerpt, NewFrame, SeriesFile, Unfinished, at, on_root, sync_and_close};
use super::ordered::Text;
use super::writer::OPERATION;
use crate::comm::Message;
use crate::context::Context;
use crate::error::Result;
use std::fs::{File, OpenOptions};
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// The largest page of any common system.
const PAGE_BYTES: u64 = 1 << 16;

/// Rank 0's file of a series, which is there once the first frame has been published.
pub(super) type SharedSeries = Arc<OnceLock<SeriesFile>>;

/// What a rank writes to.
enum Target {
    /// Rank 0's, if the file is replaced. It may start a series.
    Draft(Draft, Option<SharedSeries>),
    /// Rank 0's, if the file grows.
    Frame(NewFrame),
    /// The same file, as another rank has opened it.
    Opened(File),
}

pub(super) struct TextFile {
    /// The path that errors name.
    path: PathBuf,
    own: Vec<Excerpt>,
    /// The length that the file will have.
    end: u64,
    /// A rank without any text has none.
    target: Option<Target>,
}

/// Cuts an excerpt at the borders of the shares, and addresses each part to its rank. The offset follows the text.
fn cut(Excerpt { offset, mut bytes }: Excerpt, first_page: u64, share_bytes: u64, messages: &mut Vec<Message>) {
    while !bytes.is_empty() {
        let last_share = (offset + bytes.len() as u64 - 1 - first_page) / share_bytes;
        let start = offset.max(first_page + last_share * share_bytes);
        let mut part =
            if start == offset { std::mem::take(&mut bytes) } else { bytes.split_off((start - offset) as usize) };
        part.extend(start.to_ne_bytes());
        messages.push(Message { peer: last_share as usize, bytes: part });
    }
}

fn excerpt_in(Message { mut bytes, .. }: Message) -> Excerpt {
    let offset = bytes.split_off(bytes.len() - size_of::<u64>());
    Excerpt { offset: u64::from_ne_bytes(offset.as_chunks().0[0]), bytes }
}

impl TextFile {
    /// Gives each rank its share of a text that begins at `start`. Those but rank 0 open the file at `place`.
    ///
    /// Collective.
    fn share_out(context: &Context, path: &Path, place: &Path, start: u64, text: Text) -> Result<Self> {
        let end = start + text.length;
        let first_page = start - start % PAGE_BYTES;
        let share_bytes = (end - first_page).div_ceil(context.ranks() as u64).next_multiple_of(PAGE_BYTES);
        let mut messages = Vec::new();
        for Excerpt { offset, bytes } in text.own {
            cut(Excerpt { offset: start + offset, bytes }, first_page, share_bytes, &mut messages);
        }
        let mut own: Vec<_> = context.comm.relay(OPERATION, Ok(messages))?.into_iter().map(excerpt_in).collect();
        own.sort_by_key(|excerpt| excerpt.offset);

        let must_open = context.rank() > 0 && !own.is_empty();
        let opened = must_open.then(|| OpenOptions::new().write(true).open(place)).transpose();
        let target = context.comm.fail_together(OPERATION, at(path, opened))?.map(Target::Opened);
        Ok(Self { path: path.into(), own, end, target })
    }

    /// A text that is to replace a file. It may be the first frame of a `series`.
    ///
    /// Collective.
    pub fn replacing(context: &Context, path: &Path, text: Text, series: Option<SharedSeries>) -> Result<Self> {
        let (draft, place) = Draft::on_root(context, OPERATION, path)?;
        let mut file = Self::share_out(context, path, &place, 0, text)?;
        if let Some(draft) = draft {
            file.target = Some(Target::Draft(draft, series));
        }
        Ok(file)
    }

    /// A further frame of a series, which only rank 0 has.
    ///
    /// Collective.
    pub fn appending(context: &Context, path: &Path, text: Text, series: Option<&SeriesFile>) -> Result<Self> {
        let start = context.comm.all_reduce(OPERATION, Ok(series.map_or(0, SeriesFile::end_of_frames)))?;
        let mut file = Self::share_out(context, path, path, start, text)?;
        // Rank 0 checks that the file is still this job's, and only now, so that the same holds for what the others opened.
        if let Some(frame) = on_root(context, OPERATION, || series.map(SeriesFile::start_frame).transpose())? {
            file.target = Some(Target::Frame(frame));
        }
        Ok(file)
    }
}

impl Unfinished for TextFile {
    fn write_own(&mut self) -> Result<()> {
        let Some(Target::Draft(Draft { file, .. }, _) | Target::Frame(NewFrame { file, .. }) | Target::Opened(file)) =
            &mut self.target
        else {
            return Ok(());
        };
        at(&self.path, Excerpt::write_all(&mut self.own, file))?;
        // Publishing takes the position for the length.
        at(&self.path, file.seek(SeekFrom::Start(self.end)))?;
        match self.target.take_if(|target| matches!(target, Target::Opened(_))) {
            Some(Target::Opened(file)) => at(&self.path, sync_and_close(file)),
            _ => Ok(()),
        }
    }

    fn publish(self: Box<Self>) -> Result<()> {
        match self.target {
            Some(Target::Draft(draft, None)) => draft.publish(),
            Some(Target::Draft(draft, Some(series))) => SeriesFile::replace(draft, "").map(|file| _ = series.set(file)),
            Some(Target::Frame(frame)) => frame.finish(),
            Some(Target::Opened(_)) | None => Ok(()),
        }
    }
}
