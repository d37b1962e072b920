//! One rank's share of the particles in a file, before they have a type.

use super::checkpoint::geometry::StoredDomain;
use super::format::{Format, TextFormat};
use super::input::READING;
use super::names;
use super::share::Share;
use crate::comm::Message;
use crate::context::Context;
use crate::domain::{Domain, Geometry};
use crate::error::{Result, error};
use crate::kernel::scalar::Value;
use crate::math::Vec3;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, TryReserveError};

/// A small packed file can have more rows than fit into memory, which must end as an error.
pub(super) fn reserve(outcome: Result<(), TryReserveError>) -> Result<()> {
    outcome.map_err(|_| error!(OutOfMemory, "out of host memory: the file has too many rows"))
}

/// A named quantity of each particle.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FileColumn {
    pub name: String,
    /// The number of its components.
    pub width: usize,
    has_integers: bool,
    /// Row after row, as they travel: the bits of a real, or the low and the high half of an integer.
    words: Vec<u64>,
}

impl FileColumn {
    pub fn of_reals(name: &str, width: usize) -> Self {
        Self { name: name.into(), width, has_integers: false, words: Vec::new() }
    }

    pub fn of_integers(name: &str, width: usize) -> Self {
        Self { has_integers: true, ..Self::of_reals(name, width) }
    }

    /// Fills a column of reals that has no rows yet.
    pub fn with_values(mut self, rows: usize, value_at: impl Fn(usize, usize) -> f64) -> Result<Self> {
        reserve(self.words.try_reserve_exact(rows * self.width))?;
        for row in 0..rows {
            self.words.extend((0..self.width).map(|component| value_at(row, component).to_bits()));
        }
        Ok(self)
    }

    fn words_per_row(&self) -> usize {
        if self.has_integers { 2 * self.width } else { self.width }
    }

    pub fn get(&self, row: usize, component: usize) -> Value {
        let place = row * self.width + component;
        if !self.has_integers {
            return Value::Real(f64::from_bits(self.words[place]));
        }
        let [low, high] = self.words.as_chunks().0[place];
        Value::Integer(i128::from(high) << 64 | i128::from(low))
    }

    pub fn real(&self, row: usize, component: usize) -> f64 {
        self.get(row, component).to_f64()
    }

    /// Whether any of the first `rows` differs from another column's by more than `least` and the rounding of `f32`.
    pub fn differs_from(&self, other: &Self, rows: usize, least: f64) -> bool {
        let differs_at = |row, component| {
            let own = self.real(row, component);
            (own - other.real(row, component)).abs() > least + 1e-6 * own.abs()
        };
        (0..rows).any(|row| (0..self.width.min(other.width)).any(|component| differs_at(row, component)))
    }
}

/// The tuples that a LAMMPS data file has a section for.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub(super) enum TupleKind {
    Bond,
    Angle,
    Dihedral,
    Improper,
}

impl TupleKind {
    pub const ALL: [Self; 4] = [Self::Bond, Self::Angle, Self::Dihedral, Self::Improper];

    pub fn name(self) -> &'static str {
        ["bond", "angle", "dihedral", "improper"][self as usize]
    }

    /// That of its section.
    pub fn title(self) -> &'static str {
        ["Bonds", "Angles", "Dihedrals", "Impropers"][self as usize]
    }

    pub fn size(self) -> usize {
        [2, 3, 4, 4][self as usize]
    }
}

/// One rank's share of the tuples of one kind.
pub(super) struct FileTuples {
    pub kind: TupleKind,
    /// Their ids, tuple after tuple.
    pub members: Vec<u64>,
    pub types: Vec<u32>,
    /// No type is higher.
    pub declared_types: u32,
}

impl FileTuples {
    pub fn new(kind: TupleKind) -> Self {
        Self { kind, members: Vec::new(), types: Vec::new(), declared_types: 0 }
    }
}

/// The name of the column that [`Frame::divide_momenta`] adds.
pub(super) const MOMENTA_OVER_MASSES: &str = "momenta over masses";

/// A column of the masses that ASE takes where a file has neither masses nor elements. It serves only to divide momenta.
pub(super) const ELEMENT_MASSES: &str = "masses of the elements";
/// A column that numbers the names of the atoms from 1, as the key of lookups.
pub(super) const NAME_NUMBER: &str = "number of the name";

