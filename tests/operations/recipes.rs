//! Plans that hold no buffers, and workspaces that the caller owns.

use tilewright::host::TensorViewMut;
use tilewright::{Activation, Device, DeviceTensor, Gemm, Recipe, Stream, bf16};

use crate::device;
use crate::refusals::assert_refused;

fn full(device: &Device, shape: &[usize], value: f32) -> DeviceTensor<bf16> {
    DeviceTensor::full(device, shape, bf16::from_f32(value)).unwrap()
}

#[test]
fn a_recipe_runs_on_any_tensors_that_match_with_any_finish() {
    let device = device();
    let layouts: [(&[usize], &[usize]); 3] = [
        (&[8, 2048], &[2048, 1]),
        (&[2048, 8], &[8, 1]),
        (&[8, 8], &[8, 1]),
    ];
    let recipe = Recipe::of_gemm::<bf16, bf16>(&device, layouts).unwrap();
    assert!(recipe.splits() > 1.0, "{recipe}");
    let bytes = recipe.workspace_bytes();
    let mut memory = DeviceTensor::full(&device, &[bytes + 32], 0xff_u8).unwrap();
    let (stream, bias) = (Stream::new(&device).unwrap(), full(&device, &[8], -1024.0));
    for (value, expected) in [(1.0, 1024.0), (0.25, 0.0), (2.0, 3072.0)] {
        let (a, b) = (
            full(&device, &[8, 2048], value),
            full(&device, &[2048, 8], 1.0),
        );
        let mut d = full(&device, &[8, 8], f32::NAN);
        let mut workspace = memory.view_mut().slice(0, 16..16 + bytes).unwrap();
        let gemm = Gemm::new(&a, &b).bias(&bias).activation(Activation::Relu);
        gemm.plan_with(&recipe, &mut workspace, &mut d)
            .unwrap()
            .run(&stream)
            .unwrap();
        assert_eq!(d.to_vec().unwrap(), [bf16::from_f32(expected); 64]);
    }
    let memory = memory.to_vec().unwrap();
    assert_eq!([&memory[..16], &memory[16 + bytes..]], [[0xff; 16]; 2]);
}

#[test]
fn tensors_or_a_workspace_that_do_not_fit_are_refused() {
    let device = device();
    let (wide, b) = (full(&device, &[8, 264], 1.0), full(&device, &[256, 8], 1.0));
    let columns = |start: usize| wide.view().slice(1, start..start + 256).unwrap();
    let (a, mut d) = (columns(0), full(&device, &[8, 8], 0.0));
    let recipe = Gemm::new(&a, &b).splits(2).recipe(&d).unwrap();
    let bytes = recipe.workspace_bytes();
    let mut memory = DeviceTensor::<u8>::zeros(&device, &[bytes + 16]).unwrap();

    let (packed, shifted) = (full(&device, &[8, 256], 1.0), columns(1));
    let planned = Gemm::new(&packed, &b).plan_with(&recipe, &mut memory, &mut d);
    assert_refused(planned.map(drop), &["recipe", "[264, 1]", "[256, 1]"]);
    let planned = Gemm::new(&shifted, &b).plan_with(&recipe, &mut memory, &mut d);
    assert_refused(planned.map(drop), &["2 bytes past a multiple of 16"]);

    for part in [0..bytes - 1, 1..bytes + 1] {
        let mut workspace = memory.view_mut().slice(0, part).unwrap();
        let planned = Gemm::new(&a, &b).plan_with(&recipe, &mut workspace, &mut d);
        assert_refused(planned.map(drop), &["workspace", &bytes.to_string()]);
    }
    // SAFETY: it is the memory of a tensor that outlives it, and the plan is refused.
    let alias = unsafe {
        TensorViewMut::<bf16, _>::from_raw_parts(&device, memory.device_pointer(), &[8, 8], &[8, 1])
    };
    let mut alias = alias.unwrap();
    let planned = Gemm::new(&a, &b).plan_with(&recipe, &mut memory, &mut alias);
    assert_refused(planned.map(drop), &["workspace", "overlaps D"]);
}

#[test]
fn a_recipe_names_the_callers_operands_in_either_order_of_result() {
    for of_d in [[2048, 1], [1, 2048]] {
        let layouts: [(&[usize], &[usize]); 3] = [
            (&[2048, 2048], &[2049, 1]),
            (&[2048, 2048], &[1, 2048]),
            (&[2048, 2048], &of_d),
        ];
        let recipe = Recipe::of_gemm::<bf16, bf16>(&Device::emulator(), layouts).unwrap();
        assert!(recipe.to_string().contains("A repacked"), "{recipe}");
    }
}
