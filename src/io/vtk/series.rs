//! A `.pvd` file, which lists frames by their time. The frames lie in a folder beside it, each an index and a folder of pieces.

use super::{Dataset, OPERATION, escaped, opening, stem};
use crate::context::Context;
use crate::error::{Result, lock, require};
use crate::io::disk::{Draft, SeriesFile, Unfinished, at, count_scratch_folders, on_root, remove_leftovers};
use crate::io::format::Format;
use crate::io::writer::OldFrames;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

const ENTRY_START: &str = "<DataSet timestep=\"";
const CLOSING: &str = "</Collection>\n</VTKFile>\n";

#[derive(Debug)]
pub(in crate::io) struct VtkSeries {
    next_number: usize,
    /// A frame that is being written shares it.
    collection: Arc<Mutex<Collection>>,
}

/// The `.pvd` file, as rank 0 writes it.
#[derive(Debug)]
struct Collection {
    path: PathBuf,
    folder_name: String,
    /// What the file is to start with. It replaces the old file only once the first frame has been written.
    first_text: String,
    /// It is there from then on.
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
        let mut collection = Collection {
            path: path.into(),
            folder_name: format!("{}_frames", stem(path)?),
            first_text: opening("Collection") + "<Collection>\n",
            file: None,
            may_have_rival: false,
        };
        escaped(&collection.folder_name)?;
        let next_number = on_root(context, OPERATION, || match old_frames {
            OldFrames::Replace => Ok(0),
            OldFrames::KeepEarlier => collection.keep_frames_before(time),
        })?;
        Ok(Self { next_number: context.broadcast(0, &next_number)?, collection: Arc::new(Mutex::new(collection)) })
    }

    /// Has `write` make a frame for the index that it gets.
    ///
    /// Collective.
    pub fn begin_frame(
        &mut self,
        context: &Context,
        time: f64,
        format: Format,
        write: impl FnOnce(&Path) -> Result<Dataset>,
    ) -> Result<Box<dyn Unfinished>> {
        let folder = lock(&self.collection).folder();
        on_root(context, OPERATION, || at(&folder, fs::create_dir_all(&folder)))?;
        let dataset = write(&folder.join(format!("{:06}.{}", self.next_number, format.extensions()[0])))?;
        self.next_number += 1;
        Ok(Box::new(NewFrame { dataset, time, collection: self.collection.clone() }))
    }
}

struct NewFrame {
    dataset: Dataset,
    time: f64,
    collection: Arc<Mutex<Collection>>,
}

impl Unfinished for NewFrame {
    fn write_own(&mut self) -> Result<()> {
        self.dataset.write_rest()
    }

    fn publish(self: Box<Self>) -> Result<()> {
        self.dataset.check_arrivals()?;
        let mut collection = lock(&self.collection);
        collection.start_or_check()?;
        let name = self.dataset.publish_as_frame(collection.may_have_rival && self.dataset.has_rival())?;
        collection.list(self.time, &name)
    }
}

impl Collection {
    fn folder(&self) -> PathBuf {
        self.path.with_file_name(&self.folder_name)
    }

    /// Takes over the frames that the old file lists before a time, and returns the number of the next.
    fn keep_frames_before(&mut self, time: f64) -> Result<usize> {
        let mut next_number = 0;
        if !self.path.exists() {
            return Ok(next_number);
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
                next_number = next_number.max(number_of(entry).map_or(0, |number| number as usize + 1));
            }
        }
        Ok(next_number)
    }

    /// Makes sure that the file is this writer's, and does not list the frame that is about to be replaced.
    fn start_or_check(&mut self) -> Result<()> {
        if let Some(file) = &self.file {
            return file.check_is_unchanged();
        }
        let draft = Draft::with_text(&self.path, &format!("{}{CLOSING}", self.first_text))?;
        self.file = Some(SeriesFile::replace(draft, CLOSING)?);
        remove_leftovers(&self.path, None);
        // One is that of this writer's first frame.
        self.may_have_rival = count_scratch_folders(&self.folder()) > 1;
        Ok(())
    }

    fn list(&self, time: f64, name: &str) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let entry = format!("{ENTRY_START}{time:?}\" file=\"{}/{name}\"/>\n", escaped(&self.folder_name)?);
        let mut frame = file.start_frame()?;
        at(&self.path, frame.file.write_all(format!("{entry}{CLOSING}").as_bytes()))?;
        frame.finish()
    }
}
