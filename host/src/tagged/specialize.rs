//! Dispatch from a `TaggedTensor` to generic code.

/// Runs code on a [`TaggedTensor`](crate::TaggedTensor) with its type, its rank or both made known, and gives the
/// code's value in a [`Result`](crate::Result). The code is compiled for each listed case.
///
/// ```
/// use tilewright_host::{HostTensor, Scalar, specialize};
///
/// let unknown = HostTensor::from_vec(&[3], vec![1_i16, 2, 3])?.describe().erase();
/// let first = specialize!(unknown, types [i16, f32], ranks [1, 2], |typed| {
///     typed[typed.extents().map(|_| 0)].cast::<f64>()
/// })?;
/// assert_eq!(first, 1.0);
///
/// let unknown = HostTensor::<u8>::zeros(&[3])?.describe().erase();
/// let error = specialize!(unknown, types [i16, f32], |typed| typed.len()).unwrap_err();
/// assert_eq!(error.to_string(), "the tensor is u8 of shape [3], but type i16 or f32 is needed");
/// # Ok::<(), tilewright_host::Error>(())
/// ```
#[macro_export]
macro_rules! specialize {
    ($tensor:expr, types $types:tt, ranks $ranks:tt, |$typed:pat_param| $body:expr) => {
        $crate::specialize!($tensor, types $types, |typed| {
            $crate::specialize!(typed, ranks $ranks, |$typed| $body)
        })
        .flatten()
    };
    ($tensor:expr, types [$($type:ty),+ $(,)?], |$typed:pat_param| $body:expr) => {{
        let tensor = $tensor;
        match tensor.check(&[$(<$type as $crate::Scalar>::DTYPE),+], &[]) {
            Err(error) => Err(error),
            $(Ok(()) if tensor.dtype() == <$type as $crate::Scalar>::DTYPE => {
                $crate::specialize!(@run tensor.with_type::<$type>(), $typed, $body)
            })+
            Ok(()) => unreachable!("the type was checked"),
        }
    }};
    ($tensor:expr, ranks [$($rank:literal),+ $(,)?], |$typed:pat_param| $body:expr) => {{
        let tensor = $tensor;
        match tensor.check(&[], &[$($rank),+]) {
            Err(error) => Err(error),
            $(Ok(()) if tensor.rank() == $rank => {
                $crate::specialize!(@run tensor.with_rank::<$rank>(), $typed, $body)
            })+
            Ok(()) => unreachable!("the rank was checked"),
        }
    }};
    // Not a closure, so that `?` and `return` in the code leave the caller's function.
    (@run $checked:expr, $typed:pat_param, $body:expr) => {
        match $checked {
            Ok($typed) => Ok($body),
            Err(error) => Err(error),
        }
    };
}
