//! A `.pvd` file, which lists frames by their time. The frames lie in a folder beside it.

use super::dataset::Naming;
use super::{Dataset, OPERATION, escaped, opening, stem};
use crate::context::Context;
use crate::error::{Result, require};
use crate::io::disk::{Draft, SeriesFile, at, count_scratch_folders, on_root, remove_leftovers};
use crate::io::format::Format;
use crate::io::writer::OldFrames;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

const ENTRY_START: &str = "<DataSet timestep=\"";
const CLOSING: &str = "</Collection>\n</VTKFile>\n";

#[derive(Debug)]
pub(in crate::io) struct VtkSeries {
    path: PathBuf,
    next_number: usize,
    /// What the file is to start with. It replaces the old file only once the first frame has been written.
    first_text: String,
    /// Rank 0 has it from then on.
    file: Option<SeriesFile>,
    /// Whether another job was writing a frame when this one took the file over. It may yet publish that frame. Looking
    /// for it before every frame would be slow, since the folder grows.
    may_have_rival: bool,
}

fn time_of(entry: &str) -> Option<f64> {
    entry.strip_prefix(ENTRY_START)?.split('"').next()?.parse().ok()
}

/// The number in the name of an entry's file.
fn number_of(entry: &str) -> Option<u32> {
    let (_, name) = entry.rsplit_once("_frames/")?;
    name.split('.').next()?.parse().ok()
}

impl VtkSeries {
    /// A series whose first new frame is at `time`. No file changes yet.
    ///
    /// Collective.
    pub fn new(context: &Context, path: &Path, old_frames: OldFrames, time: f64) -> Result<Self> {
        let first_text = opening("Collection") + "<Collection>\n";
        let mut series = Self { path: path.into(), next_number: 0, first_text, file: None, may_have_rival: false };
        on_root(context, OPERATION, || match old_frames {
            OldFrames::Replace => Ok(()),
            OldFrames::KeepEarlier => series.keep_frames_before(time),
        })?;
        series.next_number = context.broadcast(0, &series.next_number)?;
        Ok(series)
    }

    /// Takes over the frames that the old file lists before a time.
    fn keep_frames_before(&mut self, time: f64) -> Result<()> {
        if !self.path.exists() {
            return Ok(());
        }
        let old = at(&self.path, fs::read_to_string(&self.path))?;
        require!(
            old.is_empty() || old.starts_with(&self.first_text),
            "{}: this series is another program's, so it cannot be continued",
            self.path.display()
        );
        for entry in old.split_inclusive('\n') {
            if entry.ends_with("/>\n") && time_of(entry).is_some_and(|found| found < time) {
                self.first_text += entry;
                // The numbers may have gaps, and no new frame may take that of one that is kept.
                self.next_number = self.next_number.max(number_of(entry).map_or(0, |number| number as usize + 1));
            }
        }
        Ok(())
    }

    /// Has `write` make a frame for the path that it gets, and then publishes and lists that.
    ///
    /// Collective.
    pub fn add(
        &mut self,
        context: &Context,
        time: f64,
        format: Format,
        write: impl FnOnce(&Path) -> Result<Dataset>,
    ) -> Result<()> {
        let frame_name = format!("{:06}.{}", self.next_number, format.extensions()[0]);
        let folder_name = format!("{}_frames", stem(&self.path)?);
        let escaped_folder = escaped(&folder_name)?;
        let folder = self.path.with_file_name(folder_name);

        on_root(context, OPERATION, || at(&folder, fs::create_dir_all(&folder)))?;
        let frame = write(&folder.join(frame_name))?;
        on_root(context, OPERATION, || self.start_or_check(&folder))?;
        let has_rival = context.comm.all_reduce(OPERATION, Ok(self.may_have_rival && frame.has_rival()))?;
        let name = frame.publish_new(if has_rival { Naming::Tagged } else { Naming::Plain })?;
        let entry = format!("{ENTRY_START}{time:?}\" file=\"{escaped_folder}/{name}\"/>\n");
        on_root(context, OPERATION, || self.list(&entry))?;
        self.next_number += 1;
        Ok(())
    }

    /// Makes sure that the file is this writer's, and does not list the frame that is about to be replaced.
    fn start_or_check(&mut self, folder: &Path) -> Result<()> {
        if let Some(file) = &self.file {
            return file.check_is_unchanged();
        }
        let draft = Draft::with_text(&self.path, &format!("{}{CLOSING}", self.first_text))?;
        self.file = Some(SeriesFile::replace(draft, CLOSING)?);
        remove_leftovers(&self.path, None);
        // One is that of this writer's first frame.
        self.may_have_rival = count_scratch_folders(folder) > 1;
        Ok(())
    }

    fn list(&mut self, entry: &str) -> Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        let mut frame = file.start_frame()?;
        at(&self.path, frame.file.write_all(format!("{entry}{CLOSING}").as_bytes()))?;
        frame.finish()
    }
}
