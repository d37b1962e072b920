//! Loops that work on their interiors while messages travel give what one CPU gives, which has no messages at all.
//!
//! The boxes are large enough for every rank to have an interior. All sums are of whole numbers, and each step mixes them so
//! that one stale value changes the result.

use crate::common::{Suite, assert_error};
use crate::named;
use corpuscle::{
    Aggregate, Backend, Config, Context, Digest, Domain, EmulatedNetwork, ErrorKind, Grid, Merge, Mesh, Near,
    Neighbors, Particles, Random, Result, SparseGrid, Stencil, Tuples, Vec2, helper, kernel,
};
use std::time::{Duration, Instant};

const MODULUS: u64 = 1_000_003;
const SIDE: u64 = 96;
const STEPS: u64 = 8;

#[derive(Aggregate)]
struct Walker {
    #[position]
    x: Vec2,
    tag: u64,
    sum: u64,
}

#[kernel(pair)]
fn tag_nearby(_: Vec2<f32>, (_, other): (&Walker, &Walker)) -> u64 {
    other.tag
}

#[helper]
fn mixed(own: u64, others: u64) -> u64 {
    (3 * own + others) % MODULUS
}

#[kernel]
fn walk(walker: &mut Walker, #[id] id: u64, #[sum] tags: u64, step: u64) {
    walker.tag = mixed(walker.tag, tags + walker.sum);
    let mut random = Random::new(1, id, step);
    walker.x += Vec2::new((random.bits() % 5) as f64 - 2.0, (random.bits() % 5) as f64 - 2.0) / 32.0;
}

#[kernel]
fn look_around(walker: &mut Walker, #[near] mut near: Near<u64, f64, 2>) {
    while near.advance() {
        walker.tag += near.get();
    }
    walker.tag %= MODULUS;
}

#[kernel(tuple)]
fn swap_tags(_: [Vec2; 2], uses: &mut u64, #[near] tags: [u64; 2]) -> [u64; 2] {
    *uses += 1;
    [tags[1] * *uses, tags[0]]
}

#[kernel]
fn digest_walker(walker: &Walker, #[id] id: u64) -> Digest {
    Digest::of(id).with(walker.tag)
}

fn walkers(context: &Context) -> Result<(Particles<Walker>, Tuples<u64, 2>)> {
    let mut walkers = Particles::new(context, Domain::periodic([0.0; 2], [SIDE as f64; 2]))?;
    let mut links = Tuples::new(context);
    for id in (0..SIDE * SIDE).skip(context.rank()).step_by(context.ranks()) {
        walkers.push_with_id(id, Walker { x: Vec2::new((id % SIDE) as f64, (id / SIDE) as f64), tag: id, sum: 0 })?;
        links.push([id, (id + SIDE + 1) % (SIDE * SIDE)], 0)?;
    }
    Ok((walkers, links))
}

/// For a list whose skin is checked, and for one that is not.
fn after_walks(context: &Context) -> Result<Vec<(Digest, u64)>> {
    let walks =
        [Neighbors::within(1.3).skin(0.5), Neighbors::within(1.3).skin(0.6).rebuild_every(3)].map(|mut near| {
            let (mut walkers, mut links) = walkers(context)?;
            for step in 0..STEPS {
                walkers.sum_pairs_then(&mut near, tag_nearby().mixed(), walk(step))?;
                walkers.for_each_near(&mut near, Walker::TAG, look_around())?;
                walkers.sum_tuples(&mut links, swap_tags().reading(Walker::TAG), Walker::SUM)?;
            }
            assert!((2..STEPS / 2 + 1).contains(&near.builds()), "{} builds", near.builds());
            Ok((walkers.reduce(digest_walker())?, near.builds()))
        });
    walks.into_iter().collect()
}

#[derive(Aggregate, Clone, Copy)]
struct Site {
    tag: u64,
    /// A stencil changes it in place.
    history: u64,
}

#[kernel]
fn number(site: &mut Site, #[id] id: u64) {
    site.tag = id;
}

#[kernel]
fn spread(site: &mut Site, #[near] tags: Stencil<u64, 2>) {
    site.history = mixed(site.history, tags.get([0, 0]));
    site.tag = mixed(tags.get([-2, 1]), tags.get([1, 0]) + 5 * tags.get([0, -1]) + 7 * tags.get([2, 2]));
}

#[kernel]
fn digest_site(site: &Site, #[id] id: u64) -> Digest {
    Digest::of(id).with(site.tag).with(site.history)
}

const SHAPE: [usize; 2] = [700, 90];

fn mesh() -> Mesh<2> {
    Mesh::new(Domain::periodic([0.0; 2], [7.0, 4.0]), SHAPE).halo(2)
}

fn numbered_grid(context: &Context) -> Result<Grid<Site, 2>> {
    let mut grid = Grid::new(context, mesh())?;
    grid.for_each(number())?;
    Ok(grid)
}

