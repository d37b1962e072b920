//! Fixed distances within small clusters of particles, by SHAKE and RATTLE.
//!
//! Both give each pair an impulse along its own direction, and find the strengths of all by Newton's method. A cluster is one
//! tuple, so it may lie across ranks.

use super::{bad_input, no_solution};
use corpuscle::numerics::MatN;
use corpuscle::support::HasProperty;
use corpuscle::{Aggregate, Max, Min, Particle, Particles, Property, Real, Result, Tuples, VecN, helper, kernel};

const MOST_ROUNDS: u32 = 50;
/// The pairs of members, in the order of `number_of_pair`.
const PAIRS: [[usize; 2]; 6] = [[0, 1], [0, 2], [1, 2], [0, 3], [1, 3], [2, 3]];
const NO_ID: u64 = u64::MAX;

/// The distances that are fixed among the 2 to 4 members of a tuple. [`Constraints`] has an example.
#[derive(Aggregate, Clone, Copy, Debug, Default, PartialEq)]
pub struct Cluster {
    /// It is 0 for a pair that is free.
    lengths: [f64; 6],
}

#[helper]
fn number_of_pair(first: usize, second: usize) -> usize {
    second * (second - 1) / 2 + first
}

#[helper]
impl Cluster {
    /// Also fixes the distance between two members, which count from 0.
    ///
    /// # Panics
    /// It panics unless they are two different ones below 4.
    #[must_use]
    pub fn with(mut self, a: usize, b: usize, length: f64) -> Self {
        assert!(a != b && a.max(b) < 4, "a cluster has no pair of the members {a} and {b}");
        self.lengths[number_of_pair(a.min(b), a.max(b))] = length;
        self
    }
}

/// What the impulses of one cluster add up to.
#[derive(Aggregate)]
struct Impulses<const D: usize, const N: usize> {
    /// The change of each member's velocity.
    changes: [VecN<f64, D>; N],
    virial: MatN<f64, D, D>,
    have_converged: bool,
}

/// How the velocity of `a` relative to `b` answers to an impulse that pushes `c` one way and `d` the other.
#[helper]
fn response<const N: usize>([a, b]: [usize; 2], [c, d]: [usize; 2], inverse_masses: [f64; N]) -> f64 {
    let of_a = if a == c {
        inverse_masses[a]
    } else if a == d {
        -inverse_masses[a]
    } else {
        0.0
    };
    let of_b = if b == c {
        inverse_masses[b]
    } else if b == d {
        -inverse_masses[b]
    } else {
        0.0
    };
    of_a - of_b
}

/// With a time step, it is the lengths after that step that must be right. Without one, they must not be changing, which
/// takes a single round. The `N` members have `M` pairs.
#[helper]
fn find_impulses<const D: usize, const N: usize, const M: usize>(
    r: [VecN<f64, D>; N],
    cluster: &Cluster,
    velocities: [VecN<f64, D>; N],
    inverse_masses: [f64; N],
    dt: Option<f64>,
    tolerance: f64,
) -> Impulses<D, N> {
    let along: [VecN<f64, D>; M] = std::array::from_fn(|k| r[PAIRS[k][0]] - r[PAIRS[k][1]]);
    let mut impulses =
        Impulses { changes: [VecN::<f64, D>::ZERO; N], virial: MatN::<f64, D, D>::ZERO, have_converged: false };
    let mut strengths = VecN::<f64, M>::ZERO;
    #[unroll(1)]
    for round in 0..MOST_ROUNDS {
        let mut excesses = VecN::<f64, M>::ZERO;
        let mut slopes = MatN::<f64, M, M>::IDENTITY;
        impulses.have_converged = true;
        #[unroll]
        for k in 0..M {
            let [a, b] = PAIRS[k];
            let square = cluster.lengths[k] * cluster.lengths[k];
            let closing = (velocities[a] - velocities[b]) + (impulses.changes[a] - impulses.changes[b]);
            // What is amiss, its gradient by the velocity, and whether that will do.
            let (excess, gradient, will_do) = match dt {
                Some(dt) => {
                    let next = along[k] + closing * dt;
                    let excess = next.norm_squared() - square;
                    (excess, next * (2.0 * dt), excess.abs() <= 2.0 * tolerance * square)
                }
                None => (closing.dot(along[k]), along[k], round > 0),
            };
            if square != 0.0 {
                impulses.have_converged &= will_do;
                excesses[k] = excess;
                #[unroll]
                for l in 0..M {
                    let is_fixed = cluster.lengths[l] != 0.0;
                    let slope = gradient.dot(along[l]) * response(PAIRS[k], PAIRS[l], inverse_masses);
                    slopes[k][l] = if is_fixed { slope } else { 0.0 };
                }
            }
        }
        if impulses.have_converged {
            break;
        }
        let factors = slopes.lu();
        if factors.is_singular() {
            break;
        }
        let corrections = factors.solve(excesses);
        strengths -= corrections;
        #[unroll]
        for k in 0..M {
            let [a, b] = PAIRS[k];
            impulses.changes[a] -= along[k] * (corrections[k] * inverse_masses[a]);
            impulses.changes[b] += along[k] * (corrections[k] * inverse_masses[b]);
        }
    }
    for k in 0..M {
        impulses.virial += MatN::<f64, D, D>::outer(along[k], along[k] * strengths[k]);
    }
    impulses
}

