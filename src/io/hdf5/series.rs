//! An HDF5 file that grows by a frame at a time.

use super::array::{Array, Progress, Room};
use super::{OrOurs, attributes, h5md, open, vtkhdf};
use crate::context::Context;
use crate::error::{Result, require};
use crate::io::disk::{Draft, Excerpt, SeriesFile, Unfinished, at, on_root, sync_and_close};
use crate::io::format::Format;
use crate::io::pages::Pages;
use crate::io::text_file::SharedSeries;
use crate::io::writable::Writable;
use crate::io::writer::{FrameRequest, OPERATION, OldFrames};
use hdf5_metno::{File, OpenMode};
use std::fs::OpenOptions;
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// An attribute of the file that lists its arrays, and so marks it as ours.
const ARRAYS: &str = "corpuscle_arrays";

/// Adds the attributes and links of a new file.
type Describe = Box<dyn Fn(&File) -> Result<()> + Send>;

/// What a format makes of one state.
pub(super) struct FrameArrays {
    pub arrays: Vec<Array>,
    /// How many it adds to the arrays that grow by points.
    pub points: usize,
    /// The datasets that have the time of each frame, and its number of points if that counts.
    pub times: &'static str,
    pub point_counts: Option<&'static str>,
    /// A group whose attribute `NSteps` repeats the number of frames.
    pub counter: Option<&'static str>,
    pub describe: Describe,
}

impl FrameArrays {
    fn added(&self) -> Progress {
        Progress { frames: 1, points: self.points }
    }

    fn paths(&self) -> Vec<String> {
        self.arrays.iter().map(|array| array.path.clone()).collect()
    }

    fn create(&self, file: &File) -> Result<()> {
        self.arrays.iter().try_for_each(|array| array.create(file, self.added()))?;
        attributes::set_names(file, ARRAYS, &self.paths())?;
        (self.describe)(file)
    }

    fn check_fits(&self, file: &File) -> Result<()> {
        let stored = attributes::texts(file, ARRAYS)?;
        require!(!stored.is_empty(), "this series is another program's, so it cannot be continued");
        require!(stored == self.paths(), "its earlier frames have other properties, so it cannot be continued");
        self.arrays.iter().try_for_each(|array| array.dataset(file).map(drop))
    }

    /// What the first so many frames of the file have.
    fn progress(&self, file: &File, frames: usize) -> Result<Progress> {
        let counts = self.point_counts.map(|path| file.dataset(path)?.read_raw::<usize>()).transpose().ours()?;
        Ok(Progress { frames, points: counts.iter().flatten().take(frames).sum() })
    }

    /// The whole frames before a time. A job may have been killed while the library recorded the last one.
    fn kept_before(&self, file: &File, time: f64) -> Result<Progress> {
        let times = file.dataset(self.times).and_then(|times| times.read_raw::<f64>()).ours()?;
        let all = self.progress(file, times.len())?;
        let all_but_last = self.progress(file, times.len().saturating_sub(1))?;
        let is_whole = self.arrays.iter().all(|array| array.ends_with(file, all_but_last, all));
        let whole = if is_whole { all } else { all_but_last };
        self.progress(file, times[..whole.frames].iter().take_while(|&&earlier| earlier < time).count())
    }

    fn set_counter(&self, file: &File, frames: usize) -> Result<()> {
        let Some(group) = self.counter else { return Ok(()) };
        attributes::set_number(&*file.group(group).ours()?, "NSteps", frames as i64)
    }

    fn cut_to(&self, file: &File, progress: Progress) -> Result<()> {
        self.set_counter(file, progress.frames)?;
        self.arrays.iter().try_for_each(|array| array.cut_to(file, progress))
    }
}

/// The library records last how much of the file is in use. After a kill just before that, it would hand out space that a frame
/// has. This does what `h5clear --increment` does, for version 0 of the superblock, which our files have.
fn claim_whole_file(path: &Path) -> io::Result<()> {
    const VERSION_AT: u64 = 8;
    const END_OF_FILE_AT: u64 = 40;
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    let mut version = [0];
    file.read_exact_at(&mut version, VERSION_AT)?;
    if version == [0] { file.write_all_at(&file.metadata()?.len().to_le_bytes(), END_OF_FILE_AT) } else { Ok(()) }
}

/// Rank 0's hold on the file while a frame is written. Dropping it takes the frame out again.
struct OpenFile {
    library: Option<File>,
    before: Progress,
    /// It is there for the first frame of a new file.
    draft: Option<Draft>,
    series: SharedSeries,
}

struct NewFrame {
    path: PathBuf,
    frame: FrameArrays,
    own: Vec<Excerpt>,
    /// What this rank writes its bytes to, if it has any.
    raw: Option<std::fs::File>,
    open: Option<OpenFile>,
}

#[derive(Debug)]
pub(in crate::io) struct Hdf5Series {
    old_frames: OldFrames,
    file: SharedSeries,
}

impl Hdf5Series {
    /// No file changes before the first frame.
    pub fn new(old_frames: OldFrames) -> Self {
        Self { old_frames, file: SharedSeries::default() }
    }

