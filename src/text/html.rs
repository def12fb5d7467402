//! The text that an HTML page shows.

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Emitter, ForwardingEmitter, Span, State, Tokenizer};

/// Elements whose content a browser does not show as text.
const UNSHOWN: [&[u8]; 8] =
    [b"script", b"style", b"template", b"noscript", b"iframe", b"noembed", b"noframes", b"title"];

/// Elements that may begin or end in the middle of a word.
const INLINE: [&[u8]; 29] = [
    b"a", b"abbr", b"b", b"bdi", b"bdo", b"big", b"cite", b"code", b"data", b"del", b"dfn", b"em",
    b"font", b"i", b"ins", b"kbd", b"mark", b"s", b"samp", b"small", b"span", b"strike", b"strong",
    b"sub", b"sup", b"time", b"u", b"var", b"wbr",
];

/// Elements that have no content and no end tag.
const VOID: [&[u8]; 14] = [
    b"area", b"base", b"br", b"col", b"embed", b"hr", b"img", b"input", b"link", b"meta", b"param",
    b"source", b"track", b"wbr",
];

/// Elements that hold what all pages of a site have in common.
const FRAME: [&[u8]; 4] = [b"nav", b"header", b"footer", b"aside"];

/// Elements whose start ends a paragraph.
#[rustfmt::skip]
const AFTER_PARAGRAPH: [&[u8]; 34] = [
    b"address", b"article", b"aside", b"blockquote", b"dd", b"details", b"dialog", b"div", b"dl",
    b"dt", b"fieldset", b"figcaption", b"figure", b"footer", b"form", b"h1", b"h2", b"h3", b"h4",
    b"h5", b"h6", b"header", b"hgroup", b"hr", b"li", b"main", b"menu", b"nav", b"ol", b"p", b"pre",
    b"section", b"table", b"ul",
];

/// An end tag is looked for among this many open elements, which keeps the time linear.
const MAX_DEPTH_SEARCHED: usize = 256;

/// Whether HTML lets the start of `next` stand for the end tag of `open`.
fn is_ended_by(open: &[u8], next: &[u8]) -> bool {
    match (open, next) {
        (b"p" | b"td" | b"th" | b"tr", b"tr" | b"tbody" | b"tfoot")
        | (b"p" | b"td" | b"th", b"td" | b"th")
        | (b"thead" | b"tbody", b"tbody" | b"tfoot")
        | (b"li", b"li")
        | (b"dd" | b"dt", b"dd" | b"dt")
        | (b"option", b"option" | b"optgroup") => true,
        (b"p", next) => AFTER_PARAGRAPH.contains(&next),
        _ => false,
    }
}

/// The text that an HTML page shows: without tags, comments, scripts, styles, the title, and
/// elements marked `hidden`. Style sheets are not applied. CDATA is text, as it is in XHTML.
///
/// If the page marks its content with `<main>`, only that counts: the menus around it are the same
/// on every page of a site, and would make its short pages alike. But if `<main>` holds under a
/// quarter of the text outside `nav`, `header`, `footer` and `aside`, all that text counts.
///
/// ```
/// let text = hamdex::text::visible_text("<p>Fish &amp; <b>ch</b>ips</p><script>x()</script>");
/// assert_eq!(text.trim(), "Fish & chips");
/// ```
pub fn visible_text(html: &str) -> String {
    let mut page = Page::default();
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| {
        let is_empty_element = matches!(event, CallbackEvent::CloseStartTag { self_closing: true });
        page.take(event);
        is_empty_element.then_some(())
    });
    emitter.naively_switch_states(true);
    let mut tokenizer = Tokenizer::new_with_emitter(html, WithCdata(emitter));
    // After `<title/>` or `<script/>`, the tokenizer would take the rest of the page for its content.
    while tokenizer.next().is_some() {
        tokenizer.set_state(State::Data);
    }
    drop(tokenizer);
    String::from_utf8_lossy(&page.into_text()).into_owned()
}

/// Makes the tokenizer read CDATA as text. In HTML it is a comment that ends at the first `>`.
struct WithCdata<E>(E);

impl<E: Emitter> ForwardingEmitter for WithCdata<E> {
    type Token = E::Token;

    fn inner(&mut self) -> &mut impl Emitter<Token = Self::Token> {
        &mut self.0
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&mut self) -> bool {
        true
    }
}

