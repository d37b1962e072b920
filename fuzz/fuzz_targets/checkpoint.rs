//! Fuzzes the JSON of a checkpoint's manifest. The other files, and the types here, are those of the tests' checkpoint.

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

const TEST_CHECKPOINT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/checkpoint-v1");

fn copy_test_checkpoint() {
    for entry in std::fs::read_dir(TEST_CHECKPOINT).unwrap().flatten() {
        std::fs::copy(entry.path(), FOLDER.join(entry.file_name())).unwrap();
    }
}

/// The first line gets the right length and checksum, or hardly any input would reach the parser.
fn write_manifest(json: &[u8]) {
    let first_line = format!("corpuscle checkpoint 1 {} {:08x}\n", json.len(), crc32fast::hash(json));
    std::fs::write(FOLDER.join("manifest"), [first_line.as_bytes(), json].concat()).unwrap();
}

fn load_everything() {
    let Ok(checkpoint) = Checkpoint::open(&CONTEXT, &*FOLDER) else { return };
    if let Ok(mut grains) = checkpoint.load::<Particles<Grain>>("grains") {
        let _ = grains.migrate();
    }
    let _ = checkpoint.load::<Vector<[u8; 2]>>("numbers");
    let _ = checkpoint.load::<Grid<Spot, 2>>("grid");
    let _ = checkpoint.load::<SparseGrid<Spot, 2>>("sparse");
    let _ = checkpoint.state::<Vec<u64>>("state");
    let _ = corpuscle::inspect(&CONTEXT, &*FOLDER, None, None);
}

libfuzzer_sys::fuzz_target!(init: copy_test_checkpoint(), |json: &[u8]| {
    write_manifest(json);
    load_everything();
});
