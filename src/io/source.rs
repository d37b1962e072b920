//! A text file of particles, which every rank streams for its share.

use super::frame::{Frame, Share};
use super::lammps::{self, AtomStyle};
use super::lines::Lines;
use super::xyz;
use crate::error::require;
use crate::{Context, Error, Max, Min, Result};
use std::fs::File;
use std::path::{Path, PathBuf};

pub(super) const READING: &str = "the reading of a file";

/// In lower case.
pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

#[derive(Debug)]
pub(super) struct Source {
    pub path: PathBuf,
    pub style: Option<AtomStyle>,
    pub frame: Option<usize>,
}

impl Source {
    pub fn is_xyz(&self) -> bool {
        ["xyz", "extxyz"].contains(&extension(&self.path).as_str())
    }

    /// Collective. Each rank checks only its own rows, so the fault on the earliest line is the one to report.
    pub fn stream<T>(&self, context: &Context, parse: impl FnOnce(&mut Lines<'_>) -> Result<T>) -> Result<T> {
        let mut line = 0;
        let mut checksum = 0;
        let parsed = File::open(&self.path).map_err(Error::from).and_then(|file| {
            let mut lines = Lines::new(file);
            lines.checksum = (context.ranks() > 1).then(crc32fast::Hasher::new);
            let parsed = parse(&mut lines).map_err(|error| lines.locate(error));
            line = lines.number;
            checksum = lines.checksum.map_or(0, crc32fast::Hasher::finalize);
            parsed
        });
        let Min(earliest) = context.comm.agree(READING, Ok(Min(if parsed.is_ok() { u64::MAX } else { line })))?;
        let fault = parsed.as_ref().err().filter(|_| line == earliest);
        context.comm.agree(READING, fault.map_or(Ok(()), |fault| Err(fault.clone().at(self.path.display()))))?;
        // Each rank may have a copy of its own, so it is the text that must agree and not the path.
        let (Min(lowest), Max(highest)) = context.comm.agree(READING, Ok((Min(checksum), Max(checksum))))?;
        require!(
            lowest == highest,
            "{}: the ranks have read different text: all need the same file",
            self.path.display()
        );
        parsed
    }

    /// Collective. Rank 0 notes on standard error what is skipped.
    pub fn parse(&self, context: &Context) -> Result<Frame> {
        // An agreement fails if the ranks are at different operations.
        let operation = format!("{READING} (frame {}, atom style {:?})", self.frame.unwrap_or(0), self.style);
        context.comm.agree(&operation, Ok(()))?;
        let share = Share { rank: context.rank(), ranks: context.ranks() };
        let frame = self.stream(context, |lines| {
            if self.is_xyz() {
                require!(self.style.is_none(), "an XYZ file has no atom style");
                return xyz::read(lines, share, self.frame);
            }
            require!(self.frame.is_none_or(|frame| frame == 0), "a data file has only frame 0");
            lammps::read(lines, share, self.style)
        })?;
        for notice in frame.notices.iter().filter(|_| context.rank() == 0) {
            eprintln!("note: {}: {notice}", self.path.display());
        }
        Ok(frame)
    }
}
