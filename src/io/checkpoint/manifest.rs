//! What a checkpoint says of itself. These types are the format that docs/checkpoints.md fixes, so the names of their
//! fields and variants must not change.

use super::geometry::{StoredDomain, StoredMesh};
use crate::error::{Error, Result, error, require};
use crate::grid::Scheme;
use crate::io::lines::LFS_POINTER;
use crate::kernel::aggregate::{Aggregate as _, PropertyInfo};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

pub(super) const FILE: &str = "manifest";
const MAGIC: &str = "corpuscle checkpoint";
/// Format 2 only adds kinds of items and optional keys, so one reader serves both.
const VERSION: u32 = 2;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::io) struct Manifest {
    /// The length of each rank's file.
    pub parts: Vec<u64>,
    pub items: Vec<Item>,
    /// The earlier checkpoints of the same run in its folder, which a restart from this one may delete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub follows: Vec<CheckpointId>,
}

/// Tells a checkpoint from the others in its folder, and from another that was given its name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::io) struct CheckpointId {
    pub number: u64,
    /// The checksum of its manifest.
    pub crc32: u32,
}

/// A container or a state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub(in crate::io) name: String,
    pub(in crate::io) kind: ItemKind,
    pub(in crate::io) properties: Vec<StoredProperty>,
    pub(in crate::io) blocks: Vec<Block>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::io) enum ItemKind {
    State,
    Vector,
    Particles {
        domain: StoredDomain,
        /// The name of the property that is the position.
        position: String,
        next_id: u64,
        /// How many have left through an open face, unless that is an error.
        escaped: Option<u64>,
        species: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        type_masses: Vec<f64>,
        #[serde(rename = "anchors")]
        search: Option<SearchState>,
    },
    PairData {
        /// The box of its last loop, in three dimensions, if there has been one.
        domain: Option<StoredDomain>,
    },
    Tuples {
        members: usize,
        is_unwrapped: bool,
    },
    Grid {
        mesh: StoredMesh,
        boundary_values: Vec<Vec<u8>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        conditions: Vec<StoredCondition>,
    },
    SparseGrid {
        mesh: StoredMesh,
        background: Vec<u8>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::io) struct StoredProperty {
    pub name: String,
    #[serde(rename = "type")]
    pub signature: String,
}

/// What `Grid::set_boundary` has set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::io) struct StoredCondition {
    /// The place of its property among those of the item.
    pub property: usize,
    pub axis: usize,
    pub is_high: bool,
    pub is_gradient: bool,
    pub components: Vec<f64>,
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

/// What decides when the neighbour lists are next rebuilt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::io) struct SearchState {
    /// The cutoff plus skin that the last rebuild served.
    pub distance: f64,
    /// The largest that has been asked for since.
    pub asked: f64,
    /// How often the particles have moved since.
    pub age: u64,
    /// Whether they have moved after the last pair loop.
    pub has_moved: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub box_change: Option<BoxChange>,
    /// Whether the last rebuild served a tree, and whether one has been asked for since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_tree: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asked_tree: bool,
}

/// What a search must know if the box has been set since the last rebuild.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::io) struct BoxChange {
    /// The box of the last rebuild.
    pub domain: StoredDomain,
    /// Whether the positions have been wrapped since, and whether the next pair loop must wrap them.
    pub is_wrapped: bool,
    pub must_wrap: bool,
}

impl StoredProperty {
    /// The same with today's names of the library's own types.
    fn migrated(&self) -> Self {
        const FOUR_SCHEMES: &str = "enum {Nearest = 0, CloudInCell = 1, TriangularCloud = 2, M4Prime = 3}";
        Self { name: self.name.clone(), signature: self.signature.replace(FOUR_SCHEMES, &Scheme::signature()) }
    }

    pub fn of(info: &PropertyInfo) -> Self {
        Self { name: info.name.into(), signature: (info.signature)() }
    }
}

