//! Particles as `PolyData`, with a vertex for each so that they show at once.

use super::Dataset;
use super::piece::{Array, Piece, interleave};
use crate::Result;
use crate::io::snapshot::{Quantity, Snapshot};
use crate::kernel::scalar::{Scalar, Value};
use std::ops::Range;
use std::path::Path;

fn array<'a>(quantity: &'a Quantity<'a>) -> Array<'a> {
    let (width, planes) = (quantity.width(), &quantity.planes);
    let fill = Box::new(move |rows: Range<usize>, tuples: &mut [u8]| interleave(planes, rows.start, width, tuples));
    Array { group: "PointData", name: &quantity.name, scalar: planes[0].scalar, width, fill }
}

fn counting(name: &str, from: usize) -> Array<'_> {
    let fill = move |rows: Range<usize>, numbers: &mut [u8]| {
        numbers
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(rows)
            .for_each(|(number, row)| *number = ((from + row) as u32).to_le_bytes());
    };
    Array { group: "Verts", name, scalar: Scalar::I32, width: 1, fill: Box::new(fill) }
}

/// Collective.
pub(in crate::io) fn write_points(snapshot: &Snapshot<'_>, path: &Path) -> Result<Dataset> {
    let (scalar, points) = (snapshot.positions.planes[0].scalar, snapshot.len);
    let place = move |rows: Range<usize>, tuples: &mut [u8]| {
        interleave(&snapshot.positions.planes, rows.start, 3, tuples);
        let wrapped = &snapshot.wrapped[snapshot.wrapped.partition_point(|wrapped| wrapped.0 < rows.start)..];
        for (row, position, _) in wrapped.iter().take_while(|wrapped| wrapped.0 < rows.end) {
            (0..3).for_each(|axis| _ = scalar.set(tuples, 3 * (row - rows.start) + axis, Value::Real(position[axis])));
        }
    };
    let mut arrays: Vec<_> = [&snapshot.ids].into_iter().chain(&snapshot.quantities).map(array).collect();
    arrays.push(Array { group: "Points", name: "position", scalar, width: 3, fill: Box::new(place) });
    arrays.extend([counting("connectivity", 0), counting("offsets", 1)]);
    let (counts, (whole, extent)) =
        (format!("NumberOfPoints=\"{points}\" NumberOfVerts=\"{points}\""), Default::default());
    Dataset::write(
        snapshot.context,
        path,
        &Piece { kind: "PolyData", extension: "vtp", whole, extent, counts, points, arrays },
    )
}
