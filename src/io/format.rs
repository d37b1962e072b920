//! The formats of files, and their extensions.

use crate::error::{Result, error};
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text(TextFormat),
    VtkPoints,
    VtkImage,
    VtkSeries,
}

/// A format with a line for each particle.
#[derive(Clone, Copy, PartialEq)]
pub enum TextFormat {
    LammpsData,
    Xyz,
}

pub(super) fn is_gzipped(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

impl Format {
    pub(super) fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Text(TextFormat::LammpsData) => &["data"],
            Self::Text(TextFormat::Xyz) => &["xyz", "extxyz"],
            Self::VtkPoints => &["pvtp"],
            Self::VtkImage => &["pvti"],
            Self::VtkSeries => &["pvd"],
        }
    }

    fn is_named_by(self, path: &Path) -> bool {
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
    /// Data files go by many names, such as `data.melt`, so any unknown extension means one.
    pub(super) fn of_input(path: &Path) -> Self {
        let unpacked = if is_gzipped(path) { &path.with_extension("") } else { path };
        if Format::Text(Self::Xyz).is_named_by(unpacked) { Self::Xyz } else { Self::LammpsData }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::LammpsData => "LAMMPS data",
            Self::Xyz => "extended XYZ",
        }
    }
}
