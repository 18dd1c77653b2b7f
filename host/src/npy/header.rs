//! Prepares a file's header for `npyz`, whose parser knows only Python 3, takes time exponential
//! in the depth of brackets, and multiplies extents unchecked.

use std::io::{self, ErrorKind, Read};

use npyz::NpyHeader;

use super::{invalid, unreadable_type};

const MAGIC: &[u8] = b"\x93NUMPY";
/// Far more than NumPy's 64 axes need.
const MAX_BYTES: u64 = 1 << 20;
const MAX_BYTES_UNPADDED: usize = 4096;
/// An array of numbers needs two: the dictionary's and the shape's.
const MAX_BRACKETS: usize = 4;

/// Reads up to the first element. Also tells whether the type was `f1`, which it gives as `V1`.
pub(super) fn read(file: &mut impl Read) -> io::Result<(NpyHeader, bool)> {
    let header = read_text(file).and_then(|text| {
        let text = as_python_3(&text);
        let is_f1 = text.contains("'<f1'");
        let text = text.replace("'<f1'", "'<V1'");
        check_limits(&text)?;
        let length = (text.len() as u32).to_le_bytes();
        NpyHeader::from_reader(&[MAGIC, &[3, 0], &length, text.as_bytes()].concat()[..])
            .map(|header| (header, is_f1))
            .map_err(malformed)
    });
    header.map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => invalid("it ends inside its header"),
        _ => error,
    })
}

fn read_text(file: &mut impl Read) -> io::Result<String> {
    let mut start = Vec::new();
    file.take(8).read_to_end(&mut start)?;
    let length_bytes = match start.strip_prefix(MAGIC) {
        Some([1, 0]) => 2,
        Some([2 | 3, 0]) => 4,
        Some([major, minor]) => {
            return Err(malformed(format!("unsupported version {major}.{minor}")));
        }
        Some(_) => return Err(ErrorKind::UnexpectedEof.into()),
        None if start.starts_with(b"PK") => {
            return Err(malformed(
                "it is a zip archive, such as .npz: unzip it, and name one of its arrays",
            ));
        }
        None => return Err(malformed("it does not start with \\x93NUMPY")),
    };
    let mut length = [0; 8];
    file.read_exact(&mut length[..length_bytes])?;
    let length = u64::from_le_bytes(length);
    if length > MAX_BYTES {
        return Err(too_long(length));
    }
    let mut text = vec![0; length as usize];
    file.read_exact(&mut text)?;
    if text.ends_with(b"\r") {
        return Err(malformed(
            "it was copied as text, which changed its line feeds",
        ));
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// Drops the padding, the `L` of Python 2's `3L`, and the `u` of its `u'shape'`.
fn as_python_3(text: &str) -> String {
    let unpadded = Vec::from_iter(text.split_ascii_whitespace()).join(" ");
    let mut kept = String::new();
    for (index, c) in unpadded.char_indices() {
        let is_python_2 = match c {
            'L' => kept.ends_with(|before: char| before.is_ascii_digit()),
            'u' => unpadded[index + 1..].starts_with(['\'', '"']),
            _ => false,
        };
        if !is_python_2 {
            kept.push(c);
        }
    }
    kept
}

fn check_limits(text: &str) -> io::Result<()> {
    if text.contains("'descr': [") {
        return Err(unreadable_type("a record of fields"));
    }
    let brackets = text.matches(['(', '[', '{']).count();
    if brackets > MAX_BRACKETS {
        return Err(malformed(format!(
            "its header opens {brackets} brackets, where an array of numbers has 2"
        )));
    }
    if text.len() > MAX_BYTES_UNPADDED {
        return Err(too_long(text.len() as u64));
    }
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let is_respelled = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit()) && word.contains(['x', 'o', 'b', '_'])
    };
    if text.contains(['+', '-']) || words.clone().any(|word| is_respelled(&word.to_lowercase())) {
        return Err(malformed(
            "its extents must be plain decimal numbers, with no sign",
        ));
    }
    let extents: Vec<u64> = words.filter_map(|word| word.parse().ok()).collect();
    let size = (extents.iter()).try_fold(1_u64, |size, &extent| size.checked_mul(extent.max(1)));
    match size {
        Some(_) => Ok(()),
        None => Err(invalid(format!("its shape {extents:?} is too large"))),
    }
}

fn too_long(bytes: u64) -> io::Error {
    malformed(format!(
        "its header has {bytes} bytes, more than any array of numbers needs"
    ))
}

fn malformed(problem: impl std::fmt::Display) -> io::Error {
    invalid(format!("it is not a valid .npy file: {problem}"))
}
