//! LAMMPS dumps as text. A frame is a few items, each a line `ITEM: NAME` and its values, and the last has a row for each atom.

mod columns;
mod read;
mod write;

pub(super) use read::{DumpHeader, read_series_header};
pub(super) use write::sections;

/// What the first line of each item starts with.
pub(super) const ITEM: &str = "ITEM:";

/// The vectors that LAMMPS has names for: `v` stands for the columns `vx`, `vy` and `vz`.
const VECTORS: [(&str, &str); 3] = [("v", "velocity"), ("f", "force"), ("omega", "angular_velocity")];
const AXES: [&str; 3] = ["x", "y", "z"];

/// A tilted box is given by the upright one around it. Returns how far that reaches below and above each axis's own range.
fn overhangs([xy, xz, yz]: [f64; 3]) -> [[f64; 2]; 3] {
    [[xy.min(0.0) + xz.min(0.0), xy.max(0.0) + xz.max(0.0)], [yz.min(0.0), yz.max(0.0)], [0.0; 2]]
}
