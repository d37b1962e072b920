//! A user's `Deref` and `Drop`, which Rust calls without a word in the source, and which only the CPU runs.

use crate::common::{Outcome, PROGRAM, Suite, assert_error, has_nvrtc, launcher};
use crate::named;
use corpuscle::{Aggregate, Backend, Config, Context, ErrorKind, List, Result, Vector, kernel};
use std::ops::Deref;
use std::sync::Mutex;

const ADVICE: &str = "a GPU cannot follow the `Deref` of `Tagged`, so name the field that it leads to";

#[derive(Aggregate)]
struct Body {
    mass: f64,
}

#[derive(Aggregate)]
struct Tagged {
    tag: u32,
    body: Body,
}

impl Deref for Tagged {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.body
    }
}

#[kernel]
fn mass_through_deref(tagged: &Tagged) -> f64 {
    tagged.mass
}

#[kernel]
fn mass_by_its_path(tagged: &Tagged) -> f64 {
    tagged.body.mass
}

fn two_bodies(context: &Context) -> Result<Vector<Tagged>> {
    Vector::from_slice(context, &[1.5, 2.0].map(|mass| Tagged { tag: 7, body: Body { mass } }))
}

fn a_kernel_follows_a_deref(context: &Context) -> Result<()> {
    let mut bodies = two_bodies(context)?;
    // The second launch must not repeat a note.
    for _ in 0..2 {
        assert_eq!(bodies.reduce(mass_through_deref())?, 3.5);
    }
    Ok(())
}

fn a_kernel_names_the_whole_path(context: &Context) -> Result<()> {
    assert_eq!(two_bodies(context)?.reduce(mass_by_its_path())?, 3.5);
    Ok(())
}

fn a_gpu_names_the_deref(context: &Context) -> Result<()> {
    assert_error(two_bodies(context)?.reduce(mass_through_deref()), ErrorKind::Device, ADVICE);
    Ok(())
}

/// Runs a program on `mirror` in a process of its own, to set `CORPUSCLE_CHECK_CUDA` and to see its notes.
fn on_mirror(program: &str, check_cuda: &str) -> Outcome {
    let mut command = launcher(std::env::current_exe().unwrap(), Backend::Mirror, 1);
    Outcome::of(command.env(PROGRAM, program).env("CORPUSCLE_CHECK_CUDA", check_cuda))
}

fn mirror_notes_the_deref_once() {
    let outcome = on_mirror("a_kernel_follows_a_deref", "0");
    let note = format!("note: kernel `mass_through_deref` may not compile for a GPU: {ADVICE}");
    assert!(outcome.stderr.matches(&note).count() == 1 && !outcome.stderr.contains("NVRTC"), "{outcome:?}");
    outcome.succeeds();
}

fn mirror_is_silent_on_a_deref_that_is_not_followed() {
    let outcome = on_mirror("a_kernel_names_the_whole_path", "0");
    assert!(!outcome.stderr.contains("Deref"), "{outcome:?}");
    outcome.succeeds();
}

fn the_error_of_a_checking_mirror_begins_with_the_deref() {
    on_mirror("a_kernel_follows_a_deref", "1").fails_with(&format!("error: {ADVICE}"));
}

/// It keeps a clone of its list each time that it is dropped.
#[derive(Aggregate)]
struct Hoarder {
    items: List<u32>,
}

static CLONES: Mutex<Vec<List<u32>>> = Mutex::new(Vec::new());

impl Drop for Hoarder {
    fn drop(&mut self) {
        CLONES.lock().unwrap().push(self.items.clone());
    }
}

#[kernel]
fn double_first(hoarder: &mut Hoarder) {
    hoarder.items.set(0, 2 * hoarder.items.get(0));
}

fn a_list_cloned_in_a_drop_is_a_plain_copy() -> Result<()> {
    let context = Config::new().backend(Backend::Cpu).local()?;
    let mut hoarders = Vector::from_slice(&context, &[Hoarder { items: vec![3, 4].into() }])?;
    CLONES.lock().unwrap().clear();
    hoarders.for_each(double_first())?;
    let clones = std::mem::take(&mut *CLONES.lock().unwrap());
    let mut clone = clones.into_iter().find(|clone| clone.items() == [6, 4]).expect("the kernel drops its element");

    clone.set(1, 9);
    assert_eq!(hoarders.get(0)?.items.items(), [6, 4]);
    drop(hoarders);
    assert_eq!(clone.items(), [6, 9]);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.on(&[Backend::Cpu], true, named![a_kernel_follows_a_deref]);
    suite.on(&[Backend::Cuda], true, named![a_gpu_names_the_deref]);
    suite.local(named![a_kernel_names_the_whole_path]);

    suite.programs(named![a_kernel_follows_a_deref, a_kernel_names_the_whole_path]);
    suite.plain(named![mirror_notes_the_deref_once]);
    suite.test(
        "mirror_is_silent_on_a_deref_that_is_not_followed",
        has_nvrtc(),
        mirror_is_silent_on_a_deref_that_is_not_followed,
    );
    suite.test(
        "the_error_of_a_checking_mirror_begins_with_the_deref",
        has_nvrtc(),
        the_error_of_a_checking_mirror_begins_with_the_deref,
    );
    suite.test("a_list_cloned_in_a_drop_is_a_plain_copy", true, || a_list_cloned_in_a_drop_is_a_plain_copy().unwrap());
}
