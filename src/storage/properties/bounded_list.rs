//! A short list that kernels can grow.
//!
//! It costs its length and not its capacity. In a value, the spare items are not initialised. In planes their bits are
//! all zero, so files and merges can take planes as they are. A store keeps that so by clearing the items between the new
//! length and the one that it finds in the row. Planes for lists are therefore cleared when they are allocated.

#![allow(unsafe_code)]

use crate::kernel::aggregate::{Aggregate, Exporter, HasProperty, Importer, Planes, PropertyInfo};
use crate::kernel::data::{Data, Operand};
use crate::kernel::emitter::Emitter;
use crate::kernel::fault::check_index;
use crate::kernel::packer::Packer;
use crate::kernel::view::Whole;
use corpuscle_macros::{Aggregate, helper};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::fmt;
use std::mem::MaybeUninit;

/// Up to `N` items, stored inside their element. A kernel can push to it, and overflow is a fault.
///
/// A kernel loads and stores only the items that the list has. Memory, ghosts and files have room for all `N`.
///
/// ```
/// use corpuscle::{BoundedList, Vector, kernel};
///
/// #[kernel]
/// fn touch(contacts: &mut BoundedList<u64, 4>, partner: u64) {
///     contacts.push(partner);
/// }
///
/// let mut grains = Vector::from(vec![BoundedList::new(); 3]);
/// grains.for_each(touch(7))?;
/// grains.for_each(touch(9))?;
/// assert_eq!(grains.get(0)?.items(), [7, 9]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
pub struct BoundedList<T, const N: usize> {
    /// It is at most `N`, and that many items are initialised.
    len: u32,
    items: [MaybeUninit<T>; N],
}

#[helper]
impl<T: Aggregate + Copy, const N: usize> BoundedList<T, N> {
    /// An empty list.
    #[unsafe_cuda("return $0();")]
    pub fn new() -> Self {
        Self::empty()
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Reads one item. An index out of bounds is a fault.
    pub fn get(&self, index: usize) -> T {
        check_index(index, self.len());
        // SAFETY: the index was just checked.
        unsafe { self.item(index) }
    }

    /// Replaces one item. An index out of bounds is a fault.
    pub fn set(&mut self, index: usize, item: T) {
        check_index(index, self.len());
        self.put(index, item);
    }

    /// Adds an item at the end. It is a fault if the list is full.
    pub fn push(&mut self, item: T) {
        assert!(self.len() < N, "a `BoundedList` is full at {N} items");
        self.put(self.len as usize, item);
        self.len += 1;
    }

    /// Removes an item, and puts the last in its place. An index out of bounds is a fault.
    ///
    /// ```
    /// let mut contacts = corpuscle::BoundedList::<u64, 4>::new();
    /// for partner in [7, 8, 9] {
    ///     contacts.push(partner);
    /// }
    /// assert_eq!(contacts.swap_remove(0), 7);
    /// assert_eq!(contacts.items(), [9, 8]);
    /// ```
    pub fn swap_remove(&mut self, index: usize) -> T {
        let item = self.get(index);
        let last = self.get(self.len() - 1);
        self.put(index, last);
        self.len -= 1;
        item
    }

    /// Removes all items.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// # Safety
    /// The index must be below the length.
    #[unsafe_cuda("return corpuscle::pick(self.target->m_items, index);")]
    unsafe fn item(&self, index: usize) -> T {
        self.items[index].assume_init()
    }

    #[unsafe_cuda(
        "auto&& place = corpuscle::pick(self.target->m_items, index);
        place = item;
        corpuscle::put_back(self.target->m_items, index, place);"
    )]
    fn put(&mut self, index: usize, item: T) {
        self.items[index].write(item);
    }
}

impl<T, const N: usize> BoundedList<T, N> {
    /// The items, on the host.
    #[inline]
    pub fn items(&self) -> &[T] {
        // SAFETY: that many are initialised.
        unsafe { std::slice::from_raw_parts(self.items.as_ptr().cast(), self.len as usize) }
    }

