//! `tilewright conv`.

use tilewright_testing::convolution::Convolution;

use crate::Folder;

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
