//! Places, and when what is read from one needs no copy.
//!
//! A place is *steady* if nothing can change it for the rest of the function. A table that is a const, or an argument
//! of the kernel, is steady all the way through the helpers that it is passed to. So it is indexed where it is.
//!
//! An index that may vary goes through cuda/indexing.cuh, which keeps a short array in registers by copying the item.

use super::printer::Printer;
use crate::names::cuda_member;
use crate::parse::Parameter;
use crate::tree::{Expr, Kind, Local, Place};

/// How far the steadiness of a local goes.
#[derive(Clone, Copy)]
pub enum Steadiness {
    /// Only C++ knows whether it is a reference. If it is, what it points to may change.
    Itself,
    /// It is a parameter of type `&T`, whose target is steady too.
    WithTarget,
}

/// Whether an item on the way to a place may be a copy.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// No, since the place is borrowed.
    Refer,
    Read,
    /// Yes, if it is put back.
    Assign,
}

/// Text that names a place without any further effect.
pub struct Located {
    pub text: String,
    /// A constant expression of C++ that says whether the place is steady, or `None` if it is not.
    is_steady: Option<String>,
    /// Whether it lies in a constant, which all threads may share.
    is_in_constant: bool,
    /// The statements that put back the copied items, from the outermost in.
    put_backs: Vec<String>,
}

impl Printer {
    pub(super) fn add_parameter(&mut self, local: &Local, parameter: &Parameter) {
        if !parameter.is_mutable {
            let is_shared = parameter.is_reference() && !parameter.is_mutable_reference();
            let steadiness = if is_shared { Steadiness::WithTarget } else { Steadiness::Itself };
            self.steady_locals.insert(local.number, steadiness);
        }
    }

    /// Computes the indices in a place. The place of any other expression is the variable that holds its value.
    pub(super) fn locate(&mut self, expression: &Expr) -> Located {
        self.locate_for(Purpose::Refer, expression)
    }

    fn locate_for(&mut self, purpose: Purpose, expression: &Expr) -> Located {
        let unless_reference = |variable: &str| format!("!corpuscle::is_reference<decltype({variable})>");
        let Kind::Place(place) = &expression.kind else {
            let text = self.evaluate(expression);
            return Located {
                is_steady: Some(unless_reference(&text)),
                text,
                is_in_constant: expression.is_constant(),
                put_backs: Vec::new(),
            };
        };
        match place {
            Place::Local(local) => {
                let text = local.to_string();
                let is_steady = self.steady_locals.get(&local.number).map(|steadiness| match steadiness {
                    Steadiness::Itself => unless_reference(&text),
                    Steadiness::WithTarget => "true".into(),
                });
                Located { text, is_steady, is_in_constant: false, put_backs: Vec::new() }
            }
            Place::Field { base, member } => {
                let base = self.locate_for(purpose, base);
                Located { text: format!("base({}).{}", base.text, cuda_member(member)), ..base }
            }
            Place::Deref { reference } => {
                let reference = self.locate(reference);
                Located { text: format!("(*{}.target)", reference.text), ..reference }
            }
            Place::Index { base, index, may_vary } => {
                // Rust borrows the base meanwhile, so the index cannot change it.
                let mut base = self.locate_for(purpose, base);
                let sequence = format!("base({})", base.text);
                let index = self.evaluate(index);
                let item = match purpose {
                    _ if !may_vary => format!("at({sequence}, {index})"),
                    Purpose::Refer => format!("at(corpuscle::spread({sequence}), {index})"),
                    Purpose::Read | Purpose::Assign => format!("corpuscle::pick({sequence}, {index})"),
                };
                let text = self.define("auto&&", item);
                if *may_vary && purpose == Purpose::Assign {
                    base.put_backs.push(format!("corpuscle::put_back({sequence}, {index}, {text});"));
                }
                Located { text, ..base }
            }
            Place::Slice { base, start, end, is_inclusive } => {
                let base = self.locate(base);
                let whole = format!("base({})", base.text);
                let start = start.as_ref().map_or("0".into(), |start| self.evaluate(start));
                let end = match end {
                    Some(last) if *is_inclusive => format!("corpuscle::past({}, length({whole}))", self.evaluate(last)),
                    Some(end) => self.evaluate(end),
                    None => format!("length({whole})"),
                };
                Located { text: self.define("auto", format!("corpuscle::cut({whole}, {start}, {end})")), ..base }
            }
        }
    }

    /// Returns a variable with the present value of a place.
    pub(super) fn read(&mut self, expression: &Expr) -> String {
        if let Some(local) = expression.as_local().filter(|local| self.steady_locals.contains_key(&local.number)) {
            return local.to_string();
        }
        let Located { text, is_steady, .. } = self.locate_for(Purpose::Read, expression);
        match is_steady {
            Some(is_steady) => self.define(format!("corpuscle::read<decltype({text}), {is_steady}>"), text),
            None => self.define("auto", text),
        }
    }

    /// Gives a place the value that `new_value` makes of its text.
    pub(super) fn assign(&mut self, expression: &Expr, new_value: impl FnOnce(&str) -> String) {
        let Located { text, put_backs, .. } = if expression.lies_in_constant() {
            let copy = self.place_to_change(expression);
            Located { text: copy, is_steady: None, is_in_constant: false, put_backs: Vec::new() }
        } else {
            self.locate_for(Purpose::Assign, expression)
        };
        self.line(format!("{text} = {};", new_value(&text)));
        for statement in put_backs.into_iter().rev() {
            self.line(statement);
        }
    }

    /// Returns a place to be changed. As in Rust, a change to a constant goes to a copy.
    pub(super) fn place_to_change(&mut self, expression: &Expr) -> String {
        let place = self.locate(expression);
        if place.is_in_constant { self.define("auto", place.text) } else { place.text }
    }

    /// Returns a variable with what a method takes as `self`. The library defines `_receiver` and `_changes` beside it.
    pub(super) fn receiver(&mut self, expression: &Expr, method: &str) -> String {
        let Located { mut text, is_steady, is_in_constant, .. } = self.locate(expression);
        if is_in_constant {
            text = self.define(format!("corpuscle::read<decltype({text}), !{method}_changes>"), text);
        }
        let is_steady = is_steady.unwrap_or_else(|| "false".into());
        self.define(format!("corpuscle::read<{method}_receiver, {is_steady}>"), format!("base({text})"))
    }
}
