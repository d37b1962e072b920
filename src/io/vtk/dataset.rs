//! The pieces of all ranks and their index, which must change together though they are many files.
//!
//! The pieces are written in a scratch folder. Renaming them over the old ones would leave a mixture of two states if
//! the job were killed halfway, or if another job did the same. So they first get names with the scratch folder's tag
//! in them, and one rename publishes an index of those. Nothing then refers to the old pieces, so the plain names can
//! be taken over, and a second index lists these. A job that finds another at work on the same index stops after the
//! first step: each makes its scratch folder before it looks, so at most one of them goes on.

use super::piece::{Piece, Structure};
use super::{OPERATION, escaped, stem};
use crate::context::Context;
use crate::error::Result;
use crate::io::disk::{
    Draft, OtherWriters, ScratchFolder, at, check_arrival, folder_of, is_tag, on_root, remove_leftovers,
};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};

/// What rank 0 must know of a rank's piece.
#[derive(Serialize, Deserialize)]
struct Listing {
    rank: usize,
    bytes: u64,
    extent: String,
}

#[derive(Clone, Copy)]
pub(super) enum Naming {
    /// `NAME_RANK.vtp`
    Plain,
    /// `NAME_RANK.TAG.vtp`
    Tagged,
}

/// Pieces that are whole and durable, but not yet published. Dropping it removes them.
pub struct Dataset {
    context: Context,
    index: PathBuf,
    stem: String,
    extension: &'static str,
    /// The text of the index before and after the list of the pieces.
    opening: String,
    closing: String,
    has_piece: bool,
    /// Only rank 0 has them.
    listings: Vec<Listing>,
    scratch: ScratchFolder,
}

impl Dataset {
    /// Writes the pieces that have anything in them.
    ///
    /// Collective.
    pub(super) fn write(context: &Context, index: &Path, piece: &Piece<'_>) -> Result<Self> {
        let mut dataset = Self {
            context: context.clone(),
            index: index.into(),
            stem: stem(index)?.into(),
            extension: piece.extension(),
            opening: piece.index_opening()?,
            closing: piece.index_closing(),
            // VTK cannot read an index of no pieces.
            has_piece: piece.points > 0 || context.rank() == 0 && matches!(piece.structure, Structure::PolyData),
            listings: Vec::new(),
            scratch: ScratchFolder::shared(context, OPERATION, index)?,
        };
        let listing = context.comm.fail_together(OPERATION, dataset.write_own(piece))?;
        dataset.listings = context.gather(0, &listing)?.into_iter().flatten().collect();
        on_root(context, OPERATION, || {
            dataset.listings.iter().try_for_each(|listing| check_arrival(&dataset.draft(listing.rank), listing.bytes))
        })?;
        Ok(dataset)
    }

    fn write_own(&self, piece: &Piece<'_>) -> Result<Option<Listing>> {
        let rank = self.context.rank();
        escaped(&self.name(rank, Naming::Plain))?;
        if !self.has_piece {
            return Ok(None);
        }
        let written = piece.write(&self.context.device, &self.draft(rank));
        let bytes = written.map_err(|cause| cause.at(self.own_path(Naming::Plain).display()))?;
        Ok(Some(Listing { rank, bytes, extent: piece.extent_attribute() }))
    }

    fn name(&self, rank: usize, naming: Naming) -> String {
        match naming {
            Naming::Plain => format!("{}_{rank}.{}", self.stem, self.extension),
            Naming::Tagged => format!("{}_{rank}.{}.{}", self.stem, self.scratch.tag(), self.extension),
        }
    }

    fn draft(&self, rank: usize) -> PathBuf {
        self.scratch.path().join(self.name(rank, Naming::Plain))
    }

    fn own_path(&self, naming: Naming) -> PathBuf {
        self.index.with_file_name(self.name(self.context.rank(), naming))
    }

    /// Moves the pieces out of the scratch folder.
    ///
    /// Collective.
    fn rename_pieces(&self, naming: Naming) -> Result<()> {
        let path = self.own_path(naming);
        let renamed = if self.has_piece { fs::rename(self.draft(self.context.rank()), &path) } else { Ok(()) };
        self.context.comm.all_reduce(OPERATION, at(&path, renamed))
    }

    /// Gives the pieces their tagged names as well. Returns whether the file system could.
    ///
    /// Collective.
    fn link_pieces(&self) -> Result<bool> {
        let link = || fs::hard_link(self.draft(self.context.rank()), self.own_path(Naming::Tagged));
        let any_has_failed = self.context.comm.all_reduce(OPERATION, Ok(self.has_piece && link().is_err()))?;
        Ok(!any_has_failed)
    }

    /// Collective.
    fn publish_index(&self, path: &Path, naming: Naming) -> Result<()> {
        on_root(&self.context, OPERATION, || {
            let mut xml = self.opening.clone();
            for Listing { rank, extent, .. } in &self.listings {
                xml += &format!("<Piece {extent} Source=\"{}\"/>\n", escaped(&self.name(*rank, naming))?);
            }
            xml += &self.closing;
            Draft::with_text(path, &xml)?.publish()
        })
    }

    /// Removes what killed jobs have left in its folder, and returns whether another job may be writing the same index.
    pub(super) fn has_rival(&self) -> bool {
        remove_leftovers(&self.index, Some(&self.scratch)) != OtherWriters::None
    }

    /// Publishes it under names that nothing refers to, as those of a series' next frame. Returns that of the index,
    /// which is tagged if the pieces are.
    ///
    /// Collective.
    pub(super) fn publish_new(&self, naming: Naming) -> Result<String> {
        let name = match naming {
            Naming::Plain => format!("{}.p{}", self.stem, self.extension),
            Naming::Tagged => format!("{}.{}.p{}", self.stem, self.scratch.tag(), self.extension),
        };
        self.rename_pieces(naming)?;
        self.publish_index(&self.index.with_file_name(&name), naming)?;
        Ok(name)
    }

    /// Publishes it so that the index lists whole pieces of one state at every moment.
    ///
    /// Collective.
    pub(in crate::io) fn replace_old(self) -> Result<()> {
        let outcome = self.publish_in_steps();
        let Self { context, index, stem, extension, scratch, .. } = self;
        drop(scratch);
        if context.rank() == 0 {
            remove_unlisted_pieces(&index, &stem, extension);
        }
        outcome?;
        // The other ranks wait until rank 0 has cleared up.
        context.comm.all_reduce(OPERATION, Ok(()))
    }

    fn publish_in_steps(&self) -> Result<()> {
        let is_root = self.context.rank() == 0;
        let has_rival = self.context.comm.all_reduce(OPERATION, Ok(is_root && self.has_rival()))?;
        let has_old = self.context.comm.all_reduce(OPERATION, Ok(is_root && self.index.exists()))?;
        if has_rival {
            self.rename_pieces(Naming::Tagged)?;
            return self.publish_index(&self.index, Naming::Tagged);
        }
        if has_old && self.link_pieces()? {
            self.publish_index(&self.index, Naming::Tagged)?;
        }
        self.rename_pieces(Naming::Plain)?;
        self.publish_index(&self.index, Naming::Plain)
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
