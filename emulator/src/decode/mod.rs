//! Turns the syntax tree into a [`Program`], once.

mod atomic;
mod bits;
mod control;
mod convert;
mod copy;
mod decoder;
mod float;
mod integer;
mod map;
mod matrix;
mod memory;
mod names;
mod order;
mod sync;

use rustc_hash::FxHashMap;

pub(crate) use atomic::combine;
use decoder::{Decoder, Refusal};
use names::{Binding, Names};

use crate::parse::{Declaration, Operand, Routine, Statement, Syntax};
use crate::program::{Constant, Function, Instruction, Op, Program, Space, Variable};
use crate::{Entry, Error, Parameter};

/// A variable is filled in at the first launch, so the host must really have its memory.
const MAX_VARIABLE_BYTES: u64 = 1 << 30;

/// The functions and variables of a module, by name.
type Globals<'a> = FxHashMap<&'a str, Binding<'a>>;

pub(crate) fn module(syntax: &Syntax<'_>) -> Result<(Program, Vec<Entry>), Error> {
    let mut program = Program {
        files: syntax.files.clone(),
        ..Program::default()
    };
    let mut globals = Globals::default();
    let routines = definitions(syntax)?;
    for (index, routine) in routines.iter().enumerate() {
        globals.insert(routine.name, Binding::Constant(Constant::Function(index)));
    }
    for (index, variable) in syntax.variables.iter().enumerate() {
        globals.insert(
            variable.name,
            Binding::Variable(index, variable.space.unwrap_or(Space::Global)),
        );
    }
    for declared in &syntax.variables {
        program.variables.push(variable(declared, &globals)?);
    }
    let mut entries = Vec::new();
    for (index, routine) in routines.into_iter().enumerate() {
        let entry = routine.is_entry.then(|| entry(routine, index));
        let function = function(routine, entry.as_ref(), &globals, &mut program)?;
        entries.extend(entry.filter(|_| function.start.is_some()));
        program.functions.push(function);
    }
    Ok((program, entries))
}

/// Each function once: its definition, or its prototype if it has none.
fn definitions<'a, 's>(syntax: &'s Syntax<'a>) -> Result<Vec<&'s Routine<'a>>, Error> {
    let mut routines: Vec<&Routine> = Vec::new();
    let mut indices = FxHashMap::default();
    for routine in &syntax.routines {
        let index = *indices.entry(routine.name).or_insert(routines.len());
        match routines.get_mut(index) {
            None => routines.push(routine),
            Some(earlier) if earlier.body.is_none() => *earlier = routine,
            Some(_) if routine.body.is_none() => {}
            Some(_) => {
                return Err(Error::parse(
                    routine.line,
                    format!("`{}` is defined twice", routine.name),
                ));
            }
        }
    }
    Ok(routines)
}

fn variable(declared: &Declaration<'_>, globals: &Globals<'_>) -> Result<Variable, Error> {
    let refuse = |why: &str| Error::parse(declared.line, format!("`{}` {why}", declared.name));
    let space = declared
        .space
        .filter(|space| matches!(space, Space::Global | Space::Constant | Space::Shared));
    let value = |operand: &Operand<'_>| match *operand {
        Operand::Name { name, offset, .. } => globals
            .get(name)
            .and_then(|binding| binding.address(offset)),
        _ => names::literal(operand, declared.element.scalar).map(Constant::Value),
    };
    let initial = declared.initial.iter().map(|operand| match operand {
        Operand::Byte(shift, address) => Some((value(address)?, *shift)),
        _ => Some((value(operand)?, 0)),
    });
    if declared.size() > Some(MAX_VARIABLE_BYTES) {
        return Err(refuse(&format!(
            "is larger than the emulator's limit of {MAX_VARIABLE_BYTES} bytes"
        )));
    }
    Ok(Variable {
        space: space.ok_or_else(|| refuse("must be declared inside a function"))?,
        size: declared.size(),
        alignment: declared.alignment,
        element_bytes: declared.element.bytes(),
        initial: initial.collect::<Option<_>>().ok_or_else(|| {
            refuse("starts with a value that is neither a number nor a known address")
        })?,
    })
}

fn entry(routine: &Routine<'_>, function: usize) -> Entry {
    let mut end = 0_usize;
    let parameters = routine.parameters.iter().map(|declared| {
        let size = declared.size().unwrap_or(0).min(u32::MAX.into()) as usize;
        let alignment = declared.alignment as usize;
        let offset = end.next_multiple_of(alignment);
        end = offset + size;
        Parameter {
            name: declared.name.to_owned(),
            offset,
            size,
            alignment,
        }
    });
    let extents = |name| {
        let numbers = routine.directives.get(name)?;
        Some([0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1)))
    };
    Entry {
        name: routine.name.to_owned(),
        parameters: parameters.collect(),
        max_block: extents("maxntid"),
        required_block: extents("reqntid"),
        required_cluster: extents("reqnctapercluster"),
        max_cluster_blocks: extents("maxclusterrank").map(|[count, ..]| count),
        min_blocks_per_processor: extents("minnctapersm").map(|[count, ..]| count),
        max_registers: extents("maxnreg").map(|[count, ..]| count),
        function,
    }
}

