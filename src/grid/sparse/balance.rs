//! Gives the ranks equal numbers of a sparse grid's blocks.

use super::SparseGrid;
use super::field::SparseField;
use crate::domain::{CostHistogram, rebalanced};
use crate::error::{Result, require};
use crate::grid::blocks::Blocks;
use crate::kernel::aggregate::Aggregate;
use crate::math::{Max, MinMax};
use crate::parallel::Merge;
use crate::storage::View;
use corpuscle_macros::kernel;

const OPERATION: &str = "`balance`";

/// Returns a block's coordinate and its cost, as `CostHistogram::add` wants them.
#[kernel(index)]
fn load<const D: usize>(block: usize, blocks: &Blocks<D>, corners: &View<[i64; D]>) -> ([i64; 3], f64) {
    (blocks.coordinate(corners.at(block)), 1.0)
}

impl<const D: usize> SparseField<D> {
    /// Returns a copy of the grid with cuts that share out its blocks equally.
    ///
    /// Collective.
    fn balanced(&mut self, all_blocks: usize) -> Result<Self> {
        let context = self.context.clone();
        let corners = self.store.slots.corners();
        let weigh = |histogram: &CostHistogram<'_>| histogram.add(corners.len(), load(&self.blocks, &corners.view()));
        let lengths = self.mesh.lengths_to_cut();
        let decomposition = rebalanced(&context, &self.decomposition, lengths, all_blocks as f64, weigh)?;

        let background = self.background.try_clone();
        let balanced = background.and_then(|background| Self::new(&context, self.mesh, decomposition, background));
        let mut balanced = context.comm.fail_together(OPERATION, balanced)?;
        balanced.set_blocks(Ok(Vec::new()))?;
        balanced.absorb(Merge::Replace, self.entries())?;
        Ok(balanced)
    }
}

impl<A: Aggregate, const D: usize> SparseGrid<A, D> {
    /// Cuts the grid anew and moves its points, if the fullest rank has more than `threshold` times the mean number of
    /// blocks. Returns that ratio from before.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Config, Domain, Mesh, SparseGrid};
    ///
    /// let mesh = Mesh::new(Domain::open([0.0; 2], [1.0; 2]), [64; 2]);
    /// let mut grid = SparseGrid::new(&Config::new().local()?, mesh, 0.0)?;
    /// // It tolerates a tenth more than the mean, which a lone rank never has.
    /// assert_eq!(grid.balance(1.1)?, 1.0);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the threshold is below 1 or differs among the ranks, or if memory runs out. The grid is then as
    /// before.
    pub fn balance(&mut self, threshold: f64) -> Result<f64> {
        let own_blocks = self.local_blocks();
        let field = &mut *self.field;
        let own = (own_blocks, Max(own_blocks), MinMax::of(threshold));
        let (all_blocks, Max(most_blocks), thresholds) = field.context.comm.all_reduce(OPERATION, Ok(own))?;
        require!(
            thresholds.min >= 1.0 && thresholds.min == thresholds.max,
            "the threshold is {}: it must be at least 1, and the same on all ranks",
            thresholds.min
        );
        let ranks = field.context.ranks();
        let imbalance = if all_blocks == 0 { 1.0 } else { (most_blocks * ranks) as f64 / all_blocks as f64 };
        if imbalance > threshold {
            *field = field.balanced(all_blocks)?;
        }
        Ok(imbalance)
    }
}
