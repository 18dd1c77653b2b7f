//! Products by cuBLASLt.

use std::ffi::c_void;
use std::ptr::from_ref;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use cudarc::cublaslt::result::{self as lt, CublasError};
use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t::*;
use cudarc::cublaslt::sys::{self, cublasLtEpilogue_t, cublasStatus_t, cudaDataType};

use super::gpu::{Gpu, pointer};
use super::rival::{Rival, dotted};
use crate::bench::problem::{Element, Fused, Product, Scaling};
use crate::bench::results::Peer;

/// It lasts as long as the process.
pub(super) struct Cublas {
    handle: sys::cublasLtHandle_t,
    version: String,
}

/// A descriptor, with the function that destroys it.
struct Owned<T>(*mut T, unsafe fn(*mut T) -> Result<(), CublasError>);

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: it was created, and is not used again.
        let _ = unsafe { self.1(self.0) };
    }
}

/// The addresses of what a product has beside its matrices.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras {
    pub(super) bias: Option<u64>,
    /// Those of A and of B, each of which is dense.
    pub(super) scales: Option<(Scaling, [u64; 2])>,
}

/// A product as cuBLAS takes it, with a column-major result.
struct Described {
    operation: Owned<sys::cublasLtMatmulDescOpaque_t>,
    /// Of the left operand, the right one and the result.
    layouts: [Owned<sys::cublasLtMatrixLayoutOpaque_t>; 3],
    /// A row-major D = A·B is the column-major Dᵀ = Bᵀ·Aᵀ.
    swaps: bool,
}

impl Described {
    fn new(product: &Product, Extras { bias, scales }: Extras) -> Result<Self> {
        let Product { m, n, k, .. } = *product;
        let [a, b, swaps] = product.row_major;
        let ([m, n], transposes) = if swaps {
            ([n, m], [!b, !a])
        } else {
            ([m, n], [a, b])
        };
        let layout = |element, rows: usize, columns: usize, is_transposed: bool| {
            let element = match element {
                Element::Bf16 => cudaDataType::CUDA_R_16BF,
                Element::F32 => cudaDataType::CUDA_R_32F,
                Element::E4m3 => cudaDataType::CUDA_R_8F_E4M3,
            };
            let (rows, columns) = if is_transposed {
                (columns, rows)
            } else {
                (rows, columns)
            };
            lt::create_matrix_layout(element, rows as u64, columns as u64, rows as i64)
                .map(|layout| Owned(layout, lt::destroy_matrix_layout))
        };
        // Unlike its `FAST` forms, this never rounds f32 operands to tf32.
        let sums = sys::cublasComputeType_t::CUBLAS_COMPUTE_32F;
        let operation = lt::create_matmul_desc(sums, cudaDataType::CUDA_R_32F)?;
        let described = Self {
            operation: Owned(operation, lt::destroy_matmul_desc),
            layouts: [
                layout(product.element, m, k, transposes[0])?,
                layout(product.element, k, n, transposes[1])?,
                layout(product.element.of_result(), m, n, false)?,
            ],
            swaps,
        };
        // `CUBLAS_OP_N` is 0, and `CUBLAS_OP_T` is 1.
        described.set(CUBLASLT_MATMUL_DESC_TRANSA, &i32::from(transposes[0]))?;
        described.set(CUBLASLT_MATMUL_DESC_TRANSB, &i32::from(transposes[1]))?;
        if let Some((fused, bias)) = product.fused.zip(bias) {
            let epilogue = match fused {
                Fused::Relu => cublasLtEpilogue_t::CUBLASLT_EPILOGUE_RELU_BIAS,
                Fused::Gelu | Fused::GeluTanh => cublasLtEpilogue_t::CUBLASLT_EPILOGUE_GELU_BIAS,
            };
            described.set(CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue)?;
            described.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, &pointer(bias))?;
        }
        // Its fast accumulation stays off, since we too move fp8's partial sums to f32.
        if let Some((scaling, [a, b])) = scales {
            let [left, right] = if swaps { [b, a] } else { [a, b] };
            described.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, &pointer(left))?;
            described.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, &pointer(right))?;
            if scaling == Scaling::Rows {
                let mode =
                    sys::cublasLtMatmulMatrixScale_t::CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F;
                for side in [
                    CUBLASLT_MATMUL_DESC_A_SCALE_MODE,
                    CUBLASLT_MATMUL_DESC_B_SCALE_MODE,
                ] {
                    described
                        .set(side, &mode)
                        .context("scales by row need cuBLASLt 12.9")?;
                }
            }
        }
        Ok(described)
    }

    fn set<T>(&self, attribute: sys::cublasLtMatmulDescAttributes_t, value: &T) -> Result<()> {
        // SAFETY: the descriptor is live, and the library refuses a value of the wrong size.
        unsafe {
            lt::set_matmul_desc_attribute(
                self.operation.0,
                attribute,
                erased(value),
                size_of::<T>(),
            )
        }
        .with_context(|| format!("cannot set {attribute:?}"))
    }
}