/// What surrounds some text. An element passes this on to its content.
#[derive(Clone, Copy, Default, PartialEq)]
struct Context {
    is_hidden: bool,
    is_in_main: bool,
    is_in_frame: bool,
}

/// A stretch of text with one context. It ends where the next one starts.
struct Stretch {
    start: usize,
    context: Context,
}

/// An element whose end tag has not come yet.
struct OpenElement {
    tag: Vec<u8>,
    context: Context,
}

/// Gathers a page's text from the tokenizer's events.
#[derive(Default)]
struct Page {
    text: Vec<u8>,
    stretches: Vec<Stretch>,
    /// The outermost comes first.
    open: Vec<OpenElement>,
    /// The name of the start tag that is being read.
    tag: Vec<u8>,
    /// Whether that tag has the attribute `hidden`.
    is_marked_hidden: bool,
}

impl Page {
    fn take(&mut self, event: CallbackEvent) {
        match event {
            CallbackEvent::OpenStartTag { name } => {
                self.tag = name.to_vec();
                self.is_marked_hidden = false;
            }
            CallbackEvent::AttributeName { name: b"hidden" } => self.is_marked_hidden = true,
            CallbackEvent::CloseStartTag { self_closing } => self.start_element(self_closing),
            CallbackEvent::EndTag { name } => self.end_element(name),
            CallbackEvent::String { value } => self.push(value),
            _ => {}
        }
    }

    fn start_element(&mut self, self_closing: bool) {
        let tag = std::mem::take(&mut self.tag);
        while self.open.pop_if(|element| is_ended_by(&element.tag, &tag)).is_some() {}

        let outer = self.context();
        let context = Context {
            is_hidden: outer.is_hidden || self.is_marked_hidden || UNSHOWN.contains(&&*tag),
            is_in_main: outer.is_in_main || tag == b"main",
            is_in_frame: outer.is_in_frame || FRAME.contains(&&*tag),
        };
        self.separate_words(&tag);
        if !self_closing && !VOID.contains(&&*tag) {
            self.open.push(OpenElement { tag, context });
        }
    }

    /// Closes the innermost element with this tag, and all that are open within it.
    fn end_element(&mut self, tag: &[u8]) {
        self.separate_words(tag);
        let mut innermost = self.open.iter().rev().take(MAX_DEPTH_SEARCHED);
        if let Some(depth) = innermost.position(|element| element.tag == tag) {
            self.open.truncate(self.open.len() - depth - 1);
        }
    }

    fn context(&self) -> Context {
        self.open.last().map(|element| element.context).unwrap_or_default()
    }

    fn push(&mut self, text: &[u8]) {
        let context = self.context();
        if context.is_hidden {
            return;
        }
        if self.stretches.last().is_none_or(|last| last.context != context) {
            self.stretches.push(Stretch { start: self.text.len(), context });
        }
        self.text.extend(text);
    }

    /// Puts a space for a tag, unless it may stand within a word.
    fn separate_words(&mut self, tag: &[u8]) {
        if !INLINE.contains(&tag) {
            self.push(b" ");
        }
    }

    fn text_where(&self, is_wanted: impl Fn(Context) -> bool) -> impl Iterator<Item = &[u8]> {
        let ends = self.stretches.iter().skip(1).map(|next| next.start).chain([self.text.len()]);
        self.stretches
            .iter()
            .zip(ends)
            .filter(move |(stretch, _)| is_wanted(stretch.context))
            .map(|(stretch, end)| &self.text[stretch.start..end])
    }

    /// The bytes of the wanted text, without its spaces.
    fn size_where(&self, is_wanted: impl Fn(Context) -> bool) -> usize {
        self.text_where(is_wanted).flatten().filter(|byte| !byte.is_ascii_whitespace()).count()
    }

    /// The text that counts, by the rule for `<main>` that [`visible_text`] gives.
    fn into_text(self) -> Vec<u8> {
        let main_size = self.size_where(|context| context.is_in_main);
        if main_size == 0 {
            return self.text;
        }
        let main_is_enough = 4 * main_size >= self.size_where(|context| !context.is_in_frame);
        let counts =
            |context: Context| context.is_in_main || (!main_is_enough && !context.is_in_frame);
        self.text_where(counts).collect::<Vec<_>>().concat()
    }
}
