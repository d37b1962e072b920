//! The neighbour search that users hold.

use super::exclusions::Exclusion;
use super::search_state::SearchState;
use super::settings::{Halving, Settings, SizeProperty};
use crate::kernel::aggregate::HasProperty;
use crate::kernel::property::Property;
use crate::math::{Real, VecN};
use crate::search::CutoffRule;
use std::fmt;
use std::sync::Arc;

/// The pairs of particles that are closer than a cutoff, or each particle's nearest, over all periodic images.
///
/// It keeps a list of them, which pair loops such as [`Particles::sum_pairs`](crate::Particles::sum_pairs) rebuild once a
/// particle has moved half the [`skin`](Self::skin). So they do after particles have been added, removed, migrated or
/// balanced, and after the box has been set. Make it once, outside the time loop.
///
/// All searches on a set share its cells and ghosts. When one rebuilds those, the others build their lists again, so give
/// each a skin.
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Neighbors, Particles, Vec2, kernel};
///
/// #[derive(Aggregate)]
/// struct Disc { #[position] x: Vec2 }
///
/// #[kernel(pair)]
/// fn one(_r: Vec2) -> u64 { 1 }
///
/// #[kernel]
/// fn drift(disc: &mut Disc) { disc.x[0] += 0.1; }
///
/// let mut discs = Particles::new(&Config::new().local()?, Domain::periodic([0.0; 2], [9.0; 2]))?;
/// discs.push(Disc { x: Vec2::new(0.2, 1.0) })?;
/// discs.push(Disc { x: Vec2::new(8.7, 1.0) })?;
/// let mut near = Neighbors::within(1.0).skin(0.5);
/// for _ in 0..4 {
///     assert_eq!(discs.reduce_pairs(&mut near, one())?, 1);
///     discs.for_each(drift())?;
/// }
/// assert_eq!(near.builds(), 2); // At the start, and after a move of 0.3, which is over half the skin.
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[doc(alias = "Verlet")]
#[must_use]
pub struct Neighbors<const LISTED: bool = true, const PER_PARTICLE: bool = false>(pub(super) Box<SearchState>);

impl Neighbors {
    /// The pairs whose distance is less than `cutoff`.
    ///
    /// Without a [`skin`](Self::skin), the list is rebuilt whenever a particle has moved.
    pub fn within(cutoff: f64) -> Self {
        Self(Box::new(SearchState::new(Settings { cutoff, ..Settings::default() })))
    }

    /// The `count` nearest other particles of each, however far they are. Loops take them from the nearest on, and those at
    /// one distance by their ids.
    ///
    /// A particle need not be among the nearest of its own nearest. In a periodic box each image counts as a particle. The
    /// list is rebuilt whenever a particle has moved, so it takes no [`skin`](Self::skin). A pair loop fails if there are
    /// fewer particles than are asked for.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Max, Neighbors, Particles, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Star { #[position] x: Vec2, radius: Max<f64> }
    ///
    /// #[kernel(pair)]
    /// fn distance(r: Vec2) -> Max<f64> { Max(r.norm()) }
    ///
    /// let mut stars = Particles::new(&Config::new().local()?, Domain::open([0.0; 2], [99.0; 2]))?;
    /// for (id, x) in [(1, 1.0), (2, 2.0), (3, 5.0), (4, 90.0)] {
    ///     stars.push_with_id(id, Star { x: Vec2::new(x, 1.0), radius: Max(0.0) })?;
    /// }
    /// stars.sum_pairs(&mut Neighbors::nearest(2), distance(), Star::RADIUS)?;
    /// assert!(stars.entries()?.all(|star| star.particle.radius.0 == [4.0, 3.0, 4.0, 88.0][star.id as usize - 1]));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    #[doc(alias = "knn")]
    pub fn nearest(count: usize) -> Self {
        Self(Box::new(SearchState::new(Settings { nearest: Some(count), ..Settings::default() })))
    }
}

impl<const LISTED: bool, const PER_PARTICLE: bool> Neighbors<LISTED, PER_PARTICLE> {
    fn with<const L: bool, const P: bool>(mut self, change: impl FnOnce(&mut Settings)) -> Neighbors<L, P> {
        change(&mut self.0.settings);
        self.0.forget_list();
        Neighbors(self.0)
    }

    pub(crate) fn with_exclusion(self, exclusion: Arc<dyn Exclusion>) -> Self {
        self.with(|settings| settings.exclusions.push(exclusion))
    }

    /// Lists pairs up to `skin` further apart too, so that the list lasts until a particle has moved half as far.
    pub fn skin(self, skin: f64) -> Self {
        self.with(|settings| settings.skin = skin)
    }

    /// Returns the distance that was given to [`within`](Neighbors::within). A search for the nearest has none.
    pub fn cutoff(&self) -> Option<f64> {
        self.0.settings.nearest.is_none().then_some(self.0.settings.cutoff)
    }

    /// Rebuilds the list in every `steps`th pair loop that finds the positions written, **without checking** how far they
    /// moved. Several writes between two loops count once. A pair that crosses the whole skin meanwhile is missed.
    pub fn rebuild_every(self, steps: u64) -> Self {
        self.with(|settings| settings.interval = Some(steps))
    }

    /// Keeps no list: each pair loop searches again.
    ///
    /// That needs no memory for pairs, and can be faster when a list would last only a few loops.
    #[doc(alias = "CellList")]
    pub fn unlisted(self) -> Neighbors<false, PER_PARTICLE> {
        self.with(|_| ())
    }

