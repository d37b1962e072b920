//! Extended XYZ files.

mod comment;
mod read;
mod write;

pub(super) use read::{frame_sizes, read};
pub(super) use write::{end_of_frames_before, write};
