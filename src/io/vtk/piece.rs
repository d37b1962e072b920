//! One rank's file: XML that describes arrays, and then their bytes.

use super::{escaped, opening};
use crate::Result;
use crate::backend::Device;
use crate::error::lock;
use crate::io::disk::sync_and_close;
use crate::kernel::scalar::Scalar;
use crate::storage::Plane;
use rustix::fs::{FallocateFlags, fallocate};
use std::cell::RefCell;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

/// A thread interleaves this much at a time, which stays in its cache until it is written.
const CHUNK_BYTES: usize = 1 << 18;

type Fill<'a> = dyn Fn(Range<usize>, &mut [u8]) + Sync + 'a;

pub(super) struct Array<'a> {
    /// The element that it is in.
    pub group: &'static str,
    pub name: &'a str,
    pub scalar: Scalar,
    pub width: usize,
    /// Puts these points' components side by side.
    pub fill: Box<Fill<'a>>,
}

/// Copies rows of the planes to the first components of as many tuples. The others become zero.
pub(super) fn interleave(planes: &[Plane<'_>], first: usize, width: usize, tuples: &mut [u8]) {
    fn sized<const N: usize>(planes: &[Plane<'_>], first: usize, width: usize, tuples: &mut [u8]) {
        let (tuples, rows) = (tuples.as_chunks_mut::<N>().0, |k: usize| &planes[k].bytes.as_chunks::<N>().0[first..]);
        match (planes.len(), width) {
            (1, 1) => tuples.copy_from_slice(&rows(0)[..tuples.len()]),
            (3, 3) => {
                let triples = rows(0).iter().zip(rows(1)).zip(rows(2));
                tuples.as_chunks_mut().0.iter_mut().zip(triples).for_each(|(tuple, ((x, y), z))| *tuple = [*x, *y, *z]);
            }
            _ => {
                tuples.fill([0; N]);
                (0..planes.len()).for_each(|k| {
                    tuples.chunks_exact_mut(width).zip(rows(k)).for_each(|(tuple, value)| tuple[k] = *value)
                });
            }
        }
    }
    match planes[0].scalar.bytes() {
        1 => sized::<1>(planes, first, width, tuples),
        2 => sized::<2>(planes, first, width, tuples),
        4 => sized::<4>(planes, first, width, tuples),
        _ => sized::<8>(planes, first, width, tuples),
    }
}

pub(super) struct Piece<'a> {
    pub kind: &'static str,
    pub extension: &'static str,
    /// The attributes of the data set, in the index and in the piece.
    pub whole: [String; 2],
    /// The attributes of the piece that the index repeats, and the others.
    pub extent: String,
    pub counts: String,
    pub points: usize,
    pub arrays: Vec<Array<'a>>,
}

impl Array<'_> {
    fn row_bytes(&self) -> usize {
        self.width * self.scalar.bytes()
    }

    fn attributes(&self) -> Result<String> {
        let kind = match self.scalar.name().as_bytes()[0] {
            b'f' => "Float",
            b'i' => "Int",
            _ => "UInt",
        };
        Ok(format!(
            "type=\"{kind}{}\" Name=\"{}\" NumberOfComponents=\"{}\"",
            8 * self.scalar.bytes(),
            escaped(self.name)?,
            self.width
        ))
    }
}

impl Piece<'_> {
    fn groups(&self) -> impl Iterator<Item = &[Array<'_>]> {
        self.arrays.chunk_by(|a, b| a.group == b.group)
    }

    /// With the length that comes before it.
    fn stored_bytes(&self, array: &Array<'_>) -> usize {
        8 + self.points * array.row_bytes()
    }

    /// The text of the index before its list of the pieces.
    pub fn index_opening(&self) -> Result<String> {
        let mut xml =
            format!("{}<P{} GhostLevel=\"0\" {}>\n", opening(&format!("P{}", self.kind)), self.kind, self.whole[0]);
        for arrays in self.groups().filter(|arrays| arrays[0].group != "Verts") {
            let lines = arrays.iter().map(|array| Ok(format!("  <PDataArray {}/>\n", array.attributes()?)));
            xml += &format!("<P{0}>\n{1}</P{0}>\n", arrays[0].group, lines.collect::<Result<String>>()?);
        }
        Ok(xml)
    }

    pub fn index_closing(&self) -> String {
        format!("</P{}>\n</VTKFile>\n", self.kind)
    }

    fn header(&self) -> Result<String> {
        let mut xml = format!(
            "{}<{} {}>\n<Piece {}{}>\n",
            opening(self.kind),
            self.kind,
            self.whole[1],
            self.extent,
            self.counts
        );
        let mut next = 0;
        for arrays in self.groups() {
            let lines = arrays.iter().map(|array| {
                let offset = next;
                next += self.stored_bytes(array);
                Ok(format!("  <DataArray {} format=\"appended\" offset=\"{offset}\"/>\n", array.attributes()?))
            });
            xml += &format!("<{0}>\n{1}</{0}>\n", arrays[0].group, lines.collect::<Result<String>>()?);
        }
        Ok(format!("{xml}</Piece>\n</{}>\n<AppendedData encoding=\"raw\">\n_", self.kind))
    }

    /// Writes it durably to a new file, and returns its length.
    pub fn write(&self, device: &Device, path: &Path) -> Result<u64> {
        const FOOTER: &[u8] = b"\n</AppendedData>\n</VTKFile>\n";
        thread_local!(static CHUNK: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        let header = self.header()?;
        let file = File::create_new(path)?;
        file.write_all_at(header.as_bytes(), 0)?;
        let mut offset = header.len();
        let end_of_arrays = offset + self.arrays.iter().map(|array| self.stored_bytes(array)).sum::<usize>();
        // Claiming the blocks at once saves the file system that work in each write. A real failure shows in the writes.
        let _ = fallocate(&file, FallocateFlags::empty(), 0, end_of_arrays as u64);
        let outcome = Mutex::new(Ok(()));
        let put = |bytes: &[u8], offset: usize| {
            let is_sound = lock(&outcome).is_ok();
            if is_sound && let Err(cause) = file.write_all_at(bytes, offset as u64) {
                *lock(&outcome) = Err(cause);
            }
        };
        for array in &self.arrays {
            let (row_bytes, rows) = (array.row_bytes(), CHUNK_BYTES.div_ceil(array.row_bytes()));
            put(&(self.points * row_bytes).to_le_bytes(), offset);
            device.cpu.divide(self.points, rows, &|task| {
                CHUNK.with_borrow_mut(|chunk| {
                    for first in task.clone().step_by(rows) {
                        let points = first..task.end.min(first + rows);
                        chunk.resize(points.len() * row_bytes, 0);
                        (array.fill)(points, chunk);
                        put(chunk, offset + 8 + first * row_bytes);
                    }
                });
            });
            offset += self.stored_bytes(array);
        }
        put(FOOTER, offset);
        std::mem::replace(&mut *lock(&outcome), Ok(()))?;
        sync_and_close(file)?;
        Ok((offset + FOOTER.len()) as u64)
    }
}
