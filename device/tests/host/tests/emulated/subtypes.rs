//! Subtyping cannot change a parameter that sets a size, a stride, a count or an alignment.

use crate::mistakes::errors_of;

/// `Small` is a subtype of `Large`, and each has its own numbers.
const TYPES: &str = "
use tilewright_layout::{*, algebra::DynLayout, transform::{Partition, Regroup}};
pub struct Tag<F>(core::marker::PhantomData<F>);
pub struct Number<F>(core::marker::PhantomData<F>);
type Small = for<'a> fn(&'a ());
type Large = fn(&'static ());
impl StaticLayout for Tag<Small> { type Shape = Const<4>; const LAYOUT: DynLayout = DynLayout::leaf(4, 1); }
impl StaticLayout for Tag<Large> { type Shape = Const<4>; const LAYOUT: DynLayout = DynLayout::leaf(4, 1000); }
impl Count for Number<Small> { const COUNT: usize = 2; }
impl Count for Number<Large> { const COUNT: usize = 8; }
type One = Const<1>;
";

/// `L` stands for a layout and `N` for a number.
const INVARIANT: &[&str] = &[
    "Tensor<&'static [f32], Static<L>>",
    "LdsTile<f32, L>",
    "Counted<N>",
    "Layout<Counted<N>, One>",
    "Layout<One, (One, Counted<N>)>",
    "Partition<L>",
    "Regroup<N>",
    "Fragment<f32, Interleaved<Const<4>, layout!(4), Counted<N>>>",
    "Multistage<Lds, N>",
    "Multistage<LdsTile<f32, L>, One>",
    "BlockCopies<N>",
    "Pipeline<Lds, N>",
    "Pipeline<Lds, One, N>",
    "Pipeline<Lds, One, One, Between<N, One>>",
    "Pipeline<Lds, One, One, Between<One, N>>",
    "Producer<Lds, N>",
    "Producer<Lds, One, N>",
    "Producer<Lds, One, One, N>",
    "Consumer<Lds, N>",
    "Consumer<Lds, One, N>",
    "Stage<Lds, N>",
    "Delivery<N>",
    "Delivery<One, N>",
    "Elected<N>",
    "TransactionBarrier<LdsTile<f32, L>>",
    "TransactionBarrier<Lds, N>",
    "NamedBarrier<0, N>",
    "Turns<N>",
    "Turns<One, N>",
    "Turn<N>",
    "Role<N, One, ()>",
    "Role<One, N, ()>",
    "PerWarpgroup<Lds, N>",
    "StoreQueue<f32, L>",
    "TmaMatrix<f32, L>",
    "TmaMatrix<f32, Staged, N>",
    "TmaMatrixMut<f32, L>",
    "Reducing<(), N>",
    "MatrixDescriptor<f16, Tile, N>",
];

fn conversion(number: usize, name: &str) -> String {
    format!(
        "type Of{number}<L, N> = ({name}, fn() -> (L, N));
        pub fn convert_{number}(x: Of{number}<Tag<Small>, Number<Small>>) -> Of{number}<Tag<Large>, Number<Large>> {{ x }}\n"
    )
}

#[test]
fn an_assignment_cannot_swap_one_number_for_another() {
    // The first shows that the two types do convert where nothing forbids it.
    let names = ["Option<(L, N)>"].iter().chain(INVARIANT).enumerate();
    let functions = String::from_iter(names.clone().map(|(number, name)| conversion(number, name)));
    let errors = errors_of(&(TYPES.to_owned() + &functions));
    for (number, name) in names {
        let is_refused = errors.split("\nerror").any(|error| {
            error.contains(&format!("convert_{number}(")) && error.contains("more general")
        });
        assert_eq!(is_refused, number > 0, "{name}:\n{errors}");
    }
}
