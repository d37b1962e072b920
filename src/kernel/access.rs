//! Which properties of an argument a function reads and writes.
//!
//! For each parameter, the macros emit a chain of calls on [`Access`], with one link for each use in the body. A link may
//! ask a callee for its own result. Everything is inlined, so the optimiser folds the chain to a constant.

use std::any::TypeId;

/// In a mask, bit `k` stands for property `k`.
pub(crate) const EVERY_PROPERTY: u64 = !0;

/// What a function does to one argument, as masks of its properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The properties whose old value matters. One that is written only in part or on some paths is among them.
    pub reads: u64,
    /// The properties that may change.
    pub writes: u64,
    /// The properties that are certainly replaced before they are read, and so need not be loaded.
    overwrites: u64,
}

#[inline(always)]
fn all_if_any(mask: u64) -> u64 {
    if mask == 0 { 0 } else { EVERY_PROPERTY }
}

impl Access {
    /// The start of a chain.
    pub const NONE: Self = Self { reads: 0, writes: 0, overwrites: 0 };

    /// Adds a read. It needs no load if the function has replaced the value before.
    #[inline(always)]
    pub fn read(self, mask: u64) -> Self {
        Self { reads: self.reads | (mask & !self.overwrites), ..self }
    }

    /// Adds a write that may leave some of the old value.
    #[inline(always)]
    pub fn write(self, mask: u64) -> Self {
        Self { writes: self.writes | mask, ..self.read(mask) }
    }

    /// Adds an assignment to whole properties that every call reaches.
    #[inline(always)]
    pub fn overwrite(self, mask: u64) -> Self {
        Self { writes: self.writes | mask, overwrites: self.overwrites | (mask & !self.reads), ..self }
    }

    /// Adds such an assignment to a field. If its mask has several bits, the field is not a property, and nothing is
    /// known to be replaced whole.
    #[inline(always)]
    pub fn overwrite_field(self, mask: u64) -> Self {
        if mask.is_power_of_two() { self.overwrite(mask) } else { self.write(mask) }
    }

    /// Adds a callee that gets the whole argument. It is certain if every call reaches it.
    #[inline(always)]
    pub fn pass_whole(self, callee: Self, is_certain: bool) -> Self {
        let overwrites = if is_certain { callee.overwrites } else { 0 };
        self.read(callee.reads).overwrite(overwrites).write(callee.writes)
    }

    /// Adds a callee that gets something inside the properties of `mask`.
    #[inline(always)]
    pub fn pass_part(self, callee: Self, mask: u64) -> Self {
        self.read(all_if_any(callee.reads) & mask).write(all_if_any(callee.writes) & mask)
    }

    /// What holds for a value with a reference in it. Any use may copy that, and write through the copy.
    #[inline(always)]
    pub fn through_references(self) -> Self {
        Self::NONE.write(all_if_any(self.reads | self.writes))
    }

    /// Ends the chain of a parameter of type `T`, for a caller whose argument has the type `asked`.
    ///
    /// If the types differ, as after a `Deref`, the bits mean nothing to the caller, who learns only whether any is set.
    #[inline(always)]
    pub fn of_parameter<T: 'static>(self, asked: TypeId, is_mutable: bool) -> Self {
        // What a function writes to its own copy does not show outside.
        let visible = if is_mutable { self } else { Self::NONE.read(self.reads) };
        if asked == TypeId::of::<T>() { visible } else { Self::NONE.pass_part(visible, EVERY_PROPERTY) }
    }
}
