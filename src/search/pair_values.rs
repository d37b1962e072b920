//! The data on pairs, for a kernel that drives its own loop over the neighbours.

#![allow(unsafe_code)]

use super::Near;
use crate::kernel::aggregate::Aggregate;
use crate::math::Real;
use corpuscle_macros::{Data, helper};
use std::marker::PhantomData;

/// The values that a [`PairData`](crate::PairData) has for the pairs of one particle.
///
/// A kernel that has a [`Near`] takes it as `#[pair_data]`, and is bound to the `PairData` itself.
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Near, Neighbors, PairData, PairValues, Particles, Vec3, kernel};
///
/// #[derive(Aggregate)]
/// struct Point { #[position] x: Vec3 }
///
/// /// Gives a point's neighbours weights that add up to 1.
/// #[kernel]
/// fn weigh(_point: &Point, #[near] mut near: Near, #[pair_data] weights: PairValues<f64>) {
///     let mut first_pass = near;
///     let mut total = 0.0;
///     while first_pass.advance() {
///         total += first_pass.separation().norm().recip();
///     }
///     while near.advance() {
///         weights.set(&near, near.separation().norm().recip() / total);
///     }
/// }
///
/// let mut points = Particles::new(&Config::new().local()?, Domain::open([0.0; 3], [9.0; 3]))?;
/// for x in [1.0, 2.0, 5.0] {
///     points.push(Point { x: Vec3::new(x, 1.0, 1.0) })?;
/// }
/// let mut weights = PairData::new();
/// points.for_each_near(&mut Neighbors::within(3.5), (), weigh(&mut weights))?;
/// assert_eq!(weights.entries()?.map(|pair| pair.value).sum::<f64>(), 3.0);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Data)]
pub struct PairValues<V: Aggregate> {
    of: PhantomData<fn() -> V>,
}

impl<V: Aggregate> Clone for PairValues<V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V: Aggregate> Copy for PairValues<V> {}

#[helper]
impl<V: Aggregate> PairValues<V> {
    /// The value for the cursor's neighbour. It is zero unless it has been set since the two became a pair.
    ///
    /// Like `set`, it is a fault unless the cursor's last [`advance`](Near::advance) returned true.
    pub fn get<T: Aggregate, R: Real, const D: usize>(&self, near: &Near<T, R, D>) -> V {
        near.pair_slot().get::<V>()
    }

    /// Replaces the value for the cursor's neighbour.
    pub fn set<T: Aggregate, R: Real, const D: usize>(&self, near: &Near<T, R, D>, value: V) {
        near.pair_slot().set::<V>(value);
    }
}

/// What a kernel gets as its `#[pair_data]`.
///
/// # Safety
/// The kernel must have been bound to data of type `V`.
#[helper]
#[unsafe_cuda("return {};")]
pub unsafe fn values_of_pairs<V: Aggregate>() -> PairValues<V> {
    PairValues { of: PhantomData }
}
