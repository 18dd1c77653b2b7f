//! The project's targets, and whether a run meets them.

use serde::Serialize;

use super::cases::{BATCH, Case, Group, SIZE, is_resnet50};
use super::results::{Outcome, Variant};

/// The driver takes device memory in pages of this size.
const PAGE_BYTES: usize = 2 << 20;
/// What a recipe says of a tensor that it copies. Each of a gradient's phases may also split.
const WORDS_FOR_WORKSPACE: [&str; 6] = [
    "repacked",
    "padded",
    "folded",
    "transposed",
    "workspace",
    "phases",
];

#[derive(Debug, Serialize)]
pub(super) struct Target {
    pub(super) work: String,
    pub(super) goal: String,
    pub(super) measured: Option<f64>,
    pub(super) verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Met,
    Missed,
    /// Some case of it was left out, or failed.
    NotMeasured,
    /// It was measured on other sizes than the target is set for.
    OtherSizes,
}

/// Each ratio of a group, with the time that the peer takes for all the case's repeats.
type Ratios = [(f64, f64)];

/// `cases` are all of them, whether or not they were asked for.
pub(super) fn judge(cases: &[Case], outcomes: &[Outcome], size: usize) -> Vec<Target> {
    let least =
        |ratios: &Ratios| (ratios.iter()).fold(f64::INFINITY, |least, next| least.min(next.0));
    let geometric_mean = |ratios: &Ratios| {
        (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
    };
    let of_total_time = |ratios: &Ratios| {
        let theirs: f64 = ratios.iter().map(|(_, seconds)| seconds).sum();
        theirs / (ratios.iter().map(|(ratio, seconds)| seconds / ratio)).sum::<f64>()
    };
    let target = |work: &str, group, summary: fn(&Ratios) -> f64, goal: f64| {
        let measured = ratios(cases, outcomes, group).map(|ratios| summary(&ratios));
        let applies = match group {
            Group::Shapes => true,
            Group::Conv | Group::FusedForward | Group::InputGradient | Group::FilterGradient => {
                is_resnet50(cases)
            }
            _ => size == SIZE,
        };
        Target {
            work: work.to_owned(),
            goal: format!("{goal:.2}"),
            measured,
            verdict: Verdict::of(measured.map(|ratio| ratio >= goal), applies),
        }
    };
    let of_layers = |what: &str, group, goal| {
        let work = format!("ResNet-50's {what} at batch {BATCH}, total time");
        target(&work, group, of_total_time, goal)
    };
    vec![
        target(
            &format!("bf16 at {SIZE}³ and {}³, the slower", 2 * SIZE),
            Group::Square,
            least,
            1.0,
        ),
        target(
            "The same with bias and GELU, the slower",
            Group::Fused,
            least,
            1.0,
        ),
        target(
            "--gemm-shapes in bf16, geometric mean",
            Group::Shapes,
            geometric_mean,
            0.97,
        ),
        target(
            "--gemm-shapes in bf16, the slowest",
            Group::Shapes,
            least,
            0.8,
        ),
        target(&format!("True f32 at {SIZE}³"), Group::F32, least, 0.9),
        of_layers("layers", Group::Conv, 1.0),
        target(
            "Transposes and conversions, the slowest",
            Group::Convert,
            least,
            0.9,
        ),
        extra_memory(outcomes),
        of_layers("fused layers", Group::FusedForward, 1.0),
        of_layers("input gradients", Group::InputGradient, 0.9),
        of_layers("filter gradients", Group::FilterGradient, 0.9),
        target(
            "fp8 with scales by tensor or by row, the slowest",
            Group::Fp8,
            least,
            1.0,
        ),
        target(
            "fp8 with scales by block, over plain fp8, the slower",
            Group::Fp8Blocks,
            least,
            0.9,
        ),
        target(
            "4-bit weights at M = 1 and 16, over bf16, the slower",
            Group::Int4Decode,
            least,
            2.2,
        ),
        target(
            &format!("4-bit weights at M = {SIZE}, over bf16"),
            Group::Int4Prefill,
            least,
            0.85,
        ),
        target(
            "Grouped products, over one dense product, the slower",
            Group::Grouped,
            least,
            0.9,
        ),
        target(
            &format!("Attention at {SIZE} tokens, the slowest"),
            Group::Attention,
            least,
            0.95,
        ),
    ]
}

fn ratios(cases: &[Case], outcomes: &[Outcome], group: Group) -> Option<Vec<(f64, f64)>> {
    let members = outcomes
        .iter()
        .filter(|outcome| outcome.case.group == group);
    let ratios = Vec::from_iter(members.filter_map(|outcome| {
        let seconds = outcome.variants.first()?.peer_speed?.seconds;
        Some((outcome.ratio()?, outcome.case.count as f64 * seconds))
    }));
    let wanted = cases.iter().filter(|case| case.group == group).count();
    (wanted > 0 && ratios.len() == wanted).then_some(ratios)
}

fn extra_memory(outcomes: &[Outcome]) -> Target {
    let unreported = |variant: &Variant| {
        let is_named = (WORDS_FOR_WORKSPACE.iter()).any(|word| variant.recipe.contains(word));
        let allowed = match variant.splits > 1 || is_named {
            true => variant.workspace_bytes.next_multiple_of(PAGE_BYTES),
            false => 0,
        };
        let taken = variant.allocated_bytes.max(variant.workspace_bytes);
        taken.saturating_sub(allowed)
    };
    let variants = outcomes.iter().flat_map(|outcome| &outcome.variants);
    let most = (variants.filter(|variant| variant.failure.is_none()))
        .map(unreported)
        .max();
    Target {
        work: "MiB of device memory beyond the workspace of a split or a repacked operand"
            .to_owned(),
        goal: "none".to_owned(),
        measured: most.map(|bytes| bytes as f64 / f64::from(1 << 20)),
        verdict: Verdict::of(most.map(|bytes| bytes == 0), true),
    }
}

impl Verdict {
    fn of(is_met: Option<bool>, applies: bool) -> Self {
        match is_met {
            None => Self::NotMeasured,
            Some(_) if !applies => Self::OtherSizes,
            Some(true) => Self::Met,
            Some(false) => Self::Missed,
        }
    }

    pub(super) fn text(self) -> &'static str {
        match self {
            Self::Met => "met",
            Self::Missed => "MISSED",
            Self::NotMeasured => "not measured",
            Self::OtherSizes => "other sizes",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;
    use crate::bench::cases::{every_pass, of_language_models, resnet50, squares};
    use crate::bench::results::Speed;

    /// The peer takes a second for each.
    fn outcomes(cases: &[Case], ratio: impl Fn(usize) -> f64) -> Vec<Outcome> {
        let outcome = |(index, case): (usize, &Case)| Outcome {
            case: case.clone(),
            peer: None,
            variants: vec![Variant {
                ratio: Some(ratio(index)),
                peer_speed: Some(Speed {
                    seconds: 1.0,
                    ..Speed::default()
                }),
                ..Variant::default()
            }],
            failure: None,
            skipped: None,
        };
        cases.iter().enumerate().map(outcome).collect()
    }

    fn verdicts(cases: &[Case], outcomes: &[Outcome], size: usize) -> Vec<Verdict> {
        let targets = judge(cases, outcomes, size);
        targets.iter().map(|target| target.verdict).collect()
    }

    #[test]
    fn each_group_has_its_own_goal_and_needs_all_its_cases() {
        let cases = [squares(SIZE), every_pass(&resnet50(BATCH))].concat();
        let mut found = outcomes(&cases, |_| 0.95);
        let all = verdicts(&cases, &found, SIZE);
        assert_eq!(all[..5], [Missed, Missed, NotMeasured, NotMeasured, Met]);
        assert_eq!(all[5..11], [Missed, Met, Met, Missed, Met, Met]);
        assert_eq!(verdicts(&cases, &found, 64)[4], OtherSizes);
        found[1].variants[0].ratio = None;
        found.pop();
        let found = verdicts(&cases, &found, SIZE);
        assert_eq!([found[0], found[8]], [NotMeasured; 2]);
        assert_eq!([found[5], found[9], found[10]], [Missed, Met, Met]);
    }

    #[test]
    fn each_goal_is_missed_just_below_it() {
        let mut cases = [squares(SIZE), every_pass(&resnet50(BATCH))].concat();
        cases.push(Case::new(Group::Shapes, "one", cases[0].problem));
        let goals = [1.0, 1.0, 0.97, 0.8, 0.9, 1.0, 0.9].into_iter().enumerate();
        for (index, goal) in goals.chain([(8, 1.0), (9, 0.9), (10, 0.9)]) {
            let verdict = |ratio| verdicts(&cases, &outcomes(&cases, |_| ratio), SIZE)[index];
            assert_eq!([goal - 1e-3, goal + 1e-3].map(verdict), [Missed, Met]);
        }
    }

    #[test]
    fn the_operations_of_language_models_are_judged_by_their_slowest_case() {
        let cases = of_language_models(SIZE);
        let goals = [
            ("fp8/", 1.0),
            ("fp8_blocks/", 0.9),
            ("int4_decode/", 2.2),
            ("int4_prefill/", 0.85),
            ("grouped/", 0.9),
            ("attention/", 0.95),
        ];
        for (place, (group, goal)) in goals.into_iter().enumerate() {
            let slow = cases.iter().rposition(|case| case.name.starts_with(group));
            for (ratio, verdict) in [(goal - 1e-3, Missed), (goal + 1e-3, Met)] {
                let found = outcomes(
                    &cases,
                    |index| if Some(index) == slow { ratio } else { 3.0 },
                );
                let mut expected = [Met; 6];
                expected[place] = verdict;
                assert_eq!(verdicts(&cases, &found, SIZE)[11..], expected);
            }
        }
    }

    #[test]
    fn fused_products_are_judged_apart_from_plain_ones() {
        let cases = squares(SIZE);
        let is_slow = |index: usize| cases[index].name == "fused/bf16.8192.row_col.bias_gelu_tanh";
        let found = outcomes(&cases, |index| if is_slow(index) { 0.99 } else { 1.0 });
        assert_eq!(verdicts(&cases, &found, SIZE)[..2], [Met, Missed]);
    }

    #[test]
    fn each_pass_of_the_layers_is_judged_apart() {
        let cases = every_pass(&resnet50(BATCH));
        let names = [
            "conv/",
            "fused_forward/",
            "input_gradient/",
            "filter_gradient/",
        ];
        for slow in names {
            let is_slow = |index: usize| cases[index].name.starts_with(slow);
            let found = outcomes(&cases, |index| if is_slow(index) { 0.5 } else { 1.0 });
            let found = verdicts(&cases, &found, SIZE);
            let expected = names.map(|name| if name == slow { Missed } else { Met });
            assert_eq!([5, 8, 9, 10].map(|index| found[index]), expected);
        }
    }

    #[test]
    fn shapes_are_averaged_geometrically_and_layers_by_their_time() {
        let mut cases = squares(SIZE)[..2].to_vec();
        cases.iter_mut().for_each(|case| case.group = Group::Shapes);
        let targets = judge(&cases, &outcomes(&cases, |index| [0.5, 2.0][index]), SIZE);
        assert_eq!((targets[2].measured, targets[2].verdict), (Some(1.0), Met));
        assert_eq!(
            (targets[3].measured, targets[3].verdict),
            (Some(0.5), Missed)
        );

        // The third of them is there three times, so 53 seconds become 56.
        let cases = resnet50(1);
        let found = outcomes(&cases, |index| if index == 2 { 0.5 } else { 1.0 });
        let target = &judge(&cases, &found, SIZE)[5];
        assert_eq!(
            (target.measured, target.verdict),
            (Some(53.0 / 56.0), OtherSizes)
        );
    }

    #[test]
    fn only_a_split_or_a_repacked_operand_may_take_memory() {
        for (splits, recipe, workspace_bytes, allocated_bytes, expected) in [
            (4, "", 100, PAGE_BYTES, Met),
            (4, "", 100, 2 * PAGE_BYTES, Missed),
            (1, "", 100, 0, Missed),
            (1, "A repacked along K", 100, PAGE_BYTES, Met),
            (1, "taps folded into channels", 100, PAGE_BYTES, Met),
            (1, "in 4 phases", 0, PAGE_BYTES, Missed),
            (1, "", 0, PAGE_BYTES, Missed),
        ] {
            let mut found = outcomes(&squares(SIZE), |_| 1.0);
            found[0].variants[0] = Variant {
                splits,
                recipe: recipe.to_owned(),
                workspace_bytes,
                allocated_bytes,
                ..Variant::default()
            };
            assert_eq!(extra_memory(&found).verdict, expected);
        }
    }
}
