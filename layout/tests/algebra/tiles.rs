//! Filling a shape, grouped products, skipped modes, and picking one tile.

use proptest::prelude::*;
use tilewright_layout::algebra::{DynLayout, Tiler};
use tilewright_layout::calculator::evaluate;

use crate::support::{
    all_differ, answer, any_layout, assert_answers, flat, layout, offsets, permuted,
    regular_layout, seeded,
};

#[test]
#[rustfmt::skip]
fn copies_fill_a_shape() {
    assert_answers(&[
        ("tile_to_shape(Sw<3,3,3> o (8,64):(64,1), (16,128))", "Sw<3,3,3> o ((8,2),(64,2)):((64,512),(1,1024))"),
        ("tile_to_shape(Sw<3,3,3> o (8,64):(64,1), (16,64,3))", "Sw<3,3,3> o ((8,2),(64,1),(1,3)):((64,512),(1,0),(0,1024))"),
        ("tile_to_shape((2,2), (4,6,2), (2,1,3))", "((2,2),(2,3),(1,2)):((1,12),(2,4),(0,24))"),
        ("tile_to_shape((8,64):(72,1), (16,128))", "((8,2),(64,2)):((72,576),(1,1152))"),
        ("tile_to_shape((2,4), ((2,2),4))", "((2,2),(4,1)):((1,8),(2,0))"),
        ("tile_to_shape((2,4), (4,6))", "tile_to_shape is refused: mode 1 of the shape has size 6, which is not a multiple of the layout's 4"),
        ("tile_to_shape((2,4), 32)", "tile_to_shape is refused: a layout of rank 2 does not fit a shape of rank 1"),
        ("tile_to_shape((2,0), (4,8))", "tile_to_shape is refused: the layout has size 0"),
        ("tile_to_shape((2,4), (4,_))", "'_' can stand only in a tiler or a coordinate"),
    ]);
    for order in ["(1,1)", "(0,1,2)", "(0,(1,2))"] {
        assert_eq!(
            answer(&format!("tile_to_shape((2,4), (4,8), {order})")),
            "tile_to_shape is refused: the order needs a different number for each of the shape's 2 modes"
        );
    }
}

