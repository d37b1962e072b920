//! Scans, sorts and compactions, against std's.

use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::named;
use corpuscle::{Aggregate, All, Context, ErrorKind, Max, Reduce, Result, Vector, View, helper, kernel};

/// Around every size at which a warp, a block, a tile, a task or a level of the scan's tree ends.
fn sizes(largest: usize) -> impl Iterator<Item = usize> {
    let ends = [1, 8, 32, 256, 512, 1024, 2048, 4096, 8192, 16_384, 32 * 2048, 32 * 4096, 1024 * 4096];
    ends.into_iter().filter(move |&end| end <= largest).flat_map(|end| [end - 1, end, end + 1])
}

fn running<T: Reduce>(values: impl Iterator<Item = T>) -> Vec<T> {
    let total = |total: &mut T, value| {
        *total = total.combine(value);
        Some(*total)
    };
    [T::identity()].into_iter().chain(values.scan(T::identity(), total)).collect()
}

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Row {
    small: u8,
    peak: Max<i32>,
    real: f64,
    place: usize,
}

fn rows(len: usize) -> Vec<Row> {
    let mut dice = Dice::new(len as u64);
    let real = |dice: &mut Dice| {
        [0.0, -0.0, f64::NEG_INFINITY, 1.5].get(dice.below(40)).copied().unwrap_or(dice.between(-1e3, 1e3))
    };
    (0..len)
        .map(|place| Row {
            small: dice.below(256) as u8,
            peak: Max(dice.below(place + 9) as i32 - 7),
            real: real(&mut dice),
            place,
        })
        .collect()
}

fn scans_match_a_running_total(context: &Context) -> Result<()> {
    for len in sizes(1 << 17) {
        let rows = rows(len);
        let three = (Row::SMALL, Row::PEAK, Row::PLACE);
        let mut before = Vector::from_slice(context, &rows)?;
        let mut through = Vector::from_slice(context, &rows)?;
        before.exclusive_scan(three)?;
        through.inclusive_scan(three)?;
        let expected = running(rows.iter().map(|row| (row.small, row.peak, row.place)));
        let found = |vector: Vector<Row>| {
            vector.iter().map(|rows| rows.map(|row| (row.small, row.peak, row.place)).collect::<Vec<_>>())
        };
        assert!(found(before)? == expected[..len] && found(through)? == expected[1..], "length {len}");
    }
    for len in sizes(1 << 22).skip(30) {
        let values: Vec<u32> = (0..len as u32).map(|k| k.wrapping_mul(0x9e37_79b9)).collect();
        let mut vector = Vector::from_slice(context, &values)?;
        vector.exclusive_scan(All)?;
        assert!(vector.to_vec()? == running(values.into_iter())[..len], "length {len}");
    }
    Ok(())
}

fn a_scan_of_floats_repeats(context: &Context) -> Result<()> {
    let mut dice = Dice::new(5);
    let values: Vec<_> = (0..700_001).map(|_| dice.between(-1.0, 1.0)).collect();
    let scanned =
        || Vector::from_slice(context, &values).and_then(|mut vector| vector.inclusive_scan(All).and(vector.to_vec()));
    let first = scanned()?;
    first
        .iter()
        .zip(&running(values.iter().copied())[1..])
        .for_each(|(&found, &expected)| assert_close(found, expected, 1e-9, "a sum"));
    (0..5).try_for_each(|_| scanned().map(|again| assert!(again == first)))
}

#[derive(Aggregate, Clone, Copy)]
struct Small(u32);

#[helper]
impl Reduce for Small {
    fn identity() -> Self {
        Self(0)
    }

    fn combine(self, other: Self) -> Self {
        assert!(self.0 + other.0 < 9, "too large");
        Self(self.0 + other.0)
    }
}

fn a_fault_ends_a_scan(context: &Context) -> Result<()> {
    let mut values = Vector::zeros(context, 1 << 20)?;
    values.set(70_000, Small(9))?;
    assert_error(values.exclusive_scan(All).and(context.wait()), ErrorKind::Kernel, "too large");
    Ok(())
}

#[kernel]
fn real(row: &Row) -> f64 {
    row.real
}

#[kernel]
fn peak(row: &Row) -> i32 {
    row.peak.0 % 11 - 5
}

