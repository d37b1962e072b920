//! Blocks, statements and expressions.

use super::leaves::{Constant, Copies, Field, Label, Local, Slot};
use super::operator::Operator;
use super::pattern::{Binding, Pattern};
use proc_macro2::{Span, TokenStream};
use syn::{BinOp, Member, Type};

pub struct Block {
    pub statements: Vec<Statement>,
    /// The last expression, if it gives the block's value.
    pub tail: Option<Box<Expr>>,
}

pub enum Statement {
    Let {
        pattern: Pattern,
        annotation: Option<Box<Type>>,
        value: Expr,
    },
    LetElse {
        pattern: Pattern,
        annotation: Option<Box<Type>>,
        value: Expr,
        otherwise: Block,
    },
    /// A `let` without a value.
    Declare {
        binding: Binding,
        annotation: Option<Box<Type>>,
        ty: Slot,
    },
    Expr(Expr),
}

pub struct Expr {
    pub kind: Kind,
    /// The token that rustc's errors about the expression should point at.
    pub span: Span,
}

/// The three kinds differ in what they become in C++: a name, a new variable, or statements.
pub enum Kind {
    Place(Place),
    Value(Value),
    Control(Control),
}

/// An expression that can be assigned to or borrowed.
pub enum Place {
    Local(Local),
    Field {
        base: Box<Expr>,
        member: Member,
    },
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
        /// Whether the index may be anything but a constant once the loops are unrolled.
        may_vary: bool,
    },
    Slice {
        base: Box<Expr>,
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        is_inclusive: bool,
    },
    Deref {
        reference: Box<Expr>,
    },
}

/// An expression that computes a new value.
pub enum Value {
    Constant(Constant),
    Borrow {
        place: Box<Expr>,
        is_mutable: bool,
    },
    Unary {
        operator: Operator,
        operand: Box<Expr>,
        callee: Slot,
    },
    Binary {
        operator: Operator,
        left: Box<Expr>,
        right: Box<Expr>,
        callee: Slot,
    },
    Compare {
        operator: BinOp,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// `&&` or `||`.
    ShortCircuit {
        operator: BinOp,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    Cast {
        value: Box<Expr>,
        to: Box<Type>,
        ty: Slot,
    },
    /// `twin` is the path of the function's twin.
    Call {
        twin: TokenStream,
        arguments: Vec<Expr>,
        callee: Slot,
    },
    /// `twin` is the name of the method's twin, with any generic arguments.
    MethodCall {
        receiver: Box<Expr>,
        twin: TokenStream,
        arguments: Vec<Expr>,
        callee: Slot,
    },
    /// A struct, or a tuple if there is no `path`. `rest` is what follows `..`.
    Record {
        path: Option<syn::Path>,
        fields: Vec<Field<Expr>>,
        rest: Option<Box<Expr>>,
        ty: Slot,
    },
    Array {
        items: Vec<Expr>,
        ty: Slot,
    },
    /// `[item; length]`.
    Repeat {
        item: Box<Expr>,
        length: Box<syn::Expr>,
        ty: Slot,
    },
    /// A value whose type C++ must know before it is computed, such as that of an `if`.
    Typed {
        value: Box<Expr>,
        ty: Slot,
    },
    /// A call of `len`, which also tells the slot the type of its receiver. `place` is Rust that names that receiver.
    Measured {
        value: Box<Expr>,
        place: TokenStream,
        ty: Slot,
    },
    Mapping(Box<Mapping>),
}

/// An array or an `Option` whose items `body` computes, each from a `parameter`. No jump leaves the body.
pub struct Mapping {
    pub source: MappingSource,
    pub parameter: Pattern,
    pub body: Expr,
    pub ty: Slot,
    /// It stands for a `Fact::Loop`.
    pub facts: Slot,
}

pub enum MappingSource {
    /// The receiver of `map`.
    Items(Expr),
    /// `from_fn` is the Rust for the function of that name.
    Positions { from_fn: TokenStream },
}

/// An expression in Rust that is a statement in C++.
pub enum Control {
    Assign {
        place: Box<Expr>,
        value: Box<Expr>,
    },
    /// `+=` and its kin.
    Update {
        operator: Operator,
        place: Box<Expr>,
        value: Box<Expr>,
        callee: Slot,
    },
    Block {
        prefix: BlockPrefix,
        block: Block,
    },
    If {
        condition: Box<Expr>,
        then: Block,
        otherwise: Option<Box<Expr>>,
    },
    Match {
        value: Box<Expr>,
        arms: Vec<Arm>,
    },
    Loop {
        label: Label,
        header: Box<LoopHeader>,
        body: Block,
        copies: Option<Copies>,
        /// It stands for a `Fact::Loop`.
        facts: Slot,
    },
    Break {
        label: Label,
        value: Option<Box<Expr>>,
    },
    Continue {
        label: Label,
    },
    Return {
        value: Option<Box<Expr>>,
    },
}

/// What stands before a block's brace.
pub enum BlockPrefix {
    None,
    Label(Label),
    Unsafe,
}

pub enum LoopHeader {
    Forever,
    While {
        condition: Expr,
    },
    ForRange {
        pattern: Pattern,
        range: Box<Range>,
    },
    /// `array` may also be a reference to an array or a slice.
    ForArray {
        pattern: Pattern,
        array: Expr,
    },
}

/// `(start..end).rev().step_by(step)`, where either call may be missing.
pub struct Range {
    pub start: Expr,
    pub end: Expr,
    pub is_inclusive: bool,
    pub is_reversed: bool,
    /// Whether anything is known of its rounds, so that it may be unrolled.
    pub is_bounded: bool,
    pub step: Option<Expr>,
}

pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

impl Expr {
    pub fn is_place(&self) -> bool {
        matches!(self.kind, Kind::Place(_))
    }

    /// The local, if the expression is nothing but its name.
    pub fn as_local(&self) -> Option<&Local> {
        if let Kind::Place(Place::Local(local)) = &self.kind { Some(local) } else { None }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.kind, Kind::Value(Value::Constant(_)))
    }

    /// The call of a function or a method, if it is one.
    pub fn as_call(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Value(call @ (Value::Call { .. } | Value::MethodCall { .. })) => Some(call),
            _ => None,
        }
    }

    /// What is left without the fields and the indices at its end.
    pub fn root(&self) -> &Self {
        match &self.kind {
            Kind::Place(Place::Field { base, .. } | Place::Index { base, .. }) => base.root(),
            _ => self,
        }
    }

    /// Whether it is a constant or a part of one.
    pub fn lies_in_constant(&self) -> bool {
        self.root().is_constant()
    }

    /// Whether one of the indices after its root may vary.
    pub fn has_varying_index(&self) -> bool {
        match &self.kind {
            Kind::Place(Place::Index { may_vary: true, .. }) => true,
            Kind::Place(Place::Field { base, .. } | Place::Index { base, .. }) => base.has_varying_index(),
            _ => false,
        }
    }

    /// The same value, which tells the slot its type.
    pub fn typed(self, ty: Slot) -> Self {
        Self { span: self.span, kind: Kind::Value(Value::Typed { value: Box::new(self), ty }) }
    }
}
