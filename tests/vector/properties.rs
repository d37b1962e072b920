//! The types that a property can have, and their views.

use crate::common::{Suite, assert_error};
use crate::named;
use corpuscle::{
    Aabb, Aggregate, All, Atomic, BoundedList, Context, ErrorKind, HostOnly, List, Real, Result, Vec3, Vector, View,
    kernel,
};
use rayon::iter::ParallelIterator;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const _: () = {
    const fn is_seen_as<A: corpuscle::support::Viewable<Item = Item>, Item>() {}
    is_seen_as::<(i32, i64), (i32, i64)>();
    is_seen_as::<(i32, List<i64>), (i32, View<i64>)>();
    is_seen_as::<(i32, List<Aabb<f32, 2>>), (i32, View<Aabb<f32, 2>>)>();
    is_seen_as::<List<Aabb<f64, 3>>, View<Aabb<f64, 3>>>();
    is_seen_as::<Aabb<f64, 3>, Aabb<f64, 3>>();
    is_seen_as::<List<List<u8>>, View<List<u8>>>();
};

#[kernel]
fn flatten(flat: &mut i64, #[index] mut index: usize, outer: &View<(i32, List<i64>)>) {
    for row in 0..outer.len() {
        let (factor, inner) = outer.get(row);
        if index < inner.len() {
            *flat = factor as i64 * inner.get(index);
            return;
        }
        index -= inner.len();
    }
}

fn a_kernel_flattens_inner_vectors(context: &Context) -> Result<()> {
    let check = |outer: &Vector<(i32, List<i64>)>, expected: &[i64]| {
        let mut flat = Vector::zeros(context, expected.len())?;
        flat.for_each(flatten(&*outer.to_kernel(All)?))?;
        flat.to_vec().map(|flat| assert_eq!(flat, expected))
    };
    let nested = |lists: &[&[i64]]| {
        Vector::from_slice(context, &lists.iter().map(|list| (1, list.to_vec().into())).collect::<Vec<_>>())
    };
    check(&nested(&[&[1, 2, 3], &[4, 5, 6], &[7, 8, 9]])?, &[1, 2, 3, 4, 5, 6, 7, 8, 9])?;
    let mut uneven = nested(&[&[], &[1], &[], &[2, 3, 4, 5]])?;
    check(&uneven, &[1, 2, 3, 4, 5])?;
    uneven.update(1..2, |_, (_, list)| list.items_mut().extend([10, 11]))?;
    check(&uneven, &[1, 10, 11, 2, 3, 4, 5])
}

#[kernel(index)]
fn volumes(row: usize, groups: &View<List<List<Aabb<f32, 2>>>>) -> f32 {
    let lists = groups.get(row);
    let mut total = 0.0;
    for list in 0..lists.len() {
        for k in 0..lists.get(list).len() {
            let side = lists.get(list).get(k).high - lists.get(list).get(k).low;
            total += side[0] * side[1];
        }
    }
    total
}

#[kernel(index)]
fn past_the_end(row: usize, lists: &View<List<u8>>) -> u8 {
    lists.get(row).get(2)
}

fn views_nest_to_any_depth(context: &Context) -> Result<()> {
    let squares = |sides: &[f32]| {
        sides.iter().map(|&side| Aabb::new([1.0; 2].into(), [1.0 + side; 2].into())).collect::<List<_>>()
    };
    let groups = [vec![squares(&[1.0, 2.0]), squares(&[])].into(), List::default(), vec![squares(&[3.0])].into()];
    assert_eq!(context.reduce(3, volumes(&*Vector::from_slice(context, &groups)?.to_kernel(All)?))?, 14.0);
    let short = Vector::from_slice(context, &[List::from(vec![1, 2])])?;
    assert_error(
        context.reduce(1, past_the_end(&*short.to_kernel(All)?)),
        ErrorKind::Kernel,
        "index 2 is out of bounds for length 2",
    );
    Ok(())
}

