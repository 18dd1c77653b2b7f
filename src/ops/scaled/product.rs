//! Checks a product with scales or groups, and picks its kernel by the cost function of the GEMM.

use tilewright_host::kind::DeviceAccessible;
use tilewright_host::{Access, DType, Device, DynTensor, Prepared, Scalar};
use tilewright_kernels::gemm::{Division, SCALE_BLOCK};
use tilewright_layout::launch::Arch;

use super::Scaling;
use crate::ops::arrangement::Arrangement;
use crate::ops::job::{Job, Source, SourceView, Target};
use crate::ops::route::Route;
use crate::ops::strategy::{MOST_PARTS_IN_KERNEL, Strategy, divisions};
use crate::ops::variant::{Family, Variant};
use crate::ops::view::{Matrices, View};
use crate::ops::{Algorithm, cost};
use crate::{Error, Result};

pub(in crate::ops) fn menu<F: Family>() -> Vec<Variant> {
    let mut menu = Vec::new();
    F::add(Algorithm::Hopper, &mut menu);
    menu
}

/// Refuses, by its type's name, a tensor whose device has no kernels for it.
pub(in crate::ops) fn check_hopper(operation: &'static str, tensor: &View) -> Result<()> {
    if !tensor.device.supports(Arch::Sm90a) {
        return Err(Error::NeedsHopper {
            operation,
            dtype: tensor.dtype,
            device: tensor.device.to_string(),
        });
    }
    match tensor
        .shape
        .iter()
        .find(|&&extent| extent > i32::MAX as usize)
    {
        Some(&extent) => Err(Error::TooLarge {
            what: "an extent",
            extent,
        }),
        None => Ok(()),
    }
}

/// The inputs as the caller gave them.
#[derive(Clone, Debug)]
pub(in crate::ops) struct Product {
    operands: [View; 2],
    scales: Option<[View; 2]>,
    pub(in crate::ops) ends: Option<View>,
}

impl Product {
    pub(in crate::ops) fn new(
        a: &DynTensor<impl Scalar, impl DeviceAccessible, impl Access>,
        b: &DynTensor<impl Scalar, impl DeviceAccessible, impl Access>,
    ) -> Self {
        Self {
            operands: [View::new("A", a), View::new("B", b)],
            scales: None,
            ends: None,
        }
    }

    pub(in crate::ops) fn with_scales(
        mut self,
        a: &DynTensor<f32, impl DeviceAccessible, impl Access>,
        b: &DynTensor<f32, impl DeviceAccessible, impl Access>,
    ) -> Self {
        self.scales = Some([View::new("a_scales", a), View::new("b_scales", b)]);
        self
    }

    pub(in crate::ops) fn tensors(&self) -> impl Iterator<Item = &View> {
        let scales = self.scales.iter().flatten();
        self.operands.iter().chain(scales).chain(&self.ends)
    }

    pub(in crate::ops) fn result_shape(&self) -> Result<Vec<usize>> {
        Ok(self.extents()?[..2].to_vec())
    }

    /// M, N, K and the matrices of B.
    fn extents(&self) -> Result<[usize; 4]> {
        let [a, b] = &self.operands;
        let [rows, depth] = *a.shape else {
            return Err(a.wrong_rank("a matrix"));
        };
        let (count, depth_b, columns) = match (&*b.shape, &self.ends) {
            (&[depth, columns], None) => (1, depth, columns),
            (&[count, depth, columns], Some(_)) => (count, depth, columns),
            (_, None) => return Err(b.wrong_rank("a matrix")),
            (_, Some(_)) => return Err(b.wrong_rank("a batch, with a matrix for each group")),
        };
        if depth != depth_b {
            return Err(Error::Product {
                a: a.shape.clone(),
                b: b.shape.clone(),
                reason: "A's columns must be as many as B's rows",
            });
        }
        match &self.ends {
            Some(ends) if ends.shape != [count] => Err(Error::Companion {
                tensor: ends.name,
                shape: ends.shape.clone(),
                of: b.name,
                of_shape: b.shape.clone(),
                expected: format!("[{count}]"),
            }),
            _ => Ok([rows, columns, depth, count]),
        }
    }

