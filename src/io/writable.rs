//! What each kind of container gives to a writer.

use super::ordered::Destination;
use super::snapshot::{Quantity, Snapshot};
use super::vtk::Dataset;
use super::writer::OPERATION;
use super::{lammps, ordered, vtk, xyz};
use crate::backend::Side;
use crate::error::require;
use crate::kernel::scalar::Scalar;
use crate::storage::{Mask, Plane, Table};
use crate::{Aggregate, Context, Domain, Grid, Particle, Particles, Real, Result, SparseGrid, VecN};
use std::path::Path;

/// The properties to write, each with its name in the file.
pub struct Choice(pub(super) Vec<(usize, String)>);

impl Choice {
    pub(crate) fn mask(&self) -> Mask {
        self.0.iter().fold(0, |mask, (property, _)| mask | 1 << property)
    }

    /// The table must be current on the host.
    pub(super) fn quantities<'a>(&self, table: &'a Table) -> Vec<Quantity<'a>> {
        self.0.iter().flat_map(|(property, name)| Quantity::all_in(name, &table.columns[*property])).collect()
    }
}

/// What a [`Writer`](crate::Writer) of `A` takes: [`Particles`], a [`Grid`] or a [`SparseGrid`].
pub trait Writable<A>: Output<A> {}

pub trait Output<A> {
    /// The extensions that can hold one, VTK's first.
    const FORMATS: &[&str];
    const POSITION: Option<usize> = None;

    fn context(&self) -> &Context;

    /// Collective.
    fn write_vtk(&mut self, choice: &Choice, path: &Path) -> Result<Dataset>;

    /// Collective.
    fn write_text(&mut self, _: &Choice, _: Text<'_>) -> Result<()> {
        Ok(())
    }
}

pub struct Text<'a> {
    pub(super) name: &'a Path,
    pub(super) is_data: bool,
    pub(super) time: Option<f64>,
    /// There is none if the text is only checked.
    pub(super) destination: Option<Destination<'a>>,
}

impl<A: Particle<Position = VecN<R, D>>, R: Real, const D: usize> Particles<A> {
    /// Collective.
    fn snapshot(&mut self, choice: &Choice) -> Result<Snapshot<'_>> {
        let set = &mut self.set;
        let own = [set.id_column(), set.position, set.image_column()];
        let ready = set.table.read(Side::Host, own.iter().fold(choice.mask(), |mask, column| mask | 1 << column));
        set.context.comm.agree(OPERATION, ready.and(set.context.wait()))?;
        let [ids, positions, images] = own.map(|k| Quantity {
            name: set.table.columns[k].info.name.into(),
            planes: set.table.columns[k].host_bytes(),
        });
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

    fn write_vtk(&mut self, choice: &Choice, path: &Path) -> Result<Dataset> {
        vtk::write_points(&self.snapshot(choice)?, path)
    }

    fn write_text(&mut self, choice: &Choice, text: Text<'_>) -> Result<()> {
        let (count, snapshot) = (self.count()?, self.snapshot(choice)?);
        if !text.is_data {
            // Each rank names the species of its own particles.
            snapshot.context.comm.agree(&format!("{OPERATION} with the species {:?}", snapshot.species), Ok(()))?;
        }
        let parts = if text.is_data { lammps::write(&snapshot) } else { xyz::write(&snapshot, count, text.time) };
        let parts =
            snapshot.context.comm.share_fate(OPERATION, parts.map_err(|cause| cause.at(text.name.display())))?;
        text.destination.map_or(Ok(()), |destination| ordered::write(&snapshot, &parts, destination))
    }
}

impl<A: Aggregate, const D: usize> Writable<A> for Grid<A, D> {}

impl<A: Aggregate, const D: usize> Output<A> for Grid<A, D> {
    const FORMATS: &[&str] = &["pvti"];

    fn context(&self) -> &Context {
        &self.field.context
    }

    fn write_vtk(&mut self, choice: &Choice, path: &Path) -> Result<Dataset> {
        vtk::write_image(&mut self.field, choice, path)
    }
}

impl<A: Aggregate, const D: usize> Writable<A> for SparseGrid<A, D> {}

impl<A: Aggregate, const D: usize> Output<A> for SparseGrid<A, D> {
    const FORMATS: &[&str] = &["pvtp"];

    fn context(&self) -> &Context {
        &self.field.context
    }

    fn write_vtk(&mut self, choice: &Choice, path: &Path) -> Result<Dataset> {
        require!(D <= 3, "VTK has no points of {D} dimensions");
        let (frame, id_column) = (self.mesh().frame(), A::PROPERTIES.len());
        let entries = self.field.entries().and_then(|mut entries| {
            require!(
                entries.len() <= i32::MAX as usize,
                "{} points on one rank are over VTK's limit of {}",
                entries.len(),
                i32::MAX
            );
            entries.read(Side::Host, choice.mask() | 1 << id_column).map(|()| entries)
        });
        let entries = self.context().comm.share_fate(OPERATION, entries)?;
        let ids = Quantity { name: "id".into(), planes: entries.columns[id_column].host_bytes() };
        let points = ids.planes[0]
            .bytes
            .as_chunks()
            .0
            .iter()
            .map(|&id| frame.point(frame.index_of(u64::from_ne_bytes(id))).position);
        let planes: [Vec<_>; D] =
            std::array::from_fn(|axis| points.clone().flat_map(|position| position[axis].to_ne_bytes()).collect());
        let planes = planes.iter().map(|bytes| Plane { scalar: Scalar::F64, bytes }).collect();
        let snapshot = Snapshot {
            context: self.context(),
            domain: Domain::open([0.0; 3], [1.0; 3]),
            len: entries.len(),
            species: &[],
            ids,
            positions: Quantity { name: "position".into(), planes },
            images: None,
            wrapped: Vec::new(),
            quantities: choice.quantities(&entries),
        };
        vtk::write_points(&snapshot, path)
    }
}
