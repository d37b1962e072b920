//! Loops.

use super::printer::{Destination, Printer, break_label, continue_label};
use crate::tree::{Block, Label, LoopHeader, Range, Slot};

impl Printer {
    pub(super) fn loop_statement(&mut self, label: Label, header: &LoopHeader, body: &Block, facts: Slot) {
        // This scope holds the variables of the header, since a `goto` must not pass a definition.
        self.line("{");
        self.open_loop(header, facts);
        self.block(body, &Destination::Discard);
        self.line(format!("{}:; }}", continue_label(label)));
        self.line("@end");
        self.line(format!("}} {}:;", break_label(label)));
    }

    /// Prints a `for` with its opening brace. The library replaces the mark before it by any `#pragma unroll`.
    pub(super) fn open_for(&mut self, facts: Slot, header: &str) {
        self.line(format!("@loop {facts}"));
        self.line(format!("for ({header}) {{"));
    }

    /// Prints the `for` with its opening brace, and the statements that begin each round.
    fn open_loop(&mut self, header: &LoopHeader, facts: Slot) {
        match header {
            LoopHeader::Forever => self.open_for(facts, ";;"),
            LoopHeader::While { condition } => {
                self.open_for(facts, ";;");
                let condition = self.evaluate(condition);
                self.line(format!("if (!{condition}) break;"));
            }
            LoopHeader::ForArray { pattern, array } => {
                let array = self.evaluate(array);
                let index = self.new_name();
                self.open_for(facts, &format!("u64 {index} = 0; {index} < length(base({array})); ++{index}"));
                let item = self.define("auto&&", format!("corpuscle::item({array}, {index})"));
                self.bind(pattern, &item);
            }
            LoopHeader::ForRange { pattern, range } => {
                let index = self.new_name();
                let is_plain = !range.is_inclusive && !range.is_reversed && range.step.is_none();
                if is_plain {
                    self.open_plain_range(range, &index, facts);
                } else {
                    self.open_general_range(range, &index, facts);
                }
                self.bind(pattern, &index);
            }
        }
    }

    /// Opens a loop over `start..end`.
    fn open_plain_range(&mut self, range: &Range, index: &str, facts: Slot) {
        let start = self.evaluate(&range.start);
        let end = self.evaluate(&range.end);
        self.open_for(facts, &format!("auto {index} = {start}; {index} < {end}; ++{index}"));
    }

    /// Opens a loop over any range. It counts the rounds and not the index, which may reach the limit of its type, as in
    /// `0..=255u8`. In that form NVRTC can also unroll it around other loops.
    fn open_general_range(&mut self, range: &Range, index: &str, facts: Slot) {
        let start = self.evaluate(&range.start);
        let end = self.evaluate(&range.end);
        let step = match &range.step {
            Some(step) => self.evaluate(step),
            None => "1".into(),
        };
        let step = self.define("u64", format!("checked_step({step})"));
        let highest = self.define("u64", format!("u64({end}) - {}", u8::from(!range.is_inclusive)));
        let last_round = self.define("u64", format!("({highest} - u64({start})) / {step}"));

        let round = self.new_name();
        self.line(format!("if ({start} {} {end})", if range.is_inclusive { "<=" } else { "<" }));
        self.open_for(facts, &format!("u64 {round} = 0; {round} <= {last_round}; ++{round}"));
        let from = if range.is_reversed { format!("{highest} -") } else { format!("u64({start}) +") };
        self.line(format!("auto {index} = {start}; {index} = {from} {round} * {step};"));
    }
}
