//! What every report has: totals, a chart, the largest groups, and pairs side by side.

use std::fmt::{self, Write};

use super::marked::{Marked, Style};

/// Scores fall in bands of a twentieth, and the last band has those that are exactly 1.
pub const BANDS: usize = 21;
/// A page shows about so many pairs in all.
pub const PAIRS: usize = 60;
/// It lists so many of the largest groups.
pub const GROUPS: usize = 10;
/// The bytes of HTML for one side of a pair.
pub const SIDE_BYTES: usize = 5000;

fn band_start(band: usize) -> f64 {
    band as f64 / (BANDS - 1) as f64
}

pub fn band_of(score: f64) -> usize {
    (1..BANDS).take_while(|&band| band_start(band) <= score).count()
}

fn band_name(band: usize) -> String {
    if band == BANDS - 1 {
        return "1".into();
    }
    format!("{:.2} to {:.2}", band_start(band), band_start(band + 1))
}

/// How many pairs of each band are shown.
pub fn sample_size(counts: &[usize; BANDS]) -> usize {
    let shown = |each: usize| counts.iter().map(|&count| count.min(each)).sum::<usize>();
    (1..=PAIRS).rfind(|&each| shown(each) <= PAIRS).unwrap_or(1)
}

/// A line of the summary at the top.
pub struct Fact {
    name: &'static str,
    value: String,
}

impl Fact {
    pub fn new(name: &'static str, value: impl fmt::Display) -> Self {
        Self { name, value: value.to_string() }
    }
}

/// The words around a chart.
pub struct ChartWords {
    /// What the score is called.
    pub score: &'static str,
    /// The heading of the counts.
    pub counted: &'static str,
    /// How to read the chart.
    pub advice: &'static str,
}

/// The headings of the table of groups.
pub struct GroupWords {
    pub title: &'static str,
    pub counted: &'static str,
    pub named: &'static str,
}

/// A row of that table: a document, and how many others match it.
pub struct GroupRow {
    pub count: usize,
    pub id: Marked,
    pub start: Marked,
}

/// One side of a pair.
pub struct Shown {
    pub role: &'static str,
    pub id: Marked,
    pub text: Marked,
}

/// How every report starts, by which a later run knows it for one.
pub const PAGE_START: &str = "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
    <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
    <meta http-equiv=\"content-security-policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">";

/// A report as it is built, which displays as a whole HTML file. The strings that it takes as `&str`
/// come from the program, and are HTML already.
pub struct Page(String);

impl Page {
    pub fn new(title: &str, lead: &str, facts: &[Fact]) -> Self {
        let style = include_str!("style.css");
        let mut html = format!(
            "{PAGE_START}<title>{title}</title><style>\n{style}</style></head><body>\n<h1>{title}</h1><p>{lead}</p><dl>"
        );
        for Fact { name, value } in facts {
            let mut shown = Marked::new(SIDE_BYTES);
            shown.push(value, Style::Plain);
            _ = write!(html, "<dt>{name}</dt><dd>{shown}</dd>");
        }
        Self(html + "</dl>\n")
    }

    /// Adds a bar for each band from that of `threshold` up, with what a threshold there would come to.
    pub fn chart(&mut self, words: ChartWords, threshold: f64, counts: &[usize; BANDS]) {
        let ChartWords { score, counted, advice } = words;
        _ = write!(
            self.0,
            "<h2>By {score}</h2><p>{advice}</p><table class=\"chart\">\
             <tr><th>Range</th><th colspan=\"2\">{counted}</th><th>With all above</th></tr>"
        );
        let most = counts.iter().max().map_or(1, |&most| most.max(1));
        for (band, &count) in counts.iter().enumerate().skip(band_of(threshold)) {
            let above: usize = counts[band..].iter().sum();
            let name = band_name(band);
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

    /// Adds the table of the largest groups.
    pub fn groups(&mut self, words: GroupWords, rows: &[GroupRow]) {
        let GroupWords { title, counted, named } = words;
        _ = write!(
            self.0,
            "<h2>{title}</h2><table class=\"groups\"><tr><th>{counted}</th><th>{named}</th><th>Starts with</th></tr>"
        );
        for GroupRow { count, id, start } in rows {
            _ = write!(
                self.0,
                "\n<tr><td>{count}</td><td dir=\"auto\">{id}</td><td dir=\"auto\">{start}</td></tr>"
            );
        }
        self.0 += "</table>\n";
    }

    /// Adds the heading of a band, of whose `count` pairs some are shown.
    pub fn band(&mut self, score: &str, band: usize, shown: usize, count: usize) {
        _ = writeln!(
            self.0,
            "<h2 id=\"band{band}\">{score} {} <small>{shown} of {count}</small></h2>",
            band_name(band)
        );
    }

    /// Adds two texts side by side.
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
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}</body></html>", self.0)
    }
}
