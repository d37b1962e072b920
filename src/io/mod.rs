//! Files: checkpoints, VTK, LAMMPS data, extended XYZ and STL.
//!
//! The code of a format knows no container and no particle type. To read, it turns `lines` into a `frame`, from which
//! `reader` fills the properties. To write, `writable` turns a container into a `snapshot`, which a text format turns
//! into sections for `ordered`, and `vtk` into pieces. Checkpoints have a path of their own, since they keep every bit.
//! Whatever creates or replaces a file does so through `disk`.

mod checkpoint;
mod disk;
mod format;
mod frame;
mod input;
mod inspect;
mod lammps;
mod lines;
mod names;
mod ordered;
mod reader;
mod snapshot;
mod stl;
mod topology;
mod vtk;
mod writable;
mod writer;
mod xyz;

pub use checkpoint::{Checkpoint, CheckpointWriter, Storable};
pub use inspect::{Contents, inspect};
pub use lammps::AtomStyle;
pub use reader::Reader;
pub use topology::Topology;
pub use writable::Writable;
pub use writer::Writer;
