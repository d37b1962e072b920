//! The pieces of all ranks and their index, which must change together though they are many files.
//!
//! The pieces are written in a scratch folder. Renaming them over the old ones would leave a mixture of two states if
//! the job were killed halfway, or if another job did the same. So they first get names with the scratch folder's tag
//! in them, and one rename publishes an index of those. Nothing then refers to the old pieces, so the plain names can
//! be taken over, and a second index lists these. A job that finds another at work on the same index stops after the
//! first step: each makes its scratch folder before it looks, so at most one of them goes on.
//!
//! A frame of a series replaces nothing that is listed. Its pieces stay together in a folder, which one rename publishes.

use super::piece::{Piece, Structure};
use super::{OPERATION, escaped, stem};
use crate::context::Context;
use crate::error::Result;
use crate::io::disk::{
    Draft, Excerpt, OtherWriters, ScratchFolder, Timing, at, check_arrival, folder_of, is_tag, on_root,
    remove_leftovers, sync_and_close,
};
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// What rank 0 must know of a rank's piece.
#[derive(Serialize, Deserialize)]
struct Listing {
    rank: usize,
    bytes: u64,
    extent: String,
}

#[derive(Clone, Copy)]
enum Naming {
    /// `NAME_RANK.vtp`
    Plain,
    /// `NAME_RANK.TAG.vtp`
    Tagged,
}

/// Pieces that are not yet published. Dropping it removes them.
pub(in crate::io) struct Dataset {
    rank: usize,
    index: PathBuf,
    stem: String,
    extension: &'static str,
    /// The text of the index before and after the list of the pieces.
    opening: String,
    closing: String,
    has_piece: bool,
    /// This rank's piece, if it is to be written later.
    unwritten: Vec<Excerpt>,
    /// Only rank 0 has them.
    listings: Vec<Listing>,
    scratch: ScratchFolder,
}

impl Dataset {
    /// Writes the pieces that have anything in them, or keeps them for `write_rest`.
    ///
    /// Collective.
    pub(in crate::io) fn write(context: &Context, index: &Path, piece: &Piece<'_>, timing: Timing) -> Result<Self> {
        let mut dataset = Self {
            rank: context.rank(),
            index: index.into(),
            stem: stem(index)?.into(),
            extension: piece.extension(),
            opening: piece.index_opening()?,
            closing: piece.index_closing(),
            // VTK cannot read an index of no pieces.
            has_piece: piece.points > 0 || context.rank() == 0 && matches!(piece.structure, Structure::PolyData),
            unwritten: Vec::new(),
            listings: Vec::new(),
            scratch: ScratchFolder::shared(context, OPERATION, index)?,
        };
        on_root(context, OPERATION, || at(index, fs::create_dir(dataset.drafts())))?;
        let listing = dataset.take_own(context, piece, timing);
        dataset.listings = context.comm.relay_to_root(OPERATION, listing)?.into_iter().flatten().collect();
        Ok(dataset)
    }

    fn take_own(&mut self, context: &Context, piece: &Piece<'_>, timing: Timing) -> Result<Option<Listing>> {
        escaped(&self.name(self.rank, Naming::Plain))?;
        if !self.has_piece {
            return Ok(None);
        }
        let taken = match timing {
            Timing::Now => piece.write(&context.device, &self.draft(self.rank)),
            Timing::Later => piece.copy(&context.device).map(|copy| self.unwritten = copy),
        };
        taken.map_err(|cause| cause.at(self.own_path(Naming::Plain).display()))?;
        Ok(Some(Listing { rank: self.rank, bytes: piece.length()?, extent: piece.extent_attribute() }))
    }

