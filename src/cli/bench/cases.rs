//! The benchmark's list of problems, and those that are built in.

use serde::{Deserialize, Serialize};

use super::problem::{
    Conversion, Element, Fused, GroupedProduct, Int4Product, Layer, Pass, Problem, Product,
    ScaledProduct, Scaling, SelfAttention,
};

/// The side of the smaller square and the batch at which the targets are set.
pub(super) const SIZE: usize = 4096;
pub(super) const BATCH: usize = 128;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Case {
    /// It starts with its group's name and a slash.
    pub(super) name: String,
    pub(super) group: Group,
    /// How often it counts in its group's total time.
    pub(super) count: usize,
    #[serde(flatten)]
    pub(super) problem: Problem,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Group {
    Square,
    Fused,
    Shapes,
    F32,
    Conv,
    InputGradient,
    FilterGradient,
    FusedForward,
    Convert,
    Other,
    Fp8,
    Fp8Blocks,
    Int4Decode,
    Int4Prefill,
    Grouped,
    Attention,
}

impl Case {
    pub(super) fn new(group: Group, name: &str, problem: Problem) -> Self {
        let group_name = serde_json::json!(group);
        Self {
            name: format!("{}/{name}", group_name.as_str().expect("it has no fields")),
            group,
            count: 1,
            problem,
        }
    }
}

/// The square products and the conversions.
pub(super) fn squares(size: usize) -> Vec<Case> {
    use Element::{Bf16, F32};
    let product = |group, element, side, [a, b]: [bool; 2], fused| {
        let [order_a, order_b] =
            [a, b].map(|is_row_major| if is_row_major { "row" } else { "col" });
        let epilogue = match fused {
            Some(Fused::Relu) => ".bias_relu",
            Some(Fused::Gelu) => ".bias_gelu",
            Some(Fused::GeluTanh) => ".bias_gelu_tanh",
            None => "",
        };
        let problem = Problem::Gemm(Product {
            element,
            m: side,
            n: side,
            k: side,
            row_major: [a, b, true],
            fused,
        });
        let name = format!("{element}.{side}.{order_a}_{order_b}{epilogue}");
        Case::new(group, &name, problem)
    };
    let conversion = |from, to, transposes| {
        let (side, verb) = (2 * size, if transposes { "transpose" } else { "copy" });
        let problem = Problem::Convert(Conversion {
            from,
            to,
            side,
            transposes,
        });
        let name = format!("{verb}.{side}.{from}_to_{to}");
        Case::new(Group::Convert, &name, problem)
    };
    // Both operands contiguous along K, as in a linear layer.
    let linear = [true, false];
    vec![
        product(Group::Square, Bf16, size, linear, None),
        product(Group::Square, Bf16, 2 * size, linear, None),
        product(Group::F32, F32, size, [true, true], None),
        product(Group::Fused, Bf16, size, linear, Some(Fused::GeluTanh)),
        product(Group::Fused, Bf16, 2 * size, linear, Some(Fused::GeluTanh)),
        conversion(F32, F32, true),
        conversion(Bf16, Bf16, true),
        conversion(F32, Bf16, true),
        conversion(F32, Bf16, false),
        conversion(Bf16, F32, false),
        product(Group::Other, Bf16, size, [true, true], None),
        product(Group::Other, Bf16, size, [false, true], None),
        product(Group::Other, Bf16, size, [false, false], None),
        product(Group::Other, Bf16, size, linear, Some(Fused::Relu)),
        product(Group::Other, Bf16, size, linear, Some(Fused::Gelu)),
    ]
}

/// Products in fp8, with 4-bit weights and in groups, and attention.
pub(super) fn of_language_models(size: usize) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |group, name: String, problem| cases.push(Case::new(group, &name, problem));
    for (group, scaling, name) in [
        (Group::Fp8, Scaling::Tensor, "by_tensor"),
        (Group::Fp8, Scaling::Rows, "by_row"),
        (Group::Fp8Blocks, Scaling::Blocks, "by_block"),
    ] {
        for side in [size, 2 * size] {
            let [m, n, k] = [side; 3];
            add(
                group,
                format!("e4m3.{side}.{name}"),
                Problem::ScaledGemm(ScaledProduct { m, n, k, scaling }),
            );
        }
    }
    for (group, m) in [
        (Group::Int4Decode, 1),
        (Group::Int4Decode, 16),
        (Group::Int4Prefill, size),
    ] {
        let (n, k, group_size) = (2 * size, 2 * size, 128);
        add(
            group,
            format!("bf16.{m}x{n}x{k}"),
            Problem::Int4Gemm(Int4Product {
                m,
                n,
                k,
                group_size,
            }),
        );
    }
    for element in [Element::Bf16, Element::E4m3] {
        let (m, n, k, groups) = (8 * size, size, size, 8);
        let product = GroupedProduct {
            element,
            m,
            n,
            k,
            groups,
        };
        add(
            Group::Grouped,
            format!("{element}.{m}x{n}x{k}.in_{groups}"),
            Problem::GroupedGemm(product),
        );
    }
    // At the targets' size, 16,384 tokens of width 2,048.
    for head_size in [64, 128, 256] {
        for (causal, mask) in [(false, ""), (true, ".causal")] {
            let (batch, heads) = (size.div_ceil(1024), size.div_ceil(2 * head_size));
            let attention = SelfAttention {
                batch,
                heads,
                tokens: size,
                head_size,
                causal,
            };
            add(
                Group::Attention,
                format!("bf16.{size}.head_{head_size}{mask}"),
                Problem::Attention(attention),
            );
        }
    }
    cases
}

