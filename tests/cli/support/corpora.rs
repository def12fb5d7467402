//! Seeded texts and records with copies of every kind among them.

use fastrand::Rng;

use super::proof::{BETWEEN_VALUES, edited, skewed};

/// Leaves the digits of only one word in twenty, and gives some of those a sign.
fn spelt_out(text: &str) -> String {
    let spell = |word: &str| match word.strip_prefix('w').and_then(|rank| rank.parse::<u32>().ok())
    {
        Some(rank) if rank % 40 == 7 => format!("{} {word}", ["-", "+", "<"][rank as usize % 3]),
        Some(rank) if rank % 40 != 27 => word
            .chars()
            .map(|digit| digit.to_digit(10).map_or(digit, |digit| (b'a' + digit as u8).into()))
            .collect(),
        _ => word.into(),
    };
    let value = |value: &str| Vec::from_iter(value.split(' ').map(spell)).join(" ");
    Vec::from_iter(text.split(BETWEEN_VALUES).map(value)).join(&BETWEEN_VALUES.to_string())
}

/// A copy with one of its values edited, or now and then with its values divided otherwise.
fn edited_record(rng: &mut Rng, record: &str, kind: usize, share: f64) -> String {
    let mut values = Vec::from_iter(record.split(BETWEEN_VALUES).map(String::from));
    let chosen = rng.usize(..values.len());
    match rng.u32(..12) {
        0 => return values.join(" "),
        1 => return record.replacen(' ', &BETWEEN_VALUES.to_string(), 1),
        2 => values.insert(chosen, String::new()),
        3 => values[chosen] += " *",
        _ => values[chosen] = edited(rng, &values[chosen], kind, share),
    }
    values.join(&BETWEEN_VALUES.to_string())
}

/// Originals of every length and with up to four values, and copies of copies, at every similarity
/// and in any order.
pub fn corpus(rng: &mut Rng, count: usize) -> Vec<String> {
    let mut texts = vec![String::new(), "...".to_owned()];
    for kind in 2..count {
        let original = texts[rng.usize(..texts.len())].clone();
        let share = rng.f64().powi(2) / 2.0;
        texts.push(match rng.u32(..4) * u32::from(original.contains('w')) {
            0 => {
                let values = rng.usize(..7).saturating_sub(2).max(1);
                let value = |_| {
                    let words = rng.usize(1..400) >> rng.u32(..5);
                    skewed(rng, words / values).join(" ")
                };
                Vec::from_iter((0..values).map(value)).join(&BETWEEN_VALUES.to_string())
            }
            _ => edited_record(rng, &original, kind, share),
        });
    }
    rng.shuffle(&mut texts);
    texts.iter().map(|text| spelt_out(text)).collect()
}

/// Some copies differ in case and symbols too.
pub fn varied_corpus(rng: &mut Rng, count: usize) -> Vec<String> {
    let vary = |text: String| match rng.u32(..4) {
        0 => text.replacen(" wb ", "+wb;", 2),
        1 => text.replacen('w', "W", 1),
        _ => text,
    };
    corpus(&mut Rng::with_seed(count as u64), count).into_iter().map(vary).collect()
}

/// Chats with one long prompt. Every fifth is an earlier one, with up to a sixth of a turn edited.
pub fn chats(rng: &mut Rng, count: usize) -> Vec<String> {
    let prompt = skewed(rng, 600).join(" ");
    let mut turns = Vec::<[String; 2]>::new();
    for number in 0..count {
        let mut chat = [4..30, 5..40].map(|words| {
            let words = rng.usize(words);
            skewed(rng, words).join(" ")
        });
        if number % 5 == 4 {
            chat = turns[rng.usize(..number)].clone();
            let share = rng.f64() / 6.0;
            chat[number % 2] = edited(rng, &chat[number % 2], number, share);
        }
        turns.push(chat);
    }
    let chat = |[asked, answer]: &[String; 2]| {
        spelt_out(
            &["system", &prompt, "user", asked, "assistant", answer]
                .join(&BETWEEN_VALUES.to_string()),
        )
    };
    turns.iter().map(chat).collect()
}
