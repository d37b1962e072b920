//! Links from a file of little-endian `f32`s, in the order x0, x1, x2, x3, mu, row, column, real or imaginary part.

use crate::operator::{Color, Link, ZERO};
use corpuscle::{Complex, Error, ErrorKind, Result};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

const BYTES_PER_SITE: usize = size_of::<[Link; 4]>();
/// How the file starts that Git LFS leaves in place of data that it has not fetched.
const LFS_POINTER: &[u8] = b"version https://git-lfs";
const UNITARITY_TOLERANCE: f32 = 1e-3;

/// Reads the links of the sites with these ids, from a file for a lattice of `site_count` sites.
pub fn read_links(path: &Path, site_count: u64, ids: &[u64]) -> Result<Vec<[Link; 4]>> {
    let links = read_sites(path, site_count, ids)
        .map_err(|cause| Error::new(ErrorKind::Input, format!("{}: {cause}", path.display())))?;
    if let Some(site) = links.iter().position(|links| !has_unit_rows(links)) {
        let id = ids[site];
        eprintln!(
            "warning: {}: a link of site {id} is not unitary: the file must be little-endian f32",
            path.display()
        );
    }
    Ok(links)
}

fn read_sites(path: &Path, site_count: u64, ids: &[u64]) -> io::Result<Vec<[Link; 4]>> {
    let mut file = BufReader::new(File::open(path)?);
    check_length(&mut file, site_count * BYTES_PER_SITE as u64)?;
    let mut links = Vec::with_capacity(ids.len());
    for consecutive_ids in ids.chunk_by(|id, next| id + 1 == *next) {
        file.seek(SeekFrom::Start(consecutive_ids[0] * BYTES_PER_SITE as u64))?;
        for &id in consecutive_ids {
            links.push(read_site(&mut file, id)?);
        }
    }
    Ok(links)
}

fn check_length(file: &mut BufReader<File>, expected: u64) -> io::Result<()> {
    let mut start = Vec::new();
    file.by_ref().take(LFS_POINTER.len() as u64).read_to_end(&mut start)?;
    let found = file.seek(SeekFrom::End(0))?;
    let problem = if start == LFS_POINTER {
        "this is a Git LFS pointer and not the data, so run `git lfs pull`"
    } else if found < expected {
        "the file is too short"
    } else if found > expected {
        "the file is too long"
    } else {
        return Ok(());
    };
    Err(io::Error::other(format!("{problem}: it has {found} bytes, but the lattice needs {expected}")))
}

fn read_site(file: &mut impl Read, id: u64) -> io::Result<[Link; 4]> {
    let mut bytes = [0; BYTES_PER_SITE];
    file.read_exact(&mut bytes)?;
    let (numbers, _) = bytes.as_chunks();
    let mut links = [[[ZERO; 3]; 3]; 4];
    for (entry, parts) in links.as_flattened_mut().as_flattened_mut().iter_mut().zip(numbers.chunks(2)) {
        *entry = Complex::new(f32::from_le_bytes(parts[0]), f32::from_le_bytes(parts[1]));
        if !entry.re.is_finite() || !entry.im.is_finite() {
            let problem = format!("site {id} has a number that is not finite: the file must be little-endian f32");
            return Err(io::Error::other(problem));
        }
    }
    Ok(links)
}

/// A cheap part of being unitary, which a file in another format fails.
fn has_unit_rows(links: &[Link; 4]) -> bool {
    let norm_squared = |row: &Color| row.iter().map(|entry| entry.norm_squared()).sum::<f32>();
    links.as_flattened().iter().all(|row| (norm_squared(row) - 1.0).abs() < UNITARITY_TOLERANCE)
}
