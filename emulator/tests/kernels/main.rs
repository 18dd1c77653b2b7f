//! Small kernels in PTX, each for one behaviour of the emulator.

mod arithmetic;
mod async_hazards;
mod clusters;
mod compiled;
mod control;
mod exchanges;
mod grids;
mod harness;
mod hazards;
mod host;
mod im2col;
mod matrices;
mod printing;
mod profile;
mod proxies;
mod resources;
mod stacks;
mod verdicts;
mod versions;
mod warps;
