//! A grid's points as an array of structs on the host.

use super::block::{Extent, Strides, volume};
use super::{Field, Grid, sweep};
use crate::backend::Side;
use crate::error::{error, require};
use crate::kernel::access::Every;
use crate::kernel::raw::Rows;
use crate::storage::Table;
use crate::{Aggregate, Properties, Result, Vector, kernel};

#[kernel(index)]
unsafe fn copy_points<T: Aggregate, const D: usize>(
    index: [i64; D],
    from: &(Rows<T>, Strides<D>),
    to: &(Rows<T>, Strides<D>),
) {
    to.0.store::<Every>(to.1.row(index), &from.0.load::<Every>(from.1.row(index)));
}

impl<const D: usize> Field<D> {
    /// The rank's own points in slabs along the last axis, which bound the memory that a copy passes through.
    fn slabs<T: Aggregate>(&self) -> impl Iterator<Item = Extent<D>> + use<T, D> {
        const SLAB_BYTES: usize = 256 << 20;
        let (own, last) = (self.block.own.clone(), self.block.own[D - 1].clone());
        let layer_bytes = T::BYTES * volume(&own) / last.clone().count().max(1);
        let layers = (SLAB_BYTES / layer_bytes.max(1)).max(1);
        last.clone().step_by(layers).map(move |start| {
            std::array::from_fn(|axis| {
                if axis == D - 1 { start..last.end.min(start + layers as i64) } else { own[axis].clone() }
            })
        })
    }
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Replaces these properties of this rank's points with an array of structs, which has the first index fastest over
    /// [`local_ranges`](Self::local_ranges). It is transposed on its way to the device.
    pub fn upload<P: Properties<A>>(&mut self, _properties: P, mut values: &[P::Value]) -> Result<()> {
        let (points, field) = (volume(&self.field.block.own), &mut *self.field);
        require!(values.len() == points, "{} values cannot fill the {points} points of this rank", values.len());
        let (mut staged, slabs, strides) =
            (Vector::<P::Value>::new(&field.context), field.slabs::<P::Value>(), field.block.strides);
        field.table.launch(0, P::MASK.into(), 0..field.block.rows, |table: &Table| {
            slabs.into_iter().try_for_each(|slab| {
                staged.upload(values.split_off(..volume(&slab)).unwrap_or_default())?;
                let (from, to) =
                    ((staged.table_mut().rows(), Strides::dense(&slab)), (table.rows_of::<A, P>(), strides));
                // SAFETY: both have a row for each index of the slab, and the table is borrowed mutably.
                sweep::run(&table.device, None, &slab, &unsafe { copy_points::<P::Value, D>(&from, &to) })
            })
        })
    }

    /// The reverse of [`upload`](Self::upload).
    pub fn download<P: Properties<A>>(&mut self, _properties: P) -> Result<Vec<P::Value>> {
        let (points, field, mut values) = (volume(&self.field.block.own), &mut *self.field, Vec::new());
        values
            .try_reserve_exact(points)
            .map_err(|_| error!(OutOfMemory, "out of host memory: cannot copy {points} points"))?;
        field.table.read(Side::Device, P::MASK.into())?;
        let (mut staged, from) =
            (Vector::<P::Value>::new(&field.context), (field.table.rows_of::<A, P>(), field.block.strides));
        for slab in field.slabs::<P::Value>() {
            staged.resize(volume(&slab))?;
            staged.table_mut().launch(0, !0, 0..volume(&slab), |table| {
                let to = (table.rows(), Strides::dense(&slab));
                // SAFETY: both have a row for each index of the slab, and the vector is this function's own.
                sweep::run(&table.device, None, &slab, &unsafe { copy_points::<P::Value, D>(&from, &to) })
            })?;
            values.extend(staged.iter()?);
        }
        Ok(values)
    }
}
