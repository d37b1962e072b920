//! Adds and removes particles on the device.

use super::set::{ID_LIMIT, check_rows};
use super::{Particles, Set};
use crate::backend::Side;
use crate::error::require;
use crate::parallel::{RowLoop, append};
use crate::storage::{Buffer, Table};
use crate::{All, ElementKernel, Kernel, Max, Particle, Properties, Real, Result, VecN, Vector, View, kernel};

#[kernel(index)]
fn number(k: usize, first_id: u64, step: u64) -> u64 {
    first_id + k as u64 * step
}

#[kernel(index)]
fn id_of(k: usize, ids: &View<u64>, rows: &View<u32>) -> u64 {
    ids.at(rows.at(k) as usize)
}

#[kernel(index)]
fn given_id(k: usize, ids: &View<u64>) -> u64 {
    ids.at(k)
}

#[kernel(index)]
fn is_from(row: usize, first: usize) -> bool {
    row >= first
}

impl Set {
    pub(crate) fn drop_first(&mut self, rows: usize) -> Result<()> {
        self.selection.select(self.table.len(), is_from(rows), &mut self.selected)?;
        self.layout.invalidate();
        self.table.gather(&self.selected)
    }

    /// Collective: a new id for each of these, in the order that the old ones have over all ranks, and their number.
    ///
    /// Each rank ranks one range of the old ids.
    fn ids_in_order(&mut self, old: Result<Vec<u64>>) -> Result<(Vec<u64>, u64)> {
        const OPERATION: &str = "`spawn`";
        let comm = &self.context.comm;
        let Max(first) = comm.agree(OPERATION, old.as_ref().map(|_| Max(self.next_id)).map_err(Clone::clone))?;
        let mut old: Vec<_> = old?.into_iter().zip(0_usize..).collect();
        old.sort_unstable();
        let judge = |id: u64| (u128::from(id) * comm.size as u128 / u128::from(first)) as usize;
        let (questions, mut all): (Vec<_>, _) = (old.iter().map(|&(id, _)| (judge(id), id)).collect(), 0);
        let answers = comm.ask(OPERATION, &questions, |ids| {
            let mut judged = ids.to_vec();
            judged.sort_unstable();
            let before;
            (before, all) = comm.scan(OPERATION, Ok(judged.len() as u64))?;
            require!(first + all < ID_LIMIT, "the ids have run out: the next is {first}");
            Ok(ids.iter().map(|&id| first + before + judged.partition_point(|&lower| lower < id) as u64).collect())
        })?;
        let mut new = vec![0; old.len()];
        old.iter().zip(answers).for_each(|(&(_, place), id)| new[place] = id);
        self.next_id = first + all;
        Ok((new, all))
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Adds a particle with a new id for each element, from device to device. Any rank may do so, at any positions.
    pub fn append(&mut self, particles: &Vector<A>) -> Result<()> {
        let (set, count, all) = (&mut self.set, particles.len(), <All as Properties<A>>::POSITIONS);
        let ((first_id, step), rows, ids) = (set.free_ids(), set.table.len()..set.table.len() + count, set.id_column());
        check_rows(rows.end)?;
        require!(first_id + count as u64 * step < ID_LIMIT, "the ids have run out: the next is {first_id}");
        set.layout.invalidate();
        append(Side::Device, (&mut set.table, all), (&mut particles.table(), all))?;
        set.next_id = first_id + count as u64 * step;
        set.table.launch(0, 1 << ids, rows.clone(), |table| table.target(ids, rows).fill(number(first_id, step)))
    }

    /// Removes this rank's particles for which a kernel returns false, on the device, and returns how many.
    #[doc(alias = "remove")]
    pub fn retain<K: ElementKernel<Element = A, Output = bool>>(&mut self, keep: Kernel<'_, K>) -> Result<usize> {
        let (len, kept) = (self.len(), self.select(keep)?);
        if kept < len {
            self.set.layout.invalidate();
            self.set.table.gather(&self.set.selected)?;
        }
        Ok(len - kept)
    }

    /// Collective: adds a copy of each particle for which `is_parent` returns true, runs `child` on the copies, and returns
    /// how many there are on all ranks. Their ids follow the order of their parents', so not the number of ranks.
    pub fn spawn<T, K>(&mut self, is_parent: Kernel<'_, T>, child: Kernel<'_, K>) -> Result<u64>
    where
        T: ElementKernel<Element = A, Output = bool>,
        K: ElementKernel<Element = A, Output = ()>,
    {
        let (count, set) = (self.select(is_parent), &mut self.set);
        let (id_column, mut ids) = (set.id_column(), Buffer::new(&set.context.device));
        let parents = count.and_then(|count| {
            set.table.read(Side::Device, 1 << id_column)?;
            ids.target(count)?.fill(id_of(&set.table.view(id_column), &set.selected.view()))?;
            ids.download()
        });
        let (new_ids, total) = set.ids_in_order(parents)?;
        let rows = set.table.len()..set.table.len() + new_ids.len();
        let add = || {
            set.layout.invalidate();
            set.make_room(rows.len())?;
            ids.upload(&new_ids)?;
            set.table.duplicate_rows(&set.selected)?;
            let name = |table: &mut Table| table.target(id_column, rows.clone()).fill(given_id(&ids.view()));
            set.table.launch(0, 1 << id_column, rows.clone(), name)?;
            RowLoop::with_ids(&mut set.table, child).reduce_range(rows)
        };
        let added = if total > 0 { add() } else { Ok(()) };
        self.set.context.comm.agree("`spawn`", added).map(|()| total)
    }
}
