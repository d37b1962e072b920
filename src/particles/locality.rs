//! Keeps particles that only meet a grid in an order in which neighbours in memory are neighbours in space.
//!
//! A search sorts its particles at each rebuild. Without one, nothing would, and a transfer of particles in no order
//! is several times slower. So a transfer that migrates looks at a sample now and then, and sorts if that is scattered.

use super::Set;
use crate::backend::{Side, Work};
use crate::error::{ErrorKind, Result};
use crate::math::{Real, VecN};
use crate::parallel::Sort;
use crate::storage::{View, gather_rows};
use corpuscle_macros::{Aggregate, helper, kernel};

/// The points around fewer particles than this stay in the caches anyway.
const FEWEST_ROWS: usize = 1 << 16;
/// A sort costs about as much as a step, so it must be rare.
const MIGRATIONS_PER_LOOK: u32 = 8;
const SAMPLES: usize = 4096;
/// Particles that are more cells apart than this share few lines of the cache.
const FAR: i64 = 4;
/// In a random order, half of the particles lie far behind the one before.
const MOST_JUMPS: u64 = SAMPLES as u64 / 4;

/// The cells of a mesh, in each of which particles have the same points.
#[derive(Aggregate, Clone, Copy)]
pub(crate) struct MeshCells<const D: usize> {
    /// The corner of cell 0.
    pub origin: VecN<f64, D>,
    /// The product of a vector with each of these is the cells that it spans along that axis.
    pub per_length: [VecN<f64, D>; D],
    pub shape: [i64; D],
}

#[helper]
impl<const D: usize> MeshCells<D> {
    /// The position need not have been wrapped.
    fn cell_of<R: Real>(&self, position: VecN<R, D>) -> [i64; D] {
        let offset = position.cast::<f64>() - self.origin;
        std::array::from_fn(|axis| (self.per_length[axis].dot(offset).floor() as i64).rem_euclid(self.shape[axis]))
    }

    /// It counts the cells in the order in which a grid stores its points.
    fn number_of(&self, cell: [i64; D]) -> u64 {
        (0..D).rev().fold(0, |number, axis| number * self.shape[axis] + cell[axis]) as u64
    }
}

#[kernel(index)]
fn cell_number<R: Real, const D: usize>(row: usize, cells: &MeshCells<D>, positions: &View<VecN<R, D>>) -> u64 {
    cells.number_of(cells.cell_of(positions.at(row)))
}

/// Returns 1 if the next particle is far away, and should have come earlier. After a sort, none is.
#[kernel(index)]
fn jumps_back<R: Real, const D: usize>(sample: usize, cells: &MeshCells<D>, positions: &View<VecN<R, D>>) -> u64 {
    // The last term keeps the samples from falling in step with the lines of a lattice.
    let row = sample * (positions.len() / SAMPLES) + sample % 13;
    let own = cells.cell_of(positions.at(row));
    let next = cells.cell_of(positions.at(row + 1));
    let mut is_far = false;
    for axis in 0..D {
        let apart = (own[axis] - next[axis]).abs();
        is_far |= apart.min(cells.shape[axis] - apart) > FAR;
    }
    (is_far && cells.number_of(next) < cells.number_of(own)) as u64
}

#[derive(Default)]
pub(super) struct Locality {
    migrations_until_look: u32,
    sort: Option<Box<Sort>>,
}

impl Set {
    /// Sorts this rank's particles by cell if they are scattered. A migration must follow.
    pub(super) fn keep_locality<R: Real, const D: usize>(&mut self, cells: &MeshCells<D>) -> Result<()> {
        let is_searched = self.validity.last_rebuild.is_some_and(|last| last.distance > 0.0);
        if is_searched || self.store.table.len() < FEWEST_ROWS {
            return Ok(());
        }
        if self.locality.migrations_until_look > 0 {
            self.locality.migrations_until_look -= 1;
            return Ok(());
        }
        self.locality.migrations_until_look = MIGRATIONS_PER_LOOK - 1;

        let position = self.store.columns.position;
        let table = &mut self.store.table;
        table.read(Side::Device, 1 << position)?;
        if table.device.run(Work::from(SAMPLES), jumps_back::<R, D>(cells, &table.view(position)))? <= MOST_JUMPS {
            return Ok(());
        }
        self.validity.forget_references();
        let sort = self.locality.sort.get_or_insert_with(|| Box::new(Sort::new(&table.device)));
        let sorted = sort.sort(table.len(), cell_number::<R, D>(cells, &table.view(position)));
        match sorted.and_then(|()| gather_rows(table, sort.order())) {
            // The transfer works in any order.
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                self.locality = Locality { migrations_until_look: u32::MAX, sort: None };
                Ok(())
            }
            outcome => outcome,
        }
    }
}
