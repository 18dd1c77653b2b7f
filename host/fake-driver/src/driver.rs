//! All the driver's state, behind one lock.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, Mutex};

use tilewright_emulator::{Memory, Module};

use crate::capture::Capture;
use crate::context::Context;
use crate::graph::Node;
use crate::memory::Allocation;
use crate::module::Function;
use crate::stream::{Event, Stream};
use crate::{Code, Handle, Outcome, Refusal};

#[derive(Default)]
pub(crate) struct Driver {
    pub(crate) is_initialized: bool,
    last_handle: Handle,
    /// One address space for every GPU, as unified addressing has.
    pub(crate) memory: Memory,
    pub(crate) allocations: BTreeMap<u64, Allocation>,
    pub(crate) contexts: HashMap<Handle, Context>,
    pub(crate) streams: HashMap<Handle, Stream>,
    /// By their streams.
    pub(crate) captures: HashMap<Handle, Capture>,
    pub(crate) events: HashMap<Handle, Event>,
    /// Each with its context.
    pub(crate) modules: HashMap<Handle, (Handle, Arc<Module>)>,
    pub(crate) functions: HashMap<Handle, Function>,
    pub(crate) graphs: HashMap<Handle, Vec<Node>>,
    pub(crate) executables: HashMap<Handle, Vec<Node>>,
}

impl Driver {
    pub(crate) fn handle(&mut self) -> Handle {
        // Above the special streams, 0 to 2.
        self.last_handle += 16;
        self.last_handle
    }
}

/// The live object of a handle.
pub(crate) fn find<T>(table: &mut HashMap<Handle, T>, handle: Handle) -> Outcome<&mut T> {
    let kind = std::any::type_name::<T>();
    table.get_mut(&handle).ok_or_else(|| {
        Refusal(
            Code::InvalidHandle,
            format!("{handle:#x} is no live {kind}"),
        )
    })
}

pub(crate) fn destroy<T>(table: &mut HashMap<Handle, T>, handle: Handle) -> Outcome {
    find(table, handle)?;
    table.remove(&handle);
    Ok(())
}

/// Runs the body of an exported function.
pub(crate) fn enter(name: &str, body: impl FnOnce(&mut Driver) -> Outcome) -> u32 {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
    let driver = &mut *DRIVER.lock().expect("a panic in a C function aborts");
    let outcome = if driver.is_initialized || name == "cuInit" {
        body(driver)
    } else {
        Err(Refusal(
            Code::NotInitialized,
            "cuInit has not been called".to_owned(),
        ))
    };
    outcome.map_or_else(
        |Refusal(code, reason)| {
            eprintln!("fake CUDA driver: {name} gives {code:?}: {reason}");
            code as u32
        },
        |()| 0,
    )
}
