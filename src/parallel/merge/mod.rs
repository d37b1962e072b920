//! Appends and merges the properties of one vector into another, on either side.

mod columns;
mod contexts;
mod plan;

pub(crate) use columns::{append, merge_sorted};

use crate::backend::Side;
use crate::error::Result;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::Properties;
use crate::storage::Vector;
use columns::merge_vectors;
use corpuscle_macros::Aggregate;
use sealed::Destination;

/// How a value that arrives changes the one that is there, scalar by scalar. Several arrive in their order.
///
/// ```
/// use corpuscle::{All, Config, Merge, Vector};
///
/// let context = Config::new().local()?;
/// let mut peaks = Vector::from_slice(&context, &[5, 5, 5])?;
/// peaks.merge(Merge::Max, &Vector::from_slice(&context, &[9, 2])?, All, All, 1)?;
/// assert_eq!(peaks.to_vec()?, [5, 9, 5]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Aggregate, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Merge {
    /// The last one wins.
    Replace,
    /// They add up. For `bool`s it is "or".
    Add,
    /// The smallest wins, or NaN.
    Min,
    /// The largest wins, or NaN.
    Max,
}

/// Where merged elements go: from an offset on, or each to its entry in an index list, given as `&Vector<usize>`.
///
/// [`Merge`] has an example with an offset, and [`Vector::merge`] one with a list.
pub trait Placement: sealed::Sealed {}

mod sealed {
    pub enum Destination<'a> {
        Offset(usize),
        Listed(&'a crate::storage::Vector<usize>),
    }

    pub trait Sealed {
        fn destination(&self) -> Destination<'_>;
    }
}

impl Placement for usize {}

impl sealed::Sealed for usize {
    fn destination(&self) -> Destination<'_> {
        Destination::Offset(*self)
    }
}

impl Placement for &Vector<usize> {}

impl sealed::Sealed for &Vector<usize> {
    fn destination(&self) -> Destination<'_> {
        Destination::Listed(self)
    }
}

impl<A: Aggregate> Vector<A> {
    /// Adds an element for each of another vector's, from device to device within one context.
    ///
    /// The properties `into` take the values of `from`, and the others are [`Aggregate::zero`]. A property with a
    /// [`List`](crate::List) or [`HostOnly`](crate::HostOnly) in it goes by the host.
    ///
    /// ```
    /// use corpuscle::{Aggregate, All, Config, Vector};
    ///
    /// #[derive(Aggregate, Debug, PartialEq)]
    /// struct Grain {
    ///     mass: f64,
    ///     hits: u32,
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let mut grains = Vector::<Grain>::new(&context);
    /// grains.append(&Vector::from_slice(&context, &[2.5_f64])?, All, Grain::MASS)?;
    /// assert_eq!(grains.to_vec()?, [Grain { mass: 2.5, hits: 0 }]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails unless `from` and `into` have the same types in the same order, if `other` belongs to another context, or
    /// if memory runs out.
    #[doc(alias = "add_prp_device")]
    pub fn append<B: Aggregate, P: Properties<B>, Q: Properties<A>>(
        &mut self,
        other: &Vector<B>,
        _from: P,
        _into: Q,
    ) -> Result<()> {
        append(Side::Device, (self.table_mut(), Q::POSITIONS), (&mut other.table(), P::POSITIONS))
    }

    /// Does an [`append`](Self::append) between the host's copies, so `other` may belong to any context.
    ///
    /// # Errors
    /// It fails unless `from` and `into` have the same types in the same order, or if memory runs out.
    #[doc(alias = "add_prp")]
    pub fn append_on_host<B: Aggregate, P: Properties<B>, Q: Properties<A>>(
        &mut self,
        other: &Vector<B>,
        _from: P,
        _into: Q,
    ) -> Result<()> {
        append(Side::Host, (self.table_mut(), Q::POSITIONS), (&mut other.table(), P::POSITIONS))
    }

    /// Merges the properties `from` of each element of another vector into the properties `into` of one of this vector, on
    /// the device and within one context. Indices may repeat.
    ///
    /// ```
    /// use corpuscle::{All, Merge, Vector};
    ///
    /// let mut totals = Vector::from(vec![10, 20]);
    /// totals.merge(Merge::Add, &Vector::from(vec![1, 2, 3]), All, All, &Vector::from(vec![1, 0, 1]))?;
    /// assert_eq!(totals.to_vec()?, [12, 24]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails, and changes nothing, in these cases:
    /// - `from` and `into` do not have the same types in the same order.
    /// - An element would go out of bounds, or the list does not have one entry for each element.
    /// - A property has a [`List`](crate::List) or [`HostOnly`](crate::HostOnly) in it, and the rule is not `Replace`.
    /// - `other` or the list belongs to another context.
    #[doc(alias = "merge_prp_device")]
    pub fn merge<B: Aggregate, P: Properties<B>, Q: Properties<A>>(
        &mut self,
        rule: Merge,
        other: &Vector<B>,
        _from: P,
        _into: Q,
        at: impl Placement,
    ) -> Result<()> {
        merge_vectors(Side::Device, rule, self.table_mut(), Q::POSITIONS, other, P::POSITIONS, at.destination())
    }

    /// Does a [`merge`](Self::merge) between the host's copies, with the same bits as a result.
    ///
    /// # Errors
    /// As for [`merge`](Self::merge), but `other` and the list may belong to any context.
    #[doc(alias = "merge_prp")]
    pub fn merge_on_host<B: Aggregate, P: Properties<B>, Q: Properties<A>>(
        &mut self,
        rule: Merge,
        other: &Vector<B>,
        _from: P,
        _into: Q,
        at: impl Placement,
    ) -> Result<()> {
        merge_vectors(Side::Host, rule, self.table_mut(), Q::POSITIONS, other, P::POSITIONS, at.destination())
    }
}
