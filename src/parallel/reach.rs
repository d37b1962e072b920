//! The check of an index against a box.

use corpuscle_macros::{Aggregate, helper};

/// The box of indices that a kernel may use, as a fault names it.
#[derive(Aggregate, Clone, Copy)]
pub(crate) enum Reach {
    Window,
    /// The points of a grid that this rank has.
    Rank,
}

#[helper]
impl Reach {
    /// Faults unless the index is in `start..end` along each axis.
    pub fn check<const D: usize>(self, index: [i64; D], start: [i64; D], end: [i64; D]) {
        for axis in 0..D {
            let along = index[axis];
            let start = start[axis];
            let end = end[axis];
            if along < start || end <= along {
                match self {
                    Self::Window => panic!("index {along} is outside the window {start}..{end} along axis {axis}"),
                    Self::Rank => {
                        panic!("index {along} is outside this rank's points {start}..{end} along axis {axis}")
                    }
                }
            }
        }
    }
}
