//! The promise of compatibility: the programs that came with a release still compile, as they were then.

use crate::common::Suite;
use crate::outside::{Crate, ROOT, can_build};
use std::fs;
use std::path::{Path, PathBuf};

/// What a user's crate needs for them, at the versions that the release had.
const DEPENDENCIES: &str = "
clap = { version = '4.5', features = ['derive'] }
cudarc = { version = '0.19', default-features = false, features = ['std', 'driver', 'dynamic-loading', 'cuda-13000'] }
rayon = '1.10'
serde_json = '1'
";

/// Each program is a file, or a folder with a `main.rs`.
fn programs_in(folder: &Path) -> Vec<(String, PathBuf)> {
    let program = |path: PathBuf| {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        (name, if path.is_dir() { path.join("main.rs") } else { path })
    };
    fs::read_dir(folder).unwrap().map(|entry| program(entry.unwrap().path())).collect()
}

fn the_programs_of_0_1_0_compile_unchanged() {
    let frozen = Path::new(ROOT).join("tests/data/programs-0.1.0");
    let programs = [programs_in(&frozen.join("examples")), programs_in(&frozen.join("tutorial"))].concat();
    assert_eq!(programs.len(), 15);
    let mut tables = format!("[dependencies]\ncorpuscle = {{ path = {ROOT:?} }}{DEPENDENCIES}");
    for (name, path) in programs {
        tables += &format!("[[bin]]\nname = {name:?}\npath = {path:?}\n");
    }
    Crate::new("released", &tables).cargo("check --bins").succeeds();
}

pub fn add(suite: &mut Suite) {
    suite.test("the_programs_of_0_1_0_compile_unchanged", can_build(), the_programs_of_0_1_0_compile_unchanged);
}
