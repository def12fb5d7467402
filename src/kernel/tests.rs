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

#[test]
fn a_scanner_equals_a_plain_loop_with_gaps_and_shrinking_radii() {
    let mut rng = fastrand::Rng::with_seed(4);
    for words in [1, 2, 3, 4, 6, 12, 16, 17, 64] {
        let bits = 64 * words as u32;
        // Sparse, even and dense values, and the extremes that fill every counter.
        let mut value = |kind: usize| {
            let mut word =
                || [rng.u64(..) & rng.u64(..), rng.u64(..), 0, u64::MAX, rng.u64(..)][kind % 5];
            Vec::from_iter((0..words).map(|_| word()))
        };
        let stored = Vec::from_iter((0..900 + words).map(&mut value));
        let queries = Vec::from_iter((0..50).map(&mut value));
        let mut buffer = PanelBuf::new(words);
        stored.iter().for_each(|fingerprint| buffer.push(fingerprint));
        let blocks = [&[7; 64][..], buffer.data()].concat();
        let with_gaps = Vec::from_iter(blocks.chunks(128).flat_map(|block| [block, &[7]].concat()));
        let panels =
            [buffer.panel(), Panel::new(&with_gaps, words, stored.len()).in_blocks(128, 64)];

        let radii =
            Vec::from_iter((0..50).map(|query| [0, bits * 3 / 8, bits / 2 - 9, bits][query % 4]));
        // Every third query wants only what is nearer than its last hit.
        let next_radius = |query: usize, hit: Near| match query % 3 {
            0 => hit.distance.checked_sub(1),
            _ => Some(radii[query]),
        };
        let take = |query: usize, radius: &mut Option<u32>, hit: Near, hits: &mut Vec<Near>| {
            if Some(hit.distance) <= *radius {
                *radius = next_radius(query, hit);
                hits.push(hit);
            }
        };
        let mut expected = vec![Vec::new(); 50];
        for (query, hits) in expected.iter_mut().enumerate() {
            let radius = &mut Some(radii[query]);
            for (index, row) in (0..).zip(&stored) {
                let distance =
                    row.iter().zip(&queries[query]).map(|(a, b)| (a ^ b).count_ones()).sum();
                take(query, radius, Near { index, distance }, hits);
            }
        }
        for (kernel, panel) in
            Kernel::available().flat_map(|kernel| panels.map(|panel| (kernel, panel)))
        {
            for count in [3, 50] {
                let mut scanner =
                    Scanner::new(kernel, queries[..count].iter().map(Vec::as_slice).collect());
                let mut wanted = Vec::from_iter(radii.iter().copied().map(Some));
                (0..count).for_each(|query| scanner.set_radius(query, wanted[query]));
                let mut found = vec![Vec::new(); count];
                let outcome = scanner.scan(panel, |query, near| {
                    assert!(near.iter().all(|hit| Some(hit.distance) <= wanted[query]));
                    near.iter()
                        .for_each(|&hit| take(query, &mut wanted[query], hit, &mut found[query]));
                    Ok::<_, ()>(wanted[query])
                });
                assert!(
                    outcome.is_ok() && found == expected[..count],
                    "{kernel}, {words} words, {count} queries"
                );
            }
        }
    }
}

#[test]
fn compare_equals_a_plain_loop() {
    let mut rng = fastrand::Rng::with_seed(5);
    for (radius, is_one_list) in
        [0, 4, 12, 64].into_iter().flat_map(|radius| [(radius, true), (radius, false)])
    {
        let [left, other] =
            [0; 2].map(|_| Vec::from_iter((0..3000).map(|_| rng.u64(..) >> rng.u32(..64))));
        let right = if is_one_list { &left } else { &other };
        let span = |start: u32| {
            let right_start = if is_one_list { start } else { rng.u32(..100) };
            Span {
                left: start,
                right_start,
                right_end: right_start + (rng.u32(..2500) >> rng.u32(..10)) + 1,
            }
        };
        let spans = Vec::from_iter((0..400).step_by(BLOCK - 1).map(span));
        let mut expected = Vec::new();
        for span in &spans {
            let end = span.right_start
                + (span.right_end - span.right_start).next_multiple_of(BLOCK as u32);
            for a in span.left..span.left + BLOCK as u32 {
                for b in (span.right_start..end).filter(|&b| !is_one_list || a < b) {
                    let distance = (left[a as usize] ^ right[b as usize]).count_ones();
                    expected.extend((distance <= radius).then_some(Meeting {
                        left: a,
                        right: b,
                        distance,
                    }));
                }
            }
        }
        expected.sort();
        for kernel in Kernel::available() {
            let mut found = Vec::new();
            kernel.compare(
                &Comparisons { left: &left, right, is_one_list, spans: &spans, radius },
                &mut found,
            );
            found.sort();
            assert!(found == expected, "{kernel}, radius {radius}");
        }
    }
}
