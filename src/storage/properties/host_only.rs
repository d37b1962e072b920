//! A property that kernels never see.

use crate::kernel::aggregate::{Aggregate, Planes, PropertyInfo};
use crate::kernel::data::{Data, Operand, Packer};
use crate::kernel::emitter::Emitter;
use crate::kernel::nested::{Sink, Source};
use crate::kernel::scalar::Scalar;
use serde::de::DeserializeOwned;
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

// `Deref` would let a kernel reach the fields of the value.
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

impl<T: Send + Sync + 'static> Operand for HostOnly<T> {
    type Erased = Self;
}

// SAFETY: it is an empty struct in C++, and no helper reaches the value.
unsafe impl<T: Send + Sync + 'static> Data for HostOnly<T> {
    const ALIGN: usize = 1;
    const IS_HOST_ONLY: bool = true;

    fn cuda_type(emitter: &mut Emitter) -> String {
        <()>::cuda_type(emitter)
    }

    fn cuda_value(&self, emitter: &mut Emitter) -> String {
        ().cuda_value(emitter)
    }

    fn pack(&self, packer: &mut Packer<'_>) {
        ().pack(packer);
    }
}

// SAFETY: it has no planes.
unsafe impl<T: Clone + Default + Serialize + DeserializeOwned + Send + Sync + 'static> Aggregate for HostOnly<T> {
    const BYTES: usize = 0;
    const IS_FLAT: bool = false;
    const PROPERTIES: &'static [PropertyInfo] = &[PropertyInfo::of::<Self>("value")];
    type Columns = [Planes; 1];

    #[inline(always)]
    fn zero() -> Self {
        Self::default()
    }

    #[inline(always)]
    fn split(planes: Planes) -> Self::Columns {
        [planes]
    }

    #[inline(always)]
    unsafe fn load(_: &Self::Columns, _: usize, _: u64) -> Self {
        Self::default()
    }

    #[inline(always)]
    unsafe fn store(&self, _: &Self::Columns, _: usize, _: u64) {}

    fn duplicate(&self) -> Self {
        self.clone()
    }

    fn export(&self, sink: &mut impl Sink) {
        sink.host_only(&self.0);
    }

    fn import(&mut self, source: &mut impl Source) {
        source.host_only(&mut self.0);
    }

    fn scalars(_: &mut dyn FnMut(Scalar)) {}

    fn signature() -> String {
        "serde".into()
    }
}
