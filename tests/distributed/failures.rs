//! One rank goes wrong, and the whole job ends with the cause.

use crate::common::{Case, Suite, announce_fault, can_run, job};
use crate::dots::{Dot, cube, dots, pairs, shift};
use crate::named;
use corpuscle::{Backend, Context, Error, ErrorKind, Neighbors, Result, Vec3, Vector, kernel};

/// Runs steps, in the third of which rank 1 does something else first. It returns if that is true.
fn derailed(context: &Context, mishap: impl Fn() -> Result<bool>) -> Result<()> {
    let positions: Vec<_> = (0..30).map(|k| [1.0, 1.0, f64::from(k) * 0.3]).collect();
    let mut dots = dots(context, cube(9.0), &positions)?;
    let mut near = Neighbors::within(1.0).skin(0.5);
    for step in 0..6 {
        if step == 2 && context.rank() == 1 {
            announce_fault();
            if mishap()? {
                return Ok(());
            }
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

#[kernel(index)]
fn misbehave(k: usize, kind: usize) -> usize {
    assert!(kind != 0, "on purpose");
    [1, 2][k + 2 * kind]
}

fn fails_an_assertion(context: &Context) -> Result<()> {
    derailed(context, || context.reduce(0..1_usize, misbehave(0)).map(|_| false))
}

fn leaves_an_array(context: &Context) -> Result<()> {
    derailed(context, || context.reduce(0..1_usize, misbehave(1)).map(|_| false))
}

#[kernel]
fn divide(dot: &mut Dot<f64, 3>, divisor: u64) {
    dot.tag /= divisor;
}

/// A GPU finds this fault only later, within a collective.
fn divides_by_zero(context: &Context) -> Result<()> {
    let mut dots = dots(
        context,
        cube(9.0),
        &(0..27).map(|k| [k % 3, k / 3 % 3, k / 9].map(|i| f64::from(3 * i + 1))).collect::<Vec<_>>(),
    )?;
    dots.migrate()?;
    announce_fault();
    dots.for_each(divide(u64::from(context.rank() != 1)))?;
    pairs(&mut dots, &mut Neighbors::within(1.0)).map(drop)
}

fn runs_out_of_memory(context: &Context) -> Result<()> {
    derailed(context, || Vector::<f64>::zeros(context, 1 << 44).map(|_| false))
}

fn calls_another_collective(context: &Context) -> Result<()> {
    derailed(context, || context.barrier().map(|()| false))
}

pub fn add(suite: &mut Suite) {
    let programs: &[(&str, Case)] = named![
        panics,
        returns_an_error,
        returns_early,
        calls_another_collective,
        fails_an_assertion,
        leaves_an_array,
        divides_by_zero,
        runs_out_of_memory
    ];
    let causes = [
        "rank 1: panicked: on purpose",
        "rank 1: on purpose",
        "rank 1 is at the end of the program",
        "rank 1 is at `barrier`",
        "rank 1: kernel `misbehave`: on purpose",
        "rank 1: kernel `misbehave`: index 2 is out of bounds for length 2",
        "rank 1: kernel `divide`: division by zero",
        "rank 1: out of device memory",
    ];
    suite.programs(programs);
    for (&(name, _), cause) in programs.iter().zip(causes) {
        for backend in [Backend::Mirror, Backend::Cuda] {
            suite.test(format!("a_rank_{name}::{backend}"), can_run(backend, 3), move || {
                job(name, backend, 3).fails_promptly_with(cause)
            });
        }
    }
}
