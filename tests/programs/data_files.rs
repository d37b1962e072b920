//! Reading LAMMPS data files.

use crate::common::{Suite, assert_close, assert_error, reference};
use crate::named;
use corpuscle::{Aggregate, AtomStyle, Context, Entry, ErrorKind, Particles, Reader, Result, Vec3};

#[derive(Aggregate, Clone, Copy, Debug, PartialEq)]
pub struct Atom {
    #[position]
    pub x: Vec3,
    pub v: Vec3,
    pub mass: f64,
    pub kind: u8,
    pub charge: f64,
}

pub const CLEAN: &str = "Two atoms

2 atoms
2 atom types
0 4 xlo xhi
0 5 ylo yhi
-3 3 zlo zhi

Atoms # atomic

10 2 1.0 2.0 -1.5 0 -2 1
3 1 4.5 0.5 0.25 1 0 0

Velocities

3 0.1 0.2 0.3
10 -1 -2 -3

Masses

2 39.9
1 4.0
";

/// Each rank writes a copy of its own.
fn read(context: &Context, bytes: impl AsRef<[u8]>) -> Result<Vec<Entry<Atom>>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes)?;
    let mut atoms: Particles<Atom> = Reader::new(file.path()).read(context)?;
    assert_eq!(atoms.count()?, 2);
    let mut entries: Vec<_> = atoms.entries()?.collect();
    entries.sort_by_key(|entry| entry.id);
    Ok(entries)
}

fn sections_are_joined_by_id_and_type(context: &Context) -> Result<()> {
    for entry in read(context, CLEAN)? {
        let (x, v, mass, kind, image) = match entry.id {
            3 => ([0.5, 0.5, 0.25], [0.1, 0.2, 0.3], 4.0, 1, [2, 0, 0]),
            _ => ([1.0, 2.0, -1.5], [-1.0, -2.0, -3.0], 39.9, 2, [0, -2, 1]),
        };
        assert_eq!((entry.particle, entry.image), (Atom { x: x.into(), v: v.into(), mass, kind, charge: 0.0 }, image));
    }
    Ok(())
}

fn files_as_people_save_them(context: &Context) -> Result<()> {
    let labelled = CLEAN.replace("Atoms #", "Atom Type Labels\n\n1 He\n2 Ar\n\nAtoms #").replace("10 2 ", "10 Ar ");
    let texts = [
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace(' ', "\t "),
        CLEAN.replace('\n', " \n\n  "),
        CLEAN.replace('\n', " # a comment\n"),
        CLEAN.replace("Two atoms", "Δύο άτομα 原子"),
        CLEAN.replace("Two atoms", ""),
        CLEAN.replace(" # atomic", ""),
        CLEAN.replace("4.5 0.5", "+45E-1 .5"),
        CLEAN.replace("Masses", "Pair Coeffs\n\n1 1 1\n2 1 1\n\nMasses").replace("2 atoms", "2 atoms\n0 bonds"),
        CLEAN.trim_end().into(),
        labelled,
    ];
    let utf16: Vec<_> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = [b"\xc5ngstr\xf6m ", CLEAN.as_bytes()].concat();
    let clean = read(context, CLEAN)?;
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        assert_eq!(read(context, &bytes)?, clean, "{}", String::from_utf8_lossy(&bytes));
    }
    Ok(())
}

fn faults_are_named_with_their_line(context: &Context) -> Result<()> {
    for (old, new, cause) in [
        ("3 1 4.5", "3 3 4.5", "line 12: the atom type `3` is not among the 2"),
        ("3 1 4.5", "10 1 4.5", "line 12: the id 10 is repeated"),
        ("2 atoms", "1000000000000 atoms", "line 14: the Atoms section ends after 2 rows"),
        ("2 atoms", "1 atoms", "line 12: the Atoms section has more rows"),
        (" # atomic\n\n10 2", "\n\n10 2 1 1", "line 11: 10 columns may be the atom style sphere or full"),
        ("# atomic", "# dipole", "line 9: the atom style `dipole` is not supported"),
        ("0.25 1 0 0", "0.25", "line 12: the row has 5 columns, but the first has 8"),
        ("4.5", "4,5", "line 12: `4,5` is not a finite number"),
        ("4.5", "nan", "line 12: `nan` is not a finite number"),
        ("4.5", "1e300", "particle 3"),
        ("3 0.1", "4 0.1", "line 16: no atom has the id 4"),
        ("1 4.0\n", "", "the Masses section ends after 1 rows"),
        ("39.9", "0", "line 21: the mass 0 is not positive"),
        ("0 4 xlo", "4 0 xlo", "line 5: `xlo xhi` must ascend"),
        ("-3 3 zlo zhi", "", "line 11: the atom is not in the plane"),
        ("0 5 ylo yhi", "", "no `ylo yhi` line"),
        ("Two atoms\n\n", "", "first line is a title"),
        ("Atoms #", "Atom #", "must come after Atoms"),
        ("Two atoms", "version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        ("Two atoms", &"x".repeat(2 << 20), "line 1: the line is over the limit"),
        (CLEAN, "", "the file is empty"),
    ] {
        assert_error(read(context, CLEAN.replace(old, new)), ErrorKind::Input, cause);
    }
    Ok(())
}

fn published_data_files_load(context: &Context) -> Result<()> {
    let reader = |name: &str| Reader::<Atom>::new(reference("files").join(name));
    let counts = [("data.wca", 500), ("Ni_Mo.data", 10), ("data.quartz", 9), ("data.rdx", 21), ("data.hns-equil", 304)];
    for (name, count) in counts {
        assert_eq!(reader(name).read(context)?.count()?, count, "{name}");
    }
    assert_eq!(reader("data.dimer").atom_style(AtomStyle::Sphere).read(context)?.count()?, 200);
    assert_error(reader("spheres12.data").read(context), ErrorKind::Input, "--atom-style");
    let mut spheres =
        reader("spheres12.data").atom_style(AtomStyle::Sphere).column("diameter", Atom::CHARGE).read(context)?;
    assert_eq!(spheres.count()?, 12);
    let mut dense =
        reader("spheres12.data").atom_style(AtomStyle::Sphere).column("density", Atom::CHARGE).read(context)?;
    for (Entry { particle: sphere, .. }, Entry { particle: dense, .. }) in spheres.entries()?.zip(dense.entries()?) {
        assert_close(
            sphere.mass / dense.charge,
            4.0 / 3.0 * std::f64::consts::PI * (sphere.charge / 2.0).powi(3),
            1e-12,
            "volume",
        );
    }
    Ok(())
}

fn an_open_axis_has_no_image(context: &Context) -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, CLEAN)?;
    let mut atoms: Particles<Atom> = Reader::new(file.path()).periodic([true, true, false]).read(context)?;
    assert_eq!(atoms.count()?, 2);
    for entry in atoms.entries()?.filter(|entry| entry.id == 10) {
        assert_eq!((entry.image, entry.unwrapped), ([0, -2, 0], Vec3::new(1.0, -8.0, -1.5)));
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.collective(
        true,
        named![
            sections_are_joined_by_id_and_type,
            files_as_people_save_them,
            faults_are_named_with_their_line,
            an_open_axis_has_no_image
        ],
    );
    suite.collective(reference("files").is_dir(), named![published_data_files_load]);
}
