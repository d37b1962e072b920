//! From the columns of a file to the properties of particles.

use super::format::{Format, TextFormat};
use super::frame::{ELEMENT_MASSES, FileColumn, Frame, MOMENTA_OVER_MASSES};
use super::input::{Extent, InputFile, READING};
use super::lammps::AtomLayout;
use super::lines::quoted;
use super::{AtomStyle, Topology, names};
use crate::context::Context;
use crate::domain::{Domain, lower};
use crate::error::{Result, error, require};
use crate::kernel::aggregate::Particle;
use crate::kernel::property::Property;
use crate::kernel::scalar::Value;
use crate::math::{Real, VecN};
use crate::particles::{Particles, Store};
use crate::storage::Column;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::PathBuf;

/// Reads particles from extended XYZ if the file ends in `.xyz` or `.extxyz`, and else from a LAMMPS data file or dump.
/// With a further `.gz`, the file is unpacked as it is read. With the feature `hdf5`, `.h5md` and `.h5` are H5MD.
///
/// A column fills the property of the same name, and the positions fill the `#[position]`. Other properties are zero.
/// docs/files.md describes the formats and their columns.
///
/// ```
/// use corpuscle::{Aggregate, Config, Reader, Vec3};
///
/// #[derive(Aggregate)]
/// struct Ion { #[position] x: Vec3, mass: f64, valence: f32 }
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("salt.xyz");
/// let header = "Lattice=\"4 0 0 0 4 0 0 0 4\" Properties=species:S:1:pos:R:3:charge:R:1";
/// std::fs::write(&path, format!("1\n{header}\nCl 1 2 3 -1\n"))?;
///
/// let reader = Reader::new(&path).column("charge", Ion::VALENCE).fallback(Ion::MASS, 35.45);
/// let mut ions = reader.periodic([true, true, false]).read(&Config::new().local()?)?;
/// assert_eq!(ions.get(0)?.valence, -1.0);
/// assert_eq!(ions.get(0)?.mass, 35.45);
/// assert_eq!(ions.domain().periodic_axes(), [true, true, false]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Reader<A> {
    input: InputFile,
    /// The column that the user has named for a property, by the property's index.
    column_names: BTreeMap<usize, String>,
    fallbacks: BTreeMap<usize, f64>,
    particle: PhantomData<fn() -> A>,
}

/// Where the values of a property come from.
#[derive(Clone, Copy)]
pub(super) enum PropertySource<'a> {
    Column(&'a FileColumn),
    Constant(f64),
}

