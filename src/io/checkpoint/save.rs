//! Writes a checkpoint in a scratch folder. It gets its name only when all of it is durable.

use super::Storable;
use super::blocks::PartFile;
use super::folder::{Standing, holds_only_own_files, part_in};
use super::history::History;
use super::manifest::{self, CheckpointId, Item, ItemKind, Manifest};
use crate::context::Context;
use crate::error::{ErrorKind, Result, error, require};
use crate::io::disk::{
    OtherWriters, ScratchFolder, Timing, Unfinished, at, check_arrival, finish, on_root, remove_leftovers,
    sync_and_close,
};
use serde::Serialize;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const OPERATION: &str = "the writing of a checkpoint";
/// What the scratch folder is named after.
const NAME: &str = "checkpoint";

/// A checkpoint that all ranks are writing.
///
/// Until [`commit`](Self::commit) has succeeded, the earlier ones in the folder stay as they are, whatever happens to
/// the job. [`Checkpoint`](crate::Checkpoint) loads it again, and [`Background`](crate::Background) writes one without
/// waiting for the disk.
///
/// ```
/// use corpuscle::{Checkpoint, CheckpointWriter, Config, Vector};
///
/// let context = Config::new().local()?;
/// let folder = tempfile::tempdir()?;
/// let mut heights = Vector::from_slice(&context, &[1.5, 2.5])?;
/// for step in [10, 20, 30] {
///     let writer = CheckpointWriter::new(&context, folder.path())?;
///     writer.add("heights", &mut heights)?.add_state("step", &step)?.commit()?;
/// }
///
/// // The newest two are kept.
/// assert_eq!(folder.path().read_dir()?.count(), 2);
/// assert_eq!(Checkpoint::open(&context, folder.path())?.state::<u64>("step")?, 30);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "a checkpoint counts only once it is committed"]
pub struct CheckpointWriter {
    context: Context,
    timing: Timing,
    new: NewCheckpoint,
}

/// The files of a checkpoint until it is published.
#[derive(Debug)]
struct NewCheckpoint {
    folder: PathBuf,
    rank: usize,
    /// This rank's file, from the first item on.
    part: Option<PartFile>,
    items: Vec<Item>,
    /// Rank 0 has them once the last item has been added.
    part_lengths: Vec<u64>,
    scratch: ScratchFolder,
}

/// Removes the unfinished checkpoints of release 0.1.0, which had fixed names and locked the folder while it wrote.
fn remove_leftovers_of_first_release(folder: &Path) {
    let leftovers = ["checkpoint.partial", "checkpoint.old"].map(|name| folder.join(name));
    // A user may have given a whole checkpoint such a name.
    for leftover in leftovers.iter().filter(|path| path.is_dir() && !path.join(manifest::FILE).exists()) {
        let Ok(lock) = File::open(folder) else { return };
        if !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) && holds_only_own_files(leftover) {
            let _ = fs::remove_dir_all(leftover);
        }
    }
}

fn prepare_folder(folder: &Path) -> Result<()> {
    let shown = folder.display();
    require!(!folder.join(manifest::FILE).exists(), "{shown}: this is itself a checkpoint: name the folder above it");
    at(folder, fs::create_dir_all(folder))?;
    remove_leftovers_of_first_release(folder);
    // Two writers cannot harm each other's checkpoints, so only the newcomer is refused.
    let others = remove_leftovers(&folder.join(NAME), None);
    if others == OtherWriters::Certain && !History::of(folder).has_committed() {
        return Err(error!(Io, "{shown}: another checkpoint is being written there"));
    }
    Ok(())
}

fn sync_folder(folder: &Path) -> Result<()> {
    at(folder, File::open(folder).and_then(|folder| folder.sync_all()))
}

fn write_durably(path: &Path, text: &str) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    file.write_all(text.as_bytes())?;
    sync_and_close(file)
}

/// Renames a finished checkpoint to the folder's next number, and returns that.
fn rename_to_next_number(draft: &Path, folder: &Path) -> Result<u64> {
    let taken = [Standing::Current.numbers_in(folder)?, Standing::SetAside.numbers_in(folder)?].concat();
    for number in taken.into_iter().max().unwrap_or(0) + 1..u64::MAX {
        match fs::rename(draft, Standing::Current.path(folder, number)) {
            // Another job has just taken the number. A rename never replaces a folder that has files in it.
            Err(cause) if matches!(cause.kind(), io::ErrorKind::DirectoryNotEmpty | io::ErrorKind::AlreadyExists) => {}
            outcome => return at(draft, outcome).map(|()| number),
        }
    }
    Err(error!(Io, "{}: no higher number is left for a checkpoint", folder.display()))
}

impl CheckpointWriter {
    /// Starts a checkpoint in a folder that all ranks share, and makes the folder if it is missing.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails if the folder cannot be written, is itself a checkpoint, or is not the same for all ranks. Until this
    /// process has committed a checkpoint there, it also fails if another is being written there.
    pub fn new(context: &Context, folder: impl Into<PathBuf>) -> Result<Self> {
        Self::with_timing(context, folder.into(), Timing::Now)
    }

