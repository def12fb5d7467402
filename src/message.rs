//! Messages that name options. Rust, the command and Python each spell an option in their own way, so
//! a message keeps it as a value until it is shown.

use std::fmt::{self, Display};

/// An option that a [`Message`] names. It displays as its path in Rust, such as `Options::multi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the option of that name")]
pub enum Setting {
    AgainstFields,
    Bits,
    Csv,
    Encoding,
    FingerprintColumn,
    FingerprintsOnly,
    Format,
    IdColumn,
    IdField,
    Ids,
    Include,
    Jsonl,
    Lines,
    Multi,
    NoQuotes,
    Notation,
    RefuseConflicts,
    Removed,
    SkipInvalid,
    Tables,
    TextFields,
    TextIds,
    Whole,
    Width,
}

impl Setting {
    /// The type that has it, and its name there.
    fn path(self) -> (&'static str, &'static str) {
        match self {
            Self::AgainstFields => ("DocumentOptions", "against_fields"),
            Self::Bits => ("ReadOptions", "bits"),
            Self::Csv => ("DocumentOptions", "csv"),
            Self::Encoding => ("DocumentOptions", "encoding"),
            Self::FingerprintColumn => ("ReadOptions", "fingerprint_column"),
            Self::FingerprintsOnly => ("ReadOptions", "fingerprints_only"),
            Self::Format => ("ReadOptions", "format"),
            Self::IdColumn => ("ReadOptions", "id_column"),
            Self::IdField => ("DocumentOptions", "id_field"),
            Self::Ids => ("ReadOptions", "ids"),
            Self::Include => ("DocumentOptions", "include"),
            Self::Jsonl => ("DocumentOptions", "jsonl"),
            Self::Lines => ("DocumentOptions", "lines"),
            Self::Multi => ("Options", "multi"),
            Self::NoQuotes => ("DocumentOptions", "no_quotes"),
            Self::Notation => ("ReadOptions", "notation"),
            Self::RefuseConflicts => ("Loader", "refuse_conflicts"),
            Self::Removed => ("Cleaner", "removed"),
            Self::SkipInvalid => ("DocumentOptions", "skip_invalid"),
            Self::Tables => ("Options", "tables"),
            Self::TextFields => ("DocumentOptions", "text_fields"),
            Self::TextIds => ("IdKind", "Text"),
            Self::Width => ("Options", "width"),
            Self::Whole => ("DocumentOptions", "whole"),
        }
    }

    /// Its name without that of its type, such as `multi`.
    pub fn name(self) -> &'static str {
        self.path().1
    }
}

impl Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (owner, name) = self.path();
        write!(f, "{owner}::{name}")
    }
}

/// A stretch of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Phrase {
    Text(String),
    Name(Setting),
    /// The advice to set an option: "set `ReadOptions::format`", or in the command "pass --format".
    Set(Setting),
    /// The same with a value.
    SetTo(Setting, String),
    /// The advice to load without an option.
    LoadWithout(Setting),
}

/// The words of an [`Error`](crate::Error) or a notice, with the options that they name as values. A
/// program with its own flags can show those instead:
///
/// ```
/// use hamdex::{Index, Options, Setting};
///
/// let error = Index::<u64>::temporary(std::env::temp_dir(), &Options::new().tables(99)).unwrap_err();
/// let message = error.message();
/// assert!(message.settings().eq([Setting::Tables]));
/// assert!(message.to_string().ends_with("change `Options::tables`"));
/// assert!(message.spelled(|setting| format!("--{}", setting.name())).ends_with("change --tables"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    pub(crate) phrases: Vec<Phrase>,
}

impl Message {
    /// The options that it names, in order.
    pub fn settings(&self) -> impl Iterator<Item = Setting> {
        self.phrases.iter().filter_map(|phrase| match *phrase {
            Phrase::Text(_) => None,
            Phrase::Name(setting)
            | Phrase::Set(setting)
            | Phrase::SetTo(setting, _)
            | Phrase::LoadWithout(setting) => Some(setting),
        })
    }

    /// Its text, with each option as `spell` writes it.
    pub fn spelled(&self, spell: impl Fn(Setting) -> String) -> String {
        let words = |phrase: &Phrase| match phrase {
            Phrase::Text(text) => text.clone(),
            Phrase::Name(setting) => spell(*setting),
            Phrase::Set(setting) => format!("set {}", spell(*setting)),
            Phrase::SetTo(setting, value) => format!("set {} to {value}", spell(*setting)),
            Phrase::LoadWithout(setting) => format!("load without {}", spell(*setting)),
        };
        self.phrases.iter().map(words).collect()
    }
}

impl Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled(|setting| format!("`{setting}`")))
    }
}

impl From<Phrase> for Message {
    fn from(phrase: Phrase) -> Self {
        Self { phrases: vec![phrase] }
    }
}

impl From<Setting> for Message {
    fn from(setting: Setting) -> Self {
        Phrase::Name(setting).into()
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Phrase::Text(text).into()
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// Joins texts, [settings](Setting), [phrases](Phrase) and other messages into one [`Message`]. To pass
/// a message through `format!` instead would fix its options in their Rust spelling.
macro_rules! message {
    ($($part:expr),+ $(,)?) => {
        $crate::Message { phrases: [$($crate::Message::from($part).phrases),+].concat() }
    };
}

pub(crate) use message;
