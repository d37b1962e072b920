//! From the columns of a file to the properties of particles.

use super::AtomStyle;
use super::frame::{Field, Frame, MOMENTA_OVER_MASSES};
use super::lines::quoted;
use super::source::{READING, Source};
use crate::domain::lower;
use crate::error::{error, require};
use crate::kernel::scalar::Value;
use crate::{Context, Domain, Error, Particle, Particles, Property, Real, Result, VecN};
use std::marker::PhantomData;
use std::path::PathBuf;

/// Reads particles from extended XYZ if the file ends in `.xyz` or `.extxyz`, and else from a LAMMPS data file.
/// docs/files.md describes the formats and their columns.
///
/// A column fills the property of the same name, and the positions fill the `#[position]`. Other properties are zero.
///
/// ```no_run
/// use corpuscle::{Aggregate, Config, Reader, Vec3};
///
/// #[derive(Aggregate)]
/// struct Ion { #[position] x: Vec3, velocity: Vec3, mass: f64, valence: f32 }
///
/// let reader = Reader::new("salt.data").column("charge", Ion::VALENCE).fallback(Ion::MASS, 1.0);
/// let ions = reader.read(&Config::new().local()?)?;
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Reader<A> {
    source: Source,
    columns: Vec<(usize, String)>,
    fallbacks: Vec<(usize, f64)>,
    periodic: Option<[bool; 3]>,
    of: PhantomData<fn() -> A>,
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Reader<A> {
    /// A reader of this file, which every rank must be able to open.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            source: Source { path: path.into(), style: None, frame: None },
            columns: Vec::new(),
            fallbacks: Vec::new(),
            periodic: None,
            of: PhantomData,
        }
    }

    /// Settles the style of a data file that does not tell it.
    pub fn atom_style(mut self, style: impl Into<Option<AtomStyle>>) -> Self {
        self.source.style = style.into();
        self
    }

    /// Picks a frame of an XYZ file, counted from 0. The default is the first.
    pub fn frame(mut self, frame: impl Into<Option<usize>>) -> Self {
        self.source.frame = frame.into();
        self
    }

    /// Fills a property from the column of another name. The file must have it, unless the property has a fallback.
    pub fn column<const N: usize>(mut self, name: &str, _property: Property<A, N>) -> Self {
        self.columns.push((N, name.into()));
        self
    }

    /// The value of each component of a property if the file has no column for it.
    pub fn fallback<const N: usize>(mut self, _property: Property<A, N>, value: f64) -> Self {
        self.fallbacks.push((N, value));
        self
    }

    /// Which axes are periodic. The default is what an XYZ file says, and all for a data file.
    pub fn periodic(self, axes: [bool; D]) -> Self {
        Self { periodic: Some(std::array::from_fn(|axis| axis < D && axes[axis])), ..self }
    }

    /// Collective: reads the file, wraps the positions into its box, and hands each particle to its rank.
    ///
    /// Every rank streams the file and keeps only its share. Rank 0 notes on standard error what is skipped.
    pub fn read(&self, context: &Context) -> Result<Particles<A>> {
        // An agreement fails if the ranks are at different operations.
        let settings =
            format!("columns {:?}, fallbacks {:?}, periodic {:?}", self.columns, self.fallbacks, self.periodic);
        context.comm.agree(&format!("{READING} ({settings})"), Ok(()))?;
        let (mut frame, in_file) = (self.source.parse(context)?, |error: Error| error.at(self.source.path.display()));
        frame.divide_momenta();
        let mut particles = context.comm.share_fate(READING, self.particles(context, frame).map_err(in_file))?;
        particles.migrate().map_err(in_file).map(|()| particles)
    }

    fn fallback_of(&self, property: usize) -> Option<f64> {
        self.fallbacks.iter().rfind(|(position, _)| *position == property).map(|(_, value)| *value)
    }

    fn field_for<'a>(&self, property: usize, frame: &'a Frame) -> Result<Option<&'a Field>> {
        if let Some((_, name)) = self.columns.iter().rfind(|(position, _)| *position == property) {
            let names = || frame.fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(", ");
            let is_optional = self.fallback_of(property).is_some() || frame.fields.is_empty();
            require!(frame.field(name).is_some() || is_optional, "there is no column `{name}`, only {}", names());
            return Ok(frame.field(name));
        }
        let name = if property == A::POSITION { "position" } else { A::PROPERTIES[property].name };
        let means = |quantity| super::names::find(&[name], |name| name, quantity).is_some();
        // ASE changes only its own columns, so they are the current ones.
        if means("velocity") && frame.field("momenta").is_some() {
            let advice =
                "there are momenta but no masses to divide them by: with ASE, call `set_masses()` before writing";
            return frame.field(MOMENTA_OVER_MASSES).map(Some).ok_or_else(|| error!(Input, "{advice}"));
        }
        Ok(frame.field(if means("mass") { "masses" } else { name }))
    }

    fn particles(&self, context: &Context, frame: Frame) -> Result<Particles<A>> {
        let (whole, periodic) = (frame.domain, self.periodic.unwrap_or(frame.domain.periodic_axes()));
        let edges: [VecN<f64, D>; D] = std::array::from_fn(|axis| lower(whole.edges()[axis]));
        let domain = Domain::tilted(lower::<f64, D>(whole.origin()), edges)
            .with_periodic(std::array::from_fn(|axis| periodic[axis]));
        let mut particles = Particles::new(context, domain)?;
        particles.push_zeros(&frame.ids, &frame.images)?;
        let mut unused: Vec<_> =
            frame.fields.iter().map(|field| field.name.as_str()).filter(|&name| name != "id").collect();
        for (property, info) in A::PROPERTIES.iter().enumerate() {
            let (name, field, fallback) = (info.name, self.field_for(property, &frame)?, self.fallback_of(property));
            if field.is_none() && fallback.is_none() {
                continue;
            }
            let source = field.map_or("", |field| &field.name);
            unused.retain(|&name| name != source && (source, name) != (MOMENTA_OVER_MASSES, "momenta"));
            let column = &mut particles.set.table.columns[property];
            require!(column.values.is_none(), "no column can fill `{name}`, which has a `List` or `HostOnly` in it");
            let mut planes = column.host_bytes_mut();
            let (components, width) = (planes.len(), field.map_or(planes.len(), |field| field.width));
            require!(
                components == width || (components, width) == (D, 3),
                "the column `{source}` has {width} components, but the property `{name}` has {components}"
            );
            for (row, id) in frame.ids.iter().enumerate() {
                let value = |k| field.map_or(Value::Real(fallback.unwrap_or(0.0)), |field| field.get(row, k));
                for (k, (scalar, plane)) in planes.iter_mut().enumerate() {
                    let misfit = || error!(Input, "particle {id}: the property `{name}` cannot hold {}", value(k));
                    scalar.set(plane, row, value(k)).ok_or_else(misfit)?;
                }
                require!(
                    (components..width).all(|k| value(k).to_f64() == 0.0),
                    "particle {id}: `{name}` leaves the first {D} dimensions"
                );
            }
        }
        unused.retain(|&name| name != MOMENTA_OVER_MASSES);
        if context.rank() == 0 && !unused.is_empty() {
            eprintln!("note: {}: no property takes {}", self.source.path.display(), quoted(&unused.join(", ")));
        }
        particles.set_species(frame.species);
        Ok(particles)
    }
}
