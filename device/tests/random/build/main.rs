//! Draws the kernels, and sorts them by what the documented rules say of each.

mod copies;
mod products;
mod shared;

use std::path::Path;
use std::{env, fs};

use fastrand::Rng;

/// A kernel, as the call of a macro.
struct Case {
    kernel: String,
    /// The call of the host's macro that runs it.
    check: String,
    /// Whether it keeps every rule, and so must compile.
    is_legal: bool,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn arch(rng: &mut Rng) -> &'static str {
    pick(rng, &["\"sm_80\"", "\"sm_90a\""])
}

fn setting(name: &str, default: u64) -> u64 {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

fn main() {
    let kinds: [fn(&mut Rng, &str) -> Case; 6] = [
        copies::by_threads,
        copies::by_cp_async,
        copies::by_tma,
        products::by_mma_sync,
        products::by_wgmma,
        products::by_wgmma,
    ];
    let mut rng = Rng::with_seed(setting("TILEWRIGHT_SEED", 1));
    let (mut kernels, mut checks, mut illegal) = (String::new(), String::new(), Vec::new());
    for (number, draw) in (0..setting("TILEWRIGHT_CASES", 42)).zip(kinds.iter().cycle()) {
        // Left to chance, most products would break a rule.
        let wants_legal = rng.u8(..4) > 0;
        let mut cases = (0..100).map(|_| draw(&mut rng, &format!("random_{number}")));
        let first = cases.next().unwrap();
        let case = match first.is_legal == wants_legal {
            true => first,
            false => cases
                .find(|case| case.is_legal == wants_legal)
                .unwrap_or(first),
        };
        if case.is_legal {
            kernels += &format!("{};\n", case.kernel);
            checks += &format!("$check!({:?}, {});\n", case.kernel, case.check);
        } else {
            illegal.push((format!("random_{number}"), case.kernel));
        }
    }
    let text = format!(
        "{kernels}
        /// Calls a macro with the source of each kernel, and what the host must know of it.
        #[macro_export]
        macro_rules! for_each_kernel {{ ($check:ident) => {{ {checks} }}; }}
        /// The name and the source of each kernel that breaks a rule.
        pub const ILLEGAL: &[(&str, &str)] = &{illegal:?};"
    );
    fs::write(
        Path::new(&env::var("OUT_DIR").unwrap()).join("cases.rs"),
        text,
    )
    .unwrap();
}
