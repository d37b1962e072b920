//! `Option`, iterators and slices: their faults, their loops, and their names. constructs.rs has what they compute.

use crate::common::{Suite, assert_error};
use crate::host_cpp::{HostProgram, has_compiler};
use crate::named;
use corpuscle::{Aggregate, Context, ErrorKind, Result, helper, kernel};

/// The message of each case of `faulty`: its format, and the text that it becomes.
const FAULTS: [(&str, &str); 9] = [
    ("`unwrap` was called on `None`", "`unwrap` was called on `None`"),
    ("no {{root}}", "no {root}"),
    ("a slice ends at {}", "a slice ends at 5, which is out of bounds for length 4"),
    ("a slice starts at {}", "a slice starts at 3 but ends at 2"),
    ("index {} is out", "index 4 is out of bounds for length 4"),
    ("index {} is out", "index 2 is out of bounds for length 2"),
    ("index {} is out", "index 6 is out of bounds for length 4"),
    ("the step of a loop is zero", "the step of a loop is zero"),
    ("more items than", "a range has more items than a `usize` can count"),
];

#[helper]
fn faulty(case: usize) -> u64 {
    let mut values = [1, 2, 3, 4];
    let missing = values.iter().position(|&value| value == 9);
    match case {
        0 => missing.unwrap() as u64,
        1 => missing.expect("no {root}") as u64,
        2 => values[1..case + 3][0],
        3 => values[case..2].len() as u64,
        4 => values[..=case][0],
        5 => values[1..3][case - 3],
        6 => {
            values.swap(0, case);
            values[0]
        }
        7 => values.iter().step_by(case - 7).sum(),
        _ => (0..=u64::MAX).rev().find(|&k| k > 0).unwrap(),
    }
}

#[kernel(index)]
fn one_fault(_: usize, case: usize) -> u64 {
    faulty(case)
}

#[kernel(index)]
fn each_fault(case: usize) -> u64 {
    faulty(case)
}

fn options_and_slices_fault_where_rust_panics(context: &Context) -> Result<()> {
    for (case, (_, message)) in FAULTS.into_iter().enumerate() {
        assert_error(context.reduce(1, one_fault(case)), ErrorKind::Kernel, message);
    }
    Ok(())
}

fn emitted_options_and_slices_fault_where_rust_panics() {
    let program = HostProgram::compile(each_fault());
    for (case, (format, _)) in FAULTS.into_iter().enumerate() {
        let outcome = program.run(case..case + 1);
        assert!(outcome.code == Some(1) && outcome.stderr.contains(format), "{case}: {outcome:?}");
    }
}

/// Its size in C++ is not its size in Rust, and a `None` must take up the former.
#[derive(Aggregate, Clone, Copy)]
struct Padded {
    small: u8,
    large: f64,
    empty: (),
    medium: [u16; 3],
}

#[kernel(index)]
fn optional(_: usize, first: Option<Padded>, between: u8, second: &Option<Option<u16>>, last: u32) -> [f64; 4] {
    let first = first.map(|padded| padded.large + padded.medium[2] as f64).unwrap_or(-1.0);
    let second = match second {
        Some(Some(value)) => *value as f64,
        Some(None) => -2.0,
        None => -3.0,
    };
    [first, between as f64, second, last as f64]
}

fn options_are_arguments(context: &Context) -> Result<()> {
    let padded = Padded { small: 1, large: 0.5, empty: (), medium: [2, 3, 4] };
    assert_eq!(context.reduce(1, optional(Some(padded), 7, &None, 9))?, [4.5, 7.0, -3.0, 9.0]);
    assert_eq!(context.reduce(1, optional(None, 7, &Some(None), 9))?, [-1.0, 7.0, -2.0, 9.0]);
    assert_eq!(context.reduce(1, optional(None, 7, &Some(Some(8)), 9))?, [-1.0, 7.0, 8.0, 9.0]);
    Ok(())
}

