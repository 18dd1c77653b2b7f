//! The stock operations against float64, on the device that `TILEWRIGHT_DEVICE` names.

mod atoms;
mod barriers;
mod conv_plans;
mod convolutions;
mod coverage;
mod faults;
mod finishes;
mod framed;
mod fused;
mod grouped;
mod large;
mod plans;
mod products;
mod recipes;
mod refusals;
mod schedules;
mod support;
#[cfg(feature = "tune")]
mod tuning;
mod variants;

use support::{archs, device, device_of, for_cases};
