//! Reading and writing CuTe's notation.

use tilewright_layout::algebra::{DynLayout, DynSwizzle, DynSwizzled, Message, Tiler};

use crate::support::layout;

#[test]
fn pasted_forms_are_read() {
    for text in [
        "(_4,(_2,_3)):(_1,(_4,_8))",
        "\u{feff} ( 4, (2,\u{a0}3) )\r\n : (1, (4, 8,),)\n",
        "(4,(2,3))",
    ] {
        assert_eq!(layout(text).to_string(), "(4,(2,3)):(1,(4,8))");
    }
    for text in [
        "Sw<3,3,3> o _0 o (_8,_64):(_64,_1)",
        "Swizzle<3, 3, 3> ∘ (8,64):(64,1)",
    ] {
        assert_eq!(
            text.parse::<DynSwizzled>().unwrap().to_string(),
            "Sw<3,3,3> o (8,64):(64,1)"
        );
    }
    assert_eq!(
        "Sw<2,0,-3>".parse::<DynSwizzle>().unwrap().to_string(),
        "Sw<2,0,-3>"
    );
}

#[test]
fn tilers_keep_what_applies_by_mode() {
    let read = |text: &str| text.parse::<Tiler>().unwrap().to_string();
    assert_eq!(
        read("<(2,4):(1,8), <2:1, (2,2):(1,4)>, 3>"),
        "<(2,4):(1,8),<2:1,(2,2):(1,4)>,3:1>"
    );
    assert_eq!(read("(3,(2,4))"), "<3:1,<2:1,4:1>>");
    assert_eq!(
        Tiler::by_mode(&layout("(3,(2,4)):(3,(1,8))")).to_string(),
        "<3:3,(2,4):(1,8)>"
    );
}

#[test]
fn errors_point_at_the_place() {
    for (text, position, cause) in [
        ("", 0, "expected a number or '(', found the end"),
        ("(4,8", 4, "expected ',' or ')', found the end"),
        ("(4,8):(1,4))", 11, "expected the end, found ')'"),
        ("(4,×):(1,4)", 3, "expected a number or '(', found '×'"),
        (
            "(4,8):(1,(4,2))",
            9,
            "the stride does not nest as the shape does",
        ),
        ("(4,8):(1)", 8, "the stride does not nest as the shape does"),
        ("(4,8):1", 6, "the stride does not nest as the shape does"),
        (
            "(4,8):(1,-4)",
            9,
            "extents, strides and indices cannot be negative",
        ),
        (
            "4:99999999999999999999",
            2,
            "the number is larger than 18446744073709551615",
        ),
        (
            " (4294967296,4294967296)",
            1,
            "the size 4294967296 x 4294967296 does not fit in 64 bits",
        ),
        (
            &"(".repeat(1_000_000),
            8,
            "a layout can nest at most 8 deep",
        ),
        (
            &format!("({})", "1,".repeat(1_000_000)),
            65,
            "a layout can have at most 32 leaves",
        ),
    ] {
        let error = text.parse::<DynLayout>().unwrap_err();
        assert_eq!(
            (error.position(), error.to_string().as_str()),
            (position, cause)
        );
    }
}

#[test]
fn the_caret_lines_up_in_long_and_broken_lines() {
    for text in [
        "(4,\u{a0}\n\t8;".to_owned(),
        format!("{0}(4;{0}", " ".repeat(500)),
    ] {
        let pointer = text
            .parse::<DynLayout>()
            .unwrap_err()
            .pointer(&text)
            .to_string();
        let (line, caret) = pointer.split_once('\n').unwrap();
        assert_eq!(line.find(';'), caret.find('^'));
        assert!(line.len() <= 150);
    }
}

#[test]
fn messages_are_written_at_compile_time() {
    const TILE: DynLayout = DynLayout::leaf(6, 2);
    const MESSAGE: Message = match TILE.try_mode(3) {
        Err(error) => tilewright_layout::message!("{TILE} × {}: {error}", 48_usize),
        Ok(_) => Message::new(),
    };
    assert_eq!(
        MESSAGE.as_str(),
        "6:2 × 48: there is no mode 3 in a layout of rank 1"
    );
}

#[test]
#[expect(deprecated)]
fn the_released_way_to_build_a_message_still_works() {
    let (tile, swizzle) = (
        layout("(4,(2,3)):(1,(4,8))"),
        DynSwizzle::new(3, 4, -3).unwrap(),
    );
    let start = Message::new().swizzle(&swizzle).text(" o ").layout(&tile);
    let message = start.text(" ").shape(&tile).text(" ").number(48);
    assert_eq!(
        message.as_str(),
        "Sw<3,4,-3> o (4,(2,3)):(1,(4,8)) (4,(2,3)) 48"
    );
}
