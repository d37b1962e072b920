//! The impls that a derive cannot write: those of scalars, arrays, tuples and the handles of properties.

#![allow(unsafe_code)]

use super::aggregate::{Aggregate, Exporter, HasProperty, Importer, Planes, PropertyInfo};
use super::data::{Data, Operand};
use super::emitter::Emitter;
use super::packer::Packer;
use super::property::Property;
use super::scalar::Scalar;
use super::view::Whole;
use corpuscle_macros::helper;

/// A type whose scalars all have one type: a number, `bool`, or an array or vector of those.
///
/// # Safety
/// Each of its planes must hold `Scalar`s, and a value must be just those, side by side.
#[diagnostic::on_unimplemented(
    note = "this takes a number, a `VecN`, a `MatN` or an array of those, and no struct or tuple"
)]
pub unsafe trait Planar: Aggregate {
    /// The type of each component.
    type Scalar: Aggregate + Copy;
}

/// The bits of component `k`.
#[helper]
#[unsafe_cuda("u64 bits = 0; memcpy(&bits, (u8*)value.target + k * $1, $1); return bits;", T::Scalar::BYTES)]
pub(crate) fn component_bits<T: Planar>(value: &T, k: usize) -> u64 {
    let size = T::Scalar::BYTES;
    assert!(k < T::BYTES / size);
    let mut bytes = [0; 8];
    // SAFETY: a planar value is its scalars side by side, and `k` is one of them.
    unsafe { std::ptr::from_ref(value).cast::<u8>().add(k * size).copy_to(bytes.as_mut_ptr(), size) };
    u64::from_le_bytes(bytes)
}

#[helper]
#[unsafe_cuda("$0 scalar; memcpy(&scalar, (u8*)value.target + k * sizeof(scalar), sizeof(scalar)); return scalar;")]
pub(crate) fn component<T: Planar<Scalar = S>, S: Aggregate + Copy>(value: &T, k: usize) -> S {
    assert!(k < T::BYTES / S::BYTES);
    // SAFETY: a planar value is its scalars side by side, and `k` is one of them.
    unsafe { std::ptr::from_ref(value).cast::<S>().add(k).read() }
}

/// A scalar is loaded as the type `$stored` and then converted, so that any bits give a valid value.
macro_rules! scalar {
    ($ty:ident, $kind:ident, |$raw:ident: $stored:ident| $convert:expr) => {
        // SAFETY: it has one plane, of its own size.
        unsafe impl Aggregate for $ty {
            const BYTES: usize = size_of::<Self>();
            const SCALAR_SIZES: usize = size_of::<Self>();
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
    };
}

macro_rules! numbers {
    ($($ty:ident $kind:ident),*) => {$(
        scalar!($ty, $kind, |raw: $ty| raw);
    )*};
}

scalar!(bool, Bool, |raw: u8| raw != 0);
numbers!(u8 U8, u16 U16, u32 U32, u64 U64, usize U64);
numbers!(i8 I8, i16 I16, i32 I32, i64 I64, isize I64);
numbers!(f32 F32, f64 F64);

// SAFETY: the planes of each item follow those of the one before.
unsafe impl<T: Aggregate, const N: usize> Aggregate for [T; N] {
    const BYTES: usize = N * T::BYTES;
    const SCALAR_SIZES: usize = T::SCALAR_SIZES;
    const IS_FLAT: bool = T::IS_FLAT;
    const HAS_BOUNDED_LIST: bool = T::HAS_BOUNDED_LIST;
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

    fn export(&self, exporter: &mut impl Exporter) {
        self.iter().for_each(|item| item.export(exporter));
    }

    fn import(&mut self, importer: &mut impl Importer) {
        self.iter_mut().for_each(|item| item.import(importer));
    }

    fn scalars(report: &mut dyn FnMut(Scalar)) {
        (0..N).for_each(|_| T::scalars(report));
    }

    fn signature() -> String {
        format!("[{}; {N}]", T::signature())
    }
}

impl<T: Aggregate, const N: usize> Whole for [T; N] {}

// SAFETY: an array is its own one property.
unsafe impl<T: Aggregate, const N: usize> HasProperty<0> for [T; N] {
    type Value = Self;
}

// SAFETY: the planes are those of its items, which lie side by side.
unsafe impl<T: Planar, const N: usize> Planar for [T; N] {
    type Scalar = T::Scalar;
}

/// `std::array::from_fn` is not always inlined, and a call in a kernel's loop stops it from being vectorised.
#[inline(always)]
pub(super) fn array_of<T, const N: usize>(mut next: impl FnMut() -> T) -> [T; N] {
    let mut items = [const { std::mem::MaybeUninit::<T>::uninit() }; N];
    for item in &mut items {
        item.write(next());
    }
    // SAFETY: every item was written, and `MaybeUninit<T>` has the layout of `T`.
    unsafe { std::mem::transmute_copy(&items) }
}

corpuscle_macros::tuple_aggregates!();

impl<A: 'static, const N: usize> Operand for Property<A, N> {
    type Erased = Self;
}

// SAFETY: it is an empty struct in both languages.
unsafe impl<A: 'static, const N: usize> Data for Property<A, N> {
    const ALIGN: usize = 1;
    const SIZE: usize = 1;

    fn cuda_type(_: &mut Emitter) -> String {
        "unit".into()
    }

    fn cuda_value(&self, _: &mut Emitter) -> String {
        "unit{}".into()
    }

    fn pack(&self, packer: &mut Packer<'_>) {
        packer.empty_struct();
    }
}
