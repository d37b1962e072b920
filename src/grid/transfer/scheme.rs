//! The weights of the points around a particle, along one axis.

use corpuscle_macros::{Aggregate, helper};

/// The most points that a scheme has along an axis.
const MOST_POINTS: usize = 4;

/// An interpolation kernel between particles and a grid. A scheme of order `p` conserves the moments below `p`.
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
    /// Triangular-shaped cloud, over three points: order 2 with a continuous gradient, and a halo of 2.
    TriangularCloud,
    /// Monaghan's M'4, over four points: order 3, exact at the points, with a halo of 2.
    M4Prime,
}

/// A scheme's points along one axis. Those that it does not use have zeros.
#[derive(Aggregate)]
pub(super) struct AxisWeights {
    pub weights: [f64; MOST_POINTS],
    /// The derivatives of the weights by the particle's position, in units of the spacing.
    pub slopes: [f64; MOST_POINTS],
}

impl Scheme {
    /// The points along each axis. Each scheme has one more than the one before it.
    pub(super) const fn points(self) -> usize {
        self as usize + 1
    }

    /// The narrowest halo that has the points around any particle of a rank's region.
    pub(super) fn halo(self) -> usize {
        self.points().div_ceil(2)
    }
}

/// Evaluates `$body` with the const `$points` set to those of a scheme. So each scheme gets a kernel of its own, whose
/// loops are unrolled. A GPU compiles only those that are launched.
macro_rules! with_points {
    ($scheme:expr, |$points:ident| $body:expr) => {
        with_points!($scheme, $points, $body, Nearest CloudInCell TriangularCloud M4Prime)
    };
    ($scheme:expr, $points:ident, $body:expr, $($variant:ident)*) => {
        match $scheme {$(
            Scheme::$variant => {
                const $points: usize = Scheme::$variant.points();
                $body
            }
        )*}
    };
}

pub(super) use with_points;

/// The weights of the scheme with so many points. As a particle crosses the interval in which it has these points, `t`
/// goes from 0 to 1.
#[helper]
pub(super) fn axis_weights<const POINTS: usize>(t: f64) -> AxisWeights {
    let s = 1.0 - t;
    if POINTS == 1 {
        AxisWeights { weights: [1.0, 0.0, 0.0, 0.0], slopes: [0.0; MOST_POINTS] }
    } else if POINTS == 2 {
        AxisWeights { weights: [s, t, 0.0, 0.0], slopes: [-1.0, 1.0, 0.0, 0.0] }
    } else if POINTS == 3 {
        AxisWeights { weights: [0.5 * s * s, 0.5 + s * t, 0.5 * t * t, 0.0], slopes: [-s, s - t, t, 0.0] }
    } else {
        AxisWeights {
            weights: [-0.5 * t * s * s, 1.0 + t * t * (1.5 * t - 2.5), 1.0 + s * s * (1.5 * s - 2.5), -0.5 * s * t * t],
            slopes: [s * (t - 0.5 * s), t * (4.5 * t - 5.0), s * (5.0 - 4.5 * s), t * (0.5 * t - s)],
        }
    }
}
