#![cfg(target_arch = "x86_64")]

mod attention;

use ibeam_matmul::{Block, Kernel, ROW_STEP};

/// Half-precision floats, and their values.
const SCALES: [(u16, f32); 4] = [(0, 0.0), (0x3c00, 1.0), (0x2e00, 0.09375), (0xb400, -0.25)];

fn blocks(random: &mut fastrand::Rng, count: usize, least: i8) -> Vec<Block> {
    let block = |_| {
        let extreme = [None, None, Some(least), Some(i8::MAX)][random.usize(..4)];
        let values = std::array::from_fn(|_| extreme.unwrap_or_else(|| random.i8(least..)));
        Block { scale: SCALES[random.usize(..SCALES.len())].0, values }
    };
    (0..count).map(block).collect()
}

fn dot(row: &[Block], token: &[Block]) -> f32 {
    let scale = |block: &Block| SCALES.iter().find(|it| it.0 == block.scale).map_or(0.0, |it| it.1);
    row.iter().zip(token).fold(0.0, |total, (left, right)| {
        let products = left.values.iter().zip(right.values).map(|(&a, b)| a as i32 * b as i32);
        (products.sum::<i32>() as f32).mul_add(scale(left) * scale(right), total)
    })
}

#[test]
fn every_kernel_gives_the_plain_product_to_the_bit_for_any_shape() {
    let mut random = fastrand::Rng::with_seed(3);
    assert!(Kernel::available().next().is_some());
    for count in 1..70 {
        let (rows, width) = (ROW_STEP * random.usize(1..4), random.usize(1..9));
        let (weights, tokens) = (
            blocks(&mut random, rows * width, i8::MIN),
            blocks(&mut random, count * width, -i8::MAX),
        );
        let of_token = |token| weights.chunks(width).map(move |row| dot(row, token));
        let expected: Vec<_> = tokens.chunks(width).flat_map(of_token).collect();
        for kernel in Kernel::available() {
            let mut found = vec![f32::NAN; count * rows];
            kernel.multiply(&weights, &tokens, width, &mut |token, row, products| {
                found[token * rows + row..][..products.len()].copy_from_slice(products);
            });
            assert_eq!(found, expected, "{kernel:?}, {count} tokens");
        }
    }
}
