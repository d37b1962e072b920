//! Data on pairs, against a map by ids and images that a search of all pairs keeps.

use crate::clouds::{Pebble, Pebbles, pebbles};
use crate::common::{Dice, Shared, Suite, assert_error};
use crate::named;
use crate::neighbors::Scene;
use corpuscle::{
    Balancer, Checkpoint, CheckpointWriter, Context, Domain, ErrorKind, Near, Neighbors, PairData, PairValues, Random,
    Result, Vec3, helper, kernel,
};
use std::collections::BTreeMap;

/// The loops for which two particles have been a pair, and their first separation.
type History = (u32, Vec3);

#[helper]
fn aged((age, first): History, r: Vec3) -> History {
    (age + 1, if age == 0 { r } else { first })
}

#[kernel(pair, symmetric)]
fn grow_older(r: Vec3, #[pair_data] history: &mut History) -> u64 {
    *history = aged(*history, r);
    history.0 as u64
}

#[kernel(pair)]
fn age_of(_r: Vec3, #[pair_data] history: &History) -> u64 {
    history.0 as u64
}

#[kernel]
fn grow_older_by_cursor(_pebble: &Pebble, #[near] mut near: Near, #[pair_data] histories: PairValues<History>) {
    while near.advance() {
        histories.set(&near, aged(histories.get(&near), near.separation()));
    }
}

#[kernel]
fn keep_sum(pebble: &mut Pebble, #[sum] ages: u64) {
    pebble.count = ages;
}

/// All drift together along the periodic axes, so that pairs cross the borders of ranks and of the box.
#[helper]
fn stride(id: u64, step: u64, drift: Vec3) -> Vec3 {
    let mut random = Random::new(2, id, step);
    drift * (step % 3 / 2) as f64
        + (Vec3::new(random.uniform(), random.uniform(), random.uniform()) - Vec3::splat(0.5)) * 0.05
}

#[kernel]
fn walk(pebble: &mut Pebble, #[id] id: u64, step: u64, drift: Vec3) {
    pebble.x += stride(id, step, drift);
}

#[helper]
fn cutoff_of(id: u64, widest: f64, narrowest: f64) -> f64 {
    if id % 4 == 0 { widest } else { narrowest }
}

#[kernel]
fn set_cutoff(pebble: &mut Pebble, #[id] id: u64, widest: f64, narrowest: f64) {
    pebble.cutoff = cutoff_of(id, widest, narrowest);
}

#[kernel]
fn cost(_pebble: &Pebble, #[id] id: u64) -> f64 {
    (id % 3) as f64
}

#[kernel]
fn stays(_pebble: &Pebble, #[id] id: u64) -> bool {
    id % 11 != 0
}

/// A pair is two ids, and how many of each edge lie between their unwrapped positions.
type Histories = BTreeMap<(u64, u64, [i32; 3]), History>;

/// The edges of the scene's box are triangular.
fn edges_in(domain: Domain, mut vector: Vec3) -> [i32; 3] {
    let mut counts = [0; 3];
    for axis in (0..3).rev() {
        counts[axis] = (vector[axis] / domain.edges()[axis][axis]).round() as i32;
        vector -= domain.edges()[axis] * f64::from(counts[axis]);
    }
    counts
}

fn next_histories(
    old: &Histories,
    scene: &Scene<3>,
    others: Option<&[Vec3]>,
    limit: impl Fn(u64, u64) -> f64,
) -> Histories {
    let mut new = Histories::new();
    for (id, &position) in (1..).zip(&scene.positions) {
        let around = others
            .map_or_else(|| scene.neighbors(id, scene.cutoff), |others| scene.around(position, others, scene.cutoff));
        for (other, r) in around.into_iter().filter(|(other, r)| r.norm() < limit(id, *other)) {
            let unwrapped = others.unwrap_or(&scene.positions)[other as usize - 1];
            let key = (id, other, edges_in(scene.domain, unwrapped - position + r));
            new.insert(key, aged(old.get(&key).copied().unwrap_or((0, Vec3::ZERO)), r));
        }
    }
    new
}

fn check(context: &Context, data: &mut PairData<History>, expected: &Histories, case: (u64, u64)) -> Result<()> {
    let entries = data.entries()?;
    assert_eq!(context.all_reduce(entries.len())?, expected.len(), "{case:?}");
    for entry in entries {
        let (age, first) = expected[&(entry.id, entry.neighbor_id, entry.relative_image)];
        assert!(
            entry.value.0 == age && (entry.value.1 - first).norm() < 1e-9,
            "{case:?}: {entry:?}, not {age} {first:?}"
        );
    }
    Ok(())
}

fn drift_of(scene: &Scene<3>) -> Vec3 {
    let along = |axis: usize| scene.domain.edges()[axis] * (0.3 * f64::from(scene.domain.periodic_axes()[axis]));
    along(0) + along(1) + along(2)
}

