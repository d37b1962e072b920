//! The weights of the points around a particle, along one axis.

use crate::error::{Result, error};
use corpuscle_macros::{Aggregate, helper};

/// An interpolation kernel between particles and a grid. A scheme of order `p` conserves the moments below `p`.
/// The wider B-splines have order 2 in that sense, and are smoother the more points they have.
///
/// Each needs a least [`halo`](crate::Mesh::halo).
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Grid, Mesh, Particles, Scheme, Vec2};
///
/// #[derive(Aggregate)]
/// struct Ion { #[position] x: Vec2, charge: f64 }
/// #[derive(Aggregate)]
/// struct Node { charge: f64 }
///
/// let context = Config::new().local()?;
/// let domain = Domain::periodic([0.0; 2], [4.0, 1.0]);
/// let mut ions = Particles::new(&context, domain)?;
/// ions.push(Ion { x: Vec2::new(1.25, 0.0), charge: 32.0 })?;
/// let mut grid = Grid::new(&context, Mesh::new(domain, [4, 1]).halo(2))?;
/// for (scheme, charges) in [
///     (Scheme::Nearest, [0.0, 32.0, 0.0, 0.0]),
///     (Scheme::CloudInCell, [0.0, 24.0, 8.0, 0.0]),
///     (Scheme::TriangularCloud, [1.0, 22.0, 9.0, 0.0]),
///     (Scheme::M4Prime, [-2.25, 27.75, 7.25, -0.75]),
/// ] {
///     grid.deposit(scheme, &mut ions, Ion::CHARGE, Node::CHARGE)?;
///     assert_eq!(grid.to_vec(Node::CHARGE)?, charges);
/// }
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheme {
    /// The nearest point: order 1, with a halo of 1. Its gradient is zero.
    Nearest,
    /// Cloud in cell, over two points along each axis: order 2, with a halo of 1.
    CloudInCell,
    /// Triangular-shaped cloud, which is the quadratic B-spline, over three points: order 2 with a continuous gradient, and
    /// a halo of 2.
    TriangularCloud,
    /// Monaghan's M'4, over four points: order 3, exact at the points, with a halo of 2.
    M4Prime,
    /// The cubic B-spline, over four points, with a halo of 2.
    BSpline4,
    /// The B-spline over five points, with a halo of 3.
    BSpline5,
    /// The B-spline over six points, with a halo of 3.
    BSpline6,
    /// The B-spline over seven points, with a halo of 4.
    BSpline7,
}

/// A scheme's points along one axis.
#[derive(Aggregate)]
pub(super) struct AxisWeights<const POINTS: usize> {
    pub weights: [f64; POINTS],
    /// The derivatives of the weights by the particle's position, in units of the spacing.
    pub slopes: [f64; POINTS],
}

impl Scheme {
    const B_SPLINES: [Self; 7] = [
        Self::Nearest,
        Self::CloudInCell,
        Self::TriangularCloud,
        Self::BSpline4,
        Self::BSpline5,
        Self::BSpline6,
        Self::BSpline7,
    ];

    /// The B-spline over so many points along each axis, which mesh Ewald methods call its order.
    ///
    /// # Errors
    /// It fails unless that is 1 to 7.
    pub fn b_spline(points: usize) -> Result<Self> {
        let found = Self::B_SPLINES.into_iter().find(|scheme| scheme.points() == points);
        found.ok_or_else(|| error!(Input, "a B-spline has 1 to 7 points, not {points}"))
    }

    /// The points along each axis.
    pub(super) const fn points(self) -> usize {
        match self {
            Self::Nearest => 1,
            Self::CloudInCell => 2,
            Self::TriangularCloud => 3,
            Self::M4Prime | Self::BSpline4 => 4,
            Self::BSpline5 => 5,
            Self::BSpline6 => 6,
            Self::BSpline7 => 7,
        }
    }

    /// The narrowest [`halo`](crate::Mesh::halo) that it works with.
    pub fn halo(self) -> usize {
        self.points().div_ceil(2)
    }
}

/// Evaluates `$body` with the const `$points` set to those of a scheme. So each width gets a kernel of its own, whose
/// loops are unrolled. A GPU compiles only those that are launched.
macro_rules! with_points {
    ($scheme:expr, |$points:ident| $body:expr) => {
        with_points!($scheme, $points, $body, 1 2 3 4 5 6 7)
    };
    ($scheme:expr, $points:ident, $body:expr, $($count:literal)*) => {
        match $scheme.points() {
            $($count => {
                const $points: usize = $count;
                $body
            })*
            _ => unreachable!("no scheme has more points"),
        }
    };
}

pub(super) use with_points;

/// The weights of a scheme with so many points. As a particle crosses the interval in which it has these points, `t`
/// goes from 0 to 1.
#[helper]
pub(super) fn axis_weights<const POINTS: usize>(scheme: Scheme, t: f64) -> AxisWeights<POINTS> {
    let s = 1.0 - t;
    if POINTS == 1 {
        first_of::<POINTS>([1.0, 0.0, 0.0, 0.0], [0.0; 4])
    } else if POINTS == 2 {
        first_of::<POINTS>([s, t, 0.0, 0.0], [-1.0, 1.0, 0.0, 0.0])
    } else if POINTS == 3 {
        first_of::<POINTS>([0.5 * s * s, 0.5 + s * t, 0.5 * t * t, 0.0], [-s, s - t, t, 0.0])
    } else if POINTS == 4 && scheme == Scheme::M4Prime {
        first_of::<POINTS>(
            [-0.5 * t * s * s, 1.0 + t * t * (1.5 * t - 2.5), 1.0 + s * s * (1.5 * s - 2.5), -0.5 * s * t * t],
            [s * (t - 0.5 * s), t * (4.5 * t - 5.0), s * (5.0 - 4.5 * s), t * (0.5 * t - s)],
        )
    } else {
        wide_b_spline::<POINTS>(t)
    }
}

#[helper]
fn first_of<const POINTS: usize>(weights: [f64; 4], slopes: [f64; 4]) -> AxisWeights<POINTS> {
    AxisWeights { weights: std::array::from_fn(|k| weights[k % 4]), slopes: std::array::from_fn(|k| slopes[k % 4]) }
}

/// De Boor's recurrence makes each spline of the one with a point fewer, whose differences are its slopes.
#[helper]
fn wide_b_spline<const POINTS: usize>(t: f64) -> AxisWeights<POINTS> {
    let mut weights = [0.0; POINTS];
    let mut slopes = [0.0; POINTS];
    weights[0] = 1.0;
    #[unroll]
    for degree in 1..POINTS {
        let per_degree = (degree as f64).recip();
        let mut below = 0.0;
        #[unroll]
        for point in 0..degree + 1 {
            let narrower = weights[point];
            let falling = (t + (degree - point) as f64) * below;
            let rising = ((point + 1) as f64 - t) * narrower;
            weights[point] = (falling + rising) * per_degree;
            slopes[point] = below - narrower;
            below = narrower;
        }
    }
    AxisWeights { weights, slopes }
}
