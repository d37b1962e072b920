//! Grids whose box changes.

use crate::common::{Dice, Shared, Suite, assert_close, assert_error};
use crate::grids::{indices, is_odd_one};
use crate::mix_ups::{assert_mixed_up, assert_refused};
use crate::named;
use corpuscle::{
    Aggregate, All, Checkpoint, CheckpointWriter, Context, Domain, ErrorKind, Grid, Merge, Mesh, Particles, Point,
    Result, Scheme, SparseGrid, Stencil, Vec2, kernel,
};

const SHAPE: [usize; 2] = [8, 4];

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
struct Node {
    height: f64,
    charge: f64,
}

/// Its points are at `(i, j + 0.5)`.
fn mesh() -> Mesh<2> {
    Mesh::new(Domain::periodic([0.0; 2], [8.0, 4.0]), SHAPE).halo(2).zero_flux([false, true])
}

/// The points of `mesh` are at `(i / 2 - 1, 3 j + 3.5)` in it.
fn stretched() -> Domain<2> {
    Domain::periodic([-1.0, 2.0], [3.0, 14.0])
}

#[kernel]
fn rise(node: &mut Node, #[index] point: Point<2>) {
    node.height = point.position[1];
}

/// Sums the positions, and the heights that are one step up.
#[kernel]
fn survey(_: &Node, #[near] height: Stencil<f64, 2>, #[index] point: Point<2>) -> (Vec2, f64) {
    (point.position, height.get([0, 1]))
}

#[kernel(index)]
fn one_node(_: usize) -> (bool, [i64; 2], Node) {
    (true, [6, 3], Node { height: 7.0, charge: 0.0 })
}

fn points_follow_their_box(context: &Context) -> Result<()> {
    let mut grid = Grid::new(context, mesh())?;
    grid.for_each(rise())?;
    grid.set_boundary_kernel(1, rise())?;
    assert_eq!(grid.stencil(Node::HEIGHT, survey())?, (Vec2::new(112.0, 64.0), 8.0 * (1.5 + 2.5 + 3.5 + 4.5)));
    let before = (grid.local_ranges(), grid.to_vec(All)?);
    grid.deform(stretched())?;
    assert_eq!((grid.local_ranges(), grid.to_vec(All)?), before);
    // Only the height beyond the face is new.
    assert_eq!(grid.stencil(Node::HEIGHT, survey())?, (Vec2::new(24.0, 256.0), 8.0 * (1.5 + 2.5 + 3.5 + 15.5)));

    let mut sparse = SparseGrid::new(context, mesh(), Node::zero())?;
    sparse.insert(Merge::Add, 0..usize::from(context.rank() == 0), one_node())?;
    assert_eq!(sparse.stencil(Node::HEIGHT, survey())?, (Vec2::new(6.0, 3.5), 7.0));
    sparse.deform(stretched())?;
    assert_eq!(sparse.stencil(Node::HEIGHT, survey())?, (Vec2::new(2.0, 12.5), 7.0));

    let folder = Shared::new(context)?;
    CheckpointWriter::new(context, &folder.path)?.add("grid", &mut grid)?.add("sparse", &mut sparse)?.commit()?;
    let checkpoint = Checkpoint::open(context, &folder.path)?;
    let expected = Mesh::new(stretched(), SHAPE).halo(2).zero_flux([false, true]);
    assert_eq!(*checkpoint.load::<Grid<Node, 2>>("grid")?.mesh(), expected);
    assert_eq!(*checkpoint.load::<SparseGrid<Node, 2>>("sparse")?.mesh(), expected);
    context.barrier()
}

#[derive(Aggregate, Clone, Copy)]
struct Ion {
    #[position]
    x: Vec2,
    charge: f64,
    height: f64,
    slope: Vec2,
}

