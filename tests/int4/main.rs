//! Products with 4-bit weights against float64, on the device that `TILEWRIGHT_DEVICE` names.

mod barriers;
mod counts;
mod faults;
mod format;
#[allow(dead_code, reason = "the other operations use more of it")]
#[path = "../operations/framed.rs"]
mod framed;
mod products;
mod refusals;
#[allow(dead_code, reason = "as above")]
#[path = "../operations/support.rs"]
mod support;
mod weights;

use support::{archs, device_of, for_cases};
