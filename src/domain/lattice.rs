//! Regular arrangements of points.

use crate::math::VecN;

/// Points that repeat with the same spacing along each axis, for [`Particles::fill`](crate::Particles::fill).
///
/// One of the points is at the origin of the coordinates, wherever the box is, unless [`through`](Self::through) moves
/// the lattice. The upper face of a periodic axis gets no points, since it is the lower face again.
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Lattice, Particles, Shape, Vec3, kernel};
///
/// #[derive(Aggregate)]
/// struct Atom { #[position] x: Vec3, mass: f64 }
///
/// #[kernel]
/// fn set_up(atom: &mut Atom) {
///     atom.mass = 1.0;
/// }
///
/// let context = Config::new().local()?;
/// let count = |lattice: Lattice| {
///     let mut atoms = Particles::<Atom>::new(&context, Domain::periodic([0.0; 3], [2.0; 3]))?;
///     atoms.fill(lattice, Shape::everywhere(), set_up())
/// };
/// // The box has eight cells of side 1.
/// assert_eq!(count(Lattice::simple(1.0))?, 8);
/// assert_eq!(count(Lattice::body_centered(1.0))?, 16);
/// assert_eq!(count(Lattice::face_centered(1.0))?, 32);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lattice<const D: usize = 3> {
    pub(super) origin: VecN<f64, D>,
    pub(super) spacing: f64,
    /// The points of one cell, in units of the spacing. Components beyond `D` are ignored.
    pub(super) basis: &'static [[f64; 3]],
}

impl<const D: usize> Lattice<D> {
    /// Returns the lattice with a point at every multiple of `spacing`.
    pub fn simple(spacing: f64) -> Self {
        Self { origin: VecN::ZERO, spacing, basis: &[[0.0; 3]] }
    }

    /// Returns the lattice with two points in each cell of side `spacing`: its corner and its centre.
    pub fn body_centered(spacing: f64) -> Self {
        Self { basis: &[[0.0; 3], [0.5; 3]], ..Self::simple(spacing) }
    }

    /// Returns the same lattice, moved so that it has a point at `origin`.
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
    /// let mut discs = Particles::<Disc>::new(&Config::new().local()?, Domain::open([0.0; 2], [1.0; 2]))?;
    /// // The centre of the square, in place of its four corners.
    /// let centred = Lattice::simple(1.0).through([0.5, 0.5]);
    /// assert_eq!(discs.fill(centred, Shape::everywhere(), set_up())?, 1);
    /// assert_eq!(discs.get(0)?.x, Vec2::new(0.5, 0.5));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    #[must_use]
    pub fn through(self, origin: impl Into<VecN<f64, D>>) -> Self {
        Self { origin: origin.into(), ..self }
    }
}

impl Lattice {
    /// Returns the lattice with four points in each cube of side `spacing`: a corner, and the centres of the three
    /// faces that meet there.
    #[doc(alias = "fcc")]
    pub fn face_centered(spacing: f64) -> Self {
        Self { basis: &[[0.0; 3], [0.5, 0.5, 0.0], [0.5, 0.0, 0.5], [0.0, 0.5, 0.5]], ..Self::simple(spacing) }
    }
}
