//! Operators, calls and constructors.

use super::{Lowering, is_capitalised, refuse};
use crate::ir::{Expr, Fact, Kind, OPERATORS, Operator, twin_name};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Expr as Syntax, Lit, Member, Result, UnOp};

const PRIMITIVES: [&str; 13] =
    ["f32", "f64", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "bool"];

pub fn unwrapped(mut expression: &Syntax) -> &Syntax {
    loop {
        expression = match expression {
            Syntax::Paren(inner) => &inner.expr,
            Syntax::Group(inner) => &inner.expr,
            other => return other,
        }
    }
}

/// A literal, with its sign: `-128` fits an `i8` though `128` does not.
fn is_literal(expression: &Syntax) -> bool {
    match unwrapped(expression) {
        Syntax::Lit(literal) => matches!(literal.lit, Lit::Int(_) | Lit::Float(_) | Lit::Bool(_)),
        Syntax::Unary(unary) => {
            matches!(unary.op, UnOp::Neg(_))
                && matches!(unwrapped(&unary.expr), Syntax::Lit(_))
                && is_literal(&unary.expr)
        }
        _ => false,
    }
}

fn operator(found: impl Fn(&Operator) -> bool) -> Option<Operator> {
    OPERATORS.into_iter().find(found)
}

impl Lowering {
    pub(super) fn expression(&mut self, expression: &Syntax) -> Result<Expr> {
        let expression = unwrapped(expression);
        let mut span = expression.span();
        let kind = match expression {
            literal if is_literal(literal) => Kind::Constant(self.constant(literal)),
            // Kept whole, since rustc takes the literal's type from the cast.
            Syntax::Cast(cast) if is_literal(&cast.expr) => Kind::Constant(self.constant(cast)),
            Syntax::Const(block) => Kind::Constant(self.constant(block)),
            Syntax::Path(path) => match path.path.get_ident().and_then(|name| self.find(name)) {
                Some(local) => Kind::Local(local),
                None => Kind::Constant(self.constant(path)),
            },
            Syntax::Field(field) => Kind::Field(self.boxed(&field.base)?, field.member.clone()),
            Syntax::Index(index) => Kind::Index(self.boxed(&index.expr)?, self.boxed(&index.index)?),
            Syntax::Reference(borrow) => {
                Kind::Borrow { mutable: borrow.mutability.is_some(), place: self.boxed(&borrow.expr)? }
            }
            Syntax::Unary(unary) => self.unary(unary)?,
            Syntax::Binary(binary) => {
                span = binary.op.span();
                self.binary(binary)?
            }
            Syntax::Assign(assign) => self.assignment(assign)?,
            Syntax::Cast(cast) => {
                Kind::Cast { value: self.boxed(&cast.expr)?, to: cast.ty.clone(), slot: self.slot(Fact::Type) }
            }
            Syntax::Call(call) => self.call(call)?,
            Syntax::MethodCall(call) => {
                span = call.method.span();
                let (name, turbofish) = (twin_name(&call.method), &call.turbofish);
                let arguments = self.values([&*call.receiver].into_iter().chain(&call.args))?;
                Kind::Call {
                    function: quote!(#name #turbofish),
                    method: true,
                    arguments,
                    callee: self.slot(Fact::Callee),
                }
            }
            Syntax::Tuple(tuple) => self.positional(None, &tuple.elems)?,
            Syntax::Struct(record) => {
                let mut fields = Vec::new();
                for field in &record.fields {
                    super::refuse_cfg(&field.attrs)?;
                    fields.push((field.member.clone(), self.value(&field.expr)?));
                }
                let rest = record.rest.as_deref().map(|rest| self.boxed(rest)).transpose()?;
                Kind::Record { path: Some(record.path.clone()), fields, rest, slot: self.slot(Fact::Type) }
            }
            Syntax::Array(array) => Kind::Array(self.values(&array.elems)?, self.slot(Fact::Type)),
            Syntax::Repeat(repeat) => Kind::Repeat {
                value: self.boxed(&repeat.expr)?,
                length: repeat.len.clone(),
                slot: self.slot(Fact::Type),
            },
            Syntax::Macro(call) => return self.macro_call(&call.mac),
            Syntax::Lit(_) => {
                return refuse(expression, "a kernel has no text: its literals are numbers, `true` and `false`");
            }
            Syntax::Closure(_) => {
                return refuse(expression, "a kernel has no closures: write a `#[helper]` function or a loop");
            }
            Syntax::Range(_) => return refuse(expression, "in a kernel, a range can only follow `for ... in`"),
            Syntax::Try(attempt) => return refuse(attempt.question_token, "`?` cannot be used in a kernel"),
            Syntax::Let(binding) => {
                return refuse(
                    binding.let_token,
                    "`if let` and `while let` cannot be used in a kernel: write a `match`",
                );
            }
            other => self.control(other)?,
        };
        Ok(Expr { kind, span })
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> Result<Kind> {
        let operand = self.value(&unary.expr)?;
        let name = if matches!(unary.op, UnOp::Neg(_)) { "Neg" } else { "Not" };
        Ok(match operator(|operator| operator.name == name) {
            Some(operator) if !matches!(unary.op, UnOp::Deref(_)) => {
                Kind::Operator { operator, operands: vec![operand], callee: self.slot(Fact::Callee) }
            }
            _ => Kind::Deref(Box::new(operand)),
        })
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Result<Kind> {
        let (left, right) = (self.boxed(&binary.left)?, self.boxed(&binary.right)?);
        let symbol = binary.op.to_token_stream().to_string();
        Ok(if let Some(operator) = operator(|operator| operator.symbol == symbol) {
            Kind::Operator { operator, operands: vec![*left, *right], callee: self.slot(Fact::Callee) }
        } else if let Some(operator) = operator(|o| o.name != "Not" && symbol.strip_suffix('=') == Some(o.symbol)) {
            if !left.is_place() {
                return refuse(&binary.left, "this cannot be assigned to");
            }
            Kind::Update { operator, place: left, value: right, callee: self.slot(Fact::Callee) }
        } else if matches!(binary.op, BinOp::And(_) | BinOp::Or(_)) {
            Kind::Logic(binary.op, left, right)
        } else {
            Kind::Compare(binary.op, left, right)
        })
    }

    fn assignment(&mut self, assign: &syn::ExprAssign) -> Result<Kind> {
        let (place, mut value) = (self.boxed(&assign.left)?, self.boxed(&assign.right)?);
        if !place.is_place() {
            return refuse(&assign.left, "a kernel assigns to one local, field or element at a time");
        }
        if let Kind::Local(local) = place.kind
            && let Some(&slot) = self.deferred.get(&local)
        {
            value = Box::new(Expr { span: value.span, kind: Kind::Typed(value, slot) });
        }
        Ok(Kind::Assign { place, value })
    }

    fn call(&mut self, call: &syn::ExprCall) -> Result<Kind> {
        let Syntax::Path(path) = unwrapped(&call.func) else {
            return refuse(&call.func, "a kernel calls `#[helper]` functions by name");
        };
        if path.path.get_ident().is_some_and(|name| self.find(name).is_some()) {
            return refuse(path, "a kernel cannot call a variable: name a `#[helper]` function");
        }
        let mut twin = path.clone();
        let segments = &mut twin.path.segments;
        let count = segments.len();
        let name = segments[count - 1].ident.clone();
        if is_capitalised(&name) {
            return self.positional(Some(twin.path), &call.args);
        }
        if count == 1 && self.own_name.as_ref() == Some(&name) {
            return refuse(name, "a kernel cannot recurse: write a loop");
        }
        let is_type =
            |owner: &syn::Ident| is_capitalised(owner) || PRIMITIVES.iter().any(|primitive| owner == primitive);
        if path.qself.is_some() || (count > 1 && is_type(&segments[count - 2].ident)) {
            segments[count - 1].ident = twin_name(&name);
        } else {
            let arguments = std::mem::take(&mut segments[count - 1].arguments);
            segments.push(syn::PathSegment { ident: syn::Ident::new("as_helper", name.span()), arguments });
        }
        let arguments = self.values(&call.args)?;
        Ok(Kind::Call { function: twin.into_token_stream(), method: false, arguments, callee: self.slot(Fact::Callee) })
    }

    fn positional<'a>(
        &mut self,
        path: Option<syn::Path>,
        values: impl IntoIterator<Item = &'a Syntax>,
    ) -> Result<Kind> {
        let fields = (0..).map(Member::from).zip(self.values(values)?).collect();
        Ok(Kind::Record { path, fields, rest: None, slot: self.slot(Fact::Type) })
    }
}
