//! Convolutions by cuDNN, through its graph API, which alone reaches all its engines.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use cudarc::cudnn::sys::cudnnBackendAttributeName_t::{self as Name, *};
use cudarc::cudnn::sys::cudnnBackendAttributeType_t::{self as Type, *};
use cudarc::cudnn::sys::cudnnBackendDescriptorType_t::{self as Kind, *};
use cudarc::cudnn::sys::{
    self, cudnnBackendHeurMode_t, cudnnConvolutionMode_t, cudnnDataType_t, cudnnPointwiseMode_t,
    cudnnStatus_t,
};

use super::gpu::{Gpu, pointer};
use super::rival::Rival;
use crate::bench::problem::{Layer, Pass};
use crate::bench::results::Peer;
use crate::terms::in_order;

/// A tensor's number is its place among a case's addresses, from 1. Virtual ones start here.
const FIRST_VIRTUAL: i64 = 100;

/// The time to plan each heuristic's candidates, of which two are always tried.
const PLANNING: Duration = Duration::from_secs(1);
/// With `--quick`, the time to plan all of them. About a hundred cases share its two minutes.
const QUICK_PLANNING: Duration = Duration::from_millis(400);

/// It lasts as long as the process.
pub(super) struct Cudnn {
    handle: sys::cudnnHandle_t,
    version: String,
}

fn checked(status: cudnnStatus_t) -> Result<()> {
    status.result().map_err(|_| {
        let mut text = [0_u8; 512];
        // SAFETY: it writes at most this many bytes, which leaves the last zero.
        unsafe { sys::cudnnGetLastErrorString(text.as_mut_ptr().cast(), text.len() - 1) };
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default();
        anyhow!("{status:?} {}", text.to_string_lossy().trim())
    })
}

/// A type that attributes have, with cuDNN's name for it.
trait Attribute {
    const TYPE: Type;
}

macro_rules! attributes {
    ($($type:ty: $name:ident,)*) => {$(
        impl Attribute for $type {
            const TYPE: Type = $name;
        }
    )*};
}

attributes! {
    bool: CUDNN_TYPE_BOOLEAN,
    i64: CUDNN_TYPE_INT64,
    f32: CUDNN_TYPE_FLOAT,
    *mut c_void: CUDNN_TYPE_VOID_PTR,
    sys::cudnnHandle_t: CUDNN_TYPE_HANDLE,
    cudnnDataType_t: CUDNN_TYPE_DATA_TYPE,
    cudnnConvolutionMode_t: CUDNN_TYPE_CONVOLUTION_MODE,
    cudnnBackendHeurMode_t: CUDNN_TYPE_HEUR_MODE,
    cudnnPointwiseMode_t: CUDNN_TYPE_POINTWISE_MODE,
}

struct Descriptor {
    raw: sys::cudnnBackendDescriptor_t,
    kind: Kind,
    /// cuDNN may point to the descriptors that it was given.
    parts: Vec<Rc<Self>>,
}

impl Descriptor {
    fn new(kind: Kind) -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: the result is written to a local.
        checked(unsafe { sys::cudnnBackendCreateDescriptor(kind, &mut raw) })?;
        let parts = Vec::new();
        Ok(Self { raw, kind, parts })
    }

    fn set<T: Attribute>(self, name: Name, values: &[T]) -> Result<Self> {
        self.set_as(name, T::TYPE, values)
    }

    fn set_part(self, name: Name, part: &Rc<Self>) -> Result<Self> {
        self.set_parts(name, std::slice::from_ref(part))
    }

    fn set_parts(mut self, name: Name, parts: &[Rc<Self>]) -> Result<Self> {
        self.parts.extend_from_slice(parts);
        let raw = Vec::from_iter(parts.iter().map(|part| part.raw));
        self.set_as(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &raw)
    }

    fn set_as<T>(self, name: Name, as_type: Type, values: &[T]) -> Result<Self> {
        let (count, start) = (values.len() as i64, values.as_ptr().cast());
        // SAFETY: there are this many values of this type.
        checked(unsafe { sys::cudnnBackendSetAttribute(self.raw, name, as_type, count, start) })
            .with_context(|| format!("cannot set {name:?}"))?;
        Ok(self)
    }

    /// Gives how many of `values` it has written, or for descriptors filled in.
    fn get_as<T>(&self, name: Name, as_type: Type, values: &mut [T]) -> Result<usize> {
        let (room, start, mut count) = (values.len() as i64, values.as_mut_ptr().cast(), 0);
        // SAFETY: there is room for this many values of this type.
        checked(unsafe {
            sys::cudnnBackendGetAttribute(self.raw, name, as_type, room, &mut count, start)
        })
        .with_context(|| format!("cannot get {name:?}"))?;
        Ok(count.min(room) as usize)
    }

    fn finalize(self) -> Result<Rc<Self>> {
        // SAFETY: it is live.
        checked(unsafe { sys::cudnnBackendFinalize(self.raw) })
            .with_context(|| format!("cannot finalise a {:?}", self.kind))?;
        Ok(Rc::new(self))
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: it was created, and is not used again.
        let _ = unsafe { sys::cudnnBackendDestroyDescriptor(self.raw) };
    }
}

