//! Loads and stores that name their address space.
//!
//! A pointer that has passed through a struct stays generic to LLVM, and costs `LD` and `ST`
//! where `LDG` or `LDS` would do, so every access is written out.

use core::marker::PhantomData;

use bytemuck::Pod;
use tilewright_layout::{Count, unroll};

use crate::ptx;

/// The accesses that move a `V` whose address is a multiple of `ALIGN`.
struct Accesses<V, A>(PhantomData<(V, A)>);

impl<V, Align: Count> Accesses<V, Align> {
    const BYTES: usize = 1 << (size_of::<V>() | Align::COUNT | 16).trailing_zeros();
}

impl<V, Align: Count> Count for Accesses<V, Align> {
    const COUNT: usize = size_of::<V>() / Self::BYTES;
}

macro_rules! address_space {
    ($load:ident, $store:ident, $space:literal, $address:ty, $class:ident) => {
        /// # Safety
        /// The address must hold a `V`, and be aligned to `Align` or to the size of `V`.
        #[inline]
        pub(crate) unsafe fn $load<V: Pod, Align: Count>(address: $address) -> V {
            let mut value = V::zeroed();
            let bytes = Accesses::<V, Align>::BYTES;
            unroll::<Accesses<V, Align>>(
                                |part| {
                    let address = address + (part * bytes) as $address;
                    let mut words = [0_u32; 4];
                    let [a, b, c, d] = &mut words;
                    // SAFETY: the part lies within the caller's value, and is aligned to its size.
                    unsafe {
                        match const { Accesses::<V, Align>::BYTES } {
                            1 => ptx!(concat!("ld.", $space, ".u8 {}, [{}];"), out(reg32) *a, in($class) address),
                            2 => ptx!(concat!("ld.", $space, ".u16 {}, [{}];"), out(reg32) *a, in($class) address),
                            4 => ptx!(concat!("ld.", $space, ".b32 {}, [{}];"), out(reg32) *a, in($class) address),
                            8 => ptx!(
                                concat!("ld.", $space, ".v2.b32 {{{}, {}}}, [{}];"),
                                out(reg32) *a, out(reg32) *b, in($class) address,
                            ),
                            _ => ptx!(
                                concat!("ld.", $space, ".v4.b32 {{{}, {}, {}, {}}}, [{}];"),
                                out(reg32) *a, out(reg32) *b, out(reg32) *c, out(reg32) *d, in($class) address,
                            ),
                        }
                        let target = (&raw mut value).cast::<u8>().add(part * bytes);
                        target.copy_from_nonoverlapping(words.as_ptr().cast(), bytes);
                    }
                },
            );
            value
        }

        /// # Safety
        /// The address must have room for a `V`, and be aligned to `Align` or to the size of `V`.
        #[inline]
        pub(crate) unsafe fn $store<V: Pod, Align: Count>(address: $address, value: V) {
            let bytes = Accesses::<V, Align>::BYTES;
            unroll::<Accesses<V, Align>>(
                                |part| {
                    let address = address + (part * bytes) as $address;
                    let mut words = [0_u32; 4];
                    // SAFETY: the part lies within the caller's value, and is aligned to its size.
                    unsafe {
                        let source = (&raw const value).cast::<u8>().add(part * bytes);
                        source.copy_to_nonoverlapping(words.as_mut_ptr().cast(), bytes);
                        let [a, b, c, d] = words;
                        match const { Accesses::<V, Align>::BYTES } {
                            1 => ptx!(concat!("st.", $space, ".u8 [{}], {};"), in($class) address, in(reg32) a),
                            2 => ptx!(concat!("st.", $space, ".u16 [{}], {};"), in($class) address, in(reg32) a),
                            4 => ptx!(concat!("st.", $space, ".b32 [{}], {};"), in($class) address, in(reg32) a),
                            8 => ptx!(
                                concat!("st.", $space, ".v2.b32 [{}], {{{}, {}}};"),
                                in($class) address, in(reg32) a, in(reg32) b,
                            ),
                            _ => ptx!(
                                concat!("st.", $space, ".v4.b32 [{}], {{{}, {}, {}, {}}};"),
                                in($class) address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d,
                            ),
                        }
                    }
                },
            );
        }
    };
}

address_space!(load_global, store_global, "global", u64, reg64);
address_space!(load_shared, store_shared, "shared", u32, reg32);
