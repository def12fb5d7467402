//! Which column holds the fingerprints, and which the ids: an option says, or else the header, or
//! else the rows.

use super::cell::Likeness;
use super::extras::is_data_in_base64;
use super::options::{Column, ReadOptions};
use super::sample::{Sample, simplified};
use crate::message::{Message, Phrase, Setting, message};

const FINGERPRINT_NAMES: [&str; 7] =
    ["fingerprint", "hash", "simhash", "fp", "pdq", "signature", "hex"];
const ID_NAMES: [&str; 8] = ["id", "key", "name", "path", "file", "filename", "filepath", "url"];

/// The columns of the fingerprints and of the ids.
#[derive(Clone, Copy, Default)]
pub struct MainColumns {
    pub fingerprint: usize,
    pub id: Option<usize>,
}

impl MainColumns {
    /// The error is the cause of the doubt.
    pub fn choose(sample: &Sample) -> Result<Self, Message> {
        let options = sample.options;
        let asked_id = match &options.id_column {
            Some(column) => sample.find(column)?,
            None => None,
        };
        let fingerprint = match &options.fingerprint_column {
            Some(column) => sample
                .find(column)?
                .ok_or_else(|| message![Setting::FingerprintColumn, " must name a column"])?,
            None => guess_fingerprint_column(sample, asked_id)?,
        };
        let id = match options.id_column {
            Some(_) => asked_id,
            None => guess_id_column(sample, fingerprint)?,
        };
        Ok(Self { fingerprint, id })
    }

    /// Says which they are, for the user.
    pub fn describe(self, sample: &Sample) -> String {
        let ids = match self.id {
            Some(id) => format!("ids in column {}", sample.list(&[id])),
            None => "no ids".into(),
        };
        format!("fingerprints in column {} and {ids}", sample.list(&[self.fingerprint]))
    }
}

/// `phash` and `hashes` are such, but `hash_size`, `file_hash` and `fps` need not be.
pub fn is_fingerprint_name(name: &[u8]) -> bool {
    let name = simplified(name);
    let singular = if name.ends_with("hashes") {
        &name[..name.len() - "es".len()]
    } else if name == "fps" {
        &name
    } else {
        name.strip_suffix('s').unwrap_or(&name)
    };
    let is_letter_and_hash = singular.len() == 5 && singular.ends_with("hash");
    FINGERPRINT_NAMES.contains(&singular) || is_letter_and_hash
}

fn is_id_name(name: &[u8]) -> bool {
    ["Id", "ID", "_id", " id"].iter().any(|end| name.ends_with(end.as_bytes()))
        || ID_NAMES.contains(&simplified(name).as_str())
}

/// Whether it names an attribute or the data.
pub fn is_extra_name(name: &[u8], options: &ReadOptions) -> bool {
    let mut extras = options.attributes.iter().chain(&options.data);
    is_data_in_base64(name) || extras.any(|extra| simplified(extra.as_bytes()) == simplified(name))
}

/// Whether a row with this cell is surely a header.
pub fn is_known_name(name: &[u8], options: &ReadOptions) -> bool {
    if is_extra_name(name, options) || name.trim_ascii().eq_ignore_ascii_case(b"id:text") {
        return true;
    }
    let name = simplified(name);
    let is_asked = |column: &Option<Column>| match column {
        Some(Column::Named(asked)) => simplified(asked.as_bytes()) == name,
        _ => false,
    };
    FINGERPRINT_NAMES.iter().chain(&ID_NAMES).any(|known| *known == name)
        || is_asked(&options.fingerprint_column)
        || is_asked(&options.id_column)
}

/// All columns but `taken` and those of the attributes and the data.
fn free_columns(sample: &Sample, taken: Option<usize>) -> Vec<usize> {
    let is_extra =
        |column| sample.name(column).is_some_and(|name| is_extra_name(name, sample.options));
    (0..sample.column_count).filter(|&column| Some(column) != taken && !is_extra(column)).collect()
}

