//! What must be done before a pair loop. `decide` only decides, and `prepare.rs` acts on it.
//!
//! A list holds the pairs within the cutoff plus the skin at the time of the last rebuild. Two particles can close in by
//! the skin only if one has moved half of it. Until then the list has every pair, and only the ghosts need new values.

use super::validity::{LastRebuild, Method};
use crate::comm::Fingerprint;
use crate::kernel::reduce::Reduce;
use crate::math::{Max, Or};
use crate::search::{SizeSurvey, is_within_skin};
use crate::storage::ColumnMask;
use corpuscle_macros::{Aggregate, helper};

/// The state of one set. Any rank may have changed something alone, so the ranks combine theirs before they decide.
#[derive(Aggregate, Clone, Copy)]
pub(super) struct Status {
    /// Whether there are no reference positions, or none that this loop can use.
    pub lacks_references: bool,
    /// Whether the order by cell, the ghosts and the cell list must be made, as after balancing.
    pub lacks_arrangement: bool,
    /// Whether this search has no list of the present arrangement, or none of the kind that the loop needs.
    pub lacks_list: bool,
    /// Whether the loop's pair data is not beside that list.
    pub lacks_pair_data: bool,
    /// Whether the positions have been written since the last pair loop.
    pub has_moved: bool,
    /// Whether they have been wrapped into a new box since the last rebuild.
    pub is_wrapped: bool,
    /// The farthest that a particle is from its reference position. It is measured only if the skin is checked.
    pub displacement: Max<f64>,
    /// Whether the device has yet to tell of that, and of any fault. A second agreement then follows.
    pub is_provisional: bool,
    pub sizes: SizeSurvey,
    /// The columns whose ghosts may differ from their owners.
    pub stale_ghosts: Or<u64>,
    pub checks_symmetry: bool,
    /// Their number, for the limits on a search's size.
    pub particles: u64,
    pub settings: Fingerprint,
}

#[helper]
impl Reduce for Status {
    fn identity() -> Self {
        Self {
            lacks_references: false,
            lacks_arrangement: false,
            lacks_list: false,
            lacks_pair_data: false,
            has_moved: false,
            is_wrapped: false,
            displacement: Max(0.0),
            is_provisional: false,
            sizes: SizeSurvey::identity(),
            stale_ghosts: Or(0),
            checks_symmetry: false,
            particles: 0,
            settings: Fingerprint::identity(),
        }
    }

    fn combine(self, other: Self) -> Self {
        Self {
            lacks_references: self.lacks_references | other.lacks_references,
            lacks_arrangement: self.lacks_arrangement | other.lacks_arrangement,
            lacks_list: self.lacks_list | other.lacks_list,
            lacks_pair_data: self.lacks_pair_data | other.lacks_pair_data,
            has_moved: self.has_moved | other.has_moved,
            is_wrapped: self.is_wrapped | other.is_wrapped,
            displacement: self.displacement.combine(other.displacement),
            is_provisional: self.is_provisional | other.is_provisional,
            sizes: self.sizes.combine(other.sizes),
            stale_ghosts: self.stale_ghosts.combine(other.stale_ghosts),
            checks_symmetry: self.checks_symmetry | other.checks_symmetry,
            particles: self.particles + other.particles,
            settings: self.settings.combine(other.settings),
        }
    }
}

impl Status {
    /// A status tells of 64 columns. The images may come after those, and then count as stale.
    pub fn stale_among(&self, columns: ColumnMask) -> ColumnMask {
        columns & !ColumnMask::from(!self.stale_ghosts.0)
    }
}

/// How the largest displacement of all ranks grows from one loop to the next. No result depends on it.
#[derive(Clone, Copy, Default)]
pub(super) struct Trend {
    pub latest: f64,
    growth: f64,
}

impl Trend {
    /// Comes after the particles have moved.
    pub fn note(&mut self, displacement: f64) {
        *self = Self { latest: displacement, growth: displacement - self.latest };
    }

    /// Whether a list will likely outlast the next move.
    pub fn stays_within(self, skin: f64) -> bool {
        is_within_skin(self.latest + self.growth, skin)
    }
}

/// When a list has had its time.
#[derive(Clone, Copy)]
pub(super) enum Expiry {
    /// When a particle has moved half this skin, which is what any strain of the box has left.
    Skin(f64),
    /// When this many pair loops have found the positions written, however far they moved.
    Every(u64),
}

/// What a pair loop asks of one set.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    /// The cutoff and the skin.
    pub distance: f64,
    pub method: Method,
    pub expiry: Expiry,
    /// The columns that it reads of neighbours, and so of ghosts.
    pub ghost_columns: ColumnMask,
    /// Whether the kernel itself reads where the neighbours are. A wrap since the last rebuild would mislead it.
    pub reads_places: bool,
}

