//! Runs the example kernels and checks them: `cargo run -p examples --example tour [NAME]..`.
//!
//! They run on the emulator, or with `TILEWRIGHT_DEVICE=cuda` on a GPU.

mod address_spaces;
mod convolution;
mod dot;
mod epilogue;
mod gemm;
mod im2col;
mod layouts;
mod paged_attention;
mod rms_norm;
mod softmax;
mod support;
mod swiglu;
#[cfg(test)]
mod tests;
mod transpose;
#[cfg(test)]
mod tutorial;

use anyhow::{Result, bail};
use tilewright_host::{Device, Stream};
use tilewright_layout::launch::Ptx;

/// What the build script made of the kernel crate.
static KERNELS: &[Ptx] = tilewright_layout::include_ptx!();

type Example = fn(&Stream) -> Result<()>;

const EXAMPLES: [(&str, Example); 12] = [
    ("layouts", layouts::run),
    ("transpose", transpose::run),
    ("dot", dot::run),
    ("softmax", softmax::run),
    ("rms_norm", rms_norm::run),
    ("address_spaces", address_spaces::run),
    ("im2col", im2col::run),
    ("gemm", gemm::run),
    ("swiglu", swiglu::run),
    ("epilogue", epilogue::run),
    ("convolution", convolution::run),
    ("paged_attention", paged_attention::run),
];

fn main() -> Result<()> {
    let names = EXAMPLES.map(|(name, _)| name);
    let chosen: Vec<_> = std::env::args_os().skip(1).collect();
    if chosen == ["--list"] {
        println!("{}", names.join("\n"));
        return Ok(());
    }
    if let Some(unknown) = chosen
        .iter()
        .find(|&word| !names.iter().any(|name| word == name))
    {
        bail!(
            "there is no example {unknown:?}: choose from {}",
            names.join(", ")
        );
    }

    let stream = Stream::new(&Device::from_env()?)?;
    println!("device: {}", stream.device());
    for (name, run) in EXAMPLES {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            println!("\n{name}");
            run(&stream)?;
        }
    }
    Ok(())
}
