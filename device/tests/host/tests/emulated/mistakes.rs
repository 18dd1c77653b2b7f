//! Device code that does not compile, and what its errors say.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const PRELUDE: &str = "#![allow(warnings)]
use tilewright_device::{prelude::*, *};
type Tile = shape!(64, 64);
type Staged = Panels<f16, Tile, ByRows>;
type Lds<L = Staged> = LdsTile<f16, L>;
type Sums = Fragment<f32, WarpgroupTile<Const<64>>>;
type Gaps = layout!((64, 64):(72, 1));
type Thin = layout!((64, 4):(4, 1));
";

/// The flags that name the newest build of the random kernels, and the libraries that it was built on.
fn libraries(folder: &Path) -> [String; 3] {
    let builds = |name: &str| {
        let (files, prefix) = (folder.read_dir().unwrap(), format!("lib{name}-"));
        let mut builds = Vec::from_iter(files.filter_map(|file| {
            let file = file.unwrap();
            let name = file.file_name().into_string().ok()?;
            let hash = name
                .strip_prefix(&prefix)?
                .strip_suffix(".rlib")?
                .to_owned();
            Some((
                file.metadata().unwrap().modified().unwrap(),
                hash,
                file.path(),
            ))
        }));
        builds.sort();
        builds
    };
    let kernels = "tilewright_device_random_kernels";
    let (.., newest) = builds(kernels).pop().unwrap();
    // Cargo keeps builds with other features too. A library's metadata has its dependencies' hashes.
    let metadata = String::from_utf8_lossy(&fs::read(&newest).unwrap()).into_owned();
    [kernels, "tilewright_device", "tilewright_layout"].map(|name| {
        let mut builds = builds(name).into_iter();
        let used = builds.rfind(|(_, hash, path)| *path == newest || metadata.contains(hash));
        format!("--extern={name}={}", used.unwrap().2.display())
    })
}

/// What rustc says of a library with these items, built for the host.
pub(crate) fn errors_of(items: &str) -> String {
    let folder = env::current_exe().unwrap().with_file_name("");
    let scratch = tempfile::tempdir().unwrap();
    let source = scratch.path().join("mistake.rs");
    fs::write(&source, PRELUDE.to_owned() + items).unwrap();
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .arg(source)
        .args(["--edition=2024", "--crate-type=lib", "--emit=obj"])
        .arg(format!("--out-dir={}", scratch.path().display()))
        .arg(format!("-L{}", folder.display()))
        .args(libraries(&folder))
        .output();
    String::from_utf8(output.unwrap().stderr).unwrap()
}

/// Compiles a function of each (parameters, body), all at once, and looks for each one's message.
fn expect_errors(cases: &[(&str, &str, &str)]) {
    let mut program = String::new();
    for (number, (parameters, body, _)) in cases.iter().enumerate() {
        program += &format!("pub fn case_{number}({parameters}) {{ {body}; }}\n");
    }
    let output = errors_of(&program);
    for (_, body, message) in cases {
        // An error also quotes the library's source, which has the text of other messages.
        let mut headlines = output.lines().filter(|line| line.starts_with("error"));
        assert!(
            headlines.any(|line| line.contains(message)),
            "{body}:\n{output}"
        );
    }
}

#[test]
fn pairs_that_no_instruction_joins() {
    expect_errors(&[
        (
            "a: TmaMatrix<f16, Staged>, mut b: Sums",
            "copy(&a, &mut b)",
            "cannot `copy` from",
        ),
        (
            "a: TmaMatrix<f16, Staged>, b: &mut Lds, copies: &mut BlockCopies<Const<128>>",
            "copies.copy(&a.tile::<Tile>((0, 0)), b)",
            "cannot copy from `Tensor<Tma<f16",
        ),
        (
            "a: Matrix<f32>, b: &mut Lds, delivery: &mut Delivery<Const<128>>",
            "delivery.copy(&a.tile::<Tile>((0, 0)), b)",
            "cannot copy from `Tensor<GlobalRef<f32>",
        ),
        (
            "a: TmaMatrixMut<f32, Staged>",
            "a.reducing::<ByMax>()",
            "TMA cannot reduce `f32`",
        ),
    ]);
}

