//! `#[derive(Argument)]` and `#[derive(Shared)]`: a struct goes field by field, as a tuple does.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Generics, Ident, Type, parse_quote};

pub(crate) fn argument(input: &DeriveInput) -> syn::Result<TokenStream> {
    let compiler = quote!(::tilewright_device::compiler);
    let fields = fields(input, "Argument")?;
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let members: Vec<_> = fields.members().collect();
    let host_name = host_name(input)?;
    let generics = with_bounds(input, fields, |ty| match host_name {
        Some(_) => quote!(#compiler::Argument),
        None => quote!(for<'host> #compiler::Argument<Host<'host> = #ty>),
    });
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let name = &input.ident;

    let (host_type, host_struct) = match &host_name {
        Some(host_name) => host_struct(input, fields, &generics, host_name)?,
        None => (quote!(Self), quote!()),
    };
    let host = quote!(host);
    let values = types.iter().zip(&members).map(|(ty, member)| match host_name {
        Some(_) => quote!(#host.#member),
        None => quote_spanned!(ty.span()=> ::tilewright_device::compiler::as_host::<#ty, _>(#host.#member)),
    });

    Ok(quote! {
        #host_struct

        #[automatically_derived]
        impl #impl_generics #compiler::Argument for #name #type_generics #where_clause {
            type Host<'host> = #host_type;
            const WORDS: usize = 0 #(+ <#types as #compiler::Argument>::WORDS)*;
            const TENSOR_MAPS: usize = 0 #(+ <#types as #compiler::Argument>::TENSOR_MAPS)*;

            fn encode<__Encoder: #compiler::Encoder>(
                #host: Self::Host<'_>,
                encoder: &mut __Encoder,
            ) -> ::core::result::Result<(), __Encoder::Error> {
                #(
                    let outcome = <#types as #compiler::Argument>::encode(#values, encoder);
                    encoder.in_field(::core::stringify!(#members), outcome)?;
                )*
                ::core::result::Result::Ok(())
            }

            #[inline(always)]
            unsafe fn decode(decoder: &mut #compiler::Decoder<'_>) -> Self {
                // SAFETY: the fields are read in the order that `encode` wrote them.
                Self { #(#members: unsafe { <#types as #compiler::Argument>::decode(decoder) },)* }
            }
        }
    })
}

pub(crate) fn shared(input: &DeriveInput) -> syn::Result<TokenStream> {
    let device = quote!(::tilewright_device);
    let fields = fields(input, "Shared")?;
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let members: Vec<_> = fields.members().collect();
    let generics = with_bounds(input, fields, |_| quote!(#device::Shared));
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let name = &input.ident;
    let empty = quote!(#device::compiler::Placement::EMPTY);

    Ok(quote! {
        // SAFETY: the fields lie apart within `BYTES`, each at a multiple of its alignment.
        #[automatically_derived]
        unsafe impl #impl_generics #device::Shared for #name #type_generics #where_clause {
            const BYTES: usize = #empty #(.then::<#types>())*.end;
            const ALIGN: usize = #empty #(.then::<#types>())*.align;
            const BARRIERS: #device::compiler::Barriers = #empty #(.then::<#types>())*.barriers;

            #[inline(always)]
            unsafe fn initialize(address: u32) {
                let placement = &mut { #empty };
                // SAFETY: each field gets its own part of the caller's bytes.
                #(unsafe { placement.initialize::<#types>(address) };)*
            }

            #[inline(always)]
            unsafe fn place(address: u32) -> Self {
                let placement = &mut { #empty };
                // SAFETY: each field gets its own part of the caller's bytes.
                Self { #(#members: unsafe { placement.place::<#types>(address) },)* }
            }

            #[inline(always)]
            fn is_touched(&self) -> bool {
                false #(| #device::Shared::is_touched(&self.#members))*
            }

            #[inline(always)]
            fn set_blocks_per_sm(&mut self, _blocks: usize) {
                #(#device::Shared::set_blocks_per_sm(&mut self.#members, _blocks);)*
            }
        }
    })
}

fn fields<'a>(input: &'a DeriveInput, derived: &str) -> syn::Result<&'a Fields> {
    match &input.data {
        Data::Struct(data) => Ok(&data.fields),
        _ => Err(Error::new(
            input.ident.span(),
            format!("`{derived}` is derived for structs only"),
        )),
    }
}

/// The struct's generics, with a bound on the type of each field that depends on them.
fn with_bounds(
    input: &DeriveInput,
    fields: &Fields,
    bound: impl Fn(&Type) -> TokenStream,
) -> Generics {
    let mut generics = input.generics.clone();
    let types = input
        .generics
        .type_params()
        .map(|parameter| &parameter.ident);
    let constants = input
        .generics
        .const_params()
        .map(|parameter| &parameter.ident);
    let parameters: Vec<_> = types.chain(constants).collect();
    for ty in fields.iter().map(|field| &field.ty) {
        if mentions(ty.to_token_stream(), &parameters) {
            let bound = bound(ty);
            generics
                .make_where_clause()
                .predicates
                .push(parse_quote!(#ty: #bound));
        }
    }
    generics
}

fn mentions(tokens: TokenStream, names: &[&Ident]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(name) => names.contains(&&name),
        TokenTree::Group(group) => mentions(group.stream(), names),
        _ => false,
    })
}

/// The name in `#[argument(host = Name)]`.
fn host_name(input: &DeriveInput) -> syn::Result<Option<Ident>> {
    let mut name = None;
    for attribute in input.attrs.iter().filter(|a| a.path().is_ident("argument")) {
        attribute.parse_nested_meta(|option| {
            if !option.path.is_ident("host") {
                return Err(option.error("the only option is `host = Name`"));
            }
            name = Some(option.value()?.parse()?);
            Ok(())
        })?;
    }
    Ok(name)
}

/// A struct with the same fields, as the host passes each: its type, and its declaration.
fn host_struct(
    input: &DeriveInput,
    fields: &Fields,
    generics: &Generics,
    name: &Ident,
) -> syn::Result<(TokenStream, TokenStream)> {
    if fields.is_empty() {
        return Err(Error::new(
            name.span(),
            "a struct with no fields needs no `host`",
        ));
    }
    let mut generics = generics.clone();
    generics.params.insert(0, parse_quote!('host));
    let mut fields = fields.clone();
    for field in &mut fields {
        let ty = &field.ty;
        field.ty = parse_quote!(<#ty as ::tilewright_device::compiler::Argument>::Host<'host>);
        field
            .attrs
            .retain(|attribute| attribute.path().is_ident("doc"));
    }
    let (_, type_generics, where_clause) = generics.split_for_impl();
    let body = match fields {
        Fields::Named(_) => quote!(#where_clause #fields),
        _ => quote!(#fields #where_clause;),
    };
    let (visibility, summary) = (
        &input.vis,
        format!("What the host passes for [`{}`].", input.ident),
    );
    let declaration = quote!(#[doc = #summary] #visibility struct #name #generics #body);
    Ok((quote!(#name #type_generics), declaration))
}
