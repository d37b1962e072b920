//! Particles come, go and move, with all that they own.

use crate::common::{Suite, assert_error};
use crate::dots::{cube, dots, pairs, shift};
use crate::named;
use corpuscle::{
    Aggregate, Balancer, Context, Domain, ErrorKind, HostOnly, Lattice, List, Merge, Near, Neighbors, Particles,
    Result, Shape, Vec2, Vec3, Vector, kernel,
};
use std::collections::BTreeSet;

#[derive(Aggregate, Clone, Debug, PartialEq)]
struct Cell {
    #[position]
    x: Vec2,
    number: u64,
    genes: List<u16>,
    name: HostOnly<Option<String>>,
}

fn cell(number: u64) -> Cell {
    let x = Vec2::new((number % 8) as f64 + 0.5, (number / 8) as f64 + 0.5);
    Cell { x, number, genes: (0..number as u16 % 4).collect(), name: HostOnly::new(Some(format!("cell {number}"))) }
}

/// The numbers and ids of all ranks, on every rank.
fn everyone(context: &Context, cells: &mut Particles<Cell>) -> Result<Vec<(u64, u64)>> {
    let own: Vec<_> = cells.entries()?.map(|entry| (entry.particle.number, entry.id)).collect();
    let mut all = context.broadcast(0, &context.gather(0, &own)?.concat())?;
    all.sort_unstable();
    assert_eq!(all.iter().map(|(_, id)| id).collect::<BTreeSet<_>>().len(), all.len(), "an id repeats");
    Ok(all)
}

#[kernel]
fn wander(cell: &mut Cell) {
    cell.x += Vec2::new(3.0, 5.0);
    for k in 0..cell.genes.len() {
        cell.genes.set(k, cell.genes.get(k) + 10);
    }
}

#[kernel]
fn is_multiple(cell: &Cell, of: u64) -> bool {
    cell.number % of == 0
}

#[kernel]
fn renumber(cell: &mut Cell) {
    cell.number += 1000;
}

#[kernel]
fn number(cell: &Cell) -> u64 {
    cell.number
}

#[kernel]
fn cost(_: &Cell) -> f32 {
    1.0
}

#[kernel]
fn neighbors(_: &Cell, #[near] mut near: Near<u64, f64, 2>) -> u64 {
    near.advance() as u64
}

#[kernel(pair, symmetric)]
fn one(_: Vec2) -> u64 {
    1
}

fn square(context: &Context) -> Result<Particles<Cell>> {
    Particles::new(context, Domain::periodic([0.0; 2], [8.0; 2]))
}

fn lists_and_serde_values_migrate(context: &Context) -> Result<()> {
    let mut cells = square(context)?;
    let own: Vec<_> =
        (0..64).filter(|number| *number as usize % 7 % context.ranks() == context.rank()).map(cell).collect();
    cells.append(&Vector::from_slice(context, &own)?)?;
    let start = everyone(context, &mut cells)?;
    for round in 1..4 {
        cells.for_each(wander())?;
        if round == 2 { cells.migrate() } else { cells.plan_ghosts(1.0) }?;
        for entry in cells.entries()? {
            let mut expected = cell(entry.particle.number);
            expected.genes.items_mut().iter_mut().for_each(|gene| *gene += 10 * round);
            assert_eq!(entry.unwrapped, expected.x + Vec2::new(3.0, 5.0) * f64::from(round));
            assert_eq!(Cell { x: expected.x, ..entry.particle }, expected);
        }
    }
    let len = cells.len();
    let listed = cells.entries()?.map(|entry| entry.particle).collect::<Vec<_>>();
    assert_eq!((0..len).map(|index| cells.get(index)).collect::<Result<Vec<_>>>()?, listed);
    assert_error(cells.get(len), ErrorKind::Input, "out of bounds");
    assert!(start.len() == 64 && everyone(context, &mut cells)? == start && !cells.is_empty());
    Ok(())
}

fn removal_subsets_and_children(context: &Context) -> Result<()> {
    let mut cells = square(context)?;
    let mut near = Neighbors::within(1.1).skin(0.5);
    (0..64).filter(|_| context.rank() == 0).try_for_each(|number| cells.push_with_id(100 - number, cell(number)))?;
    assert_eq!(cells.reduce_pairs(&mut near, one())?, 128);
    assert_eq!(context.all_reduce(cells.retain(is_multiple(2))?)?, 32);
    assert_eq!((cells.reduce_pairs(&mut near, one())?, cells.reduce_where(is_multiple(20), number())?), (32, 120));
    assert_eq!(cells.spawn(is_multiple(20), renumber())?, 4);
    cells.for_each_where(is_multiple(106), renumber())?;
    // The children's ids are in the order of their parents'.
    assert_eq!(
        everyone(context, &mut cells)?[30..],
        [(62, 38), (1000, 100), (1000, 104), (1020, 103), (1040, 102), (2060, 101)]
    );
    cells.entries()?.for_each(|entry| assert_eq!(entry.particle.name, cell(entry.particle.number % 1000).name));
    Ok(())
}

