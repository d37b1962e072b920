//! A kernel together with its arguments.

use super::label::Label;
use std::any::Any;
use std::fmt;
use std::panic::AssertUnwindSafe;

/// A [`kernel`](macro@crate::kernel) with its arguments bound, ready to launch. It borrows the views among them.
///
/// ```
/// use corpuscle::{Vector, kernel};
///
/// #[kernel]
/// fn scale(value: &mut f64, factor: f64) {
///     *value *= factor;
/// }
///
/// let doubling = scale(2.0);
/// let mut values = Vector::from(vec![1.0, 2.5]);
/// values.for_each(doubling)?;
/// assert_eq!(values.to_vec()?, [2.0, 5.0]);
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[must_use = "a kernel does nothing until it is launched"]
pub struct Kernel<'a, K> {
    /// The name that errors and profiles show.
    pub(crate) label: Label,
    /// The struct of arguments that `#[kernel]` has declared.
    pub(crate) body: K,
    /// Whether a GPU should run few threads of it at once, each with many registers.
    pub(crate) wants_few_threads: bool,
    /// What its `#[pair_data]` comes from. The wrapper keeps a kernel as safe to unwind past as its arguments are.
    pair_data: Option<AssertUnwindSafe<&'a mut (dyn Any + Send + Sync)>>,
}

impl<'a, K> Kernel<'a, K> {
    #[inline]
    pub(super) fn new(label: Label, body: K) -> Self {
        Self { label, body, wants_few_threads: false, pair_data: None }
    }

    /// Puts the kernel inside another, which keeps its name and what it borrows.
    pub(crate) fn wrapped<L>(self, wrap: impl FnOnce(K) -> L) -> Kernel<'a, L> {
        Kernel { pair_data: self.pair_data, ..Kernel::new(self.label, wrap(self.body)) }
    }

    pub(crate) fn with_pair_data(self, data: &'a mut (dyn Any + Send + Sync)) -> Self {
        Self { pair_data: Some(AssertUnwindSafe(data)), ..self }
    }

    pub(crate) fn take_pair_data(&mut self) -> Option<&'a mut (dyn Any + Send + Sync)> {
        self.pair_data.take().map(|AssertUnwindSafe(data)| data)
    }

    /// Gives a loop of the library the name of the kernel that it runs.
    pub(crate) fn labelled(self, label: Label) -> Self {
        Self { label, ..self }
    }

    pub(crate) fn with_few_threads_if(self, wants_few_threads: bool) -> Self {
        Self { wants_few_threads, ..self }
    }
}

impl<K> fmt::Debug for Kernel<'_, K> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Kernel({})", self.label)
    }
}
