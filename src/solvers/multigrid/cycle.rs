//! The V-cycle, over ever coarser grids down to a single point.
//!
//! Each level takes some sweeps of Jacobi's method before its coarser one, and the same after. Their weights are the reciprocal
//! roots of Chebyshev's polynomial over the rough modes. No sweep depends on the order of the points, or on their number being even.

use super::conduction::{Conducts, FixedFaces, Network, faces_of, is_centred, outflow};
use corpuscle::boundary::Condition;
use corpuscle::support::Container;
use corpuscle::{Aggregate, Context, Grid, Max, Mesh, Real, Result, Stencil, Vector, helper, kernel};
use std::f64::consts::{PI, SQRT_2};

/// The coarser levels cost little, and sweeps there save cycles.
const FINEST_SWEEPS: usize = 2;
const COARSER_SWEEPS: usize = 4;
/// A coefficient counts as smooth while it changes by no more than this factor from one point to the next.
const GREATEST_SMOOTH_JUMP: f64 = 4.0;

/// With two sweeps each way, no launch writes what its stencil reads. So the finest level needs no second copies.
#[derive(Aggregate)]
pub(super) struct Node<R: Real, const D: usize> {
    /// It is the coefficient while the levels are set up.
    pub source: R,
    smoothed: R,
    /// The residual on the way down, and the coarser level's result on the way up.
    exchanged: R,
    corrected: R,
    result: R,
    /// A cycle need only be about right, and `f32` saves a quarter of its traffic.
    links: [f32; D],
    sink: f32,
    inverse_diagonal: f32,
}

/// The source over the diagonal.
#[helper]
impl<R: Real, const D: usize> Conducts<R, D> for ([f32; D], R, f32) {
    fn value(&self) -> R {
        self.1 * R::of(self.2 as f64)
    }

    fn link(&self, axis: usize) -> R {
        R::of(self.0[axis] as f64)
    }
}

/// The sum of two values.
#[helper]
impl<R: Real, const D: usize> Conducts<R, D> for (R, [f32; D], R) {
    fn value(&self) -> R {
        self.0 + self.2
    }

    fn link(&self, axis: usize) -> R {
        R::of(self.1[axis] as f64)
    }
}

#[helper]
impl<R: Real, const D: usize> Node<R, D> {
    fn swept(&self, value: R, outflow: R, weight: R) -> R {
        value + weight * R::of(self.inverse_diagonal as f64) * (self.source - outflow)
    }
}

/// Returns the largest factor by which the coefficient rises to a neighbour.
#[kernel]
fn connect<R: Real, const D: usize>(
    node: &mut Node<R, D>,
    #[near] coefficient: Stencil<R, D>,
    network: Network<D>,
) -> Max<f64> {
    let found = network.conductances(coefficient);
    node.links = found.links.map(|link| link as f32);
    node.sink = found.sink as f32;
    node.inverse_diagonal = if found.diagonal > 0.0 { found.diagonal.recip() as f32 } else { 0.0 };
    Max(found.jump)
}

/// Two sweeps from zero, of which the first needs no neighbours.
#[kernel]
fn smooth_down<R: Real, const D: usize>(
    node: &mut Node<R, D>,
    #[near] around: Stencil<([f32; D], R, f32), D>,
    weights: [R; 2],
) {
    let value = weights[0] * node.source * R::of(node.inverse_diagonal as f64);
    node.smoothed = node.swept(value, weights[0] * outflow(around, R::of(node.sink as f64)), weights[1]);
}

#[kernel]
fn smooth_again<R: Real, const D: usize>(node: &mut Node<R, D>, #[near] around: Stencil<(R, [f32; D]), D>, weight: R) {
    node.smoothed = node.swept(node.smoothed, outflow(around, R::of(node.sink as f64)), weight);
}

#[kernel]
fn find_residual<R: Real, const D: usize>(node: &mut Node<R, D>, #[near] around: Stencil<(R, [f32; D]), D>) {
    node.exchanged = node.source - outflow(around, R::of(node.sink as f64));
}

#[kernel]
fn correct<R: Real, const D: usize>(node: &mut Node<R, D>, #[near] around: Stencil<(R, [f32; D], R), D>, weight: R) {
    node.corrected = node.swept(node.smoothed + node.exchanged, outflow(around, R::of(node.sink as f64)), weight);
}

#[kernel]
fn correct_again<R: Real, const D: usize>(node: &mut Node<R, D>, #[near] around: Stencil<(R, [f32; D]), D>, weight: R) {
    node.corrected = node.swept(node.corrected, outflow(around, R::of(node.sink as f64)), weight);
}

#[kernel]
fn smooth_up<R: Real, const D: usize>(node: &mut Node<R, D>, #[near] around: Stencil<(R, [f32; D]), D>, weight: R) {
    node.result = node.swept(node.corrected, outflow(around, R::of(node.sink as f64)), weight);
}

#[kernel]
fn solve_alone<R: Real, const D: usize>(node: &mut Node<R, D>) {
    node.result = node.source * R::of(node.inverse_diagonal as f64);
}

/// The mesh with half the points along the axes whose spacing is near the finest. So the cells become more like cubes, and
/// a sweep need not smooth along an axis whose links are weak.
fn coarser<const D: usize>(mesh: &Mesh<D>) -> Option<Mesh<D>> {
    let shape = mesh.shape();
    let spacing = mesh.spacing();
    let finest = (0..D).filter(|&axis| shape[axis] > 1).map(|axis| spacing[axis]).reduce(f64::min)?;
    let points = |axis: usize| match spacing[axis] < SQRT_2 * finest {
        // Between two faces that are points themselves, an odd number has every other point in common with its half.
        true if !is_centred(mesh, axis) => (shape[axis] / 2).max(1),
        true => shape[axis].div_ceil(2),
        false => shape[axis],
    };
    Some(mesh.with_shape(std::array::from_fn(points)))
}

