//! Lennard-Jones with a table of types. The twin of each spelling is the same kernel with the table in a `View`.

use crate::harness::{Bench, rounded};
use corpuscle::{
    Aggregate, All, Domain, Lattice, Neighbors, Particles, Random, Result, Shape, Vec3, Vector, View, helper, kernel,
};
use serde_json::json;

const TYPES: usize = 8;

#[derive(Aggregate)]
struct Atom {
    #[position]
    x: Vec3,
    f: Vec3,
    kind: u32,
}

#[derive(Aggregate, Clone, Copy)]
struct Strengths {
    repulsion: f64,
    attraction: f64,
}

type Table = [[Strengths; TYPES]; TYPES];

const TABLE: Table = {
    let mut table = [[Strengths { repulsion: 48.0, attraction: 24.0 }; TYPES]; TYPES];
    let mut kind = 0;
    while kind < TYPES {
        table[kind][kind].attraction += kind as f64;
        kind += 1;
    }
    table
};

#[kernel]
fn shake(atom: &mut Atom, #[id] id: u64) {
    let mut random = Random::new(1, id, 0);
    atom.x += Vec3::new(random.normal(), random.normal(), random.normal()) * 0.05;
    atom.kind = (random.bits() % TYPES as u64) as u32;
}

#[helper]
fn force(r: Vec3, strengths: Strengths) -> Vec3 {
    let s2 = 1.0 / r.norm_squared();
    let s6 = s2 * s2 * s2;
    r * (s2 * s6 * (strengths.repulsion * s6 - strengths.attraction))
}

#[kernel(pair)]
fn by_view(r: Vec3, (a, b): (&Atom, &Atom), table: &View<Strengths>) -> Vec3 {
    force(r, table.get(a.kind as usize * TYPES + b.kind as usize))
}

#[kernel(pair)]
fn by_value(r: Vec3, (a, b): (&Atom, &Atom), table: Table) -> Vec3 {
    force(r, table[a.kind as usize][b.kind as usize])
}

#[kernel(pair)]
fn by_reference(r: Vec3, (a, b): (&Atom, &Atom), table: &Table) -> Vec3 {
    force(r, table[a.kind as usize][b.kind as usize])
}

#[kernel(pair)]
fn by_const(r: Vec3, (a, b): (&Atom, &Atom)) -> Vec3 {
    force(r, TABLE[a.kind as usize][b.kind as usize])
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if !bench.wants("pair table") {
        return Ok(());
    }
    let cells = if bench.has_gpu() && !bench.only_checks { 64.0 } else { 8.0 };
    let spacing = (4.0_f64 / 0.8442).cbrt();
    let mut atoms = Particles::new(bench.context, Domain::periodic([0.0; 3], [cells * spacing; 3]))?;
    let count = atoms.fill(Lattice::face_centered(spacing), Shape::everywhere(), shake())?;
    let mut near = Neighbors::within(2.5).skin(0.3);
    let table = Vector::from_slice(bench.context, TABLE.as_flattened())?;
    let view = table.to_kernel(All)?;

    let with_view = bench.time(|| atoms.sum_pairs(&mut near, by_view(&view), Atom::F))?;
    let cases = [
        ("pair table by value", bench.time(|| atoms.sum_pairs(&mut near, by_value(TABLE), Atom::F))?),
        ("pair table by reference", bench.time(|| atoms.sum_pairs(&mut near, by_reference(&TABLE), Atom::F))?),
        ("pair table as a const", bench.time(|| atoms.sum_pairs(&mut near, by_const(), Atom::F))?),
    ];
    for (case, seconds) in cases {
        bench.report.row(&json!({
            "case": case,
            "million_per_second": rounded(count as f64 / seconds / 1e6),
            "of_twin": rounded(with_view / seconds),
            "of_h100_limit": null,
        }))?;
    }
    Ok(())
}
