//! The pointers and iterators that CuTe prints in front of a tensor's layout.
//!
//! Most say nothing about offsets. But a swizzle that is part of a pointer acts on byte addresses,
//! so its meaning depends on the element's width and on the address.

use super::cursor::BASIS_STRIDE;
use super::{Cause, Cursor, ParseError};
use crate::algebra::DynSwizzle;

/// What a pointer does to a layout's offsets: it adds `offset`, and then swizzles.
pub(crate) struct Pointer {
    pub(crate) swizzle: DynSwizzle,
    pub(crate) offset: usize,
}

/// A pointer as it is printed.
#[derive(Default)]
struct Printed {
    element_bits: Option<usize>,
    /// In bits. One that is unknown is taken to be aligned.
    address: u128,
    is_sparse: bool,
    byte_swizzle: Option<DynSwizzle>,
}

impl Printed {
    fn in_elements(&self) -> Result<Pointer, Cause> {
        let Some(swizzle) = self.byte_swizzle.filter(|swizzle| swizzle.bits() > 0) else {
            return Ok(Pointer::at(0));
        };
        let width = self.element_bits.ok_or(Cause::Refused(
            "a swizzle of byte addresses needs the element's width, which this pointer lacks",
        ))?;
        let refused = |reason| Err(Cause::ByteSwizzle(width, reason));
        if self.is_sparse {
            return refused("a sparse pointer gives several elements one address");
        }
        if !width.is_power_of_two() {
            return refused("their width is not a power of two");
        }
        let Some(base) = (swizzle.base() + 3).checked_sub(width.ilog2()) else {
            return refused("it would tear them apart");
        };
        let period = 8_u128 << (swizzle.base() + swizzle.bits() + swizzle.shift().unsigned_abs());
        let phase = self.address % period;
        if !phase.is_multiple_of(width as u128) {
            return refused("the address is not aligned to them");
        }
        Ok(Pointer {
            swizzle: DynSwizzle::new(swizzle.bits(), base, swizzle.shift())
                .map_err(Cause::Algebra)?,
            offset: (phase / width as u128) as usize,
        })
    }
}

impl Pointer {
    fn at(offset: usize) -> Self {
        Self {
            swizzle: DynSwizzle::IDENTITY,
            offset,
        }
    }
}

