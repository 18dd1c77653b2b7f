//! Expressions, and the examples in the manual.

use proptest::prelude::*;
use tilewright_layout::calculator::{MAX_NESTING, evaluate, operations};
use tilewright_layout::picture::svg;

use crate::support::{answer, seeded};

#[test]
fn the_manual_has_a_true_example_of_every_operation() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/algebra.md"))
            .unwrap();
    // The rows that start with two cells of code: an expression and its value.
    let examples: Vec<_> = manual
        .lines()
        .filter_map(|line| {
            let (expression, rest) = line.strip_prefix("| `")?.split_once("` | `")?;
            Some((expression, rest.split_once('`')?.0))
        })
        .collect();
    for (expression, value) in &examples {
        assert_eq!(answer(expression), *value, "{expression}");
    }
    for operation in operations() {
        assert!(
            examples
                .iter()
                .any(|(expression, _)| expression.starts_with(operation.name())),
            "{operation:?}"
        );
    }
}

#[test]
fn expressions_nest_and_keep_their_swizzle() {
    for (expression, value) in [
        (
            "size(mode(zipped_divide((8,64), <2, coalesce((2,4))>), 1))",
            "32",
        ),
        (
            "mode(zipped_divide(Sw<3,3,3> o _0 o (8,64):(64,1), (8,8)), 0)",
            "Sw<3,3,3> o (8,8):(64,1)",
        ),
        ("eval(Sw<3,3,3> o (8,64):(64,1), (1,0))", "72"),
        ("eval(Sw<3,3,3>, 64)", "72"),
        (
            "find_swizzle((8,64):(64,1), (8,8), 16) o (8,64):(64,1)",
            "Sw<3,3,3> o (8,64):(64,1)",
        ),
        (
            "zipped_divide(((4,6),8), ((2,3),4))",
            "(((2,3),4),((2,2),2)):(((1,4),24),((2,12),96))",
        ),
        (
            "recast(recast((8,8):(8,1), 16, 128), 128, 16)",
            "(8,8):(8,1)",
        ),
        ("(12,4):(1,13) o (8,2):(1,16)", "(8,2):(1,17)"),
        ("(4,8)", "(4,8):(1,4)"),
    ] {
        assert_eq!(answer(expression), value);
    }
}

#[test]
fn errors_point_at_the_call_or_the_argument() {
    for (text, position, cause) in [
        (
            "size(compose(4, 2))",
            5,
            "there is no operation of this name",
        ),
        (
            "composition(4:1)",
            15,
            "wrong number of arguments: the form is composition(layout, tiler)",
        ),
        (
            "size(4, 2)",
            8,
            "wrong number of arguments: the form is size(layout)",
        ),
        ("size(<4,2>)", 5, "expected a layout"),
        (
            "left_inverse(Sw<1,0,1> o 4:1)",
            13,
            "expected a layout with no swizzle",
        ),
        (
            "eval((4,8), (4,0))",
            12,
            "index 4 is out of range for size 4",
        ),
        (
            "eval((4,8), (1,2,3))",
            12,
            "a coordinate of rank 3 does not fit a mode of rank 2",
        ),
        (
            "size(flat_divide(8, (2,2)))",
            5,
            "flat_divide is refused: a tiler of 2 modes does not fit a layout of rank 1",
        ),
        (
            "Sw<3,0,2> o 64",
            0,
            "a swizzle of 3 bits needs a shift of at least 3, not 2",
        ),
        (
            "banks(Sw<3,0,3> o 5 o 64, 16)",
            6,
            "expected a layout at offset 0, and this one is at offset 5",
        ),
        (
            &"<".repeat(1_000_000),
            MAX_NESTING + 1,
            "expressions can nest at most 24 deep",
        ),
        (
            &"size(".repeat(1_000_000),
            5 * (MAX_NESTING + 1),
            "expressions can nest at most 24 deep",
        ),
    ] {
        let error = evaluate(text).unwrap_err();
        assert_eq!(
            (error.position(), error.to_string().as_str()),
            (position, cause)
        );
    }
}

/// Arguments of every kind, with numbers at the edges.
fn any_argument() -> impl Strategy<Value = String> {
    const NUMBERS: [usize; 12] = [
        0,
        1,
        1,
        2,
        2,
        3,
        8,
        16,
        1 << 31,
        (1 << 62) + 1,
        1 << 63,
        usize::MAX,
    ];
    const FORMS: [&str; 12] = [
        "a",
        "a",
        "a:b",
        "(a,b)",
        "(a,b):(c,d)",
        "(a,b):(c,d)",
        "<a:b,c>",
        "Sw<2,1,3> o (a,b):(c,d)",
        "((),a):((),b)",
        "(a,_)",
        "(a,b):(c,d) at offset a",
        "Sw<2,1,3> o a o (b,c)",
    ];
    (
        prop::sample::select(&FORMS),
        prop::array::uniform4(prop::sample::select(&NUMBERS)),
    )
        .prop_map(|(form, numbers)| {
            ["a", "b", "c", "d"]
                .iter()
                .zip(numbers)
                .fold(form.to_owned(), |text, (name, n)| {
                    text.replace(name, &n.to_string())
                })
        })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, ..seeded() })]

    #[test]
    fn extreme_arguments_give_an_answer_or_an_error(
        first in any_argument(), second in any_argument(), bits in prop::sample::select(&[0, 1, 16, 128]),
    ) {
        for operation in operations() {
            let name = operation.name();
            for text in [format!("{name}({first})"), format!("{name}({first}, {second})"), format!("{name}({first}, {second}, {bits})")] {
                match evaluate(&text) {
                    Ok(result) => if let Some(layout) = result.layout() {
                        let again = evaluate(&result.to_string())?;
                        prop_assert_eq!((again.layout(), again.offset()), (Some(layout), result.offset()));
                    },
                    Err(error) => prop_assert!(error.position() <= text.len()),
                }
            }
        }
        if let Some(picture) = evaluate(&format!("banks({first}, {bits})")).ok().and_then(|answer| answer.picture()) {
            prop_assert!(svg(&[picture]).to_string().ends_with("</svg>\n"));
        }
    }
}