    #[inline(always)]
    fn empty() -> Self {
        // With `Self { len: 0, items }`, the compiler would clear the items too.
        let mut list = MaybeUninit::<Self>::uninit();
        // SAFETY: only the length needs a value.
        unsafe {
            (&raw mut (*list.as_mut_ptr()).len).write(0);
            list.assume_init()
        }
    }

    /// Takes the first `N` items.
    #[inline(always)]
    fn of(items: impl Iterator<Item = T>) -> Self {
        let mut list = Self::empty();
        let mut len = 0;
        for (place, item) in list.items.iter_mut().zip(items) {
            place.write(item);
            len += 1;
        }
        list.len = len;
        list
    }
}

impl<T: Clone, const N: usize> Clone for BoundedList<T, N> {
    fn clone(&self) -> Self {
        Self::of(self.items().iter().cloned())
    }
}

impl<T: Copy, const N: usize> Copy for BoundedList<T, N> {}

impl<T: Aggregate + Copy, const N: usize> Default for BoundedList<T, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: PartialEq, const N: usize> PartialEq for BoundedList<T, N> {
    fn eq(&self, other: &Self) -> bool {
        self.items() == other.items()
    }
}

impl<T: fmt::Debug, const N: usize> fmt::Debug for BoundedList<T, N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.items().fmt(formatter)
    }
}

impl<T: Serialize, const N: usize> Serialize for BoundedList<T, N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.items().serialize(serializer)
    }
}

impl<'de, T: Aggregate + Copy + Deserialize<'de>, const N: usize> Deserialize<'de> for BoundedList<T, N> {
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        let items = Vec::<T>::deserialize(deserializer)?;
        if items.len() > N {
            return Err(de::Error::invalid_length(items.len(), &format!("at most {N} items").as_str()));
        }
        let mut list = Self::new();
        for item in items {
            list.push(item);
        }
        Ok(list)
    }
}

/// A list with zeros for its spare items. It has the list's planes, and its layout in C++.
#[derive(Aggregate)]
struct Padded<T, const N: usize> {
    /// It can exceed `N`, since a file or a merge may set it to anything.
    len: u32,
    items: [T; N],
}

impl<T: Aggregate, const N: usize> Padded<T, N> {
    fn of(list: &BoundedList<T, N>) -> Self {
        Self { len: list.len, items: std::array::from_fn(|k| list.items().get(k).map_or_else(T::zero, T::duplicate)) }
    }

    fn into_list(self) -> BoundedList<T, N> {
        BoundedList::of(self.items.into_iter().take(self.len as usize))
    }
}

impl<T: Aggregate, const N: usize> Operand for BoundedList<T, N> {
    type Erased = Self;
}

// SAFETY: `bounded_list` has the members of `Padded`.
unsafe impl<T: Aggregate, const N: usize> Data for BoundedList<T, N> {
    const ALIGN: usize = Padded::<T, N>::ALIGN;
    const SIZE: usize = Padded::<T, N>::SIZE;

    fn cuda_type(emitter: &mut Emitter) -> String {
        format!("corpuscle::bounded_list<{}, {N}>", T::cuda_type(emitter))
    }

    fn cuda_value(&self, emitter: &mut Emitter) -> String {
        if self.len == 0 {
            return emitter.braced::<Self>(&[]);
        }
        let members = [self.len.cuda_value(emitter), Padded::of(self).items.cuda_value(emitter)];
        emitter.braced::<Self>(&members)
    }

    fn pack(&self, packer: &mut Packer<'_>) {
        Padded::of(self).pack(packer);
    }
}

impl<T: Aggregate, const N: usize> Whole for BoundedList<T, N> {}

// SAFETY: it is the first property of `Padded`.
unsafe impl<T: Aggregate, const N: usize> HasProperty<0> for BoundedList<T, N> {
    type Value = u32;
}

// SAFETY: it is the second.
unsafe impl<T: Aggregate, const N: usize> HasProperty<1> for BoundedList<T, N> {
    type Value = [T; N];
}

