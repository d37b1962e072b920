//! The examples, as their readers would run them.

use crate::common::{BACKENDS, Outcome, Suite, assert_close, built, can_run, launcher};
use crate::{named, number};
use corpuscle::Backend;
use serde_json::Value;

pub fn example(name: &str, backend: Backend, ranks: usize, arguments: &str) -> Outcome {
    Outcome::of(launcher(built(&format!("examples/{name}")), backend, ranks).args(arguments.split_whitespace()))
}

fn buffer_copy(backend: Backend) {
    let lines = example("buffer_copy", backend, 1, "--json").json();
    let (last, walks) = lines.split_last().unwrap();
    assert!(last["verified"] == 480 && walks.len() == if backend == Backend::Cuda { 3 } else { 0 }, "{lines:?}");
    assert!(walks.iter().all(|walk| walk["spilled_bytes"] == 0 && walk["registers"].as_u64() > Some(0)), "{lines:?}");
}

/// The last line, and the rows of the probes.
pub fn dam_break(backend: Backend, ranks: usize, arguments: &str) -> (Value, Vec<Vec<f64>>) {
    let probes = tempfile::NamedTempFile::new().unwrap();
    let mut lines =
        example("dam_break", backend, ranks, &format!("--json --probes {} {arguments}", probes.path().display()))
            .json();
    let table = std::fs::read_to_string(probes).unwrap();
    assert!(table.starts_with("t_s,P1_Pa,P3_Pa,H2_m,H4_m\n"));
    (
        lines.pop().unwrap(),
        table.lines().skip(1).map(|row| row.split(',').map(|cell| cell.parse().unwrap()).collect()).collect(),
    )
}

/// In the experiment, water reaches H2 at 0.368 s and P1 at 0.40 s, and H4 has fallen to 0.43 m at 0.5 s.
fn a_coarse_dam_break_follows_the_experiment() {
    let (last, rows) = dam_break(Backend::Cpu, 1, "--dp 0.05 --end 0.52");
    let first = |column: usize, level: f64| rows.iter().find(|row| row[column] > level).unwrap()[0];
    assert_close(first(3, 0.02), 0.368, 0.15, "H2");
    assert_close(first(1, 3000.0), 0.40, 0.15, "P1");
    assert_close(rows[50][4], 0.43, 0.05, "H4");
    assert!(rows.len() == 53 && number(&last, "lost") < 1e-3 * number(&last, "fluid"), "{last}");
}

fn dam_break_stays_balanced(backend: Backend) {
    let end = if cfg!(debug_assertions) { 0.1 } else { 0.8 };
    let on = dam_break(backend, 4, &format!("--dp 0.045 --end {end}")).0;
    let off = dam_break(backend, 4, "--dp 0.045 --steps 2 --balance off").0;
    assert!(
        number(&on, "worst_imbalance").max(number(&on, "imbalance")) < 1.1 && number(&off, "imbalance") > 1.5,
        "{on} {off}"
    );
}

fn a_pile_of_discs_comes_to_rest(backend: Backend, ranks: usize) {
    let last = &example("dem", backend, ranks, "--json").json()[0];
    assert_close(number(last, "floor_load_over_weight"), 1.0, 0.01, last);
    // Discs without friction would need four contacts each.
    assert!(number(last, "highest_speed") < 0.01 && (2.0..3.5).contains(&number(last, "contacts_per_disc")), "{last}");
}

pub fn add(suite: &mut Suite) {
    for backend in BACKENDS {
        suite.test(format!("buffer_copy::{backend}"), can_run(backend, 1), move || buffer_copy(backend));
        let ranks = if backend == Backend::Mirror { 3 } else { 1 };
        suite.test(format!("a_pile_of_discs_comes_to_rest::{backend}"), can_run(backend, ranks), move || {
            a_pile_of_discs_comes_to_rest(backend, ranks)
        });
    }
    suite.plain(named![a_coarse_dam_break_follows_the_experiment]);
    for backend in [Backend::Cpu, Backend::Cuda] {
        suite.test(format!("dam_break_stays_balanced::{backend}"), can_run(backend, 4), move || {
            dam_break_stays_balanced(backend)
        });
    }
    suite.test("cuda_interop::cuda", can_run(Backend::Cuda, 1), || {
        let expected = "1 moves at [6.0, 0.0, 6.0]\n2 moves at [3.0, 0.0, 3.0]\n3 moves at [2.0, 0.0, 2.0]\n";
        assert_eq!(example("cuda_interop", Backend::Cuda, 1, "").succeeds(), expected);
    });
    suite.test("cuda_interop::mirror", cfg!(feature = "cuda-unversioned"), || {
        example("cuda_interop", Backend::Mirror, 1, "").fails_with("`push` is CUDA C++, so it needs the cuda back end");
    });
}
