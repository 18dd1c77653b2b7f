//! `vprintf`, against what glibc's `printf` gives.

use std::fmt::Write;

use tilewright_emulator::FaultKind;

use crate::harness::{Kernel, kernel};

/// Prints arguments that are written as in C: `1` is an `int`, `1L` a `long`, and `1.0` a `double`.
/// `word` is the string "tile".
fn print(format: &str, arguments: &str) -> Kernel {
    let (mut body, mut end) = (String::new(), 0_usize);
    for argument in arguments.split_whitespace() {
        let (size, value) = match (argument.strip_suffix('L'), argument.parse::<f64>()) {
            _ if argument == "word" => (8, "d1".to_owned()),
            (Some(long), _) => (8, long.to_owned()),
            (_, Ok(double)) if argument.parse::<i32>().is_err() => {
                (8, format!("{:#x}", double.to_bits()))
            }
            _ => (4, argument.to_owned()),
        };
        let at = end.next_multiple_of(size);
        writeln!(body, "st.global.b{} [data+{at}], {value};", 8 * size).unwrap();
        end = at + size;
    }
    let bytes = format!("{:?}", [format.as_bytes(), &[0]].concat()).replace(['[', ']'], "");
    Kernel {
        items: format!(
            ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
             .global .b8 format[] = {{{bytes}}}; .global .b8 word[] = {{116, 105, 108, 101, 0}};\n"
        ),
        ..kernel(
            1,
            &format!(
                "cvta.global.u64 d0, format; cvta.global.u64 d1, word; {body}
                 call (r0), vprintf, (d0, data); st.global.b32 [data], r0;"
            ),
        )
    }
}

#[test]
fn each_conversion_prints_as_in_c() {
    let mut wrong = Vec::new();
    for line in include_str!("data/printing.txt").lines().skip(1) {
        let [format, arguments, expected] = Vec::from_iter(line.split(" ; "))[..] else {
            panic!("`{line}` does not have three parts");
        };
        let (words, report) = print(format, arguments).run();
        if report.output != expected {
            wrong.push(format!("{line} gives {}", report.output));
        }
        assert_eq!(words[0] as usize, arguments.split_whitespace().count());
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn widths_and_precisions_may_be_vast() {
    let output = |format| print(format, "0.5").run().1.output;
    assert_eq!(output("%.70000f"), format!("0.5{}", "0".repeat(69_999)));
    assert_eq!(output("%.70000g"), "0.5");
    assert_eq!(output("%99999999999999999999f!").len(), 1 << 20);
}

#[test]
fn what_c_leaves_undefined_is_reported() {
    for format in ["%n", "%5", "%", "%y", "%hf", "%Ld", "%llld", "%ls"] {
        let fault = print(format, "0L").fault(FaultKind::InvalidOperand);
        assert!(fault.message.contains(&format!("`{format}`")), "{fault}");
    }
}
