//! Moves the cuts of a decomposition until its ranks have equal costs: level by level, each cut to a weighted median.

use super::decomposition::{Cut, Decomposition, Region, split};
use crate::{Aggregate, Result};
use std::ops::Range;

pub(crate) const BINS: usize = 64;
/// Each narrows the search to one bin of the last.
const ROUNDS: usize = 4;

/// Where a node's cut is sought: `BINS` bins of `step` from `low` on.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct Bins {
    pub axis: usize,
    pub low: i64,
    pub step: i64,
}

type Node = (Range<usize>, Region);

/// For each node, the best cut across one axis, and the part of the node's cost that it puts on the wrong side.
fn medians(nodes: &[Node], axis: usize, mut weigh: impl FnMut(&[Bins]) -> Result<Vec<u64>>) -> Result<Vec<(i64, f64)>> {
    let whole = |(_, region): &Node| Bins {
        axis,
        low: region.low[axis],
        step: (region.high[axis] - region.low[axis]) / BINS as i64 + 1,
    };
    let (mut searches, mut found): (Vec<_>, _) = (nodes.iter().map(whole).collect(), vec![(0, 0.0); nodes.len()]);
    // Each node's cost, and what it still wants of that below its cut.
    let mut shares = vec![None; nodes.len()];
    // The empty space on both sides of each node's bin.
    let mut gaps: Vec<_> = nodes.iter().map(|(_, region)| (region.low[axis], region.high[axis])).collect();
    for _ in 0..ROUNDS {
        for (node, costs) in weigh(&searches)?.chunks(BINS).enumerate() {
            let (ranks, Bins { low, step, .. }) = (nodes[node].0.len() as u128, &mut searches[node]);
            let share = |total: u64| (total, (u128::from(total) * (ranks / 2) / ranks.max(1)) as u64);
            let ((total, wanted), mut bin) = (shares[node].get_or_insert_with(|| share(costs.iter().sum())), 0);
            while bin < BINS - 1 && costs[bin] <= *wanted {
                (*wanted, bin) = (*wanted - costs[bin], bin + 1);
            }
            let (edge, (below, above)) = (|bin: usize| *low + bin as i64 * *step, &mut gaps[node]);
            *below = (0..bin).rfind(|&other| costs[other] > 0).map_or(*below, |other| edge(other + 1));
            *above = (bin + 1..BINS).find(|&other| costs[other] > 0).map_or(*above, edge);
            // A cut that touched a plane of a lattice would lose all of it at the first tremor.
            let (place, error) = if 2 * *wanted > costs[bin] {
                (edge(bin + 1).midpoint(*above), costs[bin].abs_diff(*wanted))
            } else {
                (edge(bin).midpoint(*below), *wanted)
            };
            *low = edge(bin);
            found[node] = (place, error as f64 / (*total).max(1) as f64);
            *step = (*step + BINS as i64 - 1) / BINS as i64;
        }
    }
    Ok(found)
}