/// A packed NHWC tensor. A virtual one passes from one operation to the next, unrounded.
fn tensor(shape: [usize; 4], number: i64) -> Result<Rc<Descriptor>> {
    let ([n, h, w, c], is_virtual) = (shape.map(|extent| extent as i64), number >= FIRST_VIRTUAL);
    let element = match is_virtual {
        true => cudnnDataType_t::CUDNN_DATA_FLOAT,
        false => cudnnDataType_t::CUDNN_DATA_BFLOAT16,
    };
    // cuDNN lists the axes as NCHW, whatever their order in memory.
    Descriptor::new(CUDNN_BACKEND_TENSOR_DESCRIPTOR)?
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, &[element])?
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, &[n, c, h, w])?
        .set(CUDNN_ATTR_TENSOR_STRIDES, &[h * w * c, 1, w * c, c])?
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, &[number])?
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, &[32_i64])?
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, &[is_virtual])?
        .finalize()
}

/// A layer's pass, as the operations of a graph.
fn operations(layer: &Layer) -> Result<Vec<Rc<Descriptor>>> {
    use cudnnPointwiseMode_t::{CUDNN_POINTWISE_ADD, CUDNN_POINTWISE_RELU_FWD};
    let [a, b, shape] = in_order(layer.pass.into(), layer.shapes());
    let (a, b) = (tensor(a, 1)?, tensor(b, 2)?);
    if layer.pass != Pass::FusedForward {
        return Ok(vec![convolution(layer, [&a, &b, &tensor(shape, 3)?])?]);
    }
    let (residual, bias) = (tensor(shape, 3)?, tensor([1, 1, 1, layer.filters], 4)?);
    let [product, sum, biased] = [0, 1, 2].map(|step| tensor(shape, FIRST_VIRTUAL + step));
    let (product, sum, biased, result) = (product?, sum?, biased?, tensor(shape, 5)?);
    // Its precompiled engines for this pattern take the residual before the bias.
    Ok(vec![
        convolution(layer, [&a, &b, &product])?,
        pointwise(CUDNN_POINTWISE_ADD, &product, Some(&residual), &sum)?,
        pointwise(CUDNN_POINTWISE_ADD, &sum, Some(&bias), &biased)?,
        pointwise(CUDNN_POINTWISE_RELU_FWD, &biased, None, &result)?,
    ])
}

fn pointwise(
    mode: cudnnPointwiseMode_t,
    input: &Rc<Descriptor>,
    second: Option<&Rc<Descriptor>>,
    result: &Rc<Descriptor>,
) -> Result<Rc<Descriptor>> {
    let function = Descriptor::new(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)?
        .set(CUDNN_ATTR_POINTWISE_MODE, &[mode])?
        .set(
            CUDNN_ATTR_POINTWISE_MATH_PREC,
            &[cudnnDataType_t::CUDNN_DATA_FLOAT],
        )?
        .finalize()?;
    let mut operation = Descriptor::new(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)?
        .set_part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, &function)?
        .set_part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, input)?
        .set_part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result)?
        .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, &[1.0_f32])?
        .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, &[1.0_f32])?;
    if let Some(second) = second {
        operation = operation.set_part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, second)?;
    }
    operation.finalize()
}

