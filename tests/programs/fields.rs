//! The examples with grids.

use crate::common::{BACKENDS, Suite, assert_close, can_run};
use crate::examples::example;
use crate::{named, number};
use corpuscle::Backend;
use serde_json::Value;

/// The sums of u and v and the largest v over the active points, by a plain serial loop.
pub fn gray_scott_by_hand(n: usize, steps: usize, is_active: impl Fn([usize; 3]) -> bool) -> [f64; 3] {
    let dt = (128.0 / n as f64).powi(2).min(1.0);
    let area = (2.5 / n as f64).powi(2);
    let index = |row: usize| [row % n, row / n % n, row / (n * n)];
    let seeded = (0.62 * n as f64) as usize..=(0.74 * n as f64) as usize;
    let start = |row| {
        is_active(index(row))
            .then(|| if index(row).iter().all(|i| seeded.contains(i)) { [0.5, 0.25] } else { [1.0, 0.0] })
    };
    let mut cells: Vec<_> = (0..n * n * n).map(start).collect();
    for _ in 0..steps {
        let next = |(row, cell): (usize, &Option<[f64; 2]>)| {
            let [u, v] = (*cell)?;
            let moved = |axis: usize, by: usize| {
                row - index(row)[axis] * n.pow(axis as u32) + (index(row)[axis] + by) % n * n.pow(axis as u32)
            };
            let neighbors = [0, 1, 2].map(|axis| [1, n - 1].map(|by| cells[moved(axis, by)].unwrap_or([u, v])));
            let laplacian =
                |k: usize| neighbors.as_flattened().iter().map(|other| other[k] - [u, v][k]).sum::<f64>() / area;
            Some([
                u + dt * (2e-5 * laplacian(0) - u * v * v + 0.014 * (1.0 - u)),
                v + dt * (1e-5 * laplacian(1) + u * v * v - 0.067 * v),
            ])
        };
        cells = cells.iter().enumerate().map(next).collect();
    }
    // Short sums keep the rounding of this side small.
    let sum = |k: usize| cells.chunks(n).map(|line| line.iter().flatten().map(|cell| cell[k]).sum::<f64>()).sum();
    [sum(0), sum(1), cells.iter().flatten().map(|cell| cell[1]).fold(0.0, f64::max)]
}

pub fn assert_gray_scott(last: &Value, expected: [f64; 3]) {
    ["sum_u", "sum_v", "max_v"]
        .iter()
        .zip(expected)
        .for_each(|(key, expected)| assert_close(number(last, key), expected, 1e-12 * expected, key));
}

fn gray_scott_equals_a_serial_loop(backend: Backend, ranks: usize) {
    let last = &example("gray_scott", backend, ranks, "--json --n 37 --steps 40").json()[0];
    assert_gray_scott(last, gray_scott_by_hand(37, 40, |_| true));
}

fn sparse_gray_scott_equals_dense_and_serial(backend: Backend, ranks: usize) {
    let run = |name, arguments: &str| {
        example(name, backend, ranks, &format!("--json --steps 20 {arguments}")).json().remove(0)
    };
    assert_eq!(
        run("gray_scott_sparse", "--n 37 --shape full")["state_hash"],
        run("gray_scott", "--n 37")["state_hash"]
    );
    let in_spheres = |index: [usize; 3]| {
        let x = index.map(|i| i as f64 * 2.5 / 64.0);
        let to = |centre: f64| x.iter().map(|x| (x - centre).powi(2)).sum::<f64>().sqrt();
        let along = x.iter().sum::<f64>() / 3.0;
        to(0.5).min(to(1.0)).min(to(2.0)) <= 0.3 || (0.5..=2.0).contains(&along) && to(along) <= 0.1
    };
    assert_gray_scott(&run("gray_scott_sparse", "--shape spheres"), gray_scott_by_hand(64, 20, in_spheres));
    let in_shell = |index: [usize; 3]| {
        (index.iter().map(|&i| (i as f64 - 22.5).powi(2)).sum::<f64>().sqrt() - 0.46 * 45.0).abs() < 2.0
    };
    assert_gray_scott(&run("gray_scott_sparse", "--n 45 --shape shell"), gray_scott_by_hand(45, 20, in_shell));
}

