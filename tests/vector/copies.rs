//! What moves between host and device, and when.

use crate::common::{Suite, assert_error};
use crate::named;
use corpuscle::{Aggregate, All, Backend, Context, ErrorKind, Result, Side, Vector, kernel};

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub scalar: f32,
    pub vector: [f32; 3],
    pub tensor: [[f32; 3]; 3],
}

pub fn point(number: usize) -> Point {
    let scalar = number as f32;
    let three = |from: f32| [from, from + 0.25, from + 0.5];
    Point { scalar, vector: three(scalar + 1e3), tensor: [2e3, 3e3, 4e3].map(|from| three(scalar + from)) }
}

pub fn points(context: &Context, numbers: std::ops::Range<usize>) -> Vector<Point> {
    let mut points = Vector::new(context);
    points.extend(numbers.map(point));
    points
}

/// The bytes that have been copied to each side.
#[derive(Debug, PartialEq)]
struct Traffic {
    to_device: u64,
    to_host: u64,
}

fn traffic(context: &Context) -> Traffic {
    let usage = context.usage();
    Traffic { to_device: usage.bytes_to_device, to_host: usage.bytes_to_host }
}

#[kernel]
pub fn increment(point: &mut Point) {
    point.scalar += 1.0;
}

fn an_append_stays_on_the_device(context: &Context) -> Result<()> {
    let mut first = points(context, 0..100);
    let mut second = points(context, 100..200);
    let two = (Point::SCALAR, Point::VECTOR);
    first.host_to_device(two, ..)?;
    second.host_to_device(two, ..)?;
    let before = traffic(context);
    first.append(&second, two, two)?;
    assert_eq!(traffic(context), before);
    first.device_to_host(two, ..)?;
    let expected = (0..200).map(|k| if k < 100 { point(k) } else { Point { tensor: [[0.0; 3]; 3], ..point(k) } });
    assert_eq!(first.to_vec()?, expected.collect::<Vec<_>>());
    Ok(())
}

fn an_append_maps_handles(context: &Context) -> Result<()> {
    #[derive(Aggregate, Debug, PartialEq)]
    struct Arrow {
        tip: [f32; 3],
        is_drawn: bool,
        width: f32,
    }
    let source = points(context, 5..7);
    let mut arrows = Vector::new(context);
    arrows.append(&source, (Point::SCALAR, Point::VECTOR), (Arrow::WIDTH, Arrow::TIP))?;
    arrows.append_on_host(&source.to_detached()?, Point::VECTOR, Arrow::TIP)?;
    let arrow = |k, width| Arrow { tip: point(k).vector, is_drawn: false, width };
    assert_eq!(arrows.to_vec()?, [arrow(5, 5.0), arrow(6, 6.0), arrow(5, 0.0), arrow(6, 0.0)]);
    Ok(())
}

fn the_three_kinds_convert(context: &Context) -> Result<()> {
    let structs: Vec<(i32, i32, f64)> = (0..3000).map(|k| (k, -3 * k, f64::from(k).sqrt())).collect();
    let on_host = Vector::from(structs.clone());
    let mut moved = on_host.to_context(context)?;
    let uploaded = Vector::from_slice(context, &structs)?;
    assert!(uploaded.is_current(Side::Device, All) && !moved.is_current(Side::Device, All));
    moved.host_to_device(All, ..)?;
    moved.device_to_host_overwrite(All, ..)?;
    assert!(moved == on_host && uploaded == on_host && uploaded.to_detached()? == on_host);
    assert!(Vec::try_from(&uploaded)? == structs && moved.to_vec()? == structs);
    Ok(())
}

fn an_upload_takes_several_stages(context: &Context) -> Result<()> {
    let structs: Vec<(u8, [f64; 40], u16)> = (0..60_000).map(|k| (k as u8, [f64::from(k); 40], k as u16)).collect();
    let mut vector = Vector::from_slice(context, &structs[..10])?;
    vector.upload(&structs)?;
    assert!(vector.to_vec()? == structs);
    vector.upload(&structs[7..9])?;
    assert_eq!(vector.to_vec()?, structs[7..9]);
    Ok(())
}

