//! Fourier transforms of dense grids, over all ranks.
//!
//! | job | files |
//! |---|---|
//! | take a grid's points, and give them back | `spectrum` |
//! | transpose, and transform the lines of each axis | `pencils`, `pipeline` |
//! | transform lines where no library does | `portable`, `stockham` |
//! | run a kernel on the modes | `modes`, `numbers` |

mod modes;
mod numbers;
mod pencils;
mod pipeline;
mod portable;
mod spectrum;
mod stockham;

pub use modes::{Amplitudes, Wave};
pub use stockham::fast_length;

use super::dense::{Field, Grid};
use crate::backend::{Precision, Side};
use crate::comm::Fingerprint;
use crate::error::{Result, error, require};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::Properties;
use crate::kernel::reduce::Reduce;
use crate::kernel::{ElementKernel, Kernel};
use crate::math::{Complex, Real, VecN};
use crate::storage::Vector;
use pipeline::Job;
use spectrum::{Spectrum, mask_of};
use std::fmt;
use std::marker::PhantomData;

/// What can be transformed: a float or a `Complex`, or vectors, arrays and tuples of one of those. Each is a *component*.
pub trait Transformable: Aggregate + sealed::Sealed {
    /// `f32` or `f64`.
    type Real: Real;
    #[doc(hidden)]
    const IS_REAL: bool;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! transformable {
    ($([$($generics:tt)*] $ty:ty: $real:ty, $is_real:expr;)*) => {$(
        impl<$($generics)*> sealed::Sealed for $ty {}

        impl<$($generics)*> Transformable for $ty {
            type Real = $real;
            const IS_REAL: bool = $is_real;
        }
    )*};
}

const fn both_are_real<A: Transformable, B: Transformable>() -> bool {
    assert!(A::IS_REAL == B::IS_REAL, "the properties of one transform must be all real or all complex");
    A::IS_REAL
}

transformable! {
    [R: Real] R: R, true;
    [R: Real] Complex<R>: R, false;
    [R: Real, const N: usize] VecN<R, N>: R, true;
    [T: Transformable, const N: usize] [T; N]: T::Real, T::IS_REAL;
    [A: Transformable, B: Transformable<Real = A::Real>] (A, B): A::Real, both_are_real::<A, B>();
    [A: Transformable, B: Transformable<Real = A::Real>, C: Transformable<Real = A::Real>]
        (A, B, C): A::Real, both_are_real::<A, B>() & both_are_real::<A, C>();
}

const fn components_of<T: Transformable>() -> usize {
    T::BYTES / T::Real::BYTES / if T::IS_REAL { 1 } else { 2 }
}

/// The plans and the memory for Fourier transforms of a [`Grid`] of 1 to 3 dimensions, and the spectrum of the last.
///
/// Make it once, outside the time loop. It plans when it first meets a shape, and follows a change of the box by itself.
/// Any number of points will do, and those from [`fast_length`] are the quickest.
///
/// ```
/// use corpuscle::fourier::{Fft, Wave};
/// use corpuscle::{Aggregate, Complex, Config, Domain, Grid, Mesh, Point, kernel};
///
/// #[derive(Aggregate)]
/// struct Node { height: f64, slope: f64 }
///
/// #[kernel]
/// fn ripple(node: &mut Node, #[index] point: Point<1>) { node.height = (3.0 * point.position[0]).sin(); }
///
/// #[kernel]
/// fn differentiate(amplitude: &mut Complex, #[index] wave: Wave<1>) { *amplitude = amplitude.times_i() * wave.gradient[0]; }
///
/// let ring = Mesh::new(Domain::periodic([0.0], [std::f64::consts::TAU]), [11]);
/// let mut grid = Grid::new(&Config::new().local()?, ring)?;
/// grid.for_each(ripple())?;
/// let mut fft = Fft::new();
/// fft.convolve(&mut grid, Node::HEIGHT, differentiate(), Node::SLOPE)?;
/// assert!((grid.to_vec(Node::SLOPE)?[0] - 3.0).abs() < 1e-14);
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub struct Fft<R = f64, const D: usize = 3> {
    period: Option<[usize; D]>,
    wants_pencils: bool,
    spectrum: Option<Box<Spectrum<D>>>,
    of: PhantomData<fn() -> R>,
}

impl<R: Real, const D: usize> Fft<R, D> {
    /// One that takes a grid's points for one period of a field, whatever its boundary conditions are.
    pub fn new() -> Self {
        const { assert!(D <= 3, "transforms have 1 to 3 dimensions") };
        Self { period: None, wants_pencils: false, spectrum: None, of: PhantomData }
    }

