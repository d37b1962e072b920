//! The settings of a neighbour search, and the decision to renew it.

use super::Set;
use super::cells::Reach;
use super::list::{List, MOST_NEIGHBORS, RawList};
use crate::backend::Side;
use crate::domain::Geometry;
use crate::error::require;
use crate::storage::Mask;
use crate::{Aggregate, Max, Min, Real, Reduce, Result, helper};
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The pairs of particles closer than a cutoff, over all periodic images. Pair loops keep its list current.
///
/// ```
/// let near = corpuscle::Neighbors::within(2.5).skin(0.3);
/// assert_eq!(near.builds(), 0);
/// ```
#[doc(alias = "Verlet")]
#[must_use]
pub struct Neighbors {
    pub(super) cutoff: f64,
    skin: f64,
    interval: Option<u64>,
    list: Option<List>,
    /// The layout that the list was built from.
    built_for: Option<u64>,
    builds: u64,
}

impl Neighbors {
    /// The pairs whose distance is less than `cutoff`.
    pub fn within(cutoff: f64) -> Self {
        Self { cutoff, skin: 0.0, interval: None, list: None, built_for: None, builds: 0 }
    }

    /// Lists pairs up to `skin` further apart too, so that the list lasts until a particle has moved half as far.
    pub fn skin(self, skin: f64) -> Self {
        Self { skin, built_for: None, ..self }
    }

    /// Renews the list each time that the positions have changed `steps` times, **without checking** how far they
    /// moved. A pair that crosses the whole skin meanwhile is missed.
    pub fn rebuild_every(self, steps: u64) -> Self {
        Self { interval: Some(steps), ..self }
    }

    /// How often the list has been built.
    pub fn builds(&self) -> u64 {
        self.builds
    }

    fn check(&self) -> Result<()> {
        require!(
            self.cutoff > 0.0 && self.cutoff.is_finite(),
            "the cutoff is {}: it must be positive and finite",
            self.cutoff
        );
        require!(
            self.skin >= 0.0 && self.skin.is_finite(),
            "the skin is {}: it must be finite and not negative",
            self.skin
        );
        require!(self.interval != Some(0), "the list cannot be rebuilt every 0 steps");
        Ok(())
    }
}

impl fmt::Debug for Neighbors {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Neighbors")
            .field("cutoff", &self.cutoff)
            .field("skin", &self.skin)
            .finish_non_exhaustive()
    }
}

/// Refuses, before any work, a search whose ghosts or list could not be held.
fn check_size(geometry: &Geometry, reach: Reach, particles: u64) -> Result<()> {
    const MOST_IMAGES: f64 = 65_536.0;
    let distance = reach.tested;
    let boxes = |axis: usize| 2.0 * reach.covered / geometry.heights[axis];
    let images: f64 = (0..3).filter(|&axis| geometry.periodic[axis]).map(|axis| boxes(axis) + 3.0).product();
    require!(
        images <= MOST_IMAGES,
        "cutoff and skin ({distance:.3e}) reach {images:.1e} periodic images of the box, over the limit of {MOST_IMAGES}"
    );
    let share: f64 = (0..geometry.dimensions)
        .map(|axis| if geometry.periodic[axis] { boxes(axis) } else { boxes(axis).min(1.0) })
        .product();
    let neighbors = 0.5 * share * particles as f64;
    require!(
        neighbors <= MOST_NEIGHBORS.into(),
        "cutoff and skin ({distance:.3e}) give each particle about {neighbors:.1e} neighbours, over the limit of {MOST_NEIGHBORS}"
    );
    Ok(())
}

/// What the ranks tell each other before a pair loop, since any of them may have changed something alone.
#[derive(Aggregate, Clone, Copy)]
struct Status {
    lacks_layout: bool,
    lacks_list: bool,
    has_moved: bool,
    drift: Max<f64>,
    stale_ghosts: u64,
    particles: u64,
    /// The extremes of a hash of the box and the settings.
    settings: (Min<u64>, Max<u64>),
}

#[helper]
impl Reduce for Status {
    fn identity() -> Self {
        let (drift, settings) = (Max(0.0), (Min(u64::MAX), Max(0)));
        Self {
            lacks_layout: false,
            lacks_list: false,
            has_moved: false,
            drift,
            stale_ghosts: 0,
            particles: 0,
            settings,
        }
    }

