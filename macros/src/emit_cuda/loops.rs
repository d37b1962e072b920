//! Loops.

use super::printer::{Destination, Printer, break_label, continue_label};
use crate::tree::{Block, Label, LoopHeader, Range, Slot};

/// The statements that end each round of a loop, if its `for` does not hold them.
type Advance = Option<String>;

impl Printer {
    pub(super) fn loop_statement(&mut self, label: Label, header: &LoopHeader, body: &Block, facts: Slot) {
        // This scope holds the variables of the header, since a `goto` must not pass a definition.
        self.line("{");
        let advance = self.open_loop(header, facts).unwrap_or_default();
        self.block(body, &Destination::Discard);
        self.line(format!("{}:; {advance} }}", continue_label(label)));
        self.line("@end");
        self.line(format!("}} {}:;", break_label(label)));
    }

    /// Prints a `for` with its opening brace. The library replaces the mark before it by any `#pragma unroll`.
    pub(super) fn open_for(&mut self, facts: Slot, header: &str) {
        self.line(format!("@loop {facts}"));
        self.line(format!("for ({header}) {{"));
    }

    /// Prints the `for` with its opening brace, and the statements that begin each round.
    fn open_loop(&mut self, header: &LoopHeader, facts: Slot) -> Advance {
        match header {
            LoopHeader::Forever => {
                self.open_for(facts, ";;");
                None
            }
            LoopHeader::While { condition } => {
                self.open_for(facts, ";;");
                let condition = self.evaluate(condition);
                self.line(format!("if (!{condition}) break;"));
                None
            }
            LoopHeader::ForArray { pattern, array } => {
                let array = self.evaluate(array);
                let index = self.new_name();
                self.open_for(facts, &format!("u64 {index} = 0; {index} < length(base({array})); ++{index}"));
                let item = self.define("auto&&", format!("corpuscle::item({array}, {index})"));
                self.bind(pattern, &item);
                None
            }
            LoopHeader::ForRange { pattern, range } => {
                let index = self.new_name();
                let is_plain = !range.is_inclusive && !range.is_reversed && range.step.is_none();
                let advance = if is_plain {
                    self.open_plain_range(range, &index, facts);
                    None
                } else {
                    Some(self.open_general_range(range, &index, facts))
                };
                self.bind(pattern, &index);
                advance
            }
        }
    }

    /// Opens a loop over `start..end`.
    fn open_plain_range(&mut self, range: &Range, index: &str, facts: Slot) {
        let start = self.evaluate(&range.start);
        let end = self.evaluate(&range.end);
        self.open_for(facts, &format!("auto {index} = {start}; {index} < {end}; ++{index}"));
    }

    /// Opens a loop over any range, and returns the statements that end each round.
    ///
    /// The range may reach the limit of its type, as `0..=255u8` does. So the index never steps out of the range: the
    /// loop ends when less than a step remains.
    fn open_general_range(&mut self, range: &Range, index: &str, facts: Slot) -> String {
        let start = self.evaluate(&range.start);
        let end = self.evaluate(&range.end);
        let step = match &range.step {
            Some(step) => self.evaluate(step),
            None => "1".into(),
        };
        let step = self.define("u64", format!("checked_step({step})"));

        let has_rounds = if range.is_inclusive { format!("{start} <= {end}") } else { format!("{start} < {end}") };
        let highest =
            if range.is_inclusive { end } else { format!("corpuscle::read<decltype({end}), false>(u64({end}) - 1)") };
        let first = if range.is_reversed { &highest } else { &start };
        self.line(format!("if ({has_rounds})"));
        self.open_for(facts, &format!("auto {index} = {first};;"));

        if range.is_reversed {
            format!("if (u64({index}) - u64({start}) < {step}) break; {index} = u64({index}) - {step};")
        } else {
            format!("if (u64({highest}) - u64({index}) < {step}) break; {index} = u64({index}) + {step};")
        }
    }
}
