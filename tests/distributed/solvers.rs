//! The solvers for grids against known solutions.

use crate::common::{Suite, assert_close, assert_error};
use crate::named;
use corpuscle::boundary::{Condition, Face};
use corpuscle::numerics::erf;
use corpuscle::solvers::{Equation, Krylov, Multigrid, Poisson};
use corpuscle::{
    Aggregate, Context, Domain, ErrorKind, Grid, Max, Mesh, Point, Property, Random, Result, SparseGrid, Stencil,
    helper, kernel,
};
use std::f64::consts::{PI, TAU};

#[derive(Aggregate)]
pub struct Cell {
    u: f64,
    image: f64,
    f: f64,
    k: f64,
    exact: f64,
}

const EQUATION: Equation<Property<Cell, 0>, Property<Cell, 1>, Property<Cell, 2>> =
    Equation { unknown: Cell::U, applied: Cell::IMAGE, source: Cell::F };

#[kernel]
fn error(cell: &Cell) -> Max<f64> {
    Max((cell.u - cell.exact).abs())
}

fn assert_second_order(errors: &[f64], ratio: f64, what: &str) {
    let order = (errors[0] / errors[1]).ln() / ratio.ln();
    assert!((1.75..2.4).contains(&order), "{what}: the errors {errors:?} have the order {order}");
}

/// A Gaussian at the origin, and its potential. In two dimensions, it is the Laplacian of one.
#[kernel]
fn pose_gaussian<const D: usize>(cell: &mut Cell, #[index] point: Point<D>) {
    let r = point.position.norm();
    let gaussian = (-r * r).exp();
    cell.f = if D == 2 { 4.0 * (1.0 - r * r) * gaussian } else { gaussian };
    cell.exact = match D {
        1 => -0.5 * (PI.sqrt() * r * erf(r) + gaussian),
        2 => gaussian,
        _ => 0.25 * PI.sqrt() * erf(r) / r,
    };
}

fn free_space_errors<const D: usize>(context: &Context, lens: [usize; 2]) -> Result<()> {
    let mut poisson = Poisson::free_space();
    let mut errors = Vec::new();
    for len in lens {
        let mut grid = Grid::new(context, Mesh::new(Domain::open([-3.9; D], [4.0; D]), [len; D]).cell_centered())?;
        grid.for_each(pose_gaussian::<D>())?;
        poisson.solve(&mut grid, Cell::F, Cell::U)?;
        errors.push(grid.reduce(error())?.0);
    }
    assert_second_order(&errors, lens[1] as f64 / lens[0] as f64, "free space");
    Ok(())
}

fn solver_in_free_space_is_of_second_order(context: &Context) -> Result<()> {
    free_space_errors::<1>(context, [31, 63])?;
    free_space_errors::<2>(context, [31, 53])?;
    free_space_errors::<3>(context, [17, 27])
}

/// A periodic solution whose modes never end.
#[kernel]
fn pose_periodic(cell: &mut Cell, #[index] point: Point<2>, background: f64) {
    let (sine, cosine) = (TAU * (point.position[0] - point.position[1])).sin_cos();
    // The mean of exp(sin) is Bessel's I0(1).
    cell.exact = sine.exp() - 1.266_065_877_752_008_4;
    cell.f = 2.0 * TAU * TAU * (sine - cosine * cosine) * sine.exp() + background;
    cell.k = 1.0;
}

fn solvers_of_periodic_boxes_need_a_balanced_source(context: &Context) -> Result<()> {
    let mesh = |len| Mesh::new(Domain::periodic([0.0; 2], [1.0; 2]), [len; 2]);
    let mut grid = Grid::new(context, mesh(29))?;
    grid.for_each(pose_periodic(0.0))?;
    Poisson::periodic().solve(&mut grid, Cell::F, Cell::U)?;
    assert_close(grid.reduce(error())?.0, 0.0, 1e-13, "FFT");
    assert_error(
        Poisson::free_space().solve(&mut grid, Cell::F, Cell::U),
        ErrorKind::Input,
        "axis 0 of the grid is periodic",
    );

    grid.for_each(pose_periodic(0.5))?;
    let mut multigrid = Multigrid::new(&mut grid, Cell::U)?;
    assert_error(
        Poisson::periodic().solve(&mut grid, Cell::F, Cell::U),
        ErrorKind::Convergence,
        "its mean is 5.000e-1",
    );
    assert_error(multigrid.solve(&mut grid, Cell::F, Cell::U), ErrorKind::Convergence, "its mean is 5.000e-1");
    for krylov in [Krylov::cg(), Krylov::bicgstab()] {
        let outcome =
            krylov.max_iterations(60).solve(&mut grid, EQUATION, |grid| grid.stencil(Cell::U, drift_and_diffuse(0.0)));
        assert_error(outcome, ErrorKind::Convergence, "singular");
    }
    multigrid.remove_mean().solve(&mut grid, Cell::F, Cell::U)?;
    assert_close(grid.reduce(error())?.0, 0.0, 0.02, "multigrid");
    Poisson::periodic().remove_mean().solve(&mut grid, Cell::F, Cell::U)?;
    assert_close(grid.reduce(error())?.0, 0.0, 1e-13, "FFT with a background");
    Ok(())
}

