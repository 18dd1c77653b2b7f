//! The operations that an expression can call.

use core::ops::RangeInclusive;

use super::Answer;
use super::value::{Argument, Value};
use crate::algebra::parse::{Cause, Numbers};
use crate::algebra::{self, AlgebraError, DynLayout, DynSwizzled, ParseError, SharedAccess, Tiler};
use crate::picture::Picture;

/// An operation of the calculator.
#[derive(Debug)]
pub struct Operation {
    form: &'static str,
    summary: &'static str,
    pub(super) arity: RangeInclusive<usize>,
    run: Run,
}

type Run = fn(&[Argument]) -> Result<Answer, Failure>;

impl Operation {
    const fn new(
        form: &'static str,
        summary: &'static str,
        arity: RangeInclusive<usize>,
        run: Run,
    ) -> Self {
        Self {
            form,
            summary,
            arity,
            run,
        }
    }

    /// Its name, such as `complement`.
    pub fn name(&self) -> &'static str {
        self.form
            .split_once('(')
            .map_or(self.form, |(name, _)| name)
    }

    /// How it is called, such as `complement(layout[, size])`.
    pub fn form(&self) -> &'static str {
        self.form
    }

    /// What it gives, in a few words.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    pub(super) fn apply(
        &self,
        arguments: &[Argument],
        position: usize,
    ) -> Result<Answer, ParseError> {
        (self.run)(arguments).map_err(|failure| match failure {
            Failure::Argument(error) => error,
            Failure::Refused(error) => Cause::Operation(self.name(), error).at(position),
        })
    }
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Argument(#[from] ParseError),
    #[error(transparent)]
    Refused(#[from] AlgebraError),
}

/// Every operation, in the order for a help text.
pub fn operations() -> &'static [Operation] {
    OPERATIONS
}

pub(super) const COMPOSITION: Operation = Operation::new(
    "composition(layout, tiler)",
    "the first after the second; also written a o b",
    2..=2,
    composition,
);

