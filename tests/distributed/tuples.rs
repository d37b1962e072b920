//! Tuples by id, and searches that leave their pairs out, against serial loops.

use crate::common::{Dice, Shared, Suite, assert_error};
use crate::dots::tag_of;
use crate::named;
use corpuscle::{
    Aggregate, Backend, Balancer, Checkpoint, CheckpointWriter, Config, Context, Digest, Domain, ErrorKind, Neighbors,
    Particles, Random, Result, Tuples, Vec3, helper, kernel,
};
use std::collections::BTreeMap;

#[derive(Aggregate, Clone, Copy, Debug)]
struct Bead {
    #[position]
    x: Vec3,
    weight: f64,
    f: Vec3,
    tags: u64,
    diameter: f64,
}

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Spring {
    stiffness: f64,
    uses: u32,
}

type Beads = Particles<Bead>;

/// The ids have gaps, and a stride that a poor hash would trip over.
fn id_of(k: usize) -> u64 {
    (k as u64) << 20 | 5
}

struct Scene {
    domain: Domain,
    beads: BTreeMap<u64, Bead>,
}

impl Scene {
    fn random(dice: &mut Dice, count: usize, side: f64) -> Self {
        let edges = [[side, 0.0, 0.0], [0.2 * side, side, 0.0], [0.0, -0.1 * side, side]].map(Vec3::from);
        let mut bead = || {
            let x = edges.into_iter().fold(Vec3::ZERO, |x, edge| x + edge * dice.between(0.0, 1.0));
            Bead { x, weight: dice.between(1.0, 2.0), diameter: dice.between(0.1, 1.6), ..Bead::zero() }
        };
        Self { domain: Domain::tilted([0.0; 3], edges), beads: (0..count).map(|k| (id_of(k), bead())).collect() }
    }

    fn particles(&self, context: &Context) -> Result<Beads> {
        let mut beads = Particles::new(context, self.domain)?;
        for (&id, &bead) in self.beads.iter().skip(context.rank()).step_by(context.ranks()) {
            beads.push_with_id(id, bead)?;
        }
        Ok(beads)
    }

    fn wander(&mut self, beads: &mut Beads, step: u64, length: f64) -> Result<()> {
        self.beads.iter_mut().for_each(|(&id, bead)| bead.x += stride(id, step, length));
        beads.for_each(wander(step, length))
    }

    /// The image of a vector that has less than half of each edge.
    fn nearest(&self, mut vector: Vec3) -> Vec3 {
        for (axis, edge) in self.domain.edges().into_iter().enumerate().rev() {
            let [a, b, c] = [0, 1, 2].map(|k| self.domain.edges()[(axis + k) % 3]);
            vector -= edge * (vector.dot(b.cross(c)) / a.dot(b.cross(c))).round();
        }
        vector
    }

    fn places<const N: usize>(&self, ids: [u64; N], is_unwrapped: bool) -> [Vec3; N] {
        let mut places = [Vec3::ZERO; N];
        for k in 1..N {
            let step = self.beads[&ids[k]].x - self.beads[&ids[k - 1]].x;
            places[k] = places[k - 1] + if is_unwrapped { step } else { self.nearest(step) };
        }
        places
    }
}

#[helper]
fn stride(id: u64, step: u64, length: f64) -> Vec3 {
    let mut random = Random::new(3, id, step);
    Vec3::new(random.normal(), random.normal(), random.normal()) * length
}

#[kernel]
fn wander(bead: &mut Bead, #[id] id: u64, step: u64, length: f64) {
    bead.x += stride(id, step, length);
}

#[helper]
fn shares_of<const N: usize>(r: [Vec3; N], stiffness: f64, weights: [f64; N], ids: [u64; N]) -> [(Vec3, u64); N] {
    std::array::from_fn(|k| ((r[(k + 1) % N] - r[k]) * (stiffness * weights[(k + 1) % N]), tag_of(ids[(k + 1) % N])))
}

#[kernel(tuple)]
fn pull<const N: usize>(
    r: [Vec3; N],
    spring: &mut Spring,
    #[near] weights: [f64; N],
    #[id] ids: [u64; N],
) -> ([(Vec3, u64); N], (f64, u64)) {
    spring.uses += 1;
    (shares_of(r, spring.stiffness, weights, ids), (r[N - 1].norm_squared(), spring.uses as u64))
}

