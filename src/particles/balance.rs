//! Dynamic load balancing.

use super::migration::References;
use super::store::Store;
use super::{Particles, Set};
use crate::backend::{Side, Work};
use crate::domain::{CostHistogram, Geometry, UNIT, lift, rebalanced};
use crate::error::{Result, error, require};
use crate::kernel::aggregate::Particle;
use crate::kernel::{ElementKernel, Kernel};
use crate::math::{Max, Min, Or, Real, VecN};
use crate::parallel::RowLoop;
use crate::storage::{ColumnMask, View};
use corpuscle_macros::kernel;

/// Returns the sum of the costs, and the lowest id whose cost is not allowed.
#[kernel(index)]
fn check_cost(row: usize, costs: &View<f64>, ids: &View<u64>) -> (f64, Min<u64>) {
    let cost = costs.at(row);
    (cost, Min(if 0.0 <= cost && cost < 1e100 { u64::MAX } else { ids.at(row) }))
}

/// A particle's fixed-point coordinate, and its cost.
#[kernel(index)]
fn load<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    positions: &View<VecN<R, D>>,
    costs: &View<f64>,
) -> ([i64; 3], f64) {
    let fraction = geometry.fraction(lift(positions.at(row)));
    let mut coordinate = [0; 3];
    for axis in 0..3 {
        let wrapped = if geometry.periodic[axis] { fraction[axis] - fraction[axis].floor() } else { fraction[axis] };
        coordinate[axis] = (wrapped * UNIT as f64) as u32 as i64;
    }
    (coordinate, costs.at(row))
}

/// A set with its costs. The functions stand in for its precision and its dimensions.
struct Load<'a> {
    set: &'a mut Set,
    cost: Result<f64>,
    weigh: fn(&mut Set, References, &CostHistogram<'_>) -> Result<()>,
    migrate: fn(&mut Set, References, ColumnMask) -> Result<()>,
}

/// Adds each particle's cost at the place that will decide its owner.
fn weigh_set<R: Real, const D: usize>(
    set: &mut Set,
    references: References,
    histogram: &CostHistogram<'_>,
) -> Result<()> {
    let Store { table, columns, geometry, reference_geometry, .. } = &mut set.store;
    let (column, geometry) = match references {
        References::Keep => (columns.reference, reference_geometry),
        References::Reset => (columns.position, geometry),
    };
    table.read(Side::Device, 1 << column)?;
    histogram.add(table.len(), load::<R, D>(geometry, &table.view(column), &set.scratch.costs.view()))
}

/// Keeps each particle's cost, and returns their sum.
fn measure_costs<K: ElementKernel<Output: Real>>(set: &mut Set, cost: Kernel<'_, K>) -> Result<f64> {
    let Store { table, columns, context, .. } = &mut set.store;
    let costs = &mut set.scratch.costs;
    RowLoop::with_ids(table, cost).store_outputs(costs)?;
    table.read(Side::Device, 1 << columns.id)?;
    let (sum, Min(id)) =
        context.device.run(Work::heavy(table.len()), check_cost(&costs.view(), &table.view(columns.id)))?;
    require!(id == u64::MAX, "the cost of particle {id} is negative or not finite");
    Ok(sum)
}

/// How the costs are shared among the ranks.
struct CostSummary {
    total: f64,
    imbalance: f64,
    /// A bit for each set whose reference positions some rank lacks. The sets from the 64th on share the last.
    lacking_references: u64,
}

fn bit_of_set(number: usize) -> u64 {
    1 << number.min(63)
}

impl CostSummary {
    /// Reference positions are kept where they can be, so that balancing does not change when lists are rebuilt.
    fn references_of(&self, set_number: usize) -> References {
        if self.lacking_references & bit_of_set(set_number) == 0 { References::Keep } else { References::Reset }
    }
}

