//! What an error tells of its cause.

use crate::common::{Suite, can_run, job};
use crate::named;
use corpuscle::{Backend, Config, Context, Error, ErrorKind, Result};
use std::error::Error as _;
use std::fmt::Debug;
use std::io;
use std::num::{ParseFloatError, ParseIntError};
use std::panic::{RefUnwindSafe, UnwindSafe};

fn source_of<E: std::error::Error + 'static>(error: &Error) -> &E {
    error.source().and_then(|source| source.downcast_ref()).expect("the error has a source of that type")
}

fn an_error_has_its_source() {
    let denied = Error::from(io::Error::new(io::ErrorKind::PermissionDenied, "keep out"));
    assert_eq!(source_of::<io::Error>(&denied.clone()).kind(), io::ErrorKind::PermissionDenied);
    assert!(!denied.is_panic());

    let no_integer = "x".parse::<u8>().unwrap_err();
    assert_eq!(source_of::<ParseIntError>(&no_integer.clone().into()), &no_integer);
    let no_float = "x".parse::<f64>().unwrap_err();
    assert_eq!(source_of::<ParseFloatError>(&no_float.clone().into()), &no_float);

    assert!(Error::new(ErrorKind::Io, "keep out").source().is_none());
}

fn the_name_of_a_file_leaves_the_source() {
    let folder = tempfile::tempdir().unwrap();
    let context = Config::new().backend(Backend::Cpu).local().unwrap();
    let error = corpuscle::inspect(&context, folder.path().join("missing.xyz"), None, None).unwrap_err();
    assert!(error.to_string().contains("missing.xyz"), "{error}");
    assert_eq!(source_of::<io::Error>(&error).kind(), io::ErrorKind::NotFound);
}

fn a_source_changes_neither_traits_nor_equality() {
    fn has_its_traits(_: impl Clone + Debug + Eq + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe) {}
    let with_source = Error::from(io::Error::other("keep out"));
    assert_eq!(with_source, Error::new(ErrorKind::Io, "keep out"));
    assert_ne!(with_source, Error::new(ErrorKind::Input, "keep out"));
    assert_ne!(with_source, Error::new(ErrorKind::Io, "come in"));
    has_its_traits(with_source);
}

/// Rank 1 goes wrong, and rank 0 says what it hears of that.
fn report_on(context: &Context, mishap: fn() -> Result<()>) -> Result<()> {
    if context.rank() == 1 {
        return mishap();
    }
    let error = context.barrier().unwrap_err();
    println!("kind: {:?}, is_panic: {}", error.kind(), error.is_panic());
    Err(error)
}

fn a_rank_panics(context: &Context) -> Result<()> {
    report_on(context, || panic!("on purpose"))
}

fn a_rank_only_says_so(context: &Context) -> Result<()> {
    report_on(context, || Err(Error::new(ErrorKind::Communication, "panicked: on purpose")))
}

fn another_rank_can_tell_a_panic() {
    for (program, is_panic) in [("a_rank_panics", true), ("a_rank_only_says_so", false)] {
        let outcome = job(program, Backend::Cpu, 2);
        let report = format!("kind: Communication, is_panic: {is_panic}");
        assert!(outcome.stdout.contains(&report), "{program}: {}", outcome.stdout);
        outcome.fails_with("panicked: on purpose");
    }
}

pub fn add(suite: &mut Suite) {
    suite.plain(named![
        an_error_has_its_source,
        the_name_of_a_file_leaves_the_source,
        a_source_changes_neither_traits_nor_equality
    ]);
    suite.programs(named![a_rank_panics, a_rank_only_says_so]);
    suite.test("another_rank_can_tell_a_panic", can_run(Backend::Cpu, 2), another_rank_can_tell_a_panic);
}
