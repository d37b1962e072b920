//! Fuzzes the parser of STL files.

#![no_main]

use corpuscle::Domain;
use corpuscle::walls::Facet;
use corpuscle_fuzz::{CONTEXT, FOLDER};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = FOLDER.join("wall.stl");
    std::fs::write(&path, bytes).unwrap();
    let _ = Facet::<f32>::read_stl(&CONTEXT, Domain::open([0.0; 3], [9.0; 3]), &path);
});
