//! One rank's file: XML that describes arrays, and then their bytes.

use super::array::{ArrayGroup, DataArray};
use super::opening;
use crate::backend::Device;
use crate::error::{Result, lock};
use crate::io::disk::{Excerpt, sync_and_close};
use rustix::fs::{FallocateFlags, fallocate};
use std::cell::RefCell;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

/// A thread interleaves this much at a time, which stays in its cache until it is written.
const CHUNK_BYTES: usize = 1 << 18;
/// Each array starts with its length in bytes.
const LENGTH_BYTES: usize = size_of::<u64>();
const FOOTER: &[u8] = b"\n</AppendedData>\n</VTKFile>\n";

/// Takes bytes with their place in the file, from any thread.
type Put<'a> = &'a (dyn Fn(&[u8], u64) -> Result<()> + Sync);

/// How the points of a data set are arranged.
pub(in crate::io) enum Structure {
    /// Points with positions of their own.
    PolyData,
    ImageData(ImageBox),
}

/// A box of a regular grid, in three dimensions.
#[derive(Clone)]
pub(in crate::io) struct ImageBox {
    /// The number of points of the whole grid along each axis.
    pub shape: [usize; 3],
    pub extent: [Range<usize>; 3],
    pub origin: [f64; 3],
    pub spacing: [f64; 3],
    /// The columns of this matrix are the directions of the axes. An upright grid has none.
    pub direction: Option<[f64; 9]>,
}

pub struct Piece<'a> {
    pub(in crate::io) structure: Structure,
    pub(in crate::io) points: usize,
    /// Those of a group follow one another.
    pub(in crate::io) arrays: Vec<DataArray<'a>>,
}

