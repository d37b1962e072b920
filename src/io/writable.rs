//! What each kind of container gives to a writer.

use super::format::{Format, TextFormat};
use super::frame::FileTuples;
use super::ordered::{self, Text};
use super::snapshot::{Quantity, Snapshot};
use super::vtk::{self, Piece};
use super::writer::OPERATION;
use super::{dump, lammps, xyz};
use crate::backend::Side;
use crate::context::Context;
use crate::domain::Domain;
use crate::error::{Result, error, require};
use crate::grid::{Grid, SparseGrid};
use crate::kernel::aggregate::{Aggregate, Particle};
use crate::kernel::scalar::Scalar;
use crate::math::{Real, VecN};
use crate::particles::{Columns, Particles, Store};
use crate::storage::{ColumnMask, Plane, Table};
use std::path::Path;

/// The properties to write.
pub struct ChosenProperties(pub(super) Vec<ChosenProperty>);

pub(super) struct ChosenProperty {
    /// Its place among the aggregate's properties.
    pub index: usize,
    /// Its name in the file.
    pub name: String,
}

impl ChosenProperties {
    pub(super) fn mask(&self) -> ColumnMask {
        self.0.iter().fold(0, |mask, property| mask | 1 << property.index)
    }

    /// Their values in a table, which must be current on the host.
    pub(super) fn quantities<'a>(&self, table: &'a Table) -> Vec<Quantity<'a>> {
        self.0.iter().flat_map(|property| Quantity::all_in(&property.name, &table.columns[property.index])).collect()
    }
}

/// One state of the particles as text.
#[derive(Clone, Copy)]
pub struct TextRequest<'a> {
    pub(super) properties: &'a ChosenProperties,
    pub(super) format: TextFormat,
    /// The path that errors name.
    pub(super) path: &'a Path,
    /// A frame of a series has one. That of a dump is the step.
    pub(super) time: Option<f64>,
    /// They are there if the user has given a topology.
    pub(super) tuples: Option<&'a [FileTuples]>,
    /// Whether it is only to be checked that the format can hold the data. The text is then empty.
    pub(super) is_trial: bool,
    /// Only the first frame of a series says what the format cannot keep.
    pub(super) is_later_frame: bool,
}

impl<'a> TextRequest<'a> {
    pub(super) fn new(properties: &'a ChosenProperties, format: TextFormat, path: &'a Path) -> Self {
        Self { properties, format, path, time: None, tuples: None, is_trial: false, is_later_frame: false }
    }
}

/// What a [`Writer`](crate::Writer) of `A` takes: [`Particles`], a [`Grid`] or a [`SparseGrid`].
pub trait Writable<A>: Output<A> {}

/// The methods behind [`Writable`], which other crates can neither name nor implement.
pub trait Output<A> {
    const VTK_FORMAT: Format;
    const TEXT_FORMATS: &[TextFormat] = &[];
    /// The property that is always written, as the position.
    const POSITION: Option<usize> = None;

    fn context(&self) -> &Context;

