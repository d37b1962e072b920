//! Builds the programs of refused.txt, and checks each one's error and the token that it points at. The crate that
//! they are built in has no MPI, so one more program shows what such a build does under mpirun.

use crate::common::{Outcome, Suite, is_installed, mpirun};
use crate::outside::{Crate, ROOT, can_build};
use serde_json::Value;
use std::sync::LazyLock;

const PREAMBLE: &str = "#![allow(unused)]
use corpuscle::*;
#[derive(Aggregate)] struct Atom { #[position] x: Vec3, m: f64 }
";

struct Refusal {
    name: &'static str,
    token: &'static str,
    message: &'static str,
    code: &'static str,
}

fn refusals() -> impl Iterator<Item = Refusal> {
    include_str!("refused.txt").split("\n== ").skip(1).map(|case| {
        let (heading, code) = case.split_once('\n').unwrap();
        let [name, token, message] = heading.split(" | ").collect::<Vec<_>>()[..] else { panic!("{heading}") };
        Refusal { name, token, message, code }
    })
}

static PROGRAMS: LazyLock<Crate> = LazyLock::new(|| {
    Crate::new("refused", &format!("[dependencies]\ncorpuscle = {{ path = {ROOT:?}, default-features = false }}"))
});
static ERRORS: LazyLock<Vec<Value>> = LazyLock::new(errors_of_all_programs);

fn errors_of_all_programs() -> Vec<Value> {
    for Refusal { name, code, .. } in refusals() {
        let main = if code.contains("fn main") { "" } else { "fn main() {}" };
        PROGRAMS.add_program(name, &format!("{PREAMBLE}{code}\n{main}"));
    }
    let alone = "fn main() -> std::process::ExitCode { corpuscle::run(|_| Ok(println!(\"a run\"))) }";
    PROGRAMS.add_program("alone", alone);
    // Some refusals are const assertions, which `cargo check` does not reach.
    let outcome = PROGRAMS.cargo("build --keep-going --message-format json");
    let messages = outcome.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let errors: Vec<_> = messages.filter(|message| message["message"]["level"] == "error").collect();
    assert!(!errors.is_empty(), "{}", outcome.stderr);
    errors
}

fn points_at(span: &Value, token: &str) -> bool {
    let line = &span["text"][0];
    let [start, end] = ["highlight_start", "highlight_end"].map(|key| line[key].as_u64().unwrap_or(1) as usize - 1);
    line["text"].as_str().is_some_and(|text| text[start..end].starts_with(token))
}

fn mistakes_are_refused_at_their_token() {
    let (errors, mut failures) = (&*ERRORS, String::new());
    for Refusal { name, token, message, .. } in refusals() {
        let own: Vec<_> =
            errors.iter().filter(|error| error["target"]["name"] == name).map(|error| &error["message"]).collect();
        let is_expected = |error: &&Value| {
            let notes = error["children"].as_array().unwrap().iter();
            let mut spans = notes.clone().chain([*error]).flat_map(|part| part["spans"].as_array().unwrap());
            let advice = error["rendered"].as_str().unwrap().lines().filter(|line| line.contains("= note:"));
            notes
                .chain([*error])
                .map(|part| part["message"].as_str().unwrap())
                .chain(advice)
                .any(|said| said.contains(message))
                && spans.any(|span| points_at(span, token))
        };
        if !own.iter().any(is_expected) {
            let rendered: String = own.iter().filter_map(|error| error["rendered"].as_str()).collect();
            failures += &format!("{name}: no error at `{token}` says `{message}`\n{rendered}");
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

fn a_build_without_mpi_refuses_mpirun() {
    LazyLock::force(&ERRORS);
    let outcome = Outcome::of(&mut mpirun(PROGRAMS.folder.join("target/debug/alone"), 4));
    assert!(
        outcome.code != Some(0) && !outcome.stdout.contains("a run") && outcome.stderr.contains("--features mpi"),
        "{outcome:?}"
    );
}

pub fn add(suite: &mut Suite) {
    let has_sources = can_build();
    suite.test("mistakes_are_refused_at_their_token", has_sources, mistakes_are_refused_at_their_token);
    suite.test(
        "a_build_without_mpi_refuses_mpirun",
        has_sources && is_installed("mpirun"),
        a_build_without_mpi_refuses_mpirun,
    );
}
