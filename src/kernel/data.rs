//! Types that exist in both Rust and C++: their names there, their constants, and their bytes as a kernel's arguments.

#![allow(unsafe_code)]

use super::bound::Kernel;
use super::emitter::{Emitter, Literal};
use super::format::Text;
use super::label::Label;
use super::packer::Packer;
use super::unrolling::Estimate;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, needs_drop, transmute_copy};

/// A value that a kernel can hold.
///
/// # Safety
/// `ALIGN`, `SIZE` and `pack` must give the C layout of `cuda_type`, and the type must have no interior mutability.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    note = "kernels hold numbers, `bool`, arrays, tuples, and types with `#[derive(Aggregate)]`",
    note = "for a `Vector`, take a `&View<T>` and pass `&*vector.to_kernel(All)?`",
    note = "to give a helper to `map` or the like, write a closure, as in `|x| speed(x)`"
)]
pub unsafe trait Data: Operand<Erased = Self> + Send + Sync + Sized + 'static {
    /// The alignment in C++.
    const ALIGN: usize;
    /// The size in C++.
    const SIZE: usize;
    /// Whether it stands for a reference, or for a type with one in it.
    const HAS_REFERENCE: bool = false;
    /// Whether it is a view, or has one in it.
    const HAS_VIEW: bool = false;
    /// The most rounds of a loop over it, if the type tells.
    const MOST_ITEMS: Option<u64> = None;
    /// Whether it is a signed integer, if it is an integer at all.
    const IS_SIGNED: Option<bool> = None;
    /// Whether it is a `HostOnly`, which a kernel may hold but not name.
    const IS_HOST_ONLY: bool = false;

    /// Defines the type in C++ if that is still to do, and returns its name there.
    fn cuda_type(emitter: &mut Emitter) -> String;

    /// The value as a C++ expression.
    fn cuda_value(&self, emitter: &mut Emitter) -> String;

    /// Adds the value to a kernel's arguments.
    fn pack(&self, packer: &mut Packer<'_>);

    /// Prepares the copy of a borrowed argument that goes into a kernel: its views become readable.
    ///
    /// # Safety
    /// The host must not use the copy.
    #[inline(always)]
    unsafe fn enter_kernel(&mut self) {}

    /// Faults unless a container has lent each view in a kernel's arguments, which a launch has made sure of before.
    ///
    /// A loop on the CPU calls it first for the compiler's sake, which can then drop the checks that other views need.
    /// With those, a loop over several views is not vectorised.
    #[inline(always)]
    fn check_views_are_lent(&self) {}

    /// The bit of the field whose name hashes to `KEY`, or all bits if there is no such field.
    #[inline(always)]
    fn field_mask<const KEY: u64>() -> u64 {
        !0
    }
}

/// A value that a kernel can hold, a reference to one, or a tuple or an `Option` of those.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be used in a kernel",
    note = "kernels hold numbers, `bool`, arrays, tuples, and types with `#[derive(Aggregate)]`",
    note = "for a `Vector`, take a `&View<T>` and pass `&*vector.to_kernel(All)?`"
)]
pub trait Operand {
    /// Stands for the type without its lifetimes, which a slot cannot hold.
    type Erased: Data;
}

impl<T: Data> Literal for T {
    fn text(&self, emitter: &mut Emitter) -> String {
        self.cuda_value(emitter)
    }

    fn in_place(&self, emitter: &mut Emitter) -> String {
        /// A struct up to this size is seldom indexed, and may as well be spelled out.
        const MOST_SPELLED_BYTES: usize = 32;
        let ty = T::cuda_type(emitter);
        let mut bytes = Vec::new();
        Packer::pack(self, 0, &mut bytes);
        let is_table = ty.starts_with("array<") || bytes.len() > MOST_SPELLED_BYTES;
        if is_table { emitter.table(&ty, bytes) } else { self.cuda_value(emitter) }
    }
}

impl Emitter {
    /// The expression for a `T` with these fields.
    pub fn braced<T: Data>(&mut self, fields: &[String]) -> String {
        format!("({}{{{}}})", T::cuda_type(self), fields.join(", "))
    }
}

