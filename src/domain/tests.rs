//! Decompositions of far more ranks than a test can start.

use super::balance::{BINS_PER_NODE, Histograms, Weighing};
use super::descent::{MAX_DEPTH, descend};
use super::median::{BINS, Bins};
use super::{Cut, Decomposition, GhostRoute, Region, UNIT};
use crate::backend::Device;
use crate::kernel::aggregate::Aggregate;
use crate::math::Random;
use crate::storage::{Buffer, View};
use corpuscle_macros::kernel;

fn uploaded<T: Aggregate>(values: &[T]) -> Buffer<T> {
    let mut buffer = Buffer::new(Device::host());
    buffer.upload(values).unwrap();
    buffer
}

#[kernel(index)]
fn descend_to_point(point: usize, cuts: &View<Cut>, points: &View<[i64; 3]>, depth: u32) -> u32 {
    descend(cuts, points.at(point), depth)
}

fn descents(cuts: &[Cut], points: &Buffer<[i64; 3]>, depth: u32) -> Vec<u32> {
    let cuts = uploaded(cuts);
    let mut found = Buffer::new(Device::host());
    found.target(points.len()).unwrap().fill(descend_to_point(&cuts.view(), &points.view(), depth)).unwrap();
    found.download().unwrap()
}

fn volume(region: Region) -> i128 {
    (0..3).map(|axis| i128::from(region.width(axis))).product()
}

/// The most that any one rank has.
#[derive(Default)]
struct Busiest {
    peers: usize,
    routes: usize,
}

/// Checks that the regions fill the box, and checks and counts the routes of a sample of the ranks.
fn check(decomposition: &Decomposition) -> Busiest {
    let ranks = decomposition.cuts.len();
    assert_eq!((0..ranks).map(|rank| volume(decomposition.region(rank))).sum::<i128>(), volume(Region::WHOLE));
    let reach = (0.1 * UNIT as f64 / (ranks as f64).cbrt()) as i64;
    let routes_of = |rank| decomposition.routes(rank, [reach; 3], [true; 3]);
    let mut busiest = Busiest::default();
    for rank in (0..ranks).step_by(ranks / 300 + 1) {
        let routes = routes_of(rank);
        for &GhostRoute { peer, image, .. } in &routes {
            assert!(routes_of(peer).iter().any(|back| back.peer == rank && back.image == image.map(|edges| -edges)));
        }
        // Whoever owns a place just outside a corner needs that corner as a ghost.
        let corner = decomposition.region(rank).low;
        let peer = decomposition.owner(corner.map(|low| (low - reach / 2).rem_euclid(UNIT)));
        assert_eq!(decomposition.owner(corner), rank);
        assert!(routes.iter().any(|route| route.peer == peer && route.region.contains(corner)));

        busiest.peers = busiest.peers.max(routes.chunk_by(|a, b| a.peer == b.peer).count());
        busiest.routes = busiest.routes.max(routes.len());
    }
    busiest
}

#[test]
fn messages_do_not_grow_with_the_ranks() {
    for ranks in [1000, 10_007, 100_000] {
        let Busiest { peers, routes } = check(&Decomposition::uniform(ranks, [1.0; 3]));
        assert!(peers <= 40 && routes <= 40, "{ranks} ranks: {peers} peers and {routes} routes");
    }
}

#[test]
fn a_hundred_thousand_ranks_get_equal_shares() {
    const RANKS: usize = 100_000;
    const POINTS_PER_RANK: usize = 5;
    let mut random = Random::new(1, 0, 0);
    let mut skewed = || ((random.uniform() + random.uniform().powi(2)) / 2.0 * UNIT as f64) as i64;
    let mut points: Vec<_> = (0..RANKS * POINTS_PER_RANK).map(|_| [skewed(), skewed(), skewed()]).collect();
    // Points that are close descend alike, which spares the cache.
    points.sort_unstable_by_key(|point| point.map(|along| along >> 27));
    let on_device = uploaded(&points);
    let weigh = |Weighing { cuts, depth, nodes, bins }: Weighing<'_>| {
        let mut costs = vec![0; nodes.len() * BINS_PER_NODE];
        for (point, first_rank) in points.iter().zip(descents(cuts, &on_device, depth)) {
            let Ok(node) = nodes.binary_search(&first_rank.into()) else { continue };
            for (axis, Bins { low, width }) in bins[node].into_iter().enumerate() {
                let bin = (point[axis] - low).div_euclid(width) as usize;
                if bin < BINS {
                    costs[node * BINS_PER_NODE + axis * BINS + bin] += 1000;
                }
            }
        }
        Ok(Histograms { of_this_rank: costs.clone(), of_all_ranks: costs })
    };
    let uniform = Decomposition::uniform(RANKS, [1.0; 3]);
    let balanced = uniform.with_cuts([1.0; 3], &uniform.find_cuts([1.0; 3], weigh).unwrap());

    let mut owned = vec![0_usize; RANKS];
    for owner in descents(&balanced.cuts, &on_device, MAX_DEPTH) {
        owned[owner as usize] += 1;
    }
    assert!(owned.iter().all(|count| count.abs_diff(POINTS_PER_RANK) <= 1));
    assert!(check(&balanced).peers < 100);
}
