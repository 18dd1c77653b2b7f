//! Keeps the code in the manual's pages that are not doctests compiled and run.

use std::fs;
use std::path::Path;

use tilewright_example_kernels::softmax as kernels;
use tilewright_host::{Device, DeviceTensor, Result, Stream};

use crate::KERNELS;

/// The reader adds this to a new project.
#[test]
fn softmax_gives_shares_of_one() -> Result<()> {
    let device = Device::from_env()?;
    let logits = [1_f32, 1., 2., 5., 5., 5.].map(f32::ln);
    let input = DeviceTensor::from_slice(&device, &[2, 3], &logits)?;
    let mut output = DeviceTensor::zeros(&device, &[2, 3])?;

    let arguments = (input.lend()?, output.lend_mut()?);
    // SAFETY: each element has one writer.
    unsafe { Stream::new(&device)?.launch::<kernels::softmax>(KERNELS, 2, arguments) }?;

    let expected = [0.25, 0.25, 0.5, 1. / 3., 1. / 3., 1. / 3.];
    for (found, expected) in output.to_vec()?.into_iter().zip(expected) {
        assert!((found - expected).abs() < 1e-6, "{found} is not {expected}");
    }
    Ok(())
}

/// Each block of Rust follows a comment that names its file.
#[test]
fn pages_quote_compiled_files() -> anyhow::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let unindented = |text: &str| Vec::from_iter(text.lines().map(str::trim)).join("\n");
    for name in ["../README", "tutorial", "cutlass", "rust-cuda", "toolchain"] {
        let page = unindented(&fs::read_to_string(root.join(format!("docs/{name}.md")))?);
        let quotations: Vec<_> = page.split("<!-- from ").skip(1).collect();
        assert_eq!(quotations.len(), page.matches("```rust").count(), "{name}");
        for quotation in quotations {
            let (file, rest) = quotation.split_once(" -->\n```rust\n").expect(quotation);
            let (code, _) = rest.split_once("\n```").expect(quotation);
            let source = unindented(&fs::read_to_string(root.join(file))?);
            assert!(source.contains(code), "{file} no longer has:\n{code}");
        }
    }
    Ok(())
}
