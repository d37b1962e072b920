//! Properties that own heap memory. The host keeps them as plain values; the device gets an image of them.
//!
//! In an image, a list is two planes: the address and the number of its items. The items of all lists lie in one
//! pool, each list as planes of its own.

use super::aggregate::{Aggregate, Planes};
use super::wire;
use crate::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::Any;
use std::ops::Range;

/// Takes the parts of a value, in the order of its planes.
pub trait Sink {
    fn flat<T: Aggregate>(&mut self, value: &T);
    fn list<T: Aggregate>(&mut self, items: &[T]);
    fn host_only<T: Serialize>(&mut self, value: &T);
}

/// Replaces the parts of a value, in the order of its planes.
pub trait Source {
    fn flat<T: Aggregate>(&mut self, value: &mut T);
    fn list<T: Aggregate>(&mut self, items: &mut Vec<T>);
    fn host_only<T: DeserializeOwned>(&mut self, value: &mut T);
}

/// The stride of a list's planes. Scalars of different sizes need a multiple of 8 to stay aligned.
pub const fn list_rounding<T: Aggregate>() -> usize {
    if T::BYTES == T::ALIGN { 1 } else { 8 }
}

/// The host's copy of a pool.
pub struct Pool {
    pub bytes: Vec<u8>,
    pub device_address: usize,
}

impl Pool {
    fn planes<T: Aggregate>(&mut self, offset: usize, len: usize) -> Planes {
        let stride = len.next_multiple_of(list_rounding::<T>());
        Planes { base: self.bytes[offset..][..stride * T::BYTES].as_mut_ptr().expose_provenance(), stride }
    }
}

fn list_bytes<T: Aggregate>(len: usize) -> usize {
    (len.next_multiple_of(list_rounding::<T>()) * T::BYTES).next_multiple_of(8)
}

struct Measure(usize);

impl Sink for Measure {
    fn flat<T: Aggregate>(&mut self, _: &T) {}

    fn list<T: Aggregate>(&mut self, items: &[T]) {
        self.0 += list_bytes::<T>(items.len());
        items.iter().filter(|_| !T::IS_FLAT).for_each(|item| item.export(self));
    }

    fn host_only<T: Serialize>(&mut self, _: &T) {}
}

/// A place in an image. Whoever makes one sees that `planes` has row `row` of the value that is visited.
struct Cursor<'a> {
    planes: Planes,
    row: usize,
    pool: &'a mut Pool,
    used: &'a mut usize,
}

impl Sink for Cursor<'_> {
    fn flat<T: Aggregate>(&mut self, value: &T) {
        // SAFETY: the cursor's invariant.
        unsafe { self.planes.take::<T>().store(self.row, value) }
    }

    fn list<T: Aggregate>(&mut self, items: &[T]) {
        let offset = *self.used;
        *self.used += list_bytes::<T>(items.len());
        Sink::flat(self, &[self.pool.device_address + offset, items.len()]);
        let planes = self.pool.planes::<T>(offset, items.len());
        for (row, item) in items.iter().enumerate() {
            item.export(&mut Cursor { planes, row, pool: self.pool, used: self.used });
        }
    }

    fn host_only<T: Serialize>(&mut self, _: &T) {}
}

impl Source for Cursor<'_> {
    fn flat<T: Aggregate>(&mut self, value: &mut T) {
        // SAFETY: the cursor's invariant.
        *value = unsafe { self.planes.take::<T>().load(self.row) };
    }

    fn list<T: Aggregate>(&mut self, items: &mut Vec<T>) {
        let mut handle = [0usize; 2];
        Source::flat(self, &mut handle);
        let [address, len] = handle;
        items.resize_with(len, T::zero);
        let planes = self.pool.planes::<T>(if len == 0 { 0 } else { address - self.pool.device_address }, len);
        for (row, item) in items.iter_mut().enumerate() {
            item.import(&mut Cursor { planes, row, pool: self.pool, used: self.used });
        }
    }

    fn host_only<T: DeserializeOwned>(&mut self, _: &mut T) {}
}

