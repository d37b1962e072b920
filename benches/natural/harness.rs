//! Runs a kernel and its twin from the same state, compares their results, and times them.

use corpuscle::cli::Report;
use corpuscle::{
    Aggregate, All, Backend, Context, Domain, Error, ErrorKind, Grid, Mesh, Random, Real, Result, Vector, helper,
    kernel,
};
use serde::Serialize;
use serde_json::{Value, json};
use std::time::Instant;

/// What an H100 copies in a second, counting the load and the store.
const H100_BYTES_PER_SECOND: f64 = 3.0e12;
/// Its additions or products of `f64`s in a second. It does twice as many of `f32`s.
const H100_OPERATIONS_PER_SECOND: f64 = 17e12;

/// The side of the grids, and the root of the number of elements, at which results are compared.
const CHECKED_SIDE: usize = 12;
/// It allows for `f32`, and for sums in another order.
const TOLERANCE: f64 = 1e-5;

/// The type of an element or of a point.
#[helper]
pub trait State: Aggregate + Serialize {
    fn start(random: &mut Random) -> Self;
}

/// Numbers between `low` and `high`.
#[helper]
pub fn between<R: Real, const N: usize>(random: &mut Random, low: f64, high: f64) -> [R; N] {
    let mut numbers = [R::ZERO; N];
    for k in 0..N {
        numbers[k] = R::of(low + (high - low) * random.uniform());
    }
    numbers
}

#[kernel]
fn start<A: State>(state: &mut A, #[id] id: u64) {
    *state = A::start(&mut Random::new(1, id, 0));
}

pub struct Case {
    pub name: &'static str,
    /// The points along each axis on a GPU. A vector has its cube.
    pub side: usize,
    /// What one element must load and store.
    pub bytes: usize,
    /// Roughly its additions and products, of which one of `f32`s counts half.
    pub operations: usize,
    /// It defines `twin`. That takes the old state, the new and the side for a grid, and else only the state.
    pub twin: &'static str,
}

pub struct Bench<'a> {
    pub context: &'a Context,
    pub report: &'a mut Report,
    pub wanted: &'a [String],
    pub only_checks: bool,
}

fn numbers_in(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers_in).collect(),
        Value::Object(fields) => fields.values().flat_map(numbers_in).collect(),
        number => vec![number.as_f64().unwrap_or(f64::NAN)],
    }
}

fn compare<A: State>(case: &Case, ours: Vec<A>, twins: Vec<A>) -> Result<()> {
    for (ours, twins) in numbers_in(&json!(ours)).into_iter().zip(numbers_in(&json!(twins))) {
        let agrees = (ours - twins).abs() <= TOLERANCE * ours.abs().max(1.0);
        if !agrees {
            return Err(Error::new(ErrorKind::Kernel, format!("{} gives {ours}, and its twin {twins}", case.name)));
        }
    }
    Ok(())
}

