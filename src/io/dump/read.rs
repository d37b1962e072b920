//! Reads a frame of a dump.

use super::columns::DumpColumns;
use super::{ITEM, overhangs};
use crate::domain::Domain;
use crate::error::{Result, error, require};
use crate::io::frame::{FileColumn, Outline};
use crate::io::frames::{self, FrameChoice, FrameHeader};
use crate::io::lines::{Lines, integer, quoted, real, whole};
use crate::io::open_axes::GrowingBox;
use crate::io::share::RowSender;
use crate::io::species::{Numbering, Species};
use crate::io::text_series::{FOREIGN, SeriesFrame};
use crate::kernel::scalar::Value;
use crate::math::Vec3;

pub(in crate::io) struct DumpHeader {
    count: u64,
    domain: Domain,
    columns: DumpColumns,
}

fn next_line<'a>(lines: &'a mut Lines<'_>) -> Result<&'a str> {
    require!(lines.advance_to_content()?, "the frame ends before `ITEM: ATOMS`");
    Ok(lines.content())
}

/// The three lines of the box, with `N` numbers each.
fn box_numbers<const N: usize>(lines: &mut Lines<'_>) -> Result<[[f64; N]; 3]> {
    let mut line = || {
        let numbers = next_line(lines)?.split_whitespace().map(real).collect::<Result<Vec<_>>>()?;
        <[f64; N]>::try_from(numbers)
            .map_err(|found| error!(Input, "the line has {} numbers, but needs {N}", found.len()))
    };
    Ok([line()?, line()?, line()?])
}

fn within_bounds(bounds: [[f64; 2]; 3], tilts: [f64; 3]) -> Result<Domain> {
    let overhangs = overhangs(tilts);
    let [low, high] = [0, 1].map(|side| Vec3::from([0, 1, 2].map(|axis| bounds[axis][side] - overhangs[axis][side])));
    let size = high - low;
    require!(size.0.iter().all(|&length| length > 0.0), "the bounds of the box must ascend");
    let [xy, xz, yz] = tilts;
    Ok(Domain::tilted(low, [[size[0], 0.0, 0.0], [xy, size[1], 0.0], [xz, yz, size[2]]]))
}

/// `words` are those after `BOX BOUNDS`. Old dumps do not say which axes are periodic, and then all are.
fn read_box(lines: &mut Lines<'_>, words: &[&str]) -> Result<Domain> {
    let (domain, flags) = match words {
        ["abc", "origin", flags @ ..] => {
            let numbers = box_numbers::<4>(lines)?;
            (Domain::tilted(numbers.map(|line| line[3]), numbers.map(|[x, y, z, _]| [x, y, z])), flags)
        }
        ["xy", "xz", "yz", flags @ ..] => {
            let numbers = box_numbers::<3>(lines)?;
            (within_bounds(numbers.map(|[low, high, _]| [low, high]), numbers.map(|line| line[2]))?, flags)
        }
        flags => (within_bounds(box_numbers(lines)?, [0.0; 3])?, flags),
    };
    let is_flag = |flag: &&str| *flag == "pp" || flag.len() == 2 && flag.chars().all(|side| "fsm".contains(side));
    require!(
        flags.is_empty() || flags.len() == 3 && flags.iter().all(is_flag),
        "the box has the boundaries {}, but needs three such as `pp pp ff`",
        quoted(&flags.join(" "))
    );
    Ok(domain.with_periodic([0, 1, 2].map(|axis| flags.get(axis).is_none_or(|flag| *flag == "pp"))))
}

impl DumpHeader {
    fn next_row(&self, lines: &mut Lines<'_>, found: u64) -> Result<()> {
        frames::next_row(lines, found, self.count)?;
        require!(!Self::starts_at(lines), "the frame ends after {found} rows, but declares {}", self.count);
        Ok(())
    }

    fn check_end(&self, lines: &mut Lines<'_>) -> Result<()> {
        if lines.advance_to_content()? {
            let is_row = !Self::starts_at(lines) && lines.content().split_whitespace().count() == self.columns.words;
            require!(!is_row, "the frame has more rows than the {} that it declares", self.count);
            lines.put_back();
        }
        Ok(())
    }
}

impl FrameHeader for DumpHeader {
    fn starts_at(lines: &Lines<'_>) -> bool {
        lines.text().starts_with(ITEM)
    }

