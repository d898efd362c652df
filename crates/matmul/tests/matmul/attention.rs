use ibeam_matmul::{Attention, CELL_STEP, Cells, Kernel, MASKED, QUERY_STEP, Query, Scratch};

/// A half-precision float, of either sign and from an eighth to four.
fn half(random: &mut fastrand::Rng) -> u16 {
    random.u16(0x3000..0x4400) | random.u16(..2) << 15
}

fn widen(half: u16) -> f64 {
    let size =
        2_f64.powi(i32::from(half >> 10 & 31) - 15) * (1.0 + f64::from(half & 1023) / 1024.0);
    match half {
        0 => 0.0,
        MASKED => f64::NEG_INFINITY,
        0x8000.. => -size,
        _ => size,
    }
}

fn plainly<const SIZE: usize>(job: &Attention<'_>, query: &Query<'_>) -> [f64; SIZE] {
    let number = |of: Cells<'_>, cell: usize, at: usize| widen(of.halves[cell * of.stride + at]);
    let (mut sums, mut total) = ([0.0; SIZE], f64::MIN_POSITIVE);
    for (cell, &mask) in query.mask.iter().enumerate() {
        let products =
            (0..SIZE).map(|at| f64::from(query.numbers[at]) * number(job.keys, cell, at));
        let weight = (products.sum::<f64>() * f64::from(job.scale) + widen(mask)).exp();
        (0..SIZE).for_each(|at| sums[at] += weight * number(job.values, cell, at));
        total += weight;
    }
    sums.map(|sum| sum / total)
}

fn check<const SIZE: usize>(random: &mut fastrand::Rng, scratch: &mut Scratch) {
    let (cells, stride) = (CELL_STEP * random.usize(1..8), SIZE * random.usize(1..3));
    let [keys, values] =
        [(); 2].map(|()| Vec::from_iter((0..cells * stride).map(|_| half(random))));
    let rows = Vec::from_iter((0..random.usize(1..=QUERY_STEP)).map(|_| {
        // Often whole runs of cells are hidden, and sometimes all.
        let seen = random.usize(..cells / 2)..random.usize(..=cells);
        let mask =
            |cell| [MASKED, 0, 0, 0x3c00][random.usize(..4) * usize::from(seen.contains(&cell))];
        let mask = Vec::from_iter((0..cells).map(mask));
        ([(); SIZE].map(|()| widen(half(random)) as f32), mask)
    }));
    let queries = Vec::from_iter(rows.iter().map(|(numbers, mask)| Query { numbers, mask }));
    let [keys, values] = [&keys, &values].map(|halves| Cells { halves, stride });
    let job = Attention { queries: &queries, keys, values, scale: random.f32() };
    for kernel in Kernel::available() {
        let mut results = vec![f32::NAN; queries.len() * SIZE];
        kernel.attend(&job, scratch, &mut results);
        for (query, found) in queries.iter().zip(results.chunks(SIZE)) {
            for (wanted, &found) in plainly::<SIZE>(&job, query).into_iter().zip(found) {
                assert!((wanted - f64::from(found)).abs() < 1e-4, "{kernel:?}: {wanted}, {found}");
            }
        }
    }
}

#[test]
fn every_kernel_gives_plain_attention_for_any_shape_and_mask() {
    let (mut random, mut scratch) = (fastrand::Rng::with_seed(7), Scratch::default());
    for _ in 0..60 {
        check::<64>(&mut random, &mut scratch);
        check::<128>(&mut random, &mut scratch);
    }
}
