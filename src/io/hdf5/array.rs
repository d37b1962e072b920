//! What one frame adds to one dataset, and where in the file that goes.

use super::OrOurs;
use crate::context::Context;
use crate::error::{Result, error, lock, require};
use crate::io::disk::Excerpt;
use crate::io::lines::quoted;
use crate::io::pages::{PAGE_BYTES, Pages};
use crate::io::vtk::DataArray;
use crate::kernel::scalar::Scalar;
use hdf5_metno::dataset::{AllocTime, FillTime};
use hdf5_metno::types::{FloatSize, IntSize, TypeDescriptor};
use hdf5_metno::{Dataset, Extent, File, SimpleExtents};
use serde::{Deserialize, Serialize};
use std::sync::Mutex;

/// HDF5 allows 4 GiB. Few and large chunks keep its index short.
const LARGEST_CHUNK_BYTES: usize = 1 << 30;
const SMALLEST_CHUNK_BYTES: usize = 1 << 12;
/// A set may start with few points and gain many.
const LEAST_POINTS_IN_CHUNK: usize = 1 << 14;

/// How much a file has, or a frame adds.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub frames: usize,
    pub points: usize,
}

/// What the first axis of a dataset counts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Growth {
    Frames,
    /// The points of all frames, one frame after the other.
    Points,
    /// The same, with one more entry for each frame.
    PointsAndEnds,
}

pub(super) enum ArrayContent {
    /// This rank's bytes, with their offsets among the frame's.
    Bytes(Vec<Excerpt>),
    /// One `i64` that follows from what the file has before the frame.
    Count(fn(Progress) -> usize),
}

pub(super) struct Array {
    pub path: String,
    pub scalar: Scalar,
    pub growth: Growth,
    /// The lengths of the axes after the first.
    pub shape: Vec<usize>,
    pub content: ArrayContent,
}

/// Bytes of a frame that follow one another in the file.
#[derive(Serialize, Deserialize)]
pub(super) struct Room {
    /// The offset of the first among the frame's.
    offset: u64,
    address: u64,
    bytes: u64,
}

pub(super) fn check_name(name: &str) -> Result<()> {
    require!(!name.contains(['/', '\0']) && name != ".", "HDF5 cannot hold the name {}", quoted(name));
    Ok(())
}

/// A zeroed buffer for the values of a frame.
pub(super) fn buffer(bytes: usize) -> Result<Vec<u8>> {
    let mut buffer = Vec::new();
    // `Pages` adds an offset, which must not move it.
    let reserved = buffer.try_reserve_exact(bytes + size_of::<u64>());
    reserved.map_err(|_| error!(OutOfMemory, "out of host memory: cannot copy {bytes} bytes of a frame"))?;
    buffer.resize(bytes, 0);
    Ok(buffer)
}

