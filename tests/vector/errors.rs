//! Mistakes leave a vector as it was.

use super::copies::{Point, increment, point, points};
use crate::common::{BACKENDS, Suite, assert_error, can_run};
use crate::named;
use corpuscle::ErrorKind::{Input, OutOfMemory};
use corpuscle::{All, Backend, Config, Context, List, Merge, Result, Side, Vector};

/// Ten points, of which one property is newer on each side.
fn divided(context: &Context) -> Result<Vector<Point>> {
    let mut ten = points(context, 0..10);
    ten.for_each(increment())?;
    Ok(ten)
}

fn assert_intact(ten: &Vector<Point>) -> Result<()> {
    assert!(ten.iter()?.eq((0..10).map(|k| Point { scalar: k as f32 + 1.0, ..point(k) })));
    Ok(())
}

fn mistakes_are_named(context: &Context) -> Result<()> {
    let mut ten = divided(context)?;
    let two = points(context, 0..2);
    assert_error(ten.host_to_device(All, 5..=10), Input, "the range 5..11 is out of bounds for length 10");
    assert_error(ten.device_to_host_overwrite(All, ..=usize::MAX), Input, "out of bounds");
    assert_error(ten.update(11.., |_, _| ()), Input, "out of bounds");
    assert_error(ten.insert(11, point(0)), Input, "index 11");
    assert_error(ten.remove(10), Input, "index 10");
    assert_error(ten.swap_remove(10), Input, "index 10");
    assert_error(ten.component(Point::TENSOR, 9), Input, "property `tensor` has 9");
    let own = (Point::SCALAR, Point::VECTOR);
    let swapped = (Point::SCALAR, Point::TENSOR);
    assert_error(ten.append(&two, swapped, own), Input, "property `vector` has another type than `tensor`");
    assert_error(ten.append_on_host(&two, All, own), Input, "2 properties cannot take the values of 3");
    assert_error(ten.append(&two.to_detached()?, All, All), Input, "another context");
    assert_error(ten.merge_on_host(Merge::Add, &two, All, All, 9), Input, "2 elements from 9 on are out of bounds");
    let outside = Vector::from_slice(context, &[3, 10])?;
    let short = Vector::from_slice(context, &[3])?;
    assert_error(ten.merge_on_host(Merge::Add, &two, All, All, &outside), Input, "entry 1 of the index list is 10");
    assert_error(ten.merge(Merge::Add, &two, All, All, &outside), Input, "entry 1 of the index list is 10");
    assert_error(ten.scatter(&short, &two), Input, "1 entries for 2 elements");
    assert_error(ten.gather(&outside), Input, "entry 1 of the index list is 10");
    assert_error(ten.for_each_at(&Vector::from_slice(context, &[4, 2, 4])?, increment()), Input, "has 4 twice");
    for len in [1 << 42, usize::MAX] {
        assert_error(ten.resize(len), OutOfMemory, "memory");
        assert_error(ten.reserve(len), OutOfMemory, "memory");
    }
    let mut lists = Vector::<List<u8>>::zeros(context, 1)?;
    assert_error(lists.merge_on_host(Merge::Add, &lists.clone(), All, All, 0), Input, "can only be replaced");
    assert_intact(&ten)
}

fn memory_runs_out(backend: Backend, side: Side) -> Result<()> {
    let context = Config::new().backend(backend).memory_limit(side, 100_000).local()?;
    let mut ten = divided(&context)?;
    let many: Vector<_> = (0..2000).map(point).collect();
    let bytes_before = context.usage().device_bytes;
    let cause = if side == Side::Host { "out of host memory" } else { "out of device memory" };
    assert_error(ten.resize(2000), OutOfMemory, cause);
    assert_error(ten.append_on_host(&many, All, All), OutOfMemory, cause);
    assert_error(ten.upload(&many.to_vec()?), OutOfMemory, cause);
    assert_error(ten.extend_from_slice(&many.to_vec()?), OutOfMemory, cause);
    assert_eq!(context.usage().device_bytes, bytes_before);
    assert_intact(&ten)
}

pub fn add(suite: &mut Suite) {
    suite.local(named![mistakes_are_named]);
    for backend in BACKENDS {
        for side in [Side::Device, Side::Host] {
            // On `cpu`, all memory counts as the device's.
            if backend != Backend::Cpu || side == Side::Device {
                let test = move || memory_runs_out(backend, side).unwrap();
                suite.test(format!("memory_runs_out::{side:?}::{backend}"), can_run(backend, 1), test);
            }
        }
    }
}
