//! Fills a pitched array and a view over a plain Rust array, copies both to the device, and walks them in three ways.

use corpuscle::cli::{self, Options};
use corpuscle::{Array, Context, Error, ErrorKind, Layout, Result, Window, helper, kernel};
use serde_json::json;

#[derive(clap::Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
}

const SHAPE: [usize; 3] = [4, 6, 10];
const LEN: usize = SHAPE[0] * SHAPE[1] * SHAPE[2];

#[helper]
fn number([i, j, k]: [i64; 3]) -> u32 {
    ((i * SHAPE[1] as i64 + j) * SHAPE[2] as i64 + k) as u32
}

// Each walk expects the element's number plus the walks before it, adds 1, and counts the elements that were right.

#[kernel]
fn flat_index(value: &mut u32, #[index] index: usize) -> usize {
    *value += 1;
    (*value == index as u32 + 1) as usize
}

#[kernel]
fn nd_index(value: &mut u32, #[index] index: [i64; 3]) -> usize {
    *value += 1;
    (*value == number(index) + 2) as usize
}

/// The launch spreads the last axis over threads, and the kernel loops along the other two.
#[kernel(index)]
fn nested_loops(mut window: Window<u32, 3>) -> usize {
    let mut right = 0;
    for i in window.start(0)..window.end(0) {
        for j in window.start(1)..window.end(1) {
            let index = [i, j, window.start(2)];
            window.set(index, window.get(index) + 1);
            right += (window.get(index) == number(index) + 3) as usize;
        }
    }
    right
}

fn ensure(holds: bool, failure: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(ErrorKind::Kernel, failure)) }
}

/// Returns the values that it has verified.
fn copy_and_walk(context: &Context, on_host: &Array<u32, 3, &mut [u32]>, layout: Layout<3>) -> Result<Vec<u32>> {
    let mut on_device = Array::new(context, layout)?;
    on_device.copy_from(on_host)?;
    let right = [
        on_device.reduce_flat(flat_index())?,
        on_device.reduce(nd_index())?,
        on_device.reduce_along(&[0, 1], nested_loops())?,
    ];
    ensure(right == [LEN; 3], "a walk found wrong values")?;
    let values = on_device.to_vec()?;
    ensure(values.iter().copied().eq(3..LEN as u32 + 3), "wrong values came back").map(|()| values)
}

fn main() -> std::process::ExitCode {
    cli::run(
        |arguments: &Arguments| &arguments.options,
        |context, _, report| {
            let (dense, pitched) = (Layout::new(SHAPE), Layout::new(SHAPE).pitch_multiple(16));
            let mut plain: [u32; LEN] = std::array::from_fn(|number| number as u32);
            let mut buffer = vec![u32::MAX; pitched.storage_len()?];
            let (view, mut padded) = (Array::over(&mut plain[..], dense)?, Array::over(&mut buffer[..], pitched)?);
            padded.copy_from(&view)?;
            let values =
                [copy_and_walk(context, &padded, pitched.pitch_multiple(32))?, copy_and_walk(context, &view, dense)?]
                    .concat();
            for kernel in context.kernels() {
                report.row(&json!({"walk": kernel.name, "registers": kernel.registers, "spilled_bytes": kernel.spilled_bytes, "block_size": kernel.block_size}))?;
                ensure(kernel.spilled_bytes == 0, "a walk spills registers")?;
            }
            let hash = values.iter().fold(0_u64, |hash, &value| hash.wrapping_mul(0x100_0000_01b3) ^ u64::from(value));
            report.summary(&json!({"verified": values.len(), "backend": context.backend().to_string(), "state_hash": format!("{hash:016x}")}))
        },
    )
}
