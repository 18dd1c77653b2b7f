//! `#[kernel]`: from a function to a type that describes and runs it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Error, FnArg, GenericParam, ItemFn, Pat, ReturnType, Signature, Type};

use crate::handle;
use crate::options::Options;

/// The longest tuple that implements `Argument` and `Shared`.
const MAX_PARAMETERS: usize = 12;

pub(crate) fn expand(options: TokenStream, mut function: ItemFn) -> syn::Result<TokenStream> {
    let options = Options::parse(options)?;
    check_signature(&function.sig)?;
    let Parameters {
        arguments,
        names,
        shared,
        values,
    } = Parameters::take(&mut function.sig)?;

    let device = quote!(::tilewright_device);
    let ItemFn {
        attrs,
        vis,
        sig,
        block,
        ..
    } = function;
    let (docs, attrs): (Vec<_>, Vec<_>) = attrs.into_iter().partition(describes_the_handle);
    let is_deprecated = docs.iter().any(|doc| doc.path().is_ident("deprecated"));
    let uses_deprecated = is_deprecated.then(|| quote!(#[allow(deprecated)]));
    let Signature {
        ident: name,
        generics,
        inputs,
        ..
    } = &sig;
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let type_parameters = generics.type_params().map(|parameter| &parameter.ident);
    let constants = options.constants(&device);
    let handle = match generics.params.is_empty() {
        true => handle::expand(&device, name, &quote!(#name))?,
        false => TokenStream::new(),
    };
    // One bound for each, so that an error points at the parameter.
    let shared_placements = shared
        .iter()
        .map(|ty| quote_spanned!(ty.span()=> .then::<#ty>()));

    Ok(quote! {
        #(#docs)*
        #uses_deprecated
        #[allow(non_camel_case_types, dead_code)]
        #vis struct #name #impl_generics #where_clause {
            parameters: ::core::marker::PhantomData<fn(#(&#type_parameters),*)>,
        }

        #uses_deprecated
        impl #impl_generics #name #type_generics #where_clause {
            // A kernel's signature is where its layouts and shared memory are spelled out.
            #[allow(clippy::type_complexity, clippy::too_many_arguments)]
            #[inline(always)]
            #(#attrs)*
            fn body(#inputs) #block
        }

        #uses_deprecated
        impl #impl_generics #device::compiler::Definition for #name #type_generics #where_clause {
            type Parameters = (#(#arguments,)*);
            const NAMES: &'static [&'static str] = &[#(#names),*];
            const SHARED: #device::compiler::Placement =
                #device::compiler::Placement::EMPTY #(#shared_placements)*;
            #constants

            #[inline(always)]
            #[allow(unused_variables, clippy::let_unit_value)]
            unsafe fn run(__arguments: Self::Parameters, __address: u32) {
                // SAFETY: the caller gives the block's shared memory, as `SHARED` describes it.
                let __shared = unsafe {
                    #device::compiler::parameters::<Self, (#(#shared,)*)>(__address)
                };
                Self::body(#(#values),*)
            }
        }

        #handle
    })
}

fn describes_the_handle(attribute: &Attribute) -> bool {
    attribute.path().is_ident("doc") || attribute.path().is_ident("deprecated")
}

fn check_signature(signature: &Signature) -> syn::Result<()> {
    let qualifier = (signature.constness.map(|token| token.span))
        .or(signature.asyncness.map(|token| token.span))
        .or(match signature.safety {
            syn::Safety::Unsafe(token) => Some(token.span),
            _ => None,
        })
        .or(signature.abi.as_ref().map(Spanned::span));
    if let Some(span) = qualifier {
        return Err(Error::new(
            span,
            "a kernel is a plain `fn`, not `const`, `async`, `unsafe` or `extern`",
        ));
    }
    if let ReturnType::Type(_, ty) = &signature.output {
        return Err(Error::new_spanned(
            ty,
            "a kernel returns nothing: write its results to a parameter",
        ));
    }
    let mut parameters = signature.generics.params.iter();
    match parameters.find(|parameter| matches!(parameter, GenericParam::Lifetime(_))) {
        Some(lifetime) => Err(Error::new_spanned(
            lifetime,
            "a kernel has no lifetime parameters: it borrows nothing from the host",
        )),
        None => Ok(()),
    }
}

/// A kernel's parameters, by where they come from.
#[derive(Default)]
struct Parameters {
    arguments: Vec<Type>,
    /// What the author calls each argument.
    names: Vec<String>,
    shared: Vec<Type>,
    /// For each parameter in order, its field of one of the two tuples.
    values: Vec<TokenStream>,
}

impl Parameters {
    /// Sorts the parameters, and removes `#[shared]` from them.
    fn take(signature: &mut Signature) -> syn::Result<Self> {
        let mut parameters = Self::default();
        for input in &mut signature.inputs {
            let FnArg::Typed(parameter) = input else {
                return Err(Error::new_spanned(input, "a kernel takes no `self`"));
            };
            let refusal = match *parameter.ty {
                Type::ImplTrait(_) => Some("name this type with a generic parameter"),
                Type::Reference(_) => Some("a kernel takes its parameters by value"),
                _ => None,
            };
            if let Some(message) = refusal {
                return Err(Error::new_spanned(&parameter.ty, message));
            }

            let attributes = &mut parameter.attrs;
            let marks: Vec<_> = attributes
                .extract_if(.., |attribute| attribute.path().is_ident("shared"))
                .collect();
            for mark in &marks {
                mark.meta.require_path_only()?;
            }
            let (types, tuple) = match marks.is_empty() {
                true => (&mut parameters.arguments, format_ident!("__arguments")),
                false => (&mut parameters.shared, format_ident!("__shared")),
            };
            if types.len() == MAX_PARAMETERS {
                let message = format!(
                    "a kernel takes at most {MAX_PARAMETERS} arguments and {MAX_PARAMETERS} shared \
                     parameters: group some in a struct or a tuple"
                );
                return Err(Error::new_spanned(parameter, message));
            }
            let position = syn::Index::from(types.len());
            types.push((*parameter.ty).clone());
            parameters.values.push(quote!(#tuple.#position));
            if marks.is_empty() {
                parameters.names.push(match &*parameter.pat {
                    Pat::Ident(binding) => binding.ident.to_string(),
                    pattern => quote!(#pattern).to_string(),
                });
            }
        }
        Ok(parameters)
    }
}
