//! Closures. One can only be given to a method of std, and its body goes where that method would call it.

use super::state::{Lowering, TargetKind};
use super::syntax::{hidden_at, is_capitalised, is_generated, is_primitive, without_parentheses};
use crate::names::runtime;
use crate::parse::refuse;
use crate::tree::{Binding, BlockPrefix, Control, Mapping, MappingSource, Pattern, Rounds, Unroll, Value};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Expr as Syntax, ExprCall, ExprClosure, Ident, Result, ReturnType};

pub const WHERE_CLOSURES_GO: &str = "in a kernel, a closure is only given to an iterator's method, to `map` of an \
                                     array or an `Option`, to `from_fn`, or to a phase in the body of a \
                                     `#[kernel(team)]`: write a `#[helper]` function or a `match`";

/// The call of a closure, or of a function by its name, with generated locals.
pub fn apply(function: &Syntax, arguments: &[&Ident]) -> Result<TokenStream> {
    let span = hidden_at(function);
    let closure = match without_parentheses(function) {
        Syntax::Closure(closure) => closure,
        Syntax::Path(path) => return Ok(quote_spanned!(span=> #path(#(#arguments),*))),
        other => return refuse(other, "write a closure here, or the name of a `#[helper]` function"),
    };
    if closure.capture.is_some() || closure.asyncness.is_some() {
        return refuse(closure, "a closure in a kernel is neither `move` nor `async`: leave that out");
    }
    if closure.inputs.len() != arguments.len() {
        let expected = if arguments.len() == 1 { "one argument" } else { "two arguments" };
        return refuse(closure, &format!("this closure must take {expected}"));
    }
    let call = quote_spanned!(span=> (#closure)(#(#arguments),*));
    Ok(match &closure.output {
        ReturnType::Default => call,
        ReturnType::Type(_, ty) => quote_spanned!(span=> ({ let result: #ty = #call; result })),
    })
}

/// The closure, if this is a call that [`apply`] has made of one.
pub fn applied_closure(call: &ExprCall) -> Option<&ExprClosure> {
    let Syntax::Closure(closure) = without_parentheses(&call.func) else { return None };
    (!call.args.is_empty() && call.args.iter().all(is_generated)).then_some(closure)
}

/// Whether an argument is a closure, or a method of a number such as `f64::abs`. Any other name may be that of a const,
/// which a user's own helper takes.
pub fn is_surely_function(argument: &Syntax) -> bool {
    match without_parentheses(argument) {
        Syntax::Closure(_) => true,
        Syntax::Path(syn::ExprPath { path, .. }) => match Vec::from_iter(&path.segments)[..] {
            [owner, name] => is_primitive(&owner.ident) && !is_capitalised(&name.ident),
            _ => false,
        },
        _ => false,
    }
}

impl Lowering {
    /// A block that binds the closure's parameters and runs its body. A `return` in there leaves the block.
    pub(super) fn inlined_closure(&mut self, closure: &ExprClosure, call: &ExprCall) -> Result<Control> {
        let parameters = closure.inputs.iter();
        let arguments = call.args.iter();
        let body = &closure.body;
        let block = syn::parse2(quote!({ #(let #parameters = #arguments;)* (#body) }))?;
        self.in_jump_target(TargetKind::Closure, None, |lowering, label| {
            Ok(Control::Block { prefix: BlockPrefix::Label(label), block: lowering.block(&block)? })
        })
    }

    /// `receiver.map(function)`, of an array or an `Option`.
    pub(super) fn map(&mut self, receiver: &Syntax, function: &Syntax) -> Result<Value> {
        let source = MappingSource::Items(self.operand(receiver)?);
        self.mapping(source, function)
    }

    /// `from_fn(function)`, where `path` is how the user spells that name.
    pub(super) fn array_from_fn(&mut self, path: &syn::Path, function: &Syntax) -> Result<Value> {
        let mut import = path.clone();
        let generic_arguments = import.segments.last_mut().map(|last| std::mem::take(&mut last.arguments));
        let runtime = runtime();
        // The `use` keeps rustc from calling the user's own import unused.
        let from_fn = quote!(({ use #import as _; #runtime::from_fn #generic_arguments }));
        self.mapping(MappingSource::Positions { from_fn }, function)
    }

    pub(super) fn mapping(&mut self, source: MappingSource, function: &Syntax) -> Result<Value> {
        let name = self.new_local(hidden_at(function));
        let call = syn::parse2(apply(function, &[&name])?)?;
        self.in_scope(|lowering| {
            let parameter = Pattern::Binding(Binding { local: lowering.declare(&name, false), is_mutable: false });
            let body = lowering.operand(&call)?;
            let ty = lowering.type_slot();
            let facts = lowering.loop_slot(Rounds::OfArray, Unroll::Automatic { uses_counter: true });
            Ok(Value::Mapping(Box::new(Mapping { source, parameter, body, ty, facts })))
        })
    }
}
