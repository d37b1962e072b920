//! Arrays that are indexed in their planes, and lists that move only their items: they mean what a whole copy does.

use crate::common::{Suite, assert_error};
use crate::named;
use corpuscle::numerics::MatN;
use corpuscle::{Aggregate, All, Backend, BoundedList, Context, ErrorKind, Reduce, Result, Vec3, Vector, View};
use corpuscle::{helper, kernel};
use std::array::from_fn;
use std::fmt::Debug;

const ROWS: usize = 37;

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Sample {
    flag: u8,
    values: [f64; 6],
}

#[helper]
impl Sample {
    fn bump(&mut self) {
        self.flag += 1;
    }
}

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Probe {
    slot: u16,
    history: [f64; 40],
    counts: [u32; 33],
    samples: [Sample; 5],
    path: [Vec3; 9],
    stress: MatN<f64, 4>,
}

fn probe(row: usize) -> Probe {
    let value = |k: usize| (100 * row + k) as f64;
    let mut stress = MatN::ZERO;
    for k in 0..16 {
        stress[k / 4][k % 4] = value(k + 70);
    }
    Probe {
        slot: (7 * row % 11) as u16,
        history: from_fn(value),
        counts: from_fn(|k| (row * k) as u32),
        samples: from_fn(|i| Sample { flag: (row + i) as u8, values: from_fn(|k| value(40 + 6 * i + k)) }),
        path: from_fn(|k| Vec3::new(value(k), 0.5, -value(k))),
        stress,
    }
}

/// Only a GPU has local memory.
fn assert_no_local_memory(context: &Context, name: &str) {
    let kernels = context.kernels().into_iter().filter(|kernel| kernel.name == name);
    let spilled: Vec<_> = kernels.map(|kernel| kernel.spilled_bytes).collect();
    assert_eq!(spilled, if context.backend() == Backend::Cuda { &[0][..] } else { &[] }, "{name}");
}

