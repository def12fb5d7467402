//! Checks an audit of `dedup` by brute force, with nothing of the library's.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use serde_json::{Value, json};

/// Stands between the values of a record that is written as one text.
pub const BETWEEN_VALUES: char = '\u{b}';

/// The sets of n-grams of texts whose words are ASCII, or are set apart by spaces.
pub struct Sets {
    sets: Vec<Vec<u32>>,
    /// For each n-gram, the texts that count as kept so far.
    kept_with: Vec<Vec<usize>>,
    /// For each text, itself and then its values. There are none if it is compared loosely.
    parts: Vec<Vec<Part>>,
}

/// A whole text, or one of its values.
struct Part {
    /// Each between spaces.
    units: String,
    grams: BTreeSet<String>,
    words: usize,
    details: Vec<String>,
}

impl Part {
    fn new(text: &str, by: &str) -> Self {
        let units = Vec::from_iter(units(text, by).into_iter().map(|unit| unit.0));
        let ngram = units.len().clamp(1, if by == "characters" { 5 } else { 3 });
        Self {
            units: format!(" {} ", units.join(" ")),
            grams: units.windows(ngram).map(|gram| gram.join(" ")).collect(),
            words: self::units(text, "words").len(),
            details: if by == "characters" { Vec::new() } else { details(text) },
        }
    }

    fn has_the_details_of(&self, other: &Self, threshold: f64) -> bool {
        self.words >= 100 && other.words >= 100 && threshold < 1.0 || self.details == other.details
    }

    fn is_like(&self, other: &Self, threshold: f64) -> bool {
        let jaccard = || {
            let shared = self.grams.intersection(&other.grams).count();
            shared as f64 / (self.grams.len() + other.grams.len() - shared) as f64
        };
        self.has_the_details_of(other, threshold)
            && (self.units == other.units || jaccard() >= threshold)
    }

    fn lies_in(&self, text: &Self, threshold: f64) -> bool {
        let found = self.grams.iter().filter(|gram| text.units.contains(&format!(" {gram} ")));
        self.grams.is_empty() || found.count() as f64 / self.grams.len() as f64 >= threshold
    }
}

/// The numbers and signs of a text whose only signs beyond ASCII are emoji.
pub fn details(text: &str) -> Vec<String> {
    let characters = Vec::from_iter([' '].into_iter().chain(text.chars()).chain([' ']));
    let mut details = Vec::<String>::new();
    for three in characters.windows(3) {
        let is_hyphen = three[0].is_alphabetic() && three[2].is_alphabetic();
        match three[1] {
            digit if digit.is_numeric() && three[0].is_numeric() => {
                details.last_mut().unwrap().push(digit)
            }
            '-' if is_hyphen => {}
            sign if sign.is_numeric() || "+<=>|~$#%&*/^-😀".contains(sign) => {
                details.push(sign.into())
            }
            _ => {}
        }
    }
    details
}

pub fn values(text: &str) -> impl Iterator<Item = &str> {
    text.split(BETWEEN_VALUES).filter(|value| !value.trim().is_empty())
}

/// What a text is cut into, each with its first character and the one after its last.
pub fn units(text: &str, by: &str) -> Vec<(String, usize, usize)> {
    let mut units: Vec<(String, usize, usize)> = Vec::new();
    let mut is_open = false;
    for (at, character) in text.chars().enumerate() {
        match units.last_mut() {
            Some(last) if is_open && character.is_alphanumeric() => {
                last.0.push(character);
                last.2 = at + 1;
            }
            _ if character.is_alphanumeric() || by == "symbols" && !character.is_whitespace() => {
                units.push((character.into(), at, at + 1))
            }
            _ => {}
        }
        is_open = character.is_alphanumeric();
    }
    units.iter_mut().filter(|_| by != "symbols").for_each(|unit| unit.0 = unit.0.to_lowercase());
    match by {
        "exact" => Vec::from_iter(values(text).next().map(|_| (text.into(), 0, 0))),
        "characters" => {
            let joined = Vec::from_iter(units.into_iter().map(|unit| unit.0)).join(" ");
            joined.chars().map(|letter| (letter.into(), 0, 0)).collect()
        }
        _ => units,
    }
}

#[derive(Debug, Default)]
pub struct Tally {
    pub removed: usize,
    pub missed: usize,
    /// Kept, and with a kept match but for the rules on values and details.
    pub spared: usize,
}

impl Tally {
    fn note_kept(&mut self, [is_similar, is_duplicate]: [bool; 2]) {
        self.missed += usize::from(is_duplicate);
        self.spared += usize::from(is_similar && !is_duplicate);
    }

    pub fn recall(&self) -> f64 {
        self.removed as f64 / (self.removed + self.missed) as f64
    }
}

impl Sets {
    pub fn new(texts: &[String]) -> Self {
        Self::by(texts, "words")
    }

    pub fn by(texts: &[String], by: &str) -> Self {
        let mut numbers = HashMap::new();
        let mut set_of = |text: &String| {
            let words = Vec::from_iter(units(text, by).into_iter().map(|unit| unit.0));
            let ngram = if by == "characters" { 5 } else { 3 };
            let number = |gram: &[String]| {
                let next = numbers.len() as u32;
                *numbers.entry(gram.join(" ")).or_insert(next)
            };
            let mut set = Vec::from_iter(words.windows(words.len().clamp(1, ngram)).map(number));
            set.sort_unstable();
            set.dedup();
            set
        };
        let sets = texts.iter().map(&mut set_of).collect();
        let parts_of = |text: &String| {
            [&**text].into_iter().chain(values(text)).map(|part| Part::new(part, by)).collect()
        };
        let parts = texts.iter().map(parts_of).collect();
        Self { sets, kept_with: vec![Vec::new(); numbers.len()], parts }
    }

