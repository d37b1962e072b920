//! Fills a pitched array and a view over a plain Rust array, copies both to the device, and walks them in three ways.
//!
//! A pitched array pads its rows to a multiple of some length, so that each starts at an aligned address. Copies and
//! kernels skip the padding. Each element starts as its own number, and each walk adds 1 to it and counts the elements
//! that then have the value that they should.

use corpuscle::cli::{self, Options, Report};
use corpuscle::{Array, Context, Error, ErrorKind, Layout, Result, Window, helper, kernel};
use serde_json::json;

#[derive(clap::Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

const SHAPE: [usize; 3] = [4, 6, 10];
const LEN: usize = SHAPE[0] * SHAPE[1] * SHAPE[2];
const HOST_PITCH: usize = 16;
const DEVICE_PITCH: usize = 32;
const WALKS: u32 = 3;

/// An element's number, with the last axis varying fastest.
#[helper]
fn number([i, j, k]: [i64; 3]) -> u32 {
    ((i * SHAPE[1] as i64 + j) * SHAPE[2] as i64 + k) as u32
}

/// The first walk gets each element with its number.
#[kernel]
fn flat_index(value: &mut u32, #[index] index: usize) -> usize {
    *value += 1;
    (*value == index as u32 + 1) as usize
}

/// The second walk gets each element with its index along each axis.
#[kernel]
fn nd_index(value: &mut u32, #[index] index: [i64; 3]) -> usize {
    *value += 1;
    (*value == number(index) + 2) as usize
}

/// In the third walk, the launch spreads the last axis over threads, and the kernel loops along the other two.
#[kernel(index)]
fn nested_loops(mut window: Window<u32, 3>) -> usize {
    let mut correct = 0;
    for i in window.start(0)..window.end(0) {
        for j in window.start(1)..window.end(1) {
            let index = [i, j, window.start(2)];
            window.set(index, window.get(index) + 1);
            correct += (window.get(index) == number(index) + 3) as usize;
        }
    }
    correct
}

fn ensure(is_true: bool, failure: &str) -> Result<()> {
    if is_true { Ok(()) } else { Err(Error::new(ErrorKind::Kernel, failure)) }
}

/// Copies an array to the device in this layout, walks it there, and returns the values that it has verified.
fn copy_and_walk(context: &Context, on_host: &Array<u32, 3, &mut [u32]>, layout: Layout<3>) -> Result<Vec<u32>> {
    let mut on_device = Array::new(context, layout)?;
    on_device.copy_from(on_host)?;
    let correct = [
        on_device.reduce_flat(flat_index())?,
        on_device.reduce(nd_index())?,
        on_device.reduce_along(&[0, 1], nested_loops())?,
    ];
    ensure(correct == [LEN; WALKS as usize], "a walk found wrong values")?;
    let values = on_device.to_vec()?;
    ensure(values.iter().copied().eq(WALKS..LEN as u32 + WALKS), "wrong values came back")?;
    Ok(values)
}

/// Prints what each kernel takes of a GPU. The other back ends list no kernels.
fn report_kernels(context: &Context, report: &mut Report) -> Result<()> {
    for kernel in context.kernels() {
        report.row(&json!({
            "walk": kernel.name,
            "registers": kernel.registers,
            "spilled_bytes": kernel.spilled_bytes,
            "block_size": kernel.block_size,
        }))?;
        ensure(kernel.spilled_bytes == 0, "a walk spills registers")?;
    }
    Ok(())
}

fn hash(values: &[u32]) -> u64 {
    const FNV_PRIME: u64 = 0x100_0000_01b3;
    values.iter().fold(0, |hash, &value| hash.wrapping_mul(FNV_PRIME) ^ u64::from(value))
}

fn copy_both(context: &Context, _: &Arguments, report: &mut Report) -> Result<()> {
    let dense_layout = Layout::new(SHAPE);
    let mut numbers: [u32; LEN] = std::array::from_fn(|number| number as u32);
    let dense = Array::over(&mut numbers[..], dense_layout)?;

    // The padding keeps a value that no walk expects.
    let pitched_layout = Layout::new(SHAPE).pitch_multiple(HOST_PITCH);
    let mut buffer = vec![u32::MAX; pitched_layout.storage_len()?];
    let mut pitched = Array::over(&mut buffer[..], pitched_layout)?;
    pitched.copy_from(&dense)?;

    let mut values = copy_and_walk(context, &pitched, pitched_layout.pitch_multiple(DEVICE_PITCH))?;
    values.extend(copy_and_walk(context, &dense, dense_layout)?);
    report_kernels(context, report)?;
    report.summary(&json!({
        "verified": values.len(),
        "backend": context.backend().to_string(),
        "state_hash": format!("{:016x}", hash(&values)),
    }))
}

fn main() -> std::process::ExitCode {
    cli::run(|arguments: &Arguments| &arguments.options, copy_both)
}
