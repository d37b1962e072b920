//! Printing, assertions, block sizes, spans and the table of times.

use crate::common::{BACKENDS, Outcome, PROGRAM, Suite, assert_error, can_run, job, launcher};
use crate::named;
use corpuscle::{All, Backend, Context, ErrorKind, Result, Vector, kernel};
use std::sync::Mutex;
use tracing::span::{Attributes, Id, Record};

#[kernel(index)]
fn speak(index: usize, half: f32) {
    println!("index {index} {{of}} {} is {:.2}, {} and {}", u64::MAX, half, -7_i8, half > 0.0);
}

fn prints(context: &Context) -> Result<()> {
    context.for_each(5_000_000_000..5_000_000_001, speak(0.5))
}

#[kernel]
fn insist(value: &mut u32, #[index] index: usize) {
    *value = 5;
    assert_ne!(index, 700, "at {index}");
}

fn an_assertion_is_an_error(context: &Context) -> Result<()> {
    let mut values = Vector::zeros(context, 1000)?;
    let outcome = values.for_each(insist()).and(context.wait());
    assert_error(outcome, ErrorKind::Kernel, "kernel `insist`: at 700 (left: 700, right: 700)");
    assert_error(values.get(0), ErrorKind::Kernel, "property `value` is invalid");
    values.upload(&[0; 600])?;
    values.for_each(insist())?;
    values.to_vec().map(|values| assert_eq!(values, [5; 600]))
}

const WIDE: usize = 96;

#[corpuscle::helper]
fn churn(values: &mut [[[f64; 4]; 4]; WIDE / 16], rounds: u32) {
    for _ in 0..rounds {
        for i in 0..WIDE / 16 {
            for j in 0..4 {
                for k in 0..4 {
                    values[i][j][k] += values[(i + 1) % (WIDE / 16)][(j + 1) % 4][(k + 3) % 4] * 0.5;
                }
            }
        }
    }
}

#[kernel]
fn heavy(values: &mut [[[f64; 4]; 4]; WIDE / 16], rounds: u32) {
    churn(values, rounds);
}

#[kernel]
fn light(values: &[[[f64; 4]; 4]; WIDE / 16]) -> f64 {
    values[0][0][0]
}

fn light_and_heavy_kernels_both_launch(context: &Context) -> Result<()> {
    let mut expected = [[[1.0; 4]; 4]; WIDE / 16];
    let mut values = Vector::from_slice(context, &vec![expected; 4096])?;
    churn(&mut expected, 3);
    values.for_each(heavy(3))?;
    assert_eq!((values.reduce(light())?, values.get(4095)?), (4096.0 * expected[0][0][0], expected));
    let kernels = context.kernels();
    if context.backend() == Backend::Cuda {
        let [heavy, light] = ["heavy", "light"].map(|name| kernels.iter().find(|kernel| kernel.name == name).unwrap());
        assert!(heavy.registers >= 160 && light.registers < 64 && light.spilled_bytes == 0, "{kernels:?}");
        assert!(heavy.block_size * heavy.registers <= 65_536 && light.block_size >= 32, "{kernels:?}");
    }
    Ok(())
}

static SPANS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Recorder;

impl tracing::Subscriber for Recorder {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        SPANS.lock().unwrap().push(format!("{} {}", span.metadata().name(), span.values()));
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &tracing::Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

fn traces(context: &Context) -> Result<()> {
    tracing::subscriber::set_global_default(Recorder).unwrap();
    let mut values = Vector::new(context);
    values.push(1).and(values.host_to_device(All, ..)).and(values.for_each(insist()))?;
    println!("{}", SPANS.lock().unwrap().join("\n"));
    Ok(())
}

#[kernel(index)]
fn shuffle(index: usize, rounds: usize) -> usize {
    let mut places = [0; 100];
    for round in 0..rounds {
        places[(index + round * round) % 100] += round;
    }
    places[rounds % 100]
}

fn has_a_large_stack(context: &Context) -> Result<()> {
    context.reduce(1, shuffle(5))?;
    context.reduce(1..2, shuffle(5)).map(drop)
}

fn a_large_stack_gets_one_note() {
    let notes = job("has_a_large_stack", Backend::Cuda, 1).stderr;
    assert_eq!(notes.matches("note: kernel `shuffle` keeps 8").count(), 1, "{notes}");
}

pub fn add(suite: &mut Suite) {
    suite.test("a_large_stack_gets_one_note::cuda", can_run(Backend::Cuda, 1), a_large_stack_gets_one_note);
    suite.local(named![an_assertion_is_an_error, light_and_heavy_kernels_both_launch]);
    suite.programs(named![prints, traces, has_a_large_stack]);
    for backend in BACKENDS {
        suite.test(format!("a_kernel_prints::{backend}"), can_run(backend, 1), move || {
            assert_eq!(
                job("prints", backend, 1).succeeds(),
                "prints\nindex 5000000000 {of} 18446744073709551615 is 0.50, -7 and true\n"
            );
        });
        suite.test(format!("launches_are_traced_and_timed::{backend}"), can_run(backend, 1), move || {
            let mut command = launcher(std::env::current_exe().unwrap(), backend, 1);
            let outcome = Outcome::of(command.env(PROGRAM, "traces").env("CORPUSCLE_PROFILE", "1"));
            let row = outcome.stderr.lines().find(|line| line.starts_with("insist")).expect(&outcome.stderr);
            let [_, launches, _, _, _, rate, registers, _] = Vec::from_iter(row.split_whitespace())[..] else {
                panic!("{row}")
            };
            assert!(launches == "1" && rate.parse::<f64>().is_ok(), "{row}");
            assert_eq!(registers.parse::<u32>().is_ok(), backend == Backend::Cuda, "{row}");
            let spans = outcome.succeeds();
            assert!(spans.contains(r#"launch {kernel: "insist", count: 1}"#), "{spans}");
            assert_eq!(
                spans.contains(r#"transfer {from: "host", to: "device", bytes: 4}"#),
                backend != Backend::Cpu,
                "{spans}"
            );
        });
    }
}
