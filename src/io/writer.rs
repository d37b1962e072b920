//! From the properties of particles and grids to files that other programs read.

use super::disk::{Draft, at, on_root};
use super::lines::quoted;
use super::source::extension;
use super::vtk::Series;
use super::writable::{Choice, Text, Writable};
use super::xyz;
use crate::error::require;
use crate::{Aggregate, Properties, Property, Result};
use std::fs::OpenOptions;
use std::io::BufReader;
use std::marker::PhantomData;
use std::path::PathBuf;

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
///
/// ```
/// use corpuscle::{Aggregate, Config, Domain, Particles, Vec3, Writer};
///
/// #[derive(Aggregate)]
/// struct Atom { #[position] x: Vec3, v: Vec3, f: Vec3 }
///
/// let mut atoms = Particles::<Atom>::new(&Config::new().local()?, Domain::periodic([0.0; 3], [1.0; 3]))?;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.pvd");
/// let mut series = Writer::new(path).only(Atom::V).column("velocity", Atom::V);
/// for step in 0..3 {
///     series.write_frame(0.1 * f64::from(step), &mut atoms)?;
/// }
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Writer<A> {
    path: PathBuf,
    chosen: Option<u64>,
    names: Vec<(usize, String)>,
    resumes: bool,
    series: Option<Series>,
    /// The bytes of the frames of an XYZ file, once it is started.
    text_end: Option<u64>,
    of: PhantomData<fn() -> A>,
}

impl<A: Aggregate> Writer<A> {
    /// A writer of all properties but those with a [`List`](crate::List) or [`HostOnly`](crate::HostOnly) in them. Every
    /// rank must be able to write to the file's folder.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            chosen: None,
            names: Vec::new(),
            resumes: false,
            series: None,
            text_end: None,
            of: PhantomData,
        }
    }

    /// Writes just these properties, beside the positions and the ids.
    pub fn only<P: Properties<A>>(self, _properties: P) -> Self {
        Self { chosen: Some(P::MASK), ..self }
    }

    /// Gives a property another name in the file.
    pub fn column<const N: usize>(mut self, name: &str, _property: Property<A, N>) -> Self {
        self.names.push((N, name.into()));
        self
    }

    /// Has a series keep the frames that its file has from before the first new one, as after a restart.
    pub fn resuming(self) -> Self {
        Self { resumes: true, ..self }
    }

    fn choice<C: Writable<A>>(&self, formats: &[&str]) -> Result<Choice> {
        let (mut choice, path) = (Vec::<(usize, String)>::new(), self.path.display());
        require!(
            formats.contains(&extension(&self.path).as_str()),
            "{path}: the name must end in .{}",
            formats.join(" or .")
        );
        for (property, info) in A::PROPERTIES.iter().enumerate().filter(|(property, _)| C::POSITION != Some(*property))
        {
            let (renamed, is_flat) =
                (self.names.iter().rfind(|(named, _)| *named == property), (info.values)().is_none());
            if self.chosen.map_or(is_flat, |chosen| chosen >> property & 1 != 0) {
                let name = renamed.map_or(info.name, |(_, name)| name);
                require!(
                    is_flat,
                    "{path}: only a checkpoint can hold `{name}`, which has a `List` or `HostOnly` in it"
                );
                let is_taken = name == "id" && C::FORMATS[0] == "pvtp" || choice.iter().any(|(_, other)| other == name);
                require!(
                    !name.is_empty() && !is_taken,
                    "{path}: the name {} is empty or taken: `column` gives another",
                    quoted(name)
                );
                choice.push((property, name.into()));
            }
        }
        Ok(Choice(choice))
    }

    /// Collective: fails as [`write`](Self::write) would for a wrong name, a missing folder or what the format cannot hold,
    /// before a long run.
    pub fn check<C: Writable<A>>(&self, container: &mut C) -> Result<()> {
        let (choice, extension) = (self.choice::<C>(C::FORMATS)?, extension(&self.path));
        on_root(container.context(), OPERATION, || Draft::create(&self.path).map(drop))?;
        let text = Text { name: &self.path, is_data: extension == "data", time: None, place: None };
        if extension == C::FORMATS[0] { Ok(()) } else { container.write_text(&choice, text).map(drop) }
    }

    /// Collective: replaces the file with the present state. If that fails, the old file stays.
    pub fn write<C: Writable<A>>(&self, container: &mut C) -> Result<()> {
        let (choice, context, extension) =
            (self.choice::<C>(C::FORMATS)?, container.context().clone(), extension(&self.path));
        if extension == C::FORMATS[0] {
            return container.write_vtk(&choice, &self.path);
        }
        let draft = on_root(&context, OPERATION, || Draft::create(&self.path).map(Some))?;
        let place = Draft::place_of(&self.path);
        container.write_text(
            &choice,
            Text { name: &self.path, is_data: extension == "data", time: None, place: Some((&place, 0)) },
        )?;
        on_root(&context, OPERATION, || draft.map_or(Ok(()), Draft::publish))
    }

    /// Collective: adds the present state to a series. The first frame replaces the file.
    pub fn write_frame<C: Writable<A>>(&mut self, time: f64, container: &mut C) -> Result<()> {
        let formats = if C::FORMATS.contains(&"xyz") { &["pvd", "xyz", "extxyz"][..] } else { &["pvd"] };
        let (choice, context, path) = (self.choice::<C>(formats)?, container.context().clone(), &self.path);
        require!(time.is_finite(), "{}: the time of a frame is {time}", path.display());
        if extension(path) == "pvd" {
            let series =
                self.series.take().map_or_else(|| Series::start(&context, path, self.resumes.then_some(time)), Ok)?;
            return self
                .series
                .insert(series)
                .add(&context, path, (time, C::FORMATS[0]), |frame| container.write_vtk(&choice, frame));
        }
        let start = on_root(&context, OPERATION, || {
            let file = at(path, OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path))?;
            let kept =
                || xyz::end_of_frames_before(BufReader::new(&file), time).map_err(|cause| cause.at(path.display()));
            let end = self.text_end.map_or_else(|| if self.resumes { kept() } else { Ok(0) }, Ok)?;
            at(path, file.set_len(end)).map(|()| end)
        })?;
        let start = context.comm.agree(OPERATION, Ok(start))?;
        let text = Text { name: path, is_data: false, time: Some(time), place: Some((path, start)) };
        container.write_text(&choice, text).map(|end| self.text_end = Some(end))
    }
}
