//! Loops of constant length and tables that are read in place: they mean what they did, and cost no local memory.

#![allow(clippy::needless_range_loop)]

use crate::common::Suite;
use crate::host_cpp::{HostProgram, has_compiler};
use crate::named;
use corpuscle::{Aggregate, All, Backend, Context, Domain, Grid, Mesh, Real, Result, Stencil, Vec3, helper, kernel};

const PRIMES: [u64; 12] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37];
const LENGTH: usize = PRIMES.len();

#[derive(Aggregate, Clone, Copy)]
struct Table {
    rows: [[u64; 3]; 2],
}

const TABLE: Table = Table { rows: [[1, 2, 3], [4, 5, 6]] };

#[helper]
impl Table {
    fn bump(&mut self) -> u64 {
        self.rows[0][0] += 10;
        self.rows[0][0]
    }

    fn row(self, row: usize) -> [u64; 3] {
        self.rows[row]
    }
}

#[helper]
fn changed_copy(mut row: [u64; 3], index: usize) -> u64 {
    row[index] = 0;
    row[0] + row[1] + row[2]
}

#[helper]
fn read_around_a_change(before: [u64; 3], table: &mut Table) -> u64 {
    table.bump();
    1000 * before[0] + table.rows[0][0]
}

/// A helper is plain Rust too, which is what its translation is compared with.
#[helper]
fn spellings(seed: usize) -> u64 {
    let mut values = [0; LENGTH];
    for k in 0..=LENGTH - 1 {
        values[k] = PRIMES[k] * seed as u64;
    }
    for k in (1..LENGTH).rev().step_by(2) {
        values[k] += values[k - 1];
    }
    for k in (250..=u8::MAX).step_by(5) {
        values[0] += k as u64;
    }
    for k in (i8::MIN..-125).rev() {
        values[1] += (200 + k as i64) as u64;
    }
    let half = LENGTH / 2;
    let mut total = 0;
    for row in 0..half {
        for column in row + 1..2 * half {
            total = total * 3 % 1009 + values[row] * values[column];
        }
    }
    let mut k = 0;
    #[unroll]
    while k < LENGTH {
        total += values[k] ^ PRIMES[(seed + k) % LENGTH];
        k += 1;
    }
    #[unroll(2)]
    for k in 0..seed {
        total += TABLE.rows[k % 2][k % 3];
    }
    total
}

/// A value that is read in place must not see a later change, nor pass one on.
#[helper]
#[allow(const_item_mutation)]
fn copies(seed: usize) -> u64 {
    let mut table = TABLE;
    let row = table.rows[0];
    let mut total = read_around_a_change(table.rows[0], &mut table);
    total = 7 * total + row[0] + table.row(0)[0];
    total = 7 * total + TABLE.bump() + TABLE.bump();
    total = 7 * total + changed_copy(TABLE.rows[1], seed % 3);
    7 * total + TABLE.row(1)[seed % 3] + TABLE.rows[0][0]
}

/// Short arrays stay in registers under indices that are known only at run time.
#[helper]
fn varying_indices(seed: usize) -> u64 {
    let row = seed % 2;
    let column = seed % 3;
    let mut tables = [TABLE; 2];
    tables[row].rows[1 - row][column] += 100;
    tables[1 - row].rows[row] = tables[row].rows[1 - row];
    tables[row].bump();
    let mut vector = Vec3::new(1.0, 2.0, 3.0);
    vector[column] = vector[(column + 1) % 3] * 4.0;
    let mut total = (vector[0] + 10.0 * vector[1] + 100.0 * vector[2]) as u64;
    for table in tables {
        for row in table.rows {
            total = (31 * total + row[0] + 3 * row[1] + 7 * row[2]) % 1_000_003;
        }
    }
    total
}

/// Its bounds are consts, but no integers.
#[helper]
fn steps_to_one<R: Real>(step: R) -> u64 {
    let mut steps = 0;
    let mut time = R::ZERO;
    while time < R::ONE {
        time += step;
        steps += 1;
    }
    steps
}

#[helper]
fn result(seed: usize) -> u64 {
    varying_indices(seed) << 12 ^ (spellings(seed) + steps_to_one(0.25_f32)) ^ copies(seed) << 32
}

#[kernel(index)]
fn return_result(seed: usize) -> u64 {
    result(seed)
}

const SEEDS: usize = 14;

fn emitted_loops_and_tables_mean_what_rust_does() {
    let printed = HostProgram::compile(return_result()).run(0..SEEDS).succeeds();
    assert!(printed.lines().map(|line| line.parse::<u64>().unwrap()).eq((0..SEEDS).map(result)), "{printed}");
}

