//! Copies of a vector, against bare ones of as many bytes.

use super::Bench;
use super::bare::{self, checked};
use corpuscle::{Aggregate, All, Result, Vec3, Vector};
use cudarc::driver::{DevicePtr, result};

#[derive(Aggregate, Clone, Copy)]
struct Body {
    x: Vec3,
    v: Vec3,
    mass: f64,
    id: u64,
}

const BYTES: usize = 512 << 20;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let (context, stream) = (bench.context, bare::stream(bench.context)?);
    let bodies: Vec<_> =
        (0..BYTES / size_of::<Body>()).map(|id| Body { mass: id as f64, id: id as u64, ..Body::zero() }).collect();
    let (mut vector, mut longer) = (Vector::from_slice(context, &bodies)?, Vector::<Body>::new(context));
    // SAFETY: the memory is filled before it is read.
    let mut pinned = checked(unsafe { stream.context().alloc_pinned_with_flags::<u8>(BYTES, 0) })?;
    let host = checked(pinned.as_mut_slice())?;
    host.fill(1);
    let buffers = [checked(stream.alloc_zeros::<u8>(BYTES))?, checked(stream.alloc_zeros::<u8>(BYTES))?];
    let ([first, second], raw) = (buffers.each_ref().map(|buffer| buffer.device_ptr(&stream).0), stream.cu_stream());
    let finish = |started| checked(started).and(checked(stream.synchronize()));
    let rate = |seconds: f64| BYTES as f64 / seconds / 1e9;

    // SAFETY: in each bare copy, both ends have `BYTES`, and `finish` waits for it.
    let mut bare_upload = || finish(unsafe { result::memcpy_htod_async(first, &*host, raw) });
    vector.device_to_host(All, ..)?;
    let [up, bare] = bench.race([&mut || vector.host_to_device(All, ..), &mut bare_upload])?;
    bench.row("512 MiB to the device, GB/s", rate(up), ("bare pinned copy", Some(rate(bare))), 0.95)?;
    let [transposed, bare] = bench.race([&mut || vector.upload(&bodies), &mut bare_upload])?;
    bench.row(
        "512 MiB of structs to the device, GB/s",
        rate(transposed),
        ("bare pinned copy", Some(rate(bare))),
        0.8,
    )?;

    // SAFETY: as above.
    let mut bare_download = || finish(unsafe { result::memcpy_dtoh_async(host, first, raw) });
    let [down, bare] = bench.race([&mut || vector.device_to_host(All, ..), &mut bare_download])?;
    bench.row("512 MiB to the host, GB/s", rate(down), ("bare pinned copy", Some(rate(bare))), 0.95)?;

    let mut append = || {
        longer.clear();
        longer.append(&vector, All, All)
    };
    // SAFETY: as above.
    let [appended, bare] =
        bench.race([&mut append, &mut || finish(unsafe { result::memcpy_dtod_async(second, first, BYTES, raw) })])?;
    bench.row(
        "512 MiB appended on the device, GB/s",
        2.0 * rate(appended),
        ("bare device copy", Some(2.0 * rate(bare))),
        0.9,
    )
}
