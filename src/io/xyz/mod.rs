//! Extended XYZ files. A frame is a line with the number of atoms, a comment line of keys, and a row for each atom.

mod cell;
mod comment;
mod frames;
mod read;
mod series;
mod species;
mod write;

pub(super) use read::read;
pub(super) use series::XyzSeries;
pub(super) use write::sections;
