//! Triangles from STL files, binary or text.

use super::format::is_gzipped;
use super::frame::Share;
use super::input::{InputFile, READING};
use super::lines::{Lines, quoted, real};
use crate::comm::Fingerprint;
use crate::context::Context;
use crate::domain::Domain;
use crate::error::{Error, Result, error, require};
use crate::math::{Facet, Real, Vec3};
use crate::particles::Particles;
use flate2::read::MultiGzDecoder;
use std::fs::File;
use std::io::{BufReader, ErrorKind, Read};
use std::path::Path;

/// A binary file starts with a title of any bytes, and then the number of its triangles.
const TITLE_BYTES: usize = 80;
const HEADER_BYTES: usize = TITLE_BYTES + 4;
/// A normal, three corners, and two bytes that are not used.
const TRIANGLE_BYTES: usize = 50;

/// This rank's share of the triangles, each with its number from 1.
#[derive(Default)]
struct Triangles {
    own: Vec<(u64, [Vec3; 3])>,
    count: u64,
    checksum: crc32fast::Hasher,
}

impl Triangles {
    fn add(&mut self, share: Share, corners: [Vec3; 3]) {
        if self.count as usize % share.ranks == share.rank {
            self.own.push((self.count + 1, corners));
        }
        self.count += 1;
        corners.iter().flat_map(|corner| corner.0).for_each(|x| self.checksum.update(&x.to_le_bytes()));
    }
}

/// Many binary files have a title that starts with `solid`, as text does. But the count after it has a zero byte, which
/// text has only in UTF-16.
fn is_binary(start: &[u8]) -> bool {
    let is_utf16 = start.starts_with(&[0xff, 0xfe]) || start.starts_with(&[0xfe, 0xff]);
    let is_control = |byte: &u8| *byte < b'\t';
    start.len() == HEADER_BYTES && !is_utf16 && start[TITLE_BYTES..].iter().any(is_control)
}

fn read_binary(header: &[u8], file: impl Read, share: Share) -> Result<Triangles> {
    let declared = u32::from_le_bytes(header[TITLE_BYTES..].as_chunks().0[0]);
    let mut file = BufReader::new(file);
    let mut triangles = Triangles::default();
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
        triangles.add(share, corners);
    }
    require!(file.read(&mut bytes)? == 0, "it goes on after the {declared} triangles that its header declares");
    Ok(triangles)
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
fn read_text(lines: &mut Lines<'_>, share: Share) -> Result<Triangles> {
    let mut triangles = Triangles::default();
    expect(lines, "solid")?;
    loop {
        match next_keyword(lines)?.as_str() {
            "facet" => {
                expect(lines, "outer")?;
                triangles.add(share, [read_vertex(lines)?, read_vertex(lines)?, read_vertex(lines)?]);
                expect(lines, "endloop")?;
                expect(lines, "endfacet")?;
            }
            "endsolid" => match next_keyword(lines)?.as_str() {
                "" => return Ok(triangles),
                "solid" => {}
                _ => return Err(unexpected(lines, "`solid` or the end of the file")),
            },
            _ => return Err(unexpected(lines, "`facet` or `endsolid`")),
        }
    }
}

fn read(path: &Path, share: Share) -> Result<Triangles> {
    let file = File::open(path)?;
    let mut file: Box<dyn Read> = if is_gzipped(path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut start = Vec::new();
    file.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut start)?;
    let triangles = if is_binary(&start) {
        read_binary(&start, file, share).map_err(|cause| cause.at("as a binary STL file"))?
    } else {
        let mut lines = Lines::new(start.as_slice().chain(file));
        read_text(&mut lines, share).map_err(|cause| lines.locate(cause))?
    };
    require!(triangles.count > 0, "it has no triangles");
    Ok(triangles)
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
        let input = InputFile { path: path.as_ref().into(), style: None, frame: None };
        let share = Share { rank: context.rank(), ranks: context.ranks() };
        let triangles = read(&input.path, share).map_err(|cause| input.locate(cause));
        let checksum = triangles.as_ref().map(|triangles| Fingerprint::of(triangles.checksum.clone().finalize()));
        context.comm.all_reduce(READING, checksum.map_err(Clone::clone))?.check("their STL file")?;

        let mut facets = Particles::new(context, domain)?;
        let (ids, corners): (Vec<_>, Vec<_>) = triangles?.own.into_iter().unzip();
        let own = corners.into_iter().map(|corners| Self::new(corners.map(Vec3::cast)));
        context.comm.all_reduce(READING, facets.set.append_on_host(own, &ids, &vec![[0; 3]; ids.len()]))?;
        Ok(facets)
    }
}
