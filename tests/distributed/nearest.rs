//! The nearest neighbours, against a sort of all particles and images.

use crate::clouds::{Pebble, Pebbles, awkward_scenes, by_id, note, pebbles};
use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::named;
use crate::neighbors::Scene;
use corpuscle::{Context, Domain, ErrorKind, Near, Neighbors, Result, Vec3, helper, kernel};

/// A hash of some ids in their order.
#[helper]
fn followed_by(hash: u64, id: u64) -> u64 {
    (hash ^ id).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[kernel]
fn list_nearest(pebble: &mut Pebble, #[near] mut near: Near) {
    pebble.count = 0;
    pebble.tags = 0;
    while near.advance() {
        pebble.count += 1;
        pebble.tags = followed_by(pebble.tags, near.id());
        pebble.cutoff = near.separation().norm();
    }
}

#[kernel]
fn scatter(pebble: &mut Pebble, factor: f64) {
    pebble.x *= factor;
}

/// The nearest among `others`, or else among the scene's own, each with the square of its distance.
fn sorted_nearest(scene: &Scene<3>, id: u64, others: Option<&[Vec3]>, wanted: usize) -> Vec<(f64, u64)> {
    let mut reach = 1.0;
    loop {
        let found = match others {
            Some(others) => scene.around(scene.positions[id as usize - 1], others, reach),
            None => scene.neighbors(id, reach),
        };
        if found.len() >= wanted {
            let mut nearest: Vec<_> = found.into_iter().map(|(other, r)| (r.norm_squared(), other)).collect();
            nearest.sort_by(|a, b| a.partial_cmp(b).unwrap());
            nearest.truncate(wanted);
            return nearest;
        }
        reach *= if reach > 1e3 { 1e3 } else { 1.5 };
    }
}

fn check(pebbles: &mut Pebbles, scene: &Scene<3>, others: Option<&[Vec3]>, wanted: usize, case: &str) -> Result<()> {
    for (id, pebble) in by_id(pebbles)? {
        let nearest = sorted_nearest(scene, id, others, wanted);
        let hash = nearest.iter().fold(0, |hash, &(_, other)| followed_by(hash, other));
        assert!(pebble.count == wanted as u64 && pebble.tags == hash, "{case}, particle {id}: {pebble:?} {nearest:?}");
        assert_close(pebble.cutoff, nearest[wanted - 1].0.sqrt(), 1e-11 * (1.0 + pebble.cutoff), (case, id));
    }
    Ok(())
}

fn tree_finds_the_nearest(context: &Context) -> Result<()> {
    let random = (0..10).map(|seed| ("random", Scene::<3>::random(&mut Dice::new(seed))));
    let mut scenes: Vec<_> = random.chain(awkward_scenes()).filter(|(_, scene)| scene.positions.len() > 1).collect();
    // Here images tie too.
    let lattice = (0..32).map(|k| Vec3::from([k % 4, k / 4 % 4, k / 16].map(f64::from))).collect();
    scenes.push((
        "periodic",
        Scene { domain: Domain::periodic([0.0; 3], [4.0, 4.0, 2.0]), cutoff: 1.0, positions: lattice },
    ));
    for (k, (case, scene)) in scenes.iter().enumerate() {
        let mut pebbles = pebbles(context, scene.domain, &scene.positions)?;
        for wanted in [[1, 32, 7][k % 3], 21].map(|wanted: usize| wanted.min(scene.positions.len() - 1)) {
            pebbles.for_each_near(&mut Neighbors::nearest(wanted), (), list_nearest())?;
            check(&mut pebbles, scene, None, wanted, &format!("{case} {k}"))?;
        }
    }
    Ok(())
}

fn tree_finds_the_nearest_in_another_set(context: &Context) -> Result<()> {
    for seed in 30..36 {
        let mut scene = Scene::<3>::random(&mut Dice::new(seed));
        let others = scene.positions.split_off(scene.positions.len() * 3 / 4);
        let wanted = others.len().min(9);
        let mut own = pebbles(context, scene.domain, &scene.positions)?;
        let mut theirs: Pebbles = pebbles(context, scene.domain, &others)?;
        own.for_each_near_with(&mut theirs, &mut Neighbors::nearest(wanted), (), list_nearest())?;
        check(&mut own, &scene, Some(&others), wanted, &format!("seed {seed}"))?;
    }
    Ok(())
}

fn tree_follows_the_nearest_as_they_move(context: &Context) -> Result<()> {
    let (_, mut scene) = awkward_scenes().swap_remove(0);
    scene.domain = scene.domain.with_periodic([true; 3]);
    let mut pebbles = pebbles(context, scene.domain, &scene.positions)?;
    let mut near = Neighbors::nearest(5);
    for _ in 0..3 {
        pebbles.for_each_near(&mut near, (), list_nearest())?;
        check(&mut pebbles, &scene, None, 5, "moving")?;
        assert_eq!(pebbles.reduce_pairs(&mut near, note())?.0, 5 * scene.positions.len() as u64);
        // Probes from a sparse rank reach many images of the dense cores. It would have more if it took even one layer whole.
        let ghosts = context.all_reduce(pebbles.ghost_count())?;
        assert!(ghosts < 27 * scene.positions.len(), "{ghosts} ghosts");
        pebbles.for_each(scatter(0.5))?;
        scene.positions.iter_mut().for_each(|position| *position *= 0.5);
    }
    assert_eq!(near.builds(), 3);
    Ok(())
}

fn tree_refuses_too_many_nearest(context: &Context) -> Result<()> {
    let positions = [1.0, 2.0, 4.0].map(Vec3::splat);
    let mut pebbles: Pebbles = pebbles(context, Domain::periodic([0.0; 3], [5.0; 3]), &positions)?;
    let mut count = |mut near: Neighbors| pebbles.reduce_pairs(&mut near, note()).map(|sums| sums.0);
    assert_error(count(Neighbors::nearest(3)), ErrorKind::Input, "each particle has only 2 others, so not 3 nearest");
    assert_error(count(Neighbors::nearest(0)), ErrorKind::Input, "cannot be for the 0 nearest");
    assert_error(count(Neighbors::nearest(usize::MAX)), ErrorKind::Input, "cannot be for the");
    assert_error(count(Neighbors::nearest(1).skin(0.1)), ErrorKind::Input, "takes no skin");
    assert_eq!(count(Neighbors::nearest(2))?, 6);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            tree_finds_the_nearest,
            tree_finds_the_nearest_in_another_set,
            tree_follows_the_nearest_as_they_move,
            tree_refuses_too_many_nearest,
        ],
    );
}
