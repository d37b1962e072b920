//! `map` of an array or an `Option`, and `from_fn`. C++ takes an `Option` for a sequence of at most one item.

use super::printer::Printer;
use crate::tree::{Mapping, MappingSource};

impl Printer {
    pub(super) fn mapping(&mut self, Mapping { source, parameter, body, ty, facts }: &Mapping) -> String {
        let result = self.new_name();
        let index = self.new_name();
        let (sequence, argument) = match source {
            MappingSource::Items(receiver) => {
                // Rust copies what is behind a reference, and the closure may change the original.
                let value = self.evaluate(receiver);
                let is_steady = format!("!corpuscle::is_reference<decltype({value})>");
                let items = format!("base({value})");
                let items = self.define(format!("corpuscle::read<decltype({items}), {is_steady}>"), items);
                let item = format!("at({items}, {index})");
                (items, item)
            }
            MappingSource::Positions { .. } => (result.clone(), index.clone()),
        };
        self.line(format!("{ty} {result}; corpuscle::make_empty({result});"));
        self.open_for(*facts, &format!("u64 {index} = 0; {index} < length({sequence}); ++{index}"));
        self.bind(parameter, &argument);
        let item = self.evaluate(body);
        self.line(format!("corpuscle::put({result}, {index}, {item}); }}"));
        self.end_loop();
        result
    }
}