#[kernel(index)]
fn look_up(index: usize, by_value: Table, by_reference: &Table, long: [u64; 20]) -> u64 {
    let mut local = by_value.row(index % 2);
    local[index % 3] *= by_reference.rows[index % 2][index % 3];
    local[index % 3] + long[3 * index]
}

fn loops_and_tables_mean_what_rust_does(context: &Context) -> Result<()> {
    assert_eq!(context.reduce(SEEDS, return_result())?, (0..SEEDS).map(result).sum::<u64>());
    let long = std::array::from_fn(|k| 1000 * k as u64);
    assert_eq!(context.reduce(6, look_up(TABLE, &TABLE, long))?, 1 + 4 + 9 + 16 + 25 + 36 + 45_000);
    let looked_up = context.kernels().into_iter().filter(|kernel| kernel.name == "look_up");
    let spilled: Vec<_> = looked_up.map(|kernel| kernel.spilled_bytes).collect();
    assert_eq!(spilled, if context.backend() == Backend::Cuda { &[0][..] } else { &[] });
    Ok(())
}

#[kernel(index)]
fn long_and_short(index: usize) -> u64 {
    let mut total = 0;
    for k in 0..LENGTH {
        total += PRIMES[k];
    }
    let mut k = 0;
    while k < LENGTH {
        total += PRIMES[k];
        k += 1;
    }
    for k in 0..100_000 {
        total += PRIMES[(index + k) % LENGTH];
    }
    total
}

fn only_short_loops_are_unrolled() {
    let source = long_and_short().cuda_source();
    let (_, own) = source.split_once(" long_and_short").unwrap();
    let (own, _) = own.split_once("typedef").unwrap();
    let loops: Vec<_> = own.split("for (").map(|before| before.ends_with("#pragma unroll\n")).collect();
    assert_eq!(loops, [true, true, false, false], "{own}");
}

/// It is not `Copy`, so that a loop can move it.
#[derive(Aggregate)]
struct Tally(i64);

#[helper]
fn tallied(tally: Tally, value: i64) -> Tally {
    Tally(2 * tally.0 + value)
}

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Node {
    value: i64,
    earlier: i64,
}

const OFFSETS: [[i64; 2]; 3] = [[1, 0], [0, -1], [-1, 1]];

/// The same statements in a stencil, whose loops the CPU writes out where it can, and in plain Rust.
macro_rules! on_both_sides {
    (|$node:ident, $old:ident| { $($body:tt)* }) => {
        #[kernel]
        fn mix($node: &mut Node, #[near] $old: Stencil<i64, 2>) { $($body)* }

        fn mix_by_hand($node: &mut Node, $old: Around) { $($body)* }
    };
}

const SIDE: i64 = 5;

struct Around([i64; 2]);

impl Around {
    fn get(&self, offset: [i64; 2]) -> i64 {
        (self.0[0] + offset[0]).rem_euclid(SIDE) + SIDE * (self.0[1] + offset[1]).rem_euclid(SIDE)
    }
}

on_both_sides! {
    |node, old| {
        let mut total = 0;
        for y in -1..=1 {
            for x in (y..2).rev() {
                total = 3 * total + old.get([x, y]);
            }
        }
        for [x, y] in OFFSETS {
            node.earlier += x * old.get([x, y]);
        }
        for round in 0..40 {
            total += round * old.get([round % 2, 0]);
        }
        let mut x = 1;
        while x >= -1 {
            total += 5 * old.get([x, x]);
            x -= 2;
        }
        let mut tally = Tally(node.value);
        for x in -1..2 {
            tally = tallied(tally, old.get([x, 0]));
        }
        let mut last;
        for x in 0..2 {
            last = old.get([x, 1]);
            total += last;
        }
        for x in -1..2 {
            if old.get([x, 0]) % 3 == 0 {
                break;
            }
            total += 1;
        }
        node.value = total + tally.0;
    }
}

fn a_stencils_loops_mean_what_rust_does(context: &Context) -> Result<()> {
    let mut nodes: Vec<_> = (0..SIDE * SIDE).map(|value| Node { value, earlier: -value }).collect();
    let mut grid = Grid::new(context, Mesh::new(Domain::periodic([0.0; 2], [1.0; 2]), [SIDE as usize; 2]))?;
    grid.upload(All, &nodes)?;
    grid.stencil(Node::VALUE, mix())?;
    for node in &mut nodes {
        let index = [node.value % SIDE, node.value / SIDE];
        mix_by_hand(node, Around(index));
    }
    assert_eq!(grid.to_vec(All)?, nodes);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![loops_and_tables_mean_what_rust_does, a_stencils_loops_mean_what_rust_does]);
    suite.plain(named![only_short_loops_are_unrolled]);
    let name = "emitted_loops_and_tables_mean_what_rust_does";
    suite.test(name, has_compiler(), emitted_loops_and_tables_mean_what_rust_does);
}
