//! Triangles from STL files, binary or text.

use super::dealer::Dealer;
use super::frame::reserve;
use super::input::{InputFile, READING};
use super::lines::{Lines, quoted, real};
use crate::context::Context;
use crate::domain::Domain;
use crate::error::{Error, Result, error, require};
use crate::math::{Facet, Real, Vec3};
use crate::particles::Particles;
use std::io::{BufReader, ErrorKind, Read};
use std::path::Path;

/// A binary file starts with a title of any bytes, and then the number of its triangles.
const TITLE_BYTES: usize = 80;
const HEADER_BYTES: usize = TITLE_BYTES + 4;
/// A normal, three corners, and two bytes that are not used.
const TRIANGLE_BYTES: usize = 50;

/// Deals the triangles to the ranks in turn. A record has a triangle's number from 1, and its nine coordinates.
struct Triangles<'a, 'b> {
    dealer: &'a mut Dealer<'b>,
    count: u64,
}

impl Triangles<'_, '_> {
    fn add(&mut self, corners: [Vec3; 3]) -> Result<()> {
        let rank = self.count as usize % self.dealer.ranks();
        self.count += 1;
        let mut record = [self.count; 10];
        record[1..].copy_from_slice(corners.map(|corner| corner.0.map(f64::to_bits)).as_flattened());
        self.dealer.send(rank, 0, &record)
    }
}

/// Many binary files have a title that starts with `solid`, as text does. But the count after it has a zero byte, which
/// text has only in UTF-16.
fn is_binary(start: &[u8]) -> bool {
    let is_utf16 = start.starts_with(&[0xff, 0xfe]) || start.starts_with(&[0xfe, 0xff]);
    let is_control = |byte: &u8| *byte < b'\t';
    start.len() == HEADER_BYTES && !is_utf16 && start[TITLE_BYTES..].iter().any(is_control)
}

fn read_binary(header: &[u8], file: impl Read, triangles: &mut Triangles<'_, '_>) -> Result<()> {
    let declared = u32::from_le_bytes(header[TITLE_BYTES..].as_chunks().0[0]);
    let mut file = BufReader::new(file);
    let mut bytes = [0; TRIANGLE_BYTES];
    for number in 1..=declared {
        file.read_exact(&mut bytes).map_err(|cause| match cause.kind() {
            ErrorKind::UnexpectedEof => {
                error!(Input, "it ends in triangle {number}, but its header declares {declared}")
            }
            _ => cause.into(),
        })?;
        let numbers = bytes.as_chunks().0;
        let corner = |k: usize| Vec3::from([0, 1, 2].map(|axis| f64::from(f32::from_le_bytes(numbers[3 * k + axis]))));
        let corners = [corner(1), corner(2), corner(3)];
        let is_finite = corners.iter().flat_map(|corner| corner.0).all(f64::is_finite);
        require!(is_finite, "a corner of triangle {number} is not finite");
        triangles.add(corners)?;
    }
    require!(file.read(&mut bytes)? == 0, "it goes on after the {declared} triangles that its header declares");
    Ok(())
}

/// Moves to the next line that is not blank, and returns its first word in small letters. That is empty at the end.
fn next_keyword(lines: &mut Lines<'_>) -> Result<String> {
    lines.advance_to_content()?;
    Ok(lines.content().split_whitespace().next().unwrap_or("").to_ascii_lowercase())
}

fn unexpected(lines: &Lines<'_>, wanted: &str) -> Error {
    match lines.text() {
        "" => error!(Input, "it ends where {wanted} should be"),
        text => error!(Input, "{} is where {wanted} should be", quoted(text)),
    }
}

fn expect(lines: &mut Lines<'_>, keyword: &str) -> Result<()> {
    if next_keyword(lines)? == keyword { Ok(()) } else { Err(unexpected(lines, &format!("`{keyword}`"))) }
}