impl ItemKind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::State => "state",
            Self::Vector => "vector",
            Self::Particles { .. } => "particles",
            Self::PairData { .. } => "pair data",
            Self::Tuples { .. } => "tuples",
            Self::Grid { .. } => "grid",
            Self::SparseGrid { .. } => "sparse grid",
        }
    }
}

impl Item {
    pub(super) fn unnamed(kind: ItemKind, properties: &[PropertyInfo], blocks: Vec<Block>) -> Self {
        Self { name: String::new(), kind, properties: properties.iter().map(StoredProperty::of).collect(), blocks }
    }

    /// The error for loading it as another kind.
    pub(super) fn is_not(&self, kind: &str) -> Error {
        error!(Input, "its kind is `{}`, not `{kind}`", self.kind.name())
    }

    /// Its kind and its properties, for a message.
    pub(super) fn description(&self) -> String {
        let mut text = self.kind.name().to_owned();
        for StoredProperty { name, signature } in &self.properties {
            text += &format!(", {name}: {signature}");
        }
        text
    }

    /// For each stored property, its place among the program's, which may have them in another order.
    pub(super) fn column_order(&self, in_program: &[PropertyInfo]) -> Result<Vec<usize>> {
        let in_program: Vec<_> = in_program.iter().map(StoredProperty::of).collect();
        let properties: Vec<_> = self.properties.iter().map(StoredProperty::migrated).collect();
        for StoredProperty { name, signature } in &in_program {
            let stored = properties.iter().find(|stored| stored.name == *name);
            let stored = &stored.ok_or_else(|| error!(Input, "it has no property `{name}`"))?.signature;
            require!(stored == signature, "its property `{name}` is `{stored}`, not `{signature}`");
        }
        for (index, stored) in properties.iter().enumerate() {
            require!(!properties[..index].contains(stored), "it has a property twice");
        }
        let mut order = Vec::new();
        for stored in &properties {
            let place = in_program.iter().position(|property| property == stored);
            order.push(place.ok_or_else(|| error!(Input, "the struct lacks its property `{}`", stored.name))?);
        }
        Ok(order)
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
        let manifest: Self = serde_json::from_slice(checked_json(bytes)?).map_err(|cause| error!(Input, "{cause}"))?;
        for block in manifest.items.iter().flat_map(|item| &item.blocks) {
            let end = block.offset.checked_add(block.bytes);
            let is_inside = end.zip(manifest.parts.get(block.part)).is_some_and(|(end, &length)| end <= length);
            require!(is_inside, "it lists a block outside part {}", block.part);
        }
        Ok(manifest)
    }
}

/// The JSON of a manifest, if it is what the first line says: `corpuscle checkpoint VERSION BYTES CRC`.
fn checked_json(bytes: &[u8]) -> Result<&[u8]> {
    let first_line_bytes = bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let (line, json) = bytes.split_at(first_line_bytes);
    let line = String::from_utf8_lossy(line);
    require!(
        !line.starts_with(LFS_POINTER),
        "this is a Git LFS pointer of {} bytes and not the data: run `git lfs pull`",
        bytes.len()
    );
    let after_magic = line.strip_prefix(MAGIC).and_then(|rest| rest.strip_suffix('\n')).unwrap_or("");
    let words: Vec<_> = after_magic.split(' ').collect();
    let ["", version, length, checksum] = words[..] else {
        return Err(error!(Input, "this is not the manifest of a checkpoint, or its first line is damaged"));
    };
    require!(
        (1..=VERSION).any(|known| version == known.to_string()),
        "its format is version {version:?}, but this release reads only versions 1 to {VERSION}"
    );
    let found = json.len();
    require!(length == found.to_string(), "it has {found} bytes after its first line, but should have {length}");
    require!(checksum == format!("{:08x}", crc32fast::hash(json)), "it is damaged: its checksum differs");
    Ok(json)
}
