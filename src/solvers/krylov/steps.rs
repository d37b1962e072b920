//! The iterations of both methods, on vectors.
//!
//! Their numbers stay on the device: a reduction leaves its sums there, and a kernel on the one `Progress` turns those into
//! the next step. Once that has ended, all steps are zero, so the host need look only now and then.

use super::Preconditioner;
use corpuscle::support::Linear;
use corpuscle::{Aggregate, All, Context, Result, Vector, View, helper, kernel};

/// Three inner products.
type Sums = [f64; 3];

#[derive(Aggregate, Clone, Copy, PartialEq)]
pub(super) enum State {
    Running,
    /// It has converged by its own account, or has met a division by zero.
    Ended,
    Singular,
    Indefinite,
}

#[derive(Aggregate, Clone, Copy)]
pub(super) struct Progress {
    pub state: State,
    pub iterations: usize,
    pub max_iterations: usize,
    /// The square of the residual that is good enough, and the share of `strongest` that is lost in rounding.
    pub goal: f64,
    pub resolution: f64,
    /// The most that the operator has stretched a direction.
    pub strongest: f64,
    /// How far to go along the direction, and its product with its image, or for BiCGStab that with the shadow.
    pub step: f64,
    pub curvature: f64,
    /// BiCGStab takes two steps in an iteration.
    pub second_step: f64,
}

#[helper]
fn ratio(numerator: f64, denominator: f64) -> f64 {
    if denominator == 0.0 { 0.0 } else { numerator / denominator }
}

#[helper]
impl Progress {
    /// Notes the next direction, which the operator stretches by this factor. Returns whether to go along it.
    fn begin_step(&mut self, residual_square: f64, curvature: f64, stretch: f64) -> bool {
        self.step = 0.0;
        if self.state != State::Running {
            return false;
        }
        self.strongest = self.strongest.max(stretch);
        if !(residual_square > self.goal && stretch.is_finite()) || self.iterations == self.max_iterations {
            self.state = State::Ended;
        } else if stretch <= self.resolution * self.strongest {
            self.state = State::Singular;
        } else if curvature == 0.0 {
            self.state = State::Ended;
        }
        self.iterations += (self.state == State::Running) as usize;
        self.state == State::Running
    }
}

#[kernel]
pub(super) fn set_uniform<T: Linear>(value: &mut T, component: f64) {
    *value = T::uniform(component);
}

#[kernel]
pub(super) fn set_scaled<T: Linear>(value: &mut T, #[index] i: usize, other: &View<T>, factor: f64) {
    *value = other.get(i).combination(factor, T::uniform(0.0), 0.0);
}

/// Replaces a value with what it lacks of another, and returns the squares of both that and the value.
#[kernel]
pub(super) fn subtract_from<T: Linear>(value: &mut T, #[index] i: usize, other: &View<T>) -> Sums {
    let before = *value;
    *value = other.get(i).combination(1.0, before, -1.0);
    [value.inner(*value), before.inner(before), 0.0]
}

/// The products of a value with itself and with two others.
#[kernel]
pub(super) fn products<T: Linear>(value: &T, #[index] i: usize, first: &View<T>, second: &View<T>) -> Sums {
    [value.inner(*value), value.inner(first.get(i)), value.inner(second.get(i))]
}

#[kernel]
fn advance<T: Linear>(solution: &mut T, #[index] i: usize, direction: &View<T>, progress: &View<Progress>) {
    let step = progress.get(0).step;
    if step != 0.0 {
        *solution = solution.combination(1.0, direction.get(i), step);
    }
}

/// Returns the new residual's products with itself, with the shadow and with the image.
#[kernel]
fn retreat<T: Linear>(
    residual: &mut T,
    #[index] i: usize,
    shadow: &View<T>,
    image: &View<T>,
    progress: &View<Progress>,
) -> Sums {
    let step = progress.get(0).step;
    if step != 0.0 {
        *residual = residual.combination(1.0, image.get(i), -step);
    }
    [residual.inner(*residual), residual.inner(shadow.get(i)), residual.inner(image.get(i))]
}

/// Makes the new direction conjugate to the last, which also holds if the preconditioner is not symmetric. `sums` has the
/// correction's product with the last image at its end.
#[kernel]
fn turn_cg<T: Linear>(
    direction: &mut T,
    #[index] i: usize,
    correction: &View<T>,
    gain: f64,
    sums: &View<Sums>,
    progress: &View<Progress>,
) {
    let kept = -gain * ratio(sums.get(0)[2], progress.get(0).curvature);
    *direction = direction.combination(kept, correction.get(i), gain);
}

