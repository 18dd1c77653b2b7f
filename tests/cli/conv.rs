//! `tilewright conv`.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tilewright::HostTensor;
use tilewright_testing::convolution::Convolution;

use crate::Folder;

/// Runs a command, and gives the shape and elements of its result, which its own check must find exact.
#[track_caller]
fn exactly(folder: &Folder, line: &str) -> (Vec<usize>, Vec<f64>) {
    let output = folder.run(&format!("conv {line} --out out.npy"));
    assert!(output.contains("error     0.00e0 "), "{line}: {output}");
    let (_, shape, elements) = folder.load("out.npy");
    (shape, elements)
}

/// Small integers, whose sums are exact.
fn draw(generator: &mut SmallRng, shape: &[usize]) -> Vec<f64> {
    let count = shape.iter().product();
    Vec::from_iter((0..count).map(|_| f64::from(generator.random_range(-3..=3))))
}

fn with_channels_first(shape: &[usize], elements: &[f64]) -> (Vec<usize>, Vec<f64>) {
    let mut axes = Vec::from_iter(0..shape.len());
    axes[1..].rotate_right(1);
    let tensor = HostTensor::from_slice(shape, elements).unwrap();
    let tensor = tensor.permute(&axes).unwrap();
    (tensor.shape().to_vec(), tensor.to_vec().unwrap())
}

fn list(values: &[usize]) -> String {
    Vec::from_iter(values.iter().map(usize::to_string)).join(",")
}

#[test]
fn a_photograph_passes_two_layers_of_resnet_18() {
    let folder = Folder::new();
    let names = [
        "photo.npy",
        "resnet18_conv1.npy",
        "resnet18_layer1_conv1.npy",
    ];
    let [Some(mut image), Some(first), Some(second)] = names.map(|name| folder.borrow(name)) else {
        return;
    };
    let mut input = ("photo.npy", vec![1, 224, 224, 3]);
    // The second stride stands in for the network's pooling.
    for (output, name, weights, filters, padding) in [
        ("Y1.npy", names[1], first, [64, 7, 7, 3], 3),
        ("Y2.npy", names[2], second, [64, 3, 3, 64], 1),
    ] {
        let layer = Convolution::new(&input.1, &filters, 2, padding);
        let (expected, source) = (layer.apply(&image, &weights), input.0);
        for arch in ["", " --arch sm_80"] {
            folder.run(&format!(
                "conv {source} {name} --stride 2 --padding {padding} --out {output}{arch}"
            ));
            assert!(folder.relative_error(output, &expected) < 1e-3);
        }
        image = crate::widened(&folder.path(output));
        input = (output, layer.result_shape());
    }
}

#[test]
fn options_apply_to_each_axis() {
    let folder = Folder::new();
    folder.save("X.npy", &[1, 3, 5, 2], &[1.0_f32; 30]);
    folder.save(
        "W.npy",
        &[2, 2, 2, 1],
        &[1., 1., 1., 1., 2., 2., 2., 2.0_f32],
    );
    folder.run("conv X.npy W.npy --groups 2 --stride 3,2 --padding 1,0 --dilation 1,2 --out Y.npy");
    let elements = vec![2., 4., 2., 4., 2., 4., 2., 4.];
    assert_eq!(
        folder.load("Y.npy"),
        ("f32".into(), vec![1, 2, 2, 2], elements)
    );

    folder.refuse("conv X.npy W.npy", &["1 groups", "2 channels"]);
    folder.refuse("conv X.npy W.npy --groups 2 --stride 0", &["stride"]);
    folder.refuse(
        "conv X.npy W.npy --groups 2 --dilation 3",
        &["height", "dilation 3"],
    );
    folder.refuse(
        "conv X.npy W.npy --groups 2 --dtype f64",
        &["f64", "--dtype"],
    );
}

