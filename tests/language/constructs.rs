//! Each construct of the language, as a helper and as plain Rust.

#![allow(clippy::all, clippy::pedantic)]

use corpuscle::{Aggregate, Real, Vec3, VecN, helper};
use std::ops::Add;
use std::{array, mem};

/// NaNs may differ in sign and payload.
#[helper]
fn bits(x: f64) -> u64 {
    if x != x { 1 } else { x.to_bits() }
}

#[helper]
fn mix(hash: u64, value: u64) -> u64 {
    (hash ^ hash >> 29).wrapping_mul(0x100_0000_01b3).wrapping_add(value)
}

#[helper]
fn all<const N: usize>(values: [u64; N]) -> u64 {
    let mut hash = 7;
    for value in values {
        hash = mix(hash, value);
    }
    hash
}

#[helper]
fn reals<R: Real, const N: usize>(values: [R; N]) -> u64 {
    let mut hash = 7;
    for value in values {
        hash = mix(hash, bits(value.to_f64()));
    }
    hash
}

#[derive(Aggregate, Clone, Copy, PartialEq)]
enum Phase {
    Solid = 3,
    Liquid,
    Gas = -1,
}

#[derive(Aggregate, Clone, Copy)]
struct Mixed {
    small: u8,
    real: f64,
    pair: (i16, bool),
}

#[derive(Aggregate, Clone, Copy)]
struct Meters(f64);

#[helper]
impl Add for Meters {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + 2.0 * other.0)
    }
}

#[helper]
impl Mixed {
    const UNIT: Self = Self { small: 1, real: -0.0, pair: (-300, true) };

    fn bump(&mut self) -> u8 {
        self.small = self.small.wrapping_add(100);
        self.small
    }

    fn digest(&self) -> u64 {
        all([self.small as u64, bits(self.real), self.pair.0 as u64, self.pair.1 as u64])
    }
}

#[helper]
trait Area: Aggregate {
    fn area(&self) -> f64;

    fn doubled(&self) -> f64 {
        2.0 * self.area()
    }
}

#[helper]
impl Area for Meters {
    fn area(&self) -> f64 {
        self.0 * self.0
    }
}

mod elsewhere {
    #[corpuscle::helper]
    pub fn tick(counter: &mut u64) -> u64 {
        *counter += 1;
        *counter
    }
}

use elsewhere::tick;

const TABLE: [[i32; 2]; 2] = [[i32::MIN, 5], [7, -9]];
const LIMIT: i32 = 7;

const WEIGHTS: [f64; 4] = [0.1, -3.0, 1e9, 0.7];
const NO_LIMIT: Option<i32> = None;
const SOME_LIMIT: Option<i32> = Some(LIMIT);
const LARGE: [Option<Mixed>; 2] = [None, Some(Mixed::UNIT)];

/// Adds a value to a record of the calls so far, and passes it on.
#[helper]
fn noted(record: &mut u64, value: i32) -> i32 {
    *record = mix(*record, value as u64);
    value
}

#[helper]
fn halved(value: i32) -> Option<i32> {
    if value % 2 == 0 { Some(value / 2) } else { None }
}

#[helper]
fn quartered(value: i32) -> Option<i32> {
    Some(halved(halved(value)?)? + 1)
}

#[helper]
fn code_of(value: Option<i32>) -> u64 {
    let Some(value) = value else { return 77 };
    value as u64
}

#[helper]
fn first_positive(values: &mut [f64]) -> Option<&mut f64> {
    let position = values.iter().position(|value| *value > 0.0)?;
    Some(&mut values[position])
}

#[helper]
fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(p, q)| p * q).sum()
}

#[helper]
fn digest_of<R: Real>(values: &[R]) -> u64 {
    let mut hash = values.len() as u64;
    for value in values {
        hash = mix(hash, bits(value.to_f64()));
    }
    hash
}

#[helper]
fn tail(values: &[f64]) -> &[f64] {
    if values.is_empty() { values } else { &values[1..] }
}

pub type Construct = fn(i32, i32, f64, f64) -> u64;

