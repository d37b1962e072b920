//! The fields as arrays of structs: random, or from a file.

use crate::operator::{Clover, Color, Link, Site, Spinor, ZERO};
use corpuscle::{Complex, Error, ErrorKind, Grid, Random, Result, helper};
use rayon::prelude::*;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

pub const LINK_SEED: u64 = 1;
pub const CLOVER_SEED: u64 = 2;

#[helper]
fn complex(random: &mut Random) -> Complex<f32> {
    let bits = random.bits();
    Complex::new(bits as i32 as f32, (bits >> 32) as i32 as f32) * const { 1.0 / i32::MAX as f32 }
}

#[helper]
fn color(random: &mut Random) -> Color {
    [complex(random), complex(random), complex(random)]
}

#[helper]
pub fn spinor(seed: u64, id: u64) -> Spinor {
    let random = &mut Random::new(seed, id, 0);
    [color(random), color(random), color(random), color(random)]
}

/// The part at right angles to a unit vector, with length 1.
#[helper]
fn orthonormal(vector: Color, unit: [Complex; 3]) -> [Complex; 3] {
    let (mut rest, mut along, mut square) = ([Complex::ZERO; 3], Complex::ZERO, 0.0);
    for k in 0..3 {
        along += unit[k].conj() * vector[k].cast::<f64>();
    }
    for k in 0..3 {
        rest[k] = vector[k].cast::<f64>() - unit[k] * along;
        square += rest[k].norm_squared();
    }
    [rest[0] * square.sqrt().recip(), rest[1] * square.sqrt().recip(), rest[2] * square.sqrt().recip()]
}

/// A random member of SU(3).
#[helper]
pub fn link(seed: u64, id: u64, mu: usize) -> Link {
    let (mut random, mut link) = (Random::new(seed, id, mu as u64), [[ZERO; 3]; 3]);
    let first = orthonormal(color(&mut random), [Complex::ZERO; 3]);
    let second = orthonormal(color(&mut random), first);
    for k in 0..3 {
        link[0][k] = first[k].cast();
        link[1][k] = second[k].cast();
        link[2][k] =
            (first[(k + 1) % 3] * second[(k + 2) % 3] - first[(k + 2) % 3] * second[(k + 1) % 3]).conj().cast();
    }
    link
}

pub fn links(id: u64) -> [Link; 4] {
    std::array::from_fn(|mu| link(LINK_SEED, id, mu))
}

pub fn clover(id: u64) -> Clover {
    let mut random = Random::new(CLOVER_SEED, id, 0);
    [(); 2].map(|()| {
        [(); 6]
            .map(|()| color(&mut random))
            .map(|[a, b, c]| [a.re, a.im, b.re, b.im, c.re, c.im].map(|part| 0.1 * part))
    })
}

/// The ids of this rank's sites, in the order that an upload takes.
pub fn local_ids(lattice: &Grid<Site, 4>) -> Vec<u64> {
    let ranges = lattice.local_ranges().into_iter().zip(lattice.mesh().shape()).rev();
    ranges.fold(vec![0], |ids, (range, len)| {
        ids.iter().flat_map(|id| range.clone().map(move |index| id * len as u64 + index as u64)).collect()
    })
}

pub fn generate<T: Send>(ids: &[u64], field: impl Fn(u64) -> T + Sync) -> Vec<T> {
    ids.par_iter().map(|&id| field(id)).collect()
}

/// Little-endian `f32`s in the order x0, x1, x2, x3, mu, row, column, real or imaginary.
pub fn read_links(path: &Path, sites: u64, ids: &[u64]) -> Result<Vec<[Link; 4]>> {
    const BYTES: usize = size_of::<[Link; 4]>();
    let refuse = |cause: String| Error::new(ErrorKind::Input, format!("{}: {cause}", path.display()));
    let read = || {
        let (mut file, mut start, expected) = (BufReader::new(File::open(path)?), Vec::new(), sites * BYTES as u64);
        file.by_ref().take(24).read_to_end(&mut start)?;
        let found = file.seek(SeekFrom::End(0))?;
        let lengths = format!("it has {found} bytes, but the lattice needs {expected}");
        if start.starts_with(b"version https://git-lfs") {
            return Err(std::io::Error::other(format!(
                "this is a Git LFS pointer and not the data, so run `git lfs pull`: {lengths}"
            )));
        } else if found != expected {
            return Err(std::io::Error::other(format!(
                "the file is too {}: {lengths}",
                if found < expected { "short" } else { "long" }
            )));
        }
        let (mut links, mut bytes) = (Vec::with_capacity(ids.len()), [0; BYTES]);
        for run in ids.chunk_by(|id, next| id + 1 == *next) {
            file.seek(SeekFrom::Start(run[0] * BYTES as u64))?;
            for id in run {
                file.read_exact(&mut bytes)?;
                let numbers = bytes.as_chunks().0.iter().map(|&number| f32::from_le_bytes(number));
                if !numbers.clone().all(f32::is_finite) {
                    return Err(std::io::Error::other(format!(
                        "site {id} has a number that is not finite: the file must be little-endian f32"
                    )));
                }
                let mut numbers = numbers;
                let mut next = |()| Complex::new(numbers.next().unwrap_or(0.0), numbers.next().unwrap_or(0.0));
                links.push([(); 4].map(|()| [(); 3].map(|()| [(); 3].map(&mut next))));
            }
        }
        let is_unit = |row: &Color| (row.iter().map(|entry| entry.norm_squared()).sum::<f32>() - 1.0).abs() < 1e-3;
        if let Some((id, _)) = ids.iter().zip(&links).find(|(_, links)| !links.as_flattened().iter().all(is_unit)) {
            eprintln!(
                "warning: {}: a link of site {id} is not unitary: the file must be little-endian f32",
                path.display()
            );
        }
        Ok(links)
    };
    read().map_err(|cause| refuse(cause.to_string()))
}
