//! Particles as `PolyData`, with a vertex for each so that they show at once.

use super::Dataset;
use super::array::{ArrayGroup, DataArray, interleave};
use super::piece::{Piece, Structure};
use crate::error::Result;
use crate::io::disk::Timing;
use crate::io::snapshot::{Quantity, Snapshot};
use crate::kernel::scalar::{Scalar, Value};
use std::ops::Range;
use std::path::Path;

fn point_data<'a>(quantity: &'a Quantity<'a>) -> DataArray<'a> {
    let width = quantity.width();
    let fill = move |rows: Range<usize>, tuples: &mut [u8]| interleave(&quantity.planes, rows.start, width, tuples);
    DataArray {
        group: ArrayGroup::PointData,
        name: &quantity.name,
        scalar: quantity.scalar(),
        width,
        fill: Box::new(fill),
    }
}

/// The stored positions, with the few that are outside the box replaced by their wrapped ones.
fn positions<'a>(snapshot: &'a Snapshot<'a>) -> DataArray<'a> {
    let scalar = snapshot.positions.scalar();
    let fill = move |rows: Range<usize>, tuples: &mut [u8]| {
        interleave(&snapshot.positions.planes, rows.start, 3, tuples);
        let first = snapshot.wrapped.partition_point(|wrapped| wrapped.row < rows.start);
        for wrapped in snapshot.wrapped[first..].iter().take_while(|wrapped| wrapped.row < rows.end) {
            let tuple = wrapped.row - rows.start;
            for axis in 0..3 {
                scalar.set(tuples, 3 * tuple + axis, Value::Real(wrapped.place.position[axis]));
            }
        }
    };
    DataArray { group: ArrayGroup::Points, name: "position", scalar, width: 3, fill: Box::new(fill) }
}

/// An array of the vertices that counts up from `first`. Vertex `n` is the point `n`, and ends at the offset `n + 1`.
fn counting(name: &str, first: usize) -> DataArray<'_> {
    let fill = move |rows: Range<usize>, numbers: &mut [u8]| {
        for (number, row) in numbers.as_chunks_mut().0.iter_mut().zip(rows) {
            *number = ((first + row) as u32).to_le_bytes();
        }
    };
    DataArray { group: ArrayGroup::Verts, name, scalar: Scalar::I32, width: 1, fill: Box::new(fill) }
}

/// Writes the pieces of the index at `path`.
///
/// Collective.
pub(in crate::io) fn write_points(snapshot: &Snapshot<'_>, path: &Path, timing: Timing) -> Result<Dataset> {
    let mut arrays = vec![point_data(&snapshot.ids)];
    arrays.extend(snapshot.quantities.iter().map(point_data));
    arrays.extend([positions(snapshot), counting("connectivity", 0), counting("offsets", 1)]);
    Dataset::write(
        snapshot.context,
        path,
        &Piece { structure: Structure::PolyData, points: snapshot.len, arrays },
        timing,
    )
}
