//! A user's `Drop`, `Deref` and `DerefMut` run amid kernels on the CPU, and can keep the lists and views that they meet.
//! What they keep must never reach freed memory, which valgrind checks best.
//!
//! Each kernel here has so few rows that it runs on the test's own thread. So a test sets what those impls do, and
//! collects what they keep, in thread-local variables.

use crate::common::{Suite, assert_error};
use crate::named;
use corpuscle::{
    Aggregate, All, Backend, Config, Context, Domain, ErrorKind, HostOnly, List, Neighbors, Particles, Property,
    Result, Vec3, Vector, View, kernel,
};
use std::cell::{Cell, RefCell};
use std::mem::{swap, take};
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};

const ITEMS: [u64; 3] = [1, 2, 3];
const OUT_OF_BOUNDS: &str = "index 0 is out of bounds for length 0";
const OUTSIDE: &str = "a `View` is used outside the kernel that made it";

/// What a `Drop` or a `DerefMut` does with its list.
type Action = fn(&mut List<u64>);

thread_local! {
    static ACTION: Cell<Action> = const { Cell::new(|_| ()) };
    static LISTS: RefCell<Vec<List<u64>>> = const { RefCell::new(Vec::new()) };
    static VIEWS: RefCell<Vec<View<u64>>> = const { RefCell::new(Vec::new()) };
}

fn keep(list: List<u64>) {
    LISTS.with_borrow_mut(|lists| lists.push(list));
}

fn keep_view(view: View<u64>) {
    VIEWS.with_borrow_mut(|views| views.push(view));
}

/// Has the impls act only during `launch`, and not on the host's own values.
fn acting<T>(action: Action, launch: impl FnOnce() -> Result<T>) -> Result<T> {
    ACTION.set(action);
    let outcome = launch();
    ACTION.set(|_| ());
    outcome
}

/// The number of times that a kernel runs such an impl for one row. A GPU runs none.
fn runs(context: &Context) -> usize {
    usize::from(context.backend() != Backend::Cuda)
}

/// A kernel that follows a `Deref` runs only on the CPU. A GPU refuses it, and so does `mirror` if it asks NVRTC.
fn is_refused_for_deref<T>(outcome: &Result<T>) -> bool {
    outcome.as_ref().is_err_and(|error| error.to_string().contains("cannot follow the `Deref`"))
}

#[track_caller]
fn assert_panics<T>(work: impl FnOnce() -> T, text: &str) {
    let Err(payload) = catch_unwind(AssertUnwindSafe(work)) else { panic!("no panic, but `{text}` was expected") };
    assert_eq!(payload.downcast_ref::<String>().map(String::as_str), Some(text));
}

/// The list must own its items, whatever has become of its vector.
#[track_caller]
fn assert_is_copy(mut list: List<u64>) {
    assert_eq!(list.items(), ITEMS);
    list.set(0, 9);
    assert_eq!([list.get(0), list.get(2)], [9, 3]);
}

/// The list must be empty by every way of reading it.
#[track_caller]
fn assert_is_void(mut list: List<u64>) {
    assert!(list.is_empty() && list.items().is_empty() && list.view().is_empty() && list.clone().is_empty());
    assert!(list == List::default() && format!("{list:?}") == "[]" && serde_json::to_string(&list).unwrap() == "[]");
    assert_panics(|| list.get(0), OUT_OF_BOUNDS);
    assert_panics(|| list.set(0, 9), OUT_OF_BOUNDS);
    assert_panics(|| list.view().get(0), OUT_OF_BOUNDS);
    list.items_mut().push(4);
    assert_eq!(list.get(0), 4);
}

#[derive(Aggregate, Clone)]
struct Dropper {
    list: List<u64>,
}

impl Drop for Dropper {
    fn drop(&mut self) {
        ACTION.get()(&mut self.list);
    }
}

fn dropper() -> Dropper {
    Dropper { list: ITEMS.to_vec().into() }
}

/// The vector is current on the device, so that no value of the host's is dropped during a launch.
fn on_device<A: Aggregate>(context: &Context, element: A) -> Result<Vector<A>> {
    let vector = Vector::from_slice(context, &[element])?;
    vector.to_kernel(All)?;
    Ok(vector)
}

#[kernel]
fn first(dropper: &Dropper) -> u64 {
    dropper.list.get(0)
}

#[kernel]
fn rewrite(dropper: &mut Dropper, index: usize) {
    dropper.list.set(index, dropper.list.get(index));
}

