//! Conjugate gradients and BiCGStab, for an operator that the user applies.
//!
//! `steps` has the iterations. Here the true residual is checked after them, and they start again from it if it is too large.

mod steps;

use super::{bad_input, no_solution};
use corpuscle::support::{Container, Linear};
use corpuscle::{Aggregate, All, Properties, Real, Result, Vector};
use std::fmt;
use steps::{Operator, Progress, State, System, Vectors, products, set_scaled, set_uniform, subtract_from};

/// Without a preconditioner, the host looks at the residual once in so many iterations.
const ITERATIONS_PER_LOOK: usize = 8;

/// The properties that an equation is in. [`Krylov`] has an example.
#[derive(Clone, Copy, Debug)]
pub struct Equation<U, I, S> {
    /// What the operator reads. It has the first guess before a solve, and the solution after.
    pub unknown: U,
    /// What the operator writes: the result of applying it to the unknown.
    pub applied: I,
    /// What `applied` is to equal.
    pub source: S,
}

/// How a solve has converged.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Convergence {
    /// The iterations, of which each has one cycle of multigrid in conjugate gradients.
    pub iterations: usize,
    /// The norm of the residual, over that for an unknown of zero.
    pub residual: f64,
}

/// A quick, rough inverse of an operator, such as [`Multigrid`](super::Multigrid).
pub trait Preconditioner<T> {
    /// Sets the correction to about what the operator would turn into this residual, times any fixed factor.
    ///
    /// Both have a rank's elements in the order of [`Container`]. It is collective.
    ///
    /// # Errors
    /// An error ends the solve.
    fn apply(&mut self, residual: &Vector<T>, correction: &mut Vector<T>) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    Cg,
    BiCgStab,
}

/// An iterative solver for a linear equation on a grid, a sparse grid or particles. It keeps its memory between solves.
///
/// The operator is a closure that sets one property from another, by any kernels. It may have a constant part, as it has
/// from values on the boundary.
///
/// ```
/// use corpuscle::solvers::{Equation, Krylov};
/// use corpuscle::{Aggregate, Config, Domain, Grid, Mesh, Stencil, kernel};
///
/// #[derive(Aggregate)]
/// struct Cell { heat: f64, loss: f64, heating: f64 }
///
/// #[kernel]
/// fn conduct(cell: &mut Cell, #[near] heat: Stencil<f64, 1>) {
///     cell.loss = 2.0 * heat.get([0]) - heat.get([-1]) - heat.get([1]);
/// }
///
/// let mut rod = Grid::new(&Config::new().local()?, Mesh::new(Domain::open([0.0], [4.0]), [3]))?;
/// rod.upload(Cell::HEATING, &[2.0; 3])?;
/// let equation = Equation { unknown: Cell::HEAT, applied: Cell::LOSS, source: Cell::HEATING };
/// let convergence = Krylov::cg().solve(&mut rod, equation, |rod| rod.stencil(Cell::HEAT, conduct()))?;
/// assert!(convergence.iterations == 2 && (rod.to_vec(Cell::HEAT)?[1] - 4.0).abs() < 1e-12);
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub struct Krylov<T = f64> {
    method: Method,
    tolerance: f64,
    max_iterations: usize,
    memory: Option<Memory<T>>,
}

struct Memory<T> {
    /// The unknown with the least residual so far.
    best: Vector<T>,
    source: Vector<T>,
    vectors: Vectors<T>,
}

impl<T: Linear> Krylov<T> {
    /// Conjugate gradients, for an operator that is symmetric and definite.
    pub fn cg() -> Self {
        let tolerance = if T::Real::EPSILON.to_f64() > f64::EPSILON { 1e-4 } else { 1e-8 };
        Self { method: Method::Cg, tolerance, max_iterations: 10_000, memory: None }
    }

    /// BiCGStab, for any operator. An iteration applies it twice.
    pub fn bicgstab() -> Self {
        Self { method: Method::BiCgStab, ..Self::cg() }
    }

