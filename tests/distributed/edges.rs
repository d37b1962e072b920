//! The neighbour list as edges, against a search of all pairs and images.

use crate::common::{Dice, Suite, assert_close, assert_error};
use crate::dots::{Dot, Dots, cube, dots, recorded, tag_of};
use crate::named;
use crate::neighbors::{Scene, jiggle, jump};
use corpuscle::graph::Edge;
use corpuscle::{
    Aggregate, All, Atomic, Config, Context, Domain, ErrorKind, Lattice, Merge, Neighbors, Particles, Real, Result,
    Shape, Side, Vec3, VecN, Vector, View, kernel,
};
use std::collections::BTreeMap;

/// The positions that the particles of all ranks have now, by id.
fn stored_positions<R: Real, const D: usize>(
    context: &Context,
    dots: &mut Dots<R, D>,
) -> Result<BTreeMap<u64, VecN<f64, D>>> {
    let own: Vec<_> = dots.entries()?.map(|entry| (entry.id, entry.particle.x.cast::<f64>().0.to_vec())).collect();
    let all = context.broadcast(0, &context.gather(0, &own)?)?;
    Ok(all.into_iter().flatten().map(|(id, x)| (id, VecN(x.try_into().unwrap()))).collect())
}

/// Checks the rows, the ids and the shifts of edges against their separations.
fn assert_consistent<R: Real, const D: usize>(
    context: &Context,
    dots: &mut Dots<R, D>,
    edges: &[Edge<R, D>],
    blur: f64,
) -> Result<()> {
    let positions = stored_positions(context, dots)?;
    let box_edges = dots.domain().edges();
    let rows = dots.len() + dots.ghost_count();
    let ids = dots.ids()?;
    assert!(edges.is_sorted_by_key(|edge| edge.particle));
    for edge in edges {
        assert!((edge.neighbor as usize) < rows, "{edge:?}");
        if let Some(&id) = ids.get(edge.neighbor as usize) {
            assert!(edge.neighbor_id == id && edge.shift == [0; D], "{edge:?}");
        }
        let home = positions[&edge.neighbor_id];
        let image = (0..D).fold(home, |image, axis| image + box_edges[axis] * f64::from(edge.shift[axis]));
        let separation = positions[&ids[edge.particle as usize]] - image;
        assert_close((separation - edge.separation.cast()).norm(), 0.0, blur, edge);
    }
    Ok(())
}

/// Checks that each particle has one edge for each image within the cutoff, and no other.
fn assert_complete<R: Real, const D: usize>(scene: &Scene<D>, ids: &[u64], edges: &[Edge<R, D>], blur: f64) {
    for (row, &id) in ids.iter().enumerate() {
        let mut unmatched = scene.neighbors(id, scene.cutoff + blur);
        for edge in edges.iter().filter(|edge| edge.particle as usize == row) {
            let is_same = |&(other, r): &(u64, VecN<f64, D>)| {
                other == edge.neighbor_id && (r - edge.separation.cast()).norm() <= blur
            };
            let place = unmatched.iter().position(is_same).unwrap_or_else(|| panic!("{edge:?} is one too many"));
            unmatched.swap_remove(place);
        }
        assert!(unmatched.iter().all(|(_, r)| r.norm() >= scene.cutoff - blur), "{id} lacks {unmatched:?}");
    }
}

fn edges_equal_all_pairs<R: Real, const D: usize>(context: &Context, seeds: std::ops::Range<u64>) -> Result<()> {
    let blur = 2000.0 * R::EPSILON.to_f64();
    let mut edges = Vector::new(context);
    for seed in seeds {
        let dice = &mut Dice::new(seed);
        let mut scene = Scene::<D>::random(dice);
        let mut dots = dots(context, scene.domain, &scene.stored::<R>())?;
        let mut near = Neighbors::within(scene.cutoff).skin([0.0, 0.1, 0.3][dice.below(3)]).half(dice.flip());
        for step in 0..3 {
            dots.list_edges(&mut near, &mut edges)?;
            let edges = edges.to_vec()?;
            assert_consistent(context, &mut dots, &edges, blur)?;
            assert_complete(&scene, dots.ids()?, &edges, blur);
            dots.for_each(jiggle(step))?;
            (1..).zip(&mut scene.positions).for_each(|(id, position)| *position += jump(id, step));
        }
    }
    Ok(())
}

fn edges_in_space(context: &Context) -> Result<()> {
    edges_equal_all_pairs::<f64, 3>(context, 0..12)
}

fn edges_in_the_plane(context: &Context) -> Result<()> {
    edges_equal_all_pairs::<f32, 2>(context, 200..206)
}

fn scattered(context: &Context, side: f64) -> Result<Dots> {
    let dice = &mut Dice::new(5);
    let positions: Vec<_> = (0..200).map(|_| [(); 3].map(|()| dice.between(0.0, side))).collect();
    dots(context, cube(side), &positions)
}

/// Checks edges against a pair loop with the same search.
fn assert_match_pair_loop(context: &Context, dots: &mut Dots, near: &mut Neighbors) -> Result<()> {
    let mut edges = Vector::new(context);
    dots.list_edges(near, &mut edges)?;
    let edges = edges.to_vec()?;
    assert_consistent(context, dots, &edges, 1e-12)?;
    assert!(context.all_reduce(edges.len())? > 0);
    for (row, entry) in recorded(dots, near)?.into_iter().enumerate() {
        let own = edges.iter().filter(|edge| edge.particle as usize == row);
        assert_eq!(own.map(|edge| tag_of(edge.neighbor_id)).sum::<u64>(), entry.particle.tags);
    }
    Ok(())
}

