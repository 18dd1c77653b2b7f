//! Convolutions and attention by cuDNN, through its graph API, which alone reaches all its engines.

mod attention;
mod convolution;
mod descriptor;
mod graph;
#[cfg(test)]
mod tests;

use std::ptr::{from_ref, null_mut};
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use cudarc::cudnn::sys::cudnnBackendAttributeName_t::*;
use cudarc::cudnn::sys::cudnnBackendAttributeType_t::*;
use cudarc::cudnn::sys::cudnnBackendDescriptorType_t::*;
use cudarc::cudnn::sys::{self, cudnnBackendHeurMode_t};

use super::gpu::{Gpu, pointer};
use super::rival::{Rival, dotted};
use crate::bench::problem::{Layer, SelfAttention};
use crate::bench::results::Peer;
use descriptor::{Descriptor, checked};
use graph::{FIRST_CONSTANT, Graph};

/// The time to plan each heuristic's candidates, of which two are always tried.
const PLANNING: Duration = Duration::from_secs(1);
/// With `--quick`, the time to plan all of them. About a hundred cases share its two minutes.
const QUICK_PLANNING: Duration = Duration::from_millis(400);

/// It lasts as long as the process.
pub(super) struct Cudnn {
    handle: sys::cudnnHandle_t,
    version: usize,
}

/// The addresses for one run.
fn variant_pack(addresses: &[u64], constants: &[f32], workspace: u64) -> Result<Rc<Descriptor>> {
    let stored = (1..).zip(addresses.iter().copied().map(pointer));
    let on_host = (constants.iter()).map(|constant| from_ref(constant).cast_mut().cast());
    let (numbers, pointers): (Vec<i64>, Vec<_>) =
        stored.chain((FIRST_CONSTANT..).zip(on_host)).unzip();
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
        Ok(Self { handle, version })
    }

    pub(super) fn convolutions<'a>(
        &'a self,
        gpu: &'a Gpu,
        layer: &Layer,
    ) -> Result<Vec<Rival<'a>>> {
        self.rivals(gpu, &convolution::graph(layer)?)
    }

    pub(super) fn attentions<'a>(
        &'a self,
        gpu: &'a Gpu,
        attention: &SelfAttention,
    ) -> Result<Vec<Rival<'a>>> {
        self.rivals(gpu, &attention::graph(attention, self.version)?)
    }

    /// The engines that its heuristics rank highest.
    fn rivals<'a>(&'a self, gpu: &'a Gpu, described: &Graph) -> Result<Vec<Rival<'a>>> {
        use cudnnBackendHeurMode_t::{
            CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_B, CUDNN_HEUR_MODE_FALLBACK,
        };
        let graph = Descriptor::new(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)?
            .set_parts(CUDNN_ATTR_OPERATIONGRAPH_OPS, &described.operations)?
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
                let name = format!("cuDNN {}, heuristic {name} {rank}", dotted(self.version));
                match self.rival(gpu, configuration, described.constants.clone(), name) {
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
        constants: Vec<f32>,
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
            let pack = variant_pack(addresses, &constants, gpu.workspace.device_pointer())?;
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