#[kernel(pair)]
fn tag(_r: Vec3, #[id] (_, other): (u64, u64)) -> u64 {
    tag_of(other)
}

#[kernel]
fn cost(bead: &Bead) -> f64 {
    1.0 + bead.x[0] * bead.x[0]
}

#[kernel]
fn digest(bead: &Bead, #[id] id: u64) -> Digest {
    Digest::of(id).with(bead.f)
}

/// Any particles may be in one. The first is a hub, the last few are in none, and two tuples have the same members.
fn random_members<const N: usize>(dice: &mut Dice, beads: usize, count: usize) -> Vec<[u64; N]> {
    let mut all = Vec::new();
    while all.len() < count {
        let mut members = [(); N].map(|()| id_of(dice.below(beads - 5)));
        members[N - 1] = if all.len() % 4 == 0 { id_of(0) } else { members[N - 1] };
        all.extend((1..N).all(|k| !members[..k].contains(&members[k])).then_some(members));
    }
    all.push(all[1]);
    all
}

fn tuples_of<T: Aggregate, const N: usize>(
    context: &Context,
    members: &[[u64; N]],
    properties: impl Fn(usize) -> T,
) -> Result<Tuples<T, N>> {
    let mut tuples = Tuples::new(context);
    for (k, &ids) in members.iter().enumerate().filter(|(k, _)| k / 3 % context.ranks() == context.rank()) {
        tuples.push(ids, properties(k))?;
    }
    Ok(tuples)
}

/// Checks each step against a serial loop, and returns a hash of all sums.
fn follow<const N: usize>(context: &Context, is_unwrapped: bool) -> Result<Vec<Digest>> {
    let dice = &mut Dice::new(N as u64);
    let mut scene = Scene::random(dice, 90, 8.0);
    let members = random_members::<N>(dice, 90, 150);
    let stiffness = |k: usize| 1.0 / (k + 1) as f64;
    let mut beads = scene.particles(context)?;
    let springs = tuples_of(context, &members, |k| Spring { stiffness: stiffness(k), uses: 0 })?;
    let mut springs = if is_unwrapped { springs.unwrapped() } else { springs };
    let mut near = Neighbors::within(1.0).skin(0.5);
    let mut digests = Vec::new();
    for step in 1..=6 {
        let kernel = pull::<N>().reading(Bead::WEIGHT);
        let (squares, uses) = beads.sum_tuples(&mut springs, kernel, (Bead::F, Bead::TAGS))?;
        let mut expected: BTreeMap<_, _> = scene.beads.keys().map(|&id| (id, (Vec3::ZERO, 0))).collect();
        let mut expected_squares = 0.0;
        for (k, &ids) in members.iter().enumerate() {
            let r = scene.places(ids, is_unwrapped);
            expected_squares += r[N - 1].norm_squared();
            for (id, share) in ids.iter().zip(shares_of(r, stiffness(k), ids.map(|id| scene.beads[&id].weight), ids)) {
                expected.entry(*id).and_modify(|sum| *sum = (sum.0 + share.0, sum.1 + share.1));
            }
        }
        assert!((squares / expected_squares - 1.0).abs() < 1e-13 && uses == step * members.len() as u64, "step {step}");
        for entry in beads.entries()? {
            let (force, tags) = expected[&entry.id];
            assert!((entry.particle.f - force).norm() < 1e-11 && entry.particle.tags == tags, "{entry:?} at {step}");
        }
        digests.push(beads.reduce(digest())?);

        scene.wander(&mut beads, step, if step == 2 { 0.01 } else { 0.4 * step as f64 })?;
        beads.sum_pairs(&mut near, tag(), Bead::TAGS)?;
        if step == 3 {
            Balancer::new().weigh(&mut beads, cost()).balance(1.0)?;
            beads.migrate()?;
        } else if step == 4 {
            let folder = Shared::new(context)?;
            let writer = CheckpointWriter::new(context, &folder.path)?;
            writer.add("beads", &mut beads)?.add("springs", &mut springs)?.commit()?;
            let checkpoint = Checkpoint::open(context, &folder.path)?;
            beads = checkpoint.load("beads")?;
            springs = checkpoint.load("springs")?;
            assert_error(checkpoint.load::<Tuples<f64, N>>("springs"), ErrorKind::Input, "no property `value`");
            context.barrier()?;
        }
    }
    Ok(digests)
}

