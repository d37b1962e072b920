//! Ordinary files of ASE, OVITO, Atomsk and LAMMPS, and what becomes of them in `corpuscle md`.

use crate::common::{Outcome, Shared, Suite, assert_close, assert_error, built};
use crate::data_files::{self, Atom};
use crate::workspace::Workspace;
use crate::xyz_files::{entries, read};
use crate::{dumps, gzipped, named, number};
use corpuscle::{Aggregate, Context, ErrorKind, Particles, Reader, Result, Vec2, Writer};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn input(name: &str) -> PathBuf {
    std::path::absolute(Path::new("tests/data/inputs").join(name)).unwrap()
}

fn assert_types(atoms: &mut Particles<Atom>, types: &[u8], species: &[&str]) -> Result<()> {
    assert_eq!(
        (atoms.count()?, atoms.species()),
        (types.len() as u64, &species.iter().map(|name| name.to_string()).collect::<Vec<_>>()[..])
    );
    assert!(entries(atoms)?.iter().all(|entry| entry.particle.kind == types[entry.id as usize - 1]));
    Ok(())
}

fn types_and_species_keep_their_meaning(context: &Context) -> Result<()> {
    let folder = Shared::new(context)?;
    for (name, types, species) in [
        ("numeric-types.xyz", &[2, 1, 2][..], &["1", "2"][..]),
        ("real-type-id.xyz", &[2, 1], &["Kr", "Ar"]),
        ("labels.data", &[2, 1], &["Na", "Cl"]),
        ("z-column.xyz", &[1, 2, 2], &["O", "H"]),
        ("hash-label.data", &[1, 1], &["C#1"]),
    ] {
        let mut atoms = Reader::new(input(name)).fallback(Atom::MASS, 1.0).read(context)?;
        assert_types(&mut atoms, types, species)?;
        for copy in ["a.xyz", "a.data"].map(|name| folder.path.join(name)) {
            Writer::new(&copy).write(&mut atoms)?;
            assert_types(&mut Reader::new(&copy).read(context)?, types, species)?;
        }
    }
    // A type that no atom has keeps its name and its mass.
    let mut chlorine =
        read(context, "a.data", fs::read_to_string(input("labels.data"))?.replace("1 2 1 1 1", "1 1 1 1 1"))?;
    Writer::new(folder.path.join("a.data")).write(&mut chlorine)?;
    assert_types(&mut Reader::new(folder.path.join("a.data")).read(context)?, &[1, 1], &["Na", "Cl"])?;
    assert!(fs::read_to_string(folder.path.join("a.data"))?.contains("\n2 35.5 # Cl\n"));

    let reals = "2\nProperties=species:S:1:pos:R:3:id:R:1\nAr 0 0 0 0.2E+01\n7 1 0 0 1.0";
    assert_types(&mut read(context, "a.xyz", reals)?, &[2, 1], &["Ar", "7"])?;
    assert_types(&mut read(context, "a.xyz", "2\n\n1 0 0 0\n0 1 0 0\n")?, &[1, 2], &["1", "0"])?;
    // The types of a dump do not depend on the order of its rows.
    let unsorted = dumps::CLEAN.replace("type element", "element").replace("7 2 Cl", "2 Na").replace("3 1 Na", "1 Cl");
    assert_types(&mut read(context, "a.dump", unsorted)?, &[1, 2], &["Cl", "Na"])?;
    for remark in ["g/mol", "amu"] {
        let remarked = data_files::CLEAN.replace("39.9", &format!("39.9 # {remark}"));
        assert!(read(context, "a.data", remarked)?.species().is_empty());
    }
    context.barrier()
}

#[derive(Aggregate)]
struct Disc {
    #[position]
    x: Vec2,
}

fn what_a_file_leaves_out_is_filled_in(context: &Context) -> Result<()> {
    let mut argon = Reader::<Atom>::new(input("momenta.xyz")).read(context)?;
    assert!(
        argon.entries()?.all(|entry| (entry.particle.mass, entry.particle.v.0) == (39.948, [4.0 / 39.948, 0.0, 0.0]))
    );

    let with_velocity = "1\nProperties=species:S:1:pos:R:3:momenta:R:3:vel:R:3\nAr 0 0 0 4 0 0 1 0 0\n";
    assert!(read(context, "a.xyz", with_velocity)?.entries()?.all(|entry| entry.particle.mass == 39.948));
    assert_eq!(read(context, "a.xyz", "1\n\nAr 0 0 0\n\nDipole 0.1 0.2 0.3\n")?.count()?, 1);
    let without_cell = Reader::<Atom>::new(input("footer.xyz")).periodic([true; 3]).read(context)?.domain();
    assert!(without_cell.periodic_axes() == [true; 3] && without_cell.volume() >= 20_f64.powi(3));

    let sheet = "1\nfrom ASE\nC 1 1 30\nVEC1 4 0 0\nVEC2 1 5 0\n";
    let sheet = read(context, "a.xyz", sheet.repeat(2))?.domain();
    assert_eq!((sheet.edges()[1].0, sheet.periodic_axes()), ([1.0, 5.0, 0.0], [true, true, false]));

    assert_eq!(Reader::<Disc>::new(input("plane.data")).read(context)?.count()?, 2);
    assert_error(
        Reader::<Disc>::new(input("labels.data")).read(context),
        ErrorKind::Input,
        "leaves the first 2 dimensions",
    );
    Ok(())
}

