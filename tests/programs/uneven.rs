//! The example `chute` against LAMMPS, and `galaxy` against all pairs.

use crate::common::{BACKENDS, Dice, Outcome, Suite, assert_close, can_run, is_installed, reference};
use crate::examples::example;
use crate::{named, number};
use corpuscle::{Aggregate, All, Backend, Config, Reader, Vec3};
use std::f64::consts::PI;
use std::process::Command;

const CHUTE_DATA: &str = "bench/data.chute.gz";

/// Wide and narrow spheres on the squares of a chessboard, which overlap a little. The lowest layer is frozen.
fn packing() -> String {
    let dice = &mut Dice::new(19);
    let mut atoms = String::new();
    let mut velocities = String::new();
    for site in 0..144 {
        let place = [site % 6, site / 6 % 6, site / 36];
        let diameter = if place.iter().sum::<u32>() % 2 == 0 { 1.41 } else { 0.592 };
        let [x, y, z] = place.map(|k| f64::from(k) + 0.5 + dice.between(-0.002, 0.002));
        let is_frozen = place[2] == 0;
        let motion = [(); 6].map(|()| if is_frozen { 0.0 } else { dice.between(-2.0, 2.0) }.to_string());
        atoms += &format!("{} {} {diameter} 1.5 {x} {y} {z}\n", site + 1, 1 + u32::from(is_frozen));
        velocities += &format!("{} {}\n", site + 1, motion.join(" "));
    }
    let header = "A test\n\n144 atoms\n2 atom types\n0 6 xlo xhi\n0 6 ylo yhi\n0 5 zlo zhi";
    format!("{header}\n\nAtoms\n\n{atoms}\nVelocities\n\n{velocities}")
}

fn chute_follows_lammps(backend: Backend, ranks: usize) {
    let folder = tempfile::tempdir().unwrap();
    let script = "atom_style sphere\nboundary p p f\nnewton off\ncomm_modify vel yes\nread_data start.data\n\
        pair_style gran/hooke/history 200000 NULL 50 NULL 0.5 0\npair_coeff * *\nneighbor 0.1 bin\n\
        neigh_modify delay 0\ntimestep 0.0001\ngroup bed type 2\ngroup flow subtract all bed\n\
        neigh_modify exclude group bed bed\nfix 1 all gravity 1 chute 26\nfix 2 bed freeze\nfix 3 flow nve/sphere\n\
        compute spin all erotate/sphere\nthermo_style custom ke c_spin\nthermo_modify norm no\nrun 400\n\
        print \"= $(ke) $(c_spin)\"";
    std::fs::write(folder.path().join("in"), script).unwrap();
    std::fs::write(folder.path().join("start.data"), packing()).unwrap();
    let said = Outcome::of(Command::new("lmp").args(["-in", "in", "-log", "none"]).current_dir(&folder)).succeeds();
    let theirs = said.lines().find_map(|line| line.strip_prefix("= ")).unwrap().split(' ');

    let flags = format!("--json --steps 400 --thermo 0 --input {}/start.data", folder.path().display());
    let ours = example("chute", backend, ranks, &flags).json();
    assert!(number(&ours[2], "list_builds") > 1.0, "{ours:?}");
    for (key, expected) in ["kinetic_energy", "rotational_energy"].into_iter().zip(theirs) {
        assert_close(number(&ours[1], key) / expected.parse::<f64>().unwrap(), 1.0, 1e-6, (key, &ours));
    }
}

/// The energies are those that LAMMPS prints for its benchmark.
fn chute_matches_the_benchmark(backend: Backend) {
    let flags = format!("--json --thermo 0 --input {}", reference(CHUTE_DATA).display());
    let lines = example("chute", backend, 1, &flags).json();
    for (line, [kinetic, rotational]) in lines.iter().zip([[784_139.13, 1601.1263], [784_292.08, 1571.0968]]) {
        assert_close(number(line, "kinetic_energy"), kinetic, 0.01, line);
        assert_close(number(line, "rotational_energy"), rotational, 1e-4, line);
    }
}

