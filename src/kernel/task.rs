//! Which part of a launch this thread is running.
//!
//! On the CPU, a user's `Drop`, `Deref` or `Index` is plain Rust that runs amid a kernel, and can carry off whatever it is
//! handed. That may be a `List` or a `View` that points into a container's memory, with no lifetime to guard it.
//!
//! So each *task*, a run of calls on one thread, gets a [`Stamp`] that no other task ever has. A list or a view that is
//! made in a kernel remembers the stamp, and follows its pointer only while that is the stamp of the thread. The launch
//! is then still under way, and has the container borrowed.
//!
//! To write needs more, since other calls may read the same row. A list also remembers the [`Turn`] in which it was
//! loaded, and writes in place only until that turn ends. A row that is loaded to be read gets no turn.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Identifies one task among all that the process ever runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp(u64);

/// Identifies the time from the load of a row to its store, among those of one task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Turn(u64);

thread_local! {
    static STAMP: Cell<Stamp> = const { Cell::new(Stamp::NONE) };
    static TURN: Cell<Turn> = const { Cell::new(Turn::NONE) };
}

impl Stamp {
    /// That of a thread that is running no task.
    const NONE: Self = Self(0);

    fn unused() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    #[inline(always)]
    pub fn current() -> Self {
        STAMP.get()
    }
}

impl Turn {
    const NONE: Self = Self(0);
    const FIRST: Self = Self(1);

    #[inline(always)]
    pub fn current() -> Self {
        TURN.get()
    }

    /// Whether a list that the current task has loaded in this turn may still write.
    #[inline(always)]
    pub fn is_open(self) -> bool {
        self == Self::current() && self != Self::NONE
    }

    /// From here on, the lists that have been loaded can only be read.
    #[inline(always)]
    pub fn end() {
        TURN.set(Self(Self::current().0 + 1));
    }
}

/// Puts a turn back when it is dropped, also by a panic.
struct RestoreTurn(Turn);

impl Drop for RestoreTurn {
    #[inline(always)]
    fn drop(&mut self) {
        TURN.set(self.0);
    }
}

/// Runs `load` outside any turn, so that the lists that it loads can only be read.
#[inline(always)]
pub(crate) fn read_only<T>(load: impl FnOnce() -> T) -> T {
    let _restore = RestoreTurn(TURN.replace(Turn::NONE));
    load()
}

/// Whether this thread is amid a launch.
#[inline(always)]
pub(crate) fn is_running() -> bool {
    Stamp::current() != Stamp::NONE
}

/// Runs `work`, which must not unwind, as a new task. A task that this interrupts goes on afterwards.
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    let outer_stamp = STAMP.replace(Stamp::unused());
    let outer_turn = TURN.replace(Turn::FIRST);
    let result = work();
    STAMP.set(outer_stamp);
    TURN.set(outer_turn);
    result
}
