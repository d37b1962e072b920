//! The tokens that are generated around one of the user's expressions.

use crate::names::{relocate, runtime};
use crate::tree::{Expr, Operator, Slot};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};

/// Where an expression stands in the user's source.
#[derive(Clone, Copy)]
pub struct Site {
    /// Errors in tokens with this span point at the expression, but their locals are hidden from the user's.
    pub span: Span,
}

impl Site {
    pub fn of(expression: &Expr) -> Self {
        Self { span: Span::mixed_site().located_at(expression.span) }
    }

    /// The path of one of the library's items.
    pub fn library(self, item: &str) -> TokenStream {
        let runtime = relocate(runtime(), self.span);
        let item = Ident::new(item, self.span);
        quote_spanned!(self.span=> #runtime::#item)
    }

    /// Gives the slot the type of a value, which must not be a reference.
    pub fn tie_value(self, slot: Slot, value: TokenStream) -> TokenStream {
        self.tie("value", slot, value)
    }

    /// Gives the slot the type of a value or of a reference.
    pub fn tie_operand(self, slot: Slot, value: TokenStream) -> TokenStream {
        self.tie("operand", slot, value)
    }

    /// Gives the slot the marker that a twin returns, and leaves the value beside it.
    pub fn tie_call(self, slot: Slot, call: TokenStream) -> TokenStream {
        self.tie("call", slot, call)
    }

    /// Passes the slot and the expression to one of the library's functions, whose signature ties them.
    pub fn tie(self, function: &str, slot: Slot, expression: TokenStream) -> TokenStream {
        let function = self.library(function);
        let slot = slot_variable(slot, self.span);
        quote_spanned!(self.span=> #function(#slot, #expression))
    }

    /// Applies an operator to the variable `left`.
    pub fn unary_operation(self, operator: Operator, callee: Slot) -> TokenStream {
        let symbol = self.symbol(operator);
        let unary = self.library("Unary");
        let marker = self.marker(operator);
        let native = quote_spanned!(self.span=> #symbol left);
        let twin = quote_spanned!(self.span=> #unary::<#marker>::apply(left));
        self.operation(native, twin, callee)
    }

    /// Applies an operator to the variables `left` and `right`.
    pub fn binary_operation(self, operator: Operator, callee: Slot) -> TokenStream {
        let symbol = self.symbol(operator);
        let binary = self.library("Binary");
        let marker = self.marker(operator);
        let native = quote_spanned!(self.span=> left #symbol right);
        let twin = quote_spanned!(self.span=> #binary::<#marker, _>::apply(left, right));
        self.operation(native, twin, callee)
    }

    /// Only the twin runs. But rustc has rules of its own for literals beside an operator, and the branch that is never
    /// taken brings them to bear.
    fn operation(self, native: TokenStream, twin: TokenStream, callee: Slot) -> TokenStream {
        let twin = self.tie_call(callee, twin);
        quote_spanned!(self.span=> if false { #native } else { #twin })
    }

    fn symbol(self, operator: Operator) -> TokenStream {
        relocate(operator.symbol.parse().expect("an operator's symbol is a token"), self.span)
    }

    /// The type that stands for an operator in the library's traits `Unary` and `Binary`.
    fn marker(self, operator: Operator) -> TokenStream {
        let module = self.library("op");
        let name = Ident::new(operator.name, self.span);
        quote_spanned!(self.span=> #module::#name)
    }
}

/// Passes a value through one of the library's functions, which checks it and returns it.
pub fn checked_by(function: &str, value: &Expr) -> TokenStream {
    let site = Site::of(value);
    let function = site.library(function);
    quote_spanned!(site.span=> #function(#value))
}

fn slot_variable(slot: Slot, span: Span) -> Ident {
    Ident::new(&format!("slot{}", slot.0), span)
}

impl ToTokens for Slot {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        slot_variable(*self, Span::mixed_site()).to_tokens(tokens);
    }
}