/// `of_direction` has its products with itself, with the residual and with its image.
#[kernel]
fn find_cg_step(progress: &mut Progress, of_residual: &View<Sums>, of_direction: &View<Sums>) {
    let [square, overlap, curvature] = of_direction.get(0);
    if progress.begin_step(of_residual.get(0)[0], curvature, ratio(curvature.abs(), square)) {
        if curvature * progress.curvature < 0.0 {
            progress.state = State::Indefinite;
        } else {
            progress.step = overlap / curvature;
        }
    }
    progress.curvature = curvature;
}

#[kernel]
fn turn_bicgstab<T: Linear>(
    direction: &mut T,
    #[index] i: usize,
    residual: &View<T>,
    image: &View<T>,
    of_residual: &View<Sums>,
    progress: &View<Progress>,
) {
    let Progress { curvature, second_step, .. } = progress.get(0);
    let kept = ratio(of_residual.get(0)[1], curvature * second_step);
    *direction = direction.combination(1.0, image.get(i), -second_step).combination(kept, residual.get(i), 1.0);
}

/// Returns the image's products with itself and with the shadow, and the square of what it is the image of.
#[kernel]
fn measure_image<T: Linear>(image: &T, #[index] i: usize, shadow: &View<T>, original: &View<T>) -> Sums {
    [image.inner(*image), image.inner(shadow.get(i)), original.get(i).inner(original.get(i))]
}

#[kernel]
fn find_first_step(progress: &mut Progress, of_residual: &View<Sums>, of_image: &View<Sums>) {
    let [square, overlap, _] = of_residual.get(0);
    let [image_square, curvature, original_square] = of_image.get(0);
    if overlap == 0.0 && progress.state == State::Running {
        progress.state = State::Ended;
    }
    if progress.begin_step(square, curvature, ratio(image_square, original_square).sqrt()) {
        progress.step = overlap / curvature;
    }
    progress.curvature = curvature;
}

#[kernel]
fn find_second_step(progress: &mut Progress, of_image: &View<Sums>) {
    let [square, overlap, _] = of_image.get(0);
    progress.step = if progress.state == State::Running { ratio(overlap, square) } else { 0.0 };
    progress.second_step = progress.step;
}

/// Sets a vector to the operator's image of another.
pub(super) type Operator<'a, T> = dyn FnMut(&Vector<T>, &mut Vector<T>) -> Result<()> + 'a;

/// The equation as an iteration sees it.
pub(super) struct System<'a, 'b, T> {
    pub context: &'a Context,
    pub operator: &'a mut Operator<'b, T>,
    pub preconditioner: Option<&'a mut dyn Preconditioner<T>>,
    /// The factor of every direction that the operator is given.
    pub gain: f64,
}

pub(super) struct Vectors<T> {
    pub trial: Vector<T>,
    pub residual: Vector<T>,
    pub direction: Vector<T>,
    pub image: Vector<T>,
    /// What the preconditioner gives.
    pub correction: Vector<T>,
    /// Only BiCGStab has these.
    pub shadow: Vector<T>,
    pub second_image: Vector<T>,
    pub of_residual: Vector<Sums>,
    pub sums: Vector<Sums>,
    pub progress: Vector<Progress>,
}

impl<T: Linear> Vectors<T> {
    pub fn new(context: &Context) -> Result<Self> {
        let empty = || Vector::new(context);
        Ok(Self {
            trial: empty(),
            residual: empty(),
            direction: empty(),
            image: empty(),
            correction: empty(),
            shadow: empty(),
            second_image: empty(),
            of_residual: Vector::zeros(context, 1)?,
            sums: Vector::zeros(context, 1)?,
            progress: Vector::zeros(context, 1)?,
        })
    }

