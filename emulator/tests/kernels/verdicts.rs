//! Kernels from outside the project, each of which states its verdict in comments.

use std::num::NonZeroUsize;

use tilewright_emulator::{
    Error, FaultKind, Launch, Memory, Module, Options, Report, TensorMap, TensorType,
};

struct Case {
    name: String,
    text: String,
}

impl Case {
    fn settings(&self, key: &str) -> Vec<&str> {
        let start = format!("// {key}: ");
        Vec::from_iter(
            self.text
                .lines()
                .filter_map(|line| line.strip_prefix(&start)),
        )
    }

    fn extent(&self, key: &str) -> [u32; 3] {
        let count = self
            .settings(key)
            .first()
            .map(|count| count.parse().unwrap());
        [count.unwrap_or(1), 1, 1]
    }

    fn is_marked(&self, line: u32) -> bool {
        let text = self.text.lines().nth(line as usize - 1);
        text.is_some_and(|text| text.ends_with("// here"))
    }

    fn run(&self, options: &Options) -> Result<([u32; 1024], Report), Error> {
        let (mut memory, mut words) = (Memory::new(), [0; 1024]);
        let buffer = memory.allocate(4096)?;
        memory.write(buffer, bytemuck::cast_slice(&words))?;
        let mut parameters = buffer.to_le_bytes().to_vec();
        if self.settings("map") == ["yes"] {
            let map = TensorMap::tiled(TensorType::U32, buffer, &[16, 16], &[64], &[4, 2]);
            let address = memory.allocate(128)?;
            memory.write(address, &map.encode()?)?;
            parameters.extend(address.to_le_bytes());
        }
        let launch = Launch::new("kernel", self.extent("grid"), self.extent("block"))
            .cluster(self.extent("cluster"))
            .parameters(parameters);
        let report = Module::parse(&self.text)?.launch(&mut memory, &launch, options)?;
        memory.read(buffer, bytemuck::cast_slice_mut(&mut words))?;
        Ok((words, report))
    }

    fn check(&self, options: &Options) {
        let (name, expected) = (&self.name, self.settings("expect")[0]);
        let error = match self.run(options) {
            Err(error) => error,
            Ok((words, report)) => {
                assert_eq!(expected, "clean", "nothing was reported of {name}");
                let stated = self.settings("words").join(" ");
                let stated = Vec::from_iter(
                    stated
                        .split_whitespace()
                        .map(|word| word.parse::<u32>().unwrap()),
                );
                assert_eq!(words[..stated.len()], stated, "{name}");
                return assert_eq!(
                    Vec::from_iter(report.output.lines()),
                    self.settings("prints"),
                    "{name}"
                );
            }
        };
        let is_right = match (expected, &error) {
            (_, Error::Fault(fault)) if fault.kind == FaultKind::Unsupported => false,
            ("hazard" | "refused", Error::Fault(fault)) => {
                let mut sites = fault.other.iter().chain([&fault.site]);
                fault.kind != FaultKind::EndlessLoop
                    && sites.any(|site| self.is_marked(site.ptx_line))
            }
            ("refused", Error::Parse { line, .. }) => self.is_marked(*line),
            ("refused", Error::Launch { .. }) | ("endless", Error::Fault(_)) => true,
            _ => false,
        };
        assert!(is_right, "{name} should be {expected}, and gave: {error}");
    }
}

#[test]
fn each_gets_its_verdict_on_any_number_of_host_threads() {
    let Some(folder) = tilewright_testing::shared_file("hazards") else {
        return;
    };
    let mut checked = 0;
    for path in folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        if path.extension().is_some_and(|extension| extension == "ptx") {
            let case = Case {
                name: path.display().to_string(),
                text: std::fs::read_to_string(&path).unwrap(),
            };
            for threads in [1, 2, 5] {
                let mut options = Options::default();
                options.host_threads = NonZeroUsize::new(threads);
                case.check(&options);
            }
            checked += 1;
        }
    }
    assert!(checked >= 30, "only {checked} were found");
}
