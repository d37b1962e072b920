//! Types that exist on both sides: their C++ names, their constants, and their bytes as kernel arguments.

use super::aggregate::Planes;
use super::emitter::Emitter;
use std::marker::PhantomData;

/// A value that a kernel can hold.
///
/// # Safety
/// `ALIGN` and `pack` must give the C layout of `cuda_type`, and the type must have no interior mutability.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    note = "kernels hold numbers, `bool`, arrays, tuples, and types with `#[derive(Aggregate)]`",
    note = "for a `Vector`, take a `&View<T>` and pass `&vector.to_kernel(All)?`"
)]
pub unsafe trait Data: Operand<Erased = Self> + Send + Sync + Sized + 'static {
    const ALIGN: usize;
    const IS_HOST_ONLY: bool = false;
    fn cuda_type(emitter: &mut Emitter) -> String;
    fn cuda_value(&self, emitter: &mut Emitter) -> String;
    fn pack(&self, packer: &mut Packer<'_>);

    /// Called on the copy of a borrowed argument that goes into a kernel.
    ///
    /// # Safety
    /// The host must not use the copy: its views become readable.
    #[inline(always)]
    unsafe fn enter_kernel(&mut self) {}

    /// The bit of the field whose name hashes to `key`, or all bits.
    #[inline(always)]
    fn field_mask<const KEY: u64>() -> u64 {
        !0
    }
}

/// A value or a reference. `Erased` names it without a lifetime.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    note = "kernels hold numbers, `bool`, arrays, tuples, and types with `#[derive(Aggregate)]`",
    note = "for a `Vector`, take a `&View<T>` and pass `&vector.to_kernel(All)?`"
)]
pub trait Operand {
    type Erased: Named;
}

pub trait Named: 'static {
    fn name(emitter: &mut Emitter) -> String;
}

impl<T: Data> Named for T {
    fn name(emitter: &mut Emitter) -> String {
        T::cuda_type(emitter)
    }
}

pub struct Reference<T>(PhantomData<T>);

impl<T: Named> Named for Reference<T> {
    fn name(emitter: &mut Emitter) -> String {
        emitter.reference_to(T::name)
    }
}

impl<T: Operand> Operand for &T {
    type Erased = Reference<T::Erased>;
}

impl<T: Operand> Operand for &mut T {
    type Erased = Reference<T::Erased>;
}

pub const fn largest(values: &[usize]) -> usize {
    match values {
        [] => 0,
        [first, rest @ ..] if *first > largest(rest) => *first,
        [_, rest @ ..] => largest(rest),
    }
}

/// Lays values out as C does.
pub struct Packer<'a> {
    bytes: &'a mut Vec<u8>,
    /// The device that will run the kernel.
    device: u64,
    has_foreign_view: bool,
}

impl<'a> Packer<'a> {
    /// Replaces `bytes` with those of `value`. Returns whether every view in it belongs to `device`.
    pub(crate) fn pack(value: &impl Data, device: u64, bytes: &'a mut Vec<u8>) -> bool {
        bytes.clear();
        let mut packer = Self { bytes, device, has_foreign_view: false };
        value.pack(&mut packer);
        !packer.has_foreign_view
    }

    pub(crate) fn view_on(&mut self, device: u64) {
        self.has_foreign_view |= device != self.device;
    }

    fn align(&mut self, alignment: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0);
    }

    #[inline]
    fn scalar<const N: usize>(&mut self, bytes: [u8; N]) {
        self.align(N);
        self.bytes.extend_from_slice(&bytes);
    }

    #[inline]
    pub fn record<T: Data>(&mut self, is_empty: bool, fields: impl FnOnce(&mut Self)) {
        if is_empty {
            // C++ gives an empty struct one byte.
            return self.bytes.push(0);
        }
        self.align(T::ALIGN);
        fields(self);
        self.align(T::ALIGN);
    }
}

