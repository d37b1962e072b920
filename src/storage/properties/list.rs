//! A vector inside an element.
//!
//! A list has its items on one side only. The host's is a `Vec`. One that a kernel has loaded is a handle to items in the
//! column's pool: on a GPU nothing else, and on the CPU a handle that knows where it is valid. Anywhere else, that list
//! is empty. [`task`] says why.

#![allow(unsafe_code)]

use super::view::{View, Viewable};
use crate::kernel::aggregate::Aggregate;
use crate::kernel::fault::{check_index, fail};
use crate::kernel::image::{Handle, list_rounding};
use crate::kernel::masks::Every;
use crate::kernel::raw::{Raw, Rows};
use crate::kernel::task::{self, Stamp, Turn};
use corpuscle_macros::helper;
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
    /// Only a list that a kernel on the CPU has loaded has this, and then `items` is empty.
    on_device: Option<DeviceItems<T>>,
    items: Vec<T>,
}

/// Items in a column's pool.
struct DeviceItems<T> {
    handle: Handle,
    /// The task that may read them.
    task: Stamp,
    /// When that task may write them.
    turn: Turn,
    /// The address that the handle was loaded from.
    home: usize,
    /// This is `copy_items`, for impls that do not know that `T` is an aggregate.
    copy: unsafe fn(Handle) -> Vec<T>,
}

#[helper]
fn len_of(handle: Handle) -> usize {
    handle[1]
}

#[helper]
fn items_at<T: Aggregate>([address, len]: Handle) -> Raw<T> {
    let rounding = const { list_rounding::<T>() };
    Raw::at(address, len.div_ceil(rounding) * rounding)
}

/// # Safety
/// The handle must be valid, in host memory.
unsafe fn copy_items<T: Aggregate>(handle: Handle) -> Vec<T> {
    // An item may have lists and a `Drop` of its own, which must not write to them.
    // SAFETY: the caller's promise.
    let load = |index| task::read_only(|| unsafe { items_at::<T>(handle).get(index) });
    (0..len_of(handle)).map(|index| load(index).duplicate()).collect()
}

impl<T> List<T> {
    /// The items, on the host.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// The items, for the host to change.
    ///
    /// ```
    /// use corpuscle::{List, Vector};
    ///
    /// let mut bonds = Vector::from(vec![List::from(vec![4_u32])]);
    /// bonds.update(.., |_, list| list.items_mut().push(9))?;
    /// assert_eq!(bonds.get(0)?.items(), [4, 9]);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn items_mut(&mut self) -> &mut Vec<T> {
        if let Some(copy) = self.copy_from_device() {
            self.items = copy;
        }
        self.on_device = None;
        &mut self.items
    }

    #[inline(always)]
    fn valid_device_items(&self) -> Option<&DeviceItems<T>> {
        self.on_device.as_ref().filter(|items| items.task == Stamp::current())
    }

    fn copy_from_device(&self) -> Option<Vec<T>> {
        // SAFETY: the handle is empty, or the task that loaded it is still running, so its container is borrowed.
        self.valid_device_items().map(|items| unsafe { (items.copy)(items.handle) })
    }

    /// Shows the items to a function, wherever they are.
    pub(super) fn with_items<U>(&self, look: impl FnOnce(&[T]) -> U) -> U {
        look(self.copy_from_device().as_deref().unwrap_or(&self.items))
    }

    /// Whether the current task has loaded the list from this address.
    #[inline(always)]
    pub(super) fn is_loaded_from(&self, home: usize) -> bool {
        self.valid_device_items().is_some_and(|items| items.home == home)
    }

    /// Faults if a kernel is about to store a list that has, or has had, items: the pool has no room for them.
    #[inline(always)]
    pub(super) fn check_is_new(&self) {
        let is_new = self.on_device.is_none() && self.items.is_empty();
        if !is_new && task::is_running() {
            fail("a `DerefMut` has replaced a `List`, but a kernel can only change its items");
        }
    }
}

impl<T: Aggregate> List<T> {
    /// The list whose handle was loaded from the address `home`.
    ///
    /// # Safety
    /// If a task is running, the handle must be valid until it ends. If a turn is open, no other call may use the items.
    #[inline(always)]
    pub(super) unsafe fn on_device(handle: Handle, home: usize) -> Self {
        // Outside a task, nothing says how long the items will be there.
        let handle = if task::is_running() { handle } else { Handle::default() };
        let items = DeviceItems { handle, task: Stamp::current(), turn: Turn::current(), home, copy: copy_items::<T> };
        Self { on_device: Some(items), items: Vec::new() }
    }
}

