//! Small kernels in PTX, each for one behaviour of the emulator.

mod arithmetic;
mod async_hazards;
mod compiled;
mod control;
mod exchanges;
mod harness;
mod hazards;
mod host;
mod matrices;
mod profile;
mod verdicts;
mod warps;
