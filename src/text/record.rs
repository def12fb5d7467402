//! A text, and how it divides into values.

use std::ops::Range;

/// A record with more values than this is a duplicate only of an equal one.
const MAX_VALUES: usize = 1_000_000;

/// A document of one or several *values*, such as a chat's turns or a question and its answer.
///
/// Any text converts into a record of one value. `dedup` compares two records value by value, so
/// that a long part which they share cannot outvote a short one in which they differ. `overlap`
/// looks for each value of a reference by itself.
///
/// ```
/// # #[cfg(feature = "dedup")] {
/// use hamdex::dedup::Dedup;
/// use hamdex::text::Record;
///
/// let prompt = "You are the assistant of a ferry line. Answer briefly, and never guess a time.";
/// let chats = ["When is it?", "How much?", "how much"].map(|asked| Record::new([prompt, asked]));
/// assert_eq!(Dedup::new().run(chats)?.leaders, [0, 1, 1]);
/// # }
/// # Ok::<(), hamdex::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// The values, and between them any keys of their objects.
    pub(crate) text: String,
    /// The bytes of each value. There are none if the whole text is the only one.
    pub(crate) values: Vec<Range<usize>>,
    /// How many of those come from the first field.
    pub(crate) first_field_values: usize,
    /// A hash of the markup of its pages that show next to nothing, or 0 if it has none.
    pub(crate) markup: u64,
    /// Whether only an equal text may remove it.
    pub(crate) is_verbatim: bool,
}

impl Record {
    /// One value for each field. Those that are empty do not count.
    pub fn new(fields: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut record = Self::default();
        for (position, field) in fields.into_iter().enumerate() {
            record.push_value(field.as_ref(), '\n');
            record.end_field(position);
        }
        record.finished()
    }

    /// The whole text. In that of several fields, each starts a line.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A record of one value, which takes the text without copying it.
    pub(crate) fn of_text(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    /// Adds text that is no value, after `gap` unless it is the first.
    pub(crate) fn push_text(&mut self, text: &str, gap: char) {
        if !self.text.is_empty() {
            self.text.push(gap);
        }
        self.text.push_str(text);
    }

    /// Adds a value in the same way. One that is blank is only text.
    pub(crate) fn push_value(&mut self, value: &str, gap: char) {
        self.push_text(value, gap);
        if self.values.len() == MAX_VALUES {
            self.is_verbatim = true;
        } else if !value.trim_start().is_empty() {
            self.values.push(self.text.len() - value.len()..self.text.len());
        }
    }

    /// Notes that the field at this position has no more values.
    pub(crate) fn end_field(&mut self, position: usize) {
        if position == 0 {
            self.first_field_values = self.values.len();
        }
    }

    /// Ends the record. A value that is all the text needs no range, so that is dropped.
    pub(crate) fn finished(mut self) -> Self {
        if let [only] = &self.values[..]
            && only.start == 0
            && self.text[only.end..].trim_start().is_empty()
        {
            self.values = Vec::new();
            self.first_field_values = 0;
        }
        self
    }
}

/// Any text, borrowed or owned, is copied into a record of one value.
///
/// ```
/// use hamdex::text::Record;
///
/// let record = Record::from("The ferry leaves at nine.");
/// assert_eq!(record.text(), "The ferry leaves at nine.");
/// assert_eq!(record, Record::from(String::from("The ferry leaves at nine.")));
/// assert_eq!(record, Record::from(String::from_utf8_lossy(b"The ferry leaves at nine.")));
/// ```
impl<T: AsRef<str>> From<T> for Record {
    fn from(text: T) -> Self {
        Self::of_text(text.as_ref().into())
    }
}
