//! The real cuDNN can plan for a GPU that is only described to it.

use super::*;
use crate::bench::cases::{BATCH, SIZE, every_pass, of_language_models, resnet50};
use crate::bench::problem::Problem;
use crate::bench::worker::gpu::WORKSPACE_BYTES;

/// What becomes of planning each of the best engines for an H100. There is at least one.
fn plans(described: &Graph, most: usize) -> Result<Vec<Result<Rc<Descriptor>>>> {
    let properties = r#"{
        "deviceName": "H100", "deviceVer": 900, "driverVer": 13000, "cudaDeviceId": 0, "pciDeviceId": 0,
        "isTccDriver": 0, "supportCoopLaunch": 1, "smClockRateKHz": 1980000, "memClockRateKHz": 2619000,
        "memoryBusWidth": 5120, "totalGlobalMem": 85000000000, "l2CacheSize": 52428800,
        "multiProcessorCount": 132, "warpSize": 32, "maxCtasPerSM": 32, "maxThreadsPerSM": 2048,
        "maxRegistersPerSM": 65536, "regsPerBlock": 65536, "maxThreadsPerBlock": 1024,
        "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535],
        "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448,
        "reservedSharedMemoryPerBlock": 1024, "oversizedSharedMemoryPerBlock": 0
    }"#;
    let h100 = Descriptor::new(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)?
        .set_as(
            CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
            CUDNN_TYPE_CHAR,
            properties.as_bytes(),
        )?
        .finalize()?;
    let graph = Descriptor::new(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)?
        .set_parts(CUDNN_ATTR_OPERATIONGRAPH_OPS, &described.operations)?
        .finalize()?;
    let heuristic = heuristic(&graph, cudnnBackendHeurMode_t::CUDNN_HEUR_MODE_A)?
        .set_part(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, &h100)?;
    let ranked = configurations(heuristic, most)?;
    ensure!(!ranked.is_empty(), "it has no engine");
    let plan = |configuration| {
        Descriptor::new(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)?
            .set_part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)?
            .set_part(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, &h100)?
            .finalize()
    };
    Ok(ranked.iter().map(plan).collect())
}

#[test]
#[ignore = "needs NVIDIA's libcudnn.so.9, of version 9.8 or later, but no GPU"]
fn the_real_library_has_engines_for_every_pass() -> Result<()> {
    for case in every_pass(&resnet50(BATCH)) {
        let Problem::Conv(layer) = case.problem else {
            unreachable!("they are layers")
        };
        for plan in plans(&convolution::graph(&layer)?, 10).context(case.name.clone())? {
            let bytes = workspace_bytes(&*plan?)?;
            assert!(bytes <= WORKSPACE_BYTES, "{}: {bytes}", case.name);
        }
    }
    variant_pack(&[256, 512, 768, 1024, 1280], &[0.5], 1536).map(drop)
}

#[test]
#[ignore = "needs NVIDIA's libcudnn.so.9, its NVRTC, and a driver or the toolkit's stub of one"]
fn the_real_library_compiles_a_kernel_for_every_attention() -> Result<()> {
    // SAFETY: it takes nothing.
    let version = unsafe { sys::cudnnGetVersion() };
    for case in of_language_models(SIZE) {
        let Problem::Attention(problem) = case.problem else {
            continue;
        };
        for plan in plans(&attention::graph(&problem, version)?, 1).context(case.name.clone())? {
            // The last step loads the compiled kernel, which the stub refuses.
            let refusal = plan.err().map(|error| format!("{error:#}"));
            let is_compiled =
                (refusal.as_ref()).is_none_or(|text| text.contains("cuLibraryLoadData"));
            assert!(is_compiled, "{}: {refusal:?}", case.name);
        }
    }
    Ok(())
}
