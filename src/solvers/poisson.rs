//! Poisson's equation by Fourier transforms.

use super::{bad_input, check_balance};
use corpuscle::fourier::{Fft, Wave, fast_length};
use corpuscle::support::{Container, Transformable};
use corpuscle::{Aggregate, All, Atomic, Complex, Context, Domain, Grid, Mesh, Point, Properties, Real, Result};
use corpuscle::{VecN, Vector, View, kernel};
use std::f64::consts::PI;

/// Returns the square of the source's mean, and its share of the mean square.
#[kernel]
fn divide_by_square<R: Real, const D: usize>(amplitude: &mut Complex<R>, #[index] wave: Wave<D>) -> (f64, f64) {
    let square = wave.vector.norm_squared();
    let power = amplitude.cast::<f64>().norm_squared();
    *amplitude = *amplitude * R::of(if square == 0.0 { 0.0 } else { square.recip() });
    (if square == 0.0 { power } else { 0.0 }, power)
}

/// The potential of a unit density in the cell at the origin. There, it is the mean over a ball of that cell's volume.
#[kernel]
fn sample_green<R: Real, const D: usize>(
    green: &mut R,
    #[index] point: Point<D>,
    period: [i64; D],
    steps: [VecN<f64, D>; D],
    volume: f64,
) {
    let mut offset = VecN::<f64, D>::ZERO;
    for axis in 0..D {
        let along = point.index[axis];
        offset += steps[axis] * (if 2 * along > period[axis] { along - period[axis] } else { along }) as f64;
    }
    let distance = offset.norm();
    let potential = match (D, distance == 0.0) {
        (1, false) => -0.5 * distance,
        (1, true) => -0.125 * volume,
        (2, false) => -distance.ln() / (2.0 * PI),
        (2, true) => (1.0 - (volume / PI).ln()) / (4.0 * PI),
        (_, false) => 1.0 / (4.0 * PI * distance),
        (_, true) => 3.0 / (8.0 * PI * (0.75 * volume / PI).cbrt()),
    };
    *green = R::of(potential * volume);
}

/// An even function has real amplitudes.
#[kernel]
fn keep_green<R: Real, const D: usize>(
    amplitude: &Complex<R>,
    #[index] wave: Wave<D>,
    green: &Atomic<f64>,
    points: f64,
) {
    green.swap(wave.slot, amplitude.re.to_f64() * points);
}

