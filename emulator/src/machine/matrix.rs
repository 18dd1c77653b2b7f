//! Matrices spread over a warp's registers: `ldmatrix`, `stmatrix`, `movmatrix` and `mma`.

use super::address::Place;
use super::profile::Request;
use super::warp::Warp;
use super::{Cluster, Step};
use crate::check::{Effect, Outcome};
use crate::lanes;
use crate::numeric::{Format, Scalar};
use crate::program::{Address, Mma, Register};

/// Calls `each` with the row, column and bits of every element of an A or B fragment, whose rows
/// are M or N and whose columns are K.
pub(super) fn unpack(
    warp: &Warp<'_>,
    registers: &[Register],
    rows: usize,
    element: Scalar,
    mut each: impl FnMut(usize, usize, u64),
) {
    let bits = element.bits() as usize;
    let (packed, bands) = ((32 / bits).max(1), rows / 8);
    for (index, &register) in registers.iter().enumerate() {
        for (lane, value) in warp[register].iter().enumerate() {
            let (row, column) = (
                index % bands * 8 + lane / 4,
                (index / bands * 4 + lane % 4) * packed,
            );
            (0..packed).for_each(|part| each(row, column + part, value >> (part * bits)));
        }
    }
}

/// An input's value. Integers are small enough for an f32 to hold their products' sums exactly.
#[inline]
pub(super) fn input(element: Scalar, bits: u64) -> f32 {
    match element {
        Scalar::Float(format) => format.single(bits),
        _ => element.extend(bits) as i64 as f32,
    }
}

/// The row and column of the `index`th element that a lane holds of an accumulator.
fn accumulator_position(lane: usize, index: usize) -> (usize, usize) {
    (
        lane / 4 + index / 2 % 2 * 8,
        index / 4 * 8 + lane % 4 * 2 + index % 2,
    )
}

/// The row-major product of row-major `a` and of `b`, given as panels of `k` rows of 8 columns.
pub(super) fn multiply(a: &[f32], b: &[[f32; 8]], k: usize) -> Vec<f32> {
    let n = b.len() / k * 8;
    let mut product = vec![0.0; a.len() / k * n];
    for (rows, results) in a.chunks_exact(4 * k).zip(product.chunks_exact_mut(4 * n)) {
        let rows: [&[f32]; 4] = std::array::from_fn(|row| &rows[row * k..][..k]);
        for (index, panel) in b.chunks_exact(k).enumerate() {
            // Sums of this size stay in vector registers.
            let mut sums = [[0.0_f32; 8]; 4];
            for (depth, b) in panel.iter().enumerate() {
                for (sum, row) in sums.iter_mut().zip(rows) {
                    *sum = std::array::from_fn(|column| sum[column] + row[depth] * b[column]);
                }
            }
            for (row, sum) in sums.iter().enumerate() {
                results[row * n + 8 * index..][..8].copy_from_slice(sum);
            }
        }
    }
    product
}

/// Sets the `targets` to a warp's rows of `product`, plus the accumulator in `addends` if any.
pub(super) fn accumulate(
    warp: &mut Warp<'_>,
    mma: &Mma,
    targets: &[Register],
    addends: Option<&[Register]>,
    product: &[f64],
) {
    let (in_c, in_d) = (
        (32 / mma.c.bits()).max(1) as usize,
        (32 / mma.d.bits()).max(1) as usize,
    );
    let mut results = vec![[0; 32]; targets.len()];
    for index in 0..targets.len() * in_d {
        let addends = addends.map_or([0; 32], |addends| {
            warp[addends[index / in_c]].map(|bits| bits >> (index % in_c * 16))
        });
        for (lane, result) in results[index / in_d].iter_mut().enumerate() {
            let (row, column) = accumulator_position(lane, index);
            let (term, addend) = (product[row * mma.shape[1] + column], addends[lane]);
            let sum = match (mma.c, mma.d) {
                (Scalar::Float(Format::F32), Scalar::Float(Format::F32)) => {
                    (f32::from_bits(addend as u32) + term as f32)
                        .to_bits()
                        .into()
                }
                (Scalar::Float(from), Scalar::Float(to)) => to.nearest(from.value(addend) + term),
                _ if mma.saturate => mma
                    .d
                    .saturate(mma.c.integer(addend) + i128::from(term as i64)),
                _ => addend.wrapping_add(term as i64 as u64),
            };
            *result |= sum << (index % in_d * 16);
        }
    }
    targets
        .iter()
        .zip(results)
        .for_each(|(&target, result)| warp[target] = result);
}

