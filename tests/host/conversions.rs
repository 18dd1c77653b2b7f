//! Copies and conversions on the device.

use tilewright::host::emulator::Report;
use tilewright::host::{
    Complex32, Complex64, Device, DeviceTensor, Error, HostTensor, Scalar, Sequence, Stream,
    TensorViewMut, bf16, e4m3, e5m2, f16,
};
use tilewright::{convert, converted};

use crate::Outcome;

/// Ties, values just past ties, the ends of every range, and what is not finite.
fn awkward<T: Scalar>() -> Vec<T> {
    let tiny = 2.0_f64.powi(-40);
    let floats = [
        0.0,
        -0.0,
        0.1,
        -2.9,
        255.5,
        -129.0,
        65520.0,
        3e9,
        -1e19,
        1e300,
        6e-8,
        1e-300,
        f64::NEG_INFINITY,
        f64::NAN,
    ];
    let ties = [
        1.0 + 2.0_f64.powi(-11),
        1.0 + 2.0_f64.powi(-11) + tiny,
        -1.0 - 3.0 * 2.0_f64.powi(-8) + tiny,
    ];
    let integers = [
        -1,
        256,
        65535,
        (1 << 24) + 1,
        (1 << 60) + (1 << 52) + 1,
        i64::MIN,
        i64::MAX,
    ];
    let reals = floats.into_iter().chain(ties).map(Scalar::cast);
    reals
        .chain(integers.map(Scalar::cast))
        .chain([Complex64::new(0.0, -0.1).cast()])
        .collect()
}

#[test]
fn every_pair_of_types_converts_as_on_the_host() -> Outcome {
    fn pair<T: Scalar, U: Scalar>(stream: &Stream) -> Outcome {
        let values = awkward::<T>();
        let source = DeviceTensor::from_slice(stream.device(), &[values.len()], &values)?;
        let expected: Vec<U> = values.iter().map(|value| value.cast()).collect();
        // As text, zeros differ by sign and NaNs are equal.
        assert_eq!(
            format!("{:?}", converted::<U>(stream, &source)?.to_vec()?),
            format!("{expected:?}"),
            "{} to {}",
            T::DTYPE,
            U::DTYPE
        );
        Ok(())
    }
    let stream = Stream::new(&Device::from_env()?)?;
    macro_rules! pairs {
        (@each $all:tt $($from:ty),*) => { $(pairs!(@from $from, $all);)* };
        (@from $from:ty, [$($to:ty),*]) => { $(pair::<$from, $to>(&stream)?;)* };
        ($($type:ty),*) => { pairs!(@each [$($type),*] $($type),*) };
    }
    pairs!(
        bool, i8, i16, i32, i64, u8, u16, u32, u64, e4m3, e5m2, f16, bf16, f32, f64, Complex32,
        Complex64
    );
    Ok(())
}

#[test]
fn any_strides_and_rank_are_followed() -> Outcome {
    fn pair<T: Scalar, U: Scalar>(stream: &Stream) -> Outcome {
        let host = HostTensor::from_vec(
            &[2, 3, 2, 3, 19],
            (0..684).map(|value| (value % 251).cast::<T>()).collect(),
        )?;
        let source = host.to_device(stream.device())?;
        for order in [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [3, 1, 0, 2, 4]] {
            let mut expected =
                HostTensor::full(&order.map(|axis| host.shape()[axis]), 255.cast::<U>())?;
            let mut target = expected.to_device(stream.device())?;
            let cut = host.view().permute(&order)?.slice(4, 1..)?;
            expected
                .view_mut()
                .slice(4, ..cut.shape()[4])?
                .copy_from(&cut.convert()?)?;
            convert(
                stream,
                &source.view().permute(&order)?.slice(4, 1..)?,
                &mut target.view_mut().slice(4, ..cut.shape()[4])?,
            )?;
            assert_eq!(
                target.to_vec()?,
                expected.to_vec()?,
                "{} to {} in order {order:?}",
                T::DTYPE,
                U::DTYPE
            );
        }
        Ok(())
    }
    let stream = Stream::new(&Device::from_env()?)?;
    pair::<u8, u8>(&stream)?;
    pair::<Complex32, Complex32>(&stream)?;
    pair::<f32, bf16>(&stream)?;
    pair::<i16, f64>(&stream)
}

/// Calls a generic function for each pair of types that has kernels of its own.
macro_rules! for_each_stock_pair {
    ($test:ident) => {
        for_each_stock_pair!($test: u8 => u8, f16 => f16, f32 => f32, f64 => f64, Complex64 => Complex64,
            f32 => f16, f32 => bf16, f16 => f32, bf16 => f32)
    };
    ($test:ident: $($from:ty => $to:ty),*) => {{
        $($test::<$from, $to>()?;)*
        Ok(())
    }};
}

/// Converts a permutation of a tensor, checks the result, and gives the emulator's reports.
fn permute<T: Scalar, U: Scalar>(
    device: &Device,
    shape: &[usize],
    order: &[usize],
) -> Result<Vec<Report>, Error> {
    let values = (0..shape.iter().product::<usize>() as u64).map(|value| (value % 251).cast::<T>());
    let host = HostTensor::from_vec(shape, values.collect())?;
    let stream = Stream::new(device)?;
    let result = converted::<U>(&stream, &host.to_device(device)?.permute(order)?)?;
    let expected = host.permute(order)?.convert::<U>()?;
    assert!(
        result.to_vec()? == expected.to_vec()?,
        "{} to {}, {shape:?} in order {order:?}",
        T::DTYPE,
        U::DTYPE
    );
    Ok(stream.take_reports())
}

