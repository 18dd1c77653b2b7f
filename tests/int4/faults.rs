//! Faults that other libraries' 4-bit products have had.

use tilewright::{Int4Format, Int4Input, bf16, f16};

use crate::device_of;
use crate::weights::Weights;

#[test]
fn zeros_are_the_zero_points_themselves_and_0_survives_packing() {
    fn check<T: Int4Input>() {
        let format = Int4Format::new(128, 3, 128).unwrap();
        let weights = Weights::<T>::from_fn(
            format,
            |_, _| 3,
            |_, column| [0.5, [0.0, 8.0, 15.0][column]],
        );
        assert_eq!(
            weights.on(&device_of(3)).exact_product(&[1.0; 128]),
            [192.0, -320.0, -768.0]
        );
    }
    check::<bf16>();
    check::<f16>();
}

#[test]
fn act_order_takes_rows_sorted_by_group_and_the_columns_of_a_alike() {
    let group_of = |row: usize| row % 2;
    let a = Vec::from_iter((0..256).map(|row| f64::from(row < 128)));
    let given = Vec::from_iter(0..256);
    let mut sorted = given.clone();
    sorted.sort_by_key(|&row| group_of(row));

    // Each q is one more than its group's zero point. In the second case, the rows of q must move too.
    for (zeros, if_ignored) in [([8, 8], 128.0), ([4, 9], 448.0)] {
        let product = |order: &[usize]| {
            let weights = Weights::<f16>::from_fn(
                Int4Format::new(256, 1, 128).unwrap(),
                |row, _| zeros[group_of(order[row])] + 1,
                |group, _| [[1.0, 3.0][group], zeros[group].into()],
            );
            let a = Vec::from_iter(order.iter().map(|&row| a[row]));
            weights.on(&device_of(3)).exact_product(&a)
        };
        assert_eq!(product(&sorted), [256.0]);
        assert_eq!(product(&given), [if_ignored]);
    }
}