/// Runs a kernel that reads the list and one that writes it, checks that the `Drop` has changed nothing, and frees the
/// vector.
fn drop_amid_kernels(context: &Context, action: Action) -> Result<()> {
    let mut droppers = on_device(context, dropper())?;
    assert_eq!(acting(action, || droppers.reduce(first()))?, ITEMS[0]);
    acting(action, || droppers.for_each(rewrite(0)))?;
    assert_eq!(droppers.get(0)?.list.items(), ITEMS);
    Ok(())
}

/// Hands over the lists that have been kept, of which there must be this many.
#[track_caller]
fn kept_lists(count: usize) -> Vec<List<u64>> {
    let lists = LISTS.take();
    assert_eq!(lists.len(), count);
    lists
}

fn escaping_clones_own_their_items(context: &Context) -> Result<()> {
    drop_amid_kernels(context, |list| {
        keep(list.clone());
        keep(serde_json::from_str(&serde_json::to_string(list).unwrap()).unwrap());
        let other_context = Config::new().backend(Backend::Cpu).threads(1).local().unwrap();
        keep(on_device(&other_context, take(list)).unwrap().get(0).unwrap());
    })?;
    kept_lists(6 * runs(context)).into_iter().for_each(assert_is_copy);
    Ok(())
}

fn escaping_lists_are_empty(context: &Context) -> Result<()> {
    drop_amid_kernels(context, |list| keep(take(list)))?;
    kept_lists(2 * runs(context)).into_iter().for_each(assert_is_void);
    Ok(())
}

fn escaping_lists_are_empty_in_later_kernels_and_other_threads(context: &Context) -> Result<()> {
    drop_amid_kernels(context, |list| keep(take(list)))?;
    drop_amid_kernels(context, |list| {
        assert!(LISTS.with_borrow(|lists| lists.iter().all(List::is_empty)));
        assert_eq!(list.len(), ITEMS.len());
        std::thread::scope(|scope| assert!(scope.spawn(|| list.is_empty()).join().unwrap()));
    })?;
    let mut lists = Vector::from_slice(context, &kept_lists(2 * runs(context)))?;
    lists.host_to_device(All, ..)?;
    assert!(lists.iter()?.all(|list| list.is_empty()));
    Ok(())
}

fn escaping_writes_of_a_drop_are_lost(context: &Context) -> Result<()> {
    drop_amid_kernels(context, |list| {
        list.set(0, 9);
        list.items_mut().push(4);
        list.set(1, 9);
        assert_eq!(list.items(), [1, 9, 3, 4]);
    })
}

fn escaping_after_a_fault(context: &Context) -> Result<()> {
    let mut droppers = on_device(context, dropper())?;
    let outcome = acting(|list| keep(take(list)), || droppers.for_each(rewrite(7)));
    assert_error(outcome.and_then(|()| context.wait()), ErrorKind::Kernel, "index 7 is out of bounds for length 3");
    drop(droppers);
    kept_lists(runs(context)).into_iter().for_each(assert_is_void);
    Ok(())
}

#[kernel]
fn look_up(value: &mut u64, view: &View<u64>) {
    *value = view.get(0);
}

/// The views that have been kept must be refused, on the host and as a kernel's argument.
fn assert_kept_views_are_refused(context: &Context, count: usize) -> Result<()> {
    let views = VIEWS.take();
    assert_eq!(views.len(), count);
    for view in views {
        assert_panics(|| view.get(0), OUTSIDE);
        assert_panics(|| view.property(Property::<_, 0>::new()), OUTSIDE);
        let launched = Vector::zeros(context, 1)?.for_each(look_up(&view));
        assert_error(launched, ErrorKind::Input, "a view from another context");
    }
    Ok(())
}

fn escaping_views_of_a_list_are_refused(context: &Context) -> Result<()> {
    drop_amid_kernels(context, |list| {
        assert_eq!(list.view().get(2), ITEMS[2]);
        keep_view(list.view());
    })?;
    assert_kept_views_are_refused(context, 2 * runs(context))
}

/// Cloning its list makes the library load each `Dropper` in it, and drop that again.
#[derive(Aggregate)]
struct Nest {
    droppers: List<Dropper>,
}

impl Drop for Nest {
    fn drop(&mut self) {
        // The clone's own `Drop`s would act on the host's values, which is of no interest.
        let clone = self.droppers.clone();
        let action = ACTION.replace(|_| ());
        assert!(clone.items().iter().all(|dropper| dropper.list.items() == ITEMS));
        drop(clone);
        ACTION.set(action);
    }
}