/// The names narrow the choice down, and then the values.
fn guess_fingerprint_column(sample: &Sample, id: Option<usize>) -> Result<usize, Message> {
    let free = free_columns(sample, id);
    let filled = sample.filled(&free);
    let named_like_ids = sample.named(&filled, is_id_name);
    let by_preference = [
        sample.named(&filled, |name| simplified(name) == "fingerprint"),
        sample.named(&filled, is_fingerprint_name),
        sample.named(&filled, |name| !is_id_name(name) && !name.is_empty()),
        sample.named(&free, is_fingerprint_name),
        filled.iter().copied().filter(|column| !named_like_ids.contains(column)).collect(),
    ];
    let mut candidates =
        by_preference.into_iter().find(|columns| !columns.is_empty()).unwrap_or_default();
    let is_bare_pair = sample.names.is_none() && candidates.len() == 2;

    let best = candidates.iter().filter_map(|&column| sample.values(column).likeness()).max();
    candidates.retain(|&column| sample.values(column).likeness() == best);

    match candidates[..] {
        [first, second] if is_bare_pair && is_id_first(sample, first, second, best) => Ok(second),
        [only] => Ok(only),
        [] if !named_like_ids.is_empty() => Err(message![
            "no column holds fingerprints, unless it is ",
            sample.list(&named_like_ids),
            ", named like ids; then ",
            Phrase::Set(Setting::FingerprintColumn),
        ]),
        _ if best.is_none() => Err("no column holds fingerprints".into()),
        _ => {
            let doubt = message![
                format!("columns {} could each hold the fingerprints; ", sample.list(&candidates)),
                Phrase::Set(Setting::FingerprintColumn),
            ];
            if is_bare_pair {
                Err(message![doubt, ", or ", Setting::Notation, " if they are in the second"])
            } else {
                Err(doubt)
            }
        }
    }
}

/// With nothing against it, two columns without names and of the same `likeness` are what `export`
/// writes: the id comes first.
fn is_id_first(sample: &Sample, first: usize, second: usize, likeness: Option<Likeness>) -> bool {
    let is_told = sample.options.ids.is_some() || sample.options.notation.is_some();
    if is_told || likeness.is_none() {
        return true;
    }
    let is_full = |column| sample.cells(column).all(|cell| matches!(cell.len(), 16 | 32 | 64));
    let second_proves_notation = sample.values(second).count(|cell| cell.notation.is_some()) > 0;
    let only_second_is_full =
        likeness == Some(Likeness::Long) && is_full(second) && !is_full(first);
    sample.are_numbers(first) && (second_proves_notation || only_second_is_full)
}

fn guess_id_column(sample: &Sample, fingerprint: usize) -> Result<Option<usize>, Message> {
    let free = free_columns(sample, Some(fingerprint));
    let filled = sample.filled(&free);
    if filled.is_empty() {
        return Ok(None);
    }
    if let [only] = sample.named(&free, |name| simplified(name) == "id")[..] {
        return Ok(Some(only));
    }

    let is_multi = sample.options.multi;
    let could_be_ids = |column| is_multi || !sample.has_repeats(column);
    // One that repeats may be a foreign key, such as `album_id`.
    if let [only] = sample.named(&filled, is_id_name)[..]
        && (filled.len() == 1 || could_be_ids(only))
    {
        return Ok(Some(only));
    }

    let is_hash =
        |column| sample.name(column).is_some_and(|name| simplified(name).contains("hash"));
    let is_count =
        |column| column > fingerprint && sample.are_numbers(column) && !could_be_ids(column);
    // An unnamed column beside named ones is a data frame's row number.
    let named = sample.named(&filled, |name| !name.is_empty());
    match (&named[..], &filled[..]) {
        (&[only], _) if could_be_ids(only) && !is_hash(only) => Ok(Some(only)),
        ([], &[only]) if !is_count(only) => Ok(Some(only)),
        ([], &[first, ..]) if !is_multi && could_be_ids(first) => Ok(Some(first)),
        _ => Err(message![
            format!("it is unclear whether the ids are among columns {}; ", sample.list(&filled)),
            Phrase::SetTo(Setting::IdColumn, "one of them or none".into()),
        ]),
    }
}
