//! The order of the modules in docs/architecture.md, against the paths that the source names.

use crate::common::Suite;
use crate::outside::ROOT;
use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: &str = "error kernel math backend storage comm context spline parallel domain routing search particles topology grid dlpack io cli";

/// Each of these crates belongs to one module.
const OWNERS: [(&str, &str); 4] =
    [("cudarc", "backend"), ("rayon", "backend"), ("rustfft", "backend"), ("mpi", "comm")];

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// What a line of this layer must not name, if it does.
fn forbidden_path(line: &str, layer: &str) -> Option<String> {
    let position = |module: &str| LAYERS.split(' ').position(|layer| layer == module);
    for path in line.split("crate::").skip(1) {
        let module = path.split(|c: char| !c.is_alphanumeric()).next().unwrap();
        if position(module).is_none() || position(module) > position(layer) {
            return Some(format!("crate::{module}"));
        }
    }
    let foreign = OWNERS.iter().find(|(name, owner)| *owner != layer && line.contains(&format!("{name}::")));
    foreign.map(|(name, _)| name.to_string())
}

fn a_module_names_only_those_above_it() {
    let mut findings = Vec::new();
    for layer in LAYERS.split(' ').skip(1) {
        for file in files_in(&Path::new(ROOT).join("src").join(layer)) {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            let forbidden = code.filter_map(|line| forbidden_path(line, layer));
            findings.extend(forbidden.map(|path| format!("{} names {path}", file.display())));
        }
    }
    assert!(findings.is_empty(), "{findings:#?}");
}

/// It has no path into the crate but the public ones.
#[path = "../../src/solvers/mod.rs"]
#[allow(dead_code, unused_imports)]
mod solvers_compile_outside_the_crate;

pub fn add(suite: &mut Suite) {
    let has_source = Path::new(ROOT).join("src").is_dir();
    suite.test("a_module_names_only_those_above_it", has_source, a_module_names_only_those_above_it);
}
