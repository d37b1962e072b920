//! VTK's XML formats, with raw binary data: a piece from each rank, an index of the pieces, and a series of those.

mod dataset;
mod image;
mod piece;
mod points;
mod series;

pub(super) use dataset::Dataset;
pub(super) use image::write_image;
pub(super) use points::write_points;
pub(super) use series::Series;

use super::lines::quoted;
use crate::Result;
use crate::error::{error, require};
use std::path::Path;

const OPERATION: &str = "the writing of a VTK file";

/// Text as the value of an attribute.
fn escaped(text: &str) -> Result<String> {
    let is_banned =
        |next: char| next.is_control() && !"\t\n\r".contains(next) || ('\u{fffe}'..='\u{ffff}').contains(&next);
    require!(!text.contains(is_banned), "XML cannot hold the control character in {}", quoted(text));
    let escape =
        |next: char| if "<>&\"'\t\n\r".contains(next) { format!("&#{};", u32::from(next)) } else { next.into() };
    Ok(text.chars().map(escape).collect())
}

fn stem(path: &Path) -> Result<&str> {
    path.file_stem().and_then(|stem| stem.to_str()).ok_or_else(|| error!(Input, "the name of a VTK file must be UTF-8"))
}

fn opening(kind: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n<VTKFile type=\"{kind}\" version=\"1.0\" byte_order=\"LittleEndian\" header_type=\"UInt64\">\n"
    )
}
