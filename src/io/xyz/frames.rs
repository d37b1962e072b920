//! Finds the frames of an XYZ file and their rows.

use super::comment::Comment;
use crate::error::{Result, error, require};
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
fn next_header(lines: &mut Lines<'_>) -> Result<Option<FrameHeader>> {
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

fn skip_rows(lines: &mut Lines<'_>, count: u64) -> Result<()> {
    (0..count).try_for_each(|found| next_row(lines, found, count))
}

/// Skips the frames before the wanted one, and reads its start.
pub(super) fn find_frame(lines: &mut Lines<'_>, wanted: usize) -> Result<FrameHeader> {
    let mut skipped = 0;
    while let Some(header) = next_header(lines)? {
        if skipped == wanted {
            return Ok(header);
        }
        skip_rows(lines, header.count)?;
        skipped += 1;
    }
    require!(skipped > 0, "the file is empty");
    Err(error!(Input, "there is no frame {wanted}: the file has {skipped}, counted from 0"))
}

/// The number of atoms in each frame.
pub(in crate::io) fn frame_sizes(lines: &mut Lines<'_>) -> Result<Vec<u64>> {
    let mut sizes = Vec::new();
    while let Some(header) = next_header(lines)? {
        skip_rows(lines, header.count)?;
        sizes.push(header.count);
    }
    Ok(sizes)
}