/// The methods below have std's names and other meanings.
#[derive(Aggregate, Clone, Copy)]
struct Tally(u64);

#[helper]
impl Tally {
    fn iter(&self) -> Self {
        Self(self.0 + 1)
    }

    fn rev(self) -> Self {
        Self(self.0 * 2)
    }

    fn map(self, factor: u64) -> Self {
        Self(self.0 * factor)
    }

    fn sum(self) -> u64 {
        self.0 + 100
    }

    fn all(self) -> [u64; 2] {
        [self.0, 1]
    }

    fn unwrap_or(self, other: u64) -> u64 {
        self.0 - other
    }
}

#[helper]
trait OwnMethods {
    fn iter(&self) -> Tally;
    fn len(&self) -> usize;
    fn swap(&mut self, first: usize, second: usize);
}

#[helper]
impl OwnMethods for [u8; 2] {
    fn iter(&self) -> Tally {
        Tally(self[0] as u64)
    }

    fn len(&self) -> usize {
        5
    }

    fn swap(&mut self, first: usize, second: usize) {
        self[0] = (first + second) as u8;
    }
}

#[derive(Aggregate, Clone, Copy)]
enum Wall {
    None = 4,
    Hard,
}

#[kernel(index)]
fn own_names(_: usize, tally: Tally) -> [u64; 6] {
    use Wall::*;
    let mut looped = 0;
    for value in tally.all() {
        looped += value;
    }
    let mut bytes = [0_u8; 2];
    bytes.swap(20, 30);
    for _ in 0..bytes.len() {
        looped += 10;
    }
    let wall = if tally.0 == 3 { None } else { Hard };
    let is_open = match wall {
        None => 1,
        Hard => 0,
    };
    [tally.iter().rev().map(5).sum(), looped, bytes.iter().sum(), tally.unwrap_or(1), wall as u64, is_open]
}

fn helpers_keep_the_names_of_std(context: &Context) -> Result<()> {
    assert_eq!(context.reduce(1, own_names(Tally(3)))?, [140, 54, 150, 2, 4, 1]);
    Ok(())
}

#[kernel(index)]
fn eight_short_loops(i: usize, table: &[f64; 9]) -> f64 {
    let mut values: [f64; 9] = std::array::from_fn(|k| (i + k) as f64).map(|value| value + 1.0);
    for (value, weight) in values.iter_mut().zip(&table[1..]) {
        *value *= weight;
    }
    for weight in table.iter().skip(1) {
        values[0] += weight;
    }
    for weight in table[i..].iter().copied().take(3) {
        values[1] += weight;
    }
    for k in 1..values.len() {
        values[k] += values[k - 1];
    }
    values.iter().sum::<f64>() + (0..9).map(|k| values[k] * table[k]).sum::<f64>()
}

#[kernel(index)]
fn long_loops(i: usize, table: &[f64; 900]) -> f64 {
    table.iter().fold(0.0, |sum, value| sum + value) + table[i..].iter().map(|value| value * value).sum::<f64>()
}

fn chains_over_short_arrays_are_unrolled() {
    // The prelude has some of its own.
    let unrolled = |source: String| source.lines().filter(|line| *line == "#pragma unroll").count();
    let in_prelude = unrolled(each_index().cuda_source());
    assert_eq!(unrolled(eight_short_loops(&[0.0; 9]).cuda_source()), in_prelude + 8);
    assert_eq!(unrolled(long_loops(&[0.0; 900]).cuda_source()), in_prelude);
}

#[kernel(index)]
fn each_index(i: usize) -> f64 {
    i as f64
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        options_and_slices_fault_where_rust_panics,
        options_are_arguments,
        helpers_keep_the_names_of_std
    ]);
    suite.plain(named![chains_over_short_arrays_are_unrolled]);
    suite.test(
        "emitted_options_and_slices_fault_where_rust_panics",
        has_compiler(),
        emitted_options_and_slices_fault_where_rust_panics,
    );
}
