//! Small inputs on which libraries of this kind have gone wrong.

use crate::common::{Suite, assert_close, assert_error};
use crate::dots::{Dot, Dots, cube, dot, dots, pairs, recorded, shift};
use crate::named;
use corpuscle::{Context, Domain, ErrorKind, Lattice, Max, Neighbors, Real, Result, Shape, Vec3, kernel};

fn count_pairs<R: Real>(context: &Context, domain: Domain, positions: &[[R; 3]], cutoff: f64) -> Result<u64> {
    pairs(&mut dots(context, domain, positions)?, &mut Neighbors::within(cutoff))
}

fn assert_counts(dots: &mut Dots, cutoff: f64, expected: u32) -> Result<()> {
    let entries = recorded(dots, &mut Neighbors::within(cutoff))?;
    entries.iter().for_each(|entry| assert_eq!(entry.particle.count, expected, "{entry:?} at cutoff {cutoff}"));
    Ok(())
}

fn just_below_zero<R: Real>(context: &Context, x: f64) -> Result<()> {
    let mut dots = dots(context, cube(10.0), &[[x, x, 5.0].map(R::of), [0.5, 0.0, 5.0].map(R::of)])?;
    assert_eq!((pairs(&mut dots, &mut Neighbors::within(1.0))?, dots.count()?), (1, 2));
    dots.entries()?.for_each(|entry| assert!((0.0..10.0).contains(&entry.particle.x[0].to_f64()), "{entry:?}"));
    Ok(())
}

fn a_position_just_below_zero_wraps_inside(context: &Context) -> Result<()> {
    just_below_zero::<f64>(context, -1e-17)?;
    just_below_zero::<f32>(context, -1e-8)
}

fn the_last_position_is_in_the_last_cell(context: &Context) -> Result<()> {
    let last = [0.999_999_999_999_999_9; 3];
    let mut dots = dots(context, cube(1.0), &[last, [0.9; 3], [0.1; 3]])?;
    assert_eq!(pairs(&mut dots, &mut Neighbors::within(0.33))?, 2);
    let is_here = dots.entries()?.any(|entry| entry.id == 1 && entry.particle.x.0 == last);
    assert_eq!(is_here, context.rank() + 1 == context.ranks());
    Ok(())
}

fn pairs_do_not_depend_on_the_origin(context: &Context) -> Result<()> {
    for by in [0.0, 0.3, -0.2, 1.9, -2.05, 1000.0] {
        let positions = [[by - 0.3, by, 0.0], [by + 0.2, by, 0.0]];
        assert_eq!(count_pairs(context, Domain::periodic([-2.0; 3], [2.0; 3]), &positions, 0.6)?, 1);
        assert_eq!(count_pairs(context, Domain::periodic([by - 2.0; 3], [by + 2.0; 3]), &positions, 0.6)?, 1);
    }
    assert_eq!(count_pairs(context, cube(10.0), &[[4.0, 1.0, 1.0], [6.0, 1.0, 1.0]], 4.0)?, 1);
    Ok(())
}

#[kernel]
fn keep(_: &mut Dot<f64, 3>) {}

fn a_crystal_keeps_its_pairs_under_shifts(context: &Context) -> Result<()> {
    let a = (4.0 / 0.8442_f64).cbrt();
    for by in [[0.0; 3], [a, 0.0, -3.0 * a], [a / 2.0, a / 2.0, 0.0], [1e-15; 3], [-1e-15; 3]] {
        let mut dots = Dots::new(context, cube(4.0 * a))?;
        assert_eq!(dots.fill(Lattice::face_centered(a), Shape::everywhere(), keep())?, 256);
        dots.for_each(shift(by.into()))?;
        assert_eq!(pairs(&mut dots, &mut Neighbors::within(0.85 * a))?, 1536);
    }
    Ok(())
}

fn a_particle_meets_its_own_images(context: &Context) -> Result<()> {
    let mut dots = dots(context, cube(1.0), &[[0.25, 0.5, 0.0]])?;
    for (cutoff, neighbors) in [(1.1, 6), (1.5, 18), (1.8, 26), (2.1, 32)] {
        assert_counts(&mut dots, cutoff, neighbors)?;
        assert_eq!(pairs(&mut dots, &mut Neighbors::within(cutoff))?, u64::from(neighbors / 2));
    }
    Ok(())
}

fn a_dense_cluster_has_every_pair(context: &Context) -> Result<()> {
    let positions: Vec<_> =
        (0..200).map(|k| [k % 5, k / 5 % 5, k / 25].map(|step| 49.9 + 0.05 * f64::from(step))).collect();
    assert_counts(&mut dots(context, cube(100.0), &positions)?, 1.0, 199)
}

fn memory_follows_the_particles(context: &Context) -> Result<()> {
    let before = context.usage().device_bytes;
    let mut dots = dots(context, cube(1e4), &[[7e3, 5e3, 1.0], [7e3, 5e3 - 0.5, 1.0]])?;
    let mut near = Neighbors::within(1.0);
    assert_eq!(pairs(&mut dots, &mut near)?, 1);
    assert!(context.usage().device_bytes - before < 1 << 20);
    Ok(())
}

