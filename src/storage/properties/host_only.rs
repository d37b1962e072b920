//! A property that kernels never see.

use serde::{Deserialize, Serialize};

/// A property of any serde type. It stays on the host, and follows its element through every reordering.
///
/// A kernel that names it does not compile.
///
/// ```
/// use corpuscle::{Aggregate, HostOnly, Vector};
///
/// #[derive(Aggregate)]
/// struct Star { mass: f64, name: HostOnly<String> }
///
/// let stars: Vector<_> = [Star { mass: 2.1, name: HostOnly::new("Sirius".into()) }].into_iter().collect();
/// assert_eq!(stars.get(0)?.name.get(), "Sirius");
/// # Ok::<(), corpuscle::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HostOnly<T>(T);

// It has no `Deref`, which would let a kernel reach the fields of the value.
impl<T> HostOnly<T> {
    /// Wraps a value.
    pub fn new(value: T) -> Self {
        Self(value)
    }

    /// The value.
    pub fn get(&self) -> &T {
        &self.0
    }

    /// The value, to change it.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.0
    }

    /// Unwraps the value.
    pub fn into_inner(self) -> T {
        self.0
    }
}