    /// Sets the [`residual`](Convergence::residual) that is good enough. It is 1e-8 at first, or 1e-4 for `f32`.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Sets the iterations after which it gives up. They are 10,000 at first.
    #[must_use]
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// Finds the unknown that the operator turns into the source. The operator must not move particles or change the source.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of the operator, and one of the kind `Convergence` if the problem is singular, or if the tolerance is not met.
    /// That gives the residual, and the unknown is then the best that was found.
    pub fn solve<C: Container<A>, A: Aggregate>(
        &mut self,
        container: &mut C,
        equation: Equation<impl Properties<A, Value = T>, impl Properties<A, Value = T>, impl Properties<A, Value = T>>,
        operator: impl FnMut(&mut C) -> Result<()>,
    ) -> Result<Convergence> {
        self.solve_in(container, equation, operator, None)
    }

    /// [`solve`](Self::solve) with a preconditioner.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `solve` and of the preconditioner.
    pub fn solve_with<C: Container<A>, A: Aggregate>(
        &mut self,
        container: &mut C,
        equation: Equation<impl Properties<A, Value = T>, impl Properties<A, Value = T>, impl Properties<A, Value = T>>,
        operator: impl FnMut(&mut C) -> Result<()>,
        preconditioner: &mut impl Preconditioner<T>,
    ) -> Result<Convergence> {
        self.solve_in(container, equation, operator, Some(preconditioner))
    }

    fn solve_in<C: Container<A>, A: Aggregate>(
        &mut self,
        container: &mut C,
        equation: Equation<impl Properties<A, Value = T>, impl Properties<A, Value = T>, impl Properties<A, Value = T>>,
        mut operator: impl FnMut(&mut C) -> Result<()>,
        preconditioner: Option<&mut dyn Preconditioner<T>>,
    ) -> Result<Convergence> {
        if !(self.tolerance > 0.0 && self.tolerance < 1.0) {
            return bad_input(format!("the tolerance is {}: it must be between 0 and 1", self.tolerance));
        }
        let context = container.context().clone();
        let mut memory = match self.memory.take() {
            Some(memory) => memory,
            None => {
                Memory { best: Vector::new(&context), source: Vector::new(&context), vectors: Vectors::new(&context)? }
            }
        };
        // This first call may reorder particles, so it comes before any copy.
        operator(container)?;
        container.copy_to(equation.unknown, &mut memory.best)?;
        container.copy_to(equation.applied, &mut memory.vectors.residual)?;
        container.copy_to(equation.source, &mut memory.source)?;

        let mut apply = |from: &Vector<T>, into: &mut Vector<T>| {
            container.copy_from(from, equation.unknown)?;
            operator(container)?;
            container.copy_to(equation.applied, into)
        };
        let preconditioner = preconditioner.map(|preconditioner| preconditioner as &mut dyn Preconditioner<T>);
        let outcome =
            self.converge(&mut memory, System { context: &context, operator: &mut apply, preconditioner, gain: 1.0 });
        let restored = container.copy_from(&memory.best, equation.unknown);
        self.memory = Some(memory);
        outcome.and_then(|solution| restored.map(|()| solution))
    }

    /// The residual comes as the image of the first guess.
    fn converge(&self, memory: &mut Memory<T>, mut system: System<'_, '_, T>) -> Result<Convergence> {
        let context = system.context;
        let Memory { best, source, vectors } = memory;
        let lacking = |image: &mut Vector<T>, sums: &mut Vector<[f64; 3]>| {
            context.all_reduce_into(image, subtract_from(&*source.to_kernel(All)?), sums, 0)?;
            sums.get(0).map(|squares| squares.map(f64::sqrt))
        };
        let [mut least, ..] = lacking(&mut vectors.residual, &mut vectors.sums)?;
        image_of_uniform(system.operator, vectors, 0.0)?;
        let [scale, constant_part, _] = lacking(&mut vectors.image, &mut vectors.sums)?;
        if !(least + scale).is_finite() {
            return bad_input("the source, the first guess or the operator's image of it is not finite");
        }
        if scale == 0.0 {
            best.for_each(set_uniform(0.0))?;
            return Ok(Convergence { iterations: 0, residual: 0.0 });
        }
        let epsilon = T::Real::EPSILON.to_f64();
        if constant_part > 0.0 {
            // Beside the image of so large a direction, the constant part is lost in rounding.
            system.gain = if epsilon > f64::EPSILON { 2.0_f64.powi(36) } else { 2.0_f64.powi(120) };
        }

        let goal = self.tolerance * scale;
        let max_iterations = self.max_iterations;
        let mut progress = Progress { max_iterations, goal: goal * goal, resolution: epsilon, ..Progress::zero() };
        while least > goal {
            vectors.trial.resize(best.len())?;
            vectors.trial.for_each(set_scaled(&*best.to_kernel(All)?, 1.0))?;
            let Progress { iterations, strongest, .. } = progress;
            let start = Progress {
                iterations,
                strongest,
                max_iterations,
                goal: progress.goal,
                resolution: epsilon,
                ..Progress::zero()
            };
            progress = self.iterate(vectors, &mut system, start)?;

            (system.operator)(&vectors.trial, &mut vectors.residual)?;
            let [residual, ..] = lacking(&mut vectors.residual, &mut vectors.sums)?;
            let has_gained = residual < 0.9 * least;
            if residual < least {
                least = residual;
                std::mem::swap(best, &mut vectors.trial);
            }
            let may_go_on = has_gained && progress.state == State::Ended && progress.iterations < max_iterations;
            if least > goal && !may_go_on {
                return self.explain(vectors, &mut system, progress, least / scale);
            }
        }
        Ok(Convergence { iterations: progress.iterations, residual: least / scale })
    }