    fn combine(self, other: Self) -> Self {
        Self {
            lacks_layout: self.lacks_layout | other.lacks_layout,
            lacks_list: self.lacks_list | other.lacks_list,
            has_moved: self.has_moved | other.has_moved,
            drift: self.drift.combine(other.drift),
            stale_ghosts: self.stale_ghosts | other.stale_ghosts,
            particles: self.particles + other.particles,
            settings: self.settings.combine(other.settings),
        }
    }
}

/// The columns of a pair loop.
#[derive(Clone, Copy)]
pub(super) struct Needs {
    pub own: Mask,
    /// Those read of neighbours, the position among them.
    pub shared: Mask,
    pub written: Mask,
}

impl Set {
    fn status<R: Real, const D: usize>(&mut self, neighbors: &Neighbors, needs: Needs) -> Result<Status> {
        neighbors.check()?;
        if self.context.ranks() > 1 {
            // A fault must surface here, where all ranks hear of it, and not amid the messages.
            self.context.wait()?;
        }
        self.table.read(Side::Device, needs.own | needs.shared)?;
        let lacks_layout = self.layout.serial.is_none() || neighbors.cutoff + neighbors.skin > self.layout.distance;
        let mut hasher = DefaultHasher::new();
        let corners = self.geometry.edges.iter().chain([&self.geometry.origin]).flat_map(|vector| vector.0);
        corners.chain([neighbors.cutoff, neighbors.skin]).for_each(|value| value.to_bits().hash(&mut hasher));
        (neighbors.interval, self.geometry.periodic, needs.shared).hash(&mut hasher);
        Ok(Status {
            lacks_layout,
            lacks_list: neighbors.built_for != self.layout.serial,
            has_moved: self.table.columns[self.position].version != self.layout.seen,
            drift: Max(if lacks_layout || neighbors.interval.is_some() { 0.0 } else { self.drift::<R, D>()? }),
            stale_ghosts: self.stale_ghosts() as u64,
            particles: self.table.len() as u64,
            settings: (Min(hasher.finish()), Max(hasher.finish())),
        })
    }

    /// Collective: renews whatever a pair loop needs and lacks.
    pub(super) fn prepare_pairs<R: Real, const D: usize>(
        &mut self,
        operation: &str,
        neighbors: &mut Neighbors,
        needs: Needs,
    ) -> Result<RawList> {
        let status = self.status::<R, D>(neighbors, needs);
        let status = self.context.comm.agree(operation, status)?;
        require!(
            status.settings.0.0 == status.settings.1.0,
            "the ranks differ in their box, cutoff, skin or pair kernel"
        );
        let distance = neighbors.cutoff + neighbors.skin;
        self.layout.age += u64::from(status.has_moved);
        self.layout.seen = self.table.columns[self.position].version;
        let has_lasted =
            neighbors.interval.map_or(2.0 * status.drift.0 <= neighbors.skin, |steps| self.layout.age < steps);
        let mut stale = Mask::from(status.stale_ghosts);
        if status.lacks_layout || !has_lasted {
            // Searches that take turns share one layout, which serves the widest.
            let widest = distance.max(std::mem::take(&mut self.layout.asked));
            check_size(&self.geometry, Reach::new::<R>(&self.geometry, widest), status.particles)?;
            self.rebuild::<R, D>(widest, needs.written & !(needs.own | needs.shared))?;
            stale = self.stale_ghosts();
        }
        self.layout.asked = self.layout.asked.max(distance);
        if stale & needs.shared != 0 {
            self.refresh_ghosts::<R, D>(stale & needs.shared)?;
        }
        let device = &self.context.device;
        neighbors.list.take_if(|list| list.device.id != device.id);
        let list = neighbors.list.get_or_insert_with(|| List::new(device));
        if status.lacks_list || neighbors.built_for != self.layout.serial {
            neighbors.built_for = None;
            let search = self.layout.search(&self.geometry, Reach::new::<R>(&self.geometry, distance));
            // SAFETY: the layout is valid, and serves this distance.
            let built = unsafe { list.build(&search, self.layout.coordinates.raw(), self.table.len()) };
            self.context.comm.agree("the listing of neighbours", built)?;
            (neighbors.built_for, neighbors.builds) = (self.layout.serial, neighbors.builds + 1);
        }
        Ok(list.raw())
    }
}
