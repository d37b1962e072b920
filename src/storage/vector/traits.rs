//! The traits of std and serde that a vector implements.

use super::Vector;
use crate::error::{Error, Result};
use crate::kernel::aggregate::Aggregate;
use crate::storage::host::Iter;
use std::fmt;

/// The elements that `extend` collects before it writes them.
const BATCH: usize = 1024;

/// For the traits that have no way to return an error.
#[track_caller]
fn or_panic<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|cause| panic!("{cause}"))
}

impl<A: Aggregate> Default for Vector<A> {
    fn default() -> Self {
        Self::detached()
    }
}

impl<A: Aggregate> Clone for Vector<A> {
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }
}

impl<A: Aggregate> Extend<A> for Vector<A> {
    fn extend<I: IntoIterator<Item = A>>(&mut self, elements: I) {
        let mut elements = elements.into_iter().peekable();
        let mut batch = Vec::new();
        while elements.peek().is_some() {
            batch.clear();
            batch.extend(elements.by_ref().take(BATCH));
            or_panic(self.extend_from_slice(&batch));
        }
    }
}

impl<A: Aggregate> FromIterator<A> for Vector<A> {
    fn from_iter<I: IntoIterator<Item = A>>(elements: I) -> Self {
        let mut vector = Self::detached();
        vector.extend(elements);
        vector
    }
}

impl<A: Aggregate> From<Vec<A>> for Vector<A> {
    fn from(elements: Vec<A>) -> Self {
        elements.into_iter().collect()
    }
}

impl<A: Aggregate> TryFrom<&Vector<A>> for Vec<A> {
    type Error = Error;

    fn try_from(vector: &Vector<A>) -> Result<Self> {
        vector.to_vec()
    }
}

impl<'a, A: Aggregate> IntoIterator for &'a Vector<A> {
    type Item = A;
    type IntoIter = Iter<'a, A>;

    fn into_iter(self) -> Iter<'a, A> {
        or_panic(self.iter())
    }
}

impl<A: Aggregate + PartialEq> PartialEq for Vector<A> {
    fn eq(&self, other: &Self) -> bool {
        self.into_iter().eq(other)
    }
}

impl<A: Aggregate + fmt::Debug> fmt::Debug for Vector<A> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.iter() {
            Ok(elements) => formatter.debug_list().entries(elements).finish(),
            Err(cause) => write!(formatter, "[{cause}]"),
        }
    }
}

impl<A: Aggregate + serde::Serialize> serde::Serialize for Vector<A> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map_err(serde::ser::Error::custom)?)
    }
}

impl<'de, A: Aggregate + serde::Deserialize<'de>> serde::Deserialize<'de> for Vector<A> {
    fn deserialize<S: serde::Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        let elements = Vec::deserialize(deserializer)?;
        let mut vector = Self::detached();
        vector.extend_from_slice(&elements).map_err(serde::de::Error::custom)?;
        Ok(vector)
    }
}
