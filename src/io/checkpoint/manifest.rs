//! What a checkpoint says of itself. These types are the format that docs/checkpoints.md fixes.

use crate::error::{error, require};
use crate::io::lines::LFS_POINTER;
use crate::kernel::aggregate::PropertyInfo;
use crate::{Domain, Mesh, Result, VecN};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

pub(super) const FILE: &str = "manifest";
const MAGIC: &str = "corpuscle checkpoint";
const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::io) struct Manifest {
    /// The length of each rank's file.
    pub parts: Vec<u64>,
    pub items: Vec<Item>,
    /// The earlier checkpoints of the same run in its folder, which a restart from this one may delete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub follows: Vec<Identity>,
}

/// Tells a checkpoint from the others in its folder, and from another that was given its name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::io) struct Identity {
    pub number: u64,
    /// The checksum of its manifest.
    pub crc32: u32,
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
    /// Its kind and its properties, for a message.
    pub(super) fn description(&self) -> String {
        let mut text = self.kind.name().to_owned();
        for Property { name, signature } in &self.properties {
            text += &format!(", {name}: {signature}");
        }
        text
    }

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

/// The checksum in the first line of a checkpoint's manifest.
pub(super) fn stated_checksum(checkpoint: &Path) -> Option<u32> {
    const LONGEST_FIRST_LINE: u64 = 100;
    let mut start = Vec::new();
    File::open(checkpoint.join(FILE)).ok()?.take(LONGEST_FIRST_LINE).read_to_end(&mut start).ok()?;
    checksum_in(&start)
}

/// The checksum in the first line of a manifest.
pub(super) fn checksum_in(bytes: &[u8]) -> Option<u32> {
    let line = bytes.split(|&byte| byte == b'\n').next()?;
    let (_, checksum) = str::from_utf8(line).ok()?.rsplit_once(' ')?;
    u32::from_str_radix(checksum, 16).ok()
}

impl Manifest {
    /// The text of its file, and the checksum that this states.
    pub fn encode(&self) -> Result<(String, u32)> {
        let json = serde_json::to_string_pretty(self).map_err(|cause| error!(Input, "{cause}"))? + "\n";
        let crc32 = crc32fast::hash(json.as_bytes());
        Ok((format!("{MAGIC} {VERSION} {} {crc32:08x}\n{json}", json.len()), crc32))
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (line, json) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        let line = String::from_utf8_lossy(line);
        require!(
            !line.starts_with(LFS_POINTER),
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
