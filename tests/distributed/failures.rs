//! One rank goes wrong, and the whole job ends with the cause.

use crate::common::{Case, Suite, can_run, job};
use crate::dots::{cube, dots, pairs, shift};
use crate::named;
use corpuscle::{Backend, Context, Error, ErrorKind, Neighbors, Result, Vec3};
use std::time::{Duration, Instant};

/// Runs steps, in the third of which rank 1 does something else first. It returns if that is true.
fn derailed(context: &Context, mishap: impl Fn() -> Result<bool>) -> Result<()> {
    let positions: Vec<_> = (0..30).map(|k| [1.0, 1.0, f64::from(k) * 0.3]).collect();
    let (mut dots, mut near) = (dots(context, cube(9.0), &positions)?, Neighbors::within(1.0).skin(0.5));
    for step in 0..6 {
        if step == 2 && context.rank() == 1 && mishap()? {
            return Ok(());
        }
        dots.for_each(shift(Vec3::splat(0.01)))?;
        pairs(&mut dots, &mut near)?;
    }
    Ok(())
}

fn panics(context: &Context) -> Result<()> {
    derailed(context, || panic!("on purpose"))
}

fn returns_an_error(context: &Context) -> Result<()> {
    derailed(context, || Err(Error::new(ErrorKind::Input, "on purpose")))
}

fn returns_early(context: &Context) -> Result<()> {
    derailed(context, || Ok(true))
}

fn calls_another_collective(context: &Context) -> Result<()> {
    derailed(context, || context.barrier().map(|()| false))
}

pub fn add(suite: &mut Suite) {
    let programs: &[(&str, Case)] = named![panics, returns_an_error, returns_early, calls_another_collective];
    let causes = [
        "rank 1: panicked: on purpose",
        "rank 1: on purpose",
        "rank 1 is at the end of the program",
        "rank 1 is at `barrier`",
    ];
    suite.programs(programs);
    for (&(name, _), cause) in programs.iter().zip(causes) {
        for backend in [Backend::Mirror, Backend::Cuda] {
            suite.test(format!("a_rank_{name}::{backend}"), can_run(backend, 3), move || {
                let start = Instant::now();
                job(name, backend, 3).fails_with(cause);
                assert!(start.elapsed() < Duration::from_secs(60), "the job waited for a timeout");
            });
        }
    }
}
