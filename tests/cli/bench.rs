//! `tilewright bench`, as far as it goes with no GPU.

use std::fs;

use crate::Folder;

const SHAPE: &str = r#"{"name":"a<b&c","m":24,"n":40,"k":72,"b_transposed":true}"#;

#[test]
fn with_no_gpu_it_says_so_and_gives_no_figure() {
    let (folder, hidden) = (Folder::new(), [("CUDA_VISIBLE_DEVICES", "")]);
    let (status, output, errors) = folder.status_with(&hidden, "bench --quick --json out.json");
    assert_eq!((status, output.as_str()), (Some(1), ""));
    assert!(
        errors.contains("nothing is timed without a GPU"),
        "{errors}"
    );
    assert!(!folder.path("out.json").exists());
}

#[test]
fn cases_are_listed_with_their_work() {
    let folder = Folder::new();
    let output = folder.run("bench --list square/bf16.4096");
    let rows = Vec::from_iter(output.lines().skip(1).flat_map(str::split_whitespace));
    // 2·4096³ operations, and three matrices of 2·4096² bytes.
    assert_eq!(
        rows,
        ["square/bf16.4096.row_col", "1", "137.439", "100.663"]
    );
    folder.refuse("bench --list fft", &["fft", "--list"]);
}

#[test]
fn each_layer_is_listed_in_four_forms() {
    let output = Folder::new().run("bench --list resnet50.layer2.0.downsample");
    let rows = (output.lines().skip(1)).map(|row| Vec::from_iter(row.split_whitespace()).join(" "));
    // The filters take 0.262 MB and the result 102.760. The image takes 205.521, of which the stride
    // reads a quarter.
    assert_eq!(
        Vec::from_iter(rows),
        [
            "conv/resnet50.layer2.0.downsample 1 26.307 154.403",
            "input_gradient/resnet50.layer2.0.downsample 1 26.307 308.543",
            "filter_gradient/resnet50.layer2.0.downsample 1 26.307 154.403",
            "fused_forward/resnet50.layer2.0.downsample 1 26.307 257.164",
        ]
    );
}

#[test]
fn the_operations_of_language_models_are_listed_with_their_work() {
    let output = Folder::new().run("bench --list 8192.by_block bf16.1x grouped/e4m3 head_128");
    let rows = (output.lines().skip(1)).map(|row| Vec::from_iter(row.split_whitespace()).join(" "));
    // The 4-bit weights take 33.554 MB, and their scales and zero points 2.097. Each of 64 heads has
    // two products of 2·4096²·128 operations, of which a causal mask leaves 4097/8192.
    assert_eq!(
        Vec::from_iter(rows),
        [
            "fp8_blocks/e4m3.8192.by_block 1 1099.512 268.435",
            "int4_decode/bf16.1x8192x8192 1 0.134 35.684",
            "grouped/e4m3.32768x4096x4096.in_8 1 1099.512 536.871",
            "attention/bf16.4096.head_128 1 549.756 268.435",
            "attention/bf16.4096.head_128.causal 1 274.945 268.435",
        ]
    );
}

#[test]
fn the_built_in_layers_are_the_reference_ones_and_every_reference_shape_is_read() {
    let files = [
        "gemm-shapes.jsonl",
        "gemm-shapes-mid.jsonl",
        "conv-shapes.jsonl",
    ];
    let folder = Folder::new();
    for name in files {
        let Some(source) = tilewright_testing::shared_file(&format!("cases/{name}")) else {
            return;
        };
        fs::copy(source, folder.path(name)).unwrap();
    }
    let figures = |line: &str| {
        let output = folder.run(line);
        let rows = output.lines().skip(1);
        let mut rows = Vec::from_iter(
            rows.map(|row| Vec::from_iter(row.split_whitespace().rev().take(3)).join(" ")),
        );
        rows.sort();
        rows
    };
    assert_eq!(
        figures("bench --list conv/ --conv-shapes conv-shapes.jsonl"),
        figures("bench --list conv/")
    );
    let shapes = |name| {
        fs::read_to_string(folder.path(name))
            .unwrap()
            .lines()
            .count()
    };
    let listed = figures(
        "bench --list shapes/ --gemm-shapes gemm-shapes.jsonl --gemm-shapes gemm-shapes-mid.jsonl",
    );
    assert_eq!(listed.len(), shapes(files[0]) + shapes(files[1]));
}

