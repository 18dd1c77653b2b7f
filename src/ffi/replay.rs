//! The launches of recent calls, for when the very same arguments come again.
//!
//! Encoding a launch takes several microseconds and depends on the tensors' addresses, which a
//! framework's caching allocator repeats from one step to the next.

use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use smallvec::SmallVec;
use tilewright_host::{Prepared, Stream};

use super::abi::{Any, Value};
use super::{Entry, Result};

/// A launch takes a kilobyte or two.
const CAPACITY: usize = 8192;

static TAPES: LazyLock<Cache<Key, Arc<Tape>>> = LazyLock::new(|| Cache::new(CAPACITY));

/// What a call queued, and what it gave.
struct Tape {
    launches: Vec<Prepared<'static>>,
    result: Any,
}

/// A function and every bit of its arguments. Each part starts with its kind and length.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key(SmallVec<[u64; 80]>);

impl Key {
    fn add(&mut self, value: Value<'_>) {
        let words = &mut self.0;
        match value {
            Value::None => words.push(0),
            Value::Integer(value) => words.extend_from_slice(&[1, value as u64]),
            Value::Bool(value) => words.extend_from_slice(&[2, value.into()]),
            Value::Float(value) => words.extend_from_slice(&[3, value.to_bits()]),
            Value::Text(bytes) => {
                words.extend_from_slice(&[4, bytes.len() as u64]);
                words.extend(bytes.iter().map(|&byte| byte.into()));
            }
            Value::Shape(numbers) => self.add_numbers(numbers),
            Value::Array(items) => {
                words.extend_from_slice(&[6, items.len() as u64]);
                items.iter().for_each(|item| self.add(item.value()));
            }
            Value::Tensor(tensor) => {
                let (device, dtype) = (tensor.device, tensor.dtype);
                let place = (device.kind as u64) << 32 | u64::from(device.id as u32);
                let elements = u64::from(dtype.lanes) << 16
                    | u64::from(dtype.bits) << 8
                    | u64::from(dtype.code);
                words.extend_from_slice(&[7, tensor.address(), place, elements]);
                self.add_numbers(tensor.shape());
                self.add_numbers(tensor.strides().unwrap_or_default());
            }
            // No argument takes one, so the call fails and is not kept.
            Value::Other(_) => words.push(8),
        }
    }

    fn add_numbers(&mut self, numbers: &[i64]) {
        self.0.extend_from_slice(&[5, numbers.len() as u64]);
        self.0.extend(numbers.iter().map(|&number| number as u64));
    }
}

/// Queues what `run` queued when it last had these arguments, or else runs it.
pub(super) fn replay_or(
    entry: &Entry,
    values: &[Any],
    stream: &Stream,
    run: impl FnOnce() -> Result<Any>,
) -> Result<Any> {
    let mut key = Key(SmallVec::from_slice(&[
        std::ptr::from_ref(entry).addr() as u64
    ]));
    values.iter().for_each(|value| key.add(value.value()));
    if let Some(tape) = TAPES.get(&key) {
        tape.launches
            .iter()
            .try_for_each(|launch| stream.run(launch))?;
        return Ok(tape.result);
    }
    // SAFETY: they run again only in a call that lends the same memory in the same way.
    let (result, launches) = unsafe { stream.keeping_launches(run) };
    let result = result?;
    TAPES.insert(key, Arc::new(Tape { launches, result }));
    Ok(result)
}
