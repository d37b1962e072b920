//! VTK's XML formats, with raw binary data: a piece from each rank, an index of the pieces, and a series of those.

mod array;
mod dataset;
mod image;
mod piece;
mod points;
mod series;

pub(super) use dataset::Dataset;
pub(super) use image::with_image;
pub(super) use piece::Piece;
pub(super) use points::points;
pub(super) use series::VtkSeries;
#[cfg(feature = "hdf5")]
pub(super) use {
    array::{ArrayGroup, DataArray},
    piece::{ImageBox, Structure},
    points::{images, padded_point_data, point_data, positions},
};

use super::lines::quoted;
use crate::error::{Result, error, require};
use std::path::Path;

const OPERATION: &str = "the writing of a VTK file";

/// Text as the value of an attribute.
fn escaped(text: &str) -> Result<String> {
    let mut xml = String::new();
    for character in text.chars() {
        if "<>&\"'\t\n\r".contains(character) {
            xml += &format!("&#{};", u32::from(character));
            continue;
        }
        let is_banned = character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
        require!(!is_banned, "XML cannot hold the control character in {}", quoted(text));
        xml.push(character);
    }
    Ok(xml)
}

fn stem(path: &Path) -> Result<&str> {
    path.file_stem().and_then(|stem| stem.to_str()).ok_or_else(|| error!(Input, "the name of a VTK file must be UTF-8"))
}

/// The first two lines of a file of this type.
fn opening(file_type: &str) -> String {
    let attributes = "version=\"1.0\" byte_order=\"LittleEndian\" header_type=\"UInt64\"";
    format!("<?xml version=\"1.0\"?>\n<VTKFile type=\"{file_type}\" {attributes}>\n")
}