#[test]
fn fused_products_and_several_files_of_shapes_are_listed_in_order() {
    let folder = Folder::new();
    for name in ["one", "two"] {
        fs::write(folder.path(name), SHAPE.replace("a<b&c", name)).unwrap();
    }
    let output = folder.run("bench --list fused/ shapes/ --gemm-shapes two --gemm-shapes one");
    let names = (output.lines().skip(1)).filter_map(|row| row.split_whitespace().next());
    assert_eq!(
        Vec::from_iter(names),
        [
            "fused/bf16.4096.row_col.bias_gelu_tanh",
            "fused/bf16.8192.row_col.bias_gelu_tanh",
            "shapes/two",
            "shapes/one"
        ]
    );
    folder.refuse(
        "bench --list --gemm-shapes one --gemm-shapes three",
        &["three"],
    );
}

#[test]
fn a_file_of_shapes_is_read_as_saved_or_refused_with_the_cause() {
    let folder = Folder::new();
    let line = "bench --list shapes/ --gemm-shapes shapes.jsonl";
    let save = |text: &str| fs::write(folder.path("shapes.jsonl"), text).unwrap();
    save(SHAPE);
    let clean = folder.run(line);
    save(&format!(
        "\u{feff}\r\n{}\r\n\r\n",
        SHAPE.replace(',', ",\r\n ")
    ));
    assert_eq!(folder.run(line), clean);

    for (text, cause) in [
        (SHAPE.replace("b_transposed", "transposed"), "unknown field"),
        (SHAPE.replace("24", "0"), "m is 0"),
        (SHAPE.replace("24", "2.4"), "line 1 column"),
        (SHAPE.replace("4", "4000000"), "more than a TiB"),
        (String::new(), "it has none"),
    ] {
        save(&text);
        folder.refuse(line, &["shapes.jsonl", cause]);
    }
}

/// These run under `host/fake-driver/run`, whose clock counts launches and can stage a hang.
mod on_the_fake_driver {
    use serde_json::Value;

    use super::*;

    /// Gives the exit status, the text and the JSON, unless the driver is a real one.
    fn bench(folder: &Folder, pretence: &str, options: &str) -> Option<(i32, String, Value)> {
        let device = tilewright::Device::from_env();
        if !device.is_ok_and(|device| device.name().starts_with("fake driver")) {
            tilewright_testing::skip("the driver is not the fake one");
            return None;
        }
        let size = if options.contains("--size") {
            ""
        } else {
            " --size 32"
        };
        let line = format!("bench{size} --batch 1 --flush 1 --json out.json {options}");
        let (status, output, errors) = folder.status_with(&[("FAKE_DRIVER", pretence)], &line);
        let json = fs::read(folder.path("out.json")).expect(&errors);
        Some((status?, output, serde_json::from_slice(&json).unwrap()))
    }

    fn outcomes(json: &Value) -> &[Value] {
        json["outcomes"].as_array().unwrap()
    }

    #[test]
    fn times_become_rates_ratios_and_a_plot() {
        let folder = Folder::new();
        let options = "--quick --plot out.svg convert/";
        let Some((status, text, json)) = bench(&folder, "clock", options) else {
            return;
        };
        assert_eq!((status, outcomes(&json).len()), (0, 5), "{text}");
        assert!(
            text.contains("not a GPU") && text.contains("other sizes"),
            "{text}"
        );
        let variant = &outcomes(&json)[0]["variants"][0];
        // 64² elements of f32, read and written in a millisecond by both sides.
        for (figure, expected) in [
            (&variant["ratio"], 1.0),
            (&variant["speed"]["gbps"], 0.032768),
        ] {
            assert!(
                (figure.as_f64().unwrap() / expected - 1.0).abs() < 1e-6,
                "{variant}"
            );
        }
        let plot = fs::read_to_string(folder.path("out.svg")).unwrap();
        assert!(plot.contains("transpose.64.f32_to_f32"));
    }

