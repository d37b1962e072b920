//! The settings of a neighbour search, and the list that it keeps.

use super::search::{List, Transpose};
use crate::error::require;
use crate::{HasProperty, Property, Real, Result};
use std::any::TypeId;
use std::fmt;

/// The pairs of particles closer than a cutoff, over all periodic images. Pair loops keep its list current.
///
/// ```
/// let near = corpuscle::Neighbors::within(2.5).skin(0.3);
/// assert_eq!(near.builds(), 0);
/// ```
#[doc(alias = "Verlet")]
#[must_use]
pub struct Neighbors<const LISTED: bool = true, const PER_PARTICLE: bool = false>(pub(super) Box<Finder>);

#[derive(Clone, Copy, Debug, Default, Hash, PartialEq)]
pub(super) enum Halving {
    /// On the CPU, once a kernel gains by it.
    #[default]
    IfFaster,
    Always,
    Never,
}

#[derive(Default)]
pub(super) struct Finder {
    pub cutoff: f64,
    pub skin: f64,
    pub interval: Option<u64>,
    pub halving: Halving,
    pub overlaps: bool,
    /// For each type of particle, the property that holds its cutoff, and that property's type.
    pub cutoffs: Vec<(TypeId, usize, TypeId)>,
    pub list: Option<List>,
    pub transpose: Option<Transpose>,
    /// The layouts of the particles and of their neighbours that the list was built from.
    pub built_for: Option<[u64; 2]>,
    pub builds: u64,
}

impl Neighbors {
    /// The pairs whose distance is less than `cutoff`.
    pub fn within(cutoff: f64) -> Self {
        Self(Box::new(Finder { cutoff, ..Finder::default() }))
    }
}

impl<const LISTED: bool, const PER_PARTICLE: bool> Neighbors<LISTED, PER_PARTICLE> {
    fn with<const L: bool, const P: bool>(mut self, change: impl FnOnce(&mut Finder)) -> Neighbors<L, P> {
        change(&mut self.0);
        self.0.built_for = None;
        Neighbors(self.0)
    }

    /// Lists pairs up to `skin` further apart too, so that the list lasts until a particle has moved half as far.
    pub fn skin(self, skin: f64) -> Self {
        self.with(|finder| finder.skin = skin)
    }

    /// Renews the list each time that the positions have changed `steps` times, **without checking** how far they
    /// moved. A pair that crosses the whole skin meanwhile is missed.
    pub fn rebuild_every(self, steps: u64) -> Self {
        self.with(|finder| finder.interval = Some(steps))
    }

    /// Keeps no list: each pair loop searches the cells again. That needs no memory for pairs, and can be faster when a
    /// list would last only a few loops.
    #[doc(alias = "CellList")]
    pub fn unlisted(self) -> Neighbors<false, PER_PARTICLE> {
        self.with(|_| ())
    }

    /// Takes each particle's own cutoff from a property of the positions' type. Two particles are a pair within the mean
    /// of theirs, so for spheres it is the diameter. A value above [`within`](Neighbors::within)'s is an error. For pairs
    /// between two types of particles, name the property of each.
    pub fn per_particle<A: HasProperty<N, Value: Real>, const N: usize>(
        self,
        _property: Property<A, N>,
    ) -> Neighbors<LISTED, true> {
        self.with(|finder| finder.cutoffs.push((TypeId::of::<A>(), N, TypeId::of::<A::Value>())))
    }

    /// Whether a pair of two of a rank's own particles is listed once, so that a symmetric or antisymmetric kernel runs
    /// once for both. A pair that spans two ranks, a periodic border or two CPU threads is still listed on both sides.
    ///
    /// The default is half lists for such kernels on the `cpu` back end, and full lists elsewhere: a GPU must store each
    /// pair's result, which pays only for very costly kernels. Reproducible mode, pairs between two sets and
    /// [`for_each_near`](crate::Particles::for_each_near) always take full lists.
    pub fn half(self, is_half: bool) -> Self {
        self.with(|finder| finder.halving = if is_half { Halving::Always } else { Halving::Never })
    }

    /// Has [`sum_pairs`](crate::Particles::sum_pairs) work on the particles that need no ghosts while the ghosts are under
    /// way. It takes a full list.
    pub fn overlapped(self) -> Self {
        self.with(|finder| (finder.overlaps, finder.halving) = (true, Halving::Never))
    }

    /// How often the list has been built.
    pub fn builds(&self) -> u64 {
        self.0.builds
    }
}

impl Finder {
    pub fn check(&self) -> Result<()> {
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

    /// The column of `A`'s cutoffs, if particles have their own.
    pub fn cutoff_column<A: 'static, R: 'static>(&self) -> Result<Option<usize>> {
        let found = self.cutoffs.iter().rfind(|(of, _, ty)| (*of, *ty) == (TypeId::of::<A>(), TypeId::of::<R>()));
        let names = (std::any::type_name::<A>(), std::any::type_name::<R>());
        require!(
            found.is_some() || self.cutoffs.is_empty(),
            "`per_particle` names no property of `{}` that is an `{}`",
            names.0,
            names.1
        );
        Ok(found.map(|(_, column, _)| *column))
    }
}

impl<const LISTED: bool, const PER_PARTICLE: bool> fmt::Debug for Neighbors<LISTED, PER_PARTICLE> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Neighbors")
            .field("cutoff", &self.0.cutoff)
            .field("skin", &self.0.skin)
            .finish_non_exhaustive()
    }
}
