//! Safe programs that try to race, to read freed memory, or to forge a value. Those that do not compile are in refused.txt.

use crate::common::{Suite, assert_error};
use crate::named;
use corpuscle::{
    Aggregate, All, Atomic, BoundedList, Context, Domain, ErrorKind, List, Merge, Mesh, Result, SparseGrid, Vector,
    View, kernel,
};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

const LEN: usize = 100_000;

#[kernel]
fn add_from(value: &mut u64, #[index] index: usize, other: &View<u64>) {
    *value += other.get(index);
}

#[kernel]
fn total(value: &u64) -> u64 {
    *value
}

fn filled(context: &Context, value: u64) -> Result<Vector<u64>> {
    Vector::from_slice(context, &vec![value; LEN])
}

fn freeing_what_a_running_kernel_reads(context: &Context) -> Result<()> {
    let mut sums = filled(context, 0)?;
    for _ in 0..20 {
        sums.for_each(add_from(&*filled(context, 1)?.to_kernel(All)?))?;
        drop(filled(context, 1000)?);
    }
    assert_eq!(sums.reduce(total())?, 20 * LEN as u64);
    Ok(())
}

fn forgetting_a_view_and_reallocating(context: &Context) -> Result<()> {
    let mut values = filled(context, 1)?;
    #[allow(clippy::forget_non_drop)]
    std::mem::forget(values.to_kernel_mut(All)?);
    values.resize(4 * LEN)?;
    assert_eq!(values.iter()?.sum::<u64>(), LEN as u64);
    Ok(())
}

fn reading_a_view_on_the_host(context: &Context) -> Result<()> {
    let values = filled(context, 1)?;
    let view = values.to_kernel(All)?;
    assert!(catch_unwind(AssertUnwindSafe(|| view.get(0))).is_err());
    Ok(())
}

fn panicking_amid_a_transfer(context: &Context) -> Result<()> {
    let mut values = Vector::new(context);
    values.extend_from_slice(&vec![3_u64; LEN])?;
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        values.host_to_device_async(All, .., || -> Result<()> { resume_unwind(Box::new(())) })
    }));
    values.set(0, 4)?;
    assert!(unwound.is_err() && values.reduce(total())? == 3 * LEN as u64 + 1);
    Ok(())
}

fn sharing_a_context_and_a_vector_among_threads(context: &Context) -> Result<()> {
    let shared = filled(context, 2)?;
    let work = || {
        let mut own = filled(context, 1)?;
        let slice = shared.component(corpuscle::Property::<_, 0>::new(), 0)?;
        (0..10).try_for_each(|_| own.for_each(add_from(&*shared.try_clone()?.to_kernel(All)?)))?;
        Result::<_>::Ok(own.reduce(total())? + slice.iter().sum::<u64>())
    };
    let sums = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(work)).map(|thread| thread.join().unwrap()));
    assert_eq!(sums, [(); 4].map(|()| Ok(23 * LEN as u64)));
    Ok(())
}

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
enum Switch {
    Off = 1,
    On = 2,
}

#[kernel]
fn use_forged(row: &(Switch, BoundedList<u8, 2>)) -> u64 {
    let level = match row.0 {
        Switch::Off => 0,
        Switch::On => 1,
    };
    row.1.get(row.1.len() - 1) as u64 + level
}

fn forging_an_enum_and_a_length_by_adding(context: &Context) -> Result<()> {
    let mut list = BoundedList::<u8, 2>::new();
    (0..2).for_each(|item| list.push(item));
    let mut rows = Vector::from_slice(context, &[(Switch::On, list)])?;
    rows.merge(Merge::Add, &rows.try_clone()?, All, All, 0)?;
    assert_eq!(rows.get(0)?.0, Switch::Off);
    assert!((2..=3).contains(&rows.reduce(use_forged())?) && rows.get(0)?.1.items() == [0, 2]);
    let mut lists = Vector::from_slice(context, &[List::from(vec![1_u8])])?;
    assert_error(lists.merge(Merge::Add, &lists.try_clone()?, All, All, 0), ErrorKind::Input, "can only be replaced");
    Ok(())
}

/// It passes the check of its index, and gives another when it is asked again.
#[kernel(index)]
fn two_faced(_: usize, calls: &Atomic<u32>) -> (bool, [i64; 2], u8) {
    (true, [1_000_000 * calls.add(0, 1) as i64, 0], 1)
}

fn changing_an_index_after_its_check(context: &Context) -> Result<()> {
    let mut grid = SparseGrid::new(context, Mesh::new(Domain::open([0.0; 2], [1.0; 2]), [8; 2]), 0)?;
    let mut calls = Vector::zeros(context, 1)?;
    assert_error(
        grid.insert(Merge::Add, 0..1, two_faced(&*calls.to_atomic(All)?)),
        ErrorKind::Input,
        "outside the grid",
    );
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        freeing_what_a_running_kernel_reads,
        forgetting_a_view_and_reallocating,
        reading_a_view_on_the_host,
        panicking_amid_a_transfer,
        sharing_a_context_and_a_vector_among_threads,
        forging_an_enum_and_a_length_by_adding,
        changing_an_index_after_its_check,
    ]);
}
