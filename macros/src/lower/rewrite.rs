//! The constructs that can be written with simpler ones, and are.

use super::state::Lowering;
use super::syntax::{hidden_at, without_parentheses};
use crate::names::runtime;
use crate::parse::without_groups;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{BinOp, Expr as Syntax, ExprIf, ExprLet, ExprMethodCall, ExprTry, ExprWhile, Lit, Pat, Result, Stmt, Type};

impl Lowering {
    /// The simpler form of an expression, if it has one.
    pub(super) fn rewrite(&mut self, expression: &Syntax) -> Result<Option<Syntax>> {
        let simpler = match expression {
            Syntax::If(branch) => if_let(branch),
            Syntax::While(conditional) => while_let(conditional),
            Syntax::Try(attempt) => Some(question_mark(attempt)),
            Syntax::ForLoop(counted) => self.loop_over_chain(counted)?,
            Syntax::MethodCall(call) => self.end_of_chain(call)?.or_else(|| expect(call)),
            Syntax::Assign(assignment) => self.index_first(&assignment.left, &assignment.eq_token, &assignment.right),
            Syntax::Binary(update) if is_update(update.op) => self.index_first(&update.left, &update.op, &update.right),
            _ => None,
        };
        simpler.map(syn::parse2).transpose()
    }

    /// Computes the index of `a[a.len() - 1] = value` beforehand. A checked index is a call, which borrows `a` first.
    fn index_first(&mut self, place: &Syntax, operator: &impl ToTokens, value: &Syntax) -> Option<TokenStream> {
        let Syntax::Index(syn::ExprIndex { expr: base, index, .. }) = without_parentheses(place) else { return None };
        let asks_for_length = index.to_token_stream().to_string().replace(' ', "").contains(".len()");
        if !asks_for_length || !is_path_of_fields(base) {
            return None;
        }
        let span = hidden_at(place);
        let new_value = self.new_local(span);
        let position = self.new_local(span);
        Some(quote_spanned!(span=> {
            let #new_value = #value;
            let #position = #index;
            #base[#position] #operator #new_value;
        }))
    }
}

fn is_update(operator: BinOp) -> bool {
    let symbol = operator.to_token_stream().to_string();
    symbol.ends_with('=') && !matches!(symbol.as_str(), "==" | "!=" | "<=" | ">=")
}

fn is_path_of_fields(place: &Syntax) -> bool {
    match without_parentheses(place) {
        Syntax::Field(field) => is_path_of_fields(&field.base),
        other => matches!(other, Syntax::Path(_)),
    }
}

/// A condition of the form `let pattern = value && test && ..`, with any number of tests.
struct LetCondition<'a> {
    binding: &'a ExprLet,
    tests: Vec<&'a Syntax>,
}

impl<'a> LetCondition<'a> {
    fn parse(condition: &'a Syntax) -> Option<Self> {
        match without_parentheses(condition) {
            Syntax::Let(binding) => Some(Self { binding, tests: Vec::new() }),
            Syntax::Binary(both) if matches!(both.op, BinOp::And(_)) => {
                let mut condition = Self::parse(&both.left)?;
                condition.tests.push(&both.right);
                Some(condition)
            }
            _ => None,
        }
    }

    fn into_match(self, then: &syn::Block, otherwise: TokenStream) -> TokenStream {
        let Self { binding: ExprLet { let_token, pat, expr, .. }, tests } = self;
        let guard = (!tests.is_empty()).then(|| quote!(if #((#tests))&&*));
        quote_spanned!(hidden_at(let_token)=> match (#expr) { #pat #guard => #then, _ => #otherwise })
    }
}

fn if_let(branch: &ExprIf) -> Option<TokenStream> {
    let condition = LetCondition::parse(&branch.cond)?;
    let otherwise = branch.else_branch.as_ref().map_or(quote!({}), |(_else, otherwise)| quote!(#otherwise));
    Some(condition.into_match(&branch.then_branch, otherwise))
}

fn while_let(ExprWhile { attrs, label, while_token, cond, body }: &ExprWhile) -> Option<TokenStream> {
    let round = LetCondition::parse(cond)?.into_match(body, quote!(break));
    Some(quote_spanned!(hidden_at(while_token)=> #(#attrs)* #label loop { #round }))
}

fn question_mark(ExprTry { expr, question_token, .. }: &ExprTry) -> TokenStream {
    quote_spanned! {hidden_at(question_token)=>
        match (#expr) {
            ::core::option::Option::Some(value) => value,
            _ => return ::core::option::Option::None,
        }
    }
}

/// Makes a constant of the text that `expect` is given.
fn expect(call: &ExprMethodCall) -> Option<TokenStream> {
    let ExprMethodCall { receiver, method, args, .. } = call;
    let Syntax::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) = without_parentheses(args.first()?) else { return None };
    let format = text.value().replace('{', "{{").replace('}', "}}");
    let runtime = runtime();
    (method == "expect" && args.len() == 1).then(|| quote!((#receiver).#method(const { #runtime::Text(#format) })))
}

/// Follows `let s: &[T] = value;` with `let s = { s };`. Rust may make the slice from an array, and C++ learns of that
/// only from the type of a block.
pub fn with_typed_slice(statement: &Stmt) -> Option<[Stmt; 2]> {
    let Stmt::Local(local @ syn::Local { pat: Pat::Type(typed), init: Some(_), .. }) = statement else { return None };
    let (Pat::Ident(binding), Type::Reference(reference)) = (&*typed.pat, without_groups(&typed.ty)) else {
        return None;
    };
    let Type::Slice(_) = without_groups(&reference.elem) else { return None };
    let name = &binding.ident;
    let immutable = Pat::Type(syn::PatType { pat: syn::parse_quote!(#name), ..typed.clone() });
    Some([Stmt::Local(syn::Local { pat: immutable, ..local.clone() }), syn::parse_quote!(let #binding = { #name };)])
}