macro_rules! scalars {
    ($($ty:ident as $c:literal, $bits:ident, |$value:ident| $convert:expr, $literal:literal;)*) => {$(
        impl Operand for $ty {
            type Erased = Self;
        }

        // SAFETY: the prelude gives each scalar Rust's size, and aligns it to that.
        unsafe impl Data for $ty {
            const ALIGN: usize = size_of::<Self>();

            fn cuda_type(_: &mut Emitter) -> String {
                $c.into()
            }

            fn cuda_value(&self, _: &mut Emitter) -> String {
                let $value = *self;
                let bits: $bits = $convert;
                format!($literal, $c, bits)
            }

            #[inline]
            fn pack(&self, packer: &mut Packer<'_>) {
                let $value = *self;
                packer.scalar(<$bits>::to_ne_bytes($convert));
            }
        }
    )*};
}

scalars! {
    bool as "bool", u8, |value| value.into(), "(({}){})";
    u8 as "u8", u8, |value| value, "(({}){})";
    u16 as "u16", u16, |value| value, "(({}){})";
    u32 as "u32", u32, |value| value, "(({}){}u)";
    u64 as "u64", u64, |value| value, "(({}){}ull)";
    usize as "u64", usize, |value| value, "(({}){}ull)";
    i8 as "i8", i8, |value| value, "(({}){})";
    i16 as "i16", i16, |value| value, "(({}){})";
    i32 as "i32", i32, |value| value, "(({}){}ll)";
    i64 as "i64", u64, |value| value.cast_unsigned(), "(({}){}ull)";
    isize as "i64", usize, |value| value.cast_unsigned(), "(({}){}ull)";
    f32 as "f32", u32, |value| value.to_bits(), "same_bits<{}>({:#x}u)";
    f64 as "f64", u64, |value| value.to_bits(), "same_bits<{}>({:#x}ull)";
}

impl<T: Data, const N: usize> Operand for [T; N] {
    type Erased = Self;
}

// SAFETY: `array<T, N>` is a struct around a C array, and an empty struct for no items.
unsafe impl<T: Data, const N: usize> Data for [T; N] {
    const ALIGN: usize = if N == 0 { 1 } else { T::ALIGN };

    fn cuda_type(emitter: &mut Emitter) -> String {
        format!("array<{}, {N}>", T::cuda_type(emitter))
    }

    fn cuda_value(&self, emitter: &mut Emitter) -> String {
        let items: Vec<_> = self.iter().map(|item| item.cuda_value(emitter)).collect();
        emitter.braced::<Self>(&[format!("{{{}}}", items.join(", "))])
    }

    #[inline]
    fn pack(&self, packer: &mut Packer<'_>) {
        packer.record::<Self>(N == 0, |packer| self.iter().for_each(|item| item.pack(packer)));
    }
}

impl<T: 'static> Operand for PhantomData<fn() -> T> {
    type Erased = Self;
}

// SAFETY: `unit` is an empty struct.
unsafe impl<T: 'static> Data for PhantomData<fn() -> T> {
    const ALIGN: usize = 1;

    fn cuda_type(_: &mut Emitter) -> String {
        "unit".into()
    }

    fn cuda_value(&self, _: &mut Emitter) -> String {
        "unit{}".into()
    }

    #[inline]
    fn pack(&self, packer: &mut Packer<'_>) {
        packer.record::<Self>(true, |_| ());
    }
}

impl Operand for Planes {
    type Erased = Self;
}

// SAFETY: the prelude's `Planes` is a pointer and a `u64`.
unsafe impl Data for Planes {
    const ALIGN: usize = 8;

    fn cuda_type(_: &mut Emitter) -> String {
        "Planes".into()
    }

    fn cuda_value(&self, _: &mut Emitter) -> String {
        format!("(Planes{{(u8*){}ull, {}ull}})", self.base, self.stride)
    }

    #[inline]
    fn pack(&self, packer: &mut Packer<'_>) {
        [self.base, self.stride].pack(packer);
    }
}

/// What [`Context::launch_cuda`](crate::Context::launch_cuda) can pass: anything that a kernel can take.
pub trait CudaArgument {
    /// As `Packer::pack`.
    #[doc(hidden)]
    fn pack_for(&self, device: u64, bytes: &mut Vec<u8>) -> bool;
}

impl<T: Data> CudaArgument for T {
    fn pack_for(&self, device: u64, bytes: &mut Vec<u8>) -> bool {
        Packer::pack(self, device, bytes)
    }
}
