//! Standard output and standard error: text that never stops a command, and progress.

use std::fmt::Display;
use std::io::{self, ErrorKind, Stdout, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const TICK: Duration = Duration::from_millis(200);
const COUNTED: &str = "{bar:30} {pos}/{len} {elapsed} {msg}";
const UNCOUNTED: &str = "{spinner} {elapsed} {msg}";

/// Standard output that keeps its first error for the end, so that a command goes on to save its files.
pub(crate) struct Text {
    stdout: Stdout,
    status: io::Result<()>,
}

impl Text {
    pub(crate) fn new() -> Self {
        Self {
            stdout: io::stdout(),
            status: Ok(()),
        }
    }

    /// A closed pipe is no error: a reader such as `head` has all that it wants.
    pub(crate) fn close(self) -> io::Result<()> {
        match self.status {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            other => other,
        }
    }
}

impl Write for Text {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.status.is_ok() {
            self.status = (self.stdout.write_all(bytes)).and_then(|()| self.stdout.flush());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A line on standard error. `eprintln!` would panic if that is closed or full.
pub(crate) fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

/// A bar on standard error, if that is a terminal.
pub(crate) fn progress(steps: usize) -> ProgressBar {
    let bar = ProgressBar::new(steps as u64).with_style(style(COUNTED));
    bar.enable_steady_tick(TICK);
    bar
}

/// Does work that has no steps to count, and shows the time that it has taken.
pub(crate) fn wait_for<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    watch(message, &|| (0, 0), work)
}

/// Does work, and shows the steps done and the steps in all that `count` gives meanwhile.
pub(crate) fn watch<T>(
    message: &'static str,
    count: &(dyn Fn() -> (u64, u64) + Sync),
    work: impl FnOnce() -> T,
) -> T {
    let (mut work, mut result) = (Some(work), None);
    draw_during(message, count, &mut || {
        result = work.take().map(|own| own())
    });
    result.expect("the work was done")
}

/// It is not generic, so that its thread is compiled once.
fn draw_during(
    message: &'static str,
    count: &(dyn Fn() -> (u64, u64) + Sync),
    work: &mut dyn FnMut(),
) {
    thread::scope(|scope| {
        // Dropping the sender ends the bar, even if the work panics.
        let (_sender, end) = mpsc::channel::<()>();
        scope.spawn(move || {
            let bar = ProgressBar::no_length().with_message(message);
            while end.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let (done, all) = count();
                bar.set_style(style(if all == 0 { UNCOUNTED } else { COUNTED }));
                bar.update(|state| {
                    state.set_len(all);
                    state.set_pos(done);
                });
            }
            bar.finish_and_clear();
        });
        work();
    });
}
