//! Concrete handles and their entries, for `#[kernel]` and `instantiate!`.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Attribute, Error, Ident, Token, Type, Visibility};

/// Makes the type `name` the handle of `definition`, checks it and lists it for the builder.
pub(crate) fn expand(
    device: &TokenStream,
    name: &Ident,
    definition: &TokenStream,
) -> syn::Result<TokenStream> {
    Ok(TokenStream::from_iter(items(device, name, definition)?))
}

fn items(
    device: &TokenStream,
    name: &Ident,
    definition: &TokenStream,
) -> syn::Result<[TokenStream; 3]> {
    let entry = name.unraw().to_string();
    if !entry.is_ascii() {
        let message = "a kernel's name must be ASCII, as names in PTX are";
        return Err(Error::new(name.span(), message));
    }
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&entry);
    let described = quote!(<#definition as #device::compiler::Definition>);
    let check = quote_spanned!(name.span()=> check::<#definition>(#entry));
    // With a name, its path stays the same when a kernel is added before it, and so does its code.
    let listing = format_ident!("__listing_of_{entry}");
    let handle = quote! {
        impl #device::compiler::Kernel for #name {
            type Arguments = #described::Parameters;
            const ENTRY: &'static str = #entry;
            const ARCH: #device::compiler::Arch = #described::BOUNDS.arch;
            const THREADS: u32 = #described::BOUNDS.threads as u32;
            const CLUSTER: u32 = #described::BOUNDS.cluster as u32;
            const SHARED_BYTES: usize = #described::SHARED.end;
            const ARGUMENT_NAMES: &'static [&'static str] = #described::NAMES;
        }
    };
    let checked = quote! {
        const _: () = {
            use #device::compiler::check;
            #check
        };
    };
    let listed = quote!(#device::__list_entry!(#listing, #hash, #entry, #definition););
    Ok([handle, checked, listed])
}

/// Expands `device_crate (attributes visibility name = kernel<..>;)*`.
pub(crate) fn instantiate(input: ParseStream<'_>) -> syn::Result<TokenStream> {
    let device = input.parse::<TokenTree>()?.into_token_stream();
    let mut output = TokenStream::new();
    while !input.is_empty() {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility: Visibility = input.parse()?;
        let name: Ident = input.parse()?;
        input.parse::<Token![=]>()?;
        let definition: Type = input.parse()?;
        input.parse::<Token![;]>()?;

        let conditions = attributes.iter().filter(|a| a.path().is_ident("cfg"));
        let conditions = quote!(#(#conditions)*);
        let items = items(&device, &name, &definition.into_token_stream())?;
        output.extend(quote! {
            #(#attributes)*
            #[allow(non_camel_case_types, dead_code)]
            #visibility struct #name {
                parameters: (),
            }

            #(#conditions #items)*
        });
    }
    Ok(output)
}
