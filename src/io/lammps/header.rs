//! The counts and the box at the top of a data file.

use super::{TITLE, is_title};
use crate::domain::Domain;
use crate::error::{Error, Result, error, require};
use crate::io::frame::TupleKind;
use crate::io::lines::{Lines, integer, quoted, real};
use crate::math::Vec3;
use std::collections::HashMap;

pub(super) const MOST_TYPES: u32 = 1 << 20;

/// The words that end a line of the header, and how many numbers come before them.
struct Keyword {
    words: &'static str,
    numbers: usize,
}

const KEYWORDS: [Keyword; 10] = [
    Keyword { words: "atoms", numbers: 1 },
    Keyword { words: "atom types", numbers: 1 },
    Keyword { words: "xlo xhi", numbers: 2 },
    Keyword { words: "ylo yhi", numbers: 2 },
    Keyword { words: "zlo zhi", numbers: 2 },
    Keyword { words: "xy xz yz", numbers: 3 },
    Keyword { words: "avec", numbers: 3 },
    Keyword { words: "bvec", numbers: 3 },
    Keyword { words: "cvec", numbers: 3 },
    Keyword { words: "abc origin", numbers: 3 },
];

/// The last words of the other counts.
const COUNTED: [&str; 11] = [
    "bonds",
    "angles",
    "dihedrals",
    "impropers",
    "types",
    "atom",
    "ellipsoids",
    "lines",
    "triangles",
    "bodies",
    "crossterms",
];

/// The numbers of each keyword that the file has, filled up with zeros.
type Declarations = HashMap<&'static str, [f64; 3]>;

pub(super) struct DataHeader {
    pub atoms: u64,
    pub types: u32,
    /// How many there are of each `TupleKind`, and how many types of it.
    pub tuples: [u64; 4],
    pub tuple_types: [u32; 4],
    pub domain: Domain,
    /// A two-dimensional file may leave out the box's extent in z.
    pub has_z: bool,
}

impl Keyword {
    fn ends(&self, line: &[&str]) -> bool {
        line.get(self.numbers..).is_some_and(|rest| rest.join(" ").eq_ignore_ascii_case(self.words))
    }
}

fn missing(keyword: &str) -> Error {
    error!(Input, "the header has no `{keyword}` line (the file's first line is a title, and is skipped)")
}

fn domain(declared: &Declarations) -> Result<Domain> {
    let numbers = |keyword| declared.get(keyword).copied().ok_or_else(|| missing(keyword));
    if declared.contains_key("avec") {
        return Ok(Domain::tilted(numbers("abc origin")?, [numbers("avec")?, numbers("bvec")?, numbers("cvec")?]));
    }
    let [xlo, xhi, _] = numbers("xlo xhi")?;
    let [ylo, yhi, _] = numbers("ylo yhi")?;
    let [zlo, zhi, _] = numbers("zlo zhi").unwrap_or([-0.5, 0.5, 0.0]);
    let [xy, xz, yz] = numbers("xy xz yz").unwrap_or_default();
    Ok(Domain::tilted(Vec3::new(xlo, ylo, zlo), [[xhi - xlo, 0.0, 0.0], [xy, yhi - ylo, 0.0], [xz, yz, zhi - zlo]]))
}

fn periodic_axes(title: &str) -> [bool; 3] {
    let flags: Vec<_> = title.strip_prefix(TITLE).unwrap_or("").split_whitespace().collect();
    [0, 1, 2].map(|axis| flags.get(axis) != Some(&"f"))
}

/// Leaves `lines` at the first section's title, or at the end.
pub(super) fn read(lines: &mut Lines<'_>) -> Result<DataHeader> {
    require!(lines.advance()?, "the file is empty");
    let periodic = periodic_axes(lines.text());
    let mut atoms = None;
    let mut types = None;
    let mut tuples = [0; 4];
    let mut tuple_types = [0; 4];
    let mut declared = Declarations::new();
    while lines.advance_to_content()? && !is_title(lines) {
        let words: Vec<_> = lines.content().split_whitespace().collect();
        let Some(Keyword { words: keyword, numbers }) = KEYWORDS.into_iter().find(|keyword| keyword.ends(&words))
        else {
            let count = words[0].parse::<u64>().ok().filter(|_| COUNTED.contains(&words[words.len() - 1]));
            let count = count.ok_or_else(|| {
                error!(Input, "{} is not a line of a LAMMPS data file's header", quoted(lines.content()))
            })?;
            for kind in TupleKind::ALL {
                match words[1..] {
                    [plural] if plural.eq_ignore_ascii_case(kind.title()) => tuples[kind as usize] = count,
                    [name, "types"] if name == kind.name() => {
                        tuple_types[kind as usize] = count.min(u32::MAX.into()) as u32
                    }
                    _ => {}
                }
            }
            continue;
        };
        let mut values = [0.0; 3];
        for (value, word) in values.iter_mut().zip(&words[..numbers]) {
            *value = real(word)?;
        }
        require!(declared.insert(keyword, values).is_none(), "`{keyword}` is declared twice");
        match keyword {
            "atoms" => atoms = Some(integer(words[0], "number of atoms")?),
            "atom types" => types = Some(integer(words[0], "number of atom types")?),
            "xlo xhi" | "ylo yhi" | "zlo zhi" => {
                require!(values[0] < values[1], "`{keyword}` must ascend");
            }
            _ => {}
        }
    }
    let atoms = atoms.ok_or_else(|| missing("atoms"))?;
    let types = types.ok_or_else(|| missing("atom types"))?;
    require!(types <= MOST_TYPES, "{types} atom types are over the limit of {MOST_TYPES}");
    let has_z = declared.contains_key("avec") || declared.contains_key("zlo zhi");
    Ok(DataHeader { atoms, types, tuples, tuple_types, domain: domain(&declared)?.with_periodic(periodic), has_z })
}
