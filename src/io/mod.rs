//! Files of particles.

mod frame;
mod lammps;
mod lines;
mod reader;

pub use lammps::AtomStyle;
pub use reader::Reader;
