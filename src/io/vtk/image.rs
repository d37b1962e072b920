//! A dense grid as `ImageData`.
//!
//! Pieces must share the points between them. So a piece is a rank's own box and one more layer on its upper side along
//! each axis, whose points are copied from the neighbours into a table of their own.

use super::OPERATION;
use super::array::{ArrayGroup, DataArray, interleave};
use super::piece::{ImageBox, Piece, Structure};
use crate::backend::Side;
use crate::error::{Result, require};
use crate::grid::{Copies, Extent, Field, Mesh, lines, volume};
use crate::io::snapshot::Quantity;
use crate::io::writable::ChosenProperties;
use std::collections::HashMap;
use std::ops::Range;

/// The table that a point's values are in.
#[derive(Clone, Copy)]
enum PointTable {
    Own,
    Copied,
}

/// Points that follow one another both in the piece and in one table.
struct PointRun {
    /// Their numbers in the piece.
    points: Range<usize>,
    origin: PointTable,
    first_row: usize,
}

/// The runs that make up a piece, in its order. `copied` has the index of each row of the table of copies.
fn runs<const D: usize>(field: &Field<D>, piece: &Extent<D>, copied: Vec<[i64; D]>) -> Vec<PointRun> {
    let rows_of_copies: HashMap<_, usize> = copied.into_iter().zip(0..).collect();
    let own_line_length = field.patch.own[0].clone().count();
    let mut runs = Vec::new();
    let mut next_point = 0;
    for mut index in lines(piece) {
        while index[0] < piece[0].end {
            let run = match rows_of_copies.get(&index) {
                Some(&first_row) => {
                    PointRun { points: next_point..next_point + 1, origin: PointTable::Copied, first_row }
                }
                None => {
                    let first_row = field.patch.strides.row(index);
                    PointRun { points: next_point..next_point + own_line_length, origin: PointTable::Own, first_row }
                }
            };
            next_point = run.points.end;
            index[0] += run.points.len() as i64;
            runs.push(run);
        }
    }
    runs
}

fn point_data<'a>(runs: &'a [PointRun], own: &'a Quantity<'a>, copied: &'a Quantity<'a>) -> DataArray<'a> {
    let scalar = own.scalar();
    let width = own.width();
    let tuple_bytes = width * scalar.bytes();
    let fill = move |points: Range<usize>, tuples: &mut [u8]| {
        let first_run = runs.partition_point(|run| run.points.end <= points.start);
        for run in runs[first_run..].iter().take_while(|run| run.points.start < points.end) {
            let start = run.points.start.max(points.start);
            let end = run.points.end.min(points.end);
            let planes = match run.origin {
                PointTable::Own => &own.planes,
                PointTable::Copied => &copied.planes,
            };
            let tuples = &mut tuples[(start - points.start) * tuple_bytes..(end - points.start) * tuple_bytes];
            interleave(planes, run.first_row + (start - run.points.start), width, tuples);
        }
    };
    DataArray { group: ArrayGroup::PointData, name: &own.name, scalar, width, fill: Box::new(fill) }
}

/// A value for each of VTK's three axes, with `padding` for those that the grid lacks.
fn three_axes<const D: usize, T: Clone>(value_along: impl Fn(usize) -> T, padding: T) -> [T; 3] {
    [0, 1, 2].map(|axis| if axis < D { value_along(axis) } else { padding.clone() })
}

fn image_box<const D: usize>(mesh: &Mesh<D>, piece: &Extent<D>) -> ImageBox {
    let spacing = mesh.spacing();
    let direction = |row: usize, axis: usize| match row < D && axis < D {
        true => mesh.steps()[axis][row] / spacing[axis],
        false => f64::from(row == axis),
    };
    ImageBox {
        shape: three_axes::<D, _>(|axis| mesh.shape()[axis], 1),
        extent: three_axes::<D, _>(|axis| piece[axis].start as usize..piece[axis].end as usize, 0..1),
        origin: three_axes::<D, _>(|axis| mesh.position([0; D])[axis], 0.0),
        spacing: three_axes::<D, _>(|axis| spacing[axis], 1.0),
        direction: (!mesh.is_upright()).then(|| std::array::from_fn(|k| direction(k / 3, k % 3))),
    }
}

/// Lends this rank's piece.
///
/// Collective.
pub(in crate::io) fn with_image<const D: usize, T>(
    field: &mut Field<D>,
    properties: &ChosenProperties,
    take: impl FnOnce(&Piece<'_>) -> Result<T>,
) -> Result<T> {
    require!(D <= 3, "VTK has no images of rank {D}");
    let own = field.patch.own.clone();
    let shape = field.mesh.shape();
    let layer = if volume(&own) > 0 { 1 } else { 0 };
    let extent: Extent<D> =
        std::array::from_fn(|axis| own[axis].start..(own[axis].end + layer).min(shape[axis] as i64));

    let mask = properties.mask();
    let Copies { table: mut copies, indices: copied_indices } = field.fetch_around(OPERATION, &extent, mask)?;
    let on_host = field.table.read(Side::Host, mask).and_then(|()| copies.read(Side::Host, mask));
    field.context.comm.all_reduce(OPERATION, on_host)?;

    let runs = runs(field, &extent, copied_indices);
    let own_quantities = properties.quantities(&field.table);
    let copied_quantities = properties.quantities(&copies);
    let arrays = own_quantities.iter().zip(&copied_quantities).map(|(own, copied)| point_data(&runs, own, copied));
    let structure = Structure::ImageData(image_box(&field.mesh, &extent));
    take(&Piece { structure, points: volume(&extent), arrays: arrays.collect() })
}
