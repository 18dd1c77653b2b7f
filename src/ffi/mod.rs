//! Exports a Rust function to Python, or to any other caller of [tvm-ffi](https://tvm.apache.org/ffi/)'s C ABI.
//!
//! [`export!`](crate::export) does it in one line. Tensors arrive by DLPack. Those on a GPU are used
//! where they lie, on the caller's stream. Those on the CPU are copied to the emulator, and the
//! outputs are copied back if the function succeeds.

mod abi;
mod argument;
#[allow(missing_docs, reason = "only `export!` uses it")]
mod call;
mod error;
mod mirror;
mod replay;
mod tensor;

pub use argument::{Argument, Return};
#[doc(hidden)]
pub use call::{Call, Entry, enter};
pub use error::{Error, Result};
pub use tensor::{AnyInput, AnyOutput, AnyTensor, Input, Output};

/// Exports functions from a `cdylib`, each under its own name and with these names for its arguments.
///
/// A function takes the caller's [`Stream`](crate::Stream) and then [`Argument`](crate::ffi::Argument)s,
/// of which at least one is a tensor. It gives a `Result` of a [`Return`](crate::ffi::Return). An
/// error, a fault that the emulator finds, or a panic becomes the caller's exception.
///
/// ```
/// use tilewright::Stream;
/// use tilewright::ffi::{Input, Output, Result};
///
/// fn copy(stream: &Stream, source: Input<f32>, mut target: Output<f32>) -> Result<()> {
///     target.check_shape(source.shape())?;
///     Ok(stream.copy(&source, &mut target)?)
/// }
///
/// tilewright::export!(copy(source, target));
/// ```
///
/// In Python, `tvm_ffi.load_module("libmine.so").copy(x, y)` then takes the tensors of PyTorch, NumPy,
/// JAX or CuPy.
#[macro_export]
macro_rules! export {
    ($($function:ident($($argument:ident),* $(,)?)),* $(,)?) => {
        $crate::export!(@replayed false: $($function($($argument),*)),*);
    };
    // The stock operations are replayed: they only queue launches, which follow from their arguments.
    (@replayed $is_replayed:literal: $($function:ident($($argument:ident),* $(,)?)),* $(,)?) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("__tvm_ffi_", stringify!($function)))]
            unsafe extern "C" fn exported_by_tilewright(
                _: *mut ::core::ffi::c_void,
                arguments: *const ::core::ffi::c_void,
                count: i32,
                result: *mut ::core::ffi::c_void,
            ) -> i32 {
                static ENTRY_OF_TILEWRIGHT: $crate::ffi::Entry = $crate::ffi::Entry {
                    name: stringify!($function),
                    arguments: &[$(stringify!($argument)),*],
                    is_replayed: $is_replayed,
                    body: |call| {
                        let returned = $function(call.stream(), $(call.next(stringify!($argument))?),*)?;
                        Ok(call.give(returned))
                    },
                };
                // SAFETY: whoever calls a symbol of this name follows tvm-ffi's convention.
                unsafe { $crate::ffi::enter(&ENTRY_OF_TILEWRIGHT, arguments, count, result) }
            }
        };
    )*};
}
