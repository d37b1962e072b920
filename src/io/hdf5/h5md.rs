//! A frame of H5MD 1.1: each quantity is a group of its `value`, `step` and `time`, with the particles in the order of the ids.

use super::array::{Array, ArrayContent, Growth, buffer, check_name, fill_each};
use super::series::FrameArrays;
use super::{OrOurs, attributes};
use crate::comm::Message;
use crate::context::Context;
use crate::error::{Result, require};
use crate::io::disk::Excerpt;
use crate::io::lines::quoted;
use crate::io::ordered::splitters;
use crate::io::snapshot::Snapshot;
use crate::io::vtk::{self, DataArray};
use crate::io::writer::OPERATION;
use hdf5_metno::File;

/// MDAnalysis looks for this name.
const GROUP: &str = "particles/trajectory";
const TIMES: &str = "particles/trajectory/position/time";
const STEPS: &str = "particles/trajectory/position/step";
/// An attribute of the group with the name of each type. The format has no place of its own for them.
pub(super) const SPECIES_NAMES: &str = "species_names";
/// The quantities that the format has names for.
const STANDARD_NAMES: [(&str, &str); 5] =
    [("velocity", "velocity"), ("force", "force"), ("mass", "mass"), ("charge", "charge"), ("type", "species")];

/// For each row, its place among all in the order of their ids.
fn places_by_id(ids: &[u64]) -> Vec<usize> {
    let lowest = ids.iter().copied().min().unwrap_or(0);
    // They are distinct, and most often leave no gaps.
    if ids.iter().all(|&id| id - lowest < ids.len() as u64) {
        return ids.iter().map(|&id| (id - lowest) as usize).collect();
    }
    let mut sorted: Vec<_> = ids.iter().copied().zip(0..).collect();
    sorted.sort_unstable();
    let mut places = vec![0; ids.len()];
    for (place, (_, row)) in sorted.into_iter().enumerate() {
        places[row] = place;
    }
    places
}

fn scatter(tuples: &[u8], tuple_bytes: usize, places: &[usize], into: &mut [u8]) {
    // With the common sizes known to the compiler, a copy is not a call.
    match tuple_bytes {
        4 => scatter_tuples(tuples, 4, places, into),
        8 => scatter_tuples(tuples, 8, places, into),
        12 => scatter_tuples(tuples, 12, places, into),
        24 => scatter_tuples(tuples, 24, places, into),
        _ => scatter_tuples(tuples, tuple_bytes, places, into),
    }
}

#[inline(always)]
fn scatter_tuples(tuples: &[u8], tuple_bytes: usize, places: &[usize], into: &mut [u8]) {
    for (tuple, &place) in tuples.chunks_exact(tuple_bytes).zip(places) {
        into[place * tuple_bytes..][..tuple_bytes].copy_from_slice(tuple);
    }
}

fn sorted_copy(array: &DataArray<'_>, places: &[usize]) -> Result<Vec<u8>> {
    const ROWS_IN_CACHE: usize = 4096;
    let tuple_bytes = array.tuple_bytes();
    let mut sorted = buffer(places.len() * tuple_bytes)?;
    let mut tuples = Vec::new();
    for (first, places) in (0..).step_by(ROWS_IN_CACHE).zip(places.chunks(ROWS_IN_CACHE)) {
        tuples.resize(places.len() * tuple_bytes, 0);
        (array.fill)(first..first + places.len(), &mut tuples);
        scatter(&tuples, tuple_bytes, places, &mut sorted);
    }
    Ok(sorted)
}

fn ids_in(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().map(|&id| u64::from_ne_bytes(id)).collect()
}

/// The bytes of each array, of which the first has the ids, for this rank's stretch of all ids.
///
/// Collective.
fn own_stretch(context: &Context, snapshot: &Snapshot<'_>, arrays: &[DataArray<'_>]) -> Result<Vec<Vec<u8>>> {
    let places = places_by_id(&ids_in(snapshot.ids.planes[0].bytes)[..snapshot.len]);
    let copies = fill_each(context, &Vec::from_iter(arrays), |array| sorted_copy(array, &places));
    let copies = context.comm.fail_together(OPERATION, copies)?;
    if context.ranks() == 1 {
        return Ok(copies);
    }

    // A rank gets a message for each array from each sender.
    let ids = ids_in(&copies[0]);
    let ends = splitters(context, &ids)?.into_iter().map(|splitter| ids.partition_point(|&id| id < splitter));
    let mut messages = Vec::new();
    let mut start = 0;
    for (peer, end) in ends.chain([ids.len()]).enumerate() {
        for (array, copy) in arrays.iter().zip(&copies).filter(|_| start < end) {
            messages.push(Message { peer, bytes: copy[start * array.tuple_bytes()..end * array.tuple_bytes()].into() });
        }
        start = end;
    }
    drop(copies);
    let received = context.comm.relay(OPERATION, Ok(messages))?;
    let joined = |index| -> Vec<_> {
        received
            .iter()
            .skip(index)
            .step_by(arrays.len())
            .map(|message: &Message| &message.bytes[..])
            .collect::<Vec<_>>()
            .concat()
    };
    let places = places_by_id(&ids_in(&joined(0)));
    let sort = |(index, array): (usize, &DataArray<'_>)| {
        let mut sorted = buffer(places.len() * array.tuple_bytes())?;
        scatter(&joined(index), array.tuple_bytes(), &places, &mut sorted);
        Ok(sorted)
    };
    context.comm.fail_together(OPERATION, arrays.iter().enumerate().map(sort).collect())
}