/// Rounds to three significant digits.
pub fn rounded(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

impl Bench<'_> {
    pub fn wants(&self, name: &str) -> bool {
        self.wanted.is_empty() || self.wanted.iter().any(|part| name.contains(part))
    }

    pub fn has_gpu(&self) -> bool {
        self.context.backend() == Backend::Cuda
    }

    /// The median seconds of a step, from batches of about ten milliseconds.
    pub fn time(&self, mut step: impl FnMut() -> Result<()>) -> Result<f64> {
        let mut batch = |steps: u32| -> Result<f64> {
            let start = Instant::now();
            for _ in 0..steps {
                step()?;
            }
            self.context.wait()?;
            Ok(start.elapsed().as_secs_f64() / f64::from(steps))
        };
        // The first step compiles the kernel.
        batch(1)?;
        let steps = (0.01 / batch(2)?).ceil() as u32;
        let mut seconds = (0..5).map(|_| batch(steps)).collect::<Result<Vec<_>>>()?;
        seconds.sort_by(f64::total_cmp);
        Ok(seconds[2])
    }

    fn timed_side(&self, case: &Case) -> usize {
        if self.has_gpu() { case.side } else { case.side / 4 }
    }

    fn vector<A: State>(&self, len: usize) -> Result<Vector<A>> {
        let mut vector = Vector::zeros(self.context, len)?;
        vector.for_each(start())?;
        Ok(vector)
    }

    fn grid<A: State, const D: usize>(&self, side: usize, halo: usize) -> Result<Grid<A, D>> {
        let mut grid = Grid::new(self.context, Mesh::new(Domain::periodic([0.0; D], [1.0; D]), [side; D]).halo(halo))?;
        grid.for_each(start())?;
        Ok(grid)
    }

    /// Has the twin read `old` and write `new`, or else change `new` in place.
    fn run_twin<A: State>(&self, case: &Case, old: Option<&Vector<A>>, new: &mut Vector<A>, side: usize) -> Result<()> {
        let source = [include_str!("twin.cuh"), case.twin].concat();
        let new = new.to_kernel_mut(All)?;
        // SAFETY: each twin has these parameters, and its threads stay inside the views.
        unsafe {
            match old {
                Some(old) => self.context.launch_cuda(
                    &source,
                    "twin",
                    new.len(),
                    &[&*old.to_kernel(All)?, &*new, &(side as i32)],
                ),
                None => self.context.launch_cuda(&source, "twin", new.len(), &[&*new]),
            }
        }
    }

    fn print(&mut self, case: &Case, count: usize, seconds: f64, twin_seconds: Option<f64>) -> Result<()> {
        let to_move = case.bytes as f64 / H100_BYTES_PER_SECOND;
        let to_compute = case.operations as f64 / H100_OPERATIONS_PER_SECOND;
        let least_seconds = count as f64 * to_move.max(to_compute);
        self.report.row(&json!({
            "case": case.name,
            "million_per_second": rounded(count as f64 / seconds / 1e6),
            "of_twin": twin_seconds.map(|twin| rounded(twin / seconds)),
            "of_h100_limit": self.has_gpu().then(|| rounded(least_seconds / seconds)),
        }))
    }

    /// A case whose step is a stencil that reaches `halo` points.
    pub fn on_grid<A: State, const D: usize>(
        &mut self,
        case: &Case,
        halo: usize,
        step: impl Fn(&mut Grid<A, D>) -> Result<()>,
    ) -> Result<()> {
        if !self.wants(case.name) {
            return Ok(());
        }
        let mut small = self.grid(CHECKED_SIDE, halo)?;
        step(&mut small)?;
        if self.has_gpu() {
            let count = CHECKED_SIDE.pow(D as u32);
            let mut twins = self.vector(count)?;
            self.run_twin(case, Some(&self.vector(count)?), &mut twins, CHECKED_SIDE)?;
            compare(case, small.to_vec(All)?, twins.to_vec()?)?;
        }
        if self.only_checks {
            return Ok(());
        }

        let side = self.timed_side(case);
        let count = side.pow(D as u32);
        let mut grid = self.grid(side, halo)?;
        let seconds = self.time(|| step(&mut grid))?;
        let time_twin = || {
            let old = self.vector::<A>(count)?;
            let mut new = self.vector(count)?;
            self.time(|| self.run_twin(case, Some(&old), &mut new, side))
        };
        let twin_seconds = self.has_gpu().then(time_twin).transpose()?;
        self.print(case, count, seconds, twin_seconds)
    }

    /// A case whose step changes each element alone.
    pub fn on_vector<A: State>(&mut self, case: &Case, step: impl Fn(&mut Vector<A>) -> Result<()>) -> Result<()> {
        if !self.wants(case.name) {
            return Ok(());
        }
        let mut small = self.vector(CHECKED_SIDE.pow(3))?;
        step(&mut small)?;
        if self.has_gpu() {
            let mut twins = self.vector(small.len())?;
            self.run_twin(case, None, &mut twins, 0)?;
            compare(case, small.to_vec()?, twins.to_vec()?)?;
        }
        if self.only_checks {
            return Ok(());
        }

        let count = self.timed_side(case).pow(3);
        let mut elements = self.vector(count)?;
        let seconds = self.time(|| step(&mut elements))?;
        elements.for_each(start())?;
        let time_twin = || self.time(|| self.run_twin(case, None, &mut elements, 0));
        let twin_seconds = self.has_gpu().then(time_twin).transpose()?;
        self.print(case, count, seconds, twin_seconds)
    }
}
