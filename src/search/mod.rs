//! Who is near whom among the rows of a table, and the loops over those pairs.
//!
//! It knows nothing of ranks, or of when its results go stale: `particles` sees to that. Ghosts are just rows past the end.
//!
//! | step | where |
//! |---|---|
//! | cut the box into cells | `cells` |
//! | sort the rows into them | `cell_list` |
//! | find the candidates around a place | `walk` |
//! | store each particle's candidates | `verlet`, `listing` |
//! | learn whether they still suffice, without a wait | `skin` |
//! | pass over the candidates, stored or not, and pick those within the cutoff | `traversal`, `mixed` |
//! | do something with each pair | `loops`, with `staged` and `half` for sums; `composed`; `near`; `symmetry` |
//! | add to the neighbours | `near_mut`, `shares` |
//!
//! The inner loops read rows without a check each time. That rests on two things. `CellList` and `VerletList` know above
//! which row their entries end, and `PairSearch` compares that with the tables before each launch.

mod cell_list;
mod cells;
mod composed;
mod half;
mod listing;
mod loops;
mod mixed;
mod near;
mod near_mut;
mod shares;
mod skin;
mod staged;
mod symmetry;
mod traversal;
mod verlet;
mod walk;

pub(crate) use cell_list::{CellList, Members};
pub(crate) use cells::{Cells, Reach};
pub(crate) use loops::{KeyColumns, LoopMemory, PairSearch, SearchedSet, Subset, SumLaunch};
pub use mixed::Mixed;
pub use near::Near;
pub use near_mut::NearMut;
pub(crate) use shares::Round;
pub(crate) use skin::{Measurement, gauged_displacement, is_within_skin};
pub(crate) use symmetry::{Sample, SymmetryFinding};
pub(crate) use verlet::{MOST_NEIGHBORS, Pairing, VerletList};
