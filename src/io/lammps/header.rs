//! The counts and the box at the top of a data file.

use super::read::{content, is_title, next_content};
use crate::error::{error, require};
use crate::io::lines::{Lines, integer, quoted, real};
use crate::{Domain, Result, Vec3};
use std::collections::HashMap;

pub(super) const MOST_TYPES: u32 = 1 << 20;

/// Each keyword that we use, and how many numbers come before it.
const KEYWORDS: [(&str, usize); 10] = [
    ("atoms", 1),
    ("atom types", 1),
    ("xlo xhi", 2),
    ("ylo yhi", 2),
    ("zlo zhi", 2),
    ("xy xz yz", 3),
    ("avec", 3),
    ("bvec", 3),
    ("cvec", 3),
    ("abc origin", 3),
];

/// The last words of the counts that we have no use for.
const UNUSED: [&str; 10] =
    ["bonds", "angles", "dihedrals", "impropers", "types", "atom", "ellipsoids", "lines", "triangles", "bodies"];

pub(super) struct Header {
    pub atoms: u64,
    pub types: u32,
    pub domain: Domain,
    pub has_z: bool,
}

/// Leaves `lines` at the first section's title, or at the end.
pub(super) fn read(lines: &mut Lines<'_>) -> Result<Header> {
    require!(lines.advance()?, "the file is empty");
    let (mut atoms, mut types, mut numbers) = (None, None, HashMap::new());
    while next_content(lines)? && !is_title(content(lines)) {
        let words: Vec<_> = content(lines).split_whitespace().collect();
        let is_keyword = |(keyword, count): &(&str, usize)| {
            words.get(*count..).is_some_and(|rest| rest.join(" ").eq_ignore_ascii_case(keyword))
        };
        let Some((keyword, count)) = KEYWORDS.into_iter().find(is_keyword) else {
            let is_unused = words[0].parse::<u64>().is_ok() && UNUSED.contains(&words[words.len() - 1]);
            require!(is_unused, "{} is not a line of a LAMMPS data file's header", quoted(content(lines)));
            continue;
        };
        let mut values = [0.0; 3];
        for (value, word) in values.iter_mut().zip(&words[..count]) {
            *value = real(word)?;
        }
        require!(numbers.insert(keyword, values).is_none(), "`{keyword}` is declared twice");
        require!(count != 2 || values[0] < values[1], "`{keyword}` must ascend");
        match keyword {
            "atoms" => atoms = Some(integer(words[0], "number of atoms")?),
            "atom types" => types = Some(integer(words[0], "number of atom types")?),
            _ => {}
        }
    }
    let missing = |keyword: &str| {
        error!(Input, "the header has no `{keyword}` line (the file's first line is a title, and is skipped)")
    };
    let (atoms, types) = (atoms.ok_or_else(|| missing("atoms"))?, types.ok_or_else(|| missing("atom types"))?);
    require!(types <= MOST_TYPES, "{types} atom types are over the limit of {MOST_TYPES}");
    let needed = |keyword| numbers.get(keyword).copied().ok_or_else(|| missing(keyword));
    let domain = if numbers.contains_key("avec") {
        Domain::tilted(needed("abc origin")?, [needed("avec")?, needed("bvec")?, needed("cvec")?])
    } else {
        // A two-dimensional file may leave out z.
        let [x, y, z] = [needed("xlo xhi")?, needed("ylo yhi")?, needed("zlo zhi").unwrap_or([-0.5, 0.5, 0.0])];
        let [xy, xz, yz] = needed("xy xz yz").unwrap_or_default();
        Domain::tilted(
            Vec3::new(x[0], y[0], z[0]),
            [[x[1] - x[0], 0.0, 0.0], [xy, y[1] - y[0], 0.0], [xz, yz, z[1] - z[0]]],
        )
    };
    Ok(Header { atoms, types, domain, has_z: ["avec", "zlo zhi"].iter().any(|keyword| numbers.contains_key(keyword)) })
}
