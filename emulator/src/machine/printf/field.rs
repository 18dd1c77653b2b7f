//! One conversion of C's `printf`, such as `%-8.3f`, and the text that it gives a value.

/// No `f64` has a digit other than zero beyond this place.
const EXACT_DIGITS: usize = 1074;
/// The hexadecimal digits of an `f64`'s fraction.
const HEX_DIGITS: usize = 13;

#[derive(Default)]
pub(super) struct Field {
    /// Any of `-+ #0`.
    pub(super) flags: Vec<u8>,
    pub(super) width: usize,
    pub(super) precision: Option<usize>,
    pub(super) conversion: u8,
}

impl Field {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    /// Pads with spaces. It takes bytes, since a caller may split a character between two calls.
    pub(super) fn text(&self, bytes: &[u8]) -> Vec<u8> {
        let spaces = vec![b' '; self.width.saturating_sub(bytes.len())];
        match self.has(b'-') {
            true => [bytes, &spaces].concat(),
            false => [&spaces, bytes].concat(),
        }
    }

    pub(super) fn integer(&self, value: i128) -> Vec<u8> {
        let (size, is_alternate) = (value.unsigned_abs(), self.has(b'#'));
        let digits = match self.conversion {
            b'p' if value == 0 => return self.text(b"(nil)"),
            _ if value == 0 => String::new(),
            b'o' => format!("{size:o}"),
            b'x' | b'X' | b'p' => format!("{size:x}"),
            _ => size.to_string(),
        };
        let mut least = self.precision.unwrap_or(1);
        if is_alternate && self.conversion == b'o' {
            least = least.max(digits.len() + 1);
        }
        let prefix = match self.conversion {
            b'd' | b'i' => self.sign(value < 0),
            b'x' | b'X' if is_alternate && value != 0 => "0x",
            b'p' => "0x",
            _ => "",
        };
        let digits = zeros(least.saturating_sub(digits.len())) + &digits;
        self.number(prefix, &digits, self.precision.is_none())
    }

    pub(super) fn float(&self, value: f64) -> Vec<u8> {
        let (sign, size) = (self.sign(value.is_sign_negative()), value.abs());
        if !value.is_finite() {
            return self.number(sign, if value.is_nan() { "nan" } else { "inf" }, false);
        }
        let precision = self.precision.unwrap_or(6);
        let (prefix, (mut digits, exponent)) = match self.conversion.to_ascii_lowercase() {
            b'f' => ("", fixed(size, precision)),
            b'e' => ("", scientific(size, precision)),
            b'g' => ("", general(size, precision.max(1), self.has(b'#'))),
            _ => ("0x", hexadecimal(size, self.precision)),
        };
        if digits.ends_with('.') && !self.has(b'#') {
            digits.pop();
        }
        self.number(&[sign, prefix].concat(), &(digits + &exponent), true)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match () {
            _ if is_negative => "-",
            _ if self.has(b'+') => "+",
            _ if self.has(b' ') => " ",
            _ => "",
        }
    }

    fn number(&self, prefix: &str, digits: &str, takes_zeros: bool) -> Vec<u8> {
        let fills = takes_zeros && self.has(b'0') && !self.has(b'-');
        let room = self.width.saturating_sub(prefix.len() + digits.len());
        let mut text = [prefix, &zeros(if fills { room } else { 0 }), digits].concat();
        if self.conversion.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        self.text(text.as_bytes())
    }
}

/// Digits that always have a point, and the exponent's text.
type Parts = (String, String);

fn zeros(count: usize) -> String {
    "0".repeat(count)
}

/// Completes digits that Rust wrote to at most [`EXACT_DIGITS`] places.
fn extended(digits: &str, precision: usize) -> String {
    let point = if precision == 0 { "." } else { "" };
    [
        digits,
        point,
        &zeros(precision.saturating_sub(EXACT_DIGITS)),
    ]
    .concat()
}

fn fixed(size: f64, precision: usize) -> Parts {
    let digits = format!("{size:.*}", precision.min(EXACT_DIGITS));
    (extended(&digits, precision), String::new())
}

fn scientific(size: f64, precision: usize) -> Parts {
    let (digits, exponent) = rounded(size, precision);
    (digits, format!("e{exponent:+03}"))
}

fn rounded(size: f64, precision: usize) -> (String, isize) {
    let text = format!("{size:.*e}", precision.min(EXACT_DIGITS));
    let (digits, exponent) = text.split_once('e').expect("the number is finite");
    let exponent = exponent.parse().expect("Rust wrote it");
    (extended(digits, precision), exponent)
}

fn general(size: f64, significant: usize, keeps_zeros: bool) -> Parts {
    let (_, exponent) = rounded(size, significant - 1);
    let (mut digits, exponent) = match (significant - 1).checked_add_signed(-exponent) {
        Some(precision) if exponent >= -4 => fixed(size, precision),
        _ => scientific(size, significant - 1),
    };
    if !keeps_zeros {
        digits.truncate(digits.trim_end_matches('0').len());
    }
    (digits, exponent)
}

fn hexadecimal(size: f64, precision: Option<usize>) -> Parts {
    let (biased, fraction) = (size.to_bits() >> 52, size.to_bits() % (1 << 52));
    let significand = u64::from(biased != 0) << 52 | fraction;
    let needed = HEX_DIGITS - fraction.trailing_zeros().min(52) as usize / 4;
    let precision = precision.unwrap_or(needed);
    let kept = precision.min(HEX_DIGITS);
    // The significand and a power of two are both exact as `f64`, and so is their quotient.
    let scaled = significand as f64 / (1_u64 << (4 * (HEX_DIGITS - kept))) as f64;
    let mut digits = format!("{:01$x}", scaled.round_ties_even() as u64, kept + 1);
    digits.insert(1, '.');
    let exponent = match size {
        0.0 => 0,
        _ => biased.max(1) as i64 - 1023,
    };
    (digits + &zeros(precision - kept), format!("p{exponent:+}"))
}
