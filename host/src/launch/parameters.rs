//! The bytes of a launch's parameters.

use std::marker::PhantomData;
use std::sync::Arc;

use smallvec::SmallVec;
use tilewright_layout::Element;
use tilewright_layout::launch::{
    Argument, DeviceSlice, DeviceSliceMut, Encoder, GlobalAddress, Kernel, TensorMap,
};

use super::refusal::Refusal;
use crate::memory::Buffer;
use crate::{Device, Result};

const WORD: usize = size_of::<u64>();
const MAP_WORDS: usize = TensorMap::BYTES / WORD;

/// The value of each parameter, starting on a word. Usual launches fit with no allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    words: SmallVec<[u64; 96]>,
    sizes: SmallVec<[usize; 2]>,
}

impl Values {
    pub(crate) fn words(&self) -> &[u64] {
        &self.words
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.sizes.iter().scan(0, |word, &size| {
            let value = &bytemuck::cast_slice(&self.words[*word..])[..size];
            *word += size.div_ceil(WORD);
            Some(value)
        })
    }

    /// Appends a parameter of zeros.
    fn push(&mut self, size: usize) -> &mut [u64] {
        let start = self.words.len();
        self.words.resize(start + size.div_ceil(WORD), 0);
        self.sizes.push(size);
        &mut self.words[start..]
    }
}

/// The parameters of a [`Function`](super::Function), in order. It borrows their memory for `'a`.
#[derive(Clone)]
pub struct Parameters<'a> {
    pub(super) device: Device,
    pub(super) values: Values,
    pub(super) buffers: SmallVec<[Arc<Buffer>; 8]>,
    tensors: PhantomData<&'a ()>,
}

impl<'a> Parameters<'a> {
    /// None yet, for a launch on `device`.
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            values: Values::default(),
            buffers: SmallVec::new(),
            tensors: PhantomData,
        }
    }

    /// Appends a scalar, or a `#[repr(C)]` struct.
    #[must_use]
    pub fn value<T: bytemuck::NoUninit>(mut self, value: T) -> Self {
        let bytes = bytemuck::bytes_of(&value);
        bytemuck::cast_slice_mut(self.values.push(bytes.len()))[..bytes.len()]
            .copy_from_slice(bytes);
        self
    }

    /// Appends a pointer that the kernel reads through.
    ///
    /// # Errors
    /// If it is another device's.
    pub fn pointer<T: Element>(mut self, memory: DeviceSlice<'a, T>) -> Result<Self> {
        let address = self.admit(memory.address())?;
        Ok(self.value(address))
    }

    /// Appends a pointer that the kernel writes through.
    ///
    /// # Errors
    /// If it is another device's.
    pub fn pointer_mut<T: Element>(mut self, memory: DeviceSliceMut<'a, T>) -> Result<Self> {
        let address = self.admit(memory.address())?;
        Ok(self.value(address))
    }

    /// Appends a `__grid_constant__ CUtensorMap`.
    ///
    /// # Errors
    /// If its memory is another device's, or it breaks a rule of `cuTensorMapEncodeTiled` or
    /// `cuTensorMapEncodeIm2col`.
    pub fn tensor_map(mut self, map: &TensorMap<'_>) -> Result<Self> {
        let words = self.encode_map(map)?;
        Ok(self.value(words))
    }

    /// The one parameter of a `#[kernel]`.
    pub(super) fn encode<K: Kernel>(
        device: &Device,
        arguments: <K::Arguments as Argument>::Host<'a>,
    ) -> Result<Self> {
        let first_word = K::Arguments::TENSOR_MAPS * MAP_WORDS;
        let mut blob = Blob {
            parameters: Self::new(device),
            next_map: 0,
            next_word: first_word,
            refused: Vec::new(),
        };
        if let words @ 1.. = first_word + K::Arguments::WORDS {
            blob.parameters.values.push(words * WORD);
        }
        match K::Arguments::encode(arguments, &mut blob) {
            Ok(()) => Ok(blob.parameters),
            Err(refusal) => Err(refusal.explain(K::ENTRY, K::ARGUMENT_NAMES, &blob.refused)),
        }
    }

    fn admit(&mut self, GlobalAddress { device, address }: GlobalAddress) -> Result<u64> {
        self.device.check_owner("a tensor", device)?;
        self.buffers.extend(self.device.buffer_at(address));
        Ok(address)
    }

    fn encode_map(&mut self, map: &TensorMap<'_>) -> Result<[u64; MAP_WORDS]> {
        self.admit(map.address)?;
        if map.extents.contains(&0) {
            return Ok([0; MAP_WORDS]);
        }
        Ok(bytemuck::cast(self.device.backend().tensor_map(map)?))
    }
}

impl std::fmt::Debug for Parameters<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.values.iter()).finish()
    }
}

/// Fills a `#[kernel]`'s parameter: every tensor map, then every word.
struct Blob<'a> {
    parameters: Parameters<'a>,
    next_map: usize,
    next_word: usize,
    /// The fields around a value that was refused, from the outermost.
    refused: Vec<&'static str>,
}

impl Encoder for Blob<'_> {
    type Error = Refusal;

    fn word(&mut self, word: u64) {
        self.parameters.values.words[self.next_word] = word;
        self.next_word += 1;
    }

    fn address(&mut self, address: GlobalAddress) -> Result<(), Refusal> {
        let address = self.parameters.admit(address).map_err(Refusal::Device)?;
        self.word(address);
        Ok(())
    }

    fn tensor_map(&mut self, map: &TensorMap<'_>) -> Result<(), Refusal> {
        let words = self.parameters.encode_map(map).map_err(Refusal::Device)?;
        self.parameters.values.words[self.next_map..][..MAP_WORDS].copy_from_slice(&words);
        self.next_map += MAP_WORDS;
        Ok(())
    }

    fn in_field(
        &mut self,
        field: &'static str,
        outcome: Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        outcome.inspect_err(|_| self.refused.insert(0, field))
    }
}
