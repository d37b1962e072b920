//! Formats what kernels print, and the messages of their faults. The host does that for every back end, so they all give
//! the same text.

use std::io::Write;

/// A format whose placeholders are `{}` or `{.N}`. As in Rust, `{{` and `}}` stand for braces.
#[derive(Clone, Copy)]
pub struct Text(pub &'static str);

/// A value in a message, as a GPU sends it: its kind, and then its bits.
pub type Shown = [u64; 2];

// The kinds of value.
pub(super) const UNSIGNED: u64 = 0;
pub(super) const SIGNED: u64 = 1;
pub(super) const BOOL: u64 = 2;
pub(super) const SINGLE: u64 = 3;
pub(super) const DOUBLE: u64 = 4;

fn display([kind, bits]: Shown, decimals: Option<usize>) -> String {
    match (kind, decimals) {
        (SIGNED, _) => bits.cast_signed().to_string(),
        (BOOL, _) => (bits != 0).to_string(),
        (SINGLE, None) => f32::from_bits(bits as u32).to_string(),
        (SINGLE, Some(decimals)) => format!("{:.decimals$}", f32::from_bits(bits as u32)),
        (DOUBLE, None) => f64::from_bits(bits).to_string(),
        (DOUBLE, Some(decimals)) => format!("{:.decimals$}", f64::from_bits(bits)),
        _ => bits.to_string(),
    }
}

/// Replaces the placeholders of a [`Text`] with the values, in order.
pub(crate) fn fill_in(format: &str, values: &[Shown]) -> String {
    let mut text = String::new();
    let mut values = values.iter();
    let mut rest = format;
    while let Some((before_brace, after_brace)) = rest.split_once('{') {
        text += &before_brace.replace("}}", "}");
        let is_escaped = after_brace.starts_with('{');
        if !is_escaped && let Some((style, after_placeholder)) = after_brace.split_once('}') {
            let decimals = style.trim_start_matches('.').parse().ok();
            text.extend(values.next().map(|&value| display(value, decimals)));
            rest = after_placeholder;
        } else {
            text.push('{');
            rest = after_brace.get(1..).unwrap_or("");
        }
    }
    text + &rest.replace("}}", "}")
}

/// Prints a line of a kernel. It ignores errors, since a closed pipe is no reason to stop the launch.
pub(crate) fn print_line(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}