fn pair_data_stays_with_its_pair(context: &Context) -> Result<()> {
    let folder = Shared::new(context)?;
    for seed in 40..46 {
        let mut scene = Scene::<3>::random(&mut Dice::new(seed));
        scene.positions.truncate(80);
        let drift = drift_of(&scene);
        // Cells serve the one, and a tree the other.
        let narrowest = scene.cutoff * [0.95, 0.3][seed as usize % 2];
        let mut pebbles: Pebbles = pebbles(context, scene.domain, &scene.positions)?;
        pebbles.for_each(set_cutoff(scene.cutoff, narrowest))?;
        let mut near = Neighbors::within(scene.cutoff).skin(0.2).per_particle(Pebble::<f64, 3>::CUTOFF);
        let mut data = PairData::new();
        let mut expected = Histories::new();
        for step in 0..10 {
            match step % 3 {
                0 => pebbles.sum_pairs(&mut near, grow_older(&mut data), Pebble::COUNT)?,
                1 => pebbles.sum_pairs_then(&mut near, grow_older(&mut data), keep_sum())?,
                _ => pebbles.for_each_near(&mut near, (), grow_older_by_cursor(&mut data))?,
            }
            let is_gone = |id: u64| step > 7 && id.is_multiple_of(11);
            let cutoff = |id: u64| cutoff_of(id, scene.cutoff, narrowest);
            let limit =
                |id, other| if is_gone(id) || is_gone(other) { 0.0 } else { 0.5 * (cutoff(id) + cutoff(other)) };
            expected = next_histories(&expected, &scene, None, limit);
            check(context, &mut data, &expected, (seed, step))?;
            let ages: u64 = expected.values().map(|history| u64::from(history.0)).sum();
            assert_eq!(2 * pebbles.reduce_pairs(&mut near, age_of(&mut data))?, ages);

            pebbles.for_each(walk(step, drift))?;
            (1..).zip(&mut scene.positions).for_each(|(id, position)| *position += stride(id, step, drift));
            if step == 2 {
                // The records are then two ranks behind their particles.
                pebbles.migrate()?;
                Balancer::new().weigh(&mut pebbles, cost()).balance(1.0)?;
            } else if step == 5 {
                CheckpointWriter::new(context, &folder.path)?
                    .add("pebbles", &mut pebbles)?
                    .add("data", &mut data)?
                    .commit()?;
                let checkpoint = Checkpoint::open(context, &folder.path)?;
                pebbles = checkpoint.load("pebbles")?;
                data = checkpoint.load("data")?;
            } else if step == 7 {
                pebbles.retain(stays())?;
            }
        }
    }
    Ok(())
}

fn pair_data_joins_two_sets(context: &Context) -> Result<()> {
    for seed in 50..54 {
        let mut scene = Scene::<3>::random(&mut Dice::new(seed));
        let mut others = scene.positions.split_off(scene.positions.len() / 3);
        let drift = drift_of(&scene);
        let mut own: Pebbles = pebbles(context, scene.domain, &scene.positions)?;
        let mut theirs: Pebbles = pebbles(context, scene.domain, &others)?;
        let mut near = Neighbors::within(scene.cutoff).skin(0.2);
        let mut data = PairData::new();
        let mut expected = Histories::new();
        for step in 0..7 {
            if step % 2 == 0 {
                own.sum_pairs_with(&mut theirs, &mut near, grow_older(&mut data), Pebble::COUNT)?;
            } else {
                own.for_each_near_with(&mut theirs, &mut near, (), grow_older_by_cursor(&mut data))?;
            }
            expected = next_histories(&expected, &scene, Some(&others), |_, _| scene.cutoff);
            check(context, &mut data, &expected, (seed, step))?;
            own.for_each(walk(step, drift))?;
            theirs.for_each(walk(step + 30, drift))?;
            (1..).zip(&mut scene.positions).for_each(|(id, position)| *position += stride(id, step, drift));
            (1..).zip(&mut others).for_each(|(id, position)| *position += stride(id, step + 30, drift));
        }
    }
    Ok(())
}

fn pair_data_outlasts_a_flip_of_the_box(context: &Context) -> Result<()> {
    let sheared = |tilt| Domain::tilted([0.0; 3], [[8.0, 0.0, 0.0], [tilt, 8.0, 0.0], [0.0, 0.0, 8.0]]);
    let positions = [Vec3::new(3.0, 0.2, 1.0), Vec3::new(3.0, 0.6, 1.0) + sheared(4.0).edges()[1] * 3.0];
    let mut pebbles: Pebbles = pebbles(context, sheared(4.0), &positions)?;
    let mut near = Neighbors::within(1.0).skin(0.3);
    let mut data = PairData::new();
    for tilt in [4.0, -4.0, -3.9] {
        pebbles.set_domain(sheared(tilt))?;
        pebbles.sum_pairs(&mut near, grow_older(&mut data), Pebble::COUNT)?;
    }
    assert_eq!(pebbles.reduce_pairs(&mut near, age_of(&mut data))?, 3);
    Ok(())
}

#[kernel(pair)]
fn spoil(r: Vec3, #[pair_data] history: &mut History) -> u64 {
    history.0 += 1;
    assert!(r[0] > 0.0);
    1
}

fn a_fault_makes_pair_data_invalid(context: &Context) -> Result<()> {
    let mut pebbles: Pebbles = pebbles(context, Domain::open([0.0; 3], [9.0; 3]), &[1.0, 1.5].map(Vec3::splat))?;
    let mut near = Neighbors::within(1.0);
    let mut data = PairData::new();
    let outcome = pebbles.sum_pairs(&mut near, spoil(&mut data), Pebble::COUNT).and_then(|()| context.wait());
    assert_error(outcome, ErrorKind::Kernel, "`spoil`");
    assert_error(data.entries().map(drop), ErrorKind::Kernel, "`pair data` is invalid");
    assert_error(pebbles.reduce_pairs(&mut near, age_of(&mut data)), ErrorKind::Kernel, "`pair data` is invalid");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![pair_data_stays_with_its_pair, pair_data_joins_two_sets, pair_data_outlasts_a_flip_of_the_box],
    );
    suite.local(named![a_fault_makes_pair_data_invalid]);
}
