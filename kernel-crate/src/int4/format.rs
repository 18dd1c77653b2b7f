//! Where each weight, scale and zero point lies. Users store this form, so none of it may change.
//!
//! A matrix of weights (K, N) is cut into strips of 16 columns, which is what one warp multiplies.
//! Each strip has a line of words for every 64 rows, and a line of scales for every group of rows.

use tilewright_layout::{Const, Layout, Multiple, layout};

/// The columns in a strip.
pub const STRIP: usize = 16;
/// The rows in a line of words.
pub const LINE_ROWS: usize = 64;
/// The words in that line.
pub const LINE_WORDS: usize = STRIP * LINE_ROWS / 8;
/// The scales and zero points in a line of them.
pub const LINE_SCALES: usize = 2 * STRIP;
/// The rows of which a group has a whole number.
pub const SLICE: usize = 32;

/// From the (nibble, word) of a line to the 1-D index of its weight in (16 columns, 64 rows).
///
/// Each lane has four neighbouring words, and each of those is its left operand of one instruction.
/// The two halves of a word hold the two halves of each register.
pub type WeightOf = layout!((((2, 2), 2), (4, (4, 8))):(((8, 128), 16), (256, (32, 1))));

/// From an element of a line of scales to its 1-D index in (16 columns, scale or zero point).
///
/// The four that a lane needs are neighbours.
pub type ScaleOf = layout!((2, 2, 8):(8, 16, 1));

/// Lines of `LENGTH` elements in memory: (elements, strips, lines of each strip).
pub type Lines<const LENGTH: usize> =
    Layout<(Const<LENGTH>, usize, usize), (Const<1>, Const<LENGTH>, Multiple<LENGTH>)>;
