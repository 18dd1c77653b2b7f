//! The stored form of 4-bit weights, and packing them into it.

use tilewright_host::kind::Kind;
use tilewright_host::{Access, DynTensor, HostTensor, Scalar};
use tilewright_kernels::int4::format::{
    LINE_ROWS, LINE_SCALES, LINE_WORDS, SLICE, STRIP, ScaleOf, WeightOf,
};
use tilewright_layout::StaticLayout;

use super::Int4Input;
use crate::{Error, Result};

/// The integers that describe a packed matrix of 4-bit weights, of shape (K, N).
///
/// The matrix itself is two plain tensors: its words, of `i32`, and its scales with their zero points,
/// in the type of the activations. They serve every architecture. Store them with the four integers
/// that [`stored`](Self::stored) takes.
///
/// ```
/// use tilewright::{HostTensor, Int4Format, bf16};
///
/// let format = Int4Format::new(256, 40, 128)?;
/// let q = HostTensor::full(&[256, 40], 3_u8)?;
/// let scales = HostTensor::full(&[2, 40], bf16::from_f32(0.5))?;
/// let zeros = HostTensor::full(&[2, 40], bf16::from_f32(8.0))?;
/// let (words, scales) = format.pack(&q, &scales, &zeros)?;
/// assert_eq!((words.shape(), scales.shape()), (&[4, 3, 128][..], &[2, 3, 32][..]));
/// assert_eq!(Int4Format::stored(format.version(), 256, 40, 128)?, format);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Int4Format {
    k: usize,
    n: usize,
    group: usize,
}

impl Int4Format {
    /// The version that this release writes.
    pub const VERSION: u32 = 1;

    /// The format for `k` rows and `n` columns, where each `group` rows of a column share a scale and
    /// a zero point. The last group may be short.
    ///
    /// # Errors
    /// Unless `group` is a multiple of 32, or is at least `k` and so takes whole columns. If `k` or
    /// `n` is past `i32::MAX`.
    pub fn new(k: usize, n: usize, group: usize) -> Result<Self> {
        for (what, extent) in [("K", k), ("N", n)] {
            if extent > i32::MAX as usize {
                return Err(Error::TooLarge { what, extent });
            }
        }
        if group < k && (group == 0 || !group.is_multiple_of(SLICE)) {
            return Err(Error::Int4Group { group, k });
        }
        Ok(Self { k, n, group })
    }

    /// The format of tensors that were packed earlier, perhaps by another release.
    ///
    /// # Errors
    /// If this release cannot read that version, and those of [`new`](Self::new).
    pub fn stored(version: u32, k: usize, n: usize, group: usize) -> Result<Self> {
        match version {
            Self::VERSION => Self::new(k, n, group),
            _ => Err(Error::Int4Version {
                found: version,
                known: Self::VERSION,
            }),
        }
    }

    /// Its version.
    pub const fn version(&self) -> u32 {
        Self::VERSION
    }

    /// The rows of the weights.
    pub const fn k(&self) -> usize {
        self.k
    }

    /// Their columns.
    pub const fn n(&self) -> usize {
        self.n
    }

    /// The rows that share a scale.
    pub const fn group(&self) -> usize {
        self.group
    }

    /// The shape of the packed words: (⌈K / 64⌉, ⌈N / 16⌉, 128).
    pub const fn words_shape(&self) -> [usize; 3] {
        [
            self.k.div_ceil(LINE_ROWS),
            self.n.div_ceil(STRIP),
            LINE_WORDS,
        ]
    }

    /// The shape of the packed scales and zero points: (⌈K / group⌉, ⌈N / 16⌉, 32).
    pub const fn scales_shape(&self) -> [usize; 3] {
        let groups = match self.k {
            0 => 0,
            k => k.div_ceil(self.group),
        };
        [groups, self.n.div_ceil(STRIP), LINE_SCALES]
    }

