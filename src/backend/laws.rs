//! Tries the laws of a user's reducer on some of its values. Back ends combine in different orders, so a reducer that
//! breaks one gives different totals on them.

use crate::error::{lock, note};
use crate::kernel::label::Label;
use crate::kernel::reduce::Reduce;
use crate::math::compare::{scalar_at, scalar_count};
use std::any::{TypeId, type_name};
use std::collections::HashSet;
use std::sync::Mutex;

#[derive(Default)]
pub(super) struct ReducerCheck {
    /// The reducers that the user has been told about.
    reported: Mutex<HashSet<TypeId>>,
}

impl ReducerCheck {
    /// Prints a note if a law fails for these results of the kernel `label`, once for each reducer.
    pub fn try_on<T: Reduce>(&self, label: Label, values: &[T]) {
        let Some(law) = broken_law(values) else { return };
        if lock(&self.reported).insert(TypeId::of::<T>()) {
            let name = type_name::<T>();
            note(format_args!("kernel `{label}` returns `{name}`, whose {law}, so its total depends on the back end"));
        }
    }
}

fn broken_law<T: Reduce>(values: &[T]) -> Option<&'static str> {
    for (k, &a) in values.iter().enumerate() {
        let b = values[(k + 1) % values.len()];
        let c = values[(k + 2) % values.len()];
        let differ = |first: T, second: T| differ_beyond_rounding(first, second, [a, b, c]);
        if differ(T::identity().combine(a), a) || differ(a.combine(T::identity()), a) {
            return Some("`identity` changes what it is combined with");
        }
        if differ(a.combine(b), b.combine(a)) {
            return Some("`combine` is not commutative");
        }
        if differ(a.combine(b).combine(c), a.combine(b.combine(c))) {
            return Some("`combine` is not associative");
        }
    }
    None
}

/// Any float of the terms may excuse a difference, since one member can be the rounding error of another.
fn differ_beyond_rounding<T: Reduce>(first: T, second: T, terms: [T; 3]) -> bool {
    let size = terms.iter().chain([&first]).map(largest_float).fold(0.0, f64::max);
    (0..scalar_count::<T>()).any(|k| {
        let one = scalar_at(&first, k);
        let other = scalar_at(&second, k);
        !one.is_same_as(other) && one.size_to_excuse(other, 0.0) > size
    })
}

/// The largest magnitude among the finite floats in a value.
fn largest_float<T: Reduce>(value: &T) -> f64 {
    let scalars = (0..scalar_count::<T>()).map(|k| scalar_at(value, k));
    let floats = scalars.filter(|scalar| scalar.tolerance > 0.0 && scalar.value.is_finite());
    floats.map(|scalar| scalar.value.abs()).fold(0.0, f64::max)
}
