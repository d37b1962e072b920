//! Each construct of the language, as a helper and as plain Rust.

#![allow(clippy::all, clippy::pedantic)]

use corpuscle::{Aggregate, Real, Vec3, VecN, helper};
use std::ops::Add;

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
}
