//! Every tile of queries is dealt out once, and persistent blocks get even shares of the keys.

use std::collections::BTreeSet;

use tilewright::layout::shape;
use tilewright_kernels::attention::{HeadCounts, Mask, Schedule};
use tilewright_kernels::gemm::Tiles;

type Stock = Schedule<Tiles<shape!(128, 128, 128), 2>>;

#[test]
fn every_tile_has_one_task() {
    // From one band of all the heads, through bands with a rest, to one for each group.
    for keys in [0, 300, 8_000, 20_000, 100_000] {
        for [batch, heads, group] in [[1, 1, 1], [3, 7, 1], [5, 6, 3]] {
            let counts = HeadCounts {
                batch,
                heads,
                group,
            };
            for mask in [Mask::full(300, keys), Mask::causal(300, keys)] {
                let schedule = Stock::new(counts, mask).unwrap();
                let tasks = (0..schedule.tasks()).map(|number| schedule.task(number));
                let places = BTreeSet::from_iter(tasks.map(|task| {
                    assert!(
                        task.batch < batch && task.head < heads && task.tile < 3,
                        "{task:?}"
                    );
                    assert_eq!(task.key_head, task.head / group);
                    (task.batch, task.head, task.tile)
                }));
                assert_eq!([places.len(), schedule.tasks()], [batch * heads * 3; 2]);
            }
        }
    }
}

#[test]
fn on_an_h100_no_block_has_much_more_than_its_share_of_a_causal_mask() {
    const BLOCKS: u32 = 132;
    for (batch, heads, group, tokens) in [
        (16, 16, 1, 1024),
        (4, 16, 1, 4096),
        (1, 32, 4, 4096),
        (1, 40, 1, 4096),
        (1, 16, 1, 16384),
    ] {
        let schedule = Stock::new(
            HeadCounts {
                batch,
                heads,
                group,
            },
            Mask::causal(tokens, tokens),
        )
        .unwrap();
        let shares = Vec::from_iter((0..BLOCKS).map(|block| {
            let numbers = (0..).map(|wave| Stock::deal(wave, block, BLOCKS) as usize);
            let own = numbers.take_while(|&number| number < schedule.tasks());
            own.map(|number| schedule.task(number).steps).sum::<u32>()
        }));
        let (all, most) = (shares.iter().sum::<u32>(), *shares.iter().max().unwrap());
        let tiles = tokens / 128;
        assert_eq!(all, (batch * heads) as u32 * tiles * (tiles + 1) / 2);
        let evenness = f64::from(all) / f64::from(most * BLOCKS);
        println!("{batch} × {heads} × {tokens}: {evenness:.3}");
        assert!(evenness >= 0.95, "{batch} × {heads} × {tokens}: {evenness}");
    }
}
