//! The parts that every report has: totals, a chart, the largest groups, and pairs side by side.

use std::fmt::Write;
use std::path::Path;

use super::marked::Marked;
use crate::Result;
use crate::documents::write::drafts::Drafts;
use crate::documents::write::sink::{Target, failure};

/// Scores fall in twentieths, and the last band has those that are exactly 1.
pub const BANDS: usize = 21;
/// The pairs that a page shows in all, about, and the groups.
pub const PAIRS: usize = 60;
pub const GROUPS: usize = 10;
/// The bytes of HTML for one side of a pair.
pub const SIDE_BYTES: usize = 5000;

pub fn band_of(score: f64) -> usize {
    (1..BANDS).take_while(|&band| band as f64 / 20.0 <= score).count()
}

/// How many pairs of each band are shown.
pub fn sample_size(counts: &[usize; BANDS]) -> usize {
    let shown = |each: usize| counts.iter().map(|&count| count.min(each)).sum::<usize>();
    (1..=PAIRS).rfind(|&each| shown(each) <= PAIRS).unwrap_or(1)
}

fn band_name(band: usize) -> String {
    match band {
        20 => "1".into(),
        _ => format!("{:.2} to {:.2}", band as f64 / 20.0, (band + 1) as f64 / 20.0),
    }
}

/// One side of a pair.
pub struct Shown {
    pub role: &'static str,
    pub id: Marked,
    pub text: Marked,
}

pub const PAGE_START: &str = "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
    <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
    <meta http-equiv=\"content-security-policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">";

/// Strings that it takes as `&str` are the program's own, and are HTML already.
pub struct Page(String);

impl Page {
    pub fn new(title: &str, lead: &str, facts: &[(&str, String)]) -> Self {
        let style = include_str!("style.css");
        let mut html = format!(
            "{PAGE_START}<title>{title}</title><style>\n{style}</style></head><body>\n<h1>{title}</h1><p>{lead}</p><dl>"
        );
        for (name, fact) in facts {
            let mut shown = Marked::new(SIDE_BYTES);
            shown.push(fact, false);
            _ = write!(html, "<dt>{name}</dt><dd>{shown}</dd>");
        }
        Self(html + "</dl>\n")
    }

    /// Each band from that of `threshold` up, with what a threshold there would come to.
    pub fn chart(
        &mut self,
        [score, noun, advice]: [&str; 3],
        threshold: f64,
        counts: &[usize; BANDS],
    ) {
        _ = write!(
            self.0,
            "<h2>By {score}</h2><p>{advice}</p><table class=\"chart\">\
             <tr><th>Range</th><th colspan=\"2\">{noun}</th><th>With all above</th></tr>"
        );
        let most = counts.iter().max().map_or(1, |&most| most.max(1));
        for (band, &count) in counts.iter().enumerate().skip(band_of(threshold)) {
            let (name, above) = (band_name(band), counts[band..].iter().sum::<usize>());
            let name = if count > 0 { format!("<a href=\"#band{band}\">{name}</a>") } else { name };
            let width = (100 * count).div_ceil(most);
            _ = write!(
                self.0,
                "\n<tr><td>{name}</td><td>{count}</td><td><svg role=\"img\" aria-label=\"{count}\">\
                 <rect width=\"{width}%\" height=\"100%\"/></svg></td><td>{above}</td></tr>"
            );
        }
        self.0 += "</table>\n";
    }

    /// Each row has a count, an id and the start of its text.
    pub fn groups(&mut self, [title, counted, named]: [&str; 3], rows: &[(usize, Marked, Marked)]) {
        _ = write!(
            self.0,
            "<h2>{title}</h2><table class=\"groups\"><tr><th>{counted}</th><th>{named}</th><th>Starts with</th></tr>"
        );
        for (count, id, text) in rows {
            _ = write!(
                self.0,
                "\n<tr><td>{count}</td><td dir=\"auto\">{id}</td><td dir=\"auto\">{text}</td></tr>"
            );
        }
        self.0 += "</table>\n";
    }

    pub fn band(&mut self, score: &str, band: usize, shown: usize, count: usize) {
        _ = writeln!(
            self.0,
            "<h2 id=\"band{band}\">{score} {} <small>{shown} of {count}</small></h2>",
            band_name(band)
        );
    }

    pub fn pair(&mut self, score: f64, remark: &str, sides: [Shown; 2]) {
        _ = write!(self.0, "<section><h3>{score:.4} <small>{remark}</small></h3>");
        for Shown { role, id, text } in sides {
            _ = write!(
                self.0,
                "<div><h4>{role} <bdi>{id}</bdi></h4><p dir=\"auto\">{text}</p></div>"
            );
        }
        self.0 += "</section>\n";
    }

    pub fn write(self, path: &Path, drafts: &Drafts) -> Result<()> {
        drafts.write(&Target::named(path), |out| {
            writeln!(out, "{}</body></html>", self.0).map_err(|cause| failure(path, cause))
        })
    }
}
