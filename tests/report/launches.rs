//! The profile of launches, and the assertion on them. `tests/new.rs` has both on a kernel in Rust.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tilewright::host::{Function, LaunchShape, Parameters};
use tilewright::report::{Line, Profile, assert_no_spill_or_conflict};
use tilewright::{Arch, Device, DeviceTensor, Ptx, Stream};

/// Runs a kernel of one warp twice. In its body, `lane` is the thread and `data` a buffer of zeros.
fn run(directives: &str, body: &str) -> (Stream, [Ptx; 1]) {
    let ptx = format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n.file 1 \"k.rs\"
         .visible .entry k(.param .u64 buffer) {directives} {{
             .reg .b32 lane, r<80>; .reg .b64 data, at; .shared .align 4 .b32 tile[1024];
             ld.param.u64 data, [buffer]; cvta.to.global.u64 data, data; mov.u32 lane, %tid.x;
             {body}
         }}"
    );
    let (device, ptx) = (Device::emulator(), &*ptx.leak());
    let stream = Stream::new(&device).unwrap();
    let mut data = DeviceTensor::<u32>::zeros(&device, &[4096]).unwrap();
    let parameters = Parameters::new(&device).pointer_mut(data.device_slice_mut());
    let function = Function::load(&device, ptx, "k").unwrap();
    // SAFETY: the emulator reports a race or a bad address.
    let launch = unsafe { function.prepare(LaunchShape::new(1, 32), parameters.unwrap()) }.unwrap();
    (0..2).for_each(|_| stream.run(&launch).unwrap());
    (stream, [Ptx::new("k", Arch::Sm80, ptx, ptx)])
}

/// A load and a store whose lanes are this many words apart.
fn copy(line: usize, stride: usize) -> String {
    format!(
        "\n.loc 1 {line} 5
         mad.wide.u32 at, lane, {0}, data; ld.global.b32 r0, [at];
         mov.u32 r1, tile; mad.lo.u32 r1, lane, {0}, r1; st.shared.b32 [r1], r0; bar.sync 0;",
        4 * stride
    )
}

fn complaint(stream: &Stream, kernels: &[Ptx]) -> Option<String> {
    let assertion = AssertUnwindSafe(|| assert_no_spill_or_conflict(kernels, stream));
    Some(*catch_unwind(assertion).err()?.downcast().unwrap())
}

#[test]
fn lines_are_summed_and_the_worst_comes_first() {
    let body = [(1, 2), (2, 1), (3, 32), (1, 2)].map(|(line, stride)| copy(line, stride));
    let profile = Profile::take(&run("", &body.concat()).0).unwrap();
    let conflicts = profile.bank_conflicts();
    let places = |lines: &[&Line]| Vec::from_iter(lines.iter().map(|line| line.place.clone()));
    assert_eq!(places(&conflicts), ["k.rs:3:5", "k.rs:1:5"]);
    assert_eq!(
        profile.to_string(),
        "bank conflicts  per request  at
            62        31.00  k.rs:3:5, `st.shared.b32` in `k`
             4         1.00  k.rs:1:5, `st.shared.b32` in `k`
wasted sectors  per request  at
            56        28.00  k.rs:3:5, `ld.global.b32` in `k`
            16         4.00  k.rs:1:5, `ld.global.b32` in `k`\n"
    );
}

#[test]
fn the_assertion_fails_on_a_conflict_a_spill_or_nothing_to_judge() {
    let check = |(stream, kernels): &(Stream, [Ptx; 1]), given: usize, cause: &str| {
        let text = complaint(stream, &kernels[..given]).expect(cause);
        assert!(text.contains(cause), "{text}");
    };
    let conflicting = run("", &copy(7, 2));
    check(&conflicting, 1, "k.rs:7:5");
    check(&conflicting, 1, "no kernel has run");
    check(&run("", &copy(7, 1)), 0, "not among the kernels given");
    if !tilewright_testing::has_cuda_tools() {
        return;
    }

    // Volatile accesses keep their order, so all 80 values are live at once.
    let each = |line: fn(usize) -> String| String::from_iter((0..80).map(line));
    let body = "mad.wide.u32 at, lane, 512, data;".to_owned()
        + &each(|index| format!("ld.volatile.global.b32 r{index}, [at+{}];", 4 * index))
        + &each(|index| format!("st.volatile.global.b32 [at+{}], r{index};", 4 * index));
    check(&run(".maxnreg 32", &body), 1, "registers spill");
    let (stream, kernels) = run("", &body);
    assert_eq!(complaint(&stream, &kernels), None);
}
