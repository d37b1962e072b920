//! The discrete operator, as a network of conductances.
//!
//! A point has a *link* to the one before it along each axis, and a *sink* for the faces next to it that have fixed values.
//! Whatever the halo has beyond a face then does not count: an open axis has no link there, and a mirror no difference.

use corpuscle::boundary::Face;
use corpuscle::{Aggregate, Mesh, Real, Stencil, helper};

/// Which faces have fixed values, by axis, with the low one first.
pub(super) type FixedFaces<const D: usize> = [[bool; 2]; D];

pub(super) fn faces_of(axis: usize) -> [Face; 2] {
    [Face::Low(axis), Face::High(axis)]
}

/// Whether the cells of an axis fill it. Otherwise its faces lie a whole spacing from its last points.
pub(super) fn is_centred<const D: usize>(mesh: &Mesh<D>, axis: usize) -> bool {
    mesh.spacing()[axis] * (mesh.shape()[axis] as f64 + 0.5) > mesh.domain().edges()[axis][axis]
}

/// What turns the coefficients of one mesh into conductances.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Network<const D: usize> {
    pub last: [i64; D],
    pub is_periodic: [bool; D],
    /// For a coefficient of 1: a link along each axis, and the sink into each face in units of that.
    pub links: [f64; D],
    pub sinks: [[f64; 2]; D],
}

#[derive(Aggregate)]
pub(super) struct Conductances<const D: usize> {
    pub links: [f64; D],
    pub sink: f64,
    /// The sum of the sink and the links on both sides.
    pub diagonal: f64,
    /// The largest of the neighbours' coefficients over the point's own.
    pub jump: f64,
}

impl<const D: usize> Network<D> {
    pub fn new(mesh: &Mesh<D>, fixed: FixedFaces<D>, scale: f64) -> Self {
        let sink = |axis: usize, is_fixed: bool| f64::from(is_fixed) * if is_centred(mesh, axis) { 2.0 } else { 1.0 };
        Self {
            last: mesh.shape().map(|len| len as i64 - 1),
            is_periodic: mesh.domain().periodic_axes(),
            links: mesh.spacing().0.map(|spacing| scale / (spacing * spacing)),
            sinks: std::array::from_fn(|axis| fixed[axis].map(|is_fixed| sink(axis, is_fixed))),
        }
    }
}

#[helper]
impl<const D: usize> Network<D> {
    /// Whether a point is next to a face. Side 0 is the low one.
    pub fn touches(&self, index: [i64; D], axis: usize, side: usize) -> bool {
        !self.is_periodic[axis] && index[axis] == if side == 0 { 0 } else { self.last[axis] }
    }

    /// A coefficient holds throughout its point's cell, so a link has the harmonic mean of two.
    pub fn conductances<R: Real>(&self, coefficient: Stencil<R, D>) -> Conductances<D> {
        let own = coefficient.get([0; D]).to_f64();
        let mut found = Conductances { links: [0.0; D], sink: 0.0, diagonal: 0.0, jump: 0.0 };
        for axis in 0..D {
            for side in 0..2 {
                if self.touches(coefficient.point().index, axis, side) {
                    found.sink += own * self.links[axis] * self.sinks[axis][side];
                } else if self.last[axis] > 0 {
                    let other = coefficient.along(axis, 2 * side as i64 - 1).to_f64();
                    let link = self.links[axis] * 2.0 / (own.recip() + other.recip());
                    found.jump = found.jump.max(other / own);
                    found.links[axis] = if side == 0 { link } else { found.links[axis] };
                    found.diagonal += link;
                }
            }
        }
        found.diagonal += found.sink;
        found
    }
}

/// A point's value and its links, as a stencil reads them.
#[helper]
pub(super) trait Conducts<R: Real, const D: usize>: Aggregate {
    fn value(&self) -> R;

    fn link(&self, axis: usize) -> R;
}

#[helper]
impl<R: Real, L: Real, const D: usize> Conducts<R, D> for (R, [L; D]) {
    fn value(&self) -> R {
        self.0
    }

    fn link(&self, axis: usize) -> R {
        R::of(self.1[axis].to_f64())
    }
}

/// The operator at a point. As a sum of differences, it stays exact for a constant whatever the links are rounded to.
#[helper]
pub(super) fn outflow<T, R: Real, const D: usize>(around: Stencil<T, D>, sink: R) -> R
where
    T: Conducts<R, D> + corpuscle::support::Viewable<Item = T>,
{
    let own = around.get([0; D]);
    let mut sum = sink * own.value();
    for axis in 0..D {
        let next = around.along(axis, 1);
        sum += own.link(axis) * (own.value() - around.along(axis, -1).value());
        sum += next.link(axis) * (own.value() - next.value());
    }
    sum
}