fn erased<T>(value: &T) -> *const c_void {
    from_ref(value).cast()
}

fn preference(workspace_bytes: u64) -> Result<Owned<sys::cublasLtMatmulPreferenceOpaque_t>> {
    let preference = Owned(lt::create_matmul_pref()?, lt::destroy_matmul_pref);
    let limit = sys::cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
    // SAFETY: the preference is live, and the attribute is a `uint64_t`.
    unsafe { lt::set_matmul_pref_attribute(preference.0, limit, erased(&workspace_bytes), 8) }?;
    Ok(preference)
}

impl Cublas {
    pub(super) fn load() -> Result<Self> {
        ensure!(
            // SAFETY: loading the library runs only its initialisers.
            unsafe { sys::is_culib_present() },
            "libcublasLt.so cannot be loaded: add its folder to LD_LIBRARY_PATH"
        );
        // SAFETY: it takes nothing.
        let version = unsafe { sys::cublasLtGetVersion() };
        Ok(Self {
            handle: lt::create_handle().context("cannot create its handle")?,
            version: dotted(version),
        })
    }

    /// The kernels that its heuristics rank highest.
    pub(super) fn rivals<'a>(
        &'a self,
        gpu: &'a Gpu,
        product: &Product,
        extras: Extras,
    ) -> Result<Vec<Rival<'a>>> {
        let described = Rc::new(Described::new(product, extras)?);
        let (operation, [left, right, result]) = (
            described.operation.0,
            described.layouts.each_ref().map(|layout| layout.0),
        );
        let workspace = &gpu.workspace;
        let preference = preference(workspace.len() as u64)?;
        let (wanted, mut count) = (if gpu.method.is_quick { 4 } else { 16 }, 0);
        // SAFETY: zeros are a valid result.
        let mut found =
            vec![unsafe { std::mem::zeroed::<sys::cublasLtMatmulHeuristicResult_t>() }; wanted];
        // SAFETY: the descriptors are live, and there is room for as many results as are asked for.
        unsafe {
            sys::cublasLtMatmulAlgoGetHeuristic(
                self.handle,
                operation,
                left,
                right,
                result,
                result,
                preference.0,
                wanted as i32,
                found.as_mut_ptr(),
                &mut count,
            )
        }
        .result()
        .context("its heuristics fail")?;
        found.truncate(count as usize);
        found.retain(|candidate| candidate.state == cublasStatus_t::CUBLAS_STATUS_SUCCESS);

        let rival = |(rank, candidate): (usize, sys::cublasLtMatmulHeuristicResult_t)| {
            let described = Rc::clone(&described);
            let queue = move |addresses: &[u64]| {
                let [a, b] = if described.swaps { [1, 0] } else { [0, 1] }
                    .map(|input| pointer(addresses[input]));
                let (d, alpha, beta) = (pointer(addresses[addresses.len() - 1]), 1.0_f32, 0.0_f32);
                // SAFETY: `described` keeps the descriptors, and the addresses are of such tensors.
                Ok(unsafe {
                    sys::cublasLtMatmul(
                        self.handle,
                        operation,
                        erased(&alpha),
                        a,
                        left,
                        b,
                        right,
                        erased(&beta),
                        d,
                        result,
                        d,
                        result,
                        &candidate.algo,
                        pointer(workspace.device_pointer()),
                        workspace.len(),
                        gpu.raw_stream(),
                    )
                }
                .result()?)
            };
            Rival {
                peer: Peer {
                    name: format!("cuBLASLt {}, heuristic {rank}", self.version),
                    workspace_bytes: candidate.workspaceSize,
                },
                queue: Box::new(queue),
            }
        };
        Ok(found.into_iter().enumerate().map(rival).collect())
    }
}

#[test]
#[ignore = "needs NVIDIA's libcublasLt.so, but no GPU"]
fn the_real_library_takes_the_descriptors() {
    use crate::bench::cases::{of_language_models, squares};
    use crate::bench::problem::Problem;

    for case in [squares(64), of_language_models(64)].concat() {
        let Problem::Gemm(product) = case.problem.of_peer() else {
            continue;
        };
        for scaling in [Scaling::Tensor, Scaling::Rows] {
            let scales = (product.element == Element::E4m3).then_some((scaling, [512, 768]));
            let bias = Some(256);
            Described::new(&product, Extras { bias, scales }).unwrap();
        }
    }
    preference(1 << 20).unwrap();
}
