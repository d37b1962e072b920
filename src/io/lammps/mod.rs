//! LAMMPS data files.

mod header;
mod read;
mod style;
mod write;

pub(super) use read::read;
pub use style::AtomStyle;
pub(super) use write::write;
