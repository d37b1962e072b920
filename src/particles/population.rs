//! Adds and removes particles on the device.

use super::set::{ID_LIMIT, check_rows};
use super::{Particles, Set};
use crate::backend::Side;
use crate::error::require;
use crate::kernel::raw::Raw;
use crate::parallel::{append, with_rows};
use crate::storage::{Buffer, RowMap};
use crate::{All, ElementKernel, Kernel, Max, Particle, Properties, Real, Result, VecN, Vector, kernel};

#[kernel(index)]
unsafe fn number(k: usize, ids: Raw<u64>, first_row: usize, first_id: u64, step: u64) {
    ids.set(first_row + k, first_id + k as u64 * step);
}

#[kernel(index)]
unsafe fn copy_id(k: usize, from: Raw<u64>, from_rows: RowMap, to: Raw<u64>, first_row: usize) {
    to.set(first_row + k, from.get(from_rows.row(k)));
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word))
}

#[kernel(index)]
fn is_from(row: usize, first: usize) -> bool {
    row >= first
}

impl Set {
    pub(crate) fn drop_first(&mut self, rows: usize) -> Result<()> {
        let kept = self.selection.select(self.table.len(), is_from(rows), &mut self.selected)?;
        self.layout.invalidate();
        // SAFETY: a selection has rows of the table, each once.
        unsafe { self.table.gather(&self.selected, kept) }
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
        let questions = old.chunk_by(|a, b| judge(a.0) == judge(b.0));
        let asked = comm.deliver(
            OPERATION,
            Ok(questions
                .map(|ids| (judge(ids[0].0), ids.iter().flat_map(|id| id.0.to_ne_bytes()).collect()))
                .collect()),
        )?;
        let mut judged: Vec<_> = asked.iter().flat_map(|(_, ids)| words(ids)).collect();
        judged.sort_unstable();
        let (before, all) = comm.scan(OPERATION, Ok(judged.len() as u64))?;
        require!(first + all < ID_LIMIT, "the ids have run out: the next is {first}");
        let answer = |id| (first + before + judged.partition_point(|&lower| lower < id) as u64).to_ne_bytes();
        let answers = comm.deliver(
            OPERATION,
            Ok(asked.iter().map(|(peer, ids)| (*peer, words(ids).flat_map(answer).collect())).collect()),
        )?;
        let mut new = vec![0; old.len()];
        old.iter().zip(answers.iter().flat_map(|(_, ids)| words(ids))).for_each(|(&(_, place), id)| new[place] = id);
        self.next_id = first + all;
        Ok((new, all))
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Adds a particle with a new id for each element, from device to device. Any rank may do so, at any positions.
    pub fn extend(&mut self, particles: &Vector<A>) -> Result<()> {
        let (set, count, all) = (&mut self.set, particles.len(), <All as Properties<A>>::POSITIONS);
        let ((first_id, step), rows, ids) = (set.free_ids(), set.table.len()..set.table.len() + count, set.id_column());
        check_rows(rows.end)?;
        require!(first_id + count as u64 * step < ID_LIMIT, "the ids have run out: the next is {first_id}");
        set.layout.invalidate();
        append(Side::Device, (&mut set.table, all), (&mut particles.table(), all))?;
        set.next_id = first_id + count as u64 * step;
        set.table.launch(0, 1 << ids, rows.clone(), |table| {
            // SAFETY: each call has a new row of its own.
            table.device.run(count, unsafe { number(table.raw(ids), rows.start, first_id, step) })
        })
    }

    /// Removes this rank's particles for which a kernel returns false, on the device, and returns how many.
    #[doc(alias = "remove")]
    pub fn retain<K: ElementKernel<Element = A, Output = bool>>(&mut self, keep: Kernel<'_, K>) -> Result<usize> {
        let (len, kept) = (self.len(), self.select(keep)?);
        if kept < len {
            self.set.layout.invalidate();
            // SAFETY: a selection has rows of the table, each once.
            unsafe { self.set.table.gather(&self.set.selected, kept) }?;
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
        let (device, id_column, mut ids) =
            (set.context.device.clone(), set.id_column(), Buffer::new(&set.context.device));
        let parents = count.and_then(|count| {
            set.table.read(Side::Device, 1 << id_column)?;
            // SAFETY: the selection has that many rows of the table.
            device.run(count, unsafe {
                copy_id(set.table.raw(id_column), RowMap::listed(set.selected.raw(), 0), ids.reserve(count)?, 0)
            })?;
            ids.download(0..count)
        });
        let (new_ids, total) = set.ids_in_order(parents)?;
        let rows = set.table.len()..set.table.len() + new_ids.len();
        let add = || {
            set.layout.invalidate();
            set.make_room(rows.len())?;
            let ids = ids.upload(&new_ids)?;
            // SAFETY: the selection has rows of the table, there is room for their copies, and each call has one of those.
            unsafe {
                set.table.duplicate_rows(&set.selected, rows.len())?;
                set.table.launch(0, 1 << id_column, rows.clone(), |table| {
                    device.run(rows.len(), copy_id(ids, RowMap::from(0), table.raw(id_column), rows.start))
                })?;
                with_rows::<K, true, _>(&mut set.table, child, false, |_, each| {
                    set.context.for_each(rows.clone(), each)
                })
            }
        };
        let added = if total > 0 { add() } else { Ok(()) };
        self.set.context.comm.agree("`spawn`", added).map(|()| total)
    }
}
