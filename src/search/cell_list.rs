//! The rows of a table, sorted into cells.
//!
//! Each row counts itself in its bucket, and joins that bucket's chain. A scan of the counts gives each bucket its start.
//! A row's place then follows from how many in its chain come before it, by id. That takes the square of a bucket's size,
//! so where buckets are crowded a radix sort finds the same places.

#![allow(unsafe_code)]

use super::Cells;
use super::curve::id_of;
use crate::backend::{Device, Work};
use crate::domain::{Geometry, UNIT, lift};
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::raw::Raw;
use crate::math::{Max, Real, VecN};
use crate::parallel::{Scan, SortByKeys};
use crate::storage::{Buffer, Distinct, View};
use corpuscle_macros::{Aggregate, Data, helper, kernel};
use std::sync::Arc;

/// The chain of a larger bucket is not followed.
const LARGEST_BUCKET: u32 = 2048;
/// A larger one is a crowd. The margin covers buckets that differ between `sort` and `store`, where they are folded.
const LARGEST_UNCROWDED: u32 = LARGEST_BUCKET / 4;

/// A search reads whole groups of points, and so up to this many past the last.
pub(super) const POINTS_PER_GROUP: u32 = 8;

/// What the rows are sorted by. The positions are inside the box, and the ghosts follow the `owned` particles.
pub(crate) struct Members<'a, R: Real, const D: usize> {
    pub geometry: &'a Geometry,
    pub positions: &'a View<VecN<R, D>>,
    pub ids: &'a View<u64>,
    pub owned: usize,
    pub ghost_images: &'a View<[i32; 3]>,
}

/// A row in the chain of its bucket.
#[derive(Aggregate, Clone, Copy)]
struct Link {
    bucket: u32,
    /// How many rows came there before it, and one more than the last of those, or 0.
    arrival: u32,
    previous: u32,
}

#[derive(Clone, Copy, Data)]
struct Chains {
    /// The number of rows in each bucket, until a scan turns that into its start.
    starts: Raw<u32>,
    /// One more than the last row to arrive in each bucket, or 0.
    heads: Raw<u32>,
    links: Raw<Link>,
}

#[helper]
impl Chains {
    /// The size of a row's bucket.
    unsafe fn crowd(&self, row: usize) -> u32 {
        let bucket = self.links.get(row).bucket as usize;
        self.starts.get(bucket + 1) - self.starts.get(bucket)
    }

    /// A row's place by bucket, id and row. In a bucket that is too large it goes by the arrivals.
    unsafe fn place(&self, ids: &View<u64>, row: usize) -> usize {
        let link = self.links.get(row);
        let mut place = self.starts.get(link.bucket as usize);
        if self.crowd(row) > LARGEST_BUCKET {
            return (place + link.arrival) as usize;
        }
        let id = ids.at(row);
        let mut next = self.heads.get(link.bucket as usize) as usize;
        while next != 0 {
            let other = next - 1;
            let other_id = ids.at(other);
            place += ((other_id < id) | (other_id == id) & (other < row)) as u32;
            next = self.links.get(other).previous as usize;
        }
        place as usize
    }
}

#[helper]
fn coordinate_of<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    positions: &View<VecN<R, D>>,
    owned: usize,
    ghost_images: &View<[i32; 3]>,
) -> [i64; 3] {
    let mut coordinate = geometry.coordinate(lift(positions.at(row)));
    if row >= owned {
        let image = ghost_images.at(row - owned);
        for axis in 0..3 {
            coordinate[axis] += image[axis] as i64 * UNIT;
        }
    }
    coordinate
}

#[kernel(index)]
fn coordinate<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    positions: &View<VecN<R, D>>,
    owned: usize,
    ghost_images: &View<[i32; 3]>,
) -> [i64; 3] {
    coordinate_of(row, geometry, positions, owned, ghost_images)
}

