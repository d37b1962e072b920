//! Reads beyond a face of a grid that go straight to the point which the halo would be a copy of.
//!
//! On a GPU that costs a few instructions. A refresh of the halo costs a launch, and a tenth of a step of lattice
//! Boltzmann, since the two ends of each line are scattered over memory. Writing the images from the stencil's own launch
//! is as slow.

use super::mesh::{AxisKind, Mesh};
use corpuscle_macros::{Aggregate, helper};

/// Takes an index beyond a face of one axis to `(index ^ flip) + shift`, with a shift for each face.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Fold {
    len: i32,
    /// All ones for a mirror, which makes `-1 - index`. With a product instead, NVRTC no longer sees which rows are equal.
    flip: i32,
    shift_below: i32,
    shift_above: i32,
}

impl Fold {
    /// It leaves every index as it is, so the halo is read.
    pub const NONE: Self = Self { len: 0, flip: 0, shift_below: 0, shift_above: 0 };

    /// The folds that take the halo into the grid, as `Mesh::halo_value` does, but for what lies beyond an open axis.
    /// There are none if the halo is so wide that an axis would have to be folded twice.
    pub fn of_mesh<const D: usize>(mesh: &Mesh<D>) -> Option<[Self; D]> {
        let mut folds = [Self::NONE; D];
        for (axis, fold) in folds.iter_mut().enumerate() {
            let len = mesh.shape[axis] as i32;
            *fold = match mesh.axis_kind(axis) {
                AxisKind::Open => Self::NONE,
                _ if mesh.halo > mesh.shape[axis] => return None,
                AxisKind::Periodic => Self { len, flip: 0, shift_below: len, shift_above: -len },
                AxisKind::ZeroFlux => Self { len, flip: !0, shift_below: 0, shift_above: len.wrapping_mul(2) },
            };
        }
        Some(folds)
    }
}

#[helper]
impl Fold {
    /// The index that is `steps` from one inside the grid. Constant steps need a test of one face only.
    pub fn step(self, from: i32, steps: i32) -> i32 {
        let index = from + steps;
        let is_beyond = (steps < 0) & (index < 0) | (steps > 0) & (index >= self.len);
        let shift = if steps < 0 { self.shift_below } else { self.shift_above };
        if is_beyond { (index ^ self.flip) + shift } else { index }
    }
}