fn edges_to_the_nearest(context: &Context) -> Result<()> {
    assert_match_pair_loop(context, &mut scattered(context, 6.0)?, &mut Neighbors::nearest(5))
}

/// A pair loop keeps its list through both changes, although the first wraps some particles to the far side.
fn edges_follow_the_box(context: &Context) -> Result<()> {
    let mut dots = scattered(context, 6.0)?;
    let mut near = Neighbors::within(1.2).skin(0.8);
    recorded(&mut dots, &mut near)?;
    dots.set_domain(cube(5.9))?;
    recorded(&mut dots, &mut near)?;
    assert_match_pair_loop(context, &mut dots, &mut near)?;
    dots.deform(cube(6.0))?;
    assert_match_pair_loop(context, &mut dots, &mut near)
}

#[kernel]
fn count_arrivals(edge: &Edge, arrivals: &Atomic<u32>) {
    arrivals.add(edge.neighbor as usize, 1);
}

#[kernel]
fn take_count(dot: &mut Dot<f64, 3>, #[index] row: usize, arrivals: &View<u32>) {
    dot.count = arrivals.get(row);
}

/// Each particle is the neighbour in as many edges as it has itself.
fn what_edges_leave_on_ghosts_goes_home(context: &Context) -> Result<()> {
    let mut dots = scattered(context, 4.0)?;
    let mut near = Neighbors::within(1.5).skin(0.2);
    let mut edges = Vector::new(context);
    dots.list_edges(&mut near, &mut edges)?;
    let mut arrivals = Vector::<u32>::zeros(context, dots.len() + dots.ghost_count())?;
    edges.for_each(count_arrivals(&*arrivals.to_atomic(All)?))?;
    let arrivals = arrivals.to_kernel(All)?;
    dots.for_each(take_count(&arrivals))?;
    dots.for_each_ghost(take_count(&arrivals))?;
    dots.ghost_put(Merge::Add, Dot::COUNT)?;
    let counts = dots.to_vec(Dot::COUNT)?;
    assert!(recorded(&mut dots, &mut near)?.iter().map(|entry| entry.particle.count).eq(counts));
    Ok(())
}

#[derive(Aggregate)]
struct Ball {
    #[position]
    x: Vec3,
    diameter: f64,
}

fn edges_keep_to_each_particles_cutoff(context: &Context) -> Result<()> {
    let mut balls = Particles::new(context, Domain::periodic([0.0; 3], [20.0; 3]))?;
    if context.rank() == 0 {
        for (id, x, diameter) in [(1, 1.0, 6.0), (2, 18.0, 1.0), (3, 5.0, 1.0), (4, 5.5, 1.0)] {
            balls.push_with_id(id, Ball { x: Vec3::new(x, 1.0, 1.0), diameter })?;
        }
    }
    let mut edges = Vector::new(context);
    balls.list_edges(&mut Neighbors::within(6.0).skin(1.0).per_particle(Ball::DIAMETER), &mut edges)?;
    let ids = balls.ids()?;
    let own: Vec<_> = edges.iter()?.map(|edge| (ids[edge.particle as usize], edge.neighbor_id, edge.shift)).collect();
    let mut all = context.broadcast(0, &context.gather(0, &own)?)?.concat();
    all.sort();
    assert_eq!(all, [(1, 2, [-1, 0, 0]), (2, 1, [1, 0, 0]), (3, 4, [0; 3]), (4, 3, [0; 3])]);
    Ok(())
}

#[kernel]
fn leave_as_it_is(_dot: &mut Dot<f64, 3>) {}

fn crystal(context: &Context) -> Result<Dots> {
    let mut dots = Particles::new(context, cube(16.0))?;
    dots.fill(Lattice::face_centered(2.0), Shape::everywhere(), leave_as_it_is())?;
    Ok(dots)
}

fn steady_edges_allocate_and_move_nothing(context: &Context) -> Result<()> {
    let mut dots = crystal(context)?;
    let mut near = Neighbors::within(1.7).skin(0.6);
    let mut edges = Vector::new(context);
    dots.list_edges(&mut near, &mut edges)?;
    let before = context.usage();
    for step in 0..3 {
        dots.for_each(jiggle(step))?;
        dots.list_edges(&mut near, &mut edges)?;
        assert_eq!(edges.len(), 12 * dots.len());
    }
    assert_eq!(context.usage(), before);
    Ok(())
}

fn edges_that_cannot_be_stored_fail_on_all_ranks(context: &Context) -> Result<()> {
    let mut dots = scattered(context, 6.0)?;
    let mut near = Neighbors::within(1.0);
    let mut edges = if context.rank() == 0 { Vector::detached() } else { Vector::new(context) };
    let refused = dots.list_edges(&mut near, &mut edges);
    assert_error(refused, ErrorKind::Input, "the vector of edges belongs to another context");
    assert_match_pair_loop(context, &mut dots, &mut near)
}

fn too_many_edges_are_an_error(context: &Context) -> Result<()> {
    let context = Config::new().backend(context.backend()).memory_limit(Side::Device, 8 << 20).local()?;
    let mut dots = crystal(&context)?;
    let mut edges = Vector::new(&context);
    let refused = dots.list_edges(&mut Neighbors::within(3.9), &mut edges);
    assert_error(refused, ErrorKind::OutOfMemory, &format!("{} edges on one rank", 134 * dots.len()));
    assert!(edges.is_empty());
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            edges_in_space,
            edges_in_the_plane,
            edges_to_the_nearest,
            edges_follow_the_box,
            edges_keep_to_each_particles_cutoff,
            what_edges_leave_on_ghosts_goes_home,
            edges_that_cannot_be_stored_fail_on_all_ranks,
        ],
    );
    suite.local(named![steady_edges_allocate_and_move_nothing, too_many_edges_are_an_error]);
}