#[derive(Aggregate, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Phase {
    Solid = 5,
    Liquid,
}

#[derive(Aggregate, Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Inner<R: Real> {
    is_on: bool,
    at: Vec3<R>,
    phase: Phase,
}

#[derive(Aggregate, Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Everything<R: Real> {
    inner: Inner<R>,
    bounds: Aabb<R, 3>,
    large: [[f64; 18]; 6],
    history: List<(u8, f64)>,
    contacts: BoundedList<u16, 2>,
    notes: HostOnly<BTreeMap<String, i8>>,
}

#[kernel]
fn advance<R: Real>(all: &mut Everything<R>, #[index] index: usize) {
    all.inner.is_on = all.inner.phase == Phase::Solid;
    all.inner.phase = Phase::Liquid;
    all.bounds.high = all.inner.at * R::of(2.0);
    all.large[5][17] += index as f64;
    all.contacts.push(index as u16);
    for k in 0..all.history.len() {
        let (count, sum) = all.history.get(k);
        all.history.set(k, (count + 1, sum + 0.5));
    }
}

fn every_kind_of_property_goes_there_and_back(context: &Context) -> Result<()> {
    let mut all = Vector::<Everything<f32>>::zeros(context, 70)?;
    all.update(.., |k, element| {
        element.inner.at = Vec3::splat(k as f32);
        element.history = (0..k % 4).map(|j| (j as u8, k as f64)).collect();
        element.notes.get_mut().insert(format!("n{k}"), 1);
    })?;
    let mut expected = all.to_vec()?;
    all.for_each(advance())?;
    for (k, element) in expected.iter_mut().enumerate() {
        element.inner = Inner { is_on: true, phase: Phase::Liquid, ..element.inner };
        element.bounds.high = element.inner.at * 2.0;
        element.large[5][17] = k as f64;
        element.contacts.push(k as u16);
        element.history.items_mut().iter_mut().for_each(|item| *item = (item.0 + 1, item.1 + 0.5));
    }
    assert_eq!(all.to_vec()?, expected);
    assert_eq!(all.component(Everything::LARGE, 107)?[69], 69.0);
    assert_eq!(serde_json::from_str::<Vector<_>>(&serde_json::to_string(&all).unwrap()).unwrap(), all);
    assert_eq!(all.par_iter()?.collect::<Vec<_>>(), expected);
    assert_eq!(format!("{all:?}"), format!("{expected:?}"));
    all.for_each(advance())?;
    let overflow = all.for_each(advance()).and_then(|()| context.wait());
    assert_error(overflow, ErrorKind::Kernel, "kernel `advance`: a `BoundedList` is full at 2 items");
    Ok(())
}

#[kernel(index)]
fn tally(index: usize, sums: &Atomic<u64>, extremes: &Atomic<f32>) {
    sums.add(index % sums.len(), index as u64);
    extremes.min(0, index as f32 - 7.0);
    extremes.max(1, index as f32);
}

fn atomic_views_take_every_call(context: &Context) -> Result<()> {
    let mut sums = Vector::from_slice(context, &[1, 0])?;
    let mut extremes = Vector::zeros(context, 2)?;
    context.for_each(10_000, tally(&*sums.to_atomic(All)?, &*extremes.to_atomic(All)?))?;
    assert_eq!((sums.to_vec()?, extremes.to_vec()?), (vec![24_995_001, 25_000_000], vec![-7.0, 9999.0]));
    extremes.truncate(1);
    let outside = context.for_each(1, tally(&*sums.to_atomic(All)?, &*extremes.to_atomic(All)?));
    assert_error(outside.and_then(|()| context.wait()), ErrorKind::Kernel, "index 1 is out of bounds");
    assert_error(sums.get(0), ErrorKind::Kernel, "invalid until it is overwritten");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        a_kernel_flattens_inner_vectors,
        views_nest_to_any_depth,
        every_kind_of_property_goes_there_and_back,
        atomic_views_take_every_call
    ]);
}
