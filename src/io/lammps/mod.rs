//! LAMMPS data files: a title, a header of counts and the box, and sections that each have a title and rows.

mod header;
mod read;
mod rows;
mod style;
mod tuples;
mod write;

pub(super) use read::read;
pub(super) use style::AtomLayout;
pub use style::AtomStyle;
pub(super) use write::{LammpsBox, sections};

use super::lines::Lines;

/// The title of our files goes on with `p` or `f` for each axis, for which the format has no other place.
const TITLE: &str = "LAMMPS data file from corpuscle, for boundary";

/// Whether a line starts a section. A row may start with a label, but has numbers in it.
fn is_title(lines: &Lines<'_>) -> bool {
    lines.text().starts_with(char::is_alphabetic) && lines.words().all(|word| word.parse::<f64>().is_err())
}

/// What turns a sphere's density into its mass. A point has no volume, so LAMMPS takes its "density" for its mass.
fn sphere_volume(diameter: f64) -> f64 {
    if diameter > 0.0 { std::f64::consts::FRAC_PI_6 * diameter.powi(3) } else { 1.0 }
}
