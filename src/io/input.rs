//! A file that the ranks read together.

use super::dealer::{Dealer, deal};
use super::dump::DumpHeader;
use super::format::{Format, TextFormat, is_gzipped};
use super::frame::{Frame, Outline, TupleKind};
use super::frames::{self, FrameChoice, FrameHeader};
use super::lammps::{self, AtomLayout};
use super::lines::Lines;
use super::share::{RowSender, Share};
use super::xyz::XyzHeader;
use super::{hdf5, recognition, unpacking};
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result, require};
use crate::kernel::reduce::Reduce;
use crate::math::MinMax;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub(super) const READING: &str = "the reading of a file";

#[derive(Debug)]
pub(super) struct InputFile {
    pub path: PathBuf,
    pub style: Option<AtomLayout>,
    pub frame: Option<usize>,
    /// It overrules the file.
    pub periodic: Option<[bool; 3]>,
}

/// How much of a file of frames is looked at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    UpToTheFrame,
    /// The other frames are counted.
    AllFrames,
}

fn checksum_of(path: &Path) -> io::Result<u32> {
    let mut file = flate2::CrcReader::new(File::open(path)?);
    io::copy(&mut file, &mut io::sink())?;
    Ok(file.crc().sum())
}

impl InputFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, style: None, frame: None, periodic: None }
    }

    /// Puts the file's path in front of a message.
    pub fn locate(&self, error: Error) -> Error {
        error.at(self.path.display())
    }

    /// Rank 0's file serves all. A rank that names another must have a copy of it there, and reads that to prove it.
    ///
    /// Collective.
    fn check_is_one_file(&self, context: &Context) -> Result<()> {
        // A pipe has no such path, and could not be read twice.
        let own = self.path.canonicalize().ok().filter(|path| path.is_file());
        let own = own.map(|path| path.into_os_string().into_encoded_bytes());
        let first = context.broadcast(0, &own)?;
        let names_another = first.is_some() && own != first;
        if !context.comm.all_reduce(READING, Ok(names_another))? {
            return Ok(());
        }
        let must_compare = names_another || context.rank() == 0;
        let own = if must_compare { checksum_of(&self.path).map(MinMax::of) } else { Ok(MinMax::identity()) };
        let checksums = context.comm.all_reduce(READING, own.map_err(|cause| self.locate(cause.into())))?;
        let path = self.path.display();
        require!(checksums.min == checksums.max, "{path}: the ranks have read different text: all need the same file");
        Ok(())
    }

    /// Has rank 0 `parse` the file's unpacked bytes, and each rank `take` the records that are sent to it.
    /// `expected` names the format that the file should have.
    ///
    /// Collective.
    pub fn deal<T: Serialize + DeserializeOwned>(
        &self,
        context: &Context,
        expected: &str,
        take: impl FnMut(&[u64]) -> Result<()>,
        parse: impl FnOnce(Box<dyn Read>, &mut Dealer<'_>) -> Result<T>,
    ) -> Result<T> {
        self.check_is_one_file(context)?;
        let open_and_parse = |dealer: &mut Dealer<'_>| {
            let mut file = unpacking::open(&self.path)?;
            let mut start = Vec::new();
            file.by_ref().take(recognition::START_BYTES).read_to_end(&mut start)?;
            let is_unnamed_dump = TextFormat::of_input(&self.path).is_none() && recognition::is_dump(&start);
            let other_format =
                recognition::looks_like(&start).filter(|found| !found.starts_with(expected) && !is_unnamed_dump);
            parse(Box::new(io::Cursor::new(start).chain(file)), dealer).map_err(|cause| match other_format {
                Some(other) if cause.kind() == ErrorKind::Input => {
                    cause.at(format_args!("it looks like {other}. As {expected}"))
                }
                _ => cause,
            })
        };
        deal(context, take, open_and_parse).map_err(|cause| self.locate(cause))
    }

    /// Refuses the files of HDF5 whose names tell that they cannot be read.
    fn check_name(&self) -> Result<()> {
        let is_packed_h5md = is_gzipped(&self.path) && Format::H5md.is_named_by(&self.path.with_extension(""));
        require!(!is_packed_h5md, "H5MD cannot be read while it is packed: unpack it with `gunzip`");
        require!(
            !Format::VtkHdf.is_named_by(&self.path),
            "VTKHDF is only written: for frames that can be read, write .h5md, .xyz or .lammpstrj"
        );
        Ok(())
    }

    fn choice(&self, format: Format, extent: Extent) -> Result<FrameChoice> {
        let has_styles = format == Format::Text(TextFormat::LammpsData);
        require!(self.style.is_none() || has_styles, "{} has no atom style", format.name());
        Ok(FrameChoice { frame: self.frame, counts_all: extent == Extent::AllFrames, periodic: self.periodic })
    }

    fn parse_lines(
        &self,
        lines: &mut Lines<'_>,
        rows: &mut RowSender<'_, '_>,
        kinds: &[TupleKind],
        extent: Extent,
    ) -> Result<Outline> {
        let format = match TextFormat::of_input(&self.path) {
            Some(format) => format,
            None => {
                require!(lines.advance()?, "the file is empty");
                lines.put_back();
                if DumpHeader::starts_at(lines) { TextFormat::LammpsDump } else { TextFormat::LammpsData }
            }
        };
        let choice = self.choice(Format::Text(format), extent)?;
        let outline = match format {
            TextFormat::Xyz => frames::read::<XyzHeader>(lines, rows, choice)?,
            TextFormat::LammpsDump => frames::read::<DumpHeader>(lines, rows, choice)?,
            TextFormat::LammpsData => {
                require!(self.frame.is_none_or(|frame| frame == 0), "a data file has only frame 0");
                lammps::read(lines, rows, self.style.clone(), kinds, self.periodic)?
            }
        };
        Ok(Outline { format: Format::Text(format), ..outline })
    }

    /// This rank's share of the particles, and of these kinds of tuples. Rank 0 notes on standard error what is skipped.
    ///
    /// Collective.
    pub fn parse(&self, context: &Context, kinds: &[TupleKind], extent: Extent) -> Result<Frame> {
        // An agreement fails if the ranks are at different operations, so this compares their settings.
        let style = self.style.as_ref().map(AtomLayout::to_string);
        let operation =
            format!("{READING} (frame {}, atom style {style:?}, tuples {kinds:?})", self.frame.unwrap_or(0));
        context.comm.all_reduce(&operation, self.check_name().map_err(|cause| self.locate(cause)))?;
        let is_h5md = Format::H5md.is_named_by(&self.path);
        let expected =
            if is_h5md { "HDF5" } else { TextFormat::of_input(&self.path).unwrap_or(TextFormat::LammpsData).name() };
        let mut share = Share::new();
        let parse = |file, dealer: &mut Dealer<'_>| {
            let mut rows = RowSender::new(dealer);
            if is_h5md {
                let outline = hdf5::read(&self.path, &mut rows, self.choice(Format::H5md, extent)?)?;
                return Ok(Outline { format: Format::H5md, ..outline });
            }
            let mut lines = Lines::new(file);
            self.parse_lines(&mut lines, &mut rows, kinds, extent).map_err(|cause| lines.locate(cause))
        };
        let outline = self.deal(context, expected, |record| share.take(record), parse)?;
        self.tell(context, &outline.notes);
        context.comm.fail_together(READING, Frame::new(outline, share, kinds).map_err(|cause| self.locate(cause)))
    }

    pub fn tell(&self, context: &Context, notes: &[String]) {
        for note in notes.iter().filter(|_| context.rank() == 0) {
            eprintln!("note: {}: {note}", self.path.display());
        }
    }
}
