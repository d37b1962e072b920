//! The table of benchmarks: its form and its arithmetic, not its speeds.

use crate::common::{Outcome, Suite, assert_close, built, can_run, launcher};
use crate::{corpuscle, named, number};
use corpuscle::Backend;

fn each_row_is_a_ratio_to_its_baseline(backend: Backend) {
    let lines = corpuscle(backend, 1, "bench stencils --json").json();
    let (last, rows) = lines.split_last().unwrap();
    assert!(last["device"].is_string() && rows.len() == if backend == Backend::Cuda { 3 } else { 1 }, "{lines:?}");
    for row in rows.iter().filter(|row| backend == Backend::Cpu || !row["baseline"].is_null()) {
        let quotient = number(row, "value") / number(row, "baseline");
        let ratio = number(row, "ratio");
        let is_rate = row["case"].as_str().unwrap().ends_with("/s");
        assert_close(ratio, if is_rate { quotient } else { 1.0 / quotient }, 2e-3 * ratio, row);
        assert!(row["met"] == (ratio > number(row, "target")) || ratio == number(row, "target"), "{row}");
    }
}

fn bench_names_what_it_cannot_run() {
    corpuscle(Backend::Cpu, 1, "bench transfers").fails_with("`transfers` is not a group for cpu: choose from loops,");
    corpuscle(Backend::Mirror, 1, "bench").fails_with("need --backend cpu or cuda");
    let mut installed = launcher(built("corpuscle"), Backend::Cpu, 1);
    let outcome = Outcome::of(installed.args(["bench", "rebuild"]).env_remove("CARGO_MANIFEST_DIR"));
    assert!(outcome.stderr.contains("left out") && !outcome.succeeds().contains("ratio"));
}

pub fn add(suite: &mut Suite) {
    for backend in [Backend::Cpu, Backend::Cuda] {
        suite.test(format!("each_row_is_a_ratio_to_its_baseline::{backend}"), can_run(backend, 1), move || {
            each_row_is_a_ratio_to_its_baseline(backend)
        });
    }
    suite.plain(named![bench_names_what_it_cannot_run]);
}