/// The few steps in which a GPU and the CPU differ.
#[helper]
impl<T: Aggregate> List<T> {
    /// It is empty unless there are items on the device that may be read.
    #[unsafe_cuda("return self.target->m_handle;")]
    fn handle(&self) -> Handle {
        self.valid_device_items().map_or([0; 2], |items| items.handle)
    }

    #[unsafe_cuda("return true;")]
    fn is_writable_on_device(&self) -> bool {
        self.valid_device_items().is_some_and(|items| items.turn.is_open())
    }

    /// Tells the compiler that the list can still be written. A store to an item might change the task for all that it
    /// knows, so a loop would check again at each item, and not be vectorised.
    ///
    /// # Safety
    /// It must be true.
    #[unsafe_cuda("")]
    unsafe fn assume_writable_on_device(&self) {
        std::hint::assert_unchecked(self.is_writable_on_device());
    }

    #[unsafe_cuda("return 0;")]
    fn len_on_host(&self) -> usize {
        self.items.len()
    }

    #[unsafe_cuda("")]
    fn get_on_host(&self, index: usize) -> T {
        self.items[index].duplicate()
    }

    #[unsafe_cuda("")]
    fn set_on_host(&mut self, index: usize, item: T) {
        self.items[index] = item;
    }
}

#[helper]
impl<T: Aggregate> List<T> {
    /// The number of items.
    pub fn len(&self) -> usize {
        // One of the two is 0.
        len_of(self.handle()) + self.len_on_host()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Reads one item. An index out of bounds is a fault.
    pub fn get(&self, index: usize) -> T {
        const { assert!(T::IS_FLAT, "these items have a `List` or `HostOnly` in them: read them through `view()`") };
        check_index(index, self.len());
        let handle = self.handle();
        // SAFETY: the index was just checked, and a handle is valid or empty.
        if len_of(handle) == 0 { self.get_on_host(index) } else { unsafe { items_at::<T>(handle).get(index) } }
    }

    /// Replaces one item. An index out of bounds is a fault.
    pub fn set(&mut self, index: usize, item: T) {
        const { assert!(T::IS_FLAT, "a kernel cannot replace an item that has a `List` or `HostOnly` in it") };
        check_index(index, self.len());
        // A list that is on the device and not writable has reached a user's `Drop` or `DerefMut`. Their change is lost,
        // like any to a property that the kernel does not store.
        if len_of(self.handle()) == 0 {
            self.set_on_host(index, item);
        } else if self.is_writable_on_device() {
            // SAFETY: as in `get`, and no other call has these items. A store changes neither the task nor the turn.
            unsafe {
                items_at::<T>(self.handle()).set(index, item);
                self.assume_writable_on_device();
            }
        }
    }

    /// A view through which a kernel reads items that hold lists themselves.
    ///
    /// ```
    /// use corpuscle::{List, Vector, kernel};
    ///
    /// #[kernel]
    /// fn corners_of_first_face(faces: &List<List<u32>>) -> usize {
    ///     faces.view().get(0).len()
    /// }
    ///
    /// let faces = List::from(vec![List::from(vec![0, 1, 2])]);
    /// assert_eq!(Vector::from(vec![faces]).reduce(corners_of_first_face())?, 3);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn view(&self) -> View<T> {
        let handle = self.handle();
        // SAFETY: the handle is valid in this task or empty, so items on the host are not readable.
        unsafe { View::of_list(Rows::within(items_at::<T>(handle).planes), self.len(), len_of(handle)) }
    }
}

#[helper]
impl<T: Aggregate> Viewable for List<T> {
    type Item = View<T>;

    unsafe fn item(rows: &Rows<Self>, index: usize) -> View<T> {
        let handle = Rows::<Handle>::within(rows.column(0)).load::<Every>(index);
        View::of_list(Rows::within(items_at::<T>(handle).planes), len_of(handle), len_of(handle))
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

// No constructor is `const`, so no constant of a kernel has items.
impl<T> From<Vec<T>> for List<T> {
    fn from(items: Vec<T>) -> Self {
        Self { on_device: None, items }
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