/// A pass's operation, and its names for the operands, the result, the window, alpha and beta.
const fn vocabulary(pass: Pass) -> (Kind, [Name; 6]) {
    match pass {
        Pass::Forward | Pass::FusedForward => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
            ],
        ),
        Pass::InputGradient => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
            ],
        ),
        Pass::FilterGradient => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
            ],
        ),
    }
}

/// The tensors are the pass's operands and its result.
fn convolution(layer: &Layer, tensors: [&Rc<Descriptor>; 3]) -> Result<Rc<Descriptor>> {
    let pair = |values: [usize; 2]| values.map(|value| value as i64);
    let sweep = Descriptor::new(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?
        .set(
            CUDNN_ATTR_CONVOLUTION_COMP_TYPE,
            &[cudnnDataType_t::CUDNN_DATA_FLOAT],
        )?
        .set(
            CUDNN_ATTR_CONVOLUTION_CONV_MODE,
            &[cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION],
        )?
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, &[2_i64])?
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &pair(layer.padding))?
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &pair(layer.padding))?
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, &pair(layer.dilation))?
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &pair(layer.stride))?
        .finalize()?;
    let (kind, [a, b, result, window, alpha, beta]) = vocabulary(layer.pass);
    Descriptor::new(kind)?
        .set_part(a, tensors[0])?
        .set_part(b, tensors[1])?
        .set_part(result, tensors[2])?
        .set_part(window, &sweep)?
        .set(alpha, &[1.0_f32])?
        .set(beta, &[0.0_f32])?
        .finalize()
}

/// The addresses for one run.
fn variant_pack(addresses: &[u64], workspace: u64) -> Result<Rc<Descriptor>> {
    let pointers = Vec::from_iter(addresses.iter().copied().map(pointer));
    let numbers = Vec::from_iter(1..=addresses.len() as i64);
    Descriptor::new(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)?
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, &pointers)?
        .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, &numbers)?
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, &[pointer(workspace)])?
        .finalize()
}

/// It is not yet finalised.
fn heuristic(graph: &Rc<Descriptor>, mode: cudnnBackendHeurMode_t) -> Result<Descriptor> {
    Descriptor::new(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)?
        .set_part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)?
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, &[mode])
}

