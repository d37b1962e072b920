//! What a kernel does with a spline.

use crate::math::Real;
use crate::storage::View;
use corpuscle_macros::{Data, helper};

/// The numbers that each interval has in the table.
pub(super) const TERMS: usize = 4;

/// Where the samples of a spline lie, and how many curves share them.
#[derive(Clone, Copy, Data, Debug)]
pub(super) struct Knots<R> {
    pub start: R,
    pub end: R,
    pub inverse_spacing: R,
    pub intervals: u32,
    pub curves: usize,
}

/// A place among the knots.
#[derive(Clone, Copy, Data)]
pub(super) struct Place<R> {
    /// The number of its interval among those of all curves.
    pub cubic: usize,
    /// How far it is through that interval, from 0 to 1.
    pub fraction: R,
}

#[helper]
impl<R: Real> Knots<R> {
    pub fn contains(&self, x: R) -> bool {
        x >= self.start && x <= self.end
    }

    /// The knots must contain `x`.
    pub fn place(&self, curve: usize, x: R) -> Place<R> {
        let spacings = (x - self.start) * self.inverse_spacing;
        // The end belongs to the last interval.
        let interval = (spacings.to_f64() as u32).min(self.intervals - 1);
        let cubic = curve * self.intervals as usize + interval as usize;
        Place { cubic, fraction: spacings - R::of(interval as f64) }
    }

    /// The value and the derivative of an interval's cubic.
    pub fn evaluate(&self, cubic: [R; TERMS], fraction: R) -> (R, R) {
        // Horner's rule, for the value and its derivative side by side.
        let linear = cubic[3].mul_add(fraction, cubic[2]);
        let quadratic = linear.mul_add(fraction, cubic[1]);
        let slope = cubic[3].mul_add(fraction, linear).mul_add(fraction, quadratic);
        (quadratic.mul_add(fraction, cubic[0]), slope * self.inverse_spacing)
    }
}

/// A [`Spline`](super::Spline) on the device, which a kernel takes as `&SplineView`.
///
/// [`Spline::to_kernel`](super::Spline::to_kernel) lends one. Only kernels can read through it.
#[derive(Data)]
pub struct SplineView<R: Real = f64> {
    pub(super) coefficients: View<R>,
    pub(super) knots: Knots<R>,
}

#[helper]
impl<R: Real> SplineView<R> {
    /// Whether `x` is in the range of the spline, ends included.
    pub fn contains(&self, x: R) -> bool {
        self.knots.contains(x)
    }

    /// The place in the range of the spline that is nearest to `x`. NaN stays NaN.
    pub fn clamp(&self, x: R) -> R {
        let below_end = if x > self.knots.end { self.knots.end } else { x };
        if below_end < self.knots.start { self.knots.start } else { below_end }
    }

    /// The value and the derivative at `x`.
    ///
    /// It is a fault if `x` is out of range or NaN, or if the spline has several curves.
    pub fn at(&self, x: R) -> (R, R) {
        assert!(self.knots.curves == 1, "the spline has {} curves: choose one with `curve_at`", self.knots.curves);
        self.curve_at(0, x)
    }

    /// The value and the derivative of one of the curves at `x`.
    ///
    /// It is a fault if `x` is out of range or NaN, or if there is no such curve.
    pub fn curve_at(&self, curve: usize, x: R) -> (R, R) {
        let knots = self.knots;
        assert!(curve < knots.curves, "curve {curve} is out of bounds for a spline of {} curves", knots.curves);
        assert!(knots.contains(x), "{x} is outside the range of the spline, {} to {}", knots.start, knots.end);
        let place = knots.place(curve, x);
        knots.evaluate(self.coefficients.quad(place.cubic), place.fraction)
    }
}
