//! Stream capture, of one stream at a time into a chain of nodes.
//!
//! A real driver lets the default stream be used beside the capture of a non-blocking stream, and
//! leaves that work out of the graph. That is always a mistake of ours, so here it is refused.

use std::cell::Cell;
use std::thread::{self, ThreadId};

use crate::driver::{Driver, find};
use crate::stream::Work;
use crate::{Code, Handle, Outcome, Refusal, array, give};

/// The values of `CUstreamCaptureMode`.
pub const GLOBAL: u32 = 0;
pub const THREAD_LOCAL: u32 = 1;
pub const RELAXED: u32 = 2;

pub(crate) struct Capture {
    context: Handle,
    thread: ThreadId,
    mode: u32,
    is_invalid: bool,
    work: Vec<Work>,
}

thread_local! {
    static MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

impl Capture {
    pub(crate) fn add(&mut self, work: impl IntoIterator<Item = Work>) -> Outcome {
        require!(
            !self.is_invalid,
            CaptureInvalidated,
            "an earlier call broke the capture"
        );
        self.work.extend(work);
        Ok(())
    }
}

impl Driver {
    /// Refuses a call if it conflicts with a capture, which is then invalid.
    fn forbid(
        &mut self,
        code: Code,
        reason: &str,
        conflicts: impl Fn(Handle, &Capture) -> bool,
    ) -> Outcome {
        let mut outcome = Ok(());
        for (&stream, capture) in &mut self.captures {
            if conflicts(stream, capture) {
                capture.is_invalid = true;
                outcome = Err(Refusal(code, reason.to_owned()));
            }
        }
        outcome
    }

    /// For what the header calls a potentially unsafe call: one that allocates, frees or waits.
    pub(crate) fn forbid_in_strict_capture(&mut self) -> Outcome {
        let (mode, thread) = (MODE.get(), thread::current().id());
        let reason = "it may not be called during a capture, unless the mode is relaxed";
        self.forbid(Code::CaptureUnsupported, reason, |_, capture| {
            match capture.thread == thread {
                true => mode != RELAXED && capture.mode != RELAXED,
                false => mode == GLOBAL && capture.mode == GLOBAL,
            }
        })
    }

    /// For a call that involves every stream of the current context.
    pub(crate) fn forbid_in_any_capture(&mut self, code: Code) -> Outcome {
        let current = self.current()?;
        let reason = "it involves every stream, and one is being captured";
        self.forbid(code, reason, |_, capture| capture.context == current)
    }

    pub(crate) fn forbid_if_captured(&mut self, stream: Handle, code: Code) -> Outcome {
        self.forbid(code, "the stream is being captured", |captured, _| {
            captured == stream
        })
    }
}

exports! {
    fn cuStreamBeginCapture_v2(driver, stream: Handle, mode: u32) {
        require!(mode <= RELAXED, InvalidValue, "{mode} is no mode");
        require!(!crate::stream::is_default(stream), CaptureUnsupported, "the default stream cannot be captured");
        driver.end(stream)?;
        require!(!driver.captures.contains_key(&stream), IllegalState, "the stream is being captured already");
        let (context, thread) = (driver.current()?, thread::current().id());
        driver.captures.insert(stream, Capture { context, thread, mode, is_invalid: false, work: Vec::new() });
        Ok(())
    }

    fn cuStreamEndCapture(driver, stream: Handle, graph: *mut Handle) {
        give(graph, 0)?;
        require!(driver.captures.contains_key(&stream), IllegalState, "the stream is not being captured");
        let capture = find(&mut driver.captures, stream)?;
        require!(capture.mode == RELAXED || capture.thread == thread::current().id(), CaptureWrongThread, "another thread began it");
        let capture = driver.captures.remove(&stream).expect("it was found");
        require!(!capture.is_invalid, CaptureInvalidated, "an earlier call broke the capture");
        give(graph, driver.chain(capture.work))
    }

    fn cuStreamIsCapturing(driver, stream: Handle, status: *mut u32) {
        driver.current()?;
        give(status, driver.captures.get(&stream).map_or(0, |capture| 1 + u32::from(capture.is_invalid)))
    }

    fn cuThreadExchangeStreamCaptureMode(_, mode: *mut u32) {
        let wanted = array(mode, 1)?[0];
        require!(wanted <= RELAXED, InvalidValue, "{wanted} is no mode");
        give(mode, MODE.replace(wanted))
    }
}
