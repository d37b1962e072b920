//! What is built from the anchors: the order by cell, the ghosts, and the points of the search.

use super::Set;
use super::cells::{Cells, Reach, Search};
use super::ghosts::Ghosts;
use crate::backend::Device;
use crate::domain::{Geometry, Region, UNIT, lift};
use crate::kernel::raw::Raw;
use crate::parallel::Binning;
use crate::storage::{Buffer, Mask};
use crate::{Aggregate, Max, Real, Result, VecN, kernel};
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
    cells: Cells,
    binning: Binning,
    points: Buffer<u32>,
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

            cells: Cells::zero(),
            binning: Binning::new(device),
            points: Buffer::new(device),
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

    pub(super) fn search(&self, geometry: &Geometry, reach: Reach) -> Search {
        Search::new(geometry, self.cells, reach, self.binning.starts.raw(), self.points.raw())
    }
}

#[kernel(index)]
unsafe fn locate<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    anchors: Raw<VecN<R, D>>,
    owned: usize,
    images: Raw<[i32; 3]>,
    coordinates: Raw<[i64; 3]>,
) {
    let mut coordinate = geometry.coordinate(lift(anchors.get(row)));
    if row >= owned {
        let image = images.get(row - owned);
        for axis in 0..3 {
            coordinate[axis] += image[axis] as i64 * UNIT;
        }
    }
    coordinates.set(row, coordinate);
}

#[kernel(index)]
unsafe fn bucket_of(row: usize, cells: &Cells, coordinates: Raw<[i64; 3]>) -> u32 {
    cells.bucket_of(coordinates.get(row))
}

#[kernel(index)]
unsafe fn store_point(point: usize, cells: &Cells, coordinates: Raw<[i64; 3]>, order: Raw<u32>, points: Raw<u32>) {
    let row = order.get(point);
    let [x, y, z] = cells.place(coordinates.get(row as usize)).0;
    points.set_quad(point, [x.to_bits(), y.to_bits(), z.to_bits(), row]);
}

#[kernel(index)]
unsafe fn drift<R: Real, const D: usize>(row: usize, positions: Raw<VecN<R, D>>, anchors: Raw<VecN<R, D>>) -> Max<f64> {
    Max((positions.get(row) - anchors.get(row)).cast::<f64>().norm_squared())
}

impl Set {
    fn locate<R: Real, const D: usize>(&mut self, rows: usize) -> Result<()> {
        let (coordinates, images) = (self.layout.coordinates.reserve(rows)?, self.layout.ghosts.images.raw());
        let (anchors, owned) = (self.table.raw(self.anchor_column()), self.table.len());
        // SAFETY: the rows are particles or ghosts, and each call has one of its own.
        self.context.device.run(rows, unsafe { locate::<R, D>(&self.geometry, anchors, owned, images, coordinates) })
    }

    /// Sorts rows that have been located. They lie within reach of this rank's region, so in its cells.
    fn bin(&mut self, rows: usize, reach: Reach) -> Result<()> {
        let cells = Cells::new(&self.geometry, &self.decomposition.region(self.context.rank()), reach, rows);
        let (coordinates, ids) = (self.layout.coordinates.raw(), self.table.raw(self.id_column()));
        self.layout.cells = cells;
        // SAFETY: as said above, and the rows have their ids.
        unsafe { self.layout.binning.sort(rows, cells.buckets as usize, bucket_of(&cells, coordinates), ids) }
    }

    fn sort_by_cell<R: Real, const D: usize>(&mut self, reach: Reach) -> Result<()> {
        let owned = self.table.len();
        self.locate::<R, D>(owned)?;
        self.bin(owned, reach)?;
        // SAFETY: the order lists each row once.
        unsafe { self.table.gather(&self.layout.binning.order, owned) }?;
        self.locate::<R, D>(owned)
    }

    fn store_points<R: Real, const D: usize>(&mut self, reach: Reach) -> Result<()> {
        let rows = self.table.len() + self.layout.ghosts.len();
        self.locate::<R, D>(rows)?;
        self.bin(rows, reach)?;
        let Layout { cells, coordinates, binning, points, .. } = &mut self.layout;
        // SAFETY: the order lists located rows, and each call has a quad of its own.
        self.context
            .device
            .run(rows, unsafe { store_point(cells, coordinates.raw(), binning.order.raw(), points.reserve(4 * rows)?) })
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
            // SAFETY: both columns have every row.
            let kernel = unsafe { drift::<R, D>(self.table.raw(self.position), self.table.raw(self.anchor_column())) };
            self.layout.drift = Some((version, self.context.device.run(self.table.len(), kernel)?.0));
        }
        Ok(self.layout.drift.map_or(0.0, |(_, square)| if square < 0.0 { 0.0 } else { square.sqrt() }))
    }
}
