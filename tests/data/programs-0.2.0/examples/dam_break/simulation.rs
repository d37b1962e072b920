//! The fluid and the walls, and the parts of a time step.

use crate::sph::{self, Integrator, SphParticle, Vec3, acceleration, advance, interact};
use crate::tank::{self, is_in_tank};
use corpuscle::{Balancer, Context, Digest, Max, Neighbors, Particles, Result, helper, kernel};

/// In Verlet's scheme the odd and the even steps drift apart, so an Euler step joins them this often.
const STEPS_PER_EULER_STEP: u64 = 40;
/// Fluid whose density leaves this range is removed.
const MIN_DENSITY: f32 = 700.0;
const MAX_DENSITY: f32 = 1300.0;
/// Balancing cuts the box anew if a rank has this many times the mean cost.
const MAX_IMBALANCE: f64 = 1.05;
/// The cost of a particle itself, in units of that of one neighbour.
const PARTICLE_COST: u32 = 20;

#[helper]
fn is_valid(x: Vec3, density: f32) -> bool {
    is_in_tank(x) && density >= MIN_DENSITY && density <= MAX_DENSITY
}

#[kernel]
fn stays(particle: &SphParticle) -> bool {
    is_valid(particle.x, particle.density)
}

/// Gives the largest acceleration, speed and viscous speed, and whether any fluid has to be removed.
#[kernel]
fn extremes(particle: &SphParticle) -> ([Max<f32>; 3], bool) {
    let viscous_speed = particle.from_fluid.viscous_speed.0.max(particle.from_wall.viscous_speed.0).max(0.0);
    let maxima = [Max(acceleration(particle).norm()), Max(particle.velocity.norm()), Max(viscous_speed)];
    (maxima, !is_valid(particle.x, particle.density))
}

#[kernel]
fn cost(particle: &SphParticle) -> f32 {
    (PARTICLE_COST + particle.from_fluid.neighbors + particle.from_wall.neighbors) as f32
}

#[kernel]
fn digest(particle: &SphParticle, #[id] id: u64) -> Digest {
    Digest::of(id).with(particle.x).with(particle.velocity).with(particle.density)
}

/// Fluid and wall are two sets of particles, so that no time goes into pairs of wall particles.
pub struct Simulation {
    pub fluid: Particles<SphParticle>,
    pub wall: Particles<SphParticle>,
    pub time: f64,
    pub step: u64,
    smoothing_length: f32,
    fluid_near_fluid: Neighbors,
    wall_near_fluid: Neighbors,
    fluid_near_wall: Neighbors,
}

impl Simulation {
    /// The water at rest, in particles that are `dp` apart.
    pub fn new(context: &Context, dp: f64) -> Result<Self> {
        let mut fluid = tank::water(context, dp)?;
        fluid.remove_escaping();
        Ok(Self {
            fluid,
            wall: tank::walls(context, dp)?,
            time: 0.0,
            step: 0,
            smoothing_length: sph::smoothing_length(dp),
            fluid_near_fluid: sph::within_support(dp),
            wall_near_fluid: sph::within_support(dp),
            fluid_near_wall: sph::within_support(dp),
        })
    }

    /// Sums up what its neighbours do to each particle.
    pub fn sum_rates(&mut self) -> Result<()> {
        let h = self.smoothing_length;
        let within_fluid = interact::<true>(h, h.recip());
        let with_wall = || interact::<false>(h, h.recip());
        self.fluid.sum_pairs(&mut self.fluid_near_fluid, within_fluid, SphParticle::FROM_FLUID)?;
        self.fluid.sum_pairs_with(&mut self.wall, &mut self.wall_near_fluid, with_wall(), SphParticle::FROM_WALL)?;
        self.wall.sum_pairs_with(&mut self.fluid, &mut self.fluid_near_wall, with_wall(), SphParticle::FROM_FLUID)
    }

    /// Takes the longest step that the rates allow.
    pub fn advance(&mut self) -> Result<()> {
        let ([Max(acceleration), Max(speed), Max(viscous_speed)], is_any_invalid) = self.fluid.reduce(extremes())?;
        let dt = sph::time_step(self.smoothing_length, acceleration, speed, viscous_speed);
        if is_any_invalid {
            self.fluid.retain(stays())?;
        }
        let integrator =
            if self.step.is_multiple_of(STEPS_PER_EULER_STEP) { Integrator::Euler } else { Integrator::Verlet };
        self.fluid.for_each(advance::<true>(dt, integrator))?;
        self.wall.for_each(advance::<false>(dt, integrator))?;
        self.time += f64::from(dt);
        self.step += 1;
        Ok(())
    }

    /// Gives the ranks equal costs, unless they nearly have them. Returns the imbalance from before.
    pub fn balance(&mut self) -> Result<f64> {
        self.balancer().balance(MAX_IMBALANCE)
    }

    /// The highest cost of a rank, over the mean.
    pub fn imbalance(&mut self) -> Result<f64> {
        self.balancer().imbalance()
    }

    fn balancer(&mut self) -> Balancer<'_> {
        Balancer::new().weigh(&mut self.fluid, cost()).weigh(&mut self.wall, cost())
    }

    pub fn list_builds(&self) -> u64 {
        self.fluid_near_fluid.builds()
    }

    pub fn state_hash(&mut self) -> Result<String> {
        let fluid = self.fluid.reduce(digest())?;
        let wall = self.wall.reduce(digest())?;
        Ok(format!("{fluid}{wall}"))
    }
}
