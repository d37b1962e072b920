//! From the properties of particles and grids to files that other programs read.

use super::disk::{Draft, at, on_root};
use super::lines::quoted;
use super::snapshot::{Quantity, Snapshot};
use super::source::extension;
use super::vtk::{self, Series};
use super::{lammps, ordered, xyz};
use crate::backend::Side;
use crate::error::require;
use crate::storage::{Mask, Table};
use crate::{Aggregate, Context, Grid, Particle, Particles, Properties, Property, Real, Result, VecN};
use std::fs::OpenOptions;
use std::io::BufReader;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

const OPERATION: &str = "the writing of a file";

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

/// The properties to write, each with its name in the file.
pub struct Choice(Vec<(usize, String)>);

impl Choice {
    pub(crate) fn mask(&self) -> Mask {
        self.0.iter().fold(0, |mask, (property, _)| mask | 1 << property)
    }

    /// The table must be current on the host.
    pub(super) fn quantities<'a>(&self, table: &'a Table) -> Vec<Quantity<'a>> {
        self.0.iter().flat_map(|(property, name)| Quantity::all_in(name, &table.columns[*property])).collect()
    }
}

/// What a [`Writer`] of `A` takes: [`Particles`], a [`Grid`] or a [`SparseGrid`](crate::SparseGrid).
pub trait Writable<A>: Output<A> {}

pub trait Output<A> {
    /// The extensions that can hold one, VTK's first.
    const FORMATS: &[&str];
    const POSITION: Option<usize> = None;

    fn context(&self) -> &Context;

    /// Collective.
    fn write_vtk(&mut self, choice: &Choice, path: &Path) -> Result<()>;

    /// Collective: writes text into a file from an offset on, and returns where it ends.
    fn write_text(&mut self, _: &Choice, _is_data: bool, _time: Option<f64>, _: &Path, offset: u64) -> Result<u64> {
        Ok(offset)
    }
}

impl<A: Aggregate> Writer<A> {
    /// A writer of all properties but those with a [`List`](crate::List) or [`HostOnly`](crate::HostOnly) in them. Every
    /// rank must be able to write to the file's folder.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), chosen: None, names: Vec::new(), resumes: false, series: None, text_end: None, of: PhantomData }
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

    /// Whether a series keeps the frames that its file has from before the first new one, as after a restart.
    pub fn resuming(self, resumes: bool) -> Self {
        Self { resumes, ..self }
    }

    fn choice<C: Writable<A>>(&self, formats: &[&str]) -> Result<Choice> {
        let (mut choice, path) = (Vec::<(usize, String)>::new(), self.path.display());
        require!(formats.contains(&extension(&self.path).as_str()), "{path}: the name must end in .{}", formats.join(" or ."));
        for (property, info) in A::PROPERTIES.iter().enumerate().filter(|(property, _)| C::POSITION != Some(*property)) {
            let (renamed, is_flat) = (self.names.iter().rfind(|(named, _)| *named == property), (info.values)().is_none());
            if self.chosen.map_or(is_flat, |chosen| chosen >> property & 1 != 0) {
                let name = renamed.map_or(info.name, |(_, name)| name);
                require!(is_flat, "{path}: only a checkpoint can hold `{name}`, which has a `List` or `HostOnly` in it");
                let is_taken = name == "id" && C::FORMATS[0] == "pvtp" || choice.iter().any(|(_, other)| other == name);
                require!(!name.is_empty() && !is_taken, "{path}: the name {} is empty or taken: `column` gives another", quoted(name));
                choice.push((property, name.into()));
            }
        }
        Ok(Choice(choice))
    }

    /// Collective: fails as [`write`](Self::write) would for a wrong name or a missing folder, before a long run.
    pub fn check<C: Writable<A>>(&self, container: &C) -> Result<()> {
        self.choice::<C>(C::FORMATS)?;
        require!(!self.path.is_dir(), "{}: this is a folder", self.path.display());
        on_root(container.context(), OPERATION, || Draft::create(&self.path).map(drop))
    }

