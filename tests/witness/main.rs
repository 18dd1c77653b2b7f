//! Matrix products and convolutions compiled by Triton and nvcc, as a second opinion on the
//! emulator's reading of PTX.
//!
//! Runs the `launches.jsonl` in the folder that `WITNESS_DIR` names, by default those in `data`,
//! on the device that `TILEWRIGHT_DEVICE` names.

mod launches;
mod matrix;

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::Path;

use launches::{Parameter, Witness};
use matrix::{MARGIN, Matrix};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tilewright_emulator::Module;
use tilewright_host::{
    Device, DeviceTensor, EmulatedGpu, Function, LaunchShape, Parameters, Stream,
};
use tilewright_layout::launch::{Arch, PixelWindow, TensorMap};

#[test]
fn every_witness_computes_its_product() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/witness/data");
    match std::env::var_os("WITNESS_DIR") {
        Some(folder) => run_all(Path::new(&folder)),
        None => [own.join("gluon"), own.join("nvcc"), own]
            .iter()
            .for_each(|folder| run_all(folder)),
    }
}

fn run_all(folder: &Path) {
    let list = folder.join("launches.jsonl");
    let text = fs::read_to_string(&list)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}", list.display()));
    let witnesses: Vec<Witness> = serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect::<Result<_, _>>()
        .unwrap();
    assert!(!witnesses.is_empty(), "{} lists no launch", list.display());

    let mut failures = Vec::new();
    for witness in &witnesses {
        let device = device(witness);
        match run(&device, witness, folder) {
            Ok(true) => println!("{}: right on {device}", witness.ptx),
            Ok(false) => tilewright_testing::skip(&format!("{device} cannot run {}", witness.ptx)),
            Err(error) => failures.push(format!("{}: {error}", witness.ptx)),
        }
    }
    assert!(
        failures.is_empty(),
        "{} of {} failed:\n{}",
        failures.len(),
        witnesses.len(),
        failures.join("\n")
    );
}

/// The module with the lowest `.version` that has all that it uses. Compilers state their newest,
/// which an older driver refuses.
fn with_lowest_version(ptx: String) -> String {
    let stated = ptx.lines().find(|line| line.starts_with(".version"));
    let lowered = |minor| Some(ptx.replacen(stated?, &format!(".version 8.{minor}"), 1));
    let mut forms = (0..=8).filter_map(lowered);
    forms
        .find(|text| Module::parse(text).is_ok())
        .unwrap_or(ptx)
}

/// Says whether the device has the witness's architecture, and so ran it.
fn run(device: &Device, witness: &Witness, folder: &Path) -> Result<bool, Box<dyn Error>> {
    let ptx = with_lowest_version(fs::read_to_string(folder.join(&witness.ptx))?);
    let is_for_device = match Module::parse(&ptx)?.target() {
        "sm_89" => device.compute_capability() >= (8, 9),
        "sm_90" | "sm_90a" => device.supports(Arch::Sm90a),
        _ => true,
    };
    if !is_for_device {
        return Ok(false);
    }
    let rng = &mut SmallRng::seed_from_u64(1);
    let (a, b) = (
        Matrix::random(witness.buffers["a"], rng),
        Matrix::random(witness.buffers["b"], rng),
    );
    let mut c = Matrix::poisoned(witness.buffers["c"]);

    let mut tensors = BTreeMap::new();
    for (name, Matrix { bytes, .. }) in [("a", &a), ("b", &b), ("c", &c)] {
        let tensor = DeviceTensor::from_slice(device, &[bytes.len()], bytes)?;
        tensors.insert(name, tensor);
    }
    let address = |name: &str| {
        let mut start = tensors[name].device_slice().address();
        start.address += MARGIN as u64;
        start
    };
    let mut parameters = Parameters::new(device);
    for parameter in &witness.params {
        parameters = match parameter {
            Parameter::U32(value) => parameters.value(*value),
            Parameter::U64(value) => parameters.value(*value),
            Parameter::Pointer(name) => parameters.value(address(name).address),
            Parameter::TensorMap(map) => {
                let mut described = TensorMap::tiled(
                    address(&map.buffer),
                    witness.buffers[&map.buffer].dtype.size(),
                    &map.dims,
                    &map.stride_bytes,
                    &map.r#box,
                    map.swizzle_bytes,
                );
                described.window = map.window.as_ref().map(|window| PixelWindow {
                    lower: &window.lower,
                    upper: &window.upper,
                    strides: &window.strides,
                });
                parameters.tensor_map(&described)?
            }
        };
    }

    let function = Function::load(device, &ptx, &witness.entry)?;
    let shape = LaunchShape::new(witness.grid, witness.block).shared_bytes(witness.shared_bytes);
    let stream = Stream::new(device)?;
    // SAFETY: a witness takes these parameters, and its tensors last until it has been waited for.
    stream.run(&unsafe { function.prepare(shape, parameters) }?)?;
    stream.synchronize()?;
    tensors["c"].copy_to_slice(&mut c.bytes)?;
    c.check_product(&a, &b, &witness.slides)?;
    Ok(true)
}

fn device(witness: &Witness) -> Device {
    let device = Device::from_env().unwrap();
    if !device.is_emulator() {
        return device;
    }
    let mut gpu = EmulatedGpu::default();
    gpu.options.checks.proxy_fences = witness.has_proxy_fences;
    Device::emulate(gpu)
}