impl PropertySource<'_> {
    fn get(self, row: usize, component: usize) -> Value {
        match self {
            Self::Column(column) => column.get(row, component),
            Self::Constant(value) => Value::Real(value),
        }
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Reader<A> {
    /// Makes a reader of this file. Every rank must name the same one, or a copy of it.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            input: InputFile::new(path.into()),
            column_names: BTreeMap::new(),
            fallbacks: BTreeMap::new(),
            particle: PhantomData,
        }
    }

    /// Settles the style of a data file that does not tell it. [`AtomStyle`] has an example.
    pub fn atom_style(mut self, style: impl Into<Option<AtomStyle>>) -> Self {
        self.input.style = style.into().map(AtomLayout::of);
        self
    }

    /// Settles that a data file has the style `hybrid` of these styles, in the order of LAMMPS's `atom_style`.
    pub fn hybrid_of(mut self, styles: &[AtomStyle]) -> Self {
        self.input.style = Some(AtomLayout::hybrid_of(styles));
        self
    }

    /// Picks a frame of a file that has several, counted from 0. The default is the first.
    pub fn frame(mut self, frame: impl Into<Option<usize>>) -> Self {
        self.input.frame = frame.into();
        self
    }

    /// Fills a property from the column of another name, as in the example of [`Reader`]. The file must have that
    /// column, unless the property has a fallback.
    pub fn column<const N: usize>(mut self, name: &str, _property: Property<A, N>) -> Self {
        self.column_names.insert(N, name.into());
        self
    }

    /// Gives each component of a property this value if the file has no column for it, as in the example of [`Reader`].
    pub fn fallback<const N: usize>(mut self, _property: Property<A, N>, value: f64) -> Self {
        self.fallbacks.insert(N, value);
        self
    }

    /// Says which axes are periodic. The default is what the file says. Only this library's data files say it, and the others
    /// are periodic along all.
    ///
    /// An axis that the file gives no edge for gets one with room to spare, and a note. Along one that is opened, the images are dropped.
    pub fn periodic(mut self, axes: [bool; D]) -> Self {
        self.input.periodic = Some(std::array::from_fn(|axis| axis < D && axes[axis]));
        self
    }

    /// Reads the file, wraps the positions into its box, and hands each particle to its rank.
    ///
    /// Rank 0 streams the file and deals the rows to the ranks. It notes on standard error what is skipped.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Fails if the file cannot be read or is not valid, with the line at fault. It also fails if a property cannot
    /// hold its column's values, a particle is outside an open face, or the ranks differ in the text or the settings.
    pub fn read(&self, context: &Context) -> Result<Particles<A>> {
        self.read_with(context, Topology::new())
    }

    /// Does a [`read`](Self::read) of a LAMMPS data file, and replaces some tuples with those of its sections. [`Topology`]
    /// has an example.
    ///
    /// Collective.
    ///
    /// # Errors
    /// Those of `read`. It also fails, with the line at fault, if a tuple is repeated or has an atom that does not exist, or if
    /// a section has more or fewer rows than the header declares. If the file is at fault, the tuples stay as they were.
    pub fn read_with(&self, context: &Context, topology: Topology<'_>) -> Result<Particles<A>> {
        // An agreement fails if the ranks are at different operations, so this compares their settings.
        let Self { column_names, fallbacks, input: InputFile { periodic, .. }, .. } = self;
        let operation = format!("{READING} (columns {column_names:?}, fallbacks {fallbacks:?}, periodic {periodic:?})");
        context.comm.all_reduce(&operation, Ok(()))?;

        let kinds = topology.kinds();
        let mut frame = self.input.parse(context, &kinds, Extent::UpToTheFrame)?;
        let format = frame.outline.format;
        let has_sections = format == Format::Text(TextFormat::LammpsData);
        require!(has_sections || kinds.is_empty(), "{}: {} has no bonds", self.input.path.display(), format.name());
        let tuples = std::mem::take(&mut frame.tuples);
        let mut particles = self.particles(context, frame).map_err(|cause| self.input.locate(cause))?;
        particles.migrate().map_err(|cause| self.input.locate(cause))?;
        let notes = topology.take(tuples).map_err(|cause| self.input.locate(cause));
        self.input.tell(context, &context.comm.fail_together(READING, notes)?);
        Ok(particles)
    }

    fn column_for<'a>(&self, property: usize, frame: &'a Frame) -> Result<Option<&'a FileColumn>> {
        if let Some(name) = self.column_names.get(&property) {
            let column = frame.column(name);
            // A data file without atoms has no columns at all.
            let is_optional = self.fallbacks.contains_key(&property) || frame.columns.is_empty();
            let present: Vec<_> = frame.columns.iter().map(|column| column.name.as_str()).collect();
            require!(column.is_some() || is_optional, "there is no column `{name}`, only {}", present.join(", "));
            return Ok(column);
        }
        let name = if property == A::POSITION { "position" } else { A::PROPERTIES[property].name };
        let own = frame.column(name);
        // Of two properties such as `v` and `velocity`, the one with a column of its own is another quantity.
        let stands_for = |quantity| {
            names::means(name, quantity) && own.map(|own| &own.name) == frame.column(quantity).map(|first| &first.name)
        };
        // ASE updates only its own columns, `momenta` and `masses`, so they come before any others.
        if stands_for("velocity") && frame.column("momenta").is_some() {
            let velocities = frame.column(MOMENTA_OVER_MASSES);
            require!(
                velocities.is_some(),
                "there are momenta but no masses to divide them by: with ASE, call `set_masses()` before writing"
            );
            return Ok(velocities);
        }
        Ok(if stands_for("mass") || name == "masses" { frame.column("masses") } else { own })
    }

    /// The first `D` dimensions of the file's box.
    fn domain(&self, in_file: &Domain) -> Domain<D> {
        let periodic = self.input.periodic.unwrap_or(in_file.periodic_axes());
        let origin = lower::<f64, D>(in_file.origin());
        let edges: [VecN<f64, D>; D] = std::array::from_fn(|axis| lower(in_file.edges()[axis]));
        Domain::tilted(origin, edges).with_periodic(std::array::from_fn(|axis| periodic[axis]))
    }

    /// The rank that owns each row's position, or else is next to it.
    fn owners(&self, particles: &Particles<A>, frame: &Frame) -> Result<Vec<usize>> {
        let Store { geometry, decomposition, .. } = &particles.set.store;
        let positions = self.column_for(A::POSITION, frame)?.filter(|column| column.width >= D);
        let owner_of = |row| {
            let Some(positions) = positions else { return particles.set.store.context.rank() };
            let position = VecN(std::array::from_fn(|axis| if axis < D { positions.real(row, axis) } else { 0.0 }));
            let fraction = geometry.fraction(position);
            let image = [0, 1, 2].map(|axis| if geometry.periodic[axis] { fraction[axis].floor() as i32 } else { 0 });
            decomposition.owner(geometry.coordinate(position - geometry.shift(image)))
        };
        Ok((0..frame.ids.len()).map(owner_of).collect())
    }

    /// Wraps the positions along the axes that the user has opened, and notes the images that open axes lose.
    ///
    /// Collective.
    fn open_axes(&self, context: &Context, frame: &mut Frame, periodic: [bool; D]) -> Result<()> {
        for axis in (0..D).filter(|&axis| !periodic[axis]) {
            let has_images = frame.images.iter().any(|image| image[axis] != 0);
            let has_moved = if frame.outline.needs_wrapping[axis] { frame.wrap_along(axis) } else { Ok(false) };
            let (has_moved, has_images) = context.comm.all_reduce(READING, has_moved.map(|any| (any, has_images)))?;
            if has_moved {
                let note = format!(
                    "axis {axis} is periodic in the file, so atoms are wrapped into the box before it is opened"
                );
                self.input.tell(context, &[note]);
            }
            if has_moved || has_images {
                self.input.tell(context, &[format!("axis {axis} is open, so the images along it are dropped")]);
            }
        }
        Ok(())
    }

    /// Notes a column that loses to ASE's although it says something else, as after somebody has edited it.
    ///
    /// Collective.
    fn note_overruled_columns(&self, context: &Context, frame: &Frame) -> Result<()> {
        /// ASE writes eight decimals, so the velocities and momenta in its files agree no better than this.
        const ROUNDING_OF_ASE: f64 = 1e-7;
        const ADVICE: &str = "to use it, remove ASE's columns `momenta` and `masses`";
        let columns_taken = (0..A::PROPERTIES.len()).filter_map(|property| self.column_for(property, frame).ok()?);
        let taken: Vec<_> = columns_taken.map(|column| &column.name).collect();
        for (winner, shown, loser, least) in
            [(MOMENTA_OVER_MASSES, "momenta", "velocity", ROUNDING_OF_ASE), ("masses", "masses", "mass", 0.0)]
        {
            let (Some(winner), Some(loser)) = (frame.column(winner), frame.column(loser)) else { continue };
            if !taken.contains(&&winner.name) || taken.contains(&&loser.name) {
                continue;
            }
            if context.comm.all_reduce(READING, Ok(winner.differs_from(loser, frame.ids.len(), least)))? {
                let loser = quoted(&loser.name);
                let note = format!("the column {loser} disagrees with `{shown}`, and is skipped: {ADVICE}");
                self.input.tell(context, &[note]);
            }
        }
        Ok(())
    }

    /// Collective.
    fn particles(&self, context: &Context, mut frame: Frame) -> Result<Particles<A>> {
        let comm = &context.comm;
        let domain = self.domain(&frame.outline.domain.domain()?);
        let empty = frame.divide_momenta().and_then(|()| Particles::new(context, domain));
        let mut particles = comm.fail_together(READING, empty)?;
        self.open_axes(context, &mut frame, domain.periodic_axes())?;
        self.note_overruled_columns(context, &frame)?;
        // A migration sends straight to the owners, which from here would be from every rank to every other.
        if context.ranks() > 1 {
            let owners = comm.fail_together(READING, self.owners(&particles, &frame))?;
            frame.send_rows(context, &owners)?;
        }
        comm.all_reduce(READING, self.fill_all(&mut particles, frame))?;
        Ok(particles)
    }

    fn fill_all(&self, particles: &mut Particles<A>, frame: Frame) -> Result<()> {
        particles.push_zeros(&frame.ids, &frame.images)?;
        let box_size = particles.domain().edges().iter().map(|edge| edge.norm()).sum();
        let mut used = vec!["id", ELEMENT_MASSES, MOMENTA_OVER_MASSES];
        used.extend(frame.outline.z_repeats_species.then_some("Z"));
        for (property, info) in A::PROPERTIES.iter().enumerate() {
            let values = if let Some(column) = self.column_for(property, &frame)? {
                used.push(&column.name);
                // ASE's columns stand in for the others.
                let replaced: &[&str] = match column.name.as_str() {
                    MOMENTA_OVER_MASSES => &["momenta", "masses", "velocity"],
                    "masses" => &["mass"],
                    _ => &[],
                };
                used.extend(replaced.iter().filter_map(|name| frame.column(name)).map(|column| column.name.as_str()));
                PropertySource::Column(column)
            } else if let Some(&fallback) = self.fallbacks.get(&property) {
                PropertySource::Constant(fallback)
            } else {
                continue;
            };
            let scale = if property == A::POSITION { box_size } else { 0.0 };
            fill::<D>(&mut particles.set.store.table.columns[property], info.name, values, &frame.ids, scale)?;
        }
        let present = frame.columns.iter().map(|column| column.name.as_str());
        let unused: Vec<_> = present.filter(|name| !used.contains(name)).map(quoted).collect();
        if !unused.is_empty() {
            self.input.tell(&particles.set.store.context, &[format!("no property takes {}", unused.join(", "))]);
        }
        let masses = frame.outline.lookups.into_iter().find(|lookup| lookup.key == "type");
        particles.set.type_masses = masses.map(|lookup| lookup.values).unwrap_or_default();
        particles.set_species(frame.outline.species);
        Ok(())
    }
}

