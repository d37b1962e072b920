//! Explicit exchanges with ghosts.

use crate::common::{Dice, Suite, assert_error};
use crate::dots::{Dot, cube, dots, pairs, tag_of};
use crate::named;
use crate::neighbors::Scene;
use corpuscle::{All, Atomic, Backend, Context, ErrorKind, Merge, Near, Neighbors, Result, Vector, View, kernel};

type Dot3 = Dot<f64, 3>;

#[kernel]
fn retag(dot: &mut Dot3, #[id] id: u64, offset: u64) {
    dot.tag = tag_of(id) + offset;
}

/// The ghosts, and those whose tag is not as expected.
#[kernel]
fn audit(dot: &Dot3, #[id] id: u64, offset: u64) -> (usize, u64) {
    (1, (dot.tag != tag_of(id) + offset) as u64)
}

fn ghosts_follow_their_particles(context: &Context) -> Result<()> {
    let positions: Vec<_> = (0..64).map(|k| [k % 4, k / 4 % 4, k / 16].map(|step| f64::from(step) + 0.5)).collect();
    let mut dots = dots(context, cube(4.0), &positions)?;
    assert_error(dots.ghost_get(Dot::TAG), ErrorKind::Input, "call `plan_ghosts`");
    dots.plan_ghosts(0.9)?;
    let ghosts = context.all_reduce(dots.ghost_count())?;
    assert!(ghosts == 6 * 6 * 6 - 64 || context.ranks() > 1 && ghosts > 152);
    assert_eq!(dots.for_each_ghost(audit(0))?, (ghosts, 0));
    dots.for_each(retag(1))?;
    let before = context.usage().bytes_to_device;
    assert_eq!(dots.ghost_get_async(Dot::TAG, |own| own.for_each(retag(2)).map(|()| 7))?, 7);
    // Only the one property travels.
    assert!(
        context.usage().bytes_to_device - before <= 8 * dots.ghost_count() as u64 || context.backend() == Backend::Cpu
    );
    dots.ghost_put(Merge::Min, Dot::COUNT).expect_err("the ghosts have no counts");
    assert_eq!(dots.for_each_ghost(audit(2))?, (ghosts, 0));
    // What a kernel writes to ghosts stays there, but a pair loop does not take it for the particles'.
    dots.for_each_ghost(retag(5))?;
    assert_eq!(dots.for_each_ghost(audit(5))?, (ghosts, 0));
    for (rule, offset) in [(Merge::Min, 2), (Merge::Max, 5), (Merge::Replace, 1)] {
        dots.for_each_ghost(retag(if rule == Merge::Replace { 1 } else { 5 }))?;
        dots.ghost_put(rule, Dot::TAG)?;
        let is_on_a_face = |dot: &Dot3| dot.x.0.iter().any(|x| (x - 2.0).abs() > 1.0);
        dots.entries()?
            .filter(|entry| is_on_a_face(&entry.particle))
            .for_each(|entry| assert_eq!(entry.particle.tag, tag_of(entry.id) + offset));
    }
    assert_error(dots.ghost_put(Merge::Add, Dot::X), ErrorKind::Input, "cannot merge `x`");
    Ok(())
}

#[kernel]
fn count_from_afar(_: &Dot3, #[near] mut near: Near<u64>, counts: &Atomic<u32>) {
    while near.advance() {
        counts.add(near.index(), 1);
    }
}

#[kernel]
fn take_count(dot: &mut Dot3, #[index] index: usize, counts: &View<u32>) {
    dot.count = counts.get(index);
    dot.separations = corpuscle::Vec3::splat(dot.count as f64);
}

fn ghost_put_adds_what_neighbors_gave(context: &Context) -> Result<()> {
    for seed in 60..68 {
        let scene = Scene::<3>::random(&mut Dice::new(seed));
        let mut dots = dots(context, scene.domain, &scene.stored::<f64>())?;
        let mut near = Neighbors::within(scene.cutoff);
        pairs(&mut dots, &mut near)?;
        let mut counts = Vector::zeros(context, dots.len() + dots.ghost_count())?;
        dots.for_each_near(&mut near, Dot::TAG, count_from_afar(&*counts.to_atomic(All)?))?;
        let counts = counts.to_kernel(All)?;
        dots.for_each(take_count(&counts))?;
        dots.for_each_ghost(take_count(&counts))?;
        dots.ghost_put(Merge::Add, (Dot::COUNT, Dot::SEPARATIONS))?;
        for entry in dots.entries()? {
            let expected = scene.neighbors(entry.id, scene.cutoff).len();
            assert_eq!(
                (entry.particle.count as usize, entry.particle.separations[2]),
                (expected, expected as f64),
                "seed {seed}"
            );
        }
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![ghosts_follow_their_particles, ghost_put_adds_what_neighbors_gave]);
}