/// A second body after `==` is the plain Rust where that must be written differently.
macro_rules! constructs {
    (|$a:ident, $b:ident, $x:ident, $y:ident| $($name:ident { $($body:tt)* } $(== $plain:block)?)*) => {
        $(
            #[helper]
            #[allow(unused_variables, unused_assignments)]
            fn $name($a: i32, $b: i32, $x: f64, $y: f64) -> u64 { $($body)* }
        )*

        #[allow(unused_variables, unused_assignments)]
        pub const PLAIN: &[(&str, Construct)] =
            &[$((stringify!($name), |$a, $b, $x, $y| constructs!(@last { $($body)* } $($plain)?))),*];

        #[helper]
        pub fn translated(which: usize, $a: i32, $b: i32, $x: f64, $y: f64) -> u64 {
            let mut position = 0;
            $(
                position += 1;
                if which + 1 == position {
                    return $name($a, $b, $x, $y);
                }
            )*
            0
        }
    };
    (@last $only:block) => { $only };
    (@last $first:block $last:block) => { $last };
}

constructs! { |a, b, x, y|
    float_arithmetic { reals([x + y, x - y, x * y, x / y, x % y, -x, x * y + x, x - y - 1.0, x / y / 3.0]) }
    single_precision {
        let (p, q) = (x as f32, y as f32);
        let mut s = 0.0;
        s += p * 0.1;
        reals([s, p / q, p % q, p * q + 0.3, p.sqrt(), p.mul_add(q, 0.7)])
    }
    wrapping_integers {
        all([(a + b) as u64, (a - b) as u64, (a * b) as u64, (-a) as u64, (a as u8 + 200) as u64, (a as u16 * b as u16) as u64, (a as i64 * i64::MAX) as u64])
    } == {
        let narrow = [(a as u8).wrapping_add(200) as u64, (a as u16).wrapping_mul(b as u16) as u64];
        let [sum, difference, product, negated] = [a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg()].map(|value| value as u64);
        all([sum, difference, product, negated, narrow[0], narrow[1], (a as i64).wrapping_mul(i64::MAX) as u64])
    }
    division {
        if b == 0 { 0 } else { all([(a / b) as u64, (a % b) as u64, a.rem_euclid(b) as u64, a.div_euclid(b) as u64, (a as u32 / b as u32) as u64]) }
    } == {
        let rest = || [a.wrapping_rem_euclid(b) as u64, a.wrapping_div_euclid(b) as u64, (a as u32 / b as u32) as u64];
        if b == 0 { 0 } else { all([a.wrapping_div(b) as u64, a.wrapping_rem(b) as u64, rest()[0], rest()[1], rest()[2]]) }
    }
    shifts { all([(a << b) as u64, (a >> b) as u64, (a as u8 >> b) as u64, ((a as u64) << b)]) } == {
        let by = b as u32;
        all([a.wrapping_shl(by) as u64, a.wrapping_shr(by) as u64, (a as u8).wrapping_shr(by) as u64, (a as u64).wrapping_shl(by)])
    }
    precedence { all([(a & b == b) as u64, (a | b ^ 5 & a) as u64, !a as u64, !(a as u8) as u64, (1 + 2 << 3) as u64, (!(a < b) | (x < y)) as u64]) }
    float_to_integer { all([x as u8 as u64, x as i8 as u64, x as i32 as u64, x as u32 as u64, x as i64 as u64, x as u64, x as f32 as i32 as u64, x as usize as u64]) }
    integer_casts { all([a as u8 as u64, a as i8 as u64, a as u32 as u64, a as i16 as u16 as u64, (a > 0) as u64, bits(a as f32 as f64), bits(a as u64 as f64)]) }
    literals { all([-128i8 as u64, 3_000_000_000 as u32 as u64, 0xffff_ffff_ffff_ffff, i64::MIN as u64, bits(0.1f32 as f64), bits(1e-320), bits(f64::INFINITY)]) }
    comparisons { all([(x < y) as u64, (x <= y) as u64, (x == y) as u64, (x != y) as u64, (x >= y) as u64, ((a as u32) < b as u32) as u64, (a > b) as u64]) }
    exact_functions { reals([x.abs(), x.floor(), x.ceil(), x.round(), x.round_ties_even(), x.trunc(), x.fract(), x.sqrt(), x.signum(), x.recip(), x.mul_add(y, 1.0), x.rem_euclid(y)]) }
    classification { all([x.is_nan() as u64, x.is_finite() as u64, bits(f64::from_bits(a as u64)), if y.is_nan() { 0 } else { bits(x.copysign(y)) }]) }
    extremes { reals([x.min(y), x.max(y), x.clamp(-1.0, 1.0)]) } == {
        let ordered = if x.total_cmp(&y).is_le() { [x, y] } else { [y, x] };
        let [low, high] = if x.is_nan() || y.is_nan() { [f64::NAN; 2] } else { ordered };
        reals([low, high, x.clamp(-1.0, 1.0)])
    }
    powers { reals([x.powi(2), x.powi(3), x.powi(-2), x.powi(0)]) } == { reals([x * x, x * (x * x), 1.0 / (x * x), 1.0]) }
    integer_methods {
        all([a.min(b) as u64, a.max(b) as u64, a.clamp(-3, 3) as u64, a.signum() as u64, (a as i64).abs() as u64, ((a % 9) as i64).pow(5) as u64, (a as u32).div_ceil(7) as u64])
    }
    bit_counts { all([a.count_ones() as u64, (a as i8).count_ones() as u64, (a as u16).leading_zeros() as u64, (a as i64).leading_zeros() as u64, a.trailing_zeros() as u64, (a as u8).trailing_zeros() as u64]) }
    shadowing {
        let x = x * 2.0;
        let inner = { let x = x + 1.0; let a = x; a };
        let x = a as i64 + 1;
        all([x as u64, bits(inner)])
    }
    evaluation_order {
        let mut n = 0;
        let first = tick(&mut n) * 10 + tick(&mut n);
        let second = n + tick(&mut n);
        let mut slots = [0; 8];
        slots[tick(&mut n) as usize] = tick(&mut n);
        n += tick(&mut n);
        all([first, second, n, all(slots), mix(tick(&mut n), tick(&mut n))])
    }
    short_circuits {
        let mut n = 0;
        let either = a > 0 || tick(&mut n) > 0 && b > 0 || tick(&mut n) > 5;
        all([either as u64, n, (b > 0 && a % b == 0) as u64])
    }
    branches {
        let late;
        if a < b { late = 1; } else if a == b { late = 2; } else { late = 3; }
        late + if x < y { 10 } else { 20 }
    }
    matches {
        let by_range = match a { i32::MIN..-1 => 1, -1 | 0 => 2, LIMIT => 3, 1..=40 if b > 0 => 4, other => other as u64 };
        let by_tuple = match (a > 0, b) { (true, 0) => 5, (_, n) if n < 0 => 6, (flag, _) => flag as u64 };
        mix(by_range, by_tuple)
    }
    enums {
        let phase = if a < 0 { Phase::Gas } else if a == 0 { Phase::Solid } else { Phase::Liquid };
        all([phase as i32 as u64, (phase == Phase::Solid) as u64, match phase { Phase::Solid | Phase::Gas => 1, Phase::Liquid => 2 }])
    }
    counted_loops {
        let mut hash = 0;
        for k in a % 5..b % 7 { hash = mix(hash, k as u64); }
        for k in 250..=255u8 { hash = mix(hash, k as u64); }
        for k in (-3..b % 9).rev() { hash = mix(hash, k as u64); }
        for k in (0..=a % 20).rev().step_by(3) { hash = mix(hash, k as u64); }
        for k in (120..127i8).step_by(5) { hash = mix(hash, k as u64); }
        hash
    }
    jumps {
        let (mut hash, mut n) = (0, a as u32 % 50);
        'outer: while n > 0 {
            n -= 1;
            for k in 0..5 {
                if k == n % 7 { continue 'outer; }
                if n == 13 { break 'outer; }
                if k == 1 { continue; }
                hash = mix(hash, k as u64);
            }
        }
        let found = loop { n += 3; if n % 5 == 0 { break n * 2; } };
        let early = 'block: { if b < 0 { break 'block 1; } 2 };
        all([hash, found as u64, early])
    }
    arrays {
        let mut grid = [[x; 2], [y, 1.0]];
        let copy = grid;
        grid[(a & 1) as usize][(b & 1) as usize] += 2.0;
        let [[p, _], [_, q]] = grid;
        all([reals(grid[0]), reals(grid[1]), reals(copy[0]), reals([p, q]), TABLE[(a & 1) as usize][(b & 1) as usize] as u64])
    }
    structs_and_tuples {
        let mut first = Mixed { real: x, small: a as u8, ..Mixed::UNIT };
        let second = first;
        first.pair = (b as i16, first.bump() > 100);
        let Mixed { pair: (low, flag), .. } = first;
        all([first.digest(), second.digest(), Mixed::UNIT.digest(), low as u64, flag as u64])
    }
    references {
        let mut value = Mixed::UNIT;
        let whole = &mut value;
        whole.bump();
        let part = &mut whole.real;
        *part = x;
        (&value).digest()
    }
    operators_and_traits { reals([(Meters(x) + Meters(y)).0, Meters(y).doubled()]) }
    vectors {
        let (p, q) = (Vec3::new(x, y, 1.0), VecN([2.0, a as f64, x]));
        let mut r = p.cross(q) - 0.5 * p;
        r[1] *= p.dot(q);
        r /= 3.0;
        mix(reals((-r).0), reals(p.cast::<f32>().normalized().0))
    }
    options {
        let half = halved(a);
        let mut best = None;
        if b > 0 { best = Some((x, b)); }
        let matched = match (half, best) { (Some(0), _) => 1, (None, Some((_, 1 | 2))) => 2, (Some(n), None) if n < 0 => 3, (None, None) => 4, _ => 5 };
        let by_const = match Some(a) { NO_LIMIT => 1, SOME_LIMIT => 2, _ => 3 };
        let sure = if half.is_some() { half.unwrap() ^ half.expect("it is there") + 1 } else { 9 };
        let mut n = 0;
        let mapped = half.map(|h| tick(&mut n) as f64 + h as f64).unwrap_or(y);
        let large = LARGE[(a & 1) as usize].map(|mixed| mixed.digest()).unwrap_or(tick(&mut n));
        all([matched, by_const, sure as u64, best.is_none() as u64, bits(mapped), large, n, code_of(quartered(a)), code_of(half.map(|h| halved(h)).unwrap_or(NO_LIMIT))])
    }
    conditional_lets {
        let mut hash = if let Some(h) = halved(a) { h as u64 } else if let Some(h) = halved(b) && h > 0 { 2 } else { 3 };
        let mut rest = a;
        'halving: while let Some(half) = halved(rest) {
            if half == 0 { break 'halving; }
            rest = half;
            if half % 3 == 0 { continue; }
            hash = mix(hash, half as u64);
        }
        for k in 0..4 {
            let Some(half) = halved(b ^ k) else { continue };
            let 0..=99 = half else { break; };
            hash = mix(hash, half as u64);
        }
        hash
    }
    references_in_patterns {
        let mut held = halved(a).map(|h| (h, [x, y]));
        if let Some((h, [_, last])) = &mut held { *h ^= b; *last = 4.0; }
        let seen = match &held { Some((h, pair)) => mix(*h as u64, reals(*pair)), None => 0 };
        let mut values = [x, y];
        let &[before, _] = &values;
        let mut spare = 0.0;
        *first_positive(&mut values).unwrap_or(&mut spare) = 8.0;
        let (p, q) = (&mut values, &mut spare);
        mem::swap(&mut p[1], q);
        let mut rows = [[x, 1.0], [y, 2.0]];
        let pair = (&mut rows, 0);
        let row = pair.0[0];
        pair.0[0][0] = 5.0;
        all([seen, reals(values), reals([before, spare]), reals(row), (&a < &b) as u64, (&x == &y) as u64, bits(-&x * &y + 1.0), (!&a & b) as u64])
    }
    loops_over_iterators {
        let mut values = [x, y, 2.0];
        let mut hash = 0;
        for value in &mut values { *value += 1.0; }
        for &value in &values { hash = mix(hash, bits(value)); }
        for (k, (value, weight)) in values.iter_mut().zip(WEIGHTS).enumerate().rev() { *value = *value * weight + k as f64; }
        for (value, weight) in WEIGHTS.iter().rev().zip(&mut values) { *weight -= value; }
        'outer: for (k, [low, high]) in TABLE.iter().enumerate() {
            for n in (a % 4..4).filter(|n| n % 2 == 0).map(|n| n * 3) {
                if n == b { break 'outer; }
                if n == 0 { continue 'outer; }
                hash = all([hash, k as u64, n as u64, *low as u64, (high * n) as u64]);
            }
        }
        for k in (0..b % 11).step_by(3).rev() { hash = mix(hash, k as u64); }
        for value in values.iter().rev().skip((a & 3) as usize) { hash = all([hash, bits(*value)]); }
        for weight in WEIGHTS.iter().step_by(2).copied() { hash = all([hash, bits(weight)]); }
        for row in [[a, b], [b, a], [1, 2]].iter().cloned().take(2) { hash = all([hash, row[0] as u64]); }
        for &value in values[1..].iter().take(9) { hash = all([hash, bits(value)]); }
        for (value, k) in values.into_iter().skip(1).zip(7_u8..) { hash = all([hash, bits(value), k as u64]); }
        mix(hash, reals(values))
    }
    sums_and_products {
        let values = [x, y, -0.0, 1e-3];
        let few = (a & 7) as usize;
        let single = [x as f32, 0.1].iter().map(|value| value * 0.3).sum::<f32>();
        let nothing: f64 = values[..0].iter().sum();
        all([
            reals([nothing, (0..0).map(|k| k as f64).sum(), values.iter().sum(), values.iter().rev().copied().sum(), single as f64]),
            reals([values.into_iter().skip(few).product::<f64>(), values.iter().take(few).rev().step_by(2).sum::<f64>(), values.iter().step_by(3).rev().skip(few).sum()]),
            reals([values.iter().filter(|&&value| value > 0.0).product(), values.iter().cloned().map(f64::abs).fold(y, |p, q| p * 0.5 + q)]),
            (1..=a % 9).product::<i32>() as u64, (-100..100_i8).count() as u64, (250..=255_u8).rev().map(|k| k as u64).sum(),
            values.iter().zip(0..b).count() as u64, values.iter().skip(few).count() as u64, (0..values.len()).filter(|&k| values[k] < 1.0).count() as u64,
        ])
    }
    order_in_chains {
        let values = [a, b, 3, -4, 5];
        let mut record = 0;
        let mut tests = 0;
        let any = values.iter().map(|&v| noted(&mut record, v)).any(|v| v < 0);
        let every = values.iter().rev().all(|&v| noted(&mut record, v) != b);
        let found = values.iter().copied().enumerate().filter(|(k, _)| *k != 1).rev().find(|&(_, v)| noted(&mut record, v) > 5);
        let place = values.iter().filter(|v| **v != 0).position(|&v| v == 3);
        let counted = (0..3).map(|k| noted(&mut record, k)).count();
        let folded = (noted(&mut record, 1)..noted(&mut record, 4)).fold(noted(&mut record, 9), |sum, k| sum * 3 + k);
        values.iter().filter(|v| tick(&mut tests) > 0 && **v > 0).take(2).enumerate().zip([7, 8, 9]).for_each(|((k, v), w)| record = all([record, k as u64, *v as u64, w]));
        let early = values.iter().map(|&v| -> u64 { if v < 0 { return 1; } 2 }).fold(0, mix);
        let asked = values.iter().map(|&v| Some(halved(v)? ^ 1)).map(code_of).fold(0, mix);
        let nested: i32 = TABLE.iter().map(|row| row.iter().filter(|&&v| v > a).count() as i32).sum();
        all([any as u64, every as u64, found.map(|pair| pair.0).unwrap_or(9) as u64, place.unwrap_or(9) as u64, counted as u64, folded as u64, tests, early, asked, nested as u64, record])
    }
    array_functions {
        let mut n = 0;
        let mut grid: [[f64; 2]; 3] = array::from_fn(|i| std::array::from_fn(|j| x * i as f64 + (tick(&mut n) * j as u64) as f64));
        grid.swap(0, (a & 1) as usize + 1);
        grid[2].swap(1, (b & 1) as usize);
        let mut other = [y; 2];
        std::mem::swap(&mut grid[1], &mut other);
        let borrowed = &mut other;
        let shifted = borrowed.map(|value| { borrowed[1] = 0.5; value + 1.0 });
        let halves = [a, b].map(|v| halved(v)).map(|half| code_of(half));
        all([all(grid.map(|row| reals(row))), reals(other), reals(shifted), all(halves), reals(WEIGHTS.map(|w| w as f32)), n])
    }
    slice_patterns_copy {
        let mut values = [x, y, 1.5];
        if let [first, second] = values[..2] {
            values[0] = second;
            values[1] = first;
        }
        let found = TABLE.iter().copied().find(|row| row[0] > a);
        mix(reals(values), match found { Some(row) => row[1] as u64, None => 0 })
    }
    slices {
        let mut values = [x, y, 1.5, -2.0, 4.0];
        let cut = (a & 3) as usize;
        let part = &mut values[cut..];
        part[part.len() - 1] += 1.0;
        part.swap(0, 1);
        part[1..].iter_mut().for_each(|value| *value *= 2.0);
        let mut rest: &[f64] = &values;
        let mut hash = 0;
        while !rest.is_empty() {
            let shape = match rest { [only] => bits(*only), &[_, second] => bits(second), _ => 0 };
            hash = all([hash, digest_of(rest), shape]);
            rest = tail(rest);
        }
        let chosen: &[f64] = if b > 0 { &values } else { &values[..=cut] };
        let of_const = &WEIGHTS[cut..4];
        all([hash, digest_of(chosen), digest_of(&values[..]), digest_of(&values[cut..cut]), bits(dot(&values, of_const)), bits(values[1..][cut]), digest_of(&[x as f32])])
    }
}