    pub(super) fn write_rest(&mut self) -> Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let path = self.own_path(Naming::Plain);
        let file = at(&path, File::create_new(self.draft(self.rank)))?;
        at(&path, Excerpt::write_all(&mut self.unwritten, &file))?;
        at(&path, sync_and_close(file))
    }

    /// Rank 0 calls it once all pieces have been written.
    pub(super) fn check_arrivals(&self) -> Result<()> {
        self.listings.iter().try_for_each(|listing| check_arrival(&self.draft(listing.rank), listing.bytes))
    }

    fn name(&self, rank: usize, naming: Naming) -> String {
        match naming {
            Naming::Plain => format!("{}_{rank}.{}", self.stem, self.extension),
            Naming::Tagged => format!("{}_{rank}.{}.{}", self.stem, self.scratch.tag(), self.extension),
        }
    }

    /// The folder that the pieces are written in.
    fn drafts(&self) -> PathBuf {
        self.scratch.path().join("new")
    }

    fn draft(&self, rank: usize) -> PathBuf {
        self.drafts().join(self.name(rank, Naming::Plain))
    }

    fn own_path(&self, naming: Naming) -> PathBuf {
        self.index.with_file_name(self.name(self.rank, naming))
    }

    /// Moves the pieces out of the scratch folder.
    ///
    /// Collective.
    fn rename_pieces(&self, context: &Context, naming: Naming) -> Result<()> {
        let path = self.own_path(naming);
        let renamed = if self.has_piece { fs::rename(self.draft(self.rank), &path) } else { Ok(()) };
        context.comm.all_reduce(OPERATION, at(&path, renamed))
    }

    /// Gives the pieces their tagged names as well. Returns whether the file system could.
    ///
    /// Collective.
    fn link_pieces(&self, context: &Context) -> Result<bool> {
        let link = || fs::hard_link(self.draft(self.rank), self.own_path(Naming::Tagged));
        let any_has_failed = context.comm.all_reduce(OPERATION, Ok(self.has_piece && link().is_err()))?;
        Ok(!any_has_failed)
    }

    /// `source_of` gives the path from the index to a rank's piece.
    fn write_index(&self, path: &Path, source_of: impl Fn(usize) -> String) -> Result<()> {
        let mut xml = self.opening.clone();
        for Listing { rank, extent, .. } in &self.listings {
            xml += &format!("<Piece {extent} Source=\"{}\"/>\n", escaped(&source_of(*rank))?);
        }
        xml += &self.closing;
        Draft::with_text(path, &xml)?.publish()
    }

    /// Collective.
    fn publish_index(&self, context: &Context, naming: Naming) -> Result<()> {
        on_root(context, OPERATION, || self.write_index(&self.index, |rank| self.name(rank, naming)))
    }

    /// Removes what killed jobs have left in its folder, and returns whether another job may be writing the same index.
    pub(super) fn has_rival(&self) -> bool {
        remove_leftovers(&self.index, Some(&self.scratch)) != OtherWriters::None
    }

    /// Moves an earlier run's frame of this name into the scratch folder, and returns whether the name is free then. A
    /// folder with a user's files in it stays.
    fn discard_old_frame(&self) -> Result<bool> {
        let folder = self.index.with_file_name(&self.stem);
        let Ok(mut entries) = folder.read_dir() else { return Ok(!folder.exists()) };
        let is_piece = |path: PathBuf| path.extension().is_some_and(|ending| ending == "vtp" || ending == "vti");
        if !entries.all(|entry| entry.is_ok_and(|entry| is_piece(entry.path()))) {
            return Ok(false);
        }
        at(&folder, fs::rename(&folder, self.scratch.path().join("old")))?;
        Ok(true)
    }

    /// Has rank 0 publish it as a series' next frame, which nothing refers to yet: a folder of the pieces, and the index
    /// beside that. Returns the index's name, which is tagged if another job may want the plain one.
    pub(super) fn publish_as_frame(&self, has_rival: bool) -> Result<String> {
        let is_plain = !has_rival && self.discard_old_frame()?;
        let folder_name = if is_plain { self.stem.clone() } else { format!("{}.{}", self.stem, self.scratch.tag()) };
        let folder = self.index.with_file_name(&folder_name);
        at(&folder, fs::rename(self.drafts(), &folder))?;
        let index_name = format!("{folder_name}.p{}", self.extension);
        let source_of = |rank| format!("{folder_name}/{}", self.name(rank, Naming::Plain));
        self.write_index(&self.index.with_file_name(&index_name), source_of)?;
        Ok(index_name)
    }

    /// Publishes it so that the index lists whole pieces of one state at every moment.
    ///
    /// Collective.
    pub(in crate::io) fn replace_old(self, context: &Context) -> Result<()> {
        let outcome = self.publish_in_steps(context);
        let Self { index, stem, extension, scratch, .. } = self;
        drop(scratch);
        if context.rank() == 0 {
            remove_unlisted_pieces(&index, &stem, extension);
        }
        outcome?;
        // The other ranks wait until rank 0 has cleared up.
        context.comm.all_reduce(OPERATION, Ok(()))
    }

    fn publish_in_steps(&self, context: &Context) -> Result<()> {
        on_root(context, OPERATION, || self.check_arrivals())?;
        let is_root = context.rank() == 0;
        let has_rival = context.comm.all_reduce(OPERATION, Ok(is_root && self.has_rival()))?;
        let has_old = context.comm.all_reduce(OPERATION, Ok(is_root && self.index.exists()))?;
        if has_rival {
            self.rename_pieces(context, Naming::Tagged)?;
            return self.publish_index(context, Naming::Tagged);
        }
        if has_old && self.link_pieces(context)? {
            self.publish_index(context, Naming::Tagged)?;
        }
        self.rename_pieces(context, Naming::Plain)?;
        self.publish_index(context, Naming::Plain)
    }
}

/// The tag in a name of the form `STEM_RANK.TAG.EXTENSION`.
fn tag_in<'a>(name: &'a str, stem: &str, extension: &str) -> Option<&'a str> {
    let middle = name.strip_prefix(stem)?.strip_prefix('_')?.strip_suffix(extension)?.strip_suffix('.')?;
    let (rank, tag) = middle.split_once('.')?;
    (rank.parse::<usize>().is_ok() && is_tag(tag)).then_some(tag)
}

/// Removes the tagged pieces whose writer is done and which the index does not list.
fn remove_unlisted_pieces(index: &Path, stem: &str, extension: &str) {
    let mut finished = Vec::new();
    for entry in folder_of(index).read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        if let Some(tag) = name.to_str().and_then(|name| tag_in(name, stem, extension))
            && matches!(ScratchFolder::path_for(index, tag).try_exists(), Ok(false))
        {
            finished.push((entry.path(), tag.to_owned()));
        }
    }
    // The index is read last, so that it is no older than the end of any of those writers.
    let Ok(xml) = fs::read_to_string(index) else { return };
    for (path, tag) in finished {
        if !xml.contains(&tag) {
            let _ = fs::remove_file(path);
        }
    }
}
