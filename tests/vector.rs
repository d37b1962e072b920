//! `Vector` and its two copies.

mod common;

mod vector {
    pub mod copies;
    pub mod errors;
    pub mod escapes;
    pub mod model;
    pub mod properties;
}

fn main() -> std::process::ExitCode {
    let mut suite = common::Suite::default();
    vector::copies::add(&mut suite);
    vector::properties::add(&mut suite);
    vector::escapes::add(&mut suite);
    vector::model::add(&mut suite);
    vector::errors::add(&mut suite);
    suite.run()
}
