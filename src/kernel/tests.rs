//! Every kernel that this CPU has, against plain loops.

use super::matches::Near;
use super::*;

fn distance(a: &[u64], b: &[u64]) -> u32 {
    a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()).sum()
}

fn panel_of(fingerprints: &[Vec<u64>], words: usize) -> PanelBuf {
    let mut buffer = PanelBuf::new(words);
    for fingerprint in fingerprints {
        buffer.push(fingerprint);
    }
    buffer
}

/// Each of `stored`, with its distance from `query`.
fn all_distances(stored: &[Vec<u64>], query: &[u64]) -> impl Iterator<Item = Near> {
    (0..).zip(stored).map(|(index, row)| Near { index, distance: distance(row, query) })
}

#[test]
fn sift_equals_a_plain_loop() {
    let mut rng = fastrand::Rng::with_seed(2);
    for length in (0..300).chain([512, 1001]) {
        let tags: Vec<u32> = (0..length).map(|_| rng.u32(..) & rng.u32(..)).collect();
        let pattern = |label| Pattern {
            tag: rng.u32(..) & rng.u32(..),
            tag_errors: rng.u8(0..=32) >> rng.u32(0..2),
            first_byte_errors: 0,
            label,
        };
        let patterns: Vec<Pattern> = (0..[1, 3, 20, 300][length % 4]).map(pattern).collect();
        let mut expected = Vec::new();
        for &Pattern { tag, tag_errors: limit, label, .. } in &patterns {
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
            let buffer = panel_of(&stored, words);
            for radius in [0, 24, 30, 32, 64].map(|radius| radius * words as u32) {
                let expected = Vec::from_iter(
                    all_distances(&stored, &query).filter(|near| near.distance <= radius),
                );
                for kernel in Kernel::available() {
                    let mut found = Vec::new();
                    kernel.scan(buffer.panel(), &query, radius, &mut found);
                    assert_eq!(found, expected, "{kernel}, {length} of {words} words");
                }
            }
        }
    }
}

/// Takes the hits of one query.
#[derive(Clone, PartialEq)]
struct Collector {
    radius: Option<u32>,
    /// Whether it wants only what is nearer than its last hit.
    shrinks: bool,
    hits: Vec<Near>,
}

impl Collector {
    fn offer(&mut self, hit: Near) {
        if Some(hit.distance) > self.radius {
            return;
        }
        if self.shrinks {
            self.radius = hit.distance.checked_sub(1);
        }
        self.hits.push(hit);
    }
}

/// Scans for as many of `queries` as there are `collectors`.
fn scan_into(collectors: &mut [Collector], kernel: Kernel, queries: &[Vec<u64>], panel: Panel) {
    let queries = queries[..collectors.len()].iter().map(Vec::as_slice).collect();
    let mut scanner = Scanner::new(kernel, queries);
    for (query, collector) in collectors.iter().enumerate() {
        scanner.set_radius(query, collector.radius);
    }
    let outcome = scanner.scan(panel, |query, near| {
        let collector = &mut collectors[query];
        assert!(near.iter().all(|hit| Some(hit.distance) <= collector.radius));
        for &hit in near {
            collector.offer(hit);
        }
        Ok::<_, ()>(collector.radius)
    });
    assert!(outcome.is_ok());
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

        let buffer = panel_of(&stored, words);
        let shifted = [&[7; 64][..], buffer.data()].concat();
        let with_gaps =
            Vec::from_iter(shifted.chunks(128).flat_map(|chunk| [chunk, &[7]].concat()));
        let panels =
            [buffer.panel(), Panel::new(&with_gaps, words, stored.len()).in_chunks(128, 64)];

        let radii = [0, bits * 3 / 8, bits / 2 - 9, bits];
        let empty = Vec::from_iter((0..queries.len()).map(|query| Collector {
            radius: Some(radii[query % 4]),
            shrinks: query % 3 == 0,
            hits: Vec::new(),
        }));
        let mut expected = empty.clone();
        for (collector, query) in expected.iter_mut().zip(&queries) {
            for hit in all_distances(&stored, query) {
                collector.offer(hit);
            }
        }

        for kernel in Kernel::available() {
            for panel in panels {
                for count in [3, 50] {
                    let mut found = empty[..count].to_vec();
                    scan_into(&mut found, kernel, &queries, panel);
                    assert!(found == expected[..count], "{kernel}, {words} words, {count} queries");
                }
            }
        }
    }
}

/// What a kernel must find, in order.
fn plain_meetings(work: &Comparisons) -> Vec<Meeting> {
    let mut meetings = Vec::new();
    for span in work.spans {
        let length = (span.right_end - span.right_start).next_multiple_of(OCTET as u32);
        for left in span.left..span.left + OCTET as u32 {
            for right in span.right_start..span.right_start + length {
                let distance = (work.left[left as usize] ^ work.right[right as usize]).count_ones();
                if distance <= work.radius && (!work.is_one_list || left < right) {
                    meetings.push(Meeting { left, right, distance });
                }
            }
        }
    }
    meetings.sort();
    meetings
}

#[test]
fn compare_equals_a_plain_loop() {
    let mut rng = fastrand::Rng::with_seed(5);
    for (radius, is_one_list) in
        [0, 4, 12, 64].into_iter().flat_map(|radius| [(radius, true), (radius, false)])
    {
        let mut list = || Vec::from_iter((0..3000).map(|_| rng.u64(..) >> rng.u32(..64)));
        let left = list();
        let other = list();
        let right = if is_one_list { &left } else { &other };
        let span = |start: u32| {
            let right_start = if is_one_list { start } else { rng.u32(..100) };
            Span {
                left: start,
                right_start,
                right_end: right_start + (rng.u32(..2500) >> rng.u32(..10)) + 1,
            }
        };
        let spans = Vec::from_iter((0..400).step_by(OCTET - 1).map(span));
        let work = Comparisons { left: &left, right, is_one_list, spans: &spans, radius };

        let expected = plain_meetings(&work);
        for kernel in Kernel::available() {
            let mut found = Vec::new();
            kernel.compare(&work, &mut found);
            found.sort();
            assert!(found == expected, "{kernel}, radius {radius}");
        }
    }
}
