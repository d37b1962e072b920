use corpuscle::{Aggregate, Domain, Grid, Lattice, Mesh, Particles, Scheme, Shape, Stencil, Vec2, kernel};

#[derive(Aggregate)]
struct Ant { #[position] x: Vec2, scent: f64, pull: Vec2 }

#[derive(Aggregate)]
struct Soil { scent: f64 }

#[kernel]
fn hatch(ant: &mut Ant) {
    ant.scent = 1.0;
}

#[kernel]
fn blur(soil: &mut Soil, #[near] old: Stencil<f64, 2>) -> f64 {
    soil.scent = (old.get([0, 0]) + old.get([-1, 0]) + old.get([1, 0]) + old.get([0, -1]) + old.get([0, 1])) / 5.0;
    soil.scent
}

#[kernel]
fn follow(ant: &mut Ant) {
    ant.x += ant.pull * 0.1;
}

fn main() -> std::process::ExitCode {
    corpuscle::run(|context| {
        let domain = Domain::periodic([0.0; 2], [16.0; 2]);
        let (mut ants, mut soil) = (Particles::new(context, domain)?, Grid::new(context, Mesh::new(domain, [32; 2]).halo(2))?);
        let count = ants.fill(Lattice::simple(0.5), Shape::sphere([8.0; 2], 3.0), hatch())?;
        for _ in 0..20 {
            soil.deposit(Scheme::CloudInCell, &mut ants, Ant::SCENT, Soil::SCENT)?;
            let total = soil.stencil(Soil::SCENT, blur())?;
            assert!((total - count as f64).abs() < 1e-9);
            soil.interpolate_gradient(Scheme::CloudInCell, Soil::SCENT, &mut ants, Ant::PULL)?;
            ants.for_each(follow())?;
        }
        Ok(())
    })
}
