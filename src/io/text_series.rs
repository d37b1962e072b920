//! A text file of many frames, which grows as a run goes on.

use super::disk::{SeriesFile, on_root};
use super::format::TextFormat;
use super::ordered::Text;
use super::text_file::{SharedSeries, TextFile};
use super::writer::{OPERATION, OldFrames};
use super::{dump, xyz};
use crate::context::Context;
use crate::error::{Result, require};
use std::io::{BufRead, BufReader};
use std::path::Path;

pub(super) const FOREIGN: &str =
    "this is not a series of frames that each have a `Time` or a step, so it cannot be continued";

/// What the first lines of a frame say.
pub(super) struct SeriesFrame {
    pub time: f64,
    pub rows: u64,
}

#[derive(Debug)]
pub(super) struct TextSeries {
    format: TextFormat,
    old_frames: OldFrames,
    file: SharedSeries,
}

impl TextSeries {
    /// No file changes before the first frame.
    pub fn new(format: TextFormat, old_frames: OldFrames) -> Self {
        Self { format, old_frames, file: SharedSeries::default() }
    }

    /// Collective.
    pub fn begin_frame(&self, context: &Context, path: &Path, time: f64, text: Text) -> Result<TextFile> {
        on_root(context, OPERATION, || {
            if self.file.get().is_none() && self.old_frames == OldFrames::KeepEarlier && path.is_file() {
                let kept_length = |file| end_of_frames_before(BufReader::new(file), self.format, time);
                _ = self.file.set(SeriesFile::resume(path, kept_length)?);
            }
            Ok(())
        })?;
        let is_started = context.comm.all_reduce(OPERATION, Ok(self.file.get().is_some()))?;
        if is_started {
            TextFile::appending(context, path, text, self.file.get())
        } else {
            TextFile::replacing(context, path, text, Some(self.file.clone()))
        }
    }
}

/// Reads a file up to where its writer was killed, which leaves a line without its end, or a gap of zeros.
struct WholeLines<R> {
    file: R,
    bytes_read: u64,
}

impl<R: BufRead> WholeLines<R> {
    fn next_line(&mut self) -> Result<Option<String>> {
        let mut line = Vec::new();
        self.bytes_read += self.file.read_until(b'\n', &mut line)? as u64;
        let is_whole = line.ends_with(b"\n") && !line.contains(&0);
        Ok(is_whole.then(|| String::from_utf8_lossy(&line).trim().to_owned()))
    }
}

/// The length of the whole frames before a time.
fn end_of_frames_before(mut file: impl BufRead, format: TextFormat, time: f64) -> Result<u64> {
    let is_dump = format == TextFormat::LammpsDump;
    // Anything else would pass for a frame that a killed job has left, and be cut off.
    let first_byte = file.fill_buf()?.iter().copied().find(|byte| !byte.is_ascii_whitespace());
    let may_start_a_frame = |byte: u8| if is_dump { byte == b'I' } else { byte.is_ascii_digit() };
    require!(first_byte.is_none_or(|byte| may_start_a_frame(byte) || byte == 0), "{FOREIGN}");

    let mut lines = WholeLines { file, bytes_read: 0 };
    loop {
        let frame_start = lines.bytes_read;
        let mut header = Vec::new();
        for _ in 0..if is_dump { 9 } else { 2 } {
            let Some(line) = lines.next_line()? else { return Ok(frame_start) };
            header.push(line);
        }
        let frame = if is_dump { dump::read_series_header(&header)? } else { xyz::read_series_header(&header)? };
        let is_earlier = frame.time < time;
        if !is_earlier {
            return Ok(frame_start);
        }
        for _ in 0..frame.rows {
            if lines.next_line()?.is_none() {
                return Ok(frame_start);
            }
        }
    }
}
