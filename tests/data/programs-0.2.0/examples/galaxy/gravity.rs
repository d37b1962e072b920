//! Softened gravity by a tree, whose nodes have moments up to the quadrupole. The constant of gravity is 1.

use corpuscle::far_field::{FarField, Node, Tree};
use corpuscle::numerics::Mat3;
use corpuscle::{Aggregate, Particles, Real, Reduce, Result, Vec3, helper, kernel};

const SOFTENING: f64 = 0.01;

/// Its position and velocity are in the precision `R`, and its gravity in `F`.
#[derive(Aggregate)]
pub struct Star<R: Real, F: Real> {
    #[position]
    pub x: Vec3<R>,
    pub v: Vec3<R>,
    pub mass: F,
    pub acceleration: Vec3<F>,
    pub potential: F,
    /// The distance to the last of its nearest.
    pub radius: R,
}

#[derive(Aggregate, Clone, Copy)]
pub struct Moments<R: Real, F: Real> {
    mass: F,
    center: Vec3<R>,
    /// The sum of each mass times the outer square of its offset from the centre.
    spread: Mat3<F>,
}

#[helper]
impl<R: Real, F: Real> Reduce for Moments<R, F> {
    fn identity() -> Self {
        Self { mass: F::ZERO, center: Vec3::<R>::ZERO, spread: Mat3::<F>::ZERO }
    }

    /// It follows the theorem of parallel axes.
    fn combine(self, other: Self) -> Self {
        let mass = self.mass + other.mass;
        let share = if mass == F::ZERO { F::of(0.5) } else { other.mass / mass };
        let offset = other.center - self.center;
        let between = Mat3::<F>::outer(offset.cast::<F>(), offset.cast::<F>()) * (self.mass * share);
        Self {
            mass,
            center: self.center + offset * R::of(share.to_f64()),
            spread: self.spread + other.spread + between,
        }
    }
}

#[kernel]
fn weigh<R: Real, F: Real>(star: &Star<R, F>) -> Moments<R, F> {
    Moments { mass: star.mass, center: star.x, spread: Mat3::<F>::ZERO }
}

/// Barnes's rule: a node whose mass lies to one side is opened from that much further away.
#[kernel]
fn open<R: Real, F: Real>(node: &mut Node<Moments<R, F>, R>, theta: R) {
    let sides = node.bounds.high - node.bounds.low;
    let lopsidedness = (node.moments.center - node.center).norm();
    node.center = node.moments.center;
    node.opening_radius = sides[0].max(sides[1]).max(sides[2]) / theta + lopsidedness;
}

#[helper]
fn inverse_distance<F: Real>(r: Vec3<F>) -> F {
    (r.norm_squared() + F::of(SOFTENING * SOFTENING)).sqrt().recip()
}

/// Returns the acceleration and the potential.
#[kernel(pair)]
fn pull_of_star<R: Real, F: Real>(r: Vec3<F>, (_, other): (&Star<R, F>, &Star<R, F>)) -> (Vec3<F>, F) {
    let inverse = inverse_distance(r);
    let potential = -other.mass * inverse;
    (r * (potential * inverse * inverse), potential)
}

#[kernel(pair)]
fn pull_of_node<R: Real, F: Real>(r: Vec3<F>, (_, node): (&Star<R, F>, &Moments<R, F>)) -> (Vec3<F>, F) {
    let inverse = inverse_distance(r);
    let inverse_square = inverse * inverse;
    let spread_along_r = node.spread * r * inverse_square;
    let radial = spread_along_r.dot(r) * inverse_square;
    let trace = node.spread.trace() * inverse_square;
    let inward = node.mass + F::of(7.5) * radial - F::of(1.5) * trace;
    let acceleration = (spread_along_r * F::of(3.0) - r * inward) * (inverse * inverse_square);
    (acceleration, -(node.mass + F::of(1.5) * radial - F::of(0.5) * trace) * inverse)
}

pub struct Gravity<R: Real, F: Real> {
    tree: Tree<Moments<R, F>, R>,
    theta: R,
}

impl<R: Real, F: Real> Gravity<R, F> {
    pub fn new(theta: f64) -> Self {
        Self { tree: Tree::new(), theta: R::of(theta) }
    }

    /// Sets each star's acceleration and potential.
    pub fn evaluate(&mut self, stars: &mut Particles<Star<R, F>>) -> Result<()> {
        let kernels = FarField {
            moments: weigh::<R, F>(),
            opening: open::<R, F>(self.theta),
            particle: pull_of_star::<R, F>().mixed(),
            node: pull_of_node::<R, F>().mixed(),
        };
        stars.sum_far_field(&mut self.tree, kernels, (Star::<R, F>::ACCELERATION, Star::<R, F>::POTENTIAL))
    }
}
