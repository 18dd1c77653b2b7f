//! Awkward values in files and in flags, for `gemm` and `conv` alike.

use tilewright::bf16;
use tilewright::host::Scalar;

use crate::Folder;

/// Each value times 1, as a product with these options. The error line must find nothing amiss.
#[track_caller]
fn times_one<T: Scalar>(values: &[T], options: &str) -> Vec<f64> {
    let folder = Folder::new();
    folder.save("A.npy", &[values.len(), 1], values);
    folder.save("B.npy", &[1, 1], &[1.cast::<T>()]);
    let output = folder.run(&format!("gemm A.npy B.npy --out D.npy {options}"));
    assert!(error(&output) < 1e-3, "{output}");
    folder.load("D.npy").2
}

fn error(output: &str) -> f64 {
    let line = output.lines().find_map(|line| line.strip_prefix("error"));
    let figure = line.unwrap().split_whitespace().next();
    figure.unwrap().parse().unwrap()
}

fn two_to(power: i32) -> f64 {
    2_f64.powi(power)
}

#[test]
fn every_nan_stays_one_in_every_type() {
    let singles = [0x7fff_ffff, 0xffff_ffff, 0x7fff_f000, 0x7f80_0001].map(f32::from_bits);
    let doubles = [u64::MAX >> 1, 0x7ff0_0000_0000_0001].map(f64::from_bits);
    for dtype in ["tf32", "bf16", "f16"] {
        let options = format!("--dtype {dtype}");
        let found = [times_one(&singles, &options), times_one(&doubles, &options)].concat();
        assert!(found.iter().all(|own| own.is_nan()), "{dtype}: {found:?}");
    }
}

#[test]
fn conversions_round_once() {
    // Each is so near a tie that a wider type on the way would make it one.
    let doubles = |bits: i32| [-1.0, 1.0].map(|side| 1.0 + two_to(-bits) + side * two_to(-40));
    let integers = |bits: i32| [-1, 1].map(|side| -(1_i64 << 62) - (1 << (62 - bits)) - side);
    for (dtype, bits) in [("bf16", 8), ("f16", 11), ("tf32", 11), ("f32", 24)] {
        let (options, sides) = (format!("--dtype {dtype}"), [1.0, 1.0 + two_to(1 - bits)]);
        assert_eq!(times_one(&doubles(bits), &options), sides, "{dtype}");
        if dtype != "f16" {
            let expected = sides.map(|side| -side * two_to(62));
            assert_eq!(times_one(&integers(bits), &options), expected, "{dtype}");
        }
    }
    assert_eq!(times_one(&[(1_u64 << 62) + 1], "--dtype f64"), [two_to(62)]);
}

#[test]
fn tf32_rounds_ties_away_and_keeps_the_ends_of_its_range() {
    let (tie, small) = (1.0 + two_to(-11), two_to(-137) - two_to(-170));
    assert_eq!(
        times_one(
            &[-tie, small, f32::MAX.into(), f64::NEG_INFINITY],
            "--dtype tf32"
        ),
        [
            -1.0 - two_to(-10),
            0.0,
            two_to(128) - two_to(117),
            f64::NEG_INFINITY
        ]
    );
}

#[test]
fn gelu_has_its_limits_and_in_f64_its_tail() {
    let ends = [f64::NEG_INFINITY, f64::INFINITY, f64::NAN];
    for dtype in ["f16", "f32", "f64"] {
        let found = times_one(&ends, &format!("--activation gelu --dtype {dtype}"));
        assert!(
            found[..2] == [0.0, f64::INFINITY] && found[2].is_nan(),
            "{dtype}: {found:?}"
        );
    }
    let tail = times_one(&[-7.5, -10.0], "--activation gelu");
    let tail = Vec::from_iter(tail.iter().map(|value| format!("{value:.11e}")));
    assert_eq!(tail, ["-2.39316875468e-13", "-7.61985302416e-23"]);
}

