//! Geometric multigrid: `conduction` has the operator, and `cycle` the levels.
//!
//! A solve works on a grid of its own, whose faces have zero values or gradients. The user's come in through the source.

mod conduction;
mod cycle;

use super::{Convergence, Equation, Krylov, Preconditioner, bad_input, check_balance, no_solution};
use conduction::{FixedFaces, Network, faces_of, is_centred, outflow};
use corpuscle::support::Container;
use corpuscle::{Aggregate, Grid, Mesh, MinMax, Properties, Real, Result, Stencil, Vector, helper, kernel};
use cycle::{Cycle, Node};
use std::fmt;

/// Beyond this, the smallest links would vanish in `f32`.
const GREATEST_CONTRAST: f64 = 1e24;

#[derive(Aggregate)]
struct Cell<R: Real, const D: usize> {
    value: R,
    image: R,
    source: R,
    /// The part of the source that comes from the faces.
    inflow: R,
    coefficient: R,
    links: [R; D],
    sink: R,
}

#[kernel]
fn set_coefficient_to_one<R: Real, const D: usize>(cell: &mut Cell<R, D>, #[near] _points: Stencil<(), D>) {
    cell.coefficient = R::ONE;
}

/// A stencil over another grid gives both the same borders between ranks.
#[kernel]
fn align<A: Aggregate, const D: usize>(_element: &A, #[near] _points: Stencil<(), D>) {}

#[kernel]
fn connect<R: Real, const D: usize>(
    cell: &mut Cell<R, D>,
    #[near] coefficient: Stencil<R, D>,
    network: Network<D>,
) -> MinMax<f64> {
    let found = network.conductances(coefficient);
    cell.links = found.links.map(|link| R::of(link));
    cell.sink = R::of(found.sink);
    MinMax::of(cell.coefficient.to_f64())
}

#[kernel]
fn conduct<R: Real, const D: usize>(cell: &mut Cell<R, D>, #[near] around: Stencil<(R, [R; D]), D>) {
    cell.image = outflow(around, cell.sink);
}

/// What flows in through the faces besides what a point's own sink accounts for, and the size of its terms. The halo has
/// the user's conditions.
#[helper]
fn inflow<R: Real, const D: usize>(unknown: Stencil<R, D>, coefficient: R, network: &Network<D>) -> [f64; 2] {
    let mut sum = 0.0;
    let mut size = 0.0;
    for axis in 0..D {
        for side in 0..2 {
            if network.touches(unknown.point().index, axis, side) {
                let link = coefficient.to_f64() * network.links[axis];
                let beyond = unknown.along(axis, 2 * side as i64 - 1).to_f64();
                sum += link * (beyond + (network.sinks[axis][side] - 1.0) * unknown.get([0; D]).to_f64());
                size += link * beyond.abs();
            }
        }
    }
    [sum, size]
}

/// Returns the whole source, and its square.
#[kernel]
fn add_inflow<R: Real, const D: usize>(
    cell: &mut Cell<R, D>,
    #[near] unknown: Stencil<R, D>,
    network: Network<D>,
) -> [f64; 2] {
    cell.inflow = R::of(inflow(unknown, cell.coefficient, &network)[0]);
    cell.source += cell.inflow;
    [cell.source.to_f64(), cell.source.to_f64().powi(2)]
}

/// Returns the squares of the change in the inflow, and of the size of its terms.
#[kernel]
fn compare_inflow<R: Real, const D: usize>(
    cell: &Cell<R, D>,
    #[near] unknown: Stencil<R, D>,
    network: Network<D>,
) -> [f64; 2] {
    let [sum, size] = inflow(unknown, cell.coefficient, &network);
    [(sum - cell.inflow.to_f64()).powi(2), size * size]
}

/// Returns the new source and the new value.
#[kernel]
fn shift<R: Real, const D: usize>(cell: &mut Cell<R, D>, of_source: R, of_value: R) -> [f64; 2] {
    cell.source -= of_source;
    cell.value -= of_value;
    [cell.source.to_f64(), cell.value.to_f64()]
}

/// Solves `-div(k grad u) = f` to second order, on an upright grid of 1 to 3 dimensions and any shape.
///
/// The boundary conditions are those of the unknown on the grid. A face with a gradient needs a
/// [`cell_centered`](Mesh::cell_centered) mesh. Conjugate gradients speed the cycles up. It is also a [`Preconditioner`] for
/// an operator of your own that is like this one.
///
/// ```
/// use corpuscle::boundary::{Condition, Face};
/// use corpuscle::solvers::Multigrid;
/// use corpuscle::{Aggregate, Config, Domain, Grid, Mesh, Point, kernel};
///
/// #[derive(Aggregate)]
/// struct Cell { heat: f64, heating: f64, conductivity: f64 }
///
/// #[kernel]
/// fn two_metals(cell: &mut Cell, #[index] point: Point<2>) {
///     cell.conductivity = if point.position[0] < 1.0 { 3.0 } else { 1.0 };
/// }
///
/// let mesh = Mesh::new(Domain::open([0.0; 2], [2.0, 1.0]), [10, 7]).cell_centered();
/// let mut bar = Grid::new(&Config::new().local()?, mesh)?;
/// bar.for_each(two_metals())?;
/// bar.set_boundary(Face::Low(0), Cell::HEAT, Condition::Value(0.0))?;
/// bar.set_boundary(Face::High(0), Cell::HEAT, Condition::Value(40.0))?;
///
/// let mut multigrid = Multigrid::new(&mut bar, Cell::HEAT)?;
/// multigrid.set_coefficient(&mut bar, Cell::CONDUCTIVITY)?;
/// multigrid.solve(&mut bar, Cell::HEATING, Cell::HEAT)?;
/// assert!((bar.to_vec(Cell::HEAT)?[0] - 1.0).abs() < 1e-5);
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub struct Multigrid<R: Real = f64, const D: usize = 3> {
    cells: Grid<Cell<R, D>, D>,
    fixed: FixedFaces<D>,
    cycle: Cycle<R, D>,
    /// It is false after a coefficient has been refused.
    is_connected: bool,
    krylov: Krylov<R>,
    removes_mean: bool,
}

fn fixed_faces<A: Aggregate, const D: usize>(grid: &Grid<A, D>, unknown: impl Properties<A>) -> FixedFaces<D> {
    std::array::from_fn(|axis| faces_of(axis).map(|face| grid.has_fixed_value(face, unknown)))
}

fn check_mesh<const D: usize>(mesh: &Mesh<D>, fixed: FixedFaces<D>) -> Result<()> {
    let domain = mesh.domain();
    for (axis, edge) in domain.edges().into_iter().enumerate() {
        if edge[axis] <= 0.0 || (0..D).any(|other| other != axis && edge[other] != 0.0) {
            return bad_input(format!("multigrid needs an upright box, but edge {axis} is {:?}", edge.0));
        }
        if !domain.periodic_axes()[axis] && !is_centred(mesh, axis) && fixed[axis].contains(&false) {
            return bad_input(format!(
                "multigrid needs a `cell_centered` mesh for the gradient on a face of axis {axis}"
            ));
        }
    }
    Ok(())
}

impl<R: Real, const D: usize> Multigrid<R, D> {
    /// Makes the levels for a grid's mesh, and for the kinds of condition that a property has on its faces. `k` is 1.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if the box is tilted, if a face has a gradient on a mesh that is not cell-centred, or if memory runs out.
    pub fn new<A: Aggregate>(grid: &mut Grid<A, D>, unknown: impl Properties<A, Value = R>) -> Result<Self> {
        let mesh = grid.mesh().halo(1);
        let fixed = fixed_faces(grid, unknown);
        check_mesh(&mesh, fixed)?;
        let mut multigrid = Self {
            cells: Grid::new(grid.context(), mesh)?,
            fixed,
            cycle: Cycle::new(grid.context(), mesh, fixed)?,
            is_connected: false,
            krylov: Krylov::cg().max_iterations(200),
            removes_mean: false,
        };
        multigrid.cells.stencil_with(grid, (), set_coefficient_to_one())?;
        multigrid.connect()?;
        Ok(multigrid)
    }

    /// Sets the [`residual`](Convergence::residual) that is good enough. It is 1e-8 at first, or 1e-4 for `f32`.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { krylov: self.krylov.tolerance(tolerance), ..self }
    }

    /// Sets the cycles after which it gives up. They are 200 at first.
    #[must_use]
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { krylov: self.krylov.max_iterations(max_iterations), ..self }
    }

    /// Where no face has a fixed value, lets the source have a mean, and cancels that with a uniform background.
    #[must_use]
    pub fn remove_mean(self) -> Self {
        Self { removes_mean: true, ..self }
    }

    /// Takes `k` from a property. Call it again when that has changed, or for a preconditioner, when the grid's borders have.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if the grid has another mesh, or unless all values are positive, finite and within a factor of 1e24.
    pub fn set_coefficient<A: Aggregate>(
        &mut self,
        grid: &mut Grid<A, D>,
        from: impl Properties<A, Value = R>,
    ) -> Result<()> {
        self.cells.stencil_with(grid, (), align())?;
        self.cells.restrict(grid, from, Cell::<R, D>::COEFFICIENT)?;
        self.connect()
    }

    fn network(&self) -> Network<D> {
        Network::new(self.cells.mesh(), self.fixed, 1.0)
    }

    fn connect(&mut self) -> Result<()> {
        self.is_connected = false;
        let MinMax { min, max } = self.cells.stencil(Cell::<R, D>::COEFFICIENT, connect(self.network()))?;
        if !(min > 0.0 && max <= GREATEST_CONTRAST * min && max.is_finite()) {
            return bad_input(format!(
                "the coefficient goes from {min:e} to {max:e}: it must be positive and finite, within a factor of 1e24"
            ));
        }
        let finest = &mut self.cycle.levels[0].grid;
        finest.stencil_with(&mut self.cells, (), align())?;
        finest.restrict(&mut self.cells, Cell::<R, D>::COEFFICIENT, Node::<R, D>::SOURCE)?;
        self.cycle.connect(max)?;
        self.is_connected = true;
        Ok(())
    }

    fn check_connected(&self) -> Result<()> {
        if self.is_connected { Ok(()) } else { bad_input("multigrid has no coefficient, since the last was refused") }
    }

    /// Solves for the property `unknown`, whose values are the first guess. If no face has a fixed value, the solution is
    /// the one whose mean is zero.
    ///
    /// The values and gradients on the faces may change from one solve to the next, and a boundary kernel may vary them
    /// along a face.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if the mesh or the kinds of condition are not those from [`new`](Self::new), or if the grid has no halo. The
    /// kind is `Convergence` if the problem is singular or the tolerance is not met, and the unknown then stays as it was.
    pub fn solve<A: Aggregate>(
        &mut self,
        grid: &mut Grid<A, D>,
        source: impl Properties<A, Value = R>,
        unknown: impl Properties<A, Value = R>,
    ) -> Result<Convergence> {
        self.check_connected()?;
        if grid.mesh().halo(1) != *self.cells.mesh() || fixed_faces(grid, unknown) != self.fixed {
            return bad_input(
                "the mesh or the kinds of boundary condition have changed, which takes a new `Multigrid`",
            );
        }
        let network = self.network();
        self.cells.restrict(grid, source, Cell::<R, D>::SOURCE)?;
        self.cells.restrict(grid, unknown, Cell::<R, D>::VALUE)?;
        let [sum, square] = self.cells.stencil_with(grid, unknown, add_inflow(network))?;
        let solution = self.solve_own(sum, square)?;
        grid.restrict(&mut self.cells, Cell::<R, D>::VALUE, unknown)?;

        let [change, size] = self.cells.stencil_with(grid, unknown, compare_inflow(network))?;
        if change > R::EPSILON.to_f64() * (size + square) {
            return no_solution(
                "a boundary kernel turns the condition on a face into another kind: `set_boundary` must say which",
            );
        }
        Ok(solution)
    }

    /// The source has this sum, and this sum of squares.
    fn solve_own(&mut self, sum: f64, square: f64) -> Result<Convergence> {
        let cells = &mut self.cells;
        let points = cells.mesh().shape().iter().product::<usize>() as f64;
        let is_floating = !self.fixed.as_flattened().contains(&true) && square.is_finite();
        if is_floating {
            if !self.removes_mean {
                check_balance::<R>(sum / points, square / points)?;
            }
            // The second round takes off what the first has left by rounding.
            let left = cells.reduce(shift(R::of(sum / points), R::ZERO))?[0];
            cells.reduce(shift(R::of(left / points), R::ZERO))?;
        }
        self.cycle.levels[0].grid.stencil_with(cells, (), align())?;
        let equation =
            Equation { unknown: Cell::<R, D>::VALUE, applied: Cell::<R, D>::IMAGE, source: Cell::<R, D>::SOURCE };
        let operator = |cells: &mut Grid<_, D>| cells.stencil((Cell::<R, D>::VALUE, Cell::<R, D>::LINKS), conduct());
        let solution = self.krylov.solve_with(cells, equation, operator, &mut self.cycle)?;
        if is_floating {
            let mean = cells.reduce(shift(R::ZERO, R::ZERO))?[1] / points;
            cells.reduce(shift(R::ZERO, R::of(mean)))?;
        }
        Ok(solution)
    }
}

impl<R: Real, const D: usize> Preconditioner<R> for Multigrid<R, D> {
    fn apply(&mut self, residual: &Vector<R>, correction: &mut Vector<R>) -> Result<()> {
        self.check_connected()?;
        self.cycle.apply(residual, correction)
    }
}

impl<R: Real, const D: usize> fmt::Debug for Multigrid<R, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Multigrid").field("levels", &self.cycle.levels.len()).finish_non_exhaustive()
    }
}
