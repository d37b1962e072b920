//! One rank's box of a dense grid, with its halo, as rows of a table.

use crate::domain::Decomposition;
use crate::error::{Result, require};
use crate::grid::extent::{Extent, grown, lengths, volume};
use crate::grid::mesh::Mesh;
use crate::grid::strides::Strides;
use crate::storage::Table;

/// The own points of a line should start on a multiple of one of these rows, and the first is the best. A GPU's cache has
/// lines of 32 `f32`s. With only 8, a stencil over them loses a quarter of its speed.
const ALIGNMENTS: [usize; 3] = [32, 16, 8];
/// The most memory that aligning every line may cost.
const MOST_PADDING_PERCENT: usize = 7;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Patch<const D: usize> {
    /// The points that the rank owns.
    pub own: Extent<D>,
    /// Those and the halo, which even a rank without points has.
    pub stored: Extent<D>,
    pub strides: Strides<D>,
    /// The length of the table, padding included.
    pub rows: usize,
}

impl<const D: usize> Patch<D> {
    /// The patch of a rank. Any rank can work out that of any other.
    pub(super) fn of(mesh: &Mesh<D>, decomposition: &Decomposition, rank: usize) -> Result<Self> {
        let own = mesh.points_in(&decomposition.region(rank));
        let stored = grown(&own, mesh.halo as i64);
        let stored_lengths = lengths(&stored);

        let line = stored_lengths[0] as usize;
        let is_cheap = |pitch: &usize| 100 * (pitch - line) <= MOST_PADDING_PERCENT * line;
        let pitch = ALIGNMENTS.map(|rows| line.next_multiple_of(rows)).into_iter().find(is_cheap).unwrap_or(line);
        let first_row = mesh.halo.next_multiple_of(ALIGNMENTS[0]) - mesh.halo;

        // Floats cannot overflow on the way to the check.
        let lines: f64 = stored_lengths[1..].iter().map(|&len| len as f64).product();
        let rows = first_row as f64 + pitch as f64 * lines;
        require!(
            rows <= u32::MAX.into(),
            "{rows:.0} points and halo points on one rank are over the limit of {}: use more ranks",
            u32::MAX
        );
        let strides = Strides::padded(&stored, first_row as i64, pitch as i64);
        Ok(Self { own, stored, strides, rows: rows as usize })
    }

    /// A box without a halo or padding.
    pub(super) fn packed(extent: &Extent<D>) -> Self {
        Self { own: extent.clone(), stored: extent.clone(), strides: Strides::dense(extent), rows: volume(extent) }
    }
}

/// A table for kernels to write, with what makes its rows points of a grid.
pub(super) struct PatchRows<'a, const D: usize> {
    pub table: &'a mut Table,
    pub patch: &'a Patch<D>,
    pub mesh: &'a Mesh<D>,
}
