//! `cargo run` gives the kernel's bank conflicts, wasted sectors, registers and loops.

use tilewright::report::{Kernel, Profile};
use tilewright::{Device, DeviceTensor, Stream};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = Stream::new(&Device::emulator())?;
    let source = DeviceTensor::zeros(stream.device(), &[64, 96])?;
    let mut target = DeviceTensor::zeros(stream.device(), &[96, 64])?;
    exported::transpose(&stream, source.view(), target.view_mut())?;

    let profile = Profile::take(&stream)?;
    println!("{profile}");
    // This part needs NVIDIA's `ptxas` and `nvdisasm`, but no GPU.
    for kernel in Kernel::of_launches(exported::KERNELS, &profile)? {
        println!("{kernel}");
    }
    Ok(())
}
