//! The promise of compatibility: the programs that came with a release still compile, as they were then.

use crate::common::Suite;
use crate::outside::{Crate, ROOT, can_build};
use std::fs;
use std::path::{Path, PathBuf};

/// What a user's crate needs for them, at the versions that the releases had.
const DEPENDENCIES: &str = "
clap = { version = '4.5', features = ['derive'] }
cudarc = { version = '0.19', default-features = false, features = ['std', 'driver', 'dynamic-loading', 'cuda-13000'] }
encoding_rs_io = '0.1'
rayon = '1.10'
serde = { version = '1', features = ['derive'] }
serde_json = '1'
";

/// Each release, and how many programs it has.
const RELEASES: [(&str, usize); 2] = [("0.1.0", 15), ("0.2.0", 33)];

/// Each program is a file, or a folder with a `main.rs`. Other folders have modules that several share.
fn programs_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.map(|path| if path.is_dir() { path.join("main.rs") } else { path }).filter(|path| path.is_file())
}

fn the_programs_of_each_release_compile_unchanged() {
    let mut tables = format!("[dependencies]\ncorpuscle = {{ path = {ROOT:?} }}{DEPENDENCIES}");
    for (version, count) in RELEASES {
        let frozen = Path::new(ROOT).join(format!("tests/data/programs-{version}"));
        let programs: Vec<_> =
            ["examples", "tutorial"].into_iter().flat_map(|name| programs_in(frozen.join(name))).collect();
        assert_eq!(programs.len(), count);
        for (number, path) in programs.into_iter().enumerate() {
            tables += &format!("[[bin]]\nname = 'v{}_{number}'\npath = {path:?}\n", version.replace('.', "_"));
        }
    }
    Crate::new("released", &tables).cargo("check --bins").succeeds();
}

pub fn add(suite: &mut Suite) {
    suite.test(
        "the_programs_of_each_release_compile_unchanged",
        can_build(),
        the_programs_of_each_release_compile_unchanged,
    );
}