#[test]
fn tiles_that_tma_cannot_take() {
    expect_errors(&[
        (
            "a: TmaMatrix<f16, Staged>",
            "a.transposed().tile::<Tile>((0, 0)).prefetch()",
            "mode 0 of a TMA tile lies along its mode 0, but in this view it does not",
        ),
        (
            "a: TmaMatrix<f16, layout!(64)>",
            "a.tile::<Const<64>>(0).prefetch()",
            "not views that merge, embed or permute positions",
        ),
        (
            "a: TmaMatrix<f16, Gaps>",
            "a.tile::<Tile>((0, 0)).prefetch()",
            "cannot address the shared layout (64,64):(72,1)",
        ),
        (
            "a: TmaMatrix<f16, Thin>",
            "a.tile::<shape!(64, 4)>((0, 0)).prefetch()",
            "this has lines of 4 elements of 2 bytes",
        ),
        (
            "a: TmaMatrix<f16, Staged>, b: Lds",
            "TmaStores::of_block().copy(&b, &mut a.tile::<Tile>((0, 0)))",
            "a TMA store needs a mutable view",
        ),
    ]);
}

#[test]
fn halves_that_do_not_make_the_whole() {
    expect_errors(&[
        (
            "a: Sums",
            "a.halves::<Const<16>>()",
            "must have half its columns",
        ),
        (
            "a: TmaMatrix<f16, Staged>, b: &mut Lds, delivery: &mut Delivery",
            "let half = || a.view().tile::<Tile>((0, 0)); delivery.copy(&(half(), half()), b)",
            "must have half the rows",
        ),
        (
            "a: TmaMatrix<f16, Panels<f16, shape!(32, 128), ByRows>>,
            b: &mut Lds<Panels<f16, shape!(64, 128), ByRows>>, delivery: &mut Delivery",
            "let half = || a.view().tile::<shape!(32, 128)>((0, 0)); delivery.copy(&(half(), half()), b)",
            "must have 32, 64 or 128 bytes",
        ),
    ]);
}

#[test]
fn blocks_that_do_not_cover_their_tile() {
    expect_errors(&[
        (
            "sums: Sums",
            "sums.for_each_columns::<Const<48>>(|_, _| {})",
            "a `Width` of 48 columns must divide the tile's 64",
        ),
        (
            "",
            "unroll::<Ratio<Const<64>, Const<24>>>(|_| {})",
            "not a multiple of the step that covers it: 64 in steps of 24",
        ),
    ]);
}

#[test]
fn adding_a_row_is_told_the_method() {
    let errors = errors_of(
        "pub fn k(sums: Sums, bias: Fragment<f32, RowByLanes>) { sums + bias; }
        pub fn l(sums: Sums, bias: Fragment<f32, RowByLanes>) { sums.zip_map(&bias, f32::max); }",
    );
    assert_eq!(errors.matches("use `zip_map_row`").count(), 2, "{errors}");
}

#[test]
fn a_generic_extent_is_told_its_clause() {
    let function = |clause| {
        errors_of(&format!(
            "pub fn k<const W: usize>(a: Matrix<f32>) {clause} {{
                let tile = a.tile::<shape!(4, W)>((0, 0));
                Fragment::<f32, Interleaved<shape!(4, W), layout!((1, 32))>>::load(&tile);
            }}"
        ))
    };
    let (errors, clause) = (function(""), "where Const<W>: DivisibleBy<Const<32>>");
    let errors = errors.replace("tilewright_device::prelude::", "");
    for part in ["extent `Const<W>` is generic", clause] {
        assert!(errors.contains(part), "{errors}");
    }
    for noise in ["not divisible", "others"] {
        assert!(!errors.contains(noise), "{errors}");
    }
    assert_eq!(
        function(&clause.replace("Div", "tilewright_layout::Div")),
        ""
    );
}

#[test]
fn pipelines_for_different_clusters() {
    expect_errors(&[(
        "",
        "type Ring<const N: usize> = Pipeline<Lds, Const<2>, Const<N>, Between<Const<1>, Const<1>>>;
        const _: usize = <(Ring<2>, Ring<4>)>::BYTES",
        "for clusters of different sizes",
    )]);
}