fn function<'a>(
    routine: &Routine<'a>,
    entry: Option<&Entry>,
    globals: &Globals<'a>,
    program: &mut Program,
) -> Result<Function, Error> {
    let name = routine.name.to_owned();
    let Some(body) = &routine.body else {
        return Ok(Function {
            name,
            ..Function::default()
        });
    };
    let start = program.code.len();
    let mut names = Names::new(
        routine,
        body,
        entry,
        globals,
        start as u32,
        &mut program.variables,
    )?;
    for statement in &body.statements {
        program
            .code
            .push(instruction(statement, &mut names, program.functions.len())?);
    }
    order::rank(&mut program.code[start..], start as u32);
    order::mark_retries(&mut program.code[start..], start as u32);
    Ok(Function {
        name,
        start: Some(start as u32),
        ..names.function
    })
}

fn instruction<'a>(
    statement: &Statement<'a>,
    names: &mut Names<'a, '_>,
    function: usize,
) -> Result<Instruction, Error> {
    let opcode = [&[statement.name], &statement.modifiers[..]]
        .concat()
        .join(".");
    let malformed = |why| Error::parse(statement.line, format!("`{opcode}`: {why}"));
    let mut decoder = Decoder::new(statement, names);
    let guard = statement
        .guard
        .as_ref()
        .map(|guard| decoder.predicate_of(guard))
        .transpose();
    let guard =
        guard.map_err(|(Refusal::Malformed(why) | Refusal::Unsupported(why))| malformed(why))?;
    let op = match operation(&mut decoder).and_then(|op| decoder.finish().map(|()| op)) {
        Ok(op) => op,
        Err(Refusal::Unsupported(why)) => Op::Unsupported(why),
        Err(Refusal::Malformed(why)) => return Err(malformed(why)),
    };
    let compares = statement.name == "setp" && matches!(op, Op::Compute(_));
    let compared_bits = statement
        .modifiers
        .last()
        .filter(|_| compares)
        .and_then(|word| word.strip_prefix(['s', 'u', 'b'])?.parse().ok());
    Ok(Instruction {
        op,
        guard,
        targets: decoder.targets,
        sources: decoder.sources,
        function,
        rank: 0,
        loop_rank: 0,
        loop_depth: 0,
        compared_bits,
        is_retried: false,
        opcode: opcode.into(),
        line: statement.line,
        location: statement.location,
    })
}

fn operation(d: &mut Decoder<'_, '_, '_>) -> Result<Op, Refusal> {
    match d.name() {
        "add" | "sub" | "mul" | "mad" | "div" | "min" | "max" | "abs" | "neg"
            if d.has_float_type() =>
        {
            float::decode(d)
        }
        "fma" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" | "copysign"
        | "testp" => float::decode(d),
        "add" | "sub" | "mul" | "mad" | "div" | "rem" | "min" | "max" | "abs" | "neg" | "addc"
        | "subc" | "madc" | "mul24" | "mad24" | "sad" | "dp4a" | "dp2a" => integer::decode(d),
        "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" | "shf" | "popc" | "clz" | "brev"
        | "bfind" | "bfe" | "bfi" | "bmsk" | "szext" | "prmt" | "lop3" => bits::decode(d),
        "mov" => convert::copy(d),
        "cvt" => convert::convert(d),
        "setp" | "set" | "selp" | "slct" => convert::compare(d),
        "st" | "red" if d.flag("async") => copy::to_peer(d),
        "ld" | "ldu" | "st" | "cvta" | "isspacep" | "mapa" | "getctarank" | "prefetch"
        | "prefetchu" | "createpolicy" | "applypriority" | "discard" => memory::decode(d),
        "atom" | "red" => atomic::decode(d),
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep"
        | "griddepcontrol" | "setmaxnreg" => control::decode(d),
        "bar" | "barrier" => sync::barrier(d),
        "mbarrier" => sync::mbarrier(d),
        "fence" | "membar" => sync::fence(d),
        "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => sync::collective(d),
        "cp" => copy::decode(d),
        "tensormap" => map::decode(d),
        "ldmatrix" | "stmatrix" | "movmatrix" | "mma" | "wgmma" => matrix::decode(d),
        name => Err(Refusal::Unsupported(format!(
            "the emulator does not know `{name}`"
        ))),
    }
}
