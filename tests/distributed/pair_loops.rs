//! Every form of pair loop, against a search of all pairs and images.

use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::dots::{cube, dots, tag_of};
use crate::named;
use crate::neighbors::{Scene, jump};
use corpuscle::{
    Aggregate, Backend, Balancer, Config, Context, ErrorKind, List, Max, Near, Neighbors, Particles, Result, Vec3,
    kernel,
};

#[derive(Aggregate, Clone, Debug)]
struct Ball {
    #[position]
    x: Vec3,
    reach: f64,
    tag: u64,
    /// The neighbours, their tags and the farthest.
    seen: (u32, u64, Max<f64>),
    pull: Vec3,
    names: List<u64>,
}

fn reach_of(id: u64, cutoff: f64) -> f64 {
    cutoff * (id % 5) as f64 / 4.0
}

fn balls(context: &Context, scene: &Scene<3>, positions: &[Vec3]) -> Result<Particles<Ball>> {
    let mut balls = Particles::new(context, scene.domain)?;
    for (id, &x) in (1..).zip(positions).filter(|(id, _)| *id as usize % context.ranks() == context.rank()) {
        let names = (0..id % 3).map(|k| id + k).collect();
        balls
            .push_with_id(id, Ball { x, reach: reach_of(id, scene.cutoff), tag: tag_of(id), names, ..Ball::zero() })?;
    }
    Ok(balls)
}

#[kernel]
fn jiggle(ball: &mut Ball, #[id] id: u64, step: u64) {
    ball.x += jump::<3>(id, step);
}

#[kernel]
fn cost(ball: &Ball) -> f64 {
    1.0 + ball.seen.0 as f64
}

#[kernel(pair)]
fn see(r: Vec3, (_, other): (&Ball, &Ball)) -> (u32, u64, Max<f64>) {
    (1, other.tag, Max(r.norm()))
}

#[kernel(pair, antisymmetric)]
fn pull(r: Vec3, (a, b): (&Ball, &Ball)) -> Vec3 {
    r * (a.reach + b.reach)
}

/// It tells which particle came first.
#[kernel(pair)]
fn census(_: Vec3, (a, b): (&Ball, &Ball)) -> (u64, u64) {
    (1, a.tag ^ (b.tag >> 1))
}

/// Runs the loops within one set for a few steps, with a balancing among them.
fn check<const L: bool, const P: bool>(
    context: &Context,
    seeds: std::ops::Range<u64>,
    form: impl Fn(Neighbors) -> Neighbors<L, P>,
) -> Result<()> {
    for seed in seeds {
        let mut scene = Scene::<3>::random(&mut Dice::new(seed));
        let mut balls = balls(context, &scene, &scene.positions)?;
        let mut near = form(Neighbors::within(scene.cutoff).skin(0.15));
        for step in 0..3 {
            let reach = |id| reach_of(id, scene.cutoff);
            let neighbors = |id| {
                let mut all = scene.neighbors(id, scene.cutoff);
                all.retain(|&(other, r)| !P || r.norm() < (reach(id) + reach(other)) / 2.0);
                all
            };
            balls.sum_pairs(&mut near, pull(), Ball::PULL)?;
            balls.sum_pairs(&mut near, see(), Ball::SEEN)?;
            for entry in balls.entries()? {
                let expected = neighbors(entry.id);
                let (count, tags, Max(farthest)) = entry.particle.seen;
                let place = (seed, step, entry.id);
                assert_eq!(
                    (count as usize, tags),
                    (expected.len(), expected.iter().map(|(id, _)| tag_of(*id)).sum()),
                    "{place:?}"
                );
                assert_close(
                    farthest.max(0.0),
                    expected.iter().map(|(_, r)| r.norm()).fold(0.0, f64::max),
                    1e-9,
                    place,
                );
                let rest = expected
                    .iter()
                    .fold(entry.particle.pull, |rest, &(id, r)| rest - r * (reach(entry.id) + reach(id)));
                assert_close(rest.norm(), 0.0, 1e-9, place);
            }
            let sides = (1..=scene.positions.len() as u64)
                .flat_map(|id| neighbors(id).into_iter().map(move |(other, _)| (id.min(other), id.max(other))));
            let (twice, tags) =
                sides.fold((0, 0), |sums, (a, b)| (sums.0 + 1, sums.1 + (tag_of(a) ^ (tag_of(b) >> 1))));
            assert_eq!(balls.reduce_pairs(&mut near, census())?, (twice / 2, tags / 2), "seed {seed}");
            balls.for_each(jiggle(step))?;
            (1..).zip(&mut scene.positions).for_each(|(id, position)| *position += jump(id, step));
            Balancer::new().weigh(&mut balls, cost()).balance(if step == 0 { 1.0 } else { 1e9 })?;
        }
    }
    Ok(())
}

