//! Each reducer, against what it should give.

use crate::common::{Dice, Suite, assert_close, assert_error, job};
use crate::named;
use corpuscle::{
    Aggregate, All, And, ArgMax, ArgMin, ArgMinMax, Array, ArrayView, Backend, Context, ErrorKind, Max, Min, MinMax,
    Number, Or, Product, Random, Reduce, Result, Vector, View, helper, kernel,
};

#[kernel]
fn survey<T: Number>(value: &T, #[index] index: usize) -> (T, Product<T>, Min<T>, Max<T>, MinMax<T>, ArgMinMax<T>) {
    (*value, Product(*value), Min(*value), Max(*value), MinMax::of(*value), ArgMinMax::of(*value, index))
}

#[kernel]
fn bits(value: &u32) -> (And<u32>, Or<u32>, And<bool>, Or<bool>) {
    (And(*value), Or(*value), And(*value > 1), Or(*value > 1))
}

fn identities_do_not_show(context: &Context) -> Result<()> {
    let (sum, Product(product), _, Max(max), both, located) =
        Vector::from_slice(context, &[-2.0, -1.0])?.reduce(survey())?;
    assert_eq!((sum, product, max, both.min, both.max), (-3.0, 2.0, -1.0, -2.0, -1.0));
    assert_eq!((located.min.get(), located.max.get()), (Some((-2.0, 0)), Some((-1.0, 1))));
    let (_, _, Min(min), .., located) = Vector::from_slice(context, &[f64::INFINITY])?.reduce(survey())?;
    assert_eq!((min, located.min.get()), (f64::INFINITY, Some((f64::INFINITY, 0))));
    assert_eq!(Vector::from_slice(context, &[3, 1])?.reduce(bits())?, (And(1), Or(3), And(false), Or(true)));
    assert_eq!(Vector::from_slice(context, &[u32::MAX; 3])?.min_element(All)?, Some((u32::MAX, 0)));
    assert_eq!(Vector::from_slice(context, &[0_u32; 5000])?.max_element(All)?, Some((0, 0)));
    assert_eq!(Vector::<u32>::new(context).min_element(All)?, None);
    Ok(())
}

fn nan_wins_from_anywhere(context: &Context) -> Result<()> {
    for (len, at) in [(3, 0), (3, 1), (3, 2), (9000, 4321)] {
        let values: Vec<_> = (0..len).map(|k| if k == at || k == 8000 { f64::NAN } else { k as f64 }).collect();
        let (_, _, Min(min), Max(max), both, located) = Vector::from_slice(context, &values)?.reduce(survey())?;
        assert!(
            [min, max, both.min, both.max, located.min.value, located.max.value].iter().all(|value| value.is_nan())
        );
        assert_eq!((located.min.index, located.max.index), (at, at));
    }
    Ok(())
}

#[kernel]
fn lowest(value: &i64, #[index] index: usize) -> ArgMin<i64> {
    ArgMin::of(*value, index)
}

#[kernel]
fn lift(value: &mut i64, lowest: &View<ArgMin<i64>>) -> ArgMax<i64> {
    *value -= lowest.get(0).value;
    ArgMax::of(*value, lowest.get(0).index)
}

fn arg_min_goes_to_either_side(context: &Context) -> Result<()> {
    let mut values =
        Vector::from_slice(context, &(0..10_001).map(|k| if k == 5000 { -101 } else { k }).collect::<Vec<_>>())?;
    assert_eq!((values.reduce(lowest())?.get(), values.min_element(All)?), (Some((-101, 5000)), Some((-101, 5000))));
    let mut result = Vector::zeros(context, 1)?;
    let downloaded = context.usage().bytes_to_host;
    values.reduce_into(lowest(), &mut result, 0)?;
    assert_eq!(values.reduce(lift(&*result.to_kernel(All)?))?.get(), Some((10_101, 5000)));
    assert_eq!(context.usage().bytes_to_host, downloaded);
    assert_eq!(result.get(0)?.get(), Some((-101, 5000)));
    values.clear();
    values.reduce_into(lowest(), &mut result, 0)?;
    assert_eq!(result.get(0)?.get(), None);
    Ok(())
}

#[kernel(index)]
fn twice_and_once<const D: usize>(index: [i64; D], values: &ArrayView<f64, D>) -> [f64; 2] {
    [2.0 * values.get(index), values.get(index)]
}

#[kernel(index)]
fn twice_and_once_binned<const D: usize>(index: [i64; D], values: &ArrayView<f64, D>) -> [(usize, f64); 2] {
    [(0, 2.0 * values.get(index)), (1, values.get(index))]
}

fn threes<const D: usize>(context: &Context, shape: [usize; D]) -> Result<()> {
    let mut threes = Array::new(context, shape)?;
    let mut bins = Vector::from_slice(context, &[9.0; 2])?;
    threes.fill(3.0)?;
    let view = threes.to_kernel(All)?;
    let expected = [6.0, 3.0].map(|each| each * threes.len() as f64);
    assert_eq!(context.reduce(threes.indices(), twice_and_once(&view))?, expected);
    context.histogram(threes.indices(), twice_and_once_binned(&view), &mut bins)?;
    bins.to_vec().map(|bins| assert_eq!(bins, expected))
}

