//! One HDF5 file for all ranks and frames: H5MD for particles, and VTKHDF for particles and grids.
//!
//! Only rank 0 uses the HDF5 library, so a serial one will do. It makes room for a frame in each dataset, and tells the
//! ranks where in the file that room is. They write their bytes there themselves. Rank 0 closes the file last, and only then
//! does the library record the frame, so until that moment the file is as it was.

mod array;
mod attributes;
mod h5md;
mod read;
mod series;
mod vtkhdf;

pub(super) use read::read;
pub(super) use series::Hdf5Series;

use crate::error::{Error, Result, error};
use hdf5_metno::{File, OpenMode};
use std::path::Path;

pub(super) fn check_is_built(_: &Path) -> Result<()> {
    Ok(())
}

/// Makes an error of the library's one of ours. A `From` would put its type into the public API.
trait OrOurs<T> {
    fn ours(self) -> Result<T>;
}

impl<T> OrOurs<T> for hdf5_metno::Result<T> {
    fn ours(self) -> Result<T> {
        self.map_err(|cause| error!(Io, "HDF5: {}", cause.to_string().replace('\n', " ")))
    }
}

/// The library's own lock would collide with the one that a series keeps.
fn open(path: &Path, mode: OpenMode) -> Result<File, Error> {
    hdf5_metno::silence_errors(true);
    File::with_options().with_fapl(|access| access.file_locking(false)).open_as(path, mode).ours()
}
