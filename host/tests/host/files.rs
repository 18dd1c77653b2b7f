//! `.npy` files.

use std::fs;
use std::path::{Path, PathBuf};

use tilewright_host::{
    Complex32, DType, DeviceTensor, HostTensor, Result, Scalar, TaggedTensor, bf16, f16, npy,
};

use crate::{Outcome, assert_refused, device};

/// A file as `numpy.lib.format` lays it out.
fn npy_bytes(version: u8, descr: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}");
    with_header(version, &header, data)
}

fn with_header(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let length_bytes = if version == 1 { 2 } else { 4 };
    let width = 128 - 8 - length_bytes - 1;
    let header = format!("{header:width$}\n");
    [
        b"\x93NUMPY",
        &[version, 0][..],
        &header.len().to_le_bytes()[..length_bytes],
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn read_bytes(bytes: &[u8]) -> Result<TaggedTensor> {
    read_bytes_with(npy::read, bytes)
}

fn read_bytes_with(
    read: fn(PathBuf) -> Result<TaggedTensor>,
    bytes: &[u8],
) -> Result<TaggedTensor> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input.npy");
    fs::write(&path, bytes).unwrap();
    read(path)
}

#[test]
fn untyped_pairs_of_bytes_are_bf16_only_on_request() -> Outcome {
    let values = [1.0, 2.0, -3.5, 256.0].map(bf16::from_f32);
    for (descr, data) in [
        ("'<V2'", values.map(bf16::to_le_bytes)),
        ("'|V2'", values.map(bf16::to_le_bytes)),
        ("'>V2'", values.map(bf16::to_be_bytes)),
    ] {
        let bytes = npy_bytes(1, descr, true, "(2, 2)", data.as_flattened());
        let file = read_bytes_with(npy::read_with_bf16, &bytes)?;
        assert_eq!(file.dtype(), DType::Bf16);
        assert_eq!(file.convert::<f32>()?.to_vec()?, [1.0, -3.5, 2.0, 256.0]);
        assert_refused!(read_bytes(&bytes), File, "input.npy", "read_with_bf16");
    }
    let of_type = |descr| npy_bytes(1, descr, false, "(1,)", &[0; 4]);
    for (descr, dtype) in [("'<f2'", DType::F16), ("'<u2'", DType::U16)] {
        let file = read_bytes_with(npy::read_with_bf16, &of_type(descr))?;
        assert_eq!(file.dtype(), dtype);
    }
    for descr in ["'<V1'", "'|V4'", "'|S2'"] {
        let file = read_bytes_with(npy::read_with_bf16, &of_type(descr));
        assert_refused!(file, File, "its type is");
    }
    Ok(())
}

/// The headers and bytes are those that NumPy saves for `ml_dtypes` 0.7.
#[test]
fn eight_bit_floats_are_read_as_ml_dtypes_saves_them() -> Outcome {
    let e5m2 = read_bytes(&npy_bytes(1, "'<f1'", false, "(2,)", b"<A"))?;
    assert_eq!(e5m2.dtype(), DType::E5m2);
    assert_eq!(e5m2.convert::<f32>()?.to_vec()?, [1.0, 2.5]);
    for descr in ["'<V1'", "'|V1'"] {
        let bytes = npy_bytes(1, descr, false, "(2,)", b"8B");
        let e4m3 = read_bytes_with(npy::read_with_e4m3, &bytes)?;
        assert_eq!(e4m3.dtype(), DType::E4m3);
        assert_eq!(e4m3.convert::<f32>()?.to_vec()?, [1.0, 2.5]);
        assert_refused!(read_bytes(&bytes), File, "input.npy", "read_with_e4m3");
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("widened.npy");
    npy::write(&path, &e5m2.convert::<tilewright_host::e5m2>()?)?;
    assert_eq!(npy::read(&path)?.convert::<f32>()?.to_vec()?, [1.0, 2.5]);
    Ok(())
}

#[test]
fn headers_of_python_2_and_other_writers_are_read() -> Outcome {
    for header in [
        "{'descr': '|u1', 'fortran_order': False, 'shape': (2L, 3L), }",
        "{u'descr': u'|u1', u'fortran_order': False, u'shape': (2L, 3), }",
        r#"{"shape":(2,3,),"fortran_order":False,"descr":u"<u1"}"#,
        " {'descr': '|u1',\r\n\t'fortran_order': False, 'shape': [2L, 3L]}",
        &("{'descr': '|u1', 'fortran_order': False, 'shape': (2, 3)}".to_owned()
            + &" ".repeat(70_000)),
    ] {
        let file = read_bytes(&with_header(2, header, &[0, 1, 2, 3, 4, 5]))?;
        assert_eq!(file.shape(), [2, 3], "{header}");
        assert_eq!(file.convert::<u8>()?.to_vec()?, [0, 1, 2, 3, 4, 5]);
    }
    Ok(())
}

/// Parsing any of the nested ones would outlast the machine.
#[test]
fn deep_and_long_headers_are_refused_unparsed() {
    let with_shape = |shape: &str| read_bytes(&npy_bytes(2, "'<f4'", false, shape, &[]));
    for (open, close) in [
        ("[", "]"),
        ("(", ",)"),
        ("{", "}"),
        ("[", ""),
        ("[']',", "]"),
    ] {
        for depth in [64, 100_000] {
            let shape = format!("{}1{}", open.repeat(depth), close.repeat(depth));
            assert_refused!(with_shape(&shape), File, "input.npy", "brackets");
        }
    }
    for digits in [10_000, 2_000_000] {
        let shape = format!("({},)", "9".repeat(digits));
        assert_refused!(with_shape(&shape), File, "more than any array");
    }
    let record = format!("{}'<f4'{}", "[('x', ".repeat(64), ")]".repeat(64));
    let file = read_bytes(&npy_bytes(1, &record, false, "(1,)", &[0; 4]));
    assert_refused!(file, File, "its type is a record");
}

#[test]
fn every_order_and_version_reads_the_same() -> Outcome {
    for version in 1..=3 {
        for (is_fortran, values) in [
            (false, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]),
            (true, [0.0, 3.0, 1.0, 4.0, 2.0, 5.0]),
        ] {
            for (descr, data) in [
                ("'<f8'", values.map(f64::to_le_bytes)),
                ("'>f8'", values.map(f64::to_be_bytes)),
            ] {
                let file = read_bytes(&npy_bytes(
                    version,
                    descr,
                    is_fortran,
                    "(2, 3)",
                    data.as_flattened(),
                ))?;
                assert_eq!((file.dtype(), file.shape()), (DType::F64, &[2, 3][..]));
                assert_eq!(file.convert::<u8>()?.to_vec()?, [0, 1, 2, 3, 4, 5]);
            }
        }
    }
    assert_eq!(
        read_bytes(&npy_bytes(1, "'>f2'", false, "()", &[0x3E, 0]))?.with_type::<f16>()?[[]],
        f16::from_f32(1.5)
    );
    assert_eq!(
        read_bytes(&npy_bytes(1, "'|b1'", true, "(0, 4)", &[]))?.shape(),
        [0, 4]
    );
    Ok(())
}

#[test]
fn bad_files_are_named() {
    let good = npy_bytes(1, "'<f4'", false, "(3,)", &[0; 12]);
    assert_refused!(
        read_bytes(&good[..good.len() - 1]),
        File,
        "input.npy",
        "truncated",
        "after 2"
    );
    assert_refused!(read_bytes(&good[..40]), File, "input.npy", "header");
    for foreign in [&b""[..], b"1,2,3\n4,5,6\n", b"PK\x03\x04 an archive"] {
        assert_refused!(read_bytes(foreign), File, "input.npy", "not a valid .npy");
    }
    for descr in ["'<U2'", "'|O'", "'<M8[s]'", "'<f16'", "[('x', '<f4')]"] {
        assert_refused!(
            read_bytes(&npy_bytes(1, descr, false, "(1,)", &[0; 16])),
            File,
            "input.npy",
            "its type is"
        );
    }
    assert_refused!(
        read_bytes(&npy_bytes(1, "'<f4'", false, "(1000000000000,)", &[])),
        File,
        "truncated"
    );
    assert_refused!(
        read_bytes(&npy_bytes(
            1,
            "'<f4'",
            false,
            "(4294967296, 4294967296)",
            &[]
        )),
        File,
        "too large"
    );
    assert_refused!(
        read_bytes(&npy_bytes(1, "'|b1'", false, "(1,)", &[2])),
        File,
        "input.npy"
    );
    for shape in [
        "(-1,)",
        "(0x100000000, 0X100000000)",
        "(4294967295+1, 4_294_967_296)",
    ] {
        let file = read_bytes(&npy_bytes(1, "'<f4'", false, shape, &[]));
        assert_refused!(file, File, "plain decimal numbers");
    }
    let as_text = [&good[..127], b"\r", &good[127..]].concat();
    assert_refused!(read_bytes(&as_text), File, "copied as text");
    assert_refused!(npy::read("no/such.npy"), File, "no/such.npy");
    assert_refused!(
        read_bytes(&good).unwrap().with_rank::<2>(),
        TypeMismatch,
        "input.npy",
        "f32 of shape [3]"
    );
}

#[test]
fn what_is_written_reads_back() -> Outcome {
    fn round_trip<T: Scalar>(path: &Path, stored: DType) -> Outcome {
        let tensor =
            DeviceTensor::<T>::from_slice(&device(), &[2, 2], &[0, 1, 0, 0].map(Scalar::cast))?;
        npy::write(path, &tensor.transposed())?;
        let file = npy::read(path)?;
        assert_eq!(
            (file.dtype(), file.convert::<u8>()?.to_vec()?),
            (stored, vec![0, 0, 1, 0])
        );
        Ok(())
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("out.npy");
    round_trip::<bool>(&path, DType::Bool)?;
    round_trip::<u64>(&path, DType::U64)?;
    round_trip::<f16>(&path, DType::F16)?;
    round_trip::<bf16>(&path, DType::F32)?;
    round_trip::<Complex32>(&path, DType::C32)?;
    for shape in [&[][..], &[0], &[3, 0]] {
        npy::write(&path, &HostTensor::<i8>::zeros(shape)?)?;
        assert_eq!(npy::read(&path)?.shape(), shape);
    }
    assert_eq!(fs::read_dir(&folder)?.count(), 1);
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_file_is_replaced_whole_or_not_at_all() -> Outcome {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir()?;
    let [path, link, reader] =
        ["out.npy", "link.npy", "reader.npy"].map(|name| folder.path().join(name));
    let tensor = HostTensor::full(&[1], 1_u8)?;
    fs::write(&path, "old")?;
    fs::set_permissions(&path, PermissionsExt::from_mode(0o440))?;
    assert_refused!(npy::write(&path, &tensor), File, "out.npy", "read-only");
    assert_refused!(
        npy::write(folder.path().join("no/out.npy"), &tensor),
        File,
        "no/out.npy"
    );
    assert_refused!(npy::write(&folder, &tensor), File);

    fs::set_permissions(&path, PermissionsExt::from_mode(0o640))?;
    fs::hard_link(&path, &reader)?;
    symlink(&path, &link)?;
    npy::write(&link, &tensor)?;
    assert_eq!(
        fs::read(&reader)?,
        b"old",
        "the old file is never written to"
    );
    assert_eq!(
        (
            npy::read(&path)?.shape(),
            fs::metadata(&path)?.permissions().mode() & 0o777
        ),
        (&[1][..], 0o640)
    );
    assert!(link.is_symlink());
    Ok(())
}
