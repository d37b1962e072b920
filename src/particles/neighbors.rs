//! The settings of a neighbour search, and the list that it keeps.

use super::schedule::Expiry;
use crate::backend::Device;
use crate::error::{Result, require};
use crate::kernel::aggregate::HasProperty;
use crate::kernel::property::Property;
use crate::math::Real;
use crate::search::{Pairing, VerletList};
use std::any::{TypeId, type_name};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A half list has a block of rows for each CPU thread, up to this many.
const MOST_BLOCKS: usize = 512;

/// The pairs of particles that are closer than a cutoff, over all periodic images.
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

/// Whether a pair within one set is listed only once.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq)]
enum Halving {
    /// Undecided, and lists are full meanwhile. It becomes `Always` on the CPU once a kernel gains by it, and
    /// `Never` once one cannot use it.
    #[default]
    IfFaster,
    Always,
    Never,
}

/// What a pair loop asks of the list.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ListUse {
    /// It searches the cells itself.
    None,
    NeedsFull,
    TakesEither,
    /// Its kernel can run once for both particles.
    GainsByHalf,
}

/// The property that holds the cutoffs of one type of particle.
struct CutoffProperty {
    particle: TypeId,
    column: usize,
    value: TypeId,
}

#[derive(Default)]
pub(super) struct Settings {
    pub cutoff: f64,
    pub skin: f64,
    interval: Option<u64>,
    halving: Halving,
    pub overlaps: bool,
    cutoff_properties: Vec<CutoffProperty>,
}

/// A `Neighbors` without its const parameters.
#[derive(Default)]
pub(super) struct SearchState {
    pub settings: Settings,
    list: Option<VerletList>,
    /// The arrangements of the particles and of their neighbours that the list was built from.
    pub built_from: Option<(u64, u64)>,
    pub builds: u64,
}

impl Neighbors {
    /// The pairs whose distance is less than `cutoff`.
    ///
    /// Without a [`skin`](Self::skin), the list is rebuilt whenever a particle has moved.
    pub fn within(cutoff: f64) -> Self {
        let settings = Settings { cutoff, ..Settings::default() };
        Self(Box::new(SearchState { settings, ..SearchState::default() }))
    }
}

impl<const LISTED: bool, const PER_PARTICLE: bool> Neighbors<LISTED, PER_PARTICLE> {
    fn with<const L: bool, const P: bool>(mut self, change: impl FnOnce(&mut Settings)) -> Neighbors<L, P> {
        change(&mut self.0.settings);
        self.0.built_from = None;
        Neighbors(self.0)
    }

    /// Lists pairs up to `skin` further apart too, so that the list lasts until a particle has moved half as far.
    pub fn skin(self, skin: f64) -> Self {
        self.with(|settings| settings.skin = skin)
    }

    /// Rebuilds the list in every `steps`th pair loop that finds the positions written, **without checking** how far they
    /// moved. Several writes between two loops count once. A pair that crosses the whole skin meanwhile is missed.
    pub fn rebuild_every(self, steps: u64) -> Self {
        self.with(|settings| settings.interval = Some(steps))
    }

    /// Keeps no list: each pair loop searches the cells again.
    ///
    /// That needs no memory for pairs, and can be faster when a list would last only a few loops.
    #[doc(alias = "CellList")]
    pub fn unlisted(self) -> Neighbors<false, PER_PARTICLE> {
        self.with(|_| ())
    }

    /// Takes each particle's own cutoff from a property, which has the type of the positions' components.
    ///
    /// Two particles are a pair within the mean of their cutoffs, so for spheres it is the diameter. A value above that
    /// of [`within`](Neighbors::within) is an error in the pair loop. For pairs between two types of particles, call this
    /// with the property of each.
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
        let property = CutoffProperty { particle: TypeId::of::<A>(), column: N, value: TypeId::of::<A::Value>() };
        self.with(|settings| settings.cutoff_properties.push(property))
    }

    /// Says whether a pair of two of a rank's own particles is listed once, so that a symmetric or antisymmetric kernel
    /// runs once for both.
    ///
    /// A pair that spans two ranks, a periodic border or two CPU threads is still listed on both sides.
    ///
    /// The default is half lists for such kernels on the `cpu` back end, and full lists elsewhere: a GPU must store each
    /// pair's result, which pays only for very costly kernels. These always take full lists: reproducible mode, pairs
    /// between two sets, [`for_each_near`](crate::Particles::for_each_near), and a kernel whose mark has proved wrong.
    /// After either of the last two, this search keeps full lists.
    pub fn half(self, is_half: bool) -> Self {
        self.with(|settings| settings.halving = if is_half { Halving::Always } else { Halving::Never })
    }

    /// Has [`sum_pairs`](crate::Particles::sum_pairs) work on the particles that need no ghosts while the ghosts are under
    /// way. It takes a full list.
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

