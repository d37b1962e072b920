//! The list of all expressions that a kernel accepts or refuses, and the lowering of the simple ones.

use super::closure::{WHERE_CLOSURES_GO, applied_closure};
use super::state::Lowering;
use super::syntax::{refuse_cfg, without_parentheses};
use crate::parse::{refuse, short_name};
use crate::tree::{Control, Expr, Field, Kind, Place, Value};
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Expr as Syntax, Lit, RangeLimits, Result, UnOp};

impl Lowering {
    /// Lowers an expression that stands as a statement, or whose value goes straight to the block or branch around it.
    pub(super) fn expression(&mut self, expression: &Syntax) -> Result<Expr> {
        let expression = without_parentheses(expression);
        if let Some(simpler) = self.rewrite(expression)? {
            return self.expression(&simpler);
        }
        let kind = match expression {
            _ if is_constant(expression) => Kind::Value(Value::Constant(self.constant(expression))),
            Syntax::Path(path) => self.path(path),
            Syntax::Field(field) => Kind::Place(self.field(field)?),
            Syntax::Index(index) => Kind::Place(self.index(index)?),
            Syntax::Reference(borrow) => Kind::Value(self.borrow(borrow)?),
            Syntax::Cast(cast) => Kind::Value(self.cast(cast)?),
            Syntax::Tuple(tuple) => Kind::Value(self.numbered_record(None, &tuple.elems)?),
            Syntax::Struct(record) => Kind::Value(self.named_record(record)?),
            Syntax::Array(array) => Kind::Value(self.array(array)?),
            Syntax::Repeat(repeat) => Kind::Value(self.repeat(repeat)?),

            Syntax::Unary(unary) => self.unary(unary)?,
            Syntax::Binary(binary) => self.binary(binary)?,
            Syntax::Assign(assignment) => Kind::Control(self.assignment(assignment)?),

            Syntax::Call(call) => match applied_closure(call) {
                Some(closure) => Kind::Control(self.inlined_closure(closure, call)?),
                None => Kind::Value(self.call(call)?),
            },
            Syntax::MethodCall(call) => Kind::Value(self.method_call(call)?),
            Syntax::Macro(call) => return self.macro_call(&call.mac),

            Syntax::Block(block) => Kind::Control(self.block_expression(block)?),
            Syntax::Unsafe(block) => Kind::Control(self.unsafe_block(block)?),
            Syntax::If(branch) => Kind::Control(self.if_expression(branch)?),
            Syntax::Match(choice) => Kind::Control(self.match_expression(choice)?),
            Syntax::Break(jump) => Kind::Control(self.break_expression(jump)?),
            Syntax::Continue(jump) => Kind::Control(self.continue_expression(jump)?),
            Syntax::Return(jump) => Kind::Control(self.return_expression(jump)?),

            Syntax::Loop(endless) => Kind::Control(self.endless_loop(endless)?),
            Syntax::While(conditional) => Kind::Control(self.while_loop(conditional)?),
            Syntax::ForLoop(counted) => Kind::Control(self.for_loop(counted)?),

            other => return refuse_expression(other),
        };
        Ok(Expr { kind, span: span_for_errors(expression) })
    }

    /// Lowers an expression whose value is used by the one around it. C++ needs a variable for that value.
    pub(super) fn operand(&mut self, expression: &Syntax) -> Result<Expr> {
        let lowered = self.expression(expression)?;
        let Kind::Control(control) = &lowered.kind else { return Ok(lowered) };
        match control {
            Control::Block { .. } | Control::If { .. } | Control::Match { .. } | Control::Loop { .. } => {
                Ok(lowered.typed(self.type_slot()))
            }
            Control::Break { .. } | Control::Continue { .. } | Control::Return { .. } => {
                refuse(expression, "in a kernel, write this jump as a statement of its own")
            }
            // Their type is always `()`.
            Control::Assign { .. } | Control::Update { .. } => Ok(lowered),
        }
    }

    pub(super) fn boxed_operand(&mut self, expression: &Syntax) -> Result<Box<Expr>> {
        self.operand(expression).map(Box::new)
    }

    pub(super) fn optional_operand(&mut self, expression: Option<&Syntax>) -> Result<Option<Box<Expr>>> {
        expression.map(|expression| self.boxed_operand(expression)).transpose()
    }