    fn iterate(&self, vectors: &mut Vectors<T>, system: &mut System<'_, '_, T>, start: Progress) -> Result<Progress> {
        vectors.restart(system.context, start, self.method == Method::BiCgStab)?;
        loop {
            for _ in 0..if system.preconditioner.is_some() { 1 } else { ITERATIONS_PER_LOOK } {
                match self.method {
                    Method::Cg => vectors.iterate_cg(system)?,
                    Method::BiCgStab => vectors.iterate_bicgstab(system)?,
                }
            }
            let progress = vectors.progress.get(0)?;
            if progress.state != State::Running {
                return Ok(progress);
            }
            if vectors.of_residual.get(0)?[0] <= progress.goal {
                return Ok(Progress { state: State::Ended, ..progress });
            }
        }
    }

    /// The error for a solve that has ended with this residual.
    fn explain(
        &self,
        vectors: &mut Vectors<T>,
        system: &mut System<'_, '_, T>,
        progress: Progress,
        residual: f64,
    ) -> Result<Convergence> {
        // The usual singular operator is one that does nothing to a constant.
        image_of_uniform(system.operator, vectors, system.gain)?;
        let mut square_of = |vector: &mut Vector<T>| {
            let source = vectors.residual.to_kernel(All)?;
            system.context.all_reduce_into(vector, products(&source, &source), &mut vectors.sums, 0)?;
            vectors.sums.get(0).map(|[square, ..]| square)
        };
        let stretch = (square_of(&mut vectors.image)? / square_of(&mut vectors.direction)?).sqrt();
        let ignores_constants = stretch <= 16.0 * progress.resolution * progress.strongest;

        let has_run_out = progress.iterations == self.max_iterations;
        let cause = match progress.state {
            _ if ignores_constants && !has_run_out => {
                "the problem is singular: the operator takes a constant to zero, so the source must add up to zero"
            }
            State::Singular => "the problem is singular, as far as this precision can tell",
            State::Indefinite => "the operator is not definite, as conjugate gradients need: take `Krylov::bicgstab`",
            _ if ignores_constants => {
                "the iterations have run out, and the operator is singular, since it takes a constant to zero"
            }
            _ if has_run_out => "the iterations have run out",
            _ => "it gains no more, because of rounding, or because the operator is singular or not linear",
        };
        no_solution(format!(
            "the residual is {residual:.3e} after {} iterations, above the tolerance of {:e}: {cause}",
            progress.iterations, self.tolerance
        ))
    }
}

/// Sets the direction to one value everywhere, and the image to its image.
fn image_of_uniform<T: Linear>(operator: &mut Operator<'_, T>, vectors: &mut Vectors<T>, component: f64) -> Result<()> {
    vectors.direction.resize(vectors.residual.len())?;
    vectors.direction.for_each(set_uniform(component))?;
    operator(&vectors.direction, &mut vectors.image)
}

impl<T> fmt::Debug for Krylov<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Krylov")
            .field("method", &self.method)
            .field("tolerance", &self.tolerance)
            .finish_non_exhaustive()
    }
}
