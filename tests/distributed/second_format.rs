//! What format 2 of checkpoints has added: tuples, pair data, a box that has changed, conditions on faces, and a solver.

use crate::common::{Shared, Suite, given_folder};
use crate::dots::{Dot, Dots, cube, dots};
use crate::molecules::small_solver;
use crate::named;
use crate::splines::Node;
use corpuscle::boundary::{Condition, Face};
use corpuscle::solvers::Ewald;
use corpuscle::{Checkpoint, CheckpointWriter, Context, Domain, Grid, Mesh, Neighbors, PairData, Point, Result};
use corpuscle::{Stencil, Tuples, Vec3, kernel};
use std::path::Path;

/// The second is a neighbour of both others, and of the first across the border.
const PLACES: [[f64; 3]; 3] = [[0.25, 1.0, 1.0], [7.75, 1.0, 1.0], [7.0, 1.0, 1.0]];
const BONDS: [([u64; 2], u32); 2] = [([1, 2], 12), ([2, 3], 23)];
const STRETCH: f64 = 1.0 + 1.0 / 128.0;

#[kernel(pair)]
fn count_loops(_r: Vec3, #[pair_data] loops: &mut u32) -> u32 {
    *loops += 1;
    *loops
}

#[kernel]
fn number(node: &mut Node, #[index] point: Point<2>) {
    node.charge = 10.0 + point.index[0] as f64;
}

#[kernel]
fn beyond_the_ends(_: &Node, #[near] charge: Stencil<f64, 2>) -> (f64, f64) {
    let along = charge.point().index[0];
    (if along == 0 { charge.get([-1, 0]) } else { 0.0 }, if along == 3 { charge.get([1, 0]) } else { 0.0 })
}

fn search() -> Neighbors {
    Neighbors::within(1.0).skin(0.3)
}

fn mesh() -> Mesh<2> {
    Mesh::new(Domain::open([0.0; 2], [2.0, 1.0]).with_periodic([false, true]), [4, 1]).cell_centered()
}

fn save(context: &Context, folder: &Path) -> Result<()> {
    let mut dots = dots(context, cube(8.0), &PLACES)?;
    let mut loops = PairData::new();
    let mut near = search();
    for _ in 0..2 {
        dots.sum_pairs(&mut near, count_loops(&mut loops), Dot::COUNT)?;
    }
    dots.deform(cube(8.0 * STRETCH))?;

    let mut bonds = Tuples::new(context);
    for (members, kind) in BONDS.into_iter().filter(|_| context.rank() == 0) {
        bonds.push(members, kind)?;
    }

    let mut grid = Grid::new(context, mesh())?;
    grid.for_each(number())?;
    grid.set_boundary(Face::Low(0), Node::CHARGE, Condition::Value(3.0))?;
    grid.set_boundary(Face::High(0), Node::CHARGE, Condition::Gradient(4.0))?;

    let ewald = small_solver(context)?;
    let checkpoint = CheckpointWriter::new(context, folder)?.add("dots", &mut dots)?.add("loops", &mut loops)?;
    let checkpoint = checkpoint.add("bonds", &mut bonds)?.add("grid", &mut grid)?;
    checkpoint.add_state("ewald", &ewald)?.add_state("tuning", &(ewald.splitting(), ewald.shape()))?.commit()
}

fn load(context: &Context, folder: &Path) -> Result<()> {
    let checkpoint = Checkpoint::open(context, folder)?;
    let mut dots: Dots = checkpoint.load("dots")?;
    let mut loops: PairData<u32> = checkpoint.load("loops")?;
    assert!(dots.count()? == 3 && dots.domain() == cube(8.0 * STRETCH));
    dots.sum_pairs(&mut search(), count_loops(&mut loops), Dot::COUNT)?;
    for entry in dots.entries()? {
        assert!((entry.particle.x - Vec3::from(PLACES[entry.id as usize - 1]) * STRETCH).norm() < 1e-14);
        assert_eq!(entry.particle.count, if entry.id == 2 { 6 } else { 3 });
    }

    let mut bonds: Tuples<u32, 2> = checkpoint.load("bonds")?;
    let mut all_bonds = context.gather(0, &bonds.entries()?.collect::<Vec<_>>())?.concat();
    all_bonds.sort();
    assert!(context.rank() > 0 || all_bonds == BONDS);

    let mut grid: Grid<Node, 2> = checkpoint.load("grid")?;
    assert_eq!(*grid.mesh(), mesh());
    assert_eq!(grid.stencil(Node::CHARGE, beyond_the_ends())?, (2.0 * 3.0 - 10.0, 13.0 + 4.0 * 0.5));

    let ewald: Ewald = checkpoint.state("ewald")?;
    assert_eq!((ewald.splitting(), ewald.shape()), checkpoint.state("tuning")?);
    Ok(())
}

/// Three ranks wrote it, by `saves_second_format`. It must never change.
fn the_second_format_loads(context: &Context) -> Result<()> {
    load(context, "tests/data/checkpoint-v2".as_ref())
}

fn what_the_second_format_adds_is_kept(context: &Context) -> Result<()> {
    let folder = Shared::new(context)?;
    save(context, &folder.path)?;
    load(context, &folder.path).and(context.barrier())
}

fn saves_second_format(context: &Context) -> Result<()> {
    save(context, &given_folder())
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![the_second_format_loads, what_the_second_format_adds_is_kept]);
    suite.programs(named![saves_second_format]);
}
