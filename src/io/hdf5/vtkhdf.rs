//! A frame of VTKHDF 2: points with a vertex each, or an image.

use super::array::{Array, ArrayContent, Growth, buffer, check_name, fill_each};
use super::series::FrameArrays;
use super::{OrOurs, attributes};
use crate::context::Context;
use crate::error::Result;
use crate::io::disk::Excerpt;
use crate::io::vtk::{ArrayGroup, DataArray, ImageBox, Piece, Structure};
use crate::io::writer::OPERATION;
use crate::kernel::scalar::Scalar;
use hdf5_metno::{File, Group};
use std::ops::Range;

const STEPS: &str = "VTKHDF/Steps";
const TIMES: &str = "VTKHDF/Steps/Values";
const POINT_COUNTS: &str = "VTKHDF/NumberOfPoints";
/// VTK's number for a cell of one point.
const VERTEX: u8 = 1;

fn describe(file: &File, data_type: &str) -> Result<Group> {
    let root = file.group("VTKHDF").ours()?;
    attributes::set_numbers(&root, "Version", &[2_i64, 2])?;
    attributes::set_words(&root, "Type", &[data_type])?;
    Ok(root)
}

/// The tuples of some points, which are to start at the point `first` of the frame.
fn excerpt(array: &DataArray<'_>, points: Range<usize>, first: usize) -> Result<Excerpt> {
    let mut bytes = buffer(points.len() * array.tuple_bytes())?;
    if !points.is_empty() {
        (array.fill)(points, &mut bytes);
    }
    Ok(Excerpt { offset: (first * array.tuple_bytes()) as u64, bytes })
}

/// The array of a property, with `own` as this rank's part. `axes` come between the first and that of the components.
fn property(array: &DataArray<'_>, growth: Growth, axes: &[usize], own: Vec<Excerpt>) -> Result<Array> {
    check_name(array.name)?;
    let path = match array.group {
        ArrayGroup::Points => "VTKHDF/Points".into(),
        _ => format!("VTKHDF/PointData/{}", array.name),
    };
    let shape = axes.iter().copied().chain((array.width > 1).then_some(array.width)).collect();
    Ok(Array { path, scalar: array.scalar, growth, shape, content: ArrayContent::Bytes(own) })
}

/// The ranks' points follow one another, as one part. This rank's are `own` among `total`.
fn points(context: &Context, piece: &Piece<'_>, own: Range<usize>, total: usize) -> Result<Vec<Array>> {
    let rank = context.rank();
    let mut arrays = vec![
        Array::of_count("VTKHDF/Steps/PartOffsets", |before| before.frames),
        Array::of_integer("VTKHDF/Steps/NumberOfParts", 1, rank),
    ];
    for path in [POINT_COUNTS, "VTKHDF/NumberOfCells", "VTKHDF/NumberOfConnectivityIds"] {
        arrays.push(Array::of_integer(path, total as u64, rank));
    }
    let start_of = |name: &str| Array::of_count(&format!("{STEPS}/{name}"), |before| before.points);
    arrays.extend(["PointOffsets", "CellOffsets", "ConnectivityIdOffsets"].map(start_of));
    let of_points: Vec<_> = piece.arrays.iter().filter(|array| array.group != ArrayGroup::Verts).collect();
    let excerpts = fill_each(context, &of_points, |array| excerpt(array, 0..own.len(), own.start))?;
    for (array, excerpt) in of_points.into_iter().zip(excerpts) {
        arrays.push(property(array, Growth::Points, &[], vec![excerpt])?);
        if array.group == ArrayGroup::PointData {
            arrays.push(start_of(&format!("PointDataOffsets/{}", array.name)));
        }
    }

    // Vertex `n` is the point `n`, and has the offsets `n` and `n + 1`.
    let of_cells = |name: &str, scalar: Scalar, growth, first: usize, bytes| {
        let content = ArrayContent::Bytes(vec![Excerpt { offset: (first * scalar.bytes()) as u64, bytes }]);
        Array { path: format!("VTKHDF/{name}"), scalar, growth, shape: Vec::new(), content }
    };
    let counting = |numbers: Range<usize>| -> Result<Vec<u8>> {
        let mut bytes = buffer(numbers.len() * size_of::<u64>())?;
        bytes.as_chunks_mut().0.iter_mut().zip(numbers).for_each(|(place, n)| *place = (n as u64).to_ne_bytes());
        Ok(bytes)
    };
    let offsets = if rank == 0 { 0 } else { own.start + 1 }..own.end + 1;
    arrays.push(of_cells("Offsets", Scalar::I64, Growth::PointsAndEnds, offsets.start, counting(offsets)?));
    arrays.push(of_cells("Connectivity", Scalar::I64, Growth::Points, own.start, counting(own.clone())?));
    arrays.push(of_cells("Types", Scalar::U8, Growth::Points, own.start, vec![VERTEX; own.len()]));
    Ok(arrays)
}

