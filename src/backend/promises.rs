//! What `mirror` checks of every kernel, so that nothing passes there and then fails or differs on a GPU.

use super::cuda;
use super::source::{Key, Program};
use crate::error::{lock, note};
use crate::math::compare::{scalar_at, scalar_count};
use crate::{Reduce, Result};
use std::any::{TypeId, type_name};
use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;

pub(super) struct PromiseChecks {
    /// Whether NVRTC compiles every kernel, or only those that are in doubt.
    compiles_all: bool,
    checked_kernels: Mutex<BTreeSet<Key>>,
    lawless_reducers: Mutex<HashSet<TypeId>>,
}

impl PromiseChecks {
    pub fn new(compiles_all: bool) -> Result<Self> {
        if compiles_all {
            cuda::compiler_version()?;
        }
        Ok(Self { compiles_all, checked_kernels: Mutex::default(), lawless_reducers: Mutex::default() })
    }

    /// Finds what NVRTC would refuse, once for each kernel.
    pub fn check_translation(&self, program: &Program<'_>) -> Result<()> {
        let mut checked = lock(&self.checked_kernels);
        if checked.contains(&program.key) {
            return Ok(());
        }
        if self.compiles_all {
            cuda::try_to_compile(program)?;
        } else if let Some(doubt) = program.deref_advice()
            && cuda::try_to_compile(program).is_err()
        {
            note(format_args!("kernel `{}` may not compile for a GPU: {doubt}", program.label));
        }
        checked.insert(program.key.clone());
        Ok(())
    }

    /// Tries the laws of a user's reducer on some of its values. Back ends combine in different orders.
    pub fn check_reducer<T: Reduce>(&self, label: &str, values: &[T]) {
        let Some(law) = broken_law(values) else { return };
        if lock(&self.lawless_reducers).insert(TypeId::of::<T>()) {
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
    let scalars = 0..scalar_count::<T>();
    let all = terms.iter().chain([&first]).flat_map(|term| scalars.clone().map(|k| scalar_at(term, k)));
    let floats = all.filter(|scalar| scalar.tolerance > 0.0 && scalar.value.is_finite());
    let size = floats.fold(0.0, |size, scalar| scalar.value.abs().max(size));
    scalars.clone().any(|k| {
        let one = scalar_at(&first, k);
        let other = scalar_at(&second, k);
        !one.is_same_as(other) && one.size_to_excuse(other, 0.0) > size
    })
}
