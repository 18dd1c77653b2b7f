//! The algebra on layout values, its notation, the calculator and the pictures.

mod calculator;
mod cases;
mod faults;
mod laws;
mod notation;
mod pictures;
mod printed;
mod questions;
#[path = "../common/shared.rs"]
mod shared;
mod support;
mod tiles;
