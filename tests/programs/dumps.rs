//! LAMMPS dumps, read and written.

use crate::common::{Outcome, Shared, Suite, assert_close, assert_error, is_installed};
use crate::data_files::Atom;
use crate::named;
use crate::workspace::Workspace;
use crate::xyz_files::{entries, read};
use corpuscle::{Backend, Config, Context, Domain, ErrorKind, Particles, Reader, Result, Vec3, Writer, inspect};
use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

pub const CLEAN: &str = "ITEM: TIMESTEP
10
ITEM: NUMBER OF ATOMS
2
ITEM: BOX BOUNDS pp pp ff
0 4
0 8
-2 2
ITEM: ATOMS id type element x y z ix iy iz vx vy vz q mass
7 2 Cl 1 2 -1 1 0 0 -1 -2 -3 -1 35.5
3 1 Na 0.5 4 0 0 0 0 0.1 0.2 0.3 1 23
";

fn dumps_as_people_save_them(context: &Context) -> Result<()> {
    let mut clean = read(context, "a.lammpstrj", CLEAN)?;
    assert!(clean.count()? == 2 && clean.species() == ["Na", "Cl"]);
    assert_eq!(clean.domain(), Domain::periodic([0.0, 0.0, -2.0], [4.0, 8.0, 2.0]).with_periodic([true, true, false]));
    for entry in entries(&mut clean)?.into_iter().filter(|entry| entry.id == 7) {
        let atom =
            Atom { x: Vec3::new(1.0, 2.0, -1.0), v: Vec3::new(-1.0, -2.0, -3.0), mass: 35.5, kind: 2, charge: -1.0 };
        assert_eq!((entry.particle, entry.image), (atom, [1, 0, 0]));
    }
    for text in [
        CLEAN.replace('\n', " \r\n").replace(' ', "\t "),
        format!("\u{feff}ITEM: UNITS\nlj\nITEM: TIME\n0.05\n{CLEAN}\n{CLEAN}"),
        CLEAN.replace(" x y z ", " xu y z ").replace("Cl 1", "Cl 5"),
        CLEAN.replace("x y z", "xs ys zs").replace("1 2 -1 1", ".25 .25 .25 1").replace("0.5 4 0", ".125 .5 .5"),
        CLEAN.replace("ff", "sm").trim_end().into(),
    ] {
        let mut atoms = read(context, "dump.melt", &text)?;
        assert_eq!((entries(&mut atoms)?, atoms.domain()), (entries(&mut clean)?, clean.domain()), "{text}");
    }
    for (old, new, cause) in [
        ("ATOMS\n2", "ATOMS\n3", "line 11: the frame ends after 2 rows, but declares 3"),
        ("ATOMS\n2", "ATOMS\n1", "line 11: the frame has more rows than the 1"),
        ("OF ATOMS", "OF ENTRIES", "line 3: this is a dump of other things than atoms"),
        ("0 8", "0 8 1", "line 7: the line has 3 numbers, but needs 2"),
        ("0 8", "8 0", "the bounds of the box must ascend"),
        ("pp ff", "pf ff", "the boundaries `pp pf ff`"),
        (" x y z ", " a b c ", "line 9: the columns have no positions"),
        (" q ", " mass ", "line 9: the column `mass` is repeated"),
        ("3 1 Na", "7 1 Na", "line 11: the id 7 is repeated"),
        (" 23", "", "line 11: the row has 13 columns, but needs 14"),
        (" 23", " 9007199254740993", "line 11: the integer `9007199254740993` is too large"),
    ] {
        assert_error(read(context, "a.dump", CLEAN.replace(old, new)), ErrorKind::Input, cause);
    }
    let tilted = CLEAN.replace("pp pp ff\n0 4\n0 8\n-2 2", "xy xz yz pp pp ff\n0 5 1\n0 8 0\n-2 2 0");
    assert_error(read(context, "a.dump", tilted.replace(" x y ", " xu y ")), ErrorKind::Input, "unwrapped, or none");

    // An axis is opened after the atoms have been wrapped along it.
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, CLEAN.replace(" x y z ", " xu y z ").replace("Cl 1", "Cl 5"))?;
    let mut opened = Reader::<Atom>::new(file.path()).periodic([false, true, false]).read(context)?;
    assert_eq!(opened.domain().edges(), clean.domain().edges());
    assert!(opened.entries()?.all(|entry| entry.id != 7 || entry.particle.x[0] == 1.0));
    Ok(())
}

