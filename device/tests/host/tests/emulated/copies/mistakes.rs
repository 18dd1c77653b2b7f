//! Copies that do not compile, and what their errors say.

use std::env;
use std::io::Write;
use std::process::{Command, Stdio};

const PRELUDE: &str = "#![allow(unused)]
use tilewright_device::{prelude::*, *};
type Tile = shape!(64, 64);
type Staged = Panels<f16, Tile, ByRows>;
type Lds<L = Staged> = LdsTile<f16, L>;
type Sums = Fragment<f32, WarpgroupTile<Const<64>>>;
type Gaps = layout!((64, 64):(72, 1));
type Thin = layout!((64, 4):(4, 1));
";

/// Compiles a function of each (parameters, body), all at once, and looks for each one's message.
fn expect_errors(cases: &[(&str, &str, &str)]) {
    let folder = env::current_exe().unwrap().with_file_name("");
    let files = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    let library = files
        .filter(|path| path.extension().is_some_and(|end| end == "rlib"))
        .filter(|path| path.to_string_lossy().contains("libtilewright_device-"))
        .max_by_key(|path| path.metadata().unwrap().modified().unwrap());
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["-", "--edition=2024", "--crate-type=lib", "--emit=obj"])
        .arg(concat!("--out-dir=", env!("CARGO_TARGET_TMPDIR")))
        .arg(format!("-L{}", folder.display()))
        .arg(format!(
            "--extern=tilewright_device={}",
            library.unwrap().display()
        ))
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut program = PRELUDE.to_owned();
    for (number, (parameters, body, _)) in cases.iter().enumerate() {
        program += &format!("pub fn case_{number}({parameters}) {{ {body}; }}\n");
    }
    rustc
        .stdin
        .take()
        .unwrap()
        .write_all(program.as_bytes())
        .unwrap();
    let output = String::from_utf8(rustc.wait_with_output().unwrap().stderr).unwrap();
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
