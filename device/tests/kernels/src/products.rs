//! Matrix products: the stock atoms, products in flight, and two atoms of this crate's own.

use tilewright_device::prelude::*;
use tilewright_device::thread::fence_async_proxy;
use tilewright_device::{
    ByColumns, ByRows, InFlight, Major, MatrixDescriptor, Mma, MmaOperandTile, Panels, SumTile,
    WarpgroupA, WarpgroupProduct, WarpgroupTile, WgmmaElement, WgmmaSums, WgmmaWidth,
    collective_ptx,
};
use tilewright_layout::{StaticExtent, StaticLayout};

type Rows = Const<64>;
type Staged<T, Shape, M = ByRows> = LdsTile<T, Panels<T, Shape, M>>;

/// Copies a matrix to where `wgmma` can read it.
fn stage<T: Element, R: StaticExtent, C: StaticExtent>(
    matrix: &Matrix<T>,
    tile: &mut LdsTile<T, impl StaticLayout<Shape = (R, C)>>,
) {
    Const::<128>::copy(&matrix.tile::<(R, C)>((0, 0)), tile);
    fence_async_proxy();
    sync_threads();
}

/// D = 2·A·Bᵀ: once from shared memory, and on top of that from registers, a step at a time.
#[kernel(arch = "sm_90a", threads = 128)]
pub fn twice<T: WgmmaElement, N: WgmmaWidth, K: StaticExtent>(
    a: Matrix<T>,
    b: Matrix<T>,
    d: MatrixMut<T::Accumulator>,
    #[shared] mut tiles: (Staged<T, (Rows, K)>, Staged<T, (N, K)>),
) {
    stage(&a, &mut tiles.0);
    stage(&b, &mut tiles.1);
    let mut once = WarpgroupProduct::new();
    once.add(&tiles, |sums, (a, b)| sums.gemm(a, b));

    let mut product = InFlight::new(Some(once.finish()));
    for step in 0..a.tile_count::<(Rows, T::Step)>().1 {
        let a = a.tile::<(Rows, T::Step)>((0, step));
        let a = Fragment::<T, WarpgroupA<T, T::Step>>::load(&a);
        let b = tiles.1.view().tile::<(N, T::Step)>((0, step));
        product.add(&tiles, |sums, _| sums.gemm(&a, &b));
    }
    product.finish().store(&mut d.tile::<(Rows, N)>((0, 0)));
}

instantiate! {
    pub twice_i8 = twice<i8, Const<48>, Const<64>>;
    pub twice_tf32 = twice<f32, Const<8>, Const<16>>;
}

/// Multiplies one half of the columns of A and B, whose panels are 32 wide.
#[kernel(arch = "sm_90a", threads = 128)]
pub fn within_panels(
    a: Matrix<f16>,
    b: Matrix<f16>,
    d: MatrixMut<f32>,
    half: usize,
    #[shared] mut tiles: (
        Staged<f16, shape!(64, 96)>,
        Staged<f16, shape!(96, 16), ByColumns>,
    ),
) {
    stage(&a, &mut tiles.0);
    stage(&b, &mut tiles.1);
    let mut product = WarpgroupProduct::new();
    product.add(&tiles, |sums, (a, b)| {
        let b = b.view().transposed().tile::<shape!(16, 48)>((0, half));
        sums.gemm(&a.view().tile::<shape!(64, 48)>((0, half)), &b);
    });
    product
        .finish()
        .store(&mut d.tile::<shape!(64, 16)>((0, 0)));
}

/// D = (A·Bᵀ)·B + 3·Aᵀ·B, with the second and third products in flight together.
#[kernel(arch = "sm_90a", threads = 128)]
pub fn chain(
    a: Matrix<f16>,
    b: Matrix<f16>,
    d: MatrixMut<f32>,
    #[shared] mut tiles: (Staged<f16, shape!(64, 64)>, Staged<f16, shape!(64, 64)>),
) {
    stage(&a, &mut tiles.0);
    stage(&b, &mut tiles.1);
    let older = InFlight::start(None, &tiles, |sums, (a, b)| sums.gemm(a, b));
    let both = older.then(None, &tiles, |sums, (a, b)| {
        sums.gemm(&a.view().transposed(), &b.view().transposed());
    });
    let (older, newer) = both.finish_older();
    let left = older.convert::<f16>().into_operand();
    let last = InFlight::start(Some(newer.finish() * 3.0), &tiles.1, |sums, b| {
        sums.gemm(&left, &b.view().transposed());
    });
    last.finish().store(&mut d.tile::<shape!(64, 64)>((0, 0)));
}

/// `wgmma` on the bits of e4m3, with sums in `f16`.
enum Fp8 {}

impl Mma for Fp8 {
    type A = MatrixDescriptor<u8, shape!(64, 32), ByRows>;
    type B = MatrixDescriptor<u8, shape!(16, 32), ByRows>;
    type Sums = WgmmaSums<f16, Const<16>>;

