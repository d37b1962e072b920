//! `#[unsafe_cuda]` on a user's `unsafe fn`. refused.txt has the places where it must not compile.

use crate::common::Suite;
use crate::host_cpp::{HostProgram, has_compiler};
use crate::named;
use corpuscle::{Backend, Context, Result, helper, kernel};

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

pub fn add(suite: &mut Suite) {
    suite.local(named![each_side_runs_its_own_body]);
    suite.test("the_emitted_code_has_the_given_body", has_compiler(), the_emitted_code_has_the_given_body);
}
