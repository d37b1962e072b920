//! The host's column of a property that is not flat.

use super::aggregate::Aggregate;
use super::nested::{Pool, Values};
use super::{image, wire};
use crate::error::Result;
use std::any::Any;
use std::ops::Range;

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
        for (own, theirs) in self[to..].iter_mut().zip(&other[from]) {
            *own = theirs.duplicate();
        }
    }

    fn move_rows(&mut self, from: Range<usize>, to: usize) {
        // The two ranges may overlap, so the row that is nearest to the destination goes first.
        for step in 0..from.len() {
            let k = if to < from.start { step } else { from.len() - 1 - step };
            self.swap(from.start + k, to + k);
        }
    }

    fn gather(&mut self, order: &[u32]) {
        let gathered: Self = order.iter().map(|&row| std::mem::replace(&mut self[row as usize], T::zero())).collect();
        // Refilling keeps the capacity.
        self.clear();
        self.extend(gathered);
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

    fn pool_bytes(&self) -> usize {
        image::pool_bytes(self)
    }

    fn encode(&self, planes: &mut [u8], pool: &mut Pool) {
        image::encode(self, planes, pool);
    }

    fn decode(&mut self, rows: Range<usize>, planes: &[u8], pool: &Pool) {
        image::decode(self, rows, planes, pool);
    }
}