#[kernel]
fn first_of_nest(nest: &Nest) -> u64 {
    nest.droppers.view().property(Dropper::LIST).get(0).get(0)
}

fn escaping_items_of_a_list_cannot_write(context: &Context) -> Result<()> {
    let mut nests = on_device(context, Nest { droppers: vec![dropper()].into() })?;
    let action: Action = |list| {
        list.set(0, 9);
        keep(take(list));
    };
    acting(action, || nests.reduce(first_of_nest()))?;
    assert_eq!(nests.reduce(first_of_nest())?, ITEMS[0]);
    drop(nests);
    kept_lists(runs(context)).into_iter().for_each(assert_is_void);
    Ok(())
}

#[derive(Aggregate)]
struct Ball {
    #[position]
    x: Vec3,
    dropper: Dropper,
}

#[kernel(pair)]
fn first_of_neighbor(_: Vec3, (_, other): (&Ball, &Ball)) -> u64 {
    other.dropper.list.get(0)
}

fn escaping_lists_of_neighbors_cannot_write(context: &Context) -> Result<()> {
    let mut balls = Particles::new(context, Domain::open([0.0; 3], [9.0; 3]))?;
    for x in [1.0, 1.25, 1.5] {
        balls.push(Ball { x: Vec3::new(x, 1.0, 1.0), dropper: dropper() })?;
    }
    let mut neighbors = Neighbors::within(1.0);
    let expected = balls.reduce_pairs(&mut neighbors, first_of_neighbor())?;
    let action: Action = |list| {
        // A particle of which the kernel reads nothing has an empty list.
        if !list.is_empty() {
            list.set(0, 9);
            keep(take(list));
        }
    };
    assert_eq!(acting(action, || balls.reduce_pairs(&mut neighbors, first_of_neighbor()))?, expected);
    assert_eq!(balls.reduce_pairs(&mut neighbors, first_of_neighbor())?, expected);
    drop(balls);
    let lists = LISTS.take();
    assert!(lists.len() >= runs(context));
    lists.into_iter().for_each(assert_is_void);
    Ok(())
}

#[derive(Aggregate, Clone, Copy)]
struct Inner {
    value: u64,
}

#[derive(Aggregate)]
struct Wrapper {
    inner: Inner,
    list: List<u64>,
    other: List<u64>,
}

fn wrappers(context: &Context) -> Result<Vector<Wrapper>> {
    on_device(context, Wrapper { inner: Inner { value: 5 }, list: ITEMS.to_vec().into(), other: vec![7].into() })
}

impl Deref for Wrapper {
    type Target = Inner;

    fn deref(&self) -> &Inner {
        keep(self.list.clone());
        keep_view(self.list.view());
        &self.inner
    }
}

impl DerefMut for Wrapper {
    fn deref_mut(&mut self) -> &mut Inner {
        ACTION.get()(&mut self.list);
        if self.inner.value == SWAP {
            swap(&mut self.list, &mut self.other);
        }
        &mut self.inner
    }
}

/// With this value, a wrapper's `DerefMut` swaps its two lists.
const SWAP: u64 = 99;

#[kernel]
fn read_through(wrapper: &Wrapper) -> u64 {
    wrapper.value
}

#[kernel]
fn write_through(wrapper: &mut Wrapper, value: u64) {
    wrapper.value = value;
}

fn escaping_by_deref(context: &Context) -> Result<()> {
    let outcome = wrappers(context)?.reduce(read_through());
    if is_refused_for_deref(&outcome) {
        return Ok(());
    }
    assert_eq!(outcome?, 5);
    kept_lists(1).into_iter().for_each(assert_is_copy);
    assert_kept_views_are_refused(context, 1)
}