/// Has the threads fill one buffer, or several, for each array.
pub(super) fn fill_each<T: Send>(
    context: &Context,
    arrays: &[&DataArray<'_>],
    fill: impl Fn(&DataArray<'_>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let filled: Vec<_> = arrays.iter().map(|_| Mutex::new(None)).collect();
    context.device.threads().divide(arrays.len(), 1, &|task| {
        task.for_each(|index| *lock(&filled[index]) = Some(fill(arrays[index])));
    });
    filled.iter().filter_map(|slot| lock(slot).take()).collect()
}

fn descriptor(scalar: Scalar) -> TypeDescriptor {
    let size = IntSize::from_int(scalar.bytes()).unwrap_or(IntSize::U8);
    match scalar {
        Scalar::F32 => TypeDescriptor::Float(FloatSize::U4),
        Scalar::F64 => TypeDescriptor::Float(FloatSize::U8),
        Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => TypeDescriptor::Integer(size),
        Scalar::Bool | Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => TypeDescriptor::Unsigned(size),
    }
}

impl Array {
    /// A few values for each frame, which every rank knows.
    fn small(path: &str, scalar: Scalar, shape: &[usize], bytes: Vec<u8>, rank: usize) -> Self {
        let own = if rank == 0 { vec![Excerpt { offset: 0, bytes }] } else { Vec::new() };
        Self {
            path: path.into(),
            scalar,
            growth: Growth::Frames,
            shape: shape.into(),
            content: ArrayContent::Bytes(own),
        }
    }

    pub fn of_reals(path: &str, shape: &[usize], values: &[f64], rank: usize) -> Self {
        Self::small(path, Scalar::F64, shape, values.iter().flat_map(|value| value.to_ne_bytes()).collect(), rank)
    }

    pub fn of_integer(path: &str, value: u64, rank: usize) -> Self {
        Self::small(path, Scalar::I64, &[], value.to_ne_bytes().into(), rank)
    }

    pub fn of_count(path: &str, count: fn(Progress) -> usize) -> Self {
        let content = ArrayContent::Count(count);
        Self { path: path.into(), scalar: Scalar::I64, growth: Growth::Frames, shape: Vec::new(), content }
    }

    fn length(&self, progress: Progress) -> usize {
        match self.growth {
            Growth::Frames => progress.frames,
            Growth::Points => progress.points,
            Growth::PointsAndEnds => progress.points + progress.frames,
        }
    }

    /// Those of one entry along the first axis.
    fn entry_bytes(&self) -> usize {
        self.shape.iter().product::<usize>() * self.scalar.bytes()
    }

    /// A chunk has whole entries, or else a stretch of one along the second axis. So its bytes are in the frame's order.
    fn chunk(&self, added: Progress) -> Vec<usize> {
        let entry_bytes = self.entry_bytes();
        let entries = match self.growth {
            Growth::Frames => SMALLEST_CHUNK_BYTES / entry_bytes,
            _ => self.length(added).max(LEAST_POINTS_IN_CHUNK),
        };
        let mut chunk = [&[entries.min(LARGEST_CHUNK_BYTES / entry_bytes).max(1)], &self.shape[..]].concat();
        if entry_bytes > LARGEST_CHUNK_BYTES {
            chunk[1] = chunk[1].div_ceil(entry_bytes.div_ceil(LARGEST_CHUNK_BYTES));
        }
        chunk
    }

    /// Makes its dataset, without any frames.
    pub fn create(&self, file: &File, added: Progress) -> Result<()> {
        let axes = [Extent::resizable(0)].into_iter().chain(self.shape.iter().map(|&length| Extent::fixed(length)));
        let dataset = file.new_dataset_builder().empty_as(descriptor(self.scalar));
        let dataset = dataset.shape(SimpleExtents::from_vec(axes.collect())).chunk(self.chunk(added));
        dataset
            .alloc_time(Some(AllocTime::Early))
            .fill_time(FillTime::Never)
            .create(self.path.as_str())
            .map(drop)
            .ours()
    }

    /// Its dataset, if that suits it.
    pub fn dataset(&self, file: &File) -> Result<Dataset> {
        let name = quoted(&self.path);
        let dataset = file.dataset(&self.path).map_err(|_| error!(Input, "its earlier frames have no {name}"))?;
        let stored = dataset.dtype().and_then(|stored| stored.to_descriptor()).ours()?;
        require!(
            stored == descriptor(self.scalar),
            "{name} is {stored} in its earlier frames, not {}",
            self.scalar.name()
        );
        let shape = dataset.shape().into_iter().skip(1).collect::<Vec<_>>();
        require!(
            shape == self.shape,
            "{name} has the shape {shape:?} in its earlier frames, not {:?}: only VTKHDF takes a changing number of particles",
            self.shape
        );
        Ok(dataset)
    }

    /// The dataset must have at least so much.
    pub fn cut_to(&self, file: &File, progress: Progress) -> Result<()> {
        let has_enough = self.dataset(file)?.shape().first().is_some_and(|&length| length >= self.length(progress));
        require!(has_enough, "{} lacks some of its frames", quoted(&self.path));
        self.resize(file, progress).map(drop)
    }

    fn resize(&self, file: &File, progress: Progress) -> Result<Dataset> {
        let dataset = self.dataset(file)?;
        dataset.resize([&[self.length(progress)], &self.shape[..]].concat()).ours()?;
        Ok(dataset)
    }

    /// Whether its dataset ends with the whole of the frame between these two.
    pub fn ends_with(&self, file: &File, before: Progress, after: Progress) -> bool {
        let has_length = |dataset: &Dataset| dataset.shape().first() == Some(&self.length(after));
        self.dataset(file).is_ok_and(|dataset| has_length(&dataset) && self.rooms(&dataset, before, after).is_ok())
    }

    /// Lengthens its dataset, and returns where the new bytes go.
    pub fn make_room(&self, file: &File, before: Progress, after: Progress) -> Result<Vec<Room>> {
        self.rooms(&self.resize(file, after)?, before, after)
    }

    /// Where the bytes of its last frame are, in order.
    fn rooms(&self, dataset: &Dataset, before: Progress, after: Progress) -> Result<Vec<Room>> {
        let entry_bytes = self.entry_bytes() as u64;
        let stride = entry_bytes / self.shape.first().map_or(1, |&length| length as u64);
        let start = self.length(before) as u64 * entry_bytes;
        let mut end = self.length(after) as u64 * entry_bytes;
        let mut rooms = Vec::new();
        let mut chunks = (0..dataset.num_chunks().unwrap_or(0)).rev().map_while(|index| dataset.chunk_info(index));
        while end > start {
            // A file that some tool has packed or rearranged fails here.
            let changed = || error!(Input, "{} is not stored as this library stores it", quoted(&self.path));
            let chunk = chunks.next().filter(|_| dataset.filters().is_empty()).ok_or_else(changed)?;
            let chunk_start = chunk.offset[0] * entry_bytes + chunk.offset.get(1).map_or(0, |offset| offset * stride);
            if chunk.offset.iter().skip(2).any(|&offset| offset > 0)
                || !(chunk_start + 1..=chunk_start + chunk.size).contains(&end)
            {
                return Err(changed());
            }
            let first = chunk_start.max(start);
            rooms.push(Room { offset: first - start, address: chunk.addr + (first - chunk_start), bytes: end - first });
            end = first;
        }
        rooms.reverse();
        Ok(rooms)
    }

    /// Takes this rank's bytes out, and addresses them to the ranks that write them.
    pub fn share_out(&mut self, rooms: &[Room], before: Progress, rank: usize, ranks: usize, pages: &mut Pages) {
        let own = match &mut self.content {
            ArrayContent::Bytes(own) => std::mem::take(own),
            ArrayContent::Count(_) if rank > 0 => Vec::new(),
            ArrayContent::Count(count) => {
                vec![Excerpt { offset: 0, bytes: (count(before) as u64).to_ne_bytes().into() }]
            }
        };
        for mut excerpt in own {
            while !excerpt.bytes.is_empty() {
                let room = &rooms[rooms.partition_point(|room| room.offset < excerpt.end()) - 1];
                let Excerpt { offset, bytes } = excerpt.split_off(room.offset);
                room.share_out(Excerpt { offset: room.address + (offset - room.offset), bytes }, ranks, pages);
            }
        }
    }
}

impl Room {
    /// The pages at its ends may also hold the library's own records, so rank 0 writes those.
    fn share_out(&self, mut excerpt: Excerpt, ranks: usize, pages: &mut Pages) {
        let end = self.address + self.bytes;
        let whole_pages = self.address.next_multiple_of(PAGE_BYTES)..end - end % PAGE_BYTES;
        if ranks > 1 && !whole_pages.is_empty() {
            pages.give_to(0, excerpt.split_off(whole_pages.end));
            pages.spread(excerpt.split_off(whole_pages.start), &whole_pages, ranks);
        }
        pages.give_to(0, excerpt);
    }
}
