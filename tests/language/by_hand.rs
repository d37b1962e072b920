//! `#[unsafe_cuda]` on a user's `unsafe fn`, and a whole kernel in CUDA C++. refused.txt has the places where the
//! attribute must not compile.

use crate::common::{Suite, assert_error};
use crate::host_cpp::{HostProgram, has_compiler};
use crate::named;
use corpuscle::{All, Backend, Context, ErrorKind, Result, Vector, helper, kernel};

/// The two bodies differ, so that the result shows which one ran. The Rust is not in the kernel language.
///
/// # Safety
/// Any value will do.
#[helper]
#[unsafe_cuda("return value + 2;")]
unsafe fn side(value: u64) -> u64 {
    [value, 1].iter().sum()
}

#[kernel(index)]
fn ask_side(_: usize) -> u64 {
    // SAFETY: `side` takes any value.
    unsafe { side(10) }
}

fn each_side_runs_its_own_body(context: &Context) -> Result<()> {
    let expected = if context.backend() == Backend::Cuda { 12 } else { 11 };
    assert_eq!(context.reduce(1, ask_side())?, expected);
    Ok(())
}

fn the_emitted_code_has_the_given_body() {
    assert_eq!(HostProgram::compile(ask_side()).run(0..1).succeeds(), "12\n");
}

const REVERSE: &str = r#"
extern "C" __global__ void reverse(View<1> numbers, u64 per_block) {
    extern __shared__ u32 tile[];
    u64 first = blockIdx.x * per_block;
    for (u64 k = threadIdx.x; k < per_block; k += blockDim.x) tile[k] = numbers.at<u32>(0, first + k);
    __syncthreads();
    for (u64 k = threadIdx.x; k < per_block; k += blockDim.x)
        numbers.at<u32>(0, first + k) = tile[per_block - 1 - k] + blockDim.x;
}"#;

fn blocks_have_their_threads_and_shared_memory(context: &Context) -> Result<()> {
    // This is more than a block gets without asking.
    const PER_BLOCK: usize = 15_000;
    let values: Vec<u32> = (0..3 * PER_BLOCK as u32).collect();
    let mut numbers = Vector::from_slice(context, &values)?;
    let view = numbers.to_kernel_mut(All)?;
    // SAFETY: the blocks cover the view, and no launch that starts has fewer bytes than its tile takes.
    let launch = |threads, bytes| unsafe {
        context.launch_cuda_blocks(REVERSE, "reverse", 3, threads, bytes, &[&*view, &PER_BLOCK])
    };
    if context.backend() != Backend::Cuda {
        assert_error(launch(200, 4 * PER_BLOCK), ErrorKind::Device, "needs the cuda back end");
        return Ok(());
    }
    assert_error(launch(0, 4 * PER_BLOCK), ErrorKind::Input, "cannot have 0 threads in a block");
    assert_error(launch(1025, 4 * PER_BLOCK), ErrorKind::Input, "cannot have 1025 threads in a block");
    assert_error(launch(200, 1 << 32), ErrorKind::Input, "bytes of shared memory");
    launch(200, 4 * PER_BLOCK)?;
    let reversed = values.chunks(PER_BLOCK).flat_map(|block| block.iter().rev());
    assert!(numbers.iter()?.eq(reversed.map(|value| value + 200)));
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![each_side_runs_its_own_body, blocks_have_their_threads_and_shared_memory]);
    suite.test("the_emitted_code_has_the_given_body", has_compiler(), the_emitted_code_has_the_given_body);
}
