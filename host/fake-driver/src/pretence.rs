//! Behaviour that a test asks for, as words in the variable `FAKE_DRIVER`.

use crate::{CODES, Code};

fn values(key: &str) -> Vec<String> {
    let words = std::env::var("FAKE_DRIVER").unwrap_or_default();
    let values = words
        .split_whitespace()
        .filter_map(|word| word.strip_prefix(key));
    values.map(str::to_owned).collect()
}

/// `clock`: each copy or launch takes a millisecond. Otherwise events give no time, since emulation
/// has none that could be taken for a GPU's.
pub(crate) fn milliseconds_per_step() -> f32 {
    f32::from(!values("clock").is_empty())
}

/// `idle`: kernels, copies and fills do nothing, for a test that only times them.
pub(crate) fn is_idle() -> bool {
    !values("idle").is_empty()
}

/// `nolaunch`: `cuLaunchKernelEx` returns at once, so that a benchmark times only its caller.
pub(crate) fn drops_launches() -> bool {
    !values("nolaunch").is_empty()
}

/// `hang=PART`: a kernel whose name holds this never ends.
pub(crate) fn hangs(kernel: &str) -> bool {
    values("hang=").iter().any(|part| kernel.contains(part))
}

/// `fault=PART`: a kernel whose name holds this fails.
pub(crate) fn faults(kernel: &str) -> bool {
    values("fault=").iter().any(|part| kernel.contains(part))
}

/// `code=226`: that kernel fails with this code. Otherwise it is 719.
pub(crate) fn fault_code() -> Code {
    let asked = CODES
        .iter()
        .find(|&&code| number("code=") == Some(code as i32));
    *asked.unwrap_or(&Code::LaunchFailed)
}

/// `unfenced`: a missing proxy fence is let pass, as Triton's kernels need.
pub(crate) fn checks_proxy_fences() -> bool {
    values("unfenced").is_empty()
}

/// `version=12020`: the driver is that of CUDA 12.2. Otherwise it is 13.0's.
pub(crate) fn version() -> i32 {
    number("version=").unwrap_or(13000)
}

/// `ampere`: the A100 is GPU 0, and the H100 is GPU 1.
pub(crate) fn is_ampere_first() -> bool {
    !values("ampere").is_empty()
}

/// `local=BYTES`: each kernel has this much local memory. Otherwise none, since nothing is compiled.
pub(crate) fn local_bytes() -> i32 {
    number("local=").unwrap_or(0)
}

fn number(key: &str) -> Option<i32> {
    values(key).first()?.parse().ok()
}
