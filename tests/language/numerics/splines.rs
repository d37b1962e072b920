//! Spline tables, against the functions that they sample.

use super::assert_same_bits;
use crate::common::{assert_close, assert_error};
use corpuscle::numerics::{Spline, SplineView};
use corpuscle::{Aggregate, Context, ErrorKind, Result, Vector, kernel};

#[derive(Aggregate)]
struct Lookup {
    x: f64,
    value: f64,
    slope: f64,
}

#[kernel]
fn look_up(lookup: &mut Lookup, spline: &SplineView, curve: usize) {
    let (value, slope) = spline.curve_at(curve, lookup.x);
    lookup.value = value;
    lookup.slope = slope;
}

fn look_up_all(context: &Context, spline: &Spline, curve: usize, places: &[f64]) -> Result<Vec<Lookup>> {
    let lookups: Vec<_> = places.iter().map(|&x| Lookup { x, value: 0.0, slope: 0.0 }).collect();
    let mut lookups = Vector::from_slice(context, &lookups)?;
    let view = spline.to_kernel()?;
    lookups.for_each(look_up(&view, curve))?;
    lookups.to_vec()
}

#[kernel(index)]
fn value_or_zero(_: usize, spline: &SplineView<f32>, x: f32) -> f32 {
    if spline.contains(x) { spline.at(x).0 } else { 0.0 }
}

pub fn converge_and_match_the_host(context: &Context) -> Result<()> {
    let places: Vec<_> = (0..=3000).map(|k| f64::from(k) / 1000.0 - 1.0).collect();

    // A cubic is its own spline, however few the samples.
    let cubic = |x: f64| x * x * x - 2.0 * x + 0.5;
    for count in 4..9 {
        let samples: Vec<_> = (0..count).map(|k| cubic(3.0 * k as f64 / (count - 1) as f64 - 1.0)).collect();
        let spline = Spline::from_curves(context, -1.0..=2.0, &[vec![7.0; count], samples])?;
        for Lookup { x, value, slope } in look_up_all(context, &spline, 1, &places)? {
            assert_close(value, cubic(x), 1e-13, x);
            assert_close(slope, 3.0 * x * x - 2.0, 1e-13, x);
        }
    }

    let largest_errors = |intervals: usize| -> Result<[f64; 2]> {
        let spline = Spline::from_fn(context, -1.0..=2.0, intervals + 1, f64::exp)?;
        let mut errors = [0.0_f64; 2];
        for Lookup { x, value, slope } in look_up_all(context, &spline, 0, &places)? {
            assert_same_bits((value, slope), spline.at(x)?);
            errors = [errors[0].max((value - x.exp()).abs()), errors[1].max((slope - x.exp()).abs())];
        }
        Ok(errors)
    };
    let coarse = largest_errors(50)?;
    let fine = largest_errors(100)?;
    assert_close((coarse[0] / fine[0]).log2(), 4.0, 0.1, "the order of the value");
    assert_close((coarse[1] / fine[1]).log2(), 3.0, 0.1, "the order of the slope");

    let single = Spline::<f32>::from_fn(context, 0.1..=0.7, 100, f64::sqrt)?;
    let view = single.to_kernel()?;
    for (x, expected) in [(0.1, 0.1_f64.sqrt()), (0.25, 0.5), (0.7, 0.7_f64.sqrt()), (0.71, 0.0), (f32::NAN, 0.0)] {
        assert_close(context.reduce(1, value_or_zero(&view, x))?.into(), expected, 3e-7, x);
    }
    Ok(())
}

#[kernel(index)]
fn clamped(_: usize, spline: &SplineView, x: f64) -> f64 {
    spline.at(spline.clamp(x)).0
}

pub fn keep_a_kink_local_in_hermite_form(context: &Context) -> Result<()> {
    let kinked = |x: f64| x * x * x + (x - 10.0).max(0.0);
    let samples: Vec<_> = (0..=20).map(|k| kinked(k.into())).collect();
    let spline = Spline::hermite(context, 0.0..=20.0, &[samples])?;
    // A difference of five samples is exact for a cubic.
    for Lookup { x, value, slope } in look_up_all(context, &spline, 0, &[2.0, 4.3, 7.99, 12.01, 17.5])? {
        assert_close(value, kinked(x), 1e-11, x);
        assert_close(slope, 3.0 * x * x + f64::from(x > 10.0), 1e-11, x);
    }
    let view = spline.to_kernel()?;
    for (x, inside) in [(-3.0, 0.0), (5.0, 5.0), (f64::INFINITY, 20.0)] {
        assert_close(context.reduce(1, clamped(&view, x))?, kinked(inside), 1e-11, x);
    }
    assert_error(context.reduce(1, clamped(&view, f64::NAN)), ErrorKind::Kernel, "outside the range of the spline");
    Ok(())
}

pub fn refuse_bad_input(context: &Context) -> Result<()> {
    let line = [0.0, 1.0, 2.0, 3.0];
    let refused = |spline: Result<Spline>, text| assert_error(spline, ErrorKind::Input, text);
    refused(Spline::from_samples(context, 0.0..=1.0, &line[..3]), "samples, not 3");
    refused(Spline::from_fn(context, 0.0..=1.0, usize::MAX, f64::sqrt), "a spline takes 4 to");
    refused(Spline::from_fn(context, 0.0..=1.0, 5, f64::recip), "at 0, is inf");
    refused(Spline::from_curves(context, 0.0..=1.0, &[line; 0]), "at least one curve");
    refused(Spline::from_curves(context, 0.0..=1.0, &[&line[..], &line[1..]]), "curve 1 has 3 samples");
    for end in [0.0, -1.0, f64::INFINITY, f64::NAN] {
        refused(Spline::from_samples(context, 0.0..=end, &line), "the range of a spline");
    }
    assert_error(Spline::<f32>::from_samples(context, 0.0..=1.0, &[1e40; 4]), ErrorKind::Input, "too large for `f32`");

    let two = Spline::from_curves(context, 0.0..=1.0, &[line, line])?;
    assert_error(two.at(0.5), ErrorKind::Input, "the spline has 2 curves");
    let outside = "outside the range of the spline, 0 to 1";
    for (curve, x, text) in
        [(0, -0.01, outside), (1, 1.01, outside), (0, f64::NAN, outside), (2, 0.5, "curve 2 is out")]
    {
        assert_error(two.curve_at(curve, x), ErrorKind::Input, text);
        assert_error(look_up_all(context, &two, curve, &[x]), ErrorKind::Kernel, text);
    }
    Ok(())
}
