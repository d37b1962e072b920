//! What panics in Rust is an error on every back end.

use crate::common::{Suite, assert_error};
use crate::host_cpp::{HostProgram, has_compiler};
use crate::named;
use corpuscle::{Context, ErrorKind, Result, Vector, helper, kernel};

const TABLE: [i32; 12] = [0; 12];

#[kernel(index)]
fn look_up(index: usize) -> i32 {
    TABLE[index]
}

#[kernel]
fn divide(value: &mut i32, #[index] index: usize, zero_at: usize) {
    *value = 100 / (index as i32 - zero_at as i32);
}

fn faults_are_errors_that_name_the_kernel(context: &Context) -> Result<()> {
    let looked_up = context.reduce(13, look_up());
    assert_error(looked_up, ErrorKind::Kernel, "`look_up`: index 12 is out of bounds for length 12");

    let mut values = Vector::zeros(context, 5000)?;
    let divided = values.for_each(divide(4321)).and_then(|()| context.wait());
    assert_error(divided, ErrorKind::Kernel, "`divide`: division by zero");
    assert_error(values.get(0), ErrorKind::Kernel, "invalid until it is overwritten");
    values.for_each(divide(5001))?;
    assert_eq!(values.get(4999)?, -50);
    Ok(())
}

/// The bounds of the first cases of `clamped`, as its faults show them.
const BAD_BOUNDS: [&str; 7] = ["9 and 1", "9 and 1", "9.5 and 1", "9.5 and 1", "NaN and 1", "1 and NaN", "NaN and NaN"];
/// The results of the cases that follow.
const GOOD_RESULTS: [u64; 3] = [3, 3, 1];

#[helper]
fn clamped(case: usize) -> u64 {
    match case {
        0 => 5.clamp(9, 1) as u64,
        1 => 5_u8.clamp(9, 1) as u64,
        2 => 5.0_f64.clamp(9.5, 1.0) as u64,
        3 => 5.0_f32.clamp(9.5, 1.0) as u64,
        4 => 5.0_f64.clamp(f64::NAN, 1.0) as u64,
        5 => 5.0_f64.clamp(1.0, f64::NAN) as u64,
        6 => 5.0_f32.clamp(f32::NAN, f32::NAN) as u64,
        // Equal bounds are in order, and the value itself may be NaN.
        7 => 5.clamp(3, 3) as u64,
        8 => 5.0_f64.clamp(3.0, 3.0) as u64,
        _ => f64::NAN.clamp(1.0, 9.0).is_nan() as u64,
    }
}

#[kernel(index)]
fn clamp_one(_: usize, case: usize) -> u64 {
    clamped(case)
}

#[kernel(index)]
fn clamp_each(case: usize) -> u64 {
    clamped(case)
}

fn clamp_needs_its_bounds_in_order(context: &Context) -> Result<()> {
    for (case, bounds) in BAD_BOUNDS.into_iter().enumerate() {
        let message = format!("`clamp_one`: the bounds of `clamp` are {bounds}, which are not in order");
        assert_error(context.reduce(1, clamp_one(case)), ErrorKind::Kernel, &message);
    }
    for (case, expected) in (BAD_BOUNDS.len()..).zip(GOOD_RESULTS) {
        assert_eq!(context.reduce(1, clamp_one(case))?, expected);
    }
    Ok(())
}

fn emitted_clamp_needs_its_bounds_in_order() {
    let program = HostProgram::compile(clamp_each());
    for case in 0..BAD_BOUNDS.len() {
        let outcome = program.run(case..case + 1);
        assert!(outcome.code == Some(1) && outcome.stderr.contains("the bounds of `clamp`"), "{case}: {outcome:?}");
    }
    for (case, expected) in (BAD_BOUNDS.len()..).zip(GOOD_RESULTS) {
        assert_eq!(program.run(case..case + 1).succeeds(), format!("{expected}\n"));
    }
}

pub fn add(suite: &mut Suite) {
    suite.local(named![faults_are_errors_that_name_the_kernel, clamp_needs_its_bounds_in_order]);
    suite.test("emitted_clamp_needs_its_bounds_in_order", has_compiler(), emitted_clamp_needs_its_bounds_in_order);
}
