use super::*;

#[test]
fn sift_equals_a_plain_loop() {
    let mut rng = fastrand::Rng::with_seed(2);
    for length in (0..200).chain([255, 256, 257, 1000]) {
        let tags: Vec<u32> = (0..length).map(|_| rng.u32(..) & rng.u32(..)).collect();
        let needles: Vec<Needle> = (0..rng.usize(0..40))
            .map(|_| Needle {
                tag: rng.u32(..) & rng.u32(..),
                limit: rng.u32(0..400) >> rng.u32(0..6),
            })
            .collect();
        let mut expected = Vec::new();
        for (needle, Needle { tag, limit }) in (0..).zip(&needles) {
            for (index, stored) in (0..).zip(&tags) {
                if (tag ^ stored).count_ones() <= *limit {
                    expected.push(Survivor { needle, index });
                }
            }
        }
        for kernel in Kernel::available() {
            let mut found = Vec::new();
            kernel.sift(&tags, &needles, &mut found);
            found.sort();
            assert_eq!(found, expected, "{kernel}, {length} tags");
        }
    }
}

#[test]
fn scan_equals_a_plain_loop() {
    let mut rng = fastrand::Rng::with_seed(3);
    for width in [1, 2, 4] {
        for length in 0..150 {
            let columns: [Vec<u64>; 4] = std::array::from_fn(|word| {
                (0..if word < width { length } else { 0 }).map(|_| rng.u64(..)).collect()
            });
            let query: Words = std::array::from_fn(|_| rng.u64(..));
            for radius in [0, 24, 30, 32, 64].map(|radius| radius * width as u32) {
                let near = |index: usize| Near {
                    index: index as u32,
                    distance: (0..width).map(|w| (columns[w][index] ^ query[w]).count_ones()).sum(),
                };
                let expected: Vec<_> =
                    (0..length).map(near).filter(|n| n.distance <= radius).collect();
                for kernel in Kernel::available() {
                    let mut found = Vec::new();
                    kernel.scan(&columns.each_ref().map(Vec::as_slice), &query, radius, &mut found);
                    assert_eq!(found, expected, "{kernel}, {length} of {width} words");
                }
            }
        }
    }
}
