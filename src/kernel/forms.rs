//! The forms of kernel. `#[kernel]` implements one of these traits for the struct of a kernel's arguments.

use super::aggregate::Aggregate;
use super::data::Data;
use super::pair_slot::PairSlot;
use super::reduce::Reduce;
use super::supplied::{HasId, IdAndImage};
use corpuscle_macros::helper;

/// What `#[kernel]` makes: a function of one element, whose index has the type `I`.
///
/// Name it to write a function that takes any such kernel:
///
/// ```
/// use corpuscle::{ElementKernel, Kernel, Result, Vector, kernel};
///
/// fn mean<K: ElementKernel<Output = f64>>(elements: &mut Vector<K::Element>, term: Kernel<'_, K>) -> Result<f64> {
///     Ok(elements.reduce(term)? / elements.len() as f64)
/// }
///
/// #[kernel]
/// fn square(value: &f64) -> f64 {
///     *value * *value
/// }
///
/// assert_eq!(mean(&mut Vector::from(vec![1.0, 3.0]), square())?, 5.0);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[helper]
pub trait ElementKernel<I: Data = usize>: Data {
    /// The type of the element.
    type Element: Aggregate;
    /// What each element contributes to the result.
    type Output: Reduce;

    /// Whether a parameter is marked `#[sum]`.
    #[doc(hidden)]
    const TAKES_SUM: bool = false;

    /// Whether one is marked `#[pair_data]`.
    #[doc(hidden)]
    const TAKES_PAIR_DATA: bool = false;

    #[doc(hidden)]
    fn call<Id: HasId>(&self, element: &mut Self::Element, index: I, id: Id) -> Self::Output;
}

/// What `#[kernel(index)]` makes: a function of an index of type `I`.
///
/// ```
/// use corpuscle::{Config, IndexKernel, Kernel, Result, kernel};
///
/// fn first_terms<K: IndexKernel<Output = f64>>(series: Kernel<'_, K>) -> Result<f64> {
///     Config::new().local()?.reduce(3, series)
/// }
///
/// #[kernel(index)]
/// fn geometric(n: usize, ratio: f64) -> f64 {
///     ratio.powi(n as i32)
/// }
///
/// assert_eq!(first_terms(geometric(0.5))?, 1.75);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[helper]
pub trait IndexKernel<I: Data = usize>: Data {
    /// What each index contributes to the result.
    type Output: Data;

    #[doc(hidden)]
    fn call(&self, index: I) -> Self::Output;
}

/// What `#[kernel(pair)]` makes: a function of a particle `A` and its neighbour `B`.
///
/// ```
/// use corpuscle::{Aggregate, Kernel, PairKernel, Vec3, kernel};
///
/// #[derive(Aggregate)]
/// struct Atom { #[position] x: Vec3 }
///
/// #[kernel(pair, antisymmetric)]
/// fn spring(r: Vec3, stiffness: f64) -> Vec3 {
///     -stiffness * r
/// }
///
/// fn force_field() -> Kernel<'static, impl PairKernel<Atom, Separation = Vec3, Output = Vec3>> {
///     spring(2.0)
/// }
///
/// assert_eq!(format!("{:?}", force_field()), "Kernel(spring)");
/// ```
#[helper]
pub trait PairKernel<A: Aggregate, B: Aggregate = A>: Data {
    /// The type of the vector from the neighbour to the particle.
    type Separation: Data;
    /// What each pair contributes.
    type Output: Reduce;

    /// Whether the kernel is marked symmetric or antisymmetric.
    #[doc(hidden)]
    const HAS_SYMMETRY: bool;

    /// Whether the separation need only be an `f32`.
    #[doc(hidden)]
    const IS_MIXED: bool = false;

    /// Whether a parameter is marked `#[pair_data]`, and whether that is a `&mut`.
    #[doc(hidden)]
    const TAKES_PAIR_DATA: bool = false;
    #[doc(hidden)]
    const WRITES_PAIR_DATA: bool = false;

    /// Turns the particle's share into the neighbour's, if the kernel has such a mark.
    #[doc(hidden)]
    fn swapped(output: Self::Output) -> Self::Output;

    #[doc(hidden)]
    fn call(
        &self,
        separation: Self::Separation,
        this: &A,
        other: &B,
        this_id: IdAndImage,
        other_id: IdAndImage,
        slot: PairSlot,
    ) -> Self::Output;
}

/// What `#[kernel(tuple)]` makes: a function of a tuple of `N` particles, which has the properties `T`.
///
/// [`Tuples`](crate::Tuples) has an example.
#[helper]
pub trait TupleKernel<T: Aggregate, const N: usize>: Data {
    /// The type of the vector from the first member to another.
    type Offset: Data;
    /// What it takes of each member as `#[near]`, or `()`.
    type Member: Aggregate;
    /// The properties that [`Kernel::reading`](crate::Kernel::reading) has named for that, or `()`.
    type Read;
    /// What it returns for each tuple.
    type Output: Data;

    #[doc(hidden)]
    fn call(&self, places: [Self::Offset; N], tuple: &mut T, members: [Self::Member; N], ids: [u64; N])
    -> Self::Output;
}
