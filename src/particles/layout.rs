//! What is built from the anchors: the order by cell, the ghosts, and the points of the search.

use super::Set;
use super::cells::{Cells, Reach};
use super::ghosts::Ghosts;
use super::search::Points;
use crate::backend::Device;
use crate::domain::{Geometry, Region, UNIT, lift};
use crate::storage::{Buffer, Mask};
use crate::{Max, Real, Result, VecN, View, kernel};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// When neighbours were last renewed. It is the same on every rank.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Renewal {
    /// The distance that the ghosts and cells serve, and the largest that has been asked of them.
    pub distance: f64,
    pub asked: f64,
    /// How often pair loops have found that the particles moved since.
    pub age: u64,
}

pub(crate) struct Layout {
    /// `None` while the anchors are not valid. Adding or removing a particle does that.
    pub renewal: Option<Renewal>,
    /// Whether each particle is on the rank that owns its anchor.
    pub is_placed: bool,
    /// Unique in the process, and `None` while the order, the ghosts and the cells are not those of the anchors.
    pub serial: Option<u64>,
    /// The version of the positions that the last pair loop saw, if they have not changed but for their order.
    pub seen: Option<u64>,
    /// The square of the farthest move from the anchors, with the version of the positions that it is for.
    drift: Option<(u64, f64)>,
    /// The part of this rank's region that no ghost is within reach of.
    pub(super) interior: Region,
    pub(super) ghosts: Ghosts,
    /// Of particles and ghosts, with the ghosts' images added.
    pub coordinates: Buffer<[i64; 3]>,
    pub(super) points: Points,
}

impl Layout {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            renewal: None,
            is_placed: false,
            serial: None,
            seen: None,
            drift: None,
            interior: Region::WHOLE,
            ghosts: Ghosts::new(device),
            coordinates: Buffer::new(device),

            points: Points::new(device),
        }
    }

    pub fn invalidate(&mut self) {
        (self.renewal, self.drift) = (None, None);
        self.displace();
    }

    /// Keeps the anchors, whose owners have changed.
    pub fn displace(&mut self) {
        (self.is_placed, self.serial) = (false, None);
    }
}

#[kernel(index)]
fn locate<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    anchors: &View<VecN<R, D>>,
    owned: usize,
    images: &View<[i32; 3]>,
) -> [i64; 3] {
    let mut coordinate = geometry.coordinate(lift(anchors.at(row)));
    if row >= owned {
        let image = images.at(row - owned);
        for axis in 0..3 {
            coordinate[axis] += image[axis] as i64 * UNIT;
        }
    }
    coordinate
}

#[kernel(index)]
fn drift<R: Real, const D: usize>(row: usize, positions: &View<VecN<R, D>>, anchors: &View<VecN<R, D>>) -> Max<f64> {
    Max((positions.at(row) - anchors.at(row)).cast::<f64>().norm_squared())
}

impl Set {
    /// Gives the first rows their coordinates, and returns cells for as many.
    fn locate<R: Real, const D: usize>(&mut self, rows: usize, reach: Reach) -> Result<Cells> {
        let (anchors, images) = (self.table.view(self.anchor_column()), self.layout.ghosts.images.view());
        self.layout.coordinates.target(rows)?.fill(locate::<R, D>(
            &self.geometry,
            &anchors,
            self.table.len(),
            &images,
        ))?;
        Ok(Cells::new(&self.geometry, &self.decomposition.region(self.context.rank()), reach, rows))
    }

    fn sort_by_cell<R: Real, const D: usize>(&mut self, reach: Reach) -> Result<()> {
        let (cells, ids) = (self.locate::<R, D>(self.table.len(), reach)?, self.id_column());
        let order = self.layout.points.sort(cells, &self.layout.coordinates, &self.table.view(ids))?;
        self.table.gather(order)?;
        self.locate::<R, D>(self.table.len(), reach).map(drop)
    }

    fn store_points<R: Real, const D: usize>(&mut self, reach: Reach) -> Result<()> {
        let (cells, ids) = (self.locate::<R, D>(self.table.len() + self.layout.ghosts.len(), reach)?, self.id_column());
        self.layout.points.store(cells, &self.layout.coordinates, &self.table.view(ids))
    }

    /// Collective: migrates, sorts, and makes ghosts of the columns in `shared`. Given a distance, it first renews the
    /// anchors for pairs within that.
    pub(super) fn rebuild<R: Real, const D: usize>(
        &mut self,
        distance: Option<f64>,
        shared: Mask,
        doomed: Mask,
    ) -> Result<()> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        self.migrate::<R, D>(distance.is_some(), doomed)?;
        let renewal = distance.map(|distance| Renewal { distance, asked: 0.0, age: 0 }).or(self.layout.renewal);
        let reach = Reach::new::<R>(&self.geometry, renewal.map_or(0.0, |renewal| renewal.distance));
        let sorted = self.sort_by_cell::<R, D>(reach);
        self.plan_ghosts(reach.units(&self.geometry), sorted)?;
        self.refresh_ghosts::<R, D>(shared | 1 << self.anchor_column() | 1 << self.id_column())?;
        let stored = self.store_points::<R, D>(reach);
        self.context.comm.agree("the sorting into cells", stored)?;
        let (version, layout) = (self.position_version(), &mut self.layout);
        (layout.renewal, layout.serial, layout.seen) =
            (renewal, Some(SERIALS.fetch_add(1, Ordering::Relaxed)), Some(version));
        layout.drift = distance.map(|_| (version, 0.0));
        Ok(())
    }

    /// The farthest that one of this rank's particles is from its valid anchor. Both must be current on the device.
    pub(super) fn drift<R: Real, const D: usize>(&mut self) -> Result<f64> {
        let version = self.position_version();
        if self.layout.drift.is_none_or(|(known, _)| known != version) {
            let (positions, anchors) = (self.table.view(self.position), self.table.view(self.anchor_column()));
            let kernel = drift::<R, D>(&positions, &anchors);
            self.layout.drift = Some((version, self.context.device.run(self.table.len(), kernel)?.0));
        }
        Ok(self.layout.drift.map_or(0.0, |(_, square)| if square < 0.0 { 0.0 } else { square.sqrt() }))
    }
}
