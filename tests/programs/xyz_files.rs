//! Extended XYZ, and what both text formats must do: give back what was written, and survive any bytes.

use crate::common::{Dice, Shared, Suite, assert_close, assert_error, reference};
use crate::data_files::{self, Atom};
use crate::{dumps, gzipped, named};
use corpuscle::{Aggregate, Context, Domain, Entry, ErrorKind, Particles, Reader, Result, Vec3, Writer, inspect};

const CLEAN: &str = "2
Lattice=\"4 0 0 0 5 0 0 0 6\" Properties=species:S:1:pos:R:3:velo:R:3:q:R:1 note=\"a = b\" pbc=\"T F T\"
Na 4.5 0.5 0.25 0.1 0.2 0.3 1
Cl 1.0 2.0 1.5 -1 -2 -3 -1
";

pub fn read(context: &Context, name: &str, bytes: impl AsRef<[u8]>) -> Result<Particles<Atom>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join(name), bytes)?;
    // Each rank has a copy of its own, so messages differ in the path.
    Reader::new(folder.path().join(name)).read(context)
}

pub fn entries(atoms: &mut Particles<Atom>) -> Result<Vec<Entry<Atom>>> {
    let mut entries: Vec<_> = atoms.entries()?.collect();
    entries.sort_by_key(|entry| entry.id);
    Ok(entries)
}

fn xyz_as_people_save_it(context: &Context) -> Result<()> {
    let mut clean = read(context, "a.xyz", CLEAN)?;
    assert!(
        clean.count()? == 2 && clean.species() == ["Na", "Cl"] && clean.domain().periodic_axes() == [true, false, true]
    );
    for entry in entries(&mut clean)?.into_iter().filter(|entry| entry.id == 1) {
        let first = Atom { x: Vec3::new(0.5, 0.5, 0.25), v: Vec3::new(0.1, 0.2, 0.3), mass: 0.0, kind: 1, charge: 1.0 };
        assert_eq!((entry.particle, entry.image), (first, [1, 0, 0]));
    }
    for text in [
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace(' ', "\t "),
        format!("\n{}", CLEAN.replace('\n', " \n\n  ")),
        CLEAN.replace('\n', " # it's a comment\n"),
        CLEAN.replace("Lattice=", "Αλάτι 食盐 lattice = "),
        CLEAN
            .replace("\"4 0 0 0 5 0 0 0 6\"", "[[4, 0, 0], [0, 5, 0], [0, 0, 6]]")
            .replace("\"T F T\"", "'True false 1'"),
        CLEAN.replace(" pbc=\"T F T\"", ";pbc=T F T"),
        CLEAN.replace("velo", "Velocity"),
        CLEAN.replace("0.25", "2.5D-1").replace("4 0 0 0 5 0 0 0 6", "4.0d0 5 6"),
        CLEAN.replace("note=", "lattice=4.05 Origin=ICSD pbc_note=\"was pbc=F\" properties=good note="),
        CLEAN.replace("species", "element") + "Energy: -3.2 eV\n",
        CLEAN.trim_end().into(),
    ] {
        let mut atoms = read(context, "A.EXTXYZ", &text)?;
        assert_eq!((entries(&mut atoms)?, atoms.domain()), (entries(&mut clean)?, clean.domain()), "{text}");
    }
    // Archives that have been joined by `cat` are one file.
    let (header, atoms) = CLEAN.split_at(CLEAN.find("Na").unwrap());
    let mut unpacked = read(context, "a.xyz.GZ", [gzipped(header), gzipped(atoms)].concat())?;
    assert_eq!(entries(&mut unpacked)?, entries(&mut clean)?);
    let mut plain = read(context, "a.xyz", "1\nLattice=\"4 0 0 0 5 0 0 0 6\"\nAr 1 2 3")?;
    assert!(
        plain.domain() == Domain::periodic([0.0; 3], [4.0, 5.0, 6.0])
            && plain.entries()?.all(|entry| entry.particle.x.0 == [1.0, 2.0, 3.0])
    );
    let edited =
        "1\nProperties=species:S:1:pos:R:3:velocity:R:3:mass:R:1:momenta:R:3:masses:R:1\nAr 0 0 0 9 9 9 9 2 4 6 2";
    assert!(
        read(context, "a.xyz", edited)?
            .entries()?
            .all(|entry| (entry.particle.v.0, entry.particle.mass) == ([1.0, 2.0, 3.0], 2.0))
    );
    let free = read(context, "a.xyz", "2\n\nAr 1 2 3\nAr -50 2 3")?;
    assert!(free.count()? == 2 && free.domain().periodic_axes() == [false; 3]);
    Ok(())
}