/// Sets a property of all particles, which have `D` dimensions. `scale` is the size of its values, if that is known.
pub(super) fn fill<const D: usize>(
    property: &mut Column,
    name: &str,
    values: PropertySource<'_>,
    ids: &[u64],
    scale: f64,
) -> Result<()> {
    require!(property.values.is_none(), "no column can fill `{name}`, which has a `List` or `HostOnly` in it");
    let mut planes = property.host_bytes_mut();
    let components = planes.len();
    // A vector of fewer dimensions takes a column of three, if the others are zero but for rounding, as after a rotation.
    const ROUNDING: f64 = 1e-12;
    let mut must_be_zero = 0..0;
    if let PropertySource::Column(FileColumn { name: column, width, .. }) = values {
        require!(
            components == *width || components == D && *width == 3,
            "the column `{column}` has {width} components, but the property `{name}` has {components}"
        );
        must_be_zero = components..*width;
    }
    for (row, id) in ids.iter().enumerate() {
        for (component, (scalar, plane)) in planes.iter_mut().enumerate() {
            let value = values.get(row, component);
            let misfit = || error!(Input, "particle {id}: the property `{name}` cannot hold {value}");
            scalar.set(plane, row, value).ok_or_else(misfit)?;
        }
        let size_of = |component| values.get(row, component).to_f64().abs();
        let is_zero = |component| size_of(component) <= ROUNDING * (0..components).map(size_of).fold(scale, f64::max);
        require!(must_be_zero.clone().all(is_zero), "particle {id}: `{name}` leaves the first {D} dimensions");
    }
    Ok(())
}
