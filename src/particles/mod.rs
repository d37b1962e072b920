//! Particles spread over ranks: migration, ghosts, neighbours and pair loops.

mod balance;
mod cells;
mod creation;
mod exchange;
mod ghosts;
mod half;
mod layout;
mod list;
mod migration;
mod near;
mod neighbors;
mod pairs;
mod population;
mod rehearsal;
mod renewal;
mod set;
mod staged;
mod sums;

pub use balance::Balancer;
pub use creation::Keep;
pub(crate) use creation::{Maker, place};
pub use exchange::Own;
pub(crate) use layout::Renewal;
pub use near::Near;
pub use neighbors::Neighbors;
pub(crate) use set::{ID_LIMIT, Set, check_rows};

use crate::backend::{Side, Work};
use crate::domain::{Geometry, lift, lower};
use crate::kernel::raw::Raw;
use crate::parallel::{each_row, with_rows};
use crate::{Context, Domain, ElementKernel, IndexKernel, Kernel, Particle, Real, Result, VecN, kernel};
use std::marker::PhantomData;

/// Particles of type `A` in a box, each owned by one rank and stored on its device.
///
/// Every particle has an id that never changes. Their order on a rank is the library's, and a pair loop may change it.
pub struct Particles<A> {
    pub(crate) set: Set,
    of: PhantomData<fn() -> A>,
}

/// A copy of one particle, with what the library keeps beside it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entry<A, const D: usize = 3> {
    /// Its id.
    pub id: u64,
    /// Its properties. The position is wrapped into the box only when neighbours are renewed.
    pub particle: A,
    /// How often it has been wrapped along each edge.
    pub image: [i32; D],
    /// The position that it would have without wrapping.
    pub unwrapped: VecN<f64, D>,
}

#[kernel(index)]
unsafe fn at_row<K: IndexKernel>(k: usize, rows: Raw<u32>, body: &K) -> K::Output {
    body.call(rows.get(k) as usize)
}

// With the bound on the method, a struct without a position gets the advice of `Particle`.
impl<A> Particles<A> {
    /// No particles yet, in a box that must be the same on every rank.
    pub fn new<R: Real, const D: usize>(context: &Context, domain: Domain<D>) -> Result<Self>
    where
        A: Particle<Position = VecN<R, D>>,
    {
        let geometry = Geometry::of(&domain)?;
        Self::rehearse(context).map(|()| Self::empty(context, geometry))
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    fn empty(context: &Context, geometry: Geometry) -> Self {
        Self { set: Set::new::<A>(context, geometry), of: PhantomData }
    }

    /// The box.
    pub fn domain(&self) -> Domain<D> {
        self.set.geometry.domain()
    }

    /// Replaces the box, as every rank must. The positions stay as they are, and the next pair loop wraps them into it.
    pub fn set_domain(&mut self, domain: Domain<D>) -> Result<()> {
        self.set.geometry = Geometry::of(&domain)?;
        self.set.layout.invalidate();
        Ok(())
    }

    /// From now on, a migration removes particles that have left through an open face, where it would fail. Every rank
    /// must say so.
    pub fn remove_escaping(&mut self) {
        self.set.escaped.get_or_insert(0);
    }

    /// How many particles [`remove_escaping`](Self::remove_escaping) has removed, on all ranks together.
    pub fn escaped(&self) -> u64 {
        self.set.escaped.unwrap_or(0)
    }

    /// The names of the types of particles, from type 1 on. An XYZ file gives them, and files and checkpoints keep them.
    pub fn species(&self) -> &[String] {
        &self.set.species
    }

    /// Replaces those names, as every rank must.
    pub fn set_species(&mut self, names: impl IntoIterator<Item: Into<String>>) {
        self.set.species = names.into_iter().map(Into::into).collect();
    }

    /// The number of particles on this rank.
    pub fn len(&self) -> usize {
        self.set.table.len()
    }

    /// Whether this rank has no particles.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Collective: the number of particles on all ranks.
    pub fn count(&self) -> Result<u64> {
        self.set.context.comm.agree("`count`", Ok(self.len() as u64))
    }

    /// Adds a particle from any rank, at any position, and returns its new id.
    pub fn push(&mut self, particle: A) -> Result<u64> {
        let id = self.set.free_ids().0;
        self.insert(id, particle).map(|()| id)
    }

    /// Adds a particle with an id below 2^63, which no other particle on any rank may have.
    pub fn insert(&mut self, id: u64, particle: A) -> Result<()> {
        let row = self.set.append_on_host(&[id], &[[0; 3]])?;
        // SAFETY: the host's columns have that row.
        unsafe { particle.write_host(&self.set.table.host_columns::<A>(), row) };
        Ok(())
    }

    pub(crate) fn push_zeros(&mut self, ids: &[u64], images: &[[i32; 3]]) -> Result<()> {
        let (first, columns) = (self.set.append_on_host(ids, images)?, self.set.table.host_columns::<A>());
        // SAFETY: the host's columns have these rows.
        (first..first + ids.len()).for_each(|row| unsafe { A::zero().write_host(&columns, row) });
        Ok(())
    }

    /// Replaces the properties of the particle that is at `index` on this rank.
    pub fn set(&mut self, index: usize, particle: A) -> Result<()> {
        self.set.table.check_index(index)?;
        self.set.table.write_on_host(A::ALL.into(), &(index..index + 1))?;
        // SAFETY: the host's columns have that row.
        unsafe { particle.write_host(&self.set.table.host_columns::<A>(), index) };
        Ok(())
    }

    /// Copies of this rank's particles, in their present order.
    pub fn entries(&mut self) -> Result<impl ExactSizeIterator<Item = Entry<A, D>>> {
        let set = &mut self.set;
        set.table.read(Side::Host, set.visible_columns())?;
        let [positions, ids, images] =
            [set.position, set.id_column(), set.image_column()].map(|k| set.table.columns[k].host_planes());
        let columns = set.table.host_columns::<A>();
        Ok((0..set.table.len()).map(move |row| {
            // SAFETY: the host's columns are current, and stay borrowed.
            let (particle, position, id, image): (A, VecN<R, D>, u64, [i32; 3]) =
                unsafe { (A::read_host(&columns, row), positions.load(row), ids.load(row), images.load(row)) };
            let unwrapped = lower(lift(position) + set.geometry.shift(image));
            Entry { id, particle, image: std::array::from_fn(|axis| image[axis]), unwrapped }
        }))
    }

    /// Runs a kernel on each of this rank's particles. It does not wait for a GPU.
    pub fn for_each<K: ElementKernel<Element = A, Output = ()>>(&mut self, kernel: Kernel<'_, K>) -> Result<()> {
        each_row::<K, true>(&mut self.set.table, kernel, None)
    }

    /// Collective: runs a kernel on each particle, and combines what it returns over all ranks.
    pub fn reduce<K: ElementKernel<Element = A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        let Set { table, total, context, .. } = &mut self.set;
        let work = table.len().into();
        // SAFETY: a count has each row once.
        let local = unsafe { with_rows::<K, true, _>(table, kernel, true, |_, each| total.run(work, each)) };
        total.finish(&context.comm, "`reduce`", local)
    }

