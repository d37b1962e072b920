//! New particles on the points of a lattice or a grid, each rank making its own.

use super::ids::Ids;
use super::store::check_rows;
use super::{Particles, Set};
use crate::backend::Side;
use crate::domain::{Lattice, Shape, Sites, lower};
use crate::error::{Result, success_of};
use crate::kernel::aggregate::{Aggregate, Particle, place, zero};
use crate::kernel::data::Data;
use crate::kernel::reduce::Reduce;
use crate::kernel::supplied::IdAndImage;
use crate::kernel::{ElementKernel, Kernel};
use crate::math::{Real, VecN};
use crate::storage::View;
use corpuscle_macros::{helper, kernel};

/// What a kernel that sets up a new particle returns: nothing, or a `bool` that says whether to keep it.
///
/// [`Particles::fill`] has an example.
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

/// A particle that may be added.
#[derive(corpuscle_macros::Data)]
pub(crate) struct Candidate<A: Aggregate> {
    pub particle: A,
    pub id: u64,
    pub is_kept: bool,
}

/// Sets up a rank's candidates with the kernel `K`.
#[helper]
pub(crate) trait Maker<K: Data>: Data {
    type Particle: Aggregate;

    /// With `ONLY_TESTS`, all that matters is whether the candidate is kept.
    fn make<const ONLY_TESTS: bool>(&self, candidate: usize, first_id: u64, kernel: &K) -> Candidate<Self::Particle>;
}

#[helper]
impl<K, R: Real, const D: usize> Maker<K> for Sites
where
    K: ElementKernel<Element: Particle<Position = VecN<R, D>>, Output: Keep>,
{
    type Particle = K::Element;

    fn make<const ONLY_TESTS: bool>(&self, candidate: usize, first_id: u64, kernel: &K) -> Candidate<K::Element> {
        let site = self.site(candidate);
        let id = first_id + site.number;
        let mut particle = zero::<K::Element>();
        place(&mut particle, lower::<R, D>(site.position));
        // A kernel that returns nothing keeps every candidate, so a test need not run it.
        let is_kept = self.includes(site.position)
            && (const { ONLY_TESTS && K::Output::BYTES == 0 }
                || kernel.call(&mut particle, site.number as usize, IdAndImage::of_new(id)).is_kept());
        Candidate { particle, id, is_kept }
    }
}

#[kernel(index)]
fn is_created<M: Maker<K>, K: Data>(candidate: usize, maker: &M, first_id: u64, kernel: &K) -> bool {
    maker.make::<true>(candidate, first_id, kernel).is_kept
}

/// Returns the particle, and then its id and its image.
#[kernel(index)]
fn created<M: Maker<K>, K: Data>(
    k: usize,
    maker: &M,
    first_id: u64,
    kernel: &K,
    kept: &View<u32>,
) -> (M::Particle, (u64, [i32; 3])) {
    let Candidate { particle, id, .. } = maker.make::<false>(kept.at(k) as usize, first_id, kernel);
    (particle, (id, [0; 3]))
}

/// The candidates of one call.
pub(crate) struct Creation<'a, M> {
    pub maker: &'a M,
    /// How many this rank has.
    pub own: usize,
    /// The ids that those of all ranks span.
    pub ids: u64,
}

/// Adds the candidates that are kept, and returns how many there are on all ranks. Every rank must pass the same
/// `settings`, which describe the points.
///
/// Collective.
pub(crate) fn create<M: Maker<K>, K: Data>(
    set: &mut Set,
    operation: &str,
    settings: &str,
    candidates: Result<Creation<'_, M>>,
    kernel: Kernel<'_, K>,
) -> Result<u64> {
    let ready = success_of(&candidates);
    set.check_together(operation, "their box, lattice or shape", settings, ready)?;
    let candidates = candidates?;
    let first_id = set.ids.next;
    Ids::check_room(first_id, candidates.ids)?;
    let count = write_past_end(set, &candidates, first_id, kernel);
    let total = set.store.context.comm.all_reduce(operation, count.clone().map(|count| count as u64))?;
    set.store.table.adopt_rows(count?);
    set.ids.next = first_id + candidates.ids;
    Ok(total)
}

/// The new rows count only once every rank has made its own.
fn write_past_end<M: Maker<K>, K: Data>(
    set: &mut Set,
    candidates: &Creation<'_, M>,
    first_id: u64,
    kernel: Kernel<'_, K>,
) -> Result<usize> {
    set.validity.forget_references();
    let table = &mut set.store.table;
    let scratch = &mut set.scratch;
    let test = is_created(candidates.maker, first_id, &kernel.body).labelled(kernel.label);
    let count = scratch.selection.select(candidates.own, test, &mut scratch.selected)?;
    check_rows(table.len() + count)?;
    let added = table.reserve(count)?;
    for column in &mut table.columns {
        column.prepare_write(Side::Device, &added)?;
    }
    let kept = scratch.selected.view();
    table.fill_past_end(count, created(candidates.maker, first_id, &kernel.body, &kept).labelled(kernel.label))?;
    table.device.wait()?;
    Ok(count)
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Adds a particle at each point of a lattice that is in a shape and in the box, and returns how many.
    ///
    /// The kernel gets each new particle with its position and id, and the rest zero. If it returns a `bool`, only
    /// those for which it is true are kept, and it runs twice for those. The ids do not depend on the number of ranks.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Lattice, Particles, Shape, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Disc { #[position] x: Vec2, mass: f64 }
    ///
    /// #[kernel]
    /// fn every_other(disc: &mut Disc, #[id] id: u64) -> bool {
    ///     disc.mass = 1.0;
    ///     id % 2 == 0
    /// }
    ///
    /// let mut discs = Particles::new(&Config::new().local()?, Domain::periodic([0.0; 2], [4.0; 2]))?;
    /// assert_eq!(discs.fill(Lattice::simple(1.0), Shape::everywhere(), every_other())?, 8);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the lattice or the shape is not sound, if the ranks differ in those or in their box, if the kernel
    /// faults, or if memory or the ids run out. No particle is added then.
    pub fn fill<K>(&mut self, lattice: Lattice<D>, shape: Shape<D>, kernel: Kernel<'_, K>) -> Result<u64>
    where
        K: ElementKernel<Element = A, Output: Keep>,
    {
        let sites = Sites::new(&lattice, &shape, &self.domain(), self.set.store.region());
        let set = &mut self.set;
        let candidates = sites.as_ref().map_err(Clone::clone).and_then(|sites| {
            let own = sites.candidates();
            if sites.is_solid() && K::Output::BYTES == 0 {
                // The count is known well enough to refuse at once what cannot fit.
                check_rows(set.store.table.len().saturating_add(own))?;
                set.validity.forget_references();
                set.store.table.reserve(own)?;
            }
            Ok(Creation { maker: sites, own, ids: sites.all_points() })
        });
        create(set, "`fill`", &format!("{lattice:?} {shape:?}"), candidates, kernel)
    }
}
