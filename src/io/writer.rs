//! From the properties of particles and grids to files that other programs read.

use super::Topology;
use super::disk::{Draft, Timing, Unfinished, finish};
use super::format::{Format, TextFormat};
use super::hdf5::{self, Hdf5Series};
use super::lines::quoted;
use super::text_file::TextFile;
use super::text_series::TextSeries;
use super::vtk::{Dataset, VtkSeries};
use super::writable::{ChosenProperties, ChosenProperty, TextRequest, Writable};
use crate::context::Context;
use crate::error::{Result, require};
use crate::kernel::aggregate::{Aggregate, Particle};
use crate::kernel::property::{Properties, Property};
use crate::math::{Real, VecN};
use crate::particles::Particles;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Weak;

pub(super) const OPERATION: &str = "the writing of a file";

/// Writes particles or a grid in the format that the file's extension names. docs/files.md describes each.
///
/// | extension | holds | [`write`](Self::write) | [`write_frame`](Self::write_frame) |
/// |---|---|---|---|
/// | `.pvtp` | particles, or the points of a sparse grid | yes | |
/// | `.pvti` | a dense grid | yes | |
/// | `.pvd` | a series of either | | yes |
/// | `.xyz`, `.extxyz` | particles | yes | yes |
/// | `.data` | particles | yes | |
/// | `.lammpstrj`, `.dump` | particles | yes | yes |
/// | `.h5md`, `.h5`, with the feature `hdf5` | particles | yes | yes |
/// | `.vtkhdf`, with the feature `hdf5` | particles or a grid | yes | yes |
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Particles, Vec3, Writer};
///
/// #[derive(Aggregate)]
/// struct Atom { #[position] x: Vec3, v: Vec3, f: Vec3 }
///
/// let mut atoms = Particles::<Atom>::new(&Config::new().local()?, Domain::periodic([0.0; 3], [1.0; 3]))?;
/// atoms.push(Atom::zero())?;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("last.xyz");
/// Writer::new(&path).only(Atom::V).column("velocity", Atom::V).write(&mut atoms)?;
///
/// let text = std::fs::read_to_string(&path)?;
/// assert!(text.contains(":velocity:R:3") && !text.contains(":f:R:3"));
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Writer<A> {
    pub(super) path: PathBuf,
    /// A bit for each property that `only` has picked.
    picked: Option<u64>,
    /// The name that the user has given a property, by the property's index.
    names: BTreeMap<usize, String>,
    old_frames: OldFrames,
    step: Option<u64>,
    /// The one of these that the path names is there from the first frame on.
    vtk_series: Option<VtkSeries>,
    text_series: Option<TextSeries>,
    hdf5_series: Option<Hdf5Series>,
    /// It is alive while a frame is being written in the background.
    pub(super) frame_under_way: Weak<()>,
    element: PhantomData<fn() -> A>,
}

/// What the first frame of a series does to those that its file has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum OldFrames {
    Replace,
    KeepEarlier,
}

/// One state of a container for an HDF5 file.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "hdf5"), allow(dead_code))]
pub(super) struct FrameRequest<'a> {
    pub properties: &'a ChosenProperties,
    pub format: Format,
    pub path: &'a Path,
    pub time: f64,
    pub step: Option<u64>,
}

/// The formats of a container: one of VTK's XML, and then the others.
fn formats<A, C: Writable<A>>(vtk: Format) -> Vec<Format> {
    let has_particles = C::POSITION.is_some();
    let text = C::TEXT_FORMATS.iter().copied().map(Format::Text);
    [vtk].into_iter().chain(text).chain(has_particles.then_some(Format::H5md)).chain([Format::VtkHdf]).collect()
}

/// The formats that hold one state of a container.
fn state_formats<A, C: Writable<A>>() -> Vec<Format> {
    formats::<A, C>(C::VTK_FORMAT)
}

/// The formats that hold many.
fn series_formats<A, C: Writable<A>>() -> Vec<Format> {
    let mut formats = formats::<A, C>(Format::VtkSeries);
    formats.retain(|&format| format != Format::Text(TextFormat::LammpsData));
    formats
}

/// Writes the pieces of an index, for the caller to publish.
///
/// Collective.
fn write_vtk<A>(
    container: &mut impl Writable<A>,
    properties: &ChosenProperties,
    index: &Path,
    timing: Timing,
) -> Result<Dataset> {
    let context = container.context().clone();
    container.with_piece(properties, |piece| Dataset::write(&context, index, piece, timing))
}

/// Collective.
fn replace_text<A, C: Writable<A>>(container: &mut C, request: TextRequest<'_>) -> Result<()> {
    let context = container.context().clone();
    let file = TextFile::replacing(&context, request.path, container.text(request)?, None)?;
    finish(&context, OPERATION, Box::new(file))
}