// SAFETY: its planes are those of `Padded`. A kernel that uses the list has both properties in its mask, since
// `field_mask` tells no field from another.
unsafe impl<T: Aggregate, const N: usize> Aggregate for BoundedList<T, N> {
    const BYTES: usize = Padded::<T, N>::BYTES;
    const PROPERTIES: &'static [PropertyInfo] = Padded::<T, N>::PROPERTIES;
    const IS_FLAT: bool = T::IS_FLAT;
    const HAS_BOUNDED_LIST: bool = true;
    type Columns = [Planes; 2];

    #[inline(always)]
    fn zero() -> Self {
        Self::empty()
    }

    #[inline(always)]
    fn split(planes: Planes) -> Self::Columns {
        Padded::<T, N>::split(planes)
    }

    #[inline(always)]
    unsafe fn load(&[lengths, mut items]: &Self::Columns, index: usize, mask: u64) -> Self {
        let mut list = Self::empty();
        if mask & Self::ALL == Self::ALL {
            // SAFETY: the caller's promise.
            unsafe {
                let len = stored_length::<N>(lengths, index);
                for place in &mut list.items[..len] {
                    place.write(items.take::<T>().load(index));
                }
                list.len = len as u32;
            }
        }
        list
    }

    /// The two columns may be of different ages, so the length in one says nothing of the items in the other.
    #[inline(always)]
    unsafe fn store(&self, columns: &Self::Columns, index: usize, mask: u64) {
        if mask & Self::ALL == Self::ALL {
            // SAFETY: the caller's promise.
            unsafe { self.replace(columns, index, N) }
        }
    }

    #[inline(always)]
    unsafe fn update(&self, columns: &Self::Columns, index: usize, mask: u64) {
        if mask & Self::ALL == Self::ALL {
            // SAFETY: the caller's promise.
            unsafe { self.replace(columns, index, stored_length::<N>(columns[0], index)) }
        }
    }

    unsafe fn read_host(columns: &Self::Columns, index: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            if T::IS_FLAT { Self::load(columns, index, !0) } else { Padded::read_host(columns, index).into_list() }
        }
    }

    unsafe fn write_host(&self, columns: &Self::Columns, index: usize) {
        // SAFETY: the caller's promise.
        unsafe { if T::IS_FLAT { self.store(columns, index, !0) } else { Padded::of(self).write_host(columns, index) } }
    }

    fn duplicate(&self) -> Self {
        Self::of(self.items().iter().map(T::duplicate))
    }

    fn export(&self, exporter: &mut impl Exporter) {
        Padded::of(self).export(exporter);
    }

    fn import(&mut self, importer: &mut impl Importer) {
        let mut padded = Padded::of(self);
        padded.import(importer);
        *self = padded.into_list();
    }
}

impl<T: Aggregate, const N: usize> BoundedList<T, N> {
    /// Stores the list over one of the length `old_len`, which is at most `N`.
    ///
    /// # Safety
    /// As for `Aggregate::store`.
    #[inline(always)]
    unsafe fn replace(&self, &[lengths, mut items]: &[Planes; 2], index: usize, old_len: usize) {
        // SAFETY: the caller's promise, and neither length exceeds `N`.
        unsafe {
            lengths.store(index, &self.len);
            for item in self.items() {
                items.take::<T>().store(index, item);
            }
            for _ in self.len as usize..old_len {
                clear_row::<T>(items.take::<T>(), index);
            }
        }
    }
}

/// # Safety
/// The plane must hold a `u32` at `index`.
#[inline(always)]
unsafe fn stored_length<const N: usize>(lengths: Planes, index: usize) -> usize {
    // SAFETY: the caller's promise.
    N.min(unsafe { lengths.load::<u32>(index) } as usize)
}

/// Sets every bit of a row to zero, which `zero()` would not do for every enum.
///
/// # Safety
/// The planes must have room for a `T` at `index`, in host memory that nothing else is using.
#[inline]
unsafe fn clear_row<T: Aggregate>(mut planes: Planes, index: usize) {
    T::scalars(&mut |scalar| {
        let bytes = scalar.bytes();
        // SAFETY: the caller's promise.
        unsafe { planes.pointer::<u8>(index * bytes).write_bytes(0, bytes) };
        planes = planes.after(bytes);
    });
}
