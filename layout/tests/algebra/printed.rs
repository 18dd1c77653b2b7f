//! Layouts, tilers and tensors as CuTe prints them, and as people paste them.

use std::thread;

use proptest::prelude::*;
use tilewright_layout::algebra::{DynLayout, DynSwizzled, Tiler};
use tilewright_layout::calculator::{MAX_NESTING, evaluate};

use crate::support::{answer, assert_answers, seeded};

/// Each is `(4,8):(8,1)`.
const PLAIN: &[&str] = &[
    "(_4,8):(8,_1)",
    "(4, 8):(8, 1)",
    "Layout((4, 8),(8, 1))",
    "ptr[32b](0x7f00) o (_4,_8):(_8,_1)",
    "gmem_ptr[32b](0x7f00) o (_4,_8):(_8,_1)",
    "gmem_ptr[16b]((nil)) o (_4,_8):(_8,_1)",
    "rmem_ptr[64b](000000F1C2AFF6A0) o (_4,_8):(_8,_1)",
    "gmem_ptr[16b](base + 4) o (_4,_8):(_8,_1)",
    "gmem_subptr[4b](0x7f00.4) o (_4,_8):(_8,_1)",
    "gmem_ptr_16b(0x7f00) o (_4,_8):(_8,_1)",
    "smem_[16b] o (_4,_8):(_8,_1)",
    "tmem_[32b](0x0000.0040) o (_4,_8):(_8,_1)",
    "trans_gmem_ptr[32b](0x10) o (_4,_8):(_8,_1)",
    "sparse<2>_smem_ptr[8b](0x400) o (_4,_8):(_8,_1)",
    "GMMA::DescriptorIterator o (_4,_8):(_8,_1)",
    "ArithTuple_0 o (_4,_8):(_8,_1)",
    "counting_iter(0) o (_4,_8):(_8,_1)",
    "Sw<0,4,3> o smem_ptr[16b](unset) o (_4,_8):(_8,_1)",
    "_32:_1 o _0 o (_4,_8):(_8,_1)",
    "tensor<ptr<f32, gmem, align<16>> o (4,8):(8,1)>",
    "tensor<0 o (4,8):(8,1)>",
    "Tensor<0x0000564f5d9ece60@generic o (4,8):(8,1)>",
    "raw_ptr(0x00007f00: f32, generic, align<4>) o (4,8):(8,1)",
    "!cute.layout<\"(4,8):(8,1)\">",
    "!cute.memref<f32, generic, \"(4,8):(8,1)\">",
    "!cute.coord_tensor<\"0\", \"(4,8):(8,1)\">",
];

/// Each is `Sw<3,3,3> o (8,64):(64,1)`.
const SWIZZLED: &[&str] = &[
    "S<3,3,3> o 0 o (8,64):(64,1)",
    "(S<3,3,3> o 0 o (8,64):(64,1))",
    "SW_3_3_3 o 0 o (8, 64):(64, 1)",
    "ComposedLayout(Swizzle(3,3,3),0,Layout((8, 64),(64, 1)))",
    "!cute.composed_layout<\"S<3,3,3> o 0 o (8,64):(64,1)\">",
    "Sw<3,4,3> o smem_ptr[16b](unset) o (_8,_64):(_64,_1)",
    "Sw<3,4,3>_smem_ptr[16b](0x400) o (_8,_64):(_64,_1)",
    "Sw<3,4,3>_smem_ptr[16b](0x7f8f00000c00) o (_8,_64):(_64,_1)",
    "S<3,4,3> o smem_ptr_16b(nullptr) o (_8,_64):(_64,_1)",
    "smem_ptr[16b](0x7f8f00000c10) o Sw<3,3,3> o _0 o (_8,_64):(_64,_1)",
    "tensor<ptr<bf16, smem, align<1024>, S<3,4,3>> o (8,64):(64,1)>",
    "tensor<ptr<f32, smem> o S<3,3,3> o 0 o (8,64):(64,1)>",
    "!cute.memref<f16, smem, align<1024>, S<3,4,3>, \"(8,64):(64,1)\">",
    "Sw⟨3，3，3⟩ ◦ （8，64）：（64，1）",
];

/// `{}` is the printed form.
const FRAMES: &[&str] = &[
    "{}",
    "\u{feff}  {}\r\n",
    "'{}'",
    "“{}”",
    "`{}`,",
    "```\n{}\n```\n",
    "\"{}\\n\"",
    "sA: {}",
    "tile_0 = {};",
    "  TV Layout tiled: {}",
    "smem_layout (M,K) : {}",
    "[0] thread 3: {}",
    "Out[3]: '{}'",
    ">>> size:\n{}",
    "// 布局: {}  // one stage",
];

#[test]
fn every_form_is_read_in_every_frame() {
    for (forms, value) in [
        (PLAIN, "(4,8):(8,1)"),
        (SWIZZLED, "Sw<3,3,3> o (8,64):(64,1)"),
    ] {
        for form in forms {
            assert_eq!(
                answer(&format!("coalesce({form})")),
                answer(&format!("coalesce({value})"))
            );
            for frame in FRAMES {
                let text = frame.replace("{}", form);
                assert_eq!(answer(&text), value, "{text}");
                assert_eq!(text.parse::<DynSwizzled>().unwrap().to_string(), value);
            }
        }
    }
}