impl Decomposition {
    /// `weigh` gets the cuts so far, a depth, and the bins of each node at that depth, numbered by their path from the
    /// root. It returns the cost in each bin, over all ranks.
    pub fn balanced(
        &self,
        lengths: [f64; 3],
        mut weigh: impl FnMut(&[Cut], u32, &[Bins]) -> Result<Vec<u64>>,
    ) -> Result<Self> {
        /// The error that a cut may have to be across a side twice as long, which halves its area.
        const TOLERANCE: f64 = 0.01;
        let (mut cuts, mut nodes) = (self.cuts.to_vec(), vec![(0..self.cuts.len(), Region::WHOLE)]);
        for depth in 0..self.cuts.len().next_power_of_two().trailing_zeros() {
            // Whole planes of a lattice can make the longest side the worst to cut.
            let mut best = vec![(Cut::zero(), f64::INFINITY); nodes.len()];
            for axis in (0..3).filter(|&axis| lengths[axis] > 0.0) {
                let found = medians(&nodes, axis, |searches| weigh(&cuts, depth, searches))?;
                for (((_, Region { low, high }), (place, error)), best) in nodes.iter().zip(found).zip(&mut best) {
                    let score = error - TOLERANCE * ((high[axis] - low[axis] + 1) as f64 * lengths[axis]).log2();
                    if score < best.1 {
                        *best = (Cut { axis, at: place.clamp(low[axis], high[axis]) }, score);
                    }
                }
            }
            let halves = nodes.iter().zip(best).flat_map(|((ranks, region), (cut, _))| {
                if ranks.len() > 1 {
                    cuts[split(ranks)[1].start] = cut;
                }
                split(ranks).into_iter().zip(region.halves(cut))
            });
            nodes = halves.collect();
        }
        Ok(Self { cuts: cuts.into(), generation: self.generation + 1 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Device;
    use crate::domain::decomposition::descend;
    use crate::domain::{Route, UNIT};
    use crate::storage::Buffer;
    use crate::{Random, View, kernel};

    fn uploaded<T: Aggregate>(values: &[T]) -> Buffer<T> {
        let mut buffer = Buffer::new(Device::host());
        buffer.upload(values).map(|()| buffer).unwrap()
    }

    #[kernel(index)]
    fn descent(k: usize, cuts: &View<Cut>, points: &View<[i64; 3]>, depth: u32) -> (u32, u64) {
        descend(cuts, points.at(k), depth)
    }

    /// The first rank of each point's node, and the path to that.
    fn descents(cuts: &[Cut], points: &Buffer<[i64; 3]>, depth: u32) -> Vec<(u32, u64)> {
        let mut found = Buffer::new(Device::host());
        found.target(points.len()).unwrap().fill(descent(&uploaded(cuts).view(), &points.view(), depth)).unwrap();
        found.download().unwrap()
    }

    /// The most peers and routes of a sample of the ranks, after a check of the regions and of those routes.
    fn check(decomposition: &Decomposition) -> (usize, usize) {
        let ranks = decomposition.cuts.len();
        let volume = |region: Region| (0..3).map(|k| i128::from(region.high[k] - region.low[k])).product::<i128>();
        assert_eq!((0..ranks).map(|rank| volume(decomposition.region(rank))).sum::<i128>(), volume(Region::WHOLE));
        let reach = [(0.1 * UNIT as f64 / (ranks as f64).cbrt()) as i64; 3];
        let routes = |rank| decomposition.routes(rank, reach, [true; 3]);
        let sample = (0..ranks).step_by(ranks / 300 + 1).map(|rank| {
            let (own, region) = (routes(rank), decomposition.region(rank));
            for &Route { peer, image, .. } in &own {
                assert!(routes(peer).iter().any(|back| back.peer == rank && back.image == image.map(|turns| -turns)));
            }
            // Whoever owns a place just outside a corner needs that corner as a ghost.
            let outside = region.low.map(|low| (low - reach[0] / 2).rem_euclid(UNIT));
            let [owner, peer] = [region.low, outside].map(|place| decomposition.owner(place));
            assert!(owner == rank && own.iter().any(|route| route.peer == peer && route.region.contains(region.low)));
            (own.chunk_by(|a, b| a.peer == b.peer).count(), own.len())
        });
        sample.fold((0, 0), |most, found| (most.0.max(found.0), most.1.max(found.1)))
    }

    #[test]
    fn messages_do_not_grow_with_the_ranks() {
        for ranks in [1000, 10_007, 100_000] {
            let (peers, routes) = check(&Decomposition::uniform(ranks, [1.0; 3]));
            assert!(peers <= 40 && routes <= 40, "{ranks} ranks: {peers} peers and {routes} routes");
        }
    }

    #[test]
    fn a_hundred_thousand_ranks_get_equal_shares() {
        const EACH: usize = 5;
        let (ranks, mut random) = (100_000, Random::new(1, 0, 0));
        let mut skewed = || ((random.uniform() + random.uniform().powi(2)) / 2.0 * UNIT as f64) as i64;
        let mut points: Vec<_> = (0..ranks * EACH).map(|_| [(); 3].map(|()| skewed())).collect();
        points.sort_unstable_by_key(|point| point.map(|along| along >> 27));
        let on_device = uploaded(&points);
        let weigh = |cuts: &[Cut], depth, searches: &[Bins]| {
            let mut costs = vec![0; searches.len() * BINS];
            for (point, (_, node)) in points.iter().zip(descents(cuts, &on_device, depth)) {
                let Bins { axis, low, step } = searches[node as usize];
                let bin = costs[node as usize * BINS..][..BINS].get_mut((point[axis] - low).div_euclid(step) as usize);
                bin.into_iter().for_each(|cost| *cost += 1000);
            }
            Ok(costs)
        };
        let (balanced, mut held) =
            (Decomposition::uniform(ranks, [1.0; 3]).balanced([1.0; 3], weigh).unwrap(), vec![0_usize; ranks]);
        descents(&balanced.cuts, &on_device, 32).into_iter().for_each(|(rank, _)| held[rank as usize] += 1);
        assert!(held.iter().all(|held| held.abs_diff(EACH) <= 1));
        assert!(check(&balanced).0 < 100);
    }
}