fn half_lists(context: &Context) -> Result<()> {
    check(context, 0..6, |near| near.half(true))
}

fn full_lists_that_overlap_the_exchange(context: &Context) -> Result<()> {
    check(context, 10..16, Neighbors::overlapped)
}

fn no_list(context: &Context) -> Result<()> {
    check(context, 20..26, Neighbors::unlisted)
}

fn a_search_can_move_to_another_context(context: &Context) -> Result<()> {
    let scene = Scene::<3>::random(&mut Dice::new(3));
    let mut near = Neighbors::within(scene.cutoff).half(true);
    let other = Config::new().backend(Backend::Mirror).local()?;
    for context in [context, &other, context] {
        let mut balls = balls(context, &scene, &scene.positions)?;
        balls.sum_pairs(&mut near, see(), Ball::SEEN)?;
        for entry in balls.entries()? {
            assert_eq!(entry.particle.seen.0 as usize, scene.neighbors(entry.id, scene.cutoff).len());
        }
    }
    Ok(())
}

fn a_cutoff_for_each_particle(context: &Context) -> Result<()> {
    check(context, 30..34, |near| near.per_particle(Ball::REACH))?;
    check(context, 34..37, |near| near.per_particle(Ball::REACH).half(true))?;
    let scene = Scene::<3>::random(&mut Dice::new(1));
    let mut near = Neighbors::within(0.9 * scene.cutoff).per_particle(Ball::REACH);
    assert_error(
        balls(context, &scene, &scene.positions[..5])?.reduce_pairs(&mut near, census()),
        ErrorKind::Input,
        "the cutoff of particle 4 ",
    );
    Ok(())
}

#[derive(Aggregate)]
struct Probe {
    names: u64,
    #[position]
    x: Vec3,
}

#[kernel(pair)]
fn read_names(_: Vec3, (_, ball): (&Probe, &Ball)) -> u64 {
    let mut sum = 1;
    for k in 0..ball.names.len() {
        sum += ball.names.get(k);
    }
    sum
}

fn between_two_sets(context: &Context) -> Result<()> {
    for seed in 40..48 {
        let mut scene = Scene::<3>::random(&mut Dice::new(seed));
        // Some probes are where a ball with the same id and row is.
        let places: Vec<_> = scene.positions.iter().step_by(1 + seed as usize % 3).copied().collect();
        let mut balls = balls(context, &scene, &scene.positions)?;
        let mut probes = Particles::new(context, scene.domain)?;
        (1..)
            .zip(&places)
            .filter(|_| context.rank() == 0)
            .try_for_each(|(id, &x)| probes.push_with_id(id, Probe { x, names: 0 }))?;
        let mut listed = Neighbors::within(scene.cutoff).skin(0.2);
        let mut unlisted = Neighbors::within(scene.cutoff).skin(0.2).unlisted();
        for step in 0..3 {
            let names = |id: u64| 1 + (0..id % 3).map(|k| id + k).sum::<u64>();
            let expected =
                |x| scene.around(x, &scene.positions, scene.cutoff).iter().map(|(id, _)| names(*id)).sum::<u64>();
            probes.sum_pairs_with(&mut balls, &mut listed, read_names(), Probe::NAMES)?;
            probes.entries()?.for_each(|entry| {
                assert_eq!(entry.particle.names, expected(places[entry.id as usize - 1]), "seed {seed}")
            });
            assert_eq!(
                probes.reduce_pairs_with(&mut balls, &mut unlisted, read_names())?,
                places.iter().map(|&x| expected(x)).sum::<u64>()
            );
            balls.for_each(jiggle(step))?;
            (1..).zip(&mut scene.positions).for_each(|(id, position)| *position += jump(id, step));
            Balancer::new().weigh(&mut balls, cost()).balance(1.0)?;
        }
    }
    Ok(())
}

