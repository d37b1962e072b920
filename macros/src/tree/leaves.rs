//! The small parts that expressions and patterns share.

use proc_macro2::{TokenStream, TokenTree};
use syn::{Ident, Member};

/// Stands for something that the C++ needs and that only rustc knows, since a macro sees tokens and no types.
///
/// In the Rust body a slot is a zero-sized variable, whose type rustc infers from the expression that it is tied to. In
/// the C++ it is a hole, `$n`, which the library fills from that type before it compiles the kernel.
#[derive(Clone, Copy, PartialEq)]
pub struct Slot(pub usize);

/// What a slot stands for.
pub enum Fact {
    Type,
    /// The value of this constant expression.
    Constant(TokenStream),
    /// The function that a call or an operator resolves to.
    Callee,
    /// The same, between the phases of a team kernel.
    CalleeOfTeam,
    /// What decides whether a loop is unrolled.
    Loop {
        rounds: Rounds,
        unroll: Unroll,
    },
}

/// What is known of the number of a loop's rounds.
#[derive(Clone)]
pub enum Rounds {
    Unknown,
    /// A constant expression for a bound on it.
    AtMost(TokenStream),
    /// Expressions for several bounds on it. They may ask slots, and so are not constant.
    AtMostEach(Vec<TokenStream>),
    /// It is the length of what the slot is tied to, if that is an array or a reference to one.
    OfArray,
}

/// How often the CPU's code has the body of a loop written out. Both hold a constant expression for a count.
pub enum Copies {
    Counted(TokenStream),
    /// Once for each item of the array, unless the count is 0.
    OfArray {
        if_any: TokenStream,
    },
}

/// The library's enum of this name explains the variants.
#[derive(Clone)]
pub enum Unroll {
    Automatic {
        uses_counter: bool,
    },
    Fully,
    /// It holds a constant expression.
    By(TokenStream),
}

/// A parameter or a variable. Its number tells it from those that it shadows.
#[derive(Clone)]
pub struct Local {
    pub number: usize,
    pub name: Ident,
}

/// Where a jump goes. Every loop has one, whether or not the user gave it a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label(pub usize);

impl Label {
    /// The label of the whole body.
    pub const BODY: Self = Self(0);
}

/// A literal, the path of a const, or a `const` block.
pub struct Constant {
    pub tokens: TokenStream,
    pub slot: Slot,
}

impl Constant {
    /// Whether it is spelled `None`, the one constant whose type may have a reference in it.
    pub fn is_none(&self) -> bool {
        matches!(self.tokens.clone().into_iter().last(), Some(TokenTree::Ident(name)) if name == "None")
    }
}

/// The value or the pattern for one field of a struct or a tuple.
pub struct Field<T> {
    pub member: Member,
    pub content: T,
}

impl<T> Field<T> {
    /// The fields of a tuple or a tuple struct.
    pub fn numbered(contents: Vec<T>) -> Vec<Self> {
        contents.into_iter().enumerate().map(|(position, content)| Self { member: position.into(), content }).collect()
    }
}
