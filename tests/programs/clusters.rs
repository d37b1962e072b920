//! Drivers, compilers and jobs as clusters have them, with stand-ins for what this machine lacks.

use crate::common::{Outcome, Suite, assert_close, built, can_run, is_installed, launcher, mpirun};
use crate::{corpuscle, named, number};
use corpuscle::Backend;
use std::process::Command;

/// A folder of libraries.
struct StandIns(tempfile::TempDir);

impl StandIns {
    /// A driver, an NVRTC 13 under two names, and a third NVRTC under the name of 12.
    fn with_third_nvrtc(major: u32) -> Self {
        let third = format!("libnvrtc.so.12 -DNVRTC={major}");
        Self::of(&["libcuda.so", "libnvrtc.so -DNVRTC=13", "libnvrtc.so.13 -DNVRTC=13", &third])
    }

    /// Each is a library's name, with the flags that make it.
    fn of(products: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("stand_in.cpp"), include_str!("stand_in.cpp")).unwrap();
        for product in products {
            let arguments = format!("-shared -fPIC stand_in.cpp -o {product}");
            Outcome::of(Command::new("g++").args(arguments.split(' ')).current_dir(&folder)).succeeds();
        }
        Self(folder)
    }

    fn run(&self, command: &mut Command) -> Outcome {
        let others = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
        Outcome::of(command.env("LD_LIBRARY_PATH", format!("{}:{others}", self.0.path().display())))
    }

    fn info(&self, backend: Backend, (setting, value): (&str, &str)) -> Outcome {
        self.run(launcher(built("corpuscle"), backend, 1).args(["info", "--json"]).env(setting, value))
    }
}

fn nvrtc_suits_the_driver_and_the_gpu() {
    let machine = StandIns::with_third_nvrtc(12);
    for (setting, version) in
        [(("DRIVER", "13010"), "13.0"), (("DRIVER", "12040"), "12.0"), (("ARCHITECTURE", "70"), "12.0")]
    {
        let info = machine.info(Backend::Cuda, setting).json().remove(0);
        assert!(info["nvrtc"] == version && info["device"] == "stand-in 0", "{setting:?}: {info}");
    }
    machine.info(Backend::Cuda, ("DRIVER", "11080")).fails_with("for CUDA 11.8: update the driver");
    machine.info(Backend::Cuda, ("ARCHITECTURE", "60")).fails_with("need sm_70 or later");
}

