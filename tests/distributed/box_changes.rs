//! Boxes that are strained or replicated, against a search of all pairs and images.

use crate::beads::{BEADS, SIDE, beads, home};
use crate::common::{Dice, Shared, Suite, assert_close, assert_error};
use crate::dots::{Dot, Dots, dots, record, recorded, tag_of};
use crate::named;
use crate::neighbors::{Scene, jiggle, jump};
use corpuscle::{
    Balancer, Checkpoint, CheckpointWriter, Context, Domain, ErrorKind, Neighbors, Result, Vec2, Vec3, kernel,
};

const STEPS: u64 = 8;
const SKIN: f64 = 0.5;

/// It keeps the edges triangular, as `Scene` needs.
#[derive(Clone, Copy)]
struct Strain {
    stretch: [f64; 3],
    shear: f64,
    is_carried: bool,
}

impl Strain {
    /// No corner of the box moves by more than a fraction of the skin.
    fn random(dice: &mut Dice, domain: &Domain) -> Self {
        let size = 0.05 / domain.edges()[0][0];
        let stretch = [(); 3].map(|()| 1.0 + dice.between(-size, 0.5 * size));
        Self { stretch, shear: dice.between(-size, size), is_carried: dice.flip() }
    }

    fn of(&self, vector: Vec3) -> Vec3 {
        let [x, y, z] = self.stretch;
        Vec3::new(x * vector[0] + self.shear * vector[1], y * vector[1], z * vector[2])
    }

    fn apply(&self, dots: &mut Dots) -> Result<()> {
        let old = dots.domain();
        let new =
            Domain::tilted(old.origin(), old.edges().map(|edge| self.of(edge))).with_periodic(old.periodic_axes());
        if self.is_carried { dots.deform(new) } else { dots.set_domain(new) }
    }
}

#[kernel]
fn cost(dot: &Dot<f64, 3>) -> f64 {
    1.0 + dot.count as f64
}

/// Those of all ranks, by id.
fn positions(context: &Context, dots: &mut Dots) -> Result<Vec<Vec3>> {
    let own: Vec<_> = dots.entries()?.map(|entry| (entry.id, entry.particle.x.0)).collect();
    let mut all = Vec::new();
    for rank in 0..context.ranks() {
        all.extend(context.broadcast(rank, &own)?);
    }
    all.sort_by_key(|(id, _)| *id);
    Ok(all.into_iter().map(|(_, x)| x.into()).collect())
}

fn assert_found(dot: &Dot<f64, 3>, expected: &[(u64, Vec3)], place: impl std::fmt::Debug) {
    assert_eq!(dot.tags, expected.iter().map(|(id, _)| tag_of(*id)).sum::<u64>(), "{place:?}");
    assert_close(expected.iter().fold(dot.separations, |rest, (_, r)| rest - *r).norm(), 0.0, 1e-9, place);
}

fn is_in_box(domain: &Domain, position: Vec3) -> bool {
    let mut rest = position - domain.origin();
    (0..3).rev().all(|axis| {
        let fraction = rest[axis] / domain.edges()[axis][axis];
        rest -= domain.edges()[axis] * fraction;
        (-1e-12..1.0 + 1e-12).contains(&fraction)
    })
}

fn strained_boxes_keep_their_lists(context: &Context) -> Result<()> {
    const SCENES: u64 = 8;
    let mut builds = 0;
    for seed in 400..400 + SCENES {
        let dice = &mut Dice::new(seed);
        let mut scene = Scene::<3>::random(dice);
        let mut dots = dots(context, scene.domain, &scene.stored())?;
        let mut near = Neighbors::within(scene.cutoff).skin(SKIN);
        recorded(&mut dots, &mut near)?;
        for step in 0..STEPS {
            let strain = Strain::random(dice, &scene.domain);
            let origin = scene.domain.origin();
            let moved = (1..).zip(positions(context, &mut dots)?).map(|(id, x)| x + jump(id, step));
            scene.positions =
                moved.map(|x| if strain.is_carried { origin + strain.of(x - origin) } else { x }).collect();
            dots.for_each(jiggle(step))?;
            strain.apply(&mut dots)?;
            scene.domain = dots.domain();
            for entry in recorded(&mut dots, &mut near)? {
                let place = (seed, step, entry.id);
                let expected = scene.positions[entry.id as usize - 1];
                assert_eq!(scene.around(entry.particle.x, &[expected], 1e-9).len(), 1, "{place:?}");
                assert!(strain.is_carried || is_in_box(&scene.domain, entry.particle.x), "{place:?}");
                assert_found(&entry.particle, &scene.neighbors(entry.id, scene.cutoff), place);
            }
            if step == 5 {
                Balancer::new().weigh(&mut dots, cost()).balance(1.0)?;
            }
        }
        builds += near.builds();
    }
    assert!(builds < SCENES * STEPS / 2, "{builds} builds");
    Ok(())
}