    /// Collective: [`reduce`](Self::reduce) over the particles for which `test` returns true. They are listed first, so
    /// the threads of a GPU stay busy even if they are few.
    pub fn reduce_where<T, K>(&mut self, test: Kernel<'_, T>, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        T: ElementKernel<Element = A, Output = bool>,
        K: ElementKernel<Element = A>,
    {
        let local = self.run_where(test, kernel);
        self.set.total.finish(&self.set.context.comm, "`reduce_where`", local)
    }

    /// [`for_each`](Self::for_each) over the particles for which `test` returns true.
    pub fn for_each_where<T, K>(&mut self, test: Kernel<'_, T>, kernel: Kernel<'_, K>) -> Result<()>
    where
        T: ElementKernel<Element = A, Output = bool>,
        K: ElementKernel<Element = A, Output = ()>,
    {
        self.run_where(test, kernel)
    }

    fn run_where<T, K>(&mut self, test: Kernel<'_, T>, kernel: Kernel<'_, K>) -> Result<K::Output>
    where
        T: ElementKernel<Element = A, Output = bool>,
        K: ElementKernel<Element = A>,
    {
        let work = Work::heavy(self.select(test)?);
        let Set { table, total, selected, .. } = &mut self.set;
        // SAFETY: a selection has rows of the table, each once.
        unsafe {
            with_rows::<K, true, _>(table, kernel, false, |_, each| {
                total.run(work, at_row(selected.raw(), &each.body).labelled(each.label))
            })
        }
    }

    /// Fills `selected`, and returns how many rows it has.
    fn select<T: ElementKernel<Element = A, Output = bool>>(&mut self, test: Kernel<'_, T>) -> Result<usize> {
        let Set { table, selection, selected, .. } = &mut self.set;
        let len = table.len();
        // SAFETY: the selection calls the kernel once for each row.
        unsafe { with_rows::<T, true, _>(table, test, true, |_, each| selection.select(len, each, selected)) }
    }

    /// Collective: wraps every position into the box, and moves each particle to the rank that owns its place.
    ///
    /// Pair loops do this when it is due.
    #[doc(alias = "map")]
    pub fn migrate(&mut self) -> Result<()> {
        self.set.migrate::<R, D>(true, 0)
    }
}