    #[test]
    fn a_sweep_checks_each_variant_and_a_name_stays_text() {
        let folder = Folder::new();
        let layer = r#"{"name":"small","c":8,"h":6,"w":5,"k":16,"r":3,"s":3,"pad":[1,0]}"#;
        fs::write(folder.path("gemm.jsonl"), SHAPE).unwrap();
        fs::write(folder.path("conv.jsonl"), layer).unwrap();
        let files = "--gemm-shapes gemm.jsonl --conv-shapes conv.jsonl";
        let options = format!("--check --sweep {files} shapes/ conv/ f32/ fused/bf16.32 other/");
        let Some((_, _, json)) = bench(&folder, "", &options) else {
            return;
        };
        assert_eq!(outcomes(&json).len(), 9);
        for outcome in outcomes(&json) {
            let variants = outcome["variants"].as_array().unwrap();
            let is_right =
                |variant: &Value| variant["relative_error"].is_f64() && variant["speed"].is_null();
            assert!(
                variants.len() > 1 && variants.iter().all(is_right),
                "{outcome}"
            );
        }

        bench(
            &folder,
            "clock",
            &format!("--quick --plot out.svg {files} shapes/"),
        );
        let plot = fs::read_to_string(folder.path("out.svg")).unwrap();
        assert!(plot.contains("a&lt;b&amp;c"), "{plot}");
    }

    #[test]
    fn each_pass_of_a_layer_is_checked_and_timed() {
        let folder = Folder::new();
        let layers = r#"
            {"name":"stem","c":3,"h":9,"w":12,"k":16,"r":5,"s":3,"stride":[2,2],"pad":[2,1]}
            {"name":"wide","c":16,"h":8,"w":7,"k":8,"r":2,"s":3,"stride":[3,1],"dilation":[1,2]}"#;
        fs::write(folder.path("conv.jsonl"), layers).unwrap();
        let cases = "--conv-shapes conv.jsonl stem wide";
        let Some((_, _, json)) = bench(&folder, "", &format!("--check --sweep {cases}")) else {
            return;
        };
        let passes = [
            "forward",
            "input_gradient",
            "filter_gradient",
            "fused_forward",
        ];
        assert_eq!(outcomes(&json).len(), 2 * passes.len());
        for (index, outcome) in outcomes(&json).iter().enumerate() {
            assert_eq!(outcome["pass"], passes[index / 2]);
            let variants = outcome["variants"].as_array().unwrap();
            // A result in bf16 is never exact.
            let is_right = |variant: &Value| variant["relative_error"].as_f64() > Some(0.0);
            assert!(
                variants.len() > 1 && variants.iter().all(is_right),
                "{outcome}"
            );
        }
        let targets = json["targets"].as_array().unwrap();
        let memory = targets.iter().find(|target| target["goal"] == "none");
        assert_eq!(memory.unwrap()["verdict"], "met", "{json:#}");

        // The fake driver cannot run cuDNN, so there is a time but no ratio.
        let (_, text, json) = bench(&folder, "clock", &format!("--quick {cases}")).unwrap();
        for outcome in outcomes(&json) {
            assert!(
                outcome["variants"][0]["speed"]["tflops"].is_f64(),
                "{outcome}"
            );
            assert!(
                outcome["failure"].as_str().unwrap().contains("cuDNN"),
                "{outcome}"
            );
        }
        for work in ["fused layers", "input gradients", "filter gradients"] {
            let row = text.lines().find(|row| row.contains(work)).expect(&text);
            assert!(row.ends_with("not measured"), "{text}");
        }
    }