fn tuples_equal_a_serial_loop(context: &Context) -> Result<()> {
    let alone = Config::new().backend(Backend::Cpu).threads(1).local()?;
    assert_eq!(follow::<2>(context, true)?, follow::<2>(&alone, true)?);
    assert_eq!(follow::<4>(context, false)?, follow::<4>(&alone, false)?);
    Ok(())
}

#[kernel(tuple)]
fn is_kept(_r: [Vec3; 2], #[id] ids: [u64; 2], cut: u64) -> bool {
    ids[0] != cut
}

#[kernel]
fn is_not(_bead: &Bead, #[id] id: u64, removed: u64) -> bool {
    id != removed
}

#[kernel(tuple)]
fn count_ends(_r: [Vec3; 2], #[id] ids: [u64; 2], faulty: u64) -> [u64; 2] {
    assert!(ids[0] != faulty, "this one is faulty");
    [1, 1]
}

#[kernel]
fn tags(bead: &Bead) -> u64 {
    bead.tags
}

fn tuples_come_and_go(context: &Context) -> Result<()> {
    let scene = Scene::random(&mut Dice::new(7), 20, 6.0);
    let mut beads = scene.particles(context)?;
    let mut chain = tuples_of(context, &(1..20).map(|k| [id_of(k - 1), id_of(k)]).collect::<Vec<_>>(), |_| ())?;
    let ends = |beads: &mut Beads, chain: &mut Tuples<(), 2>| {
        beads.sum_tuples(chain, count_ends(0), Bead::TAGS).and_then(|()| beads.reduce(tags()))
    };
    assert_eq!(ends(&mut beads, &mut chain)?, 38);
    beads.accumulate_tuples(&mut chain, count_ends(0), Bead::TAGS)?;
    assert_eq!((beads.reduce(tags())?, beads.shared_member(&mut chain)?), (76, Some(id_of(1))));
    assert_eq!(beads.retain_tuples(&mut chain, is_kept(id_of(3)))?, 1);
    if context.rank() == 0 {
        chain.push([id_of(19), id_of(0)], ())?;
    }
    assert_eq!(ends(&mut beads, &mut chain)?, 38);

    beads.retain(is_not(id_of(4)))?;
    let names_both = format!("the tuple [{0}, {1}] has the particle {0}, which does not exist", id_of(4), id_of(5));
    assert_error(ends(&mut beads, &mut chain), ErrorKind::Input, &names_both);
    let mut near = Neighbors::within(1.0).excluding(&chain);
    assert_error(beads.sum_pairs(&mut near, tag(), Bead::TAGS), ErrorKind::Input, &names_both);
    assert_error(beads.sum_pairs(&mut near, tag(), Bead::TAGS), ErrorKind::Input, &names_both);
    beads.retain(is_not(id_of(10)))?;
    assert_eq!((chain.count()?, beads.prune_tuples(&mut chain)?, ends(&mut beads, &mut chain)?), (19, 3, 32));

    let faulty = beads.sum_tuples(&mut chain, count_ends(id_of(7)), Bead::TAGS).and_then(|()| context.wait());
    assert_error(faulty, ErrorKind::Kernel, "this one is faulty");
    assert_eq!(ends(&mut beads, &mut chain)?, 32);
    assert_error(chain.push([5, 5], ()), ErrorKind::Input, "the tuple [5, 5] has one particle twice");
    assert_error(beads.sum_pairs(&mut near.unlisted(), tag(), Bead::TAGS), ErrorKind::Input, "neither `unlisted`");
    assert_eq!(ends(&mut beads, &mut Tuples::new(context))?, 0);
    Ok(())
}

/// The links on the shortest way between each two ids, up to 3.
fn links_apart(bonds: &[[u64; 2]]) -> BTreeMap<[u64; 2], u32> {
    let both_ways: Vec<_> = bonds.iter().flat_map(|&[a, b]| [[a, b], [b, a]]).collect();
    let mut links: BTreeMap<_, _> = both_ways.iter().map(|&pair| (pair, 1)).collect();
    for length in 2..=3 {
        for [start, end] in links.keys().copied().collect::<Vec<_>>() {
            for &[_, next] in both_ways.iter().filter(|&&[from, next]| from == end && next != start) {
                links.entry([start, next]).or_insert(length);
            }
        }
    }
    links
}

