//! Checks the Hopper convolution that ends in a PReLU.

use anyhow::Result;
use tilewright_device::{Patches, Slide, Stencil};
use tilewright_example_kernels::convolution::{PreluHost, Tiling, convolve};
use tilewright_host::{DeviceTensor, Stream, bf16};
use tilewright_kernels::gemm::{Division, Shares, tile_counts};
use tilewright_layout::launch::Arch;
use tilewright_layout::{Layout, Tensor};

use crate::KERNELS;
use crate::support::{check, random, upload};

pub(crate) fn run(stream: &Stream) -> Result<()> {
    if !stream.device().supports(Arch::Sm90a) {
        println!("  skipped: it needs a Hopper GPU, or TILEWRIGHT_DEVICE=emulator");
        return Ok(());
    }
    let (n, h, w, c, k) = (2, 9, 11, 64, 72);
    let (image, filters, slopes) = (
        random(1, &[n, h, w, c])?,
        random(2, &[k, 3, 3, c])?,
        random(3, &[k])?,
    );
    let (x, mut weights) = (
        upload::<bf16>(stream, &image)?,
        upload::<bf16>(stream, &filters)?,
    );

    // A 3 × 3 filter with a padding of 1 keeps the image's size.
    let slides = [h, w].map(|extent| Slide {
        taps: 3,
        padding: 1,
        ..Slide::pointwise(extent)
    });
    let stencil = Stencil::new(x.shape(), x.strides(), &slides, 1)?;
    let (pixels, depth) = (stencil.pixels(), stencil.columns());
    weights.reshape(&[k, depth, 1])?;
    let mut y = DeviceTensor::<bf16>::zeros(stream.device(), &[pixels, k, 1])?;
    let on_device = upload::<f32>(stream, &slopes)?;
    let repeated = Tensor::new(
        on_device.device_slice(),
        Layout::new((pixels, k, 1), (0, 1, 0)),
    )?;

    let tiles = tile_counts::<Tiling>([pixels, k, depth, 1]);
    let blocks = stream.device().multiprocessors();
    let schedule = Shares::new(tiles, Division::Split(1), blocks, 1)?;
    let finish = (PreluHost { slopes: repeated }, y.lend_mut()?);
    let arguments = (
        Patches::new(x.device_slice(), stencil)?,
        weights.lend()?,
        schedule,
        finish,
    );
    // SAFETY: each tile of the result has one team to write it.
    unsafe { stream.launch::<convolve>(KERNELS, blocks, arguments) }?;

    y.reshape(&[n, h, w, k])?;
    // Below 256, rounding to bf16 errs by half at most.
    let error = check(&y, 0.5, |[n, p, q, k]| {
        let taps = (0..9 * c).map(|index| (index / c / 3, index / c % 3, index % c));
        let inside =
            taps.filter(|&(r, s, _)| (1..=h).contains(&(p + r)) && (1..=w).contains(&(q + s)));
        let sum: f64 = inside
            .map(|(r, s, c)| image[[n, p + r - 1, q + s - 1, c]] * filters[[k, r, s, c]])
            .sum();
        if sum < 0.0 { sum * slopes[[k]] } else { sum }
    })?;
    println!("  {n} x {h} x {w} x {c} by {k} filters of 3 x 3: within {error:.1e}");
    Ok(())
}
