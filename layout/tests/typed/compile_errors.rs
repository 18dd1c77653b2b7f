//! Mistakes that do not compile, and the first line of each one's error.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

const PRELUDE: &str = "#![allow(unused)]
use tilewright_layout::{*, computed::*, launch::DeviceSliceMut, transform::*};
fn tile<S: StaticShape>() -> VgprTensor<f32, S> { VgprTensor::zeros() }
fn matrix() -> Tensor<&'static [f32], RowMajor> { unimplemented!() }
#[derive(Clone, Copy)] struct Shared;
unsafe impl storage::Storage for Shared {
    type Element = f32; type Space = space::Lds; const ALIGN: usize = 4; const IS_MUTABLE: bool = true;
}
fn global() -> Tensor<DeviceSliceMut<'static, f32>, RowMajor> { unimplemented!() }
fn shared() -> Tensor<Shared, RowMajor> { unimplemented!() }";

/// `cargo check` finds these.
const CHECKED: &[(&str, &str)] = &[
    (
        "matrix().get((1, 2, 3));",
        "`({integer}, {integer}, {integer})` is not a coordinate of shape `(usize, usize)`",
    ),
    (
        "matrix().get(((1, 2), 3));",
        "`(({integer}, {integer}), usize)` is not a coordinate of shape `(usize, usize)`",
    ),
    (
        "Layout::new((Const::<2>, Const::<3>), Const::<1>);",
        "strides `Const<1>` do not match shape `(Const<2>, Const<3>)`",
    ),
    ("Layout::packed((2.0, 3));", "`{float}` is not a shape"),
    (
        "matrix().slice((.., .., ..));",
        "`(RangeFull, RangeFull, RangeFull)` does not apply to shape `(usize, usize)`",
    ),
    ("matrix().slice((0.5, ..));", "`{float}` is not a slice"),
    (
        "matrix().regroup::<modes!(0, 2)>();",
        "shape `(usize, usize)` has no mode 2",
    ),
    (
        "tile::<shape!(128, 8)>().partition_interleaved::<layout!((48, 2))>(0);",
        "tile extent `Const<128>` is not divisible by thread extent `Const<48>`",
    ),
    (
        "tile::<shape!(8, 1536)>().partition_blocked::<layout!((2, 1024))>(0);",
        "tile extent `Const<1536>` is not divisible by thread extent `Const<1024>`",
    ),
    (
        "tile::<shape!(6)>().vectors::<0, 4>();",
        "extent `Const<6>` cannot be cut into vectors of 4",
    ),
    (
        "tile::<(Const<4>, usize)>();",
        "`usize` has a run-time extent, but a static shape is needed here",
    ),
    (
        "fn of(_: VgprTensor<f32, Multiple<4>>) {}",
        "`Multiple<4>` has a run-time extent, but a static shape is needed here",
    ),
    (
        "fn put(mut sgpr: SgprTensor<f32, shape!(2)>, per_thread: f32) { sgpr.set(0, per_thread) }",
        "a per-thread `f32` cannot be put into Sgpr",
    ),
    (
        "fn put(mut sgpr: SgprTensor<f32, shape!(2)>) { copy(&tile::<shape!(2)>(), &mut sgpr) }",
        "a per-thread `f32` cannot be put into Sgpr",
    ),
    (
        "SgprTensor::<f32, shape!(2)>::splat(1.0_f32);",
        "a per-thread `f32` cannot be put into Sgpr",
    ),
    (
        "global().get(0);",
        "the host cannot read or write Global memory",
    ),
    (
        "global().view().get(0);",
        "the host cannot read or write Global memory",
    ),
    (
        "global().iter();",
        "the host cannot read or write Global memory",
    ),
    (
        "global().view_mut().set(0, 1.0);",
        "the host cannot read or write Global memory",
    ),
    (
        "global()[0];",
        "`DeviceSliceMut<'static, f32>` cannot be indexed",
    ),
    (
        "Tensor::new(&vec![0; 4], Layout::packed(4));",
        "a tensor cannot be laid over `&Vec<{integer}>`: it needs a slice",
    ),
    (
        "#[derive(Clone, Copy)] struct Mine; impl Coordinate<usize> for Mine {
            fn locate(self, _: usize) -> Result<Position, LayoutError> { Ok(Position::new(-1)) }
        }",
        "the trait bound `Mine: shape::sealed::Sealed` is not satisfied",
    ),
    (
        "Layout::packed((1, 1, 1, 1, 1, 1, 1, 1, 1));",
        "`({integer}, {integer}, {integer}, {integer}, {integer}, {integer}, {integer}, {integer}, {integer})` is not a shape",
    ),
    (
        "tile::<shape!(1000, 2)>().partition_blocked::<layout!((8, 1))>(0);",
        "extent `Const<1000>` is generic, or is not one of those that can be divided at compile time",
    ),
    (
        "matrix().to_registers();",
        "`usize` has a run-time extent, but a static shape is needed here",
    ),
    (
        "matrix().partition_blocked::<layout!((2, 2))>(0);",
        "`usize` has a run-time extent, but a static shape is needed here",
    ),
    (
        "shared().get(0);",
        "`Shared` cannot be read here: Global and Lds memory can be read by kernels only",
    ),
    (
        "matrix().set(0, 1.0);",
        "`&'static [f32]` is read-only here",
    ),
    (
        "let mut t = tile::<shape!(4)>(); let mut a = t.view_mut(); t.view_mut().clear(); a.clear();",
        "cannot borrow `t` as mutable more than once at a time",
    ),
    (
        "layouts! { type Bad = Composition<layout!((4, 6, 8):(2, 3, 5)), layout!(6:3)>; }",
        "composition is refused: 6:3 does not split evenly over a mode of extent 4",
    ),
    (
        "layouts! { type Bad = LeftInverse<layout!((5, 3):(1, 0))>; }",
        "left_inverse is refused: the mode 3:0",
    ),
    (
        "layouts! { type Bad = Reshaped<layout!(6), shape!(2, 2)>; }",
        "layout 6:1 cannot take shape (2,2), whose size differs",
    ),
];

