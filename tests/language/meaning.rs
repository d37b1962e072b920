//! Compares every construct with plain Rust: on each back end, and as the emitted C++ on the host.

// The macros generate `unsafe` code, which must not count against their user.
#![forbid(unsafe_code)]

use crate::common::{Suite, assert_close, has_nvrtc};
use crate::constructs::{PLAIN, translated};
use crate::host_cpp::{HostProgram, has_compiler};
use crate::named;
use corpuscle::{Aggregate, Backend, Context, Result, Vector, helper, kernel};

const INTEGERS: [i32; 12] = [0, 1, -1, 2, 7, -7, 31, 33, 300, 65_537, i32::MAX, i32::MIN];
const REALS: [f64; 12] = [0.0, -0.0, 0.1, -2.5, 3.5, 255.9, -3e9, 2e19, 1e-310, 1e300, f64::NEG_INFINITY, f64::NAN];
/// Each construct gets every pair of them.
const INPUTS: usize = 12 * 12;
const COUNT: usize = PLAIN.len() * INPUTS;

#[helper]
fn inputs(index: usize) -> (i32, i32, f64, f64) {
    let first = index % 12;
    let second = index / 12 % 12;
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
        let (name, plain) = PLAIN[index / INPUTS];
        let (a, b, x, y) = inputs(index);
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
    let printed = HostProgram::compile(return_result()).run(0..COUNT).succeeds();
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
    let results = context.reduce(1, transcendentals(0.37))?;
    for (k, (found, expected)) in results.into_iter().zip(from_std(0.37)).enumerate() {
        assert_close(found, expected, 2e-15, k);
    }
    Ok(())
}

/// refused.txt shows that it cannot hold a view.
#[derive(Aggregate, Clone, Copy)]
struct Wrap<T>(T);

#[kernel]
fn add_wrapped(element: &mut Wrap<f64>, first: &Wrap<[f64; 2]>, second: Wrap<Wrap<f64>>) {
    *element = Wrap(element.0 + first.0[1] + second.0.0);
}

fn a_generic_struct_carries_aggregates(context: &Context) -> Result<()> {
    let mut elements = Vector::from_slice(context, &[Wrap(1.0)])?;
    elements.for_each(add_wrapped(&Wrap([0.0, 2.0]), Wrap(Wrap(4.0))))?;
    assert_eq!(elements.get(0)?.0, 7.0);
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
        a_generic_struct_carries_aggregates
    ]);
    suite.test("emitted_code_means_what_rust_does", has_compiler(), emitted_code_means_what_rust_does);
    let is_checking = has_nvrtc() && std::env::var("CORPUSCLE_CHECK_CUDA").is_ok_and(|on| on == "1" || on == "syntax");
    suite.on(&[Backend::Mirror], is_checking, named![every_kernel_meets_nvrtc]);
}