#[test]
fn an_alpha_of_zero_leaves_only_c() {
    for (command, shape) in [("gemm", &[1; 2][..]), ("conv", &[1; 4])] {
        let folder = Folder::new();
        for (name, value) in [("A.npy", f32::NAN), ("B.npy", 1.0), ("C.npy", 3.0)] {
            folder.save(name, shape, &[value]);
        }
        let line = format!("{command} A.npy B.npy --c C.npy --alpha 0 --beta 2 --out D.npy");
        let output = folder.run(&line);
        assert_eq!((folder.load("D.npy").2, error(&output)), (vec![6.0], 0.0));
        assert!(output.contains("as alpha is 0"), "{output}");
    }
}

/// As NumPy saves an array of `ml_dtypes.bfloat16`.
fn save_bf16(folder: &Folder, name: &str, descr: &str, shape: &str, values: &[f32]) {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}");
    let mut bytes = b"\x93NUMPY\x01\x00\x76\x00".to_vec();
    bytes.extend(format!("{header:117}\n").bytes());
    bytes.extend(
        values
            .iter()
            .flat_map(|&own| bf16::from_f32(own).to_le_bytes()),
    );
    std::fs::write(folder.path(name), bytes).unwrap();
}

#[test]
fn bf16_files_are_read_with_their_flag_and_results_read_back() {
    for (command, [a, b]) in [
        ("gemm", ["(1, 2)", "(2, 1)"]),
        ("conv", ["(1, 1, 1, 2)"; 2]),
    ] {
        let folder = Folder::new();
        save_bf16(&folder, "A.npy", "<V2", a, &[1.0, 2.0]);
        save_bf16(&folder, "B.npy", "|V2", b, &[3.0, 4.0]);
        save_bf16(&folder, "bias.npy", "<V2", "(1,)", &[0.5]);
        let line = format!("{command} A.npy B.npy --out D.npy");
        folder.refuse(&line, &["A.npy", "--dtype bf16"]);
        folder.refuse(&format!("{line} --dtype f16"), &["A.npy", "--dtype bf16"]);
        folder.run(&format!("{line} --dtype bf16"));
        assert_eq!(folder.load("D.npy").2, [11.0]);
        folder.run(&format!("{line} --dtype bf16 --c D.npy --bias bias.npy"));
        assert_eq!(folder.load("D.npy").2, [22.5]);
    }
}

#[test]
fn negative_numbers_are_values() {
    for (text, value) in [
        ("-1e-3", -0.001),
        ("-.5", -0.5),
        ("-inf", f64::NEG_INFINITY),
    ] {
        assert_eq!(times_one(&[1.0], &format!("--alpha {text}")), [value]);
        let options = format!("--c B.npy --beta {text}");
        assert_eq!(times_one(&[0.0], &options), [value]);
    }
    for (line, flag) in [
        ("gemm -m -1", "-m"),
        ("gemm --alpha --beta 2", "--alpha"),
        ("conv X.npy W.npy --padding -1,0", "--padding"),
        ("bench --size -1e3", "--size"),
    ] {
        Folder::new().refuse(line, &["invalid value", flag]);
    }
    Folder::new().refuse("gemm --out --help", &["--out"]);
}

#[test]
fn right_results_of_random_products_pass_their_check() {
    let folder = Folder::new();
    folder.run("gemm -m 1 -n 1 -k 300 --dtype f16 --activation gelu");
    folder.run("gemm -m 16 -n 16 -k 16 --dtype f32 --out same.npy");
    for options in [
        "f16 --alpha 1e-6",
        "f16 --alpha 1e5",
        "f16 --alpha 1e-3 --activation silu",
        "bf16 --alpha 1e-39",
        "bf16 --alpha 3e38 --activation gelu_tanh",
        "tf32 --alpha -inf --activation relu",
        "f32 --alpha 1e-43 --activation gelu",
        "f32 --alpha 1e-60",
        "f32 --alpha 10 --activation gelu",
        "f64 --c same.npy --beta -1",
        "f64 --alpha 1e-320",
        "f64 --alpha 30 --activation gelu",
        "c32 --alpha 1e-42",
        "c64 --alpha nan",
        "i8 --alpha 1000000 --activation relu",
    ] {
        folder.run(&format!("gemm -m 16 -n 16 -k 16 --dtype {options}"));
    }
}
