use super::*;

#[test]
fn sift_equals_a_plain_loop() {
    let mut rng = fastrand::Rng::with_seed(2);
    for length in (0..300).chain([512, 1001]) {
        let tags: Vec<u32> = (0..length).map(|_| rng.u32(..) & rng.u32(..)).collect();
        let needle = |label| Needle {
            tag: rng.u32(..) & rng.u32(..),
            limit: rng.u8(0..=32) >> rng.u32(0..2),
            slack: 0,
            label,
        };
        let needles: Vec<Needle> = (0..[1, 3, 20][length % 3]).map(needle).collect();
        let mut expected = Vec::new();
        for &Needle { tag, limit, label, .. } in &needles {
            for (index, stored) in (0..).zip(&tags) {
                if (tag ^ stored).count_ones() <= limit.into() {
                    expected.push(Survivor { label, index });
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