/// A solution that is 1 and 0 on the x faces of the unit square, with its slope along x and its Laplacian.
#[helper]
fn bump(x: f64, y: f64) -> [f64; 3] {
    let ripple = (PI * x).sin() * (PI * y).cos();
    let slope = x.exp() - 1.0_f64.exp() + PI * (PI * x).cos() * (PI * y).cos();
    [x.exp() - x * 1.0_f64.exp() + ripple, slope, x.exp() - 2.0 * PI * PI * ripple]
}

#[kernel]
fn pose_drift(cell: &mut Cell, #[index] point: Point<2>, speed: f64) {
    let [value, slope, laplacian] = bump(point.position[0], point.position[1]);
    *cell = Cell { u: 0.0, image: 0.0, f: speed * slope - laplacian, k: 1.0, exact: value };
}

#[kernel]
fn drift_and_diffuse(cell: &mut Cell, #[near] u: Stencil<f64, 2>, speed: f64) {
    cell.image = speed * (u.get([1, 0]) - u.get([-1, 0])) / (2.0 * u.spacing()[0]);
    for axis in 0..2 {
        cell.image += (2.0 * u.get([0, 0]) - u.along(axis, -1) - u.along(axis, 1)) / u.spacing()[axis].powi(2);
    }
}

fn plate(context: &Context, len: usize, speed: f64) -> Result<Grid<Cell, 2>> {
    let mut grid = Grid::new(context, Mesh::new(Domain::open([0.0; 2], [1.0; 2]), [len; 2]).cell_centered())?;
    grid.set_boundary(Face::Low(0), Cell::U, Condition::Value(1.0))?;
    grid.set_boundary(Face::High(0), Cell::U, Condition::Value(0.0))?;
    grid.for_each(pose_drift(speed))?;
    Ok(grid)
}

fn solvers_by_iteration_are_of_second_order(context: &Context) -> Result<()> {
    for (mut krylov, speed) in [(Krylov::cg(), 0.0), (Krylov::bicgstab(), 3.0)] {
        let operator = |grid: &mut Grid<Cell, 2>| grid.stencil(Cell::U, drift_and_diffuse(speed));
        let mut coarse = plate(context, 7, speed)?;
        assert!(krylov.solve(&mut coarse, EQUATION, operator)?.residual <= 1e-8);
        let mut fine = plate(context, 15, speed)?;
        let mut multigrid = Multigrid::new(&mut fine, Cell::U)?;
        assert!(krylov.solve_with(&mut fine, EQUATION, operator, &mut multigrid)?.iterations <= 10);
        assert_second_order(&[coarse.reduce(error())?.0, fine.reduce(error())?.0], 15.0 / 7.0, "Krylov");
        assert_eq!(krylov.solve(&mut fine, EQUATION, operator)?.iterations, 0);
    }
    let mut grid = plate(context, 7, 0.0)?;
    let operator = |grid: &mut Grid<Cell, 2>| grid.stencil(Cell::U, drift_and_diffuse(0.0));
    let stopped = Krylov::cg().max_iterations(3).solve(&mut grid, EQUATION, operator);
    assert_error(
        stopped,
        ErrorKind::Convergence,
        "after 3 iterations, above the tolerance of 1e-8: the iterations have run out",
    );
    assert_error(
        Krylov::cg().tolerance(0.0).solve(&mut grid, EQUATION, operator),
        ErrorKind::Input,
        "the tolerance is 0",
    );
    Ok(())
}

#[kernel]
fn is_in_disc(cell: &mut Cell, #[index] point: Point<2>) -> bool {
    cell.exact = point.position[0] * point.position[1];
    cell.u = cell.exact;
    point.position.norm() < 1.0
}

#[kernel]
fn take_image_as_source(cell: &mut Cell) {
    cell.f = cell.image;
    cell.u = 0.0;
}

fn solver_works_on_a_sparse_grid(context: &Context) -> Result<()> {
    let mut disc = SparseGrid::new(context, Mesh::new(Domain::open([-2.0; 2], [2.0; 2]), [25; 2]), Cell::zero())?;
    disc.fill([0..25, 0..25], is_in_disc())?;
    let operator = |disc: &mut SparseGrid<Cell, 2>| disc.stencil(Cell::U, drift_and_diffuse(0.0));
    operator(&mut disc)?;
    disc.for_each(take_image_as_source())?;
    Krylov::cg().solve(&mut disc, EQUATION, operator)?;
    assert_close(disc.reduce(error())?.0, 0.0, 1e-7, "a disc");
    Ok(())
}