fn unwrapped_positions_count_the_turns(context: &Context) -> Result<()> {
    for skin in [0.0, 0.03, 2.0] {
        let mut dots = dots(context, cube(10.0), &[[9.95, 1.0, 1.0]])?;
        let mut near = Neighbors::within(1.0).skin(skin);
        for _ in 0..10 {
            dots.for_each(shift(Vec3::new(0.01, 0.0, 0.0)))?;
            pairs(&mut dots, &mut near)?;
        }
        dots.entries()?.for_each(|entry| assert_close(entry.unwrapped[0], 10.05, 1e-12, skin));
        assert_eq!(dots.count()?, 1);
    }
    Ok(())
}

fn a_wild_position_is_an_error_on_every_rank(context: &Context) -> Result<()> {
    for wild in [f64::NAN, f64::INFINITY, 1e300] {
        assert_error(
            count_pairs(context, cube(5.0), &[[1.0; 3], [1.0, wild, 1.0]], 1.0),
            ErrorKind::Input,
            "particle 2 ",
        );
        let mut dots = dots(context, cube(5.0), &[[1.0; 3]])?;
        let mut near = Neighbors::within(1.0).skin(0.5);
        pairs(&mut dots, &mut near)?;
        dots.for_each(shift(Vec3::new(wild, 0.0, 0.0)))?;
        assert_error(pairs(&mut dots, &mut near), ErrorKind::Input, "particle 1 ");
    }
    Ok(())
}

#[kernel]
fn height(dot: &Dot<f64, 3>) -> (u64, Max<f64>) {
    (1, Max(dot.x[2]))
}

fn no_particle_or_one(context: &Context) -> Result<()> {
    for (count, highest) in [(0, f64::NEG_INFINITY), (1, 3.0)] {
        let mut dots = dots(context, cube(9.0), &[[2.0; 3]][..count])?;
        dots.for_each(shift(Vec3::splat(1.0)))?;
        dots.migrate()?;
        assert_counts(&mut dots, 2.0, 0)?;
        assert_eq!(pairs(&mut dots, &mut Neighbors::within(2.0))?, 0);
        assert_eq!((dots.count()?, dots.reduce(height())?), (count as u64, (count as u64, Max(highest))));
    }
    Ok(())
}

fn neighbors_come_from_two_ranks_away(context: &Context) -> Result<()> {
    let domain = Domain::open([0.0; 3], [8.0, 0.5, 0.5]).with_periodic([true, false, false]);
    let mut row = dots(context, domain, &std::array::from_fn::<_, 8, _>(|k| [k as f64 + 0.5, 0.2, 0.2]))?;
    assert_counts(&mut row, 2.5, 4)?;
    assert!(context.ranks() != 8 || row.len() == 1);
    let mut jumper = dots(context, domain, &[[0.5, 0.2, 0.2]])?;
    jumper.migrate()?;
    jumper.for_each(shift(Vec3::new(27.0, 0.0, 0.0)))?;
    jumper.migrate()?;
    jumper.entries()?.for_each(|entry| assert_eq!((entry.particle.x[0], entry.image), (3.5, [3, 0, 0])));
    assert_eq!(jumper.count()?, 1);
    Ok(())
}

fn one_rank_changes_particles_alone(context: &Context) -> Result<()> {
    let mut dots = dots(context, cube(10.0), &[[0.2; 3], [9.8; 3]])?;
    let mut near = Neighbors::within(1.0).skin(0.4);
    assert_eq!(pairs(&mut dots, &mut near)?, 1);
    if context.rank() == 0 {
        dots.push_with_id(3, dot(3, [9.8, 0.2, 9.8]))?;
    }
    assert_eq!(pairs(&mut dots, &mut near)?, 3);
    let edit = |dots: &mut Dots, change: &dyn Fn(Dot<f64, 3>) -> Dot<f64, 3>| {
        let found = dots.entries()?.enumerate().find(|(_, entry)| entry.id == 1);
        found.map_or(Ok(()), |(index, entry)| dots.set(index, change(entry.particle)))
    };
    recorded(&mut dots, &mut near)?;
    edit(&mut dots, &|dot| Dot { tag: 5, ..dot })?;
    for entry in recorded(&mut dots, &mut near)?.iter().filter(|entry| entry.id == 2) {
        assert_eq!(entry.particle.tags, 5 + dot(3, [0.0]).tag);
    }
    edit(&mut dots, &|dot| Dot { x: Vec3::splat(5.0), ..dot })?;
    assert_eq!(pairs(&mut dots, &mut near)?, 1);
    Ok(())
}

fn bad_settings_are_refused(context: &Context) -> Result<()> {
    let two = [[1.0; 3], [1.5; 3]];
    for cutoff in [0.0, -1.0, f64::NAN] {
        assert_error(count_pairs(context, cube(5.0), &two, cutoff), ErrorKind::Input, "the cutoff is");
    }
    assert_error(count_pairs(context, cube(5.0), &two, 1e6), ErrorKind::Input, "over the limit");
    for side in [0.0, -1.0, f64::INFINITY] {
        assert_error(count_pairs(context, cube(side), &two, 1.0), ErrorKind::Input, "volume");
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            a_position_just_below_zero_wraps_inside,
            the_last_position_is_in_the_last_cell,
            pairs_do_not_depend_on_the_origin,
            a_crystal_keeps_its_pairs_under_shifts,
            a_particle_meets_its_own_images,
            a_dense_cluster_has_every_pair,
            memory_follows_the_particles,
            unwrapped_positions_count_the_turns,
            a_wild_position_is_an_error_on_every_rank,
            no_particle_or_one,
            neighbors_come_from_two_ranks_away,
            one_rank_changes_particles_alone,
            bad_settings_are_refused,
        ],
    );
}
