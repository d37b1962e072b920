//! Linear operators whose weights are stored on the pairs.

#![allow(unsafe_code)]

use super::pair_data::Loan;
use super::pair_pass::PairPass;
use super::settings::ListUse;
use super::{Neighbors, PairData, Particles};
use crate::error::Result;
use crate::kernel::aggregate::{HasProperty, Particle};
use crate::kernel::primitives::Planar;
use crate::kernel::property::Property;
use crate::math::{Real, VecN};

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Rebuilds the list now if that is due, as every pair loop does first. [`Neighbors::builds`] then tells whether it was.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of [`sum_pairs`](Self::sum_pairs).
    pub fn update_neighbors<const P: bool>(&mut self, neighbors: &mut Neighbors<true, P>) -> Result<()> {
        PairPass::<A, A, R, D, true, P>::new(&mut self.set, None, &mut neighbors.0)?.list_only()
    }

    /// Sets a property to the sum, over the pairs that have a weight, of that weight times the neighbour's value less the
    /// particle's own. It tests no distances, and so is faster than a pair kernel that does the same.
    ///
    /// Values and weights are floats, or up to nine of them. The sum has the components of a weight for each of a value,
    /// as a gradient has.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Neighbors, PairData, Particles, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Node { #[position] x: Vec2, heat: f64, inflow: f64 }
    ///
    /// #[kernel(pair)]
    /// fn connect(r: Vec2, #[pair_data] conductance: &mut f64) -> f64 {
    ///     *conductance = 1.0 / r.norm();
    ///     0.0
    /// }
    ///
    /// let mut nodes = Particles::new(&Config::new().local()?, Domain::open([0.0; 2], [9.0; 2]))?;
    /// for (x, heat) in [(1.0, 3.0), (3.0, 7.0)] {
    ///     nodes.push(Node { x: Vec2::new(x, 1.0), heat, inflow: 0.0 })?;
    /// }
    /// let mut near = Neighbors::within(2.5);
    /// let mut conductances = PairData::new();
    /// nodes.sum_pairs(&mut near, connect(&mut conductances), Node::INFLOW)?;
    /// nodes.sum_differences(&mut near, &mut conductances, Node::HEAT, Node::INFLOW)?;
    /// assert!(nodes.entries()?.all(|node| node.particle.heat + node.particle.inflow == 5.0));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`sum_pairs`](Self::sum_pairs).
    #[doc(alias = "spmv")]
    pub fn sum_differences<W, const M: usize, const N: usize, const P: bool>(
        &mut self,
        neighbors: &mut Neighbors<true, P>,
        weights: &mut PairData<W>,
        _from: Property<A, M>,
        _into: Property<A, N>,
    ) -> Result<()>
    where
        W: Planar<Scalar: Real>,
        A: HasProperty<M, Value: Planar<Scalar = W::Scalar>> + HasProperty<N, Value: Planar<Scalar = W::Scalar>>,
    {
        let mut pass = PairPass::<A, A, R, D, true, P>::new(&mut self.set, None, &mut neighbors.0)?;
        pass.pair_data = Some(Loan::to_read(&mut weights.store));
        pass.declare_reads(1 << M, 1 << M);
        pass.sets.own.writes = 1 << N;
        let prepared = pass.prepare("`sum_differences`", ListUse::NeedsFull, false)?;
        pass.refresh_ghosts(prepared.stale_ghosts)?;
        // SAFETY: the bounds of this method say so.
        pass.launch_near(|mut search, replacement, _| unsafe {
            search.sum_differences::<W::Scalar, <A as HasProperty<M>>::Value, W, N>(M, replacement)
        })
    }
}
