//! Particles spread over ranks: migration, ghosts, neighbours and pair loops.

mod cells;
mod creation;
mod ghosts;
mod layout;
mod list;
mod migration;
mod neighbors;
mod pairs;
mod plan;
mod staged;

pub use creation::Keep;
pub use neighbors::Neighbors;

use crate::backend::Side;
use crate::domain::{Decomposition, Geometry, lift, lower};
use crate::error::require;
use crate::kernel::aggregate::PropertyInfo;
use crate::parallel::each_row;
use crate::storage::{Mask, Table};
use crate::{Context, Domain, ElementKernel, Kernel, Particle, Real, Result, VecN};
use layout::Layout;
use migration::Migration;
use plan::Mailbox;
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

/// What does not depend on the particles' type.
pub(crate) struct Set {
    pub context: Context,
    /// The aggregate's columns, then the ids and the images. Ghosts follow the last row.
    pub table: Table,
    pub position: usize,
    pub geometry: Geometry,
    decomposition: Decomposition,
    /// Above every id that this rank knows of.
    pub next_id: u64,
    /// Everything that was built from the positions. Adding or removing a particle makes it invalid.
    layout: Layout,
    migration: Migration,
    mailbox: Mailbox,
}

/// Rows, ghosts included, are numbered in 32 bits.
const MOST_ROWS: usize = i32::MAX as usize;
const ID_LIMIT: u64 = 1 << 63;

fn check_rows(rows: usize) -> Result<()> {
    require!(
        rows <= MOST_ROWS,
        "{rows} particles and ghosts on one rank are over the limit of {MOST_ROWS}: use more ranks"
    );
    Ok(())
}

impl Set {
    pub fn id_column(&self) -> usize {
        self.table.columns.len() - 2
    }

    pub fn image_column(&self) -> usize {
        self.table.columns.len() - 1
    }

    fn position_mask(&self) -> Mask {
        1 << self.position
    }

    /// Adds particles with these ids and images on the host. The caller writes their properties there.
    pub fn append_on_host(&mut self, ids: &[u64], images: &[[i32; 3]]) -> Result<usize> {
        let (first, highest) = (self.table.len(), ids.iter().copied().max().unwrap_or(0));
        require!(highest < ID_LIMIT, "the id {highest} is over the limit of {}", ID_LIMIT - 1);
        check_rows(first + ids.len())?;
        self.layout.invalidate();
        self.table.write_on_host(!0, &(first..first + ids.len()))?;
        self.next_id = self.next_id.max(highest + 1);
        let [id_planes, image_planes] =
            [self.id_column(), self.image_column()].map(|k| self.table.columns[k].host_planes());
        for (row, (id, image)) in (first..).zip(ids.iter().zip(images)) {
            // SAFETY: the host's columns have that row.
            unsafe {
                id_planes.store(row, id);
                image_planes.store(row, image);
            }
        }
        Ok(first)
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// No particles yet, in a box that must be the same on every rank.
    pub fn new(context: &Context, domain: Domain<D>) -> Result<Self> {
        const { assert!(A::IS_FLAT, "a particle cannot have a `List` or `HostOnly` property") };
        let (device, geometry) = (&context.device, Geometry::of(&domain)?);
        let own = [PropertyInfo::of::<u64>("id"), PropertyInfo::of::<[i32; 3]>("image")];
        let lengths = std::array::from_fn(|axis| if axis < D { geometry.heights[axis] } else { 0.0 });
        let set = Set {
            context: context.clone(),
            table: Table::new(device, A::PROPERTIES.iter().copied().chain(own)),
            position: A::POSITION,
            geometry,
            decomposition: Decomposition::uniform(context.ranks(), lengths),
            next_id: 1,
            layout: Layout::new(device),
            migration: Migration::new(device),
            mailbox: Mailbox::new(device),
        };
        Ok(Self { set, of: PhantomData })
    }

    /// The box.
    pub fn domain(&self) -> Domain<D> {
        let geometry = &self.set.geometry;
        let edges: [VecN<f64, D>; D] = std::array::from_fn(|axis| lower(geometry.edges[axis]));
        Domain::tilted(lower::<f64, D>(geometry.origin), edges)
            .with_periodic(std::array::from_fn(|axis| geometry.periodic[axis]))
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
        // Ranks take turns among the free ids, so that they need not ask each other.
        let (rank, ranks) = (self.set.context.rank() as u64, self.set.context.ranks() as u64);
        let id = self.set.next_id + (rank + ranks - self.set.next_id % ranks) % ranks;
        self.insert(id, particle).map(|()| id)
    }

    /// Adds a particle with an id below 2^63, which no other particle on any rank may have.
    pub fn insert(&mut self, id: u64, particle: A) -> Result<()> {
        let row = self.set.append_on_host(&[id], &[[0; 3]])?;
        // SAFETY: the host's columns have that row.
        unsafe { particle.write_host(&self.set.table.host_columns::<A>(), row) };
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
        set.table.read(Side::Host, !0)?;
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
        let local = each_row::<K, true>(&mut self.set.table, kernel, None);
        self.set.context.comm.agree("`reduce`", local)
    }

    /// Collective: wraps every position into the box, and moves each particle to the rank that owns its place.
    ///
    /// Pair loops do this when it is due.
    #[doc(alias = "map")]
    pub fn migrate(&mut self) -> Result<()> {
        self.set.migrate::<R, D>(0)
    }
}
