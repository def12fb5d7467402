//! The library's messages name its options. The command's name the flags that set them.

use crate::message::Phrase;
use crate::{Error, Message, Setting};

fn flag(setting: Setting) -> String {
    match setting {
        Setting::AgainstFields => "--against-field".into(),
        Setting::TextFields => "--text-field".into(),
        Setting::TextIds => "--ids text".into(),
        Setting::Width => "--bits".into(),
        // This flag turns the option off.
        Setting::RefuseConflicts => "--last-wins".into(),
        same_name => format!("--{}", same_name.name().replace('_', "-")),
    }
}

pub fn with_flags(message: &Message) -> String {
    let words = |phrase: &Phrase| match phrase {
        Phrase::Text(text) => text.clone(),
        Phrase::Name(setting) => flag(*setting),
        Phrase::Set(setting) | Phrase::LoadWithout(setting) => format!("pass {}", flag(*setting)),
        Phrase::SetTo(setting, choice) if choice.starts_with("one of") => {
            format!("pass {} with {choice}", flag(*setting))
        }
        Phrase::SetTo(setting, value) => format!("pass {} {value}", flag(*setting)),
    };
    message.phrases.iter().map(words).collect()
}

/// An error with its causes, on one line.
pub fn error_with_flags(error: &anyhow::Error) -> String {
    let text = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<Error>() {
        Some(ours) => with_flags(&ours.message()),
        None => cause.to_string(),
    };
    Vec::from_iter(error.chain().map(text)).join(": ")
}