fn xyz_faults_are_named_with_their_line(context: &Context) -> Result<()> {
    for (old, new, cause) in [
        ("0.25", "0.05.44", "line 3: `0.05.44` is not a finite number"),
        ("-2", "-2,0", "line 4: `-2,0` is not a finite number"),
        ("2\nL", "1000000000000\nL", "line 4: the frame ends after 2 rows"),
        ("2\nL", "1\nL", "line 4: the frame has more rows"),
        ("2\nL", "two\nL", "line 1: `two` is not a valid count"),
        (" 0 6\"", " 6\"", "line 2: Lattice has 8 values"),
        ("pos:R:3", "pos:R:2", "line 2: Properties has no `pos:R:3`"),
        ("q:R:1", "q:R:999999999", "line 2: Properties has over"),
        ("Lattice", "title=\"salt Lattice", "line 2: the value of `title` runs into the next key"),
        (" pbc", " # was pbc", "line 2: the key `pbc` comes after a `#`"),
        ("T F T", "T F", "line 2: pbc has 2 values"),
        (" -1\n", "\n", "line 4: the row has 7 columns, but needs 8"),
        (CLEAN, &CLEAN.replace("velo", "momenta").replace("Na", "Ion"), "no masses"),
        (CLEAN, "1\n\nAr 0 0 0\nVEC1 4 0", "line 4: VEC1 needs 3 numbers"),
        (CLEAN, "1\nProperties=Z:I:1:pos:R:3\n119 0 0 0", "line 3: no element has the atomic number `119`"),
        ("q:", "kind:", "the property `kind` cannot hold -1"),
    ] {
        assert_error(read(context, "a.xyz", CLEAN.replace(old, new)), ErrorKind::Input, cause);
    }
    Ok(())
}

fn published_xyz_files_load(context: &Context) -> Result<()> {
    let files = [
        ("NaCl", &[30][..]),
        ("aSi_N8", &[8]),
        ("cryst_rot_mod", &[12]),
        ("test_data", &[3, 3]),
        ("chemfiles_extended", &[192, 62, 8]),
    ];
    for (path, counts) in files.map(|(name, counts)| (reference("files").join(name).with_extension("xyz"), counts)) {
        assert_eq!(inspect(context, &path, None, Some(0))?[0].frames, counts);
        for (frame, &count) in counts.iter().enumerate() {
            assert_eq!(Reader::<Atom>::new(&path).frame(frame).read(context)?.count()?, count);
        }
        assert_error(Reader::<Atom>::new(&path).frame(3).read(context), ErrorKind::Input, "there is no frame 3");
    }
    Ok(())
}

fn written_files_read_back(context: &Context) -> Result<()> {
    let folder = Shared::new(context)?;
    for (seed, name) in (0..8).zip(["a.xyz", "a.data"].into_iter().cycle()) {
        let mut dice = Dice::new(seed);
        let path = folder.path.join(name);
        let tilt = dice.below(2) as f64;
        let turn = f64::from(seed > 5);
        let domain = Domain::tilted([-1.5, 0.25, 3.0], [[4.0, turn, 0.0], [tilt, 5.0, 0.0], [0.0, -tilt, 6.0]]);
        let mut atoms = Particles::new(context, domain)?;
        let count = [0, 1, 60, 200][seed as usize / 2];
        for k in 0..count {
            let kind = 1 + dice.below(3) as u8;
            let [x, v] = [20.0, 1e-300].map(|size| Vec3::from([(); 3].map(|()| dice.between(-size, size))));
            let id = 1 + u64::pow(k, 8);
            let atom = Atom { x, v, mass: 0.1 * f64::from(kind), kind, charge: dice.between(-1.0, 1.0) };
            (k as usize % context.ranks() == context.rank()).then(|| atoms.push_with_id(id, atom)).transpose()?;
        }
        Writer::new(&path).write(&mut atoms)?;
        let mut again = Reader::new(&path).read(context)?;
        atoms.migrate()?;
        assert_eq!(
            (entries(&mut again)?, again.domain(), again.count()?),
            (entries(&mut atoms)?, domain, count),
            "seed {seed}"
        );
        let text = std::fs::read_to_string(&path)?;
        let rows =
            text.lines().map(|line| line.split(' ').collect::<Vec<_>>()).filter(|row| row.len() == 9 || row[0] == "X");
        assert!(
            rows.map(|row| row[if row[0] == "X" { 4 } else { 0 }].parse::<u64>().unwrap())
                .eq((0..count).map(|k| 1 + k.pow(8)))
        );
    }
    context.barrier()
}

