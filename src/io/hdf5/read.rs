//! Reads a frame of H5MD.

use super::h5md::SPECIES_NAMES;
use super::{OrOurs, attributes, open};
use crate::error::{Result, error, require};
use crate::io::frame::{FileColumn, Outline};
use crate::io::frames::{FrameChoice, ONLY_FIRST_FRAME, no_such_frame};
use crate::io::lines::quoted;
use crate::io::open_axes::GrowingBox;
use crate::io::share::RowSender;
use crate::kernel::scalar::Value;
use crate::math::{Vec3, VecN};
use hdf5_metno::types::{IntSize, TypeDescriptor};
use hdf5_metno::{Dataset, Group, H5Type, Hyperslab, OpenMode, SliceOrIndex};
use std::ops::Range;
use std::path::Path;

const MOST_COLUMNS: usize = 4096;
/// So many values are read at a time.
const BLOCK_VALUES: usize = 1 << 20;

/// A dataset may declare any size and store nothing. Deflate, at its best, shrinks data to a thousandth.
fn check_is_stored(dataset: &Dataset, values: u128) -> Result<()> {
    let most = BLOCK_VALUES as u128 + 1100 * u128::from(dataset.storage_size());
    require!(values <= most, "{} declares {values} values, but the file does not have them", quoted(&dataset.name()));
    Ok(())
}

/// The steps at which a quantity has values: a list, or an interval and the attribute `offset`.
fn steps_of(group: &Group, frames: usize) -> Result<Vec<i64>> {
    let steps = group.dataset("step").ours()?;
    if !steps.is_scalar() {
        require!(steps.ndim() == 1, "{} is not a list", quoted(&steps.name()));
        check_is_stored(&steps, steps.size() as u128)?;
        return Ok(steps.read_raw().ours()?.into_iter().take(frames).collect());
    }
    let interval: i64 = steps.read_scalar().ours()?;
    let offset = steps.attr("offset").and_then(|offset| offset.read_scalar::<i64>()).unwrap_or(0);
    Ok((0..frames as i64).map(|frame| offset.wrapping_add(interval.wrapping_mul(frame))).collect())
}

/// The values of one quantity at one step.
struct Element {
    dataset: Dataset,
    /// Its place along the first axis, unless the quantity is the same at all times.
    frame: Option<usize>,
    /// The lengths of the other axes.
    shape: Vec<usize>,
    stored: TypeDescriptor,
}

impl Element {
    /// The dataset of a quantity that changes with time, and its steps.
    fn series(group: &Group) -> Result<(Dataset, Vec<i64>)> {
        let dataset = group.dataset("value").ours()?;
        let frames = dataset.shape().first().copied().unwrap_or(0);
        check_is_stored(&dataset, frames as u128)?;
        Ok((dataset, steps_of(group, frames)?))
    }

    /// There is none if the quantity is missing, or has no value at this step. `likely_frame` is tried first.
    fn find(parent: &Group, name: &str, step: i64, likely_frame: usize) -> Result<Option<Self>> {
        let (dataset, frame) = match (parent.dataset(name), parent.group(name)) {
            (Ok(dataset), _) => (dataset, None),
            (_, Ok(group)) if group.link_exists("value") => {
                let (dataset, steps) = Self::series(&group)?;
                let likely = Some(likely_frame).filter(|&frame| steps.get(frame) == Some(&step));
                let Some(frame) = likely.or(steps.iter().position(|&other| other == step)) else { return Ok(None) };
                (dataset, Some(frame))
            }
            _ => return Ok(None),
        };
        let shape = dataset.shape().split_off(usize::from(frame.is_some()));
        let stored = dataset.dtype().and_then(|stored| stored.to_descriptor()).ours()?;
        Ok(Some(Self { dataset, frame, shape, stored }))
    }

    /// The number of values in a row.
    fn width(&self) -> usize {
        self.shape.iter().skip(1).fold(1, |width, &length| width.saturating_mul(length))
    }

    fn is_numeric(&self) -> bool {
        matches!(self.stored, TypeDescriptor::Float(_)) || self.has_integers()
    }

    fn has_integers(&self) -> bool {
        matches!(self.stored, TypeDescriptor::Integer(_) | TypeDescriptor::Unsigned(_))
    }