/// The engines' configurations that a heuristic ranks highest.
fn configurations(heuristic: Descriptor, most: usize) -> Result<Vec<Rc<Descriptor>>> {
    let heuristic = heuristic.finalize()?;
    let blank = (0..most).map(|_| Descriptor::new(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
    let blank = Result::<Vec<_>>::from_iter(blank)?;
    let mut raw = Vec::from_iter(blank.iter().map(|configuration| configuration.raw));
    let count = heuristic.get_as(
        CUDNN_ATTR_ENGINEHEUR_RESULTS,
        CUDNN_TYPE_BACKEND_DESCRIPTOR,
        &mut raw,
    )?;
    let filled = blank.into_iter().take(count).map(|mut configuration| {
        configuration.parts.push(Rc::clone(&heuristic));
        Rc::new(configuration)
    });
    Ok(filled.collect())
}

fn workspace_bytes(plan: &Descriptor) -> Result<usize> {
    let mut bytes = [0_i64];
    plan.get_as(
        CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
        CUDNN_TYPE_INT64,
        &mut bytes,
    )?;
    Ok(bytes[0] as usize)
}

impl Cudnn {
    pub(super) fn load(gpu: &Gpu) -> Result<Self> {
        ensure!(
            // SAFETY: loading the library runs only its initialisers.
            unsafe { sys::is_culib_present() },
            "libcudnn.so.9 cannot be loaded: add its folder to LD_LIBRARY_PATH"
        );
        let mut handle = null_mut();
        // SAFETY: the handle is written to a local, and the stream lasts as long as it does.
        let version = unsafe {
            checked(sys::cudnnCreate(&mut handle)).context("cannot create its handle")?;
            checked(sys::cudnnSetStream(handle, gpu.raw_stream()))?;
            sys::cudnnGetVersion()
        };
        let version = format!(
            "{}.{}.{}",
            version / 10000,
            version / 100 % 100,
            version % 100
        );
        Ok(Self { handle, version })
    }

    /// The engines that its heuristics rank highest.
    pub(super) fn rivals<'a>(&'a self, gpu: &'a Gpu, layer: &Layer) -> Result<Vec<Rival<'a>>> {
        use cudnnBackendHeurMode_t::{
            CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B, CUDNN_HEUR_MODE_FALLBACK,
        };
        let graph = Descriptor::new(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)?
            .set_parts(CUDNN_ATTR_OPERATIONGRAPH_OPS, &operations(layer)?)?
            .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, &[self.handle])?
            .finalize()?;
        // Some engines are compiled when they are planned, which takes seconds.
        let (is_quick, start) = (gpu.method.is_quick, Instant::now());
        let most = if is_quick { 4 } else { 10 };
        let (mut rivals, mut refusal) = (Vec::new(), None);
        for (name, mode) in [
            ("A", CUDNN_HEUR_MODE_A),
            ("B", CUDNN_HEUR_MODE_B),
            ("fallback", CUDNN_HEUR_MODE_FALLBACK),
        ] {
            if mode == CUDNN_HEUR_MODE_FALLBACK && !rivals.is_empty() {
                break;
            }
            let ranked = heuristic(&graph, mode).and_then(|own| configurations(own, most));
            let ranked = ranked.map_err(|error| refusal = Some(error));
            let turn = Instant::now();
            for (rank, configuration) in ranked.unwrap_or_default().iter().enumerate() {
                let is_late = match is_quick {
                    true => start.elapsed() > QUICK_PLANNING,
                    false => rank > 1 && turn.elapsed() > PLANNING,
                };
                if is_late && !rivals.is_empty() {
                    break;
                }
                let name = format!("cuDNN {}, heuristic {name} {rank}", self.version);
                match self.rival(gpu, configuration, name) {
                    Ok(rival) => rivals.push(rival),
                    Err(error) => refusal = Some(error),
                }
            }
        }
        refusal
            .filter(|_| rivals.is_empty())
            .map_or(Ok(rivals), Err)
    }

    fn rival<'a>(
        &'a self,
        gpu: &'a Gpu,
        configuration: &Rc<Descriptor>,
        name: String,
    ) -> Result<Rival<'a>> {
        let plan = Descriptor::new(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)?
            .set_part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)?
            .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, &[self.handle])?
            .finalize()?;
        let workspace_bytes = workspace_bytes(&plan)?;
        ensure!(
            workspace_bytes <= gpu.workspace.len(),
            "it needs a workspace of {workspace_bytes} bytes"
        );
        let queue = move |addresses: &[u64]| {
            let pack = variant_pack(addresses, gpu.workspace.device_pointer())?;
            // SAFETY: the addresses are of the tensors that were described.
            checked(unsafe { sys::cudnnBackendExecute(self.handle, plan.raw, pack.raw) })
        };
        Ok(Rival {
            peer: Peer {
                name,
                workspace_bytes,
            },
            queue: Box::new(queue),
        })
    }
}

/// cuDNN can plan for a GPU that is only described to it.
#[test]
#[ignore = "needs NVIDIA's libcudnn.so.9, of version 9.8 or later, but no GPU"]
fn the_real_library_has_engines_for_every_pass_on_an_h100() -> Result<()> {
    use crate::bench::cases::{BATCH, every_pass, resnet50};
    use crate::bench::problem::Problem;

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
    for case in every_pass(&resnet50(BATCH)) {
        let Problem::Conv(layer) = case.problem else {
            unreachable!("they are layers")
        };
        let graph = Descriptor::new(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)?
            .set_parts(CUDNN_ATTR_OPERATIONGRAPH_OPS, &operations(&layer)?)?
            .finalize()?;
        let heuristic = heuristic(&graph, cudnnBackendHeurMode_t::CUDNN_HEUR_MODE_A)?
            .set_part(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, &h100)?;
        let ranked = configurations(heuristic, 10)?;
        assert!(!ranked.is_empty(), "{}", case.name);
        for configuration in ranked {
            let plan = Descriptor::new(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)?
                .set_part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, &configuration)?
                .set_part(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, &h100)?
                .finalize()?;
            let bytes = workspace_bytes(&plan)?;
            assert!(
                bytes <= super::gpu::WORKSPACE_BYTES,
                "{}: {bytes}",
                case.name
            );
        }
    }
    variant_pack(&[256, 512, 768, 1024, 1280], 1536).map(drop)
}
