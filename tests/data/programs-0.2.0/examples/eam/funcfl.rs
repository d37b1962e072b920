//! The tables of one element, from a file in the format funcfl.
//!
//! It has a line of comment. The next has the atomic number, the mass, the lattice constant and the lattice. The third has
//! the count and the step of the densities, those of the distances, and the cutoff. Then come the embedding energy at each
//! density, and the effective charge and the density at each distance.

use corpuscle::{Digest, Error, ErrorKind, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// A hartree times a bohr, as the format rounds them.
const CHARGE_UNIT: f64 = 27.2 * 0.529;
/// Far more than any table has.
const MOST_BYTES: u64 = 1 << 28;

/// Each table starts at 0.
pub struct Tables {
    pub mass: f64,
    pub lattice_constant: f64,
    pub cutoff: f64,
    pub density_step: f64,
    pub distance_step: f64,
    pub embedding: Vec<f64>,
    pub density: Vec<f64>,
    pub pair_times_distance: Vec<f64>,
}

/// Fortran may have written its exponent with a D.
fn number(word: &str) -> Result<f64, String> {
    let value = word.replace(['D', 'd'], "e").parse().ok().filter(|value: &f64| value.is_finite());
    value.ok_or_else(|| format!("`{word:.40}` is not a finite number"))
}

fn parse(text: &str) -> Result<Tables, String> {
    let mut lines = text.split(['\n', '\r']).skip(1).map(|line| line.split('#').next().unwrap_or("").trim());
    let mut header = |count: usize| {
        let line = lines.find(|line| !line.is_empty()).unwrap_or("");
        line.split_whitespace().take(count).map(number).collect::<Result<Vec<_>, _>>()
    };
    let [_, mass, lattice_constant] = header(3)?[..] else {
        return Err("line 2 needs the atomic number, the mass and the lattice constant".into());
    };
    let [densities, density_step, distances, distance_step, cutoff] = header(5)?[..] else {
        return Err("line 3 needs the count and the step of the densities and of the distances, and the cutoff".into());
    };
    let are_counts = [densities, distances].iter().all(|count| *count >= 5.0 && count.fract() == 0.0);
    if !are_counts || [mass, density_step, distance_step, cutoff].iter().any(|value| *value <= 0.0) {
        return Err("the counts must be whole and at least 5, and the mass, the steps and the cutoff positive".into());
    }

    let values = lines.flat_map(str::split_whitespace).map(number).collect::<Result<Vec<_>, _>>()?;
    let expected = densities + 2.0 * distances;
    if values.len() as f64 != expected {
        return Err(format!("it has {} values, where its counts call for {expected}", values.len()));
    }
    let (embedding, radial) = values.split_at(densities as usize);
    let (charges, density) = radial.split_at(distances as usize);
    Ok(Tables {
        mass,
        lattice_constant,
        cutoff,
        density_step,
        distance_step,
        embedding: embedding.into(),
        density: density.into(),
        pair_times_distance: charges.iter().map(|charge| CHARGE_UNIT * charge * charge).collect(),
    })
}

impl Tables {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let decoded = File::open(path).map(|file| DecodeReaderBytesBuilder::new().build(file.take(MOST_BYTES)));
        decoded
            .and_then(|mut decoded| decoded.read_to_end(&mut bytes))
            .map_err(|cause| Error::new(ErrorKind::Io, format!("{}: {cause}", path.display())))?;
        parse(&String::from_utf8_lossy(&bytes))
            .map_err(|cause| Error::new(ErrorKind::Input, format!("{} is no funcfl table: {cause}", path.display())))
    }

    /// The copper of Cleri and Rosato (Phys. Rev. B 48, 22, 1993), faded out between its third shell and the cutoff.
    pub fn simple_copper() -> Self {
        const SAMPLES: usize = 500;
        const NEAREST: f64 = 2.556;
        const FADE_FROM: f64 = 4.45;
        const CUTOFF: f64 = 4.95;
        let density_step = 0.2;
        let distance_step = 0.01;
        let table =
            |step: f64, function: &dyn Fn(f64) -> f64| (0..SAMPLES).map(|k| function(k as f64 * step)).collect();
        let decay = |r: f64, rate: f64| {
            let past = ((r - FADE_FROM) / (CUTOFF - FADE_FROM)).clamp(0.0, 1.0);
            (rate * (1.0 - r / NEAREST)).exp() * (1.0 - past * past * (3.0 - 2.0 * past))
        };
        Self {
            mass: 63.55,
            lattice_constant: 3.615,
            cutoff: CUTOFF,
            density_step,
            distance_step,
            embedding: table(density_step, &|density| -1.224 * density.sqrt()),
            density: table(distance_step, &|r| decay(r, 2.0 * 2.278)),
            pair_times_distance: table(distance_step, &|r| 2.0 * 0.0855 * decay(r, 10.96) * r),
        }
    }

    /// It leaves out the last bits, which `exp` may round differently on another machine.
    pub fn digest(&self) -> Digest {
        let header = [self.mass, self.cutoff, self.density_step, self.distance_step];
        let values = header.iter().chain(&self.embedding).chain(&self.density).chain(&self.pair_times_distance);
        values.fold(Digest::of(0_u64), |digest, &value| digest.with(value as f32))
    }
}