/// A `Vec` of a property's values, without their type.
pub trait Values: Any + Send + Sync {
    fn rows(&self) -> usize;
    /// That of the first value. It may be written through while the column is borrowed mutably.
    fn address(&self) -> usize;
    /// Returns whether there was memory for it.
    fn set_capacity(&mut self, rows: usize) -> bool;
    fn resize(&mut self, rows: usize);
    fn duplicate(&self) -> Box<dyn Values>;
    /// `other` must have the same type.
    fn copy_from(&mut self, to: usize, other: &dyn Values, from: Range<usize>);
    /// The rows that it leaves hold other values of the column.
    fn move_rows(&mut self, from: Range<usize>, to: usize);
    /// Keeps these rows, in this order. None may repeat.
    fn gather(&mut self, order: &[u32]);
    fn pool_bytes(&self) -> usize;
    /// Adds the bytes of one row.
    fn pack(&self, row: usize, bytes: &mut Vec<u8>) -> Result<()>;
    /// Adds a row for each value in the bytes.
    fn unpack(&mut self, bytes: &[u8]) -> Result<()>;

    /// # Safety
    /// `planes` must be host memory for every row. The pool has `pool_bytes`.
    unsafe fn encode(&self, planes: Planes, pool: &mut Pool);

    /// # Safety
    /// `planes` must be host memory that holds these rows.
    unsafe fn decode(&mut self, rows: Range<usize>, planes: Planes, pool: &mut Pool);
}

impl<T: Aggregate> Values for Vec<T> {
    fn rows(&self) -> usize {
        self.len()
    }

    fn address(&self) -> usize {
        self.as_ptr().expose_provenance()
    }

    fn set_capacity(&mut self, rows: usize) -> bool {
        self.shrink_to(rows);
        self.try_reserve_exact(rows.saturating_sub(self.len())).is_ok()
    }

    fn resize(&mut self, rows: usize) {
        self.resize_with(rows, T::zero);
    }

    fn duplicate(&self) -> Box<dyn Values> {
        Box::new(self.iter().map(T::duplicate).collect::<Self>())
    }

    fn copy_from(&mut self, to: usize, other: &dyn Values, from: Range<usize>) {
        let other: &Self = (other as &dyn Any).downcast_ref().expect("both columns have one type");
        self[to..].iter_mut().zip(&other[from]).for_each(|(own, theirs)| *own = theirs.duplicate());
    }

    fn move_rows(&mut self, from: Range<usize>, to: usize) {
        for step in 0..from.len() {
            let k = if to < from.start { step } else { from.len() - 1 - step };
            self.swap(from.start + k, to + k);
        }
    }

    fn gather(&mut self, order: &[u32]) {
        let gathered: Self = order.iter().map(|&row| std::mem::replace(&mut self[row as usize], T::zero())).collect();
        self.clear();
        self.extend(gathered);
    }

    fn pool_bytes(&self) -> usize {
        let mut measure = Measure(0);
        self.iter().for_each(|value| value.export(&mut measure));
        measure.0
    }

    fn pack(&self, row: usize, bytes: &mut Vec<u8>) -> Result<()> {
        wire::write(&self[row], bytes)
    }

    fn unpack(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            self.push(wire::read(&mut bytes)?);
        }
        Ok(())
    }

    unsafe fn encode(&self, planes: Planes, pool: &mut Pool) {
        let used = &mut 0;
        self.iter().enumerate().for_each(|(row, value)| value.export(&mut Cursor { planes, row, pool, used }));
    }

    unsafe fn decode(&mut self, rows: Range<usize>, planes: Planes, pool: &mut Pool) {
        rows.for_each(|row| self[row].import(&mut Cursor { planes, row, pool, used: &mut 0 }));
    }
}