#[test]
fn ragged_and_unaligned_tensors_transpose() -> Outcome {
    fn pair<T: Scalar, U: Scalar>() -> Outcome {
        let device = Device::from_env()?;
        permute::<T, U>(&device, &[131, 133], &[1, 0])?;
        permute::<T, U>(&device, &[2, 17, 3, 32], &[3, 2, 0, 1])?;
        permute::<T, U>(&device, &[16, 2, 3, 20], &[3, 2, 1, 0])?;
        Ok(())
    }
    for_each_stock_pair!(pair)
}

#[test]
fn contiguous_tensors_move_as_vectors_in_one_launch() -> Outcome {
    fn pair<T: Scalar, U: Scalar>() -> Outcome {
        let reports = permute::<T, U>(&Device::emulator(), &[2, 3, 4, 64], &[0, 1, 2, 3])?;
        let [report] = &reports[..] else {
            panic!("the axes merge into one")
        };
        assert_eq!(
            report.traffic("ld.global.v4").global_bytes_read,
            1536 * size_of::<T>() as u64
        );
        assert_eq!(
            report.traffic("st.global.v4").global_bytes_written,
            1536 * size_of::<U>() as u64
        );
        Ok(())
    }
    for_each_stock_pair!(pair)
}

#[test]
fn a_transpose_is_coalesced_and_free_of_bank_conflicts() -> Outcome {
    fn pair<T: Scalar, U: Scalar>() -> Outcome {
        let reports = permute::<T, U>(&Device::emulator(), &[128, 128], &[1, 0])?;
        let [report] = &reports[..] else {
            panic!("a matrix is one launch")
        };
        let (read, written) = (
            128 * 128 * size_of::<T>() as u64,
            128 * 128 * size_of::<U>() as u64,
        );
        let (loads, stores) = (
            report.traffic("ld.global.v"),
            report.traffic("st.global.v4"),
        );
        assert_eq!(
            (loads.global_bytes_read, stores.global_bytes_written),
            (read, written)
        );
        // When it narrows, a thread's run is a sector, which it loads in two halves.
        let requests_per_sector = read.div_ceil(written);
        assert_eq!(32 * loads.global_sectors, read * requests_per_sector);
        assert_eq!(32 * stores.global_sectors, written);
        let all = report.traffic("");
        assert_eq!(
            (
                all.shared_bytes_written,
                all.shared_bytes_read,
                all.bank_conflicts
            ),
            (written, written, 0)
        );
        Ok(())
    }
    for_each_stock_pair!(pair)
}

#[test]
fn a_transpose_past_the_grids_limits_is_cut_into_launches() -> Outcome {
    let device = Device::emulator();
    let shape = [65536, 16, 1 << 19];
    let claim = |pointer, strides: [usize; 3]| {
        // SAFETY: the launches are only recorded.
        unsafe { TensorViewMut::<Complex64, _>::from_raw_parts(&device, pointer, &shape, &strides) }
    };
    let (source, mut target) = (
        claim(1 << 50, [1 << 23, 1, 16])?,
        claim(2 << 50, [1 << 23, 1 << 19, 1])?,
    );
    let sequence = Sequence::record(&device, |recorder| convert(recorder, &source, &mut target))?;
    assert_eq!(format!("{sequence:?}"), "Sequence { steps: 4, .. }");
    Ok(())
}

#[test]
fn an_axis_past_32_bits_is_cut_into_launches() -> Outcome {
    let device = Device::emulator();
    let claim = |pointer| {
        // SAFETY: the launches are only recorded.
        unsafe { TensorViewMut::<u8, _>::from_raw_parts(&device, pointer, &[(1 << 32) + 1], &[1]) }
    };
    let sequence = Sequence::record(&device, |recorder| {
        convert(recorder, &claim(1 << 40)?, &mut claim(2 << 40)?)
    })?;
    assert_eq!(format!("{sequence:?}"), "Sequence { steps: 5, .. }");
    Ok(())
}

#[test]
fn scalars_and_empty_tensors_convert_and_mismatches_are_refused() -> Outcome {
    let device = Device::from_env()?;
    let stream = Stream::new(&device)?;
    let mut scalar = converted::<i8>(&stream, &DeviceTensor::full(&device, &[], 7.5)?)?;
    assert_eq!(
        converted::<f16>(&stream, &DeviceTensor::<f32>::zeros(&device, &[2, 0])?)?.shape(),
        [2, 0]
    );
    assert!(matches!(
        convert(&stream, &DeviceTensor::full(&device, &[1], 1)?, &mut scalar),
        Err(Error::ShapeMismatch { .. })
    ));
    assert!(matches!(
        convert(
            &stream,
            &DeviceTensor::full(&Device::emulator(), &[], 1)?,
            &mut scalar
        ),
        Err(Error::WrongDevice { .. })
    ));
    assert_eq!(scalar.to_vec()?, [7]);
    Ok(())
}
