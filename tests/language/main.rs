//! The kernel language: what it means on each back end, what it moves, and what it refuses.

#[path = "../common/mod.rs"]
mod common;

mod access;
mod attacks;
mod by_hand;
mod constructs;
mod deref;
mod faults;
mod host_cpp;
mod idioms;
mod layers;
mod meaning;
mod numerics;
mod outside;
mod planes;
mod portable;
mod refusals;
mod release_spellings;
mod released;
mod unrolling;

fn main() -> std::process::ExitCode {
    let mut suite = common::Suite::default();
    meaning::add(&mut suite);
    unrolling::add(&mut suite);
    faults::add(&mut suite);
    idioms::add(&mut suite);
    by_hand::add(&mut suite);
    deref::add(&mut suite);
    access::add(&mut suite);
    planes::add(&mut suite);
    portable::add(&mut suite);
    numerics::add(&mut suite);
    attacks::add(&mut suite);
    refusals::add(&mut suite);
    released::add(&mut suite);
    release_spellings::add(&mut suite);
    layers::add(&mut suite);
    suite.run()
}
