//! Builds the twin of a function: the form that kernels call.
//!
//! The twin returns its value beside a zero-sized marker. The marker's type holds two closures that capture the
//! body's slots: one prints the CUDA source, the other says what the function reads and writes.

use crate::emit_rust::slot_name;
use crate::ir::{Fact, c_name};
use crate::{access, emit_cuda, emit_rust, lower, runtime};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Error, FnArg, GenericParam, Generics, Ident, Pat, Result, Signature, Token, Type, parse_quote};

pub struct Parameter {
    pub name: Ident,
    pub ty: Type,
}

/// Looks through the invisible groups that `macro_rules!` puts around a type.
pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(inner) => ungrouped(&inner.elem),
        other => other,
    }
}

impl Parameter {
    pub fn reference(&self) -> Option<&syn::TypeReference> {
        if let Type::Reference(reference) = ungrouped(&self.ty) { Some(reference) } else { None }
    }

    pub fn pointee(&self) -> &Type {
        self.reference().map_or(&self.ty, |reference| &reference.elem)
    }

    pub fn is_mutable(&self) -> bool {
        self.reference().is_some_and(|reference| reference.mutability.is_some())
    }
}

/// A function with a plain name for each parameter; patterns have moved into `prologue`.
pub struct Declaration {
    pub signature: Signature,
    pub parameters: Vec<Parameter>,
    prologue: Vec<syn::Stmt>,
}

/// The type and const parameters, as arguments.
pub fn generic_names(generics: &Generics) -> Vec<&Ident> {
    let names = generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some(&parameter.ident),
        GenericParam::Const(parameter) => Some(&parameter.ident),
        GenericParam::Lifetime(_) => None,
    });
    names.collect()
}

