//! Fuzzes the parser of extended XYZ files.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| corpuscle_fuzz::read_particles("input.xyz", bytes));
