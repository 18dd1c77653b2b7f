//! Checks the dot product on vectors shorter and longer than a block.

use anyhow::Result;
use tilewright_example_kernels::dot::{THREADS, dot};
use tilewright_host::{DeviceTensor, Stream};

use crate::KERNELS;
use crate::support::{check, random, upload};

pub(crate) fn run(stream: &Stream) -> Result<()> {
    for length in [5, 1000] {
        let (left, right) = (random(1, &[length])?, random(2, &[length])?);
        let a = upload::<f32>(stream, &left)?;
        let b = upload::<f32>(stream, &right)?;
        let mut total = DeviceTensor::<f32>::zeros(stream.device(), &[1])?;

        let arguments = (a.lend()?, b.lend()?, total.lend_mut()?);
        // SAFETY: a barrier orders the shared array, and the total is only updated atomically.
        unsafe { stream.launch::<dot>(KERNELS, length.div_ceil(THREADS), arguments) }?;

        // The inputs have so few bits that no sum is rounded, in any order.
        let expected = (0..length).map(|i| left[[i]] * right[[i]]).sum();
        check(&total, 0.0, |[_]| expected)?;
        println!("  {length} elements: exact");
    }
    Ok(())
}
