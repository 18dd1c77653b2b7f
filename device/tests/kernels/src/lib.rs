//! Kernels that test the device crate, and kernels with planted hazards.
#![no_std]

pub mod arithmetic;
pub mod atomics;
pub mod copies;
pub mod fragments;
pub mod groups;
pub mod hazards;
pub mod products;
pub mod refills;
pub mod roles;
pub mod warps;