/// From the least work to the most. Users know the last three as a rebuild of the list, and `builds` counts them alike.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Due {
    /// Keep the list, and refresh these columns of the ghosts, if any.
    RefreshGhosts { stale: ColumnMask },
    /// The same, but build the list again from the arrangement as it is.
    Relist { stale: ColumnMask },
    /// Keep the reference positions. From them, make the placement, the arrangement and the list again.
    Rearrange { distance: f64, method: Method },
    /// Wrap the positions, take them as the new references, and make everything again for pairs within this distance.
    Rebuild { distance: f64, method: Method },
}

/// `status` is that of all ranks, so all decide alike. `last` has been aged for this loop already.
pub(super) fn decide(status: &Status, last: Option<LastRebuild>, demand: Demand) -> Due {
    let Some(last) = last.filter(|_| !status.lacks_references) else {
        return Due::Rebuild { distance: demand.distance, method: demand.method };
    };
    // A displacement that is NaN fails this test, and the rebuild then names the particle.
    let is_fresh = match demand.expiry {
        Expiry::Skin(skin) => is_within_skin(status.displacement.0, skin),
        Expiry::Every(steps) => last.age < steps,
    };
    // A particle that grows comes closer as one that moves does. That calls only for a new list, so the steps at which
    // the references are reset, and with them the order of any sum, do not depend on when lists were made.
    let Max(growth) = status.sizes.growth;
    let is_outgrown = match demand.expiry {
        Expiry::Skin(skin) => !is_within_skin(status.displacement.0 + growth, skin),
        Expiry::Every(_) => growth > 0.0,
    };
    let stale = status.stale_among(demand.ghost_columns);
    if !is_fresh || demand.method > last.method || status.is_wrapped && demand.reads_places {
        // Searches that take turns share one arrangement, which serves the widest.
        Due::Rebuild { distance: demand.distance.max(last.asked), method: demand.method.max(last.asked_method) }
    } else if status.lacks_arrangement {
        Due::Rearrange { distance: last.distance, method: last.method }
    } else if status.lacks_list || is_outgrown {
        Due::Relist { stale }
    } else {
        Due::RefreshGhosts { stale }
    }
}

#[cfg(test)]
mod tests {
    use super::Method::{Cells, Tree};
    use super::*;

    const LAST: Option<LastRebuild> =
        Some(LastRebuild { distance: 3.0, asked: 3.0, method: Cells, asked_method: Cells, age: 4, is_wrapped: false });
    const DEMAND: Demand =
        Demand { distance: 2.5, method: Cells, expiry: Expiry::Skin(0.5), ghost_columns: 0b011, reads_places: false };

    fn moved(distance: f64) -> Status {
        Status { has_moved: true, displacement: Max(distance), stale_ghosts: Or(0b110), ..Status::identity() }
    }

    #[test]
    fn a_list_lasts_for_half_the_skin() {
        assert_eq!(decide(&moved(0.25), LAST, DEMAND), Due::RefreshGhosts { stale: 0b010 });
        assert_eq!(decide(&moved(0.26), LAST, DEMAND), Due::Rebuild { distance: 3.0, method: Cells });
        assert_eq!(decide(&moved(f64::NAN), LAST, DEMAND), Due::Rebuild { distance: 3.0, method: Cells });
    }

    #[test]
    fn a_fixed_interval_ignores_the_displacement() {
        let every = |steps| Demand { expiry: Expiry::Every(steps), ..DEMAND };
        assert_eq!(decide(&moved(9.0), LAST, every(5)), Due::RefreshGhosts { stale: 0b010 });
        assert_eq!(decide(&moved(0.0), LAST, every(4)), Due::Rebuild { distance: 3.0, method: Cells });
    }

    #[test]
    fn growth_calls_for_a_list_and_a_tree_for_a_rebuild() {
        let grown = |growth| {
            let mut status = moved(0.1);
            status.sizes.growth = Max(growth);
            decide(&status, LAST, DEMAND)
        };
        assert_eq!([grown(0.1), grown(9.0)], [Due::RefreshGhosts { stale: 0b010 }, Due::Relist { stale: 0b010 }]);
        let by_tree = Demand { method: Tree, ..DEMAND };
        assert_eq!(decide(&moved(0.0), LAST, by_tree), Due::Rebuild { distance: 3.0, method: Tree });
    }

    #[test]
    fn only_what_is_lacking_is_made_again() {
        let status = Status { lacks_list: true, ..moved(0.1) };
        assert_eq!(decide(&status, LAST, DEMAND), Due::Relist { stale: 0b010 });
        let status = Status { lacks_arrangement: true, ..status };
        assert_eq!(decide(&status, LAST, DEMAND), Due::Rearrange { distance: 3.0, method: Cells });
        let status = Status { lacks_references: true, ..status };
        assert_eq!(decide(&status, LAST, DEMAND), Due::Rebuild { distance: 2.5, method: Cells });
    }
}
