//! The impls that make a struct or a tuple usable in kernels: its C++ type, its constants and its bytes as an argument.

use super::record::{MOST_PROPERTIES, Record, RecordKind};
use crate::names::{cuda_member, member_key, member_name, runtime};
use proc_macro2::TokenStream;
use quote::quote;

/// What the fields of a generic record must be.
pub enum FieldBound {
    /// Anything that a kernel can hold, views included.
    Data,
    /// No views. This is for a user's struct, whose `Drop` or `Deref` could carry a view out of its kernel.
    Aggregate,
}

pub fn impls(record: &Record, field_bound: FieldBound) -> TokenStream {
    let Record { cuda_name, members, is_indexable, .. } = record;
    let runtime = runtime();
    let data = quote!(#runtime::Data);
    let field_bound = match field_bound {
        FieldBound::Data => data.clone(),
        FieldBound::Aggregate => quote!(::corpuscle::Aggregate),
    };
    let operand_impl = operand_impl(record, &field_bound);
    let impl_data = record.impl_header(&data, &field_bound);
    let types = record.field_types();
    let cuda_members = members.iter().map(cuda_member);
    let cuda_fields = quote!(&[#((#cuda_members, <#types as #data>::cuda_type)),*]);
    let is_empty = members.is_empty();
    let field_mask = field_mask(record);
    quote! {
        #[automatically_derived]
        #operand_impl

        #[automatically_derived]
        #[allow(unused_variables, clippy::undocumented_unsafe_blocks)]
        unsafe #impl_data {
            const ALIGN: usize = #runtime::largest(&[1, #(<#types as #data>::ALIGN),*]);
            const SIZE: usize = #runtime::size_of_record(&[#((<#types as #data>::ALIGN, <#types as #data>::SIZE)),*]);
            const HAS_REFERENCE: bool = false #(|| <#types as #data>::HAS_REFERENCE)*;
            const HAS_VIEW: bool = false #(|| <#types as #data>::HAS_VIEW)*;

            fn cuda_type(emitter: &mut #runtime::Emitter) -> ::std::string::String {
                #[allow(unused_imports)]
                use #runtime::WithoutDeref as _;
                let has_deref = #runtime::DerefProbe::<Self>::HAS_DEREF;
                let has_reference = <Self as #data>::HAS_REFERENCE;
                let traits = #runtime::Traits { is_indexable: #is_indexable, has_deref, has_reference };
                emitter.derived_record::<Self>(#cuda_name, #cuda_fields, traits)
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
            unsafe fn enter_kernel(&mut self) {
                unsafe { #(#data::enter_kernel(&mut self.#members);)* }
            }

            #[inline(always)]
            fn check_views_are_lent(&self) {
                #(#data::check_views_are_lent(&self.#members);)*
            }

            #field_mask
        }
    }
}

/// A tuple may also hold references, as the items of `zip` and `enumerate` do.
fn operand_impl(record: &Record, field_bound: &TokenStream) -> TokenStream {
    let runtime = runtime();
    let operand = quote!(#runtime::Operand);
    if record.kind == RecordKind::Tuple {
        let header = record.impl_header(&operand, &operand);
        let types = record.field_types();
        return quote!(#header { type Erased = (#(<#types as #operand>::Erased,)*); });
    }
    let header = record.impl_header(&operand, field_bound);
    quote!(#header { type Erased = Self; })
}

/// The method that gives the bit of a field, which `access` asks for by the key of its name. A name that is no field's
/// is reached through a `Deref`, and gets all bits.
fn field_mask(record: &Record) -> TokenStream {
    let runtime = runtime();
    let types = record.field_types();
    let keys: Vec<_> = record.members.iter().map(member_key).collect();
    let names = record.members.iter().map(member_name);
    let refusals = names.map(|name| format!("a kernel cannot use `{name}`, which is host-only"));
    // A record that is not an aggregate may have more fields. Those share the last bit.
    let bits = (0..keys.len()).map(|position| 1_u64 << position.min(MOST_PROPERTIES - 1));
    quote! {
        #[inline(always)]
        fn field_mask<const KEY: u64>() -> u64 {
            const { #(assert!(KEY != #keys || !<#types as #runtime::Data>::IS_HOST_ONLY, #refusals);)* }
            let mask = 0 #(| if KEY == #keys { #bits } else { 0 })*;
            if mask == 0 { !0 } else { mask }
        }
    }
}
