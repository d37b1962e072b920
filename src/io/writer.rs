//! From the properties of particles and grids to files that other programs read.

use super::disk::{Draft, SeriesFile, on_root};
use super::lines::quoted;
use super::ordered::Destination;
use super::source::extension;
use super::vtk::Series;
use super::writable::{Choice, Text, Writable};
use super::xyz;
use crate::error::require;
use crate::{Aggregate, Context, Properties, Property, Result};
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
    xyz_series: Option<XyzSeries>,
    of: PhantomData<fn() -> A>,
}

/// An XYZ file that has been started.
#[derive(Debug)]
struct XyzSeries {
    /// Only rank 0 has it.
    file: Option<SeriesFile>,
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
            xyz_series: None,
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

    /// The properties to write, once it is clear that all ranks write the same.
    ///
    /// Collective.
    fn agreed_choice<C: Writable<A>>(&self, context: &Context, formats: &[&str]) -> Result<Choice> {
        let choice = context.comm.share_fate(OPERATION, self.choice::<C>(formats))?;
        let mut operation = format!("the writing of {}", self.path.file_name().unwrap_or_default().display());
        for (property, name) in &choice.0 {
            let info = &A::PROPERTIES[*property];
            operation += &format!(", `{}: {}` as `{name}`", info.name, (info.signature)());
        }
        // An agreement fails if the ranks are at different operations.
        context.comm.agree(&operation, Ok(()))?;
        Ok(choice)
    }

    fn text<'a>(&'a self, time: Option<f64>, destination: Option<Destination<'a>>) -> Text<'a> {
        Text { name: &self.path, is_data: extension(&self.path) == "data", time, destination }
    }

    /// Collective: fails as [`write`](Self::write) would for a wrong name, a missing folder or what the format cannot hold,
    /// before a long run.
    pub fn check<C: Writable<A>>(&self, container: &mut C) -> Result<()> {
        let context = container.context().clone();
        let choice = self.agreed_choice::<C>(&context, C::FORMATS)?;
        drop(Draft::on_root(&context, OPERATION, &self.path)?);
        if extension(&self.path) == C::FORMATS[0] {
            return context.comm.agree(OPERATION, Ok(()));
        }
        container.write_text(&choice, self.text(None, None))
    }

    /// Collective: replaces the file with the present state. If that fails, the old file stays.
    pub fn write<C: Writable<A>>(&self, container: &mut C) -> Result<()> {
        let context = container.context().clone();
        let choice = self.agreed_choice::<C>(&context, C::FORMATS)?;
        if extension(&self.path) == C::FORMATS[0] {
            return container.write_vtk(&choice, &self.path)?.replace_old();
        }
        let draft = Draft::on_root(&context, OPERATION, &self.path)?;
        let destination = Destination { file: draft.as_ref().map(|draft| &draft.file), path: &self.path };
        container.write_text(&choice, self.text(None, Some(destination)))?;
        on_root(&context, OPERATION, || draft.map_or(Ok(()), Draft::publish))
    }

    /// Collective: adds the present state to a series. The first frame replaces the file.
    pub fn write_frame<C: Writable<A>>(&mut self, time: f64, container: &mut C) -> Result<()> {
        let formats = if C::FORMATS.contains(&"xyz") { &["pvd", "xyz", "extxyz"][..] } else { &["pvd"] };
        let context = container.context().clone();
        let choice = self.agreed_choice::<C>(&context, formats)?;
        let path = &self.path;
        let check_time = || {
            require!(time.is_finite(), "{}: the time of a frame is {time}", path.display());
            Ok(())
        };
        context.comm.agree(OPERATION, check_time())?;
        if extension(path) == "pvd" {
            let series =
                match &mut self.series {
                    Some(series) => series,
                    None => {
                        let mut series = Series::new(path);
                        on_root(&context, OPERATION, || {
                            if self.resumes { series.keep_frames_before(time) } else { Ok(()) }
                        })?;
                        self.series.insert(series)
                    }
                };
            return series.add(&context, time, C::FORMATS[0], |frame| container.write_vtk(&choice, frame));
        }
        if self.xyz_series.is_none() {
            let draft = Draft::on_root(&context, OPERATION, path)?;
            let goes_on = context.comm.agree(OPERATION, Ok(context.rank() == 0 && self.resumes && path.exists()))?;
            if !goes_on {
                let destination = Destination { file: draft.as_ref().map(|draft| &draft.file), path };
                container.write_text(&choice, self.text(Some(time), Some(destination)))?;
                let replace = || draft.map(|draft| SeriesFile::replace(draft, "")).transpose();
                self.xyz_series = Some(XyzSeries { file: on_root(&context, OPERATION, replace)? });
                return Ok(());
            }
            // Nothing is cut off for a frame that the format cannot hold.
            container.write_text(&choice, self.text(Some(time), None))?;
            let resume = || SeriesFile::resume(path, |file| xyz::end_of_frames_before(BufReader::new(file), time));
            self.xyz_series = Some(XyzSeries { file: on_root(&context, OPERATION, || resume().map(Some))? });
        }
        let file = self.xyz_series.as_mut().and_then(|series| series.file.as_mut());
        let frame = on_root(&context, OPERATION, || file.map(SeriesFile::start_frame).transpose())?;
        let destination = Some(Destination { file: frame.as_ref().map(|frame| &frame.file), path });
        container.write_text(&choice, Text { name: path, is_data: false, time: Some(time), destination })?;
        on_root(&context, OPERATION, || frame.map_or(Ok(()), |frame| frame.finish()))
    }
}
