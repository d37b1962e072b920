//! Places, and when what is read from one needs no copy.
//!
//! A place is *steady* if nothing can change it for the rest of the function. A table that is a const, or an argument
//! of the kernel, is steady all the way through the helpers that it is passed to. So it is indexed where it is.
//!
//! An index that may vary goes through cuda/indexing.cuh, which keeps a short array in registers by copying the item.

use super::element::Action;
use super::origin::origin_of_field;
use super::printer::Printer;
use crate::names::cuda_member;
use crate::parse::Parameter;
use crate::tree::{Expr, Kind, Local, Place, Slot};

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

/// Whether a place's origin is wanted.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Follow,
    Ignore,
}

/// Text that names a place without any further effect.
pub struct Located {
    pub text: String,
    /// A constant expression of C++ that says whether the place is steady, or `None` if it is not.
    is_steady: Option<String>,
    /// Where in planes it has come from, if that was asked for and may be known.
    origin: Option<String>,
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
        self.note_use(expression, Action::Lend);
        self.locate_for(Purpose::Refer, expression, Origin::Ignore)
    }

    /// Locates a value that is not changed. If it is behind a varying index and has an origin, it is loaded from there,
    /// as long as `may_be_copy` holds in C++.
    fn locate_value(&mut self, purpose: Purpose, expression: &Expr, origin: Origin, may_be_copy: &str) -> Located {
        if !expression.has_varying_index() && !self.is_written_in_planes(expression) {
            return self.locate_for(purpose, expression, origin);
        }
        let mut place = self.locate_for(purpose, expression, Origin::Follow);
        if let Some(origin) = &place.origin {
            place.text = self.define("auto&&", format!("corpuscle::reload<{may_be_copy}>({origin}, {})", place.text));
        }
        place
    }

    fn locate_for(&mut self, purpose: Purpose, expression: &Expr, origin: Origin) -> Located {
        let unless_reference = |variable: &str| format!("!corpuscle::is_reference<decltype({variable})>");
        let Kind::Place(place) = &expression.kind else {
            let (text, origin) = match origin {
                Origin::Follow => self.evaluate_with_origin(expression),
                Origin::Ignore => (self.evaluate(expression), None),
            };
            return Located { is_steady: Some(unless_reference(&text)), text, origin, put_backs: Vec::new() };
        };
        let own_origin = self.part_of_element(expression).map(|part| part.origin.clone());
        match place {
            Place::Local(local) => {
                let text = local.to_string();
                let is_steady = self.steady_locals.get(&local.number).map(|steadiness| match steadiness {
                    Steadiness::Itself => unless_reference(&text),
                    Steadiness::WithTarget => "true".into(),
                });
                let origin = own_origin.or_else(|| self.origins.get(&local.number).cloned());
                Located { text, is_steady, origin, put_backs: Vec::new() }
            }
            Place::Field { base, member } => {
                let base = self.locate_for(purpose, base, origin);
                let origin = own_origin.or_else(|| base.origin.as_ref().map(|whole| origin_of_field(whole, member)));
                Located { text: format!("base({}).{}", base.text, cuda_member(member)), origin, ..base }
            }
            Place::Deref { reference } => {
                let reference = self.locate(reference);
                Located { text: format!("(*{}.target)", reference.text), origin: None, ..reference }
            }
            Place::Index { base, index, may_vary } => {
                // Rust borrows the base meanwhile, so the index cannot change it.
                let mut base = self.locate_for(purpose, base, origin);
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
                let origin = base.origin.as_ref().map(|whole| format!("corpuscle::origin_of_item({whole}, {index})"));
                Located { text, origin, ..base }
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
                let text = self.define("auto", format!("corpuscle::cut({whole}, {start}, {end})"));
                Located { text, origin: None, ..base }
            }
        }
    }

    /// Returns a variable with the present value of a place.
    pub(super) fn read(&mut self, expression: &Expr) -> String {
        self.read_for(expression, Origin::Ignore).0
    }

    pub(super) fn read_with_origin(&mut self, expression: &Expr) -> (String, Option<String>) {
        self.read_for(expression, Origin::Follow)
    }

    fn read_for(&mut self, expression: &Expr, origin: Origin) -> (String, Option<String>) {
        self.note_use(expression, Action::Read);
        let Located { text, is_steady, origin, .. } = self.locate_value(Purpose::Read, expression, origin, "true");
        let value = match is_steady {
            Some(_) if expression.as_local().is_some() => text,
            Some(is_steady) => self.define(format!("corpuscle::read<decltype({text}), {is_steady}>"), text),
            None => self.define("auto", text),
        };
        // A copy must not see a later change to the planes.
        (value, origin.filter(|_| !self.is_written_in_planes(expression)))
    }

    /// Gives a place the value that `new_value` makes of its text.
    pub(super) fn assign(&mut self, expression: &Expr, new_value: impl FnOnce(&str) -> String) {
        self.note_use(expression, Action::Assign);
        let Located { text, origin, put_backs, .. } = if expression.lies_in_constant() {
            let copy = self.place_to_change(expression);
            Located { text: copy, is_steady: None, origin: None, put_backs: Vec::new() }
        } else {
            self.locate_for(Purpose::Assign, expression, Origin::Ignore)
        };
        let put_backs: String = put_backs.into_iter().rev().map(|statement| format!("\n{statement}")).collect();
        match origin.filter(|_| self.is_written_in_planes(expression)) {
            Some(origin) => {
                let old = self.define("auto&&", format!("corpuscle::reload<true>({origin}, {text})"));
                let new = self.define("auto", new_value(&old));
                self.line(format!("if (!corpuscle::store_at({origin}, {new})) {{ {text} = {new};{put_backs} }}"));
            }
            None => self.line(format!("{text} = {};{put_backs}", new_value(&text))),
        }
    }

    /// Returns a place to be changed. As in Rust, a change to a constant goes to a copy.
    pub(super) fn place_to_change(&mut self, expression: &Expr) -> String {
        let place = self.locate(expression);
        if expression.lies_in_constant() { self.define("auto", place.text) } else { place.text }
    }

    /// Returns a variable with what a method takes as `self`. The library defines `_receiver`, `_changes` and
    /// `_only_reads` beside it.
    pub(super) fn receiver(&mut self, expression: &Expr, method: Slot) -> String {
        // A reference into a copy would not outlive this block.
        let may_be_copy = format!("{method}_only_reads");
        let Located { mut text, is_steady, .. } =
            self.locate_value(Purpose::Refer, expression, Origin::Ignore, &may_be_copy);
        if expression.lies_in_constant() {
            text = self.define(format!("corpuscle::read<decltype({text}), !{method}_changes>"), text);
        }
        let is_steady = is_steady.unwrap_or_else(|| "false".into());
        self.define(format!("corpuscle::read<{method}_receiver, {is_steady}>"), format!("base({text})"))
    }
}
