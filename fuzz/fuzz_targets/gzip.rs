//! Fuzzes the unpacking of gzip, and a parser behind it.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| corpuscle_fuzz::read_particles("input.xyz.gz", bytes));