/// Returns the changes of the velocities, the virial, and the first id of a cluster that has failed and is left as it is.
#[kernel(tuple)]
fn constrain<R: Real, const D: usize, const N: usize>(
    r: [VecN<f64, D>; N],
    cluster: &Cluster,
    #[near] members: [(VecN<R, D>, R); N],
    #[id] ids: [u64; N],
    dt: Option<f64>,
    tolerance: f64,
) -> ([VecN<R, D>; N], (MatN<f64, D, D>, Min<u64>)) {
    let velocities = members.map(|member| member.0.cast::<f64>());
    let inverse_masses = members.map(|member| member.1.to_f64().recip());
    let impulses = if N == 2 {
        find_impulses::<D, N, 1>(r, cluster, velocities, inverse_masses, dt, tolerance)
    } else if N == 3 {
        find_impulses::<D, N, 3>(r, cluster, velocities, inverse_masses, dt, tolerance)
    } else {
        find_impulses::<D, N, 6>(r, cluster, velocities, inverse_masses, dt, tolerance)
    };
    let has_masses = (0..N).all(|k| members[k].1 > R::ZERO);
    let has_only_members = (number_of_pair(0, N)..6).all(|pair| cluster.lengths[pair] == 0.0);
    if !(impulses.have_converged && has_masses && has_only_members) {
        return ([VecN::<R, D>::ZERO; N], (MatN::<f64, D, D>::ZERO, Min(ids[0])));
    }
    (impulses.changes.map(|change| change.cast::<R>()), (impulses.virial, Min(NO_ID)))
}

#[kernel(tuple)]
fn strain<const D: usize, const N: usize>(r: [VecN<f64, D>; N], cluster: &Cluster) -> Max<f64> {
    let mut largest = 0.0_f64;
    for b in 1..N {
        for a in 0..b {
            let length = cluster.lengths[number_of_pair(a, b)];
            if length != 0.0 {
                largest = largest.max(((r[a] - r[b]).norm() / length - 1.0).abs());
            }
        }
    }
    Max(largest)
}

/// Holds the distances within [`Cluster`]s fixed, by changing the velocities of their members.
///
/// No particle may be in two clusters. In a leapfrog step, call [`shake`](Self::shake) between the kick and the drift. In
/// velocity Verlet, also call [`rattle`](Self::rattle) after the second kick.
///
/// ```
/// use corpuscle::solvers::{Cluster, Constraints};
/// use corpuscle::{Aggregate, Config, Domain, Particles, Tuples, Vec2, kernel};
///
/// #[derive(Aggregate)]
/// struct Ball { #[position] x: Vec2, v: Vec2, mass: f64 }
///
/// #[kernel]
/// fn drift(ball: &mut Ball, dt: f64) { ball.x += ball.v * dt; }
///
/// let context = Config::new().local()?;
/// let mut balls = Particles::new(&context, Domain::periodic([0.0; 2], [9.0; 2]))?;
/// balls.push_with_id(1, Ball { x: Vec2::new(1.0, 1.0), v: Vec2::new(0.0, 1.0), mass: 1.0 })?;
/// balls.push_with_id(2, Ball { x: Vec2::new(3.0, 1.0), v: Vec2::new(0.5, 0.0), mass: 2.0 })?;
/// let mut rods = Tuples::new(&context);
/// rods.push([1, 2], Cluster::default().with(0, 1, 2.0))?;
///
/// let constraints = Constraints::new();
/// for _ in 0..10 {
///     constraints.shake(&mut balls, &mut rods, (Ball::V, Ball::MASS), 0.1)?;
///     balls.for_each(drift(0.1))?;
/// }
/// assert!(constraints.max_error(&mut balls, &mut rods)? < 2e-10);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Constraints {
    tolerance: f64,
}

