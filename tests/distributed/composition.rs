//! A sum over pairs with an element kernel after it counts once, whichever rank's list falls due.

use crate::beads::{BEADS, Bead, beads, home, neighbors, neighbors_of};
use crate::common::{Suite, assert_error};
use crate::named;
use corpuscle::{All, Atomic, Context, ErrorKind, Neighbors, Particles, Result, Vec2, Vector, helper, kernel};

const STEPS: u64 = 12;
/// Only this bead moves, so only its rank's list falls due, in every third step.
const RUNNER: u64 = 27;
const STRIDE: f64 = 3.0 / 64.0;

#[kernel(pair)]
fn weigh(_: Vec2, (_, other): (&Bead, &Bead), #[id] ids: (u64, u64)) -> f64 {
    other.charge + ids.1 as f64
}

#[helper]
fn take_step(bead: &mut Bead, id: u64, weight: f64) {
    bead.sum += weight;
    bead.charge += 1.0;
    if id == RUNNER {
        bead.x[0] += STRIDE;
    }
}

#[kernel]
fn step(bead: &mut Bead, #[id] id: u64, #[sum] weight: f64) {
    take_step(bead, id, weight);
}

#[kernel]
fn step_and_total(bead: &mut Bead, #[id] id: u64, #[sum] weight: f64) -> f64 {
    take_step(bead, id, weight);
    weight
}

#[kernel]
fn step_and_count(bead: &mut Bead, #[id] id: u64, #[sum] weight: f64, calls: &Atomic<u64>) {
    take_step(bead, id, weight);
    calls.add(0, 1);
}

#[kernel]
fn step_or_fail(bead: &mut Bead, #[id] id: u64, #[sum] weight: f64) {
    assert!(bead.charge < 2.0, "worn out");
    take_step(bead, id, weight);
}

fn weight_at(step: u64, id: u64) -> f64 {
    let place = |id| home(id) + Vec2::new(f64::from(id == RUNNER) * STRIDE * step as f64, 0.0);
    neighbors_of(id, place).map(|other| (step + other) as f64).sum()
}

fn assert_each_step_counted_once(beads: &mut Particles<Bead>, near: &Neighbors) -> Result<()> {
    for entry in beads.entries()? {
        let expected: f64 = (0..STEPS).map(|step| weight_at(step, entry.id)).sum();
        assert_eq!((entry.particle.charge, entry.particle.sum), (STEPS as f64, expected), "bead {}", entry.id);
    }
    assert_eq!(near.builds(), STEPS / 3);
    Ok(())
}

fn only_one_rank_is_due(context: &Context) -> Result<()> {
    for mut near in [neighbors(), neighbors().overlapped(), neighbors().half(true)] {
        let mut beads = beads(context)?;
        for _ in 0..STEPS {
            beads.sum_pairs_then(&mut near, weigh(), step())?;
        }
        assert_each_step_counted_once(&mut beads, &near)?;
    }
    Ok(())
}

fn totals_are_of_the_pass_that_counts(context: &Context) -> Result<()> {
    let mut beads = beads(context)?;
    let mut near = neighbors().overlapped();
    for step in 0..STEPS {
        let expected: f64 = (0..BEADS).map(|id| weight_at(step, id)).sum();
        assert_eq!(beads.sum_pairs_then(&mut near, weigh(), step_and_total())?, expected);
    }
    assert_each_step_counted_once(&mut beads, &near)
}

fn side_effects_happen_once(context: &Context) -> Result<()> {
    let mut beads = beads(context)?;
    let mut near = neighbors().overlapped();
    let mut calls = Vector::from_slice(context, &[0_u64])?;
    for _ in 0..STEPS {
        beads.sum_pairs_then(&mut near, weigh(), step_and_count(&*calls.to_atomic(All)?))?;
    }
    assert_eq!(context.all_reduce(calls.get(0)?)?, STEPS * BEADS);
    assert_each_step_counted_once(&mut beads, &near)
}

fn a_fault_names_the_element_kernel(context: &Context) -> Result<()> {
    let mut beads = beads(context)?;
    let mut near = neighbors();
    let outcome = (0..STEPS).try_for_each(|_| beads.sum_pairs_then(&mut near, weigh(), step_or_fail()));
    assert_error(outcome, ErrorKind::Kernel, "step_or_fail`");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![only_one_rank_is_due, totals_are_of_the_pass_that_counts, side_effects_happen_once]);
    suite.local(named![a_fault_names_the_element_kernel]);
}