/// Also stores the coordinates of the ghosts.
#[kernel(index)]
unsafe fn join_bucket<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    cells: &Cells,
    positions: &View<VecN<R, D>>,
    owned: usize,
    ghost_images: &View<[i32; 3]>,
    chains: Chains,
    coordinates: Raw<[i64; 3]>,
) {
    let coordinate = coordinate_of(row, geometry, positions, owned, ghost_images);
    if row >= owned {
        coordinates.set(row, coordinate);
    }
    // A row is outside the cells only if a fault has spoilt its position. The launches that follow must still be sound.
    let bucket = cells.bucket_of(coordinate).min(cells.bucket_count() as u32 - 1);
    let arrival = chains.starts.increment(bucket as usize);
    let previous = chains.heads.exchange(bucket as usize, row as u32 + 1);
    chains.links.set(row, Link { bucket, arrival, previous });
}

#[kernel(index)]
fn bucket_of_row(row: usize, links: &View<Link>) -> u64 {
    links.at(row).bucket as u64
}

/// Numbers the arrivals in each bucket anew, in an order of all rows by their buckets.
#[kernel(index)]
unsafe fn arrive_in_order(place: usize, order: &View<u32>, chains: Chains) {
    let row = order.at(place) as usize;
    let link = chains.links.get(row);
    chains.links.set(row, Link { arrival: place as u32 - chains.starts.get(link.bucket as usize), ..link });
}

/// Comes after the chains have been made.
fn order_crowds(sort: &mut SortByKeys, links: &Buffer<Link>, ids: &View<u64>, chains: Chains) -> Result<()> {
    sort.begin(links.len(), id_of(ids))?;
    sort.sort_again(bucket_of_row(&links.view()))?;
    let order = sort.order().view();
    // SAFETY: the order has each row once, and those of a bucket from its start on.
    links.device.run(links.len(), unsafe { arrive_in_order(&order, chains) })
}

/// Also stores the coordinates, in the new order.
#[kernel(index)]
unsafe fn order_particles<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    positions: &View<VecN<R, D>>,
    ids: &View<u64>,
    chains: Chains,
    order: Raw<u32>,
    coordinates: Raw<[i64; 3]>,
) {
    let place = chains.place(ids, row);
    order.set(place, row as u32);
    coordinates.set(place, geometry.coordinate(lift(positions.at(row))));
}

/// Also stores the coordinates of the particles. It returns the size of the largest bucket.
#[kernel(index)]
unsafe fn store_point<R: Real, const D: usize>(
    row: usize,
    geometry: &Geometry,
    cells: &Cells,
    positions: &View<VecN<R, D>>,
    owned: usize,
    ids: &View<u64>,
    chains: Chains,
    coordinates: Raw<[i64; 3]>,
    points: Raw<[u32; 4]>,
) -> Max<u32> {
    if row < owned {
        coordinates.set(row, geometry.coordinate(lift(positions.at(row))));
    }
    let [x, y, z] = cells.test_position(coordinates.get(row)).0;
    points.set(chains.place(ids, row), [x.to_bits(), y.to_bits(), z.to_bits(), row as u32]);
    Max(chains.crowd(row))
}

pub(crate) struct CellList {
    /// The fixed-point coordinate of each row. That of a periodic image lies outside `0..UNIT`.
    coordinates: Buffer<[i64; 3]>,
    pub(super) cells: Cells,
    /// Where each bucket starts among the points, and where the last ends. The heads of the chains follow, and then
    /// the memory of the scan.
    pub(super) buckets: Buffer<u32>,
    links: Buffer<Link>,
    scan: Scan,
    order: Distinct,
    /// Four words for each row, by bucket: its test position, and its number.
    pub(super) points: Buffer<[u32; 4]>,
    /// How many rows are stored, or `None` while they are not.
    stored_rows: Option<usize>,
    /// Without them there are only coordinates, for a set that is searched by a tree.
    pub(super) has_points: bool,
    /// It is there while buckets are crowded.
    crowd_sort: Option<SortByKeys>,
}

