//! Dynamic load balancing.

use super::{Particles, Set};
use crate::backend::{Side, Work};
use crate::domain::{Geometry, Round, UNIT, lift, rebalanced};
use crate::error::{error, require};
use crate::parallel::RowLoop;
use crate::{ElementKernel, Kernel, Max, Min, MinMax, Or, Particle, Real, Result, VecN, View, kernel};

/// Their sum, and the lowest id whose cost is not allowed.
#[kernel(index)]
fn check_cost(row: usize, costs: &View<f64>, ids: &View<u64>) -> (f64, Min<u64>) {
    let cost = costs.at(row);
    (cost, Min(if 0.0 <= cost && cost < 1e100 { u64::MAX } else { ids.at(row) }))
}

#[kernel(index)]
fn load<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    positions: &View<VecN<R, D>>,
    costs: &View<f64>,
) -> ([i64; 3], f64) {
    let (fraction, mut coordinate) = (geometry.fraction(lift(positions.at(row))), [0; 3]);
    for axis in 0..3 {
        let wrapped = if geometry.periodic[axis] { fraction[axis] - fraction[axis].floor() } else { fraction[axis] };
        coordinate[axis] = (wrapped * UNIT as f64) as u32 as i64;
    }
    (coordinate, costs.at(row))
}

struct Load<'a> {
    set: &'a mut Set,
    cost: Result<f64>,
    weigh: fn(&mut Set, bool, &Round<'_>) -> Result<()>,
    migrate: fn(&mut Set, bool, u128) -> Result<()>,
}

fn weigh_set<R: Real, const D: usize>(set: &mut Set, is_anchored: bool, round: &Round<'_>) -> Result<()> {
    let column = if is_anchored { set.anchor_column() } else { set.position };
    set.table.read(Side::Device, 1 << column)?;
    round.add(set.table.len(), load::<R, D>(&set.geometry, &set.table.view(column), &set.costs.view()))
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
    /// One without particles.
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
        let (len, id_column) = (set.table.len(), set.id_column());
        let cost = RowLoop::with_ids(&mut set.table, cost).store_outputs(&mut set.costs).and_then(|()| {
            set.table.read(Side::Device, 1 << id_column)?;
            let (sum, Min(id)) =
                set.context.device.run(Work::heavy(len), check_cost(&set.costs.view(), &set.table.view(id_column)))?;
            require!(id == u64::MAX, "the cost of particle {id} is negative or not finite");
            Ok(sum)
        });
        self.loads.push(Load { set, cost, weigh: weigh_set::<R, D>, migrate: Set::migrate::<R, D> });
        self
    }

    /// The total cost, the imbalance, and a bit for each set whose anchors some rank lacks.
    fn survey(&self, threshold: f64) -> Result<(f64, f64, u64)> {
        let first = &self.loads.first().ok_or_else(|| error!(Input, "a `Balancer` needs particles: call `weigh`"))?.set;
        let cost = self.loads.iter().try_fold(0.0, |sum, load| {
            load.set.table.check_device(&first.context.device, "a set of the `Balancer`")?;
            require!(load.set.geometry == first.geometry, "the sets of a `Balancer` have different boxes");
            load.cost.clone().map(|cost| sum + cost)
        });
        let lacks_anchors = self
            .loads
            .iter()
            .enumerate()
            .fold(0, |mask, (k, load)| mask | u64::from(load.set.layout.renewal.is_none()) << k.min(63));
        let local = cost.map(|cost| {
            (cost, Max(cost), Or(lacks_anchors), first.settings_hash((threshold.to_bits(), self.loads.len())))
        });
        let (total, Max(most), Or(lacks_anchors), settings): (f64, _, _, MinMax<u64>) =
            first.context.comm.agree("a `Balancer`", local)?;
        require!(settings.min == settings.max, "the ranks differ in their box, threshold or sets");
        Ok((total, if total > 0.0 { most * first.context.ranks() as f64 / total } else { 1.0 }, lacks_anchors))
    }

    /// Collective: the cost of the costliest rank over the mean.
    pub fn imbalance(self) -> Result<f64> {
        self.survey(0.0).map(|(_, imbalance, _)| imbalance)
    }

    /// Collective: if the imbalance is over the threshold, cuts the box anew and moves the particles. Returns the
    /// imbalance from before.
    #[doc(alias = "addComputationCosts", alias = "redecompose")]
    pub fn balance(mut self, threshold: f64) -> Result<f64> {
        let (total, imbalance, lacks_anchors) = self.survey(threshold)?;
        require!(threshold >= 1.0, "the threshold is {threshold}: an imbalance is at least 1");
        let newest = self.loads.iter().map(|load| &load.set).max_by_key(|set| set.decomposition.generation);
        let Some(Set { context, decomposition, geometry, .. }) =
            newest.map(|set| &**set).filter(|_| imbalance > threshold)
        else {
            return Ok(imbalance);
        };
        let (context, old, lengths) = (context.clone(), decomposition.clone(), geometry.lengths());
        let is_anchored = |k: usize| lacks_anchors >> k.min(63) & 1 == 0;
        let new = rebalanced(&context, &old, (lengths, total), |round| {
            self.loads.iter_mut().enumerate().try_for_each(|(k, load)| (load.weigh)(load.set, is_anchored(k), round))
        })?;
        for (k, load) in self.loads.iter_mut().enumerate() {
            load.set.decomposition = new.clone();
            (load.migrate)(load.set, !is_anchored(k), 0)?;
        }
        Ok(imbalance)
    }
}
