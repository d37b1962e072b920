//! Conditions for single faces and properties, and totals that stay on the device.

use crate::clouds::alone;
use crate::common::{Shared, Suite, assert_close, assert_error};
use crate::grids::is_odd_one;
use crate::mix_ups::assert_refused;
use crate::named;
use crate::splines::{Ion, Node};
use corpuscle::boundary::{Condition, Face};
use corpuscle::{
    Aggregate, All, Checkpoint, CheckpointWriter, Context, Domain, ErrorKind, Grid, Max, Mesh, Particles, Point,
    Result, Scheme, SparseGrid, Stencil, Vec2, Vector, helper, kernel,
};

#[derive(Aggregate)]
struct Cell {
    heat: f64,
    flow: Vec2<f32>,
}

/// In the unit square, each component has one value or one gradient on each face that the tests set.
#[helper]
fn exact(x: Vec2) -> Cell {
    Cell { heat: 3.0 - 2.0 * x[0], flow: Vec2::new(x[1] * x[1] + x[1], 5.0).cast() }
}

#[kernel]
fn set_exact(cell: &mut Cell, #[index] point: Point<2>) {
    *cell = exact(point.position);
}

/// An even reflection of a parabola is exact only about a face where its gradient is fixed, which all of `flow`'s are.
#[kernel]
fn error_around(_cell: &Cell, #[near] around: Stencil<Cell, 2>, halo: i64) -> Max<f64> {
    let mut largest = 0.0;
    for i in -halo..halo + 1 {
        for j in -halo..halo + 1 {
            let found = around.get([i, j]);
            let spacing = around.spacing();
            let expected = exact(around.point().position + Vec2::new(i as f64 * spacing[0], j as f64 * spacing[1]));
            largest = ((found.heat - expected.heat).abs() + (found.flow - expected.flow).norm() as f64).max(largest);
        }
    }
    Max(largest)
}

fn faces_continue_what_meets_their_conditions(context: &Context) -> Result<()> {
    let square = Domain::open([0.0; 2], [1.0; 2]);
    for (shape, halo) in [([7, 5], 1), ([2, 3], 4)] {
        for mesh in [Mesh::new(square, shape), Mesh::new(square, shape).cell_centered()] {
            let mut grid = Grid::new(context, mesh.halo(halo))?;
            grid.for_each(set_exact())?;
            grid.set_boundary(Face::High(0), Cell::HEAT, Condition::Gradient(-2.0))?;
            grid.set_boundary(Face::Low(0), Cell::HEAT, Condition::Value(3.0))?;
            for face in [Face::Low(1), Face::High(1)] {
                grid.set_boundary(face, Cell::HEAT, Condition::Gradient(0.0))?;
            }
            for (face, rise) in [(Face::Low(0), 0.0), (Face::High(0), 0.0), (Face::Low(1), -1.0), (Face::High(1), 3.0)]
            {
                grid.set_boundary(face, Cell::FLOW, Condition::Gradient(Vec2::new(rise, 0.0)))?;
            }
            assert_close(grid.stencil(All, error_around(halo as i64))?.0, 0.0, 1e-5, mesh);

            let folder = Shared::new(context)?;
            CheckpointWriter::new(context, &folder.path)?.add("grid", &mut grid)?.commit()?;
            let mut loaded: Grid<Cell, 2> = Checkpoint::open(context, &folder.path)?.load("grid")?;
            assert!(loaded.mesh() == grid.mesh() && loaded.stencil(All, error_around(halo as i64))?.0 < 1e-5);
            grid.set_boundary(Face::Low(0), Cell::HEAT, Condition::Value(4.0))?;
            assert!(grid.stencil(All, error_around(halo as i64))?.0 > 0.9);
        }
    }
    Ok(())
}

/// The sum of the deposits of a charge and its images in a periodic box of twice the sides is the same.
fn faces_give_charges_their_images(context: &Context) -> Result<()> {
    let walled = Domain::open([0.0; 2], [6.0, 4.0]);
    let doubled = Domain::periodic([0.0; 2], [12.0, 8.0]);
    let places = [[0.0, 1.3], [0.3, 0.2], [5.9, 3.6], [2.5, 3.99]];
    let mut ions = Particles::new(context, walled)?;
    let alone = alone()?;
    let mut with_images = Particles::new(&alone, doubled)?;
    for [x, y] in places {
        let ion = |x, y, charge| Ion { x: Vec2::new(x, y), charge, ..Ion::zero() };
        if context.rank() == 0 {
            ions.push(ion(x, y, 1.0))?;
        }
        for image in [ion(x, y, 1.0), ion(-x, y, -1.0), ion(x, -y, 1.0), ion(-x, -y, -1.0)] {
            with_images.push(image)?;
        }
    }
    let on_nodes = (Mesh::new(walled, [5, 4]).zero_flux([false, true]), Domain::periodic([0.0, 0.5], [12.0, 8.5]), 1);
    let in_cells = (Mesh::new(walled, [6, 4]).cell_centered(), Domain::periodic([0.5; 2], [12.5, 8.5]), 0);
    for (mesh, period, shift) in [on_nodes, in_cells] {
        with_images.set_domain(period)?;
        let mut images = Grid::<Node, 2>::new(&alone, Mesh::new(period, [12, 8]).halo(3))?;
        images.deposit(Scheme::BSpline5, &mut with_images, Ion::CHARGE, Node::CHARGE)?;
        let expected = images.to_vec(Node::CHARGE)?;

        let mut grid = Grid::<Node, 2>::new(context, mesh.halo(3))?;
        grid.set_boundary(Face::Low(0), Node::CHARGE, Condition::Value(0.0))?;
        grid.set_boundary(Face::High(0), Node::CHARGE, Condition::Value(0.0))?;
        grid.deposit(Scheme::BSpline5, &mut ions, Ion::CHARGE, Node::CHARGE)?;
        for ([i, j], node) in grid.entries()? {
            assert_close(node.charge, expected[(i + shift + 12 * j) as usize], 1e-14, (i, j, shift));
        }
    }
    Ok(())
}

