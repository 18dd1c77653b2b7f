//! A `libcuda.so.1` over the emulator, for testing the GPU path with no GPU. It is not one.
//!
//! It refuses what CUDA 13.0's `cuda.h` rules out, and says why on standard error. Where the header
//! allows several behaviours it takes the least forgiving: work is done only when it is waited for,
//! freeing waits for nothing, fresh memory is not cleared, and a graph runs its latest ready node
//! first. Its types and numbers are written from the header, and share no code with the host crate.
//!
//! Each function's contract, its safety included, is that of the driver's function of that name.
#![allow(non_snake_case, missing_docs, clippy::missing_safety_doc)]

/// Exports driver functions. Each body has the locked driver, and gives an [`Outcome`].
macro_rules! exports {
    ($(fn $name:ident($driver:pat_param $(, $argument:ident: $type:ty)* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            $crate::driver::enter(stringify!($name), |$driver| $body)
        }
    )*};
}

/// Returns a [`Refusal`] with this code and reason, unless the condition holds.
macro_rules! require {
    ($condition:expr, $code:ident, $($reason:tt)+) => {
        if !$condition {
            return Err($crate::Refusal($crate::Code::$code, format!($($reason)+)));
        }
    };
}

pub mod capture;
pub mod context;
pub mod copy;
mod driver;
pub mod graph;
pub mod launch;
pub mod memory;
pub mod module;
mod pretence;
pub mod stream;
pub mod tensor_map;

use std::ffi::{CStr, c_char};

/// A context, stream, event, module, function, graph or node. None is used twice.
pub type Handle = usize;

macro_rules! codes {
    ($($name:ident = $value:literal $text:literal,)*) => {
        /// The failures of `CUresult` that this driver gives.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($name = $value,)* }

        const CODES: &[Code] = &[$(Code::$name),*];
        const TEXTS: &[(u32, &CStr)] = &[(0, c"no error"), $(($value, $text)),*];
    };
}

codes! {
    InvalidValue = 1 c"invalid argument",
    OutOfMemory = 2 c"out of memory",
    NotInitialized = 3 c"not initialised",
    NoDevice = 100 c"no device is visible",
    InvalidDevice = 101 c"invalid device ordinal",
    InvalidImage = 200 c"invalid kernel image",
    InvalidContext = 201 c"invalid context",
    InvalidPtx = 218 c"the PTX cannot be compiled",
    UnsupportedPtxVersion = 222 c"the PTX is newer than the driver",
    Contained = 226 c"the GPU contained an error",
    InvalidHandle = 400 c"invalid handle",
    IllegalState = 401 c"illegal state",
    NotFound = 500 c"no such name",
    NotReady = 600 c"not ready",
    IllegalAddress = 700 c"illegal address",
    AlreadyRegistered = 712 c"the memory is registered already",
    MisalignedAddress = 716 c"misaligned address",
    LaunchFailed = 719 c"the kernel failed",
    TensorMemoryLeak = 721 c"tensor memory was not freed",
    NotSupported = 801 c"the fake driver does not cover this",
    CaptureUnsupported = 900 c"not permitted during stream capture",
    CaptureInvalidated = 901 c"an earlier error broke the capture",
    CaptureImplicit = 906 c"the default stream was used during a capture",
    CaptureWrongThread = 908 c"another thread began the capture",
    InvalidClusterSize = 912 c"invalid cluster size",
}

/// A code, and the rule that was broken.
#[derive(Clone, Debug)]
struct Refusal(Code, String);

type Outcome<T = ()> = Result<T, Refusal>;

/// Writes a result through the caller's pointer.
unsafe fn give<T>(pointer: *mut T, value: T) -> Outcome {
    require!(
        !pointer.is_null(),
        InvalidValue,
        "the result's pointer is null"
    );
    // SAFETY: the caller gave a place for a `T`.
    unsafe { pointer.write(value) };
    Ok(())
}

/// The caller's array, which may be null if it is empty.
unsafe fn array<'a, T>(pointer: *const T, len: usize) -> Outcome<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    require!(
        !pointer.is_null(),
        InvalidValue,
        "an array of {len} is null"
    );
    // SAFETY: the caller gave that many.
    Ok(unsafe { std::slice::from_raw_parts(pointer, len) })
}

/// Writes text to the caller's buffer, cut to fit with its zero.
unsafe fn give_text(buffer: *mut c_char, capacity: usize, text: &str) -> Outcome {
    require!(
        !buffer.is_null() && capacity > 0,
        InvalidValue,
        "there is no room for text"
    );
    let len = text.len().min(capacity - 1);
    // SAFETY: the caller gave `capacity` bytes.
    unsafe {
        buffer.copy_from(text.as_ptr().cast(), len);
        give(buffer.add(len), 0)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuGetErrorString(code: u32, text: *mut *const c_char) -> u32 {
    let found = TEXTS.iter().find(|&&(value, _)| value == code);
    // SAFETY: the caller gave a place for a pointer.
    let given = unsafe {
        give(
            text,
            found.map_or(std::ptr::null(), |(_, text)| text.as_ptr()),
        )
    };
    if given.is_ok() && found.is_some() {
        0
    } else {
        Code::InvalidValue as u32
    }
}