    /// Lends this rank's piece for VTK.
    ///
    /// Collective.
    fn with_piece<T>(&mut self, properties: &ChosenProperties, take: impl FnOnce(&Piece<'_>) -> Result<T>)
    -> Result<T>;

    /// Lends this rank's particles.
    ///
    /// Collective.
    fn with_snapshot<T>(&mut self, _: &ChosenProperties, _: impl FnOnce(&Snapshot<'_>) -> Result<T>) -> Result<T> {
        Err(error!(Input, "this format holds only particles"))
    }

    /// Formats it as one of the `TEXT_FORMATS`.
    ///
    /// Collective.
    fn text(&mut self, request: TextRequest<'_>) -> Result<Text> {
        Err(error!(Input, "{}: only particles can be written as text", request.path.display()))
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Collective.
    fn snapshot(&mut self, properties: &ChosenProperties) -> Result<Snapshot<'_>> {
        let set = &mut self.set;
        let Columns { id, position, image, .. } = set.store.columns;
        let copied = set.store.table.read(Side::Host, properties.mask() | 1 << id | 1 << position | 1 << image);
        let waited = set.store.context.wait();
        set.check_before_writing(OPERATION, copied.and(waited))?;
        let Store { context, table, geometry, .. } = &set.store;
        let mut snapshot = Snapshot {
            context,
            domain: geometry.domain(),
            len: table.len(),
            species: &set.species,
            type_masses: &set.type_masses,
            ids: Quantity::of(&table.columns[id]),
            positions: Quantity::of(&table.columns[position]),
            images: Some(Quantity::of(&table.columns[image])),
            wrapped: Vec::new(),
            quantities: properties.quantities(table),
        };
        snapshot.wrap::<R, D>(geometry);
        Ok(snapshot)
    }
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Writable<A> for Particles<A> {}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Output<A> for Particles<A> {
    const VTK_FORMAT: Format = Format::VtkPoints;
    const TEXT_FORMATS: &[TextFormat] = &[TextFormat::Xyz, TextFormat::LammpsData, TextFormat::LammpsDump];
    const POSITION: Option<usize> = Some(A::POSITION);

    fn context(&self) -> &Context {
        &self.set.store.context
    }

    fn with_piece<T>(
        &mut self,
        properties: &ChosenProperties,
        take: impl FnOnce(&Piece<'_>) -> Result<T>,
    ) -> Result<T> {
        self.with_snapshot(properties, |snapshot| take(&vtk::points(snapshot)))
    }

    fn with_snapshot<T>(
        &mut self,
        properties: &ChosenProperties,
        take: impl FnOnce(&Snapshot<'_>) -> Result<T>,
    ) -> Result<T> {
        take(&self.snapshot(properties)?)
    }

    fn text(&mut self, request: TextRequest<'_>) -> Result<Text> {
        let count = self.count()?;
        let snapshot = self.snapshot(request.properties)?;
        let comm = &snapshot.context.comm;
        let mut notes = Vec::new();
        let sections = match request.format {
            TextFormat::LammpsData => lammps::sections(&snapshot, request.tuples, &mut notes),
            TextFormat::LammpsDump => dump::sections(&snapshot, count, request.time.unwrap_or(0.0), &mut notes),
            TextFormat::Xyz => xyz::sections(&snapshot, count, request.time),
        };
        let sections = comm.fail_together(OPERATION, sections.map_err(|cause| cause.at(request.path.display())))?;
        for note in notes.iter().filter(|_| !request.is_trial && !request.is_later_frame) {
            comm.note(format_args!("{}: {note}", request.path.display()));
        }
        if request.is_trial { Ok(Text { own: Vec::new(), length: 0 }) } else { ordered::format(&snapshot, sections) }
    }
}

impl<A: Aggregate, const D: usize> Writable<A> for Grid<A, D> {}

impl<A: Aggregate, const D: usize> Output<A> for Grid<A, D> {
    const VTK_FORMAT: Format = Format::VtkImage;

    fn context(&self) -> &Context {
        &self.field.context
    }

    fn with_piece<T>(
        &mut self,
        properties: &ChosenProperties,
        take: impl FnOnce(&Piece<'_>) -> Result<T>,
    ) -> Result<T> {
        vtk::with_image(&mut self.field, properties, take)
    }
}

impl<A: Aggregate, const D: usize> Writable<A> for SparseGrid<A, D> {}

impl<A: Aggregate, const D: usize> Output<A> for SparseGrid<A, D> {
    const VTK_FORMAT: Format = Format::VtkPoints;

    fn context(&self) -> &Context {
        &self.field.context
    }

    fn with_piece<T>(
        &mut self,
        properties: &ChosenProperties,
        take: impl FnOnce(&Piece<'_>) -> Result<T>,
    ) -> Result<T> {
        require!(D <= 3, "VTK has no points of {D} dimensions");
        // The table of the points has their numbers in the mesh after their properties.
        let number_column = A::PROPERTIES.len();
        let points = self.field.entries().and_then(|mut points| {
            let count = points.len();
            require!(count <= i32::MAX as usize, "{count} points on one rank are over VTK's limit of {}", i32::MAX);
            points.read(Side::Host, properties.mask() | 1 << number_column)?;
            Ok(points)
        });
        let points = self.context().comm.fail_together(OPERATION, points)?;
        let ids = Quantity { name: "id".into(), ..Quantity::of(&points.columns[number_column]) };

        let frame = self.mesh().frame();
        let numbers = ids.planes[0].bytes.as_chunks().0.iter().map(|&number| u64::from_ne_bytes(number));
        let positions = numbers.map(|number| frame.point(frame.index_of(number)).position);
        let coordinates: [Vec<u8>; D] =
            std::array::from_fn(|axis| positions.clone().flat_map(|position| position[axis].to_ne_bytes()).collect());
        let planes = coordinates.iter().map(|bytes| Plane { scalar: Scalar::F64, bytes }).collect();

        let snapshot = Snapshot {
            context: self.context(),
            // VTK's points have no box.
            domain: Domain::open([0.0; 3], [1.0; 3]),
            len: points.len(),
            species: &[],
            type_masses: &[],
            ids,
            positions: Quantity { name: "position".into(), planes },
            images: None,
            wrapped: Vec::new(),
            quantities: properties.quantities(&points),
        };
        take(&vtk::points(&snapshot))
    }
}
