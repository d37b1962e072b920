//! The command, the examples and their files, as users run them.

#[path = "../common/mod.rs"]
mod common;

mod background;
mod bench;
mod cache;
mod clusters;
mod data_files;
mod dumps;
mod examples;
mod fields;
mod hdf5;
mod kept_checkpoints;
mod many_ranks;
mod md;
mod metals;
mod molecules;
mod other_tools;
mod peers;
mod python;
mod reproducible;
mod restarts;
mod solvers;
mod uneven;
mod whole_files;
mod workspace;
mod xyz_files;

use common::{Outcome, built, launcher};
use corpuscle::Backend;

fn corpuscle(backend: Backend, ranks: usize, arguments: &str) -> Outcome {
    Outcome::of(launcher(built("corpuscle"), backend, ranks).args(arguments.split_whitespace()))
}

fn number(line: &serde_json::Value, key: &str) -> f64 {
    line[key].as_f64().unwrap_or_else(|| panic!("no number `{key}` in {line}"))
}

fn gzipped(text: &str) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packed, text.as_bytes()).unwrap();
    packed.finish().unwrap()
}

fn main() -> std::process::ExitCode {
    let mut suite = common::Suite::default();
    md::add(&mut suite);
    data_files::add(&mut suite);
    xyz_files::add(&mut suite);
    dumps::add(&mut suite);
    other_tools::add(&mut suite);
    hdf5::add(&mut suite);
    peers::add(&mut suite);
    python::add(&mut suite);
    restarts::add(&mut suite);
    kept_checkpoints::add(&mut suite);
    whole_files::add(&mut suite);
    many_ranks::add(&mut suite);
    background::add(&mut suite);
    reproducible::add(&mut suite);
    cache::add(&mut suite);
    clusters::add(&mut suite);
    examples::add(&mut suite);
    metals::add(&mut suite);
    molecules::add(&mut suite);
    uneven::add(&mut suite);
    fields::add(&mut suite);
    solvers::add(&mut suite);
    bench::add(&mut suite);
    suite.run()
}
