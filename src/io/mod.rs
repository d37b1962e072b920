//! Files: checkpoints, VTK, LAMMPS data and extended XYZ.

mod checkpoint;
mod disk;
mod frame;
mod inspect;
mod lammps;
mod lines;
mod names;
mod ordered;
mod reader;
mod snapshot;
mod source;
mod vtk;
mod writable;
mod writer;
mod xyz;

pub use checkpoint::{Checkpoint, CheckpointWriter, Storable};
pub use inspect::{Contents, inspect};
pub use lammps::AtomStyle;
pub use reader::Reader;
pub use writable::Writable;
pub use writer::Writer;