#[test]
fn printed_values_are_passed_over() {
    for text in [
        "(_2,_2):(_2,_1)\n      0   1 \n    +---+---+\n 0  | 0 | 1 |\n    +---+---+\n",
        "(_2,_2):(_2,_1) 0 1 +---+---+ 0 | 0 | 1 |",
        "ptr[32b](0x10) o (_2,_2):(_2,_1):",
        "ptr[32b](0x10) o (_2,_2):(_2,_1):\n  1.00e+00 -nan\n  inf 4.00e-02\n",
        "(_2,_2):(_2,_1)\n        1        2\n        3        4\n",
        "tensor(raw_ptr(0x10: f32, gmem, align<4>) o (2,2):(2,1), data=",
        "tensor(raw_ptr(0x10: f32, gmem, align<4>) o (2,2):(2,1), data=\n [[ 1.0, 2.0, ],\n ...\n [ 3.0, 4.0, ]])",
        "tensor(raw_ptr(0x10: f32, gmem, align<4>) o (2,2):(2,1), data= (\n\t(0,0)= 0.0\n)",
        "raw_ptr(0x10: f32, gmem, align<4>) o (2,2):(2,1) = \n  ( 0.0, 0.0, 0.0, 0.0 )",
        "\"sA: (2,2):(2,1)\"",
    ] {
        assert_eq!(answer(text), "(2,2):(2,1)", "{text}");
    }
}

#[test]
fn a_mistake_is_not_taken_for_a_label_or_for_values() {
    for text in [
        "M:1",
        "(M,N):(8,1)",
        "gA 8: 1",
        "layout (4,8):(8,1)",
        "layuot(4,8): (8,1)",
        "compose((4,8): (8,1), 2:1)",
        "Sw<3,3> o (8,8): (8,1) o 2:1",
        "8:1:2",
        "8:1\n6",
        "8:1 2 3",
        "(4,8):(8,1):(1, 2)",
        "(4,8):(8,1)\n(2,2):(1,2)",
        "(4,8) = (8,1)",
        "(4,8):(8,1) // rows\no 2:1",
        "smem_layout o (4,8)",
    ] {
        assert!(evaluate(text).is_err(), "{text}: {}", answer(text));
    }
}

/// The hardware's rule: byte `b` of the unswizzled tile is at `b ^ (b >> 3 & 0x70)`.
#[test]
fn a_pointer_s_swizzle_acts_on_its_bytes() {
    for (bits, name) in [
        (1, "i1"),
        (4, "f4E2M1FN"),
        (8, "f8E4M3FN"),
        (16, "f16"),
        (32, "tf32"),
        (64, "f64"),
        (128, "i128"),
    ] {
        let row = 1024 / bits;
        let layout = format!("(8,{row}):({row},1)");
        for (text, address) in [
            (
                format!("Sw<3,4,3> o smem_ptr[{bits}b](unset) o {layout}"),
                0,
            ),
            (format!("tensor<ptr<{name}, smem, S<3,4,3>> o {layout}>"), 0),
            (
                format!("Sw<3,4,3>_smem_ptr[{bits}b](0x5a0) o {layout}"),
                0x1a0,
            ),
            (
                format!("raw_ptr(0x0000000000000880: {name}, smem, S<3,4,3>) o {layout}"),
                0x80,
            ),
        ] {
            for (y, x) in [(1, 0), (3, row / 2), (7, row - 1)] {
                let bit = 8 * address + (y * row + x) * bits;
                let byte = (bit / 8) ^ ((bit / 64) & 0x70);
                let element = (8 * byte + bit % 8) / bits;
                assert_eq!(
                    answer(&format!("eval({text}, ({y},{x}))")),
                    element.to_string(),
                    "{text}"
                );
            }
        }
    }
}

#[test]
#[rustfmt::skip]
fn tilers_swizzles_and_offsets_are_read() {
    for text in ["(_3:_2,_,_4)", "(3:2, None, 4)", "(Layout(3,2), None, 4,)", "!cute.tile<\"[3:2;_;4:1]\">", "Tiler_MN: (3:2,_,4)"] {
        assert_eq!(text.parse::<Tiler>().unwrap().to_string(), "<3:2,_,4:1>", "{text}");
    }
    assert_answers(&[
        ("((_2,_4):(_1,_8))", "<(2,4):(1,8)>"),
        ("((2:1,2:4),_)", "<<2:1,2:4>,_>"),
        ("(4,_)", "<4:1,_>"),
        ("SW_2_0_-3", "Sw<2,0,-3>"),
        ("Sw<2,0,−3>", "Sw<2,0,-3>"),
        ("Layout(8,2)", "8:2"),
        ("Layout((8,),(2,))", "(8):(2)"),
        ("tensor_value<vector<12xf32> o (4, 3)>", "(4,3):(1,4)"),
        ("tensor<5 o 8:1>", "8:1 at offset 5"),
        ("eval(Sw<3,3,3> o _64 o _8:_1, 1)", "73"),
        ("Sw<3,3,3> o M_64|(8&56)=72 o _8:_1", "Sw<3,3,3> o 72 o 8:1"),
        ("Sw<0,4,3> o Sw<1,2,1> o 64", "Sw<1,2,1> o 64:1"),
    ]);
}