impl Piece<'_> {
    fn element(&self) -> &'static str {
        match self.structure {
            Structure::PolyData => "PolyData",
            Structure::ImageData(_) => "ImageData",
        }
    }

    pub(super) fn extension(&self) -> &'static str {
        match self.structure {
            Structure::PolyData => "vtp",
            Structure::ImageData(_) => "vti",
        }
    }

    /// The attribute with which the index says where this piece lies, if it needs one.
    pub(super) fn extent_attribute(&self) -> String {
        match &self.structure {
            Structure::PolyData => String::new(),
            Structure::ImageData(image) => format!("Extent=\"{}\"", extent_text(&image.extent)),
        }
    }

    fn groups(&self) -> impl Iterator<Item = &[DataArray<'_>]> {
        self.arrays.chunk_by(|a, b| a.group == b.group)
    }

    fn stored_bytes(&self, array: &DataArray<'_>) -> usize {
        LENGTH_BYTES + self.points * array.tuple_bytes()
    }

    /// The text of the index before its list of the pieces.
    pub(super) fn index_opening(&self) -> Result<String> {
        let element = format!("P{}", self.element());
        let attributes = match &self.structure {
            Structure::PolyData => String::new(),
            Structure::ImageData(image) => image.attributes(&image.shape.map(|points| 0..points)),
        };
        let mut xml = format!("{}<{element} GhostLevel=\"0\" {attributes}>\n", opening(&element));
        for arrays in self.groups().filter(|arrays| arrays[0].group != ArrayGroup::Verts) {
            let group = arrays[0].group.name();
            xml += &format!("<P{group}>\n");
            for array in arrays {
                xml += &format!("  <PDataArray {}/>\n", array.attributes()?);
            }
            xml += &format!("</P{group}>\n");
        }
        Ok(xml)
    }

    pub(super) fn index_closing(&self) -> String {
        format!("</P{}>\n</VTKFile>\n", self.element())
    }

    /// The text of the piece's own file, up to the bytes of the arrays.
    fn header(&self) -> Result<String> {
        let element = self.element();
        let points = self.points;
        let mut xml = opening(element);
        match &self.structure {
            Structure::PolyData => {
                xml += &format!("<{element} >\n<Piece NumberOfPoints=\"{points}\" NumberOfVerts=\"{points}\">\n");
            }
            Structure::ImageData(image) => {
                xml += &format!("<{element} {}>\n", image.attributes(&image.extent));
                xml += &format!("<Piece {}>\n", self.extent_attribute());
            }
        }
        let mut offset = 0;
        for arrays in self.groups() {
            let group = arrays[0].group.name();
            xml += &format!("<{group}>\n");
            for array in arrays {
                xml += &format!("  <DataArray {} format=\"appended\" offset=\"{offset}\"/>\n", array.attributes()?);
                offset += self.stored_bytes(array);
            }
            xml += &format!("</{group}>\n");
        }
        xml += &format!("</Piece>\n</{element}>\n<AppendedData encoding=\"raw\">\n_");
        Ok(xml)
    }

    /// That of its file.
    pub(super) fn length(&self) -> Result<u64> {
        let arrays: usize = self.arrays.iter().map(|array| self.stored_bytes(array)).sum();
        Ok((self.header()?.len() + arrays + FOOTER.len()) as u64)
    }

    /// Writes it durably to a new file.
    pub(super) fn write(&self, device: &Device, path: &Path) -> Result<()> {
        let file = File::create_new(path)?;
        // Claiming the blocks at once saves that work in each write. A real failure shows in the writes.
        let _ = fallocate(&file, FallocateFlags::empty(), 0, self.length()?);
        self.put_all(device, &|bytes, offset| Ok(file.write_all_at(bytes, offset)?))?;
        Ok(sync_and_close(file)?)
    }

    /// The bytes of its file.
    pub(super) fn copy(&self, device: &Device) -> Result<Vec<Excerpt>> {
        let excerpts = Mutex::new(Vec::new());
        self.put_all(device, &|bytes, offset| Excerpt::copy_of(bytes, offset).map(|copy| lock(&excerpts).push(copy)))?;
        let mut excerpts = std::mem::take(&mut *lock(&excerpts));
        excerpts.sort_by_key(|excerpt| excerpt.offset);
        Ok(excerpts)
    }

    fn put_all(&self, device: &Device, put: Put<'_>) -> Result<()> {
        let header = self.header()?;
        put(header.as_bytes(), 0)?;
        let mut offset = header.len();
        for array in &self.arrays {
            put(&(self.points * array.tuple_bytes()).to_le_bytes(), offset as u64)?;
            self.put_tuples(device, array, put, offset + LENGTH_BYTES)?;
            offset += self.stored_bytes(array);
        }
        put(FOOTER, offset as u64)
    }

    /// Has the threads fill and put an array's tuples, a chunk at a time.
    fn put_tuples(&self, device: &Device, array: &DataArray<'_>, put: Put<'_>, offset: usize) -> Result<()> {
        thread_local!(static CHUNK: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        let tuple_bytes = array.tuple_bytes();
        let points_per_chunk = CHUNK_BYTES.div_ceil(tuple_bytes);
        let failure = Mutex::new(None);
        device.threads().divide(self.points, points_per_chunk, &|task| {
            CHUNK.with_borrow_mut(|chunk| {
                for first in task.clone().step_by(points_per_chunk) {
                    let points = first..task.end.min(first + points_per_chunk);
                    chunk.resize(points.len() * tuple_bytes, 0);
                    (array.fill)(points, chunk);
                    if let Err(cause) = put(chunk, (offset + first * tuple_bytes) as u64) {
                        *lock(&failure) = Some(cause);
                        return;
                    }
                }
            });
        });
        lock(&failure).take().map_or(Ok(()), Err)
    }
}

/// VTK gives the first and the last point along each axis.
fn extent_text(extent: &[Range<usize>; 3]) -> String {
    extent.each_ref().map(|range| format!("{} {}", range.start, range.end as i64 - 1)).join(" ")
}

impl ImageBox {
    fn attributes(&self, whole_extent: &[Range<usize>; 3]) -> String {
        let attribute = |name: &str, numbers: &[f64]| {
            format!(" {name}=\"{}\"", numbers.iter().map(|number| format!("{number:?}")).collect::<Vec<_>>().join(" "))
        };
        let mut xml = format!("WholeExtent=\"{}\"", extent_text(whole_extent));
        xml += &attribute("Origin", &self.origin);
        xml += &attribute("Spacing", &self.spacing);
        xml.extend(self.direction.map(|matrix| attribute("Direction", &matrix)));
        xml
    }
}
