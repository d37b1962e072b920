//! The decision to renew anchors, ghosts and lists before a pair loop.

use super::Set;
use super::cells::Reach;
use super::layout::Renewal;
use super::neighbors::{Finder, Halving};
use super::search::{List, MOST_NEIGHBORS};
use crate::backend::Side;
use crate::domain::Geometry;
use crate::error::require;
use crate::storage::Mask;
use crate::{Aggregate, Max, Min, MinMax, Or, Real, Reduce, Result, View, helper, kernel};
use std::hash::{DefaultHasher, Hash, Hasher};

/// Refuses, before any work, a search whose ghosts or list could not be held.
pub(super) fn check_size(geometry: &Geometry, reach: Reach, particles: u64) -> Result<()> {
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
    /// Whether the anchors, the layout and the list are lacking, and whether the particles have moved.
    flags: [bool; 4],
    drift: Max<f64>,
    stale_ghosts: Or<u64>,
    particles: u64,
    /// Of a hash of the box and the settings.
    settings: MinMax<u64>,
}

#[helper]
impl Reduce for Status {
    fn identity() -> Self {
        Self {
            flags: [false; 4],
            drift: Max(0.0),
            stale_ghosts: Or(0),
            particles: 0,
            settings: MinMax::<u64>::identity(),
        }
    }

    fn combine(self, other: Self) -> Self {
        Self {
            flags: self.flags.combine(other.flags),
            drift: self.drift.combine(other.drift),
            stale_ghosts: self.stale_ghosts.combine(other.stale_ghosts),
            particles: self.particles + other.particles,
            settings: self.settings.combine(other.settings),
        }
    }
}

/// The columns of one set in a pair loop.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    pub own: Mask,
    /// Those read of neighbours.
    pub shared: Mask,
    pub written: Mask,
    pub cutoffs: Option<usize>,
}

/// The lowest id whose cutoff is not allowed.
#[kernel(index)]
fn check_cutoff<R: Real>(row: usize, cutoffs: &View<R>, ids: &View<u64>, most: R) -> Min<u64> {
    Min(if R::ZERO <= cutoffs.at(row) && cutoffs.at(row) <= most { u64::MAX } else { ids.at(row) })
}

impl Set {
    pub(super) fn settings_hash(&self, more: impl Hash) -> MinMax<u64> {
        let mut hasher = DefaultHasher::new();
        let corners = self.geometry.edges.iter().chain([&self.geometry.origin]).flat_map(|vector| vector.0);
        corners.for_each(|value| value.to_bits().hash(&mut hasher));
        (self.geometry.periodic, more).hash(&mut hasher);
        MinMax::of(hasher.finish())
    }

    fn status<R: Real, const D: usize>(&mut self, finder: &Finder, needs: Needs, lacks_list: bool) -> Result<Status> {
        finder.check()?;
        if self.context.ranks() > 1 {
            // A fault must surface here, where all ranks hear of it, and not amid the messages.
            self.context.wait()?;
        }
        let lacks_anchors = self.layout.renewal.is_none_or(|renewal| finder.cutoff + finder.skin > renewal.distance);
        let own = Mask::from(!lacks_anchors) << self.anchor_column() | 1 << self.id_column();
        self.table.read(Side::Device, needs.own | needs.shared | own)?;
        if let Some(column) = needs.cutoffs {
            let (cutoffs, ids) = (self.table.view(column), self.table.view(self.id_column()));
            let Min(id) =
                self.context.device.run(self.table.len(), check_cutoff(&cutoffs, &ids, R::of(finder.cutoff)))?;
            require!(
                id == u64::MAX,
                "the cutoff of particle {id} is not between 0 and that of the search, {}",
                finder.cutoff
            );
        }
        let has_moved = self.layout.seen != Some(self.position_version());
        let settings = (
            finder.cutoff.to_bits(),
            finder.skin.to_bits(),
            finder.interval,
            finder.halving,
            finder.overlaps,
            needs.shared,
        );
        Ok(Status {
            flags: [lacks_anchors, self.layout.serial.is_none(), lacks_list, has_moved],
            drift: Max(if lacks_anchors || finder.interval.is_some() { 0.0 } else { self.drift::<R, D>()? }),
            stale_ghosts: Or(self.layout.ghosts.held.stale(&self.table) as u64),
            particles: self.table.len() as u64,
            settings: self.settings_hash(settings),
        })
    }

    /// Collective: has every particle on the rank that owns a place within `slack` of it.
    pub(crate) fn settle<R: Real, const D: usize>(&mut self, slack: f64, doomed: Mask) -> Result<()> {
        let mut status = || {
            let is_anchored = self.layout.renewal.is_some();
            self.table.read(Side::Device, self.position_mask() | Mask::from(is_anchored) << self.anchor_column())?;
            let is_near = is_anchored && self.drift::<R, D>()? <= slack;
            Ok((!is_near, !self.layout.is_placed, self.settings_hash(())))
        };
        let status = status();
        let (renews, is_displaced, settings) =
            self.context.comm.agree("a transfer between particles and a grid", status)?;
        require!(settings.min == settings.max, "the ranks differ in their box");
        if renews || is_displaced {
            self.migrate::<R, D>(renews, doomed)?;
            self.layout.renewal.get_or_insert(Renewal { distance: 0.0, asked: 0.0, age: 0 });
        }
        Ok(())
    }

