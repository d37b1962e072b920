//! Finds a checkpoint, and reads its blocks.

use super::folder::{Standing, part_in};
use super::manifest::{self, Block, Item, ItemKind, Manifest};
use super::{Storable, history};
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result, error, require};
use crate::io::disk::on_root;
use crate::io::lines::LFS_POINTER;
use serde::de::DeserializeOwned;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

const OPERATION: &str = "the reading of a checkpoint";

/// A checkpoint on disk, which loads on any number of ranks and any back end.
///
/// A [`CheckpointWriter`](crate::CheckpointWriter) makes one, and docs/checkpoints.md describes it.
///
/// ```
/// use corpuscle::{Checkpoint, CheckpointWriter, Config, Vector};
///
/// let context = Config::new().local()?;
/// let folder = tempfile::tempdir()?;
/// let mut heights = Vector::from_slice(&context, &[1.5, 2.5])?;
/// CheckpointWriter::new(&context, folder.path())?.add("heights", &mut heights)?.add_state("step", &40)?.commit()?;
///
/// let checkpoint = Checkpoint::open(&context, folder.path())?;
/// checkpoint.verify()?;
/// assert!(checkpoint.path().ends_with("checkpoint-000001"));
/// assert_eq!(checkpoint.load::<Vector<f64>>("heights")?, heights);
/// assert_eq!(checkpoint.state::<u64>("step")?, 40);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Debug)]
pub struct Checkpoint {
    pub(super) context: Context,
    path: PathBuf,
    /// The one before it, which an error points to.
    previous: Option<PathBuf>,
    pub(in crate::io) manifest: Manifest,
    /// The checksum of the manifest.
    crc32: u32,
    /// Whether this rank has failed to read a block.
    has_met_damage: AtomicBool,
}

/// The numbers of the newest two checkpoints in a folder, newest first. There are none if it is itself a checkpoint.
fn newest_numbers(path: &Path) -> Result<Vec<u64>> {
    let numbers = Standing::Current.numbers_in(path)?;
    if path.join(manifest::FILE).exists() || part_in(path, 0).exists() {
        return Ok(Vec::new());
    }
    require!(!numbers.is_empty(), "{}: there is no complete checkpoint in this folder", path.display());
    Ok(numbers.into_iter().rev().take(2).collect())
}

fn check_length(file: File, expected: u64) -> Result<()> {
    let found = file.metadata()?.len();
    let mut start = Vec::new();
    file.take(LFS_POINTER.len() as u64).read_to_end(&mut start)?;
    let cause = if start == LFS_POINTER.as_bytes() { "this is a Git LFS pointer, so run `git lfs pull`: " } else { "" };
    require!(found == expected, "{cause}it has {found} bytes, but should have {expected}");
    Ok(())
}

impl Checkpoint {
    /// Opens the newest complete checkpoint in a folder, or the checkpoint at this path.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails if there is no checkpoint, its manifest is damaged, or a part is missing or has the wrong length. It never
    /// falls back to the checkpoint before, but the message gives that one's path.
    pub fn open(context: &Context, path: impl AsRef<Path>) -> Result<Self> {
        let given = path.as_ref();
        let numbers = on_root(context, OPERATION, || newest_numbers(given))?;
        let numbers = context.broadcast(0, &numbers)?;
        let mut newest_first = numbers.into_iter().map(|number| Standing::Current.path(given, number));
        let mut checkpoint = Self {
            context: context.clone(),
            path: newest_first.next().unwrap_or_else(|| given.into()),
            previous: newest_first.next(),
            manifest: Manifest::default(),
            crc32: 0,
            has_met_damage: AtomicBool::new(false),
        };
        checkpoint.read_manifest()?;
        context.comm.all_reduce(OPERATION, checkpoint.check_share_of_lengths())?;
        Ok(checkpoint)
    }

    /// Returns the checkpoint's own folder, such as `checkpoint-000002` in the one that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Checks the checksum of every block. Loading checks only those that it reads.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails if a part cannot be read or is damaged, and names it.
    pub fn verify(&self) -> Result<()> {
        let blocks = self.manifest.items.iter().flat_map(|item| &item.blocks);
        let mut own_blocks = blocks.skip(self.context.rank()).step_by(self.context.ranks());
        let mut bytes = Vec::new();
        let checked = own_blocks.try_for_each(|block| self.read(block, &mut bytes));
        let outcome = self.context.comm.all_reduce(OPERATION, checked);
        self.agree_on_damage(&outcome)?;
        outcome
    }

    /// Loads the container of this name, as in the example of [`Checkpoint`].
    ///
    /// The run then counts as going on from this checkpoint, which matters to a later
    /// [`commit`](crate::CheckpointWriter::commit) into the same folder.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails if there is no such item, if it is another kind of container, or if its data is damaged. The struct must
    /// have the same properties with the same types, in any order, and the error names the one that differs.
    pub fn load<T: Storable>(&self, name: &str) -> Result<T> {
        self.load_item(name, |item| T::load(self, item))
    }

