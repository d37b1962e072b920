//! Arrays of any layout, against nested loops.

use crate::common::{Dice, Suite, assert_error};
use crate::named;
use corpuscle::ErrorKind::{Input, Kernel};
use corpuscle::{Aggregate, All, Array, ArrayView, Context, Indices, Layout, Order, Result, Vector, Window, kernel};
use std::ops::Range;

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Site {
    code: i64,
    visits: u8,
}

#[kernel]
fn stamp(site: &mut Site, #[index] [i, j, k]: [i64; 3], base: i64) {
    site.code = base + 100 * i + 10 * j + k;
}

#[kernel]
fn count(site: &mut Site) -> u64 {
    site.visits += 1;
    1
}

#[kernel(index)]
fn count_in(mut window: Window<Site, 3>) -> u64 {
    for i in window.start(0)..window.end(0) {
        for j in window.start(1)..window.end(1) {
            for k in window.start(2)..window.end(2) {
                let site = window.get([i, j, k]);
                window.set([i, j, k], Site { code: site.code, visits: site.visits + 1 });
            }
        }
    }
    1
}

const SHAPE: [usize; 3] = [5, 7, 9];

fn layout(dice: &mut Dice) -> Layout<3> {
    Layout::new(SHAPE)
        .order(if dice.flip() { Order::RowMajor } else { Order::ColumnMajor })
        .pitch_multiple(1 + dice.below(8))
}

fn boxed(dice: &mut Dice, shape: [usize; 3]) -> [Range<usize>; 3] {
    std::array::from_fn(|axis| {
        let start = dice.below(SHAPE[axis] - shape[axis] + 1);
        start..start + shape[axis]
    })
}

/// The place in a row-major model of each index of a box, with the index.
fn places([is, js, ks]: &[Range<usize>; 3]) -> Vec<(usize, [usize; 3])> {
    let lines = is.clone().flat_map(|i| js.clone().map(move |j| (i, j)));
    lines
        .flat_map(|(i, j)| ks.clone().map(move |k| ((i * 7 + j) * 9 + k, [i - is.start, j - js.start, k - ks.start])))
        .collect()
}

fn boxes_of_any_layout_match_a_model(context: &Context) -> Result<()> {
    for seed in 0..20 {
        let mut dice = Dice::new(seed);
        let mut array = Array::<Site, 3>::new(context, layout(&mut dice))?;
        let mut other = Array::new(context, layout(&mut dice))?;
        let plain_layout = layout(&mut dice);
        let mut model = vec![Site::zero(); 315];
        let mut memory = vec![Site::zero(); plain_layout.storage_len()?];
        let mut plain = Array::over(&mut memory[..], plain_layout)?;
        for base in (0..20).map(|step| 1000 * step) {
            let shape = SHAPE.map(|len| dice.below(len + 1));
            let here = boxed(&mut dice, shape);
            let there = boxed(&mut dice, shape);
            let places = places(&here);
            let mut part = array.slice_mut(here)?;
            let stamped = |[i, j, k]: [usize; 3]| base + (100 * i + 10 * j + k) as i64;
            let mut expect = |site: &dyn Fn(Site, [usize; 3]) -> Site| {
                places.iter().for_each(|&(at, index)| model[at] = site(model[at], index))
            };
            let visited = |site: Site, _| Site { visits: site.visits + 1, ..site };
            match dice.below(6) {
                0 => part.for_each(stamp(base)).map(|()| expect(&|site, index| Site { code: stamped(index), ..site })),
                1 => part.fill(Site { code: base, visits: 7 }).map(|()| expect(&|_, _| Site { code: base, visits: 7 })),
                2 => part
                    .reduce_flat(count())
                    .map(|calls| assert_eq!(calls, places.len() as u64))
                    .map(|()| expect(&visited)),
                3 => part
                    .reduce_along([&[][..], &[0], &[2, 1], &[0, 1, 2]][dice.below(4)], count_in())
                    .map(|_| expect(&visited)),
                way => {
                    other.slice_mut(there.clone())?.for_each(stamp(base))?;
                    plain.copy_from(&other)?;
                    expect(&|_, index| Site { code: stamped(index), visits: 0 });
                    if way == 4 { part.copy_from(&other.slice(there)?) } else { part.copy_from(&plain.slice(there)?) }
                }
            }?;
        }
        assert_eq!(array.to_vec()?, model, "seed {seed}");
        assert_eq!(array.get([4, 0, 8])?, model[4 * 63 + 8]);
    }
    Ok(())
}

#[kernel]
fn flat_number(value: &mut u32, #[index] index: usize) {
    *value = index as u32;
}