/// A pair from beyond the list comes within the cutoff by the strain alone.
fn a_strain_uses_up_the_skin(context: &Context) -> Result<()> {
    let cube = |side| Domain::periodic([0.0; 3], [side; 3]);
    let mut dots = dots(context, cube(16.0), &[[1.0, 1.0, 1.0], [2.55, 1.0, 1.0]])?;
    let mut near = Neighbors::within(1.0).skin(SKIN);
    for step in 0..8 {
        let scale = 1.0 - f64::from(step) / 16.0;
        dots.deform(cube(16.0 * scale))?;
        assert!(recorded(&mut dots, &mut near)?.iter().all(|dot| dot.particle.count == u32::from(1.55 * scale < 1.0)));
    }
    assert_eq!(near.builds(), 2);
    Ok(())
}

fn two_sets_in_a_strained_box(context: &Context) -> Result<()> {
    for seed in 420..424 {
        let dice = &mut Dice::new(seed);
        let mut scene = Scene::<3>::random(dice);
        let mut others = dots(context, scene.domain, &scene.stored())?;
        let mut probes = dots(context, scene.domain, &scene.stored()[..scene.positions.len() / 3])?;
        let mut near = Neighbors::within(scene.cutoff).skin(SKIN);
        for step in 0..STEPS {
            let strain = Strain::random(dice, &scene.domain);
            // They move more, so the two sets fall due at different steps.
            probes.for_each(jiggle(step))?;
            probes.for_each(jiggle(step))?;
            strain.apply(&mut probes)?;
            strain.apply(&mut others)?;
            scene.domain = probes.domain();
            probes.sum_pairs_with(&mut others, &mut near, record(), (Dot::COUNT, Dot::TAGS, Dot::SEPARATIONS))?;
            let all_others = positions(context, &mut others)?;
            for probe in probes.entries()? {
                let expected = scene.around(probe.particle.x, &all_others, scene.cutoff);
                assert_found(&probe.particle, &expected, (seed, step, probe.id));
            }
        }
    }
    Ok(())
}

fn a_restart_in_a_strained_box_keeps_the_bits(context: &Context) -> Result<()> {
    let folder = Shared::new(context)?;
    for seed in 430..434 {
        let dice = &mut Dice::new(seed);
        let scene = Scene::<3>::random(dice);
        let strains = [(); STEPS as usize].map(|()| Strain::random(dice, &scene.domain));
        let search = || Neighbors::within(scene.cutoff).skin(SKIN);
        let run = |dots: &mut Dots, near: &mut Neighbors, steps: std::ops::Range<u64>| -> Result<Vec<_>> {
            let mut seen = Vec::new();
            for step in steps {
                seen.extend(recorded(dots, near)?.into_iter().map(|entry| (entry.id, entry.particle)));
                dots.for_each(jiggle(step))?;
                strains[step as usize].apply(dots)?;
            }
            Ok(seen)
        };
        let mut dots = dots(context, scene.domain, &scene.stored())?;
        let mut near = search();
        run(&mut dots, &mut near, 0..3)?;
        CheckpointWriter::new(context, &folder.path)?.add("dots", &mut dots)?.commit()?;
        let mut restarted: Dots = Checkpoint::open(context, &folder.path)?.load("dots")?;
        assert!(run(&mut dots, &mut near, 3..STEPS)? == run(&mut restarted, &mut search(), 3..STEPS)?, "seed {seed}");
    }
    context.barrier()
}

fn copies_keep_their_unwrapped_places(context: &Context) -> Result<()> {
    let mut beads = beads(context)?;
    assert_error(beads.replicate([2, 0]), ErrorKind::Input, "at least 1 copy");
    assert_error(beads.replicate([1 << 20; 2]), ErrorKind::Input, "over the limit");
    assert_error(beads.replicate([1 << 15; 2]), ErrorKind::Input, "over the limit");
    beads.replicate([3, 2])?;
    assert_eq!((beads.count()?, beads.domain().volume()), (6 * BEADS, 6.0 * SIDE * SIDE));
    let mut ids = 0;
    for entry in beads.entries()? {
        let copy = entry.id / BEADS;
        assert_eq!(entry.unwrapped, home(entry.id % BEADS) + Vec2::new((copy % 3) as f64, (copy / 3) as f64) * SIDE);
        ids += entry.id;
    }
    assert_eq!(context.all_reduce(ids)?, (0..6 * BEADS).sum::<u64>());
    assert!(beads.push(corpuscle::Aggregate::zero())? >= 6 * BEADS);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            strained_boxes_keep_their_lists,
            a_strain_uses_up_the_skin,
            two_sets_in_a_strained_box,
            a_restart_in_a_strained_box_keeps_the_bits,
            copies_keep_their_unwrapped_places,
        ],
    );
}
