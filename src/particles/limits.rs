//! Searches that cannot be done, or not well, and what users are told of them.

use crate::domain::Geometry;
use crate::error::{Result, require};
use crate::math::Real;
use crate::search::Reach;
use std::any::type_name;
use std::fmt::Display;

const MOST_IMAGES: f64 = 65_536.0;
/// Positions that are coarser than this share of a cutoff or a grid's spacing get a note. In `f32`, that is from about a
/// thousand cutoffs away from the origin.
const COARSEST_RESOLUTION: f64 = 1.0 / 8192.0;

/// A search is refused if it would have both more neighbours for each particle, and more pairs on each rank, than these.
const MANY_NEIGHBORS: f64 = 32_768.0;
const MOST_PAIRS: f64 = (1_u64 << 36) as f64;

/// Refuses a reach of so much of each edge if it takes in too many periodic images. `name` says whose it is.
pub(super) fn check_images(geometry: &Geometry, edges: [f64; 3], name: impl Display) -> Result<()> {
    let images: f64 = (0..3).filter(|&axis| geometry.periodic[axis]).map(|axis| 2.0 * edges[axis] + 3.0).product();
    require!(
        images <= MOST_IMAGES,
        "{name} reach {images:.1e} periodic images of the box, over the limit of {MOST_IMAGES}"
    );
    Ok(())
}

/// Refuses, before any work, a search in cells that has far too much to do. Each rank has about so many particles `searching`
/// among these `particles`.
pub(super) fn check_size<R: Real>(geometry: &Geometry, distance: f64, particles: u64, searching: u64) -> Result<()> {
    let reach = Reach::new::<R>(geometry, distance);
    let distance = reach.tested;
    let boxes_across = |axis: usize| 2.0 * reach.covered / geometry.heights[axis];
    let edges = geometry.heights.map(|height| reach.covered / height);
    check_images(geometry, edges, format_args!("cutoff and skin ({distance:.3e})"))?;
    let searched_along =
        |axis: usize| if geometry.periodic[axis] { boxes_across(axis) } else { boxes_across(axis).min(1.0) };
    let searched_boxes: f64 = (0..geometry.dimensions).map(searched_along).product();
    // A sphere fills about half of its cube.
    let neighbors = 0.5 * searched_boxes * particles as f64;
    let pairs = neighbors * searching as f64;
    require!(
        neighbors <= MANY_NEIGHBORS || pairs <= MOST_PAIRS,
        "cutoff and skin ({distance:.3e}) give each particle about {neighbors:.1e} neighbours, and each rank {pairs:.1e} pairs, \
         over the limit of {MOST_PAIRS:.1e}"
    );
    Ok(())
}

/// Pairs are found by the squares of their distances, in the type of the positions. So are most forces.
pub(super) fn check_range<R: Real>(cutoff: f64) -> Result<()> {
    let square = R::of(cutoff * cutoff).to_f64();
    let least_normal = if R::BYTES == size_of::<f32>() { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    require!(
        (least_normal..f64::INFINITY).contains(&square),
        "the square of the cutoff, {cutoff:e}, is beyond the range of `{}`: use units in which it is nearer to 1",
        type_name::<R>()
    );
    Ok(())
}

/// The note for a box in which positions are too coarse for a length, such as "the cutoff".
pub(super) fn resolution_note<R: Real>(geometry: &Geometry, name: &str, length: f64) -> Option<String> {
    let step = 0.5 * geometry.rounding::<R>();
    let wider = if R::BYTES == size_of::<f32>() { ", or use f64" } else { "" };
    (step > COARSEST_RESOLUTION * length).then(|| {
        format!(
            "{} cannot resolve this box: its farthest positions come in steps of about {step:.1e}, and {name} is {length}. \
             Move the box nearer to the origin{wider}",
            type_name::<R>()
        )
    })
}