    fn job(&self, d: &View) -> Result<Job> {
        let ([m, n, k, count], [a, b]) = (self.extents()?, &self.operands);
        if d.shape != [m, n] {
            return Err(d.wrong_shape(&[m, n]));
        }
        (self.tensors()).try_for_each(|tensor| tensor.check_apart_from(d))?;
        let of_b = |axis: usize| b.strides[b.strides.len() - 2 + axis];
        let mut job = Job::new(
            Source::strided(a.matrices([m, k, count], [a.strides[0], a.strides[1], 0])),
            Source::strided(b.matrices([n, k, count], [of_b(1), of_b(0), b.strides[0]])),
            Target::plain(
                d.matrices([m, n, 1], [d.strides[0], d.strides[1], 0]),
                DType::F32,
            ),
            false,
        );
        job.ends =
            (self.ends.as_ref()).map(|ends| ends.matrices([count, 1, 1], [ends.strides[0], 0, 0]));
        if let Some([a_scales, b_scales]) = &self.scales {
            use Scaling::{Blocks, Columns, RowBlocks, Rows, Tensor};
            let (_, of_a) = Scaling::find(&[Tensor, Rows, RowBlocks], a_scales, a, true)?;
            let (scaling, of_b) = Scaling::find(&[Tensor, Columns, Blocks], b_scales, b, true)?;
            // A mode with one scale has a stride of zero, and so repeats it.
            let for_each_step = |scales: Matrices, lines| Matrices {
                extents: [lines, k.div_ceil(SCALE_BLOCK), count],
                ..scales
            };
            job.a.view = SourceView::Scaled(for_each_step(of_a, m));
            job.b.view = SourceView::Scaled(match scaling {
                Columns => of_b.absent(),
                _ => for_each_step(of_b.transposed(), n.div_ceil(SCALE_BLOCK)),
            });
            if scaling == Columns {
                job.target.column_scales = of_b;
            }
        }
        Ok(job)
    }

    /// Checks everything, and gives the choice among `menu` with its bytes of workspace.
    pub(in crate::ops) fn choose(
        &self,
        operation: &'static str,
        menu: &'static [Variant],
        d: &View,
    ) -> Result<(Choice, usize)> {
        let mut job = self.job(d)?;
        (self.operands.iter()).try_for_each(|operand| check_hopper(operation, operand))?;
        if job.target.d.is_absent() {
            return Ok((Choice(None), 0));
        }
        let strategy = if job.a.matrices.is_absent() {
            // No tensor is read, and any kernel of these types writes the zeros.
            let mut like = job;
            for Source { matrices, .. } in [&mut like.a, &mut like.b] {
                matrices.extents = [matrices.extents[0], 1, 1];
            }
            job = job.without_product();
            cheapest(menu, &like.repacked([Some(1); 2]), &d.device)
        } else {
            cheapest(menu, &job, &d.device)
        };
        let bytes = Arrangement::new(&strategy, &job, Route::at(0).workspace)?.workspace_bytes;
        Ok((Choice(Some((strategy, job))), bytes))
    }
}

fn cheapest(menu: &'static [Variant], job: &Job, device: &Device) -> Strategy {
    let (a, b) = (&job.a.matrices, &job.b.matrices);
    // `wgmma` transposes only 16-bit operands, and a group starts at any row of A.
    let b_stays = b.has_aligned_lines(1) || (b.dtype.bytes() == 2 && b.has_aligned_lines(0));
    let repacks = [a.has_aligned_lines(1), b_stays].map(|stays| (!stays).then_some(1));
    let seen = job.repacked(repacks);
    let strategies = menu
        .iter()
        .filter(|variant| variant.takes(&seen))
        .flat_map(|variant| {
            let blocks = (device.multiprocessors() / variant.cluster).max(1) * variant.cluster;
            let offered = move |splits| divisions(variant, &seen, blocks, splits).into_iter();
            // A second kernel to add up planes belongs to another family, so K gets at most
            // as many parts as this one can add up.
            let divisions = offered(job.ends.map(|_| 1))
                .flat_map(move |division| match division {
                    Division::Planes(parts) if parts > MOST_PARTS_IN_KERNEL => {
                        offered(Some(MOST_PARTS_IN_KERNEL))
                    }
                    _ => vec![division].into_iter(),
                })
                .filter(|division| !matches!(division, Division::Planes(_)));
            divisions.map(move |division| Strategy {
                variant,
                repacks,
                is_swapped: false,
                division,
                blocks,
            })
        });
    let costed = strategies.map(|strategy| (cost::estimate(&strategy, job), strategy));
    let best = costed.min_by(|(own, _), (other, _)| own.total_cmp(other));
    best.expect("each pair of types has a kernel that takes packed operands")
        .1
}

/// Nothing, for an empty result.
pub(in crate::ops) struct Choice(Option<(Strategy, Job)>);

impl Choice {
    pub(in crate::ops) fn launches<'a>(
        &self,
        device: &Device,
        workspace: u64,
    ) -> Result<Vec<Prepared<'a>>> {
        let mut launches = Vec::new();
        if let Some((strategy, job)) = &self.0 {
            Arrangement::new(strategy, job, Route::at(workspace).workspace)?
                .prepare(device, &mut launches)?;
        }
        Ok(launches)
    }
}