/// These need a build, as the values are computed in generic code.
const BUILT: &[(&str, &str)] = &[
    (
        "Static::<TileToShape<layout!((2, 4)), shape!(4, 6)>>::new().offset(0);",
        "tile_to_shape is refused: mode 1 of the shape has size 6",
    ),
    (
        "Static::<ZippedDivide<layout!((8, 6)), (Const<4>, Skip)>>::new().offset(0);",
        "zipped_divide is refused: a mode that the tiler skips",
    ),
    (
        "Static::<Composition<layout!((8, 6)), (Const<4>, Skip)>>::new().offset(0);",
        "a static composition has its tiler's shape",
    ),
    (
        "matrix().tile::<shape!(0, 2)>((0, 0));",
        "a tile cannot have an extent of 0",
    ),
    (
        "tile::<shape!(4, 3)>().get((Const::<1>, Const::<3>));",
        "index 3 is out of range for a mode of extent 3",
    ),
    (
        "tile::<shape!(4, 3)>().slice((Const::<4>, ..));",
        "index 4 is out of range for a mode of extent 4",
    ),
    (
        "tile::<shape!(4)>().slice(range!(2..5));",
        "range 2..5 is out of range for a mode of extent 4",
    ),
    (
        "tile::<shape!(6)>().transform(Unmerge::new(<shape!(2, 4)>::VALUE));",
        "an extent of 8 is needed, but the mode has 6",
    ),
    (
        "tile::<shape!(2, 3)>().regroup::<modes!(1)>();",
        "the modes leave out leaf 0 of the shape",
    ),
    (
        "tile::<shape!(2, 3)>().regroup::<modes!(0, 1, 1)>();",
        "the modes name leaf 1 of the shape twice",
    ),
    (
        "tile::<shape!(4, 4)>().vectors::<1, 2>();",
        "cannot take vectors of 2 along mode 1",
    ),
    (
        "tile::<shape!(4, 4)>().partition_blocked::<layout!((2, 2):(1, 4))>(0);",
        "thread layout (2,2):(1,4) must be",
    ),
    (
        "tile::<shape!(12)>().partition_vectors::<layout!(2), shape!(4)>(0);",
        "a thread's extent of 6 is not divisible by vector extent 4",
    ),
    (
        "tile::<shape!(2, 3)>().retype::<layout!((2, 3):(3, 1))>();",
        "cannot retype layout (2,3):(1,2) as (2,3):(3,1)",
    ),
    (
        "tile::<<RightInverse<layout!(4)> as StaticLayout>::Shape>();",
        "registers cannot be sized by a computed extent",
    ),
    (
        "Layout::new((((((((((1,),),),),),),),),), (((((((((1,),),),),),),),),));",
        "a shape may nest at most 8 deep",
    ),
    (
        "let m = (1, 1, 1, 1, 1, 1, 1, 1); Layout::new((m, m, m, m, 1), (m, m, m, m, 1));",
        "a shape may have at most 32 leaves",
    ),
];

/// The newest build of the library beside this test, which cargo has just brought up to date.
fn library() -> PathBuf {
    let test = env::current_exe().unwrap();
    let files = test
        .parent()
        .unwrap()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let is_library = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libtilewright_layout-") && name.ends_with(".rlib")
    };
    files
        .filter(is_library)
        .max_by_key(|path| path.metadata().unwrap().modified().unwrap())
        .unwrap()
}

/// Compiles a program as far as `emit`. Running rustc itself spares building the dependencies again.
fn first_error(code: &str, emit: &str) -> Option<String> {
    let (folder, library) = (tempfile::tempdir().unwrap(), library());
    let source = folder.path().join("mistake.rs");
    fs::write(&source, format!("{PRELUDE}\nfn main() {{ {code} }}")).unwrap();
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc
        .arg(source)
        .args(["--edition=2024", "--error-format=json", "--emit", emit]);
    rustc
        .arg("--out-dir")
        .arg(folder.path())
        .arg("-L")
        .arg(library.parent().unwrap());
    let output = rustc
        .arg(format!("--extern=tilewright_layout={}", library.display()))
        .output()
        .unwrap();
    let reports = String::from_utf8(output.stderr).unwrap();
    let mut reports = reports
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).expect(line));
    let error = reports.find(|report| report["level"] == "error")?;
    let message = error["message"].as_str().unwrap();
    Some(
        message
            .replace("tilewright_layout::", "")
            .replace("evaluation panicked: ", ""),
    )
}

fn expect_errors(cases: &[(&str, &str)], emit: &str) {
    let mut wrong = String::new();
    for (code, expected) in cases {
        let found = first_error(code, emit);
        if !found
            .as_ref()
            .is_some_and(|found| found.starts_with(expected))
        {
            wrong += &format!("{code}\n  expected: {expected}\n  found: {found:?}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_check_names_the_cause() {
    expect_errors(CHECKED, "metadata");
}

#[test]
fn a_build_names_the_cause() {
    expect_errors(BUILT, "obj");
}

#[test]
fn a_program_with_no_mistake_builds() {
    assert_eq!(
        first_error(
            "tile::<shape!(4, 3)>().get((Const::<3>, Const::<2>));",
            "obj"
        ),
        None
    );
}
