//! Every Hopper kernel under every schedule, on random problems.

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use tilewright::host::Scalar;
use tilewright::{Arch, GemmInput, KERNELS, Recipe, bf16, f16};
use tilewright_testing::is_of_gemm_conv_or_convert;

use crate::framed::Frame;
use crate::fused::{Choice, Fusion};
use crate::products::Product;
use crate::{archs, device_of, for_cases};

/// Each kernel must meet each of these, which are parts of a recipe's description.
const WAYS: [&str; 6] = [
    "whole",
    "split-K",
    "second kernel",
    "stream-K",
    "swapped",
    "unswapped",
];

/// The kernel, with its schedule and with the order of its operands.
fn ways(recipe: &Recipe) -> [(&'static str, &'static str); 2] {
    let words = recipe.to_string();
    let first_of = |ways: &[&'static str], otherwise| {
        let way = ways.iter().find(|way| words.contains(**way));
        (recipe.kernel().unwrap(), *way.unwrap_or(&otherwise))
    };
    [
        first_of(&["second kernel", "split-K", "stream-K"], "whole"),
        first_of(&["swapped"], "unswapped"),
    ]
}

/// Runs each random problem by a recipe that does something new, if it has one.
fn covers_every_way<T: GemmInput<Out>, Out: Scalar>(name: &str, seed: u8) {
    // Seven multiprocessors share few tiles unevenly, alone and in pairs.
    let device = device_of(7);
    if !archs(&device).contains(&Arch::Sm90a) {
        return;
    }
    let is_chosen = |kernel: &&str| {
        is_of_gemm_conv_or_convert(kernel)
            && kernel.starts_with("hopper")
            && kernel.contains(&format!("gemm_{name}_"))
    };
    let kernels = KERNELS.iter().map(|ptx| ptx.entry()).filter(is_chosen);
    let missing = kernels.flat_map(|kernel| WAYS.map(|way| (kernel, way)));
    let missing = RefCell::new(BTreeSet::from_iter(missing));
    assert!(!missing.borrow().is_empty());
    let is_new = |recipe: &Recipe| {
        let new = ways(recipe).map(|way| missing.borrow().contains(&way));
        new.into_iter().filter(|&is_new| is_new).count()
    };
    let pick = |recipes: Vec<Recipe>| {
        let recipe = recipes.into_iter().max_by_key(is_new)?;
        let removed = ways(&recipe).map(|way| missing.borrow_mut().remove(&way));
        removed.contains(&true).then_some(recipe)
    };

    let side = || select(&[8, 17, 72, 136, 200, 264][..]);
    let depth = select(&[130, 272, 416][..]).prop_map(|bytes| bytes * 2 / size_of::<T>());
    let problems = (
        [side(), side()],
        depth,
        select(&[None, None, None, Some(2)][..]),
        [(); 3].map(|()| Frame::any()),
        Fusion::any(T::Sum::DTYPE, Frame::any()),
        select(&[None, None, Some(2), Some(3)][..]),
    );
    for_cases(
        seed,
        1500,
        problems,
        |([m, n], k, batch, frames, fusion, splits)| {
            let product = Product {
                extents: [m, n, k],
                batches: [batch, None],
                frames,
                fusion: Fusion { splits, ..fusion },
                allows_tf32: true,
            };
            if !missing.borrow().is_empty() {
                (product.check::<T, Out>(&device, Choice::Among(&pick))).unwrap();
            }
        },
    );
    // A real GPU has so many multiprocessors that these few tiles give it no stream-K.
    let mut missing = missing.into_inner();
    missing.retain(|(_, way)| device.multiprocessors() == 7 || *way != "stream-K");
    assert!(missing.is_empty(), "these did not run: {missing:?}");
}

#[test]
fn in_bf16() {
    covers_every_way::<bf16, bf16>("bf16", 21);
}

#[test]
fn in_f16_to_f32() {
    covers_every_way::<f16, f32>("f16", 22);
}

#[test]
fn in_tf32_and_i8() {
    covers_every_way::<f32, f32>("tf32", 23);
    covers_every_way::<i8, i32>("i8", 24);
}
