//! `Vector` and its two copies, and the errors that it shares with the rest of the crate.

mod common;

mod vector {
    pub mod causes;
    #[cfg(feature = "approx")]
    pub mod closeness;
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
    vector::causes::add(&mut suite);
    #[cfg(feature = "approx")]
    vector::closeness::add(&mut suite);
    suite.run()
}
