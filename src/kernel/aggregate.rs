//! How a value is spread over planes: one for each scalar in it.

use super::data::Data;
use super::nested::{Sink, Source, Values};
use super::planar::Planar;
use super::scalar::Scalar;

/// A type that is stored as a struct of arrays and used in kernels. Derive it.
///
/// Each field of a struct is a property, with a column of its own. A number or an array is one property.
///
/// # Safety
/// Only `#[derive(Aggregate)]` may implement it.
#[diagnostic::on_unimplemented(note = "put `#[derive(Aggregate)]` on `{Self}` if it is a type of your own")]
pub unsafe trait Aggregate: Data {
    /// The sizes of all scalars in the type, added up.
    #[doc(hidden)]
    const BYTES: usize;
    #[doc(hidden)]
    const PROPERTIES: &'static [PropertyInfo];
    /// The mask of all properties.
    #[doc(hidden)]
    const ALL: u64 = ((1u128 << Self::PROPERTIES.len()) - 1) as u64;
    /// Whether the planes hold all of a value: it has no `List` or `HostOnly` in it.
    #[doc(hidden)]
    const IS_FLAT: bool = true;
    #[doc(hidden)]
    type Columns: Data + Copy + AsRef<[Planes]> + AsMut<[Planes]>;

    /// The value of new elements: zero, `false`, or an enum's first variant.
    fn zero() -> Self;

    /// The columns of a value whose planes follow one another.
    #[doc(hidden)]
    fn split(planes: Planes) -> Self::Columns;

    /// Properties outside the mask are zero. The others must be valid at `index`.
    #[doc(hidden)]
    unsafe fn load(columns: &Self::Columns, index: usize, mask: u64) -> Self;

    #[doc(hidden)]
    unsafe fn store(&self, columns: &Self::Columns, index: usize, mask: u64);

    /// `load` from the host's columns, where a property that is not flat is an array of its values.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn read_host(columns: &Self::Columns, index: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { columns.as_ref()[0].read_host(index) }
    }

    #[doc(hidden)]
    #[inline(always)]
    unsafe fn write_host(&self, columns: &Self::Columns, index: usize) {
        // SAFETY: the caller's promise.
        unsafe { columns.as_ref()[0].write_host(index, self) }
    }

    /// `Clone`, which users need not derive.
    #[doc(hidden)]
    fn duplicate(&self) -> Self;

    #[doc(hidden)]
    fn export(&self, sink: &mut impl Sink) {
        sink.flat(self);
    }

    #[doc(hidden)]
    fn import(&mut self, source: &mut impl Source) {
        source.flat(self);
    }

    /// Reports each scalar, in the order of the planes.
    #[doc(hidden)]
    fn scalars(report: &mut dyn FnMut(Scalar)) {
        Self::PROPERTIES.iter().for_each(|property| (property.scalars)(report));
    }

    /// The type as checkpoints name it, which docs/checkpoints.md fixes.
    #[doc(hidden)]
    fn signature() -> String {
        let members = Self::PROPERTIES.iter().map(|member| format!("{}: {}", member.name, (member.signature)()));
        match Self::PROPERTIES {
            [wrapped] if wrapped.name == "0" => (wrapped.signature)(),
            _ => format!("{{{}}}", members.collect::<Vec<_>>().join(", ")),
        }
    }
}

/// An aggregate with a field marked `#[position]`.
///
/// # Safety
/// Only `#[derive(Aggregate)]` may implement it.
#[diagnostic::on_unimplemented(message = "`{Self}` has no position", note = "mark one of its fields `#[position]`")]
pub unsafe trait Particle: Aggregate {
    /// The type of that field.
    type Position: Aggregate;
    #[doc(hidden)]
    const POSITION: usize;
    #[doc(hidden)]
    fn get_position(&self) -> Self::Position;

    #[doc(hidden)]
    fn set_position(&mut self, position: Self::Position);
}

/// Gives the type of property `N`.
///
/// # Safety
/// Only `#[derive(Aggregate)]` may implement it.
pub unsafe trait HasProperty<const N: usize>: Aggregate {
    /// The type of the property.
    type Value: Aggregate;
}

// SAFETY: an array is its own one property.
unsafe impl<T: Aggregate, const N: usize> HasProperty<0> for [T; N] {
    type Value = Self;
}

/// An aggregate that a view returns as it is.
pub trait Whole: Aggregate {}

