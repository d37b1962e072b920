//! Sums over a tree, against those over all pairs and against one process.

use crate::clouds::{Pebble, Pebbles, alone, awkward_scenes, by_id, pebbles};
use crate::common::{Dice, Suite, assert_error};
use crate::dots::tag_of;
use crate::named;
use corpuscle::far_field::{FarField, Node, Tree};
use corpuscle::{Balancer, Context, Domain, ErrorKind, Result, Vec3, helper, kernel};

/// The particles, their tags, and the sum of their positions. A particle's mass is 1.
type Moments = (u64, u64, Vec3);

#[kernel]
fn weigh(pebble: &Pebble, #[id] id: u64) -> Moments {
    (1, tag_of(id), pebble.x)
}

#[kernel]
fn open(node: &mut Node<Moments>, theta: f64) {
    node.center = node.moments.2 / node.moments.0 as f64;
    node.opening_radius = (node.bounds.high - node.bounds.low).norm() / theta;
}

#[helper]
fn pull(r: Vec3) -> Vec3 {
    r * -(r.norm_squared() + 1e-4).powf(-1.5)
}

#[kernel(pair)]
fn of_particle(r: Vec3, (_, other): (&Pebble, &Pebble), #[id] (_, id): (u64, u64)) -> (u64, u64, Vec3) {
    (1, tag_of(id), pull(r) * other.cutoff)
}

#[kernel(pair)]
fn of_node(r: Vec3, (_, moments): (&Pebble, &Moments)) -> (u64, u64, Vec3) {
    (moments.0, moments.1, pull(r) * moments.0 as f64)
}

#[kernel]
fn give_mass(pebble: &mut Pebble) -> f64 {
    pebble.cutoff = 1.0;
    1.0
}

fn sum(pebbles: &mut Pebbles, tree: &mut Tree<Moments>, theta: f64) -> Result<()> {
    pebbles.reduce(give_mass())?;
    let kernels = FarField { moments: weigh(), opening: open(theta), particle: of_particle(), node: of_node() };
    pebbles.sum_far_field(tree, kernels, (Pebble::COUNT, Pebble::TAGS, Pebble::SEPARATIONS))
}

fn tree_sums_over_every_other_particle(context: &Context) -> Result<()> {
    let mut tree = Tree::new();
    let mut scenes: Vec<_> =
        awkward_scenes().into_iter().map(|(case, scene)| (case, scene.domain, scene.positions)).collect();
    scenes.extend([0, 1, 2].map(|count| ("few", scenes[0].1, scenes[0].2[..count].to_vec())));
    for (case, domain, positions) in scenes {
        let mut shared = pebbles(context, domain, &positions)?;
        let mut single = pebbles(&alone()?, domain, &positions)?;
        let all_tags: u64 = (1..=positions.len() as u64).map(tag_of).sum();
        for (theta, tolerance) in [(0.0, 1e-12), (0.4, 0.03), (9.0, f64::INFINITY)] {
            sum(&mut shared, &mut tree, theta)?;
            sum(&mut single, &mut Tree::new(), theta)?;
            let expected = by_id(&mut single)?;
            for (id, pebble) in by_id(&mut shared)? {
                assert_eq!(pebble, expected[&id], "{case}, theta {theta}");
                assert!(
                    pebble.count + 1 == positions.len() as u64 && pebble.tags + tag_of(id) == all_tags,
                    "{case}: {id}"
                );
                let terms = || positions.iter().map(|&other| pull(pebble.x - other));
                let error = terms().fold(pebble.separations, |rest, term| rest - term).norm();
                assert!(
                    error <= tolerance * (1e-300 + terms().map(Vec3::norm).sum::<f64>()),
                    "{case}, theta {theta}: {error}"
                );
            }
            Balancer::new().weigh(&mut shared, give_mass()).balance(1.0)?;
        }
    }
    Ok(())
}

fn tree_fetches_only_what_is_opened(context: &Context) -> Result<()> {
    let dice = &mut Dice::new(1);
    let mut in_rod = || Vec3::new(dice.between(0.0, 400.0), dice.between(0.0, 1.0), dice.between(0.0, 1.0));
    let positions: Vec<_> = (0..4000).map(|_| in_rod()).collect();
    let mut pebbles = pebbles(context, Domain::open([0.0; 3], [400.0, 1.0, 1.0]), &positions)?;
    let mut tree = Tree::new();
    sum(&mut pebbles, &mut tree, 0.5)?;
    assert!((tree.fetched() > 0) == (context.ranks() > 1) && tree.fetched() < 100, "{} particles", tree.fetched());
    Ok(())
}

fn tree_refuses_a_periodic_box(context: &Context) -> Result<()> {
    let domain = Domain::open([0.0; 3], [4.0; 3]).with_periodic([false, true, false]);
    let mut pebbles = pebbles(context, domain, &[Vec3::ZERO])?;
    assert_error(
        sum(&mut pebbles, &mut Tree::new(), 0.5),
        ErrorKind::Input,
        "only a box that is open along every axis",
    );
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![tree_sums_over_every_other_particle, tree_fetches_only_what_is_opened, tree_refuses_a_periodic_box],
    );
}
