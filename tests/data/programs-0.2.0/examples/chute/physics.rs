//! The contact between two spheres, and their motion. It is LAMMPS's `gran/hooke/history` with `nve/sphere`.

use corpuscle::{Aggregate, Max, Real, Vec3, helper, kernel};

pub const DT: f64 = 1e-4;
const NORMAL_STIFFNESS: f64 = 200_000.0;
const TANGENTIAL_STIFFNESS: f64 = NORMAL_STIFFNESS * 2.0 / 7.0;
const NORMAL_DAMPING: f64 = 50.0;
/// Coulomb's coefficient: the largest force along a contact, over the force across it.
const FRICTION: f64 = 0.5;
/// The type of the spheres that make the rough bed.
pub const FROZEN: u32 = 2;

#[derive(Aggregate, Clone, Copy)]
pub struct Grain<R: Real> {
    #[position]
    pub x: Vec3<R>,
    /// Once the run has begun, both velocities are half a step behind the position.
    pub v: Vec3<R>,
    pub angular_velocity: Vec3<R>,
    pub diameter: R,
    pub mass: R,
    pub kind: u32,
}

/// A force, a torque, a virial, and the number of contacts that they come from.
pub type Load<F> = (Vec3<F>, Vec3<F>, F, u32);

/// What a contact does to the first sphere, in the precision `F`. `shear` is how far the spring along it is stretched, and
/// `dt` the time since that was last updated.
#[kernel(pair)]
pub fn contact<R: Real, F: Real>(
    r: Vec3<F>,
    (a, b): (&Grain<R>, &Grain<R>),
    #[pair_data] shear: &mut Vec3<F>,
    dt: F,
) -> Load<F> {
    if a.kind == FROZEN && b.kind == FROZEN {
        return (Vec3::<F>::ZERO, Vec3::<F>::ZERO, F::ZERO, 0);
    }
    let distance = r.norm();
    let normal = r * distance.recip();
    let radius = F::of(0.5 * a.diameter.to_f64());
    let other_radius = F::of(0.5 * b.diameter.to_f64());
    let velocity = (a.v - b.v).cast::<F>();
    let approach = velocity.dot(normal);
    let push = F::of(NORMAL_STIFFNESS) * (radius + other_radius - distance)
        - F::of(NORMAL_DAMPING * reduced_mass(a, b).to_f64()) * approach;

    let spin = a.angular_velocity.cast::<F>() * radius + b.angular_velocity.cast::<F>() * other_radius;
    let sliding = velocity - normal * approach + normal.cross(spin);
    *shear += sliding * dt;
    // The spring turns with the contact.
    *shear -= normal * shear.dot(normal);
    // Beyond Coulomb's limit the contact slips, and the spring stretches no further.
    let longest = F::of(FRICTION / TANGENTIAL_STIFFNESS) * push.abs();
    if shear.norm_squared() > longest * longest {
        *shear *= longest / shear.norm();
    }
    let drag = *shear * F::of(-TANGENTIAL_STIFFNESS);

    let force = normal * push + drag;
    (force, drag.cross(normal) * radius, force.dot(r), 1)
}

/// A frozen sphere counts as infinitely heavy.
#[helper]
fn reduced_mass<R: Real>(a: &Grain<R>, b: &Grain<R>) -> R {
    match (a.kind, b.kind) {
        (FROZEN, _) => b.mass,
        (_, FROZEN) => a.mass,
        _ => a.mass * b.mass / (a.mass + b.mass),
    }
}

/// What a pass over the spheres needs besides their contacts.
#[derive(Aggregate, Clone, Copy)]
pub struct Pass<R: Real> {
    pub gravity: Vec3<R>,
    /// How far the velocities are behind the positions. That is 0 only at the start.
    pub lag: R,
}

#[helper]
impl<R: Real> Grain<R> {
    fn moment_of_inertia(&self) -> R {
        R::of(0.1) * self.mass * self.diameter * self.diameter
    }

    fn kick<F: Real>(&mut self, load: Load<F>, gravity: Vec3<R>, dt: R) {
        if self.kind != FROZEN {
            self.v += load.0.cast::<R>() * (dt / self.mass) + gravity * dt;
            self.angular_velocity += load.1.cast::<R>() * (dt / self.moment_of_inertia());
        }
    }

    fn leap<F: Real>(&mut self, load: Load<F>, pass: Pass<R>) {
        self.kick(load, pass.gravity, pass.lag + R::of(0.5 * DT));
        if self.kind != FROZEN {
            self.x += self.v * R::of(DT);
        }
    }
}

#[kernel]
pub fn leap<R: Real, F: Real>(grain: &mut Grain<R>, #[sum] load: Load<F>, pass: Pass<R>) {
    grain.leap(load, pass);
}

/// The translational and the rotational energy, twice the virial, twice the contacts, and the height of the highest centre.
pub type Totals = (f64, f64, f64, u64, Max<f64>);

/// Also returns the totals from before the move.
#[kernel]
pub fn measure_and_leap<R: Real, F: Real>(grain: &mut Grain<R>, #[sum] load: Load<F>, pass: Pass<R>) -> Totals {
    let mut now = *grain;
    now.kick(load, pass.gravity, pass.lag);
    grain.leap(load, pass);
    let translational = 0.5 * now.mass.to_f64() * now.v.cast::<f64>().norm_squared();
    let rotational = 0.5 * now.moment_of_inertia().to_f64() * now.angular_velocity.cast::<f64>().norm_squared();
    (translational, rotational, load.2.to_f64(), load.3 as u64, Max(now.x[2].to_f64()))
}
