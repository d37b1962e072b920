//! The text of a body as it grows, and the names in it.

use super::element::Element;
use super::place::Steadiness;
use crate::names::cuda_name;
use crate::tree::{Label, Local, Slot};
use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};

#[derive(Default)]
pub struct Printer {
    text: String,
    temporaries: usize,
    /// Where the value of a `break` goes, for each loop and labelled block that has begun.
    pub break_destinations: HashMap<Label, Destination>,
    /// The locals that never change, by their numbers.
    pub steady_locals: HashMap<usize, Steadiness>,
    /// The numbers of the locals in which something is indexed at run time.
    pub indexed_locals: HashSet<usize>,
    /// The variable with the origin of each of those that may have one.
    pub origins: HashMap<usize, String>,
    /// The element, in a kernel that has one.
    pub element: Option<Element>,
    /// How many loops are open.
    pub loop_depth: usize,
}

/// Where the value of a block, a branch or a loop goes. In C++ these are statements, so each of their ends delivers it.
#[derive(Clone)]
pub enum Destination {
    Discard,
    Variable(String),
    Return,
}

impl Printer {
    pub fn into_text(self) -> String {
        self.text
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text += line.as_ref();
        self.text.push('\n');
    }

    /// A name that nothing else in the body has.
    pub fn new_name(&mut self) -> String {
        self.temporaries += 1;
        format!("t{}", self.temporaries)
    }

    /// Defines a variable, and returns its name.
    pub fn define(&mut self, ty: impl Display, value: impl Display) -> String {
        let name = self.new_name();
        self.line(format!("{ty} {name} = {value};"));
        name
    }
}

/// Prints the hole that the library fills in.
impl Display for Slot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "${}", self.0)
    }
}

/// Prints the C++ name. The number is in it because C++ does not let a name be declared twice in one scope.
impl Display for Local {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "v{}_{}", self.number, cuda_name(&self.name))
    }
}

/// The C++ label that a `break` goes to.
pub fn break_label(label: Label) -> String {
    format!("after{}", label.0)
}

/// The C++ label that a `continue` goes to.
pub fn continue_label(label: Label) -> String {
    format!("next{}", label.0)
}
