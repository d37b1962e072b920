//! An array of a VTK file. It has the components of each point side by side, where a column has a plane for each.

use super::escaped;
use crate::error::Result;
use crate::kernel::scalar::Scalar;
use crate::storage::Plane;
use std::ops::Range;

/// The XML element that an array is in.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::io) enum ArrayGroup {
    PointData,
    Points,
    Verts,
}

impl ArrayGroup {
    pub fn name(self) -> &'static str {
        match self {
            Self::PointData => "PointData",
            Self::Points => "Points",
            Self::Verts => "Verts",
        }
    }
}

/// Fills a buffer with the tuples of these points.
type FillTuples<'a> = dyn Fn(Range<usize>, &mut [u8]) + Sync + 'a;

pub(in crate::io) struct DataArray<'a> {
    pub group: ArrayGroup,
    pub name: &'a str,
    pub scalar: Scalar,
    /// The number of components in a tuple.
    pub width: usize,
    pub fill: Box<FillTuples<'a>>,
}

impl DataArray<'_> {
    pub fn tuple_bytes(&self) -> usize {
        self.width * self.scalar.bytes()
    }

    pub fn attributes(&self) -> Result<String> {
        let family = match self.scalar {
            Scalar::F32 | Scalar::F64 => "Float",
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => "Int",
            Scalar::Bool | Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => "UInt",
        };
        let bits = 8 * self.scalar.bytes();
        let name = escaped(self.name)?;
        Ok(format!("type=\"{family}{bits}\" Name=\"{name}\" NumberOfComponents=\"{}\"", self.width))
    }
}

/// Copies rows of the planes, from `first_row` on, into tuples of `width` components. Any without a plane is zero.
pub(super) fn interleave(planes: &[Plane<'_>], first_row: usize, width: usize, tuples: &mut [u8]) {
    match planes[0].scalar.bytes() {
        1 => interleave_scalars::<1>(planes, first_row, width, tuples),
        2 => interleave_scalars::<2>(planes, first_row, width, tuples),
        4 => interleave_scalars::<4>(planes, first_row, width, tuples),
        _ => interleave_scalars::<8>(planes, first_row, width, tuples),
    }
}

/// Scalars and vectors of three are most of the data, and have faster loops of their own.
fn interleave_scalars<const BYTES: usize>(planes: &[Plane<'_>], first_row: usize, width: usize, tuples: &mut [u8]) {
    let scalars = tuples.as_chunks_mut::<BYTES>().0;
    let rows = |component: usize| &planes[component].bytes.as_chunks::<BYTES>().0[first_row..];
    match (planes.len(), width) {
        (1, 1) => scalars.copy_from_slice(&rows(0)[..scalars.len()]),
        (3, 3) => {
            let triples = rows(0).iter().zip(rows(1)).zip(rows(2));
            for (tuple, ((x, y), z)) in scalars.as_chunks_mut().0.iter_mut().zip(triples) {
                *tuple = [*x, *y, *z];
            }
        }
        _ => {
            scalars.fill([0; BYTES]);
            for component in 0..planes.len() {
                for (tuple, value) in scalars.chunks_exact_mut(width).zip(rows(component)) {
                    tuple[component] = *value;
                }
            }
        }
    }
}
