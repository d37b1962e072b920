//! A report's fields as text for people.

use serde_json::{Map, Value};

/// The keys and values of one row or summary, in the order in which the program gave them.
pub(super) type Fields = Map<String, Value>;

/// Nearly every number fits in this many characters.
const MIN_COLUMN_WIDTH: usize = 12;
/// A real number that takes no more characters than this is shown exactly.
const SHORT_NUMBER: usize = 7;

/// A column that the program has asked more room for. Its cells are aligned to the left.
#[derive(Debug)]
struct WideColumn {
    key: String,
    width: usize,
}

/// Lays out rows in columns, and remembers the heading that they stand under.
#[derive(Debug, Default)]
pub(super) struct TextTable {
    /// It is empty before the first row, and after a summary.
    heading: String,
    wide_columns: Vec<WideColumn>,
}

impl TextTable {
    pub fn widen(&mut self, key: &str, width: usize) {
        self.wide_columns.push(WideColumn { key: key.into(), width });
    }

    /// One line of values, under a line of keys if those differ from the last row's.
    pub fn row(&mut self, fields: &Fields) -> String {
        let keys: Vec<_> = fields.keys().map(|key| self.padded(key, key)).collect();
        let values: Vec<_> = fields.iter().map(|(key, value)| self.padded(key, &readable(value))).collect();
        let heading = keys.join("  ");
        let row = values.join("  ");
        if heading == self.heading {
            return row;
        }
        self.heading = heading;
        format!("{}\n{row}", self.heading)
    }

    /// A line for each key, after an empty one if rows came before.
    pub fn summary(&mut self, fields: &Fields) -> String {
        let mut lines = Vec::new();
        if !self.heading.is_empty() {
            self.heading.clear();
            lines.push(String::new());
        }
        let width = fields.keys().map(String::len).max().unwrap_or(0);
        for (key, value) in fields {
            lines.push(format!("{key:width$}  {}", readable(value)));
        }
        lines.join("\n")
    }

    /// The text of a cell, at the width of the column of `key`.
    fn padded(&self, key: &str, text: &str) -> String {
        match self.wide_columns.iter().find(|column| column.key == key) {
            Some(column) => format!("{text:width$}", width = column.width),
            None => format!("{text:>width$}", width = key.len().max(MIN_COLUMN_WIDTH)),
        }
    }
}

fn readable(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::Bool(_) => value.to_string(),
        Value::Number(number) => readable_number(number),
        Value::String(text) => text.clone(),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => items.iter().map(readable).collect::<Vec<_>>().join("; "),
        Value::Object(_) => value.to_string().replace('"', "").replace(',', ", ").replace(':', ": "),
    }
}

/// Integers and short reals are exact. Other reals are rounded, with an exponent if they are very small or large.
fn readable_number(number: &serde_json::Number) -> String {
    let exact = number.to_string();
    match number.as_f64() {
        Some(real) if number.is_f64() && exact.len() > SHORT_NUMBER => {
            if (1e-3..1e5).contains(&real.abs()) {
                format!("{real:.7}")
            } else {
                format!("{real:.6e}")
            }
        }
        _ => exact,
    }
}
