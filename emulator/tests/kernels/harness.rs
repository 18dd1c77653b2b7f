//! Wraps a few lines of PTX in a kernel, and runs it.

use std::num::NonZeroUsize;

use tilewright_emulator::{
    ClusterOrder, Error, Fault, FaultKind, Launch, Memory, Module, Options, Report, Swizzle,
    TensorMap, TensorType,
};

/// The words of the buffer `data`, each of which starts as its own index.
pub(crate) const WORDS: usize = 4096;

const ENTRY: &str = "
.extern .shared .align 1024 .b8 dynamic[];
.entry test(.param .align 64 .b8 tensor_map[128], .param .u64 pointer) ";

/// `map` has 8×8 boxes of `data` as a 64×64 matrix. `mine` and `slot` are the thread's own word
/// of `data` and of shared memory, and `full` and `empty` are places for mbarriers.
const PROLOGUE: &str = " {
.reg .pred p, q, leader;
.reg .b16 h<4>;
.reg .b32 r<16>, thread, warp, block, smem, slot, full, empty;
.reg .b64 d<4>, data, mine, map;
mov.u32 thread, %tid.x; mov.u32 block, %ctaid.x; shr.u32 warp, thread, 5; setp.eq.u32 leader, thread, 0;
ld.param.u64 data, [pointer]; mad.wide.u32 mine, thread, 4, data;
mov.b64 map, tensor_map; cvta.param.u64 map, map;
mov.u32 smem, dynamic; mad.lo.u32 slot, thread, 4, smem; add.u32 full, smem, 8176; add.u32 empty, smem, 8184;
.loc 1 7 3
";

#[derive(Clone)]
pub(crate) struct Kernel {
    /// What comes before the entry.
    pub(crate) items: String,
    /// What comes between its parameters and its body.
    pub(crate) directives: String,
    pub(crate) body: String,
    pub(crate) threads: u32,
    pub(crate) blocks: u32,
    pub(crate) cluster: u32,
    pub(crate) starts_early: bool,
    pub(crate) options: Options,
    pub(crate) map: fn(u64) -> TensorMap,
}

pub(crate) fn kernel(threads: u32, body: &str) -> Kernel {
    let map = |data| {
        TensorMap::tiled(TensorType::U32, data, &[64, 64], &[256], &[8, 8]).swizzle(Swizzle::None)
    };
    Kernel {
        items: String::new(),
        directives: String::new(),
        body: body.into(),
        threads,
        blocks: 1,
        cluster: 1,
        starts_early: false,
        options: Options::default(),
        map,
    }
}

impl Kernel {
    pub(crate) fn text(&self) -> String {
        let Self {
            items,
            directives,
            body,
            ..
        } = self;
        format!(
            ".version 8.7\n.target sm_90a\n.address_size 64\n.file 1 \"src/lib.rs\"\n{items}{ENTRY}{directives}{PROLOGUE}{body}\n}}"
        )
    }

    pub(crate) fn try_run(&self) -> Result<(Vec<u32>, Report), Error> {
        let mut memory = Memory::new();
        let mut words: Vec<u32> = (0..WORDS as u32).collect();
        let data = memory.allocate(4 * WORDS as u64)?;
        memory.write(data, bytemuck::cast_slice(&words))?;
        let parameters = [&(self.map)(data).encode()?[..], &data.to_le_bytes()].concat();
        let launch = Launch::new("test", [self.blocks, 1, 1], [self.threads, 1, 1])
            .cluster([self.cluster, 1, 1])
            .shared_bytes(8192)
            .parameters(parameters);
        let launch = if self.starts_early {
            launch.start_early()
        } else {
            launch
        };
        let report = Module::parse(&self.text())?.launch(&mut memory, &launch, &self.options)?;
        memory.read(data, bytemuck::cast_slice_mut(&mut words))?;
        Ok((words, report))
    }

    #[track_caller]
    pub(crate) fn run(&self) -> (Vec<u32>, Report) {
        match self.try_run() {
            Ok(result) => result,
            Err(error) => panic!("{error}\n{}", self.body),
        }
    }

    /// Each thread's own word of `data` after the run.
    #[track_caller]
    pub(crate) fn words(&self) -> Vec<u32> {
        self.run().0[..self.threads as usize].to_vec()
    }

    #[track_caller]
    pub(crate) fn fault(&self, kind: FaultKind) -> Fault {
        match self.try_run() {
            Err(Error::Fault(fault)) if fault.kind == kind => *fault,
            Err(other) => panic!("expected {kind}, found {other}"),
            Ok(_) => panic!("expected {kind}, and nothing was reported\n{}", self.body),
        }
    }

    /// Keeps the body's unmarked lines, and those that start with `sign`.
    pub(crate) fn version(&self, sign: char) -> Self {
        let lines = self.body.lines().map(str::trim).filter_map(|line| {
            line.strip_prefix(sign)
                .or((!line.starts_with(['+', '-'])).then_some(line))
        });
        Self {
            body: lines.collect::<Vec<_>>().join("\n"),
            ..self.clone()
        }
    }

    /// The body is a patch. Before it, the kernel must fail at the lines that end in `// !`;
    /// after it, the kernel must pass.
    #[track_caller]
    pub(crate) fn plant(&self, kind: FaultKind) -> Fault {
        self.version('+').run();
        let planted = self.version('-');
        let fault = planted.fault(kind);
        let marked: Vec<u32> = planted
            .text()
            .lines()
            .zip(1..)
            .filter(|(line, _)| line.ends_with("// !"))
            .map(|(_, number)| number)
            .collect();
        let mut named: Vec<u32> = fault
            .other
            .iter()
            .chain([&fault.site])
            .map(|site| site.ptx_line)
            .collect();
        named.sort_unstable();
        named.dedup();
        assert_eq!(named, marked, "{fault}");
        assert!(
            fault.to_string().contains("kernel `test`")
                && fault.to_string().contains("src/lib.rs:"),
            "{fault}"
        );
        fault
    }
}

/// Options for each way in which clusters can start: one at a time in several orders, and together.
pub(crate) fn schedules() -> impl Iterator<Item = Options> {
    use ClusterOrder::{Forward, Reversed, Shuffled};
    let ways = [
        (1, Forward),
        (1, Reversed),
        (1, Shuffled(1)),
        (2, Shuffled(2)),
        (4, Forward),
    ];
    ways.into_iter().map(|(resident, order)| {
        let mut options = Options::default();
        options.resident_clusters = NonZeroUsize::new(resident);
        options.cluster_order = order;
        options
    })
}

pub(crate) fn each(count: u32, value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..count).map(value).collect()
}

/// Spins until the phase of this parity is over.
pub(crate) fn wait(barrier: &str, parity: u32) -> String {
    format!(
        "{{ again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 q, [{barrier}], {parity}; @!q bra again; }}"
    )
}
