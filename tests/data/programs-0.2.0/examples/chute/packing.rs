//! A packing for a run without an input: spheres of diameter 1 on a lattice, with boulders among them.

use crate::physics::{FROZEN, Grain};
use corpuscle::{Context, Domain, Particles, Random, Real, Result, Vec3};
use std::f64::consts::PI;

/// Spheres that touch overlap by this much, which bears about the weight of the packing.
const OVERLAP: f64 = 1e-4;
const SPACING: f64 = 1.0 - OVERLAP;
/// The packing is at least so many spheres wide and high.
const LEAST_WIDTH: usize = 20;

struct Sphere {
    centre: Vec3,
    diameter: f64,
}

impl Sphere {
    /// The distance from its centre to those of the small spheres that touch it.
    fn coat_radius(&self) -> f64 {
        0.5 * (self.diameter + 1.0) - OVERLAP
    }

    /// Small spheres all over it, along a spiral whose turns and points are more than a diameter apart.
    fn coat(&self) -> impl Iterator<Item = Self> {
        let count = (3.05 * self.coat_radius()).powi(2) as usize;
        (0..count).map(move |k| {
            let height = 1.0 - (2 * k + 1) as f64 / count as f64;
            let turn = k as f64 * PI * (3.0 - 5.0_f64.sqrt());
            let ring = (1.0 - height * height).sqrt();
            let direction = Vec3::new(ring * Real::cos(turn), ring * Real::sin(turn), height);
            Self { centre: self.centre + direction * self.coat_radius(), diameter: 1.0 }
        })
    }
}

/// The box is cut into cubes. Each has a boulder at its centre, and those have diameters from `size_ratio` down towards 1.
/// The lowest layer is the bed.
pub fn packing<R: Real>(context: &Context, size_ratio: f64) -> Result<Particles<Grain<R>>> {
    let cube = size_ratio.ceil() as usize + 3;
    let cubes = LEAST_WIDTH.div_ceil(cube).max(2);
    let width = cube * cubes;
    let site = |index: [usize; 3]| Vec3::from(index.map(|i| (i as f64 + 0.5) * SPACING));
    let indices = |count: usize| (0..count.pow(3)).map(move |k| [k % count, k / count % count, k / count / count]);

    let mut spheres = Vec::new();
    for x in 0..width * width {
        spheres.push(Sphere { centre: site([x % width, x / width, 0]), diameter: 1.0 });
    }
    let bed = spheres.len();
    for (number, place) in indices(cubes).enumerate() {
        let corner = Vec3::from(place.map(|i| (i * cube) as f64 * SPACING)) + Vec3::new(0.0, 0.0, SPACING);
        let diameter = size_ratio - (size_ratio - 1.0) * number as f64 / cubes.pow(3) as f64;
        let boulder = Sphere { centre: corner + Vec3::splat(0.5 * cube as f64 * SPACING), diameter };
        let is_clear =
            |centre: &Vec3| size_ratio == 1.0 || (*centre - boulder.centre).norm() > boulder.coat_radius() + 1.0;
        let sites = indices(cube).map(|index| corner + site(index)).filter(is_clear);
        spheres.extend(sites.map(|centre| Sphere { centre, diameter: 1.0 }));
        if size_ratio > 1.0 {
            spheres.extend(boulder.coat());
            spheres.push(boulder);
        }
    }

    let side = width as f64 * SPACING;
    let domain = Domain::open([0.0; 3], [side, side, side + SPACING]).with_periodic([true, true, false]);
    let mut grains = Particles::new(context, domain)?;
    for (k, sphere) in spheres.iter().enumerate().skip(context.rank()).step_by(context.ranks()) {
        let id = k as u64 + 1;
        let mut random = Random::new(1, id, 0);
        let is_frozen = k < bed;
        let jitter = Vec3::from([(); 3].map(|()| 0.02 * (random.uniform() - 0.5)));
        let flow = Vec3::new(0.3 * (sphere.centre[2] - 0.5), 0.0, 0.0);
        let grain = Grain {
            x: sphere.centre.cast(),
            v: if is_frozen { Vec3::ZERO } else { (flow + jitter).cast() },
            angular_velocity: Vec3::ZERO,
            diameter: R::of(sphere.diameter),
            mass: R::of(PI / 6.0 * sphere.diameter * sphere.diameter * sphere.diameter),
            kind: if is_frozen { FROZEN } else { 1 },
        };
        grains.push_with_id(id, grain)?;
    }
    Ok(grains)
}
