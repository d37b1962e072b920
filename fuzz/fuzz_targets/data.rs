//! Fuzzes the parser of LAMMPS data files.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| corpuscle_fuzz::read_particles("input.data", bytes));
