//! Keeps the particles' periodic images true when their box changes.
//!
//! An unwrapped position is the position plus so many of each edge. A box that shears for long is *flipped*: it gets other
//! edges that span the same lattice, such as `b - a` for `b`. The images must then count in those.

use super::store::Store;
use crate::domain::Geometry;
use crate::error::Result;
use crate::storage::Table;
use corpuscle_macros::kernel;
use std::array::from_fn;

/// How far from whole numbers of the new edges an old one may be in a flip. It leaves room for one step of shear.
const STRAIN_IN_A_FLIP: f64 = 0.1;

/// For each old edge, how many of each new one it stands for.
type Recount = [[i64; 3]; 3];

#[kernel]
fn recount(image: &mut [i32; 3], edges: Recount) {
    let old = *image;
    for axis in 0..3 {
        let new = old[0] as i64 * edges[0][axis] + old[1] as i64 * edges[1][axis] + old[2] as i64 * edges[2][axis];
        assert!(new.abs() < i32::MAX as i64, "the image {new} is too large");
        image[axis] = new as i32;
    }
}

/// Each edge stands for itself, but an open axis has no image.
fn unchanged(geometry: &Geometry) -> Recount {
    from_fn(|old| from_fn(|new| i64::from(old == new && geometry.periodic[new])))
}

/// The recount of a flip, if both boxes have about the same lattice of periodic images.
fn flip(old: &Geometry, new: &Geometry) -> Option<Recount> {
    let mut edges: Recount = from_fn(|old| from_fn(|new| i64::from(old == new)));
    for axis in (0..3).filter(|&axis| old.periodic[axis] && new.periodic[axis]) {
        let in_new_edges = new.fraction(new.origin + old.edges[axis]).0;
        for (along, share) in in_new_edges.into_iter().enumerate() {
            let whole = if new.periodic[along] { share.round() } else { 0.0 };
            if (share - whole).abs() > STRAIN_IN_A_FLIP || whole.abs() > 1e6 {
                return None;
            }
            edges[axis][along] = whole as i64;
        }
    }
    let [a, b, c] = edges;
    let volume =
        a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) + a[2] * (b[0] * c[1] - b[1] * c[0]);
    (volume.abs() == 1).then(|| from_fn(|old| from_fn(|along| edges[old][along] * i64::from(new.periodic[along]))))
}

fn apply(table: &mut Table, column: usize, edges: Recount) -> Result<()> {
    let rows = 0..table.len();
    table.launch(1 << column, 1 << column, rows.clone(), |table| table.target(column, rows).reduce(recount(edges)))
}

/// Counts the images in a column anew if a box has been flipped, or has had an axis opened.
pub(super) fn recount_between(old: &Geometry, new: &Geometry, table: &mut Table, column: usize) -> Result<()> {
    let edges = flip(old, new).unwrap_or_else(|| unchanged(new));
    if edges == unchanged(old) { Ok(()) } else { apply(table, column, edges) }
}

/// Gives the images the meaning that they need in another box, and returns whether they keep theirs. Particles that are
/// carried along keep their fractions of the edges, so for them no change is a flip.
pub(super) fn recount_for(store: &mut Store, new: &Geometry, is_carried: bool) -> Result<bool> {
    let old = &store.geometry;
    let edges = flip(old, new).filter(|_| !is_carried).unwrap_or_else(|| unchanged(new));
    let keeps_its_image = |axis: usize| edges[axis] == unchanged(old)[axis];
    if (0..3).all(|axis| !old.periodic[axis] || keeps_its_image(axis)) {
        return Ok(old.periodic == new.periodic);
    }
    apply(&mut store.table, store.columns.image, edges)?;
    Ok(false)
}

/// For particles that were stored with images along an open axis.
pub(crate) fn clear_open_images(store: &mut Store) -> Result<()> {
    let geometry = store.geometry;
    let has_open_axis = geometry.periodic[..geometry.dimensions].contains(&false);
    if has_open_axis { apply(&mut store.table, store.columns.image, unchanged(&geometry)) } else { Ok(()) }
}
