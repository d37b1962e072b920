//! A grid's points as an array of structs on the host.

use super::block::{Block, Extent, Strides, indices, volume};
use super::{Field, Grid, Point, sweep};
use crate::backend::Side;
use crate::error::{error, require};
use crate::{Aggregate, All, Properties, Result, Vector, View, kernel};

#[kernel]
fn copy_point<T: Aggregate, const D: usize>(
    value: &mut T,
    #[index] point: Point<D>,
    from: &View<T>,
    strides: &Strides<D>,
) {
    *value = from.at(strides.row(point.index));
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

pub(super) fn room_for_points<T>(points: usize) -> Result<Vec<T>> {
    let mut room = Vec::new();
    room.try_reserve_exact(points)
        .map_err(|_| error!(OutOfMemory, "out of host memory: cannot copy {points} points"))?;
    Ok(room)
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Replaces these properties of this rank's points with an array of structs, which has the first index fastest over
    /// [`local_ranges`](Self::local_ranges). It is transposed on its way to the device.
    pub fn upload<P: Properties<A>>(&mut self, _properties: P, mut values: &[P::Value]) -> Result<()> {
        let (points, field) = (volume(&self.field.block.own), &mut *self.field);
        require!(values.len() == points, "{} values cannot fill the {points} points of this rank", values.len());
        let (mut staged, mut slabs) = (Vector::<P::Value>::new(&field.context), field.slabs::<P::Value>());
        field.table.launch(0, P::MASK.into(), 0..field.block.rows, |table| {
            slabs.try_for_each(|slab| {
                staged.upload(values.split_off(..volume(&slab)).unwrap_or_default())?;
                let (from, strides) = (staged.to_kernel(All)?, Strides::dense(&slab));
                sweep::each_in::<A, P, _, D>(
                    (table, &field.block, &field.mesh),
                    None,
                    &slab,
                    &copy_point(&from, &strides),
                )
            })
        })
    }

    /// The reverse of [`upload`](Self::upload), so with the first index fastest, as the grid stores them.
    #[doc(alias = "download")]
    pub fn to_vec<P: Properties<A>>(&mut self, _properties: P) -> Result<Vec<P::Value>> {
        let (mut values, field) = (room_for_points(volume(&self.field.block.own))?, &mut *self.field);
        field.table.read(Side::Device, P::MASK.into())?;
        let (mut staged, from) = (Vector::<P::Value>::new(&field.context), field.table.view_of::<A, P>());
        for slab in field.slabs::<P::Value>() {
            let (block, copy) = (Block::dense(&slab), copy_point(&from, &field.block.strides));
            staged.resize(block.rows)?;
            staged.table_mut().launch(0, !0, 0..block.rows, |table| {
                sweep::each_in::<P::Value, All, _, D>((table, &block, &field.mesh), None, &slab, &copy)
            })?;
            values.extend(staged.iter()?);
        }
        Ok(values)
    }

    /// Copies of this rank's points with their indices, the first of which is fastest.
    pub fn entries(&mut self) -> Result<impl ExactSizeIterator<Item = ([i64; D], A)> + use<A, D>> {
        Ok(indices(&self.field.block.own).zip(self.to_vec(All)?))
    }
}