    fn read_as<T: H5Type + Copy>(&self, rows: Range<usize>, value_of: fn(T) -> Value) -> Result<Vec<Value>> {
        let mut axes: Vec<SliceOrIndex> = self.frame.map(Into::into).into_iter().chain([rows.into()]).collect();
        axes.extend(self.shape[1..].iter().map(|&length| SliceOrIndex::from(0..length)));
        let values = self.dataset.read_slice::<T, _, ndarray::IxDyn>(Hyperslab::from(axes)).ours()?;
        Ok(values.iter().copied().map(value_of).collect())
    }

    fn read(&self, rows: Range<usize>) -> Result<Vec<Value>> {
        match self.stored {
            TypeDescriptor::Unsigned(IntSize::U8) => self.read_as(rows, |value: u64| Value::Integer(value.into())),
            _ if self.has_integers() => self.read_as(rows, |value: i64| Value::Integer(value.into())),
            _ => self.read_as(rows, Value::Real),
        }
    }
}

/// Up to three values, filled up with zeros.
fn vector(values: &[Value]) -> Vec3 {
    VecN([0, 1, 2].map(|axis| values.get(axis).map_or(0.0, |value| value.to_f64())))
}

fn read_box(
    group: &Group,
    dimensions: usize,
    find: impl Fn(&Group, &str) -> Result<Option<Element>>,
) -> Result<GrowingBox> {
    let the_box = group.group("box").map_err(|_| error!(Input, "the particles have no `box`"))?;
    let boundary = attributes::texts(&the_box, "boundary")?;
    require!(boundary.len() == dimensions, "the box needs a `boundary` for each of {dimensions} axes");
    let periodic = [0, 1, 2].map(|axis| boundary.get(axis).is_some_and(|word| word == "periodic"));
    let numbers = |name| -> Result<Vec<Value>> {
        let Some(element) = find(&the_box, name)? else { return Ok(Vec::new()) };
        let is_sound = element.shape == [dimensions] || element.shape == [dimensions; 2];
        require!(is_sound, "the `{name}` of the box must be a vector or a matrix of {dimensions} dimensions");
        element.read(0..dimensions)
    };
    let stated = numbers("edges")?;
    require!(!stated.is_empty() || periodic == [false; 3], "the box is periodic, but has no `edges` at this step");
    let mut edges = [Vec3::ZERO; 3];
    for (axis, edge) in edges.iter_mut().enumerate().take(dimensions) {
        match stated.len() > dimensions {
            true => *edge = vector(&stated[axis * dimensions..][..dimensions]),
            false => edge[axis] = vector(&stated)[axis],
        }
    }
    GrowingBox::new(vector(&numbers("offset")?), edges, periodic)
}

/// The quantities of the particles.
struct Elements {
    position: Element,
    image: Option<Element>,
    id: Option<Element>,
    others: Vec<Element>,
}

impl Elements {
    /// A negative id marks a row that has no particle at this step.
    fn send(&self, room: &mut GrowingBox, rows: &mut RowSender<'_, '_>) -> Result<()> {
        let count = self.position.shape[0];
        let dimensions = self.position.width();
        let block_rows = BLOCK_VALUES / (7 + self.others.iter().map(Element::width).sum::<usize>());
        let mut values = Vec::new();
        for first in (0..count).step_by(block_rows) {
            let block = first..count.min(first + block_rows);
            let read = |element: &Element| element.read(block.clone());
            let positions = read(&self.position)?;
            let images = self.image.as_ref().map(read).transpose()?;
            let ids = self.id.as_ref().map(read).transpose()?;
            let others = self.others.iter().map(read).collect::<Result<Vec<_>>>()?;
            for row in 0..block.len() {
                let id = ids.as_ref().map_or(Some((first + row + 1) as i128), |ids| ids[row].to_integer());
                let id = id.ok_or_else(|| error!(Input, "the id of row {} is not a whole number", first + row))?;
                let Ok(id) = u64::try_from(id) else { continue };
                let position = vector(&positions[row * dimensions..][..dimensions]);
                require!(position.0.iter().all(|x| x.is_finite()), "the position of particle {id} is not finite");
                room.include(position);
                let image =
                    images.as_ref().map_or(Vec3::ZERO, |images| vector(&images[row * dimensions..][..dimensions]));
                values.clear();
                values.extend(position.0.map(Value::Real));
                for (element, all) in self.others.iter().zip(&others) {
                    values.extend(&all[row * element.width()..][..element.width()]);
                }
                rows.particle(0, id, image.0.map(|flag| flag as i32), &values)?;
            }
        }
        Ok(())
    }
}