/// What a column needs to know of its type.
#[derive(Clone, Copy)]
pub struct PropertyInfo {
    pub(crate) name: &'static str,
    pub(crate) type_id: fn() -> std::any::TypeId,
    pub(crate) bytes: usize,
    pub(crate) scalars: fn(&mut dyn FnMut(Scalar)),
    pub(crate) signature: fn() -> String,
    /// Stores `zero()` in row 0.
    pub(crate) store_zero: unsafe fn(Planes),
    /// Makes the host's column, if the property is not flat.
    pub(crate) values: fn() -> Option<Box<dyn Values>>,
}

impl PropertyInfo {
    /// That of a property of type `T`.
    pub const fn of<T: Aggregate>(name: &'static str) -> Self {
        // SAFETY: whoever calls `store_zero` passes planes with room for a `T`.
        let store_zero = |planes: Planes| unsafe { planes.store(0, &T::zero()) };
        let values = || if T::IS_FLAT { None } else { Some(Box::new(Vec::<T>::new()) as Box<dyn Values>) };
        Self {
            name,
            type_id: std::any::TypeId::of::<T>,
            bytes: T::BYTES,
            scalars: T::scalars,
            signature: T::signature,
            store_zero,
            values,
        }
    }

    pub(crate) fn scalar_types(&self) -> Vec<Scalar> {
        let mut scalars = Vec::new();
        (self.scalars)(&mut |scalar| scalars.push(scalar));
        scalars
    }
}

/// The planes of one column. The plane of a scalar starts at `stride` times the bytes of the scalars before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Planes {
    /// An address whose provenance is exposed.
    pub(crate) base: usize,
    pub(crate) stride: usize,
}

impl Planes {
    /// Returns the planes of a `T` at the front, and moves past them.
    #[inline(always)]
    pub fn take<T: Aggregate>(&mut self) -> Self {
        let front = *self;
        self.base += T::BYTES * self.stride;
        front
    }

    /// # Safety
    /// The planes must hold a `T` at `index`, in host memory that nothing is writing.
    #[inline(always)]
    pub unsafe fn load<T: Aggregate>(self, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { T::load(&T::split(self), index, !0) }
    }

    /// # Safety
    /// The planes must have room for a `T` at `index`, in host memory that nothing else is using.
    #[inline(always)]
    pub unsafe fn store<T: Aggregate>(self, index: usize, value: &T) {
        // SAFETY: the caller's promise.
        unsafe { value.store(&T::split(self), index, !0) }
    }

    /// # Safety
    /// As `load`, for the host's column of a property.
    #[inline(always)]
    pub unsafe fn read_host<T: Aggregate>(self, index: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { if T::IS_FLAT { self.load(index) } else { (*self.pointer::<T>(index)).duplicate() } }
    }

    /// # Safety
    /// As `store`, for the host's column of a property.
    #[inline(always)]
    pub unsafe fn write_host<T: Aggregate>(self, index: usize, value: &T) {
        // SAFETY: the caller's promise.
        unsafe { if T::IS_FLAT { self.store(index, value) } else { *self.pointer(index) = value.duplicate() } }
    }

    #[inline(always)]
    pub(crate) fn pointer<S>(self, index: usize) -> *mut S {
        std::ptr::with_exposed_provenance_mut::<S>(self.base).wrapping_add(index)
    }
}

/// `Aggregate::zero` for kernels.
#[crate::helper]
#[unsafe_cuda("return $1;", T::zero())]
pub(crate) fn zero<T: Aggregate>() -> T {
    T::zero()
}

/// `Particle::set_position` for kernels.
#[crate::helper]
#[unsafe_cuda("set_property<$1>(*particle.target, position);", A::POSITION)]
pub(crate) fn place<A: Particle>(particle: &mut A, position: A::Position) {
    A::set_position(particle, position);
}

/// The scalars of a value, one after another.
pub(crate) fn to_bytes<T: Aggregate>(value: &T, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.resize(start + T::BYTES, 0);
    // SAFETY: planes of one row take `T::BYTES`.
    unsafe { Planes { base: bytes[start..].as_mut_ptr().expose_provenance(), stride: 1 }.store(0, value) }
}

pub(crate) fn from_bytes<T: Aggregate>(bytes: &[u8]) -> Option<T> {
    let planes = Planes { base: bytes.as_ptr().expose_provenance(), stride: 1 };
    // SAFETY: the length is right, and any bits load as a valid value.
    (bytes.len() == T::BYTES).then(|| unsafe { planes.load(0) })
}

