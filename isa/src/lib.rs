//! What is particular to each architecture: its [`Limits`], and the version of PTX and the target
//! that each instruction needs, as `ptxas` has them.
//!
//! The builder takes a module's `.version` from here, and the emulator refuses what is too new.
//!
//! ```
//! use tilewright_isa::{Architecture, Feature, Version};
//!
//! assert_eq!(Architecture::Sm90a.gpu().limits.block_shared_bytes(), 227 << 10);
//!
//! let product = Feature::new("mul.bf16x2", 3);
//! assert_eq!(product.version("sm_90".parse()?), Version(7, 8));
//! assert_eq!(
//!     product.check(Version(8, 0), "sm_80".parse()?).unwrap_err(),
//!     "`mul.bf16x2` needs sm_90 or higher, and the module has sm_80"
//! );
//! # Ok::<(), String>(())
//! ```

#![forbid(unsafe_code)]
// A kernel's build needs only the limits, which the device crate checks at compile time.
#![cfg_attr(target_arch = "nvptx64", no_std)]

mod hardware;
#[cfg(not(target_arch = "nvptx64"))]
mod ptx;

pub use hardware::*;
#[cfg(not(target_arch = "nvptx64"))]
pub use ptx::{Feature, Target, Version};
