//! A text file of particles, which every rank streams for its share.

use super::format::{TextFormat, is_gzipped};
use super::frame::{Frame, Share, TupleKind};
use super::lammps::{self, AtomLayout};
use super::lines::Lines;
use super::xyz;
use crate::context::Context;
use crate::error::{Error, Result, require};
use crate::math::{Max, Min};
use flate2::read::MultiGzDecoder;
use std::fs::File;
use std::path::PathBuf;

pub(super) const READING: &str = "the reading of a file";

#[derive(Debug)]
pub(super) struct InputFile {
    pub path: PathBuf,
    pub style: Option<AtomLayout>,
    pub frame: Option<usize>,
}

impl InputFile {
    pub fn format(&self) -> TextFormat {
        TextFormat::of_input(&self.path)
    }

    /// Puts the file's path in front of a message.
    pub fn locate(&self, error: Error) -> Error {
        error.at(self.path.display())
    }

    /// Has every rank parse the file's lines.
    ///
    /// Collective.
    pub fn stream<T>(&self, context: &Context, parse: impl FnOnce(&mut Lines<'_>) -> Result<T>) -> Result<T> {
        let mut last_line = 0;
        let mut checksum = 0;
        let parsed = File::open(&self.path).map_err(Error::from).and_then(|file| {
            let mut lines =
                if is_gzipped(&self.path) { Lines::new(MultiGzDecoder::new(file)) } else { Lines::new(file) };
            if context.ranks() > 1 {
                lines.checksum = Some(crc32fast::Hasher::new());
            }
            let parsed = parse(&mut lines).map_err(|error| lines.locate(error));
            last_line = lines.number;
            checksum = lines.checksum.map_or(0, crc32fast::Hasher::finalize);
            parsed
        });

        // Each rank checks only its own rows, so the fault on the earliest line is the one to report.
        let fault_line = if parsed.is_ok() { u64::MAX } else { last_line };
        let Min(earliest) = context.comm.all_reduce(READING, Ok(Min(fault_line)))?;
        let verdict = match &parsed {
            Err(fault) if fault_line == earliest => Err(self.locate(fault.clone())),
            _ => Ok(()),
        };
        context.comm.all_reduce(READING, verdict)?;

        // Each rank may have a copy of its own, so it is the text that must agree and not the path.
        let (Min(lowest), Max(highest)) = context.comm.all_reduce(READING, Ok((Min(checksum), Max(checksum))))?;
        let path = self.path.display();
        require!(lowest == highest, "{path}: the ranks have read different text: all need the same file");
        parsed
    }

    /// This rank's share of the particles, and of these kinds of tuples. Rank 0 notes on standard error what is skipped.
    ///
    /// Collective.
    pub fn parse(&self, context: &Context, kinds: &[TupleKind]) -> Result<Frame> {
        // An agreement fails if the ranks are at different operations, so this compares their settings.
        let style = self.style.as_ref().map(AtomLayout::to_string);
        let operation =
            format!("{READING} (frame {}, atom style {style:?}, tuples {kinds:?})", self.frame.unwrap_or(0));
        context.comm.all_reduce(&operation, Ok(()))?;
        let share = Share { rank: context.rank(), ranks: context.ranks() };
        let frame = self.stream(context, |lines| match self.format() {
            TextFormat::Xyz => {
                require!(self.style.is_none(), "an XYZ file has no atom style");
                xyz::read(lines, share, self.frame)
            }
            TextFormat::LammpsData => {
                require!(self.frame.is_none_or(|frame| frame == 0), "a data file has only frame 0");
                lammps::read(lines, share, self.style.clone(), kinds)
            }
        })?;
        self.tell(context, &frame.notes);
        Ok(frame)
    }

    pub fn tell(&self, context: &Context, notes: &[String]) {
        for note in notes.iter().filter(|_| context.rank() == 0) {
            eprintln!("note: {}: {note}", self.path.display());
        }
    }
}
