//! The examples of the solvers.

use crate::common::{BACKENDS, Suite, assert_close, can_run};
use crate::examples::example;
use crate::{named, number};
use corpuscle::Backend;
use serde_json::Value;
use std::sync::OnceLock;

/// The time, the energy and the dissipation at a Reynolds number of 1600, from a pseudo-spectral run on 256^3.
const TAYLOR_GREEN: &str = include_str!("../data/taylor_green_1600.csv");

fn last_line(name: &str, backend: Backend, ranks: usize, flags: &str) -> Value {
    example(name, backend, ranks, &format!("--json {flags}")).json().pop().unwrap()
}

fn errors_fall_with_the_square_of_the_spacing() {
    for (name, key) in [("poisson", "max_error"), ("meshfree", "error")] {
        let [coarse, fine] = [13, 26].map(|n| last_line(name, Backend::Cpu, 1, &format!("--n {n}")));
        assert_close(number(&coarse, key) / number(&fine, key), 4.0, 0.5, (&coarse, &fine));
        assert!(name != "poisson" || number(&fine, "iterations") <= 12.0, "{fine}");
    }
    assert!(number(&last_line("poisson", Backend::Cpu, 1, "--n 11 --solver fft"), "max_error") < 1e-14);
    example("poisson", Backend::Cpu, 1, "--n 9 --tolerance 1e-30").fails_with("above the tolerance of 1e-30");
}

fn the_vortex_starts_as_the_reference_does() {
    let lines = example("vortex", Backend::Cpu, 1, "--json --n 24 --end 0.5").json();
    assert_eq!(lines.len(), 6);
    for (line, row) in lines.iter().zip(TAYLOR_GREEN.lines().skip(1)) {
        for (key, expected) in ["t", "kinetic_energy", "dissipation"].into_iter().zip(row.split(',')) {
            let expected: f64 = expected.parse().unwrap();
            assert_close(number(line, key), expected, 1e-3 * expected, line);
        }
    }
}

fn hashes(backend: Backend, ranks: usize) -> [Value; 4] {
    let runs = [
        ("poisson", "--n 7"),
        ("poisson", "--n 11 --solver fft"),
        ("vortex", "--n 9 --end 0.1"),
        ("meshfree", "--n 7 --steps 2"),
    ];
    runs.map(|(name, flags)| last_line(name, backend, ranks, &format!("--reproducible {flags}"))["state_hash"].take())
}

pub fn add(suite: &mut Suite) {
    static PLAIN: OnceLock<[Value; 4]> = OnceLock::new();
    suite.plain(named![errors_fall_with_the_square_of_the_spacing, the_vortex_starts_as_the_reference_does]);
    for (backend, ranks) in BACKENDS.into_iter().zip([5, 2, 1]).chain([(Backend::Cuda, 3)]) {
        suite.test(
            format!("solvers_repeat_their_bits::{backend}::{ranks}_ranks"),
            can_run(backend, ranks),
            move || {
                assert_eq!(hashes(backend, ranks), *PLAIN.get_or_init(|| hashes(Backend::Cpu, 1)));
            },
        );
    }
}