macro_rules! scalars {
    ($($ty:ident $kind:ident as $stored:ident, |$raw:ident| $convert:expr;)*) => {$(
        // SAFETY: one plane of the type's own size.
        unsafe impl Aggregate for $ty {
            const BYTES: usize = size_of::<Self>();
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
            unsafe fn load([planes]: &Self::Columns, index: usize, mask: u64) -> Self {
                if mask & 1 == 0 {
                    return Self::default();
                }
                // SAFETY: the caller's promise.
                let $raw = unsafe { planes.pointer::<$stored>(index).read_unaligned() };
                $convert
            }

            #[inline(always)]
            unsafe fn store(&self, [planes]: &Self::Columns, index: usize, mask: u64) {
                if mask & 1 != 0 {
                    // SAFETY: the caller's promise.
                    unsafe { planes.pointer::<Self>(index).write_unaligned(*self) }
                }
            }

            fn duplicate(&self) -> Self {
                *self
            }

            fn scalars(report: &mut dyn FnMut(Scalar)) {
                report(Scalar::$kind);
            }

            fn signature() -> String {
                Scalar::$kind.name().into()
            }
        }

        impl Whole for $ty {}

        // SAFETY: it has one plane.
        unsafe impl Planar for $ty {
            type Scalar = Self;
        }

        // SAFETY: a scalar is its own one property.
        unsafe impl HasProperty<0> for $ty {
            type Value = Self;
        }
    )*};
    ($($ty:ident $kind:ident)*) => { scalars!($($ty $kind as $ty, |raw| raw;)*); };
}

scalars!(bool Bool as u8, |raw| raw != 0;);
scalars!(u8 U8 u16 U16 u32 U32 u64 U64 usize U64 i8 I8 i16 I16 i32 I32 i64 I64 isize I64 f32 F32 f64 F64);

// SAFETY: the planes of each item follow those of the one before.
unsafe impl<T: Aggregate, const N: usize> Aggregate for [T; N] {
    const BYTES: usize = N * T::BYTES;
    const IS_FLAT: bool = T::IS_FLAT;
    const PROPERTIES: &'static [PropertyInfo] = &[PropertyInfo::of::<Self>("value")];
    type Columns = [Planes; 1];

    #[inline(always)]
    fn zero() -> Self {
        array_of(T::zero)
    }

    #[inline(always)]
    fn split(planes: Planes) -> Self::Columns {
        [planes]
    }

    #[inline(always)]
    unsafe fn load(&[mut planes]: &Self::Columns, index: usize, mask: u64) -> Self {
        if mask & 1 == 0 {
            return Self::zero();
        }
        // SAFETY: the caller's promise.
        array_of(
            #[inline(always)]
            || unsafe { planes.take::<T>().load(index) },
        )
    }

    #[inline(always)]
    unsafe fn store(&self, &[mut planes]: &Self::Columns, index: usize, mask: u64) {
        if mask & 1 != 0 {
            for item in self {
                // SAFETY: the caller's promise.
                unsafe { planes.take::<T>().store(index, item) }
            }
        }
    }

    fn duplicate(&self) -> Self {
        self.each_ref().map(T::duplicate)
    }

    fn export(&self, sink: &mut impl Sink) {
        self.iter().for_each(|item| item.export(sink));
    }

    fn import(&mut self, source: &mut impl Source) {
        self.iter_mut().for_each(|item| item.import(source));
    }

    fn scalars(report: &mut dyn FnMut(Scalar)) {
        (0..N).for_each(|_| T::scalars(report));
    }

    fn signature() -> String {
        format!("[{}; {N}]", T::signature())
    }
}

impl<T: Aggregate, const N: usize> Whole for [T; N] {}

/// `std::array::from_fn` is not always inlined, and a call in a kernel's loop stops it from being vectorised.
#[inline(always)]
fn array_of<T, const N: usize>(mut next: impl FnMut() -> T) -> [T; N] {
    let mut items = [const { std::mem::MaybeUninit::<T>::uninit() }; N];
    for item in &mut items {
        item.write(next());
    }
    // SAFETY: every item was written, and `MaybeUninit<T>` has the layout of `T`.
    unsafe { std::mem::transmute_copy(&items) }
}

corpuscle_macros::tuple_aggregates!();
