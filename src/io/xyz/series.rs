//! An XYZ file of many frames, which grows as a run goes on.

use super::comment::Comment;
use crate::context::Context;
use crate::error::{Result, error, require};
use crate::io::disk::{Draft, SeriesFile, on_root};
use crate::io::ordered::TextFile;
use crate::io::writer::{OPERATION, OldFrames};
use std::io::{BufRead, BufReader};
use std::path::Path;

#[derive(Debug)]
pub(in crate::io) struct XyzSeries {
    old_frames: OldFrames,
    is_started: bool,
    /// Rank 0 has it once the series is started.
    file: Option<SeriesFile>,
}

impl XyzSeries {
    /// No file changes before the first frame.
    pub fn new(old_frames: OldFrames) -> Self {
        Self { old_frames, is_started: false, file: None }
    }

    /// Adds the frame that `write` writes. Without a destination, `write` only checks that it could.
    ///
    /// Collective.
    pub fn add(
        &mut self,
        context: &Context,
        path: &Path,
        time: f64,
        mut write: impl FnMut(Option<TextFile<'_>>) -> Result<()>,
    ) -> Result<()> {
        if !self.is_started {
            let draft = Draft::on_root(context, OPERATION, path)?;
            let resumes = context.rank() == 0 && self.old_frames == OldFrames::KeepEarlier && path.exists();
            let resumes = context.comm.all_reduce(OPERATION, Ok(resumes))?;
            if !resumes {
                write(Some(TextFile { file: draft.as_ref().map(|draft| &draft.file), path }))?;
                self.file = on_root(context, OPERATION, || match draft {
                    Some(draft) => SeriesFile::replace(draft, "").map(Some),
                    None => Ok(None),
                })?;
                self.is_started = true;
                return Ok(());
            }
            // Nothing is cut off for a frame that the format cannot hold.
            write(None)?;
            let kept_length = |file| end_of_frames_before(BufReader::new(file), time);
            self.file = on_root(context, OPERATION, || SeriesFile::resume(path, kept_length).map(Some))?;
            self.is_started = true;
        }
        let frame = on_root(context, OPERATION, || self.file.as_mut().map(SeriesFile::start_frame).transpose())?;
        write(Some(TextFile { file: frame.as_ref().map(|frame| &frame.file), path }))?;
        on_root(context, OPERATION, || frame.map_or(Ok(()), |frame| frame.finish()))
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