    /// Takes each particle's own cutoff from a property, which has the type of the positions' components.
    ///
    /// Two particles are a pair within the mean of their cutoffs, so for spheres it is the diameter, unless you choose
    /// another [`cutoff_rule`](Self::cutoff_rule). For pairs between two types of particles, call this with the property of each.
    ///
    /// A value above that of [`within`](Neighbors::within) is an error in the pair loop. That bound may be generous, since
    /// the cost follows the pairs that there are. Cutoffs may change, and growth uses up the skin as motion does.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Neighbors, Particles, Vec2, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Grain { #[position] x: Vec2, diameter: f64 }
    ///
    /// #[kernel(pair)]
    /// fn one(_r: Vec2) -> u64 { 1 }
    ///
    /// let mut grains = Particles::new(&Config::new().local()?, Domain::open([0.0; 2], [9.0; 2]))?;
    /// for (x, diameter) in [(1.0, 2.0), (2.0, 0.5), (3.0, 0.5)] {
    ///     grains.push(Grain { x: Vec2::new(x, 1.0), diameter })?;
    /// }
    /// let mut touching = Neighbors::within(2.0).per_particle(Grain::DIAMETER);
    /// assert_eq!(grains.reduce_pairs(&mut touching, one())?, 1);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn per_particle<A: HasProperty<N, Value: Real>, const N: usize>(
        self,
        _property: Property<A, N>,
    ) -> Neighbors<LISTED, true> {
        self.with(|settings| settings.cutoff_properties.push(SizeProperty::of::<A, N>()))
    }

    /// Says how the cutoff of a pair follows from those that [`per_particle`](Self::per_particle) names. Under
    /// [`CutoffRule::Own`], neighbours of another type need none.
    pub fn cutoff_rule(self, rule: CutoffRule) -> Self {
        self.with(|settings| settings.rule = rule)
    }

    /// Takes each particle of one type as a box around its position, whose half widths along the axes are in a property.
    ///
    /// The cutoff then applies to the distance from that box. A kernel's separation is still that of the positions. Boxes
    /// need no cutoffs of their own beside particles that have some, and then count as having 0.
    ///
    /// ```
    /// use corpuscle::walls::Facet;
    /// use corpuscle::{Aggregate, Config, Domain, Neighbors, Particles, Vec3, kernel};
    ///
    /// #[derive(Aggregate)]
    /// struct Grain { #[position] x: Vec3, diameter: f64, force: Vec3 }
    ///
    /// #[kernel(pair)]
    /// fn push_off(r: Vec3, (grain, facet): (&Grain, &Facet)) -> Vec3 {
    ///     // The grain touches the facet's box, and perhaps the facet.
    ///     let gap = facet.gap(r);
    ///     gap.normalized() * (0.5 * grain.diameter - gap.norm()).max(0.0)
    /// }
    ///
    /// let context = Config::new().local()?;
    /// let domain = Domain::open([0.0; 3], [9.0; 3]);
    /// let mut wall = Particles::new(&context, domain)?;
    /// wall.push(Facet::new([Vec3::new(0.0, 0.0, 1.0), Vec3::new(8.0, 0.0, 1.0), Vec3::new(0.0, 8.0, 1.0)]))?;
    /// let mut grains = Particles::new(&context, domain)?;
    /// grains.push(Grain { x: Vec3::new(1.0, 1.0, 1.25), diameter: 1.0, force: Vec3::ZERO })?;
    ///
    /// let mut touching = Neighbors::within(1.0).per_particle(Grain::DIAMETER).boxes(Facet::<f64>::HALF_WIDTHS);
    /// grains.sum_pairs_with(&mut wall, &mut touching, push_off(), Grain::FORCE)?;
    /// assert_eq!(grains.get(0)?.force, Vec3::new(0.0, 0.0, 0.25));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    #[doc(alias = "aabb", alias = "bvh")]
    pub fn boxes<A: HasProperty<N, Value = VecN<R, D>>, R: Real, const D: usize, const N: usize>(
        self,
        _half_widths: Property<A, N>,
    ) -> Neighbors<LISTED, true> {
        self.with(|settings| settings.box_properties.push(SizeProperty::of::<A, N>()))
    }

    /// Says whether a pair of two of a rank's own particles is listed once, so that a symmetric or antisymmetric kernel
    /// runs once for both.
    ///
    /// A pair that spans two ranks, a periodic border or two CPU threads is still listed on both sides.
    ///
    /// The default is half lists for such kernels on the `cpu` back end, and full lists elsewhere: a GPU must store each
    /// pair's result, which pays only for very costly kernels. These always take full lists: reproducible mode, pairs
    /// between two sets, the nearest, the rule `Own`, pair data, [`for_each_near`](crate::Particles::for_each_near), and a
    /// kernel whose mark has proved wrong. After any of the last three, this search keeps full lists.
    pub fn half(self, is_half: bool) -> Self {
        self.with(|settings| settings.halving = if is_half { Halving::Always } else { Halving::Never })
    }

    /// Has [`sum_pairs`](crate::Particles::sum_pairs) work on the particles that need no ghosts while the ghosts are under
    /// way. It takes a full list. GPUs do so without being asked.
    pub fn overlapped(self) -> Self {
        self.with(|settings| {
            settings.overlaps = true;
            settings.halving = Halving::Never;
        })
    }

    /// How often the list has been built.
    pub fn builds(&self) -> u64 {
        self.0.builds
    }
}

impl<const LISTED: bool, const PER_PARTICLE: bool> fmt::Debug for Neighbors<LISTED, PER_PARTICLE> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { cutoff, skin, .. } = &self.0.settings;
        formatter.debug_struct("Neighbors").field("cutoff", cutoff).field("skin", skin).finish_non_exhaustive()
    }
}
