//! The kernel language as a tree, with every name and jump resolved.

use proc_macro2::{Span, TokenStream};
use syn::{Ident, Member, Type};

/// A fact that only rustc knows. The Rust body ties it to a zero-sized variable; the CUDA text names it as `$n`.
pub type Slot = usize;
pub type LocalId = usize;
pub type Label = usize;

pub enum Fact {
    Type,
    Constant(TokenStream),
    Callee,
}

pub struct Function {
    /// The parameters come first, in order.
    pub locals: Vec<Ident>,
    pub facts: Vec<Fact>,
    /// The `const` and `use` items of the body.
    pub items: Vec<syn::Item>,
    pub body: Block,
}

pub struct Block {
    pub statements: Vec<Statement>,
    pub tail: Option<Box<Expr>>,
}

pub enum Statement {
    Let { pattern: Pattern, annotation: Option<Box<Type>>, value: Expr },
    Declare { pattern: Pattern, annotation: Option<Box<Type>>, slot: Slot },
    Expr(Expr),
}

pub struct Expr {
    pub kind: Kind,
    pub span: Span,
}

pub enum Kind {
    Constant(Slot),
    Local(LocalId),
    Field(Box<Expr>, Member),
    Index(Box<Expr>, Box<Expr>),
    Deref(Box<Expr>),
    Borrow {
        mutable: bool,
        place: Box<Expr>,
    },
    Operator {
        operator: Operator,
        operands: Vec<Expr>,
        callee: Slot,
    },
    Compare(syn::BinOp, Box<Expr>, Box<Expr>),
    Logic(syn::BinOp, Box<Expr>, Box<Expr>),
    Assign {
        place: Box<Expr>,
        value: Box<Expr>,
    },
    Update {
        operator: Operator,
        place: Box<Expr>,
        value: Box<Expr>,
        callee: Slot,
    },
    Cast {
        value: Box<Expr>,
        to: Box<Type>,
        slot: Slot,
    },
    /// For a method, `function` is its name and the receiver is the first argument.
    Call {
        function: TokenStream,
        method: bool,
        arguments: Vec<Expr>,
        callee: Slot,
    },
    Record {
        path: Option<syn::Path>,
        fields: Vec<(Member, Expr)>,
        rest: Option<Box<Expr>>,
        slot: Slot,
    },
    Array(Vec<Expr>, Slot),
    Repeat {
        value: Box<Expr>,
        length: Box<syn::Expr>,
        slot: Slot,
    },
    /// A value whose type C++ must know before it is computed.
    Typed(Box<Expr>, Slot),
    Block {
        label: Option<Label>,
        is_unsafe: bool,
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
        header: Box<Header>,
        body: Block,
    },
    Break(Label, Option<Box<Expr>>),
    Continue(Label),
    Return(Option<Box<Expr>>),
}

#[derive(Clone, Copy)]
pub struct Operator {
    /// The name of its trait in `std::ops`.
    pub name: &'static str,
    pub symbol: &'static str,
}

pub const OPERATORS: [Operator; 12] = {
    const fn operator(name: &'static str, symbol: &'static str) -> Operator {
        Operator { name, symbol }
    }
    [
        operator("Add", "+"),
        operator("Sub", "-"),
        operator("Mul", "*"),
        operator("Div", "/"),
        operator("Rem", "%"),
        operator("BitAnd", "&"),
        operator("BitOr", "|"),
        operator("BitXor", "^"),
        operator("Shl", "<<"),
        operator("Shr", ">>"),
        operator("Neg", "-"),
        operator("Not", "!"),
    ]
};

pub enum Header {
    Forever,
    While(Expr),
    Range(Pattern, Range),
    Items(Pattern, Expr),
}

pub struct Range {
    pub start: Expr,
    pub end: Expr,
    pub inclusive: bool,
    pub reversed: bool,
    pub step: Option<Expr>,
}

pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

pub enum Pattern {
    Wild,
    Bind { local: LocalId, mutable: bool },
    Constant(Slot),
    Range { start: Option<Slot>, end: Option<Slot>, inclusive: bool },
    Or(Vec<Pattern>),
    Record { path: Option<syn::Path>, fields: Vec<(Member, Pattern)> },
    Array(Vec<Pattern>),
}

impl Pattern {
    pub fn binds(&self) -> bool {
        match self {
            Self::Bind { .. } => true,
            Self::Or(parts) | Self::Array(parts) => parts.iter().any(Self::binds),
            Self::Record { fields, .. } => fields.iter().any(|(_, part)| part.binds()),
            Self::Wild | Self::Constant(_) | Self::Range { .. } => false,
        }
    }

    /// Whether it takes a value apart. Through a reference Rust would bind references, and C++ copies.
    pub fn destructures(&self) -> bool {
        self.binds() && !matches!(self, Self::Bind { .. })
    }
}

impl Expr {
    pub fn is_place(&self) -> bool {
        matches!(self.kind, Kind::Local(_) | Kind::Field(..) | Kind::Index(..) | Kind::Deref(_))
    }
}

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => syn::ext::IdentExt::unraw(name).to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

/// Stands for a field's name where a function and a derive must agree on it at no cost. It is FNV-1a.
pub fn member_key(member: &Member) -> u64 {
    member_name(member)
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325, |key, byte| (key ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// A Rust name in the characters that C++ accepts.
pub fn c_name(name: &str) -> String {
    name.chars()
        .map(|c| if c.is_ascii_alphanumeric() || c == '_' { c.to_string() } else { format!("U{:x}", c as u32) })
        .collect()
}

pub fn c_member(member: &Member) -> String {
    format!("m_{}", c_name(&member_name(member)))
}

/// The hidden twin through which kernels call a method.
pub fn twin_name(name: &Ident) -> Ident {
    quote::format_ident!("{}_as_helper", name, span = name.span())
}