#[test]
#[rustfmt::skip]
fn products_take_tilers_and_keep_a_swizzle() {
    assert_answers(&[
        ("zipped_product((2,5):(5,1), <3:5,4:6>)", "((2,5),(3,4)):((5,1),(10,30))"),
        ("tiled_product((2,5,7):(5,1,10), <3:5,4:6>)", "((2,5),3,4,7):((5,1),10,30,10)"),
        ("flat_product(Sw<1,0,1> o (2,2), 3)", "Sw<1,0,1> o (2,2,3):(1,2,4)"),
        ("logical_product(Sw<1,0,1> o (2,2), 3)", "Sw<1,0,1> o ((2,2),3):((1,2),4)"),
        ("blocked_product(Sw<3,3,3> o (8,64):(64,1), (2,2))", "Sw<3,3,3> o ((8,2),(64,2)):((64,512),(1,1024))"),
        ("raked_product(Sw<1,0,1> o (2,2), (3,4))", "Sw<1,0,1> o ((3,2),(4,2)):((4,1),(12,2))"),
        ("blocked_product((2,2), Sw<1,0,1> o (2,2))", "expected a layout with no swizzle"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_tiler_skips_modes_at_any_depth() {
    assert_answers(&[
        ("logical_divide((8,6):(6,1), (4,_))", "((4,2),6):((6,24),1)"),
        ("logical_divide((8,6):(6,1), (None,2))", "(8,(2,3)):(6,(1,2))"),
        ("logical_divide(((4,6),(2,2),8), ((_,3),_,4))", "((4,(3,2)),(2,2),(4,2)):((1,(4,12)),(24,48),(96,384))"),
        ("logical_divide((8,6), _)", "(8,6):(1,8)"),
        ("(8,6):(6,1) o <_,3:2>", "(8,3):(6,2)"),
        ("logical_product((2,2), (_,4))", "(2,(2,(2,2))):(1,(2,(1,4)))"),
        ("(4,_):(1,4)", "'_' can stand only in a tiler or a coordinate"),
    ]);
    for name in ["zipped_divide", "tiled_divide", "flat_divide", "zipped_product", "tiled_product", "flat_product"] {
        assert!(answer(&format!("{name}((8,(2,3)), (4,_))")).contains("skips with '_'"));
    }
    let tiler = Tiler::tuple(&[Tiler::SKIP, "<(2,2):(1,4),_>".parse().unwrap()]).unwrap();
    assert_eq!(tiler.to_string(), "<_,<(2,2):(1,4),_>>");
}

#[test]
#[rustfmt::skip]
fn one_tile_is_picked() {
    assert_answers(&[
        ("local_tile((8,12):(12,1), (4,3), (0,0))", "(4,3):(12,1) at offset 0"),
        ("local_tile((8,12):(12,1), (4,3), 5)", "(4,3):(12,1) at offset 54"),
        ("local_tile((8,12):(12,1), (4,3), (_,2))", "(4,3,2):(12,1,48) at offset 6"),
        ("local_tile((8,12,5), (4,3), (1,2))", "(4,3,5):(1,8,96) at offset 52"),
        ("local_tile(local_tile((8,12):(12,1), (4,3), (1,2)), (2,3), (1,0))", "(2,3):(12,1) at offset 78"),
        ("eval(local_tile((8,12):(12,1), (4,3), (1,2)), (1,1))", "67"),
        ("local_tile(Sw<3,3,3> o (8,64):(64,1), (4,8), (1,2))", "Sw<3,3,3> o 272 o (4,8):(64,1)"),
        ("local_tile((8,12), (4,3), (2,0))", "local_tile is refused: index 2 is out of range for size 2"),
        ("local_tile((8,12), (4,3), (0,0,0))", "local_tile is refused: a coordinate of rank 3 does not fit a mode of rank 2"),
    ]);
}

#[test]
fn a_tile_s_offset_goes_under_its_swizzle() {
    let tile = "local_tile(Sw<3,3,3> o (8,64):(64,1), (2,2), (1,4))";
    assert_eq!(
        answer(&format!("eval({tile}, (1,1))")),
        answer("eval(Sw<3,3,3> o (8,64):(64,1), (3,9))")
    );
    let tile = evaluate(tile).unwrap();
    assert_eq!((tile.layout(), tile.offset()), (None, 136));
    assert_eq!(
        tile.picture().unwrap().table().to_string(),
        "from offset 136\n  |   0   1\n--+--------\n0 | 152 153\n1 | 208 209\n"
    );
}

/// Two modes, with any room between them, as padded rows have.
fn padded_block() -> impl Strategy<Value = DynLayout> {
    (1..5usize, 1..5usize, 0..3usize)
        .prop_map(|(rows, columns, pad)| flat([(rows, columns + pad % columns), (columns, 1)]))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, ..seeded() })]

    #[test]
    fn a_filled_shape_is_disjoint_copies_of_the_block(
        block in prop_oneof![padded_block(), permuted(vec![2, 4], 1)],
        counts in [1..4usize, 1..4usize, 1..4usize],
        order in Just(vec![0, 1, 2]).prop_shuffle(),
    ) {
        let sizes = [block.mode(0).size(), block.mode(1).size(), 1];
        let shape = flat((0..3).map(|i| (sizes[i] * counts[i], 0)));
        let filled = block.tile_to_shape_in_order(&shape, &flat(order.iter().map(|&n| (n, 0))))?;
        prop_assert!((0..3).all(|i| filled.mode(i).size() == shape.mode(i).size()));
        prop_assert!(all_differ(&offsets(&filled)));
        let tiler = Tiler::shape(&flat(sizes.map(|size| (size, 1))));
        let start = |mode: usize| filled.local_tile(&tiler, &[0, 1, 2].map(|i| Some(usize::from(i == mode))));
        prop_assert!(start(3)?.0.same_function(&block));
        for (i, j) in [(0, 1), (0, 2), (1, 2)] {
            if let (Ok((_, first)), Ok((_, second))) = (start(i), start(j)) {
                prop_assert_eq!(first < second, order[i] < order[j]);
            }
        }
    }

    #[test]
    fn grouped_products_regroup_the_logical_one(a in regular_layout(2), order in regular_layout(2)) {
        let tiler = Tiler::whole(&order);
        let logical = a.logical_product(&tiler)?;
        prop_assert_eq!(a.zipped_product(&tiler)?, logical);
        let (tiled, unpacked) = (a.tiled_product(&tiler)?, a.flat_product(&tiler)?);
        prop_assert!(tiled.same_function(&logical) && unpacked.same_function(&logical));
        prop_assert_eq!((tiled.rank(), unpacked.rank()), (1 + order.rank(), a.rank() + order.rank()));
    }

    #[test]
    fn a_tile_holds_its_part_of_the_matrix(
        strides in [0..20usize, 0..20usize], tile in [1..5usize, 1..5usize], at in [0..3usize, 0..3usize],
    ) {
        let matrix = flat([(3 * tile[0], strides[0]), (3 * tile[1], strides[1])]);
        let tiler = Tiler::shape(&layout(&format!("({},{})", tile[0], tile[1])));
        let (one, offset) = matrix.local_tile(&tiler, &at.map(Some))?;
        let (row, row_offset) = matrix.local_tile(&tiler, &[Some(at[0]), None])?;
        for index in 0..one.size() {
            let expected = (at[0] * tile[0] + index % tile[0]) * strides[0] + (at[1] * tile[1] + index / tile[0]) * strides[1];
            prop_assert_eq!(offset + one.offset(index), expected);
            prop_assert_eq!(row_offset + row.offset(index + at[1] * one.size()), expected);
        }
    }

    #[test]
    fn skipping_every_mode_changes_nothing(a in any_layout()) {
        let tiler = Tiler::tuple(&vec![Tiler::SKIP; a.rank()])?;
        prop_assert!(a.logical_divide(&tiler)?.same_function(&a));
        prop_assert_eq!(a.composition_by(&tiler)?, a.logical_product(&tiler)?);
    }
}
