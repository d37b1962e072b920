//! What the columns of a dump mean, by their names.

use super::{AXES, VECTORS};
use crate::domain::Domain;
use crate::error::{Result, error, require};
use crate::io::frame::FileColumn;
use crate::io::lines::{any_real, quoted, real, whole};
use crate::kernel::scalar::Value;
use crate::math::Vec3;
use std::collections::HashMap;

const MOST_COLUMNS: usize = 4096;

/// The column that gives one coordinate.
#[derive(Clone, Copy)]
struct Coordinate {
    place: usize,
    /// Whether it is a fraction of the edge.
    is_scaled: bool,
    is_unwrapped: bool,
    /// The column of its image flag. An unwrapped coordinate has none.
    image: Option<usize>,
}

/// Columns that make up one quantity. A two-dimensional vector has none for z.
struct ColumnGroup {
    name: String,
    places: Vec<Option<usize>>,
}

/// The numbers are places among the words of a row.
pub(super) struct DumpColumns {
    pub words: usize,
    pub id: Option<usize>,
    pub atom_type: Option<usize>,
    /// That of the element or of the type's label.
    pub name: Option<usize>,
    coordinates: [Option<Coordinate>; 3],
    others: Vec<ColumnGroup>,
}

/// The columns that have not been given a meaning yet.
struct Unclaimed<'a>(HashMap<&'a str, usize>);

impl Unclaimed<'_> {
    fn claim(&mut self, name: &str) -> Option<usize> {
        self.0.remove(name)
    }

    /// Of several forms, it takes one that tells the image, and rather one that is not scaled.
    fn coordinate(&mut self, axis: &str) -> Option<Coordinate> {
        let image = self.claim(&format!("i{axis}"));
        let mut form = |suffix: &str, is_scaled, image| {
            let is_unwrapped = suffix.ends_with('u');
            self.claim(&format!("{axis}{suffix}")).map(|place| Coordinate { place, is_scaled, is_unwrapped, image })
        };
        let wrapped = form("", false, image).or(form("s", true, image));
        let unwrapped = form("u", false, None).or(form("su", true, None));
        if image.is_some() { wrapped.or(unwrapped) } else { unwrapped.or(wrapped) }
    }

    /// The quantity that this column is the first of: a vector, an array as in `c_stress[1]`, or else a number.
    fn quantity_from(&mut self, name: &str) -> ColumnGroup {
        if let Some(stem) = name.strip_suffix(['x', 'y', 'z'])
            && AXES[..2].iter().all(|axis| self.0.contains_key(&*format!("{stem}{axis}")))
        {
            let name = VECTORS.iter().find(|(short, _)| *short == stem).map_or(stem, |(_, long)| long);
            return ColumnGroup {
                name: name.into(),
                places: AXES.map(|axis| self.claim(&format!("{stem}{axis}"))).into(),
            };
        }
        if let Some(stem) = name.strip_suffix("[1]") {
            let places = (1..).map_while(|index| self.claim(&format!("{stem}[{index}]"))).map(Some).collect();
            return ColumnGroup { name: stem.into(), places };
        }
        ColumnGroup { name: name.into(), places: vec![self.claim(name)] }
    }
}

impl DumpColumns {
    pub fn new(names: &[&str]) -> Result<Self> {
        require!(names.len() <= MOST_COLUMNS, "the frame has over {MOST_COLUMNS} columns");
        let mut unclaimed = Unclaimed(HashMap::new());
        for (place, name) in names.iter().enumerate() {
            require!(unclaimed.0.insert(name, place).is_none(), "the column {} is repeated", quoted(name));
        }
        let coordinates = AXES.map(|axis| unclaimed.coordinate(axis));
        require!(
            coordinates[0].and(coordinates[1]).is_some(),
            "the columns have no positions, such as `x y z`, `xu yu zu` or `xs ys zs`"
        );
        let id = unclaimed.claim("id");
        let atom_type = unclaimed.claim("type");
        let name = unclaimed.claim("element").or(unclaimed.claim("typelabel"));
        let mut others = Vec::new();
        for name in names {
            if unclaimed.0.contains_key(name) {
                others.push(unclaimed.quantity_from(name));
            }
        }
        Ok(Self { words: names.len(), id, atom_type, name, coordinates, others })
    }

    /// The columns that `read_values` fills.
    pub fn columns(&self) -> Vec<FileColumn> {
        let others = self.others.iter().map(|other| FileColumn::of_reals(&other.name, other.places.len()));
        [FileColumn::of_reals("position", 3)].into_iter().chain(others).collect()
    }

    pub fn check_box(&self, domain: &Domain) -> Result<()> {
        let [a, b, c] = domain.edges();
        let is_upright = [a[1], a[2], b[0], b[2], c[0], c[1]] == [0.0; 6];
        let scaled = self.coordinates.iter().flatten().filter(|coordinate| coordinate.is_scaled).count();
        let is_mixed = scaled > 0 && scaled < self.coordinates.iter().flatten().count();
        require!(is_upright || !is_mixed, "in a tilted box, all coordinates must be scaled, or none");
        // Unwrapping along a tilted edge changes the other coordinates too. Fractions of the edges are independent.
        let is_unwrapped = |axis: usize| self.coordinates[axis].map(|coordinate| coordinate.is_unwrapped);
        let differ = |one, other| is_unwrapped(one).zip(is_unwrapped(other)).is_some_and(|(one, other)| one != other);
        let couples_them = |axis: usize| (0..3).any(|other| domain.edges()[axis][other] != 0.0 && differ(axis, other));
        require!(
            scaled > 0 || !(0..3).any(couples_them),
            "in a tilted box, all coordinates must be unwrapped, or none: dump `xu yu zu` or `x y z`"
        );
        Ok(())
    }

    pub fn position_in(&self, words: &[&str], domain: &Domain) -> Result<Vec3> {
        let mut position = Vec3::ZERO;
        for (axis, coordinate) in self.coordinates.iter().enumerate() {
            let Some(coordinate) = coordinate else { continue };
            let value = real(words[coordinate.place])?;
            if coordinate.is_scaled {
                position += domain.edges()[axis] * value;
                position[axis] += domain.origin()[axis];
            } else {
                position[axis] += value;
            }
        }
        Ok(position)
    }

    pub fn image_in(&self, words: &[&str]) -> Result<[i32; 3]> {
        let along = |axis: usize| {
            let place = self.coordinates[axis].and_then(|coordinate| coordinate.image);
            place.map_or(Ok(0), |place| whole(words[place], "image flag"))
        };
        Ok([along(0)?, along(1)?, along(2)?])
    }

    pub fn read_values(&self, words: &[&str], position: Vec3, values: &mut Vec<Value>) -> Result<()> {
        values.clear();
        values.extend(position.0.map(Value::Real));
        for place in self.others.iter().flat_map(|other| &other.places) {
            values.push(Value::Real(place.map_or(Ok(0.0), |place| exact_real(words[place]))?));
        }
        Ok(())
    }
}

/// A dump does not say which columns are integers, so all are read as reals, which must not round one.
fn exact_real(word: &str) -> Result<f64> {
    let value = any_real(word)?;
    let is_rounded = value.abs() >= 2_f64.powi(53) && word.parse::<i128>().is_ok_and(|whole| whole != value as i128);
    if is_rounded {
        Err(error!(Input, "the integer {} is too large to be read exactly", quoted(word)))
    } else {
        Ok(value)
    }
}
