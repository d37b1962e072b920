//! Read-only access to a whole vector from a kernel.

use crate::helper;
use crate::kernel::access::Every;
use crate::kernel::aggregate::{Aggregate, HasProperty, Whole};
use crate::kernel::data::{Data, Operand, Packer};
use crate::kernel::emitter::Emitter;
use crate::kernel::fault::check_index;
use crate::kernel::property::Property;
use crate::kernel::raw::Rows;
use crate::kernel::task::{self, FIRST_STAMP};
use corpuscle_macros::Data;

/// The elements of a [`Vector`](crate::Vector) on the device, which a kernel takes as `&View<A>` and may read anywhere.
///
/// [`Vector::to_kernel`](crate::Vector::to_kernel) lends one. Only kernels can read through it.
#[derive(Data)]
pub struct View<A: Aggregate> {
    rows: Rows<A>,
    bounds: ViewBounds,
}

/// What every kind of view knows of its container.
#[derive(Clone, Copy)]
pub(crate) struct ViewBounds {
    pub len: usize,
    /// Zero until the view is inside a kernel, since the host cannot read a GPU's memory.
    pub readable: usize,
    /// The id of the container's device, or `NO_DEVICE`, or for the items of a list the stamp of a task.
    pub device: u64,
}

/// The device of a view that a kernel has derived. On the host it could outlive its container, so no launch takes it.
const NO_DEVICE: u64 = u64::MAX;

impl ViewBounds {
    pub fn new(len: usize, device: u64) -> Self {
        Self { len, readable: 0, device }
    }
}

#[helper]
impl ViewBounds {
    fn bears_stamp(&self) -> bool {
        FIRST_STAMP <= self.device && self.device != NO_DEVICE
    }

    /// The elements that may be read here and now.
    #[unsafe_cuda("return self.target->m_readable;")]
    fn readable_now(&self) -> usize {
        if self.bears_stamp() && self.device != task::stamp() { 0 } else { self.readable }
    }

    /// That of a view that a kernel derives from this one.
    fn derived(&self) -> Self {
        Self { device: if self.bears_stamp() { self.device } else { NO_DEVICE }, ..*self }
    }
}

#[helper]
#[unsafe_cuda("return $1;", NO_DEVICE)]
fn stamp_of_task() -> u64 {
    task::stamp() | FIRST_STAMP
}

/// What a kernel gets from a [`View`] of this type: the value itself, but a [`View`] for a [`List`](crate::List), and
/// for a tuple the tuple of what its members give.
#[helper]
pub trait Viewable: Aggregate {
    /// The type that [`View::get`] returns.
    type Item: Data;
    #[doc(hidden)]
    unsafe fn item(rows: &Rows<Self>, index: usize) -> Self::Item;
}

#[helper]
impl<T: Whole> Viewable for T {
    type Item = T;

    unsafe fn item(rows: &Rows<T>, index: usize) -> T {
        // A list that came out of a view by value could be written to.
        const { assert!(T::IS_FLAT, "this struct has a `List` or `HostOnly` in it: read it with `view.property(..)`") };
        rows.load::<Every>(index)
    }
}

macro_rules! tuples {
    ($(($($member:ident $position:tt)*))*) => {$(
        #[helper]
        impl<$($member: Viewable),*> Viewable for ($($member,)*) {
            type Item = ($($member::Item,)*);

            unsafe fn item(rows: &Rows<Self>, index: usize) -> Self::Item {
                ($($member::item(&Rows::<$member>::within(rows.column($position)), index),)*)
            }
        }
    )*};
}

tuples! {
    (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}

impl<A: Aggregate> View<A> {
    /// # Safety
    /// The rows must be valid on that device, and unwritten for as long as the view can be borrowed.
    pub(crate) unsafe fn new(rows: Rows<A>, bounds: ViewBounds) -> Self {
        Self { rows, bounds }
    }

    /// For other libraries: the device address of a property's first plane, and the elements from one plane to the
    /// next. The property is counted among the view's.
    pub fn planes(&self, property: usize) -> Option<(usize, usize)> {
        self.rows.columns.as_ref().get(property).map(|planes| (planes.base, planes.stride))
    }
}

#[helper]
impl<A: Aggregate> View<A> {
    /// The view of a list's items. They can be read only in the present task.
    pub(crate) unsafe fn of_list(rows: Rows<A>, len: usize, readable: usize) -> Self {
        Self { rows, bounds: ViewBounds { len, readable, device: stamp_of_task() } }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bounds.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.bounds.len == 0
    }

    /// One element, of which only the parts that the kernel uses are loaded. An index out of bounds is a fault.
    pub fn get(&self, index: usize) -> A::Item
    where
        A: Viewable,
    {
        check_index(index, self.bounds.readable_now());
        // SAFETY: the index was just checked, and the rows stay borrowed.
        unsafe { A::item(&self.rows, index) }
    }

    /// `get` for the library's own kernels, whose types need not say that they are `Viewable`.
    pub(crate) fn at(&self, index: usize) -> A {
        const { assert!(A::IS_FLAT) };
        check_index(index, self.bounds.readable);
        // SAFETY: as above.
        unsafe { self.rows.load::<Every>(index) }
    }

    /// The view of one property.
    pub fn property<const N: usize>(&self, _property: Property<A, N>) -> View<A::Value>
    where
        A: HasProperty<N>,
    {
        View { rows: Rows::within(self.rows.column(N)), bounds: self.bounds.derived() }
    }
}

impl Operand for ViewBounds {
    type Erased = Self;
}

// SAFETY: the members are those of `cuda_type`, in order.
unsafe impl Data for ViewBounds {
    const ALIGN: usize = 8;

    fn cuda_type(emitter: &mut Emitter) -> String {
        emitter.record::<Self>(
            "ViewBounds",
            &[("m_len", u64::cuda_type), ("m_readable", u64::cuda_type), ("m_device", u64::cuda_type)],
        )
    }

    fn cuda_value(&self, _: &mut Emitter) -> String {
        unreachable!("no constant holds a view")
    }

    #[inline]
    fn pack(&self, packer: &mut Packer<'_>) {
        packer.view_on(self.device);
        (self.len, self.len, self.device).pack(packer);
    }

    #[inline(always)]
    unsafe fn enter_kernel(&mut self) {
        self.readable = self.len;
    }
}
