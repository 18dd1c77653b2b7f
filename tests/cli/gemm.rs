//! `tilewright gemm`.

use tilewright::f16;
use tilewright_testing::reference;

use crate::Folder;

/// A holds [[1, 2, 3], [4, 5, 6]], and B its transpose.
fn with_operands() -> Folder {
    let folder = Folder::new();
    folder.save("A.npy", &[2, 3], &[1., 2., 3., 4., 5., 6.]);
    folder.save("B.npy", &[3, 2], &[1., 4., 2., 5., 3., 6.]);
    folder
}

#[test]
fn with_no_arguments_it_runs_the_hopper_kernel() {
    let output = Folder::new().run("gemm --device emulator");
    for part in [
        "emulator",
        "kernel    hopper_",
        "findings  none",
        "against float64",
    ] {
        assert!(output.contains(part), "{output}");
    }
}

#[test]
fn real_weights_are_within_a_thousandth() {
    let (folder, names) = (
        Folder::new(),
        ["gpt2_embeddings.npy", "gpt2_mlp_weight.npy"],
    );
    let [Some(a), Some(b)] = names.map(|name| folder.borrow(name)) else {
        return;
    };
    let expected = reference::product(&a, &b, [200, 520, 768]);
    for options in ["", " --arch sm_80"] {
        folder.run(&format!("gemm {} --out D.npy{options}", names.join(" ")));
        assert!(folder.relative_error("D.npy", &expected) < 1e-3);
    }
}

#[test]
fn real_weights_with_a_bias_and_gelu_take_the_hopper_path() {
    let (folder, names) = (
        Folder::new(),
        ["gpt2_embeddings.npy", "gpt2_mlp_weight.npy"],
    );
    let [Some(a), Some(b)] = names.map(|name| folder.borrow(name)) else {
        return;
    };
    let bias = Vec::from_iter((0..520).map(|column| f16::from_f32((column as f32).sin())));
    folder.save("bias.npy", &[520], &bias);
    let mut expected = reference::product(&a, &b, [200, 520, 768]);
    for (sum, bias) in expected.iter_mut().zip(bias.iter().cycle()) {
        let x = sum.value.re + bias.to_f64();
        sum.value = (0.5 * x * libm::erfc(-x * std::f64::consts::FRAC_1_SQRT_2)).into();
    }
    let files = names.join(" ");
    let output = folder.run(&format!(
        "gemm {files} --bias bias.npy --activation gelu --out D.npy --device emulator"
    ));
    assert!(
        output.contains("kernel    hopper") && output.contains("findings  none"),
        "{output}"
    );
    assert!(folder.relative_error("D.npy", &expected) < 1e-3);
}

#[test]
fn a_damaged_tuning_file_is_reported_and_ignored() {
    let folder = with_operands();
    std::fs::write(folder.path("tuning.json"), "{\"version\": 1, \"sec").unwrap();
    let (status, _, errors) = folder.status("gemm A.npy B.npy --tuning tuning.json --out D.npy");
    assert!(
        errors.contains("tuning.json") && errors.contains("damaged"),
        "{errors}"
    );
    assert_eq!(
        (status, folder.load("D.npy").2),
        (Some(0), vec![14., 32., 32., 77.])
    );
}

#[test]
fn results_have_the_stated_types() {
    let folder = with_operands();
    for (options, saved) in [
        ("", "f64"),
        (" --dtype f16", "f16"),
        (" --dtype f16 --out-dtype f32", "f32"),
        (" --dtype bf16", "f32"),
        (" --dtype tf32", "f32"),
        (" --dtype i8", "i32"),
        (" --dtype c32", "c32"),
    ] {
        folder.run(&format!("gemm A.npy B.npy --out D.npy{options}"));
        let expected = (saved.to_owned(), vec![2, 2], vec![14., 32., 32., 77.]);
        assert_eq!(folder.load("D.npy"), expected, "{options}");
    }
}

#[test]
fn the_epilogue_and_batches() {
    let folder = with_operands();
    folder.save("batch.npy", &[2, 1, 3], &[1., 2., 3., 4., 5., 6.]);
    folder.save("C.npy", &[2, 1, 2], &[1., 2., 3., 4.]);
    folder.save("bias.npy", &[2], &[20., 30.]);
    folder.run(
        "gemm batch.npy B.npy --out D.npy --dtype f16 --alpha -1 --c C.npy --beta 2 \
         --bias bias.npy --activation relu",
    );
    let expected = ("f16".to_owned(), vec![2, 1, 2], vec![8., 2., 0., 0.]);
    assert_eq!(folder.load("D.npy"), expected);
}

#[test]
fn random_problems_may_be_empty() {
    let folder = Folder::new();
    for (extents, shape) in [("-m 0 -n 3 -k 5", "[0, 3]"), ("-m 2 -n 3 -k 0", "[2, 3]")] {
        assert!(folder.run(&format!("gemm {extents}")).contains(shape));
    }
}

#[test]
#[ignore = "slow: a loop of 12,500 steps in one block"]
fn a_long_loop_is_not_endless() {
    let output = Folder::new().run("gemm -m 1 -n 1 -k 200000 --dtype f32 --splits 1");
    assert!(output.contains("[1, 1] of f32"), "{output}");
}

#[test]
fn bad_input_is_named_and_the_old_result_is_kept() {
    let folder = with_operands();
    folder.save("D.npy", &[1], &[7.0]);
    folder.save("half.npy", &[3, 2], &[f16::ONE; 6]);
    folder.save("huge.npy", &[3, 2], &[1e6; 6]);
    std::fs::write(folder.path("text.npy"), "1,2,3").unwrap();
    let whole = std::fs::read(folder.path("A.npy")).unwrap();
    std::fs::write(folder.path("cut.npy"), &whole[..whole.len() - 1]).unwrap();
    for (arguments, parts) in [
        ("A.npy A.npy", &["[2, 3]", "columns"][..]),
        ("A.npy missing.npy", &["missing.npy"]),
        ("A.npy text.npy", &["text.npy"]),
        ("cut.npy B.npy", &["cut.npy"]),
        ("A.npy half.npy", &["f64", "f16", "--dtype"]),
        (
            "A.npy huge.npy --dtype f16",
            &["huge.npy", "1000000", "f16"],
        ),
        ("A.npy B.npy --out-dtype f16", &["f64 that gives f16"]),
        ("A.npy B.npy --dtype i8 --alpha 0.5", &["--alpha", "0.5"]),
        ("A.npy B.npy --beta 2", &["--c"]),
        ("A.npy B.npy --bias A.npy", &["bias", "[2, 3]"]),
        ("A.npy B.npy --device cuda:99", &["GPU"]),
        ("A.npy", &["<B>"]),
        ("-m 99999999999", &["99999999999", "limit"]),
        ("-m 2000000000 -k 2000000000", &["2000000000"]),
    ] {
        folder.refuse(&format!("gemm {arguments} --out D.npy"), parts);
    }
    assert_eq!(folder.load("D.npy").2, [7.0]);
}