/// A column that follows from another, by a table that is complete only at the end of the file.
#[derive(Serialize, Deserialize)]
pub(super) struct Lookup {
    pub column: String,
    /// The column whose values pick an entry, counted from 1.
    pub key: String,
    pub values: Vec<f64>,
}

/// All that a parser has found beside the rows. Every rank gets it.
#[derive(Serialize, Deserialize)]
pub(super) struct Outline {
    pub format: Format,
    pub domain: StoredDomain,
    /// Whether the user has opened an axis that is periodic in the file, and atoms are outside the box along it.
    pub needs_wrapping: [bool; 3],
    /// Those of a particle's own row, and those of its row of velocities. They have no values.
    pub columns: Vec<FileColumn>,
    pub velocity_columns: Vec<FileColumn>,
    pub lookups: Vec<Lookup>,
    /// The name of each type from 1 on, if the file tells them.
    pub species: Vec<String>,
    /// Whether a column `Z` tells no more than the species do.
    pub z_repeats_species: bool,
    /// How many types there are of each `TupleKind`.
    pub tuple_types: [u32; 4],
    /// The number of particles in each frame, if all have been looked at.
    pub frame_sizes: Vec<u64>,
    /// What the user should be told, such as what was left unread.
    pub notes: Vec<String>,
}

impl Outline {
    pub fn new(domain: &Domain) -> Self {
        Self {
            format: Format::Text(TextFormat::LammpsData),
            domain: StoredDomain::of(domain),
            needs_wrapping: [false; 3],
            columns: Vec::new(),
            velocity_columns: Vec::new(),
            lookups: Vec::new(),
            species: Vec::new(),
            z_repeats_species: false,
            tuple_types: [0; 4],
            frame_sizes: Vec::new(),
            notes: Vec::new(),
        }
    }
}

/// A row starts with the id and the image.
const LEADING_WORDS: usize = 4;

pub(super) struct Frame {
    pub outline: Outline,
    pub ids: Vec<u64>,
    pub images: Vec<[i32; 3]>,
    pub columns: Vec<FileColumn>,
    /// Those of each kind that has been asked for.
    pub tuples: Vec<FileTuples>,
}

impl Frame {
    pub fn new(outline: Outline, share: Share, kinds: &[TupleKind]) -> Result<Self> {
        let Share { rows, velocities, tuples, .. } = share;
        let wanted = tuples.into_iter().filter(|tuples| kinds.contains(&tuples.kind));
        let tuples = wanted.map(|some| FileTuples { declared_types: outline.tuple_types[some.kind as usize], ..some });
        let tuples = tuples.collect();
        let columns = outline.columns.clone();
        let mut frame = Self { outline, ids: Vec::new(), images: Vec::new(), columns, tuples };
        frame.append(&rows)?;
        drop(rows);
        frame.add_velocities(&velocities)?;
        frame.look_up()?;
        Ok(frame)
    }

    fn append(&mut self, words: &[u64]) -> Result<()> {
        let words_per_row = LEADING_WORDS + self.columns.iter().map(FileColumn::words_per_row).sum::<usize>();
        let rows = words.chunks_exact(words_per_row);
        reserve(self.ids.try_reserve(rows.len()).and(self.images.try_reserve(rows.len())))?;
        self.ids.extend(rows.clone().map(|row| row[0]));
        self.images.extend(rows.clone().map(|row| [row[1] as i32, row[2] as i32, row[3] as i32]));
        let mut start = LEADING_WORDS;
        for column in &mut self.columns {
            let end = start + column.words_per_row();
            reserve(column.words.try_reserve(rows.len() * column.words_per_row()))?;
            rows.clone().for_each(|row| column.words.extend(&row[start..end]));
            start = end;
        }
        Ok(())
    }

    fn add_velocities(&mut self, values: &[f64]) -> Result<()> {
        let vectors = self.outline.velocity_columns.len();
        for (vector, column) in self.outline.velocity_columns.iter().enumerate() {
            let value_at = |row, axis| values[3 * (row * vectors + vector) + axis];
            self.columns.push(column.clone().with_values(self.ids.len(), value_at)?);
        }
        Ok(())
    }