fn a_wrong_extension_is_named(context: &Context) -> Result<()> {
    let xyz = fs::read(input("slab.xyz"))?;
    for (name, bytes, cause) in [
        ("a.data", &xyz[..], "looks like extended XYZ"),
        ("a.txt", &xyz, "looks like extended XYZ"),
        ("a.dump", &xyz, "looks like extended XYZ"),
        ("a.xyz", data_files::CLEAN.as_bytes(), "looks like LAMMPS data"),
        ("a.xyz", dumps::CLEAN.as_bytes(), "looks like LAMMPS dump"),
        ("a.data", dumps::CLEAN.as_bytes(), "looks like LAMMPS dump"),
        ("a.data", &gzipped(data_files::CLEAN), "looks like a gzip archive"),
        ("a.xyz", b"<?xml version=\"1.0\"?>\n<VTKFile type=\"PPolyData\">", "looks like VTK"),
        ("a.bin", b"\xf6\xff\xff\xff\xff\xff\xff\xffDUMPCUSTOM\x01\0\0\0", "looks like a binary dump"),
        ("a.h5md.gz", &gzipped("HDF"), "unpack it with `gunzip`"),
        ("a.vtkhdf", b"\x89HDF", "VTKHDF is only written"),
    ] {
        assert_error(read(context, name, bytes), ErrorKind::Input, cause);
    }
    assert_error(read(context, "a.xyz.gz", xyz), ErrorKind::Io, "gzip cannot unpack it");
    Ok(())
}

fn md_finds_the_pair_in_each_input() {
    let space = Workspace::new();
    let start = |arguments: String| space.md(1, &format!("--steps 0 {arguments}")).json().remove(0);
    let names = "info-key-a.xyz info-key-b.xyz info-key-c.xyz footer.xyz packed.data.gz style.data hash-label.data";
    for name in names.split(' ') {
        let report = start(format!("--input {}", input(name).display()));
        assert_close(number(&report, "potential_energy"), -0.491686224687, 1e-12, name);
    }
    assert_eq!(start(format!("--input {}", input("frame.lammpstrj").display()))["particles"], 1);

    // The slab is so thin that its atoms would also meet across a periodic face.
    assert_eq!(start(format!("--input {} --output slab.data", input("slab.xyz").display()))["pairs"], 1);
    assert_eq!(start("--input slab.data".into())["pairs"], 1);
    assert_eq!(start("--input slab.data --boundary ppp".into())["pairs"], 2);
    space.md(1, "--boundary ppx").fails_with("`p` or `f`");
}

fn atoms_on_an_open_face_move_as_in_free_space() {
    let space = Workspace::new();
    let dimer = format!("--input {} --steps 2 --thermo 1 --checkpoint saved", input("on-the-face.xyz").display());
    let first = space.md(1, &dimer).json();
    let rest = space.md(1, "--restart saved --until 400").json();
    assert_close(number(&rest[1], "potential_energy"), -0.495516222163, 1e-11, "the dimer");
    // The atoms have hardly moved, so only another volume could change the pressure much.
    for later in [&first[2], &rest[0]] {
        assert_close(number(later, "pressure") / number(&first[0], "pressure"), 1.0, 0.05, "the pressure");
    }
    fs::write(space.path("fast.xyz"), "1\nProperties=species:S:1:pos:R:3:vel:R:3\nAr 0 0 0 0 0 100\n").unwrap();
    space.md(1, "--input fast.xyz").fails_with("through an open face by step");
    // A cube of 108 sites of the crystal has so many pairs, by a count of all distances.
    let sites: Vec<_> = (0..216).map(|k| [k % 6, k / 6 % 6, k / 36]).filter(|[x, y, z]| (x + y + z) % 2 == 0).collect();
    let reach = 2.5 / (0.5 * (4.0_f64 / 0.8442).cbrt());
    let is_near =
        |a: &[i32; 3], b: &[i32; 3]| f64::from((0..3).map(|k| (a[k] - b[k]).pow(2)).sum::<i32>()) < reach * reach;
    let pairs = sites.iter().map(|a| sites.iter().filter(|b| a < *b && is_near(a, b)).count()).sum::<usize>();
    let lines = space.md(1, "--cells 3 --boundary fff --steps 400").json();
    assert!(lines[0]["pairs"] == pairs && lines[1]["particles"] == 108, "{lines:?}");
}