#[rustfmt::skip]
static OPERATIONS: &[Operation] = &[
    Operation::new("size(layout)", "the number of coordinates", 1..=1,
        |a| Ok(number(a[0].placed()?.layout().size()))),
    Operation::new("cosize(layout)", "one more than the largest offset", 1..=1,
        |a| Ok(number(a[0].layout()?.cosize()))),
    Operation::new("rank(layout)", "the number of top-level modes", 1..=1,
        |a| Ok(number(a[0].placed()?.layout().rank()))),
    Operation::new("depth(layout)", "how deeply tuples nest", 1..=1,
        |a| Ok(number(a[0].placed()?.layout().depth()))),
    Operation::new("mode(layout, index)", "one top-level mode", 2..=2,
        |a| under_swizzle(&a[0], &|layout| Ok(layout.try_mode(a[1].number()?)?))),
    Operation::new("eval(layout, coordinate)", "the offset of an index or a coordinate; with _, a slice", 2..=2, eval),
    Operation::new("is_injective(layout)", "whether no two coordinates share an offset", 1..=1,
        |a| Ok(Value::Truth(a[0].placed()?.layout().is_injective()?).into())),
    Operation::new("coalesce(layout)", "the same function with the fewest leaves", 1..=1,
        |a| under_swizzle(&a[0], &|layout| Ok(layout.coalesce()))),
    COMPOSITION,
    Operation::new("complement(layout[, size])", "where copies of the layout fill 0..size", 1..=2, complement),
    Operation::new("logical_divide(layout, tiler)", "((tile0,rest0),(tile1,rest1),...)", 2..=2,
        |a| tile(a, DynLayout::logical_divide)),
    Operation::new("zipped_divide(layout, tiler)", "((tile0,tile1,...),(rest0,rest1,...))", 2..=2,
        |a| tile(a, DynLayout::zipped_divide)),
    Operation::new("tiled_divide(layout, tiler)", "((tile0,tile1,...),rest0,rest1,...)", 2..=2,
        |a| tile(a, DynLayout::tiled_divide)),
    Operation::new("flat_divide(layout, tiler)", "(tile0,tile1,...,rest0,rest1,...)", 2..=2,
        |a| tile(a, DynLayout::flat_divide)),
    Operation::new("local_tile(layout, tiler, coordinate)", "one tile and its offset; _ keeps a mode of tiles", 3..=3,
        local_tile),
    Operation::new("logical_product(layout, tiler)", "(the layout, its copies)", 2..=2,
        |a| tile(a, DynLayout::logical_product)),
    Operation::new("zipped_product(layout, tiler)", "((mode0,mode1,...),(copies0,copies1,...))", 2..=2,
        |a| tile(a, DynLayout::zipped_product)),
    Operation::new("tiled_product(layout, tiler)", "((mode0,mode1,...),copies0,copies1,...)", 2..=2,
        |a| tile(a, DynLayout::tiled_product)),
    Operation::new("flat_product(layout, tiler)", "(mode0,mode1,...,copies0,copies1,...)", 2..=2,
        |a| tile(a, DynLayout::flat_product)),
    Operation::new("blocked_product(layout, layout)", "copies of the first, in whole blocks", 2..=2,
        |a| under_swizzle(&a[0], &|layout| Ok(layout.blocked_product(&a[1].layout()?)?))),
    Operation::new("raked_product(layout, layout)", "copies of the first, interleaved", 2..=2,
        |a| under_swizzle(&a[0], &|layout| Ok(layout.raked_product(&a[1].layout()?)?))),
    Operation::new("tile_to_shape(layout, shape[, order])", "whole copies of the layout that fill the shape", 2..=3,
        tile_to_shape),
    Operation::new("right_inverse(layout)", "the index of each offset 0, 1, 2, ...", 1..=1,
        |a| Ok(plain(a[0].layout()?.right_inverse()))),
    Operation::new("left_inverse(layout)", "the index of every offset of the layout", 1..=1,
        |a| Ok(plain(a[0].layout()?.left_inverse()?))),
    Operation::new("recast(layout, from_bits, to_bits)", "the same bytes in elements of another width", 3..=3,
        |a| Ok(Value::Layout(a[0].swizzled()?.recast(a[1].number()?, a[2].number()?)?.into()).into())),
    Operation::new("widest_vector(source, target, bits)", "the elements that each access of a copy can move", 3..=3,
        |a| Ok(number(algebra::widest_vector(&a[0].swizzled()?, &a[1].swizzled()?, a[2].number()?)?))),
    Operation::new("bank_conflicts(tile, tv, bits[, vector])", "the ways of the worst conflict; 1 is none", 3..=4,
        bank_conflicts),
    Operation::new("find_swizzle(tile, tv, bits[, vector])", "the swizzle that removes the conflicts", 3..=4,
        find_swizzle),
    Operation::new("banks(tile, bits)", "draws the banks of each element", 2..=2,
        |a| Ok(drawn(Value::Layout(a[0].placed()?), Picture::banks(&a[0].swizzled()?, a[1].number()?)?))),
    Operation::new("thread_values(shape, tv)", "draws the thread and value that hold each element", 2..=2,
        |a| Ok(drawn(plain(a[1].layout()?).value, Picture::thread_values(&a[0].layout()?, &a[1].layout()?)?))),
];

fn number(number: usize) -> Answer {
    Value::Numbers(Numbers::from_number(number)).into()
}

fn plain(layout: DynLayout) -> Answer {
    Value::Layout(layout.into()).into()
}

fn drawn(value: Value, picture: Picture) -> Answer {
    Answer {
        value,
        picture: Some(picture),
    }
}

/// Changes the coordinates of a layout, which leaves its swizzle and its offset as they are.
fn under_swizzle(
    argument: &Argument,
    change: &dyn Fn(&DynLayout) -> Result<DynLayout, Failure>,
) -> Result<Answer, Failure> {
    let placed = argument.placed()?;
    Ok(Value::Layout(placed.with_layout(&change(placed.layout())?)?).into())
}

fn tile(
    arguments: &[Argument],
    operation: fn(&DynLayout, &Tiler) -> Result<DynLayout, AlgebraError>,
) -> Result<Answer, Failure> {
    under_swizzle(&arguments[0], &|layout| {
        Ok(operation(layout, &arguments[1].tiler()?)?)
    })
}