    fn look_up(&mut self) -> Result<()> {
        for Lookup { column, key, values } in &self.outline.lookups {
            let Some(keys) = self.column(key) else { continue };
            let value_at = |row, _| values[keys.real(row, 0) as usize - 1];
            self.columns.push(FileColumn::of_reals(column, 1).with_values(self.ids.len(), value_at)?);
        }
        self.columns.retain(|column| column.name != NAME_NUMBER);
        Ok(())
    }

    /// Sends each row to a rank.
    ///
    /// Collective.
    pub fn send_rows(&mut self, context: &Context, ranks: &[usize]) -> Result<()> {
        let mut by_rank = BTreeMap::<usize, Vec<u64>>::new();
        for (row, &rank) in ranks.iter().enumerate() {
            let words = by_rank.entry(rank).or_default();
            words.push(self.ids[row]);
            words.extend(self.images[row].map(|flag| flag as u64));
            for column in &self.columns {
                words.extend(&column.words[row * column.words_per_row()..][..column.words_per_row()]);
            }
        }
        self.ids.clear();
        self.images.clear();
        self.columns.iter_mut().for_each(|column| column.words = Vec::new());
        let messages = by_rank.into_iter().map(|(rank, words)| Message::of_numbers(rank, words)).collect();
        let mut received = context.comm.relay(READING, Ok(messages))?.into_iter();
        let appended = received.try_for_each(|message| self.append(&message.numbers().collect::<Vec<_>>()));
        context.comm.all_reduce(READING, appended)
    }

    /// Wraps the positions into the box along one axis, and returns whether any has moved. The images stay as they are.
    pub fn wrap_along(&mut self, axis: usize) -> Result<bool> {
        let geometry = Geometry::of(&self.outline.domain.domain::<3>()?)?;
        let Some(old) = self.column("position") else { return Ok(false) };
        let position_at = |row| Vec3::from([0, 1, 2].map(|component| old.real(row, component)));
        let image_at = |row| {
            let fraction = geometry.fraction(position_at(row))[axis];
            let mut image = [0; 3];
            image[axis] = fraction.floor() as i32;
            image
        };
        let rows = self.ids.len();
        let has_moved = (0..rows).any(|row| image_at(row) != [0; 3]);
        let wrapped_at = |row, component: usize| (position_at(row) - geometry.shift(image_at(row)))[component];
        let wrapped = FileColumn::of_reals(&old.name, 3).with_values(rows, wrapped_at)?;
        if let Some(column) = self.columns.iter_mut().find(|column| column.name == wrapped.name) {
            *column = wrapped;
        }
        Ok(has_moved)
    }

    /// Adds a column of velocities for ASE, which stores momenta in their place.
    pub fn divide_momenta(&mut self) -> Result<()> {
        let masses = self.column("masses").or(self.column(ELEMENT_MASSES));
        let (Some(momenta), Some(masses)) = (self.column("momenta"), masses) else { return Ok(()) };
        let stated = self.column("velocity");
        // In a file that has velocities too, only ASE's own masses belong to the momenta.
        let belongs_to_momenta = ["masses", ELEMENT_MASSES].contains(&masses.name.as_str()) || stated.is_none();
        if masses.width != 1 || !belongs_to_momenta {
            return Ok(());
        }
        let velocity_at = |row, axis| {
            let momentum = momenta.real(row, axis);
            let mass = masses.real(row, 0);
            // A velocity that nobody has changed keeps its bits, which a division could alter.
            let stated = stated.map(|stated| if axis < stated.width { stated.real(row, axis) } else { 0.0 });
            let is_unchanged =
                |velocity: &f64| velocity * mass == momentum || (velocity * mass).is_nan() && momentum.is_nan();
            stated.filter(is_unchanged).unwrap_or(momentum / mass)
        };
        let velocities = FileColumn::of_reals(MOMENTA_OVER_MASSES, momenta.width);
        self.columns.push(velocities.with_values(self.ids.len(), velocity_at)?);
        Ok(())
    }

    /// The column of this name, or of a synonym.
    pub fn column(&self, name: &str) -> Option<&FileColumn> {
        names::find(&self.columns, |column| &column.name, name)
    }
}
