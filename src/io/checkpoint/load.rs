//! Finds a checkpoint, and reads its blocks.

use super::folder::{Standing, part_in};
use super::manifest::{self, Block, Item, Kind, Manifest};
use super::{Storable, history};
use crate::error::{error, require};
use crate::io::disk::on_root;
use crate::io::lines::LFS_POINTER;
use crate::{Context, Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

const OPERATION: &str = "the reading of a checkpoint";

/// A checkpoint on disk, which loads on any ranks and back end. docs/checkpoints.md describes it.
///
/// ```
/// use corpuscle::{Checkpoint, CheckpointWriter, Config, Vector};
///
/// let (context, folder) = (Config::new().local()?, tempfile::tempdir()?);
/// let mut heights = Vector::from_slice(&context, &[1.5, 2.5])?;
/// CheckpointWriter::new(&context, folder.path())?.add("heights", &mut heights)?.add_state("step", &40)?.commit()?;
///
/// let checkpoint = Checkpoint::open(&context, folder.path())?;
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

/// Those of the newest checkpoint in a folder and of the one before, unless the path is that of a checkpoint.
fn find(path: &Path) -> Result<(Option<u64>, Option<u64>)> {
    let mut numbers = Standing::Current.numbers_in(path)?;
    let is_checkpoint = path.join(manifest::FILE).exists() || part_in(path, 0).exists();
    require!(
        is_checkpoint || !numbers.is_empty(),
        "{}: there is no complete checkpoint in this folder",
        path.display()
    );
    Ok(if is_checkpoint { (None, None) } else { (numbers.pop(), numbers.pop()) })
}

impl Checkpoint {
    /// Collective: the newest complete checkpoint in a folder, or the checkpoint at this path.
    pub fn open(context: &Context, path: impl AsRef<Path>) -> Result<Self> {
        let folder = path.as_ref();
        let (newest, previous) = context.broadcast(0, &on_root(context, OPERATION, || find(folder))?)?;
        let (path, previous) = (
            newest.map_or(folder.into(), |number| Standing::Current.path(folder, number)),
            previous.map(|number| Standing::Current.path(folder, number)),
        );
        let mut checkpoint = Self {
            context: context.clone(),
            path,
            previous,
            manifest: Manifest::default(),
            crc32: 0,
            has_met_damage: AtomicBool::new(false),
        };
        let file = checkpoint.path.join(manifest::FILE);
        let bytes = if context.rank() == 0 {
            fs::read(&file).map_err(|cause| checkpoint.damaged(&file, cause.into()))
        } else {
            Ok(Vec::new())
        };
        let bytes = context.comm.broadcast(OPERATION, 0, bytes)?;
        checkpoint.manifest = Manifest::decode(&bytes).map_err(|cause| checkpoint.damaged(&file, cause))?;
        checkpoint.crc32 = manifest::checksum_in(&bytes).unwrap_or_default();
        let mut parts = (context.rank()..checkpoint.manifest.parts.len()).step_by(context.ranks());
        let measured = parts
            .try_for_each(|part| checkpoint.in_part(part, |file| check_length(file, checkpoint.manifest.parts[part])));
        context.comm.agree(OPERATION, measured).map(|()| checkpoint)
    }

    /// The checkpoint's own folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn damaged(&self, file: &Path, cause: Error) -> Error {
        let advice =
            self.previous.as_ref().map(|previous| format!(" (the checkpoint before it is {})", previous.display()));
        Error::new(cause.kind(), format!("{}: {cause}{}", file.display(), advice.unwrap_or_default()))
    }

    fn in_part<T>(&self, part: usize, work: impl FnOnce(File) -> Result<T>) -> Result<T> {
        let path = part_in(&self.path, part);
        File::open(&path).map_err(Error::from).and_then(work).map_err(|cause| {
            self.has_met_damage.store(true, Relaxed);
            self.damaged(&path, cause)
        })
    }

    /// Returns whether any rank has met damage, and keeps later commits from relying on this checkpoint if so.
    ///
    /// Collective.
    fn agree_on_damage<T>(&self, outcome: &Result<T>) -> Result<bool> {
        if let Err(cause) = outcome
            && cause.kind() == ErrorKind::Communication
        {
            return Err(cause.clone());
        }
        let is_damaged = self.context.comm.agree(OPERATION, Ok(self.has_met_damage.load(Relaxed)))?;
        if is_damaged && self.context.rank() == 0 {
            history::record_damage(&self.path, self.crc32);
        }
        Ok(is_damaged)
    }

    /// Replaces the bytes with those of a block.
    pub(super) fn read(&self, block: &Block, bytes: &mut Vec<u8>) -> Result<()> {
        self.in_part(block.part, |file| {
            let length = block.bytes as usize;
            bytes
                .try_reserve(length.saturating_sub(bytes.len()))
                .map_err(|_| error!(OutOfMemory, "out of host memory: cannot read {length} bytes"))?;
            bytes.resize(length, 0);
            file.read_exact_at(bytes, block.offset)?;
            require!(
                crc32fast::hash(bytes) == block.crc32,
                "it is damaged: the checksum of {length} bytes from byte {} differs",
                block.offset
            );
            Ok(())
        })
    }

    /// Collective: checks the checksum of every block. Loading checks those that it reads.
    pub fn verify(&self) -> Result<()> {
        let (blocks, mut bytes) = (self.manifest.items.iter().flat_map(|item| &item.blocks), Vec::new());
        let mut own = blocks.skip(self.context.rank()).step_by(self.context.ranks());
        let outcome = self.context.comm.agree(OPERATION, own.try_for_each(|block| self.read(block, &mut bytes)));
        self.agree_on_damage(&outcome)?;
        outcome
    }

    fn with_item<T>(&self, name: &str, load: impl FnOnce(&Item) -> Result<T>) -> Result<T> {
        let (items, path) = (&self.manifest.items, self.path.display().to_string());
        let names = || items.iter().map(|item| format!("`{}`", item.name)).collect::<Vec<_>>().join(", ");
        let item = items
            .iter()
            .find(|item| item.name == name)
            .ok_or_else(|| error!(Input, "{path}: there is no item `{name}` among {}", names()));
        let place = |cause: Error| {
            if cause.to_string().contains(&path) { cause } else { cause.at(format_args!("{path}: `{name}`")) }
        };
        // An agreement fails if the ranks are at different operations, so this also compares the names.
        let operation = format!("{OPERATION}'s `{name}`");
        let item = self.context.comm.share_fate(&operation, item)?;
        let outcome = self.context.comm.share_fate(&operation, load(item).map_err(place));
        let is_damaged = self.agree_on_damage(&outcome)?;
        if outcome.is_ok() && !is_damaged && self.context.rank() == 0 {
            history::record_load(&self.path, self.crc32, &self.manifest.follows);
        }
        outcome
    }

    /// Collective: the container of this name. Its struct must have the same properties with the same types, in any
    /// order.
    pub fn load<T: Storable>(&self, name: &str) -> Result<T> {
        self.with_item(name, |item| T::load(self, item))
    }

    /// Collective: the state of this name, on every rank.
    pub fn state<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.with_item(name, |item| {
            let (Kind::State, [block]) = (&item.kind, &item.blocks[..]) else { return Err(item.is_not("state")) };
            let mut bytes = Vec::new();
            let read = if self.context.rank() == 0 { self.read(block, &mut bytes) } else { Ok(()) };
            let bytes = self.context.comm.broadcast(OPERATION, 0, read.map(|()| bytes))?;
            ciborium::from_reader(&bytes[..]).map_err(|cause| {
                let cause =
                    if let ciborium::de::Error::Semantic(_, message) = cause { message } else { cause.to_string() };
                error!(Input, "it is not a `{}`: {cause}", std::any::type_name::<T>())
            })
        })
    }
}

impl Item {
    pub(super) fn is_not(&self, kind: &str) -> Error {
        error!(Input, "its kind is `{}`, not `{kind}`", self.kind.name())
    }
}

fn check_length(file: File, expected: u64) -> Result<()> {
    let (found, mut start) = (file.metadata()?.len(), Vec::new());
    file.take(LFS_POINTER.len() as u64).read_to_end(&mut start)?;
    let cause = if start == LFS_POINTER.as_bytes() { "this is a Git LFS pointer, so run `git lfs pull`: " } else { "" };
    require!(found == expected, "{cause}it has {found} bytes, but should have {expected}");
    Ok(())
}
