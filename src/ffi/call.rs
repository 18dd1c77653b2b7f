//! One call of an exported function, from the caller's values to its result or exception.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use tilewright_host::{Device, Stream};

use super::abi::{Any, DlDevice, Runtime, Value};
use super::mirror::Mirror;
use super::replay::replay_or;
use super::tensor::Described;
use super::{Argument, Error, Result, Return};

/// An exported function.
pub struct Entry {
    pub name: &'static str,
    pub arguments: &'static [&'static str],
    /// Whether it only queues launches that follow from its arguments, so that they can be kept.
    pub is_replayed: bool,
    pub body: fn(&Call<'_>) -> Result<()>,
}

/// The state of a call, which its arguments borrow.
pub struct Call<'a> {
    values: &'a [Any],
    taken: Cell<usize>,
    stream: &'a Stream,
    /// The tensors that were taken so far, as the caller has them.
    pub(super) tensors: RefCell<Vec<Described>>,
    /// Their copies on the emulator, if they are on the CPU.
    pub(super) mirrors: RefCell<Vec<Mirror>>,
    result: Cell<Any>,
}

impl Call<'_> {
    pub const fn stream(&self) -> &Stream {
        self.stream
    }

    pub fn next<'c, T: Argument<'c>>(&'c self, name: &'static str) -> Result<T> {
        let value = self.values[self.taken.replace(self.taken.get() + 1)].value();
        T::take(super::argument::Given {
            call: self,
            name,
            value,
        })
    }

    pub fn give(&self, returned: impl Return) {
        self.result.set(returned.into_any().0);
    }
}

/// Runs `entry` as a `TVMFFISafeCallType`. Nothing unwinds out of it.
///
/// # Safety
/// The other arguments must be those of such a call. Each tensor must stay allocated until the work
/// that is queued on it is done.
pub unsafe fn enter(
    entry: &'static Entry,
    arguments: *const c_void,
    count: i32,
    result: *mut c_void,
) -> i32 {
    let runtime = match Runtime::get() {
        Ok(runtime) => runtime,
        Err(error) => {
            eprintln!(
                "{}: libtvm_ffi must be loaded with RTLD_GLOBAL: {error}",
                entry.name
            );
            return -1;
        }
    };
    // SAFETY: the caller's promise.
    let values = unsafe { Any::arguments(arguments, count) };
    let outcome = catch_unwind(AssertUnwindSafe(|| run(entry, values, runtime)));
    match outcome.unwrap_or_else(|panic| Err(panicked(&*panic))) {
        Ok(value) => {
            // SAFETY: the caller gives room for one value.
            unsafe { result.cast::<Any>().write(value) };
            0
        }
        Err(error) => {
            runtime.raise(error.kind, &format!("{}: {error}", entry.name));
            -1
        }
    }
}

fn panicked(payload: &(dyn std::any::Any + Send)) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied());
    Error::failed(format!("panicked: {}", text.unwrap_or("with no message")))
}

fn run(entry: &Entry, values: &[Any], runtime: &Runtime) -> Result<Any> {
    if values.len() != entry.arguments.len() {
        return Err(Error::wrong_type(format!(
            "takes {} arguments ({}), but was given {}",
            entry.arguments.len(),
            entry.arguments.join(", "),
            values.len()
        )));
    }
    let stream = &Place::of(entry.arguments, values)?.stream(runtime)?;
    let run = || run_body(entry, values, stream);
    if entry.is_replayed && !stream.device().is_emulator() {
        return replay_or(entry, values, stream, run);
    }
    run()
}

fn run_body(entry: &Entry, values: &[Any], stream: &Stream) -> Result<Any> {
    let call = Call {
        values,
        taken: Cell::new(0),
        stream,
        tensors: RefCell::new(Vec::with_capacity(values.len())),
        mirrors: RefCell::default(),
        result: Cell::default(),
    };
    (entry.body)(&call)?;
    call.mirrors
        .borrow()
        .iter()
        .try_for_each(Mirror::copy_back)?;
    Ok(call.result.get())
}

/// Where a call's tensors are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Cpu,
    Gpu(i32),
}

impl Place {
    /// The values of `DLDeviceType` that we take.
    const CPU: i32 = 1;
    const CUDA: i32 = 2;
    const CUDA_HOST: i32 = 3;
    const CUDA_MANAGED: i32 = 13;

    fn of(names: &[&str], values: &[Any]) -> Result<Self> {
        let mut first = None;
        for (name, value) in names.iter().zip(values) {
            let Value::Tensor(tensor) = value.value() else {
                continue;
            };
            let place = match tensor.device.kind {
                Self::CPU | Self::CUDA_HOST => Self::Cpu,
                Self::CUDA | Self::CUDA_MANAGED if tensor.device.id >= 0 => {
                    Self::Gpu(tensor.device.id)
                }
                kind => {
                    return Err(Error::wrong_value(format!(
                        "`{name}` is on a device of DLPack's type {kind}, but must be on the CPU or a CUDA GPU"
                    )));
                }
            };
            let (other, expected) = *first.get_or_insert((name, place));
            if place != expected {
                return Err(Error::wrong_value(format!(
                    "`{name}` is on {place}, but `{other}` is on {expected}"
                )));
            }
        }
        Ok(first.map_or(Self::Cpu, |(_, place)| place))
    }

    fn stream(self, runtime: &Runtime) -> Result<Stream> {
        // One serves all calls, so that each kernel is parsed once.
        static EMULATOR: LazyLock<Device> = LazyLock::new(Device::emulator);
        let Self::Gpu(id) = self else {
            return Ok(Stream::new(&EMULATOR)?);
        };
        let stream = runtime.stream(DlDevice {
            kind: Self::CUDA,
            id,
        });
        // SAFETY: it is the caller's current stream on this GPU, and the call does not keep it.
        Ok(unsafe { Stream::from_raw(&Device::cuda(id as usize)?, stream) })
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Cpu => f.write_str("the CPU"),
            Self::Gpu(id) => write!(f, "cuda:{id}"),
        }
    }
}
