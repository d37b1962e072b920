//! The examples, as their readers would run them.

use crate::common::{BACKENDS, Outcome, Suite, built, can_run, launcher};
use corpuscle::Backend;

pub fn example(name: &str, backend: Backend, ranks: usize, arguments: &str) -> Outcome {
    Outcome::of(launcher(built(&format!("examples/{name}")), backend, ranks).args(arguments.split_whitespace()))
}

fn buffer_copy(backend: Backend) {
    let lines = example("buffer_copy", backend, 1, "--json").json();
    let (last, walks) = lines.split_last().unwrap();
    assert!(last["verified"] == 480 && walks.len() == if backend == Backend::Cuda { 3 } else { 0 }, "{lines:?}");
    assert!(walks.iter().all(|walk| walk["spilled_bytes"] == 0 && walk["registers"].as_u64() > Some(0)), "{lines:?}");
}

pub fn add(suite: &mut Suite) {
    for backend in BACKENDS {
        suite.test(format!("buffer_copy::{backend}"), can_run(backend, 1), move || buffer_copy(backend));
    }
    suite.test("cuda_interop::cuda", can_run(Backend::Cuda, 1), || {
        let expected = "1 moves at [6.0, 0.0, 6.0]\n2 moves at [3.0, 0.0, 3.0]\n3 moves at [2.0, 0.0, 2.0]\n";
        assert_eq!(example("cuda_interop", Backend::Cuda, 1, "").succeeds(), expected);
    });
    suite.test("cuda_interop::mirror", cfg!(feature = "cuda"), || {
        example("cuda_interop", Backend::Mirror, 1, "").fails_with("`push` is CUDA C++, so it needs the cuda back end");
    });
}