fn chute_repeats_its_bits(backend: Backend, ranks: usize) {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display();
    std::fs::write(folder.path().join("start.data"), packing()).unwrap();
    let run = |backend, ranks, flags: &str| {
        example("chute", backend, ranks, &format!("--json --reproducible --thermo 0 {flags}")).json()
    };
    let whole = run(Backend::Cpu, 1, &format!("--input {at}/start.data --steps 500"));
    run(backend, ranks, &format!("--input {at}/start.data --steps 310 --checkpoint {at}/saved"));
    let rest = run(backend, 2, &format!("--restart {at}/saved --steps 190"));
    assert!(whole[1] == rest[1] && whole[2]["state_hash"] == rest[2]["state_hash"], "{whole:?} {rest:?}");
}

#[derive(Aggregate)]
struct Star {
    #[position]
    x: Vec3,
    mass: f64,
    acceleration: Vec3,
    radius: f64,
}

fn galaxy_matches_all_pairs(backend: Backend, ranks: usize) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("stars.xyz");
    let flags = "--json --reproducible --particles 1500 --steps 2 --nearest 7";
    let last = example("galaxy", backend, ranks, &format!("{flags} --output {}", path.display())).json().remove(0);
    assert_eq!(last["state_hash"], example("galaxy", Backend::Cpu, 1, flags).json()[0]["state_hash"]);
    assert_close(number(&last, "potential_energy"), -3.0 * PI / 32.0, 0.02, &last);
    assert!(number(&last, "energy_drift") < 1e-4, "{last}");

    let context = Config::new().backend(Backend::Cpu).local().unwrap();
    let stars: Vec<Star> = Reader::new(&path).read(&context).unwrap().to_vec(All).unwrap();
    let mut inaccurate = 0;
    for star in &stars {
        let pull = |other: &Star| {
            let r = other.x - star.x;
            r * (other.mass * (r.norm_squared() + 1e-4).powf(-1.5))
        };
        let exact = stars.iter().map(pull).fold(Vec3::ZERO, |sum, term| sum + term);
        inaccurate += usize::from((star.acceleration - exact).norm() > 0.01 * exact.norm());
        let mut distances: Vec<_> = stars.iter().map(|other| (other.x - star.x).norm()).collect();
        assert_close(star.radius, *distances.select_nth_unstable_by(7, f64::total_cmp).1, 1e-12, star.x);
    }
    assert!(stars.len() == 1500 && inaccurate <= 15, "{inaccurate} are off by over 1%");
}

fn bad_sizes_and_counts_are_named() {
    example("chute", Backend::Cpu, 1, "--size-ratio 0.5").fails_with("--size-ratio is 0.5");
    example("galaxy", Backend::Cpu, 1, "--theta=-1").fails_with("--theta is -1");
    example("galaxy", Backend::Cpu, 1, "--particles 20").fails_with("32 nearest");
}

pub fn add(suite: &mut Suite) {
    for (backend, ranks) in BACKENDS.into_iter().zip([2, 3, 3]) {
        let is_possible = can_run(backend, ranks);
        suite.test(format!("chute_follows_lammps::{backend}"), is_possible && is_installed("lmp"), move || {
            chute_follows_lammps(backend, ranks)
        });
        suite.test(format!("chute_repeats_its_bits::{backend}"), is_possible, move || {
            chute_repeats_its_bits(backend, ranks)
        });
        suite.test(format!("galaxy_matches_all_pairs::{backend}"), is_possible, move || {
            galaxy_matches_all_pairs(backend, ranks)
        });
    }
    for backend in [Backend::Cpu, Backend::Cuda] {
        let is_possible = can_run(backend, 1) && reference(CHUTE_DATA).exists();
        suite.test(format!("chute_matches_the_benchmark::{backend}"), is_possible, move || {
            chute_matches_the_benchmark(backend)
        });
    }
    suite.plain(named![bad_sizes_and_counts_are_named]);
}