/// The weights of so many sweeps.
fn weights<R: Real, const D: usize>(mesh: &Mesh<D>, coarser: &Mesh<D>, sweeps: usize) -> Vec<R> {
    let link = |axis: usize| (mesh.spacing()[axis] * mesh.spacing()[axis]).recip();
    let all: f64 = (0..D).filter(|&axis| mesh.shape()[axis] > 1).map(link).sum();
    let halved = (0..D).filter(|&axis| coarser.shape()[axis] < mesh.shape()[axis]);
    // Over its diagonal, the operator has eigenvalues up to 2, and from this on for the modes that the coarser mesh lacks.
    let lacking = halved.map(link).fold(f64::INFINITY, f64::min) / all;
    // More sweeps can take on some smoother modes as well.
    let lowest = lacking * if sweeps > FINEST_SWEEPS { 0.6 } else { 1.0 };
    let root = |k: usize| 0.5 * (2.0 + lowest + (2.0 - lowest) * Real::cos(PI * (k as f64 + 0.5) / sweeps as f64));
    (0..sweeps).map(|k| R::of(root(k).recip())).collect()
}

pub(super) struct Level<R: Real, const D: usize> {
    pub grid: Grid<Node<R, D>, D>,
    weights: Vec<R>,
    /// Whether a correction is constant in each coarser cell. Across a jump in the coefficient, a slope would be far too steep.
    takes_steps: bool,
}

pub(super) struct Cycle<R: Real, const D: usize> {
    /// From the finest on.
    pub levels: Vec<Level<R, D>>,
    fixed: FixedFaces<D>,
}

impl<R: Real, const D: usize> Cycle<R, D> {
    /// Collective.
    pub fn new(context: &Context, finest: Mesh<D>, fixed: FixedFaces<D>) -> Result<Self> {
        let mut levels = Vec::new();
        for mesh in std::iter::successors(Some(finest), coarser) {
            let mut level = Grid::new(context, mesh)?;
            let faces = (0..D).flat_map(|axis| faces_of(axis).into_iter().zip(fixed[axis]));
            for (face, _) in faces.filter(|&(_, is_fixed)| is_fixed) {
                level.set_boundary(face, Node::<R, D>::RESULT, Condition::Value(R::ZERO))?;
            }
            let sweeps = if levels.is_empty() { FINEST_SWEEPS } else { COARSER_SWEEPS };
            let weights = coarser(&mesh).map_or(Vec::new(), |coarser| weights(&mesh, &coarser, sweeps));
            levels.push(Level { grid: level, weights, takes_steps: false });
        }
        Ok(Self { levels, fixed })
    }

    /// Makes the operators of all levels. The finest has the coefficient as its source, which is at most `largest`.
    ///
    /// Collective.
    pub fn connect(&mut self, largest: f64) -> Result<()> {
        let finest_spacing = self.levels[0].grid.mesh().spacing().0.into_iter().fold(f64::INFINITY, f64::min);
        for depth in 0..self.levels.len() {
            let (finer, [level, ..]) = self.levels.split_at_mut(depth) else { break };
            if let Some(finer) = finer.last_mut() {
                level.grid.restrict(&mut finer.grid, Node::<R, D>::SOURCE, Node::<R, D>::SOURCE)?;
            }
            // This scale keeps any units within the range of `f32`.
            let network = Network::new(level.grid.mesh(), self.fixed, finest_spacing * finest_spacing / largest);
            let Max(jump) = level.grid.stencil(Node::<R, D>::SOURCE, connect(network))?;
            level.takes_steps = jump > GREATEST_SMOOTH_JUMP && (0..D).all(|axis| is_centred(level.grid.mesh(), axis));
        }
        Ok(())
    }

    /// Collective.
    fn run(levels: &mut [Level<R, D>]) -> Result<()> {
        let [Level { grid, weights, takes_steps }, coarser @ ..] = levels else { return Ok(()) };
        let [first, between @ .., last] = &weights[..] else { return grid.for_each(solve_alone()) };
        let links = Node::<R, D>::LINKS;
        let source = Node::<R, D>::SOURCE;
        let smoothed = Node::<R, D>::SMOOTHED;
        let exchanged = Node::<R, D>::EXCHANGED;
        let corrected = Node::<R, D>::CORRECTED;
        let result = Node::<R, D>::RESULT;

        grid.stencil((links, source, Node::<R, D>::INVERSE_DIAGONAL), smooth_down([*first, *last]))?;
        between.iter().try_for_each(|&weight| grid.stencil((smoothed, links), smooth_again(weight)))?;
        grid.stencil((smoothed, links), find_residual())?;
        coarser[0].grid.restrict(grid, exchanged, source)?;
        Self::run(coarser)?;
        if *takes_steps {
            grid.restrict(&mut coarser[0].grid, result, exchanged)?;
        } else {
            grid.prolong(&mut coarser[0].grid, result, exchanged)?;
        }
        grid.stencil((smoothed, links, exchanged), correct(*first))?;
        between.iter().try_for_each(|&weight| grid.stencil((corrected, links), correct_again(weight)))?;
        grid.stencil((corrected, links), smooth_up(*last))
    }
}

impl<R: Real, const D: usize> super::Preconditioner<R> for Cycle<R, D> {
    fn apply(&mut self, residual: &Vector<R>, correction: &mut Vector<R>) -> Result<()> {
        self.levels[0].grid.copy_from(residual, Node::<R, D>::SOURCE)?;
        Self::run(&mut self.levels)?;
        self.levels[0].grid.copy_to(Node::<R, D>::RESULT, correction)
    }
}
