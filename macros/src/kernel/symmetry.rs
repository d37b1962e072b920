//! What the user says becomes of a pair kernel's result when the two particles swap.

use crate::names::runtime;
use crate::parse::{refuse, without_groups};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Ident, Member, PathArguments, Result, Token, Type, parenthesized, token};

/// A word in `#[kernel(..)]`, perhaps with members of the result after it.
pub struct KernelOption {
    pub name: Ident,
    members: Vec<Member>,
}

impl Parse for KernelOption {
    fn parse(input: ParseStream) -> Result<Self> {
        let name = input.parse()?;
        if !input.peek(token::Paren) {
            return Ok(Self { name, members: Vec::new() });
        }
        let list;
        parenthesized!(list in input);
        Ok(Self { name, members: list.parse_terminated(Member::parse, Token![,])?.into_iter().collect() })
    }
}

impl KernelOption {
    pub fn shape(&self) -> String {
        format!("{}{}", self.name, if self.members.is_empty() { "" } else { "(..)" })
    }
}

pub enum Symmetry {
    Unknown,
    Symmetric,
    Antisymmetric,
    /// The members that change their sign, and those that stay.
    ByMember {
        odd: Vec<Member>,
        even: Vec<Member>,
    },
}

impl Symmetry {
    pub fn by_member(antisymmetric: &KernelOption, symmetric: &KernelOption) -> Self {
        Self::ByMember { odd: antisymmetric.members.clone(), even: symmetric.members.clone() }
    }

    /// The items that tell a launch whether and how it can get the neighbour's result from the particle's.
    pub fn items(&self, output_type: &Type) -> Result<TokenStream> {
        let runtime = runtime();
        let has_symmetry = !matches!(self, Self::Unknown);
        let swapped = match self {
            Self::Unknown | Self::Symmetric => quote!(output),
            Self::Antisymmetric => quote!(#runtime::negate(output)),
            Self::ByMember { odd, even } => swap_members(odd, even, output_type)?,
        };
        Ok(quote! {
            const HAS_SYMMETRY: bool = #has_symmetry;
            fn swapped(output: #output_type) -> #output_type { #swapped }
        })
    }
}

/// The result is built anew from its members, so one that is left out or named twice does not compile.
fn swap_members(odd: &[Member], even: &[Member], output_type: &Type) -> Result<TokenStream> {
    let runtime = runtime();
    let swapped = |member: &Member| {
        if odd.contains(member) { quote!(#runtime::negate(output.#member)) } else { quote!(output.#member) }
    };
    let members: Vec<_> = odd.iter().chain(even).collect();
    let has_names = members.iter().all(|member| matches!(member, Member::Named(_)));
    match without_groups(output_type) {
        Type::Path(ty) if has_names => {
            let mut name = ty.path.clone();
            name.segments.iter_mut().for_each(|segment| segment.arguments = PathArguments::None);
            let values = members.iter().map(|member| swapped(member));
            Ok(quote!(#name { #(#members: #values),* }))
        }
        ty => {
            let count = if let Type::Tuple(tuple) = ty { tuple.elems.len() } else { members.len() };
            let in_order: Vec<_> = (0..count).map(Member::from).collect();
            if members.len() != count || in_order.iter().any(|member| !members.contains(&member)) {
                let named: TokenStream = members.iter().map(ToTokens::to_token_stream).collect();
                return refuse(
                    named,
                    "name each member of the result once: by its name in a struct, or from 0 in a tuple",
                );
            }
            let values = in_order.iter().map(swapped);
            Ok(quote!((#(#values,)*)))
        }
    }
}