fn what_a_format_cannot_hold_is_refused(context: &Context) -> Result<()> {
    let folder = Shared::new(context)?;
    let mut atoms = Particles::new(context, Domain::periodic([0.0; 3], [1.0; 3]))?;
    (1..=2).try_for_each(|mass| atoms.push(Atom { mass: mass.into(), kind: 1, ..Atom::zero() }).map(drop))?;
    let writer = |name: &str| Writer::new(folder.path.join(name));
    writer("a.data").only(Atom::MASS).write(&mut atoms)?;
    let mut with_bad_type = Particles::new(context, atoms.domain())?;
    with_bad_type.push(Atom { mass: 1.0, kind: 0, ..Atom::zero() })?;
    assert_error(writer("a.data").write(&mut with_bad_type), ErrorKind::Input, "has the type 0");
    assert_close(
        Reader::<Atom>::new(folder.path.join("a.data")).read(context)?.reduce(mass())?,
        3.0 * context.ranks() as f64,
        0.0,
        "the old file",
    );
    assert_error(writer("a.xyz").column("a:R:1:b", Atom::V).write(&mut atoms), ErrorKind::Input, "because of its ':'");
    assert_error(writer("a.pvtp").column("id", Atom::V).write(&mut atoms), ErrorKind::Input, "`id` is empty or taken");
    assert_error(writer("a.pvtp").column("\u{1}", Atom::V).write(&mut atoms), ErrorKind::Input, "control character");
    context.barrier()?;
    assert_eq!(folder.path.read_dir()?.count(), 1);
    context.barrier()
}

#[corpuscle::kernel]
fn mass(atom: &Atom) -> f64 {
    atom.mass
}

fn mangled_files_end_in_a_result(context: &Context) -> Result<()> {
    let pieces =
        ["", " ", "\n", "-", "e999", "\"", "#", "=", ":", "[", "é", "0", "99999999999999999999", "Atoms", "nan"];
    let mut outcomes = [0; 2];
    let files = [("a.xyz", CLEAN), ("a.data", data_files::CLEAN), ("a.dump", dumps::CLEAN)];
    for (seed, (name, clean)) in (0..1800).zip(files.into_iter().cycle()) {
        let mut dice = Dice::new(seed);
        let mut bytes = clean.as_bytes().to_vec();
        for _ in 0..=dice.below(3) {
            let start = dice.below(bytes.len() - 4);
            bytes.splice(start..start + dice.below(4), pieces[dice.below(pieces.len())].bytes());
        }
        let count = read(context, name, &bytes).and_then(|atoms| atoms.count());
        assert!(
            count.as_ref().map_or_else(|error| error.kind() == ErrorKind::Input, |&count| count == 2),
            "{count:?} for {}",
            String::from_utf8_lossy(&bytes)
        );
        outcomes[usize::from(count.is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            xyz_as_people_save_it,
            xyz_faults_are_named_with_their_line,
            written_files_read_back,
            what_a_format_cannot_hold_is_refused
        ],
    );
    suite.collective(reference("files").is_dir(), named![published_xyz_files_load]);
    suite.on(&[corpuscle::Backend::Cpu], true, named![mangled_files_end_in_a_result]);
}
