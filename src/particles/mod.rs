//! Particles spread over ranks: migration, ghosts, neighbours and pair loops.

mod balance;
mod cells;
mod creation;
mod exchange;
mod ghosts;
mod layout;
mod migration;
mod neighbors;
mod population;
mod rehearsal;
mod renewal;
#[allow(unsafe_code)]
mod search;
mod set;

pub use balance::Balancer;
pub use creation::Keep;
pub(crate) use creation::Maker;
pub use exchange::Own;
pub(crate) use layout::Renewal;
pub use neighbors::Neighbors;
pub use search::Near;
pub(crate) use set::{ID_LIMIT, Set, check_rows};

use crate::backend::Side;
use crate::domain::{Geometry, lift, lower};
use crate::parallel::RowLoop;
use crate::{Context, Domain, ElementKernel, Kernel, Particle, Real, Result, VecN};
use std::fmt;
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
        self.push_with_id(id, particle).map(|()| id)
    }

    /// Adds a particle with an id below 2^63, which no other particle on any rank may have.
    pub fn push_with_id(&mut self, id: u64, particle: A) -> Result<()> {
        self.set.append_on_host([particle], &[id], &[[0; 3]])
    }

    pub(crate) fn push_zeros(&mut self, ids: &[u64], images: &[[i32; 3]]) -> Result<()> {
        self.set.append_on_host(std::iter::repeat_with(A::zero), ids, images)
    }

    /// A copy of the particle that is at `index` on this rank.
    pub fn get(&mut self, index: usize) -> Result<A> {
        let table = &mut self.set.table;
        table.check_index(index).and_then(|()| table.read(Side::Host, A::ALL.into()))?;
        Ok(table.on_host(0).at(index))
    }

    /// Replaces the properties of the particle that is at `index` on this rank.
    pub fn set(&mut self, index: usize, particle: A) -> Result<()> {
        let (table, row) = (&mut self.set.table, index..index.saturating_add(1));
        table.check_index(index).and_then(|()| table.write_on_host(A::ALL.into(), &row))?;
        table.store_on_host::<A>(0, row, [particle]);
        Ok(())
    }

    /// Copies of this rank's particles, in their present order.
    pub fn entries(&mut self) -> Result<impl ExactSizeIterator<Item = Entry<A, D>>> {
        self.set.table.read(Side::Host, self.set.visible_columns())?;
        let set = &self.set;
        let rows = set.table.on_host::<A>(0).zip(set.table.on_host::<(u64, [i32; 3])>(set.id_column()));
        Ok(rows.map(|(particle, (id, image))| {
            let unwrapped = lower(lift(A::get_position(&particle)) + set.geometry.shift(image));
            Entry { id, particle, image: std::array::from_fn(|axis| image[axis]), unwrapped }
        }))
    }

    /// Runs a kernel on each of this rank's particles. It does not wait for a GPU.
    pub fn for_each<K: ElementKernel<Element = A, Output = ()>>(&mut self, kernel: Kernel<'_, K>) -> Result<()> {
        RowLoop::with_ids(&mut self.set.table, kernel).reduce()
    }

    /// Collective: runs a kernel on each particle, and combines what it returns over all ranks.
    pub fn reduce<K: ElementKernel<Element = A>>(&mut self, kernel: Kernel<'_, K>) -> Result<K::Output> {
        let Set { table, total, context, .. } = &mut self.set;
        let local = RowLoop::with_ids(table, kernel).start_total(total);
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
        self.select(test)?;
        RowLoop::with_ids(&mut self.set.table, kernel).start_total_of(&self.set.selected, &mut self.set.total)
    }

    /// Fills `selected`, and returns how many rows it has.
    fn select<T: ElementKernel<Element = A, Output = bool>>(&mut self, test: Kernel<'_, T>) -> Result<usize> {
        RowLoop::with_ids(&mut self.set.table, test).select(&mut self.set.selection, &mut self.set.selected)
    }

    /// Collective: wraps every position into the box, and moves each particle to the rank that owns its place.
    ///
    /// Pair loops do this when it is due.
    #[doc(alias = "map")]
    pub fn migrate(&mut self) -> Result<()> {
        self.set.migrate::<R, D>(true, 0)
    }
}

impl<A> fmt::Debug for Particles<A> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Particles").field("len", &self.set.table.len()).finish_non_exhaustive()
    }
}
