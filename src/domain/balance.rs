//! Moves the cuts of a decomposition until its ranks have equal costs: level by level, each cut to a weighted median.

use super::decomposition::{Cut, Decomposition, Region, split};
use crate::{Aggregate, Result};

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

impl Decomposition {
    /// `weigh` gets the cuts so far, a depth, and the bins of each node at that depth, numbered by their path from the
    /// root. It returns the cost in each bin, over all ranks.
    pub fn balanced(
        &self,
        lengths: [f64; 3],
        mut weigh: impl FnMut(&[Cut], u32, &[Bins]) -> Result<Vec<u64>>,
    ) -> Result<Self> {
        let (mut cuts, mut nodes) = (self.cuts.to_vec(), vec![(0..self.cuts.len(), Region::WHOLE)]);
        for depth in 0..self.cuts.len().next_power_of_two().trailing_zeros() {
            let whole = |(_, region): &(_, Region)| {
                let axis = region.longest_axis(lengths);
                Bins { axis, low: region.low[axis], step: (region.high[axis] - region.low[axis]) / BINS as i64 + 1 }
            };
            // The cost that each node still wants below its cut, once its total is known.
            let (mut searches, mut wanted): (Vec<_>, _) = (nodes.iter().map(whole).collect(), vec![None; nodes.len()]);
            let mut places = vec![0; nodes.len()];
            for _ in 0..ROUNDS {
                let costs = weigh(&cuts, depth, &searches)?;
                for (node, costs) in costs.chunks(BINS).enumerate() {
                    let (ranks, Bins { low, step, .. }) = (nodes[node].0.len(), &mut searches[node]);
                    let share =
                        || (u128::from(costs.iter().sum::<u64>()) * (ranks / 2) as u128 / ranks.max(1) as u128) as u64;
                    let (wanted, mut bin) = (wanted[node].get_or_insert_with(share), 0);
                    while bin < BINS - 1 && costs[bin] <= *wanted {
                        (*wanted, bin) = (*wanted - costs[bin], bin + 1);
                    }
                    *low += bin as i64 * *step;
                    places[node] = if 2 * *wanted > costs[bin] { *low + *step } else { *low };
                    *step = (*step + BINS as i64 - 1) / BINS as i64;
                }
            }
            let halves =
                nodes.iter().zip(searches).zip(places).flat_map(|(((ranks, region), Bins { axis, .. }), place)| {
                    let (halves, cut) =
                        (split(ranks), Cut { axis, at: place.clamp(region.low[axis], region.high[axis]) });
                    if ranks.len() > 1 {
                        cuts[halves[1].start] = cut;
                    }
                    halves.into_iter().zip(region.halves(cut))
                });
            nodes = halves.collect();
        }
        Ok(Self { cuts: cuts.into(), generation: self.generation + 1 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;
    use crate::domain::{Owners, Route, UNIT};
    use crate::kernel::aggregate::{Planes, to_bytes};
    use crate::kernel::raw::Raw;

    fn with_tree<T>(cuts: &[Cut], work: impl FnOnce(Owners) -> T) -> T {
        let mut bytes = Vec::new();
        cuts.iter().for_each(|cut| to_bytes(cut, &mut bytes));
        let planes = Planes { base: bytes.as_mut_ptr().expose_provenance(), stride: cuts.len() };
        // SAFETY: the planes have a row for each cut.
        cuts.iter().enumerate().for_each(|(row, cut)| unsafe { planes.store(row, cut) });
        work(Owners { cuts: Raw::new(planes), ranks: cuts.len() as u32 })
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
            // SAFETY: the tree has a cut for each rank.
            let [owner, peer] = with_tree(&decomposition.cuts, |tree| {
                [region.low, outside].map(|place| unsafe { tree.of(place) } as usize)
            });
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
        const EACH: usize = 10;
        let (ranks, mut random) = (100_000, Random::new(1, 0, 0));
        let mut skewed = || ((random.uniform() + random.uniform().powi(2)) / 2.0 * UNIT as f64) as i64;
        let mut points: Vec<_> = (0..ranks * EACH).map(|_| [(); 3].map(|()| skewed())).collect();
        points.sort_unstable_by_key(|point| point.map(|along| along >> 27));
        let weigh = |cuts: &[Cut], depth, searches: &[Bins]| {
            let mut costs = vec![0; searches.len() * BINS];
            with_tree(cuts, |tree| {
                for point in &points {
                    // SAFETY: the tree has a cut for each rank.
                    let node = unsafe { tree.descend(*point, depth) }.1 as usize;
                    let Bins { axis, low, step } = searches[node];
                    costs[node * BINS..][..BINS]
                        .get_mut((point[axis] - low).div_euclid(step) as usize)
                        .into_iter()
                        .for_each(|cost| *cost += 1000);
                }
            });
            Ok(costs)
        };
        let (balanced, mut held) =
            (Decomposition::uniform(ranks, [1.0; 3]).balanced([1.0; 3], weigh).unwrap(), vec![0_usize; ranks]);
        // SAFETY: the tree has a cut for each rank.
        with_tree(&balanced.cuts, |tree| {
            points.iter().for_each(|&point| held[unsafe { tree.of(point) } as usize] += 1)
        });
        assert!(held.iter().all(|held| held.abs_diff(EACH) <= 1));
        assert!(check(&balanced).0 < 100);
    }
}
