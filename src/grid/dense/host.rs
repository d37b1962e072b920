//! A grid's points as an array of structs on the host.
//!
//! The points pass through a `Vector` on the device, where a kernel adds or removes the halo and the padding. That
//! happens slab by slab, so that the vector stays small.

use super::Grid;
use super::patch::{Patch, PatchRows};
use crate::backend::Side;
use crate::error::{Result, require};
use crate::grid::columns::room_for_points;
use crate::grid::extent::{Extent, indices, lengths, volume};
use crate::grid::point::Point;
use crate::grid::strides::Strides;
use crate::kernel::aggregate::Aggregate;
use crate::kernel::property::{All, Properties};
use crate::storage::{Vector, View};
use corpuscle_macros::kernel;

const SLAB_BYTES: usize = 256 << 20;

#[kernel]
fn copy_point<T: Aggregate, const D: usize>(
    value: &mut T,
    #[index] point: Point<D>,
    from: &View<T>,
    strides: &Strides<D>,
) {
    *value = from.at(strides.row(point.index));
}

/// Cuts a box of `T`s across its last axis into slabs of at most `SLAB_BYTES`, or of one layer.
fn slabs<T: Aggregate, const D: usize>(extent: &Extent<D>) -> impl Iterator<Item = Extent<D>> {
    let layers = lengths(extent)[D - 1] as usize;
    let layer_bytes = T::BYTES * volume(extent) / layers.max(1);
    let layers_per_slab = (SLAB_BYTES / layer_bytes.max(1)).max(1);
    extent[D - 1].clone().step_by(layers_per_slab).map(move |start| {
        let mut slab = extent.clone();
        slab[D - 1] = start..extent[D - 1].end.min(start + layers_per_slab as i64);
        slab
    })
}

impl<A: Aggregate, const D: usize> Grid<A, D> {
    /// Replaces these properties of this rank's points. The values cover [`local_ranges`](Self::local_ranges), with the
    /// first axis fastest.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Grid, Mesh};
    ///
    /// #[derive(Aggregate)]
    /// struct Cell { heat: f64, material: u8 }
    ///
    /// let mesh = Mesh::new(Domain::open([0.0; 2], [1.0; 2]), [2, 2]);
    /// let mut plate = Grid::<Cell, 2>::new(&Config::new().local()?, mesh)?;
    /// plate.upload(Cell::MATERIAL, &[1, 2, 3, 4])?;
    /// assert_eq!(plate.to_vec((Cell::HEAT, Cell::MATERIAL))?[3], (0.0, 4));
    /// assert!(plate.entries()?.any(|(index, cell)| index == [1, 0] && cell.material == 2));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails unless there is one value for each of this rank's points, or if memory runs out.
    pub fn upload<P: Properties<A>>(&mut self, _properties: P, mut values: &[P::Value]) -> Result<()> {
        let field = &mut *self.field;
        let points = volume(&field.patch.own);
        require!(values.len() == points, "{} values cannot fill the {points} points of this rank", values.len());
        let mut staged = Vector::<P::Value>::new(&field.context);
        field.table.launch(0, P::MASK.into(), 0..field.patch.rows, |table| {
            let mut rows = PatchRows { table, patch: &field.patch, mesh: &field.mesh };
            for slab in slabs::<P::Value, D>(&field.patch.own) {
                let (in_slab, rest) = values.split_at(volume(&slab));
                values = rest;
                staged.upload(in_slab)?;
                let from = staged.to_kernel(All)?;
                rows.run::<A, P, _>(&slab, &copy_point(&from, &Strides::dense(&slab)), None)?;
            }
            Ok(())
        })
    }

    /// Returns copies of these properties of this rank's points, in the order of [`upload`](Self::upload), which has an
    /// example.
    ///
    /// # Errors
    /// It fails if a fault has left one of the properties invalid, or if memory runs out.
    #[doc(alias = "download")]
    pub fn to_vec<P: Properties<A>>(&mut self, _properties: P) -> Result<Vec<P::Value>> {
        let field = &mut *self.field;
        let mut values = room_for_points(volume(&field.patch.own))?;
        field.table.read(Side::Device, P::MASK.into())?;
        let from = field.table.view_of::<A, P>();
        let copy = copy_point(&from, &field.patch.strides);
        let mut staged = Vector::<P::Value>::new(&field.context);
        for slab in slabs::<P::Value, D>(&field.patch.own) {
            let patch = Patch::packed(&slab);
            staged.resize(patch.rows)?;
            staged.table_mut().launch(0, !0, 0..patch.rows, |table| {
                PatchRows { table, patch: &patch, mesh: &field.mesh }.run::<P::Value, All, _>(&slab, &copy, None)
            })?;
            values.extend(staged.iter()?);
        }
        Ok(values)
    }

    /// Returns the index and a copy of each of this rank's points, in the order of [`upload`](Self::upload), which has
    /// an example.
    ///
    /// # Errors
    /// Those of [`to_vec`](Self::to_vec).
    pub fn entries(&mut self) -> Result<impl ExactSizeIterator<Item = ([i64; D], A)> + use<A, D>> {
        Ok(indices(&self.field.patch.own).zip(self.to_vec(All)?))
    }
}
