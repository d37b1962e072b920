//! Copies of a vector, against bare ones of as many bytes.

use super::Bench;
use super::bare_cuda::BareCopies;
use super::table::Baseline;
use super::timing::gb_per_second;
use corpuscle::{Aggregate, All, Result, Vec3, Vector};

#[derive(Aggregate, Clone, Copy)]
struct Body {
    x: Vec3,
    v: Vec3,
    mass: f64,
    id: u64,
}

const BYTES: usize = 512 << 20;

/// Prints a copy between the host and the device, from the seconds that it and the bare one took.
fn print_pinned(bench: &mut Bench<'_>, case: &str, [ours, bare]: [f64; 2], target: f64) -> Result<()> {
    let baseline = Baseline { name: "bare pinned copy", rate: Some(gb_per_second(BYTES, bare)), target };
    bench.print_rate(case, gb_per_second(BYTES, ours), baseline)
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let body = |id: usize| Body { mass: id as f64, id: id as u64, ..Body::zero() };
    let bodies: Vec<_> = (0..BYTES / size_of::<Body>()).map(body).collect();
    let mut vector = Vector::from_slice(bench.context, &bodies)?;
    let mut bare = BareCopies::new(bench.context, BYTES)?;

    // This gives the vector its copy on the host.
    vector.device_to_host(All, ..)?;
    let seconds = bench.time_in_turns([&mut || vector.host_to_device(All, ..), &mut || bare.host_to_device()])?;
    print_pinned(bench, "512 MiB to the device, GB/s", seconds, 0.95)?;

    let seconds = bench.time_in_turns([&mut || vector.upload(&bodies), &mut || bare.host_to_device()])?;
    print_pinned(bench, "512 MiB of structs to the device, GB/s", seconds, 0.8)?;

    let seconds = bench.time_in_turns([&mut || vector.device_to_host(All, ..), &mut || bare.device_to_host()])?;
    print_pinned(bench, "512 MiB to the host, GB/s", seconds, 0.95)?;

    append_on_device(bench, &vector, &mut bare)
}

fn append_on_device(bench: &mut Bench<'_>, vector: &Vector<Body>, bare: &mut BareCopies) -> Result<()> {
    let mut longer = Vector::<Body>::new(bench.context);
    let mut append = || {
        longer.clear();
        longer.append(vector, All, All)
    };
    let seconds = bench.time_in_turns([&mut append, &mut || bare.within_device()])?;
    // Each byte is read and written.
    let [ours, theirs] = seconds.map(|seconds| gb_per_second(2 * BYTES, seconds));
    let baseline = Baseline { name: "bare device copy", rate: Some(theirs), target: 0.9 };
    bench.print_rate("512 MiB appended on the device, GB/s", ours, baseline)
}
