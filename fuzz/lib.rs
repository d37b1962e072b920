//! What the targets share. An error is a fine outcome; a panic, a hang or a giant allocation is not.

use corpuscle::{Aggregate, Backend, Config, Context, Reader, Side, Vec3};
use std::path::PathBuf;
use std::sync::LazyLock;

pub static CONTEXT: LazyLock<Context> = LazyLock::new(|| {
    Config::new().backend(Backend::Cpu).threads(1).memory_limit(Side::Device, 1 << 28).local().unwrap()
});

pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir().unwrap().keep());

#[derive(Aggregate)]
struct Atom {
    #[position]
    x: Vec3,
    v: Vec3<f32>,
    mass: f64,
    kind: u8,
}

pub fn read_particles(name: &str, bytes: &[u8]) {
    let path = FOLDER.join(name);
    std::fs::write(&path, bytes).unwrap();
    let _ = Reader::new(&path).fallback(Atom::MASS, 1.0).read(&CONTEXT);
    let _ = corpuscle::inspect(&CONTEXT, &path, None, Some(bytes.len() % 2));
}
