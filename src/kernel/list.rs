//! A vector inside an element.

use super::aggregate::{Aggregate, HasProperty, Planes, PropertyInfo};
use super::data::{Data, Operand, Packer};
use super::emitter::Emitter;
use super::nested::{Sink, Source, list_rounding};
use super::raw::{Raw, Rows};
use super::scalar::Scalar;
use super::view::{View, Viewable, check_index};
use crate::helper;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A property that holds any number of items. It moves between host and device with its element.
///
/// On the host it is a `Vec`. A kernel can read and replace its items, but not change their number: for that, use a
/// [`BoundedList`](crate::BoundedList).
///
/// ```
/// use corpuscle::{List, Vector, kernel};
///
/// #[kernel]
/// fn double(list: &mut List<i32>) {
///     for k in 0..list.len() {
///         list.set(k, 2 * list.get(k));
///     }
/// }
///
/// let mut lists: Vector<List<i32>> = [vec![1, 2], vec![]].into_iter().map(List::from).collect();
/// lists.for_each(double())?;
/// assert_eq!(lists.get(0)?.items(), [2, 4]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct List<T> {
    /// In a kernel: the address and the number of the items on the device. Else zeros.
    #[serde(skip)]
    handle: [usize; 2],
    items: Vec<T>,
}

impl<T> List<T> {
    /// The items, on the host.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// The items, for the host to change.
    pub fn items_mut(&mut self) -> &mut Vec<T> {
        &mut self.items
    }
}

#[helper]
fn items_at<T: Aggregate>([address, len]: [usize; 2]) -> Raw<T> {
    let rounding = const { list_rounding::<T>() };
    Raw::at(address, len.div_ceil(rounding) * rounding)
}

#[helper]
impl<T: Aggregate> List<T> {
    /// The number of items.
    #[unsafe_cuda("return self.target->m_handle.items[1];")]
    pub fn len(&self) -> usize {
        self.handle[1] + self.items.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[unsafe_cuda("")]
    fn get_on_host(&self, index: usize) -> T {
        self.items[index].duplicate()
    }

    #[unsafe_cuda("")]
    fn set_on_host(&mut self, index: usize, item: T) {
        self.items[index] = item;
    }

    /// One item. An index out of bounds is a fault.
    pub fn get(&self, index: usize) -> T {
        const { assert!(T::IS_FLAT, "these items have a `List` or `HostOnly` in them: read them through `view()`") };
        check_index(index, self.len());
        // SAFETY: the index was just checked, and only the element of a running kernel has a handle.
        if self.handle[1] == 0 { self.get_on_host(index) } else { unsafe { items_at::<T>(self.handle).get(index) } }
    }

    /// Replaces one item. An index out of bounds is a fault.
    pub fn set(&mut self, index: usize, item: T) {
        const { assert!(T::IS_FLAT, "a kernel cannot replace an item that has a `List` or `HostOnly` in it") };
        check_index(index, self.len());
        // SAFETY: as in `get`, and no other element has these items.
        if self.handle[1] == 0 {
            self.set_on_host(index, item)
        } else {
            unsafe { items_at::<T>(self.handle).set(index, item) }
        }
    }

    /// For a kernel to read items that hold lists themselves.
    pub fn view(&self) -> View<T> {
        // SAFETY: the handle counts the items at its address, and on the host none is readable.
        unsafe { View::inner(Rows::within(items_at::<T>(self.handle).planes), self.len(), self.handle[1]) }
    }
}

#[helper]
impl<T: Aggregate> Viewable for List<T> {
    type Item = View<T>;

    unsafe fn item(rows: &Rows<Self>, index: usize) -> View<T> {
        let handle = Rows::<[usize; 2]>::within(rows.column(0)).load::<super::access::Every>(index);
        View::inner(Rows::within(items_at::<T>(handle).planes), handle[1], handle[1])
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

/// No constructor is `const`, so a kernel can never get hold of a list that is not its element's.
impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self { handle: [0; 2], items }
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T: fmt::Debug> fmt::Debug for List<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.items.fmt(formatter)
    }
}

impl<T: Aggregate> Operand for List<T> {
    type Erased = Self;
}

// SAFETY: the C++ struct has the handle as its one member.
unsafe impl<T: Aggregate> Data for List<T> {
    const ALIGN: usize = 8;

    fn cuda_type(emitter: &mut Emitter) -> String {
        emitter.record::<Self>("List", &[("m_handle", <[usize; 2]>::cuda_type)])
    }

    fn cuda_value(&self, emitter: &mut Emitter) -> String {
        emitter.braced::<Self>(&[])
    }

    fn pack(&self, packer: &mut Packer<'_>) {
        [0usize; 2].pack(packer);
    }
}

// SAFETY: it is its own one property.
unsafe impl<T: Aggregate> HasProperty<0> for List<T> {
    type Value = Self;
}

// SAFETY: its planes are those of the handle, and `export` and `import` visit just those.
unsafe impl<T: Aggregate> Aggregate for List<T> {
    const BYTES: usize = 16;
    const IS_FLAT: bool = false;
    const PROPERTIES: &'static [PropertyInfo] = &[PropertyInfo::of::<Self>("value")];
    type Columns = [Planes; 1];

    #[inline(always)]
    fn zero() -> Self {
        Self::default()
    }

    #[inline(always)]
    fn split(planes: Planes) -> Self::Columns {
        [planes]
    }

    #[inline(always)]
    unsafe fn load(columns: &Self::Columns, index: usize, mask: u64) -> Self {
        // SAFETY: the caller's promise.
        Self { handle: unsafe { Aggregate::load(columns, index, mask) }, items: Vec::new() }
    }

    #[inline(always)]
    unsafe fn store(&self, columns: &Self::Columns, index: usize, mask: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.handle.store(columns, index, mask) }
    }

    fn duplicate(&self) -> Self {
        self.items.iter().map(T::duplicate).collect()
    }

    fn export(&self, sink: &mut impl Sink) {
        sink.list(&self.items);
    }

    fn import(&mut self, source: &mut impl Source) {
        source.list(&mut self.items);
    }

    fn scalars(report: &mut dyn FnMut(Scalar)) {
        <[usize; 2]>::scalars(report);
    }

    fn signature() -> String {
        format!("[{}]", T::signature())
    }
}