/// Takes the tags of the neighbours, which others are reading meanwhile, and counts the triangles with short sides.
#[kernel]
fn look_around(ball: &mut Ball, #[near] mut near: Near<u64>, cutoff: f64) -> u64 {
    let mut tag = 0;
    let mut triangles = 0;
    while near.advance() {
        tag += near.get() ^ near.id();
        let mut third = near;
        while third.advance() {
            triangles += ((third.separation() - near.separation()).norm() < cutoff) as u64;
        }
    }
    ball.tag = tag;
    triangles
}

#[kernel]
fn too_early(ball: &mut Ball, #[near] near: Near<u64>) {
    ball.reach = near.get() as f64;
}

fn a_plain_loop_over_neighbors(context: &Context) -> Result<()> {
    for seed in 50..56 {
        let scene = Scene::<3>::random(&mut Dice::new(seed));
        let mut balls = balls(context, &scene, &scene.positions)?;
        let mut near = Neighbors::within(scene.cutoff).skin(0.1);
        balls.sum_pairs(&mut near, pull(), Ball::PULL)?;
        let all: Vec<_> = (1..=scene.positions.len() as u64).map(|id| scene.neighbors(id, scene.cutoff)).collect();
        let short = |own: &Vec<(u64, Vec3)>| {
            (0..own.len())
                .map(|j| own[..j].iter().filter(|k| (k.1 - own[j].1).norm() < scene.cutoff).count() as u64)
                .sum::<u64>()
        };
        assert_eq!(
            balls.for_each_near(&mut near, Ball::TAG, look_around(scene.cutoff))?,
            all.iter().map(short).sum::<u64>()
        );
        let tag = |id: u64| all[id as usize - 1].iter().map(|&(other, _)| tag_of(other) ^ other).sum::<u64>();
        balls.entries()?.for_each(|entry| assert_eq!(entry.particle.tag, tag(entry.id), "seed {seed}"));
        if seed == 55 {
            assert_error(
                balls.for_each_near(&mut near, Ball::TAG, too_early()).and(context.barrier()),
                ErrorKind::Kernel,
                "until `advance`",
            );
        }
    }
    Ok(())
}

#[kernel]
fn weight(dot: &crate::dots::Dot<f64, 3>, scale: f64) -> f64 {
    scale * (1.0 + dot.x[0])
}

fn balancing_evens_out_a_cluster(context: &Context) -> Result<()> {
    let mut dice = Dice::new(7);
    let positions: Vec<_> = (0..3000).map(|_| [(); 3].map(|()| 9.0 * dice.between(0.0, 1.0).powi(3))).collect();
    let mut dots = dots(context, cube(9.0), &positions)?;
    dots.migrate()?;
    let before = Balancer::new().weigh(&mut dots, weight(1.0)).balance(100.0)?;
    assert_eq!(Balancer::new().weigh(&mut dots, weight(1.0)).balance(1.0)?, before);
    let own: f64 = dots.entries()?.map(|entry| 1.0 + entry.particle.x[0]).sum();
    assert_close(own * context.ranks() as f64 / context.all_reduce(own)?, 1.0, 0.02, before);
    assert!((before > 1.3 || context.ranks() == 1) && dots.count()? == 3000);
    assert_error(
        Balancer::new().weigh(&mut dots, weight(-1.0)).balance(1.1),
        ErrorKind::Input,
        "negative or not finite",
    );
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            half_lists,
            full_lists_that_overlap_the_exchange,
            no_list,
            a_search_can_move_to_another_context,
            a_cutoff_for_each_particle,
            between_two_sets,
            a_plain_loop_over_neighbors,
            balancing_evens_out_a_cluster
        ],
    );
}
