//! What a checkpoint or a file of particles holds, without a struct to load it into.

use super::checkpoint::manifest::{Cell, Item, Kind};
use super::source::Source;
use super::{AtomStyle, Checkpoint, xyz};
use crate::domain::Geometry;
use crate::{Context, Result};
use std::path::Path;

/// One item of a checkpoint, or the particles of a file.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Contents {
    /// That of the item, or the file's format.
    pub name: String,
    /// `particles`, `vector`, `grid`, `sparse grid` or `state`.
    pub kind: String,
    /// The particles, elements or points.
    pub count: u64,
    /// The name and type of each property or column.
    pub properties: Vec<(String, String)>,
    /// As [`Domain::origin`](crate::Domain::origin). It is empty, like the next two, where there is no box.
    pub origin: Vec<f64>,
    /// As [`Domain::edges`](crate::Domain::edges).
    pub edges: Vec<Vec<f64>>,
    /// As [`Domain::periodic_axes`](crate::Domain::periodic_axes).
    pub periodic: Vec<bool>,
    /// The particles in each frame of an XYZ file.
    pub frames: Vec<u64>,
}

impl Contents {
    fn in_box(self, Cell { origin, edges, periodic }: Cell) -> Self {
        Self { origin, edges, periodic, ..self }
    }

    fn of(Item { name, kind, properties, blocks }: Item) -> Self {
        let properties = properties.into_iter().map(|property| (property.name, property.signature)).collect();
        let count = blocks.iter().fold(0, |count: u64, block| count.saturating_add(block.rows as u64));
        let contents = Self { name, kind: kind.name().into(), count, properties, ..Self::default() };
        match kind {
            Kind::Particles { domain, .. } => contents.in_box(domain),
            Kind::Grid { mesh, .. } | Kind::SparseGrid { mesh, .. } => contents.in_box(mesh.domain),
            Kind::State | Kind::Vector => contents,
        }
    }
}

/// Collective: checks a checkpoint, as [`Checkpoint::verify`] does, or a file that a [`Reader`](crate::Reader) takes with
/// this style and frame. Returns what is in it.
pub fn inspect(
    context: &Context,
    path: impl AsRef<Path>,
    style: Option<AtomStyle>,
    frame: Option<usize>,
) -> Result<Vec<Contents>> {
    let source = Source { path: path.as_ref().into(), style, frame };
    if context.comm.agree("`inspect`", Ok(source.path.is_dir()))? {
        let checkpoint = Checkpoint::open(context, path)?;
        return checkpoint.verify().map(|()| checkpoint.manifest.items.into_iter().map(Contents::of).collect());
    }
    let frame = source.parse(context)?;
    Geometry::of(&frame.domain).map_err(|cause| cause.at(source.path.display()))?;
    let signature = |width| if width == 1 { "number".into() } else { format!("[number; {width}]") };
    let contents = Contents {
        name: if source.is_xyz() { "extended XYZ" } else { "LAMMPS data" }.into(),
        kind: "particles".into(),
        count: context.all_reduce(frame.ids.len() as u64)?,
        properties: frame.fields.iter().map(|field| (field.name.clone(), signature(field.width))).collect(),
        frames: if source.is_xyz() { source.stream(context, xyz::frame_sizes)? } else { Vec::new() },
        ..Contents::default()
    };
    Ok(vec![contents.in_box(Cell::of(&frame.domain))])
}