fn read_vertex(lines: &mut Lines<'_>) -> Result<Vec3> {
    expect(lines, "vertex")?;
    let words: Vec<_> = lines.content().split_whitespace().skip(1).collect();
    let [x, y, z] = words[..] else { return Err(error!(Input, "a vertex has {} numbers, not 3", words.len())) };
    Ok(Vec3::new(real(x)?, real(y)?, real(z)?))
}

/// A file may have several solids. Normals follow from the corners, so those of the file are not read.
fn read_text(lines: &mut Lines<'_>, triangles: &mut Triangles<'_, '_>) -> Result<()> {
    expect(lines, "solid")?;
    loop {
        match next_keyword(lines)?.as_str() {
            "facet" => {
                expect(lines, "outer")?;
                triangles.add([read_vertex(lines)?, read_vertex(lines)?, read_vertex(lines)?])?;
                expect(lines, "endloop")?;
                expect(lines, "endfacet")?;
            }
            "endsolid" => match next_keyword(lines)?.as_str() {
                "" => return Ok(()),
                "solid" => {}
                _ => return Err(unexpected(lines, "`solid` or the end of the file")),
            },
            _ => return Err(unexpected(lines, "`facet` or `endsolid`")),
        }
    }
}

fn read(mut file: Box<dyn Read>, dealer: &mut Dealer<'_>) -> Result<()> {
    let mut triangles = Triangles { dealer, count: 0 };
    let mut start = Vec::new();
    file.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut start)?;
    if is_binary(&start) {
        read_binary(&start, file, &mut triangles).map_err(|cause| cause.at("as a binary STL file"))?;
    } else {
        let mut lines = Lines::new(start.as_slice().chain(file));
        read_text(&mut lines, &mut triangles).map_err(|cause| lines.locate(cause))?;
    }
    require!(triangles.count > 0, "it has no triangles");
    Ok(())
}

impl<R: Real> Facet<R> {
    /// Reads the triangles of an STL file, binary or text, into a set in this box. Their ids count them from 1.
    ///
    /// The file has no units. To scale or move the wall, give each facet new corners with
    /// [`for_each`](Particles::for_each) before the first pair loop, by which time their centres must be inside the box.
    ///
    /// Collective.
    ///
    /// ```
    /// use corpuscle::walls::Facet;
    /// use corpuscle::{Config, Domain, Vec3};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("floor.stl");
    /// let facet = "facet normal 0 0 1\nouter loop\nvertex 0 0 1\nvertex 4 0 1\nvertex 0 2 1\nendloop\nendfacet";
    /// std::fs::write(&path, format!("solid floor\n{facet}\nendsolid floor\n"))?;
    ///
    /// let mut wall = Facet::<f64>::read_stl(&Config::new().local()?, Domain::open([0.0; 3], [9.0; 3]), &path)?;
    /// assert_eq!(wall.get(0)?.area_vector(), Vec3::new(0.0, 0.0, 4.0));
    /// # Ok::<(), corpuscle::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails if the file cannot be read, is cut short or damaged, has no triangles, or differs among the ranks. The
    /// message names the line or the triangle.
    #[track_caller]
    pub fn read_stl(context: &Context, domain: Domain, path: impl AsRef<Path>) -> Result<Particles<Self>> {
        let input = InputFile::new(path.as_ref().into());
        let mut ids = Vec::new();
        let mut own = Vec::new();
        let take = |record: &[u64]| {
            reserve(ids.try_reserve(1).and(own.try_reserve(1)))?;
            let corners: &[[u64; 3]] = record[1..].as_chunks().0;
            ids.push(record[0]);
            own.push(Self::new([0, 1, 2].map(|k| Vec3::from(corners[k].map(f64::from_bits)).cast())));
            Ok(())
        };
        input.deal(context, "STL", take, read)?;

        let mut facets = Particles::new(context, domain)?;
        context.comm.all_reduce(READING, facets.set.append_on_host(own, &ids, &vec![[0; 3]; ids.len()]))?;
        Ok(facets)
    }
}
