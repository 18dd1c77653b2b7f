//! `tilewright new`: a project with a kernel of its own.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// Files, each with its text from a folder here. Some have a suffix there, or tools would act on them.
macro_rules! template {
    ($folder:literal: $($file:literal $($suffix:literal)?),*) => {
        &[$(($file, include_str!(concat!($folder, $file $(, $suffix)?))),)*]
    };
}

const COMMON: &[(&str, &str)] = template!("template/":
    "Cargo.toml" ".in",
    "build.rs",
    "kernels/Cargo.toml" ".in",
    "kernels/src/lib.rs"
);

/// What differs between the kinds of project.
struct Kind {
    files: &'static [(&'static str, &'static str)],
    /// The manifest's `[lib]`.
    library: &'static str,
    features: &'static str,
    first_step: &'static str,
}

const RUST: Kind = Kind {
    files: template!("template/": "src/main.rs"),
    library: "",
    features: r#""report""#,
    first_step: "`cargo test`",
};
const PYTHON: Kind = Kind {
    files: template!("template/python/":
        "pyproject.toml" ".in",
        "src/lib.rs",
        "src/main.rs",
        "python/module/__init__.py",
        "python/module/py.typed",
        "tests/test_transpose.py" ".in"
    ),
    library: "\n[lib]\nname = \"exported\"\ncrate-type = [\"cdylib\", \"lib\"]\n",
    features: r#""ffi", "report""#,
    first_step: "`pip install .` and `pytest`",
};
const VERBATIM: &[(&str, &str)] = &[
    (".gitignore", "target/\n__pycache__/\n_native/\n"),
    (
        "rust-toolchain.toml",
        include_str!("../../../rust-toolchain.toml"),
    ),
];

/// Each package, and where cargo had it when it built this program. build.rs passes the folders on.
const SOURCES: [(&str, &str); 10] = [
    ("tilewright", env!("CARGO_MANIFEST_DIR")),
    ("tilewright-builder", env!("SOURCE_OF_TILEWRIGHT_BUILDER")),
    ("tilewright-device", env!("SOURCE_OF_TILEWRIGHT_DEVICE")),
    ("tilewright-emulator", env!("SOURCE_OF_TILEWRIGHT_EMULATOR")),
    ("tilewright-host", env!("SOURCE_OF_TILEWRIGHT_HOST")),
    ("tilewright-isa", env!("SOURCE_OF_TILEWRIGHT_ISA")),
    ("tilewright-kernels", env!("SOURCE_OF_TILEWRIGHT_KERNELS")),
    ("tilewright-layout", env!("SOURCE_OF_TILEWRIGHT_LAYOUT")),
    ("tilewright-macros", env!("SOURCE_OF_TILEWRIGHT_MACROS")),
    ("tilewright-sass", env!("SOURCE_OF_TILEWRIGHT_SASS")),
];

/// Folders of cargo's beside a program, and names that Rust keeps for itself.
const RESERVED: [&str; 11] = [
    "build",
    "deps",
    "examples",
    "incremental",
    "alloc",
    "core",
    "crate",
    "self",
    "std",
    "super",
    "test",
];
/// Python's keywords, and names that the project imports or that PyTorch has operations under.
const RESERVED_IN_PYTHON: &str = "False None True and as assert async await break class continue def del elif else \
    except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield \
    aten cffi exported numpy os pathlib prim prims pytest sys torch tvm_ffi typing";
const LONGEST_NAME: usize = 64;

/// Writes a project with a kernel, a build script and tests, which needs no GPU
///
/// It depends on the source that this program was built from.
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The folder to make. Its last part names the package
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// Makes it a Python package, whose kernel is a PyTorch operation
    #[arg(long)]
    python: bool,
}

pub(crate) fn run(Arguments { folder, python }: &Arguments, out: &mut dyn Write) -> Result<()> {
    ensure!(
        folder.symlink_metadata().is_err(),
        "{} already exists: choose a new name",
        folder.display()
    );
    let name = package_name(folder)?;
    let (kind, module) = match python {
        true => (PYTHON, module_name(name)?),
        false => (RUST, String::new()),
    };
    let patches = patches(&SOURCES)?;
    // The folders go in last, so that nothing in them is taken for a placeholder.
    let fill = |text: &str| {
        text.replace("@NAME@", name)
            .replace("@MODULE@", &module)
            .replace("@LIBRARY@", kind.library)
            .replace("@FEATURES@", kind.features)
            .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
            .replace("@PATCHES@", &patches)
    };

    let parent = folder.parent().map_or(Ok(()), fs::create_dir_all);
    parent
        .and_then(|()| fs::create_dir(folder))
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;
    for (file, text) in [COMMON, kind.files, VERBATIM].concat() {
        let path = folder.join(file.replace("/module/", &format!("/{module}/")));
        let written = fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, fill(text)));
        if written.is_err() {
            // All that is in it was made just now.
            let _ = fs::remove_dir_all(folder);
        }
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(writeln!(
        out,
        "wrote {}: run {} there, then edit kernels/src/lib.rs",
        folder.display(),
        kind.first_step
    )?)
}

fn package_name(folder: &Path) -> Result<&str> {
    let last = folder.file_name().unwrap_or(folder.as_os_str());
    let name = last.to_str().unwrap_or_default();
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    let problem = if !name.starts_with(|first: char| first.is_ascii_alphabetic())
        || !name.chars().all(is_allowed)
    {
        "it must start with a letter, and have only ASCII letters, digits, `-` and `_`"
    } else if name.len() > LONGEST_NAME {
        &format!("it is longer than {LONGEST_NAME} characters")
    } else if RESERVED.contains(&name) {
        "cargo or Rust reserves it"
    } else if SOURCES
        .iter()
        .any(|(package, _)| *package == name.replace('_', "-"))
    {
        "one of tilewright's own packages has that name"
    } else {
        return Ok(name);
    };
    bail!("`{}` cannot name a package: {problem}", last.display())
}

fn module_name(package: &str) -> Result<String> {
    let name = package.replace('-', "_");
    ensure!(
        !name.ends_with('_'),
        "`{package}` cannot name a Python package: it must end with a letter or a digit"
    );
    ensure!(
        !RESERVED_IN_PYTHON.split(' ').any(|word| word == name),
        "`{package}` cannot name a Python package: Python or the project uses that name"
    );
    Ok(name)
}

/// The lines of a `[patch]` table.
fn patches(sources: &[(&str, &str)]) -> Result<String> {
    let line = |&(package, folder): &(&str, &str)| {
        ensure!(
            Path::new(folder).join("Cargo.toml").is_file(),
            "the source of {package} is no longer in {folder}, where this program was built from: \
             put it back, or install tilewright again"
        );
        Ok(format!(
            "{package} = {{ path = {} }}",
            toml::Value::from(folder)
        ))
    };
    Ok(sources
        .iter()
        .map(line)
        .collect::<Result<Vec<_>>>()?
        .join("\n"))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_sources_folder_stays_text_and_must_exist() -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let path = scratch.path().join("it's \"a\" \\n @NAME@ }\n[é]");
        let folder = path.to_str().unwrap();
        let error = patches(&[("a", folder)]).unwrap_err();
        assert!(error.to_string().contains(folder), "{error}");

        fs::create_dir(&path)?;
        fs::write(path.join("Cargo.toml"), "")?;
        let table: toml::Table = patches(&[("a", folder)])?.parse()?;
        assert_eq!(table, toml::toml!(a = { path = folder }));
        Ok(())
    }
}
