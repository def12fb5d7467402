//! Checks an audit of `dedup` by brute force, with nothing of the library's.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::json;

/// The sets of n-grams of texts whose words are ASCII, or are set apart by spaces.
pub struct Sets {
    sets: Vec<Vec<u32>>,
    /// For each n-gram, the texts that count as kept so far.
    kept_with: Vec<Vec<usize>>,
}

/// What a text is cut into, each with its first character and the one after its last.
pub fn units(text: &str, by: &str) -> Vec<(String, usize, usize)> {
    let mut units: Vec<(String, usize, usize)> = Vec::new();
    let mut is_open = false;
    for (at, character) in text.chars().enumerate() {
        match units.last_mut() {
            Some(last) if is_open && character.is_alphanumeric() => {
                (last.2, ()) = (at + 1, last.0.push(character))
            }
            _ if character.is_alphanumeric() || by == "symbols" && !character.is_whitespace() => {
                units.push((character.into(), at, at + 1))
            }
            _ => {}
        }
        is_open = character.is_alphanumeric();
    }
    units.iter_mut().filter(|_| by != "symbols").for_each(|own| own.0 = own.0.to_lowercase());
    match by {
        "exact" => Vec::from_iter((!text.is_empty()).then(|| (text.into(), 0, 0))),
        "characters" => {
            let joined = Vec::from_iter(units.into_iter().map(|own| own.0)).join(" ");
            joined.chars().map(|own| (own.into(), 0, 0)).collect()
        }
        _ => units,
    }
}

#[derive(Debug, Default)]
pub struct Tally {
    pub removed: usize,
    pub missed: usize,
}

impl Tally {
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
            let words = Vec::from_iter(units(text, by).into_iter().map(|own| own.0));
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
        Self { sets, kept_with: vec![Vec::new(); numbers.len()] }
    }

    pub fn keep(&mut self, text: usize) {
        self.sets[text].iter().for_each(|&gram| self.kept_with[gram as usize].push(text));
    }

    /// The similarity to each text; 0 for those that are not kept.
    pub fn to_kept(&self, text: usize) -> Vec<f64> {
        let (own, mut shared) = (&self.sets[text], vec![0; self.sets.len()]);
        own.iter()
            .flat_map(|&gram| &self.kept_with[gram as usize])
            .for_each(|&other| shared[other] += 1);
        let index = |(shared, other): (usize, &Vec<u32>)| {
            shared as f64 / (own.len() + other.len() - shared).max(1) as f64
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
                assert!(similarities[*kept] >= threshold, "{text} was removed in favour of {kept}");
                assert_eq!(*shown, format!("{:.4}", similarities[*kept]));
                tally.removed += 1;
                continue;
            }
            tally.missed += usize::from(similarities.iter().any(|&index| index >= threshold));
            if !against_only {
                self.keep(text);
            }
        }
        assert_eq!(tally.removed, audit.lines().count());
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
    let (length, count) = (words.len(), (words.len() as f64 * share) as usize);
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

/// JSON Lines whose ids are the positions.
pub fn records(texts: &[String]) -> String {
    (0..).zip(texts).map(|(id, text)| format!("{}\n", json!({"id": id, "text": text}))).collect()
}
