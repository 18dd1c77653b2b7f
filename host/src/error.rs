//! What can go wrong on the host.

use std::path::PathBuf;

use tilewright_emulator::Fault;
use tilewright_layout::LayoutError;
use tilewright_layout::launch::{Arch, ArgumentError};

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused, or failed. One that is refused changes no data.
///
/// `Debug` gives its message too, since that is what `unwrap`, a test and `main` print.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields are")]
pub enum Error {
    /// The text names no device.
    #[error("`{0}` is not a device: use auto, cuda, cuda:N or emulator")]
    UnknownDevice(String),
    /// A GPU was asked for and is not there.
    #[error("cannot use GPU {ordinal}: {reason}; to run without one, choose the device `emulator`")]
    NoGpu { ordinal: usize, reason: String },
    /// A tensor, a launch or an event belongs to another device.
    #[error("{what} belongs to {found}, but is used on {expected}")]
    WrongDevice {
        what: &'static str,
        expected: String,
        found: String,
    },
    /// The memory cannot be had.
    #[error("cannot allocate {bytes} bytes of {kind} memory: {reason}")]
    Allocation {
        bytes: usize,
        kind: &'static str,
        reason: String,
    },
    /// A size does not fit the address space.
    #[error(
        "a tensor of shape {shape:?} with {element_bytes}-byte elements is too large to address"
    )]
    TooLarge {
        shape: Vec<usize>,
        element_bytes: usize,
    },
    /// Two shapes that must be equal differ.
    #[error("the shape is {found:?}, but {expected:?} is needed")]
    ShapeMismatch {
        expected: Vec<usize>,
        found: Vec<usize>,
    },
    /// There are more or fewer elements than a shape has.
    #[error("{len} elements do not make a tensor of shape {shape:?}")]
    LengthMismatch { shape: Vec<usize>, len: usize },
    /// An element type or a rank is not one of those that the code takes.
    #[error("{tensor} is {dtype} of shape {shape:?}, but {expected} is needed")]
    TypeMismatch {
        tensor: String,
        dtype: crate::DType,
        shape: Vec<usize>,
        expected: String,
    },
    /// An index names no element.
    #[error("index {index:?} is out of range for shape {shape:?}")]
    IndexOutOfRange {
        index: Vec<usize>,
        shape: Vec<usize>,
    },
    /// A tensor cannot be seen in the way that was asked for.
    #[error("a tensor of shape {shape:?} and strides {strides:?} {problem}")]
    View {
        shape: Vec<usize>,
        strides: Vec<usize>,
        problem: String,
    },
    /// A layout does not fit its memory.
    #[error(transparent)]
    Layout(#[from] LayoutError),
    /// Memory is borrowed in a way that excludes the operation.
    #[error("{0}")]
    InUse(&'static str),
    /// The operation has no meaning while a sequence is recorded.
    #[error("a stream that records a sequence cannot {0}")]
    Recording(&'static str),
    /// Work was given to a branch of a recorder after its sequence was made.
    #[error(
        "the recording has ended, so its branch takes no more work: use it inside `Sequence::record`"
    )]
    RecordingEnded,
    /// The device cannot run code of a kernel's architecture.
    #[error("kernel `{kernel}` is compiled for {arch}, which {device} (compute capability {}.{}) cannot run", capability.0, capability.1)]
    Architecture {
        kernel: String,
        arch: Arch,
        device: String,
        capability: (u32, u32),
    },
    /// A kernel is missing, its PTX is bad, or a launch passes a limit.
    #[error("cannot launch `{kernel}`: {reason}")]
    Launch { kernel: String, reason: String },
    /// An argument breaks a promise that its type makes to the kernel.
    #[error("cannot launch `{kernel}`: {error}")]
    Argument {
        kernel: String,
        error: ArgumentError,
    },
    /// The emulator caught a kernel's fault or hazard.
    #[error(transparent)]
    Fault(Box<Fault>),
    /// The emulator refused a request, as a driver would.
    #[error(transparent)]
    Emulator(tilewright_emulator::Error),
    /// A kernel or the hardware stopped the GPU. The driver then refuses all of this process's
    /// work on it.
    #[error("{}", describe_fault(*code, message))]
    GpuFault { code: u32, message: String },
    /// The CUDA driver refused a call.
    #[error("{call} failed: {message} (CUDA error {code})")]
    Driver {
        call: &'static str,
        code: u32,
        message: String,
    },
    /// Work cannot be timed.
    #[error(
        "no time passes on {device}: it is not a GPU, or the work queued nothing on the stream"
    )]
    NoClock { device: String },
    /// A file cannot be read or written.
    #[error("{}: {error}", path.display())]
    File {
        path: PathBuf,
        error: std::io::Error,
    },
}

impl Error {
    /// The fault that the emulator caught, if that is what this error is.
    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Fault(fault) => Some(fault),
            _ => None,
        }
    }

    pub(crate) fn launch(kernel: &str, reason: impl ToString) -> Self {
        Self::Launch {
            kernel: kernel.to_owned(),
            reason: reason.to_string(),
        }
    }
}

fn describe_fault(code: u32, message: &str) -> String {
    let cause = format!("{message} (CUDA error {code})");
    match code {
        // The others are failures of the hardware, or of something outside the process.
        700..800 => format!(
            "a kernel faulted on the GPU: {cause}; run it on the device `emulator` to find the line"
        ),
        _ => format!("the GPU has stopped: {cause}; only a new process can use it again"),
    }
}

impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl From<tilewright_emulator::Error> for Error {
    fn from(error: tilewright_emulator::Error) -> Self {
        match error {
            tilewright_emulator::Error::Fault(fault) => Self::Fault(fault),
            tilewright_emulator::Error::Launch { kernel, message } => {
                Self::launch(&kernel, message)
            }
            other => Self::Emulator(other),
        }
    }
}