impl Declaration {
    pub fn new(signature: &Signature) -> Result<Self> {
        if let Some(keyword) = signature.asyncness {
            return Err(Error::new_spanned(keyword, "kernels and helpers cannot be `async`"));
        }
        if let Some(lifetime) = signature.generics.lifetimes().next() {
            return Err(Error::new_spanned(lifetime, "kernels and helpers cannot name lifetimes: leave them out"));
        }
        let mut declaration = Self { signature: signature.clone(), parameters: Vec::new(), prologue: Vec::new() };
        for (position, input) in declaration.signature.inputs.iter_mut().enumerate() {
            let parameter = match input {
                FnArg::Receiver(receiver) => Parameter { name: receiver.self_token.into(), ty: (*receiver.ty).clone() },
                FnArg::Typed(typed) => {
                    let name = match &*typed.pat {
                        Pat::Ident(plain) if plain.by_ref.is_none() && plain.subpat.is_none() => plain.ident.clone(),
                        pattern => {
                            let name = format_ident!("_argument{}", position, span = Span::mixed_site());
                            declaration.prologue.push(parse_quote!(let #pattern = #name;));
                            *typed.pat = parse_quote!(#name);
                            name
                        }
                    };
                    Parameter { name, ty: (*typed.ty).clone() }
                }
            };
            if matches!(ungrouped(parameter.pointee()), Type::ImplTrait(_) | Type::TraitObject(_) | Type::Slice(_)) {
                let message = "kernels and helpers take values, references and `&View`s of named types";
                return Err(Error::new_spanned(&parameter.ty, message));
            }
            declaration.parameters.push(parameter);
        }
        Ok(declaration)
    }

    pub fn output(&self) -> Type {
        match &self.signature.output {
            syn::ReturnType::Default => parse_quote!(()),
            syn::ReturnType::Type(_, ty) => (**ty).clone(),
        }
    }

    /// The function under its own name, which passes its arguments on to the twin at `path`.
    pub fn forwarder(&self, path: TokenStream) -> TokenStream {
        let mut signature = self.signature.clone();
        for input in &mut signature.inputs {
            match input {
                FnArg::Receiver(receiver) if receiver.reference.is_none() => receiver.mutability = None,
                FnArg::Typed(syn::PatType { pat, .. }) => {
                    if let Pat::Ident(plain) = &mut **pat {
                        plain.mutability = None;
                    }
                }
                FnArg::Receiver(_) => {}
            }
        }
        let (generics, keyword) = (generic_names(&signature.generics), signature.unsafety);
        let names = self.parameters.iter().map(|parameter| &parameter.name);
        quote!(#signature { #keyword { #path::<#(#generics),*>(#(#names),*).value } })
    }

    /// `outer` names the generic parameters of the enclosing trait or impl.
    pub fn twin_signature(&self, name: Ident, outer: &[&Ident]) -> Signature {
        let (runtime, output, own) = (runtime(), self.output(), generic_names(&self.signature.generics));
        let output = parse_quote!(-> #runtime::Call<#output, impl #runtime::Reflect + use<#(#outer,)* #(#own,)*>>);
        Signature { ident: name, output, constness: None, ..self.signature.clone() }
    }

    /// The twin's body. `attributes` loses `#[unsafe_cuda]`, which gives the C++ by hand and leaves the Rust as it is.
    pub fn twin_body(&self, attributes: &mut Vec<Attribute>, body: &syn::Block, is_free: bool) -> Result<TokenStream> {
        let (runtime, output) = (runtime(), self.output());
        let mut body = body.clone();
        body.stmts.splice(0..0, self.prologue.iter().cloned());
        let by_hand = attributes.iter().position(|attribute| attribute.path().is_ident("unsafe_cuda"));
        let Translation { setup, rust, cuda, names, facts, accesses } = match by_hand {
            Some(position) => self.given(&attributes.remove(position), &body)?,
            None => self.translated(&body, is_free)?,
        };
        let [emitter, value, position, of, define, access] =
            ["emitter", "value", "position", "of", "define", "access"].map(|name| Ident::new(name, Span::mixed_site()));
        let types = self.parameters.iter().map(|parameter| &parameter.ty);
        let (name, is_method) =
            (c_name(&self.signature.ident.unraw().to_string()), self.signature.receiver().is_some());
        let accesses = self.parameters.iter().zip(accesses).enumerate().map(|(position, (parameter, steps))| {
            let (pointee, mutable) = (parameter.pointee(), parameter.is_mutable());
            quote!(#position => #runtime::Access::NONE #steps .of_parameter::<#pointee>(#of, #mutable),)
        });
        Ok(quote!({
            use #runtime::methods::*;
            #setup
            let #value: #output = #runtime::kernels_can_call_only_functions_and_impls_marked_helper!(#rust);
            let #define = move |#emitter: &mut #runtime::Emitter, #of: ::core::any::TypeId| #emitter.function(#of, &#runtime::Definition {
                name: #name,
                is_method: #is_method,
                output: #runtime::namer::<#output>(),
                parameters: &[#((#runtime::namer::<#types>(), #names)),*],
                body: #cuda,
                facts: &[#(#facts),*],
            });
            let #access = ::core::convert::identity(
                #[inline(always)]
                move |#position: usize, #of: ::core::any::TypeId| match #position {
                    #(#accesses)*
                    _ => #runtime::Access::NONE,
                },
            );
            #[allow(unused_unsafe)]
            unsafe { #runtime::Call::new(#value, #define, #access) }
        }))
    }

    fn translated(&self, body: &syn::Block, is_free: bool) -> Result<Translation> {
        let names = self.parameters.iter().map(|parameter| parameter.name.clone()).collect();
        let function = lower::function(is_free.then(|| self.signature.ident.clone()), names, body)?;
        let (runtime, items) = (runtime(), &function.items);
        let slots = (0..function.facts.len()).map(slot_name);
        let facts = function.facts.iter().zip(slots.clone()).map(|(fact, slot)| match fact {
            Fact::Type => quote!(#runtime::Fact::type_in(#slot)),
            Fact::Constant(value) => quote!(#runtime::Fact::constant(#slot, &const { #value })),
            Fact::Callee => quote!(#runtime::Fact::Name(#runtime::callee(#slot))),
        });
        let parameters = self.parameters.iter().enumerate();
        Ok(Translation {
            facts: facts.collect(),
            setup: quote!(#(#items)* #(let #slots = #runtime::Slot::new();)*),
            rust: emit_rust::body(&function),
            cuda: emit_cuda::body(&function),
            names: (0..self.parameters.len()).map(|local| emit_cuda::local_name(&function, local)).collect(),
            accesses: parameters
                .map(|(local, parameter)| access::steps(&function, local, parameter.pointee()))
                .collect(),
        })
    }

    /// `#[unsafe_cuda("C++", values...)]`: `$0` in the text is the result's type, and `$1` the first value.
    fn given(&self, attribute: &Attribute, body: &syn::Block) -> Result<Translation> {
        let mut arguments =
            attribute.parse_args_with(Punctuated::<syn::Expr, Token![,]>::parse_terminated)?.into_iter();
        let text: syn::LitStr = match arguments.next() {
            Some(text) => syn::parse2(quote!(#text))?,
            None => return Err(Error::new(attribute.span(), "give the C++ body as a string")),
        };
        let (runtime, output) = (runtime(), self.output());
        // Nothing checks the C++. With the attribute's own span, the block is one that `forbid(unsafe_code)` sees.
        let span = attribute.path().span();
        let setup = match self.signature.unsafety {
            Some(_) => quote_spanned!(span=> #[allow(unused_unsafe)] let () = unsafe {};),
            None => quote_spanned!(span=> use ::corpuscle::only_an_unsafe_fn_may_have_unsafe_cuda as _;),
        };
        let values = arguments.map(|value| quote!(#runtime::Fact::Value(&#value)));
        Ok(Translation {
            setup,
            rust: quote!(#body),
            cuda: text.value() + "\nreturn {};",
            names: self.parameters.iter().map(|parameter| parameter.name.to_string()).collect(),
            facts: [quote!(#runtime::Fact::Name(#runtime::namer::<#output>()))].into_iter().chain(values).collect(),
            accesses: self.parameters.iter().map(|_| quote!(.write(!0))).collect(),
        })
    }
}

struct Translation {
    setup: TokenStream,
    rust: TokenStream,
    cuda: String,
    names: Vec<String>,
    facts: Vec<TokenStream>,
    accesses: Vec<TokenStream>,
}

/// The attributes of every twin. Its body is generated, so lints on style do not apply.
pub fn twin_attributes() -> TokenStream {
    quote! {
        #[doc(hidden)]
        #[inline(always)]
        #[allow(unused_parens, unused_braces, unused_labels, unused_imports, unreachable_code, dead_code)]
        #[allow(unsafe_op_in_unsafe_fn, clippy::all, clippy::pedantic, clippy::undocumented_unsafe_blocks)]
    }
}