fn faces_that_cannot_be_are_named(context: &Context) -> Result<()> {
    let channel = Domain::open([0.0; 2], [1.0; 2]).with_periodic([true, false]);
    let mut grid = Grid::<Cell, 2>::new(context, Mesh::new(channel, [4, 4]))?;
    let mut set = |face, value| grid.set_boundary(face, Cell::HEAT, Condition::Value(value));
    assert_error(set(Face::Low(0), 0.0), ErrorKind::Input, "axis 0 is periodic");
    assert_error(set(Face::High(2), 0.0), ErrorKind::Input, "no axis 2");
    assert_error(set(Face::High(1), f64::NAN), ErrorKind::Input, "`heat` on High(1) is [NaN]");
    set(Face::High(1), f64::from(is_odd_one(context)))?;
    assert_refused(context, grid.ghost_get(All), ErrorKind::Input, "the boundary conditions");
    Ok(())
}

#[kernel]
fn number_and_one<A: Aggregate>(_element: &A, #[id] id: u64) -> (Max<u64>, f64) {
    (Max(id), 1.0)
}

#[kernel]
fn totals_around(_element: &f64, #[near] around: Stencil<f64, 2>) -> (Max<u64>, f64) {
    (Max(7), around.get([1, -1]) + 2.0)
}

#[kernel]
fn is_on_diagonal(_value: &f64, #[index] point: Point<2>) -> bool {
    point.index[0] == point.index[1]
}

fn totals_stay_on_the_device(context: &Context) -> Result<()> {
    let domain = Domain::periodic([0.0; 2], [1.0; 2]);
    let mesh = Mesh::new(domain, [300, 201]);
    let mut grid = Grid::<f64, 2>::new(context, mesh)?;
    let mut sparse = SparseGrid::new(context, mesh, 0.0)?;
    sparse.fill([0..20, 0..20], is_on_diagonal())?;
    let mut ions = Particles::new(context, domain)?;
    ions.push_with_id(context.rank() as u64, Ion::zero())?;
    let mut own = Vector::<u8>::zeros(context, context.rank())?;

    let mut results = Vector::zeros(context, 5)?;
    grid.reduce_into(number_and_one(), &mut results, 0)?;
    grid.stencil_into(All, totals_around(), &mut results, 1)?;
    sparse.reduce_into(number_and_one(), &mut results, 2)?;
    ions.reduce_into(number_and_one(), &mut results, 3)?;
    context.all_reduce_into(&mut own, number_and_one(), &mut results, 4)?;
    let ranks = context.ranks() as u64;
    let expected = [
        (60_299, 60_300),
        (7, 120_600),
        (19 * 301, 20),
        (ranks - 1, ranks),
        (ranks.max(2) - 2, ranks * (ranks - 1) / 2),
    ];
    assert_eq!(results.to_vec()?, expected.map(|(id, count)| (Max(id), count as f64)));
    assert_eq!(grid.reduce(number_and_one())?.1, 60_300.0);
    let at = if is_odd_one(context) || ranks == 1 { 5 } else { 0 };
    assert_error(grid.reduce_into(number_and_one(), &mut results, at), ErrorKind::Input, "index 5 is out of bounds");

    let mut each = Vector::from_slice(context, &[(Max(context.rank()), 1.5); 3])?;
    context.all_reduce_vector(&mut each)?;
    assert_eq!(each.to_vec()?, [(Max(context.ranks() - 1), 1.5 * ranks as f64); 3]);
    assert_refused(context, context.all_reduce_vector(&mut own), ErrorKind::Input, "the length of their vector");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            faces_continue_what_meets_their_conditions,
            faces_give_charges_their_images,
            faces_that_cannot_be_are_named,
            totals_stay_on_the_device
        ],
    );
}
