//! The methods by which containers lend their properties.

use super::loan::Loan;
use super::tensor::{Access, Tensor};
use crate::backend::Side;
use crate::error::Result;
use crate::kernel::aggregate::{Aggregate, Particle};
use crate::kernel::property::Properties;
use crate::math::{Real, VecN};
use crate::particles::Particles;
use crate::storage::Vector;

fn loan_of<A: Aggregate, P: Properties<A>>(side: Side, access: Access) -> Loan {
    // The mask does not compile if a property is named twice.
    let _ = P::MASK;
    Loan { columns: P::POSITIONS, side, access, ghosts: 0 }
}

impl<A: Aggregate> Vector<A> {
    /// Makes these properties current on one side, and [lends](crate::dlpack#loans) them for another library to read.
    /// `borrower` gets a tensor for each, in the order in which they are named.
    ///
    /// ```
    /// use corpuscle::dlpack::dlpark::versioned::Dlpack;
    /// use corpuscle::{All, Side, Vector};
    ///
    /// let mut pairs = Vector::from(vec![(7_u8, [1.0, 2.0, 3.0]); 100]);
    /// pairs.lend(Side::Host, All, |tensors| {
    ///     let second: Dlpack = tensors[1].to_dlpack();
    ///     assert_eq!(second.validate().unwrap().shape(), [100, 3]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a property has a list or numbers of several types in it, if `borrower` fails, or if there is no memory
    /// for the copy that a tensor which outlives the loan calls for.
    pub fn lend<P: Properties<A>, T>(
        &mut self,
        side: Side,
        _properties: P,
        borrower: impl FnOnce(Vec<Tensor>) -> Result<T>,
    ) -> Result<T> {
        loan_of::<A, P>(side, Access::Read).run(self.table_mut(), borrower)
    }

    /// Does a [`lend`](Self::lend) for the other library to write too. That side's copy becomes the current one. A `bool`
    /// must be left 0 or 1.
    ///
    /// # Errors
    /// Those of `lend`.
    pub fn lend_mut<P: Properties<A>, T>(
        &mut self,
        side: Side,
        _properties: P,
        borrower: impl FnOnce(Vec<Tensor>) -> Result<T>,
    ) -> Result<T> {
        loan_of::<A, P>(side, Access::Write).run(self.table_mut(), borrower)
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Does a [`Vector::lend`] of this rank's particles, in the order of their [`ids`](Self::ids).
    ///
    /// # Errors
    /// Those of `Vector::lend`.
    pub fn lend<P: Properties<A>, T>(
        &mut self,
        side: Side,
        _properties: P,
        borrower: impl FnOnce(Vec<Tensor>) -> Result<T>,
    ) -> Result<T> {
        loan_of::<A, P>(side, Access::Read).run(&mut self.set.store.table, borrower)
    }

    /// Does a [`Vector::lend_mut`] of this rank's particles. The properties' ghosts become stale, and for the positions
    /// the next pair loop checks its list.
    ///
    /// # Errors
    /// Those of [`Vector::lend`].
    pub fn lend_mut<P: Properties<A>, T>(
        &mut self,
        side: Side,
        _properties: P,
        borrower: impl FnOnce(Vec<Tensor>) -> Result<T>,
    ) -> Result<T> {
        loan_of::<A, P>(side, Access::Write).run(&mut self.set.store.table, borrower)
    }

    /// Does a [`ghost_get`](Self::ghost_get), and then a [`lend`](Self::lend) on the device in which the ghosts follow the
    /// particles. These are the rows that the edges of [`list_edges`](Self::list_edges) name. A ghost's position has its
    /// shift in it.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `ghost_get`, and those of `lend`, which are this rank's alone.
    pub fn lend_with_ghosts<P: Properties<A>, T>(
        &mut self,
        properties: P,
        borrower: impl FnOnce(Vec<Tensor>) -> Result<T>,
    ) -> Result<T> {
        self.ghost_get(properties)?;
        let loan = Loan { ghosts: self.ghost_count(), ..loan_of::<A, P>(Side::Device, Access::Read) };
        loan.run(&mut self.set.store.table, borrower)
    }
}
