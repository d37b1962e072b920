//! A short list that kernels can grow.

use crate::kernel::aggregate::{Aggregate, zero};
use crate::kernel::fault::check_index;
use corpuscle_macros::{Aggregate, helper};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::fmt;

/// Up to `N` items, stored inside their element. A kernel can push to it, and overflow is a fault.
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
#[derive(Aggregate, Clone, Copy)]
pub struct BoundedList<T, const N: usize> {
    /// It can exceed `N`, since a file or a merge may set it to anything.
    len: u32,
    items: [T; N],
}

#[helper]
impl<T: Aggregate + Copy, const N: usize> BoundedList<T, N> {
    /// An empty list.
    pub fn new() -> Self {
        Self { len: 0, items: [zero(); N] }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        (self.len as usize).min(N)
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Reads one item. An index out of bounds is a fault.
    pub fn get(&self, index: usize) -> T {
        check_index(index, self.len());
        self.items[index]
    }

    /// Replaces one item. An index out of bounds is a fault.
    pub fn set(&mut self, index: usize, item: T) {
        check_index(index, self.len());
        self.items[index] = item;
    }

    /// Adds an item at the end. It is a fault if the list is full.
    pub fn push(&mut self, item: T) {
        assert!(self.len() < N, "a `BoundedList` is full at {N} items");
        self.items[self.len as usize] = item;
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
        self.len -= 1;
        self.items[index] = self.items[self.len as usize];
        item
    }

    /// Removes all items.
    pub fn clear(&mut self) {
        self.len = 0;
    }
}

impl<T, const N: usize> BoundedList<T, N> {
    /// The items, on the host.
    pub fn items(&self) -> &[T] {
        &self.items[..N.min(self.len as usize)]
    }
}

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