fn a_vortex_decays_at_the_set_viscosity(backend: Backend, ranks: usize) {
    let precision = if ranks == 1 { "f64" } else { "f32" };
    let last = &example("lbm", backend, ranks, &format!("--json --n 24 --steps 20 --precision {precision}")).json()[0];
    assert_close(number(last, "viscosity_ratio"), 1.0, 0.01, last);
}

fn two_streams_grow_as_theory_says(backend: Backend, ranks: usize) {
    let last = &example("two_stream", backend, ranks, "--json --particles 2048").json()[0];
    assert_close(number(last, "growth_rate"), 0.125_f64.sqrt(), 0.05 * 0.125_f64.sqrt(), last);
    assert!(number(last, "charge_error") < 1e-12, "{last}");
}

fn assert_dirac(backend: Backend, ranks: usize, arguments: &str) -> Value {
    let last = example("dirac", backend, ranks, &format!("--json {arguments}")).json().pop().unwrap();
    for key in ["plane_wave_error", "gauge_covariance_error", "gamma5_error", "plain_loop_error"] {
        assert!((1e-12..1e-5).contains(&number(&last, key)), "{last}");
    }
    last
}

fn dirac_reads_a_gauge_file() {
    let folder = tempfile::tempdir().unwrap();
    let gauge = |name: &str, bytes: &[u8]| {
        std::fs::write(folder.path().join(name), bytes).unwrap();
        format!("--lattice 2 3 4 5 --gauge {}", folder.path().join(name).display())
    };
    let whole: Vec<_> = (0..120 * 72).flat_map(|k| (k as f32).sin().to_le_bytes()).collect();
    let hashes = [1, 3]
        .into_iter()
        .filter(|&ranks| can_run(Backend::Cpu, ranks))
        .map(|ranks| assert_dirac(Backend::Cpu, ranks, &gauge("whole", &whole))["state_hash"].clone());
    let random = assert_dirac(Backend::Cpu, 1, "--lattice 2 3 4 5")["state_hash"].clone();
    assert!(hashes.collect::<Vec<_>>().chunk_by(|a, b| a == b && *a != random).count() == 1);
    example("dirac", Backend::Cpu, 1, &gauge("short", &whole[4..]))
        .fails_with("too short: it has 34556 bytes, but the lattice needs 34560");
    example("dirac", Backend::Cpu, 1, &gauge("pointer", b"version https://git-lfs.github.com/spec/v1\nsize 34560\n"))
        .fails_with("Git LFS pointer");
}

pub fn add(suite: &mut Suite) {
    for (backend, ranks) in BACKENDS.into_iter().flat_map(|backend| (1..=4).map(move |ranks| (backend, ranks))) {
        let mut add = |name: &str, test: fn(Backend, usize)| {
            suite.test(format!("{name}::{backend}::{ranks}_ranks"), can_run(backend, ranks), move || {
                test(backend, ranks)
            })
        };
        add("gray_scott_equals_a_serial_loop", gray_scott_equals_a_serial_loop);
        add("sparse_gray_scott_equals_dense_and_serial", sparse_gray_scott_equals_dense_and_serial);
        if ranks % 2 == 1 {
            add("two_streams_grow_as_theory_says", two_streams_grow_as_theory_says);
            add("a_vortex_decays_at_the_set_viscosity", a_vortex_decays_at_the_set_viscosity);
        }
        if ranks == 2 || backend == Backend::Cpu && ranks != 3 {
            add("dirac_passes_its_checks", |backend, ranks| {
                drop(assert_dirac(backend, ranks, if backend == Backend::Mirror { "--lattice 4 6 5 3" } else { "" }))
            });
        }
    }
    suite.plain(named![dirac_reads_a_gauge_file]);
}
