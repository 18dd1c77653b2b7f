//! Products of matrices, on the stock GEMM.

use std::ops::Mul;

use tilewright_host::Stream;
use tilewright_layout::Extent;

use super::{DeviceMatrix, Major};
use crate::{Gemm, GemmInput, Result, Structure};

/// A matrix with its [`Structure`], as the left side of a product.
///
/// ```
/// use tilewright::matrix::DeviceMatrix;
/// use tilewright::{Device, HostTensor};
///
/// let lower = HostTensor::from_vec(&[2, 2], vec![1, 0, 2, 3])?;
/// let a = DeviceMatrix::<f32>::from_host(&Device::from_env()?, &lower)?;
/// assert_eq!((a.symmetric() * &a)?.to_vec()?, [5.0, 6.0, 8.0, 9.0]);
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Debug)]
pub struct Structured<'a, M> {
    matrix: &'a M,
    structure: Structure,
}

impl<T, M, Rows, Columns> DeviceMatrix<T, M, Rows, Columns> {
    /// Takes its upper triangle to be the mirror image of the lower.
    pub fn symmetric(&self) -> Structured<'_, Self> {
        Structured {
            matrix: self,
            structure: Structure::SymmetricLower,
        }
    }

    /// Takes its upper triangle to be the conjugated mirror image of the lower, and its diagonal to be real.
    pub fn hermitian(&self) -> Structured<'_, Self> {
        Structured {
            matrix: self,
            structure: Structure::HermitianLower,
        }
    }
}

impl<T, M, N, Rows, Inner, Depth, Columns> Mul<&DeviceMatrix<T, N, Depth, Columns>>
    for Structured<'_, DeviceMatrix<T, M, Rows, Inner>>
where
    T: GemmInput<T>,
    M: Major,
    N: Major,
    Rows: Extent,
    Inner: Extent,
    Depth: Extent,
    Columns: Extent,
{
    type Output = Result<DeviceMatrix<T, M, Rows, Columns>>;

    fn mul(self, right: &DeviceMatrix<T, N, Depth, Columns>) -> Self::Output {
        const {
            assert!(
                !(Inner::IS_STATIC && Depth::IS_STATIC) || Inner::FACTOR == Depth::FACTOR,
                "the left matrix's columns must be as many as the right one's rows"
            );
        }
        let (left, device) = (self.matrix, self.matrix.own_device());
        let gemm =
            Gemm::new(&left.tensor, &right.tensor).structure(self.structure, Structure::General);
        gemm.result_shape()?;
        let mut product = DeviceMatrix::zeros(device, left.rows(), right.columns())?;
        let stream = Stream::new(device)?;
        // Each product has a stream of its own, and waiting orders it after other streams' work.
        device.synchronize()?;
        gemm.run(&stream, &mut product.tensor)?;
        stream.synchronize()?;
        Ok(product)
    }
}

/// The product as a new matrix, once it is done. To choose the stream or the output, use [`Gemm`].
impl<'a, T, M, Rows, Inner, Right> Mul<Right> for &'a DeviceMatrix<T, M, Rows, Inner>
where
    Structured<'a, DeviceMatrix<T, M, Rows, Inner>>: Mul<Right>,
{
    type Output = <Structured<'a, DeviceMatrix<T, M, Rows, Inner>> as Mul<Right>>::Output;

    fn mul(self, right: Right) -> Self::Output {
        Structured {
            matrix: self,
            structure: Structure::General,
        } * right
    }
}
