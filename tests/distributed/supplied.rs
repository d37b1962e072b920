//! The parameters that a launch supplies: `#[id]`, `#[image]`, and `#[index]` beside `#[near]`.

use crate::beads::{BEADS, Bead, SIDE, beads, domain, home, neighbors, neighbors_of};
use crate::common::{Suite, assert_error};
use crate::named;
use corpuscle::{
    All, Context, ErrorKind, Grid, Mesh, Near, Particles, Point, Result, Stencil, Vec2, Vector, helper, kernel,
};

#[helper]
fn unwrapped(bead: &Bead, image: [i32; 2]) -> Vec2 {
    bead.x + Vec2::new(image[0] as f64, image[1] as f64) * SIDE
}

/// The unwrapped position, after the odd beads have been lifted by so many boxes.
#[helper]
fn lifted_home(id: u64, lift: i32) -> Vec2 {
    home(id) + Vec2::new(0.0, (id % 2) as f64 * lift as f64 * SIDE)
}

/// Changes the images on the host, and nothing else.
fn lift_odd_beads(beads: &mut Particles<Bead>) -> Result<()> {
    let entries: Vec<_> = beads.entries()?.collect();
    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.id % 2 == 1) {
        beads.set_image(index, [entry.image[0], entry.image[1] + 1])?;
    }
    Ok(())
}

#[kernel]
fn count_at_home(bead: &Bead, #[image] image: [i32; 2], lift: i32, #[id] id: u64) -> u64 {
    ((unwrapped(bead, image) - lifted_home(id, lift)).norm_squared() == 0.0) as u64
}

#[kernel(pair, antisymmetric)]
fn differences(
    _r: Vec2,
    (a, b): (&Bead, &Bead),
    #[id] (i, j): (u64, u64),
    #[image] (m, n): ([i32; 2], [i32; 2]),
) -> (f64, Vec2) {
    (i as f64 - j as f64, unwrapped(a, m) - unwrapped(b, n))
}

#[kernel]
fn look_around(bead: &mut Bead, #[index] index: usize, #[near] mut near: Near<(), f64, 2>, #[image] image: [i32; 2]) {
    bead.charge = index as f64;
    bead.pull = unwrapped(bead, image);
    bead.sum = 0.0;
    while near.advance() {
        bead.sum += near.id() as f64;
    }
}

fn particles_ghosts_and_pairs_have_ids_and_images(context: &Context) -> Result<()> {
    let mut beads = beads(context)?;
    let mut searches = [neighbors().half(true), neighbors().half(false)];
    let mut lift = 0;
    // The first round builds the lists. In the second, each loop must notice by itself that the images have changed.
    for step in [0, 1] {
        let mut next_lift = |beads: &mut Particles<Bead>| {
            lift += step;
            (0..step).try_for_each(|_| lift_odd_beads(beads)).map(|()| lift)
        };
        for search in &mut searches {
            let lift = next_lift(&mut beads)?;
            beads.sum_pairs(search, differences(), (Bead::SUM, Bead::PULL))?;
            for entry in beads.entries()? {
                let mut expected = (0.0, Vec2::ZERO);
                for other in neighbors_of(entry.id, home) {
                    expected.0 += entry.id as f64 - other as f64;
                    expected.1 += lifted_home(entry.id, lift) - lifted_home(other, lift);
                }
                assert_eq!((entry.particle.sum, entry.particle.pull), expected);
            }
        }

        let lift = next_lift(&mut beads)?;
        beads.for_each_near(&mut searches[1], (), look_around())?;
        for (index, entry) in beads.entries()?.enumerate() {
            assert_eq!(entry.particle.charge, index as f64);
            assert_eq!(entry.particle.pull, lifted_home(entry.id, lift));
            assert_eq!(entry.particle.sum, neighbors_of(entry.id, home).sum::<u64>() as f64);
        }

        let lift = next_lift(&mut beads)?;
        let ghosts = context.all_reduce(beads.ghost_count() as u64)?;
        assert!(ghosts > 0 && beads.for_each_ghost(count_at_home(lift))? == ghosts);

        let lift = next_lift(&mut beads)?;
        assert_eq!(beads.reduce(count_at_home(lift))?, BEADS);
    }
    let without_images = Vector::<Bead>::zeros(context, 1)?.reduce(count_at_home(0));
    assert_error(without_images, ErrorKind::Kernel, "only a particle has an `#[image]`");
    Ok(())
}

#[kernel]
fn locate(value: &mut f64, #[near] old: Stencil<f64, 2>, #[index] point: Point<2>) {
    *value = old.get([1, 0]) + (point.index[0] + 10 * point.index[1]) as f64;
}

fn a_stencil_may_have_an_index_beside_it(context: &Context) -> Result<()> {
    let mut grid = Grid::<f64, 2>::new(context, Mesh::new(domain(), [8, 8]))?;
    grid.stencil(All, locate())?;
    assert!(grid.entries()?.all(|([i, j], value)| value == (i + 10 * j) as f64));
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![particles_ghosts_and_pairs_have_ids_and_images, a_stencil_may_have_an_index_beside_it],
    );
}
