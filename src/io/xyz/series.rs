//! An XYZ file of many frames, which grows as a run goes on.

use super::comment::Comment;
use crate::context::Context;
use crate::error::{Result, error, require};
use crate::io::disk::{SeriesFile, on_root};
use crate::io::ordered::Text;
use crate::io::text_file::{SharedSeries, TextFile};
use crate::io::writer::{OPERATION, OldFrames};
use std::io::{BufRead, BufReader};
use std::path::Path;

#[derive(Debug)]
pub(in crate::io) struct XyzSeries {
    old_frames: OldFrames,
    file: SharedSeries,
}

impl XyzSeries {
    /// No file changes before the first frame.
    pub fn new(old_frames: OldFrames) -> Self {
        Self { old_frames, file: SharedSeries::default() }
    }

    /// Collective.
    pub fn begin_frame(&self, context: &Context, path: &Path, time: f64, text: Text) -> Result<TextFile> {
        on_root(context, OPERATION, || {
            if self.file.get().is_none() && self.old_frames == OldFrames::KeepEarlier && path.is_file() {
                let kept_length = |file| end_of_frames_before(BufReader::new(file), time);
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
fn end_of_frames_before(mut file: impl BufRead, time: f64) -> Result<u64> {
    const FOREIGN: &str = "this is not a series of frames with a `Time`, so it cannot be continued";
    // Anything else would pass for a frame that a killed job has left, and be cut off.
    let first_byte = file.fill_buf()?.iter().copied().find(|byte| !byte.is_ascii_whitespace());
    require!(first_byte.is_none_or(|byte| byte.is_ascii_digit() || byte == 0), "{FOREIGN}");

    let mut lines = WholeLines { file, bytes_read: 0 };
    loop {
        let frame_start = lines.bytes_read;
        let Some(count) = lines.next_line()? else { return Ok(frame_start) };
        let Some(comment) = lines.next_line()? else { return Ok(frame_start) };
        let count: u64 = count.parse().map_err(|_| error!(Input, "{FOREIGN}"))?;
        let frame_time = Comment::parse(&comment).ok().and_then(|comment| comment.time);
        let is_earlier = frame_time.ok_or_else(|| error!(Input, "{FOREIGN}"))? < time;
        if !is_earlier {
            return Ok(frame_start);
        }
        for _ in 0..count {
            if lines.next_line()?.is_none() {
                return Ok(frame_start);
            }
        }
    }
}
