//! The functions that compute in the precision of their argument, against the C library's.

use crate::common::Dice;
use corpuscle::numerics::{erf, erfc};
use corpuscle::{Aggregate, Context, Digest, Random, Real, Result, Vector, helper, kernel};
use std::f64::consts::FRAC_PI_2;

mod c {
    unsafe extern "C" {
        pub safe fn erf(x: f64) -> f64;
        pub safe fn erfc(x: f64) -> f64;
    }
}

/// The same calls as a helper, where they are the library's, and as plain Rust, where they are std's.
macro_rules! on_both_sides {
    (|$x:ident, $y:ident| $($value:expr),*) => {
        const NAMES: &[&str] = &[$(stringify!($value)),*];
        pub const COUNT: usize = NAMES.len();

        #[helper]
        pub fn functions<R: Real>($x: R, $y: R) -> [R; COUNT] {
            [$($value),*]
        }

        fn from_c_library($x: f64, $y: f64) -> [f64; COUNT] {
            use c::{erf, erfc};
            [$($value),*]
        }
    };
}

on_both_sides! {
    |x, y| x.tan(), x.asin(), x.acos(), x.atan(), x.atan2(y), x.sinh(), x.cosh(), x.tanh(), x.exp2(), x.exp_m1(),
    x.ln_1p(), x.log2(), x.log10(), x.cbrt(), x.hypot(y), erf(x), erfc(x)
}

#[derive(Aggregate)]
struct Row {
    x: f64,
    y: f64,
    double: [f64; COUNT],
    single: [f32; COUNT],
}

#[kernel]
fn evaluate(row: &mut Row) {
    row.double = functions(row.x, row.y);
    row.single = functions(row.x as f32, row.y as f32);
}

/// The ends of both precisions, and where a function overflows, underflows or changes its method.
const SPECIAL: &str = "0 5e-324 1e-320 2.3e-308 1e-160 1.5e-45 1e-40 1e-20 1e-8 0.5 0.55 0.99999994 0.9999999999999999 1 2 \
    10 20 26.5 27.2 40 88.7 89.4 127.9 149 709.7 710.4 1023.9 1024 1074 1e9 1e22 3.4e38 1e160 1.7e308 inf NaN";

fn inputs() -> Vec<(f64, f64)> {
    let sizes = SPECIAL.split_whitespace().map(|text| text.parse::<f64>().unwrap());
    let special: Vec<_> = sizes.flat_map(|size| [size, -size]).collect();
    let mut inputs: Vec<_> = special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y))).collect();
    let mut dice = Dice::new(17);
    for k in 0..40_000 {
        let x = match k % 8 {
            0 => f64::from_bits(dice.0.bits()),
            1 => f32::from_bits(dice.0.bits() as u32).into(),
            2 => dice.between(-1100.0, 1100.0),
            3 => dice.between(-30.0, 30.0),
            4 => dice.between(-1.0, 1.0) / (1u64 << dice.below(60)) as f64,
            5 => 1.0 + dice.between(-0.5, 0.5) / (1u64 << dice.below(50)) as f64,
            6 => (dice.below(1 << 34) >> dice.below(34)) as f64 * FRAC_PI_2,
            _ => dice.between(-2.0, 2.0),
        };
        let y = if dice.flip() { x * dice.between(-3.0, 3.0) } else { f64::from_bits(dice.0.bits()) };
        inputs.push((x, y));
    }
    inputs
}

fn ulps<R: Real>(a: R, b: R) -> u64 {
    if a.is_nan() && b.is_nan() { 0 } else { a.sort_key().abs_diff(b.sort_key()) }
}

fn check<R: Real>(x: R, y: R, found: [R; COUNT], most_ulps: u64) {
    let on_host = functions(x, y);
    let library = from_c_library(x.to_f64(), y.to_f64()).map(R::of);
    for (k, name) in NAMES.iter().enumerate() {
        let is_exact = !library[k].is_finite() || x == R::ZERO || x.is_infinite();
        let allowed = if is_exact { 0 } else { most_ulps };
        assert!(
            ulps(found[k], on_host[k]) == 0 && ulps(found[k], library[k]) <= allowed,
            "{name} of {x:?}, {y:?}: {:?}, on the host {:?}, in the C library {:?}",
            found[k],
            on_host[k],
            library[k]
        );
    }
}

pub fn are_portable_and_close(context: &Context) -> Result<()> {
    let rows: Vec<_> =
        inputs().into_iter().map(|(x, y)| Row { x, y, double: [0.0; COUNT], single: [0.0; COUNT] }).collect();
    let mut rows = Vector::from_slice(context, &rows)?;
    rows.for_each(evaluate())?;
    for row in rows.iter()? {
        // In `f64` the C library has errors of its own.
        check(row.x, row.y, row.double, 4);
        check(row.x as f32, row.y as f32, row.single, 2);
    }
    Ok(())
}

fn check_exact_results<R: Real>(most_tens: i32) {
    for k in -120..120 {
        let power = R::of(2_f64.powi(k));
        assert_eq!(R::of(k.into()).exp2(), power);
        assert_eq!(power.log2(), R::of(k.into()));
    }
    for k in 0..=most_tens {
        assert_eq!(R::of(10_f64.powi(k)).log10(), R::of(k.into()));
    }
    for k in -250..250 {
        let k = R::of(k.into());
        assert_eq!((k * k * k).cbrt(), k);
        assert_eq!((R::of(3.0) * k).hypot(R::of(4.0) * k), R::of(5.0) * k.abs());
    }
    assert_eq!(R::ONE.acos(), R::ZERO);
    assert_eq!(R::ONE.asin(), R::of(FRAC_PI_2));
    assert_eq!(R::ONE.atan(), R::of(FRAC_PI_2 / 2.0));
}

pub fn exact_results_are_exact() {
    check_exact_results::<f32>(10);
    check_exact_results::<f64>(22);
}

/// Users' runs rest on these bits, which are those of version 0.1.0.
pub fn released_values_keep_their_bits() {
    let mut random = Random::new(1, 2, 3);
    let mut digest = Digest::of(0);
    for k in 0..20_000 {
        let normal = random.normal();
        let x = normal * 2_f64.powi(k % 50 - 10);
        let y = random.uniform();
        let tiny = f64::from_bits(random.bits() >> 11);
        let logarithms = [Real::ln(x.abs()), Real::ln(tiny)];
        let others = [normal, Real::exp(x), Real::sin(x), Real::cos(x), Real::powf(y, x)];
        digest = digest.with(logarithms).with(others);
    }
    assert_eq!(digest.to_string(), "fff106434807a410");
}