    /// Collective: renews the layout if that is due. Returns the ghosts' columns that are still to be refreshed, and
    /// whether any rank lacks its list.
    fn renew<R: Real, const D: usize>(
        &mut self,
        operation: &str,
        finder: &Finder,
        needs: Needs,
        lacks_list: bool,
    ) -> Result<(Mask, bool)> {
        let status = self.status::<R, D>(finder, needs, lacks_list);
        let status = self.context.comm.agree(operation, status)?;
        require!(
            status.settings.min == status.settings.max,
            "the ranks differ in their box, neighbours or pair kernel"
        );
        let ([lacks_anchors, lacks_layout, lacks_list, has_moved], distance) =
            (status.flags, finder.cutoff + finder.skin);
        self.layout.seen = Some(self.position_version());
        let (age, asked) = self.layout.renewal.as_mut().filter(|_| !lacks_anchors).map_or((0, 0.0), |renewal| {
            renewal.age += u64::from(has_moved);
            (renewal.age, renewal.asked)
        });
        let renews = lacks_anchors || !finder.interval.map_or(2.0 * status.drift.0 <= finder.skin, |steps| age < steps);
        if renews || lacks_layout {
            // Searches that take turns share one layout, which serves the widest.
            let widest = distance.max(asked);
            check_size(&self.geometry, Reach::new::<R>(&self.geometry, widest), status.particles)?;
            self.rebuild::<R, D>(renews.then_some(widest), needs.shared, needs.written & !(needs.own | needs.shared))?;
        }
        self.layout.renewal.iter_mut().for_each(|renewal| renewal.asked = renewal.asked.max(distance));
        let is_new = renews || lacks_layout;
        Ok((if is_new { 0 } else { Mask::from(status.stale_ghosts.0) & needs.shared }, lacks_list || is_new))
    }
}

/// What a pair loop asks of its list.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Listing {
    None,
    Full,
    Either,
    BetterHalf,
}

impl Finder {
    /// Collective: renews whatever a pair loop needs and lacks, between two sets or within one. Returns the neighbours'
    /// columns whose ghosts the caller must still refresh.
    pub fn prepare<R: Real, const D: usize>(
        &mut self,
        operation: &str,
        (set, needs): (&mut Set, Needs),
        mut others: Option<(&mut Set, Needs)>,
        listing: Listing,
    ) -> Result<Mask> {
        let (device, is_one_set) = (set.context.device.clone(), others.is_none());
        if let Some((others, _)) = &mut others {
            others.table.check_device(&device, "the other set")?;
            require!(set.geometry == others.geometry, "the two sets of particles have different boxes");
            if set.align(&mut others.decomposition) {
                others.layout.displace();
            }
        }
        let serials = |set: &Set, others: &Option<(&mut Set, Needs)>| {
            set.layout
                .serial
                .zip(others.as_ref().map_or(set.layout.serial, |(others, _)| others.layout.serial))
                .map(<[_; 2]>::from)
        };
        if listing == Listing::Full {
            self.halving = Halving::Never;
        } else if listing == Listing::BetterHalf
            && self.halving == Halving::IfFaster
            && is_one_set
            && !device.is_discrete()
        {
            self.halving = Halving::Always;
        }
        let is_half = self.halving == Halving::Always && is_one_set && !device.is_reproducible;
        if self.list.take_if(|list| list.device.id != device.id).is_some() {
            self.transpose = None;
        }
        let is_unfit = self.list.as_ref().is_none_or(|list| list.is_half() && !is_half);
        let lacks_list = is_unfit || self.built_for != serials(set, &others);
        let (mut stale, mut lacks_list) = set.renew::<R, D>(operation, self, needs, lacks_list)?;
        if let Some((others, needs)) = &mut others {
            (stale, lacks_list) = others.renew::<R, D>(operation, self, *needs, lacks_list)?;
        }
        let sources = others.as_ref().map_or(&*set, |(others, _)| others);
        let search = (&set.geometry, &sources.layout.points, Reach::new::<R>(&set.geometry, self.cutoff + self.skin));
        let (list, rows) = (self.list.get_or_insert_with(|| List::new(&device)), set.table.len());
        if listing == Listing::None {
            list.forget(is_one_set);
        } else if lacks_list {
            (self.built_for, self.transpose) = (None, self.transpose.take().map(|transpose| transpose.outdated()));
            let threads = if device.is_discrete() { 1 } else { device.cpu.threads.min(512) };
            let block = if is_half { rows.div_ceil(threads).max(1) as u32 } else { is_one_set.into() };
            let built = list.build(search, &set.layout.coordinates, rows, block);
            set.context.comm.agree("the listing of neighbours", built)?;
            (self.built_for, self.builds) = (serials(set, &others), self.builds + 1);
        }
        Ok(stale)
    }
}
