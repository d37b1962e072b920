//! Loops, reducers, arrays, scans and sorts.

#![forbid(unsafe_code)]

mod common;

mod parallel {
    pub mod arrays;
    pub mod diagnostics;
    pub mod orders;
    pub mod ranges;
    pub mod reducers;
}

fn main() -> std::process::ExitCode {
    let mut suite = common::Suite::default();
    parallel::ranges::add(&mut suite);
    parallel::reducers::add(&mut suite);
    parallel::arrays::add(&mut suite);
    parallel::orders::add(&mut suite);
    parallel::diagnostics::add(&mut suite);
    suite.run()
}