    pub(super) fn operands<'a>(&mut self, expressions: impl IntoIterator<Item = &'a Syntax>) -> Result<Vec<Expr>> {
        expressions.into_iter().map(|expression| self.operand(expression)).collect()
    }

    /// Any path but a local's is taken for a constant. rustc refuses it if it is none.
    fn path(&mut self, path: &syn::ExprPath) -> Kind {
        match self.find_local(&path.path) {
            Some(local) => {
                self.mark_as_used(&local);
                Kind::Place(Place::Local(local))
            }
            None => Kind::Value(Value::Constant(self.constant(path))),
        }
    }

    fn field(&mut self, field: &syn::ExprField) -> Result<Place> {
        Ok(Place::Field { base: self.boxed_operand(&field.base)?, member: field.member.clone() })
    }

    fn index(&mut self, index: &syn::ExprIndex) -> Result<Place> {
        let mut base = self.boxed_operand(&index.expr)?;
        let Syntax::Range(range) = without_parentheses(&index.index) else {
            let lowered = self.boxed_operand(&index.index)?;
            let is_counter = lowered.as_local().is_some_and(|local| self.is_counter(local));
            let is_bounded = is_counter || self.estimate(&index.index).is_some();
            // If a loop is too long to be unrolled, `old.get(offset)[k]` must still load only one item.
            let may_vary = !is_bounded || !lowered.is_constant() && is_read_of_container(&index.expr);
            if may_vary && let Some(local) = base.root().as_local() {
                self.mark_as_indexed(local);
            }
            return Ok(Place::Index { base, index: lowered, may_vary });
        };
        // All threads of a GPU share a constant. Behind a `&`, rustc refuses a change to a slice of it.
        if base.lies_in_constant() {
            let span = base.span;
            base = Box::new(Expr { kind: Kind::Value(Value::Borrow { place: base, is_mutable: false }), span });
        }
        Ok(Place::Slice {
            base,
            start: self.optional_operand(range.start.as_deref())?,
            end: self.optional_operand(range.end.as_deref())?,
            is_inclusive: matches!(range.limits, RangeLimits::Closed(_)),
        })
    }

    fn borrow(&mut self, borrow: &syn::ExprReference) -> Result<Value> {
        Ok(Value::Borrow { place: self.boxed_operand(&borrow.expr)?, is_mutable: borrow.mutability.is_some() })
    }

    fn cast(&mut self, cast: &syn::ExprCast) -> Result<Value> {
        // A loop gains little from being unrolled if its counter only becomes a float.
        let is_to_float = matches!(short_name(&cast.ty).as_str(), "f32" | "f64");
        let value = match without_parentheses(&cast.expr) {
            Syntax::Path(_) if is_to_float => self.without_uses(|lowering| lowering.boxed_operand(&cast.expr))?,
            _ => self.boxed_operand(&cast.expr)?,
        };
        Ok(Value::Cast { value, to: cast.ty.clone(), ty: self.type_slot() })
    }

    /// A tuple, or with a path a tuple struct.
    pub(super) fn numbered_record<'a>(
        &mut self,
        path: Option<syn::Path>,
        values: impl IntoIterator<Item = &'a Syntax>,
    ) -> Result<Value> {
        let fields = Field::numbered(self.operands(values)?);
        Ok(Value::Record { path, fields, rest: None, ty: self.type_slot() })
    }

    fn named_record(&mut self, record: &syn::ExprStruct) -> Result<Value> {
        let mut fields = Vec::new();
        for field in &record.fields {
            refuse_cfg(&field.attrs)?;
            fields.push(Field { member: field.member.clone(), content: self.operand(&field.expr)? });
        }
        let rest = self.optional_operand(record.rest.as_deref())?;
        Ok(Value::Record { path: Some(record.path.clone()), fields, rest, ty: self.type_slot() })
    }

    fn array(&mut self, array: &syn::ExprArray) -> Result<Value> {
        Ok(Value::Array { items: self.operands(&array.elems)?, ty: self.type_slot() })
    }

    fn repeat(&mut self, repeat: &syn::ExprRepeat) -> Result<Value> {
        Ok(Value::Repeat { item: self.boxed_operand(&repeat.expr)?, length: repeat.len.clone(), ty: self.type_slot() })
    }
}

/// The error for an expression that is not in the language.
fn refuse_expression(expression: &Syntax) -> Result<Expr> {
    match expression {
        Syntax::Lit(_) => refuse(expression, "a kernel has no text: its literals are numbers, `true` and `false`"),
        Syntax::Closure(_) => refuse(expression, WHERE_CLOSURES_GO),
        Syntax::Range(_) => {
            refuse(expression, "a kernel cannot keep a range: write it after `for .. in`, in a chain, or as `a[i..j]`")
        }
        Syntax::Let(binding) => {
            refuse(binding.let_token, "in a kernel, a `let` can only begin a condition: put another `if let` inside")
        }
        _ => refuse(expression, "this kind of expression cannot be used in a kernel"),
    }
}

fn span_for_errors(expression: &Syntax) -> Span {
    match expression {
        Syntax::Binary(binary) => binary.op.span(),
        Syntax::MethodCall(call) => call.method.span(),
        whole => whole.span(),
    }
}

/// Whether the expression is one constant. A literal keeps its sign, since `-128` fits an `i8` though `128`
/// does not. It also keeps its cast, from which rustc takes its type.
fn is_constant(expression: &Syntax) -> bool {
    match expression {
        Syntax::Const(_) => true,
        Syntax::Cast(cast) => is_signed_literal(&cast.expr),
        other => is_signed_literal(other),
    }
}

pub(super) fn is_signed_literal(expression: &Syntax) -> bool {
    match without_parentheses(expression) {
        Syntax::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr: magnitude, .. }) => is_literal(magnitude),
        other => is_literal(other),
    }
}

fn is_literal(expression: &Syntax) -> bool {
    let Syntax::Lit(literal) = without_parentheses(expression) else { return false };
    matches!(literal.lit, Lit::Int(_) | Lit::Float(_) | Lit::Bool(_))
}

/// Whether an expression is spelled as a read of a view or a stencil, or as a part of one.
fn is_read_of_container(expression: &Syntax) -> bool {
    match without_parentheses(expression) {
        Syntax::MethodCall(call) => call.method == "get" || call.method == "along",
        Syntax::Field(syn::ExprField { base, .. }) | Syntax::Index(syn::ExprIndex { expr: base, .. }) => {
            is_read_of_container(base)
        }
        _ => false,
    }
}
