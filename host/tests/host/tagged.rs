//! Tensors whose type and rank are known only at run time.

use tilewright_host::{
    AnyRank, AnyType, DType, DeviceTensor, HostTensor, Rank, Scalar, TaggedTensor, specialize,
};

use crate::{Outcome, assert_refused, device};

#[test]
fn a_descriptor_holds_a_pointer_a_type_dimensions_and_strides() -> Outcome {
    let device = device();
    let owner = DeviceTensor::from_slice(&device, &[6], &[0_i16, 1, 2, 3, 4, 5])?;
    let pointer = owner.device_pointer();
    // SAFETY: the owner outlives the tensors, and is left alone.
    let describe = |pointer| unsafe {
        TaggedTensor::from_raw_parts(&device, pointer, DType::I16, &[2, 2], &[1, 3])
    };
    let descriptor = describe(pointer + 2)?;
    assert_eq!(
        (
            descriptor.device_pointer(),
            descriptor.dtype(),
            descriptor.rank()
        ),
        (pointer + 2, DType::I16, 2)
    );
    assert_eq!(
        (descriptor.shape(), descriptor.strides()),
        (&[2, 2][..], &[1, 3][..])
    );
    assert_eq!(descriptor.with_type::<i16>()?.to_vec()?, [1, 4, 2, 5]);
    assert_refused!(describe(pointer + 1), View, "aligned to 2 bytes");
    assert_refused!(describe(0), View, "null");
    Ok(())
}

#[test]
fn knowledge_is_added_with_a_check() -> Outcome {
    type Unknown = TaggedTensor<AnyType, AnyRank>;
    type Known = TaggedTensor<f32, Rank<2>>;
    assert_eq!((Unknown::KNOWN_TYPE, Unknown::KNOWN_RANK), (None, None));
    assert_eq!(
        (Known::KNOWN_TYPE, Known::KNOWN_RANK),
        (Some(DType::F32), Some(2))
    );

    let unknown: Unknown = HostTensor::full(&[1, 3], 2.5_f32)?.describe().erase();
    assert_refused!(
        unknown.view().with_type::<u32>(),
        TypeMismatch,
        "is f32 of shape [1, 3], but type u32 is needed"
    );
    assert_refused!(
        unknown.view().with_rank::<3>(),
        TypeMismatch,
        "rank 3 is needed"
    );
    assert_eq!(unknown.convert::<u8>()?.to_vec()?, [2; 3]);
    let known: Known = unknown.with_rank()?.with_type()?;
    assert_eq!(
        (known.extents(), known.into_tensor()[[0, 2]]),
        ([1, 3], 2.5)
    );
    Ok(())
}

#[test]
fn specialising_runs_the_case_that_matches() -> Outcome {
    fn case<T: Scalar, const N: usize, K, A>(_: TaggedTensor<T, Rank<N>, K, A>) -> (DType, usize) {
        (T::DTYPE, N)
    }
    let mut tensor = DeviceTensor::<i32>::zeros(&device(), &[1, 2, 3])?;
    tensor.set_name("weights");
    let unknown = tensor.describe().erase();
    assert_eq!(
        specialize!(unknown.view(), types [f32, i32], ranks [2, 3], |typed| case(typed))?,
        (DType::I32, 3)
    );
    assert_refused!(
        specialize!(unknown.view(), types [u8, f32, f64], ranks [3], |typed| case(typed)),
        TypeMismatch,
        "`weights` is i32 of shape [1, 2, 3], but type u8, f32 or f64 is needed"
    );
    assert_refused!(
        specialize!(unknown.with_type::<i32>()?, ranks [1, 2], |typed| case(typed)),
        TypeMismatch,
        "rank 1 or 2"
    );
    Ok(())
}

#[test]
#[expect(deprecated)]
fn the_released_names_still_work() -> tilewright_host::Result<()> {
    use tilewright_host::{SharedTensor, TensorDescriptor, kind};

    let any: TensorDescriptor = HostTensor::<f32>::zeros(&[2])?.describe().erase();
    assert_eq!(any.dtype(), DType::F32);
    let handle: SharedTensor<f32, kind::Host> = HostTensor::zeros(&[3])?.into_shared();
    assert_eq!(handle.read()?.shape(), [3]);
    Ok(())
}