    /// Collective: replaces the file with the present state. If that fails, the old file stays.
    pub fn write<C: Writable<A>>(&self, container: &mut C) -> Result<()> {
        let (choice, context, extension) = (self.choice::<C>(C::FORMATS)?, container.context().clone(), extension(&self.path));
        if extension == C::FORMATS[0] {
            return container.write_vtk(&choice, &self.path);
        }
        let draft = on_root(&context, OPERATION, || Draft::create(&self.path).map(Some))?;
        container.write_text(&choice, extension == "data", None, &Draft::place_of(&self.path), 0)?;
        on_root(&context, OPERATION, || draft.map_or(Ok(()), Draft::publish))
    }

    /// Collective: adds the present state to a series. The first frame replaces the file.
    pub fn write_frame<C: Writable<A>>(&mut self, time: f64, container: &mut C) -> Result<()> {
        let formats = if C::FORMATS.contains(&"xyz") { &["pvd", "xyz", "extxyz"][..] } else { &["pvd"] };
        let (choice, context, path) = (self.choice::<C>(formats)?, container.context().clone(), &self.path);
        require!(time.is_finite(), "{}: the time of a frame is {time}", path.display());
        if extension(path) == "pvd" {
            let series = self.series.take().map_or_else(|| Series::start(&context, path, self.resumes.then_some(time)), Ok)?;
            return self.series.insert(series).add(&context, path, (time, C::FORMATS[0]), |frame| container.write_vtk(&choice, frame));
        }
        let start = on_root(&context, OPERATION, || {
            let file = at(path, OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path))?;
            let kept = || xyz::end_of_frames_before(BufReader::new(&file), time).map_err(|cause| cause.at(path.display()));
            let end = self.text_end.map_or_else(|| if self.resumes { kept() } else { Ok(0) }, Ok)?;
            at(path, file.set_len(end)).map(|()| end)
        })?;
        let start = context.comm.agree(OPERATION, Ok(start))?;
        container.write_text(&choice, false, Some(time), path, start).map(|end| self.text_end = Some(end))
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Collective.
    fn snapshot(&mut self, choice: &Choice) -> Result<Snapshot<'_>> {
        let set = &mut self.set;
        let own = [set.id_column(), set.position, set.image_column()];
        let ready = set.table.read(Side::Host, own.iter().fold(choice.mask(), |mask, column| mask | 1 << column));
        set.context.comm.agree(OPERATION, ready.and(set.context.wait()))?;
        let [ids, positions, images] = own.map(|k| Quantity { name: set.table.columns[k].info.name.into(), planes: set.table.columns[k].host_bytes() });
        let mut snapshot = Snapshot {
            context: &set.context,
            domain: set.geometry.domain(),
            len: set.table.len(),
            species: &set.species,
            ids,
            positions,
            images: Some(images),
            wrapped: Vec::new(),
            quantities: choice.quantities(&set.table),
        };
        snapshot.wrap::<R, D>(&set.geometry);
        Ok(snapshot)
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Writable<A> for Particles<A> {}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Output<A> for Particles<A> {
    const FORMATS: &[&str] = &["pvtp", "xyz", "extxyz", "data"];
    const POSITION: Option<usize> = Some(A::POSITION);

    fn context(&self) -> &Context {
        &self.set.context
    }

    fn write_vtk(&mut self, choice: &Choice, path: &Path) -> Result<()> {
        vtk::write_points(&self.snapshot(choice)?, path)
    }

    fn write_text(&mut self, choice: &Choice, is_data: bool, time: Option<f64>, path: &Path, offset: u64) -> Result<u64> {
        let (count, snapshot) = (self.count()?, self.snapshot(choice)?);
        let parts = if is_data { lammps::write(&snapshot) } else { xyz::write(&snapshot, count, time) };
        ordered::write(&snapshot, path, offset, &snapshot.context.comm.share_fate(OPERATION, parts)?)
    }
}

impl<A: Aggregate, const D: usize> Writable<A> for Grid<A, D> {}

impl<A: Aggregate, const D: usize> Output<A> for Grid<A, D> {
    const FORMATS: &[&str] = &["pvti"];

    fn context(&self) -> &Context {
        &self.field.context
    }

    fn write_vtk(&mut self, choice: &Choice, path: &Path) -> Result<()> {
        vtk::write_image(&mut self.field, choice, path)
    }
}
