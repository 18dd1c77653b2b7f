//! The process that uses the GPU.

mod check;
mod contest;
mod cublas;
mod cudnn;
mod gpu;
mod operations;
mod rival;

use std::io;

use anyhow::Result;
use tilewright::bf16;

use super::problem::Element::{Bf16, F32};
use super::problem::Problem;
use super::protocol::{Message, Orders};
use super::results::Outcome;
use contest::Contest;
use gpu::Gpu;

pub(super) fn run() -> Result<()> {
    let orders = serde_json::from_reader(io::stdin().lock())?;
    if let Err(error) = serve(&orders) {
        say(&Message::Broken(format!("{error:#}")));
    }
    Ok(())
}

fn say(message: &Message) {
    let line = serde_json::to_string(message).expect("a message is plain data");
    println!("{line}");
}

/// Fails only if the GPU can no longer be used.
fn serve(orders: &Orders) -> Result<()> {
    let gpu = Gpu::open(orders)?;
    say(&Message::Opened(gpu.machine.clone()));
    for case in &orders.cases {
        let contest = Contest {
            gpu: &gpu,
            orders,
            case,
        };
        let outcome = match &case.problem {
            Problem::Gemm(product) => match product.element {
                Bf16 => contest.hold::<bf16, bf16>(product),
                F32 => contest.hold::<f32, f32>(product),
            },
            Problem::Conv(layer) => contest.hold::<bf16, bf16>(layer),
            Problem::Convert(conversion) => match (conversion.from, conversion.to) {
                (Bf16, Bf16) => contest.hold::<bf16, bf16>(conversion),
                (Bf16, F32) => contest.hold::<bf16, f32>(conversion),
                (F32, Bf16) => contest.hold::<f32, bf16>(conversion),
                (F32, F32) => contest.hold::<f32, f32>(conversion),
            },
        };
        let outcome = (gpu.survive(outcome)?).unwrap_or_else(|error| Outcome::failed(case, error));
        say(&Message::Done(Box::new(outcome)));
    }
    Ok(())
}