fn composition(arguments: &[Argument]) -> Result<Answer, Failure> {
    let (outer, inner) = (&arguments[0], &arguments[1]);
    if inner.is_swizzled() {
        let cause = match outer.value {
            _ if outer.is_swizzled() => Cause::SecondSwizzle,
            Value::Swizzle(_) => return Ok(inner.value.into()),
            _ => Cause::Refused("a swizzle can stand only at the left of a composition"),
        };
        return Err(cause.at(inner.position).into());
    }
    match (outer.value, inner.value) {
        (Value::Swizzle(_), Value::Swizzle(_)) => Ok(outer.value.into()),
        (Value::Swizzle(swizzle), _) => {
            Ok(Value::Layout(inner.placed()?.with_swizzle(swizzle)).into())
        }
        _ => tile(arguments, DynLayout::composition_by),
    }
}

fn tile_to_shape(arguments: &[Argument]) -> Result<Answer, Failure> {
    under_swizzle(&arguments[0], &|layout| {
        let shape = arguments[1].layout()?;
        Ok(match arguments.get(2) {
            Some(order) => layout.tile_to_shape_in_order(&shape, &order.layout()?)?,
            None => layout.tile_to_shape(&shape)?,
        })
    })
}

fn local_tile(arguments: &[Argument]) -> Result<Answer, Failure> {
    let (placed, tiler) = (arguments[0].placed()?, arguments[1].tiler()?);
    let coordinate = arguments[2].coordinate()?;
    let (tile, offset) = (placed.layout()).tile_at(&tiler, coordinate.as_coordinate())?;
    Ok(Value::Layout(placed.with_layout(&tile)?.moved(offset)?).into())
}

fn complement(arguments: &[Argument]) -> Result<Answer, Failure> {
    let layout = arguments[0].layout()?;
    let size = match arguments.get(1) {
        Some(size) => size.layout()?.size(),
        None => layout.cosize(),
    };
    Ok(plain(layout.complement(size)?))
}

fn eval(arguments: &[Argument]) -> Result<Answer, Failure> {
    if let Value::Swizzle(swizzle) = arguments[0].value {
        return Ok(number(swizzle.apply(arguments[1].number()?)));
    }
    let (placed, coordinate) = (arguments[0].placed()?, arguments[1].coordinate()?);
    let (kept, offset) = (placed.layout().slice(coordinate.as_coordinate()))
        .map_err(|error| Cause::Algebra(error).at(arguments[1].position))?;
    let slice = placed.with_layout(&kept)?.moved(offset)?;
    Ok(if coordinate.skips() {
        Value::Layout(slice).into()
    } else {
        number(slice.swizzled().swizzle().apply(slice.start()))
    })
}

/// Reads `tile, tv, bits[, vector]`. With no vector, it is the widest that the tile allows.
fn access(arguments: &[Argument]) -> Result<SharedAccess, Failure> {
    let (thread_values, bits) = (arguments[1].layout()?, arguments[2].number()?);
    Ok(match arguments.get(3) {
        Some(vector) => SharedAccess::new(&thread_values, bits, vector.number()?)?,
        None => SharedAccess::widest(&arguments[0].swizzled()?, &thread_values, bits)?,
    })
}

fn bank_conflicts(arguments: &[Argument]) -> Result<Answer, Failure> {
    let (tile, access) = (arguments[0].swizzled()?, access(arguments)?);
    let ways = algebra::bank_conflicts(&tile, &access)?.ways();
    Ok(drawn(
        number(ways).value,
        Picture::conflicts(&tile, &access)?,
    ))
}

fn find_swizzle(arguments: &[Argument]) -> Result<Answer, Failure> {
    let (tile, access) = (arguments[0].layout()?, access(arguments)?);
    let swizzle = algebra::find_swizzle(&tile, &[access])?;
    Ok(drawn(
        Value::Swizzle(swizzle),
        Picture::conflicts(&DynSwizzled::new(swizzle, &tile), &access)?,
    ))
}