impl<A: Aggregate> Writer<A> {
    /// Makes a writer of all properties but those with a [`List`](crate::List) or [`HostOnly`](crate::HostOnly) in
    /// them. Every rank must name the same file, and be able to write to its folder.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            picked: None,
            names: BTreeMap::new(),
            old_frames: OldFrames::Replace,
            step: None,
            vtk_series: None,
            text_series: None,
            hdf5_series: None,
            frame_under_way: Weak::new(),
            element: PhantomData,
        }
    }

    /// Writes just these properties, beside the positions and the ids, as in the example of [`Writer`].
    pub fn only<P: Properties<A>>(self, _properties: P) -> Self {
        Self { picked: Some(P::MASK), ..self }
    }

    /// Gives a property another name in the file, as in the example of [`Writer`].
    pub fn column<const N: usize>(mut self, name: &str, _property: Property<A, N>) -> Self {
        self.names.insert(N, name.into());
        self
    }

    /// Has a series keep the frames that its file has from before the time of the first new one, as after a restart.
    /// [`write_frame`](Self::write_frame) has an example.
    pub fn resuming(self) -> Self {
        Self { old_frames: OldFrames::KeepEarlier, ..self }
    }

    /// Sets the step number of what is written from now on, for the formats that have one. Without it, a dump takes the time
    /// for the step, and H5MD counts its frames.
    ///
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec3, Writer};
    ///
    /// #[derive(Aggregate)]
    /// struct Atom { #[position] x: Vec3 }
    ///
    /// let mut atoms = Particles::<Atom>::new(&Config::new().local()?, Domain::periodic([0.0; 3], [1.0; 3]))?;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.lammpstrj");
    /// let mut series = Writer::new(&path);
    /// series.set_step(50);
    /// series.write_frame(0.25, &mut atoms)?;
    /// assert!(std::fs::read_to_string(&path)?.starts_with("ITEM: TIMESTEP\n50\n"));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn set_step(&mut self, step: u64) {
        self.step = Some(step);
    }

    /// A dump has no time, and orders its frames by the step.
    fn step_as_time(&self, format: TextFormat) -> Option<f64> {
        self.step.filter(|_| format == TextFormat::LammpsDump).map(|step| step as f64)
    }

    /// Finds out before a long run whether [`write`](Self::write) would work. The file stays as it is.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails as `write` would for a wrong name, a missing folder, or data that the format cannot hold.
    pub fn check<C: Writable<A>>(&self, container: &mut C) -> Result<()> {
        let context = container.context().clone();
        let (format, properties) = self.agree_on_output::<C>(&context, &state_formats::<A, C>())?;
        drop(Draft::on_root(&context, OPERATION, &self.path)?);
        // The other ranks wait until rank 0 has removed its draft.
        let Format::Text(format) = format else { return context.comm.all_reduce(OPERATION, Ok(())) };
        container.text(TextRequest { is_trial: true, ..TextRequest::new(&properties, format, &self.path) }).map(drop)
    }

    /// Replaces the file with the present state. If that fails, the old file stays.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails if the extension does not suit the container, the format cannot hold the data or a name, the file cannot
    /// be written, or the ranks differ in the file or the properties.
    pub fn write<C: Writable<A>>(&self, container: &mut C) -> Result<()> {
        let context = container.context().clone();
        let path = &self.path;
        let (format, properties) = self.agree_on_output::<C>(&context, &state_formats::<A, C>())?;
        match format {
            Format::Text(format) => {
                let time = self.step_as_time(format);
                replace_text(container, TextRequest { time, ..TextRequest::new(&properties, format, path) })
            }
            Format::H5md | Format::VtkHdf => {
                let request = FrameRequest { properties: &properties, format, path, time: 0.0, step: self.step };
                finish(&context, OPERATION, Hdf5Series::new(OldFrames::Replace).begin_frame(container, request)?)
            }
            _ => write_vtk(container, &properties, path, Timing::Now)?.replace_old(&context),
        }
    }

    /// Does a [`write`](Self::write) of a LAMMPS data file with molecules. [`Topology`] has an example.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `write`. It also fails if a tuple has a particle that does not exist, or a type below 1.
    pub fn write_with<R: Real, const D: usize>(
        &self,
        particles: &mut Particles<A>,
        topology: Topology<'_>,
    ) -> Result<()>
    where
        A: Particle<Position = VecN<R, D>>,
    {
        let context = particles.set.store.context.clone();
        let path = &self.path;
        let format = TextFormat::LammpsData;
        let (_, properties) = self.agree_on_output::<Particles<A>>(&context, &[Format::Text(format)])?;
        let tuples = topology.to_file(&mut particles.set, OPERATION).map_err(|cause| cause.at(path.display()))?;
        replace_text(particles, TextRequest { tuples: Some(&tuples), ..TextRequest::new(&properties, format, path) })
    }

    /// Adds the present state to a series. The first frame replaces the file, unless the writer is
    /// [`resuming`](Self::resuming). [`Background`](crate::Background) does the same without waiting for the disk.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails as [`write`](Self::write) does, and the series then keeps the frames before. It also fails if the time is
    /// not finite, another job is writing the series or has changed it, or the file to resume is not such a series.
    ///
    /// # Examples
    /// ```
    /// use corpuscle::{Aggregate, Config, Domain, Particles, Vec3, Writer};
    ///
    /// #[derive(Aggregate)]
    /// struct Atom { #[position] x: Vec3 }
    ///
    /// let mut atoms = Particles::<Atom>::new(&Config::new().local()?, Domain::periodic([0.0; 3], [1.0; 3]))?;
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.pvd");
    /// let mut series = Writer::new(&path);
    /// for time in [0.0, 1.0, 2.0] {
    ///     series.write_frame(time, &mut atoms)?;
    /// }
    ///
    /// // A restart from the time 1 keeps the frame at 0.
    /// Writer::new(&path).resuming().write_frame(1.0, &mut atoms)?;
    /// assert_eq!(std::fs::read_to_string(&path)?.matches("<DataSet").count(), 2);
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    pub fn write_frame<C: Writable<A>>(&mut self, time: f64, container: &mut C) -> Result<()> {
        let frame = self.begin_frame(time, container, Timing::Now)?;
        finish(container.context(), OPERATION, frame)
    }

    fn check_can_add_frame(&self, time: f64) -> Result<()> {
        let path = self.path.display();
        require!(time.is_finite(), "{path}: the time of a frame is {time}");
        let is_idle = self.frame_under_way.strong_count() == 0;
        require!(is_idle, "{path}: a frame is still being written in the background: call `Background::wait` first");
        Ok(())
    }

    /// Collective.
    pub(super) fn begin_frame<C: Writable<A>>(
        &mut self,
        time: f64,
        container: &mut C,
        timing: Timing,
    ) -> Result<Box<dyn Unfinished>> {
        let context = container.context().clone();
        let (format, properties) = self.agree_on_output::<C>(&context, &series_formats::<A, C>())?;
        context.comm.all_reduce(OPERATION, self.check_can_add_frame(time))?;
        let path = &self.path;
        if let Format::Text(format) = format {
            let time = self.step_as_time(format).unwrap_or(time);
            let is_later_frame = self.text_series.is_some();
            let request =
                TextRequest { time: Some(time), is_later_frame, ..TextRequest::new(&properties, format, path) };
            let text = container.text(request)?;
            let series = self.text_series.get_or_insert_with(|| TextSeries::new(format, self.old_frames));
            return Ok(Box::new(series.begin_frame(&context, path, time, text)?));
        }
        if format != Format::VtkSeries {
            let request = FrameRequest { properties: &properties, format, path, time, step: self.step };
            return self
                .hdf5_series
                .get_or_insert_with(|| Hdf5Series::new(self.old_frames))
                .begin_frame(container, request);
        }
        let series = match &mut self.vtk_series {
            Some(series) => series,
            None => self.vtk_series.insert(VtkSeries::new(&context, path, self.old_frames, time)?),
        };
        series.begin_frame(&context, time, C::VTK_FORMAT, |index| write_vtk(container, &properties, index, timing))
    }

    /// The format and the properties to write, once it is clear that all ranks write the same.
    ///
    /// Collective.
    fn agree_on_output<C: Writable<A>>(
        &self,
        context: &Context,
        allowed: &[Format],
    ) -> Result<(Format, ChosenProperties)> {
        let own = Format::of_output(&self.path, allowed).and_then(|format| Ok((format, self.properties::<C>()?)));
        let (format, properties) = context.comm.fail_together(OPERATION, own)?;
        if matches!(format, Format::H5md | Format::VtkHdf) {
            hdf5::check_is_built(&self.path)?;
        }
        let mut operation = format!("the writing of {}", self.path.file_name().unwrap_or_default().display());
        for ChosenProperty { index, name } in &properties.0 {
            let info = &A::PROPERTIES[*index];
            operation += &format!(", `{}: {}` as `{name}`", info.name, (info.signature)());
        }
        // An agreement fails if the ranks are at different operations.
        context.comm.all_reduce(&operation, Ok(()))?;
        Ok((format, properties))
    }

    fn properties<C: Writable<A>>(&self) -> Result<ChosenProperties> {
        let path = self.path.display();
        let has_ids = C::VTK_FORMAT == Format::VtkPoints;
        let mut chosen = Vec::<ChosenProperty>::new();
        for (index, info) in A::PROPERTIES.iter().enumerate() {
            let is_flat = (info.values)().is_none();
            let is_wanted = self.picked.map_or(is_flat, |picked| picked >> index & 1 != 0);
            if !is_wanted || C::POSITION == Some(index) {
                continue;
            }
            let name = self.names.get(&index).map_or(info.name, String::as_str);
            require!(is_flat, "{path}: only a checkpoint can hold `{name}`, which has a `List` or `HostOnly` in it");
            let is_taken = has_ids && name == "id" || chosen.iter().any(|other| other.name == name);
            require!(
                !name.is_empty() && !is_taken,
                "{path}: the name {} is empty or taken: `column` gives another",
                quoted(name)
            );
            chosen.push(ChosenProperty { index, name: name.into() });
        }
        Ok(ChosenProperties(chosen))
    }
}