/// Of a dense grid and of a sparse one.
fn after_stencils(context: &Context) -> Result<[Digest; 2]> {
    let mut dense = numbered_grid(context)?;
    let mut sparse = SparseGrid::new(context, mesh(), Site::zero())?;
    sparse.fill(SHAPE.map(|len| 0..len as i64), number())?;
    for _ in 0..STEPS {
        dense.stencil(Site::TAG, spread())?;
        sparse.stencil(Site::TAG, spread())?;
    }
    Ok([dense.reduce(digest_site())?, sparse.reduce(digest_site())?])
}

fn loops_give_what_one_cpu_does(context: &Context) -> Result<()> {
    let one_cpu = Config::new().backend(Backend::Cpu).threads(1).local()?;
    let own = (after_walks(context)?, after_stencils(context)?);
    if context.rank() == 0 {
        assert_eq!(own, (after_walks(&one_cpu)?, after_stencils(&one_cpu)?));
    }
    Ok(())
}

#[kernel]
fn fail_at(site: &mut Site, #[id] id: u64, wanted: u64) {
    assert!(id != wanted, "on purpose");
    site.tag += 1;
}

/// A GPU finds the fault only once every rank has begun the stencil.
fn a_fault_before_a_stencil_is_every_ranks(context: &Context) -> Result<()> {
    let mut grid = numbered_grid(context)?;
    grid.stencil(Site::TAG, spread())?;
    let own = grid.for_each(fail_at(0));
    let together = grid.stencil(Site::TAG, spread()).and_then(|()| context.wait());
    assert!(own.is_ok() || context.backend() != Backend::Cuda);
    assert_error(together, ErrorKind::Kernel, "kernel `fail_at`: on purpose");
    Ok(())
}

#[kernel]
fn leave_one(walker: &mut Walker) {
    walker.sum = 1;
}

#[kernel]
fn sum_of(walker: &Walker) -> u64 {
    walker.sum
}

fn a_sum_keeps_what_was_written_to_the_ghosts(context: &Context) -> Result<()> {
    let (mut walkers, _) = walkers(context)?;
    let mut near = Neighbors::within(1.3).skin(2.0);
    walkers.sum_pairs_then(&mut near, tag_nearby().mixed(), walk(0))?;
    walkers.for_each_ghost(leave_one())?;
    walkers.sum_pairs(&mut near, tag_nearby().mixed(), Walker::SUM)?;
    let before = walkers.reduce(sum_of())?;
    walkers.ghost_put(Merge::Add, Walker::SUM)?;
    assert_eq!(walkers.reduce(sum_of())? - before, context.all_reduce(walkers.ghost_count() as u64)?);
    Ok(())
}

const NETWORK: EmulatedNetwork =
    EmulatedNetwork { bytes_per_second: 25e9, latency: Duration::from_micros(2), ranks: 1000 };

fn a_rank_can_be_its_own_neighbor(alone: &Context) -> Result<()> {
    for is_aware in [true, false] {
        let context = Config::new().backend(alone.backend()).cuda_aware_mpi(is_aware).emulate(NETWORK).local()?;
        assert_eq!(after_walks(&context)?, after_walks(alone)?);
        assert_eq!(after_stencils(&context)?, after_stencils(alone)?);
    }
    Ok(())
}

fn an_emulated_halo_takes_the_time_of_its_bytes(alone: &Context) -> Result<()> {
    let network = EmulatedNetwork { bytes_per_second: 1e6, ..NETWORK };
    let context = Config::new().backend(alone.backend()).emulate(network).local()?;
    let mut grid = numbered_grid(&context)?;
    grid.stencil(Site::TAG, spread())?;
    let before = context.message_counts().bytes;
    let start = Instant::now();
    grid.stencil(Site::TAG, spread())?;
    let halo_bytes = 8 * ((SHAPE[0] + 4) * (SHAPE[1] + 4) - SHAPE[0] * SHAPE[1]) as u64;
    assert_eq!(context.message_counts().bytes - before, halo_bytes);
    assert!(start.elapsed() >= Duration::from_micros(halo_bytes));
    Ok(())
}

/// Only a loop that starts before its messages agrees twice.
fn only_a_gpu_starts_early(alone: &Context) -> Result<()> {
    let context = Config::new().backend(alone.backend()).emulate(NETWORK).local()?;
    let (mut walkers, _) = walkers(&context)?;
    let mut near = Neighbors::within(1.3).skin(2.0);
    let mut grid = numbered_grid(&context)?;
    let mut agreements_in_step = |step| {
        let before = context.message_counts().agreements;
        walkers.sum_pairs_then(&mut near, tag_nearby().mixed(), walk(step))?;
        grid.stencil(Site::TAG, spread()).map(|()| context.message_counts().agreements - before)
    };
    agreements_in_step(0)?;
    assert_eq!(agreements_in_step(1)?, if alone.backend() == Backend::Cpu { 2 } else { 4 });
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            loops_give_what_one_cpu_does,
            a_sum_keeps_what_was_written_to_the_ghosts,
            a_fault_before_a_stencil_is_every_ranks
        ],
    );
    suite.local(named![
        a_rank_can_be_its_own_neighbor,
        only_a_gpu_starts_early,
        an_emulated_halo_takes_the_time_of_its_bytes
    ]);
}
