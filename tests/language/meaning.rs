//! Compares every construct with plain Rust: on each back end, and as the emitted C++ on the host.

use crate::common::{Outcome, Suite, assert_close, assert_error, has_nvrtc, is_installed};
use crate::constructs::{PLAIN, translated};
use crate::named;
use corpuscle::{Backend, Context, ErrorKind, Result, Vector, helper, kernel};
use std::process::Command;

const INTEGERS: [i32; 12] = [0, 1, -1, 2, 7, -7, 31, 33, 300, 65_537, i32::MAX, i32::MIN];
const REALS: [f64; 12] = [0.0, -0.0, 0.1, -2.5, 3.5, 255.9, -3e9, 2e19, 1e-310, 1e300, f64::NEG_INFINITY, f64::NAN];
const INPUTS: usize = 144;
const COUNT: usize = PLAIN.len() * INPUTS;

#[helper]
fn inputs(index: usize) -> (i32, i32, f64, f64) {
    let (first, second) = (index % 12, index / 12 % 12);
    (INTEGERS[first], INTEGERS[second], REALS[first], REALS[second])
}

#[helper]
fn result(index: usize) -> u64 {
    let (a, b, x, y) = inputs(index);
    translated(index / INPUTS, a, b, x, y)
}

#[kernel]
fn store_result(slot: &mut u64, #[index] index: usize) {
    *slot = result(index);
}

#[kernel(index)]
fn return_result(index: usize) -> u64 {
    result(index)
}

fn compare(results: Vec<u64>) {
    assert_eq!(results.len(), COUNT);
    for (index, found) in results.into_iter().enumerate() {
        let ((name, plain), (a, b, x, y)) = (PLAIN[index / INPUTS], inputs(index));
        assert_eq!(found, plain(a, b, x, y), "{name} of {a}, {b}, {x:?}, {y:?}");
    }
}

fn constructs_mean_what_rust_does(context: &Context) -> Result<()> {
    let mut results = Vector::new(context);
    results.resize(COUNT)?;
    results.for_each(store_result())?;
    compare((0..COUNT).map(|index| results.get(index)).collect::<Result<_>>()?);
    Ok(())
}

fn emitted_code_means_what_rust_does() {
    let folder = tempfile::tempdir().unwrap();
    let main = format!("int main() {{ for (u64 k = 0; k < {COUNT}; ++k) printf(\"%llu\\n\", call_kernel({{}}, k)); }}");
    let source = [include_str!("host.hpp"), &return_result().cuda_source(), &main].concat();
    std::fs::write(folder.path().join("kernel.cpp"), source).unwrap();
    let flags = "-std=c++17 -w -ffp-contract=off -fsanitize=undefined -fno-sanitize-recover kernel.cpp -o kernel";
    Outcome::of(Command::new("g++").args(flags.split(' ')).current_dir(&folder)).succeeds();
    let printed = Outcome::of(&mut Command::new(folder.path().join("kernel"))).succeeds();
    compare(printed.lines().map(|line| line.parse().unwrap()).collect());
}

/// The same expressions as a kernel, and as plain Rust.
macro_rules! on_both_sides {
    (|$x:ident| $($value:expr),*) => {
        const VALUES: usize = [$(stringify!($value)),*].len();

        #[kernel(index)]
        fn transcendentals(_: usize, $x: f64) -> [f64; VALUES] {
            [$($value),*]
        }

        fn from_std($x: f64) -> [f64; VALUES] {
            [$($value),*]
        }
    };
}

on_both_sides! {
    |x| x.tan(), x.cbrt(), x.hypot(2.0), x.asin(), x.acos(), x.atan(), x.atan2(-2.0), x.sinh(), x.cosh(), x.tanh(),
    x.log2(), x.log10(), x.log(3.0), x.exp2(), x.exp_m1(), x.ln_1p(), x.sin_cos().0, x.sin_cos().1, x.to_degrees(),
    x.to_radians(), f64::from(x as f32), f64::from((x / 0.0).is_infinite()), i64::from(200_u8) as f64
}

fn transcendentals_are_close_to_std(context: &Context) -> Result<()> {
    for (k, (found, expected)) in context.reduce(1, transcendentals(0.37))?.into_iter().zip(from_std(0.37)).enumerate()
    {
        assert_close(found, expected, 2e-15, k);
    }
    Ok(())
}

#[kernel]
fn divide(value: &mut i32, #[index] index: usize, zero_at: usize) {
    *value = 100 / (index as i32 - zero_at as i32);
}

#[kernel(index)]
fn look_up(index: usize) -> i32 {
    INTEGERS[index]
}

fn faults_are_errors_that_name_the_kernel(context: &Context) -> Result<()> {
    assert_error(
        context.reduce(13, look_up()),
        ErrorKind::Kernel,
        "`look_up`: index 12 is out of bounds for length 12",
    );
    let mut values = Vector::new(context);
    values.resize(5000)?;
    assert_error(
        values.for_each(divide(4321)).and_then(|()| context.wait()),
        ErrorKind::Kernel,
        "`divide`: division by zero",
    );
    assert_error(values.get(0), ErrorKind::Kernel, "invalid until it is overwritten");
    values.for_each(divide(5001))?;
    assert_eq!(values.get(4999)?, -50);
    Ok(())
}

/// With the variable set, `mirror` hands each kernel of every test to NVRTC as well.
fn every_kernel_meets_nvrtc(context: &Context) -> Result<()> {
    constructs_mean_what_rust_does(context)
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        constructs_mean_what_rust_does,
        transcendentals_are_close_to_std,
        faults_are_errors_that_name_the_kernel
    ]);
    suite.test("emitted_code_means_what_rust_does", is_installed("g++"), emitted_code_means_what_rust_does);
    let is_checking = has_nvrtc() && std::env::var("CORPUSCLE_CHECK_CUDA").is_ok_and(|on| on == "1");
    suite.on(&[Backend::Mirror], is_checking, named![every_kernel_meets_nvrtc]);
}
