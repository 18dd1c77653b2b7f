//! A kernel's entry point: from the one parameter to the author's function.
//!
//! A kernel crate compiles none of its kernels. It lists each in a comment of PTX, and files its
//! type under a [`Key`]. The builder reads the list and defines the entries in crates of its own,
//! which it compiles side by side.
//!
//! The builder also completes what Rust cannot state. It gives the entry its name and launch bounds,
//! aligns its parameter, declares `tilewright_shared`, and puts the parameter's name in place of
//! `tilewright_parameter`.

use core::marker::PhantomData;

use tilewright_layout::launch::{Argument, Decoder, TensorMap};

use super::{Definition, thread_index};
use crate::ptx;

/// The one parameter of an entry. rustc crashes if its true alignment, 64, is stated here.
#[repr(C)]
#[derive(Debug)]
pub struct Parameter<const TENSOR_MAPS: usize, const WORDS: usize> {
    tensor_maps: [[u64; TensorMap::BYTES / 8]; TENSOR_MAPS],
    /// All that is read by value.
    pub words: [u64; WORDS],
}

/// Names a kernel, even a private one, by the hash of its name and by its architecture.
#[derive(Debug)]
pub struct Key<const NAME: u64, const ARCH: u32>;

/// Leads from a [`Key`] to its kernel.
///
/// `Local` is a type of the kernel's crate, which the orphan rule asks for. A key has one
/// implementation, so rustc infers it.
pub trait Listed<Local> {
    /// Gives the kernel's type, which an associated type could not if it is private.
    fn kernel() -> PhantomData<impl Definition>;
}

/// What the list says of a kernel, in the order that the builder reads.
pub const fn entry_numbers<K: Definition>() -> [usize; 7] {
    let blocks_per_sm = match K::BOUNDS.blocks_per_sm {
        Some(blocks) => blocks,
        None => 0,
    };
    [
        K::BOUNDS.threads,
        K::BOUNDS.cluster,
        blocks_per_sm,
        K::PARAMETER_BYTES,
        K::Parameters::TENSOR_MAPS,
        K::Parameters::WORDS,
        K::SHARED.end,
    ]
}

/// Decodes the arguments and runs the kernel.
///
/// # Safety
/// It must be called once, by the entry of `K`, with that entry's words.
#[inline(always)]
pub unsafe fn enter<K: Definition, const WORDS: usize>(_: PhantomData<K>, words: [u64; WORDS]) {
    // SAFETY: the entry's `.maxntid` makes a launch of more threads fail.
    unsafe { core::hint::assert_unchecked(thread_index() < K::BOUNDS.threads as u32) };
    let tensor_maps = match const { K::Parameters::TENSOR_MAPS } {
        0 => 0,
        _ => parameter_address(),
    };
    // SAFETY: the host encoded `K::Parameters`, and launched with `K::SHARED` bytes.
    unsafe {
        let arguments = K::Parameters::decode(&mut Decoder::new(&words, tensor_maps));
        K::run(arguments, shared_address());
    }
}

/// The generic address of the parameter where the launch put it, as `__grid_constant__` gives.
#[inline(always)]
fn parameter_address() -> u64 {
    let address;
    // SAFETY: it only computes an address, and is inlined into the entry that has the parameter.
    unsafe {
        ptx!(
            "mov.b64 {0}, tilewright_parameter; cvta.param.u64 {0}, {0};",
            out(reg64) address,
            options(pure, nomem),
        );
    }
    address
}

/// The optimiser does not see this address's alignment, so an offset from it stays an addition.
#[inline(always)]
fn shared_address() -> u32 {
    let address;
    // SAFETY: it only computes an address.
    unsafe { ptx!("mov.u32 {}, tilewright_shared;", out(reg32) address, options(pure, nomem)) };
    address
}

/// Lists a kernel for the builder.
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(asm_experimental_arch)]
#[allow_internal_unsafe]
macro_rules! __list_entry {
    ($listing:ident, $hash:literal, $name:literal, $kernel:ty) => {
        #[allow(non_upper_case_globals, dead_code)]
        const $listing: () = {
            // `global_asm!` needs a module, from which the kernel's type may have no path.
            mod __listing {
                pub struct Local;

                ::core::arch::global_asm!(
                    ::core::concat!(
                        "// tilewright_entry ", ::core::module_path!(), " ", $name,
                        " {} {} {} {} {} {} {} {} {}",
                    ),
                    const $hash,
                    const Local::ARCH,
                    const Local::NUMBERS[0],
                    const Local::NUMBERS[1],
                    const Local::NUMBERS[2],
                    const Local::NUMBERS[3],
                    const Local::NUMBERS[4],
                    const Local::NUMBERS[5],
                    const Local::NUMBERS[6],
                );
            }

            impl __listing::Local {
                const ARCH: u32 = <$kernel as $crate::compiler::Definition>::BOUNDS.arch as u32;
                const NUMBERS: [usize; 7] = $crate::compiler::entry_numbers::<$kernel>();
            }

            impl $crate::compiler::Listed<__listing::Local>
                for $crate::compiler::Key<$hash, { __listing::Local::ARCH }>
            {
                fn kernel() -> ::core::marker::PhantomData<impl $crate::compiler::Definition> {
                    ::core::marker::PhantomData::<$kernel>
                }
            }
        };
    };
}

#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __list_entry {
    ($listing:ident, $hash:literal, $name:literal, $kernel:ty) => {};
}

/// Defines the entry of a listed kernel. Only the crates that the builder writes call it.
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(abi_ptx)]
macro_rules! __define_entry {
    ($symbol:ident, $hash:literal, $arch:literal, $tensor_maps:literal, $words:literal) => {
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $symbol(
            parameter: $crate::compiler::Parameter<$tensor_maps, $words>,
        ) {
            use $crate::compiler::{Key, Listed, enter};

            // A call would tie the entry to its line in the kernel crate, and any edit above that
            // line would then compile it again. So the call only gives the type.
            let mut kernel = ::core::marker::PhantomData;
            if false {
                kernel = <Key<$hash, $arch> as Listed<_>>::kernel();
            }
            // SAFETY: this is the kernel's entry.
            unsafe { enter(kernel, parameter.words) }
        }
    };
}
