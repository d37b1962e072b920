//! The settings of a neighbour search, and what follows from them.

use super::exclusions::Exclusion;
use super::limits::check_range;
use super::schedule::Expiry;
use crate::backend::Device;
use crate::error::{Result, require};
use crate::kernel::aggregate::HasProperty;
use crate::math::{Real, VecN};
use crate::search::{Criterion, CutoffRule, KeyColumns, Pairing};
use std::any::{TypeId, type_name};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A half list has a block of rows for each CPU thread, up to this many.
const MOST_BLOCKS: usize = 512;

/// Whether a pair within one set is listed only once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Halving {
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
    /// It searches the cells or the tree itself.
    None,
    NeedsFull,
    TakesEither,
    /// Its kernel can run once for both particles.
    GainsByHalf,
}

/// The property that holds the cutoffs or the half widths of one type of particle.
pub(super) struct SizeProperty {
    particle: TypeId,
    column: usize,
    value: TypeId,
}

impl SizeProperty {
    pub fn of<A: HasProperty<N>, const N: usize>() -> Self {
        Self { particle: TypeId::of::<A>(), column: N, value: TypeId::of::<A::Value>() }
    }

    /// The column of the last among them that is a `V` of an `A`.
    fn find<A: 'static, V: 'static>(properties: &[Self]) -> Option<usize> {
        let fits = |property: &&Self| property.particle == TypeId::of::<A>() && property.value == TypeId::of::<V>();
        properties.iter().rfind(fits).map(|property| property.column)
    }
}

#[derive(Default)]
pub(super) struct Settings {
    /// It is 0 in a search for the nearest.
    pub cutoff: f64,
    pub nearest: Option<usize>,
    pub skin: f64,
    pub interval: Option<u64>,
    pub halving: Halving,
    pub overlaps: bool,
    pub rule: CutoffRule,
    pub cutoff_properties: Vec<SizeProperty>,
    pub box_properties: Vec<SizeProperty>,
    pub exclusions: Vec<Arc<dyn Exclusion>>,
}

impl Settings {
    /// For positions, or a kernel, in the precision `R`.
    pub fn check<R: Real>(&self) -> Result<()> {
        let Self { cutoff, skin, interval, .. } = *self;
        if let Some(count) = self.nearest {
            require!((1..=i32::MAX as usize).contains(&count), "a search cannot be for the {count} nearest");
            require!(skin == 0.0, "a search for the nearest takes no skin");
            let has_sizes = !self.cutoff_properties.is_empty() || !self.box_properties.is_empty();
            require!(!has_sizes, "a search for the nearest takes neither `per_particle` nor `boxes`");
            require!(self.exclusions.is_empty(), "a search for the nearest cannot be `excluding` pairs");
        } else {
            require!(cutoff > 0.0 && cutoff.is_finite(), "the cutoff is {cutoff}: it must be positive and finite");
            check_range::<R>(cutoff)?;
        }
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

    pub fn criterion(&self) -> Criterion {
        Criterion {
            cutoff: self.cutoff,
            skin: self.skin,
            rule: self.rule,
            has_cutoffs: !self.cutoff_properties.is_empty(),
            has_boxes: !self.box_properties.is_empty(),
            nearest: self.nearest.unwrap_or(0) as u32,
        }
    }

    /// Adds the columns of their sizes to the keys of the particles, `A`, and of their neighbours, `B`.
    pub fn add_sizes<A: 'static, B: 'static, R: Real, const D: usize>(
        &self,
        own: &mut KeyColumns,
        others: &mut KeyColumns,
    ) -> Result<()> {
        own.cutoff = SizeProperty::find::<A, R>(&self.cutoff_properties);
        others.cutoff = SizeProperty::find::<B, R>(&self.cutoff_properties);
        own.half_widths = SizeProperty::find::<A, VecN<R, D>>(&self.box_properties);
        others.half_widths = SizeProperty::find::<B, VecN<R, D>>(&self.box_properties);
        self.check_sizes(*own, *others, [type_name::<A>(), type_name::<B>(), type_name::<R>()])
    }

    fn check_sizes(&self, own: KeyColumns, others: KeyColumns, [a, b, real]: [&str; 3]) -> Result<()> {
        require!(
            self.box_properties.is_empty() || own.half_widths.or(others.half_widths).is_some(),
            "`boxes` names no property of `{a}` or `{b}` that has the type of their positions"
        );
        let takes_own = self.rule == CutoffRule::Own;
        let own_will_do = own.cutoff.is_some() || own.half_widths.is_some() && others.cutoff.is_some() && !takes_own;
        let others_will_do = others.cutoff.is_some() || others.half_widths.is_some() || takes_own;
        let lacking = if own_will_do { b } else { a };
        require!(
            self.cutoff_properties.is_empty() || own_will_do && others_will_do,
            "`per_particle` names no property of `{lacking}` that is an `{real}`"
        );
        Ok(())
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
        self.halving == Halving::Always && is_one_set && !device.is_reproducible && !self.criterion().is_one_sided()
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

/// What every rank must share. The columns of the sizes are among those that a loop reads.
impl Hash for Settings {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        // Naming every field has rustc ask about a new one.
        let Self {
            cutoff,
            nearest,
            skin,
            interval,
            halving,
            overlaps,
            rule,
            cutoff_properties,
            box_properties,
            exclusions,
        } = self;
        let has_no_sizes = [cutoff_properties, box_properties].map(Vec::is_empty);
        // Ranks on different back ends come to different choices of half lists, and each may keep to its own.
        let is_never_half = *halving == Halving::Never;
        (cutoff.to_bits(), nearest, skin.to_bits(), interval, is_never_half, overlaps, rule, has_no_sizes).hash(hasher);
        exclusions.len().hash(hasher);
    }
}