/// Every mode is in the source.
#[kernel]
fn pose_rough<const D: usize>(cell: &mut Cell, #[index] point: Point<D>, #[id] id: u64) {
    let x = point.position[0];
    *cell = Cell {
        u: 0.0,
        image: 0.0,
        f: 1.0 + Random::new(2, id, 0).normal(),
        k: 5.5 + 4.5 * (TAU * x).sin(),
        exact: 0.0,
    };
}

fn assert_few_cycles<const D: usize>(context: &Context, mesh: Mesh<D>, is_fixed: bool) -> Result<()> {
    let mut grid = Grid::new(context, mesh)?;
    grid.for_each(pose_rough::<D>())?;
    if is_fixed {
        grid.set_boundary(Face::High(D - 1), Cell::U, Condition::Value(0.1))?;
    }
    let mut multigrid = Multigrid::new(&mut grid, Cell::U)?.remove_mean();
    multigrid.set_coefficient(&mut grid, Cell::K)?;
    let cycles = multigrid.solve(&mut grid, Cell::F, Cell::U)?.iterations;
    assert!(cycles <= 12, "{cycles} cycles for {mesh:?}");
    let before = context.usage();
    grid.for_each(pose_rough::<D>())?;
    multigrid.solve(&mut grid, Cell::F, Cell::U)?;
    assert_eq!(
        (context.usage().device_bytes, context.usage().peak_device_bytes),
        (before.device_bytes, before.peak_device_bytes)
    );
    Ok(())
}

fn solver_by_multigrid_takes_few_cycles_for_any_shape(context: &Context) -> Result<()> {
    for len in [1, 2, 3, 777] {
        assert_few_cycles(context, Mesh::new(Domain::open([0.0], [1.0]), [len]).cell_centered(), true)?;
    }
    for shape in [[129, 127], [100, 7], [1, 65], [50, 300]] {
        let square = Domain::open([0.0; 2], [1.0; 2]);
        assert_few_cycles(context, Mesh::new(square, shape), false)?;
        assert_few_cycles(context, Mesh::new(square, shape).cell_centered(), false)?;
        assert_few_cycles(context, Mesh::new(square.with_periodic([true, false]), shape).cell_centered(), true)?;
        assert_few_cycles(context, Mesh::new(square.with_periodic([true; 2]), shape), false)?;
    }
    assert_few_cycles(context, Mesh::new(Domain::open([0.0; 3], [1.0; 3]), [33, 21, 17]).cell_centered(), true)
}

#[kernel]
fn ground(cell: &mut Cell) {
    cell.u = -cell.u;
}

#[kernel]
fn vary_along_face(cell: &mut Cell, #[index] point: Point<2>) {
    cell.u += point.position[1];
}

fn solver_by_multigrid_names_what_it_cannot_do(context: &Context) -> Result<()> {
    let mut grid = plate(context, 5, 0.0)?;
    let mut multigrid = Multigrid::new(&mut grid, Cell::U)?;
    grid.set_boundary_kernel(0, vary_along_face())?;
    multigrid.solve(&mut grid, Cell::F, Cell::U)?;
    let operator = |grid: &mut Grid<Cell, 2>| grid.stencil(Cell::U, drift_and_diffuse(0.0));
    assert_eq!(Krylov::cg().tolerance(2e-8).solve(&mut grid, EQUATION, operator)?.iterations, 0);
    grid.set_boundary_kernel(1, ground())?;
    assert_error(multigrid.solve(&mut grid, Cell::F, Cell::U), ErrorKind::Convergence, "`set_boundary` must say which");
    assert_error(multigrid.set_coefficient(&mut grid, Cell::EXACT), ErrorKind::Input, "must be positive");
    assert_error(multigrid.solve(&mut grid, Cell::F, Cell::U), ErrorKind::Input, "has no coefficient");
    multigrid.set_coefficient(&mut grid, Cell::K)?;
    grid.set_boundary(Face::Low(1), Cell::U, Condition::Value(0.0))?;
    assert_error(multigrid.solve(&mut grid, Cell::F, Cell::U), ErrorKind::Input, "takes a new `Multigrid`");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            solver_in_free_space_is_of_second_order,
            solvers_of_periodic_boxes_need_a_balanced_source,
            solvers_by_iteration_are_of_second_order,
            solver_works_on_a_sparse_grid,
            solver_by_multigrid_names_what_it_cannot_do
        ],
    );
    suite.local(named![solver_by_multigrid_takes_few_cycles_for_any_shape]);
}
