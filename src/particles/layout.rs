//! What is built from the positions at one moment: the order by cell, the ghosts, and the points of the search.

use super::Set;
use super::cells::{Cells, Reach, Search};
use super::ghosts::Ghosts;
use crate::backend::Device;
use crate::domain::{Geometry, UNIT, lift};
use crate::kernel::raw::Raw;
use crate::parallel::Binning;
use crate::storage::{Buffer, Mask};
use crate::{Aggregate, Max, Real, Result, VecN, kernel};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(super) struct Layout {
    /// Unique in the process, and `None` while nothing here is valid.
    pub serial: Option<u64>,
    /// The distance that the ghosts and cells serve, and the largest that has been asked of them.
    pub distance: f64,
    pub asked: f64,
    /// How often pair loops have found that the particles moved since it was built.
    pub age: u64,
    /// The version of the positions that the last pair loop saw.
    pub seen: u64,
    /// The square of the farthest move from `anchors`, with the version of the positions that it is for.
    drift: (u64, f64),
    pub ghosts: Ghosts,
    /// Of particles and ghosts, with the ghosts' images added.
    pub coordinates: Buffer<[i64; 3]>,
    /// The positions at that moment, as planes of their own type.
    anchors: Buffer<u8>,
    cells: Cells,
    binning: Binning,
    points: Buffer<u32>,
}

impl Layout {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            serial: None,
            distance: 0.0,
            asked: 0.0,
            age: 0,
            seen: 0,
            drift: (0, 0.0),
            ghosts: Ghosts::new(device),
            coordinates: Buffer::new(device),
            anchors: Buffer::new(device),
            cells: Cells::zero(),
            binning: Binning::new(device),
            points: Buffer::new(device),
        }
    }

    pub fn invalidate(&mut self) {
        self.serial = None;
    }

    pub fn search(&self, geometry: &Geometry, reach: Reach) -> Search {
        Search::new(geometry, self.cells, reach, self.binning.starts.raw(), self.points.raw())
    }
}

#[kernel(index)]
unsafe fn locate<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    positions: Raw<VecN<R, D>>,
    owned: usize,
    images: Raw<[i32; 3]>,
    coordinates: Raw<[i64; 3]>,
    anchors: Raw<VecN<R, D>>,
) {
    let mut coordinate = geometry.coordinate(lift(positions.get(row)));
    if row >= owned {
        let image = images.get(row - owned);
        for axis in 0..3 {
            coordinate[axis] += image[axis] as i64 * UNIT;
        }
    } else if !anchors.is_null() {
        anchors.set(row, positions.get(row));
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
    fn anchors<R: Real, const D: usize>(&mut self) -> Result<Raw<VecN<R, D>>> {
        self.layout.anchors.reserve_as(self.table.len())
    }

    fn locate<R: Real, const D: usize>(&mut self, rows: usize, anchors: Raw<VecN<R, D>>) -> Result<()> {
        let (coordinates, images) = (self.layout.coordinates.reserve(rows)?, self.layout.ghosts.images.raw());
        let (positions, owned) = (self.table.raw(self.position), self.table.len());
        // SAFETY: the rows are particles or ghosts, and each call has one of its own.
        self.context.device.run(rows, unsafe { locate(&self.geometry, positions, owned, images, coordinates, anchors) })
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
        self.locate::<R, D>(owned, Raw::null())?;
        self.bin(owned, reach)?;
        // SAFETY: the order lists each row once.
        unsafe { self.table.gather(&self.layout.binning.order, owned) }?;
        self.locate::<R, D>(owned, Raw::null())
    }

    fn store_points<R: Real, const D: usize>(&mut self, reach: Reach) -> Result<()> {
        let (rows, anchors) = (self.table.len() + self.layout.ghosts.len(), self.anchors::<R, D>()?);
        self.locate(rows, anchors)?;
        self.shift_ghosts::<R, D>()?;
        self.bin(rows, reach)?;
        let Layout { cells, coordinates, binning, points, .. } = &mut self.layout;
        // SAFETY: the order lists located rows, and each call has a quad of its own.
        self.context
            .device
            .run(rows, unsafe { store_point(cells, coordinates.raw(), binning.order.raw(), points.reserve(4 * rows)?) })
    }

    /// Collective: migrates, sorts, and makes ghosts for pairs within `distance`.
    pub(super) fn rebuild<R: Real, const D: usize>(&mut self, distance: f64, doomed: Mask) -> Result<()> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        self.migrate::<R, D>(doomed)?;
        let reach = Reach::new::<R>(&self.geometry, distance);
        let sorted = self.sort_by_cell::<R, D>(reach);
        self.plan_ghosts(reach.units(&self.geometry), sorted)?;
        self.send_ghosts(self.position_mask() | 1 << self.id_column())?;
        let stored = self.store_points::<R, D>(reach);
        self.context.comm.agree("the sorting into cells", stored)?;
        let (layout, version) = (&mut self.layout, self.table.columns[self.position].version);
        layout.serial = Some(SERIALS.fetch_add(1, Ordering::Relaxed));
        (layout.distance, layout.asked, layout.age, layout.seen, layout.drift) =
            (distance, 0.0, 0, version, (version, 0.0));
        Ok(())
    }

    /// The farthest that one of this rank's particles has moved since the valid layout was built.
    pub(super) fn drift<R: Real, const D: usize>(&mut self) -> Result<f64> {
        let (version, anchors) = (self.table.columns[self.position].version, self.anchors::<R, D>()?);
        if self.layout.drift.0 != version {
            // SAFETY: a valid layout has an anchor for every row.
            let kernel = unsafe { drift(self.table.raw(self.position), anchors) };
            self.layout.drift = (version, self.context.device.run(self.table.len(), kernel)?.0);
        }
        Ok(self.layout.drift.1.sqrt())
    }
}