    fn multiply(sums: &mut Self::Sums, a: &Self::A, b: &Self::B) {
        let (adds, [d0, d1, d2, d3]) = (u32::from(sums.adds()), sums.registers());
        // SAFETY: the descriptors name tiles of these shapes, which the product in flight holds.
        unsafe {
            collective_ptx!(
                "{{ .reg .pred adds; setp.ne.u32 adds, {}, 0;",
                "wgmma.mma_async.sync.aligned.m64n16k32.f16.e4m3.e4m3 {{{}, {}, {}, {}}}, {}, {}, adds, 1, 1; }}",
                in(reg32) adds,
                inout(reg32) *d0, inout(reg32) *d1, inout(reg32) *d2, inout(reg32) *d3,
                in(reg64) a.bits(), in(reg64) b.bits(),
            );
        }
    }
}

#[kernel(arch = "sm_90a", threads = 128)]
pub fn own_wgmma(
    a: Matrix<u8>,
    b: Matrix<u8>,
    d: MatrixMut<f16>,
    #[shared] mut tiles: (Staged<u8, shape!(64, 64)>, Staged<u8, shape!(48, 64)>),
) {
    stage(&a, &mut tiles.0);
    stage(&b, &mut tiles.1);
    let product = InFlight::start(None, &tiles, |sums, (a, b)| Fp8::gemm(sums, a, b));
    let sums: Fragment<f16, WarpgroupTile<Const<48>>> = product.finish();
    sums.store(&mut d.tile::<shape!(64, 48)>((0, 0)));
}

/// `mma.sync` with sums in `f16`.
enum HalfSums {}

impl Mma for HalfSums {
    type A = Fragment<f16, MmaA<f16, Const<16>, Const<8>>>;
    type B = Fragment<f16, MmaB<f16, Const<8>, Const<8>>>;
    type Sums = Fragment<f16, MmaC<Const<16>, Const<8>>>;

    fn multiply(sums: &mut Self::Sums, a: &Self::A, b: &Self::B) {
        let ([mut d0, mut d1], [a0, a1], [b0]) = (sums.registers(), a.registers(), b.registers());
        // SAFETY: it touches only its operands.
        unsafe {
            collective_ptx!(
                "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {{{0}, {1}}}, {{{2}, {3}}}, {{{4}}}, {{{0}, {1}}};",
                inout(reg32) d0, inout(reg32) d1, in(reg32) a0, in(reg32) a1, in(reg32) b0,
            );
        }
        *sums = Fragment::from_registers([d0, d1]);
    }
}

#[kernel(threads = 32)]
pub fn own_mma_sync(a: Matrix<f16>, b: Matrix<f16>, d: MatrixMut<f16>) {
    let a = Fragment::<_, MmaA<f16, _, _>>::load(&a.tile::<shape!(32, 16)>((0, 0)));
    let b = Fragment::<_, MmaB<f16, _, _>>::load(&b.tile::<shape!(16, 16)>((0, 0)));
    let mut sums = Fragment::<_, MmaC<Const<32>, Const<16>>>::zeros();
    HalfSums::gemm(&mut sums, &a, &b);
    sums.store(&mut d.tile::<shape!(32, 16)>((0, 0)));
}

type Square = shape!(16, 16);
type Doubles<M> = LdsTile<f64, MmaOperandTile<f64, Square, M>>;
type DoubleTiles<A, B> = (Doubles<A>, Doubles<B>, LdsTile<f64, SumTile<f64, Square>>);

/// Multiplies through the layouts in which a multistage GEMM keeps its operands and its sums.
fn doubles(
    [a, b]: [Matrix<f64>; 2],
    d: MatrixMut<f64>,
    mut tiles: DoubleTiles<impl Major, impl Major>,
) {
    let (a, b) = (a.tile::<Square>((0, 0)), b.tile::<Square>((0, 0)));
    Fragment::<_, MmaA<f64, _, _>>::load(&a).store(&mut tiles.0);
    Fragment::<_, MmaB<f64, _, _>>::load(&b).store(&mut tiles.1);
    sync_warp();
    let mut sums = Fragment::<f64, MmaC<Const<16>, Const<16>>>::zeros();
    sums.gemm_shared::<f64, _>(&Fragment::load(&tiles.0), &tiles.1);
    sums.store(&mut tiles.2);
    sync_warp();
    Const::<32>::copy(&tiles.2, &mut d.tile::<Square>((0, 0)));
}

#[kernel(threads = 32)]
pub fn doubles_on_ampere(
    a: Matrix<f64>,
    b: Matrix<f64>,
    d: MatrixMut<f64>,
    #[shared] tiles: DoubleTiles<ByRows, ByColumns>,
) {
    doubles([a, b], d, tiles);
}

#[kernel(arch = "sm_90a", threads = 32)]
pub fn doubles_on_hopper(
    a: Matrix<f64>,
    b: Matrix<f64>,
    d: MatrixMut<f64>,
    #[shared] tiles: DoubleTiles<ByColumns, ByRows>,
) {
    doubles([a, b], d, tiles);
}
