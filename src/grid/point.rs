//! The three names of a point: its index, its position and its id.

use crate::math::VecN;
use corpuscle_macros::{Aggregate, helper};

/// Where a point of a grid is. A kernel takes it as `#[index] point: Point<D>`.
///
/// ```
/// use corpuscle::{All, Config, Domain, Grid, Mesh, Point, kernel};
///
/// #[kernel]
/// fn ramp(height: &mut f64, #[index] point: Point<1>) {
///     *height = if point.index[0] == 0 { -1.0 } else { point.position[0] };
/// }
///
/// let mut ring = Grid::new(&Config::new().local()?, Mesh::new(Domain::periodic([0.0], [2.0]), [4]))?;
/// ring.for_each(ramp())?;
/// assert_eq!(ring.to_vec(All)?, [-1.0, 0.5, 1.0, 1.5]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Point<const D: usize = 3> {
    /// Its index among the points of all ranks. In the halo that may be negative, or past the mesh's shape.
    pub index: [i64; D],
    /// Its coordinates.
    pub position: VecN<f64, D>,
}

/// What a kernel needs of a mesh.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct MeshFrame<const D: usize> {
    /// The position of point 0.
    pub origin: VecN<f64, D>,
    pub steps: [VecN<f64, D>; D],
    pub spacing: VecN<f64, D>,
    pub shape: [i64; D],
}

#[helper]
impl<const D: usize> MeshFrame<D> {
    pub fn point(&self, index: [i64; D]) -> Point<D> {
        let mut position = self.origin;
        for axis in 0..D {
            position += self.steps[axis] * index[axis] as f64;
        }
        Point { index, position }
    }

    /// Ids count the points of all ranks, with the first axis fastest.
    pub fn id(&self, index: [i64; D]) -> u64 {
        let mut id = 0;
        for k in 0..D {
            let axis = D - 1 - k;
            id = id * self.shape[axis] + index[axis];
        }
        id as u64
    }

    /// The reverse of `id`.
    pub fn index_of(&self, mut id: u64) -> [i64; D] {
        let mut index = [0; D];
        for axis in 0..D {
            index[axis] = (id % self.shape[axis] as u64) as i64;
            id /= self.shape[axis] as u64;
        }
        index
    }

    /// Whether an index is that of a point of the grid, and not of its halo.
    pub fn contains(&self, index: [i64; D]) -> bool {
        let mut is_inside = true;
        for axis in 0..D {
            // A negative index wraps around to a large one.
            is_inside &= (index[axis] as u64) < self.shape[axis] as u64;
        }
        is_inside
    }
}