impl Default for Constraints {
    fn default() -> Self {
        Self::new()
    }
}

impl Constraints {
    /// With a tolerance of 1e-10.
    pub fn new() -> Self {
        Self { tolerance: 1e-10 }
    }

    /// Sets the relative error of a length that is good enough.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance }
    }

    /// Changes the velocities so that all lengths will be right after a drift of `dt`.
    ///
    /// It returns the sum of the outer products of each position and its impulse. Divided by the time of the kick before,
    /// that is the virial of the constraints.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Particles::sum_tuples`]. It also fails if a particle is in two clusters. If a cluster's lengths cannot be
    /// met, the error is of the kind `Convergence` and names its first member, and only that cluster is left as it was.
    pub fn shake<A, R: Real, const D: usize, const N: usize, const V: usize, const M: usize>(
        &self,
        particles: &mut Particles<A>,
        clusters: &mut Tuples<Cluster, N>,
        velocity_and_mass: (Property<A, V>, Property<A, M>),
        dt: f64,
    ) -> Result<MatN<f64, D, D>>
    where
        A: Particle<Position = VecN<R, D>> + HasProperty<V, Value = VecN<R, D>> + HasProperty<M, Value = R>,
    {
        if dt == 0.0 || !dt.is_finite() {
            return bad_input(format!("the time step is {dt}: it must be finite and not 0"));
        }
        self.apply(particles, clusters, velocity_and_mass, Some(dt))
    }

    /// Takes out of the velocities all that would change a length. It returns what [`shake`](Self::shake) does.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `shake`.
    pub fn rattle<A, R: Real, const D: usize, const N: usize, const V: usize, const M: usize>(
        &self,
        particles: &mut Particles<A>,
        clusters: &mut Tuples<Cluster, N>,
        velocity_and_mass: (Property<A, V>, Property<A, M>),
    ) -> Result<MatN<f64, D, D>>
    where
        A: Particle<Position = VecN<R, D>> + HasProperty<V, Value = VecN<R, D>> + HasProperty<M, Value = R>,
    {
        self.apply(particles, clusters, velocity_and_mass, None)
    }

    /// The largest relative error of any fixed length.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Particles::sum_tuples`].
    pub fn max_error<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize, const N: usize>(
        &self,
        particles: &mut Particles<A>,
        clusters: &mut Tuples<Cluster, N>,
    ) -> Result<f64> {
        let Max(largest) = particles.reduce_tuples(clusters, strain::<D, N>())?;
        // The largest of none is minus infinity.
        Ok(if largest < 0.0 { 0.0 } else { largest })
    }

    fn apply<A, R: Real, const D: usize, const N: usize, const V: usize, const M: usize>(
        &self,
        particles: &mut Particles<A>,
        clusters: &mut Tuples<Cluster, N>,
        (velocity, mass): (Property<A, V>, Property<A, M>),
        dt: Option<f64>,
    ) -> Result<MatN<f64, D, D>>
    where
        A: Particle<Position = VecN<R, D>> + HasProperty<V, Value = VecN<R, D>> + HasProperty<M, Value = R>,
    {
        let tolerance = self.tolerance;
        if !(1e-15..1.0).contains(&tolerance) {
            return bad_input(format!("the tolerance is {tolerance}: it must be from 1e-15 on, and below 1"));
        }
        if let Some(id) = particles.shared_member(clusters)? {
            return bad_input(format!("particle {id} is in two clusters: join them into one of up to 4"));
        }
        let kernel = constrain::<R, D, N>(dt, tolerance).reading((velocity, mass));
        let (virial, Min(failed)) = particles.accumulate_tuples(clusters, kernel, velocity)?;
        if failed != NO_ID {
            return no_solution(format!(
                "the constraints of the cluster of particle {failed} cannot be met: the time step may be too long, a mass may \
                 not be positive, or the lengths may not suit its {N} members"
            ));
        }
        Ok(virial)
    }
}
