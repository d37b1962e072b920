//! Loops.

use super::printer::{Destination, Printer, break_label, continue_label};
use crate::tree::{Block, Label, LoopHeader, Range};

/// The statements that end each round of a loop, if its `for` does not hold them.
type Advance = Option<String>;

impl Printer {
    pub(super) fn loop_statement(&mut self, label: Label, header: &LoopHeader, body: &Block) {
        // This scope holds the variables of the header, since a `goto` must not pass a definition.
        self.line("{");
        let advance = self.open_loop(header).unwrap_or_default();
        self.block(body, &Destination::Discard);
        self.line(format!("{}:; {advance} }} }} {}:;", continue_label(label), break_label(label)));
    }

    /// Prints the `for` with its opening brace, and the statements that begin each round.
    fn open_loop(&mut self, header: &LoopHeader) -> Advance {
        match header {
            LoopHeader::Forever => {
                self.line("for (;;) {");
                None
            }
            LoopHeader::While { condition } => {
                self.line("for (;;) {");
                let condition = self.evaluate(condition);
                self.line(format!("if (!{condition}) break;"));
                None
            }
            LoopHeader::ForArray { pattern, array } => {
                let array = self.evaluate(array);
                let index = self.new_name();
                self.line(format!("for (u64 {index} = 0; {index} < length({array}); ++{index}) {{"));
                self.bind(pattern, &format!("at({array}, {index})"));
                None
            }
            LoopHeader::ForRange { pattern, range } => {
                let index = self.new_name();
                let is_plain = !range.is_inclusive && !range.is_reversed && range.step.is_none();
                let advance = if is_plain {
                    self.open_plain_range(range, &index);
                    None
                } else {
                    Some(self.open_general_range(range, &index))
                };
                self.bind(pattern, &index);
                advance
            }
        }
    }

    /// Opens a loop over `start..end`.
    fn open_plain_range(&mut self, range: &Range, index: &str) {
        let start = self.evaluate(&range.start);
        let end = self.evaluate(&range.end);
        // Arrays stay in registers only if the short loops over them are unrolled.
        if let Some(constant_start) = range.start.as_constant()
            && let Some(constant_end) = range.end.as_constant()
        {
            self.line(format!("#pragma unroll (unrolled({}, {}))", constant_start.slot, constant_end.slot));
        }
        self.line(format!("for (auto {index} = {start}; {index} < {end}; ++{index}) {{"));
    }

    /// Opens a loop over any range, and returns the statements that end each round.
    ///
    /// The range may reach the limit of its type, as `0..=255u8` does. So the index never steps out of the range: the
    /// loop ends when less than a step remains.
    fn open_general_range(&mut self, range: &Range, index: &str) -> String {
        let start = self.evaluate(&range.start);
        let end = self.evaluate(&range.end);
        let step = match &range.step {
            Some(step) => self.evaluate(step),
            None => "1".into(),
        };
        let step = self.define("u64", format!("checked_step({step})"));

        let has_rounds = if range.is_inclusive { format!("{start} <= {end}") } else { format!("{start} < {end}") };
        let highest = if range.is_inclusive { end } else { format!("decltype({end})({end} - 1)") };
        let first = if range.is_reversed { &highest } else { &start };
        self.line(format!("if ({has_rounds}) for (auto {index} = {first};;) {{"));

        if range.is_reversed {
            format!("if (u64({index}) - u64({start}) < {step}) break; {index} = u64({index}) - {step};")
        } else {
            format!("if (u64({highest}) - u64({index}) < {step}) break; {index} = u64({index}) + {step};")
        }
    }
}