fn a_range_moves_its_bytes_only(context: &Context) -> Result<()> {
    type Upload = fn(&mut Vector<Point>, std::ops::Range<usize>) -> Result<()>;
    let forms: [Upload; 3] = [
        |points, range| points.host_to_device(All, range),
        |points, range| points.host_to_device_numa(All, range),
        |points, range| points.host_to_device_async(All, range, || Ok(())),
    ];
    for upload in forms {
        let mut three = points(context, 1..4);
        upload(&mut three, 0..3)?;
        three.update(..2, |_, point| *point = Point::zero())?;
        let before = traffic(context);
        upload(&mut three, 2..3)?;
        assert_eq!(traffic(context), Traffic { to_device: before.to_device + size_of::<Point>() as u64, ..before });
        assert_error(
            three.device_to_host(Point::VECTOR, ..),
            ErrorKind::Stale,
            "`vector` is newer on the host in 0..2",
        );
        three.device_to_host_overwrite(All, ..)?;
        assert_eq!(three.to_vec()?, [1, 2, 3].map(point));
    }
    Ok(())
}

fn overlapping_ranges_come_back_whole(context: &Context) -> Result<()> {
    let mut pairs = Vector::<([f32; 3], [[f32; 3]; 3])>::zeros(context, 100)?;
    let pair = |k| (point(k).vector, point(k).tensor);
    pairs.update(..=60, |k, element| *element = pair(k))?;
    pairs.host_to_device(All, ..=60)?;
    pairs.update(40.., |k, element| *element = pair(k))?;
    pairs.host_to_device(All, 40..)?;
    if context.backend() != Backend::Cpu {
        pairs.update(.., |_, element| *element = Aggregate::zero())?;
    }
    pairs.device_to_host_overwrite(All, ..)?;
    assert!(pairs.iter()?.eq((0..100).map(pair)));
    Ok(())
}

fn a_clone_has_both_copies(context: &Context) -> Result<()> {
    let mut original = points(context, 0..10);
    original.host_to_device(All, ..)?;
    original.update(.., |k, element| *element = point(k + 50))?;
    let mut clone = original.clone();
    assert!(clone.iter()?.eq((50..60).map(point)));
    clone.device_to_host_overwrite(All, ..)?;
    assert!(clone.iter()?.eq((0..10).map(point)) && original.iter()?.eq((50..60).map(point)));
    Ok(())
}

fn a_copy_that_was_never_written_is_zero(context: &Context) -> Result<()> {
    let mut pushed = points(context, 1..4);
    pushed.device_to_host_overwrite(All, 1..)?;
    assert_eq!(pushed.to_vec()?, [point(1), Point::zero(), Point::zero()]);
    pushed.append(&points(context, 7..9), All, All)?;
    pushed.host_to_device_overwrite(All, 4..)?;
    assert_eq!(pushed.to_vec()?[3..], [point(7), Point::zero()]);
    Ok(())
}

fn kernels_move_what_they_need(context: &Context) -> Result<()> {
    let mut hundred = points(context, 0..100);
    hundred.for_each(increment())?;
    assert_eq!(traffic(context), Traffic { to_device: 400, to_host: 0 });
    assert!(!hundred.is_current(Side::Host, Point::SCALAR) && hundred.is_current(Side::Host, Point::TENSOR));
    assert_error(hundred.host_to_device(All, 5..6), ErrorKind::Stale, "`scalar` is newer on the device");
    hundred.set(7, point(0))?;
    hundred.for_each(increment())?;
    assert_eq!(traffic(context), Traffic { to_device: 404, to_host: 400 });
    assert_eq!(hundred.column(Point::SCALAR)?[6..9], [8.0, 1.0, 10.0]);
    Ok(())
}

fn a_transfer_overlaps_with_kernels(context: &Context) -> Result<()> {
    let mut busy = points(context, 0..50_000);
    let mut moving = points(context, 0..50_000);
    moving.host_to_device_async(All, .., || busy.for_each(increment()))?;
    moving.for_each(increment())?;
    let answer = moving.device_to_host_async(All, .., || busy.for_each(increment()).map(|()| 42))?;
    assert!(answer == 42 && moving.is_current(Side::Host, All));
    assert_eq!(moving.get(49_999)?.scalar, 50_000.0);
    assert_eq!(busy.get(49_999)?.scalar, 50_001.0);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        an_append_stays_on_the_device,
        an_append_maps_handles,
        the_three_kinds_convert,
        an_upload_takes_several_stages,
        overlapping_ranges_come_back_whole,
        a_transfer_overlaps_with_kernels,
    ]);
    let diverging = named![
        a_range_moves_its_bytes_only,
        a_clone_has_both_copies,
        a_copy_that_was_never_written_is_zero,
        kernels_move_what_they_need
    ];
    suite.on(&[Backend::Mirror, Backend::Cuda], true, diverging);
}
