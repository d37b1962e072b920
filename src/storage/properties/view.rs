//! Read-only access to a whole vector from a kernel.

#![allow(unsafe_code)]

use super::bounds::ViewBounds;
use crate::kernel::aggregate::Planes;
use crate::kernel::aggregate::{Aggregate, HasProperty};
use crate::kernel::data::{Data, for_each_tuple};
use crate::kernel::fault::check_index;
use crate::kernel::masks::Every;
use crate::kernel::property::Property;
use crate::kernel::raw::Rows;
use crate::kernel::view::Whole;
use crate::math::Real;
use corpuscle_macros::{Data, helper};

/// The elements of a [`Vector`](crate::Vector) on the device, which a kernel takes as `&View<A>` and may read anywhere.
///
/// [`Vector::to_kernel`](crate::Vector::to_kernel) lends one. Only kernels can read through it.
///
/// ```
/// use corpuscle::{All, Vector, View, kernel};
///
/// #[kernel]
/// fn total_mass(species: &u8, masses: &View<f64>) -> f64 {
///     masses.get(*species as usize)
/// }
///
/// let masses = Vector::from(vec![1.0, 16.0]);
/// let mut water = Vector::from(vec![0_u8, 1, 0]);
/// assert_eq!(water.reduce(total_mass(&*masses.to_kernel(All)?))?, 18.0);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Data)]
pub struct View<A: Aggregate> {
    rows: Rows<A>,
    bounds: ViewBounds,
}

impl<A: Aggregate> View<A> {
    /// # Safety
    /// The rows must be valid on the device of the bounds, and unwritten for as long as the view can be borrowed.
    pub(crate) unsafe fn new(rows: Rows<A>, bounds: ViewBounds) -> Self {
        Self { rows, bounds }
    }

    /// Tells another library where a property is: the device address of its first plane, and the number of elements
    /// from one plane to the next. A property has one plane for each of its scalars.
    ///
    /// The properties are counted from 0 in the order that `to_kernel` names them. Past the last, it returns `None`.
    ///
    /// ```
    /// use corpuscle::{All, Vector};
    ///
    /// let pairs = Vector::from(vec![([1.0, 2.0], 7_u8); 100]);
    /// let view = pairs.to_kernel(All)?;
    /// assert!(view.planes(0).is_some_and(|(_address, stride)| stride >= 100));
    /// assert_eq!(view.planes(2), None);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn planes(&self, property: usize) -> Option<(usize, usize)> {
        self.rows.columns.as_ref().get(property).map(|planes| (planes.address(), planes.stride))
    }
}

#[helper]
impl<R: Real> View<R> {
    /// The four numbers from `4 * index` on, which a GPU fetches 16 bytes at a time. No launch may be writing them.
    pub(crate) fn quad(&self, index: usize) -> [R; 4] {
        check_index(4 * index + 3, self.bounds.readable_here());
        // SAFETY: the last of them was just checked.
        unsafe { load_floats::<R>(self.rows.column(0), index) }
    }
}

#[helper]
#[unsafe_cuda("return load_quads<$0>(planes.m_base, index);")]
unsafe fn load_floats<R: Real>(planes: Planes, index: usize) -> [R; 4] {
    planes.pointer::<[R; 4]>(index).read()
}

#[helper]
impl<A: Aggregate> View<A> {
    /// The view of a list's items.
    ///
    /// # Safety
    /// The first `readable` rows must be valid until the current task ends.
    pub(crate) unsafe fn of_list(rows: Rows<A>, len: usize, readable: usize) -> Self {
        Self { rows, bounds: ViewBounds::derived(len, readable) }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bounds.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.bounds.len == 0
    }

    /// Reads one element, of which only the parts that the kernel uses are loaded. An index out of bounds is a fault.
    pub fn get(&self, index: usize) -> A::Item
    where
        A: Viewable,
    {
        check_index(index, self.bounds.readable_here());
        // SAFETY: the index was just checked, and the launch keeps the rows borrowed.
        unsafe { A::item(&self.rows, index) }
    }

    /// Does what `get` does, for a view that is lent to one of the library's kernels. Its type need not be `Viewable`.
    pub(crate) fn at(&self, index: usize) -> A {
        const { assert!(A::IS_FLAT) };
        check_index(index, self.bounds.readable);
        // SAFETY: as in `get`.
        unsafe { self.rows.load::<Every>(index) }
    }

    /// The view of one property. It is the way to read a struct that has a [`List`](crate::List) in it.
    ///
    /// ```
    /// use corpuscle::{Aggregate, All, List, Vector, View, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Molecule { mass: f64, bonds: List<u32> }
    ///
    /// #[kernel]
    /// fn count_bonds(choice: &usize, molecules: &View<Molecule>) -> usize {
    ///     molecules.property(Molecule::BONDS).get(*choice).len()
    /// }
    ///
    /// let molecules = Vector::from(vec![Molecule { mass: 18.0, bonds: vec![1, 2].into() }]);
    /// assert_eq!(Vector::from(vec![0]).reduce(count_bonds(&*molecules.to_kernel(All)?))?, 2);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn property<const N: usize>(&self, _property: Property<A, N>) -> View<A::Value>
    where
        A: HasProperty<N>,
    {
        let bounds = ViewBounds::derived(self.bounds.len, self.bounds.readable_here());
        View { rows: Rows::within(self.rows.column(N)), bounds }
    }
}

/// What a kernel gets from a [`View`] of this type: the value itself, but a [`View`] for a [`List`](crate::List), and
/// for a tuple the tuple of what its members give.
#[helper]
pub trait Viewable: Aggregate {
    /// The type that [`View::get`] returns.
    type Item: Data;

    /// Reads one row, which must stay valid and unwritten until the current task ends.
    #[doc(hidden)]
    unsafe fn item(rows: &Rows<Self>, index: usize) -> Self::Item;
}

#[helper]
impl<T: Whole> Viewable for T {
    type Item = T;

    #[returns_row_if(true)]
    unsafe fn item(rows: &Rows<T>, index: usize) -> T {
        // A list that came out of a view by value could be written to.
        const { assert!(T::IS_FLAT, "this struct has a `List` or `HostOnly` in it: read it with `view.property(..)`") };
        rows.load::<Every>(index)
    }
}

macro_rules! view_tuple {
    ($($member:ident $position:tt)*) => {
        #[helper]
        impl<$($member: Viewable),*> Viewable for ($($member,)*) {
            type Item = ($($member::Item,)*);

            #[returns_row_if(Self::IS_FLAT)]
            unsafe fn item(rows: &Rows<Self>, index: usize) -> Self::Item {
                ($($member::item(&Rows::<$member>::within(rows.column($position)), index),)*)
            }
        }
    };
}

for_each_tuple!(view_tuple);