impl Cursor<'_> {
    /// Reads a pointer, if one is next, with the swizzle that may stand before it.
    pub(crate) fn pointer(&mut self) -> Result<Option<Pointer>, ParseError> {
        let (start, mut ahead) = (self.position(), *self);
        let mut printed = Printed {
            byte_swizzle: ahead.swizzle()?,
            ..Printed::default()
        };
        if printed.byte_swizzle.is_some() && !ahead.eat("_") && !ahead.eat_compose() {
            return Ok(None);
        }
        let Some(name) = ahead.name() else {
            return Ok(None);
        };
        match name {
            "ArithTuple" => return Err(BASIS_STRIDE.at(start)),
            // With a number in place of the tuple, it only counts.
            _ if self.eat("ArithTuple") => {
                return Ok(Some(Pointer::at(self.number(usize::MAX, "a number")?)));
            }
            "counting_iter" if printed.byte_swizzle.is_none() => {
                ahead.expect("(", "'('")?;
                let offset = ahead.number(usize::MAX, "a number")?;
                ahead.expect(")", "')'")?;
                *self = ahead;
                return Ok(Some(Pointer::at(offset)));
            }
            "GMMA" | "UMMA" if ahead.eat("::DescriptorIterator") => {}
            "vector" if ahead.eat("<") => {
                ahead.take_while(|c| c.is_ascii_alphanumeric());
                ahead.expect(">", "'>'")?;
            }
            "ptr" if ahead.eat("<") => {
                ahead.python_fields(&mut printed)?;
                ahead.expect(">", "',' or '>'")?;
            }
            "raw_ptr" if ahead.eat("(") => {
                printed.address = ahead.address();
                ahead.expect(":", "':'")?;
                ahead.python_fields(&mut printed)?;
                ahead.expect(")", "',' or ')'")?;
            }
            _ if ahead.is_in_cpp_pointer(name) => ahead.cpp_pointer(name, &mut printed)?,
            _ => return Ok(None),
        }
        *self = ahead;
        (printed.in_elements().map(Some)).map_err(|cause| cause.at(start))
    }

    /// Reads what comes before the layout in `!cute.memref<f16, smem, S<3,4,3>, "layout">`.
    pub(crate) fn memref(&mut self) -> Result<Pointer, ParseError> {
        let (start, mut printed) = (self.position(), Printed::default());
        self.python_fields(&mut printed)?;
        printed.in_elements().map_err(|cause| cause.at(start))
    }

    /// Reads what comes before the layout in `!cute.coord_tensor<"0", "layout">`.
    pub(crate) fn quoted_counter(&mut self) -> Result<Pointer, ParseError> {
        self.expect("\"", "a quotation mark")?;
        if self.is_at('(') {
            return Err(BASIS_STRIDE.at(self.position()));
        }
        let offset = self.number(usize::MAX, "a number")?;
        self.expect("\",", "'\",'")?;
        Ok(Pointer::at(offset))
    }

    /// Reads what comes before the layout in `tensor<0 o …>` or `Tensor<0x7f00@gmem o …>`, if it is next.
    pub(crate) fn bare_pointer(&mut self) -> Option<Pointer> {
        let mut ahead = *self;
        ahead.address();
        if ahead.eat("@") && ahead.name().is_some() && ahead.eat_compose() {
            *self = ahead;
            return Some(Pointer::at(0));
        }
        self.inner_offset().map(Pointer::at)
    }

    /// Whether the name that was just passed starts a pointer of C++.
    fn is_in_cpp_pointer(&self, name: &str) -> bool {
        (name.ends_with("ptr") || name.ends_with("mem_")) && self.is_at('[')
            || name.ends_with("sparse") && self.is_at('<')
            || width_in_name(name).is_some()
    }

    /// Reads the rest of `smem_ptr[16b](0x400)`, `smem_sparse<2>_ptr[8b](unset)` and their like.
    fn cpp_pointer(&mut self, name: &str, printed: &mut Printed) -> Result<(), ParseError> {
        printed.element_bits = width_in_name(name);
        if name.ends_with("sparse") {
            printed.is_sparse = true;
            self.take_while(|c| c.is_ascii_alphanumeric() || "<>_".contains(c));
        }
        if self.eat("[") {
            printed.element_bits = Some(self.number(usize::MAX, "the element's width")?);
            self.expect("b]", "'b]'")?;
        }
        if self.eat("(") {
            printed.address = self.address();
            if name.ends_with("subptr") && self.eat(".") {
                printed.address += self.number(u8::MAX.into(), "a bit's index")? as u128;
            }
            // Such as `unset`, or `(nil)`.
            let is_nested = self.eat("(");
            self.take_while(|c| !"()".contains(c));
            for _ in 0..=usize::from(is_nested) {
                self.expect(")", "')'")?;
            }
        }
        Ok(())
    }

    /// Reads `f16, smem, align<1024>, S<3,4,3>`.
    fn python_fields(&mut self, printed: &mut Printed) -> Result<(), ParseError> {
        let name = self.name().ok_or(self.expected("the element's type"))?;
        let mut numbers = name.split(|c: char| !c.is_ascii_digit());
        printed.element_bits = numbers.find_map(|digits| digits.parse().ok());
        while self.eat(",") {
            let start = self.position();
            if let Some(swizzle) = self.swizzle()? {
                if printed.byte_swizzle.replace(swizzle).is_some() {
                    return Err(Cause::SecondSwizzle.at(start));
                }
            } else if self.name().is_some() && self.eat("<") {
                self.number(usize::MAX, "a number")?;
                self.expect(">", "'>'")?;
            }
        }
        Ok(())
    }

    /// Passes a hexadecimal address, if one is next, and gives it in bits.
    fn address(&mut self) -> u128 {
        // Windows prints 16 digits and no `0x`.
        let mut ahead = *self;
        let is_marked = ahead.eat("0x");
        let digits = ahead.take_while(|c| c.is_ascii_hexdigit());
        match u64::from_str_radix(digits, 16) {
            Ok(bytes) if is_marked || digits.len() == 16 => {
                *self = ahead;
                8 * u128::from(bytes)
            }
            _ => 0,
        }
    }
}

/// Early versions of CuTe print `smem_ptr_16b`.
fn width_in_name(name: &str) -> Option<usize> {
    name.rsplit_once("ptr_")?.1.strip_suffix('b')?.parse().ok()
}
