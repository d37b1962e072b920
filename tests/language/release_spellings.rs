//! Rare spellings that release 0.1.0 accepted, and that later features of the language could take for their own.

#![allow(non_upper_case_globals)]

use crate::common::Suite;
use crate::host_cpp::{HostProgram, has_compiler};
use crate::named;
use corpuscle::{Aggregate, All, Context, IndexKernel, Kernel, Result, Vector, View, helper, kernel};
use std::ops::{Mul, Sub};

/// Its methods have std's names and other meanings.
#[derive(Aggregate, Clone, Copy)]
struct Ladder(u64);

const gain: u64 = 3;

#[helper]
impl Ladder {
    fn iter(&self) -> Self {
        Self(self.0 + 1)
    }

    fn rev(self) -> Self {
        Self(2 * self.0)
    }

    fn map(self, factor: u64) -> Self {
        Self(factor * self.0)
    }

    fn zip(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    fn enumerate(self) -> Self {
        Self(10 * self.0)
    }

    fn take(self, rung: f64) -> [u64; 2] {
        [self.0, rung as u64]
    }

    fn skip(self, other: Self) -> [u64; 1] {
        [self.0 - other.0]
    }

    fn filter(self, limit: u64) -> [u64; 1] {
        [self.0.min(limit)]
    }

    fn copied(self) -> [u64; 3] {
        [self.0; 3]
    }

    fn count(self) -> u64 {
        self.0
    }

    fn fold(self, start: u64, factor: u64) -> u64 {
        start + factor * self.0
    }
}

#[helper]
fn from_fn(value: u64) -> [u64; 2] {
    [value, value + 1]
}

#[helper]
fn own_iterators(ladder: Ladder) -> [u64; 8] {
    let mut looped = [0; 4];
    for rung in ladder.iter().take(7.5) {
        looped[0] += rung;
    }
    for rung in ladder.iter().rev().copied() {
        looped[1] += rung;
    }
    for rung in Ladder(9).iter().map(gain).skip(ladder) {
        looped[2] += rung;
    }
    for rung in ladder.iter().filter(gain) {
        looped[3] += rung;
    }
    let zipped = ladder.iter().zip(ladder).count() + ladder.iter().enumerate().count();
    let folded = ladder.iter().map(gain).fold(1, gain);
    [looped[0], looped[1], looped[2], looped[3], zipped, folded, ladder.map(gain).0, from_fn(gain)[1]]
}

#[derive(Aggregate, Clone, Copy)]
struct Cell(usize);

const FIRST: Cell = Cell(2);
const LAST: Cell = Cell(6);

#[helper]
impl Sub for Cell {
    type Output = usize;

    fn sub(self, other: Self) -> usize {
        self.0 - other.0
    }
}

#[helper]
impl Mul<usize> for Cell {
    type Output = usize;

    fn mul(self, factor: usize) -> usize {
        self.0 * factor
    }
}

#[helper]
fn own_bounds() -> u64 {
    let mut total = 0;
    for k in 0..LAST - FIRST {
        total += k;
    }
    let last = LAST;
    let mut k = 0;
    while k < last * 2 {
        total += 100;
        k += 1;
    }
    total as u64
}

const EXPECTED: [u64; 9] = [12, 30, 26, 3, 59, 46, 12, 4, 1206];

#[kernel(index)]
fn one_result(case: usize) -> u64 {
    if case < 8 { own_iterators(Ladder(4))[case] } else { own_bounds() }
}

#[kernel(index)]
fn all_results(_: usize, ladder: Ladder) -> ([u64; 8], u64) {
    (own_iterators(ladder), own_bounds())
}

fn own_helpers_and_operators_keep_their_meaning(context: &Context) -> Result<()> {
    let (iterated, bounded) = context.reduce(1, all_results(Ladder(4)))?;
    assert_eq!([&iterated[..], &[bounded]].concat(), EXPECTED);
    Ok(())
}

fn emitted_own_helpers_and_operators_keep_their_meaning() {
    let printed = HostProgram::compile(one_result()).run(0..EXPECTED.len()).succeeds();
    assert!(printed.lines().map(|line| line.parse::<u64>().unwrap()).eq(EXPECTED), "{printed}");
}

#[kernel(index)]
fn add_up(i: usize, values: &View<u64>) -> u64 {
    values.get(i)
}

fn lend_and_run<K>(values: &Vector<u64>, context: &Context, bind: fn(&View<u64>) -> Kernel<'_, K>) -> Result<u64>
where
    K: IndexKernel<Output = u64>,
{
    context.reduce(values.len(), bind(&*values.to_kernel(All)?))
}

/// Each of these rules out one way to let `kernel(&vector.to_kernel(All)?)` compile.
fn a_kernel_is_a_plain_function_of_its_views(context: &Context) -> Result<()> {
    let first = Vector::from_slice(context, &[1, 2])?;
    let second = Vector::from_slice(context, &[10, 20])?;
    let lent = first.to_kernel(All)?;
    let view: &View<u64> = &*second.to_kernel(All)?;
    for (is_first, expected) in [(true, 3), (false, 30)] {
        assert_eq!(context.reduce(2, add_up(if is_first { &lent } else { view }))?, expected);
    }
    let bind = add_up;
    assert_eq!(context.reduce(2, bind(&lent))? + context.reduce(2, bind(view))?, 33);
    assert_eq!(lend_and_run(&second, context, add_up)?, 30);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![own_helpers_and_operators_keep_their_meaning, a_kernel_is_a_plain_function_of_its_views]);
    let name = "emitted_own_helpers_and_operators_keep_their_meaning";
    suite.test(name, has_compiler(), emitted_own_helpers_and_operators_keep_their_meaning);
}
