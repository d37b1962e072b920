//! Makes the parts of a twin, by running the stages on a body or from C++ that is given by hand.

use super::Scope;
use crate::names::runtime;
use crate::parse::Declaration;
use crate::tree::{Fact, Rounds, Slot, Unroll};
use crate::{access, emit_cuda, emit_rust, lower};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Block, Error, Expr, LitStr, Result, Token};

pub struct Translation {
    /// The statements that come before the Rust body, and that the facts can see too.
    pub setup: TokenStream,
    pub rust: TokenStream,
    pub cuda: String,
    /// The name of each parameter in the C++.
    pub cuda_parameters: Vec<String>,
    /// Whether the C++ is given by hand, and so may change any parameter.
    pub is_by_hand: bool,
    /// The expression for what fills each hole in the C++.
    pub facts: Vec<TokenStream>,
    /// The chain of calls on `Access` for each parameter.
    pub accesses: Vec<TokenStream>,
}

impl Translation {
    pub fn automatic(declaration: &Declaration, scope: Scope, body: Block) -> Result<Self> {
        let own_name = (scope != Scope::Associated).then(|| declaration.signature.ident.clone());
        let function = lower::function(own_name, &declaration.parameters, body)?;

        let runtime = runtime();
        let items = &function.items;
        let slots: Vec<_> = (0..function.facts.len()).map(Slot).collect();
        let parameters = function.parameters.iter().zip(&declaration.parameters);
        let accesses =
            parameters.map(|(local, parameter)| access::chain(&function.body, local, parameter.value_type()));
        let cuda = emit_cuda::body(&function, &declaration.parameters, scope == Scope::ElementKernel);
        let mut facts: Vec<_> =
            function.facts.iter().zip(&slots).map(|(fact, slot)| fact_in_slot(fact, *slot)).collect();
        if cuda.uses_origin_of_element {
            facts.push(quote!(#runtime::Fact::KeepsOrigin(0)));
        }
        Ok(Self {
            setup: quote!(#(#items)* #(let #slots = #runtime::Slot::new();)*),
            rust: emit_rust::body(&function),
            cuda: cuda.text,
            cuda_parameters: function.parameters.iter().map(ToString::to_string).collect(),
            is_by_hand: false,
            facts,
            accesses: accesses.collect(),
        })
    }

    /// Follows `#[unsafe_cuda("C++", values...)]`, and leaves the Rust as it is. In the C++, `$0` is the result's type,
    /// and `$1` is the first of the values.
    pub fn by_hand(declaration: &Declaration, attribute: &Attribute, body: &Block) -> Result<Self> {
        let mut arguments = attribute.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated)?.into_iter();
        let Some(cuda) = arguments.next() else {
            return Err(Error::new(attribute.span(), "give the C++ body as a string"));
        };
        let cuda: LitStr = syn::parse2(cuda.into_token_stream())?;

        let runtime = runtime();
        let output = declaration.output();
        let mut facts = vec![quote!(#runtime::Fact::Name(#runtime::namer::<#output>()))];
        facts.extend(arguments.map(|value| quote!(#runtime::Fact::Value(&(#value)))));
        Ok(Self {
            setup: demand_unsafe(declaration, attribute),
            rust: body.to_token_stream(),
            cuda: format!("{}\n{}", cuda.value(), emit_cuda::FINAL_RETURN),
            cuda_parameters: declaration.parameters.iter().map(|parameter| parameter.name.to_string()).collect(),
            is_by_hand: true,
            facts,
            // Neither body is analysed, so each may do anything with its parameters.
            accesses: vec![quote!(.write(!0)); declaration.parameters.len()],
        })
    }
}

fn fact_in_slot(fact: &Fact, slot: Slot) -> TokenStream {
    let runtime = runtime();
    match fact {
        Fact::Type => quote!(#runtime::Fact::type_in(#slot)),
        Fact::Constant(value) => quote!(#runtime::Fact::constant(#slot, &const { #value })),
        Fact::Callee => quote!(#runtime::Fact::Name(#runtime::callee(#slot))),
        Fact::CalleeOfTeam => quote!(#runtime::Fact::Name(#runtime::team::callee_of_team(#slot))),
        Fact::Loop { rounds, unroll } => {
            let unroll = match unroll {
                Unroll::Automatic { uses_counter } => {
                    quote!(#runtime::Unroll::Automatic { uses_counter: #uses_counter })
                }
                Unroll::Fully => quote!(#runtime::Unroll::Fully),
                Unroll::By(copies) => quote_spanned!(copies.span()=> const { #runtime::Unroll::by(#copies) }),
            };
            let option = quote!(::core::option::Option);
            match rounds {
                Rounds::Unknown => quote!(#runtime::Fact::of_loop(#slot, #option::None, #unroll)),
                Rounds::AtMost(most) => quote!(#runtime::Fact::of_loop(#slot, #option::Some(const { #most }), #unroll)),
                Rounds::AtMostEach(bounds) => {
                    quote!(#runtime::Fact::of_loop(#slot, #runtime::fewest_rounds(&[#(#bounds),*]), #unroll))
                }
                Rounds::OfArray => quote!(#runtime::Fact::of_loop_over(#slot, #unroll)),
            }
        }
    }
}

/// Nothing checks C++ that is given by hand, so this is a statement that safe code outside the library cannot compile.
fn demand_unsafe(declaration: &Declaration, attribute: &Attribute) -> TokenStream {
    let span = attribute.path().span();
    if declaration.signature.unsafety.is_some() {
        // `forbid(unsafe_code)` overlooks what a macro generates, but sees a block with the user's own span.
        quote_spanned!(span=> #[allow(unused_unsafe)] let () = unsafe {};)
    } else {
        // The module is private to the library, and its name is the advice that others see.
        quote_spanned!(span=> use ::corpuscle::only_an_unsafe_fn_may_have_unsafe_cuda as _;)
    }
}