/// Shares out the box so that the ranks have equal costs, for one set of particles or several in the same box.
///
/// ```
/// use corpuscle::{Aggregate, Balancer, Config, Domain, Particles, Vec2, kernel};
///
/// #[derive(Aggregate)]
/// struct Grain { #[position] x: Vec2, contacts: u32 }
///
/// #[kernel]
/// fn cost(grain: &Grain) -> f32 {
///     1.0 + grain.contacts as f32
/// }
///
/// let mut grains = Particles::<Grain>::new(&Config::new().local()?, Domain::open([0.0; 2], [1.0; 2]))?;
/// assert_eq!(Balancer::new().weigh(&mut grains, cost()).balance(1.05)?, 1.0);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Balancer<'a> {
    loads: Vec<Load<'a>>,
}

impl<'a> Balancer<'a> {
    /// A balancer without particles.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a set, with a kernel that returns each particle's cost. An error shows in the next collective method.
    pub fn weigh<A, R: Real, const D: usize, K>(mut self, particles: &'a mut Particles<A>, cost: Kernel<'_, K>) -> Self
    where
        A: Particle<Position = VecN<R, D>>,
        K: ElementKernel<Element = A, Output: Real>,
    {
        let set = &mut particles.set;
        let cost = measure_costs(set, cost);
        self.loads.push(Load { set, cost, weigh: weigh_set::<R, D>, migrate: Set::migrate::<R, D> });
        self
    }

    fn own_cost(&self, first: &Store) -> Result<f64> {
        let mut sum = 0.0;
        for load in &self.loads {
            load.set.store.table.check_device(&first.context.device, "a set of the `Balancer`")?;
            require!(load.set.store.geometry == first.geometry, "the sets of a `Balancer` have different boxes");
            sum += load.cost.clone()?;
        }
        Ok(sum)
    }

    /// Collective.
    fn summary(&self, threshold: f64) -> Result<CostSummary> {
        let first = self.loads.first().ok_or_else(|| error!(Input, "a `Balancer` needs particles: call `weigh`"))?;
        let first = &first.set.store;
        let lacking = self.loads.iter().enumerate().filter(|(_, load)| load.set.validity.last_rebuild.is_none());
        let lacking = lacking.fold(0, |bits, (number, _)| bits | bit_of_set(number));
        let settings = first.fingerprint((threshold.to_bits(), self.loads.len()));
        let own = self.own_cost(first).map(|cost| (cost, Max(cost), Or(lacking), settings));
        let (total, Max(most), Or(lacking_references), settings) =
            first.context.comm.all_reduce("a `Balancer`", own)?;
        settings.check("their box, threshold or sets")?;
        let imbalance = if total > 0.0 { most * first.context.ranks() as f64 / total } else { 1.0 };
        Ok(CostSummary { total, imbalance, lacking_references })
    }

    /// The cost of the costliest rank over the mean.
    ///
    /// Collective.
    ///
    /// # Errors
    /// It fails if there is no set, if the sets or the ranks differ in their box, or if a cost is negative or not finite.
    pub fn imbalance(self) -> Result<f64> {
        Ok(self.summary(0.0)?.imbalance)
    }

    /// If the imbalance is over the threshold, cuts the box anew and moves the particles. Returns the imbalance from
    /// before.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`imbalance`](Self::imbalance) and of [`Particles::migrate`], and if the threshold is below 1.
    #[doc(alias = "addComputationCosts", alias = "redecompose")]
    pub fn balance(mut self, threshold: f64) -> Result<f64> {
        let summary = self.summary(threshold)?;
        require!(threshold >= 1.0, "the threshold is {threshold}: an imbalance is at least 1");
        let newest = self.loads.iter().map(|load| &load.set.store).max_by_key(|store| store.decomposition.generation);
        let Some(newest) = newest.filter(|_| summary.imbalance > threshold) else { return Ok(summary.imbalance) };
        let context = newest.context.clone();
        let old = newest.decomposition.clone();
        let lengths = newest.geometry.lengths();
        let new = rebalanced(&context, &old, lengths, summary.total, |histogram| {
            for (number, load) in self.loads.iter_mut().enumerate() {
                (load.weigh)(load.set, summary.references_of(number), histogram)?;
            }
            Ok(())
        })?;
        for (number, load) in self.loads.iter_mut().enumerate() {
            load.set.store.decomposition = new.clone();
            (load.migrate)(load.set, summary.references_of(number), 0)?;
        }
        Ok(summary.imbalance)
    }
}
