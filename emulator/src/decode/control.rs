//! Branches, calls and the ends of threads.

use super::decoder::{Decoded, Decoder, WORD, malformed};
use super::names::Binding;
use crate::parse::Operand;
use crate::program::{Control, Op, Slot};

pub(super) fn decode(d: &mut Decoder<'_, '_, '_>) -> Decoded {
    d.ignore(&["uni"]);
    Ok(Op::Control(match d.name() {
        "bra" => {
            let name = name(d)?;
            Control::Branch(label(d, name)?)
        }
        "brx" if d.flag("idx") => {
            d.sources(1, WORD)?;
            let table = name(d)?;
            let Binding::BranchTargets(names) = d.find(table)? else {
                return malformed(format!("`{table}` is not a list of branch targets"));
            };
            Control::IndexedBranch(
                names
                    .into_iter()
                    .map(|name| label(d, name))
                    .collect::<Decoded<_>>()?,
            )
        }
        "call" => {
            let results = slots(d)?;
            d.sources(1, WORD)?;
            let arguments = slots(d)?;
            // An indirect call ends with its prototype.
            if !d.remaining().is_empty() {
                name(d)?;
            }
            Control::Call { arguments, results }
        }
        "ret" => Control::Return,
        "exit" => Control::Exit,
        "trap" | "brkpt" => Control::Trap,
        "nanosleep" => return d.ignore_rest().map(|_| Op::Sleep),
        "griddepcontrol" => {
            // Launches run one after another, so there is never a dependent to let start.
            let op = match d.one_of(&["wait", "launch_dependents"]) {
                Some("wait") => Op::AwaitPredecessor,
                other => d.required(other).map(|_| Op::Nothing)?,
            };
            return Ok(op);
        }
        "setmaxnreg" => {
            d.ignore(&["sync", "aligned", "u32"]);
            let direction = d.one_of(&["inc", "dec"]);
            let grows = d.required(direction)? == "inc";
            return match d.immediate()? {
                count @ 24..=256 if count % 8 == 0 => Ok(Op::SetRegisters {
                    count: count as u32,
                    grows,
                }),
                count => malformed(format!("{count} is not a multiple of 8 from 24 to 256")),
            };
        }
        _ => return d.required(None),
    }))
}

fn name<'a>(d: &mut Decoder<'a, '_, '_>) -> Decoded<&'a str> {
    match *d.operand()? {
        Operand::Name { name, .. } => Ok(name),
        _ => malformed("expected a label"),
    }
}

fn label<'a>(d: &mut Decoder<'a, '_, '_>, name: &'a str) -> Decoded<u32> {
    match d.find(name)? {
        Binding::Label(pc) => Ok(pc),
        _ => malformed(format!("`{name}` is not a label")),
    }
}

/// A call's results or arguments, if the next operand is a list.
fn slots(d: &mut Decoder<'_, '_, '_>) -> Decoded<Vec<Slot>> {
    let Some(Operand::List(items)) = d.remaining().first() else {
        return Ok(Vec::new());
    };
    d.operand()?;
    let slot = |item| {
        if let &Operand::Name { name, .. } = item
            && let Some(slot) = d.find(name)?.slot()
        {
            return Ok(slot);
        }
        d.value_of(item, WORD).map(Slot::Register)
    };
    items.iter().map(slot).collect()
}
