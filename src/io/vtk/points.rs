//! Particles as `PolyData`, with a vertex for each so that they show at once.

use super::array::{ArrayGroup, DataArray, interleave};
use super::piece::{Piece, Structure};
use crate::io::snapshot::{Quantity, Snapshot, WrappedPosition};
use crate::kernel::scalar::{Scalar, Value};
use std::ops::Range;

pub(in crate::io) fn point_data<'a>(quantity: &'a Quantity<'a>) -> DataArray<'a> {
    padded_point_data(quantity, quantity.width())
}

/// Zeros fill its tuples up to `width`.
pub(in crate::io) fn padded_point_data<'a>(quantity: &'a Quantity<'a>, width: usize) -> DataArray<'a> {
    let fill = move |rows: Range<usize>, tuples: &mut [u8]| interleave(&quantity.planes, rows.start, width, tuples);
    DataArray {
        group: ArrayGroup::PointData,
        name: &quantity.name,
        scalar: quantity.scalar(),
        width,
        fill: Box::new(fill),
    }
}

/// A stored vector, which `of_wrapped` replaces for the few particles that are outside the box.
fn wrapped<'a>(
    snapshot: &'a Snapshot<'a>,
    stored: &'a Quantity<'a>,
    of_wrapped: fn(&WrappedPosition) -> [f64; 3],
) -> DataArray<'a> {
    let scalar = stored.scalar();
    let fill = move |rows: Range<usize>, tuples: &mut [u8]| {
        interleave(&stored.planes, rows.start, 3, tuples);
        let first = snapshot.wrapped.partition_point(|wrapped| wrapped.row < rows.start);
        for wrapped in snapshot.wrapped[first..].iter().take_while(|wrapped| wrapped.row < rows.end) {
            let tuple = wrapped.row - rows.start;
            for (axis, value) in of_wrapped(&wrapped.place).into_iter().enumerate() {
                scalar.set(tuples, 3 * tuple + axis, Value::Real(value));
            }
        }
    };
    DataArray { fill: Box::new(fill), ..padded_point_data(stored, 3) }
}

pub(in crate::io) fn positions<'a>(snapshot: &'a Snapshot<'a>) -> DataArray<'a> {
    let positions = wrapped(snapshot, &snapshot.positions, |place| place.position.0);
    DataArray { group: ArrayGroup::Points, name: "position", ..positions }
}

#[cfg(feature = "hdf5")]
pub(in crate::io) fn images<'a>(snapshot: &'a Snapshot<'a>) -> Option<DataArray<'a>> {
    let images = wrapped(snapshot, snapshot.images.as_ref()?, |place| place.image.map(f64::from));
    Some(DataArray { name: "image", ..images })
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

/// This rank's piece.
pub(in crate::io) fn points<'a>(snapshot: &'a Snapshot<'a>) -> Piece<'a> {
    let mut arrays = vec![point_data(&snapshot.ids)];
    arrays.extend(snapshot.quantities.iter().map(point_data));
    arrays.extend([positions(snapshot), counting("connectivity", 0), counting("offsets", 1)]);
    Piece { structure: Structure::PolyData, points: snapshot.len, arrays }
}