#[kernel]
fn multiply_by_green<R: Real, const D: usize>(amplitude: &mut Complex<R>, #[index] wave: Wave<D>, green: &View<f64>) {
    *amplitude = *amplitude * R::of(green.get(wave.slot));
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Space {
    Periodic,
    Free,
}

/// Solves `-laplacian(u) = f` on a grid of 1 to 3 dimensions, by Fourier transforms. Make it once, outside the time loop.
///
/// ```
/// use corpuscle::solvers::Poisson;
/// use corpuscle::{Aggregate, Config, Domain, Grid, Mesh, Point, kernel};
///
/// #[derive(Aggregate)]
/// struct Node { density: f64, potential: f64 }
///
/// #[kernel]
/// fn ripple(node: &mut Node, #[index] point: Point<2>) { node.density = (2.0 * point.position[0]).cos(); }
///
/// let domain = Domain::periodic([0.0; 2], [std::f64::consts::TAU; 2]);
/// let mut grid = Grid::new(&Config::new().local()?, Mesh::new(domain, [9, 6]))?;
/// grid.for_each(ripple())?;
/// Poisson::periodic().solve(&mut grid, Node::DENSITY, Node::POTENTIAL)?;
/// assert!((grid.to_vec(Node::POTENTIAL)?[0] - 0.25).abs() < 1e-15);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Debug)]
pub struct Poisson<R = f64, const D: usize = 3> {
    space: Space,
    removes_mean: bool,
    fft: Fft<R, D>,
    /// In free space: a mesh, and the amplitudes of its Green's function.
    green: Option<(Mesh<D>, Vector<f64>)>,
}

impl<R: Real, const D: usize> Poisson<R, D> {
    /// For a periodic box. The solution is exact for each mode that the grid has, and its mean is zero.
    pub fn periodic() -> Self {
        Self { space: Space::Periodic, removes_mean: false, fft: Fft::new(), green: None }
    }

    /// For a source that is alone in an unbounded space, on a grid with open axes. The solution is of second order.
    ///
    /// It is Hockney's convolution with `1 / (4 pi r)`, or `-ln(r) / (2 pi)` in two dimensions and `-r / 2` in one. Its
    /// transforms are twice as long along each axis.
    pub fn free_space() -> Self {
        Self { space: Space::Free, ..Self::periodic() }
    }

    /// Lets a periodic source have a mean, and cancels that with a uniform background, as plasmas and cosmology need.
    #[must_use]
    pub fn remove_mean(self) -> Self {
        Self { removes_mean: true, ..self }
    }

    /// Has its transforms run [`in_pencils`](Fft::in_pencils).
    #[must_use]
    pub fn in_pencils(self) -> Self {
        Self { fft: self.fft.in_pencils(), ..self }
    }

    /// Sets the property `unknown` from `source`, which may be the same. A vector is solved component by component.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Fft::convolve`]. It also fails if the grid's axes are not all periodic or all open as the solver's are, if
    /// the source is not finite in a periodic box, or if it has a mean there that is not to be removed.
    pub fn solve<A: Aggregate, P, Q>(&mut self, grid: &mut Grid<A, D>, source: P, unknown: Q) -> Result<()>
    where
        P: Properties<A, Value: Transformable<Real = R>>,
        Q: Properties<A, Value = P::Value>,
    {
        let mesh = *grid.mesh();
        let is_periodic = self.space == Space::Periodic;
        if let Some(axis) = mesh.domain().periodic_axes().iter().position(|&periodic| periodic != is_periodic) {
            return bad_input(match self.space {
                Space::Periodic => {
                    format!("axis {axis} of the grid is open: take `Poisson::free_space` or `Multigrid`")
                }
                Space::Free => format!("axis {axis} of the grid is periodic, and so not in free space"),
            });
        }
        if !is_periodic {
            let green = match self.green.take() {
                Some((known, green)) if known == mesh => green,
                _ => self.transform_green(grid.context(), &mesh)?,
            };
            let (_, green) = self.green.insert((mesh, green));
            return self.fft.convolve(grid, source, multiply_by_green(&*green.to_kernel(All)?), unknown);
        }
        self.fft.forward(grid, source)?;
        let (square_of_mean, mean_square) = self.fft.reduce(divide_by_square())?;
        if !mean_square.is_finite() {
            return bad_input("the source is not finite");
        }
        if !self.removes_mean {
            check_balance::<R>(square_of_mean.sqrt(), mean_square)?;
        }
        self.fft.inverse(grid, unknown)
    }

    /// Collective.
    fn transform_green(&mut self, context: &Context, mesh: &Mesh<D>) -> Result<Vector<f64>> {
        let period = mesh.shape().map(|len| fast_length(2 * len - 1));
        let steps = mesh.steps();
        let volume = Domain::tilted([0.0; D], steps).volume();
        let mut samples = Grid::<R, D>::new(context, Mesh::new(mesh.domain(), period).halo(0))?;
        samples.for_each(sample_green(period.map(|len| len as i64), steps, volume))?;
        self.fft = std::mem::take(&mut self.fft).padded(period);
        self.fft.forward(&mut samples, All)?;
        drop(samples);
        let mut green = Vector::zeros(context, self.fft.local_modes())?;
        self.fft.for_each(keep_green(&*green.to_atomic(All)?, period.iter().product::<usize>() as f64))?;
        Ok(green)
    }
}
