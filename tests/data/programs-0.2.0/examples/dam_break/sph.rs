//! The equations of weakly compressible SPH, in `f32`.
//!
//! A particle's density follows the continuity equation, and its pressure follows from that by Tait's stiff equation of
//! state, so there is no Poisson equation to solve. Walls are fixed particles, whose density evolves too.
//! Sums over neighbours are weighted with Wendland's C2 function, W ~ (1 - q/2)^4 (2q + 1) for q = r/h up to 2.

use corpuscle::{Aggregate, Max, Neighbors, Reduce, helper, kernel};

pub type Vec3 = corpuscle::Vec3<f32>;

pub const GRAVITY: f32 = 9.81;
pub const REST_DENSITY: f32 = 1000.0;
/// It is far below that of water, for a longer time step, but high enough to keep the density within about 1%.
const SOUND_SPEED: f32 = 45.6;
const TAIT_EXPONENT: i32 = 7;
const STIFFNESS: f32 = REST_DENSITY * SOUND_SPEED * SOUND_SPEED / TAIT_EXPONENT as f32;
/// Monaghan's artificial viscosity, alpha.
const VISCOSITY: f32 = 0.02;
/// Molteni and Colagrossi's diffusion of the density, delta.
const DENSITY_DIFFUSION: f32 = 0.1;
/// This many h^2 are added to r^2, so that close pairs do not divide by zero.
const SOFTENING: f32 = 0.01;
const COURANT_NUMBER: f32 = 0.2;
/// The mass of a particle, (h / 2)^3 of water, times the factor 21 / (16 pi h^3) of Wendland's function.
const WEIGHT: f32 = REST_DENSITY / 8.0 * 21.0 / (16.0 * std::f32::consts::PI);

/// A particle of fluid or of wall.
#[derive(Aggregate)]
pub struct SphParticle {
    #[position]
    pub x: Vec3,
    pub velocity: Vec3,
    pub density: f32,
    /// Verlet's scheme needs the values of the step before.
    pub before: State,
    pub from_fluid: Rates,
    pub from_wall: Rates,
}

#[derive(Aggregate, Clone, Copy)]
pub struct State {
    velocity: Vec3,
    density: f32,
}

/// What one neighbour does to a particle, or all of them together.
#[derive(Aggregate, Clone, Copy)]
pub struct Rates {
    acceleration: Vec3,
    density_rate: f32,
    /// The largest h |v.r| / r^2 of a pair, which limits the time step.
    pub viscous_speed: Max<f32>,
    pub neighbors: u32,
}

/// With this, `sum_pairs` can add up a struct of our own.
#[helper]
impl Reduce for Rates {
    fn identity() -> Self {
        Self { acceleration: Vec3::ZERO, density_rate: 0.0, viscous_speed: Max::<f32>::identity(), neighbors: 0 }
    }

    fn combine(self, other: Self) -> Self {
        Self {
            acceleration: self.acceleration + other.acceleration,
            density_rate: self.density_rate + other.density_rate,
            viscous_speed: self.viscous_speed.combine(other.viscous_speed),
            neighbors: self.neighbors + other.neighbors,
        }
    }
}

/// The smoothing length h for particles that are `dp` apart.
pub fn smoothing_length(dp: f64) -> f32 {
    2.0 * dp as f32
}

/// A search for the neighbours within 2h, where Wendland's function ends.
pub fn within_support(dp: f64) -> Neighbors {
    Neighbors::within(2.0 * f64::from(smoothing_length(dp))).skin(0.5 * dp)
}

/// Tait's equation of state.
#[helper]
pub fn pressure(density: f32) -> f32 {
    STIFFNESS * ((density * const { 1.0 / REST_DENSITY }).powi(TAIT_EXPONENT) - 1.0)
}

/// The density whose pressure carries the water above this depth.
#[helper]
pub fn hydrostatic_density(depth: f32) -> f32 {
    REST_DENSITY * (1.0 + REST_DENSITY * GRAVITY * depth / STIFFNESS).powf(const { 1.0 / TAIT_EXPONENT as f32 })
}