#[test]
fn the_far_side_has_its_own_padding() {
    let folder = Folder::new();
    folder.save("X.npy", &[1, 3, 1], &[1.0, 2.0, 3.0_f32]);
    folder.save("W.npy", &[1, 2, 1], &[1.0, 10.0_f32]);
    for (options, expected) in [
        ("--padding 1", &[10.0, 21.0, 32.0, 3.0][..]),
        ("--padding 1 --padding-after 0", &[10.0, 21.0, 32.0]),
        ("--padding-after 2", &[21.0, 32.0, 3.0, 0.0]),
    ] {
        assert_eq!(
            exactly(&folder, &format!("X.npy W.npy {options}")).1,
            expected
        );
    }
}

#[test]
fn the_passes_agree_in_every_rank_and_order_of_axes() {
    let (folder, mut generator) = (Folder::new(), SmallRng::seed_from_u64(12));
    let layers: [([&[usize]; 3], &str); 3] = [
        (
            [&[2, 11, 6], &[4, 3, 3], &[2, 5, 4]],
            "--groups 2 --stride 2 --dilation 2 --padding 3 --padding-after 0 --dtype f32",
        ),
        (
            [&[2, 7, 6, 8], &[16, 3, 2, 8], &[2, 4, 4, 16]],
            "--stride 2,1 --padding 1,0 --dilation 1,2 --dtype tf32",
        ),
        (
            [&[1, 3, 5, 4, 8], &[8, 2, 3, 1, 8], &[1, 3, 3, 2, 8]],
            "--stride 1,2,3 --padding 0,1,0 --padding-after 1 --dtype bf16 --out-dtype f32",
        ),
    ];
    for (shapes, options) in layers {
        let tensors = shapes.map(|shape| draw(&mut generator, shape));
        for (index, name) in ["x", "w", "y"].into_iter().enumerate() {
            folder.save(name, shapes[index], &tensors[index]);
            let (shape, elements) = with_channels_first(shapes[index], &tensors[index]);
            folder.save(&name.to_uppercase(), &shape, &elements);
        }
        let size = |index: usize| list(&shapes[index][1..shapes[index].len() - 1]);
        let passes = [
            (
                "y w",
                format!("--gradient input --size {} {options}", size(0)),
            ),
            (
                "x y",
                format!("--gradient filter --size {} {options}", size(1)),
            ),
            ("x w", options.to_owned()),
        ];
        let products = [0, 1, 2].map(|index| {
            let (files, options) = &passes[index];
            let (shape, result) = exactly(&folder, &format!("{files} {options}"));
            assert_eq!(shape, shapes[index], "{options}");
            let line = format!("{} {options} --channels-first", files.to_uppercase());
            assert_eq!(
                exactly(&folder, &line),
                with_channels_first(&shape, &result),
                "{line}"
            );
            (result.iter().zip(&tensors[index]).map(|(a, b)| a * b)).sum::<f64>()
        });
        // ⟨dx, x⟩ = ⟨dw, w⟩ = ⟨y, dy⟩
        assert!(
            products[0] != 0.0 && products == [products[0]; 3],
            "{options}: {products:?}"
        );
    }
}

#[test]
fn addends_follow_the_order_of_the_files() {
    let folder = Folder::new();
    folder.save("X", &[1, 1, 2], &[1.0, 2.0_f32]);
    folder.save("W", &[2, 1, 1], &[1.0, -1.0_f32]);
    folder.save("vector", &[2], &[10.0, 20.0_f32]);
    folder.save("column", &[2, 1], &[10.0, 20.0_f32]);
    folder.save("whole", &[1, 2, 2], &[10.0, 20.0, 30.0, 40.0_f32]);
    for (options, expected) in [
        ("--bias vector", [11.0, 12.0, 19.0, 18.0]),
        ("--bias column", [11.0, 12.0, 19.0, 18.0]),
        ("--c vector", [11.0, 22.0, 9.0, 18.0]),
        ("--c whole --bias vector", [21.0, 32.0, 49.0, 58.0]),
    ] {
        let found = exactly(&folder, &format!("X W --channels-first {options}"));
        assert_eq!(found.1, expected, "{options}");
    }
    folder.save("long", &[3], &[0.0_f32; 3]);
    folder.refuse(
        "conv X W --channels-first --bias long",
        &["[3]", "moved last"],
    );
}