impl Settings {
    pub fn check(&self) -> Result<()> {
        let Self { cutoff, skin, interval, .. } = *self;
        require!(cutoff > 0.0 && cutoff.is_finite(), "the cutoff is {cutoff}: it must be positive and finite");
        require!(skin >= 0.0 && skin.is_finite(), "the skin is {skin}: it must be finite and not negative");
        require!(interval != Some(0), "the list cannot be rebuilt every 0 steps");
        Ok(())
    }

    /// Pairs within this are listed.
    pub fn distance(&self) -> f64 {
        self.cutoff + self.skin
    }

    pub fn expiry(&self) -> Expiry {
        self.interval.map_or(Expiry::Skin(self.skin), Expiry::Every)
    }

    /// The column of `A`'s cutoffs, if particles have their own.
    pub fn cutoff_column<A: 'static, R: 'static>(&self) -> Result<Option<usize>> {
        let fits =
            |property: &&CutoffProperty| property.particle == TypeId::of::<A>() && property.value == TypeId::of::<R>();
        let found = self.cutoff_properties.iter().rfind(fits);
        require!(
            found.is_some() || self.cutoff_properties.is_empty(),
            "`per_particle` names no property of `{}` that is an `{}`",
            type_name::<A>(),
            type_name::<R>()
        );
        Ok(found.map(|property| property.column))
    }

    /// The choice lasts, so that loops that take turns with one list do not rebuild it for each other.
    pub fn choose_halving(&mut self, device: &Device, list_use: ListUse, is_one_set: bool) {
        let half_is_faster = list_use == ListUse::GainsByHalf && is_one_set && !device.runs_in_lockstep();
        if list_use == ListUse::NeedsFull {
            self.halving = Halving::Never;
        } else if half_is_faster && self.halving == Halving::IfFaster {
            self.halving = Halving::Always;
        }
    }

    /// Half lists add in an order that depends on the threads and the ranks.
    pub fn wants_half(&self, device: &Device, is_one_set: bool) -> bool {
        self.halving == Halving::Always && is_one_set && !device.is_reproducible
    }

    pub fn pairing(&self, device: &Device, is_one_set: bool, rows: usize) -> Pairing {
        let blocks = if device.runs_in_lockstep() { 1 } else { device.threads().count.min(MOST_BLOCKS) };
        let rows_per_block = rows.div_ceil(blocks) as u32;
        if !is_one_set {
            Pairing::BetweenSets
        } else if self.wants_half(device, is_one_set) && rows_per_block > 1 {
            Pairing::Half { rows_per_block }
        } else {
            Pairing::Full
        }
    }
}

/// What every rank must share. The columns of the cutoffs are among those that a loop reads.
impl Hash for Settings {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        // Naming every field has rustc ask about a new one.
        let Self { cutoff, skin, interval, halving, overlaps, cutoff_properties: _ } = self;
        (cutoff.to_bits(), skin.to_bits(), interval, halving, overlaps).hash(hasher);
    }
}

impl SearchState {
    /// Whether the list is of these arrangements, and of a kind that the settings allow.
    pub fn has_list(&self, device: &Device, is_one_set: bool, arrangements: Option<(u64, u64)>) -> bool {
        let is_allowed = |list: &VerletList| !list.is_half() || self.settings.wants_half(device, is_one_set);
        arrangements.is_some() && self.built_from == arrangements && self.list.as_ref().is_some_and(is_allowed)
    }

    pub fn list_on(&mut self, device: &Arc<Device>) -> &mut VerletList {
        self.list.take_if(|list| list.device.id != device.id);
        self.list.get_or_insert_with(|| VerletList::new(device))
    }
}

impl<const LISTED: bool, const PER_PARTICLE: bool> fmt::Debug for Neighbors<LISTED, PER_PARTICLE> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { cutoff, skin, .. } = &self.0.settings;
        formatter.debug_struct("Neighbors").field("cutoff", cutoff).field("skin", skin).finish_non_exhaustive()
    }
}
