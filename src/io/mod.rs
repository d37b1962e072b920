//! Files: checkpoints, VTK, LAMMPS data and dumps, extended XYZ, STL, H5MD and VTKHDF.
//!
//! The code of a format knows no container and no particle type. To read, it turns `lines` into rows on rank 0, which
//! `dealer` sends to the ranks. A rank's `share` of them becomes a `frame`, from which `reader` fills the properties. To
//! write, `writable` turns a container into a `snapshot`, which a text format turns into sections for `ordered` and
//! `text_file`, and `vtk` into pieces. Checkpoints have a path of their own, since they keep every bit. Whatever creates
//! or replaces a file does so through `disk`, at once or in the `background`.

mod background;
mod checkpoint;
mod dealer;
mod disk;
mod dump;
mod elements;
mod format;
mod frame;
mod frames;
#[cfg_attr(not(feature = "hdf5"), path = "hdf5/absent.rs")]
mod hdf5;
mod input;
mod inspect;
mod lammps;
mod lines;
mod names;
mod open_axes;
mod ordered;
mod pages;
mod reader;
mod recognition;
mod share;
mod snapshot;
mod species;
mod stl;
mod text_file;
mod text_series;
mod topology;
mod unpacking;
mod vtk;
mod writable;
mod writer;
mod xyz;

pub use background::Background;
pub use checkpoint::{Checkpoint, CheckpointWriter, Storable};
pub use inspect::{Contents, inspect, inspect_hybrid};
pub use lammps::AtomStyle;
pub use reader::Reader;
pub use topology::Topology;
pub use writable::Writable;
pub use writer::Writer;
