//! Random fields. A site's values follow from a seed and its id, so they do not depend on the ranks.

use crate::operator::{Clover, Color, Link, SiteGrid, Spinor, ZERO};
use corpuscle::{Complex, Random, helper};
use rayon::prelude::*;

// The checks go on with the seeds from 3.
pub const PSI_SEED: u64 = 0;
const LINK_SEED: u64 = 1;
const CLOVER_SEED: u64 = 2;
/// No real or imaginary part in the clover term is larger.
const CLOVER_SCALE: f32 = 0.1;

/// Both parts are uniform between -1 and 1.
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

/// The part of `vector` at right angles to `unit`, scaled to length 1. `unit` has length 1 or is zero.
#[helper]
fn orthonormal(vector: Color, unit: [Complex; 3]) -> [Complex; 3] {
    let mut along = Complex::ZERO;
    for k in 0..3 {
        along += unit[k].conj() * vector[k].cast::<f64>();
    }
    let mut rest = [Complex::ZERO; 3];
    let mut norm_squared = 0.0;
    for k in 0..3 {
        rest[k] = vector[k].cast::<f64>() - unit[k] * along;
        norm_squared += rest[k].norm_squared();
    }
    let scale = norm_squared.sqrt().recip();
    [rest[0] * scale, rest[1] * scale, rest[2] * scale]
}

/// A random member of SU(3): two orthonormal rows, and the conjugate of their cross product.
#[helper]
pub fn link(seed: u64, id: u64, mu: usize) -> Link {
    let mut random = Random::new(seed, id, mu as u64);
    let first = orthonormal(color(&mut random), [Complex::ZERO; 3]);
    let second = orthonormal(color(&mut random), first);
    let mut link = [[ZERO; 3]; 3];
    for k in 0..3 {
        let cross = first[(k + 1) % 3] * second[(k + 2) % 3] - first[(k + 2) % 3] * second[(k + 1) % 3];
        link[0][k] = first[k].cast();
        link[1][k] = second[k].cast();
        link[2][k] = cross.conj().cast();
    }
    link
}

pub fn links(id: u64) -> [Link; 4] {
    std::array::from_fn(|mu| link(LINK_SEED, id, mu))
}

pub fn clover(id: u64) -> Clover {
    let mut random = Random::new(CLOVER_SEED, id, 0);
    let mut clover: Clover = [[[0.0; 6]; 6]; 2];
    for row in clover.as_flattened_mut() {
        let [a, b, c] = color(&mut random);
        *row = [a.re, a.im, b.re, b.im, c.re, c.im].map(|part| CLOVER_SCALE * part);
    }
    clover
}

/// The sites of all ranks.
pub fn site_count(lattice: &SiteGrid) -> u64 {
    lattice.mesh().shape().iter().product::<usize>() as u64
}

/// The ids of this rank's sites, in the order that an upload takes. An id counts the sites with x3 varying fastest.
pub fn local_ids(lattice: &SiteGrid) -> Vec<u64> {
    let [_, l1, l2, l3] = [0, 1, 2, 3].map(|mu| lattice.mesh().shape()[3 - mu] as i64);
    let [range3, range2, range1, range0] = lattice.local_ranges();
    let mut ids = Vec::new();
    for x0 in range0 {
        for x1 in range1.clone() {
            for x2 in range2.clone() {
                ids.extend(range3.clone().map(|x3| (((x0 * l1 + x1) * l2 + x2) * l3 + x3) as u64));
            }
        }
    }
    ids
}

/// Evaluates a field at these sites, on all of the host's threads.
pub fn generate<T: Send>(ids: &[u64], field: impl Fn(u64) -> T + Sync) -> Vec<T> {
    ids.par_iter().map(|&id| field(id)).collect()
}