    /// Packs weights on the host, and gives their words and their scales.
    ///
    /// `q` has shape (K, N) and values from 0 to 15. `scales` and `zeros` have shape (⌈K / group⌉, N).
    /// All may have any strides. A weight is (q − zero)·scale: `zeros` holds the zero point itself,
    /// not one less, and it may have a fraction.
    ///
    /// # Errors
    /// If a shape is wrong, a `q` is above 15, or a scale and a zero point give weights that are not
    /// finite in `T`.
    pub fn pack<T: Int4Input>(
        &self,
        q: &DynTensor<u8, impl Kind, impl Access>,
        scales: &DynTensor<T, impl Kind, impl Access>,
        zeros: &DynTensor<T, impl Kind, impl Access>,
    ) -> Result<(HostTensor<i32>, HostTensor<T>)> {
        let of_groups = [self.scales_shape()[0], self.n];
        self.check_shape("q", q.shape(), &[self.k, self.n])?;
        self.check_shape("the tensor of scales", scales.shape(), &of_groups)?;
        self.check_shape("the tensor of zeros", zeros.shape(), &of_groups)?;
        let scales = self.pack_scales([&scales.to_vec()?, &zeros.to_vec()?])?;
        let words = self.pack_words(&q.to_vec()?)?;
        Ok((
            HostTensor::from_vec(&self.words_shape(), words)?,
            HostTensor::from_vec(&self.scales_shape(), scales)?,
        ))
    }

    pub(super) fn check_shape(
        &self,
        tensor: &'static str,
        shape: &[usize],
        expected: &[usize],
    ) -> Result<()> {
        if shape == expected {
            return Ok(());
        }
        Err(Error::Int4Shape {
            tensor,
            shape: shape.to_vec(),
            expected: expected.to_vec(),
            weights: [self.k, self.n],
            group: self.group,
        })
    }

    /// The [slices](SLICE) in a group.
    pub(super) fn group_slices(&self) -> usize {
        self.group.min(self.k).div_ceil(SLICE).max(1)
    }

    fn pack_words(&self, q: &[u8]) -> Result<Vec<i32>> {
        if let Some(index) = q.iter().position(|&value| value > 15) {
            return Err(Error::Int4Value {
                row: index / self.n,
                column: index % self.n,
                value: q[index],
            });
        }
        let ([lines, strips, _], places) = (self.words_shape(), places::<WeightOf>());
        let mut words = Vec::with_capacity(lines * strips * LINE_WORDS);
        for (line, strip) in every(lines, strips) {
            let nibble = |&(column, row): &(usize, usize)| {
                let (row, column) = (line * LINE_ROWS + row, strip * STRIP + column);
                let is_inside = row < self.k && column < self.n;
                i32::from(if is_inside {
                    q[row * self.n + column]
                } else {
                    0
                })
            };
            words.extend(
                places
                    .chunks(8)
                    .map(|eight| (eight.iter()).rfold(0, |word, place| word << 4 | nibble(place))),
            );
        }
        Ok(words)
    }

    fn pack_scales<T: Int4Input>(&self, kinds: [&[T]; 2]) -> Result<Vec<T>> {
        for (index, (&scale, &zero)) in kinds[0].iter().zip(kinds[1]).enumerate() {
            let (scale, zero): (f32, f32) = (scale.cast(), zero.cast());
            // Padding has a q of 0, which meets activations of 0. The kernels add up to 1024 to a zero point.
            let extremes = [-zero * scale, (15.0 - zero) * scale, zero + 1024.0];
            if !extremes
                .iter()
                .all(|extreme| extreme.cast::<T>().cast::<f32>().is_finite())
            {
                return Err(Error::Int4Scale {
                    group: index / self.n,
                    column: index % self.n,
                    scale,
                    zero,
                    dtype: T::DTYPE,
                });
            }
        }
        let ([groups, strips, _], places) = (self.scales_shape(), places::<ScaleOf>());
        let lines = every(groups, strips).flat_map(|(group, strip)| {
            places
                .iter()
                .map(move |&(column, kind)| match strip * STRIP + column {
                    column if column < self.n => kinds[kind][group * self.n + column],
                    _ => 0_u8.cast(),
                })
        });
        Ok(lines.collect())
    }
}

/// For each part of a line, its column in the strip and its place along the layout's other mode.
fn places<L: StaticLayout>() -> Vec<(usize, usize)> {
    let indices = (0..L::LAYOUT.size()).map(|part| L::LAYOUT.offset(part));
    Vec::from_iter(indices.map(|index| (index % STRIP, index / STRIP)))
}

/// The coordinates of a matrix, row by row.
fn every(rows: usize, columns: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rows).flat_map(move |row| (0..columns).map(move |column| (row, column)))
}