#[test]
#[rustfmt::skip]
fn refusals_name_the_cause() {
    for (cause, texts) in [
        ("run-time value", &["(?,8):(8,1)", "(4,8):(?{div=8},1)", "?{i64 div=8}", "S<3,4,3> o ? o 8:1", "(?:1,_)", "a: tensor<ptr<f32, gmem> o (?,?):(?,1)>"][..]),
        ("basis stride", &["(4,8):(_1@0,_1@1)", "ArithTuple(_0,0) o (4,8):(_1@1,_1@0)", "tensor<(0,0) o (4,8):(1@0,1@1)>", "(4,5):(1,4) o (2,1) o (2,3):(1@1@0,2@0)", "!cute.coord_tensor<\"(0,0)\", \"(4,8):(1@0,1@1)\">"]),
        ("one swizzle", &["Sw<3,0,3> o _0 o Sw<1,2,1> o _0 o 64:1", "composition(Sw<3,0,3>, Sw<1,2,1> o 64)", "Sw<3,4,3>_smem_ptr[16b](0x400) o Sw<1,2,1> o _0 o 64:1", "Sw<1,2,1> o 64 o Sw<1,0,1>"]),
        ("only at the left", &["64:2 o _0 o Sw<1,2,1> o _0 o 64:1"]),
        ("is an offset", &["(4,5):(1,4) o 2 o (2,3):(1,2)"]),
        ("added after a swizzle", &["counting_iter(4) o Sw<1,2,1> o _0 o 64:1"]),
        ("not a power of two", &["Sw<3,4,3> o smem_ptr[6b](unset) o 64:1", "tensor<ptr<f6E3M2FN, smem, S<3,4,3>> o 64:1>"]),
        ("tear them apart", &["Sw<3,4,3> o smem_ptr[256b](unset) o 64:1"]),
        ("not aligned", &["Sw<3,4,3>_smem_ptr[32b](0x402) o 64:1"]),
        ("sparse pointer", &["Sw<3,4,3> o smem_sparse<2>_ptr[8b](unset) o 64:1"]),
        ("fractions", &["(4,8):(_1/_2,_2)"]),
        ("negative", &["(4,8):(_-1,_4)", "4:−1"]),
        ("several layouts", &["TiledCopy\n  Tiler_MN: (_8,_16)\n", "Copy Atom\n  ThrID: 1:0"]),
        ("C++ type", &["cute::Layout<cute::C<4>, cute::C<1>>"]),
        ("object's address", &["<cutlass.cute.core._Layout object at 0x7f58>"]),
        ("a layout after the pointer", &["smem_ptr[16b](0x400)"]),
    ] {
        for text in texts {
            let error = evaluate(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
    let parsed = |text: &str| text.parse::<DynLayout>().unwrap_err().to_string();
    assert_eq!(parsed(SWIZZLED[0]), "expected a layout with no swizzle");
    assert_eq!(parsed("tensor<5 o 8:1>"), "expected a layout at offset 0, and this one is at offset 5");
}

/// On half the stack that a test has, and with no optimisation.
#[test]
#[rustfmt::skip]
fn nothing_nests_without_end() {
    let nest = || {
        for opening in ["\"", "[", "(", "(8:1,", "tensor<", "tensor(", "tensor<0 o ", "ptr[8b](0x0) o ", "ComposedLayout(", "memref<f16,", "a: ", "Layout("] {
            let text = format!("{}8:1{}", opening.repeat(5_000), ")".repeat(5_000));
            assert!(evaluate(&text).is_err(), "{opening}");
        }
        let deepest = "logical_divide(((((((8)))))), ((((((2)))))))";
        let text = format!("{}{deepest}{}", "size(".repeat(MAX_NESTING - 1), ")".repeat(MAX_NESTING - 1));
        assert_eq!(answer(&text), "8");
    };
    thread::Builder::new().stack_size(1 << 20).spawn(nest).unwrap().join().unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    #[test]
    fn spliced_text_gives_an_answer_or_a_place(
        pieces in prop::collection::vec((prop::sample::select([PLAIN, SWIZZLED, FRAMES].concat()), 0..40usize, 0..60usize), 1..4),
    ) {
        let text: String = pieces.iter().flat_map(|&(form, skip, take)| form.chars().skip(skip / 2 * (skip % 2)).take(take)).collect();
        if let Err(error) = evaluate(&text) {
            prop_assert!(text.is_char_boundary(error.position()));
            prop_assert!(error.pointer(&text).to_string().ends_with('^'));
        }
    }
}