/// The first group of particles, with a note if there are more.
fn first_group(file: &Group, notes: &mut Vec<String>) -> Result<Group> {
    let names = file.group("particles").and_then(|all| all.member_names()).unwrap_or_default();
    let first = names.first().ok_or_else(|| error!(Input, "this is HDF5, but not H5MD with a group in `particles`"))?;
    if names.len() > 1 {
        notes.push(format!("of {} groups of particles, only {} is read", names.len(), quoted(first)));
    }
    file.group(&format!("particles/{first}")).ours()
}

pub(in crate::io) fn read(path: &Path, rows: &mut RowSender<'_, '_>, choice: FrameChoice) -> Result<Outline> {
    let file = open(path, OpenMode::Read).map_err(|cause| error!(Input, "{cause}"))?;
    let mut notes = Vec::new();
    let group = first_group(&file, &mut notes)?;
    require!(group.link_exists("position"), "the particles have no `position`");
    let steps =
        group.group("position").map_or(Ok(vec![0]), |position| Element::series(&position).map(|(_, steps)| steps))?;
    let frame = choice.frame.unwrap_or(0);
    let step = steps.get(frame).ok_or_else(|| no_such_frame(frame, steps.len()))?;
    if choice.frame.is_none() && steps.len() > 1 {
        notes.push(ONLY_FIRST_FRAME.into());
    }
    let find = |parent: &Group, name: &str| Element::find(parent, name, *step, frame);

    let position = find(&group, "position")?.filter(|position| matches!(position.shape[..], [_, 1..=3]));
    let position =
        position.ok_or_else(|| error!(Input, "`position` must have one to three numbers for each particle"))?;
    let [count, dimensions] = [position.shape[0], position.shape[1]];
    check_is_stored(&position.dataset, count as u128)?;
    if let [unit] = &attributes::texts(&position.dataset, "unit")?[..] {
        notes.push(format!("the values are taken in the file's own units, with lengths in {}", quoted(unit)));
    }
    let mut room = read_box(&group, dimensions, find)?;
    let of_shape = |name, shape: &[usize]| {
        let element = find(&group, name)?;
        require!(element.as_ref().is_none_or(|found| found.shape == shape), "`{name}` must have the shape {shape:?}");
        Ok(element)
    };
    let image = of_shape("image", &[count, dimensions])?;
    let mut elements = Elements { position, image, id: of_shape("id", &[count])?, others: Vec::new() };

    let mut columns = vec![FileColumn::of_reals("position", 3)];
    for name in
        group.member_names().ours()?.iter().filter(|name| !["box", "position", "image", "id"].contains(&name.as_str()))
    {
        let fits =
            |element: &Element| element.is_numeric() && element.shape.first() == Some(&count) && element.width() > 0;
        let Some(element) = find(&group, name)?.filter(fits) else {
            notes.push(format!("{} has no numbers for each particle at this step, and is skipped", quoted(name)));
            continue;
        };
        let width = element.width();
        require!(
            width.saturating_add(columns.iter().map(|column| column.width).sum()) <= MOST_COLUMNS,
            "the particles have over {MOST_COLUMNS} columns"
        );
        let name = if name == "species" { "type" } else { name };
        columns.push(if element.has_integers() {
            FileColumn::of_integers(name, width)
        } else {
            FileColumn::of_reals(name, width)
        });
        elements.others.push(element);
    }
    elements.send(&mut room, rows)?;

    let mut outline = room.into_outline(choice.periodic);
    outline.notes.extend(notes);
    let species = attributes::texts(&group, SPECIES_NAMES)?;
    Ok(Outline { columns, species, frame_sizes: vec![count as u64; steps.len()], ..outline })
}