/// Each becomes a kernel, and a test that compares it with the same statements in plain Rust. A GPU must run those that
/// are `in_registers` without local memory.
macro_rules! on_both_sides {
    ($($test:ident: $name:ident($element:ident: $ty:ty, $k:ident) from $make:expr, in_registers: $check:literal { $($body:tt)* })*) => {$(
        #[kernel]
        fn $name($element: &mut $ty, #[index] $k: usize) { $($body)* }

        fn $test(context: &Context) -> Result<()> {
            let mut expected: Vec<$ty> = (0..ROWS).map($make).collect();
            let mut vector = Vector::from_slice(context, &expected)?;
            for _ in 0..3 {
                vector.for_each($name())?;
                for ($k, $element) in expected.iter_mut().enumerate() { $($body)* }
            }
            assert_same(&vector, &expected)?;
            if $check {
                assert_no_local_memory(context, stringify!($name));
            }
            Ok(())
        }
    )*};
}

fn assert_same<A: Aggregate + Debug + PartialEq>(vector: &Vector<A>, expected: &[A]) -> Result<()> {
    assert_eq!(vector.to_vec()?, expected);
    Ok(())
}

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Contact {
    other: u32,
    stretch: f64,
}

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Grain {
    kind: u8,
    contacts: BoundedList<Contact, 24>,
    recent: [BoundedList<u16, 3>; 2],
    load: f64,
}

fn list_of<T: Aggregate + Copy, const N: usize>(items: impl Iterator<Item = T>) -> BoundedList<T, N> {
    let mut list = BoundedList::new();
    items.for_each(|item| list.push(item));
    list
}

fn grain(row: usize) -> Grain {
    Grain {
        kind: row as u8,
        contacts: list_of((0..row % 25).map(|k| Contact { other: k as u32, stretch: (row + k) as f64 })),
        recent: from_fn(|side| list_of(0..((row + side) % 4) as u16)),
        load: 0.0,
    }
}

on_both_sides! {
    single_items_of_an_element_are_read_and_written: record(probe: Probe, k) from probe, in_registers: true {
        let slot = probe.slot as usize;
        probe.history[(slot + k) % probe.history.len()] = probe.path[k % 9].norm() + probe.history[slot];
        probe.counts[k % 33] += probe.counts[slot] + 1;
        let before = probe.samples[k % 5];
        probe.samples[slot % 5].values[k % 6] *= 2.0;
        probe.stress[k % 4][slot % 4] -= before.values[slot % 6] + probe.samples[k % 5].values[k % 6];
        probe.slot += 1;
    }

    single_items_of_an_array_are_read_and_written: count(bins: [u32; 50], k) from |row| [row as u32; 50], in_registers: true {
        bins[k % bins.len()] += bins[(k * k) % 50];
    }

    an_element_is_one_copy_if_it_is_lent_or_looped_over: mingle(probe: Probe, k) from probe, in_registers: false {
        let kept = probe.history;
        probe.history[k] += 1.0;
        probe.history[0] = kept[k] + probe.history[k];
        probe.samples[k % 5].bump();
        probe.samples[k % 3].flag ^= probe.samples[k % 5].flag;
        let count = &mut probe.counts[k % 33];
        *count += 2;
        probe.counts[k % 7] += probe.counts[k % 33];
        for step in 0..k {
            probe.path[step % 9][k % 3] += 1.0;
        }
    }

    lists_shrink_and_grow: churn(grain: Grain, k) from grain, in_registers: false {
        let old = grain.contacts;
        grain.contacts.clear();
        for position in 0..old.len() {
            let contact = old.get(position);
            grain.load += contact.stretch;
            if (position + k) % 3 != 0 {
                grain.contacts.push(contact);
            }
        }
        if grain.contacts.len() % 2 == 1 {
            grain.contacts.swap_remove(0);
        }
        grain.contacts.push(Contact { other: 99, stretch: grain.load });
        let side = k % 2;
        if grain.recent[side].len() == 3 {
            grain.recent[side] = BoundedList::new();
        }
        grain.recent[side].push(old.len() as u16);
    }

    a_list_that_is_only_called_stays_in_its_planes: age(grain: Grain, k) from grain, in_registers: true {
        let mut position = 0;
        while position < grain.contacts.len() {
            let Contact { other, stretch } = grain.contacts.get(position);
            if (other as usize + k) % 4 == 1 {
                grain.load += grain.contacts.swap_remove(position).stretch;
            } else {
                grain.contacts.set(position, Contact { other: other + 1, stretch: 0.5 * stretch });
                position += 1;
            }
        }
        if grain.contacts.len() % 7 == 6 {
            grain.contacts.clear();
        }
        if grain.contacts.is_empty() || k % 2 == 0 {
            grain.contacts.push(Contact { other: grain.contacts.len() as u32, stretch: grain.load });
        }
    }

    a_list_that_is_only_read_stays_in_its_planes: weigh(grain: Grain, k) from grain, in_registers: true {
        if k < grain.contacts.len() {
            grain.load += grain.contacts.get(k).stretch;
        }
    }

    a_list_is_an_element: halve(list: BoundedList<u64, 40>, k) from |row| list_of(0..row as u64), in_registers: false {
        for position in 0..list.len() / 2 {
            list.swap_remove(position);
        }
        list.push(k as u64);
    }

    a_short_list_stays_in_registers: rotate(list: BoundedList<f64, 4>, k) from |row| list_of((0..row % 5).map(|k| k as f64)), in_registers: true {
        let last = if list.is_empty() { 0.5 } else { list.swap_remove(k % list.len()) };
        list.push(2.0 * last);
    }
}

#[helper]
fn next_to(probes: &View<Probe>, row: usize) -> Probe {
    probes.get((row + 1) % ROWS)
}

#[kernel]
fn gather(found: &mut [f64; 6], #[index] k: usize, probes: &View<Probe>, pairs: &View<(u16, [f64; 40])>) {
    let own = probes.get(k);
    let samples = own.samples;
    let (slot, history) = pairs.get(ROWS - 1 - k);
    *found = [
        probes.get(k).history[k],
        samples[k % 5].values[k % 6],
        own.path[k % 9].norm(),
        next_to(probes, k).stress[k % 4][k % 3],
        history[slot as usize],
        own.counts[own.slot as usize] as f64,
    ];
}

/// The references outlive the blocks in which their items are named.
#[kernel(index)]
fn borrow_items(k: usize, paths: &View<[Vec3; 9]>) -> f64 {
    let path = paths.get(k);
    let point = if k % 2 == 0 { &path[k % 9] } else { &path[k % 4] };
    let coordinates = if k % 3 == 0 { path[k % 9].0[..1].iter() } else { path[k % 5].0.iter() };
    point[0] + coordinates.sum::<f64>()
}

fn single_items_of_a_view_are_read(context: &Context) -> Result<()> {
    let probes = Vector::from_slice(context, &Vec::from_iter((0..ROWS).map(probe)))?;
    let mut found = Vector::zeros(context, ROWS)?;
    found.for_each(gather(&*probes.to_kernel(All)?, &*probes.to_kernel((Probe::SLOT, Probe::HISTORY))?))?;
    let expected = |k: usize| {
        let own = probe(k);
        let mirrored = probe(ROWS - 1 - k);
        [
            own.history[k],
            own.samples[k % 5].values[k % 6],
            own.path[k % 9].norm(),
            probe((k + 1) % ROWS).stress[k % 4][k % 3],
            mirrored.history[mirrored.slot as usize],
            own.counts[own.slot as usize] as f64,
        ]
    };
    assert_same(&found, &Vec::from_iter((0..ROWS).map(expected)))?;
    assert_no_local_memory(context, "gather");

    let borrowed = |k: usize| {
        let path = probe(k).path;
        path[if k % 2 == 1 { k % 4 } else { k % 9 }][0] + if k.is_multiple_of(3) { path[k % 9][0] } else { 0.5 }
    };
    let total = context.reduce(ROWS, borrow_items(&*probes.to_kernel(Probe::PATH)?))?;
    assert_eq!(total, (0..ROWS).map(borrowed).sum::<f64>());
    Ok(())
}

#[kernel]
fn write_beyond(probe: &mut Probe, slot: usize) {
    probe.history[slot] = 1.0;
}

#[kernel(index)]
fn read_beyond(row: usize, histories: &View<[f64; 40]>, slot: usize) -> f64 {
    histories.get(row)[slot]
}

fn an_index_into_planes_is_checked(context: &Context) -> Result<()> {
    let mut probes = Vector::from_slice(context, &[probe(0)])?;
    let message = "index 40 is out of bounds for length 40";
    let read = context.reduce(1, read_beyond(&*probes.to_kernel(Probe::HISTORY)?, 40));
    assert_error(read, ErrorKind::Kernel, message);
    assert_error(probes.for_each(write_beyond(40)).and_then(|()| context.wait()), ErrorKind::Kernel, message);
    Ok(())
}

#[kernel]
fn touch(grain: &mut Grain, position: usize) {
    grain.contacts.push(grain.contacts.get(position));
}

fn a_list_in_its_planes_is_checked(context: &Context) -> Result<()> {
    for (row, message) in [(3, "index 5 is out of bounds for length 3"), (24, "a `BoundedList` is full at 24 items")] {
        let mut grains = Vector::from_slice(context, &[grain(row)])?;
        assert_error(grains.for_each(touch(5)).and_then(|()| context.wait()), ErrorKind::Kernel, message);
    }
    Ok(())
}

/// The rows that were found, in any order.
#[derive(Aggregate, Clone, Copy)]
struct Found(BoundedList<u64, 20>);

#[helper]
impl Reduce for Found {
    fn identity() -> Self {
        Self(BoundedList::new())
    }

    fn combine(mut self, other: Self) -> Self {
        for position in 0..other.0.len() {
            self.0.push(other.0.get(position));
        }
        self
    }
}

#[kernel(index)]
fn find(row: usize, grains: &View<Grain>, lengths: BoundedList<u64, 30>) -> Found {
    let mut found = Found::identity();
    for position in 0..lengths.len() {
        if grains.get(row).contacts.len() as u64 == lengths.get(position) {
            found.0.push(row as u64);
        }
    }
    found
}

fn lists_are_viewed_passed_and_reduced(context: &Context) -> Result<()> {
    let grains = Vector::from_slice(context, &Vec::from_iter((0..ROWS).map(grain)))?;
    let Found(found) = context.reduce(ROWS, find(&*grains.to_kernel(All)?, list_of([3, 24].into_iter())))?;
    let mut rows = found.items().to_vec();
    rows.sort_unstable();
    assert_eq!(rows, [3, 24, 28]);
    Ok(())
}

#[kernel]
fn look_up(value: &mut u64, #[index] k: usize, table: &[u64; 400]) {
    *value += table[k % 400];
}

/// A GPU takes wider blocks for these.
fn large_arguments_reach_every_element(context: &Context) -> Result<()> {
    let table = from_fn(|k| (k * k) as u64);
    let mut values = Vector::<u64>::zeros(context, 1_500_001)?;
    values.for_each(look_up(&table))?;
    assert!(values.to_vec()?.iter().zip(table.iter().cycle()).all(|(found, expected)| found == expected));
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        single_items_of_an_element_are_read_and_written,
        single_items_of_an_array_are_read_and_written,
        single_items_of_a_view_are_read,
        an_element_is_one_copy_if_it_is_lent_or_looped_over,
        an_index_into_planes_is_checked,
        lists_shrink_and_grow,
        a_list_that_is_only_called_stays_in_its_planes,
        a_list_that_is_only_read_stays_in_its_planes,
        a_list_in_its_planes_is_checked,
        a_list_is_an_element,
        a_short_list_stays_in_registers,
        lists_are_viewed_passed_and_reduced,
        large_arguments_reach_every_element
    ]);
}