fn no_particle_or_one_through_everything(context: &Context) -> Result<()> {
    for count in 0..2 {
        let mut cells = square(context)?;
        let mut others = square(context)?;
        let mut near = Neighbors::within(9.0).half(true);
        cells.append(&Vector::from_slice(
            context,
            &[cell(3)][..if context.rank() + 1 == context.ranks() { count } else { 0 }],
        )?)?;
        let count = count as u64;
        Balancer::new().weigh(&mut cells, cost()).weigh(&mut others, cost()).balance(1.0)?;
        cells.plan_ghosts(1.0)?;
        cells.ghost_get((Cell::NUMBER, Cell::GENES))?;
        cells.ghost_put(Merge::Max, Cell::NUMBER)?;
        assert_eq!(cells.reduce(number())?, 3 * count);
        cells.sum_pairs(&mut near, one(), Cell::NUMBER)?;
        assert_eq!(
            (cells.reduce(number())?, cells.for_each_near(&mut near, Cell::NUMBER, neighbors())?),
            (4 * count, count)
        );
        assert_eq!(
            others.reduce_pairs_with(&mut cells, &mut near, one())?
                + cells.reduce_pairs_with(&mut others, &mut near, one())?,
            0
        );
        assert_eq!((cells.spawn(is_multiple(1), renumber())?, cells.count()?), (count, 2 * count));
        cells.retain(is_multiple(1004))?;
        assert_eq!(cells.reduce_where(is_multiple(1), number())?, 1004 * count);
    }
    Ok(())
}

fn a_box_change_renews_the_list(context: &Context) -> Result<()> {
    let mut dots = dots(context, cube(10.0), &[[0.2, 1.0, 1.0], [8.2, 1.0, 1.0]])?;
    let mut near = Neighbors::within(1.0).skin(0.3);
    assert_eq!(pairs(&mut dots, &mut near)?, 0);
    dots.set_domain(cube(8.5))?;
    assert_eq!(pairs(&mut dots, &mut near)?, 1);
    Ok(())
}

fn an_open_face_is_an_error_or_an_exit(context: &Context) -> Result<()> {
    let mut dots = dots(context, Domain::open([0.0; 3], [4.0; 3]), &[[3.5; 3], [3.0; 3], [2.5; 3]])?;
    let mut near = Neighbors::within(1.0);
    assert_eq!(pairs(&mut dots, &mut near)?, 2);
    dots.for_each(shift(Vec3::new(0.0, 0.75, 0.0)))?;
    assert_error(pairs(&mut dots, &mut near), ErrorKind::Input, "particle 1 has left the box through an open face");
    dots.remove_escaping();
    assert_eq!((pairs(&mut dots, &mut near)?, dots.count()?, dots.escaped()), (1, 2, 1));
    Ok(())
}

#[kernel]
fn is_right(cell: &mut Cell, #[id] id: u64) -> bool {
    cell.number = id;
    cell.x[0] > 4.0
}

fn shapes_hold_their_lattice_points(context: &Context) -> Result<()> {
    let points = || (0..32 * 32).map(|k| Vec2::new(f64::from(k % 32), f64::from(k / 32)) * 0.25).filter(|x| x[0] > 4.0);
    let within =
        |inner: f64, outer: f64| points().filter(|&x| (inner..=outer).contains(&(x - Vec2::splat(4.0)).norm())).count();
    let shapes = [
        (Shape::sphere([4.0; 2], 2.5), within(0.0, 2.5)),
        (Shape::shell([4.0; 2], 1.0, 3.1), within(1.0, 3.1)),
        (Shape::cuboid([3.0, -5.0], [5.0, 0.5]), 12),
    ];
    let mut cells = square(context)?;
    for (shape, expected) in shapes {
        assert_eq!(cells.fill(Lattice::simple(0.25), shape, is_right())?, expected as u64);
    }
    // Each rank has made only its own.
    let len = cells.len();
    cells.migrate()?;
    assert!(cells.len() == len && everyone(context, &mut cells)?.iter().all(|(number, id)| number == id));
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            lists_and_serde_values_migrate,
            removal_subsets_and_children,
            no_particle_or_one_through_everything,
            a_box_change_renews_the_list,
            an_open_face_is_an_error_or_an_exit,
            shapes_hold_their_lattice_points,
        ],
    );
}