fn escaping_by_deref_mut(context: &Context) -> Result<()> {
    let mut emptied = wrappers(context)?;
    let outcome = acting(|list| keep(take(list)), || emptied.for_each(write_through(6)));
    if is_refused_for_deref(&outcome) {
        return Ok(());
    }
    outcome?;
    assert!(emptied.get(0)?.list.is_empty());
    drop(emptied);

    // No row may get a list from the host, from an earlier kernel, or from another property.
    let replacements: [Action; 2] =
        [|list| *list = vec![8].into(), |list| LISTS.with_borrow_mut(|lists| swap(list, &mut lists[0]))];
    for action in replacements {
        let mut replaced = wrappers(context)?;
        assert_error(acting(action, || replaced.for_each(write_through(6))), ErrorKind::Kernel, "replaced a `List`");
        assert_error(replaced.get(0), ErrorKind::Kernel, "invalid until it is overwritten");
    }
    let mut swapped = wrappers(context)?;
    swapped.for_each(write_through(SWAP))?;
    assert_error(swapped.for_each(write_through(6)), ErrorKind::Kernel, "replaced a `List`");
    kept_lists(1).into_iter().for_each(assert_is_void);
    Ok(())
}

/// A place for a kernel to put a view. Its `Drop` carries that out.
#[derive(Aggregate)]
struct Pocket {
    unused: u8,
    hidden: HostOnly<Hidden>,
}

/// Serde never sees the view.
#[derive(serde::Serialize, serde::Deserialize, Default)]
struct Hidden {
    #[serde(skip)]
    view: Option<View<u64>>,
}

impl Clone for Hidden {
    fn clone(&self) -> Self {
        Self { view: None }
    }
}

impl Drop for Hidden {
    fn drop(&mut self) {
        self.view.take().into_iter().for_each(keep_view);
    }
}

impl Deref for Pocket {
    type Target = View<u64>;

    fn deref(&self) -> &View<u64> {
        self.hidden.get().view.as_ref().unwrap()
    }
}

impl DerefMut for Pocket {
    fn deref_mut(&mut self) -> &mut View<u64> {
        self.hidden.get_mut().view.insert(List::default().view())
    }
}

#[kernel]
fn pocket_property(pocket: &mut Pocket, inners: &View<Inner>) {
    **pocket = inners.property(Inner::VALUE);
}

#[kernel]
fn pocket_list(pocket: &mut Pocket, lists: &View<List<u64>>) {
    **pocket = lists.get(0);
}

fn escaping_views_that_a_kernel_derives_are_refused(context: &Context) -> Result<()> {
    let mut pockets = Vector::<Pocket>::zeros(context, 1)?;
    let inners = on_device(context, Inner { value: 5 })?;
    let lists = on_device(context, List::from(ITEMS.to_vec()))?;
    let outcome = pockets.for_each(pocket_property(&*inners.to_kernel(All)?));
    if is_refused_for_deref(&outcome) {
        return Ok(());
    }
    outcome?;
    pockets.for_each(pocket_list(&*lists.to_kernel(All)?))?;
    drop((inners, lists));
    assert_kept_views_are_refused(context, 2)
}

fn escaping_views_that_the_host_derives_are_refused(context: &Context) -> Result<()> {
    let view = on_device(context, Inner { value: 5 })?.to_kernel(All)?.property(Inner::VALUE);
    assert_panics(|| view.get(0), OUT_OF_BOUNDS);
    assert_error(Vector::zeros(context, 1)?.for_each(look_up(&view)), ErrorKind::Input, "a view from another context");
    Ok(())
}

#[kernel]
fn double(dropper: &mut Dropper) {
    for k in 0..dropper.list.len() {
        dropper.list.set(k, 2 * dropper.list.get(k));
    }
}

/// It has enough rows for several tasks and threads.
fn escaping_nothing_a_program_with_a_drop_runs(context: &Context) -> Result<()> {
    let lists = |factor: u64| (0..20_000).map(move |row| (0..row % 4).map(|k| factor * (row + k)).collect::<List<_>>());
    let mut droppers = Vector::from_slice(context, &lists(1).map(|list| Dropper { list }).collect::<Vec<_>>())?;
    droppers.for_each(double())?;
    droppers.for_each(double())?;
    assert!(droppers.iter()?.zip(lists(4)).all(|(dropper, expected)| dropper.list == expected));
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![
        escaping_clones_own_their_items,
        escaping_lists_are_empty,
        escaping_lists_are_empty_in_later_kernels_and_other_threads,
        escaping_writes_of_a_drop_are_lost,
        escaping_after_a_fault,
        escaping_views_of_a_list_are_refused,
        escaping_items_of_a_list_cannot_write,
        escaping_lists_of_neighbors_cannot_write,
        escaping_by_deref,
        escaping_by_deref_mut,
        escaping_views_that_a_kernel_derives_are_refused,
        escaping_views_that_the_host_derives_are_refused,
        escaping_nothing_a_program_with_a_drop_runs,
    ]);
}
