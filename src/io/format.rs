//! The formats of files, and their extensions.

use crate::error::{Result, error};
use serde::{Deserialize, Serialize};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Format {
    Text(TextFormat),
    VtkPoints,
    VtkImage,
    VtkSeries,
    H5md,
    VtkHdf,
}

/// A format with a line for each particle.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum TextFormat {
    LammpsData,
    LammpsDump,
    Xyz,
}

pub(super) fn is_gzipped(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

impl Format {
    pub(super) fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Text(format) => format.extensions(),
            Self::VtkPoints => &["pvtp"],
            Self::VtkImage => &["pvti"],
            Self::VtkSeries => &["pvd"],
            Self::H5md => &["h5md", "h5"],
            Self::VtkHdf => &["vtkhdf"],
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Text(format) => format.name(),
            Self::VtkPoints | Self::VtkImage | Self::VtkSeries => "VTK",
            Self::H5md => "H5MD",
            Self::VtkHdf => "VTKHDF",
        }
    }

    pub(super) fn is_named_by(self, path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        self.extensions().contains(&extension.as_str())
    }

    /// The one among `allowed` that the path's extension names.
    pub(super) fn of_output(path: &Path, allowed: &[Self]) -> Result<Self> {
        allowed.iter().copied().find(|format| format.is_named_by(path)).ok_or_else(|| {
            let extensions: Vec<_> = allowed.iter().flat_map(|format| format.extensions()).copied().collect();
            error!(Input, "{}: the name must end in .{}", path.display(), extensions.join(" or ."))
        })
    }
}

impl TextFormat {
    pub(super) fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::LammpsData => &["data"],
            Self::LammpsDump => &["lammpstrj", "dump"],
            Self::Xyz => &["xyz", "extxyz"],
        }
    }

    /// The one that the extension names. The files of LAMMPS also go by other names, such as `data.melt` and `dump.melt`.
    pub(super) fn of_input(path: &Path) -> Option<Self> {
        let unpacked = if is_gzipped(path) { &path.with_extension("") } else { path };
        [Self::LammpsData, Self::LammpsDump, Self::Xyz]
            .into_iter()
            .find(|&format| Format::Text(format).is_named_by(unpacked))
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::LammpsData => "LAMMPS data",
            Self::LammpsDump => "LAMMPS dump",
            Self::Xyz => "extended XYZ",
        }
    }
}