fn memory_has_the_stated_order(context: &Context) -> Result<()> {
    let mut padded = Array::new(context, Layout::new([2, 3]).order(Order::ColumnMajor).pitch_multiple(3))?;
    padded.for_each_flat(flat_number())?;
    padded.set([1, 2], 9)?;
    assert_eq!(
        (padded.storage().to_vec()?, padded.to_vec()?),
        (vec![0, 1, 0, 2, 3, 0, 4, 9, 0], vec![0, 2, 4, 1, 3, 9])
    );
    let mut six = Array::new(context, [2, 1, 3, 2, 1, 2])?;
    six.for_each_flat(flat_number())?;
    assert_eq!((six.get([1, 0, 2, 0, 0, 1])?, six.to_vec()?), (21, (0..24).collect()));
    Ok(())
}

#[cfg(feature = "ndarray")]
fn ndarray_sees_the_same_elements(context: &Context) -> Result<()> {
    let mut padded = Array::new(context, Layout::new([3, 4]).order(Order::ColumnMajor).pitch_multiple(8))?;
    padded.for_each_flat(flat_number())?;
    padded.slice_mut([1..3, 1..2])?.to_ndarray_mut()?.fill(77);
    assert_eq!(padded.to_ndarray()?.iter().copied().collect::<Vec<_>>(), [0, 3, 6, 9, 1, 77, 7, 10, 2, 77, 8, 11]);
    Ok(())
}

#[kernel(index)]
fn read([i, j]: [i64; 2], values: &ArrayView<u32, 2>) -> u32 {
    values.get([values.len_along(0) - 1 - i, j - 1])
}

#[kernel(index)]
fn trespass(mut window: Window<u32, 2>) {
    window.set([0, 0], 1);
}

fn mistakes_give_the_axis_and_the_values(context: &Context) -> Result<()> {
    let mut array = Array::<u32, 2>::new(context, [3, 4])?;
    assert_error(
        Array::<u8, 3>::new(context, [1 << 30, 1 << 30, 16]),
        Input,
        "overflows at axis 0: 17179869184 times 1073741824",
    );
    assert_error(Array::<u8, 1>::new(context, Layout::new([4]).pitch_multiple(0)), Input, "multiple of 0");
    assert_error(array.copy_from(&Array::new(context, [3, 5])?), Input, "axis 1 has 5 and 4");
    assert_error(array.slice([0..3, 2..5]), Input, "the range 2..5 is out of bounds for length 4 along axis 1");
    assert_error(array.get([3, 0]), Input, "index 3 is out of bounds for length 3 along axis 0");
    assert_error(Array::over(Vector::from(vec![0; 11]), [3, 4]), Input, "needs 12 elements, but the storage has 11");
    assert_error(array.for_each_along(&[2], trespass()), Input, "the axes [2]");
    let outside = context.reduce(array.indices(), read(&*array.to_kernel(All)?));
    assert_error(outside, Kernel, "kernel `read`: index -1 is out of bounds for length 4 along axis 1");
    assert_error(array.for_each_along(&[1], trespass()).and(context.wait()), Kernel, "index 0 is outside the window");
    Ok(())
}

fn tiled_boxes_are_written_once(context: &Context) -> Result<()> {
    for order in [Order::RowMajor, Order::ColumnMajor] {
        let mut array = Array::<Site, 3>::new(context, Layout::new(SHAPE).order(order))?;
        // Only the host has this, and a kernel that overwrites other elements must not lose it.
        array.set([0, 0, 0], Site { code: -1, visits: 0 })?;
        let tiled = Indices::new([1..5, 2..7, 0..8]).tiles([3, 2, 5]);
        array.for_each_in(tiled.clone(), stamp(1000))?;
        assert_eq!(array.reduce_in(tiled, count())?, 4 * 5 * 8);
        assert_eq!(array.reduce_in(Indices::new([0..5, 9..9, 0..9]), count())?, 0);
        for (number, site) in (0..).zip(array.to_vec()?) {
            let [i, j, k] = [number / 63, number / 9 % 7, number % 9];
            let untouched = Site { code: -i64::from(number == 0), visits: 0 };
            let is_inside = i >= 1 && j >= 2 && k < 8;
            assert_eq!(site, if is_inside { Site { code: 1000 + 100 * i + 10 * j + k, visits: 1 } } else { untouched });
        }
        for outside in [-1..3, 0..8] {
            let refused = array.for_each_in(Indices::new([0..5, outside, 0..9]), stamp(0));
            assert_error(refused, Input, "out of bounds for length 7 along axis 1");
        }
        assert_error(array.for_each_in(array.indices().tiles([1, 0, 1]), stamp(0)), Input, "is 0 along axis 1");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        boxes_of_any_layout_match_a_model,
        memory_has_the_stated_order,
        tiled_boxes_are_written_once,
        mistakes_give_the_axis_and_the_values
    ]);
    #[cfg(feature = "ndarray")]
    suite.local(named![ndarray_sees_the_same_elements]);
}
