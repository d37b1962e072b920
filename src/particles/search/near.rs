//! A plain loop over each particle's neighbours.

use super::pairs::Sides;
use super::sums::work;
use crate::error::require;
use crate::kernel::access::{Mask as _, Reads, Writes};
use crate::kernel::raw::Rows;
use crate::particles::Particles;
use crate::particles::renewal::{Listing, Needs};
use crate::storage::Mask;
use crate::{
    Aggregate, ElementKernel, Kernel, Neighbors, Particle, Properties, Real, Result, VecN, Viewable, helper, kernel,
};
use corpuscle_macros::Data;

/// A cursor over a particle's neighbours, which a kernel of [`Particles::for_each_near`] takes as
/// `#[near] mut near: Near<T>`. `T` is what it reads of them.
///
/// It starts before the first neighbour. A copy goes on from the same place, for terms of three bodies.
#[derive(Data)]
pub struct Near<T: Aggregate, R: Real = f64, const D: usize = 3> {
    rows: Rows<T>,
    sides: Sides<R, D>,
    row: usize,
    next: u32,
    /// The particle's own row while there is no neighbour.
    other: u32,
    separation: VecN<R, D>,
}

impl<T: Aggregate, R: Real, const D: usize> Clone for Near<T, R, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Aggregate, R: Real, const D: usize> Copy for Near<T, R, D> {}

#[helper]
impl<T: Aggregate, R: Real, const D: usize> Near<T, R, D> {
    /// Moves to the next neighbour, and returns whether there is one.
    pub fn advance(&mut self) -> bool {
        let (list, own) = (self.sides.list, self.sides.own);
        // SAFETY: only `each_near` hands out a `Near`, for a row of the list, and `Sides::new` has checked its entries.
        unsafe {
            while self.next < list.counts.get(self.row) {
                self.other = list.entries.get(list.slot(self.row, self.next));
                self.separation = own.positions.get(self.row) - own.positions.get(self.other as usize);
                self.next += 1;
                if self.sides.is_near(!own.cutoffs.is_null(), self.row, self.other, self.separation) {
                    return true;
                }
            }
        }
        self.other = self.row as u32;
        false
    }

    /// The neighbour's place on this rank. Those from [`Particles::len`] on are ghosts.
    pub fn index(&self) -> usize {
        assert!(self.other != self.row as u32, "there is no neighbour until `advance` returns true");
        self.other as usize
    }

    /// The vector from the neighbour to the particle.
    pub fn separation(&self) -> VecN<R, D> {
        self.index();
        self.separation
    }

    /// The neighbour's id.
    pub fn id(&self) -> u64 {
        // SAFETY: the index is an entry of the list.
        unsafe { self.sides.own.ids.get(self.index()) }
    }

    /// The neighbour's properties, as they were before the loop.
    pub fn get(&self) -> T::Item
    where
        T: Viewable,
    {
        // SAFETY: the same, and the launch writes a second copy of whatever is read here.
        unsafe { T::item(&self.rows, self.index()) }
    }
}

#[kernel(index)]
unsafe fn each_near<K, T: Aggregate, R: Real, const D: usize>(
    row: usize,
    body: &K,
    rows: &[Rows<K::Element>; 2],
    blank: &Near<T, R, D>,
) -> K::Output
where
    K: ElementKernel<Near<T, R, D>>,
{
    let (mut element, mut near) = (rows[0].load::<Reads<K, Near<T, R, D>>>(row), *blank);
    near.row = row;
    near.other = row as u32;
    let output = body.call(&mut element, near, blank.sides.own.ids.get(row));
    rows[1].store::<Writes<K, Near<T, R, D>>>(row, &element);
    output
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Collective: runs a kernel on each particle, with a [`Near`] over these properties of its neighbours, and combines
    /// what it returns over all ranks. It is for what a pair kernel cannot say: examples/dem.rs keeps a history of
    /// contacts with it.
    pub fn for_each_near<Q, K, const P: bool>(
        &mut self,
        neighbors: &mut Neighbors<true, P>,
        _read: Q,
        kernel: Kernel<'_, K>,
    ) -> Result<K::Output>
    where
        Q: Properties<A>,
        K: ElementKernel<Near<Q::Value, R, D>, Element = A>,
    {
        const OPERATION: &str = "`for_each_near`";
        let (set, finder) = (&mut self.set, &mut *neighbors.0);
        let (own, written) =
            (Reads::<K, Near<Q::Value, R, D>>::bits().into(), Writes::<K, Near<Q::Value, R, D>>::bits().into());
        let cutoffs = finder.cutoff_column::<A, R>()?;
        let shared = Mask::from(Q::MASK) | set.position_mask() | cutoffs.map_or(0, |column| 1 << column);
        let contested =
            set.table.selected(shared & written & set.table.nested_columns()).map(|column| column.info.name).next();
        require!(
            contested.is_none(),
            "kernel `{}` writes the lists of `{}` while it reads its neighbours'",
            kernel.label,
            contested.unwrap_or("")
        );
        let stale =
            finder.prepare::<R, D>(OPERATION, (set, Needs { own, shared, written, cutoffs }), None, Listing::Full)?;
        set.refresh_ghosts::<R, D>(stale)?;
        let replacement = set.table.begin_replacing(own | shared, written, shared)?;
        let rows = [set.table.rows(), replacement.rows_of::<A, crate::All>(&set.table, written, shared)];
        let sides = Sides::new(finder, true, (set, cutoffs), (set, cutoffs));
        let blank =
            Near { rows: set.table.rows_of::<A, Q>(), sides, row: 0, next: 0, other: 0, separation: VecN::ZERO };
        // SAFETY: `Sides::new` has checked the list. Each call writes its own row, of planes that no other reads.
        let local = set.total.run(work(set), unsafe { each_near(&kernel.body, &rows, &blank) }.labelled(kernel.label));
        let local = set.end_replacing(replacement, local);
        set.total.finish(&set.context.comm, OPERATION, local)
    }
}