impl Cluster<'_> {
    pub(super) fn mma(&mut self, step: Step<'_>, mma: &Mma) {
        let (warp, [m, n, k]) = (&mut self.warps[step.warp], mma.shape);
        let registers = |rows: usize| rows * k * mma.a.bits().min(32) as usize / 1024;
        let (a_registers, rest) = step.instruction.sources.split_at(registers(m));
        let (b_registers, addends) = rest.split_at(registers(n));
        let product: Vec<f64> = if mma.a == Scalar::Float(Format::F64) {
            let (mut a, mut b) = ([[0.0; 16]; 16], [[0.0; 16]; 8]);
            unpack(warp, a_registers, m, mma.a, |row, depth, bits| {
                a[row][depth] = f64::from_bits(bits)
            });
            unpack(warp, b_registers, n, mma.b, |column, depth, bits| {
                b[column][depth] = f64::from_bits(bits)
            });
            (0..m * n)
                .map(|index| {
                    (0..k)
                        .map(|depth| a[index / n][depth] * b[index % n][depth])
                        .sum()
                })
                .collect()
        } else {
            let (mut a, mut b) = (vec![0.0; m * k], vec![[0.0; 8]; k]);
            unpack(warp, a_registers, m, mma.a, |row, depth, bits| {
                a[row * k + depth] = input(mma.a, bits)
            });
            unpack(warp, b_registers, n, mma.b, |column, depth, bits| {
                b[depth][column] = input(mma.b, bits)
            });
            multiply(&a, &b, k).into_iter().map(f64::from).collect()
        };
        accumulate(
            warp,
            mma,
            &step.instruction.targets,
            Some(addends),
            &product,
        );
    }

    pub(super) fn move_matrices(
        &mut self,
        step: Step<'_>,
        address: Address,
        store: bool,
        transposed: bool,
    ) -> Outcome {
        let registers = if store {
            &step.instruction.sources
        } else {
            &step.instruction.targets
        };
        let (addresses, mut request) = (self.warps[step.warp].addresses(address), Request::new(16));
        let orient = |fragment| {
            if transposed {
                transpose(fragment)
            } else {
                fragment
            }
        };
        // The warp makes the access as one, so it is ordered with what each lane does around it.
        self.order.synchronize(step.warp, step.lanes);
        for (matrix, &register) in registers.iter().enumerate() {
            let mut fragment = if store {
                orient(self.warps[step.warp][register].map(|value| value as u32))
            } else {
                [0; 32]
            };
            for (row, words) in fragment.chunks_mut(4).enumerate() {
                let (lane, actor) = (8 * matrix + row, step.actor(8 * matrix + row));
                let place = Place::Shared(self.locate_shared(
                    actor,
                    address.space,
                    addresses[lane],
                    16,
                    16,
                )?);
                request.add(lane, place);
                if store {
                    let bytes: [u8; 16] =
                        std::array::from_fn(|byte| words[byte / 4].to_le_bytes()[byte % 4]);
                    self.write(actor, place, &bytes, None)?;
                } else {
                    let row = self.read(actor, place, 16, None)?;
                    words.copy_from_slice(&[0, 32, 64, 96].map(|shift| (row >> shift) as u32));
                }
            }
            if !store {
                lanes::blend(
                    &mut self.warps[step.warp][register],
                    &orient(fragment).map(u64::from),
                    step.lanes,
                );
            }
        }
        self.order.synchronize(step.warp, step.lanes);
        request.count(
            if store { Effect::Write } else { Effect::Read },
            &mut self.counters[step.pc as usize].traffic,
        );
        Ok(())
    }

    pub(super) fn transpose_matrix(&mut self, step: Step<'_>) {
        let warp = &mut self.warps[step.warp];
        let fragment = warp[step.instruction.sources[0]].map(|value| value as u32);
        warp[step.instruction.targets[0]] = transpose(fragment).map(u64::from);
    }
}

/// Transposes an 8×8 matrix of 16-bit elements, of which each lane holds two in row-major order.
fn transpose(fragment: [u32; 32]) -> [u32; 32] {
    let element =
        |row: usize, column: usize| fragment[4 * row + column / 2] >> (column % 2 * 16) & 0xffff;
    std::array::from_fn(|lane| {
        element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16
    })
}
