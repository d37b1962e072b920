//! Loops that add to their neighbours, against a serial loop over all triplets.

use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::dots::{Dot, Dots, cube, dots, tag_of};
use crate::named;
use crate::neighbors::{Scene, jiggle, jump};
use corpuscle::{
    Aggregate, Backend, Config, Context, ErrorKind, Merge, NearMut, Neighbors, Particles, Result, Vec3, helper, kernel,
};

/// What a neighbour gets from each other one of the same particle.
#[helper]
fn push(other_tag: u64, other: Vec3) -> Vec3 {
    other * (other_tag % 7) as f64
}

/// Returns the number of triplets.
#[kernel]
fn triplets(dot: &mut Dot<f64, 3>, #[near] mut first: NearMut<Vec3, u64>) -> u64 {
    let mut count = 0;
    dot.separations = Vec3::splat(1.0);
    while first.advance() {
        let mut second = first;
        while second.advance() {
            first.add(push(second.get(), second.separation()));
            second.add(push(first.get(), first.separation()));
            count += 1;
        }
    }
    count
}

#[kernel]
fn count_in(ghost: &mut Dot<f64, 3>) {
    ghost.count = 1;
}

fn add_triplets(dots: &mut Dots, near: &mut Neighbors) -> Result<u64> {
    dots.for_each_near_mut(near, Dot::TAG, triplets(), Dot::SEPARATIONS)
}

fn additions_equal_all_triplets(context: &Context) -> Result<()> {
    let alone = Config::new().backend(Backend::Cpu).threads(1).local()?;
    for seed in 500..508 {
        let mut scene = Scene::<3>::random(&mut Dice::new(seed));
        scene.positions.truncate(60);
        let search = || Neighbors::within(scene.cutoff).skin(0.2);
        let mut near = search();
        let mut twin_near = search();
        let mut twin = dots(&alone, scene.domain, &scene.stored())?;
        let mut dots = dots(context, scene.domain, &scene.stored())?;
        for step in 0..3 {
            let mut expected = vec![Vec3::splat(1.0); scene.positions.len()];
            let mut count = 0;
            for centre in 1..=scene.positions.len() as u64 {
                let around = scene.neighbors(centre, scene.cutoff);
                let all = around.iter().fold(Vec3::ZERO, |sum, (id, r)| sum + push(tag_of(*id), *r));
                around.iter().for_each(|(id, r)| expected[*id as usize - 1] += all - push(tag_of(*id), *r));
                count += around.len() * around.len().saturating_sub(1) / 2;
            }
            assert_eq!(add_triplets(&mut dots, &mut near)?, count as u64);
            add_triplets(&mut twin, &mut twin_near)?;
            let of_twin: Vec<_> = twin.entries()?.map(|entry| (entry.id, entry.particle.separations)).collect();
            for entry in dots.entries()? {
                let found = entry.particle.separations;
                assert_close((found - expected[entry.id as usize - 1]).norm(), 0.0, 1e-7, (seed, step, entry.id));
                assert!(of_twin.contains(&(entry.id, found)), "the bits differ: {:?}", (seed, step, entry.id));
            }
            // This takes the same way home, with another type.
            dots.for_each_ghost(count_in())?;
            dots.ghost_put(Merge::Add, Dot::COUNT)?;
            dots.for_each(jiggle(step))?;
            twin.for_each(jiggle(step))?;
            (1..).zip(&mut scene.positions).for_each(|(id, position)| *position += jump(id, step));
        }
    }
    Ok(())
}

#[derive(Aggregate)]
struct Wide {
    #[position]
    x: Vec3,
    gifts: [f32; 5],
}

#[kernel]
fn give(_: &Wide, #[id] id: u64, #[near] mut near: NearMut<[f32; 5]>, scale: f32) {
    while near.advance() {
        near.add([1.0, 1e12, -1e-6, id as f32, near.id() as f32 * scale]);
    }
}

fn small_terms_survive_beside_large_ones(context: &Context) -> Result<()> {
    let mut ring = Particles::new(context, cube(8.0))?;
    for id in (0..8).filter(|_| context.rank() == 0) {
        ring.push_with_id(id, Wide { x: Vec3::new(id as f64, 1.0, 1.0), gifts: [0.0; 5] })?;
    }
    let mut near = Neighbors::within(1.5);
    for _ in 0..2 {
        ring.for_each_near_mut(&mut near, (), give(0.25), Wide::GIFTS)?;
    }
    for entry in ring.entries()? {
        let neighbors = (entry.id + 1) % 8 + (entry.id + 7) % 8;
        assert_eq!(entry.particle.gifts, [4.0, 4e12, -4e-6, 2.0 * neighbors as f32, entry.id as f32]);
    }
    let outcome = ring.for_each_near_mut(&mut near, (), give(f32::NAN), Wide::GIFTS);
    assert_error(outcome, ErrorKind::Kernel, "adds to a neighbour is not finite");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![additions_equal_all_triplets, small_terms_survive_beside_large_ones]);
}
