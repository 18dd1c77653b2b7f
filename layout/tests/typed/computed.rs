//! Static layouts agree with run-time ones, and with the algebra.

use proptest::prelude::*;
use tilewright_layout::algebra::DynSwizzled;
use tilewright_layout::calculator::evaluate;
use tilewright_layout::computed::*;
use tilewright_layout::{
    Const, Interleaved, Layout, LayoutError, Multiple, Packed, Shape, Static, StaticLayout,
    StaticShape, Swizzle, Swizzled, layout, modes, shape,
};

use crate::support::{offsets, seeded, values, verified};

#[track_caller]
fn is<L: StaticLayout>(expression: &str) {
    let expected: DynSwizzled = evaluate(expression).unwrap().to_string().parse().unwrap();
    let layout = expected.layout();
    let by_algebra: Vec<_> = (0..layout.size())
        .map(|index| expected.offset(index) as i64)
        .collect();
    assert_eq!(verified(Static::<L>::new()), by_algebra);
    assert_eq!(size_of::<Static<L>>(), 0);
    if L::Shape::RANK > 1 {
        let sizes: Vec<_> = (0..layout.rank())
            .map(|mode| layout.mode(mode).size())
            .collect();
        assert_eq!(L::Shape::VALUE.mode_sizes().as_slice(), sizes);
    }
}

type Matrix = layout!((6, 8):(8, 1));
type Staged = Swizzled<layout!((8, 64):(64, 1)), Swizzle<3, 3, 3>>;

#[test]
fn each_operation_is_the_algebra_s() {
    is::<Coalesce<layout!((2, (1, 6)):(1, (6, 2)))>>("12:1");
    is::<Composition<layout!((6, 2):(8, 2)), layout!((4, 3):(3, 1))>>("(6,2):(8,2) o (4,3):(3,1)");
    is::<Composition<Matrix, (layout!(3:2), Const<4>)>>("(3,4):(16,1)");
    is::<Complement<layout!(4:2), Const<24>>>("complement(4:2, 24)");
    is::<LogicalDivide<Matrix, shape!(3, 4)>>("logical_divide((6,8):(8,1), (3,4))");
    is::<LogicalDivide<layout!(24), layout!(4:2)>>("logical_divide(24:1, 4:2)");
    is::<ZippedDivide<layout!((10, 32):(32, 1)), shape!(4, 8)>>(
        "zipped_divide((10,32):(32,1), (4,8))",
    );
    is::<TiledDivide<Matrix, shape!(3, 4)>>("tiled_divide((6,8):(8,1), (3,4))");
    is::<FlatDivide<Matrix, shape!(3, 4)>>("flat_divide((6,8):(8,1), (3,4))");
    is::<LogicalProduct<layout!((2, 2):(4, 1)), Const<6>>>("logical_product((2,2):(4,1), 6:1)");
    is::<BlockedProduct<layout!((2, 2)), layout!((3, 4))>>("blocked_product((2,2), (3,4))");
    is::<RakedProduct<layout!((2, 2)), layout!((3, 4))>>("raked_product((2,2), (3,4))");
    is::<RightInverse<layout!((4, 8):(8, 1))>>("right_inverse((4,8):(8,1))");
    is::<LeftInverse<layout!((4, 8):(10, 1))>>("left_inverse((4,8):(10,1))");
    is::<Recast<Staged, u16, u8>>("Sw<3,4,3> o (8,128):(128,1)");
    is::<Composition<Staged, shape!(8, 16)>>("Sw<3,3,3> o (8,16):(64,1)");
    is::<Select<ZippedDivide<Matrix, shape!(3, 4)>, modes!([1, 1], _, 0)>>(
        "(2,1,(3,4)):(4,0,(8,1))",
    );
}

#[test]
fn products_are_the_algebra_s_and_keep_a_swizzle() {
    type Block = layout!((2, 2));
    is::<ZippedProduct<Block, layout!((3, 4))>>("((2,2),(3,4)):((1,2),(4,12))");
    is::<TiledProduct<Block, layout!((3, 4))>>("((2,2),3,4):((1,2),4,12)");
    is::<TiledProduct<Block, Const<3>>>("((2,2),3):((1,2),4)");
    is::<ZippedProduct<Matrix, shape!(2, 3)>>("zipped_product((6,8):(8,1), (2,3))");
    is::<TiledProduct<Matrix, shape!(2, 3)>>("tiled_product((6,8):(8,1), (2,3))");
    is::<FlatProduct<Matrix, shape!(2, 3)>>("flat_product((6,8):(8,1), (2,3))");
    is::<LogicalProduct<Staged, Const<2>>>("Sw<3,3,3> o ((8,64),2):((64,1),512)");
    is::<BlockedProduct<Staged, layout!((2, 1))>>("Sw<3,3,3> o (16,64):(64,1)");
    is::<RakedProduct<Staged, layout!((2, 1))>>("Sw<3,3,3> o ((2,8),64):((512,64),1)");
    is::<TileToShape<Staged, shape!(16, 64, 2)>>("Sw<3,3,3> o (16,64,2):(64,1,1024)");
    is::<TileToShape<Block, shape!(4, 6), shape!(1, 0)>>("((2,2),(2,3)):((1,12),(2,4))");
}

