//! `tilewright bench --plan`, judged by a model of an H100. These are estimates, not speeds.
//!
//! The model is written out again here in its plain form, so that a change to the library's cost
//! function is not its own judge.

use std::fs;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde::Deserialize;
use serde_json::Value;

use crate::Folder;

#[derive(Clone, Debug, Deserialize)]
struct Plan {
    m: f64,
    n: f64,
    k: f64,
    kernel: String,
    tile: [f64; 3],
    cluster: [f64; 2],
    splits: f64,
    workspace_bytes: usize,
}

/// For a row-major A and a column-major B, as in a linear layer.
fn plans(shapes: &[[usize; 3]]) -> Vec<Plan> {
    let line = |[m, n, k]: &[usize; 3]| {
        format!("{{\"name\":\"x\",\"m\":{m},\"n\":{n},\"k\":{k},\"b_transposed\":true}}\n")
    };
    let folder = Folder::new();
    fs::write(
        folder.path("shapes.jsonl"),
        String::from_iter(shapes.iter().map(line)),
    )
    .unwrap();
    let output = folder.run("bench --plan --gemm-shapes shapes.jsonl");
    let plans = Vec::from_iter(
        output
            .lines()
            .map(|line| serde_json::from_str::<Plan>(line).unwrap()),
    );
    let planned = plans
        .iter()
        .map(|plan| [plan.m, plan.n, plan.k].map(|extent| extent as usize));
    assert!(planned.eq(shapes.iter().copied()));
    plans
}

/// In microseconds. A fraction of a split is stream-K.
fn time([m, n, k]: [f64; 3], [r, c]: [f64; 2], [p, q]: [f64; 2], splits: f64) -> f64 {
    let slowest = |times: &[f64]| times.iter().map(|time| time.powi(5)).sum::<f64>().powf(0.2);
    let (down, across) = ((m / r / p).ceil() * p, (n / c / q).ceil() * q);
    let (tiles, steps) = (down * across, (k / 64.0).ceil());
    let (blocks, pieces, busiest, parts) = if splits.fract() > 0.0 {
        (132.0, 0.0, (tiles * steps / 132.0).ceil(), 132.0)
    } else {
        let pieces = (tiles * splits / 132.0).ceil();
        (
            f64::min(132.0, tiles * splits),
            pieces,
            pieces * (steps / splits).ceil(),
            tiles * splits,
        )
    };
    let cycles = |a: f64, b: f64| match a % 64.0 {
        0.0 => a / 16.0 * f64::max(b / 2.0, 16.0 + b / 4.0),
        _ => f64::INFINITY,
    };
    let tensor = busiest * cycles(r, c).min(cycles(c, r)) / 1600.0;
    let result = 2.0 * r.min(m) * c.min(n);
    let (pieces, reduction) = match (splits > 1.0, 2.0 * result * parts) {
        (true, bytes) => (
            (tiles / blocks).ceil() / splits,
            2.0 + bytes / blocks / 40e3 + bytes / 14e6,
        ),
        (false, _) => (pieces, 0.0),
    };
    let (a, b, d) = (2.0 * m * k, 2.0 * n * k, 2.0 * m * n);
    let working_set = a + d + b * (50.0 * 1048576.0 / b).ceil().min(5.0);
    let times = [
        slowest(&[tensor, busiest * 128.0 * (r + c) / 100e3]) + pieces * result / 40e3,
        (a * across / q + b * down / p + d) / 14e6,
        (a + b + d) / 2.9e6 / (1.0 + (35e6 / working_set).powi(6)),
    ];
    2.5 + reduction + slowest(&times) + 0.15 * tensor * tensor / (tensor + 3000.0)
}

/// The best of a menu like cuBLAS's.
fn peer(shape @ [m, n, k]: [f64; 3]) -> f64 {
    let widths = (1..=16)
        .filter(|&sixteens| sixteens != 15)
        .map(|sixteens| 16 * sixteens);
    let tiles = (widths.chain([8, 24])).flat_map(|b| (1..=5).map(move |a| [64 * a, b]));
    let tiles = tiles
        .filter(|[a, b]| a * b <= 40960)
        .flat_map(|[a, b]| [[a, b], [b, a]]);
    let mut best = f64::INFINITY;
    for tile @ [r, c] in tiles.map(|tile| tile.map(f64::from)) {
        for cluster @ [p, q] in [[1.0, 1.0], [2.0, 1.0], [1.0, 2.0]] {
            let count = (m / r / p).ceil() * p * (n / c / q).ceil() * q;
            let mut splits = [0.0, 66.0, 132.0, 264.0]
                .map(|room| (room / count).floor().clamp(1.0, (k / 64.0).ceil()))
                .to_vec();
            splits.dedup();
            best = (splits.into_iter()).fold(best, |best, splits| {
                best.min(time(shape, tile, cluster, splits))
            });
        }
    }
    best
}

