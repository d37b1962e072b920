//! Picks one frame from a text file of many.

use super::frame::Outline;
use super::lines::Lines;
use super::share::RowSender;
use crate::error::{Error, Result, error, require};

/// The note for a file of several frames, none of which has been chosen.
pub(super) const ONLY_FIRST_FRAME: &str = "only the first frame is read: `--frame` picks another";

pub(super) fn no_such_frame(wanted: usize, frames: usize) -> Error {
    error!(Input, "there is no frame {wanted}: the file has {frames}, counted from 0")
}

/// What the caller wants of a file.
#[derive(Clone, Copy)]
pub(super) struct FrameChoice {
    /// Without one, it is the first frame, with a note if there are more.
    pub frame: Option<usize>,
    /// Whether the frames after it are looked at too.
    pub counts_all: bool,
    /// It overrules the file.
    pub periodic: Option<[bool; 3]>,
}

/// The lines before the rows of a frame, in some format.
pub(super) trait FrameHeader: Sized {
    /// Whether the current line, which follows a frame, starts another.
    fn starts_at(lines: &Lines<'_>) -> bool;

    /// Reads it, from the current line on.
    fn read(lines: &mut Lines<'_>) -> Result<Self>;

    /// The number of its rows.
    fn count(&self) -> u64;

    /// Moves past the rows. It returns a note if the last of them may not be whole.
    fn skip_rest(&self, lines: &mut Lines<'_>) -> Result<Option<String>>;

    fn read_rest(self, lines: &mut Lines<'_>, rows: &mut RowSender<'_, '_>, choice: FrameChoice) -> Result<Outline>;
}

/// Moves to the next row of a frame that declares `count`, of which `found` have been read.
pub(super) fn next_row(lines: &mut Lines<'_>, found: u64, count: u64) -> Result<()> {
    require!(lines.advance_to_content()?, "the frame ends after {found} rows, but declares {count}");
    Ok(())
}

pub(super) fn read<H: FrameHeader>(
    lines: &mut Lines<'_>,
    rows: &mut RowSender<'_, '_>,
    choice: FrameChoice,
) -> Result<Outline> {
    let wanted = choice.frame.unwrap_or(0);
    let mut sizes = Vec::new();
    let mut found = None;
    let mut notes = Vec::new();
    require!(lines.advance_to_content()?, "the file is empty");
    loop {
        let header = H::read(lines)?;
        sizes.push(header.count());
        if sizes.len() - 1 == wanted {
            found = Some(header.read_rest(lines, rows, choice)?);
        } else {
            notes.extend(header.skip_rest(lines)?);
            rows.dealer.show_life()?;
        }
        if !lines.advance_to_content()? {
            break;
        }
        if !H::starts_at(lines) {
            notes.push(format!("the text from line {} on is not a frame, and is skipped", lines.number));
            break;
        }
        if choice.frame.is_none() && sizes.len() == 1 {
            notes.push(ONLY_FIRST_FRAME.into());
        }
        if found.is_some() && !choice.counts_all {
            break;
        }
    }
    let mut outline = found.ok_or_else(|| no_such_frame(wanted, sizes.len()))?;
    outline.notes.extend(notes);
    Ok(Outline { frame_sizes: sizes, ..outline })
}
