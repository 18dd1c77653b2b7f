"""`tilewright new --python`, and what an author's own exports can take and raise."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
PROGRAM = TARGET / "debug" / "tilewright"

MORE_EXPORTS = """
tilewright::export!(echo(x, count, factor, is_on, word, sizes), panics(x));

fn echo(_: &Stream, x: Input<f32>, count: u32, factor: f32, is_on: bool, word: Option<&str>, sizes: Vec<usize>) -> Result<f64> {
    let numbers = x.strides()[0] + count as usize + usize::from(is_on) + word.map_or(0, str::len);
    Ok(f64::from(factor) * (numbers + sizes.iter().sum::<usize>()) as f64)
}

fn panics(_: &Stream, x: Input<f32>) -> Result<usize> {
    Ok(x.shape()[7])
}
"""
MORE_TESTS = """
import pytest, torch
from my_op import _library as library, transpose

x = torch.ones(64).as_strided((1, 64), (1, 1))

def test_a_race_has_the_lines_of_the_source():
    with pytest.raises(RuntimeError, match="race") as raised:
        transpose(torch.ones(32, 32))
    assert all(f"kernels/src/lib.rs:{line}:" in str(raised.value) for line in LINES)

def test_a_panic_is_an_exception():
    with pytest.raises(RuntimeError, match="panics: panicked: index out of bounds"):
        library.panics(x)

def test_other_arguments():
    assert library.echo(x, 2, 0.5, True, "longer than seven", [10, 20]) == 57
    assert library.echo(x, 0, 2, False, None, ()) == 128
    with pytest.raises(ValueError, match="`count` must be from 0 to 4294967295, not -1"):
        library.echo(x, -1, 1, True, None, ())
    with pytest.raises(TypeError, match="`sizes` must be an integer, not a float"):
        library.echo(x, 1, 1, True, None, [1.5])

def test_wrong_shapes_and_strides_are_named():
    with pytest.raises(ValueError, match="`source` does not have rank 2"):
        transpose(torch.ones(2))
    with pytest.raises(ValueError, match="`source` does not have the layout"):
        library.transpose(torch.ones(3, 2).T, torch.ones(3, 2))
    with pytest.raises(ValueError, match=r"`target` must have the shape .3, 2."):
        library.transpose(torch.ones(2, 3), torch.ones(2, 3))
"""


def new(name):
    """At a fixed place, with our versions and our target folder, most of a project is compiled already."""
    if not PROGRAM.exists():
        pytest.skip(f"there is no {PROGRAM}: run `cargo build`")
    project = TARGET / "tmp" / name
    shutil.rmtree(project, ignore_errors=True)
    subprocess.run([PROGRAM, "new", project, "--python"], check=True)
    shutil.copy(ROOT / "Cargo.lock", project)
    return project


def install_and_run(project, *arguments):
    site = project / "site"
    quickly = "--profile=dev --config=profile.dev.package.tilewright-emulator.opt-level=0"
    environment = os.environ | {"CARGO_TARGET_DIR": TARGET, "MATURIN_PEP517_ARGS": quickly, "PYTHONPATH": site}
    environment.pop("TILEWRIGHT_DEVICE", None)
    install = ["-m", "pip", "install", "--no-build-isolation", "--no-deps", "--upgrade", "--target", site, "."]
    for command in install, arguments:
        done = subprocess.run([sys.executable, *command], cwd=project, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def test_the_project_installs_and_passes_and_its_mistakes_are_exceptions():
    project = new("my-op")
    assert "6 passed" in install_and_run(project, "-m", "pytest")

    kernel = project / "kernels/src/lib.rs"
    lines = [number for number, line in enumerate(kernel.read_text().splitlines(), 1) if "::copy(" in line]
    replace(kernel, "sync_threads();", "")
    replace(project / "src/lib.rs", "tilewright::export!", MORE_EXPORTS + "tilewright::export!")
    (project / "test_more.py").write_text(MORE_TESTS.replace("LINES", str(lines)))
    assert len(lines) == 2 and "4 passed" in install_and_run(project, "-m", "pytest", "test_more.py")


def test_the_tutorials_last_step():
    project, tutorial = new("mlp"), (ROOT / "docs/tutorial.md").read_text()
    (dependency,) = re.findall(r"^tilewright-kernels = .*\n", tutorial, re.MULTILINE)
    package, usage = re.findall(r"^```python\n(.*?)^```", tutorial, re.DOTALL | re.MULTILINE)
    for manifest in "Cargo.toml", "kernels/Cargo.toml":
        replace(project / manifest, "[dependencies]\n", "[dependencies]\n" + dependency)
    shutil.copy(ROOT / "examples/kernels/src/swiglu.rs", project / "kernels/src")
    replace(project / "kernels/src/lib.rs", "use tilewright_device", "pub mod swiglu;\n\nuse tilewright_device")
    (project / "src/main.rs").unlink()
    shutil.copy(Path(__file__).with_name("tutorial") / "lib.rs", project / "src")
    (project / "python/mlp/__init__.py").write_text(package)
    install_and_run(project, "-c", usage)