fn auto_says_why_it_leaves_a_gpu_unused() {
    let machine = StandIns::with_third_nvrtc(13);
    for (setting, cause) in [
        (("DRIVER", "12040"), "NVRTC 13.0 does not suit a GPU of sm_90 with a driver for CUDA 12.4"),
        (("ARCHITECTURE", "70"), "nvidia-cuda-nvrtc-cu12"),
        (("START", "803"), "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
    ] {
        let outcome = machine.info(Backend::Auto, setting);
        assert!(outcome.stderr.contains("running on the CPU") && outcome.stderr.contains(cause), "{outcome:?}");
        assert_eq!(outcome.json()[0]["backend"], "cpu");
    }
    let without_gpu = machine.info(Backend::Auto, ("START", "100"));
    assert!(!without_gpu.stderr.contains("running on the CPU"), "{without_gpu:?}");
}

fn ranks_agree_to_leave_their_gpus_unused() {
    let machine = StandIns::with_third_nvrtc(12);
    for (start, cause) in [("START=999", "CUDA_ERROR_UNKNOWN"), ("START=100", "it sees no GPU")] {
        let mut job = mpirun(built("corpuscle"), 1);
        job.args(["info", "--json", ":", "-n", "1", "env", start]).arg(built("corpuscle")).args(["info", "--json"]);
        let outcome = machine.run(job.env("CORPUSCLE_BACKEND", "auto"));
        assert!(outcome.stderr.contains("CPU: rank 1") && outcome.stderr.contains(cause), "{outcome:?}");
        assert_eq!(outcome.json()[0]["backend"], "cpu");
    }
}

fn a_profiler_is_told_of_kernels_and_exchanges() {
    let machine = StandIns::of(&["libnvtx3interop.so.1 -DNVTX"]);
    let mut job = launcher(built("corpuscle"), Backend::Cpu, 2);
    let outcome = machine.run(job.args(["md", "--cells", "4", "--steps", "2"]).env("NVTX_INJECTION64_PATH", "any"));
    let lines = || outcome.stderr.lines();
    for name in ["begin_step", "force", "exchange of x", "agreement at `sum_pairs`"] {
        assert!(lines().any(|line| line.strip_prefix("push ") == Some(name)), "no {name}: {outcome:?}");
    }
    assert_eq!(lines().filter(|line| line.starts_with("push ")).count(), lines().filter(|&line| line == "pop").count());
    outcome.succeeds();
}

fn crays_mpi_gets_its_gpu_transport() {
    let info = |machine: StandIns, is_wanted: &str| {
        let mut command = launcher(built("corpuscle"), Backend::Cpu, 1);
        command.env("LD_PRELOAD", machine.0.path().join("cray.so")).env("MPICH_GPU_SUPPORT_ENABLED", is_wanted);
        machine.run(command.args(["info", "--json"]))
    };
    let complete = || StandIns::of(&["cray.so -DCRAY", "libmpi_gtl_cuda.so.0 -DCRAY"]);
    assert_eq!(info(complete(), "1").json()[0]["cuda_aware_mpi"], true);
    assert_eq!(info(complete(), "0").json()[0]["cuda_aware_mpi"], false);
    info(StandIns::of(&["cray.so -DCRAY"]), "1").fails_with("libmpi_gtl_cuda.so cannot be loaded");
}

fn ranks_may_ask_for_different_back_ends(second: Backend) {
    let flags = "md --json --cells 8 --steps 20";
    let mut job = mpirun(built("corpuscle"), 1);
    job.args(format!("{flags} --backend cpu : -n 1").split(' ')).arg(built("corpuscle"));
    let mixed = Outcome::of(job.args(format!("{flags} --backend {second}").split(' '))).json();
    let alone = corpuscle(Backend::Cpu, 1, flags).json();
    assert_close(number(&mixed[1], "potential_energy"), number(&alone[1], "potential_energy"), 1e-11, &mixed);
}

#[cfg(feature = "mpi")]
mod ensembles {
    use super::*;
    use crate::common::{PROGRAM, assert_error};
    use corpuscle::{Config, Context, ErrorKind, Result};
    use mpi::topology::{AnyCommunicator, SimpleCommunicator};
    use mpi::traits::{CommAttribute, Communicator};
    use std::sync::Arc;

    /// Each duplicate of a communicator has a copy of it, until it is freed.
    #[derive(Clone)]
    struct Witness {
        _shared: Arc<()>,
    }

    impl CommAttribute for Witness {
        const CLONE_ON_DUP: bool = true;
    }

    /// Each rank is a member of its own.
    fn run_members(world: &Context) -> Result<()> {
        let shared = Arc::new(());
        let mut alone = SimpleCommunicator::self_comm().duplicate();
        alone.set_attr(Witness { _shared: shared.clone() });
        let on_gpu = || Config::new().backend(Backend::Auto);

        let member = on_gpu().adopt(&alone)?;
        assert_eq!((member.ranks(), member.cuda_device()), (1, Some(world.rank())));
        assert_eq!(member.threads(), world.threads());
        assert_eq!(Arc::strong_count(&shared), 3);
        drop(member);
        assert_eq!(Arc::strong_count(&shared), 2);

        assert_eq!(on_gpu().gpu(1).adopt(&alone)?.cuda_device(), Some(1));
        assert_error(on_gpu().gpu(2).adopt(&alone), ErrorKind::Input, "GPU 2 was chosen, but this rank sees 2");
        Ok(())
    }

    pub fn add(suite: &mut Suite, is_possible: bool) {
        suite.programs(named![run_members]);
        suite.test("members_of_an_ensemble_share_out_their_node", is_possible, || {
            let mut job = launcher(std::env::current_exe().unwrap(), Backend::Cpu, 2);
            job.env(PROGRAM, "run_members").env_remove("CORPUSCLE_THREADS");
            StandIns::with_third_nvrtc(12).run(job.env("OMPI_MCA_hwloc_base_binding_policy", "none")).succeeds();
        });
    }
}

fn a_job_that_is_submitted_again_ends_at_its_step() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display();
    let steps_of = |flags: &str| {
        let lines = corpuscle(Backend::Cpu, 1, &format!("md --json --checkpoint {at} {flags}")).json();
        assert_eq!(lines.last().unwrap()["terminated"], false);
        lines.iter().filter_map(|line| line["step"].as_u64()).collect::<Vec<_>>()
    };
    assert_eq!(steps_of("--cells 4 --until 3"), [0, 3]);
    assert_eq!(steps_of(&format!("--restart {at} --until 10")), [3, 10]);
    assert_eq!(steps_of(&format!("--restart {at} --until 10")), [10]);
}

fn scaling_tries_each_count_of_ranks(backend: Backend) {
    let lines = corpuscle(backend, 3, "scaling --json --cells 4 --steps 2").json();
    assert_eq!(lines.len(), 4);
    for (line, (ranks, cells)) in lines.iter().zip([(1, 4), (2, 5), (3, 6)]) {
        assert!(line["ranks"] == ranks && line["weak_atoms"] == 4 * cells * cells * cells, "{line}");
        assert_eq!(line["same_bits"], true);
        let ideal_rate = f64::from(ranks) * number(&lines[0], "weak_atom_steps_per_second");
        assert_close(
            number(line, "weak_efficiency"),
            number(line, "weak_atom_steps_per_second") / ideal_rate,
            1e-12,
            line,
        );
    }
}

pub fn add(suite: &mut Suite) {
    for backend in [Backend::Mirror, Backend::Cuda] {
        suite.test(format!("scaling_tries_each_count_of_ranks::{backend}"), can_run(backend, 3), move || {
            scaling_tries_each_count_of_ranks(backend)
        });
        suite.test(format!("ranks_may_ask_for_different_back_ends::{backend}"), can_run(backend, 2), move || {
            ranks_may_ask_for_different_back_ends(backend)
        });
    }
    let has_stand_ins = cfg!(feature = "cuda-unversioned") && is_installed("g++");
    let has_ranks = has_stand_ins && can_run(Backend::Cpu, 2);
    suite.test("nvrtc_suits_the_driver_and_the_gpu", has_stand_ins, nvrtc_suits_the_driver_and_the_gpu);
    suite.test("auto_says_why_it_leaves_a_gpu_unused", has_stand_ins, auto_says_why_it_leaves_a_gpu_unused);
    suite.test("ranks_agree_to_leave_their_gpus_unused", has_ranks, ranks_agree_to_leave_their_gpus_unused);
    suite.test("a_profiler_is_told_of_kernels_and_exchanges", has_ranks, a_profiler_is_told_of_kernels_and_exchanges);
    suite.test("crays_mpi_gets_its_gpu_transport", has_ranks, crays_mpi_gets_its_gpu_transport);
    #[cfg(feature = "mpi")]
    ensembles::add(suite, has_ranks);
    suite.plain(named![a_job_that_is_submitted_again_ends_at_its_step]);
}
