//! From the columns of a file to the properties of particles.

use super::frame::{Field, Frame, Share};
use super::lammps::{self, AtomStyle};
use super::lines::Lines;
use crate::domain::lower;
use crate::error::{error, require};
use crate::{Context, Domain, Error, Min, Particle, Particles, Property, Real, Result, VecN};
use std::fs::File;
use std::marker::PhantomData;
use std::path::PathBuf;

/// Reads particles from a LAMMPS data file. docs/files.md describes the format and its columns.
///
/// A column fills the property of the same name, and the positions fill the `#[position]`. Other properties are zero.
///
/// ```no_run
/// use corpuscle::{Aggregate, Config, Reader, Vec3};
///
/// #[derive(Aggregate)]
/// struct Ion { #[position] x: Vec3, velocity: Vec3, mass: f64, valence: f32 }
///
/// let reader = Reader::new("salt.data").column("charge", Ion::VALENCE).default(Ion::MASS, 1.0);
/// let ions = reader.read(&Config::new().local()?)?;
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Reader<A> {
    path: PathBuf,
    style: Option<AtomStyle>,
    columns: Vec<(usize, String)>,
    defaults: Vec<(usize, f64)>,
    periodic: Option<[bool; 3]>,
    of: PhantomData<fn() -> A>,
}

const READING: &str = "the reading of a file";

/// Short names of properties, and the columns that they stand for.
const ALIASES: [(&str, &str); 4] = [("v", "velocity"), ("m", "mass"), ("q", "charge"), ("kind", "type")];

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Reader<A> {
    /// A reader of this file, which every rank must be able to open.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            style: None,
            columns: Vec::new(),
            defaults: Vec::new(),
            periodic: None,
            of: PhantomData,
        }
    }

    /// Settles the style of a data file that does not tell it.
    pub fn atom_style(self, style: impl Into<Option<AtomStyle>>) -> Self {
        Self { style: style.into(), ..self }
    }

    /// Fills a property from the column of another name. The file must have it, unless the property has a default.
    pub fn column<const N: usize>(mut self, name: &str, _property: Property<A, N>) -> Self {
        self.columns.push((N, name.into()));
        self
    }

    /// The value of each component of a property if the file has no column for it.
    pub fn default<const N: usize>(mut self, _property: Property<A, N>, value: f64) -> Self {
        self.defaults.push((N, value));
        self
    }

    /// Which axes are periodic. A data file does not say, so by default all are.
    pub fn periodic(self, axes: [bool; D]) -> Self {
        Self { periodic: Some(std::array::from_fn(|axis| axis < D && axes[axis])), ..self }
    }

    /// Collective: reads the file, wraps the positions into its box, and hands each particle to its rank.
    ///
    /// Every rank streams the file and keeps only its share. Rank 0 notes on standard error what is skipped.
    pub fn read(&self, context: &Context) -> Result<Particles<A>> {
        let (frame, in_file) = (self.parse(context)?, |error: Error| error.at(self.path.display()));
        let mut particles = context.comm.share_fate(READING, self.particles(context, &frame).map_err(in_file))?;
        particles.migrate().map_err(in_file)?;
        for notice in frame.notices.iter().filter(|_| context.rank() == 0) {
            eprintln!("note: {}: {notice}", self.path.display());
        }
        Ok(particles)
    }

    /// Collective. Each rank checks only its own rows, so the fault on the earliest line is the one to report.
    fn parse(&self, context: &Context) -> Result<Frame> {
        let (share, mut line) = (Share { rank: context.rank(), ranks: context.ranks() }, 0);
        let frame = File::open(&self.path).map_err(Error::from).and_then(|file| {
            let mut lines = Lines::new(file);
            let frame = lammps::read(&mut lines, share, self.style).map_err(|error| lines.locate(error));
            line = lines.number;
            frame
        });
        let Min(earliest) = context.comm.agree(READING, Ok(Min(if frame.is_ok() { u64::MAX } else { line })))?;
        let fault = frame.as_ref().err().filter(|_| line == earliest);
        context.comm.agree(READING, fault.map_or(Ok(()), |fault| Err(fault.clone().at(self.path.display()))))?;
        frame
    }

    fn default_of(&self, property: usize) -> Option<f64> {
        self.defaults.iter().rfind(|(position, _)| *position == property).map(|(_, value)| *value)
    }

    fn field_for<'a>(&self, property: usize, frame: &'a Frame) -> Result<Option<&'a Field>> {
        if let Some((_, name)) = self.columns.iter().rfind(|(position, _)| *position == property) {
            let names = || frame.fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(", ");
            let is_optional = self.default_of(property).is_some() || frame.fields.is_empty();
            require!(frame.field(name).is_some() || is_optional, "there is no column `{name}`, only {}", names());
            return Ok(frame.field(name));
        }
        let name = if property == A::POSITION { "position" } else { A::PROPERTIES[property].name };
        let meaning = ALIASES.iter().find(|(alias, _)| *alias == name);
        Ok(frame.field(name).or_else(|| frame.field(meaning?.1)))
    }

    fn particles(&self, context: &Context, frame: &Frame) -> Result<Particles<A>> {
        let (whole, periodic) = (frame.domain, self.periodic.unwrap_or(frame.domain.periodic_axes()));
        let edges: [VecN<f64, D>; D] = std::array::from_fn(|axis| lower(whole.edges()[axis]));
        let domain = Domain::tilted(lower::<f64, D>(whole.origin()), edges)
            .with_periodic(std::array::from_fn(|axis| periodic[axis]));
        let mut particles = Particles::new(context, domain)?;
        particles.set.append_on_host(&frame.ids, &frame.images)?;
        let columns = particles.set.table.host_columns::<A>();
        // SAFETY: the host's columns have these rows.
        (0..frame.ids.len()).for_each(|row| unsafe { A::zero().write_host(&columns, row) });
        for (property, info) in A::PROPERTIES.iter().enumerate() {
            let (field, default) = (self.field_for(property, frame)?, self.default_of(property));
            let (name, planes, mut scalars) =
                (info.name, particles.set.table.columns[property].host_planes(), Vec::new());
            (info.scalars)(&mut |scalar| scalars.push(scalar));
            if let Some(Field { name: column, width, .. }) = field {
                let fits = scalars.len() == *width || (scalars.len(), *width) == (D, 3);
                require!(
                    fits,
                    "the column `{column}` has {width} components, but the property `{name}` has {}",
                    scalars.len()
                );
            }
            let blank = vec![default.unwrap_or(0.0); scalars.len()];
            for (row, id) in frame.ids.iter().enumerate().filter(|_| field.is_some() || default.is_some()) {
                let values = field.map_or(&blank[..], |field| &field.values[row * field.width..][..field.width]);
                let mut planes = planes;
                // SAFETY: the host's column has that row, and these are its scalars in order.
                let misfit = scalars
                    .iter()
                    .zip(values)
                    .find(|(scalar, value)| !unsafe { scalar.store(&mut planes, row, **value) });
                if let Some((_, value)) = misfit {
                    return Err(error!(Input, "particle {id}: the property `{name}` cannot hold {value}"));
                }
                require!(
                    values[scalars.len()..].iter().all(|&value| value == 0.0),
                    "particle {id}: `{name}` leaves the first {D} dimensions"
                );
            }
        }
        Ok(particles)
    }
}
