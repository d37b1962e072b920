//! The experiment's tank, with water at rest at one end and a box on the floor in its way.
//!
//! Particles sit at multiples of their spacing `dp`. A wall is three layers of them, the first on its surface.

use crate::sph::{REST_DENSITY, SphParticle, Vec3, hydrostatic_density};
use corpuscle::{Aabb, Context, Domain, Lattice, Particles, Result, Shape, VecN, helper, kernel};

/// The tank reaches from the origin to this corner.
const TANK: [f64; 3] = [3.22, 1.0, 2.0];
const TANK_F32: Vec3 = VecN([TANK[0] as f32, TANK[1] as f32, TANK[2] as f32]);
/// The water reaches from this x to the end of the tank.
const WATER_FROM: f64 = 1.992;
const WATER_DEPTH: f64 = 0.55;
/// Particles beyond this x start under the water's pressure. It allows for rounding.
const WET_FROM: f32 = 1.99;
/// The x and y of the box's low corner.
const BOX_LOW: [f64; 2] = [0.66, 0.3];
pub const BOX_HIGH: [f64; 3] = [0.82, 0.7, 0.16];

/// The lattice point nearest to a corner, moved by `layers` spacings along every axis.
pub fn snap(corner: [f64; 3], dp: f64, layers: f64) -> [f64; 3] {
    corner.map(|x| ((x / dp).round() + layers) * dp)
}

pub fn to_f32(position: [f64; 3]) -> Vec3 {
    VecN(position).cast()
}

/// The tank, with room for its walls.
pub fn domain(dp: f64) -> Domain {
    Domain::open(snap([0.0; 3], dp, -4.0), snap(TANK, dp, 4.0))
}

#[helper]
pub fn is_in_tank(x: Vec3) -> bool {
    Aabb::new(Vec3::ZERO, TANK_F32).contains(x)
}

#[kernel]
fn at_rest(particle: &mut SphParticle) {
    let depth = if particle.x[0] > WET_FROM { (WATER_DEPTH as f32 - particle.x[2]).max(0.0) } else { 0.0 };
    particle.density = hydrostatic_density(depth);
}

/// Keeps the particles outside the hollow between two corners.
#[kernel]
fn around_hollow(particle: &mut SphParticle, low: Vec3, high: Vec3) -> bool {
    particle.density = REST_DENSITY;
    !Aabb::new(low, high).contains(particle.x)
}

pub fn water(context: &Context, dp: f64) -> Result<Particles<SphParticle>> {
    let mut fluid = Particles::new(context, domain(dp))?;
    let [last_x, last_y, _] = snap(TANK, dp, -1.0);
    fluid.fill(Lattice::simple(dp), Shape::cuboid([WATER_FROM, dp, dp], [last_x, last_y, WATER_DEPTH]), at_rest())?;
    Ok(fluid)
}

pub fn walls(context: &Context, dp: f64) -> Result<Particles<SphParticle>> {
    let mut wall = Particles::new(context, domain(dp))?;
    let lattice = Lattice::simple(dp);

    // The tank's layers go outward from its faces. A hollow ends between two layers, where rounding cannot matter.
    let tank = Shape::cuboid(snap([0.0; 3], dp, -2.0), snap(TANK, dp, 2.0));
    wall.fill(lattice, tank, around_hollow(to_f32(snap([0.0; 3], dp, 0.5)), to_f32(snap(TANK, dp, -0.5))))?;

    // The box's layers go inward. It stands on the tank's floor, so its hollow is open below.
    let [x, y] = BOX_LOW;
    let obstacle = Shape::cuboid(snap([x, y, dp], dp, 0.0), snap(BOX_HIGH, dp, 0.0));
    wall.fill(lattice, obstacle, around_hollow(to_f32(snap([x, y, -1.0], dp, 2.5)), to_f32(snap(BOX_HIGH, dp, -2.5))))?;

    wall.for_each(at_rest())?;
    Ok(wall)
}