    /// Collective.
    pub(in crate::io) fn with_timing(context: &Context, folder: PathBuf, timing: Timing) -> Result<Self> {
        on_root(context, OPERATION, || prepare_folder(&folder))?;
        let scratch = ScratchFolder::shared(context, OPERATION, &folder.join(NAME))?;
        let rank = context.rank();
        let new = NewCheckpoint { folder, rank, part: None, items: Vec::new(), part_lengths: Vec::new(), scratch };
        on_root(context, OPERATION, || at(&new.folder, fs::create_dir(new.draft())))?;
        Ok(Self { context: context.clone(), timing, new })
    }

    /// Takes this rank's file out of the writer, and makes it if there is none yet.
    ///
    /// Collective.
    fn take_part(&mut self) -> Result<PartFile> {
        if let Some(part) = self.new.part.take() {
            return Ok(part);
        }
        let path = self.new.own_path();
        let file = self.context.comm.fail_together(OPERATION, at(&path, File::create_new(&path)))?;
        Ok(PartFile::new(file, self.context.rank(), self.timing))
    }

    /// Has `save` write this rank's blocks of an item, and lists the blocks of all ranks on rank 0.
    ///
    /// Collective.
    fn add_item(mut self, name: &str, save: impl FnOnce(&mut PartFile) -> Result<Item>) -> Result<Self> {
        // An agreement fails if the ranks are at different operations, so this also compares the names.
        let operation = format!("{OPERATION}'s `{name}`");
        self.context.comm.all_reduce(&operation, Ok(()))?;
        require!(self.new.items.iter().all(|item| item.name != name), "the checkpoint has an item `{name}` already");

        let mut part = self.take_part()?;
        let saved = save(&mut part).map_err(|cause| match cause.kind() {
            ErrorKind::Io => cause.at(self.new.own_path().display()),
            _ => cause,
        });
        self.new.part = Some(part);
        let mut item = self.context.comm.fail_together(&operation, saved)?;
        self.context.comm.all_reduce(&format!("{operation} ({})", item.description()), Ok(()))?;
        item.name = name.into();
        item.blocks = self.context.comm.relay_to_root(&operation, Ok(item.blocks))?.concat();
        self.new.items.push(item);
        Ok(self)
    }

    /// Adds a container under a name. It does not change the container's data, or the bits of the run.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails if the name is taken, if the ranks differ in the name or in the container's type, or if a write fails.
    #[allow(clippy::should_implement_trait)]
    pub fn add(self, name: &str, container: &mut impl Storable) -> Result<Self> {
        let context = self.context.clone();
        self.add_item(name, |part| container.save(&context, part))
    }

    /// Adds rank 0's value of any serde type, such as the step and the settings.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails as [`add`](Self::add) does, or if the value cannot be serialised.
    pub fn add_state(self, name: &str, state: &impl Serialize) -> Result<Self> {
        let is_root = self.context.rank() == 0;
        self.add_item(name, |part| {
            let mut bytes = Vec::new();
            ciborium::into_writer(state, &mut bytes)
                .map_err(|cause| error!(Input, "cannot serialise the state `{name}`: {cause}"))?;
            let blocks = if is_root { vec![part.write_bytes(&bytes)?] } else { Vec::new() };
            Ok(Item::unnamed(ItemKind::State, &[], blocks))
        })
    }

    /// Makes the checkpoint durable and the folder's newest.
    ///
    /// The one before it stays: that which this process last wrote or loaded there. The run's older ones are deleted.
    /// Any other checkpoint in the folder is renamed to `set-aside-NNNNNN`, with a note on standard error.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails if a file cannot be written, or if a part has not arrived whole. The earlier checkpoints then stay.
    pub fn commit(self) -> Result<()> {
        let context = self.context.clone();
        finish(&context, OPERATION, self.close()?)
    }

    /// Ends the adding of items.
    ///
    /// Collective.
    pub(in crate::io) fn close(mut self) -> Result<Box<dyn Unfinished>> {
        let part = self.take_part()?;
        self.new.part_lengths = self.context.comm.relay_to_root(OPERATION, Ok(part.length()))?;
        self.new.part = Some(part);
        Ok(Box::new(self.new))
    }
}

impl NewCheckpoint {
    /// The folder that becomes the checkpoint.
    fn draft(&self) -> PathBuf {
        self.scratch.path().join("new")
    }

    fn own_path(&self) -> PathBuf {
        part_in(&self.draft(), self.rank)
    }
}

impl Unfinished for NewCheckpoint {
    fn write_own(&mut self) -> Result<()> {
        at(&self.own_path(), self.part.take().map_or(Ok(()), PartFile::close))
    }

    fn publish(self: Box<Self>) -> Result<()> {
        let draft = self.draft();
        for (rank, &length) in self.part_lengths.iter().enumerate() {
            check_arrival(&part_in(&draft, rank), length)?;
        }
        let history = History::of(&self.folder);
        let manifest =
            Manifest { parts: self.part_lengths, items: self.items, follows: history.own_checkpoints(&self.folder) };
        let (text, crc32) = manifest.encode()?;
        let path = draft.join(manifest::FILE);
        at(&path, write_durably(&path, &text))?;
        check_arrival(&path, text.len() as u64)?;
        sync_folder(&draft)?;
        let number = rename_to_next_number(&draft, &self.folder)?;
        sync_folder(&self.folder)?;
        history.clear_up(&self.folder, &manifest.follows, CheckpointId { number, crc32 }, &self.scratch)
    }
}