    fn read(lines: &mut Lines<'_>) -> Result<Self> {
        let mut count = None;
        let mut domain = None;
        loop {
            let line = lines.content().to_owned();
            let item = line.strip_prefix(ITEM);
            let item = item.ok_or_else(|| error!(Input, "{} is where a line `ITEM: ...` should be", quoted(&line)))?;
            match item.split_whitespace().collect::<Vec<_>>()[..] {
                ["NUMBER", "OF", "ATOMS"] => count = Some(integer(next_line(lines)?, "number of atoms")?),
                ["NUMBER", "OF", ..] => return Err(error!(Input, "this is a dump of other things than atoms")),
                ["BOX", "BOUNDS", ref words @ ..] => domain = Some(read_box(lines, words)?),
                ["ATOMS", ref names @ ..] => {
                    let count = count.ok_or_else(|| error!(Input, "the frame has no `ITEM: NUMBER OF ATOMS`"))?;
                    let domain = domain.ok_or_else(|| error!(Input, "the frame has no `ITEM: BOX BOUNDS`"))?;
                    return Ok(Self { count, domain, columns: DumpColumns::new(names)? });
                }
                // The step, the time and the units mean nothing to particles.
                _ => {
                    while !next_line(lines)?.starts_with(ITEM) {}
                    continue;
                }
            }
            next_line(lines)?;
        }
    }

    fn count(&self) -> u64 {
        self.count
    }

    fn skip_rest(&self, lines: &mut Lines<'_>) -> Result<Option<String>> {
        (0..self.count).try_for_each(|found| self.next_row(lines, found))?;
        let note = if self.count > 0 && lines.words().count() < self.columns.words {
            Some(format!("the row in line {} lacks columns, so its frame is not whole", lines.number))
        } else {
            lines.note_of_cut()
        };
        self.check_end(lines)?;
        Ok(note)
    }

    fn read_rest(self, lines: &mut Lines<'_>, rows: &mut RowSender<'_, '_>, choice: FrameChoice) -> Result<Outline> {
        let Self { domain, columns, .. } = &self;
        columns.check_box(domain)?;
        let mut room = GrowingBox::new(domain.origin(), domain.edges(), domain.periodic_axes())?;
        let mut species = Species::default();
        let mut type_place = columns.atom_type;
        let mut name_place = columns.name;
        let mut values = Vec::new();
        for row in 0..self.count {
            self.next_row(lines, row)?;
            let words: Vec<_> = lines.words().take(columns.words + 1).collect();
            require!(words.len() >= columns.words, "the row has {} columns, but needs {}", words.len(), columns.words);
            require!(words.len() == columns.words, "the row has more than the {} columns of its frame", columns.words);
            // The column `type` may have labels.
            if row == 0 && type_place.is_some_and(|place| words[place].starts_with(char::is_alphabetic)) {
                name_place = type_place.take();
            }
            let id = columns.id.map_or(Ok(row + 1), |place| whole(words[place], "atom id"))?;
            let position = columns.position_in(&words, domain)?;
            room.include(position);
            columns.read_values(&words, position, &mut values)?;
            let atom_type =
                type_place.map(|place| whole::<u32>(words[place], "atom type").map(f64::from)).transpose()?;
            values.extend(atom_type.map(Value::Real));
            if let Some(place) = name_place {
                values.push(species.add(words[place], atom_type)?);
            }
            rows.particle(lines.number, id, columns.image_in(&words)?, &values)?;
        }
        let note_of_cut = lines.note_of_cut();
        self.check_end(lines)?;

        let mut outline = room.into_outline(choice.periodic);
        outline.notes.extend(note_of_cut);
        outline.columns = columns.columns();
        outline.columns.extend(type_place.map(|_| FileColumn::of_reals("type", 1)));
        if name_place.is_some() {
            // The order of a dump's rows changes from frame to frame.
            let numbering = if type_place.is_some() { Numbering::Stated } else { Numbering::Alphabetical };
            species.complete(&mut outline, numbering);
        }
        Ok(outline)
    }
}

/// The nine lines that start a frame of a series.
pub(in crate::io) fn read_series_header(lines: &[String]) -> Result<SeriesFrame> {
    let is_as_written = lines[0] == "ITEM: TIMESTEP" && lines[8].starts_with("ITEM: ATOMS");
    let frame = lines[1].parse().ok().zip(lines[3].parse().ok()).map(|(time, rows)| SeriesFrame { time, rows });
    frame.filter(|_| is_as_written).ok_or_else(|| error!(Input, "{FOREIGN}"))
}
