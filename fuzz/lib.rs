//! What the targets share. An error is a fine outcome; a panic, a hang or a giant allocation is not.

use corpuscle::{Aggregate, Backend, Config, Context, Reader, Side, Vec3};
use std::path::PathBuf;
use std::sync::LazyLock;

/// An input that asks for more than this gets an error, well before the fuzzer's own limit counts it as a crash.
const MEMORY_LIMIT: u64 = 256 << 20;

pub static CONTEXT: LazyLock<Context> = LazyLock::new(|| {
    Config::new().backend(Backend::Cpu).threads(1).memory_limit(Side::Device, MEMORY_LIMIT).local().unwrap()
});

/// The parsers take paths, so each input is written to a file in here.
pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir().unwrap().keep());

#[derive(Aggregate)]
struct Atom {
    #[position]
    x: Vec3,
    v: Vec3<f32>,
    mass: f64,
    kind: u8,
}

/// Reads and inspects the bytes as a file of this name, whose extension picks the parser.
pub fn read_particles(name: &str, bytes: &[u8]) {
    let path = FOLDER.join(name);
    std::fs::write(&path, bytes).unwrap();
    let _ = Reader::new(&path).fallback(Atom::MASS, 1.0).read(&CONTEXT);
    // The input's length picks the frame, so that the fuzzer also reaches the code that skips one.
    let frame = bytes.len() % 2;
    let _ = corpuscle::inspect(&CONTEXT, &path, None, Some(frame));
}
