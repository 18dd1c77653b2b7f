//! The stack of a kernel whose need the driver cannot tell.

use tilewright_emulator::{FaultKind, Launch, Memory, Module, Options};

const FUNCTIONS: &str = "
.version 8.0 .target sm_80 .address_size 64
.func large() { .local .b8 room[10000]; ret; }
.func odd(.reg .b32 left);
.func even(.reg .b32 left) { .reg .pred p; setp.eq.u32 p, left, 0; @!p call odd, (left); ret; }
.func odd(.reg .b32 left) { .local .b8 room[100]; sub.u32 left, left, 1; call even, (left); ret; }
.entry direct() { call large; call large; }
.entry pointer() { .reg .b64 d; mov.u64 d, large; any: .callprototype _ (); call d, (), any; }
.entry cycle(.param .u32 turns) { .reg .b32 r; ld.param.u32 r, [turns]; call even, (r); }
";

#[test]
fn only_pointers_and_recursion_need_a_reserve() {
    let module = Module::parse(FUNCTIONS).unwrap();
    let reserve = |name| module.stack_to_reserve(module.entry(name).unwrap());
    assert_eq!(reserve("direct"), None);
    assert_eq!(reserve("cycle"), Some(8192));
    assert!((10_100..10_400).contains(&reserve("pointer").unwrap()));
}

#[test]
fn a_call_past_the_reserve_is_reported() {
    let module = Module::parse(FUNCTIONS).unwrap();
    let run = |name, parameters: &[u8], stack| {
        let launch = Launch::new(name, [1; 3], [1; 3]).parameters(parameters);
        let launch = launch.stack_bytes(stack);
        module.launch(&mut Memory::new(), &launch, &Options::default())
    };
    run("pointer", &[], 10_400).unwrap();
    run("cycle", &[30, 0, 0, 0], 8192).unwrap();
    for outcome in [
        run("pointer", &[], 8192),
        run("cycle", &[90, 0, 0, 0], 8192),
    ] {
        let error = outcome.unwrap_err();
        assert_eq!(error.fault().unwrap().kind, FaultKind::OutOfBounds);
        assert!(error.to_string().contains("8192 are reserved"), "{error}");
    }
}
