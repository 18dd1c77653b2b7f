//! Matrix products compiled by Triton and nvcc, as a second opinion on the emulator's reading of PTX.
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
use tilewright_host::{
    Device, DeviceTensor, EmulatedGpu, Function, LaunchShape, Parameters, Stream,
};
use tilewright_layout::launch::TensorMap;

#[test]
fn every_witness_computes_its_product() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/witness/data");
    match std::env::var_os("WITNESS_DIR") {
        Some(folder) => run_all(Path::new(&folder)),
        None => [own.join("nvcc"), own]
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
            Ok(()) => println!("{}: right on {device}", witness.ptx),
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

fn run(device: &Device, witness: &Witness, folder: &Path) -> Result<(), Box<dyn Error>> {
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
            Parameter::TensorMap(map) => parameters.tensor_map(&TensorMap::tiled(
                address(&map.buffer),
                witness.buffers[&map.buffer].dtype.size(),
                &map.dims,
                &map.stride_bytes,
                &map.r#box,
                map.swizzle_bytes,
            ))?,
        };
    }

    let ptx = fs::read_to_string(folder.join(&witness.ptx))?;
    let function = Function::load(device, &ptx, &witness.entry)?;
    let shape = LaunchShape::new(witness.grid, witness.block).shared_bytes(witness.shared_bytes);
    let stream = Stream::new(device)?;
    // SAFETY: a witness takes these parameters, and its tensors last until it has been waited for.
    stream.run(&unsafe { function.prepare(shape, parameters) }?)?;
    stream.synchronize()?;
    tensors["c"].copy_to_slice(&mut c.bytes)?;
    Ok(c.check_product(&a, &b)?)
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