    pub fn len(&self) -> usize {
        self.sets.len()
    }

    pub fn loose(self) -> Self {
        Self { parts: Vec::new(), ..self }
    }

    /// The rules on values and details, for two texts that reach the threshold.
    pub fn are_alike_in_every_part(&self, a: usize, b: usize, threshold: f64) -> bool {
        let Some(([a, of_a @ ..], [b, of_b @ ..])) =
            self.parts.get(a).map(|parts| (&parts[..], &self.parts[b][..]))
        else {
            return true;
        };
        let are_values_alike = match (of_a.len(), of_b.len()) {
            (1, 1) => true,
            (1, _) => of_b.iter().all(|value| value.lies_in(a, threshold)),
            (_, 1) => of_a.iter().all(|value| value.lies_in(b, threshold)),
            (count, other) => {
                count == other && of_a.iter().zip(of_b).rev().all(|(a, b)| a.is_like(b, threshold))
            }
        };
        are_values_alike && a.has_the_details_of(b, threshold)
    }

    /// Whether a kept text reaches the threshold with this one, and whether one is its duplicate.
    pub fn has_match(&self, text: usize, similarities: &[f64], threshold: f64) -> [bool; 2] {
        let mut similar =
            (0..self.len()).filter(|&other| similarities[other] >= threshold).peekable();
        [
            similar.peek().is_some(),
            similar.any(|other| self.are_alike_in_every_part(text, other, threshold)),
        ]
    }

    pub fn keep(&mut self, text: usize) {
        self.sets[text].iter().for_each(|&gram| self.kept_with[gram as usize].push(text));
    }

    /// The similarity to each text; 0 for those that are not kept.
    pub fn to_kept(&self, text: usize) -> Vec<f64> {
        let grams = &self.sets[text];
        let mut shared = vec![0; self.sets.len()];
        grams
            .iter()
            .flat_map(|&gram| &self.kept_with[gram as usize])
            .for_each(|&other| shared[other] += 1);
        let index = |(shared, other): (usize, &Vec<u32>)| {
            shared as f64 / (grams.len() + other.len() - shared).max(1) as f64
        };
        shared.into_iter().zip(&self.sets).map(index).collect()
    }

    /// Panics at a removal that lacks a match among the texts kept before it. Ids are positions.
    pub fn check(
        mut self,
        audit: &str,
        (reference, order): (&[usize], &[usize]),
        threshold: f64,
        against_only: bool,
    ) -> Tally {
        let row = |line: &'_ str| {
            let [id, kept, similarity] = Vec::from_iter(line.split('\t'))[..] else {
                panic!("{line}")
            };
            (id.parse().unwrap(), (kept.parse().unwrap(), similarity.to_owned()))
        };
        let removals: HashMap<usize, (usize, String)> = audit.lines().map(row).collect();
        let mut tally = Tally::default();
        reference.iter().for_each(|&text| self.keep(text));
        for &text in order {
            let similarities = self.to_kept(text);
            if let Some((kept, shown)) = removals.get(&text) {
                let is_right = similarities[*kept] >= threshold
                    && self.are_alike_in_every_part(text, *kept, threshold);
                assert!(is_right, "{text} was removed in favour of {kept}");
                assert_eq!(*shown, format!("{:.4}", similarities[*kept]));
                tally.removed += 1;
                continue;
            }
            tally.note_kept(self.has_match(text, &similarities, threshold));
            if !against_only {
                self.keep(text);
            }
        }
        assert_eq!(tally.removed, audit.lines().count());
        tally
    }

    /// The same for a stream of all texts, of which only the passed ones are known.
    pub fn check_stream(mut self, passed: &BTreeSet<usize>, threshold: f64) -> Tally {
        let mut tally = Tally::default();
        for text in 0..self.len() {
            let found = self.has_match(text, &self.to_kept(text), threshold);
            if passed.contains(&text) {
                tally.note_kept(found);
                self.keep(text);
            } else {
                assert!(found[1], "{text} was dropped");
                tally.removed += 1;
            }
        }
        tally
    }
}

/// Words as skewed as a language's: the n-th commonest comes about 1/n as often as the first.
pub fn skewed(rng: &mut Rng, words: usize) -> Vec<String> {
    (0..words).map(|_| format!("w{}", 50_000f64.powf(rng.f64()) as u32)).collect()
}

/// A copy with scattered words changed, a passage replaced or its ending cut, by `kind`.
pub fn edited(rng: &mut Rng, text: &str, kind: usize, share: f64) -> String {
    let mut words = Vec::from_iter(text.split(' ').map(String::from));
    let length = words.len();
    let count = (words.len() as f64 * share) as usize;
    match kind % 3 {
        0 => skewed(rng, count / 3).into_iter().for_each(|word| words[rng.usize(..length)] = word),
        1 => {
            let start = rng.usize(..=length - count);
            words.splice(start..start + count, skewed(rng, count));
        }
        _ => words.truncate(length - count),
    }
    words.join(" ")
}

/// A string, or a list of them for a text with several values.
pub fn field(text: &str) -> Value {
    match text.contains(BETWEEN_VALUES) {
        true => text.split(BETWEEN_VALUES).collect(),
        false => text.into(),
    }
}

/// JSON Lines whose ids are the positions.
pub fn records(texts: &[String]) -> String {
    let line =
        |(id, text): (usize, &String)| format!("{}\n", json!({"id": id, "text": field(text)}));
    texts.iter().enumerate().map(line).collect()
}
