//! A GPU or the emulator.

mod open;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tilewright_isa::Architecture;
use tilewright_layout::launch::Arch;

pub use open::{DeviceChoice, EmulatedGpu};

use crate::backend::{Backend, Properties};
use crate::launch::Code;
use crate::memory::Buffer;
use crate::{Error, Result};

/// Identities below this are GPU ordinals.
const FIRST_EMULATOR: u64 = 1 << 32;
/// The most local memory that a thread can have.
const MAX_STACK: usize = 512 << 10;

/// A GPU or the emulator. Clones name the same device, and any thread may use it.
///
/// ```
/// let device = tilewright_host::Device::from_env()?;
/// println!("running on {device}");
/// assert!(device.multiprocessors() > 0);
/// # Ok::<(), tilewright_host::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    pub(crate) shared: Arc<Shared>,
    reason: Option<Arc<str>>,
}

pub(crate) struct Shared {
    id: u64,
    properties: Properties,
    pub(crate) backend: Arc<dyn Backend>,
    /// Loaded kernels, by the address of their static text and their name.
    pub(crate) kernels: Mutex<HashMap<(usize, &'static str), Arc<Code>>>,
    /// Held to load one of them.
    pub(crate) loading: Mutex<()>,
    /// Live allocations by address, since a launch is given only addresses.
    pub(crate) buffers: Mutex<BTreeMap<u64, Weak<Buffer>>>,
    /// Held to start a sequence, and to start host access to memory that a sequence may use.
    pub(crate) gate: Mutex<()>,
}

impl Device {
    fn new(id: u64, properties: Properties, backend: Arc<dyn Backend>) -> Self {
        let (kernels, loading, buffers, gate) = Default::default();
        Self {
            shared: Arc::new(Shared {
                id,
                properties,
                backend,
                kernels,
                loading,
                buffers,
                gate,
            }),
            reason: None,
        }
    }

    /// The name that the driver gives, or `emulator`.
    pub fn name(&self) -> &str {
        &self.shared.properties.name
    }

    /// Why this device was taken, if [`auto`](Self::auto) or [`from_env`](Self::from_env) chose it.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// Whether it is the emulator.
    pub fn is_emulator(&self) -> bool {
        self.ordinal().is_none()
    }

    /// The number that CUDA gives this GPU. The emulator has none.
    pub fn ordinal(&self) -> Option<usize> {
        (self.id() < FIRST_EMULATOR).then_some(self.id() as usize)
    }

    /// The number that its [`GlobalAddress`](tilewright_layout::launch::GlobalAddress)es carry.
    pub fn id(&self) -> u64 {
        self.shared.id
    }

    /// Its compute capability, such as `(9, 0)`.
    pub fn compute_capability(&self) -> (u32, u32) {
        self.shared.properties.capability
    }

    /// Whether it runs kernels compiled for `arch`.
    pub fn supports(&self, arch: Arch) -> bool {
        Architecture::ALL[arch as usize].runs_on(self.compute_capability())
    }

    /// The newest architecture that it supports.
    pub fn arch(&self) -> Option<Arch> {
        [Arch::Sm90a, Arch::Sm80]
            .into_iter()
            .find(|&arch| self.supports(arch))
    }

    /// The number of its multiprocessors.
    pub fn multiprocessors(&self) -> usize {
        self.shared.properties.multiprocessors
    }

    /// The most bytes of shared memory that a block can have.
    pub fn max_shared_bytes(&self) -> usize {
        self.shared.properties.shared_bytes
    }

    /// Waits for the work on all its streams.
    ///
    /// # Errors
    /// If a kernel faulted on the GPU.
    pub fn synchronize(&self) -> Result<()> {
        self.backend().synchronize(None)
    }

    /// Gives each thread at least this many bytes of stack, for a kernel that recurses deeply.
    ///
    /// Other kernels need no call: loading one that recurses or calls through a pointer, as
    /// `println!` does, reserves a frame for each of its functions, and at least 8 KiB. The emulator
    /// reports a thread that needs more. A GPU takes this memory for every thread that it can hold.
    ///
    /// # Errors
    /// If it is above 512 KiB, or the GPU lacks the memory.
    pub fn reserve_stack(&self, bytes: usize) -> Result<()> {
        if bytes > MAX_STACK {
            return Err(Error::Allocation {
                bytes,
                kind: "stack",
                reason: format!("a thread has at most {MAX_STACK}"),
            });
        }
        self.backend().reserve_stack(bytes)
    }

    pub(crate) fn backend(&self) -> &Arc<dyn Backend> {
        &self.shared.backend
    }

    /// Refuses `what` unless `owner` is this device's identity.
    #[doc(hidden)]
    pub fn check_owner(&self, what: &'static str, owner: u64) -> Result<()> {
        let label = |id: u64| match id.checked_sub(FIRST_EMULATOR) {
            Some(number) => format!("emulator {number}"),
            None => format!("GPU {id}"),
        };
        if owner == self.id() {
            return Ok(());
        }
        Err(Error::WrongDevice {
            what,
            expected: label(self.id()),
            found: label(owner),
        })
    }

    /// The allocation that holds an address, unless someone else owns that memory.
    pub(crate) fn buffer_at(&self, address: u64) -> Option<Arc<Buffer>> {
        let nearest = self
            .shared
            .buffers
            .lock()
            .range(..=address)
            .next_back()?
            .1
            .upgrade();
        nearest.filter(|buffer| buffer.contains(address))
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Device {}

/// Its name, and why it was chosen.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.reason()
            .map_or(Ok(()), |reason| write!(f, " ({reason})"))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device")
            .field(&self.shared.properties)
            .finish()
    }
}

#[test]
fn each_arch_leads_to_its_own_row_of_the_table() {
    let names = [Arch::Sm80, Arch::Sm90a].map(|arch| (arch as usize, arch.name()));
    assert_eq!(
        names,
        Architecture::ALL.map(|row| (row as usize, row.name()))
    );
}