/// The command's result starts as NaN.
#[test]
fn pixels_that_a_stride_skips_get_a_gradient_of_zero() {
    let folder = Folder::new();
    folder.save("DY", &[1, 2, 1], &[1.0, 2.0_f32]);
    folder.save("W", &[1, 2, 1], &[1.0, 10.0_f32]);
    for options in KERNEL_CHOICES {
        let line = format!("DY W --gradient input --size 7 --stride 3 {options}");
        assert_eq!(exactly(&folder, &line).1, [1., 10., 0., 2., 20., 0., 0.]);
    }
}

const KERNEL_CHOICES: [&str; 3] = ["--dtype f32", "--dtype f16", "--dtype f16 --arch sm_80"];

#[test]
fn a_depthwise_filter_gradient_has_two_filters_to_a_channel() {
    let folder = Folder::new();
    folder.save("X", &[1, 3, 2], &[1., 10., 2., 20., 3., 30.0_f32]);
    folder.save("DY", &[1, 2, 4], &[1., 2., 3., 4., 1., 1., 1., 1.0_f32]);
    for options in KERNEL_CHOICES {
        let line = format!("X DY --gradient filter --size 2 --groups 2 {options}");
        let expected = vec![3., 5., 4., 7., 50., 90., 60., 110.];
        assert_eq!(exactly(&folder, &line), (vec![4, 2, 1], expected));
    }
}

#[test]
fn patches_of_a_video_are_multiplied_on_tensor_cores() {
    let folder = Folder::new();
    let halves = (0..2 * 14 * 28 * 3).map(|offset| (1 + offset / (14 * 3) % 2) as f32);
    folder.save("X", &[1, 2, 14, 28, 3], &Vec::from_iter(halves));
    folder.save("W", &[1, 2, 14, 14, 3], &[1.0_f32; 1176]);
    let line = "X W --stride 2,14,14 --dtype f16";
    assert_eq!(
        exactly(&folder, line),
        (vec![1, 1, 1, 2, 1], vec![1176.0, 2352.0])
    );

    let output = folder.run(&format!("conv {line}"));
    let kernels = output
        .lines()
        .find(|line| line.starts_with("kernel"))
        .unwrap();
    let uses_tensor_cores = |ptx: &&tilewright::Ptx| ptx.for_gpu().contains("mma");
    let mut on_tensor_cores = tilewright::KERNELS.iter().filter(uses_tensor_cores);
    assert!(
        on_tensor_cores.any(|ptx| kernels.split([' ', ',']).any(|word| word == ptx.entry())),
        "{output}"
    );
}

#[test]
fn an_empty_batch_has_an_empty_result_and_a_filter_gradient_of_zero() {
    let folder = Folder::new();
    folder.save::<f32>("X", &[0, 4, 4, 2], &[]);
    folder.save::<f32>("DY", &[0, 2, 2, 2], &[]);
    folder.save("W", &[2, 3, 3, 2], &[1.0_f32; 36]);
    for (line, shape, count) in [
        ("X W", [0, 2, 2, 2], 0),
        ("DY W --gradient input --size 4", [0, 4, 4, 2], 0),
        ("X DY --gradient filter --size 3", [2, 3, 3, 2], 36),
    ] {
        for options in KERNEL_CHOICES {
            let found = exactly(&folder, &format!("{line} {options}"));
            assert_eq!(
                found,
                (shape.to_vec(), vec![0.0; count]),
                "{line} {options}"
            );
        }
    }
}