/// The arrays of the particles under their names in the file, the ids first.
fn particle_arrays<'a>(snapshot: &'a Snapshot<'a>) -> Result<Vec<DataArray<'a>>> {
    let mut arrays = vec![vtk::point_data(&snapshot.ids), vtk::positions(snapshot)];
    arrays.extend(vtk::images(snapshot));
    for quantity in &snapshot.quantities {
        let is_it = |name| {
            snapshot.quantity(name, 1..=3).is_ok_and(|found| found.is_some_and(|found| found.name == quantity.name))
        };
        let name =
            STANDARD_NAMES.iter().find(|(ours, _)| is_it(ours)).map_or(quantity.name.as_str(), |(_, theirs)| theirs);
        check_name(name)?;
        let is_free = name != "box" && arrays.iter().all(|array| array.name != name);
        require!(is_free, "H5MD has its own {}: give the property another name", quoted(name));
        // The box and the positions always have three dimensions, and so must these.
        let is_flat_vector = quantity.width() == 2 && ["velocity", "force"].contains(&name);
        arrays.push(DataArray {
            name,
            ..vtk::padded_point_data(quantity, if is_flat_vector { 3 } else { quantity.width() })
        });
    }
    Ok(arrays)
}

fn describe(file: &File, elements: &[String], periodic: [bool; 3], species: &[String]) -> Result<()> {
    let group = |path: &str| file.group(path).or_else(|_| file.create_group(path)).ours();
    attributes::set_numbers(&*group("h5md")?, "version", &[1, 1])?;
    attributes::set_words(&*group("h5md/author")?, "name", &["unknown"])?;
    let creator = group("h5md/creator")?;
    attributes::set_words(&creator, "name", &["corpuscle"])?;
    attributes::set_words(&creator, "version", &[env!("CARGO_PKG_VERSION")])?;
    let the_box = group(&format!("{GROUP}/box"))?;
    attributes::set_number(&the_box, "dimension", 3)?;
    attributes::set_words(
        &the_box,
        "boundary",
        &periodic.map(|is_periodic| if is_periodic { "periodic" } else { "none" }),
    )?;
    if !species.is_empty() {
        attributes::set_names(&*group(GROUP)?, SPECIES_NAMES, species)?;
    }
    for element in elements.iter().filter(|element| *element != "position") {
        file.link_hard(STEPS, &format!("{GROUP}/{element}/step")).ours()?;
        file.link_hard(TIMES, &format!("{GROUP}/{element}/time")).ours()?;
    }
    Ok(())
}

/// Without a `step`, the frames are counted.
///
/// Collective.
pub(super) fn frame(snapshot: &Snapshot<'_>, time: f64, step: Option<u64>) -> Result<FrameArrays> {
    let context = snapshot.context;
    let rank = context.rank();
    let columns = particle_arrays(snapshot)?;
    let stretches = own_stretch(context, snapshot, &columns)?;
    let (rows_before, rows) = context.comm.scan(OPERATION, Ok(stretches[0].len() / size_of::<u64>()))?;
    require!(rows > 0, "H5MD cannot hold a frame without particles: write VTKHDF instead");

    let value_of = |element: &str| format!("{GROUP}/{element}/value");
    let edges = snapshot.domain.edges().map(|edge| edge.0);
    let mut arrays = vec![
        Array::of_reals(TIMES, &[], &[time], rank),
        step.map_or(Array::of_count(STEPS, |before| before.frames), |step| Array::of_integer(STEPS, step, rank)),
        Array::of_reals(&value_of("box/edges"), &[3, 3], edges.as_flattened(), rank),
        Array::of_reals(&value_of("box/offset"), &[3], &snapshot.domain.origin().0, rank),
    ];
    let mut elements = vec!["box/edges".to_owned(), "box/offset".to_owned()];
    for (column, bytes) in columns.iter().zip(stretches) {
        elements.push(column.name.into());
        arrays.push(Array {
            path: value_of(column.name),
            scalar: column.scalar,
            growth: Growth::Frames,
            shape: if column.width == 1 { vec![rows] } else { vec![rows, column.width] },
            content: ArrayContent::Bytes(vec![Excerpt { offset: (rows_before * column.tuple_bytes()) as u64, bytes }]),
        });
    }
    let periodic = snapshot.domain.periodic_axes();
    let species = snapshot.species.to_vec();
    let describe = Box::new(move |file: &File| describe(file, &elements, periodic, &species));
    Ok(FrameArrays { arrays, points: 0, times: TIMES, point_counts: None, counter: None, describe })
}
