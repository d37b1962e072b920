//! Lennard-Jones atoms against LAMMPS and NIST.

use crate::common::{Suite, assert_close, reference};
use crate::named;
use corpuscle::{Aggregate, Backend, Context, Domain, Neighbors, Particles, Reader, Result, Vec3, kernel};
use std::fs::read_to_string;

#[derive(Aggregate)]
struct Atom {
    #[position]
    x: Vec3,
    v: Vec3,
    f: Vec3,
}

#[kernel]
fn kick(atom: &mut Atom, dt: f64) {
    atom.v += atom.f * dt;
}

#[kernel]
fn drift(atom: &mut Atom, dt: f64) {
    atom.x += atom.v * dt;
}

#[kernel(pair, antisymmetric)]
fn force(r: Vec3) -> Vec3 {
    let s6 = r.norm_squared().powi(-3);
    r * (s6 * (48.0 * s6 - 24.0) / r.norm_squared())
}

#[kernel(pair)]
fn tally(r: Vec3) -> (u64, f64, f64) {
    let s6 = r.norm_squared().powi(-3);
    (1, 4.0 * s6 * (s6 - 1.0), s6 * (48.0 * s6 - 24.0))
}

fn numbers(line: &str) -> Vec<f64> {
    line.split([' ', '\t', ',']).filter(|word| !word.is_empty()).map(|word| word.trim().parse().unwrap()).collect()
}

fn advance(atoms: &mut Particles<Atom>, near: &mut Neighbors, steps: usize) -> Result<()> {
    atoms.sum_pairs(near, force(), Atom::F)?;
    (0..steps).try_for_each(|_| {
        atoms.for_each(kick(0.0025))?;
        atoms.for_each(drift(0.005))?;
        atoms.sum_pairs(near, force(), Atom::F)?;
        atoms.for_each(kick(0.0025))
    })
}

fn every_atom_ends_where_lammps_has_it(context: &Context) -> Result<()> {
    let mut atoms = Reader::new("tests/data/melt864.data").read(context)?;
    advance(&mut atoms, &mut Neighbors::within(2.5).skin(0.3), 100)?;
    let rows: Vec<_> = read_to_string("tests/data/step100.dump")?.lines().skip(9).map(numbers).collect();
    for entry in atoms.entries()? {
        let found = [entry.unwrapped.0, entry.particle.v.0, entry.particle.f.0].concat();
        for (column, (found, expected)) in found.iter().zip(&rows[entry.id as usize - 1][1..]).enumerate() {
            assert_close(*found, *expected, 1e-9, (entry.id, column));
        }
    }
    assert_eq!(atoms.count()?, 864);
    Ok(())
}

fn steady_steps_stay_on_the_device(context: &Context) -> Result<()> {
    let mut atoms = Reader::new("tests/data/melt864.data").read(context)?;
    let mut near = Neighbors::within(2.5).skin(0.3);
    advance(&mut atoms, &mut near, 30)?;
    let before = context.usage();
    let builds = near.builds();
    advance(&mut atoms, &mut near, 40)?;
    let after = context.usage();
    let builds = near.builds() - builds;
    let moved = after.bytes_to_host + after.bytes_to_device - before.bytes_to_host - before.bytes_to_device;
    assert!((3..8).contains(&builds) && moved < 2048 * builds, "{moved} bytes in {builds} rebuilds");
    assert_eq!(after.peak_device_bytes, before.peak_device_bytes);
    Ok(())
}

fn nist_configurations(context: &Context) -> Result<()> {
    let rows: Vec<_> = read_to_string(reference("nist/values.csv"))?.lines().skip(1).map(numbers).collect();
    assert_eq!(rows.len(), 8);
    for row in rows {
        let text = read_to_string(reference(&format!("nist/lj_sample_config_periodic{}.txt", row[0])))?;
        let lines: Vec<_> = text.lines().map(numbers).collect();
        let half = Vec3::new(lines[0][0], lines[0][1], lines[0][2]) / 2.0;
        let mut atoms = Particles::new(context, Domain::periodic(-half, half))?;
        for line in lines[2..].iter().skip(context.rank()).step_by(context.ranks()) {
            atoms.push(Atom { x: Vec3::new(line[1], line[2], line[3]), ..Atom::zero() })?;
        }
        let (pairs, energy, virial) = atoms.reduce_pairs(&mut Neighbors::within(row[1]), tally())?;
        assert_eq!(pairs as f64, row[2]);
        assert_close(energy / row[3], 1.0, 1e-10, &row);
        assert_close(virial / row[4], 1.0, 1e-10, &row);
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![every_atom_ends_where_lammps_has_it]);
    suite.collective(reference("nist").is_dir(), named![nist_configurations]);
    suite.on(&[Backend::Mirror, Backend::Cuda], true, named![steady_steps_stay_on_the_device]);
}
