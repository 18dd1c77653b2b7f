//! Streams and events. Work stays queued until something waits for it.

use std::collections::VecDeque;

use crate::copy::Copy;
use crate::driver::{Driver, destroy, find};
use crate::launch::Kernel;
use crate::{Code, Handle, Outcome, give, pretence};

const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;

/// Null, or `CU_STREAM_LEGACY`.
pub(crate) const fn is_default(stream: Handle) -> bool {
    stream <= 1
}

#[derive(Clone)]
pub(crate) enum Work {
    Copy(Copy),
    Fill {
        address: u64,
        value: u8,
        bytes: usize,
    },
    Kernel(Kernel),
    Wait(Mark),
}

/// A stream, and how much work it had been given.
#[derive(Clone, Copy)]
pub(crate) struct Mark(Handle, usize);

pub(crate) struct Stream {
    context: Handle,
    queue: VecDeque<Work>,
    done: usize,
    is_destroyed: bool,
}

pub(crate) struct Event {
    context: Handle,
    is_timed: bool,
    mark: Option<Mark>,
}

impl Driver {
    pub(crate) fn new_stream(&mut self, context: Handle) -> Handle {
        let handle = self.handle();
        self.streams.insert(
            handle,
            Stream {
                context,
                queue: VecDeque::new(),
                done: 0,
                is_destroyed: false,
            },
        );
        handle
    }

    /// The end of a live stream of the current context.
    pub(crate) fn end(&mut self, handle: Handle) -> Outcome<Mark> {
        let current = self.current()?;
        let handle = if is_default(handle) {
            self.forbid_in_any_capture(Code::CaptureImplicit)?;
            self.contexts[&current].default_stream
        } else {
            handle
        };
        let stream = find(&mut self.streams, handle)?;
        require!(
            !stream.is_destroyed,
            InvalidHandle,
            "the stream is destroyed"
        );
        require!(
            stream.context == current,
            InvalidHandle,
            "the stream is another context's"
        );
        Ok(Mark(handle, stream.done + stream.queue.len()))
    }

    pub(crate) fn queue(
        &mut self,
        stream: Handle,
        work: impl IntoIterator<Item = Work>,
    ) -> Outcome {
        let Mark(stream, _) = self.end(stream)?;
        if let Some(capture) = self.captures.get_mut(&stream) {
            return capture.add(work);
        }
        find(&mut self.streams, stream)?.queue.extend(work);
        Ok(())
    }

    pub(crate) fn synchronize(&mut self, stream: Handle) -> Outcome {
        let end = self.end(stream)?;
        self.forbid_if_captured(stream, Code::CaptureUnsupported)?;
        self.forbid_in_strict_capture()?;
        self.finish(end)
    }

    fn is_done(&self, Mark(stream, count): Mark) -> bool {
        self.streams
            .get(&stream)
            .is_none_or(|stream| stream.done >= count)
    }

    /// Does a stream's work up to a mark, and no other work than that waits for.
    fn finish(&mut self, mark: Mark) -> Outcome {
        while !self.is_done(mark) {
            let stream = find(&mut self.streams, mark.0)?;
            let (context, work) = (
                stream.context,
                stream.queue.pop_front().expect("it is not done"),
            );
            stream.done += 1;
            let outcome = match work {
                Work::Copy(_) | Work::Fill { .. } if pretence::is_idle() => Ok(()),
                Work::Copy(copy) => self.copy(&copy),
                Work::Fill {
                    address,
                    value,
                    bytes,
                } => self.fill(address, value, bytes),
                Work::Kernel(kernel) => self.run(&kernel),
                Work::Wait(mark) => self.finish(mark),
            };
            if let Err(fault) = &outcome {
                find(&mut self.contexts, context)?.fault = Some(fault.clone());
                return outcome;
            }
        }
        Ok(())
    }
}

exports! {
    fn cuStreamCreate(driver, stream: *mut Handle, flags: u32) {
        require!(flags == STREAM_NON_BLOCKING, NotSupported, "a stream that follows the default one");
        give(stream, driver.new_stream(driver.current()?))
    }

    fn cuStreamDestroy_v2(driver, stream: Handle) {
        driver.end(stream)?;
        find(&mut driver.streams, stream)?.is_destroyed = true;
        Ok(())
    }

    fn cuStreamSynchronize(driver, stream: Handle) {
        driver.synchronize(stream)
    }

    fn cuCtxSynchronize(driver) {
        driver.forbid_in_any_capture(Code::CaptureUnsupported)?;
        let current = driver.current()?;
        let streams = driver.streams.iter().filter(|(_, stream)| stream.context == current);
        let mut ends: Vec<_> = streams.map(|(&handle, stream)| Mark(handle, stream.done + stream.queue.len())).collect();
        // The newest stream goes first, which is seldom the order that its work was given in.
        ends.sort_by_key(|end| std::cmp::Reverse(end.0));
        ends.into_iter().try_for_each(|end| driver.finish(end))?;
        driver.streams.retain(|_, stream| !(stream.is_destroyed && stream.queue.is_empty()));
        Ok(())
    }

    fn cuEventCreate(driver, event: *mut Handle, flags: u32) {
        require!(matches!(flags, 0 | EVENT_DISABLE_TIMING), NotSupported, "event flags {flags:#x}");
        let (context, handle) = (driver.current()?, driver.handle());
        driver.events.insert(handle, Event { context, is_timed: flags == 0, mark: None });
        give(event, handle)
    }

    fn cuEventDestroy_v2(driver, event: Handle) {
        driver.current()?;
        destroy(&mut driver.events, event)
    }

    fn cuEventRecord(driver, event: Handle, stream: Handle) {
        driver.forbid_if_captured(stream, Code::NotSupported)?;
        let (end, current) = (driver.end(stream)?, driver.current()?);
        let event = find(&mut driver.events, event)?;
        require!(event.context == current, InvalidHandle, "the event and the stream are of different contexts");
        event.mark = Some(end);
        Ok(())
    }

    fn cuEventSynchronize(driver, event: Handle) {
        driver.current()?;
        driver.forbid_in_strict_capture()?;
        find(&mut driver.events, event)?.mark.map_or(Ok(()), |mark| driver.finish(mark))
    }

    fn cuStreamWaitEvent(driver, stream: Handle, event: Handle, flags: u32) {
        driver.forbid_if_captured(stream, Code::NotSupported)?;
        require!(flags == 0, InvalidValue, "outside stream capture the flags must be 0");
        let mark = find(&mut driver.events, event)?.mark;
        driver.queue(stream, mark.map(Work::Wait))
    }

    fn cuEventElapsedTime(driver, milliseconds: *mut f32, start: Handle, end: Handle) {
        driver.current()?;
        let mut steps = 0.0;
        for (event, sign) in [(start, -1.0), (end, 1.0)] {
            let &mut Event { is_timed, mark, .. } = find(&mut driver.events, event)?;
            require!(is_timed && mark.is_some(), InvalidHandle, "an event keeps no time, or was never recorded");
            require!(mark.is_some_and(|mark| driver.is_done(mark)), NotReady, "an event is not complete");
            steps += sign * mark.map_or(0, |Mark(_, count)| count) as f32;
        }
        give(milliseconds, steps * pretence::milliseconds_per_step())
    }
}
