//! The ways to pass a view to a kernel. What matters most here is that they compile.

use crate::common::Suite;
use crate::named;
use corpuscle::{All, Array, ArrayView, Atomic, Context, Kernel, Real, Result, Vector, View, kernel};
use std::ops::Deref;
use std::rc::Rc;

#[kernel(index)]
fn read<R: Real>(index: usize, values: &View<R>) -> R {
    values.get(index)
}

#[kernel(index)]
fn add_up(index: usize, values: &ArrayView<f64, 1>, total: &corpuscle::Atomic<f64>) {
    total.add(0, values.get([index as i64]));
}

struct Table<'a>(&'a View<f64>);

impl Deref for Table<'_> {
    type Target = View<f64>;

    fn deref(&self) -> &View<f64> {
        self.0
    }
}

fn bind(view: &View<f64>) -> Kernel<'_, read<f64>> {
    read(view)
}

/// A type of the user's that has the name of a view.
mod camera {
    #[derive(corpuscle::Aggregate)]
    pub struct View<R: corpuscle::Real> {
        pub zoom: R,
    }
}

#[kernel(index)]
fn zoom(_: usize, view: &camera::View<f64>) -> f64 {
    view.zoom
}

#[allow(clippy::explicit_auto_deref, clippy::needless_borrow, clippy::unnecessary_mut_passed)]
fn a_view_is_passed_in_any_spelling(context: &Context) -> Result<()> {
    let values = Vector::from_slice(context, &[1.0, 2.0])?;
    let check = |kernel: Kernel<'_, read<f64>>| context.reduce(2, kernel).map(|sum| assert_eq!(sum, 3.0));
    check(read(&values.to_kernel(All)?))?;
    check(read(&*values.to_kernel(All)?))?;
    check(read::<f64>(&values.to_kernel(All).unwrap()))?;
    check(read(&mut values.to_kernel(All)?))?;

    let lent = values.to_kernel(All)?;
    let view: &View<f64> = &lent;
    check(read(&lent))?;
    check(read(view))?;
    check(read(&&lent))?;
    check(read(&Table(view)))?;
    check(read(&Rc::new(Box::new(values.to_kernel(All)?))))?;
    check(read(if values.is_empty() { view } else { &lent }))?;
    check(bind(&lent))?;
    let pointer: fn(&View<f64>) -> Kernel<'_, read<f64>> = read;
    check(pointer(&lent))?;
    [view].into_iter().map(read).try_for_each(check)?;
    let _ = zoom(&camera::View { zoom: 2.0 });

    let array = Array::over(&values, [2])?;
    let mut total = Vector::<f64>::zeros(context, 1)?;
    context.for_each(2, add_up(&array.to_kernel(All)?, &total.to_atomic(All)?))?;
    let atomic: &Atomic<f64> = &*total.to_atomic(All)?;
    context.for_each(2, add_up(&*array.to_kernel(All)?, atomic))?;
    assert_eq!(total.get(0)?, 6.0);
    Ok(())
}

pub fn add(suite: &mut Suite) {
    suite.local(named![a_view_is_passed_in_any_spelling]);
}