impl<'a> Packer<'a> {
    /// Replaces `bytes` with those of `value`. Returns whether every view in it belongs to `device`.
    pub(crate) fn pack(value: &impl Data, device: u64, bytes: &'a mut Vec<u8>) -> bool {
        let mut packer = Self::new(device, bytes);
        value.pack(&mut packer);
        !packer.has_foreign_view()
    }

    /// Adds a struct, with the padding around the fields that `pack_fields` adds.
    #[inline]
    pub fn record<T: Data>(&mut self, is_empty: bool, pack_fields: impl FnOnce(&mut Self)) {
        if is_empty {
            return self.empty_struct();
        }
        self.align(T::ALIGN);
        pack_fields(self);
        self.align(T::ALIGN);
    }
}

/// The largest of some alignments, or 0 if there are none.
pub const fn largest(values: &[usize]) -> usize {
    let mut largest = 0;
    let mut k = 0;
    while k < values.len() {
        if values[k] > largest {
            largest = values[k];
        }
        k += 1;
    }
    largest
}

/// The size in C++ of a struct, from the alignment and the size of each field.
pub const fn size_of_record(fields: &[(usize, usize)]) -> usize {
    let mut end: usize = 0;
    let mut alignment = 1;
    let mut k = 0;
    while k < fields.len() {
        let (field_alignment, field_size) = fields[k];
        end = end.next_multiple_of(field_alignment) + field_size;
        alignment = largest(&[alignment, field_alignment]);
        k += 1;
    }
    // An empty struct has one byte.
    largest(&[end, 1]).next_multiple_of(alignment)
}

/// What is known of a const in the bounds of a loop: its value if it is an integer, and else nothing.
pub const fn estimate_of<T: Data>(constant: T) -> Estimate {
    let constant = ManuallyDrop::new(constant);
    // SAFETY: each arm reads an integer as one of its own size and sign.
    let value = unsafe {
        match (T::IS_SIGNED, size_of::<T>()) {
            (Some(true), 1) => transmute_copy::<_, i8>(&constant) as i128,
            (Some(true), 2) => transmute_copy::<_, i16>(&constant) as i128,
            (Some(true), 4) => transmute_copy::<_, i32>(&constant) as i128,
            (Some(true), 8) => transmute_copy::<_, i64>(&constant) as i128,
            (Some(false), 1) => transmute_copy::<_, u8>(&constant) as i128,
            (Some(false), 2) => transmute_copy::<_, u16>(&constant) as i128,
            (Some(false), 4) => transmute_copy::<_, u32>(&constant) as i128,
            (Some(false), 8) => transmute_copy::<_, u64>(&constant) as i128,
            _ => return Estimate::UNKNOWN,
        }
    };
    Estimate::exactly(value)
}

/// Copies a borrowed argument into the struct of a kernel.
///
/// # Safety
/// The copy must not outlive the borrow, and the host must not use it.
#[inline(always)]
pub unsafe fn duplicate<T: Data>(value: &T) -> T {
    const { assert!(!needs_drop::<T>(), "a kernel's argument cannot own memory: pass a view") };
    // SAFETY: the type has no destructor, and the caller keeps the original borrowed.
    unsafe {
        let mut copy = std::ptr::read(value);
        copy.enter_kernel();
        copy
    }
}

/// Makes what the function of a kernel returns.
///
/// # Safety
/// `'a` must cover every borrow that `body` was duplicated from.
#[inline]
pub unsafe fn bind<'a, K>(name: &'static str, module: &'static str, body: K) -> Kernel<'a, K> {
    // The struct is declared in the user's module, and a `Drop` for it would be handed readable views on the host.
    const { assert!(!needs_drop::<K>(), "a kernel cannot implement `Drop`") };
    Kernel::new(Label { name, module }, body)
}

/// What [`Context::launch_cuda`](crate::Context::launch_cuda) can pass: anything that a kernel can take.
pub trait CudaArgument {
    /// Replaces `bytes` with those of the value. Returns whether every view in it belongs to `device`.
    #[doc(hidden)]
    fn pack_for(&self, device: u64, bytes: &mut Vec<u8>) -> bool;
}

impl<T: Data> CudaArgument for T {
    fn pack_for(&self, device: u64, bytes: &mut Vec<u8>) -> bool {
        Packer::pack(self, device, bytes)
    }
}