fn what_is_lost_gets_a_note() {
    let space = Workspace::new();
    let far = fs::read_to_string(input("style.data"))
        .unwrap()
        .replace("1 1 1\n2", "1 1 1 600 0 0\n2")
        .replace("2.1 1 1", "2.1 1 1 0 0 0");
    fs::write(space.path("far.data"), far).unwrap();
    let outcome = space.md(1, "--input far.data --steps 0 --output out.data");
    for note in ["no property takes `molecule`, `charge`", "out.data: particle 1 has an image outside -512 to 511"] {
        assert_eq!(outcome.stderr.matches(note).count(), 1, "{}", outcome.stderr);
    }
    outcome.succeeds();

    let columns = "Properties=species:S:1:pos:R:3:velocity:R:3:mass:R:1:momenta:R:3:masses:R:1:Z:I:1:image:I:3";
    let edited = format!("1\nLattice=\"9 9 9\" {columns}\nAr 1 1 1 5 0 0 7 2 0 0 2 3 0 0 1");
    fs::write(space.path("edited.xyz"), edited).unwrap();
    let outcome = space.md(1, "--input edited.xyz --steps 0 --boundary ppf");
    for note in [
        "`velocity` disagrees with `momenta`",
        "`mass` disagrees with `masses`",
        "no property takes `Z`",
        "line 3 has no line end",
        "the images along it are dropped",
    ] {
        assert_eq!(outcome.stderr.matches(note).count(), 1, "{}", outcome.stderr);
    }
    fs::write(space.path("cut.dump"), [dumps::CLEAN, dumps::CLEAN.trim_end_matches(" 23\n")].concat()).unwrap();
    let outcome =
        Outcome::of(Command::new(built("corpuscle")).args(["inspect", "--backend", "cpu"]).arg(space.path("cut.dump")));
    assert!(outcome.stderr.contains("line 22 lacks columns"), "{}", outcome.stderr);
}

fn the_command_takes_a_hybrid_style() {
    let space = Workspace::new();
    let header = "Beads\n1 atoms\n1 atom types\n0 9 xlo xhi\n0 9 ylo yhi\n0 9 zlo zhi";
    fs::write(space.path("a.data"), format!("{header}\nAtoms # hybrid\n\n1 1 1 2 3 0.5 2.6 7\n")).unwrap();
    space.md(1, "--input a.data").fails_with("--atom-style \"hybrid sphere bond\"");
    for start in ["inspect", "md --steps 0 --input"] {
        let mut command = Command::new(built("corpuscle"));
        command.args(start.split(' ')).arg(space.path("a.data"));
        Outcome::of(command.args(["--backend", "cpu", "--atom-style", "hybrid sphere bond"])).succeeds();
    }
}

fn gzip_bombs_are_refused_under_a_cap_on_memory() {
    let space = Workspace::new();
    let bomb = |member: &str, copies| [gzipped("999999999999\n\n"), gzipped(member).repeat(copies)].concat();
    // The rows of the second vary, so it shrinks no more than an honest file may.
    let varied: String = (0..100_000_u64).map(|k| format!("H {} 0 0\n", k * k % 997 % 10)).collect();
    let comments = format!("#{}\n", "x".repeat(1000)).repeat(1000);
    let mut best = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    std::io::Write::write_all(&mut best, comments.as_bytes()).unwrap();
    let endless = [bomb("", 0), best.finish().unwrap().repeat(1000)].concat();
    for (bytes, cause) in [(endless, "times its size"), (bomb(&varied, 200), "out of host memory")] {
        fs::write(space.path("bomb.xyz.gz"), bytes).unwrap();
        let capped = "ulimit -d 200000; exec \"$0\" inspect --backend cpu --threads 1 \"$1\"";
        let mut inspect = Command::new("sh");
        inspect.args(["-c", capped]).args([built("corpuscle"), space.path("bomb.xyz.gz")]);
        // MPI's search for OpenCL devices may start a thread for each core, whose stacks alone would pass the cap.
        inspect.env("HWLOC_COMPONENTS", "-opencl");
        Outcome::of(&mut inspect).fails_with(cause);
    }
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![types_and_species_keep_their_meaning, what_a_file_leaves_out_is_filled_in, a_wrong_extension_is_named],
    );
    let tests: &[(&str, fn())] = named![
        md_finds_the_pair_in_each_input,
        atoms_on_an_open_face_move_as_in_free_space,
        what_is_lost_gets_a_note,
        the_command_takes_a_hybrid_style,
        gzip_bombs_are_refused_under_a_cap_on_memory
    ];
    for &(name, test) in tests {
        suite.test(format!("other_tools::{name}"), true, test);
    }
}
