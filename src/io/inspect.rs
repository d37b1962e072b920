//! What a checkpoint or a file of particles holds, without a struct to load it into.

use super::checkpoint::geometry::StoredDomain;
use super::checkpoint::manifest::{Item, ItemKind};
use super::frame::{ELEMENT_MASSES, FileColumn, TupleKind};
use super::input::{Extent, InputFile};
use super::lammps::AtomLayout;
use super::{AtomStyle, Checkpoint};
use crate::context::Context;
use crate::domain::Geometry;
use crate::error::Result;
use std::path::Path;

/// One item of a checkpoint, or the particles of a file, as [`inspect`] describes them.
///
/// ```
/// use corpuscle::{CheckpointWriter, Config, Vector, inspect};
///
/// let context = Config::new().local()?;
/// let folder = tempfile::tempdir()?;
/// let mut heights = Vector::from_slice(&context, &[1.5, 2.5])?;
/// CheckpointWriter::new(&context, folder.path())?.add("heights", &mut heights)?.commit()?;
///
/// let items = inspect(&context, folder.path(), None, None)?;
/// assert_eq!(items[0].name, "heights");
/// assert_eq!(items[0].kind, "vector");
/// assert_eq!(items[0].count, 2);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Contents {
    /// The name of the item or of the file's format, or one such as `bonds` for the tuples of a file.
    pub name: String,
    /// One of `particles`, `tuples`, `pair data`, `vector`, `grid`, `sparse grid` and `state`.
    pub kind: String,
    /// The number of particles, tuples, elements or points.
    pub count: u64,
    /// The name and type of each property or column.
    pub properties: Vec<(String, String)>,
    /// As [`Domain::origin`](crate::Domain::origin). It is empty, like the next two, where there is no box.
    pub origin: Vec<f64>,
    /// As [`Domain::edges`](crate::Domain::edges).
    pub edges: Vec<Vec<f64>>,
    /// As [`Domain::periodic_axes`](crate::Domain::periodic_axes).
    pub periodic: Vec<bool>,
    /// The number of particles in each frame of an XYZ file or a dump.
    pub frames: Vec<u64>,
}

impl Contents {
    fn in_box(self, StoredDomain { origin, edges, periodic }: StoredDomain) -> Self {
        Self { origin, edges, periodic, ..self }
    }

    fn of_item(Item { name, kind, properties, blocks }: Item) -> Self {
        let properties = properties.into_iter().map(|property| (property.name, property.signature)).collect();
        let count = blocks.iter().map(|block| block.rows as u64).fold(0, u64::saturating_add);
        let contents = Self { name, kind: kind.name().into(), count, properties, ..Self::default() };
        match kind {
            ItemKind::Particles { domain, .. } => contents.in_box(domain),
            ItemKind::Grid { mesh, .. } | ItemKind::SparseGrid { mesh, .. } => contents.in_box(mesh.domain),
            ItemKind::State | ItemKind::Vector | ItemKind::PairData { .. } | ItemKind::Tuples { .. } => contents,
        }
    }

    /// Collective.
    fn of_file(context: &Context, input: &InputFile) -> Result<Vec<Self>> {
        let frame = input.parse(context, &TupleKind::ALL, Extent::AllFrames)?;
        Geometry::of(&frame.outline.domain.domain::<3>()?).map_err(|cause| input.locate(cause))?;
        let count = context.all_reduce(frame.ids.len() as u64)?;
        let contents = Self {
            name: frame.outline.format.name().into(),
            kind: "particles".into(),
            count,
            properties: frame
                .columns
                .iter()
                .filter(|column| column.name != ELEMENT_MASSES)
                .map(|column| (column.name.clone(), type_of(column)))
                .collect(),
            frames: frame.outline.frame_sizes,
            ..Self::default()
        };
        let mut items = vec![contents.in_box(frame.outline.domain)];
        for tuples in &frame.tuples {
            let count = context.all_reduce(tuples.types.len() as u64)?;
            let name = tuples.kind.title().to_lowercase();
            items.extend((count > 0).then(|| Self { name, kind: "tuples".into(), count, ..Self::default() }));
        }
        Ok(items)
    }
}

fn type_of(column: &FileColumn) -> String {
    match column.width {
        1 => "number".into(),
        width => format!("[number; {width}]"),
    }
}

/// Checks a checkpoint or a file of particles, and returns what is in it.
///
/// A folder is opened as a [`Checkpoint`] and [verified](Checkpoint::verify). A file is parsed as a
/// [`Reader`](crate::Reader) with this atom style and frame would parse it.
///
/// Collective.
///
/// # Errors
/// Fails if the path cannot be read, the checkpoint is damaged, or the file is not valid in its format.
///
/// # Examples
/// ```
/// let context = corpuscle::Config::new().local()?;
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("argon.xyz");
/// std::fs::write(&path, "2\nLattice=\"4 0 0 0 4 0 0 0 4\"\nAr 0 0 0\nAr 1 1 1\n")?;
///
/// let contents = corpuscle::inspect(&context, &path, None, None)?;
/// assert_eq!(contents[0].count, 2);
/// assert_eq!(contents[0].periodic, [true; 3]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub fn inspect(
    context: &Context,
    path: impl AsRef<Path>,
    style: Option<AtomStyle>,
    frame: Option<usize>,
) -> Result<Vec<Contents>> {
    contents_of(context, path.as_ref(), style.map(AtomLayout::of), frame)
}

/// An `inspect` for the command's `--atom-style`, which may name the parts of a hybrid. It is not part of the API.
///
/// Collective.
#[doc(hidden)]
pub fn inspect_hybrid(
    context: &Context,
    path: impl AsRef<Path>,
    styles: &[AtomStyle],
    frame: Option<usize>,
) -> Result<Vec<Contents>> {
    contents_of(context, path.as_ref(), Some(AtomLayout::hybrid_of(styles)), frame)
}

/// Collective.
fn contents_of(
    context: &Context,
    path: &Path,
    style: Option<AtomLayout>,
    frame: Option<usize>,
) -> Result<Vec<Contents>> {
    let is_folder = context.comm.all_reduce("`inspect`", Ok(path.is_dir()))?;
    if is_folder {
        let checkpoint = Checkpoint::open(context, path)?;
        checkpoint.verify()?;
        return Ok(checkpoint.manifest.items.into_iter().map(Contents::of_item).collect());
    }
    let input = InputFile { style, frame, ..InputFile::new(path.into()) };
    Contents::of_file(context, &input)
}
