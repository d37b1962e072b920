//! What writes out the rounds of a stencil's loops on the CPU. macros/src/lower/copies.rs says which loops, and why.

use super::data::Data;
use super::reflect::Slot;

/// The macros test five bits of a count.
const MOST_ROUNDS: u64 = 31;

/// The most that the copies of nested loops may cost together, in reads of one number. It has room for a stencil of
/// 5 x 5 x 5. The time to compile grows faster than this.
const BUDGET: u64 = 128;

/// A user's own type may be called `Stencil` too. The library's has a const of this name, which comes first.
pub trait NotAStencil {
    /// It is too much for any copies.
    const COST_OF_READ: u64 = BUDGET + 1;
}

impl<T: ?Sized> NotAStencil for T {}

/// How often the body of a loop is written out, if each copy has this cost.
pub const fn copies_on_cpu(rounds: u64, cost: u64) -> u64 {
    // A debug build does not vectorise.
    if !cfg!(debug_assertions) && rounds <= MOST_ROUNDS && rounds * cost <= BUDGET { rounds } else { 0 }
}

/// The same for a loop that the compiler unrolls by itself if it has only so `few` rounds.
pub const fn copies_beyond(few: u64, rounds: u64) -> u64 {
    if rounds > few { copies_on_cpu(rounds, 1) } else { 0 }
}

/// The cost of a copy within a loop that has so many itself.
pub const fn cost_within(copies: u64, cost: u64) -> u64 {
    if copies == 0 { cost } else { copies * cost }
}

/// A round returns false if there was none left. Only an argument can have an attribute, so its closure passes this.
#[inline(always)]
pub fn take_round<F: FnMut() -> bool>(round: F) -> F {
    round
}

/// Calls `round` so often, without a loop. The count is at most 16.
#[inline(always)]
pub fn repeat_round<const COUNT: u64>(round: &mut impl FnMut() -> bool) {
    macro_rules! calls {
        ($($earlier:literal)*) => { $(if const { COUNT > $earlier } { (*round)(); })* };
    }
    calls!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

/// Calls `round` for each item of a sequence, if that is a short array.
#[inline(always)]
pub fn repeat_round_for_array<S: Data>(_: Slot<S>, round: &mut impl FnMut() -> bool) {
    macro_rules! calls {
        ($($bit:literal)*) => {
            $(if const { matches!(S::MOST_ITEMS, Some(items @ ..=MOST_ROUNDS) if items & $bit != 0) } {
                repeat_round::<$bit>(round);
            })*
        };
    }
    calls!(16 8 4 2 1);
}
