//! What `println!`, `assert!` and `panic!` become in a kernel.

use super::data::Data;
use super::fault::fail_with;
use super::format::{BOOL, DOUBLE, SIGNED, SINGLE, Shown, Text, UNSIGNED, fill_in, print_line};
use corpuscle_macros::helper;

/// A value that a kernel can print.
#[helper]
#[diagnostic::on_unimplemented(
    message = "a kernel cannot print `{Self}`",
    note = "print numbers and `bool`s, one at a time, and write `*` before a reference"
)]
pub trait Show: Data + Copy {
    fn shown(self) -> Shown;
}

macro_rules! show {
    ($($kind:ident: $($ty:ident)*, |$value:ident| $bits:expr;)*) => {$($(
        #[helper]
        impl Show for $ty {
            fn shown(self) -> Shown {
                let $value = self;
                [$kind, $bits as u64]
            }
        }
    )*)*};
}

show! {
    UNSIGNED: u8 u16 u32 u64 usize, |value| value;
    SIGNED: i8 i16 i32 i64 isize, |value| value;
    BOOL: bool, |value| value;
    SINGLE: f32, |value| value.to_bits();
    DOUBLE: f64, |value| value.to_bits();
}

/// Prepares a value for a message.
#[helper]
pub fn show<T: Show>(value: T) -> Shown {
    value.shown()
}

/// Prints a line.
#[helper]
#[unsafe_cuda("print_line(text, values);")]
pub fn print<const N: usize>(text: Text, values: [Shown; N]) {
    print_line(&fill_in(text.0, &values));
}

/// Ends the launch with a fault.
#[helper]
#[unsafe_cuda("fail_with(text, values);")]
pub fn abandon<const N: usize>(text: Text, values: [Shown; N]) {
    fail_with(text.0, &values)
}
