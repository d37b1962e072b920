//! One file of text that all ranks write, each an equal share.

use super::disk::{Draft, Excerpt, NewFrame, SeriesFile, Unfinished, at, on_root, sync_and_close};
use super::ordered::Text;
use super::pages::Pages;
use super::writer::OPERATION;
use crate::context::Context;
use crate::error::Result;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// Rank 0's file of a series, which is there once the first frame has been published.
pub(super) type SharedSeries = Arc<OnceLock<SeriesFile>>;

/// What a rank writes to.
enum WrittenFile {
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
    target: Option<WrittenFile>,
}

impl TextFile {
    /// Gives each rank its share of a text that begins at `start`. Those but rank 0 open the file at `place`.
    ///
    /// Collective.
    fn share_out(context: &Context, path: &Path, place: &Path, start: u64, text: Text) -> Result<Self> {
        let end = start + text.length;
        let mut pages = Pages::default();
        for Excerpt { offset, bytes } in text.own {
            pages.spread(Excerpt { offset: start + offset, bytes }, &(start..end), context.ranks());
        }
        let (own, opened) = pages.deliver(context, path, place)?;
        Ok(Self { path: path.into(), own, end, target: opened.map(WrittenFile::Opened) })
    }

    /// A text that is to replace a file. It may be the first frame of a `series`.
    ///
    /// Collective.
    pub fn replacing(context: &Context, path: &Path, text: Text, series: Option<SharedSeries>) -> Result<Self> {
        let (draft, place) = Draft::on_root(context, OPERATION, path)?;
        let mut file = Self::share_out(context, path, &place, 0, text)?;
        if let Some(draft) = draft {
            file.target = Some(WrittenFile::Draft(draft, series));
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
            file.target = Some(WrittenFile::Frame(frame));
        }
        Ok(file)
    }
}

impl Unfinished for TextFile {
    fn write_own(&mut self) -> Result<()> {
        let Some(
            WrittenFile::Draft(Draft { file, .. }, _)
            | WrittenFile::Frame(NewFrame { file, .. })
            | WrittenFile::Opened(file),
        ) = &mut self.target
        else {
            return Ok(());
        };
        at(&self.path, Excerpt::write_all(&mut self.own, file))?;
        // Publishing takes the position for the length.
        at(&self.path, file.seek(SeekFrom::Start(self.end)))?;
        match self.target.take_if(|target| matches!(target, WrittenFile::Opened(_))) {
            Some(WrittenFile::Opened(file)) => at(&self.path, sync_and_close(file)),
            _ => Ok(()),
        }
    }

    fn publish(self: Box<Self>) -> Result<()> {
        match self.target {
            Some(WrittenFile::Draft(draft, None)) => draft.publish(),
            Some(WrittenFile::Draft(draft, Some(series))) => {
                SeriesFile::replace(draft, "").map(|file| _ = series.set(file))
            }
            Some(WrittenFile::Frame(frame)) => frame.finish(),
            Some(WrittenFile::Opened(_)) | None => Ok(()),
        }
    }
}
