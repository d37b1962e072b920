//! Adds and removes particles on the device.

use super::ids::{Ids, download_ids};
use super::store::{Store, check_rows};
use super::{Particles, Set};
use crate::backend::Side;
use crate::error::Result;
use crate::kernel::aggregate::Particle;
use crate::kernel::property::{All, Properties};
use crate::kernel::{ElementKernel, IndexKernel, Kernel};
use crate::math::{Real, VecN};
use crate::parallel::{RowLoop, append};
use crate::storage::{Buffer, Vector, View, duplicate_rows, gather_rows};
use corpuscle_macros::kernel;
use std::ops::Range;

#[kernel(index)]
fn number(k: usize, first_id: u64, step: u64) -> u64 {
    first_id + k as u64 * step
}

#[kernel(index)]
fn given_id(k: usize, ids: &View<u64>) -> u64 {
    ids.at(k)
}

#[kernel(index)]
fn is_from(row: usize, first: usize) -> bool {
    row >= first
}

fn write_ids<K: IndexKernel<Output = u64>>(store: &mut Store, rows: Range<usize>, ids: Kernel<'_, K>) -> Result<()> {
    let column = store.columns.id;
    store.table.launch(0, 1 << column, rows.clone(), |table| table.target(column, rows).fill(ids))
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Adds a particle with a new id for each element, from device to device. Any rank may do so, at any positions.
    ///
    /// # Errors
    /// It fails if memory or the ids run out, or if the rank would have over 2^31 particles.
    pub fn append(&mut self, particles: &Vector<A>) -> Result<()> {
        let Set { store, ids, validity, .. } = &mut self.set;
        let rows = store.table.len()..store.table.len() + particles.len();
        let free = ids.free(&store.context);
        let spanned_ids = rows.len() as u64 * free.step;
        check_rows(rows.end)?;
        Ids::check_room(free.first, spanned_ids)?;
        validity.forget_references();
        let all = <All as Properties<A>>::POSITIONS;
        append(Side::Device, (&mut store.table, all), (&mut particles.table(), all))?;
        ids.next = free.first + spanned_ids;
        write_ids(store, rows, number(free.first, free.step))
    }

    /// Removes this rank's particles for which a kernel returns false, on the device, and returns how many.
    /// [`spawn`](Self::spawn) has an example.
    ///
    /// # Errors
    /// It fails if the kernel faults or memory runs out.
    #[doc(alias = "remove")]
    pub fn retain<K: ElementKernel<Element = A, Output = bool>>(&mut self, keep: Kernel<'_, K>) -> Result<usize> {
        let before = self.len();
        let kept = self.select(keep)?;
        if kept < before {
            self.keep_selected()?;
        }
        Ok(before - kept)
    }

    /// Removes this rank's first rows.
    pub(crate) fn drop_first(&mut self, rows: usize) -> Result<()> {
        let scratch = &mut self.set.scratch;
        scratch.selection.select(self.set.store.table.len(), is_from(rows), &mut scratch.selected)?;
        self.keep_selected()
    }

    fn keep_selected(&mut self) -> Result<()> {
        self.set.validity.forget_references();
        gather_rows(&mut self.set.store.table, &self.set.scratch.selected)
    }

    /// Adds a copy of each particle for which `is_parent` returns true, and runs `child` on the copies. Returns how many
    /// there are on all ranks.
    ///
    /// Their ids follow the order of their parents', and so do not depend on the number of ranks.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Cell { #[position] x: Vec2, size: f64 }
    ///
    /// #[kernel]
    /// fn is_ripe(cell: &Cell) -> bool { cell.size > 1.0 }
    ///
    /// #[kernel]
    /// fn bud(cell: &mut Cell) { cell.size = 0.1; }
    ///
    /// let mut cells = Particles::new(&Config::new().local()?, Domain::open([0.0; 2], [1.0; 2]))?;
    /// cells.push(Cell { x: Vec2::splat(0.5), size: 2.0 })?;
    /// assert_eq!(cells.spawn(is_ripe(), bud())?, 1);
    /// assert_eq!(cells.retain(is_ripe())?, 1); // Removes the bud again.
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if a kernel faults, if memory or the ids run out, or if two particles have one id.
    pub fn spawn<T, K>(&mut self, is_parent: Kernel<'_, T>, child: Kernel<'_, K>) -> Result<u64>
    where
        T: ElementKernel<Element = A, Output = bool>,
        K: ElementKernel<Element = A, Output = ()>,
    {
        const OPERATION: &str = "`spawn`";
        let selected = self.select(is_parent);
        let set = &mut self.set;
        let parents = selected.and_then(|_| download_ids(&mut set.store, &set.scratch.selected));
        set.check_together(OPERATION, "their box", (), parents.as_ref().map(drop).map_err(Clone::clone))?;
        let (new_ids, total) = set.ids.in_order_of(&set.store.context, OPERATION, &parents?)?;
        let added = if total > 0 { self.copy_selected(&new_ids, child) } else { Ok(()) };
        self.set.store.context.comm.all_reduce(OPERATION, added)?;
        Ok(total)
    }

    /// Adds a copy of each selected particle with one of these ids, and runs the kernel on the copies.
    fn copy_selected<K: ElementKernel<Element = A, Output = ()>>(
        &mut self,
        ids: &[u64],
        kernel: Kernel<'_, K>,
    ) -> Result<()> {
        let Set { store, validity, scratch, .. } = &mut self.set;
        let rows = store.table.len()..store.table.len() + ids.len();
        validity.forget_references();
        store.make_room(rows.len())?;
        let mut on_device = Buffer::new(&store.context.device);
        on_device.upload(ids)?;
        duplicate_rows(&mut store.table, &scratch.selected)?;
        write_ids(store, rows.clone(), given_id(&on_device.view()))?;
        RowLoop::with_ids(&mut store.table, kernel).reduce_range(rows)
    }
}