/// The different convolutions of ResNet-50, in the form that strides on its 3 × 3 filters.
pub(super) fn resnet50(batch: usize) -> Vec<Case> {
    let mut cases = Vec::<Case>::new();
    let mut add = |name: &str, side, channels, filters, taps: usize, stride| {
        let problem = Problem::Conv(Layer {
            batch,
            image: [side; 2],
            channels,
            filters,
            taps: [taps; 2],
            stride: [stride; 2],
            padding: [taps / 2; 2],
            dilation: [1; 2],
            pass: Pass::Forward,
        });
        match cases.iter_mut().find(|case| case.problem == problem) {
            Some(case) => case.count += 1,
            None => cases.push(Case::new(Group::Conv, &format!("resnet50.{name}"), problem)),
        }
    };
    add("conv1", 224, 3, 64, 7, 2);
    let (mut side, mut channels) = (56, 64);
    for (stage, blocks) in [3, 4, 6, 3].into_iter().enumerate() {
        let width = 64 << stage;
        for block in 0..blocks {
            let name = |part: &str| format!("layer{}.{block}.{part}", stage + 1);
            let stride = if stage > 0 && block == 0 { 2 } else { 1 };
            add(&name("conv1"), side, channels, width, 1, 1);
            add(&name("conv2"), side, width, width, 3, stride);
            add(&name("conv3"), side / stride, width, 4 * width, 1, 1);
            if block == 0 {
                add(&name("downsample"), side, channels, 4 * width, 1, stride);
            }
            (side, channels) = (side / stride, 4 * width);
        }
    }
    cases
}

/// The layers, then their gradients, and then their fused forms.
pub(super) fn every_pass(layers: &[Case]) -> Vec<Case> {
    let passes = [
        (Group::Conv, Pass::Forward),
        (Group::InputGradient, Pass::InputGradient),
        (Group::FilterGradient, Pass::FilterGradient),
        (Group::FusedForward, Pass::FusedForward),
    ];
    let cases = passes.into_iter().flat_map(|(group, pass)| {
        layers.iter().map(move |case| {
            let (Problem::Conv(layer), Some((_, name))) = (case.problem, case.name.split_once('/'))
            else {
                unreachable!("{} is a layer", case.name);
            };
            Case {
                count: case.count,
                ..Case::new(group, name, Problem::Conv(Layer { pass, ..layer }))
            }
        })
    });
    cases.collect()
}

/// Whether these are the layers that the convolutions' targets are set for.
pub(super) fn is_resnet50(cases: &[Case]) -> bool {
    let layers = |cases: &[Case]| {
        let mut layers = Vec::from_iter(cases.iter().filter_map(|case| match case.problem {
            Problem::Conv(layer) if layer.pass == Pass::Forward => Some((layer, case.count)),
            _ => None,
        }));
        layers.sort();
        layers
    };
    layers(cases) == layers(&resnet50(BATCH))
}

#[test]
fn resnet50_has_its_known_layers_and_operations() {
    let cases = resnet50(1);
    assert_eq!(cases.iter().map(|case| case.count).sum::<usize>(), 53);
    let operations = (cases.iter()).map(|case| case.count as f64 * case.problem.operations());
    // torchvision gives 4.09 billion multiply-adds.
    assert_eq!((operations.sum::<f64>() / 2e7).round(), 409.0);
}