#[test]
fn with_no_files_each_pass_is_checked_on_random_data() {
    let folder = Folder::new();
    let shapes = "--image-shape 2,8,5,6,7 --filter-shape 16,4,1,2,3 --groups 2 --channels-first";
    for (options, shape) in [
        ("--stride 4", "[2, 3, 3, 64] of bf16"),
        ("--stride 4 --gradient input", "[2, 14, 14, 64] of bf16"),
        (
            "--stride 4 --gradient filter --dtype tf32",
            "[64, 3, 3, 64] of f32",
        ),
        (
            "--image-shape 1,9,8 --groups 8 --dtype f16",
            "[1, 7, 8] of f16",
        ),
        (shapes, "[2, 16, 5, 5, 5] of bf16"),
        (
            &format!("{shapes} --gradient input"),
            "[2, 8, 5, 6, 7] of bf16",
        ),
        (
            &format!("{shapes} --gradient filter"),
            "[16, 4, 1, 2, 3] of bf16",
        ),
    ] {
        let output = folder.run(&format!("conv {options}"));
        assert!(output.contains(&format!("result    {shape}")), "{output}");
    }
}

#[test]
fn bad_shapes_and_flags_are_refused_with_their_values() {
    let folder = Folder::new();
    for (name, shape) in [
        ("X", &[2, 9, 8, 4][..]),
        ("W", &[6, 3, 3, 4]),
        ("DY", &[2, 7, 6, 6]),
        ("single", &[1, 7, 6, 6]),
        ("line", &[6, 3, 4]),
        ("matrix", &[5, 4]),
        ("six", &[1, 1, 1, 1, 1, 4]),
        ("scalar", &[]),
    ] {
        folder.save(name, shape, &vec![1.0_f32; shape.iter().product()]);
    }
    for (line, parts) in [
        ("X", &["<W>"][..]),
        ("matrix matrix", &["[5, 4]"]),
        ("six six", &["[1, 1, 1, 1, 1, 4]"]),
        (
            "scalar scalar --channels-first --gradient input --size 3",
            &["[]"],
        ),
        ("X line", &["[6, 3, 4]"]),
        ("X W --stride 1,2,3", &["stride", "[1, 2, 3]"]),
        ("X W --padding-after 4,5,6", &["padding", "[4, 5, 6]"]),
        ("X W --channels-first", &["9 channels", "moved last"]),
        ("X W --size 3", &["--gradient"]),
        ("X W --image-shape 1,2,3", &["--image-shape"]),
        (
            "DY W --gradient bias --size 9",
            &["bias", "input", "filter"],
        ),
        ("DY W --gradient input", &["--size"]),
        ("DY W --gradient input --size 9,8,7", &["[9, 8, 7]"]),
        (
            "DY W --gradient input --size 9,13",
            &["[2, 7, 6, 6]", "[2, 7, 11, 6]"],
        ),
        ("DY W --gradient input --size 9,8 --groups 4", &["4 groups"]),
        (
            "DY W --gradient input --size 18446744073709551615",
            &["18446744073709551615"],
        ),
        (
            "X DY --gradient filter --size 3,4",
            &["[2, 7, 6, 6]", "[2, 7, 5, 6]"],
        ),
        ("X DY --gradient filter --size 10,3", &["10", "9"]),
        ("X DY --gradient filter --size 3 --groups 0", &["0 groups"]),
        (
            "X single --gradient filter --size 3",
            &["[1, 7, 6, 6]", "[2, 7, 6, 6]"],
        ),
        ("--image-shape 5", &["[5]"]),
        ("--groups 0", &["0 groups"]),
        ("--filter-shape 8,3,3,7", &["64 channels", "7"]),
        (
            "--image-shape 4000000000,4000000000,64",
            &["4000000000", "too large"],
        ),
    ] {
        folder.refuse(&format!("conv {line} --out out.npy"), parts);
    }
    assert!(!folder.path("out.npy").exists());
}
