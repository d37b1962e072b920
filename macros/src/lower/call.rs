//! Calls. Each goes to the callee's twin, so rustc refuses a callee that is not a helper.

use super::closure::is_surely_function;
use super::lengths::MEASURE;
use super::state::Lowering;
use super::syntax::{is_capitalised, is_primitive, without_parentheses};
use crate::names::{free_twin, method_twin, runtime};
use crate::parse::refuse;
use crate::tree::Value;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{ExprPath, PathSegment, Result};

impl Lowering {
    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Result<Value> {
        let syn::Expr::Path(function) = without_parentheses(&call.func) else {
            return refuse(&call.func, "a kernel calls `#[helper]` functions by name");
        };
        if self.find_local(&function.path).is_some() {
            return refuse(function, "a kernel cannot call a variable: name a `#[helper]` function");
        }
        let segments = &function.path.segments;
        let name = &segments[segments.len() - 1].ident;
        if is_capitalised(name) {
            return self.numbered_record(Some(function.path.clone()), &call.args);
        }
        if name == "from_fn" && call.args.len() == 1 && (is_in_std(&function.path) || is_surely_function(&call.args[0]))
        {
            return self.array_from_fn(&function.path, &call.args[0]);
        }
        if segments.len() == 1 && self.is_own_name(name) {
            return refuse(name, "a kernel cannot recurse: write a loop");
        }
        let twin = twin_of_swap(&function.path).unwrap_or_else(|| path_of_twin(function).into_token_stream());
        let arguments = self.operands(&call.args)?;
        Ok(Value::Call { twin, arguments, callee: self.callee_slot() })
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> Result<Value> {
        if let Some(phase) = self.phase(call)? {
            return Ok(phase);
        }
        if call.method == MEASURE {
            let nothing = self.numbered_record(None, [])?;
            return Ok(self.measured(call, nothing));
        }
        if call.method == "map" && call.args.len() == 1 && is_surely_function(&call.args[0]) {
            return self.map(&call.receiver, &call.args[0]);
        }
        let name = method_twin(&call.method);
        let generic_arguments = &call.turbofish;
        let twin = quote!(#name #generic_arguments);
        let receiver = self.boxed_operand(&call.receiver)?;
        let arguments = self.operands(&call.args)?;
        let lowered = Value::MethodCall { receiver, twin, arguments, callee: self.callee_slot() };
        Ok(self.measured(call, lowered))
    }
}

fn is_in_std(path: &syn::Path) -> bool {
    path.segments[0].ident == "std" || path.segments[0].ident == "core"
}

/// The library's twin of `std::mem::swap`, if the path is that or `mem::swap`. rustc checks that it is really std's.
fn twin_of_swap(path: &syn::Path) -> Option<TokenStream> {
    let names: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    if !matches!(names.join("::").as_str(), "std::mem::swap" | "core::mem::swap" | "mem::swap") {
        return None;
    }
    let mut function = path.clone();
    let generic_arguments = std::mem::take(&mut function.segments.last_mut()?.arguments);
    let runtime = runtime();
    Some(quote!(({
        #runtime::same_function(#function::<()>, ::core::mem::swap::<()>);
        #runtime::swap::as_helper #generic_arguments
    })))
}

/// Turns `Type::speed` into `Type::speed_as_helper`, and `module::speed::<T>` into `module::speed::as_helper::<T>`.
fn path_of_twin(function: &ExprPath) -> ExprPath {
    let mut twin = function.clone();
    let last = twin.path.segments.last_mut().expect("a path has a segment");
    if belongs_to_type(function) {
        last.ident = method_twin(&last.ident);
    } else {
        let segment = PathSegment { ident: free_twin(&last.ident), arguments: std::mem::take(&mut last.arguments) };
        twin.path.segments.push(segment);
    }
    twin
}

/// Whether the path names a function of a type or a trait, and not one of a module.
fn belongs_to_type(function: &ExprPath) -> bool {
    let is_type = |owner: &PathSegment| is_capitalised(&owner.ident) || is_primitive(&owner.ident);
    let owner = function.path.segments.iter().nth_back(1);
    function.qself.is_some() || owner.is_some_and(is_type)
}
