//! The process that uses the GPU.

mod check;
mod contest;
mod cublas;
mod cudnn;
mod gpu;
mod operations;
mod rival;

use std::io;

use anyhow::{Result, bail};
use tilewright::{Arch, bf16, e4m3};

use super::problem::Element::{Bf16, E4m3, F32};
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
        let outcome = hold(contest);
        let outcome = (gpu.survive(outcome)?).unwrap_or_else(|error| Outcome::failed(case, error));
        say(&Message::Done(Box::new(outcome)));
    }
    Ok(())
}

/// Holds a contest in the types that its problem names.
fn hold(contest: Contest<'_>) -> Result<Outcome> {
    let Contest { gpu, case, .. } = contest;
    match &case.problem {
        Problem::ScaledGemm(_) | Problem::GroupedGemm(_) if !gpu.device().supports(Arch::Sm90a) => {
            Ok(Outcome::skipped(case, "it needs a Hopper GPU"))
        }
        Problem::Gemm(product) if product.element == Bf16 => contest.hold::<bf16, bf16>(product),
        Problem::Gemm(product) if product.element == F32 => contest.hold::<f32, f32>(product),
        Problem::Conv(layer) => contest.hold::<bf16, bf16>(layer),
        Problem::Convert(conversion) => match (conversion.from, conversion.to) {
            (Bf16, Bf16) => contest.hold::<bf16, bf16>(conversion),
            (Bf16, F32) => contest.hold::<bf16, f32>(conversion),
            (F32, Bf16) => contest.hold::<f32, bf16>(conversion),
            (F32, F32) => contest.hold::<f32, f32>(conversion),
            (from, to) => bail!("no conversion from {from} to {to} is timed"),
        },
        Problem::ScaledGemm(product) => contest.hold::<e4m3, bf16>(product),
        Problem::Int4Gemm(product) => contest.hold::<bf16, bf16>(product),
        Problem::GroupedGemm(product) if product.element == Bf16 => {
            contest.hold::<bf16, bf16>(product)
        }
        Problem::GroupedGemm(product) if product.element == E4m3 => {
            contest.hold::<e4m3, bf16>(product)
        }
        Problem::Attention(attention) => contest.hold::<bf16, bf16>(attention),
        Problem::Gemm(_) | Problem::GroupedGemm(_) => bail!("it is not timed in this type"),
    }
}