/// Ions that keep their fractions of the box have the same shares, and gradients that shrink as the box grows.
fn transfers_follow_the_box(context: &Context) -> Result<()> {
    let domain = Domain::periodic([0.0; 2], [8.0, 4.0]);
    let mut grid = Grid::<Node, 2>::new(context, Mesh::new(domain, SHAPE).halo(2))?;
    let heights = indices(grid.local_ranges()).into_iter().map(|[i, j]| (i * i + 3 * j) as f64);
    grid.upload(Node::HEIGHT, &heights.collect::<Vec<_>>())?;
    let mut ions = Particles::new(context, domain)?;
    let mut dice = Dice::new(5);
    for id in (0..60).filter(|_| context.rank() == 0) {
        let x = Vec2::new(dice.between(0.0, 8.0), dice.between(0.0, 4.0));
        ions.push_with_id(id, Ion { x, charge: dice.between(0.0, 1.0), ..Ion::zero() })?;
    }
    let transfer = |grid: &mut Grid<Node, 2>, ions: &mut Particles<Ion>| -> Result<(Vec<f64>, Vec<Ion>)> {
        grid.deposit(Scheme::CloudInCell, ions, Ion::CHARGE, Node::CHARGE)?;
        grid.interpolate(Scheme::CloudInCell, Node::HEIGHT, ions, Ion::HEIGHT)?;
        grid.interpolate_gradient(Scheme::CloudInCell, Node::HEIGHT, ions, Ion::SLOPE)?;
        let mut entries: Vec<_> = ions.entries()?.collect();
        entries.sort_by_key(|entry| entry.id);
        Ok((grid.to_vec(Node::CHARGE)?, entries.into_iter().map(|entry| entry.particle).collect()))
    };
    let (old_charges, old_ions) = transfer(&mut grid, &mut ions)?;

    ions.deform(stretched())?;
    assert_error(transfer(&mut grid, &mut ions), ErrorKind::Input, "different boxes");
    grid.deform(stretched())?;
    let (new_charges, new_ions) = transfer(&mut grid, &mut ions)?;
    assert_eq!(new_ions.len(), old_ions.len());
    for (new, old) in new_charges.into_iter().zip(old_charges) {
        assert_close(new, old, 1e-12, "charge");
    }
    for (new, old) in new_ions.into_iter().zip(old_ions) {
        assert_close(new.height, old.height, 1e-12, "height");
        assert_close(0.5 * new.slope[0], old.slope[0], 1e-12, "slope along the shrunk axis");
        assert_close(3.0 * new.slope[1], old.slope[1], 1e-12, "slope along the stretched axis");
    }
    Ok(())
}

fn a_grid_refuses_a_bad_box(context: &Context) -> Result<()> {
    let mut grids = [Grid::<Node, 2>::new(context, mesh())?, Grid::new(context, mesh())?];
    for (domain, cause) in [
        (Domain::open([0.0; 2], [1.0; 2]), "axis 0 of the grid is periodic, and a new box cannot make it open"),
        (Domain::tilted([0.0; 2], [[1.0, 0.5], [2.0, 1.0]]), "positive volume"),
        (Domain::periodic([0.0; 2], [1.0, 0.0]), "positive volume"),
        (Domain::periodic([0.0; 2], [f64::NAN, 1.0]), "positive volume"),
    ] {
        let own = if context.rank() == 0 { domain } else { stretched() };
        assert_error(grids[0].deform(own), ErrorKind::Input, cause);
        assert_eq!(*grids[0].mesh(), mesh());
    }

    let own = if is_odd_one(context) { mesh().domain() } else { stretched() };
    assert_refused(context, grids[0].deform(own), ErrorKind::Input, "the ranks differ in the new box");
    assert_mixed_up(context, grids[usize::from(is_odd_one(context))].deform(stretched()));

    let [changed, unchanged] = &mut grids;
    changed.deform(stretched())?;
    unchanged.deform(mesh().domain())?;
    assert_error(changed.stencil_with(unchanged, Node::HEIGHT, survey()), ErrorKind::Input, "different points");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![points_follow_their_box, transfers_follow_the_box, a_grid_refuses_a_bad_box]);
}