#[test]
fn a_static_tiler_skips_a_mode() {
    is::<LogicalDivide<Matrix, (Skip, Const<4>)>>("(6,(4,2)):(8,(1,4))");
    is::<LogicalProduct<Matrix, (Const<2>, Skip)>>("((6,2),8):((8,1),1)");
}

#[test]
fn results_stay_usable_in_generic_code() {
    fn corners<L: StaticLayout, Rows: StaticTiler, Columns: StaticTiler>() -> Vec<i64> {
        type Corners<L, T> = Reshaped<Select<ZippedDivide<L, T>, modes!(1)>, shape!(4)>;
        offsets(Static::<Corners<L, (Rows, Columns)>>::new())
            .to_registers()
            .as_slice()
            .to_vec()
    }
    assert_eq!(corners::<Matrix, Const<3>, Const<4>>(), [0, 24, 4, 28]);
}

#[test]
fn the_three_questions() {
    type Plain = layout!((8, 64):(64, 1));
    type Down = Interleaved<shape!(8, 64), layout!((8, 1))>;
    const WIDEST: usize = widest_vector::<u16, layout!((8, 64):(68, 1)), Plain>();
    assert_eq!(WIDEST, 4);
    assert_eq!(bank_conflicts::<u16, Plain, Down>().ways(), 8);
    assert_eq!(
        find_swizzle::<u16, Plain, (Down,)>().to_string(),
        "Sw<3,3,3>"
    );
    assert_eq!(
        bank_conflicts::<u16, Swizzled<Plain, ConflictFree<u16, (Down,)>>, Down>().ways(),
        1
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn typed_layouts_agree_with_values([a, b, c] in [1..5usize, 1..5usize, 1..5usize], [x, y, z] in [0..20usize, 0..20usize, 0..20usize]) {
        let layout = Layout::new(((a, Const::<3>), (b, c)), ((x, y), (Const::<7>, z)));
        let value = layout.to_dyn()?;
        prop_assert_eq!(value.to_string(), layout.to_string());
        prop_assert_eq!((value.size(), value.cosize()), (layout.size(), layout.cosize()));
        prop_assert!((0..value.size()).all(|index| value.offset(index) == layout.offset(index)));
        prop_assert_eq!(Layout::from_dyn(&value), Ok(layout));
        let packed = Layout::packed((a, b, c));
        prop_assert_eq!(verified(Packed::<(usize, usize, usize)>::from_dyn(&packed.to_dyn()?)?), verified(packed));
    }

    #[test]
    fn static_and_run_time_layouts_give_the_same_views(row in 0..3usize, column in 0..3usize, from in 0..4usize) {
        type Fixed = layout!(((2, 5), (3, 4)):((1, 24), (8, 2)));
        let dynamic = Layout::new(((2, 5), (3, 4)), ((1, 24), (8, 2)));
        macro_rules! view {
            ($descriptor:expr) => { values(&offsets($descriptor).tile::<shape!(4, 5)>((row, column)).slice((from.., ..))) };
        }
        prop_assert_eq!(view!(Fixed::default()), view!(dynamic));
        prop_assert_eq!(view!(Static::<Fixed>::new()), view!(dynamic));
    }
}

#[test]
fn a_recast_between_types_is_checked() {
    let matrix = Layout::new((3, 8), (8, 1));
    let typed = offsets(matrix)
        .try_retype::<(usize, Const<8>), (Multiple<4>, Const<1>)>()
        .unwrap();
    assert_eq!(values(&typed), values(&offsets(matrix)));
    let refused = matrix.try_retype::<(usize, usize), (Multiple<3>, usize)>();
    assert_eq!(
        refused,
        Err(LayoutError::NotAMultiple {
            value: 8,
            factor: 3
        })
    );
    let nested = "((3,8)):((8,1))".parse().unwrap();
    assert_eq!(
        tilewright_layout::Strided::from_dyn(&nested),
        Err(LayoutError::NestingMismatch)
    );
    let flat = offsets(<layout!((2, 3):(2, 4))>::default()).retype::<layout!(6:2)>();
    assert_eq!(values(&flat), [0, 2, 4, 6, 8, 10]);
}