    /// Takes a period to have so many points, which are zero beyond those of the grid. With twice as many, a convolution
    /// meets no periodic images.
    #[must_use]
    pub fn padded(self, period: [usize; D]) -> Self {
        Self { period: Some(period), ..self }
    }

    /// Has even a lone rank transform one axis at a time, with transposes between them. That is slower, and is for timing
    /// and testing what several ranks do.
    #[must_use]
    pub fn in_pencils(self) -> Self {
        Self { wants_pencils: true, ..self }
    }

    /// The modes that this rank has of each component, since the last [`forward`](Self::forward).
    pub fn local_modes(&self) -> usize {
        self.spectrum.as_ref().map_or(0, |spectrum| spectrum.local_modes())
    }

    fn spectrum(&mut self) -> Result<&mut Spectrum<D>> {
        let spectrum = self.spectrum.as_deref_mut().filter(|spectrum| spectrum.components > 0);
        let spectrum = spectrum
            .ok_or_else(|| error!(Input, "there is no spectrum: `forward` makes one, and `inverse` uses it up"))?;
        spectrum.check_valid()?;
        Ok(spectrum)
    }

    fn job_for(&self, field: &Field<D>, is_real: bool) -> Result<Job> {
        let points = field.mesh.shape;
        let period = self.period.unwrap_or(points);
        let fits = (0..D).all(|axis| (points[axis]..=1 << 30).contains(&period[axis]));
        let is_countable = period.iter().map(|&len| len as f64).product::<f64>() < 1e18;
        require!(fits && is_countable, "a grid of {points:?} points cannot be padded to {period:?}");
        Ok(Job {
            shape: std::array::from_fn(|axis| period.get(axis).copied().unwrap_or(1)),
            dimensions: D,
            is_real,
            precision: if R::BYTES == size_of::<f32>() { Precision::Single } else { Precision::Double },
            wants_pencils: self.wants_pencils,
        })
    }

    /// Finds the amplitudes of each component of some properties. That of the wave vector 0 is the mean.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if the ranks differ in the grid, the properties or their use of this `Fft`, or if memory runs out. A rank
    /// may have up to 2³¹ modes.
    pub fn forward<A: Aggregate, P>(&mut self, grid: &mut Grid<A, D>, _from: P) -> Result<()>
    where
        P: Properties<A, Value: Transformable<Real = R>>,
    {
        self.forward_columns(&mut grid.field, P::POSITIONS, P::Value::IS_REAL, components_of::<P::Value>())
    }

    fn forward_columns(
        &mut self,
        field: &mut Field<D>,
        columns: &[usize],
        is_real: bool,
        components: usize,
    ) -> Result<()> {
        let job = self.job_for(field, is_real);
        let device = field.context.device.id;
        self.spectrum.take_if(|spectrum| Ok(spectrum.pipeline.job) != job || spectrum.context.device.id != device);
        let is_planned = self.spectrum.as_ref().map(|spectrum| spectrum.is_linked_to(field));
        let ready =
            field.context.wait_before_messages().and_then(|()| field.table.read(Side::Device, mask_of(columns)));
        let own = ready.and(job.clone()).map(|job| Fingerprint::of((job, columns, is_planned)));
        field.context.comm.all_reduce("`forward`", own)?.check("the properties or the plans of a transform")?;
        let spectrum = match self.spectrum.take() {
            Some(spectrum) => spectrum,
            None => Box::new(Spectrum::new(field, job?)?),
        };
        let spectrum = self.spectrum.insert(spectrum);
        field.context.comm.all_reduce("`forward`", spectrum.pipeline.reserve(components).map(drop))?;
        spectrum.forward(field, columns, components)
    }

