//! What `println!` and `assert!` become in a kernel. The host does the formatting, so every back end gives one text.

use super::data::{Data, Operand, Packer};
use super::emitter::Emitter;
use super::fault::fail_with;
use crate::helper;
use std::io::Write;

/// A format whose placeholders are `{}` or `{.N}`.
#[derive(Clone, Copy)]
pub struct Text(pub &'static str);

impl Operand for Text {
    type Erased = Self;
}

// SAFETY: the prelude's `Text` is a pointer and a length. As an argument it is empty.
unsafe impl Data for Text {
    const ALIGN: usize = 8;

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

/// The kind of a value, and its bits.
pub type Shown = [u64; 2];

const UNSIGNED: u64 = 0;
const SIGNED: u64 = 1;
const BOOL: u64 = 2;
const SINGLE: u64 = 3;
const DOUBLE: u64 = 4;

#[helper]
#[diagnostic::on_unimplemented(
    message = "a kernel cannot print `{Self}`",
    note = "print numbers and `bool`s, one at a time"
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

#[helper]
pub fn show<T: Show>(value: T) -> Shown {
    value.shown()
}

fn display([kind, bits]: Shown, digits: Option<usize>) -> String {
    match (kind, digits) {
        (SIGNED, _) => bits.cast_signed().to_string(),
        (BOOL, _) => (bits != 0).to_string(),
        (SINGLE, None) => f32::from_bits(bits as u32).to_string(),
        (SINGLE, Some(digits)) => format!("{:.digits$}", f32::from_bits(bits as u32)),
        (DOUBLE, None) => f64::from_bits(bits).to_string(),
        (DOUBLE, Some(digits)) => format!("{:.digits$}", f64::from_bits(bits)),
        _ => bits.to_string(),
    }
}

pub(crate) fn fill_in(mut format: &str, values: &[Shown]) -> String {
    let (mut text, mut values) = (String::new(), values.iter());
    while let Some((before, after)) = format.split_once('{') {
        text += &before.replace("}}", "}");
        format = match after.split_once('}').filter(|_| !after.starts_with('{')) {
            Some((style, after)) => {
                text.extend(values.next().map(|&value| display(value, style.trim_start_matches('.').parse().ok())));
                after
            }
            None => {
                text.push('{');
                after.get(1..).unwrap_or("")
            }
        };
    }
    text + &format.replace("}}", "}")
}

/// A closed pipe is no reason to stop a kernel.
pub(crate) fn print_line(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

#[helper]
#[unsafe_cuda("print_line(text, values);")]
pub fn print<const N: usize>(text: Text, values: [Shown; N]) {
    print_line(&fill_in(text.0, &values));
}

#[helper]
#[unsafe_cuda("fail_with(text, values);")]
pub fn abandon<const N: usize>(text: Text, values: [Shown; N]) {
    fail_with(text.0, &values)
}
