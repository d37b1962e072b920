//! Writes a checkpoint in a folder of its own, which gets its name only when all of it is durable.

use super::blocks::Part;
use super::manifest::{self, Item, Kind, Manifest};
use super::{Storable, numbered, numbers_in, part_in};
use crate::error::{error, require};
use crate::io::disk::{at, on_root};
use crate::{Context, ErrorKind, Result};
use serde::Serialize;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

const OPERATION: &str = "the writing of a checkpoint";
/// The checkpoint that is being written, and one that is being removed.
const UNFINISHED: [&str; 2] = ["checkpoint.partial", "checkpoint.old"];
const KEPT: usize = 2;

/// A checkpoint that all ranks are writing. Until [`commit`](Self::commit) has succeeded, the earlier ones in the folder
/// stay as they are, whatever happens to the job. [`Checkpoint`](crate::Checkpoint) has an example.
#[derive(Debug)]
#[must_use = "a checkpoint counts only once it is committed"]
pub struct CheckpointWriter {
    context: Context,
    folder: PathBuf,
    part: Part,
    items: Vec<Item>,
    /// The folder, which rank 0 has locked against other jobs.
    lock: Option<File>,
}

fn remove_unfinished(folder: &Path) -> Result<()> {
    UNFINISHED
        .map(|name| folder.join(name))
        .iter()
        .filter(|path| path.exists())
        .try_for_each(|path| at(path, fs::remove_dir_all(path)))
}

fn sync_folder(folder: &Path) -> Result<()> {
    at(folder, File::open(folder).and_then(|folder| folder.sync_all()))
}

impl CheckpointWriter {
    /// Collective: starts a checkpoint in a folder that all ranks share, and makes the folder if it is missing.
    pub fn new(context: &Context, folder: impl Into<PathBuf>) -> Result<Self> {
        let folder = folder.into();
        let partial = folder.join(UNFINISHED[0]);
        let lock = on_root(context, OPERATION, || {
            require!(
                !folder.join(manifest::FILE).exists(),
                "{}: this is itself a checkpoint: name the folder above it",
                folder.display()
            );
            let lock = at(&folder, fs::create_dir_all(&folder).and_then(|()| File::open(&folder)))?;
            // Some parallel file systems have no locks, which is no reason to refuse.
            if let Err(TryLockError::WouldBlock) = lock.try_lock() {
                return Err(error!(Io, "{}: another checkpoint is being written there", folder.display()));
            }
            remove_unfinished(&folder)?;
            at(&partial, fs::create_dir(&partial)).map(|()| Some(lock))
        })?;
        let path = part_in(&partial, context.rank());
        let part = Part::new(context.comm.share_fate(OPERATION, at(&path, File::create(&path)))?, context.rank());
        Ok(Self { context: context.clone(), folder, part, items: Vec::new(), lock })
    }

    fn own_path(&self) -> PathBuf {
        part_in(&self.folder.join(UNFINISHED[0]), self.context.rank())
    }

    fn record(mut self, name: &str, save: impl FnOnce(&mut Part) -> Result<Item>) -> Result<Self> {
        require!(self.items.iter().all(|item| item.name != name), "the checkpoint has an item `{name}` already");
        let item = save(&mut self.part)
            .map_err(|cause| if cause.kind() == ErrorKind::Io { cause.at(self.own_path().display()) } else { cause });
        let mut item = self.context.comm.share_fate(&format!("{OPERATION}'s `{name}`"), item)?;
        item.blocks = self.context.gather(0, &item.blocks)?.concat();
        self.items.push(Item { name: name.into(), ..item });
        Ok(self)
    }

    /// Collective: adds a container under a name. It does not change the container's data, or the bits of the run.
    #[allow(clippy::should_implement_trait)]
    pub fn add(self, name: &str, container: &mut impl Storable) -> Result<Self> {
        let context = self.context.clone();
        self.record(name, |part| container.save(&context, part))
    }

    /// Collective: adds rank 0's value of any serde type, such as the step and the settings.
    pub fn add_state(self, name: &str, state: &impl Serialize) -> Result<Self> {
        let is_root = self.context.rank() == 0;
        self.record(name, |part| {
            let mut bytes = Vec::new();
            ciborium::into_writer(state, &mut bytes)
                .map_err(|cause| error!(Input, "cannot serialise the state `{name}`: {cause}"))?;
            let block = is_root.then(|| part.block(1, |part| part.put(&bytes))).transpose()?;
            Ok(Item {
                name: name.into(),
                kind: Kind::State,
                properties: Vec::new(),
                blocks: block.into_iter().collect(),
            })
        })
    }

    /// Collective: makes the checkpoint durable and the folder's newest, and removes all but the one before it.
    pub fn commit(mut self) -> Result<()> {
        self.context.comm.agree(OPERATION, at(&self.own_path(), self.part.make_durable()))?;
        let manifest =
            Manifest { parts: self.context.gather(0, &self.part.length)?, items: std::mem::take(&mut self.items) };
        on_root(&self.context, OPERATION, || {
            let (folder, [partial, old]) = (&self.folder, UNFINISHED.map(|name| self.folder.join(name)));
            let (path, text, numbers) = (partial.join(manifest::FILE), manifest.encode()?, numbers_in(folder)?);
            at(
                &path,
                File::create(&path).and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.sync_all())),
            )?;
            sync_folder(&partial)?;
            at(&partial, fs::rename(&partial, numbered(folder, numbers.last().map_or(1, |last| last + 1))))?;
            sync_folder(folder)?;
            // Renaming first leaves no half of a checkpoint under the name of a whole one.
            numbers.iter().rev().skip(KEPT - 1).try_for_each(|&number| {
                at(&old, fs::rename(numbered(folder, number), &old).and_then(|()| fs::remove_dir_all(&old)))
            })
        })
    }
}

impl Drop for CheckpointWriter {
    fn drop(&mut self) {
        // What stays behind does no harm, and the next checkpoint removes it.
        if self.lock.is_some() {
            let _ = remove_unfinished(&self.folder);
        }
    }
}
