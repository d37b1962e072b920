//! A vector inside an element.

use super::view::{View, Viewable};
use crate::helper;
use crate::kernel::aggregate::{Aggregate, HasProperty, Planes, PropertyInfo};
use crate::kernel::data::{Data, Operand, Packer};
use crate::kernel::emitter::Emitter;
use crate::kernel::fault::check_index;
use crate::kernel::nested::{Sink, Source, list_rounding};
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::scalar::Scalar;
use crate::kernel::task;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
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
pub struct List<T> {
    /// Only the element of a kernel that is running on the CPU has this.
    in_kernel: Option<DeviceItems<T>>,
    items: Vec<T>,
}

/// The address and the number of a list's items on the device.
type Handle = [usize; 2];

/// What a list that a kernel has loaded has in place of its items. A user's `Drop` or `Deref` can move it anywhere, so it
/// remembers where it is valid.
struct DeviceItems<T> {
    handle: Handle,
    /// The task in which the items can be read, and the call in which they can be written.
    task: u64,
    call: u64,
    /// The address that the handle was loaded from.
    home: usize,
    /// `copy_items`, for impls that do not know that `T` is an aggregate.
    copy: unsafe fn(Handle) -> Vec<T>,
}

/// # Safety
/// The handle must be valid, in host memory.
unsafe fn copy_items<T: Aggregate>(handle: Handle) -> Vec<T> {
    // SAFETY: the caller's promise.
    (0..handle[1]).map(|index| unsafe { items_at::<T>(handle).get(index) }.duplicate()).collect()
}

impl<T> List<T> {
    /// The items, on the host.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// The items, for the host to change.
    pub fn items_mut(&mut self) -> &mut Vec<T> {
        if let Some(copy) = self.copy_from_device() {
            self.items = copy;
        }
        self.in_kernel = None;
        &mut self.items
    }

    #[inline(always)]
    fn valid_device_items(&self) -> Option<&DeviceItems<T>> {
        self.in_kernel.as_ref().filter(|items| items.task == task::stamp() && items.task >= task::FIRST_STAMP)
    }

    fn copy_from_device(&self) -> Option<Vec<T>> {
        // SAFETY: the task that loaded the handle is still running, so its container is borrowed.
        self.valid_device_items().map(|items| unsafe { (items.copy)(items.handle) })
    }

    /// Lends the items, wherever they are.
    fn with_items<U>(&self, look: impl FnOnce(&[T]) -> U) -> U {
        look(self.copy_from_device().as_deref().unwrap_or(&self.items))
    }
}

#[helper]
fn items_at<T: Aggregate>([address, len]: Handle) -> Raw<T> {
    let rounding = const { list_rounding::<T>() };
    Raw::at(address, len.div_ceil(rounding) * rounding)
}

#[helper]
impl<T: Aggregate> List<T> {
    /// It has no items unless they are on the device.
    #[unsafe_cuda("return self.target->m_handle;")]
    fn handle(&self) -> Handle {
        self.valid_device_items().map_or([0; 2], |items| items.handle)
    }

    #[unsafe_cuda("return true;")]
    fn is_writable_on_device(&self) -> bool {
        self.valid_device_items().is_some_and(|items| items.call == task::call_number())
    }

    #[unsafe_cuda("return 0;")]
    fn len_on_host(&self) -> usize {
        self.items.len()
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        // A list has its items on one side only.
        self.handle()[1] + self.len_on_host()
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
        self.items_mut()[index] = item;
    }

    /// One item. An index out of bounds is a fault.
    pub fn get(&self, index: usize) -> T {
        const { assert!(T::IS_FLAT, "these items have a `List` or `HostOnly` in them: read them through `view()`") };
        check_index(index, self.len());
        let handle = self.handle();
        // SAFETY: the index was just checked, and a handle is valid or empty.
        if handle[1] == 0 { self.get_on_host(index) } else { unsafe { items_at::<T>(handle).get(index) } }
    }

    /// Replaces one item. An index out of bounds is a fault.
    pub fn set(&mut self, index: usize, item: T) {
        const { assert!(T::IS_FLAT, "a kernel cannot replace an item that has a `List` or `HostOnly` in it") };
        check_index(index, self.len());
        if self.is_writable_on_device() {
            // SAFETY: as in `get`, and no other call has these items.
            unsafe { items_at::<T>(self.handle()).set(index, item) }
        } else {
            self.set_on_host(index, item)
        }
    }

    /// For a kernel to read items that hold lists themselves.
    pub fn view(&self) -> View<T> {
        let handle = self.handle();
        // SAFETY: the handle counts the items at its address, and on the host none is readable.
        unsafe { View::of_list(Rows::within(items_at::<T>(handle).planes), self.len(), handle[1]) }
    }
}

#[helper]
impl<T: Aggregate> Viewable for List<T> {
    type Item = View<T>;

    unsafe fn item(rows: &Rows<Self>, index: usize) -> View<T> {
        let handle = Rows::<[usize; 2]>::within(rows.column(0)).load::<crate::kernel::access::Every>(index);
        View::of_list(Rows::within(items_at::<T>(handle).planes), handle[1], handle[1])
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
        Self { in_kernel: None, items }
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T: fmt::Debug> fmt::Debug for List<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_items(|items| items.fmt(formatter))
    }
}

impl<T: Clone> Clone for List<T> {
    fn clone(&self) -> Self {
        self.copy_from_device().unwrap_or_else(|| self.items.clone()).into()
    }
}

impl<T: PartialEq> PartialEq for List<T> {
    fn eq(&self, other: &Self) -> bool {
        self.with_items(|own| other.with_items(|theirs| own == theirs))
    }
}

impl<T: Serialize> Serialize for List<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_items(|items| items.serialize(serializer))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        Vec::deserialize(deserializer).map(Self::from)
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
        let handle = unsafe { Aggregate::load(columns, index, mask) };
        let home = columns[0].pointer::<usize>(index).addr();
        let items = DeviceItems { handle, task: task::stamp(), call: task::call_number(), home, copy: copy_items::<T> };
        Self { in_kernel: Some(items), items: Vec::new() }
    }

    /// A list stays where it is, or is a new and empty one. So no two rows ever have one handle.
    #[inline(always)]
    unsafe fn store(&self, columns: &Self::Columns, index: usize, mask: u64) {
        let home = columns[0].pointer::<usize>(index).addr();
        if mask & 1 == 0 || self.valid_device_items().is_some_and(|items| items.home == home) {
            return;
        }
        if self.in_kernel.is_some() || !self.items.is_empty() {
            crate::kernel::fault::fail(
                "a `DerefMut` has replaced a `List`, but a kernel can only change its items",
                0,
                0,
            );
        }
        // SAFETY: the caller's promise.
        unsafe { Handle::default().store(columns, index, mask) }
    }

    fn duplicate(&self) -> Self {
        self.with_items(|items| items.iter().map(T::duplicate).collect())
    }

    fn export(&self, sink: &mut impl Sink) {
        self.with_items(|items| sink.list(items));
    }

    fn import(&mut self, source: &mut impl Source) {
        source.list(self.items_mut());
    }

    fn scalars(report: &mut dyn FnMut(Scalar)) {
        <[usize; 2]>::scalars(report);
    }

    fn signature() -> String {
        format!("[{}]", T::signature())
    }
}