/// The pieces overlap by a layer, in which they have the same values.
fn image(context: &Context, piece: &Piece<'_>, image: &ImageBox) -> Result<Vec<Array>> {
    let [nx, ny, nz] = image.shape;
    let [xs, ys, zs] = image.extent.clone();
    // Each run is the first point in the frame of some lines that follow one another there, and their points in the piece.
    let mut runs = Vec::<(usize, Range<usize>)>::new();
    for (line, (z, y)) in zs.flat_map(|z| ys.clone().map(move |y| (z, y))).enumerate().filter(|_| piece.points > 0) {
        let first = (z * ny + y) * nx + xs.start;
        match runs.last_mut() {
            Some((start, points)) if *start + points.len() == first => points.end += xs.len(),
            _ => runs.push((first, line * xs.len()..(line + 1) * xs.len())),
        }
    }
    // VTK wants no axis for a direction in which the image is flat.
    let mut axes = vec![nz, ny, nx];
    axes.retain(|&points| points > 1);
    axes.resize(axes.len().max(1), 1);
    let array_of = |array: &DataArray<'_>| {
        let own = runs.iter().map(|(first, points)| excerpt(array, points.clone(), *first)).collect::<Result<_>>()?;
        property(array, Growth::Frames, &axes, own)
    };
    fill_each(context, &Vec::from_iter(&piece.arrays), array_of)
}

fn describe_image(file: &File, image: &ImageBox) -> Result<()> {
    let root = describe(file, "ImageData")?;
    attributes::set_numbers(&root, "WholeExtent", image.shape.map(|points| [0, points as i64 - 1]).as_flattened())?;
    attributes::set_numbers(&root, "Origin", &image.origin)?;
    attributes::set_numbers(&root, "Spacing", &image.spacing)?;
    attributes::set_numbers(
        &root,
        "Direction",
        &image.direction.unwrap_or([1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]),
    )
}

/// Collective.
pub(super) fn frame(context: &Context, piece: &Piece<'_>, time: f64) -> Result<FrameArrays> {
    let mut frame = FrameArrays {
        arrays: vec![Array::of_reals(TIMES, &[], &[time], context.rank())],
        points: 0,
        times: TIMES,
        point_counts: None,
        counter: Some(STEPS),
        describe: Box::new(|file| describe(file, "UnstructuredGrid").map(drop)),
    };
    let arrays = match &piece.structure {
        Structure::PolyData => {
            let (before, total) = context.comm.scan(OPERATION, Ok(piece.points))?;
            frame.points = total;
            frame.point_counts = Some(POINT_COUNTS);
            points(context, piece, before..before + piece.points, total)
        }
        Structure::ImageData(place) => {
            let whole = place.clone();
            frame.describe = Box::new(move |file| describe_image(file, &whole));
            image(context, piece, place)
        }
    };
    frame.arrays.extend(context.comm.fail_together(OPERATION, arrays)?);
    Ok(frame)
}
