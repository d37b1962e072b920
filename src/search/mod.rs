//! Who is near whom among the rows of a table, and the loops over those pairs.
//!
//! It knows nothing of ranks, or of when its results go stale: `particles` sees to that. Ghosts are just rows past the end.
//!
//! | step | where |
//! |---|---|
//! | say what is searched | `searched_set` |
//! | cut the box into cells | `cells` |
//! | sort the rows into them | `cell_list` |
//! | find the candidates around a place | `walk` |
//! | do the same where cells will not do | `sizes`, which tells; `curve`, `tree` |
//! | store each particle's candidates | `verlet`, `room`, `listing` |
//! | take bonded pairs out again | `exclusion` |
//! | learn whether they still suffice, without a wait | `skin` |
//! | pass over the candidates, stored or not, and pick those within the cutoff | `traversal`, `mixed` |
//! | do something with each pair | `loops`, with `staged` and `half` for sums; `reductions`; `composed`; `near`; `symmetry` |
//! | add to the neighbours | `near_mut`, `shares` |
//! | hand the pairs to other code | `edges` |
//! | keep a value for each pair | `slot_data`, `pair_values`, `differences` |
//! | sum over all other particles, with distant ones in clusters | `octree`, `far` |
//!
//! The inner loops read rows without a check each time. That rests on two things. `CellList` and `VerletList` know above
//! which row their entries end, and `PairSearch` compares that with the tables before each launch.

mod cell_list;
mod cells;
mod composed;
mod curve;
mod differences;
mod edges;
mod exclusion;
mod far;
mod half;
mod listing;
mod loops;
mod mixed;
mod near;
mod near_mut;
mod octree;
mod pair_values;
mod reductions;
mod room;
mod searched_set;
mod shares;
mod sizes;
mod skin;
mod slot_data;
mod staged;
mod symmetry;
mod traversal;
mod tree;
mod verlet;
mod walk;

pub(crate) use cell_list::{CellList, Members};
pub(crate) use cells::{Cells, Reach};
pub(crate) use curve::{Curve, CurveSort, farthest_coordinate};
pub use edges::Edge;
pub(crate) use exclusion::ExcludedIds;
pub use far::Node;
pub(crate) use far::{Interactions, WalkedTree, summarise};
pub(crate) use loops::{PairSearch, SumLaunch};
pub use mixed::Mixed;
pub use near::Near;
pub use near_mut::NearMut;
pub(crate) use octree::{Children, Content, DEPTHS, Octree, Span};
pub use pair_values::{PairValues, values_of_pairs};
pub(crate) use searched_set::{KeyColumns, LoopMemory, SearchedSet};
pub(crate) use shares::Round;
pub use sizes::CutoffRule;
pub(crate) use sizes::{Criterion, SizeSurvey};
pub(crate) use skin::{Measurement, gauged_displacement, is_within_skin};
pub(crate) use slot_data::{RecordColumns, SlotData};
pub(crate) use symmetry::{Sample, SymmetryFinding};
pub(crate) use tree::{Bodies, Body, BodySource, BoxTree, Marks, RouteRuns, Tolerance, TreeSearch};
pub(crate) use verlet::{Pairing, VerletList};
