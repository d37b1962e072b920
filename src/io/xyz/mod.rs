//! Extended XYZ files. A frame is a line with the number of atoms, a comment line of keys, and a row for each atom.

mod comment;
mod read;
mod row;
mod write;

pub(super) use read::{XyzHeader, read_series_header};
pub(super) use write::sections;
