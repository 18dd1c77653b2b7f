//! The CUDA system calls: `vprintf` and `__assertfail`.

mod field;

use field::Field;

use super::Cluster;
use crate::FaultKind;
use crate::check::{Actor, Outcome};
use crate::numeric::Scalar;

/// The size of CUDA's buffer for printed text. A cluster's text beyond it is dropped.
const MAX_OUTPUT: usize = 1 << 20;
/// What `%s` prints for a null pointer.
const NULL: &[u8] = b"(null)";

/// The arguments of `vprintf`, each aligned to its size.
struct Arguments {
    next: u64,
    count: u64,
}

impl Cluster<'_> {
    pub(super) fn system_call(
        &mut self,
        actor: Actor,
        name: &str,
        arguments: &[u64],
    ) -> Outcome<u64> {
        match (name, arguments) {
            ("vprintf", &[format, next]) => self.print(actor, format, Arguments { next, count: 0 }),
            ("__assertfail", &[message, file, line, ..]) => {
                let (message, file) = (
                    self.string(actor, message, MAX_OUTPUT)?,
                    self.string(actor, file, MAX_OUTPUT)?,
                );
                let [message, file] = [&message, &file].map(|bytes| String::from_utf8_lossy(bytes));
                Err(actor.problem(
                    FaultKind::Assertion,
                    format!("{file}:{}: {message}", line as u32),
                ))
            }
            _ => Err(actor.problem(
                FaultKind::Unsupported,
                format!("the module does not define the function `{name}`"),
            )),
        }
    }

    fn string(&mut self, actor: Actor, address: u64, limit: usize) -> Outcome<Vec<u8>> {
        let mut bytes = Vec::new();
        while address != 0 && bytes.len() < limit {
            match self.read_value(actor, address + bytes.len() as u64, 1)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(bytes)
    }

    fn argument(&mut self, actor: Actor, arguments: &mut Arguments, size: usize) -> Outcome<u64> {
        let address = arguments
            .next
            .checked_next_multiple_of(size as u64)
            .unwrap_or(0);
        (arguments.next, arguments.count) =
            (address.wrapping_add(size as u64), arguments.count + 1);
        self.read_value(actor, address, size)
    }

    /// Returns the count of arguments, as CUDA does, or -1 if there is no format.
    fn print(&mut self, actor: Actor, format: u64, mut arguments: Arguments) -> Outcome<u64> {
        if format == 0 {
            return Ok(u64::MAX);
        }
        let format = self.string(actor, format, MAX_OUTPUT)?;
        let mut rest = &format[..];
        while !rest.is_empty() {
            let text = match take(&mut rest, |byte| byte != b'%') {
                [] => self.convert(actor, &mut rest, &mut arguments)?,
                plain => plain.to_vec(),
            };
            self.output
                .extend(text.iter().take(MAX_OUTPUT - self.output.len()));
        }
        Ok(arguments.count)
    }

    /// Takes the conversion that starts `rest`, and gives its text.
    fn convert(
        &mut self,
        actor: Actor,
        rest: &mut &[u8],
        arguments: &mut Arguments,
    ) -> Outcome<Vec<u8>> {
        let whole = *rest;
        rest.split_off_first();
        let mut flags = take(rest, |byte| b"-+ #0'".contains(&byte)).to_vec();
        let width = self.count(actor, rest, arguments)?;
        flags.extend((width < 0).then_some(b'-'));
        let precision = match eat(rest, b'.') {
            true => usize::try_from(self.count(actor, rest, arguments)?).ok(),
            false => None,
        };
        let length = take(rest, |byte| b"hljztL".contains(&byte));
        let field = Field {
            flags,
            width: width.unsigned_abs(),
            precision,
            conversion: rest.split_off_first().copied().unwrap_or(0),
        };
        let bits = match (length, field.conversion) {
            (b"", b'p') | (b"l" | b"ll" | b"j" | b"z" | b"t", _) => Some(64),
            (b"", _) => Some(32),
            (b"h", _) => Some(16),
            (b"hh", _) => Some(8),
            _ => None,
        };
        Ok(match (field.conversion, length, bits) {
            (b'%', b"", _) => vec![b'%'],
            (b'c', b"", _) => field.text(&[self.argument(actor, arguments, 4)? as u8]),
            (b's', b"", _) => match self.argument(actor, arguments, 8)? {
                0 if precision.is_none_or(|most| most >= NULL.len()) => field.text(NULL),
                start => field.text(&self.string(actor, start, precision.unwrap_or(MAX_OUTPUT))?),
            },
            (kind @ (b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'p'), _, Some(bits)) => {
                let scalar = match kind {
                    b'd' | b'i' => Scalar::Signed(bits),
                    _ => Scalar::Unsigned(bits),
                };
                // C passes anything narrower as an `int`.
                let value = self.argument(actor, arguments, scalar.bytes().max(4))?;
                field.integer(scalar.integer(value))
            }
            // A GPU's `long double` is a `double`.
            (kind, b"" | b"l" | b"L", _) if b"aAeEfFgG".contains(&kind) => {
                field.float(f64::from_bits(self.argument(actor, arguments, 8)?))
            }
            _ => {
                let text = String::from_utf8_lossy(&whole[..whole.len() - rest.len()]);
                let message = format!("`vprintf` cannot format `{text}`");
                return Err(actor.problem(FaultKind::InvalidOperand, message));
            }
        })
    }

    /// A width or a precision: its digits, or an argument if it is `*`.
    fn count(
        &mut self,
        actor: Actor,
        rest: &mut &[u8],
        arguments: &mut Arguments,
    ) -> Outcome<isize> {
        const MOST: isize = MAX_OUTPUT as isize;
        if eat(rest, b'*') {
            return Ok((self.argument(actor, arguments, 4)? as i32 as isize).clamp(-MOST, MOST));
        }
        let digits = take(rest, |byte| byte.is_ascii_digit()).iter();
        Ok(digits.fold(0, |count, digit| {
            MOST.min(10 * count + isize::from(digit - b'0'))
        }))
    }
}

/// Takes the bytes that start `rest` and pass the test.
fn take<'a>(rest: &mut &'a [u8], test: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|&&byte| test(byte)).count());
    taken
}

fn eat(rest: &mut &[u8], byte: u8) -> bool {
    rest.first() == Some(&byte) && rest.split_off_first().is_some()
}
