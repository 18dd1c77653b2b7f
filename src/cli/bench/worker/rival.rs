//! What our operations are timed against.

use anyhow::Result;
use tilewright::Stream;

use crate::bench::data::Dense;
use crate::bench::results::Peer;

/// One of a peer's ways to do a problem.
pub(super) struct Rival<'a> {
    pub(super) peer: Peer,
    pub(super) queue: Queue<'a>,
}

/// Queues it on the GPU's stream. The addresses are those of its problem's tensors, the result last.
type Queue<'a> = Box<dyn FnMut(&[u64]) -> Result<()> + 'a>;

/// A device-to-device copy that reads and writes this many bytes in all, on `sets` pairs of
/// buffers of its own.
pub(super) fn copy(stream: &Stream, bytes: usize, sets: usize) -> Result<Rival<'_>> {
    let buffer = Dense::row_major(&[bytes.div_ceil(2 * size_of::<f32>())]);
    let mut buffers = buffer.random::<f32>(stream.device(), 0, 2 * sets)?;
    let queue = move |_: &[u64]| {
        buffers.rotate_left(2);
        let (source, rest) = buffers.split_first_mut().expect("there is a pair");
        Ok(stream.copy(source, &mut rest[0])?)
    };
    Ok(Rival {
        peer: Peer {
            name: "a device-to-device copy".to_owned(),
            workspace_bytes: 0,
        },
        queue: Box::new(queue),
    })
}

/// A library's version, from the number that it gives.
pub(super) fn dotted(version: usize) -> String {
    format!(
        "{}.{}.{}",
        version / 10000,
        version / 100 % 100,
        version % 100
    )
}
