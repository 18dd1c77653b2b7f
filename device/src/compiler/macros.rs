//! The macros that declare kernels.

/// Turns a function into a kernel, and into a handle type of the same name that the host launches.
///
/// | Option | Meaning | Default |
/// |---|---|---|
/// | `threads` | Threads in a block | Required |
/// | `arch` | `"sm_80"`, `"sm_90a"`, or an associated constant of type `Arch` | `"sm_80"` |
/// | `cluster` | Blocks in a cluster | 1 |
/// | `blocks_per_sm` | Blocks that must fit on a multiprocessor, which limits registers | None |
///
/// The numbers are constants of any integer type, and may use the function's generic parameters.
/// They and the shared memory are checked against the architecture's limits at compile time.
///
/// A parameter is an [`Argument`](trait@crate::Argument) that the host passes, or,
/// when it is marked `#[shared]`, a [`Shared`](trait@crate::Shared) part of the block's shared memory.
///
/// The entry has the function's name, so two kernels compiled together cannot share one. A generic
/// kernel has no entry until [`instantiate!`](crate::instantiate) gives it some.
///
/// ```
/// use tilewright_device::kernel;
/// use tilewright_layout::launch::Kernel;
///
/// #[kernel(threads = 4 * 32)]
/// pub fn check_order(low: u32, high: u32) {
///     assert!(low <= high, "{low} is above {high}");
/// }
///
/// assert_eq!(check_order::THREADS, 128);
/// ```
pub use tilewright_macros::kernel;

/// Gives a generic [`kernel`] concrete handles, each with an entry of the handle's name.
///
/// The kernel may be from another crate.
///
/// ```
/// use tilewright_device::{instantiate, kernel};
/// use tilewright_layout::launch::{Argument, Kernel};
///
/// #[kernel(threads = 32 * WARPS)]
/// pub fn check_order<T: Argument + PartialOrd, const WARPS: usize>(low: T, high: T) {
///     assert!(low <= high);
/// }
///
/// instantiate! {
///     /// For floats, on one warp.
///     pub check_order_f32 = check_order<f32, 1>;
///     /// For integers, on four.
///     pub check_order_i64 = check_order<i64, 4>;
/// }
///
/// assert_eq!(check_order_i64::THREADS, 128);
/// ```
#[macro_export]
macro_rules! instantiate {
    ($($instances:tt)*) => {
        $crate::compiler::instantiate_in! { $crate $($instances)* }
    };
}

/// Lets a struct be a kernel's parameter. Each field must be an [`Argument`](trait@crate::Argument).
///
/// The host passes the same struct. Where a field is another type on the host, as a tensor is,
/// `#[argument(host = Name)]` declares a struct `Name<'_, ..>` of the host's fields to pass instead.
///
/// ```
/// use tilewright_device::{Argument, kernel};
///
/// #[derive(Argument)]
/// pub struct Range<T> {
///     pub low: T,
///     pub high: T,
/// }
///
/// #[kernel(threads = 1)]
/// pub fn check_order(range: Range<f32>) {
///     assert!(range.low <= range.high);
/// }
/// ```
pub use tilewright_macros::Argument;

/// Lets a struct of [`Shared`](trait@crate::Shared) fields be a `#[shared]` parameter.
///
/// The fields are placed in the order that they are written, each aligned.
pub use tilewright_macros::Shared;

/// Holds when the host passes a `T` as itself.
#[diagnostic::on_unimplemented(
    message = "the host passes `{Self}` for a field of type `{T}`, so it cannot pass the same struct",
    label = "another type on the host",
    note = "add `#[argument(host = Name)]` to the struct, to declare one for the host"
)]
pub trait SameOnHost<T> {
    /// The same value.
    fn same(value: T) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T> SameOnHost<T> for T {
    fn same(value: T) -> T {
        value
    }
}

/// The identity, with an error that says what to do where the types differ.
pub fn as_host<T, Host: SameOnHost<T>>(value: T) -> Host {
    Host::same(value)
}
