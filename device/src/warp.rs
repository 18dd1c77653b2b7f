//! What the 32 lanes of a warp do together. The whole warp must make each call.
//!
//! These exchange registers and order no memory: that is [`sync_warp`](crate::thread::sync_warp).
//!
//! ```
//! use tilewright_device::prelude::*;
//!
//! /// The sum of this lane's value and those of the lanes below it.
//! fn running_total(mut total: u32) -> u32 {
//!     for distance in [1, 2, 4, 8, 16] {
//!         let below = warp::shuffle_up(total, distance);
//!         total += if lane_idx() >= distance { below } else { 0 };
//!     }
//!     total
//! }
//! ```

use core::marker::PhantomData;

use tilewright_layout::storage::Load;
use tilewright_layout::{
    Const, Count, Descriptor, Element, SgprTensor, StaticShape, Tensor, Uniform, unroll,
};

use crate::collective_ptx;
use crate::group::check_writers;
use crate::thread::WARP_SIZE;

/// The registers that a `T` fills.
struct Words<T>(PhantomData<T>);

impl<T> Count for Words<T> {
    const COUNT: usize = size_of::<T>().div_ceil(4);
}

/// Passes each register of a value through `exchange`.
#[inline]
fn by_words<T: Element>(mut value: T, exchange: impl Fn(u32) -> u32) -> T {
    unroll::<Words<T>>(|index| {
        let length = (size_of::<T>() - 4 * index).min(4);
        let bytes = &mut bytemuck::bytes_of_mut(&mut value)[4 * index..][..length];
        let mut word = [0; 4];
        word[..length].copy_from_slice(bytes);
        bytes.copy_from_slice(&exchange(u32::from_le_bytes(word)).to_le_bytes()[..length]);
    });
    value
}

macro_rules! shuffles {
    ($($(#[$doc:meta])* $name:ident($operand:ident): $mode:literal, $edge:literal;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name<T: Element>(value: T, $operand: usize) -> T {
            by_words(value, |mut word| {
                // SAFETY: it touches only its operands.
                unsafe {
                    collective_ptx!(
                        concat!("shfl.sync.", $mode, ".b32 {0}, {0}, {1}, ", $edge, ", -1;"),
                        inout(reg32) word,
                        in(reg32) $operand as u32,
                        options(nomem),
                    );
                }
                word
            })
        }
    )*};
}

shuffles! {
    /// The value of the lane `lane % 32`. Each lane may name another.
    shuffle(lane): "idx", 31;
    /// The value of the lane whose index is this one's xor `mask % 32`.
    shuffle_xor(mask): "bfly", 31;
    /// The value of the lane `distance % 32` below this one, or its own if there is none.
    shuffle_up(distance): "up", 0;
    /// The value of the lane `distance % 32` above this one, or its own if there is none.
    shuffle_down(distance): "down", 31;
}

/// Lane 0's value.
#[inline]
pub fn broadcast<T: Element>(value: T) -> Uniform<T> {
    // SAFETY: every lane takes the value of the same one.
    unsafe { Uniform::new_unchecked(shuffle(value, 0)) }
}

/// A static tensor as lane 0 reads it, in registers that the warp shares.
#[inline]
pub fn broadcast_tensor<T: Element, S: StaticShape>(
    tensor: &Tensor<impl Load<Element = T>, impl Descriptor<Shape = S>>,
) -> SgprTensor<T, S> {
    let values = tensor.to_registers();
    // SAFETY: zero is the same in every lane.
    let mut uniform = SgprTensor::splat(unsafe { Uniform::new_unchecked(T::zeroed()) });
    unroll::<S>(|index| uniform.set_uniform(index, broadcast(values.as_slice()[index])));
    uniform
}

/// The lanes in which `condition` holds, as bits with lane 0 lowest.
#[inline]
pub fn ballot(condition: bool) -> Uniform<u32> {
    let lanes;
    // SAFETY: it touches only its operands, and gives every lane the same bits.
    unsafe {
        collective_ptx!(
            "{{ .reg .pred holds; setp.ne.u32 holds, {1}, 0; vote.sync.ballot.b32 {0}, holds, -1; }}",
            out(reg32) lanes,
            in(reg32) u32::from(condition),
            options(nomem),
        );
        Uniform::new_unchecked(lanes)
    }
}

/// Whether `condition` holds in every lane.
#[inline]
pub fn all(condition: bool) -> bool {
    ballot(!condition).get() == 0
}

/// Whether `condition` holds in any lane.
#[inline]
pub fn any(condition: bool) -> bool {
    ballot(condition).get() != 0
}

/// Combines the values of all lanes, and gives each the result.
///
/// Lanes combine in different orders, so `combine` should be associative and commutative.
///
/// ```
/// # use tilewright_device::prelude::*;
/// # fn example(value: f32) {
/// let largest = warp::reduce(value, f32::max);
/// let total = warp::reduce(value, |a, b| a + b);
/// # }
/// ```
///
/// # Panics
/// If the block ends before this warp does, since the lanes that it lacks have no values.
#[inline]
#[track_caller]
pub fn reduce<T: Element>(value: T, combine: impl Fn(T, T) -> T) -> T {
    check_writers(WARP_SIZE);
    reduce_neighbours::<Const<5>, T>(value, combine)
}

/// Combines the values in each group of 2 to the power `Bits` neighbouring lanes.
#[inline]
pub(crate) fn reduce_neighbours<Bits: Count, T: Element>(
    mut value: T,
    combine: impl Fn(T, T) -> T,
) -> T {
    unroll::<Bits>(|bit| value = combine(value, shuffle_xor(value, 1 << bit)));
    value
}
