//! Element types and their conversions.

use std::fmt::Debug;

use tilewright_host::{
    Complex32, Complex64, DType, DeviceTensor, HostTensor, PinnedTensor, Plain, Scalar, bf16, e4m3,
    e5m2, f16,
};

use crate::{Outcome, device};

fn survives_the_device<T: Plain + PartialEq + Debug>(value: T) -> Outcome {
    let mut tensor = DeviceTensor::zeros(&device(), &[2, 2])?;
    tensor.view_mut().select(1, 1)?.fill(value)?;
    assert_eq!(
        tensor.view().transposed().to_vec()?,
        [T::zeroed(), T::zeroed(), value, value]
    );
    Ok(())
}

#[test]
fn every_number_type_has_a_name_and_a_size() -> Outcome {
    macro_rules! check {
        ($($type:ty: $name:literal),*) => {$(
            assert_eq!((<$type>::DTYPE.to_string(), <$type>::DTYPE.bytes()), ($name.to_owned(), size_of::<$type>()));
            assert!(1.cast::<$type>().cast::<f64>() == 1.0);
            survives_the_device(1.cast::<$type>())?;
        )*};
    }
    check!(bool: "bool", i8: "i8", i16: "i16", i32: "i32", i64: "i64", u8: "u8", u16: "u16", u32: "u32", u64: "u64");
    check!(e4m3: "e4m3", e5m2: "e5m2");
    check!(f16: "f16", bf16: "bf16", f32: "f32", f64: "f64", Complex32: "c32", Complex64: "c64");
    assert_eq!(<Complex32 as Scalar>::Real::DTYPE, DType::F32);
    assert_eq!(
        DeviceTensor::from_slice(&device(), &[2], &[true, false])?
            .as_bytes()
            .to_vec()?,
        [1, 0]
    );
    Ok(())
}

#[test]
fn a_plain_type_of_ones_own_is_an_element() -> Outcome {
    #[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Pixel([u8; 3]);
    survives_the_device(Pixel([1, 2, 3]))
}

#[test]
fn tensors_convert_on_the_host() -> Outcome {
    let floats = PinnedTensor::from_slice(&device(), &[2, 2], &[0.1_f32, 1e9, -2.9, f32::NAN])?;
    let halves = floats.view().transposed().convert::<f16>()?;
    assert_eq!(
        halves.convert::<f32>()?.to_vec()?[..3],
        [0.099_975_586, -2.900_390_6, f32::INFINITY]
    );
    assert_eq!(floats.convert::<i8>()?.to_vec()?, [0, 127, -2, 0]);
    assert_eq!(
        HostTensor::from_vec(&[2], vec![-1_i64, 256])?
            .convert::<u8>()?
            .to_vec()?,
        [255, 0]
    );
    let complex = Complex64::new(0.0, 2.0);
    assert_eq!(
        (complex.cast(), complex.cast(), complex.cast()),
        (0.0_f32, true, Complex32::new(0.0, 2.0))
    );
    Ok(())
}

/// Each value is just past a tie, by less than an `f32` can hold.
#[test]
fn narrowing_rounds_once() {
    let tiny = 2.0_f64.powi(-40);
    assert_eq!(
        (1.0 + 2.0_f64.powi(-11) + tiny).cast::<f16>().to_bits(),
        0x3C01
    );
    assert_eq!((1.0 + 2.0_f64.powi(-11)).cast::<f16>().to_bits(), 0x3C00);
    assert_eq!(
        (-1.0 - 3.0 * 2.0_f64.powi(-8) + tiny)
            .cast::<bf16>()
            .to_bits(),
        0xBF81
    );
    assert_eq!(
        ((1_i64 << 60) + (1 << 52) + 1).cast::<bf16>().to_f64(),
        2.0_f64.powi(60) + 2.0_f64.powi(53)
    );
    assert_eq!(
        [1e300, -1e-300].map(|value| value.cast::<bf16>().to_bits()),
        [0x7F80, 0x8000]
    );
}

/// Every value comes back, and a number between two goes to the nearer, or on a tie to the even.
#[test]
fn eight_bit_floats_round_to_nearest_even_and_saturate() {
    macro_rules! check {
        ($type:ty: $least:expr, $most:expr) => {
            let value = |bits: u8| <$type>::from_bits(bits).cast::<f64>();
            let bits = |value: f64| value.cast::<$type>().to_bits();
            let largest = <$type>::MAX.to_bits();
            assert_eq!([value(1), value(largest)], [$least, $most]);
            for low in 0..largest {
                let tie = value(low).midpoint(value(low + 1));
                let near = [value(low), tie.next_down(), tie, tie.next_up()];
                let expected = [low, low, low + low % 2, low + 1];
                assert_eq!(near.map(bits), expected);
                assert_eq!(near.map(|x| bits(-x)), expected.map(|bits| bits | 0x80));
            }
            assert_eq!([$most, 2.0 * $most, 1e300].map(bits), [largest; 3]);
            assert!(value(bits(f64::NAN)).is_nan() && value(0xff).is_nan());
        };
    }
    check!(e4m3: 2.0_f64.powi(-9), 448.0);
    check!(e5m2: 2.0_f64.powi(-16), 57344.0);
    assert!(f32::INFINITY.cast::<e4m3>().to_f32().is_nan());
    assert_eq!(f32::NEG_INFINITY.cast::<e5m2>().to_bits(), 0xfc);
    for bits in 0..=u8::MAX {
        let half = f16::from_bits(u16::from(bits) << 8).to_f32();
        assert_eq!(e5m2::from_bits(bits).to_string(), half.to_string());
    }
}
