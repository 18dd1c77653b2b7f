//! Work that is recorded once and run many times.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{Object, Owner};
use crate::launch::Encoded;
use crate::memory::{Buffer, Transfer};
use crate::stream::Target;
use crate::{Device, Error, Result, Stream};

pub(crate) enum Step {
    Copy(Transfer),
    Launch(Box<Encoded>),
    Barrier,
}

pub(crate) struct Node {
    pub(crate) step: Step,
    /// The earlier nodes that it waits for.
    pub(crate) after: Vec<usize>,
}

#[derive(Default)]
struct Tape {
    nodes: Vec<Node>,
    /// The last node of each lane.
    ends: Vec<Option<usize>>,
    last_barrier: Option<usize>,
    buffers: BTreeMap<u64, Arc<Buffer>>,
    has_ended: bool,
}

/// Where a recording stream writes its steps.
pub(crate) struct Lane {
    tape: Arc<Mutex<Tape>>,
    index: usize,
}

impl Lane {
    /// Records all the steps, or none if the recording has ended.
    pub(crate) fn push(
        &self,
        steps: impl IntoIterator<Item = Step>,
        buffers: &[Arc<Buffer>],
    ) -> Result<()> {
        let tape = &mut *self.tape.lock();
        if tape.has_ended {
            return Err(Error::RecordingEnded);
        }
        for step in steps {
            let before = tape.ends[self.index]
                .replace(tape.nodes.len())
                .or(tape.last_barrier);
            tape.nodes.push(Node {
                step,
                after: Vec::from_iter(before),
            });
        }
        tape.buffers
            .extend(buffers.iter().map(|buffer| (buffer.id, Arc::clone(buffer))));
        Ok(())
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.tape.lock().has_ended
    }
}

impl fmt::Debug for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lane").field(&self.index).finish()
    }
}

/// A [`Stream`] that records its launches and copies instead of running them.
pub struct Recorder {
    tape: Arc<Mutex<Tape>>,
    stream: Stream,
}

fn new_lane(device: &Device, tape: &Arc<Mutex<Tape>>) -> Stream {
    let ends = &mut tape.lock().ends;
    ends.push(None);
    Stream::with_target(
        device,
        Target::Recording(Lane {
            tape: Arc::clone(tape),
            index: ends.len() - 1,
        }),
    )
}

impl Recorder {
    /// Another recording stream. Its steps may overlap with those of the others, up to the next
    /// [`barrier`](Self::barrier). Once the recording has ended, it refuses all work.
    pub fn branch(&self) -> Stream {
        new_lane(self.device(), &self.tape)
    }

    /// Makes every later step wait for every earlier one, on all branches, and see its writes.
    pub fn barrier(&self) {
        let tape = &mut *self.tape.lock();
        let after: Vec<_> = tape.ends.iter_mut().filter_map(Option::take).collect();
        if !after.is_empty() {
            tape.last_barrier = Some(tape.nodes.len());
            tape.nodes.push(Node {
                step: Step::Barrier,
                after,
            });
        }
    }

    /// Ends the recording, and takes what it holds.
    fn end(&self) -> Tape {
        let ended = Tape {
            has_ended: true,
            ..Tape::default()
        };
        std::mem::replace(&mut self.tape.lock(), ended)
    }
}

/// A recording that fails or panics ends too, and lets go of its tensors.
impl Drop for Recorder {
    fn drop(&mut self) {
        self.end();
    }
}

impl Deref for Recorder {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        &self.stream
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stream.fmt(f)
    }
}

/// Copies and launches that are recorded once and run many times. On a GPU it is a CUDA graph.
///
/// It keeps its tensors' memory alive without borrowing them, so they can be read and written
/// between runs.
///
/// ```
/// use tilewright_host::{Device, Sequence, StagedTensor, Stream};
///
/// let device = Device::from_env()?;
/// let mut input = StagedTensor::zeros(&device, &[2])?;
/// let mut output = StagedTensor::zeros(&device, &[2])?;
/// let sequence = Sequence::record(&device, |recorder| {
///     recorder.upload(&mut input)?;
///     recorder.copy(&input, &mut output)?;
///     recorder.download(&mut output)
/// })?;
///
/// let stream = Stream::new(&device)?;
/// for round in 0..3 {
///     input.staging_mut().fill(round)?;
///     sequence.run(&stream)?;
///     assert_eq!(output.staging().to_vec()?, [round, round]);
/// }
/// # Ok::<(), tilewright_host::Error>(())
/// ```
pub struct Sequence {
    device: Device,
    graph: Option<Owner>,
    nodes: Vec<Node>,
    buffers: Vec<Arc<Buffer>>,
}

impl Sequence {
    /// Records what `steps` gives to the recorder, or to any operation that takes it as its stream.
    /// A tensor's own methods are not recorded: they act at once.
    ///
    /// # Errors
    /// That of `steps`, or the driver's.
    pub fn record<E: From<Error>>(
        device: &Device,
        steps: impl FnOnce(&Recorder) -> Result<(), E>,
    ) -> Result<Self, E> {
        let tape = Arc::default();
        let recorder = Recorder {
            stream: new_lane(device, &tape),
            tape,
        };
        steps(&recorder)?;
        let Tape { nodes, buffers, .. } = recorder.end();
        let graph = device.backend().create_graph(&nodes)?;
        let graph = graph.map(|graph| Owner::new(device.backend(), Object::Graph, graph));
        Ok(Self {
            device: device.clone(),
            graph,
            nodes,
            buffers: buffers.into_values().collect(),
        })
    }

    /// Queues all its steps on a stream. To wait for them, [synchronise](Stream::synchronize) it.
    ///
    /// # Errors
    /// If the stream is another device's or is recording, if a [host view](crate::DynTensor::on_host)
    /// of one of its tensors is alive, or if the emulator catches a fault.
    pub fn run(&self, stream: &Stream) -> Result<()> {
        stream
            .device()
            .check_owner("a sequence", self.device.id())?;
        let (backend, _gate) = (self.device.backend(), self.device.shared.gate.lock());
        if self.buffers.iter().any(|buffer| buffer.is_open_on_host()) {
            return Err(Error::InUse(
                "the host is using a tensor of this sequence: drop the view from `on_host` first",
            ));
        }
        // SAFETY: the memory is kept alive, the host is not using it, and it will wait before it does.
        stream.using(&self.buffers, |handle| unsafe {
            match &self.graph {
                Some(graph) => backend.launch_graph(handle, graph.handle),
                None => self.nodes.iter().try_for_each(|node| match &node.step {
                    Step::Copy(transfer) => backend.copy(handle, transfer),
                    Step::Launch(launch) => stream.queue_launch(handle, launch),
                    Step::Barrier => Ok(()),
                }),
            }
        })
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence")
            .field("steps", &self.nodes.len())
            .finish_non_exhaustive()
    }
}