fn assert_near_the_peer(shapes: &[[usize; 3]]) {
    let ratio = |plan: Plan| {
        let (shape, [rows, columns, _]) = ([plan.m, plan.n, plan.k], plan.tile);
        assert_eq!(plan.workspace_bytes > 0, plan.splits > 1.0, "{plan:?}");
        assert!(
            tilewright::KERNELS
                .iter()
                .any(|ptx| ptx.entry() == plan.kernel)
        );
        peer(shape) / time(shape, [rows, columns], plan.cluster, plan.splits)
    };
    let ratios = Vec::from_iter(plans(shapes).into_iter().map(ratio));
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let slow = ratios.iter().filter(|&&ratio| ratio < 0.75).count();
    let verdict = format!(
        "{mean:.4} in the geometric mean, with {slow} of {} under 0.75",
        ratios.len()
    );
    println!("{verdict}");
    assert!(mean >= 0.96 && slow * 100 <= ratios.len(), "{verdict}");
}

#[test]
fn the_published_shapes_are_near_a_menu_like_cublas() {
    let Some(file) = tilewright_testing::shared_file("cases/cublas-h100.csv") else {
        return;
    };
    let text = fs::read_to_string(file).unwrap();
    let shapes = text.lines().skip(1).map(|line| {
        let mut fields = line.split(',');
        [(); 3].map(|()| fields.next().unwrap().parse().unwrap())
    });
    assert_near_the_peer(&Vec::from_iter(shapes));
}

#[test]
fn so_are_random_shapes() {
    let mut generator = SmallRng::seed_from_u64(10);
    let mut draw = |low: f64, high: f64| generator.random_range(low..high).exp2() as usize;
    let shapes = (0..500).map(|_| [draw(0.0, 14.0), 8 * draw(2.0, 12.0), 8 * draw(3.0, 11.0)]);
    assert_near_the_peer(&Vec::from_iter(shapes));
}

#[test]
fn a_plan_needs_no_memory_and_is_in_the_results_own_order() {
    let [huge, decoding] = &plans(&[[32768, 128256, 4096], [1, 28672, 4096]])[..] else {
        unreachable!()
    };
    assert_eq!(huge.tile[0] * huge.tile[1], 128.0 * 256.0, "{huge:?}");
    assert_eq!(huge.cluster[0] * huge.cluster[1], 2.0, "{huge:?}");
    assert_eq!(decoding.tile, [16.0, 64.0, 64.0], "{decoding:?}");
}

fn lines(folder: &Folder, options: &str) -> Vec<Value> {
    let output = folder.run(format!("bench --plan {options}").trim_end());
    Vec::from_iter(
        output
            .lines()
            .map(|line| serde_json::from_str(line).unwrap()),
    )
}

#[test]
fn files_of_shapes_replace_the_built_in_problems() {
    let folder = Folder::new();
    let layer = r#"{"name":"a","c":256,"h":16,"w":16,"k":256,"r":3,"s":3,"pad":[1,1]}"#;
    fs::write(folder.path("conv"), layer).unwrap();
    fs::write(folder.path("gemm"), r#"{"name":"b","m":8,"n":8,"k":8}"#).unwrap();
    let names = |options| {
        Vec::from_iter(
            lines(&folder, options)
                .iter()
                .map(|own| own["name"].clone()),
        )
    };
    let all = [
        "shapes/b",
        "conv/a",
        "input_gradient/a",
        "filter_gradient/a",
    ];
    assert_eq!(names("--conv-shapes conv --gemm-shapes gemm"), all);
    assert_eq!(names("--conv-shapes conv"), all[1..]);
    assert_eq!(names("--gemm-shapes gemm"), all[..1]);
}

#[test]
fn each_pass_of_resnet_50_has_a_plan_and_its_useful_share() {
    let plans = lines(&Folder::new(), "");
    assert!(plans.iter().any(|plan| plan["m"] == 4096));
    for pass in ["forward", "input_gradient", "filter_gradient"] {
        let plans = Vec::from_iter(plans.iter().filter(|plan| plan["pass"] == pass));
        assert_eq!(plans.len(), 23);
        for plan in plans {
            let is_stock = (tilewright::KERNELS.iter()).any(|ptx| plan["kernel"] == ptx.entry());
            assert!(is_stock && plan["tile"].is_array(), "{plan}");
            assert!(
                plan["estimated_microseconds"].as_f64() > Some(0.0),
                "{plan}"
            );
            let share = plan["useful_share"].as_f64().unwrap();
            assert!((0.4..=1.0).contains(&share), "{plan}");
        }
    }
}
