//! Particles on a lattice, each rank making its own.

use super::Particles;
use super::set::{ID_LIMIT, check_rows};
use crate::backend::Side;
use crate::domain::{Sites, lower};
use crate::error::require;
use crate::kernel::access::Every;
use crate::kernel::aggregate::zero;
use crate::kernel::raw::{Raw, Rows};
use crate::parallel::Selection;
use crate::storage::Buffer;
use crate::{
    Aggregate, ElementKernel, Kernel, Lattice, Max, Particle, Real, Reduce, Result, Shape, VecN, helper, kernel,
};

/// What a kernel that sets up a new particle returns: nothing, or whether to keep it.
#[helper]
pub trait Keep: Reduce {
    #[doc(hidden)]
    fn is_kept(self) -> bool;
}

#[helper]
impl Keep for () {
    fn is_kept(self) -> bool {
        true
    }
}

#[helper]
impl Keep for bool {
    fn is_kept(self) -> bool {
        self
    }
}

#[helper]
#[unsafe_cuda("set_property<$1>(*particle.target, position);", A::POSITION)]
fn place<A: Particle>(particle: &mut A, position: A::Position) {
    A::set_position(particle, position);
}

#[helper]
fn create<K, R: Real, const D: usize>(
    candidate: usize,
    sites: &Sites,
    first_id: u64,

    body: &K,
) -> (K::Element, u64, bool)
where
    K: ElementKernel<Element: Particle<Position = VecN<R, D>>, Output: Keep>,
{
    let (position, number) = sites.point(candidate);
    let mut particle = zero::<K::Element>();
    place(&mut particle, lower::<R, D>(position));
    let is_kept = sites.includes(position) && body.call(&mut particle, number as usize, first_id + number).is_kept();
    (particle, first_id + number, is_kept)
}

#[kernel(index)]
fn is_created<K, R: Real, const D: usize>(candidate: usize, sites: &Sites, first_id: u64, body: &K) -> bool
where
    K: ElementKernel<Element: Particle<Position = VecN<R, D>>, Output: Keep>,
{
    create::<K, R, D>(candidate, sites, first_id, body).2
}

#[kernel(index)]
unsafe fn store_created<K, R: Real, const D: usize>(
    k: usize,
    maker: &is_created<K, R, D>,
    kept: Raw<u32>,
    first_row: usize,
    rows: &Rows<K::Element>,
    beside: &Rows<(u64, [i32; 3])>,
) where
    K: ElementKernel<Element: Particle<Position = VecN<R, D>>, Output: Keep>,
{
    let (particle, id, _) = create::<K, R, D>(kept.get(k) as usize, &maker.sites, maker.first_id, &maker.body);
    rows.store::<Every>(first_row + k, &particle);
    beside.store::<Every>(first_row + k, &(id, [0; 3]));
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Collective: adds a particle at each point of a lattice that is in a shape and in the box, and returns how many.
    ///
    /// The kernel gets each new particle with its position and id, and the rest zero. If it returns a `bool`, only
    /// those for which it is true are kept. The ids do not depend on the number of ranks.
    pub fn fill<K>(&mut self, lattice: Lattice<D>, shape: Shape<D>, kernel: Kernel<'_, K>) -> Result<u64>
    where
        K: ElementKernel<Element = A, Output: Keep>,
    {
        let comm = self.set.context.comm.clone();
        let sites = Sites::new(&lattice, &shape, &self.domain(), self.set.decomposition.region(comm.rank));
        let Max(first_id) =
            comm.agree("`fill`", sites.as_ref().map(|_| Max(self.set.next_id)).map_err(Clone::clone))?;
        let sites = sites?;
        require!(first_id + sites.all_points() < ID_LIMIT, "the ids have run out: the next is {first_id}");
        let created = self.create(&sites, first_id, kernel);
        let total = comm.agree("`fill`", created.clone().map(|count| count as u64))?;
        self.set.table.adopt_rows(created?);
        self.set.next_id = first_id + sites.all_points();
        Ok(total)
    }

    /// Writes the new particles past the end of the table.
    fn create<K>(&mut self, sites: &Sites, first_id: u64, kernel: Kernel<'_, K>) -> Result<usize>
    where
        K: ElementKernel<Element = A, Output: Keep>,
    {
        let (id_column, table) = (self.set.id_column(), &mut self.set.table);
        self.set.layout.invalidate();
        if sites.is_solid() && K::Output::BYTES == 0 {
            // The count is known well enough to refuse at once what cannot fit.
            check_rows(table.len().saturating_add(sites.candidates()))?;
            table.reserve(sites.candidates())?;
        }
        let mut kept = Buffer::new(&table.device);
        let maker = || is_created::<K, R, D>(sites, first_id, &kernel.body).labelled(kernel.label);
        let count = Selection::new(&table.device).select(sites.candidates(), maker(), &mut kept)?;
        check_rows(table.len() + count)?;
        let added = table.reserve(count)?;
        table.columns.iter_mut().try_for_each(|column| column.prepare_write(Side::Device, &added))?;
        let (maker, rows, beside) =
            (maker(), table.rows(), Rows::new(|k| table.columns[id_column + k].device_planes()));
        // SAFETY: the table has room for a row for each call.
        let store = unsafe { store_created(&maker.body, kept.raw(), added.start, &rows, &beside) };
        table.device.run(count, store.labelled(kernel.label))?;
        table.device.wait().map(|()| count)
    }
}
