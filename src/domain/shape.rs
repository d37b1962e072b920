//! The parts of space that a lattice can fill.

use crate::math::VecN;

/// A part of space that [`Particles::fill`](crate::Particles::fill) puts particles in.
///
/// A shape includes its surface, and a lattice point within a millionth of the spacing of that counts as inside. Only
/// the part within the box is filled. For any other form, fill a shape that encloses it, with a kernel that returns
/// whether to keep each particle.
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Lattice, Particles, Shape, Vec2, kernel};
///
/// #[derive(Aggregate)]
/// struct Disc { #[position] x: Vec2, mass: f64 }
///
/// #[kernel]
/// fn set_up(disc: &mut Disc) {
///     disc.mass = 1.0;
/// }
///
/// let context = Config::new().local()?;
/// let count = |shape: Shape<2>| {
///     let mut discs = Particles::<Disc>::new(&context, Domain::open([-2.0; 2], [2.0; 2]))?;
///     discs.fill(Lattice::simple(1.0), shape, set_up())
/// };
/// assert_eq!(count(Shape::everywhere())?, 5 * 5);
/// assert_eq!(count(Shape::cuboid([0.0, 0.0], [2.0, 1.0]))?, 3 * 2);
/// // The centre and its four nearest neighbours, and then those without the centre.
/// assert_eq!(count(Shape::sphere([0.0, 0.0], 1.0))?, 5);
/// assert_eq!(count(Shape::shell([0.0, 0.0], 0.5, 1.0))?, 4);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape<const D: usize = 3> {
    // Every shape is the intersection of a cuboid and a spherical shell, so one test serves for all.
    /// The low and the high corner of the cuboid.
    pub(super) bounds: [VecN<f64, D>; 2],
    pub(super) center: VecN<f64, D>,
    /// The inner and the outer radius of the shell.
    pub(super) radii: [f64; 2],
}

impl<const D: usize> Shape<D> {
    /// Returns all of space, which fills the whole box.
    pub fn everywhere() -> Self {
        Self::cuboid([f64::NEG_INFINITY; D], [f64::INFINITY; D])
    }

    /// Returns the axis-aligned box between two corners.
    pub fn cuboid(low: impl Into<VecN<f64, D>>, high: impl Into<VecN<f64, D>>) -> Self {
        Self { bounds: [low.into(), high.into()], center: VecN::ZERO, radii: [0.0, f64::INFINITY] }
    }

    /// Returns the points within `radius` of `center`: a ball, or a disc in two dimensions.
    pub fn sphere(center: impl Into<VecN<f64, D>>, radius: f64) -> Self {
        Self::shell(center, 0.0, radius)
    }

    /// Returns the points whose distance from `center` is between the radii `inner` and `outer`.
    pub fn shell(center: impl Into<VecN<f64, D>>, inner: f64, outer: f64) -> Self {
        let center = center.into();
        Self { bounds: [center - VecN::splat(outer), center + VecN::splat(outer)], center, radii: [inner, outer] }
    }

    /// False if the shape is inside out, or has a corner or a radius that is not a number.
    pub(super) fn is_ordered(&self) -> bool {
        let [low, high] = self.bounds;
        let [inner, outer] = self.radii;
        (0..D).all(|axis| low[axis] <= high[axis]) && inner <= outer
    }
}
