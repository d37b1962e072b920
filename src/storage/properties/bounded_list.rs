//! A short list that kernels can grow.

use crate::kernel::aggregate::zero;
use crate::kernel::fault::check_index;
use crate::{Aggregate, helper};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::fmt;

/// Up to `N` items, stored inside their element. A kernel can push to it, and overflow is a fault.
///
/// ```
/// let mut contacts = corpuscle::BoundedList::<u64, 4>::new();
/// contacts.push(7);
/// contacts.push(9);
/// assert_eq!((contacts.swap_remove(0), contacts.items()), (7, &[9][..]));
/// ```
#[derive(Aggregate, Clone, Copy)]
pub struct BoundedList<T, const N: usize> {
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

    /// One item. An index out of bounds is a fault.
    pub fn get(&self, index: usize) -> T {
        check_index(index, self.len());
        self.items[index]
    }

    /// Replaces one item. An index out of bounds is a fault.
    pub fn set(&mut self, index: usize, item: T) {
        check_index(index, self.len());
        self.items[index] = item;
    }

    /// Adds an item at the end.
    pub fn push(&mut self, item: T) {
        assert!(self.len() < N, "a `BoundedList` is full at {N} items");
        self.items[self.len as usize] = item;
        self.len += 1;
    }

    /// Removes an item, and puts the last in its place.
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
        let (items, mut list) = (Vec::<T>::deserialize(deserializer)?, Self::new());
        if items.len() > N {
            return Err(de::Error::invalid_length(items.len(), &format!("at most {N} items").as_str()));
        }
        items.into_iter().for_each(|item| list.push(item));
        Ok(list)
    }
}