    /// Starts from the residual alone.
    pub fn restart(&mut self, context: &Context, progress: Progress, needs_shadow: bool) -> Result<()> {
        self.progress.set(0, progress)?;
        for vector in [&mut self.direction, &mut self.image] {
            vector.resize(self.residual.len())?;
            vector.for_each(set_uniform(0.0))?;
        }
        if needs_shadow {
            self.shadow.resize(self.residual.len())?;
            self.shadow.for_each(set_scaled(&*self.residual.to_kernel(All)?, 1.0))?;
        }
        let shadow = if needs_shadow { &self.shadow } else { &self.image }.to_kernel(All)?;
        let image = self.image.to_kernel(All)?;
        context.all_reduce_into(&mut self.residual, products(&shadow, &image), &mut self.of_residual, 0)
    }

    /// One iteration of conjugate gradients.
    pub fn iterate_cg(&mut self, system: &mut System<'_, '_, T>) -> Result<()> {
        let Self { trial, residual, direction, image, correction, of_residual, sums, progress, .. } = self;
        let context = system.context;
        let (correction, of_correction) = match &mut system.preconditioner {
            Some(preconditioner) => {
                correction.resize(residual.len())?;
                preconditioner.apply(residual, correction)?;
                let image = image.to_kernel(All)?;
                context.all_reduce_into(correction, products(&image, &image), sums, 0)?;
                (&*correction, &*sums)
            }
            None => (&*residual, &*of_residual),
        };
        let correction = correction.to_kernel(All)?;
        direction.for_each(turn_cg(
            &correction,
            system.gain,
            &*of_correction.to_kernel(All)?,
            &*progress.to_kernel(All)?,
        ))?;
        (system.operator)(direction, image)?;

        let image = image.to_kernel(All)?;
        context.all_reduce_into(direction, products(&*residual.to_kernel(All)?, &image), sums, 0)?;
        progress.for_each(find_cg_step(&*of_residual.to_kernel(All)?, &*sums.to_kernel(All)?))?;
        let progress = progress.to_kernel(All)?;
        trial.for_each(advance(&*direction.to_kernel(All)?, &progress))?;
        context.all_reduce_into(residual, retreat(&image, &image, &progress), of_residual, 0)
    }

    /// One iteration of BiCGStab, with its preconditioner on the right.
    pub fn iterate_bicgstab(&mut self, system: &mut System<'_, '_, T>) -> Result<()> {
        let Self { trial, residual, direction, image, correction, shadow, second_image, of_residual, sums, progress } =
            self;
        let context = system.context;
        let shadow = shadow.to_kernel(All)?;
        direction.for_each(turn_bicgstab(
            &*residual.to_kernel(All)?,
            &*image.to_kernel(All)?,
            &*of_residual.to_kernel(All)?,
            &*progress.to_kernel(All)?,
        ))?;
        system.correct_and_apply(direction, correction, image)?;
        context.all_reduce_into(image, measure_image(&shadow, &*correction.to_kernel(All)?), sums, 0)?;
        progress.for_each(find_first_step(&*of_residual.to_kernel(All)?, &*sums.to_kernel(All)?))?;
        trial.for_each(advance(&*correction.to_kernel(All)?, &*progress.to_kernel(All)?))?;
        let first = image.to_kernel(All)?;
        context.all_reduce_into(residual, retreat(&shadow, &first, &*progress.to_kernel(All)?), of_residual, 0)?;

        system.correct_and_apply(residual, correction, second_image)?;
        let rest = residual.to_kernel(All)?;
        context.all_reduce_into(second_image, products(&rest, &rest), sums, 0)?;
        progress.for_each(find_second_step(&*sums.to_kernel(All)?))?;
        let progress = progress.to_kernel(All)?;
        trial.for_each(advance(&*correction.to_kernel(All)?, &progress))?;
        context.all_reduce_into(residual, retreat(&shadow, &*second_image.to_kernel(All)?, &progress), of_residual, 0)
    }
}

#[kernel]
fn scale<T: Linear>(value: &mut T, factor: f64) {
    *value = value.combination(factor, T::uniform(0.0), 0.0);
}

impl<T: Linear> System<'_, '_, T> {
    fn correct_and_apply(&mut self, from: &Vector<T>, correction: &mut Vector<T>, image: &mut Vector<T>) -> Result<()> {
        correction.resize(from.len())?;
        match &mut self.preconditioner {
            None => correction.for_each(set_scaled(&*from.to_kernel(All)?, self.gain))?,
            Some(preconditioner) => {
                preconditioner.apply(from, correction)?;
                if self.gain != 1.0 {
                    correction.for_each(scale(self.gain))?;
                }
            }
        }
        (self.operator)(correction, image)
    }
}