impl CellList {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            coordinates: Buffer::new(device),
            cells: Cells::zero(),
            buckets: Buffer::new(device),
            links: Buffer::new(device),
            scan: Scan::new(device),
            order: Distinct::new(device),
            points: Buffer::new(device),
            stored_rows: None,
            has_points: false,
            crowd_sort: None,
        }
    }

    pub fn coordinates(&self) -> &Buffer<[i64; 3]> {
        &self.coordinates
    }

    /// What the last `sort` has found.
    pub fn order(&self) -> &Distinct {
        &self.order
    }

    /// Puts the first `rows` into the chains of their buckets.
    fn chain<R: Real, const D: usize>(
        &mut self,
        cells: Cells,
        members: &Members<'_, R, D>,
        rows: usize,
    ) -> Result<Chains> {
        let Members { geometry, positions, ids, owned, ghost_images } = *members;
        // No call may fault, or the chains would have gaps.
        assert!(rows <= positions.len().min(ids.len()).min(owned + ghost_images.len()) && rows < u32::MAX as usize);
        self.stored_rows = None;
        self.cells = cells;
        let ends = cells.bucket_count() + 1;
        let starts = self.buckets.zeroed(2 * ends + self.scan.zeros_needed::<u32>(ends).div_ceil(size_of::<u32>()))?;
        let zeros_for_scan = starts.cast(2 * ends * size_of::<u32>());
        let chains = Chains { starts, heads: starts.cast(ends * size_of::<u32>()), links: self.links.reserve(rows)? };
        let coordinates = self.coordinates.reserve(rows)?;
        // SAFETY: each call has a row of its own, and keeps to the buckets. The scan has what it asked for.
        unsafe {
            let join = join_bucket::<R, D>(geometry, &cells, positions, owned, ghost_images, chains, coordinates);
            self.links.device.run(rows, join)?;
            self.scan.exclusive_with(starts, ends, zeros_for_scan)?;
        }
        if let Some(sort) = &mut self.crowd_sort {
            order_crowds(sort, &self.links, ids, chains)?;
        }
        Ok(chains)
    }

    /// Finds the order of the particles by cell, and within each cell by id. The coordinates are left in that order.
    pub fn sort<R: Real, const D: usize>(&mut self, cells: Cells, members: &Members<'_, R, D>) -> Result<()> {
        let Members { geometry, positions, ids, owned, .. } = *members;
        let chains = self.chain(cells, members, owned)?;
        let order = self.order.open().reserve(owned)?;
        // SAFETY: the strict order within a bucket gives each row a place of its own.
        unsafe {
            let put = order_particles::<R, D>(geometry, positions, ids, chains, order, self.coordinates.raw());
            self.links.device.run(owned, put)?;
            self.order.close(owned);
        }
        Ok(())
    }

    /// Sorts the particles and their ghosts, and keeps them for searches.
    ///
    /// It returns whether it has come upon a crowd that it was not ready for. The order is then arbitrary, and so was that
    /// of the last `sort`. Both will be right if they are repeated.
    pub fn store<R: Real, const D: usize>(&mut self, cells: Cells, members: &Members<'_, R, D>) -> Result<bool> {
        let Members { geometry, positions, ids, owned, ghost_images } = *members;
        let rows = owned + ghost_images.len();
        let chains = self.chain(cells, members, rows)?;
        let points = self.points.reserve(rows + POINTS_PER_GROUP as usize)?;
        let coordinates = self.coordinates.raw();
        // SAFETY: the strict order within a bucket gives each row a place of its own.
        let put = unsafe { store_point::<R, D>(geometry, &cells, positions, owned, ids, chains, coordinates, points) };
        let Max(crowd) = self.links.device.run(Work::heavy(rows), put)?;
        self.stored_rows = Some(rows);
        self.has_points = true;
        let kept = self.crowd_sort.take();
        let is_crowded = crowd > LARGEST_UNCROWDED;
        let is_surprised = is_crowded && kept.is_none();
        if is_crowded {
            self.crowd_sort = Some(kept.unwrap_or_else(|| SortByKeys::new(&self.links.device)));
        }
        Ok(is_surprised)
    }

    /// Keeps only the coordinates of the particles and their ghosts.
    pub fn store_coordinates<R: Real, const D: usize>(&mut self, members: &Members<'_, R, D>) -> Result<()> {
        let Members { geometry, positions, owned, ghost_images, .. } = *members;
        let rows = owned + ghost_images.len();
        self.stored_rows = None;
        self.has_points = false;
        self.coordinates.target(rows)?.fill(coordinate::<R, D>(geometry, positions, owned, ghost_images))?;
        self.stored_rows = Some(rows);
        Ok(())
    }

    /// Above every row that a search finds.
    pub(super) fn rows(&self) -> usize {
        self.stored_rows.expect("a search comes after `store`")
    }
}
