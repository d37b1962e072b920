//! Runs that must agree to the bit, each compared with one on a single CPU thread.

use crate::common::{Suite, can_run};
use crate::corpuscle;
use crate::examples::{dam_break, example};
use crate::restarts::MELT;
use corpuscle::Backend;
use serde_json::Value;
use std::sync::OnceLock;

/// The report lines by step, and the bytes of the output.
fn melt(backend: Backend, ranks: usize, start: &str) -> (Vec<Value>, Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("final.data");
    let mut lines =
        corpuscle(backend, ranks, &format!("{start} --reproducible --thermo 250 --output {}", output.display())).json();
    lines.pop();
    (lines, std::fs::read(output).unwrap())
}

fn plain_melt() -> &'static (Vec<Value>, Vec<u8>) {
    static PLAIN: OnceLock<(Vec<Value>, Vec<u8>)> = OnceLock::new();
    PLAIN.get_or_init(|| melt(Backend::Cpu, 1, &format!("{MELT} --steps 1000 --threads 1")))
}

fn md_has_the_same_bits(backend: Backend, ranks: usize) {
    assert!(melt(backend, ranks, &format!("{MELT} --steps 1000")) == *plain_melt());
}

fn md_has_the_same_bits_across_a_restart(backend: Backend, ranks: usize) {
    let folder = tempfile::tempdir().unwrap();
    melt(backend, ranks, &format!("{MELT} --steps 503 --checkpoint {}", folder.path().display()));
    let (lines, output) =
        melt(Backend::Cpu, 3, &format!("md --json --steps 497 --restart {}", folder.path().display()));
    assert!(lines[1..] == plain_melt().0[3..] && output == plain_melt().1);
}

fn examples(backend: Backend, ranks: usize, threads: usize) -> Vec<Value> {
    let flags = format!("--reproducible --threads {threads}");
    let mut lines = vec![dam_break(backend, ranks, &format!("{flags} --dp 0.08 --steps 100")).0];
    for (name, size) in [
        ("gray_scott", "--n 21"),
        ("gray_scott_sparse", "--n 40 --steps 50"),
        ("lbm", "--n 9 --steps 5 --precision f32"),
        ("two_stream", "--particles 512 --cells 32"),
    ] {
        lines.push(example(name, backend, ranks, &format!("--json {flags} {size}")).json().remove(0));
    }
    lines.iter().flat_map(|line| ["state_hash", "sum_v", "growth_rate"].map(|key| line[key].clone())).collect()
}

fn examples_have_the_same_bits(backend: Backend, ranks: usize) {
    static PLAIN: OnceLock<Vec<Value>> = OnceLock::new();
    assert_eq!(
        examples(backend, ranks, if ranks == 1 { 2 } else { 1 }),
        *PLAIN.get_or_init(|| examples(Backend::Cpu, 1, 1))
    );
}

pub fn add(suite: &mut Suite) {
    let mut add = |name: &str, test: fn(Backend, usize), backend, counts: &[usize]| {
        for &ranks in counts {
            suite.test(format!("{name}::{backend}::{ranks}_ranks"), can_run(backend, ranks), move || {
                test(backend, ranks)
            });
        }
    };
    for (backend, melts, others) in [
        (Backend::Cpu, &[1, 2, 5][..], &[1][..]),
        (Backend::Mirror, &[1, 3], &[2, 3, 5]),
        (Backend::Cuda, &[1, 2, 3, 5], &[1, 2, 3, 5]),
    ] {
        add("md_has_the_same_bits", md_has_the_same_bits, backend, melts);
        add("md_has_the_same_bits_across_a_restart", md_has_the_same_bits_across_a_restart, backend, &[2]);
        add("examples_have_the_same_bits", examples_have_the_same_bits, backend, others);
    }
}
