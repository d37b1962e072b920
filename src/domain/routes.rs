//! Which ranks need which of a rank's particles as ghosts.
//!
//! Each periodic image of the rank's region is grown by the reach and looked up in the tree. So the work follows the
//! number of neighbouring ranks, and not that of all ranks.

use super::{Decomposition, Region, UNIT};

/// This rank's particles in `region` are ghosts on `peer`, as their periodic image `image`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct GhostRoute {
    pub peer: usize,
    pub image: [i32; 3],
    pub region: Region,
}

impl Decomposition {
    /// The routes to every other rank and image within `reach` of this rank. They are sorted by peer, with those to the
    /// rank itself last.
    pub fn routes(&self, rank: usize, reach: [i64; 3], periodic: [bool; 3]) -> Vec<GhostRoute> {
        let own = self.region(rank);
        let mut routes = Vec::new();
        if own.is_empty() {
            return routes;
        }
        for image in images_within(reach, periodic) {
            let way_back = image.map(|edges| -edges);
            self.visit_overlaps(&own.shifted(image).grown(reach), &mut |peer, peer_region| {
                let is_own_region = peer == rank && image == [0; 3];
                if !is_own_region {
                    routes.push(GhostRoute { peer, image, region: peer_region.grown(reach).shifted(way_back) });
                }
            });
        }
        routes.sort_by_key(|route| (route.peer == rank, route.peer));
        routes
    }
}

/// The periodic images of the box that come within `reach` of it, and the box itself. The first axis varies fastest.
fn images_within(reach: [i64; 3], periodic: [bool; 3]) -> impl Iterator<Item = [i32; 3]> {
    let along = move |axis: usize| {
        let farthest = if periodic[axis] { (reach[axis] / UNIT + 1) as i32 } else { 0 };
        -farthest..=farthest
    };
    let rows = along(2).flat_map(move |z| along(1).map(move |y| (y, z)));
    rows.flat_map(move |(y, z)| along(0).map(move |x| [x, y, z]))
}
