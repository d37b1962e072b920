//! The JSON of a manifest, under a first line that fits it, beside the parts of the tests' checkpoint.

#![no_main]

use corpuscle::{Aggregate, Checkpoint, Grid, HostOnly, List, Particles, SparseGrid, Vec2, Vector};
use corpuscle_fuzz::{CONTEXT, FOLDER};

#[derive(Aggregate)]
enum Phase {
    Solid = 3,
    Gas,
}

#[derive(Aggregate)]
struct Grain {
    #[position]
    x: Vec2<f32>,
    phase: Phase,
    flags: (bool, u16),
    history: List<i64>,
    name: HostOnly<String>,
}

#[derive(Aggregate)]
struct Spot {
    level: i64,
    weight: f64,
}

fn copy_parts() {
    for entry in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/checkpoint-v1")).unwrap().flatten()
    {
        std::fs::copy(entry.path(), FOLDER.join(entry.file_name())).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: copy_parts(), |json: &[u8]| {
    let line = format!("corpuscle checkpoint 1 {} {:08x}\n", json.len(), crc32fast::hash(json));
    std::fs::write(FOLDER.join("manifest"), [line.as_bytes(), json].concat()).unwrap();
    if let Ok(checkpoint) = Checkpoint::open(&CONTEXT, &*FOLDER) {
        let _ = checkpoint.load::<Particles<Grain>>("grains").and_then(|mut grains| grains.migrate());
        let _ = checkpoint.load::<Vector<[u8; 2]>>("numbers");
        let _ = checkpoint.load::<Grid<Spot, 2>>("grid");
        let _ = checkpoint.load::<SparseGrid<Spot, 2>>("sparse");
        let _ = checkpoint.state::<Vec<u64>>("state");
        let _ = corpuscle::inspect(&CONTEXT, &*FOLDER, None, None);
    }
});
