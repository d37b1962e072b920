//! Cubic splines on a uniform mesh, for tabulated functions.

mod fit;
mod lookup;

pub use lookup::SplineView;

use crate::context::Context;
use crate::error::{Result, require};
use crate::kernel::property::All;
use crate::math::Real;
use crate::storage::{Lent, Vector};
use fit::{FEWEST_SAMPLES, local_cubics, smooth_cubics};
use lookup::{Knots, TERMS};
use std::ops::RangeInclusive;

/// With more, an `f32` could not count the intervals.
const MOST_SAMPLES: usize = 1 << 24;

/// A tabulated function, such as a potential, whose value and derivative a kernel looks up together.
///
/// It is the cubic spline through evenly spaced samples. The first two derivatives are continuous. The error of the value
/// falls as the fourth power of the spacing, and that of the derivative as the third. That holds up to the ends, whose
/// condition is "not a knot". It never extrapolates: a lookup out of range is an error.
///
/// Each rank makes its own, and no method communicates.
///
/// ```
/// use corpuscle::numerics::{Spline, SplineView};
/// use corpuscle::{Config, Vector, kernel};
///
/// #[kernel]
/// fn energy_and_force(distance: &f64, potential: &SplineView) -> (f64, f64) {
///     let (energy, slope) = potential.at(*distance);
///     (energy, -slope)
/// }
///
/// let context = Config::new().local()?;
/// let potential = Spline::from_fn(&context, 0.8..=2.5, 2000, |r| 4.0 * (r.powi(-12) - r.powi(-6)))?;
/// let view = potential.to_kernel()?;
/// let (energy, force) = Vector::from_slice(&context, &[1.0])?.reduce(energy_and_force(&view))?;
/// assert!(energy.abs() < 1e-9 && (force - 24.0).abs() < 1e-5);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Debug)]
pub struct Spline<R: Real = f64> {
    /// Those of one interval are side by side, so that a lookup touches one line of the cache.
    coefficients: Vector<R>,
    knots: Knots<R>,
}

impl<R: Real> Spline<R> {
    /// Makes the spline through samples, of which the first is at the start of the range and the last at its end.
    ///
    /// # Errors
    /// It fails unless there are from 4 to 2^24 samples, all of them finite, and the range is finite and rises.
    pub fn from_samples(context: &Context, range: RangeInclusive<f64>, samples: &[f64]) -> Result<Self> {
        Self::from_curves(context, range, &[samples])
    }

    /// Makes the spline through the values of a function at `count` points, which include both ends of the range.
    ///
    /// # Errors
    /// It fails where [`from_samples`](Self::from_samples) does.
    pub fn from_fn(
        context: &Context,
        range: RangeInclusive<f64>,
        count: usize,
        function: impl FnMut(f64) -> f64,
    ) -> Result<Self> {
        check_mesh::<R>(&range, count)?;
        let samples: Vec<f64> = (0..count).map(|k| position(&range, count, k)).map(function).collect();
        Self::from_samples(context, range, &samples)
    }

    /// Makes one table of several curves on the same mesh, such as one for each pair of species.
    ///
    /// ```
    /// use corpuscle::numerics::Spline;
    /// use corpuscle::Config;
    ///
    /// let line = [0.0, 1.0, 2.0, 3.0];
    /// let parabola = [0.0, 1.0, 4.0, 9.0];
    /// let curves: Spline = Spline::from_curves(&Config::new().local()?, 0.0..=3.0, &[line, parabola])?;
    /// assert_eq!(curves.curve_at(1, 1.5)?, (2.25, 3.0));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if there is no curve or their lengths differ, and where [`from_samples`](Self::from_samples) does.
    pub fn from_curves(context: &Context, range: RangeInclusive<f64>, curves: &[impl AsRef<[f64]>]) -> Result<Self> {
        Self::fit(context, range, curves, smooth_cubics)
    }

    /// Does a [`from_curves`](Self::from_curves) with the interpolation that LAMMPS has for the tables of EAM.
    ///
    /// The slope at a sample is a difference of the five around it, or of fewer at the ends. So a kink in a table stays
    /// local, but the second derivative jumps at each sample.
    ///
    /// # Errors
    /// It fails where `from_curves` does.
    pub fn hermite(context: &Context, range: RangeInclusive<f64>, curves: &[impl AsRef<[f64]>]) -> Result<Self> {
        Self::fit(context, range, curves, local_cubics)
    }

