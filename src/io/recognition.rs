//! Tells a file's format from its first bytes, to explain why it could not be read as its name says.

use super::dump::ITEM;
use super::format::TextFormat;

/// So many bytes are looked at.
pub(super) const START_BYTES: u64 = 2048;

const BY_FIRST_BYTES: [(&[u8], &str); 12] = [
    (b"\x1f\x8b", "a gzip archive, whose name must end in .gz"),
    (b"BZh", "a bzip2 archive, which must be unpacked first"),
    (b"\xfd7zXZ", "an xz archive, which must be unpacked first"),
    (b"\x28\xb5\x2f\xfd", "a Zstandard archive, which must be unpacked first"),
    (b"PK\x03\x04", "a zip archive, which must be unpacked first"),
    (b"\x89HDF", "HDF5, which is read if it is H5MD and its name ends in .h5md"),
    (b"- of Ulm", "a trajectory of ASE's, which ASE can convert to extended XYZ"),
    (b"LammpS RestartT", "a LAMMPS restart file, which `lmp -restart2data` converts"),
    (b"corpuscle checkpoint", "the manifest of a checkpoint, which opens by its folder"),
    (b"# vtk DataFile", "VTK, which is only written"),
    (b"solid", "STL, which holds a wall and no particles"),
    (b"data_", "CIF"),
];

/// The format of particles that a text looks like.
fn text_format(text: &str) -> Option<TextFormat> {
    let first_line = text.trim_start_matches('\u{feff}').trim_start().lines().next()?.trim_end();
    if first_line.starts_with(ITEM) {
        Some(TextFormat::LammpsDump)
    } else if text.contains("atom types") || text.contains("xlo xhi") {
        Some(TextFormat::LammpsData)
    } else {
        first_line.parse::<u64>().ok().map(|_| TextFormat::Xyz)
    }
}

pub(super) fn is_dump(start: &[u8]) -> bool {
    text_format(&String::from_utf8_lossy(start)) == Some(TextFormat::LammpsDump)
}

/// What a file that starts so looks like, in words that begin with the format's name.
pub(super) fn looks_like(start: &[u8]) -> Option<String> {
    // The length of this mark comes before it, in eight bytes.
    if start.contains(&0) && start.get(8..).is_some_and(|rest| rest.starts_with(b"DUMP")) {
        return Some("a binary dump, which LAMMPS's tool `binary2txt` converts to text".into());
    }
    let text = String::from_utf8_lossy(start);
    if let Some(format) = text_format(&text) {
        return Some(format!("{}, whose name should end in .{}", format.name(), format.extensions()[0]));
    }
    if text.contains("<VTKFile") {
        return Some("VTK, which is only written".into());
    }
    if text.lines().any(|line| line.starts_with("ATOM  ") || line.starts_with("HETATM")) {
        return Some("PDB".into());
    }
    BY_FIRST_BYTES.iter().find(|(first_bytes, _)| start.starts_with(first_bytes)).map(|(_, name)| name.to_string())
}
