use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

/// Elements whose content a browser does not show as text.
const UNSHOWN: [&[u8]; 7] =
    [b"script", b"style", b"template", b"noscript", b"iframe", b"noembed", b"title"];

/// Elements that may begin or end in the middle of a word.
const INLINE: [&[u8]; 29] = [
    b"a", b"abbr", b"b", b"bdi", b"bdo", b"big", b"cite", b"code", b"data", b"del", b"dfn", b"em",
    b"font", b"i", b"ins", b"kbd", b"mark", b"s", b"samp", b"small", b"span", b"strike", b"strong",
    b"sub", b"sup", b"time", b"u", b"var", b"wbr",
];

/// Elements that have no end tag, or may do without it, so that their end cannot be found by
/// counting tags.
const UNCLOSED: [&[u8]; 19] = [
    b"area", b"base", b"br", b"col", b"embed", b"hr", b"img", b"input", b"link", b"meta",
    b"source", b"track", b"wbr", b"p", b"li", b"option", b"td", b"tr", b"dd",
];

/// The text that an HTML page shows: without tags, comments, scripts, styles, the title, and
/// elements marked `hidden`. Style sheets are not applied.
///
/// If the page marks its content with `<main>`, only that counts: the menus around it are the same
/// on every page of a site, and would make its short pages alike.
///
/// ```
/// let text = hamdex::text::visible_text("<p>Fish &amp; <b>ch</b>ips</p><script>x()</script>");
/// assert_eq!(text.trim(), "Fish & chips");
/// ```
pub fn visible_text(html: &str) -> String {
    let mut page = Page::default();
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| {
        page.take(event);
        None::<()>
    });
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(html, emitter).for_each(drop);
    let main = page
        .main_start
        .map(|start| &page.text[start..page.main_end.unwrap_or(page.text.len()).max(start)]);
    let text = main.filter(|main| !main.trim_ascii().is_empty()).unwrap_or(&page.text);
    String::from_utf8_lossy(text).into_owned()
}

#[derive(Default)]
struct Page {
    text: Vec<u8>,
    /// The start tag being read, or the one that hides what is being read.
    tag: Vec<u8>,
    is_marked_hidden: bool,
    /// How many elements named `tag` are open since text was hidden.
    hidden_depth: usize,
    main_start: Option<usize>,
    main_end: Option<usize>,
}

impl Page {
    fn take(&mut self, event: CallbackEvent) {
        use CallbackEvent::*;
        match event {
            OpenStartTag { name } if self.hidden_depth > 0 => {
                self.hidden_depth += usize::from(name == self.tag)
            }
            EndTag { name } if self.hidden_depth > 0 => {
                self.hidden_depth -= usize::from(name == self.tag)
            }
            _ if self.hidden_depth > 0 => {}
            OpenStartTag { name } => {
                name.clone_into(&mut self.tag);
                self.is_marked_hidden = false;
                if name == b"main" {
                    self.main_start.get_or_insert(self.text.len());
                }
                self.separate(name);
            }
            AttributeName { name: b"hidden" } => {
                self.is_marked_hidden = !UNCLOSED.contains(&&*self.tag)
            }
            CloseStartTag { self_closing: false } => {
                self.hidden_depth =
                    usize::from(self.is_marked_hidden || UNSHOWN.contains(&&*self.tag));
            }
            EndTag { name } => {
                if name == b"main" {
                    self.main_end = Some(self.text.len());
                }
                self.separate(name);
            }
            String { value } => self.text.extend(value),
            _ => {}
        }
    }

    fn separate(&mut self, tag: &[u8]) {
        if !INLINE.contains(&tag) {
            self.text.push(b' ');
        }
    }
}