    /// Cuts off the frames that the old file has from this time on.
    fn resume(&self, path: &Path, frame: &FrameArrays, time: f64) -> Result<()> {
        let series = SeriesFile::resume(path, |file| Ok(file.metadata()?.len()))?;
        let cut = || {
            // A file that cannot be continued is not even opened for writing.
            frame.check_fits(&open(path, OpenMode::Read)?)?;
            claim_whole_file(path)?;
            let file = open(path, OpenMode::ReadWrite)?;
            let kept = frame.kept_before(&file, time)?;
            frame.cut_to(&file, kept)?;
            file.close().ours()
        };
        cut().map_err(|cause| cause.at(path.display()))?;
        series.accept_changes()?;
        _ = self.file.set(series);
        Ok(())
    }

    /// Collective.
    pub fn begin_frame<A, C: Writable<A>>(
        &self,
        container: &mut C,
        request: FrameRequest<'_>,
    ) -> Result<Box<dyn Unfinished>> {
        let FrameRequest { properties, format, path, time, step } = request;
        let context = container.context().clone();
        let frame = match format {
            Format::H5md => container.with_snapshot(properties, |snapshot| h5md::frame(snapshot, time, step)),
            _ => container.with_piece(properties, |piece| vtkhdf::frame(&context, piece, time)),
        };
        let frame = frame.map_err(|cause| cause.at(path.display()))?;
        let resumes = self.file.get().is_none() && self.old_frames == OldFrames::KeepEarlier;
        on_root(
            &context,
            OPERATION,
            || if resumes && path.is_file() { self.resume(path, &frame, time) } else { Ok(()) },
        )?;

        let is_started = context.comm.all_reduce(OPERATION, Ok(self.file.get().is_some()))?;
        let (draft, place) = if is_started { (None, path.into()) } else { Draft::on_root(&context, OPERATION, path)? };
        let mut new = NewFrame { path: path.into(), frame, own: Vec::new(), raw: None, open: None };
        let plan = on_root(&context, OPERATION, || {
            self.file.get().map_or(Ok(()), SeriesFile::check_is_unchanged)?;
            new.make_room(&place, draft, self.file.clone()).map_err(|cause| cause.at(path.display()))
        })?;
        new.share_out(&context, &place, plan)?;
        // The others have opened the file by its name, which must still have been this job's.
        on_root(&context, OPERATION, || self.file.get().map_or(Ok(()), SeriesFile::check_is_same_file))?;
        Ok(Box::new(new))
    }
}

/// What the file has before the frame, and the rooms of each array.
type Plan = (Progress, Vec<Vec<Room>>);

impl NewFrame {
    /// Rank 0's work before any rank can write.
    fn make_room(&mut self, place: &Path, draft: Option<Draft>, series: SharedSeries) -> Result<Plan> {
        let frame = &self.frame;
        let file = open(place, if draft.is_some() { OpenMode::Create } else { OpenMode::ReadWrite })?;
        if draft.is_some() {
            frame.create(&file)?;
        }
        frame.check_fits(&file)?;
        let before = frame.progress(&file, file.dataset(frame.times).ours()?.size())?;
        let after = Progress { frames: before.frames + 1, points: before.points + frame.points };
        self.open = Some(OpenFile { library: Some(file.clone()), before, draft, series });
        frame.set_counter(&file, after.frames)?;
        let rooms = frame.arrays.iter().map(|array| array.make_room(&file, before, after)).collect::<Result<_>>()?;
        // `claim_whole_file` relies on this length.
        self.raw.insert(OpenOptions::new().write(true).open(place)?).set_len(file.size())?;
        Ok((before, rooms))
    }

    /// Collective.
    fn share_out(&mut self, context: &Context, place: &Path, plan: Plan) -> Result<()> {
        let (before, rooms) = context.broadcast(0, &plan)?;
        let mut pages = Pages::default();
        for (array, rooms) in self.frame.arrays.iter_mut().zip(rooms) {
            array.share_out(&rooms, before, context.rank(), context.ranks(), &mut pages);
        }
        let (own, opened) = pages.deliver(context, &self.path, place)?;
        self.own = own;
        self.raw = self.raw.take().or(opened);
        Ok(())
    }
}

impl OpenFile {
    /// Has the library write its records.
    fn close(&mut self) -> Result<()> {
        hdf5_metno::silence_errors(true);
        self.library.take().map_or(Ok(()), |file| file.flush().and_then(|()| file.close()).ours())
    }
}

impl Unfinished for NewFrame {
    fn write_own(&mut self) -> Result<()> {
        let Some(file) = self.raw.take() else { return Ok(()) };
        at(&self.path, Excerpt::write_all(&mut self.own, &file))?;
        at(&self.path, sync_and_close(file))
    }

    fn publish(mut self: Box<Self>) -> Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        open.close().map_err(|cause| cause.at(self.path.display()))?;
        let Some(mut draft) = open.draft else { return open.series.get().map_or(Ok(()), SeriesFile::accept_changes) };
        // Publishing takes the position for the length.
        at(&self.path, draft.file.seek(SeekFrom::End(0)))?;
        SeriesFile::replace(draft, "").map(|file| _ = open.series.set(file))
    }
}

impl Drop for NewFrame {
    fn drop(&mut self) {
        let Some(open) = &mut self.open else { return };
        // The caller has the first error to report.
        _ = open.library.as_ref().map(|file| self.frame.cut_to(file, open.before));
        _ = open.close();
        _ = open.series.get().map(SeriesFile::accept_changes);
    }
}