#[kernel]
fn is_rare(row: &Row) -> bool {
    row.small < 100
}

fn sorts_are_stable(context: &Context) -> Result<()> {
    for len in sizes(1 << 16) {
        let mut rows = rows(len);
        let mut vector = Vector::from_slice(context, &rows)?;
        vector.sort_by_key(real())?;
        rows.sort_by(|a, b| a.real.total_cmp(&b.real));
        assert!(vector.to_vec()? == rows, "length {len}");
        vector.sort_by_key(peak())?;
        rows.sort_by_key(|row| row.peak.0 % 11 - 5);
        assert!(vector.to_vec()? == rows, "length {len}");
    }
    Ok(())
}

#[kernel]
fn first_member(pair: &(u64, u32)) -> u64 {
    pair.0
}

/// Keys that agree in their leading bits come in runs, around the length up to which those are sorted on their own.
fn long_keys_with_ties_are_sorted(context: &Context) -> Result<()> {
    let mut dice = Dice::new(8);
    for run in [1, 2, 31, 32, 33, 34, 500] {
        for low_bits in [0, 0xf0f0_f00f] {
            let leading: Vec<_> = (0..9000 / run).map(|_| dice.0.bits()).collect();
            let key = |place: usize| leading[place % leading.len()] ^ dice.0.bits() & low_bits;
            let mut pairs: Vec<_> = (0..leading.len() * run).map(key).zip(0..).collect();
            let mut vector = Vector::from_slice(context, &pairs)?;
            vector.sort_by_key(first_member())?;
            pairs.sort_by_key(|pair| pair.0);
            assert!(vector.to_vec()? == pairs, "runs of {run} that differ in {low_bits:#x}");
        }
    }
    Ok(())
}

#[kernel]
fn mark(row: &mut Row) -> usize {
    row.real = 1.0;
    row.place
}

#[kernel(index)]
fn place_at(index: usize, places: &View<usize>) -> usize {
    places.get(index)
}

fn selections_match_a_filter(context: &Context) -> Result<()> {
    for len in sizes(1 << 17) {
        let mut rows = rows(len);
        let mut vector = Vector::from_slice(context, &rows)?;
        let (list, rare): (_, Vec<_>) =
            (vector.select(is_rare())?, rows.iter().copied().filter(|row| row.small < 100).collect());
        assert!(
            list.iter()?.eq(rare.iter().map(|row| row.place)) && vector.gather(&list)?.to_vec()? == rare,
            "length {len}"
        );
        let places: usize = rare.iter().map(|row| row.place).sum();
        assert_eq!(context.reduce(&list, place_at(&*vector.to_kernel(Row::PLACE)?))?, places);
        assert_eq!(vector.reduce_at(&list, mark())?, places);
        rows.iter_mut().filter(|row| row.small < 100).for_each(|row| row.real = 1.0);
        assert!(vector.to_vec()? == rows, "length {len}");
        vector.scatter(&list, &Vector::from_slice(context, &rare)?)?;
        vector.retain(is_rare())?;
        assert!(vector.to_vec()? == rare, "length {len}");
    }
    Ok(())
}

#[kernel]
fn increment(row: &mut Row) {
    row.small += 1;
}

fn nothing_goes_stale_in_between(context: &Context) -> Result<()> {
    type Step = fn(&mut Vector<Row>) -> Result<()>;
    let steps: [Step; 5] = [
        |_| Ok(()),
        |rows| rows.resize(5000),
        |rows| rows.sort_by_key(real()),
        |rows| rows.remove(1).map(drop),
        |rows| rows.retain(is_rare()).map(drop),
    ];
    for (before, after) in steps.iter().flat_map(|before| steps.iter().map(move |after| (before, after))) {
        let mut rows = Vector::<Row>::zeros(context, 3)?;
        rows.set(0, Row { small: 1, ..Row::zero() })?;
        before(&mut rows).and(rows.for_each(increment())).and(after(&mut rows))?;
        assert_eq!(rows.get(0)?.small, 2);
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        scans_match_a_running_total,
        a_scan_of_floats_repeats,
        a_fault_ends_a_scan,
        sorts_are_stable,
        long_keys_with_ties_are_sorted,
        selections_match_a_filter,
        nothing_goes_stale_in_between,
    ]);
}
