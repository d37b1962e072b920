use corpuscle::boundary::{Condition, Face};
use corpuscle::solvers::{Equation, Krylov, Multigrid};
use corpuscle::{Aggregate, Domain, Grid, Max, Mesh, Point, Stencil, helper, kernel};

const SPACING: f64 = 1.0 / 16.0;

#[derive(Aggregate)]
struct Cell { temperature: f64, conductivity: f64, heating: f64, loss: f64 }

#[helper]
fn exact(x: f64) -> f64 {
    1.0 + x * (2.0 - x)
}

#[kernel]
fn set_up(cell: &mut Cell, #[index] point: Point<2>, cooling: f64) {
    let x = point.position[0];
    cell.temperature = 0.0; // A solver takes this as its first guess.
    cell.conductivity = 1.0 + x;
    cell.heating = 4.0 * x + cooling * exact(x);
}

#[kernel]
fn find_loss(cell: &mut Cell, #[near] around: Stencil<(f64, f64), 2>, cooling: f64) {
    let (u, k) = around.get([0, 0]);
    cell.loss = cooling * u;
    for offset in [[-1, 0], [1, 0], [0, -1], [0, 1]] {
        let (other_u, other_k) = around.get(offset);
        cell.loss += 0.5 * (k + other_k) * (u - other_u) / (SPACING * SPACING);
    }
}

#[kernel]
fn error(cell: &Cell, #[index] point: Point<2>) -> Max<f64> {
    Max((cell.temperature - exact(point.position[0])).abs())
}

fn main() -> std::process::ExitCode {
    corpuscle::run(|context| {
        let mesh = Mesh::new(Domain::open([0.0; 2], [1.0, 0.5]), [16, 8]).cell_centered();
        let mut plate = Grid::new(context, mesh)?;
        plate.set_boundary(Face::Low(0), Cell::TEMPERATURE, Condition::Value(1.0))?;
        plate.set_boundary(Face::High(0), Cell::TEMPERATURE, Condition::Gradient(0.0))?;

        plate.for_each(set_up(0.0))?;
        let mut multigrid = Multigrid::new(&mut plate, Cell::TEMPERATURE)?;
        multigrid.set_coefficient(&mut plate, Cell::CONDUCTIVITY)?;
        multigrid.solve(&mut plate, Cell::HEATING, Cell::TEMPERATURE)?;
        assert!(plate.reduce(error())?.0 < SPACING * SPACING);

        let cooling = 3.0;
        plate.for_each(set_up(cooling))?;
        let equation = Equation { unknown: Cell::TEMPERATURE, applied: Cell::LOSS, source: Cell::HEATING };
        let operator = |plate: &mut Grid<Cell, 2>| {
            plate.stencil((Cell::TEMPERATURE, Cell::CONDUCTIVITY), find_loss(cooling))
        };
        Krylov::cg().solve_with(&mut plate, equation, operator, &mut multigrid)?;
        assert!(plate.reduce(error())?.0 < SPACING * SPACING);
        Ok(())
    })
}
