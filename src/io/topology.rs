//! The tuples that go with particles in a file.

use super::frame::{FileColumn, FileTuples, TupleKind};
use super::names;
use super::reader::{PropertySource, fill};
use super::snapshot::Quantity;
use crate::backend::Side;
use crate::error::{Result, error, require};
use crate::kernel::scalar::Scalar;
use crate::particles::Set;
use crate::topology::{AnyTuples, TupleStore, Tuples};
use std::fmt;

/// Says which [`Tuples`] stand for the sections Bonds, Angles, Dihedrals and Impropers of a LAMMPS data file.
///
/// A tuple's type is its property `kind` or `r#type`, or its one property if that is a plain integer. Without either, all are
/// written as type 1.
///
/// ```
/// use corpuscle::{Aggregate, Config, Reader, Topology, Tuples, Vec3, Writer};
///
/// #[derive(Aggregate)]
/// struct Bead { #[position] x: Vec3, molecule: u32 }
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("dimer.data");
/// let header = "A dimer\n2 atoms\n1 bonds\n1 atom types\n2 bond types\n0 4 xlo xhi\n0 4 ylo yhi\n0 4 zlo zhi";
/// std::fs::write(&path, format!("{header}\nAtoms # bond\n\n1 7 1 1 1 1\n2 7 1 2 1 1\n\nBonds\n\n1 2 1 2\n"))?;
///
/// let context = Config::new().local()?;
/// let mut bonds = Tuples::<u32, 2>::new(&context);
/// let mut beads = Reader::<Bead>::new(&path).read_with(&context, Topology::new().bonds(&mut bonds))?;
/// assert!(bonds.entries()?.eq([([1, 2], 2)]));
/// Writer::new(&path).write_with(&mut beads, Topology::new().bonds(&mut bonds))?;
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Topology<'a> {
    /// By their `TupleKind`.
    sections: [Option<&'a mut dyn AnyTuples>; 4],
}

impl<'a> Topology<'a> {
    /// One without any tuples.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names those of the section Bonds.
    pub fn bonds<T>(self, bonds: &'a mut Tuples<T, 2>) -> Self {
        self.with(TupleKind::Bond, bonds)
    }

    /// Names those of the section Angles, each of which has its vertex in the middle.
    pub fn angles<T>(self, angles: &'a mut Tuples<T, 3>) -> Self {
        self.with(TupleKind::Angle, angles)
    }

    /// Names those of the section Dihedrals.
    pub fn dihedrals<T>(self, dihedrals: &'a mut Tuples<T, 4>) -> Self {
        self.with(TupleKind::Dihedral, dihedrals)
    }

    /// Names those of the section Impropers.
    pub fn impropers<T>(self, impropers: &'a mut Tuples<T, 4>) -> Self {
        self.with(TupleKind::Improper, impropers)
    }

    fn with(mut self, kind: TupleKind, tuples: &'a mut dyn AnyTuples) -> Self {
        self.sections[kind as usize] = Some(tuples);
        self
    }

    fn tuples(&self, kind: TupleKind) -> Option<&dyn AnyTuples> {
        self.sections[kind as usize].as_deref()
    }

    pub(super) fn kinds(&self) -> Vec<TupleKind> {
        TupleKind::ALL.into_iter().filter(|&kind| self.tuples(kind).is_some()).collect()
    }

    /// Replaces the tuples with this rank's share of a file's. Returns what the user should be told.
    pub(super) fn take(&self, in_file: Vec<FileTuples>) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for FileTuples { kind, members, types, declared_types } in in_file {
            let Some(mut store) = self.tuples(kind).map(|tuples| tuples.untyped()) else { continue };
            store.replace_on_host(&members, &types)?;
            if let Some(column) = type_column(&store) {
                let first_members: Vec<_> = members.iter().copied().step_by(kind.size()).collect();
                let types = FileColumn::of_reals("type", 1).with_values(types.len(), |row, _| types[row].into())?;
                let column = &mut store.table.columns[column];
                fill::<1>(column, column.info.name, PropertySource::Column(&types), &first_members, 0.0)
                    .map_err(|cause| cause.at(kind.title()))?;
            } else if declared_types > 1 {
                notes.push(format!("no property takes the {declared_types} {} types", kind.name()));
            }
        }
        Ok(notes)
    }

    /// This rank's tuples, once it is clear that the set has all their members.
    ///
    /// Collective.
    pub(super) fn to_file(&self, set: &mut Set, operation: &str) -> Result<Vec<FileTuples>> {
        let comm = set.store.context.comm.clone();
        comm.check_same(operation, "the sections of their topology", self.kinds())?;
        let mut all = Vec::new();
        for kind in TupleKind::ALL {
            let Some(mut store) = self.tuples(kind).map(|tuples| tuples.untyped()) else { continue };
            store.prepare(set, operation, 0)?;
            all.push(comm.fail_together(operation, copy_out(&mut store, kind))?);
        }
        Ok(all)
    }
}

fn type_column(store: &TupleStore) -> Option<usize> {
    store.table.columns[..store.properties()].iter().position(|column| {
        let is_integer = matches!(column.scalars[..], [scalar] if !matches!(scalar, Scalar::F32 | Scalar::F64));
        names::means(column.info.name, "type") || store.properties() == 1 && column.info.name == "value" && is_integer
    })
}

fn copy_out(store: &mut TupleStore, kind: TupleKind) -> Result<FileTuples> {
    let members = store.members_on_host()?;
    let mut types = vec![1; store.table.len()];
    if let Some(column) = type_column(store) {
        store.table.read(Side::Host, 1 << column)?;
        let stored = Quantity::of(&store.table.columns[column]);
        require!(stored.width() == 1, "`{}` cannot be the type of a tuple, which is one number", stored.name);
        for (row, ids) in members.chunks(kind.size()).enumerate() {
            let value = stored.get(row, 0);
            let number = value.to_integer().and_then(|number| u32::try_from(number).ok()).filter(|&number| number > 0);
            types[row] = number.ok_or_else(|| {
                error!(Input, "the {} {ids:?} has the type {value}: it must be 1 or more", kind.name())
            })?;
        }
    }
    let declared_types = types.iter().copied().max().unwrap_or(0);
    Ok(FileTuples { kind, members, types, declared_types })
}

impl fmt::Debug for Topology<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Topology").field(&self.kinds()).finish()
    }
}
