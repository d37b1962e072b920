//! A dense grid as `ImageData`. Pieces must share the points between them, so each has a layer of its neighbours'.

use super::piece::{Array, Piece, interleave};
use super::{Dataset, OPERATION};
use crate::Result;
use crate::backend::Side;
use crate::error::require;
use crate::grid::{Extent, Field, lines, volume};
use crate::io::snapshot::Quantity;
use crate::io::writable::Choice;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

/// Points that follow one another both in the piece and in the grid or among the copies.
struct Run {
    end: usize,
    is_copy: bool,
    end_row: usize,
}

fn runs<const D: usize>(field: &Field<D>, outer: &Extent<D>, copied: Vec<[i64; D]>) -> Vec<Run> {
    let copies: HashMap<_, usize> = copied.into_iter().zip(0..).collect();
    let (own, mut runs) = (&field.block.own, Vec::<Run>::new());
    for mut index in lines(outer) {
        while index[0] < outer[0].end {
            let copy = copies.get(&index);
            let (row, count) =
                copy.map_or_else(|| (field.block.strides.row(index), own[0].clone().count()), |&row| (row, 1));
            runs.push(Run {
                end: runs.last().map_or(0, |run| run.end) + count,
                is_copy: copy.is_some(),
                end_row: row + count,
            });
            index[0] += count as i64;
        }
    }
    runs
}

fn array<'a>(runs: &'a [Run], own: &'a Quantity<'a>, copies: &'a Quantity<'a>) -> Array<'a> {
    let (scalar, width) = (own.planes[0].scalar, own.width());
    let fill = move |mut points: Range<usize>, mut tuples: &mut [u8]| {
        for run in &runs[runs.partition_point(|run| run.end <= points.start)..] {
            let count = points.end.min(run.end) - points.start;
            let Some(part) = tuples.split_off_mut(..count * width * scalar.bytes()).filter(|_| count > 0) else {
                break;
            };
            interleave(
                &if run.is_copy { copies } else { own }.planes,
                run.end_row - (run.end - points.start),
                width,
                part,
            );
            points.start += count;
        }
    };
    Array { group: "PointData", name: &own.name, scalar, width, fill: Box::new(fill) }
}

/// Collective.
pub(in crate::io) fn write_image<const D: usize>(
    field: &mut Field<D>,
    choice: &Choice,
    path: &Path,
) -> Result<Dataset> {
    require!(D <= 3, "VTK has no images of rank {D}");
    let (own, shape, has_points) = (field.block.own.clone(), field.mesh.shape(), volume(&field.block.own) > 0);
    let outer: Extent<D> =
        std::array::from_fn(|axis| own[axis].start..(own[axis].end + i64::from(has_points)).min(shape[axis] as i64));
    let (mut copies, copied) = field.fetch_around(OPERATION, &outer, choice.mask())?;
    let ready = field.table.read(Side::Host, choice.mask()).and(copies.read(Side::Host, choice.mask()));
    field.context.comm.agree(OPERATION, ready)?;
    let (runs, quantities) =
        (runs(field, &outer, copied), [choice.quantities(&field.table), choice.quantities(&copies)]);
    let three = |text: &dyn Fn(usize) -> String, padding: &str| {
        [0, 1, 2].map(|axis| if axis < D { text(axis) } else { padding.into() }).join(" ")
    };
    let extent = three(&|axis| format!("{} {}", outer[axis].start, outer[axis].end - 1), "0 0");
    let (origin, spacing) = (field.mesh.position([0; D]), field.mesh.spacing());
    let (origin, spacing) =
        (three(&|axis| format!("{:?}", origin[axis]), "0"), three(&|axis| format!("{:?}", spacing[axis]), "1"));
    let whole = [&three(&|axis| format!("0 {}", shape[axis] - 1), "0 0"), &extent];
    let piece = Piece {
        kind: "ImageData",
        extension: "vti",
        whole: whole.map(|extent| format!("WholeExtent=\"{extent}\" Origin=\"{origin}\" Spacing=\"{spacing}\"")),
        extent: format!("Extent=\"{extent}\""),
        counts: String::new(),
        points: volume(&outer),
        arrays: quantities[0].iter().zip(&quantities[1]).map(|(own, copies)| array(&runs, own, copies)).collect(),
    };
    Dataset::write(&field.context, path, &piece)
}
