use corpuscle::solvers::Poisson;
use corpuscle::{Aggregate, Domain, Grid, Lattice, Mesh, Particles, Scheme, Shape, Stencil, Vec2, kernel};
use std::f64::consts::{FRAC_PI_2, TAU};

const SPACING: f64 = TAU / 64.0;
const AMPLITUDE: f64 = 0.01;
const STEPS: u32 = 16;

#[derive(Aggregate)]
struct Ion { #[position] x: Vec2, v: Vec2, charge_per_cell_volume: f64, field: Vec2 }

#[derive(Aggregate)]
struct Node { density: f64, potential: f64, field: Vec2 }

#[kernel]
fn displace(ion: &mut Ion) {
    ion.x[0] += AMPLITUDE * ion.x[0].sin();
    ion.charge_per_cell_volume = 1.0; // Each cell has one ion, so the mean density is 1.
}

#[kernel]
fn find_field(node: &mut Node, #[near] potential: Stencil<f64, 2>) {
    let rise_x = potential.get([1, 0]) - potential.get([-1, 0]);
    let rise_y = potential.get([0, 1]) - potential.get([0, -1]);
    node.field = -Vec2::new(rise_x, rise_y) / (2.0 * SPACING);
}

#[kernel]
fn leap(ion: &mut Ion, dt: f64) {
    ion.v += ion.field * dt;
    ion.x += ion.v * dt;
}

#[kernel]
fn speed_squared(ion: &Ion) -> f64 {
    ion.v.norm_squared()
}

fn main() -> std::process::ExitCode {
    corpuscle::run(|context| {
        let domain = Domain::periodic([0.0; 2], [TAU, 4.0 * SPACING]);
        let mut grid = Grid::new(context, Mesh::new(domain, [64, 4]))?;
        let mut ions = Particles::new(context, domain)?;
        let cell_centres = Lattice::simple(SPACING).through([0.5 * SPACING; 2]);
        let count = ions.fill(cell_centres, Shape::everywhere(), displace())?;

        let mut poisson = Poisson::periodic().remove_mean(); // A uniform background cancels the ions' charge.
        for _ in 0..STEPS {
            grid.deposit(Scheme::CloudInCell, &mut ions, Ion::CHARGE_PER_CELL_VOLUME, Node::DENSITY)?;
            poisson.solve(&mut grid, Node::DENSITY, Node::POTENTIAL)?;
            grid.stencil(Node::POTENTIAL, find_field())?;
            grid.interpolate(Scheme::CloudInCell, Node::FIELD, &mut ions, Ion::FIELD)?;
            ions.for_each(leap(FRAC_PI_2 / f64::from(STEPS)))?;
        }

        let mean_square = ions.reduce(speed_squared())? / count as f64;
        let velocity_amplitude = (2.0 * mean_square).sqrt();
        assert!((velocity_amplitude / AMPLITUDE - 1.0).abs() < 0.005);
        Ok(())
    })
}
