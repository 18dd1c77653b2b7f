//! Kernels from outside the project, each of which states its verdict in comments.

use std::num::NonZeroUsize;

use tilewright_emulator::{FaultKind, Launch, Memory, Module, Options};

/// The starts of the names of those about global memory.
const KINDS: [&str; 4] = ["flag-", "global-", "equal-stores-", "bulk-store-"];

fn check(name: &str, text: &str, options: &Options) {
    let setting = |key: &str| {
        let values = text
            .lines()
            .filter_map(|line| line.strip_prefix(&format!("// {key}: ")));
        Vec::from_iter(values.flat_map(str::split_whitespace))
    };
    let extent = |key| {
        [
            setting(key)
                .first()
                .map_or(1, |count| count.parse().unwrap()),
            1,
            1,
        ]
    };
    let (mut memory, mut words) = (Memory::new(), [0_u32; 1024]);
    let buffer = memory.allocate(4096).unwrap();
    memory.write(buffer, bytemuck::cast_slice(&words)).unwrap();
    let launch = Launch::new("kernel", extent("grid"), extent("block"))
        .cluster(extent("cluster"))
        .parameters(buffer.to_le_bytes());
    let outcome = Module::parse(text)
        .unwrap()
        .launch(&mut memory, &launch, options);
    match (setting("expect")[0], outcome) {
        ("clean", Ok(_)) => {
            memory
                .read(buffer, bytemuck::cast_slice_mut(&mut words))
                .unwrap();
            let expected = setting("words");
            assert_eq!(
                words.map(|word| word.to_string())[..expected.len()],
                expected,
                "{name}"
            );
        }
        ("hazard", Err(error)) => {
            let fault = error.fault().unwrap();
            let line = |number: u32| text.lines().nth(number as usize - 1).unwrap();
            let mut sites = fault.other.iter().chain([&fault.site]);
            assert_eq!(fault.kind, FaultKind::GlobalConflict, "{name}: {fault}");
            assert!(
                sites.all(|site| line(site.ptx_line).ends_with("// here")),
                "{name}: {fault}"
            );
        }
        (expected, outcome) => panic!("{name} should be {expected}, and gave {:?}", outcome.err()),
    }
}

#[test]
fn exchanges_through_global_memory_get_their_verdicts() {
    let Some(folder) = tilewright_testing::shared_file("hazards") else {
        return;
    };
    let mut checked = 0;
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_string_lossy();
        if KINDS.iter().any(|kind| name.starts_with(kind)) {
            for threads in [1, 2, 4] {
                let mut options = Options::default();
                options.host_threads = NonZeroUsize::new(threads);
                check(&name, &std::fs::read_to_string(&path).unwrap(), &options);
            }
            checked += 1;
        }
    }
    assert!(checked >= KINDS.len());
}
