//! The functions that have the same bits everywhere, against the C library's, which are within 1 ulp of the truth.

use crate::common::{Dice, Suite};
use crate::named;
use corpuscle::{Context, Real, Result, Vector, helper, kernel};

#[helper]
fn functions<R: Real>(x: R, y: R) -> [R; 5] {
    [x.exp(), x.ln(), x.sin(), x.cos(), x.powf(y)]
}

#[kernel]
fn evaluate(row: &mut (f64, f64, [f64; 5], [f32; 5])) {
    row.2 = functions(row.0, row.1);
    row.3 = functions(row.0 as f32, row.1 as f32);
}

fn inputs() -> Vec<(f64, f64)> {
    let sizes = [
        0.0,
        1e-320,
        f64::MIN_POSITIVE,
        0.5,
        1.0,
        2.0,
        3.0,
        9.0,
        709.7,
        745.0,
        1e9,
        1e22,
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
    ];
    let special = sizes.map(|size| [size, -size]).concat();
    let mut dice = Dice::new(8);
    let mut inputs: Vec<_> = special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y))).collect();
    for k in 0..100_000 {
        let x = match k % 5 {
            0 => f64::from_bits(dice.0.bits()),
            1 => dice.between(-750.0, 750.0),
            2 => 1.0 + dice.between(-0.5, 0.5) / (1u64 << dice.below(50)) as f64,
            3 => (dice.below(1 << 34) >> dice.below(34)) as f64 * std::f64::consts::FRAC_PI_2,
            _ => dice.between(0.0, 4.0),
        };
        inputs.push((
            x,
            if dice.flip() { dice.between(-740.0, 709.0) / x.abs().ln() } else { dice.below(41) as f64 / 2.0 - 10.0 },
        ));
    }
    inputs
}

fn check<R: Real>(x: R, y: R, found: [R; 5]) {
    let wide_x = x.to_f64();
    let wide_y = y.to_f64();
    let library = [wide_x.exp(), wide_x.ln(), wide_x.sin(), wide_x.cos(), wide_x.powf(wide_y)].map(R::of);
    for (k, on_host) in functions(x, y).into_iter().enumerate() {
        let ulps = |other: R| {
            if found[k].is_nan() && other.is_nan() { 0 } else { found[k].sort_key().abs_diff(other.sort_key()) }
        };
        let is_exact = !library[k].is_finite() || library[k].fract() == R::ZERO && library[k].abs() < R::of(1e6);
        assert!(
            ulps(on_host) == 0 && ulps(library[k]) <= u64::from(!is_exact),
            "function {k} of {x:?}, {y:?}: {:?}, {on_host:?}, {:?}",
            found[k],
            library[k]
        );
    }
}

fn functions_are_portable_and_close(context: &Context) -> Result<()> {
    let rows: Vec<_> = inputs().into_iter().map(|(x, y)| (x, y, [0.0; 5], [0.0; 5])).collect();
    let mut rows = Vector::from_slice(context, &rows)?;
    rows.for_each(evaluate())?;
    // No `f64` is nearer to a multiple of a right angle. The C library misses it by 8 ulp.
    assert_eq!(functions(6_381_956_970_095_103.0 * 2_f64.powi(797), 1.0)[3], -4.687_165_924_254_628e-19);
    for (x, y, double, single) in rows.iter()? {
        check(x, y, double);
        check(x as f32, y as f32, single);
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![functions_are_portable_and_close]);
}