fn a_dump_reads_back_and_goes_on(context: &Context) -> Result<()> {
    let folder = Shared::new(context)?;
    let path = folder.path.join("a.dump");
    let mut atoms = read(context, "a.dump", CLEAN)?;
    let mut series = Writer::new(&path);
    assert_error(series.write_frame(0.5, &mut atoms), ErrorKind::Input, "numbers its frames by the step");
    for step in [0.0, 10.0, 20.0] {
        series.write_frame(step, &mut atoms)?;
    }
    let rotated = Domain::tilted([0.0, 0.0, -2.0], [[4.0, 1.0, 0.0], [-1.0, 8.0, 0.0], [0.0, 0.0, 4.0]]);
    atoms.set_domain(rotated)?;
    atoms.migrate()?;
    Writer::new(&path).resuming().write_frame(10.0, &mut atoms)?;
    assert_eq!(inspect(context, &path, None, None)?[0].frames, [2, 2]);
    let mut again = Reader::new(&path).frame(1).read(context)?;
    assert_eq!((again.count()?, again.domain(), again.species()), (2, rotated, atoms.species()));
    // The two sets were made in different boxes, so their particles may be on different ranks.
    let on_all_ranks = |atoms: &mut Particles<Atom>| -> Result<BTreeSet<String>> {
        let own: Vec<_> = atoms.entries()?.map(|entry| format!("{entry:?}")).collect();
        Ok(context.gather(0, &own)?.into_iter().flatten().collect())
    };
    assert_eq!(on_all_ranks(&mut again)?, on_all_ranks(&mut atoms)?);
    context.barrier()
}

fn lammps_and_we_read_each_others_dumps() {
    let space = Workspace::new();
    let tilted = include_str!("../data/melt864.data").replace("zlo zhi", "zlo zhi\n0.01 -0.02 0.03 xy xz yz");
    fs::write(space.path("start.data"), tilted).unwrap();
    let ours = space.md(1, "--input start.data --steps 20 --every 10 --trajectory ours.lammpstrj").json().remove(1);
    let script = "pair_style lj/cut 2.5\nread_data start.data\npair_coeff * * 1 1\nthermo_style custom temp pe\n\
                  read_dump ours.lammpstrj 20 x y z ix iy iz vx vy vz box yes\nrun 0\nprint \"= $(temp) $(pe)\"\n\
                  write_dump all custom scaled.dump id xs ys zs ix iy iz vx vy vz modify format float %.17g\n\
                  write_dump all custom unwrapped.dump id xu yu zu vx vy vz modify format float %.17g";
    fs::write(space.path("in"), script).unwrap();
    let said =
        Outcome::of(Command::new("lmp").args(["-in", "in", "-log", "none"]).current_dir(space.path(""))).succeeds();
    let values = said.lines().find_map(|line| line.strip_prefix("= ")).unwrap().split(' ');
    for (key, theirs) in ["temperature", "potential_energy"].into_iter().zip(values) {
        assert_close(crate::number(&ours, key), theirs.parse().unwrap(), 1e-11, key);
    }

    let context = Config::new().backend(Backend::Cpu).local().unwrap();
    let atoms_in =
        |name, frame| entries(&mut Reader::new(space.path(name)).frame(frame).read(&context).unwrap()).unwrap();
    for name in ["scaled.dump", "unwrapped.dump"] {
        let theirs = atoms_in(name, 0);
        assert_eq!(theirs.len(), 864);
        for (theirs, ours) in theirs.iter().zip(atoms_in("ours.lammpstrj", 2)) {
            assert!(
                (theirs.unwrapped - ours.unwrapped).norm() < 1e-12 && theirs.particle.v == ours.particle.v,
                "{name}"
            );
        }
    }
}

pub fn add(suite: &mut Suite) {
    suite.collective(true, named![dumps_as_people_save_them, a_dump_reads_back_and_goes_on]);
    suite.test("lammps_and_we_read_each_others_dumps", is_installed("lmp"), lammps_and_we_read_each_others_dumps);
}
