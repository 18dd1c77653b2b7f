//! The ways that elements share scales.

use tilewright_kernels::gemm::SCALE_BLOCK;

use crate::ops::view::{Matrices, View};
use crate::{Error, Result};

/// Which elements of a matrix share a scale. Each matrix of a batch has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scaling {
    /// All of them.
    Tensor,
    /// Those of a row. It is for A.
    Rows,
    /// Those of a column. It is for B.
    Columns,
    /// Each 128 neighbours in a row. It is for A.
    RowBlocks,
    /// Each block of 128 × 128. It is for B.
    Blocks,
}

impl Scaling {
    /// The shape of the scales of a matrix, or of a batch of them.
    ///
    /// ```
    /// use tilewright::Scaling;
    ///
    /// assert_eq!(Scaling::RowBlocks.scales_shape(&[3, 200])?, [3, 2]);
    /// assert_eq!(Scaling::Tensor.scales_shape(&[8, 3, 200])?, [8]);
    /// # Ok::<(), tilewright::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shape has neither two axes nor three.
    pub fn scales_shape(self, shape: &[usize]) -> Result<Vec<usize>> {
        match *shape {
            [ref batch @ .., rows, columns] if batch.len() <= 1 => Ok(match self {
                Self::Tensor => batch.to_vec(),
                _ => [batch, &self.counts([rows, columns])].concat(),
            }),
            _ => Err(Error::Rank {
                tensor: "a tensor with scales",
                shape: shape.to_vec(),
                expected: "a matrix, or a batch of them",
            }),
        }
    }

    /// The rows and the columns that share a scale, or `None` for all.
    pub(in crate::ops) const fn region(self) -> [Option<usize>; 2] {
        match self {
            Self::Tensor => [None, None],
            Self::Rows => [Some(1), None],
            Self::Columns => [None, Some(1)],
            Self::RowBlocks => [Some(1), Some(SCALE_BLOCK)],
            Self::Blocks => [Some(SCALE_BLOCK); 2],
        }
    }

    /// The scales down and across a matrix.
    fn counts(self, extents: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| self.region()[axis].map_or(1, |side| extents[axis].div_ceil(side)))
    }

    /// The first of `allowed` whose shape `scales` has, for a matrix or a batch, and those scales as
    /// (down, across, matrices). If `may_be_shared`, one scale may serve a whole batch.
    pub(in crate::ops) fn find(
        allowed: &[Self],
        scales: &View,
        of: &View,
        may_be_shared: bool,
    ) -> Result<(Self, Matrices)> {
        let (batch, matrix) = of.shape.split_at(of.shape.len() - 2);
        let count = batch.first().map_or(1, |&count| count);
        if may_be_shared && scales.shape.is_empty() {
            return Ok((Self::Tensor, scales.matrices([1, 1, count], [0; 3])));
        }
        for &scaling in allowed {
            let counts @ [down, across] = scaling.counts([matrix[0], matrix[1]]);
            let own = if scaling == Self::Tensor {
                &[]
            } else {
                &counts[..]
            };
            if scales.shape.strip_prefix(batch) == Some(own) {
                let stride = |axis: usize| scales.strides.get(axis).map_or(0, |&stride| stride);
                let strides = [stride(batch.len()), stride(batch.len() + 1), stride(0)];
                return Ok((scaling, scales.matrices([down, across, count], strides)));
            }
        }
        let shapes = allowed
            .iter()
            .map(|scaling| scaling.scales_shape(&of.shape));
        let mut shapes = shapes.collect::<Result<Vec<_>>>()?;
        shapes.dedup();
        Err(Error::Companion {
            tensor: scales.name,
            shape: scales.shape.clone(),
            of: of.name,
            of_shape: of.shape.clone(),
            expected: Vec::from_iter(shapes.iter().map(|shape| format!("{shape:?}"))).join(" or "),
        })
    }
}
