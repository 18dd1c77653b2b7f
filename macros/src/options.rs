//! The arguments of `#[kernel(..)]`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::Parser;
use syn::{Error, Expr, Ident, LitStr};

pub(crate) struct Options {
    threads: Expr,
    arch: Arch,
    cluster: Option<Expr>,
    blocks_per_sm: Option<Expr>,
}

enum Arch {
    Variant(Ident),
    /// Such as that of a generic parameter.
    Constant(Expr),
}

impl Options {
    pub(crate) fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let (mut threads, mut arch, mut cluster, mut blocks_per_sm) = (None, None, None, None);
        let parser = syn::meta::parser(|option| {
            let name = option.path.require_ident()?.to_string();
            let slot: &mut Option<Expr> = match name.as_str() {
                "threads" => &mut threads,
                "arch" => &mut arch,
                "cluster" => &mut cluster,
                "blocks_per_sm" => &mut blocks_per_sm,
                _ => {
                    return Err(option.error(format!(
                        "unknown option `{name}`: a kernel takes `threads`, `arch`, `cluster` and \
                         `blocks_per_sm`"
                    )));
                }
            };
            match slot.replace(option.value()?.parse()?) {
                Some(_) => Err(option.error(format!("`{name}` is given twice"))),
                None => Ok(()),
            }
        });
        parser.parse2(tokens)?;

        let missing = "state the threads in a block, as in `#[kernel(threads = 256)]`";
        Ok(Self {
            threads: threads.ok_or_else(|| Error::new(Span::call_site(), missing))?,
            arch: match arch {
                Some(constant @ Expr::Path(_)) if is_associated(&constant) => {
                    Arch::Constant(constant)
                }
                name => Arch::Variant(Ident::new(
                    name.map_or(Ok("Sm80"), variant)?,
                    Span::call_site(),
                )),
            },
            cluster,
            blocks_per_sm,
        })
    }

    /// The options as the constants of `Definition`.
    pub(crate) fn constants(&self, device: &TokenStream) -> TokenStream {
        let arch = match &self.arch {
            Arch::Variant(name) => quote!(#device::compiler::Arch::#name),
            Arch::Constant(constant) => quote!(#constant),
        };
        let cluster = self.cluster.as_ref().map_or(quote!(1), widened);
        let threads = widened(&self.threads);
        let blocks_per_sm = match self.blocks_per_sm.as_ref().map(widened) {
            Some(blocks) => quote!(::core::option::Option::Some(#blocks)),
            None => quote!(::core::option::Option::None),
        };
        quote! {
            #[allow(clippy::unnecessary_cast)]
            const BOUNDS: #device::compiler::Bounds = #device::compiler::Bounds {
                arch: #arch,
                threads: #threads,
                cluster: #cluster,
                blocks_per_sm: #blocks_per_sm,
            };
        }
    }
}

/// Accepts any integer type.
fn widened(value: &Expr) -> TokenStream {
    quote!((#value) as usize)
}

fn is_associated(value: &Expr) -> bool {
    matches!(value, Expr::Path(path) if path.qself.is_some() || path.path.segments.len() > 1)
}

fn variant(arch: Expr) -> syn::Result<&'static str> {
    let name = syn::parse2::<LitStr>(quote!(#arch)).map(|name| name.value());
    match name.as_deref() {
        Ok("sm_80") => Ok("Sm80"),
        Ok("sm_90a") => Ok("Sm90a"),
        _ => Err(Error::new_spanned(
            arch,
            r#"`arch` is "sm_80" (Ampere and every later GPU) or "sm_90a" (Hopper)"#,
        )),
    }
}
