//! What a checkpoint says of itself. These types are the format that docs/checkpoints.md fixes.

use crate::error::{error, require};
use crate::kernel::aggregate::PropertyInfo;
use crate::{Domain, Mesh, Result, VecN};
use serde::{Deserialize, Serialize};
use std::ops::Range;

pub(super) const FILE: &str = "manifest";
const MAGIC: &str = "corpuscle checkpoint";
const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::io) struct Manifest {
    /// The length of each rank's file.
    pub parts: Vec<u64>,
    pub items: Vec<Item>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub(in crate::io) name: String,
    pub(in crate::io) kind: Kind,
    pub(in crate::io) properties: Vec<Property>,
    pub(in crate::io) blocks: Vec<Block>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::io) enum Kind {
    State,
    Vector,
    Particles {
        domain: Cell,
        position: String,
        next_id: u64,
        escaped: Option<u64>,
        species: Vec<String>,
        anchors: Option<Anchors>,
    },
    Grid {
        mesh: Points,
        boundary_values: Vec<Vec<u8>>,
    },
    SparseGrid {
        mesh: Points,
        background: Vec<u8>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::io) struct Property {
    pub name: String,
    #[serde(rename = "type")]
    pub signature: String,
}

/// A stretch of a part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::io) struct Block {
    pub part: usize,
    pub offset: u64,
    pub bytes: u64,
    pub crc32: u32,
    pub rows: usize,
    /// The box of a dense grid's points.
    pub ranges: Vec<Range<i64>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::io) struct Cell {
    pub origin: Vec<f64>,
    pub edges: Vec<Vec<f64>>,
    pub periodic: Vec<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::io) struct Points {
    pub domain: Cell,
    pub shape: Vec<usize>,
    pub halo: usize,
    pub zero_flux: Vec<bool>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(in crate::io) struct Anchors {
    pub distance: f64,
    pub asked: f64,
    pub age: u64,
    pub has_moved: bool,
}

pub(super) fn array<T: Clone, const D: usize>(values: &[T]) -> Result<[T; D]> {
    values.to_vec().try_into().map_err(|_| error!(Input, "it has {} dimensions, not {D}", values.len()))
}

impl Cell {
    pub fn of<const D: usize>(domain: &Domain<D>) -> Self {
        let edges = domain.edges().map(|edge| edge.0.into()).into();
        Self { origin: domain.origin().0.into(), edges, periodic: domain.periodic_axes().into() }
    }

    pub fn domain<const D: usize>(&self) -> Result<Domain<D>> {
        let edges = self.edges.iter().map(|edge| array(edge).map(VecN)).collect::<Result<Vec<VecN<f64, D>>>>()?;
        Ok(Domain::tilted(VecN(array(&self.origin)?), array(&edges)?).with_periodic(array(&self.periodic)?))
    }
}

impl Points {
    pub fn of<const D: usize>(mesh: &Mesh<D>) -> Self {
        Self {
            domain: Cell::of(&mesh.domain),
            shape: mesh.shape.into(),
            halo: mesh.halo,
            zero_flux: mesh.mirrored.into(),
        }
    }

    pub fn mesh<const D: usize>(&self) -> Result<Mesh<D>> {
        Ok(Mesh::new(self.domain.domain()?, array(&self.shape)?).halo(self.halo).zero_flux(array(&self.zero_flux)?))
    }
}

impl Property {
    pub fn of(info: &PropertyInfo) -> Self {
        Self { name: info.name.into(), signature: (info.signature)() }
    }
}

impl Kind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::State => "state",
            Self::Vector => "vector",
            Self::Particles { .. } => "particles",
            Self::Grid { .. } => "grid",
            Self::SparseGrid { .. } => "sparse grid",
        }
    }
}

impl Item {
    /// For each stored property, its place among the program's, which may have them in another order.
    pub(super) fn places(&self, wanted: &[PropertyInfo]) -> Result<Vec<usize>> {
        let (wanted, stored) = (wanted.iter().map(Property::of).collect::<Vec<_>>(), &self.properties);
        for Property { name, signature } in &wanted {
            let found = stored
                .iter()
                .find(|stored| stored.name == *name)
                .ok_or_else(|| error!(Input, "it has no property `{name}`"))?;
            require!(
                found.signature == *signature,
                "its property `{name}` is `{}`, not `{signature}`",
                found.signature
            );
        }
        require!(
            stored.iter().enumerate().all(|(k, property)| !stored[..k].contains(property)),
            "it has a property twice"
        );
        let place = |stored: &Property| wanted.iter().position(|wanted| wanted == stored);
        stored
            .iter()
            .map(|stored| place(stored).ok_or_else(|| error!(Input, "the struct lacks its property `{}`", stored.name)))
            .collect()
    }
}

impl Manifest {
    pub fn encode(&self) -> Result<String> {
        let json = serde_json::to_string_pretty(self).map_err(|cause| error!(Input, "{cause}"))? + "\n";
        Ok(format!("{MAGIC} {VERSION} {} {:08x}\n{json}", json.len(), crc32fast::hash(json.as_bytes())))
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (line, json) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        let line = String::from_utf8_lossy(line);
        require!(
            !line.starts_with(super::LFS_POINTER),
            "this is a Git LFS pointer of {} bytes and not the data: run `git lfs pull`",
            bytes.len()
        );
        let words: Vec<_> =
            line.strip_prefix(MAGIC).and_then(|rest| rest.strip_suffix('\n')).unwrap_or("").split(' ').collect();
        let ["", version, length, checksum] = words[..] else {
            return Err(error!(Input, "this is not the manifest of a checkpoint, or its first line is damaged"));
        };
        require!(
            version == VERSION.to_string(),
            "its format is version {version:?}, but this release reads only {VERSION}"
        );
        require!(
            length == json.len().to_string(),
            "it has {} bytes after its first line, but should have {length}",
            json.len()
        );
        require!(checksum == format!("{:08x}", crc32fast::hash(json)), "it is damaged: its checksum differs");
        let manifest: Self = serde_json::from_slice(json).map_err(|cause| error!(Input, "{cause}"))?;
        for Block { part, offset, bytes, .. } in manifest.items.iter().flat_map(|item| &item.blocks) {
            let end = offset.checked_add(*bytes).zip(manifest.parts.get(*part));
            require!(end.is_some_and(|(end, length)| end <= *length), "it lists a block outside part {part}");
        }
        Ok(manifest)
    }
}