    /// Loads the state of this name on every rank. Like [`load`](Self::load), it counts as going on from here.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails if there is no such state, if it is damaged, or if it cannot be deserialised as a `T`.
    pub fn state<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.load_item(name, |item| {
            let (ItemKind::State, [block]) = (&item.kind, &item.blocks[..]) else { return Err(item.is_not("state")) };
            let mut bytes = Vec::new();
            let read = if self.context.rank() == 0 { self.read(block, &mut bytes) } else { Ok(()) };
            let bytes = self.context.comm.broadcast(OPERATION, 0, read.map(|()| bytes))?;
            ciborium::from_reader(&bytes[..]).map_err(|cause| {
                let cause = match cause {
                    ciborium::de::Error::Semantic(_, message) => message,
                    cause => cause.to_string(),
                };
                error!(Input, "it is not a `{}`: {cause}", std::any::type_name::<T>())
            })
        })
    }

    /// Collective.
    fn read_manifest(&mut self) -> Result<()> {
        let path = self.path.join(manifest::FILE);
        let bytes = if self.context.rank() == 0 { fs::read(&path) } else { Ok(Vec::new()) };
        let bytes = bytes.map_err(|cause| self.error_in(&path, cause.into()));
        let bytes = self.context.comm.broadcast(OPERATION, 0, bytes)?;
        self.manifest = Manifest::decode(&bytes).map_err(|cause| self.error_in(&path, cause))?;
        self.crc32 = manifest::checksum_in(&bytes).unwrap_or_default();
        Ok(())
    }

    fn check_share_of_lengths(&self) -> Result<()> {
        let lengths = &self.manifest.parts;
        for part in (self.context.rank()..lengths.len()).step_by(self.context.ranks()) {
            self.with_part(part, |file| check_length(file, lengths[part]))?;
        }
        Ok(())
    }

    /// Names the file at fault, and the checkpoint to fall back to.
    fn error_in(&self, file: &Path, cause: Error) -> Error {
        let mut message = format!("{}: {cause}", file.display());
        if let Some(previous) = &self.previous {
            message += &format!(" (the checkpoint before it is {})", previous.display());
        }
        Error::new(cause.kind(), message)
    }

    fn with_part(&self, part: usize, work: impl FnOnce(File) -> Result<()>) -> Result<()> {
        let path = part_in(&self.path, part);
        File::open(&path).map_err(Error::from).and_then(work).map_err(|cause| {
            self.has_met_damage.store(true, Relaxed);
            self.error_in(&path, cause)
        })
    }

    /// Replaces the bytes with those of a block.
    pub(super) fn read(&self, block: &Block, bytes: &mut Vec<u8>) -> Result<()> {
        let length = block.bytes as usize;
        let offset = block.offset;
        self.with_part(block.part, |file| {
            let reserved = bytes.try_reserve(length.saturating_sub(bytes.len()));
            reserved.map_err(|_| error!(OutOfMemory, "out of host memory: cannot read {length} bytes"))?;
            bytes.resize(length, 0);
            file.read_exact_at(bytes, offset)?;
            let is_intact = crc32fast::hash(bytes) == block.crc32;
            require!(is_intact, "it is damaged: the checksum of {length} bytes from byte {offset} differs");
            Ok(())
        })
    }

    /// Returns whether any rank has met damage, and keeps later commits from relying on this checkpoint if so.
    ///
    /// Collective.
    fn agree_on_damage<T>(&self, outcome: &Result<T>) -> Result<bool> {
        // Ranks that are at different operations cannot agree on anything.
        if let Err(cause) = outcome
            && cause.kind() == ErrorKind::Communication
        {
            return Err(cause.clone());
        }
        let is_damaged = self.context.comm.all_reduce(OPERATION, Ok(self.has_met_damage.load(Relaxed)))?;
        if is_damaged && self.context.rank() == 0 {
            history::record_damage(&self.path, self.crc32);
        }
        Ok(is_damaged)
    }

    fn item(&self, name: &str) -> Result<&Item> {
        let items = &self.manifest.items;
        items.iter().find(|item| item.name == name).ok_or_else(|| {
            let names: Vec<_> = items.iter().map(|item| format!("`{}`", item.name)).collect();
            error!(Input, "{}: there is no item `{name}` among {}", self.path.display(), names.join(", "))
        })
    }

    /// Collective.
    fn load_item<T>(&self, name: &str, load: impl FnOnce(&Item) -> Result<T>) -> Result<T> {
        // An agreement fails if the ranks are at different operations, so this also compares the names.
        let operation = format!("{OPERATION}'s `{name}`");
        let item = self.context.comm.fail_together(&operation, self.item(name))?;
        let path = self.path.display().to_string();
        let loaded = load(item).map_err(|cause| {
            let names_a_file = cause.to_string().contains(&path);
            if names_a_file { cause } else { cause.at(format_args!("{path}: `{name}`")) }
        });
        let outcome = self.context.comm.fail_together(&operation, loaded);
        let is_damaged = self.agree_on_damage(&outcome)?;
        if outcome.is_ok() && !is_damaged && self.context.rank() == 0 {
            history::record_load(&self.path, self.crc32, &self.manifest.follows);
        }
        outcome
    }
}
