//! Loops, reducers, arrays, scans, sorts and teams.

#![forbid(unsafe_code)]

mod common;

mod parallel {
    pub mod arrays;
    pub mod diagnostics;
    pub mod histograms;
    pub mod orders;
    pub mod ranges;
    pub mod reducers;
    pub mod teams;
}

fn main() -> std::process::ExitCode {
    let mut suite = common::Suite::default();
    parallel::ranges::add(&mut suite);
    parallel::reducers::add(&mut suite);
    parallel::arrays::add(&mut suite);
    parallel::orders::add(&mut suite);
    parallel::histograms::add(&mut suite);
    parallel::teams::add(&mut suite);
    parallel::diagnostics::add(&mut suite);
    suite.run()
}
