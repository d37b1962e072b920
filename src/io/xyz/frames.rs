//! Finds the frames of an XYZ file and their rows.

use super::comment::Comment;
use crate::error::{Result, require};
use crate::io::lines::{Lines, integer};

/// Moves to the next row of a frame that declares `count`, of which `found` have been read.
pub(super) fn next_row(lines: &mut Lines<'_>, found: u64, count: u64) -> Result<()> {
    require!(lines.advance_to_content()?, "the frame ends after {found} rows, but declares {count}");
    Ok(())
}

/// The first two lines of a frame.
pub(super) struct FrameHeader {
    pub count: u64,
    pub comment: Comment,
}

/// Reads the start of the next frame, if there is one.
pub(super) fn next_header(lines: &mut Lines<'_>) -> Result<Option<FrameHeader>> {
    if !lines.advance_to_content()? {
        return Ok(None);
    }
    let count = integer(lines.content(), "count of atoms, which starts a frame")?;
    require!(lines.advance()? || count == 0, "the frame ends after its count");
    // A blank line may be the comment, or may come before it. Only a comment has keys.
    let is_blank = lines.text().is_empty();
    if is_blank && count > 0 && lines.advance_to_content()? && !lines.content().contains('=') {
        lines.put_back();
        return Ok(Some(FrameHeader { count, comment: Comment::parse("")? }));
    }
    Ok(Some(FrameHeader { count, comment: Comment::parse(lines.text())? }))
}

pub(super) fn skip_rows(lines: &mut Lines<'_>, count: u64) -> Result<()> {
    (0..count).try_for_each(|found| next_row(lines, found, count))
}
