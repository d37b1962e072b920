//! The impls for a struct or a tuple.

use crate::ir::{c_member, member_key, member_name};
use crate::runtime;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Error, Field, Generics, Member, Result, Type, parse_quote};

pub struct Record {
    name: String,
    pub ty: TokenStream,
    pub is_tuple: bool,
    /// The library marks `VecN` with `#[indexable]`.
    is_indexable: bool,
    generics: Generics,
    pub fields: Vec<Field>,
    members: Vec<Member>,
    types: Vec<Type>,
}

impl Record {
    pub fn declared(input: &DeriveInput) -> Result<Self> {
        let syn::Data::Struct(declared) = &input.data else {
            return Err(Error::new_spanned(&input.ident, "an aggregate is a struct, or an enum without fields"));
        };
        if let Some(lifetime) = input.generics.lifetimes().next() {
            return Err(Error::new_spanned(lifetime, "an aggregate owns its data, so it has no lifetimes"));
        }
        let (name, (_, arguments, _)) = (&input.ident, input.generics.split_for_impl());
        Ok(Self {
            name: crate::ir::c_name(&syn::ext::IdentExt::unraw(name).to_string()),
            ty: quote!(#name #arguments),
            is_tuple: false,
            is_indexable: input.attrs.iter().any(|attribute| attribute.path().is_ident("indexable")),
            generics: input.generics.clone(),
            fields: declared.fields.iter().cloned().collect(),
            members: declared.fields.members().collect(),
            types: declared.fields.iter().map(|field| field.ty.clone()).collect(),
        })
    }

    /// `impl ... for Type where ...`, which asks `bound` of the fields if they depend on a parameter.
    fn header(&self, implemented: TokenStream, bound: TokenStream) -> TokenStream {
        let mut generics = self.generics.clone();
        if generics.type_params().next().is_some() {
            let predicates = self.types.iter().map(|ty| -> syn::WherePredicate { parse_quote!(#ty: #bound) });
            generics.make_where_clause().predicates.extend(predicates);
        }
        let (ty, (generics, _, bounds)) = (&self.ty, generics.split_for_impl());
        quote!(impl #generics #implemented for #ty #bounds)
    }

    fn construct(&self, values: impl Iterator<Item = TokenStream>) -> TokenStream {
        let members = &self.members;
        if self.is_tuple { quote!((#(#values,)*)) } else { quote!(Self { #(#members: #values,)* }) }
    }

    /// The impl that makes the type usable in kernels, if each field that depends on a parameter has the `bound`.
    pub fn data(&self, bound: TokenStream) -> TokenStream {
        let Self { name, members, types, is_indexable, .. } = self;
        let runtime = runtime();
        let data = quote!(#runtime::Data);
        let (operand, header) =
            (self.header(quote!(#runtime::Operand), bound.clone()), self.header(data.clone(), bound));
        let (c_members, keys) = (members.iter().map(c_member), members.iter().map(member_key).collect::<Vec<_>>());
        let refusals =
            members.iter().map(|member| format!("a kernel cannot use `{}`, which is host-only", member_name(member)));
        let bits = (0..members.len()).map(|position| 1u64 << position.min(63));
        let is_empty = members.is_empty();
        quote! {
            #[automatically_derived]
            #operand { type Erased = Self; }

            #[automatically_derived]
            #[allow(unused_variables, clippy::undocumented_unsafe_blocks)]
            unsafe #header {
                const ALIGN: usize = #runtime::largest(&[1, #(<#types as #data>::ALIGN),*]);

                fn cuda_type(emitter: &mut #runtime::Emitter) -> ::std::string::String {
                    #[allow(unused_imports)]
                    use #runtime::WithoutDeref as _;
                    let has_deref = #runtime::DerefProbe::<Self>::HAS_DEREF;
                    let traits = #runtime::Traits { is_indexable: #is_indexable, has_deref };
                    emitter.derived_record::<Self>(#name, &[#((#c_members, <#types as #data>::cuda_type)),*], traits)
                }

                fn cuda_value(&self, emitter: &mut #runtime::Emitter) -> ::std::string::String {
                    let fields = [#(#data::cuda_value(&self.#members, emitter)),*];
                    emitter.braced::<Self>(&fields)
                }

                #[inline]
                fn pack(&self, packer: &mut #runtime::Packer<'_>) {
                    packer.record::<Self>(#is_empty, |packer| { #(#data::pack(&self.#members, packer);)* });
                }

                #[inline(always)]
                #[allow(unused_unsafe)]
                unsafe fn enter_kernel(&mut self) { unsafe { #(#data::enter_kernel(&mut self.#members);)* } }

                #[inline(always)]
                fn check_views_are_lent(&self) { #(#data::check_views_are_lent(&self.#members);)* }

                #[inline(always)]
                fn field_mask<const KEY: u64>() -> u64 {
                    const { #(assert!(KEY != #keys || !<#types as #data>::IS_HOST_ONLY, #refusals);)* }
                    let mask = 0 #(| if KEY == #keys { #bits } else { 0 })*;
                    if mask == 0 { !0 } else { mask }
                }
            }
        }
    }

    pub fn aggregate(&self) -> TokenStream {
        let Self { members, types, .. } = self;
        let (runtime, count) = (runtime(), members.len());
        let aggregate = quote!(::corpuscle::Aggregate);
        let header = self.header(aggregate.clone(), aggregate.clone());
        let (names, positions) = (members.iter().map(member_name), (0..count).collect::<Vec<_>>());
        let zero = self.construct(types.iter().map(|ty| quote!(<#ty as #aggregate>::zero())));
        let load = self.construct(types.iter().zip(&positions).map(|(ty, position)| {
            quote!(if mask >> #position & 1 != 0 { unsafe { columns[#position].load::<#ty>(index) } } else { <#ty as #aggregate>::zero() })
        }));
        let read_host =
            self.construct(positions.iter().map(|position| quote!(unsafe { columns[#position].read_host(index) })));
        let duplicate = self.construct(members.iter().map(|member| quote!(#aggregate::duplicate(&self.#member))));
        let whole = (!self.is_tuple).then(|| self.header(quote!(#runtime::Whole), aggregate.clone())).into_iter();
        let properties = types.iter().zip(&positions).map(|(ty, position)| {
            let has = self.header(quote!(::corpuscle::support::HasProperty<#position>), aggregate.clone());
            quote!(#[automatically_derived] #[allow(clippy::undocumented_unsafe_blocks)] unsafe #has { type Value = #ty; })
        });
        quote! {
            #[automatically_derived]
            #[allow(unused_variables, unused_mut, unused_unsafe, clippy::unused_unit, clippy::undocumented_unsafe_blocks)]
            unsafe #header {
                const BYTES: usize = 0 #(+ <#types as #aggregate>::BYTES)*;
                const PROPERTIES: &'static [#runtime::PropertyInfo] = &[#(#runtime::PropertyInfo::of::<#types>(#names)),*];
                const IS_FLAT: bool = true #(&& <#types as #aggregate>::IS_FLAT)*;
                type Columns = [#runtime::Planes; #count];

                #[inline(always)]
                fn zero() -> Self { #zero }

                #[inline(always)]
                fn split(mut planes: #runtime::Planes) -> Self::Columns { [#(planes.take::<#types>()),*] }

                #[inline(always)]
                unsafe fn load(columns: &Self::Columns, index: usize, mask: u64) -> Self { #load }

                #[inline(always)]
                unsafe fn store(&self, columns: &Self::Columns, index: usize, mask: u64) {
                    #(if mask >> #positions & 1 != 0 { unsafe { columns[#positions].store(index, &self.#members) } })*
                }

                #[inline(always)]
                unsafe fn read_host(columns: &Self::Columns, index: usize) -> Self { #read_host }

                #[inline(always)]
                unsafe fn write_host(&self, columns: &Self::Columns, index: usize) {
                    #(unsafe { columns[#positions].write_host(index, &self.#members) };)*
                }

                #[inline]
                fn duplicate(&self) -> Self { #duplicate }

                fn export(&self, sink: &mut impl #runtime::Sink) { #(#aggregate::export(&self.#members, sink);)* }

                fn import(&mut self, source: &mut impl #runtime::Source) { #(#aggregate::import(&mut self.#members, source);)* }
            }

            #(#[automatically_derived] #whole {})*
            #(#properties)*
        }
    }

    pub fn handles(&self) -> TokenStream {
        let handles = self.fields.iter().enumerate().filter_map(|(position, field)| {
            let name = syn::ext::IdentExt::unraw(field.ident.as_ref()?);
            let (vis, handle) = (&field.vis, format_ident!("{}", name.to_string().to_uppercase(), span = name.span()));
            let doc = format!("Names the property `{name}`.");
            Some(quote!(#[doc = #doc] #vis const #handle: ::corpuscle::Property<Self, #position> = ::corpuscle::Property::new();))
        });
        let (ty, (generics, _, bounds)) = (&self.ty, self.generics.split_for_impl());
        quote!(#[allow(dead_code)] impl #generics #ty #bounds { #(#handles)* })
    }

    pub fn position(&self) -> Result<TokenStream> {
        let mut marked = self.fields.iter().enumerate().filter_map(|(position, field)| {
            field.attrs.iter().find(|attribute| attribute.path().is_ident("position")).map(|mark| (position, mark))
        });
        let Some((position, _)) = marked.next() else { return Ok(TokenStream::new()) };
        if let Some((_, second)) = marked.next() {
            return Err(Error::new_spanned(second, "a particle has one `#[position]`"));
        }
        let (header, ty) =
            (self.header(quote!(::corpuscle::Particle), quote!(::corpuscle::Aggregate)), &self.types[position]);
        let member = &self.members[position];
        Ok(quote!(#[automatically_derived] #[allow(clippy::undocumented_unsafe_blocks)] unsafe #header {
            type Position = #ty;
            const POSITION: usize = #position;
            #[inline(always)]
            fn get_position(&self) -> #ty { ::corpuscle::Aggregate::duplicate(&self.#member) }
            #[inline(always)]
            fn set_position(&mut self, position: #ty) { self.#member = position; }
        }))
    }
}