/// In the small box, a bead meets further images of those that it is bonded to.
fn tuples_are_left_out_of_searches(context: &Context) -> Result<()> {
    for (count, side, is_half, has_sizes) in [(120, 5.0, true, false), (14, 1.5, false, false), (120, 4.0, false, true)]
    {
        let dice = &mut Dice::new(count as u64);
        let mut scene = Scene::random(dice, count, side);
        let mut beads = scene.particles(context)?;
        let bonds: Vec<_> = (1..count / 2).map(|k| [id_of(k), id_of(k - 1 - dice.below(k.min(3)))]).collect();
        let mut links = links_apart(&bonds);
        let mut close = tuples_of(context, &bonds, |_| ())?.pairs_within(3)?;
        assert_eq!(2 * close.count()?, links.len() as u64);
        assert!(close.entries()?.all(|(pair, length)| links[&pair] == length && pair[0] < pair[1]));

        let mut triangles = Tuples::<(), 3>::new(context);
        let mut near = Neighbors::within(1.6).skin(0.3).half(is_half).excluding(&close).excluding(&triangles);
        let mut uneven = Neighbors::within(4.0).per_particle(Bead::DIAMETER).excluding(&close).excluding(&triangles);
        for step in 0..4 {
            if has_sizes {
                beads.sum_pairs(&mut uneven, tag(), Bead::TAGS)?;
            } else {
                beads.sum_pairs(&mut near, tag(), Bead::TAGS)?;
            }
            let [a, b, c] = scene.domain.edges();
            for entry in beads.entries()? {
                let own = scene.beads[&entry.id];
                let mut expected = 0;
                for (&id, other) in &scene.beads {
                    let cutoff = if has_sizes { 0.5 * (own.diameter + other.diameter) } else { 1.6 };
                    let is_tied = id == entry.id || links.contains_key(&[entry.id, id]);
                    for [i, j, k] in (0..125).map(|n| [n % 5, n / 5 % 5, n / 25].map(|k| f64::from(k - 2))) {
                        let is_near = (scene.nearest(own.x - other.x) + a * i + b * j + c * k).norm() < cutoff;
                        expected += if is_near && !(is_tied && [i, j, k] == [0.0; 3]) { tag_of(id) } else { 0 };
                    }
                }
                assert_eq!(entry.particle.tags, expected, "{count} beads at step {step}");
            }
            if step == 1 {
                // Nothing moves, and one rank adds tuples alone.
                for ids in (count / 2..count - 2).step_by(3).map(|k| [k, k + 1, k + 2].map(id_of)) {
                    links.extend(ids.iter().flat_map(|&a| ids.map(|b| ([a, b], 1))));
                    (context.rank() == 0).then(|| triangles.push(ids, ())).transpose()?;
                }
            } else {
                scene.wander(&mut beads, step, 0.3)?;
            }
        }
    }
    Ok(())
}

#[kernel(tuple)]
fn sides(r: [Vec3; 3]) -> [u64; 2] {
    [r[1], r[2] - r[1]].map(|side| ((side - Vec3::new(1.0, 0.0, 0.0)).norm() < 1e-12) as u64)
}

#[kernel(tuple)]
fn mark_first(_r: [Vec3; 3]) -> [u64; 3] {
    [1, 0, 0]
}

/// The ring reaches around the box, and its beads have any images.
fn tuples_are_replicated_whole(context: &Context) -> Result<()> {
    let mut beads = Particles::new(context, Domain::periodic([0.0; 3], [5.0; 3]))?;
    for k in (0..5).filter(|_| context.rank() == 0) {
        let x = Vec3::new(0.5 + (k + 5 * (k % 3)) as f64, 1.0 - 5.0 * k as f64, 2.0);
        beads.push_with_id(k + 1, Bead { x, ..Bead::zero() })?;
    }
    let mut ring = tuples_of(context, &(0..5).map(|k| [0, 1, 2].map(|m| (k + m) % 5 + 1)).collect::<Vec<_>>(), |_| ())?;
    beads.replicate_with([3, 2, 1], &mut [&mut ring])?;
    assert_eq!((ring.count()?, beads.reduce_tuples(&mut ring, sides())?), (30, [30, 30]));
    beads.sum_tuples(&mut ring, mark_first(), Bead::TAGS)?;
    assert!(beads.entries()?.all(|entry| entry.particle.tags == 1));
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            tuples_equal_a_serial_loop,
            tuples_come_and_go,
            tuples_are_left_out_of_searches,
            tuples_are_replicated_whole
        ],
    );
}