    fn fit(
        context: &Context,
        range: RangeInclusive<f64>,
        curves: &[impl AsRef<[f64]>],
        cubics: fn(&[f64]) -> Vec<[f64; TERMS]>,
    ) -> Result<Self> {
        require!(!curves.is_empty(), "a spline needs at least one curve");
        let count = curves[0].as_ref().len();
        let knots = Knots { curves: curves.len(), ..check_mesh(&range, count)? };
        let mut coefficients = Vec::new();
        for (curve, samples) in curves.iter().map(AsRef::as_ref).enumerate() {
            require!(samples.len() == count, "curve {curve} has {} samples, but curve 0 has {count}", samples.len());
            for (k, sample) in samples.iter().enumerate() {
                let x = position(&range, count, k);
                require!(sample.is_finite(), "sample {k} of curve {curve} of a spline, at {x}, is {sample}");
            }
            coefficients.extend(cubics(samples).into_iter().flatten().map(R::of));
        }
        let precision = std::any::type_name::<R>();
        require!(
            coefficients.iter().all(|term| term.is_finite()),
            "a spline's samples are too large for `{precision}`"
        );
        Ok(Self { coefficients: Vector::from_slice(context, &coefficients)?, knots })
    }

    /// Lends a view for kernels to read. Only the first call copies the table to the device.
    ///
    /// # Errors
    /// It fails if the device has no room for the table.
    pub fn to_kernel(&self) -> Result<Lent<'_, SplineView<R>>> {
        let coefficients = self.coefficients.to_kernel(All)?;
        Ok(coefficients.map(|coefficients| SplineView { coefficients, knots: self.knots }))
    }

    /// The value and the derivative at `x`, on the host. They have the same bits as in a kernel.
    ///
    /// # Errors
    /// It fails if `x` is out of range or NaN, or if the spline has several curves.
    pub fn at(&self, x: R) -> Result<(R, R)> {
        require!(self.knots.curves == 1, "the spline has {} curves: choose one with `curve_at`", self.knots.curves);
        self.curve_at(0, x)
    }

    /// The value and the derivative of one of the curves at `x`, on the host.
    ///
    /// # Errors
    /// It fails if `x` is out of range or NaN, or if there is no such curve.
    pub fn curve_at(&self, curve: usize, x: R) -> Result<(R, R)> {
        let Knots { start, end, curves, .. } = self.knots;
        require!(curve < curves, "curve {curve} is out of bounds for a spline of {curves} curves");
        require!(self.knots.contains(x), "{x} is outside the range of the spline, {start} to {end}");
        let place = self.knots.place(curve, x);
        let mut cubic = [R::ZERO; TERMS];
        for (power, term) in cubic.iter_mut().enumerate() {
            *term = self.coefficients.get(TERMS * place.cubic + power)?;
        }
        Ok(self.knots.evaluate(cubic, place.fraction))
    }
}

/// The knots of one curve with this many samples.
fn check_mesh<R: Real>(range: &RangeInclusive<f64>, count: usize) -> Result<Knots<R>> {
    let counts = FEWEST_SAMPLES..=MOST_SAMPLES;
    require!(counts.contains(&count), "a spline takes {FEWEST_SAMPLES} to {MOST_SAMPLES} samples, not {count}");
    let intervals = count - 1;
    let start = R::of(*range.start());
    let end = R::of(*range.end());
    let inverse_spacing = R::of(intervals as f64 / (range.end() - range.start()));
    require!(
        start < end && (end - start).is_finite() && inverse_spacing.is_finite(),
        "the range of a spline is {start} to {end}: it must be finite, and end above its start"
    );
    Ok(Knots { start, end, inverse_spacing, intervals: intervals as u32, curves: 1 })
}

/// Where the sample `k` lies. The last is exactly at the end, beyond which a function may not be defined.
fn position(range: &RangeInclusive<f64>, count: usize, k: usize) -> f64 {
    let fraction = k as f64 / (count - 1) as f64;
    if k == count - 1 { *range.end() } else { range.start() + (range.end() - range.start()) * fraction }
}