    #[test]
    fn fp8_4_bit_grouped_and_attention_rows_are_checked_and_timed() {
        let folder = Folder::new();
        // The first size gives two blocks of scales and two groups of weights, and the second two heads.
        for (cases, count) in [
            ("--size 72 fp8 int4 grouped/ attention/", 17),
            ("--size 130 head_64.causal", 1),
        ] {
            let Some((_, text, json)) = bench(&folder, "", &format!("--check {cases}")) else {
                return;
            };
            assert_eq!(outcomes(&json).len(), count, "{text}");
            for outcome in outcomes(&json) {
                // A result in bf16 is never exact.
                let error = outcome["variants"][0]["relative_error"].as_f64();
                assert!(error > Some(0.0), "{outcome}");
            }
        }

        // The fake driver cannot run the peers, so there is a time but no ratio.
        let (_, text, json) = bench(&folder, "clock", "--quick bf16.1x").unwrap();
        let speed = &outcomes(&json)[0]["variants"][0]["speed"];
        assert!(speed["roofline_share"].is_f64(), "{text}");
        let row = text
            .lines()
            .find(|row| row.contains("M = 1 and 16"))
            .expect(&text);
        assert!(
            row.contains("2.20") && row.ends_with("not measured"),
            "{text}"
        );
    }

    #[test]
    fn what_needs_hopper_is_skipped_on_another_gpu() {
        let Some((status, text, json)) = bench(&Folder::new(), "ampere", "--check fp8 grouped/")
        else {
            return;
        };
        assert_eq!((status, outcomes(&json).len()), (0, 8), "{text}");
        assert_eq!(
            text.matches("skipped, as it needs a Hopper GPU").count(),
            8,
            "{text}"
        );
    }

    #[test]
    fn a_search_is_saved_and_then_used() {
        let folder = Folder::new();
        fs::write(folder.path("shapes.jsonl"), SHAPE).unwrap();
        let options = "--check --gemm-shapes shapes.jsonl --tuning tuning.json shapes/";
        let recipe = |json: &Value| outcomes(json)[0]["variants"][0]["recipe"].clone();
        let Some((_, _, untuned)) = bench(&folder, "", options) else {
            return;
        };
        let clock = [("FAKE_DRIVER", "clock idle")];
        let (status, output, errors) =
            folder.status_with(&clock, "tune --gemm-shapes shapes.jsonl");
        assert!(
            status == Some(0) && output.contains("a<b&c"),
            "{output}{errors}"
        );

        // By this clock the first of one launch wins, so another is put in its place.
        let (saved, other) = (
            folder.path("tuning.json"),
            "hopper_gemm_bf16_row_col_128x80",
        );
        let text = fs::read_to_string(&saved).unwrap();
        assert!(text.contains(&recipe(&untuned).to_string()), "{text}");
        fs::write(
            &saved,
            text.replace(recipe(&untuned).as_str().unwrap(), other),
        )
        .unwrap();
        // The status is that of the peer, which the fake driver cannot run.
        let (_, _, tuned) = bench(&folder, "", options).unwrap();
        let variant = &outcomes(&tuned)[0]["variants"][0];
        assert_eq!(recipe(&tuned), other);
        assert!(
            variant["failure"].is_null() && variant["relative_error"].is_number(),
            "{variant}"
        );
    }

    #[test]
    fn a_kernel_that_hangs_or_faults_costs_no_other_result() {
        let pretence = "hang=hopper_small fault=multistage";
        let options = "--check --sweep --patience 12 square/bf16.32 convert/copy";
        let Some((status, text, json)) = bench(&Folder::new(), pretence, options) else {
            return;
        };
        assert_eq!((status, outcomes(&json).len()), (1, 3), "{text}");
        let variants = outcomes(&json)
            .iter()
            .flat_map(|outcome| outcome["variants"].as_array().unwrap());
        let mut causes = Vec::new();
        for variant in variants {
            let kernel = variant["kernel"].as_str().unwrap();
            let is_broken = kernel.starts_with("hopper_small") || kernel.starts_with("multistage");
            assert_eq!(variant["relative_error"].is_null(), is_broken, "{variant}");
            causes.extend(variant["failure"].as_str());
        }
        assert!(
            matches!(causes[..], [hang, fault] if hang.contains("hung") && fault.contains("fail")),
            "{causes:?}"
        );
    }
}