fn arrays_of_sums(context: &Context) -> Result<()> {
    threes(context, [4, 5])?;
    threes(context, [4, 5, 10])
}

#[helper]
fn sample(index: usize) -> (usize, (u32, f64)) {
    let mut random = Random::new(3, index as u64, 0);
    ((random.bits() % 10_000) as usize, (1, random.uniform()))
}

#[kernel(index)]
fn samples(index: usize) -> (usize, (u32, f64)) {
    sample(index)
}

fn a_large_histogram_is_right_and_repeats(context: &Context) -> Result<()> {
    let mut bins = Vector::zeros(context, 10_000)?;
    let mut expected = vec![(0, 0.0); 10_000];
    (0..300_000).map(sample).for_each(|(bin, value)| expected[bin] = expected[bin].combine(value));
    context.histogram(300_000, samples(), &mut bins)?;
    let first = bins.to_vec()?;
    for (found, expected) in first.iter().zip(expected) {
        assert_eq!(found.0, expected.0);
        assert_close(found.1, expected.1, 1e-12, "a bin");
    }
    context.histogram(300_000, samples(), &mut bins)?;
    assert!(bins.to_vec()? == first);
    bins.truncate(9000);
    assert_error(
        context.histogram(1000, samples(), &mut bins).and_then(|()| context.wait()),
        ErrorKind::Kernel,
        "out of bounds for length 9000",
    );
    Ok(())
}

/// The two largest values.
#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Podium(f64, f64);

#[helper]
impl Reduce for Podium {
    fn identity() -> Self {
        Self(f64::MIN, f64::MIN)
    }

    fn combine(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.0.min(other.0).max(self.1.max(other.1)))
    }
}

#[kernel]
fn compete(value: &f64) -> (Podium, f64) {
    (Podium(*value, f64::MIN), *value)
}

fn a_reducer_of_ones_own_and_a_sum_that_repeats(context: &Context) -> Result<()> {
    let mut dice = Dice::new(1);
    let mut values: Vec<_> =
        (0..200_003).map(|_| dice.between(-1.0, 1.0) * 10_f64.powi(dice.below(12) as i32)).collect();
    let mut vector = Vector::from_slice(context, &values)?;
    let first = vector.reduce(compete())?;
    (0..10).try_for_each(|_| vector.reduce(compete()).map(|again| assert_eq!(again, first)))?;
    assert_close(first.1, values.iter().sum(), 10.0, "the sum");
    values.sort_by(|a, b| b.total_cmp(a));
    assert_eq!(first.0, Podium(values[0], values[1]));
    Ok(())
}

/// Each of these breaks one law.
macro_rules! lawless {
    ($($name:ident in $kernel:ident: $identity:literal, |$a:ident, $b:ident| $combined:expr;)*) => {$(
        #[derive(Aggregate, Clone, Copy)]
        struct $name(f64);

        #[helper]
        impl Reduce for $name {
            fn identity() -> Self {
                Self($identity)
            }

            fn combine(self, other: Self) -> Self {
                let $a = self.0;
                let $b = other.0;
                Self($combined)
            }
        }

        #[kernel]
        fn $kernel(value: &f64) -> $name {
            $name(*value)
        }
    )*};
}

lawless! {
    FromOne in from_one: 1.0, |a, b| a + b;
    Latest in latest: 0.0, |a, b| if b == 0.0 { a } else { b };
    Gap in gap: 0.0, |a, b| (a - b).abs();
}

fn reduces_with_and_without_laws(context: &Context) -> Result<()> {
    let mut values = Vector::from_slice(context, &[0.1, 7.3, 2.9, 4.7, 1.3])?;
    for _ in 0..2 {
        values.reduce(from_one())?;
        values.reduce(latest())?;
        values.reduce(gap())?;
        values.reduce(compete())?;
    }
    Ok(())
}

fn mirror_notes_each_broken_law_once() {
    let notes_on = |backend| {
        let outcome = job("reduces_with_and_without_laws", backend, 1);
        let notes = outcome.stderr.lines().filter(|line| line.starts_with("note: kernel"));
        let notes: Vec<_> = notes.map(String::from).collect();
        outcome.succeeds();
        notes
    };
    let expected = [
        ["`from_one`", "FromOne`", "`identity` changes"],
        ["`latest`", "Latest`", "not commutative"],
        ["`gap`", "Gap`", "not associative"],
    ];
    let notes = notes_on(Backend::Mirror);
    assert_eq!(notes.len(), expected.len(), "{notes:?}");
    for (note, words) in notes.iter().zip(expected) {
        assert!(words.iter().all(|word| note.contains(word)), "{note}");
    }
    assert!(notes_on(Backend::Cpu).is_empty());
}

pub fn add(suite: &mut Suite) {
    suite.programs(named![reduces_with_and_without_laws]);
    suite.plain(named![mirror_notes_each_broken_law_once]);
    suite.local(named![
        identities_do_not_show,
        nan_wins_from_anywhere,
        arg_min_goes_to_either_side,
        arrays_of_sums,
        a_large_histogram_is_right_and_repeats,
        a_reducer_of_ones_own_and_a_sum_that_repeats,
    ]);
}
