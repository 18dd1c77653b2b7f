//! A program that already uses `cudarc` runs a product on its own buffers and stream.
//!
//! Both libraries use the GPU's primary context, so nothing is copied and nothing waits.

use std::error::Error;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, DevicePtrMut};
use tilewright::host::{TensorViewMut, kind};
use tilewright::{Device, Gemm, Stream};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Queues D = A·B on `stream`, for row-major matrices.
fn multiply(
    stream: &Arc<CudaStream>,
    [m, n, k]: [usize; 3],
    a: &CudaSlice<f32>,
    b: &CudaSlice<f32>,
) -> Result<CudaSlice<f32>> {
    assert_eq!([a.len(), b.len()], [m * k, k * n]);
    let device = Device::cuda(stream.context().ordinal())?;
    let mut result = stream.alloc_zeros::<f32>(m * n)?;
    {
        // When these guards drop, `cudarc` notes that the work queued so far uses the buffers.
        let ((a, _reads_a), (b, _reads_b)) = (a.device_ptr(stream), b.device_ptr(stream));
        let (d, _writes_d) = result.device_ptr_mut(stream);
        // SAFETY: each buffer has that many elements, and `cudarc` frees none before its uses end.
        let [a, b, d] = [(a, [m, k]), (b, [k, n]), (d, [m, n])].map(|(pointer, shape)| unsafe {
            TensorViewMut::<f32, kind::Device>::from_raw_parts(
                &device,
                pointer,
                &shape,
                &[shape[1], 1],
            )
        });
        let (a, b, mut d) = (a?, b?, d?);

        // A program that repeats a shape would keep its recipe.
        let gemm = Gemm::new(&a, &b);
        let recipe = gemm.recipe(&d)?;
        let bytes = recipe.workspace_bytes().max(1);
        let mut workspace = stream.alloc_zeros::<u8>(bytes)?;
        let (workspace, _writes_workspace) = workspace.device_ptr_mut(stream);
        // SAFETY: as above, and the stream is of this GPU's primary context.
        let (mut workspace, queue) = unsafe {
            (
                TensorViewMut::from_raw_parts(&device, workspace, &[bytes], &[1])?,
                Stream::from_raw(&device, stream.cu_stream().cast()),
            )
        };
        gemm.plan_with(&recipe, &mut workspace, &mut d)?
            .run(&queue)?;
    }
    Ok(result)
}

/// Multiplies small whole numbers, whose product is exact, and checks it.
fn run(ordinal: usize) -> Result {
    let [m, n, k] = [24, 40, 600];
    let stream = CudaContext::new(ordinal)?.new_stream()?;
    let a = Vec::from_iter((0..m * k).map(|index| (index % 7) as f32));
    let b = Vec::from_iter((0..k * n).map(|index| (index % 11) as f32));

    let d = multiply(
        &stream,
        [m, n, k],
        &stream.clone_htod(&a)?,
        &stream.clone_htod(&b)?,
    )?;

    let dot = |index: usize| {
        (0..k)
            .map(|step| a[index / n * k + step] * b[step * n + index % n])
            .sum::<f32>()
    };
    assert_eq!(stream.clone_dtoh(&d)?, Vec::from_iter((0..m * n).map(dot)));
    println!(
        "the {m} × {n} × {k} product is right, on {}",
        Device::cuda(ordinal)?
    );
    Ok(())
}

fn main() -> Result {
    match Device::cuda(0) {
        Ok(_) => run(0)?,
        Err(error) => println!("skipped, since `cudarc` needs a driver: {error}"),
    }
    Ok(())
}

#[test]
fn the_product_is_right_on_cudarcs_buffers_and_stream() -> Result {
    match Device::from_env()?.ordinal() {
        Some(ordinal) => run(ordinal)?,
        None => tilewright_testing::skip("it needs a GPU, or host/fake-driver/run"),
    }
    Ok(())
}