/// A particle's volume times Wendland's function, which is its weight in an interpolation at this distance.
#[helper]
pub fn interpolation_weight(density: f32, distance: f32, h: f32) -> f32 {
    WEIGHT / density * (1.0 - 0.5 * distance / h).powi(4) * (2.0 * distance / h + 1.0)
}

/// What `b` does to `a`. Viscosity and the diffusion of density act only within the fluid. `per_h` is 1 / h.
#[kernel(pair)]
pub fn interact<const BOTH_FLUID: bool>(r: Vec3, (a, b): (&SphParticle, &SphParticle), h: f32, per_h: f32) -> Rates {
    // The mass times the gradient of Wendland's function is `slope * r`.
    let slope = (-5.0 * WEIGHT * per_h * per_h) * (1.0 - 0.5 * per_h * r.norm()).powi(3);
    // This is negative while the two approach each other.
    let v_dot_r = (a.velocity - b.velocity).dot(r);
    let density_sum = a.density + b.density;
    let density_product = a.density * b.density;
    let softened_r2 = r.norm_squared() + SOFTENING * h * h;

    // A division is slow, so one serves for three reciprocals.
    let per_all = (softened_r2 * density_sum * density_product).recip();
    let per_r2 = per_all * density_sum * density_product;
    let per_sum = per_all * softened_r2 * density_product;
    let per_product = per_all * softened_r2 * density_sum;

    let mut repulsion = (pressure(a.density) + pressure(b.density)) * per_product;
    let mut compression = v_dot_r;
    let viscous_speed = h * v_dot_r * per_r2;
    if BOTH_FLUID {
        repulsion -= if v_dot_r < 0.0 { VISCOSITY * SOUND_SPEED * viscous_speed * 2.0 * per_sum } else { 0.0 };
        let density_ratio = a.density * a.density * per_product;
        compression += DENSITY_DIFFUSION * 2.0 * h * SOUND_SPEED * (density_ratio - 1.0) * r.norm_squared() * per_r2;
    }
    Rates {
        acceleration: r * (-repulsion * slope),
        density_rate: compression * slope,
        viscous_speed: Max(viscous_speed.abs()),
        neighbors: 1,
    }
}

#[helper]
pub fn acceleration(particle: &SphParticle) -> Vec3 {
    particle.from_fluid.acceleration + particle.from_wall.acceleration - Vec3::new(0.0, 0.0, GRAVITY)
}

/// The time step in which neither a force nor a sound wave moves anything more than a fraction of h.
pub fn time_step(h: f32, max_acceleration: f32, max_speed: f32, max_viscous_speed: f32) -> f32 {
    let force_limit = (h / max_acceleration.max(GRAVITY)).sqrt();
    let signal_speed = SOUND_SPEED.max(10.0 * max_speed) + max_viscous_speed.max(0.0);
    COURANT_NUMBER * force_limit.min(h / signal_speed)
}

#[derive(Aggregate, Clone, Copy)]
pub enum Integrator {
    /// Goes from the step before to the next one, over twice the time step.
    Verlet,
    /// Goes from this step to the next one.
    Euler,
}

/// Takes one time step. A wall's particle changes only its density.
#[kernel]
pub fn advance<const IS_FLUID: bool>(particle: &mut SphParticle, dt: f32, integrator: Integrator) {
    let now = State { velocity: particle.velocity, density: particle.density };
    let (start, interval) = match integrator {
        Integrator::Euler => (now, dt),
        Integrator::Verlet => (particle.before, 2.0 * dt),
    };
    particle.density = start.density + interval * (particle.from_fluid.density_rate + particle.from_wall.density_rate);
    particle.before = now;
    if IS_FLUID {
        particle.x += (now.velocity + acceleration(particle) * (0.5 * dt)) * dt;
        particle.velocity = start.velocity + acceleration(particle) * interval;
    } else {
        // With a negative pressure, a wall would hold on to the fluid.
        particle.density = particle.density.max(REST_DENSITY);
    }
}
