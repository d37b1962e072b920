//! Fuzzes the parser of LAMMPS dumps.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| corpuscle_fuzz::read_particles("input.dump", bytes));
