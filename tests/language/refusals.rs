//! Builds the programs of refused.txt, and checks each one's error and the token that it points at.
//!
//! trybuild does not fit here, for three reasons:
//!
//! - It compares all of rustc's output with a file. Half of these errors are in rustc's own words and quote generated
//!   code, so those files would change with the compiler's version and with the macros' output. What must hold is only
//!   that the error says one thing and points at the user's token.
//! - Some refusals are const assertions, which only a full build reaches. trybuild builds only if a program is meant to
//!   pass, and then starts cargo for each program in turn. Here one run of cargo builds them all, in parallel.
//! - It compiles the library again with the features of the tests. This crate has the library without any, which is
//!   quicker. So one more program in it can show what a build without MPI does under mpirun.

use crate::common::{Outcome, Suite, is_installed, mpirun};
use crate::outside::{Crate, ROOT, can_build};
use serde_json::Value;
use std::iter::successors;
use std::sync::LazyLock;

/// It follows each program's code, so that the code can begin with attributes of the crate.
const SHARED_ITEMS: &str = "
use corpuscle::*;
#[derive(Aggregate)] struct Atom { #[position] x: Vec3, m: f64 }
";

const WITHOUT_MPI: &str = r#"fn main() -> std::process::ExitCode { corpuscle::run(|_| Ok(println!("a run"))) }"#;

struct Refusal {
    name: &'static str,
    /// The start of the code that the error must point at.
    token: &'static str,
    /// A part of the error's message, or of one of its notes.
    message: &'static str,
    code: &'static str,
}

impl Refusal {
    fn all() -> impl Iterator<Item = Self> {
        include_str!("refused.txt").split("\n== ").skip(1).map(|case| {
            let (heading, code) = case.split_once('\n').unwrap();
            let [name, token, message] = heading.split(" | ").collect::<Vec<_>>()[..] else { panic!("{heading}") };
            Self { name, token, message, code }
        })
    }

    fn program(&self) -> String {
        let main = if self.code.contains("fn main") { "" } else { "fn main() {}" };
        format!("#![allow(unused)]\n{}{SHARED_ITEMS}{main}", self.code)
    }
}

/// An error in rustc's JSON format, and the name of the program that it is in.
struct CompileError {
    program: String,
    json: Value,
}

impl CompileError {
    /// Reads a line of cargo's output, if it is an error.
    fn parse(line: &str) -> Option<Self> {
        let line: Value = serde_json::from_str(line).unwrap();
        let program = line["target"]["name"].as_str()?.to_owned();
        (line["message"]["level"] == "error").then(|| Self { program, json: line["message"].clone() })
    }

    fn rendered(&self) -> &str {
        self.json["rendered"].as_str().unwrap()
    }

    /// The error itself and its notes. Each has a message and spans.
    fn parts(&self) -> impl Iterator<Item = &Value> {
        self.json["children"].as_array().unwrap().iter().chain([&self.json])
    }

    fn says(&self, text: &str) -> bool {
        let messages = self.parts().map(|part| part["message"].as_str().unwrap());
        // The note that names the macro that an error comes from is only in the rendered form.
        let notes = self.rendered().lines().filter(|line| line.contains("= note:"));
        messages.chain(notes).any(|message| message.contains(text))
    }

    fn points_at(&self, token: &str) -> bool {
        let spans = self.parts().flat_map(|part| part["spans"].as_array().unwrap());
        // rustc shows an error inside one of std's macros at the call of that macro.
        let spans_and_calls = spans.flat_map(|span| successors(Some(span), |span| span["expansion"].get("span")));
        spans_and_calls.filter_map(highlighted_text).any(|text| text.starts_with(token))
    }
}

/// The code that a span covers on its first line.
fn highlighted_text(span: &Value) -> Option<&str> {
    let line = &span["text"][0];
    // Columns count from 1.
    let start = line["highlight_start"].as_u64()? as usize - 1;
    let end = line["highlight_end"].as_u64()? as usize - 1;
    line["text"].as_str()?.get(start..end)
}

/// The crate of all programs, after its one build.
struct Build {
    programs: Crate,
    errors: Vec<CompileError>,
}

static BUILD: LazyLock<Build> = LazyLock::new(|| {
    let dependencies = format!("[dependencies]\ncorpuscle = {{ path = {ROOT:?}, default-features = false }}");
    let programs = Crate::new("refused", &dependencies);
    for refusal in Refusal::all() {
        programs.add_program(refusal.name, &refusal.program());
    }
    programs.add_program("without_mpi", WITHOUT_MPI);
    let outcome = programs.cargo("build --keep-going --message-format json");
    let errors: Vec<_> = outcome.stdout.lines().filter_map(CompileError::parse).collect();
    assert!(!errors.is_empty(), "{}", outcome.stderr);
    Build { programs, errors }
});

fn mistakes_are_refused_at_their_token() {
    let mut failures = String::new();
    for Refusal { name, token, message, .. } in Refusal::all() {
        let errors: Vec<_> = BUILD.errors.iter().filter(|error| error.program == name).collect();
        if !errors.iter().any(|error| error.says(message) && error.points_at(token)) {
            failures += &format!("{name}: no error at `{token}` says `{message}`\n");
            failures.extend(errors.iter().map(|error| error.rendered()));
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

fn a_build_without_mpi_refuses_mpirun() {
    let outcome = Outcome::of(&mut mpirun(BUILD.programs.folder.join("target/debug/without_mpi"), 4));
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