    /// Runs a kernel on each of this rank's modes. It does not wait for a GPU.
    ///
    /// A kernel whose element is a `Complex` runs for each component in turn. One that takes an array gets all of them, and
    /// zeros after those, so it may make more than there were. Its `#[index]` is a [`Wave`], and its `#[id]` counts the
    /// modes as that of a grid counts the points.
    ///
    /// Of a real field, only the modes with `index[0] >= 0` are stored, and their opposites are their conjugates. A kernel
    /// that returns anything or uses an `Atomic` runs for those too, but what it writes to them is dropped.
    ///
    /// # Errors
    /// It fails if there is no spectrum, if the kernel's array is too short, or if it faults.
    pub fn for_each<K>(&mut self, kernel: Kernel<'_, K>) -> Result<()>
    where
        K: ElementKernel<Wave<D>, Element: Amplitudes<R>, Output = ()>,
    {
        self.spectrum()?.run(&kernel, false)
    }

    /// Does a [`for_each`](Self::for_each), and combines what the kernel returns for all modes of all ranks. The sum of the
    /// amplitudes' `norm_squared` is the mean square of the field.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `for_each`, on any rank.
    pub fn reduce<K>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        K: ElementKernel<Wave<D>, Element: Amplitudes<R>>,
    {
        self.spectrum()?.run(&kernel, true)
    }

    /// Does what [`Particles::histogram`](crate::Particles::histogram) does, with a call for each mode, as in
    /// [`reduce`](Self::reduce). With the length of the wave vector for the bin, that gives a power spectrum.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `reduce` and of `Particles::histogram`, and if the kernel writes its amplitudes.
    pub fn histogram<K, T: Reduce>(&mut self, kernel: Kernel<'_, K>, bins: &mut Vector<T>) -> Result<()>
    where
        K: ElementKernel<Wave<D>, Element: Amplitudes<R>, Output = (usize, T)>,
    {
        self.spectrum()?.histogram(&kernel, bins)
    }

    /// Sets some properties of a grid with the same shape to the fields of the first components. It uses up the spectrum.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`forward`](Self::forward). It also fails if the spectrum has too few components or another shape, or if it
    /// is of real points and the properties are complex, or the reverse.
    pub fn inverse<A: Aggregate, P>(&mut self, grid: &mut Grid<A, D>, _into: P) -> Result<()>
    where
        P: Properties<A, Value: Transformable<Real = R>>,
    {
        self.inverse_columns(&mut grid.field, P::POSITIONS, P::Value::IS_REAL, components_of::<P::Value>())
    }

    fn inverse_columns(
        &mut self,
        field: &mut Field<D>,
        columns: &[usize],
        is_real: bool,
        components: usize,
    ) -> Result<()> {
        let own = self.spectrum().and_then(|spectrum| {
            let held = spectrum.components;
            require!(components <= held, "the properties have {components} components, but the spectrum has {held}");
            require!(
                is_real == spectrum.pipeline.job.is_real,
                "a transform and its inverse must be both real or both complex"
            );
            spectrum.prepare_inverse::<R>(field)?;
            // A kernel that has faulted on a GPU has spoilt the spectrum.
            field.context.wait_before_messages()?;
            Ok(Fingerprint::of((spectrum.pipeline.job, columns, spectrum.is_linked_to(field))))
        });
        field.context.comm.all_reduce("`inverse`", own)?.check("the properties or the plans of a transform")?;
        self.spectrum()?.inverse(field, columns, components)
    }

    /// Does a [`forward`](Self::forward), a [`reduce`](Self::reduce) and an [`inverse`](Self::inverse).
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of all three.
    pub fn convolve<A: Aggregate, P, K, Q>(
        &mut self,
        grid: &mut Grid<A, D>,
        from: P,
        kernel: Kernel<'_, K>,
        into: Q,
    ) -> Result<K::Output>
    where
        P: Properties<A, Value: Transformable<Real = R>>,
        K: ElementKernel<Wave<D>, Element: Amplitudes<R>>,
        Q: Properties<A, Value: Transformable<Real = R>>,
    {
        self.forward(grid, from)?;
        let total = self.reduce(kernel)?;
        self.inverse(grid, into)?;
        Ok(total)
    }
}

impl<R: Real, const D: usize> Default for Fft<R, D> {
    fn default() -> Self {
        Self::new()
    }
}

impl<R, const D: usize> fmt::Debug for Fft<R, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Fft").field("period", &self.period).finish_non_exhaustive()
    }
}