/// Calls a macro for each length of tuple that kernels can hold, with a type parameter and the position of each member.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        $implement!(A 0);
        $implement!(A 0 B 1);
        $implement!(A 0 B 1 C 2);
        $implement!(A 0 B 1 C 2 D 3);
        $implement!(A 0 B 1 C 2 D 3 E 4);
        $implement!(A 0 B 1 C 2 D 3 E 4 F 5);
        $implement!(A 0 B 1 C 2 D 3 E 4 F 5 G 6);
        $implement!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
    };
}

pub(crate) use for_each_tuple;

/// Each line has a scalar's name in C++, the integer that its constants are written as, and the format of those.
macro_rules! scalars {
    ($($ty:ident as $name:literal, |$value:ident| -> $bits:ident { $to_bits:expr }, $format:literal;)*) => {$(
        impl Operand for $ty {
            type Erased = Self;
        }

        // SAFETY: the prelude gives each scalar Rust's size, and aligns it to that.
        unsafe impl Data for $ty {
            const ALIGN: usize = size_of::<Self>();
            const SIZE: usize = size_of::<Self>();
            const IS_SIGNED: Option<bool> = match $name.as_bytes()[0] {
                b'i' => Some(true),
                b'u' => Some(false),
                _ => None,
            };

            fn cuda_type(_: &mut Emitter) -> String {
                $name.into()
            }

            fn cuda_value(&self, _: &mut Emitter) -> String {
                let $value = *self;
                let bits: $bits = $to_bits;
                format!($format, $name, bits)
            }

            #[inline]
            fn pack(&self, packer: &mut Packer<'_>) {
                let $value = *self;
                packer.scalar($bits::to_ne_bytes($to_bits));
            }
        }
    )*};
}

scalars! {
    bool as "bool", |value| -> u8 { value.into() }, "(({}){})";
    u8 as "u8", |value| -> u8 { value }, "(({}){})";
    u16 as "u16", |value| -> u16 { value }, "(({}){})";
    u32 as "u32", |value| -> u32 { value }, "(({}){}u)";
    u64 as "u64", |value| -> u64 { value }, "(({}){}ull)";
    usize as "u64", |value| -> usize { value }, "(({}){}ull)";
    i8 as "i8", |value| -> i8 { value }, "(({}){})";
    i16 as "i16", |value| -> i16 { value }, "(({}){})";
    i32 as "i32", |value| -> i32 { value }, "(({}){}ll)";
    i64 as "i64", |value| -> u64 { value.cast_unsigned() }, "(({}){}ull)";
    isize as "i64", |value| -> usize { value.cast_unsigned() }, "(({}){}ull)";
    f32 as "f32", |value| -> u32 { value.to_bits() }, "same_bits<{}>({:#x}u)";
    f64 as "f64", |value| -> u64 { value.to_bits() }, "same_bits<{}>({:#x}ull)";
}

impl<T: Data, const N: usize> Operand for [T; N] {
    type Erased = Self;
}

// SAFETY: `array<T, N>` is a struct around a C array, and an empty struct for no items.
unsafe impl<T: Data, const N: usize> Data for [T; N] {
    const ALIGN: usize = if N == 0 { 1 } else { T::ALIGN };
    const SIZE: usize = if N == 0 { 1 } else { N * T::SIZE };
    const MOST_ITEMS: Option<u64> = Some(N as u64);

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
    const SIZE: usize = 1;

    fn cuda_type(_: &mut Emitter) -> String {
        "unit".into()
    }

    fn cuda_value(&self, _: &mut Emitter) -> String {
        "unit{}".into()
    }

    #[inline]
    fn pack(&self, packer: &mut Packer<'_>) {
        packer.empty_struct();
    }
}

impl Operand for Text {
    type Erased = Self;
}

// SAFETY: the prelude's `Text` is a pointer and a length. As an argument it is empty.
unsafe impl Data for Text {
    const ALIGN: usize = 8;
    const SIZE: usize = 16;

    fn cuda_type(_: &mut Emitter) -> String {
        "Text".into()
    }

    fn cuda_value(&self, _: &mut Emitter) -> String {
        let escaped: String = self.0.bytes().map(|byte| format!("\\{byte:03o}")).collect();
        format!("(Text{{\"{escaped}\", {}}})", self.0.len())
    }

    fn pack(&self, packer: &mut Packer<'_>) {
        [0u64; 2].pack(packer);
    }
}
