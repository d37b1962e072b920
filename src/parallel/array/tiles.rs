//! Fills an array with a team for each tile.

#![allow(unsafe_code)]

use super::launch::write_place;
use super::place::DevicePlace;
use super::{Array, StorageMut};
use crate::error::{Result, require};
use crate::kernel::Kernel;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::Properties;
use crate::kernel::team::{Team, TeamKernel, TeamOutput};
use crate::parallel::teams::{TeamRows, fill_rows};
use crate::storage::Vector;
use corpuscle_macros::{Data, helper};

/// The last axis is the fastest, both among the tiles and within one.
#[derive(Data)]
struct Tiles<const D: usize> {
    place: DevicePlace<D>,
    shape: [u32; D],
    counts: [usize; D],
}

#[helper]
impl<const D: usize> TeamRows for Tiles<D> {
    type Index = [i64; D];

    fn index_of(&self, mut team: usize) -> [i64; D] {
        let mut index = [0; D];
        for axis in (1..D).rev() {
            index[axis] = (team % self.counts[axis]) as i64;
            team /= self.counts[axis];
        }
        index[0] = team as i64;
        index
    }

    fn row(&self, team: [i64; D], value: usize) -> Option<usize> {
        let mut rest = value as u32;
        let mut index = [0; D];
        for axis in (0..D).rev() {
            index[axis] = team[axis] * self.shape[axis] as i64 + (rest % self.shape[axis]) as i64;
            rest /= self.shape[axis];
            if index[axis] as usize >= self.place.shape[axis] {
                return None;
            }
        }
        Some(self.place.row(index))
    }
}

impl<T: Aggregate, const D: usize, S: StorageMut<T, Target = Vector<T>>> Array<T, D, S> {
    /// Cuts the array into tiles of this shape, and sets these properties of each to what a [team kernel](crate::teams)
    /// returns. It does not wait for a GPU.
    ///
    /// `team.index()` counts the tiles along each axis. The lanes go through a tile with the last axis fastest, and the
    /// values outside the array are dropped. [The page on teams](crate::teams#tiles-of-an-array) has an example.
    ///
    /// # Errors
    /// As for [`Vector::fill_by_teams`], and if a tile has not as many elements as a team returns.
    pub fn fill_by_teams<P, K, const LANES: usize>(
        &mut self,
        tile: [usize; D],
        _properties: P,
        kernel: Kernel<'_, K>,
    ) -> Result<()>
    where
        P: Properties<T>,
        K: TeamKernel<Team<LANES, [i64; D]>, Output: TeamOutput<LANES, Value = P::Value>>,
    {
        let values = K::Output::VALUES;
        require!(
            tile.into_iter().try_fold(1, usize::checked_mul) == Some(values),
            "a team of kernel `{}` returns {values} elements, which do not make a tile of {tile:?}",
            kernel.label
        );
        let counts: [usize; D] = std::array::from_fn(|axis| self.place.shape[axis].div_ceil(tile[axis]));
        let teams = if self.is_empty() { 0 } else { counts.iter().product() };
        let tiles = Tiles { place: self.place.on_device(), shape: tile.map(|len| len as u32), counts };
        write_place(self.storage.target_mut(), &self.place, 0, P::MASK.into(), |table| {
            // SAFETY: the table has every row of the place, and each value has an index, and so a row, of its own.
            unsafe { fill_rows::<K, _, _, LANES>(&table.device, teams, kernel, &tiles, &table.rows_of::<T, P>()) }
        })
    }
}
