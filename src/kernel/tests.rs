use super::matches::Near;
use super::*;

#[test]
fn sift_equals_a_plain_loop() {
    let mut rng = fastrand::Rng::with_seed(2);
    for length in (0..300).chain([512, 1001]) {
        let tags: Vec<u32> = (0..length).map(|_| rng.u32(..) & rng.u32(..)).collect();
        let pattern = |label| Pattern {
            tag: rng.u32(..) & rng.u32(..),
            limit: rng.u8(0..=32) >> rng.u32(0..2),
            slack: 0,
            label,
        };
        let patterns: Vec<Pattern> = (0..[1, 3, 20, 300][length % 4]).map(pattern).collect();
        let mut expected = Vec::new();
        for &Pattern { tag, limit, label, .. } in &patterns {
            for (index, stored) in (0..).zip(&tags) {
                if (tag ^ stored).count_ones() <= limit.into() {
                    expected.push(Survivor { label, index });
                }
            }
        }
        for kernel in Kernel::available() {
            let mut found = Vec::new();
            kernel.sift(&tags, &patterns, &mut found);
            found.sort();
            assert_eq!(found, expected, "{kernel}, {length} tags");
        }
    }
}

#[test]
fn scan_equals_a_plain_loop() {
    let mut rng = fastrand::Rng::with_seed(3);
    for words in 1..=64 {
        for length in (0..150).filter(|length| words <= 4 || length % 29 == words % 29) {
            let mut random = || Vec::from_iter((0..words).map(|_| rng.u64(..)));
            let query = random();
            // The complement fills every counter.
            let value = |index| match index % 7 {
                0 => query.iter().map(|word| !word).collect(),
                _ => random(),
            };
            let stored: Vec<Vec<u64>> = (0..length).map(value).collect();
            let mut buffer = PanelBuf::new(words);
            stored.iter().for_each(|fingerprint| buffer.push(fingerprint));
            for radius in [0, 24, 30, 32, 64].map(|radius| radius * words as u32) {
                let near = |(index, stored): (u32, &Vec<u64>)| Near {
                    index,
                    distance: stored.iter().zip(&query).map(|(a, b)| (a ^ b).count_ones()).sum(),
                };
                let expected: Vec<_> =
                    (0..).zip(&stored).map(near).filter(|near| near.distance <= radius).collect();
                for kernel in Kernel::available() {
                    let mut found = Vec::new();
                    kernel.scan(buffer.panel(), &query, radius, &mut found);
                    assert_eq!(found, expected, "{kernel}, {length} of {words} words");
                }
            }
        }
    }
}
