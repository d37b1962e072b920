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
        self.line(format!("}} {}:;", break_label(label)));
        self.end_loop();
    }

    /// Prints a `for` with its opening brace. The library replaces the mark before it by any `#pragma unroll`.
    pub(super) fn open_for(&mut self, facts: Slot, header: &str) {
        self.line(format!("@loop {facts}"));
        self.line(format!("for ({header}) {{"));
        self.loop_depth += 1;
    }

    /// Comes where every way out of a `for` leads.
    pub(super) fn end_loop(&mut self) {
        self.line("@end");
        self.loop_depth -= 1;
    }

    /// Prints the `for` with its opening brace, and the statements that begin each round.
    fn open_loop(&mut self, header: &LoopHeader, facts: Slot) -> Advance {
        let mut advance = None;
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
                    advance = self.open_general_range(range, &index, facts);
                }
                self.bind(pattern, &index);
            }
        }
        advance
    }

    /// Opens a loop over `start..end`.
    fn open_plain_range(&mut self, range: &Range, index: &str, facts: Slot) {
        let start = self.evaluate(&range.start);
        let end = self.evaluate(&range.end);
        self.open_for(facts, &format!("auto {index} = {start}; {index} < {end}; ++{index}"));
    }

    /// Opens a loop over any range. That may reach the limit of its type, as `0..=255u8` does, so the index never steps
    /// out of it.
    fn open_general_range(&mut self, range: &Range, index: &str, facts: Slot) -> Advance {
        let start = self.evaluate(&range.start);
        let end = self.evaluate(&range.end);
        let step = match &range.step {
            Some(step) => self.evaluate(step),
            None => "1".into(),
        };
        let step = self.define("u64", format!("checked_step({step})"));
        let below_end = u8::from(!range.is_inclusive);
        let highest =
            self.define(format!("corpuscle::read<decltype({end}), false>"), format!("u64({end}) - {below_end}"));
        let (first, sign) = if range.is_reversed { (&highest, '-') } else { (&start, '+') };
        self.line(format!("if ({start} {} {end})", if range.is_inclusive { "<=" } else { "<" }));

        // NVRTC unrolls a loop around others only if it counts its rounds. One that stays a loop is faster without that.
        if range.is_bounded {
            let round = self.new_name();
            let last_round = format!("(u64({highest}) - u64({start})) / {step}");
            self.open_for(facts, &format!("u64 {round} = 0; {round} <= {last_round}; ++{round}"));
            self.line(format!("auto {index} = {first}; {index} = u64({first}) {sign} {round} * {step};"));
            return None;
        }
        self.open_for(facts, &format!("auto {index} = {first};;"));
        let (low, high) = if range.is_reversed { (start.as_str(), index) } else { (index, highest.as_str()) };
        Some(format!("if (u64({high}) - u64({low}) < {step}) break; {index} = u64({index}) {sign} {step};"))
    }
}
