//! Attention against float64, on the device that `TILEWRIGHT_DEVICE` names.

mod barriers;
mod case;
mod counts;
mod faults;
mod placed;
mod properties;
mod refusals;
mod schedules;
#[path = "../operations/support.rs"]
mod support;

use support::{archs, device, for_cases};
