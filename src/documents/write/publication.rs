//! From the decisions to the published outputs: what may be replaced, and in which order.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::audit;
use super::destination::{Destination, Destinations};
use super::drafts::Drafts;
use super::outputs::{AuditFile, Outputs};
use super::replacing::{EarlierFiles, Replacing};
use super::selection::{Fate, Selection};
use super::sink::{OutputFile, is_on_disk};
use super::unfinished::{CleaningMark, mark_new_output};
use super::writing::Writing;
use crate::dedup::Decisions;
use crate::documents::labels::Labels;
use crate::documents::notice::{Location, Notice};
use crate::documents::options::DocumentOptions;
use crate::documents::read::fields::Fields;
use crate::documents::read::source::Splitting;
use crate::documents::read::sources::Sources;
use crate::support::progress::{Meter, Stage};
use crate::{Options, Result};

/// What the kept documents are, which decides what an earlier output must be protected from.
#[derive(Clone, Copy, PartialEq)]
pub enum KeptKind {
    /// They can be made again from the input.
    Ordinary,
    /// They depend on what an index remembers.
    Irreplaceable { is_new_batch: bool },
    /// They are said to be free of the references.
    Clean,
}

/// All that has been read and decided.
pub struct Decided<'a> {
    pub inputs: &'a [PathBuf],
    pub sources: &'a Sources,
    pub fields: &'a Arc<Fields>,
    pub selection: &'a Selection,
    pub outputs: &'a Outputs,
    pub destinations: &'a Destinations,
    pub layout: &'a DocumentOptions,
    pub options: &'a Options,
}

impl Decided<'_> {
    fn meter(&self, stage: Stage, total: Option<u64>) -> Meter<'_> {
        Meter::new(self.options.observer.as_deref(), stage, total)
    }

    /// Fails if documents are to be copied from a source that has changed since it was found.
    fn check_unchanged(&self) -> Result<()> {
        if self.destinations.kept.is_some() || self.destinations.removed.is_some() {
            for source in self.sources.with(Splitting::is_read) {
                source?.check_unchanged()?;
            }
        }
        Ok(())
    }

    /// Refuses to write the kept documents where that would lose a record or leave an unclean one.
    fn check_kept(&self, kind: KeptKind, replacing: &Replacing) -> Result<()> {
        let Some(output) = &self.destinations.kept else { return Ok(()) };
        match kind {
            KeptKind::Ordinary => Ok(()),
            KeptKind::Irreplaceable { .. } => replacing.refuse_to_lose_kept(output),
            KeptKind::Clean => {
                if self.destinations.is_in_place {
                    self.refuse_unchecked_in_place()?;
                }
                replacing.refuse_to_leave_unclean(output)
            }
        }
    }

    /// In place, to leave out what was not checked would destroy it.
    fn refuse_unchecked_in_place(&self) -> Result<()> {
        let cause = "it could not all be checked, and in place nothing can be left out; mend it, or write to a new place";
        if let Some((location, _)) = &self.sources.first_unreadable {
            return Err(location.invalid(cause));
        }
        for source in self.sources.with(Splitting::is_read) {
            let source = source?;
            if self.selection.loses_unchecked(&source) {
                return Err(source.location.invalid(cause));
            }
        }
        Ok(())
    }

    /// Only a run that cleans in place and keeps a record of its removals has such a mark.
    fn cleaning_mark(&self) -> Result<Option<CleaningMark>> {
        match self.outputs.record_of_removals() {
            Some(record) if self.destinations.is_in_place => {
                CleaningMark::new(record, self.sources, self.selection).map(Some)
            }
            _ => Ok(None),
        }
    }
}

/// Outputs that have passed every check, and may be written.
pub struct Publication<'a> {
    decided: Decided<'a>,
    /// The drafts of everything but the removed documents.
    drafts: Drafts,
    earlier_removed: EarlierFiles,
    cleaning_mark: Option<CleaningMark>,
    /// Whether a run before this one may have cleaned the input in place, all or some of it.
    is_repeat: bool,
}

impl<'a> Publication<'a> {
    /// Refuses outputs that would destroy a record, or leave one that is not clean.
    pub fn new(decided: Decided<'a>, kind: KeptKind) -> Result<Self> {
        let Decided { sources, fields, selection, destinations, .. } = decided;
        decided.check_unchanged()?;
        let meter = &decided.meter(Stage::Checking, None);
        let replacing = Replacing { sources, fields, selection, meter };
        decided.check_kept(kind, &replacing)?;

        let cleaning_mark = decided.cleaning_mark()?;
        let is_new_batch = kind == KeptKind::Irreplaceable { is_new_batch: true };
        let is_repeat = cleaning_mark
            .as_ref()
            .is_some_and(|mark| mark.was_begun() || (!selection.has_removed() && !is_new_batch));

        let is_output_stored =
            destinations.kept.as_ref().is_some_and(|kept| is_on_disk(&kept.path));
        let earlier_removed = match &destinations.removed {
            Some(removed) => replacing.earlier_removed(removed, is_repeat, is_output_stored)?,
            None => EarlierFiles::new(),
        };
        Ok(Self { decided, drafts: Drafts::default(), earlier_removed, cleaning_mark, is_repeat })
    }

    /// Drafts the audit, if one is due.
    pub fn write_audit(&self, decisions: &Decisions, labels: &Labels) -> Result<()> {
        match &self.decided.outputs.audit {
            Some(AuditFile { path, as_json }) if self.is_due(path) => {
                audit::write(path, *as_json, decisions, labels, &self.drafts)
            }
            _ => Ok(()),
        }
    }

    /// Drafts the report, if one is due. Only then is its page made.
    pub fn write_report<P: Display>(&self, page: impl FnOnce() -> Result<P>) -> Result<()> {
        match &self.decided.outputs.report {
            Some(path) if self.is_due(path) => {
                let page = page()?;
                self.drafts.write_text(&OutputFile::named(path), page)
            }
            _ => Ok(()),
        }
    }

    /// Whether the audit or report at `path` is to be written. That of an earlier run which has
    /// removed more stays, and the user hears of it.
    fn is_due(&self, path: &Path) -> bool {
        let stays = self.is_repeat && is_on_disk(path) && path.exists();
        if stays {
            self.decided.layout.notify(Notice::LeftFromEarlierRun(Location::of_file(path)));
        }
        !stays
    }

    /// Drafts the documents, and then moves all drafts to their targets.
    pub fn publish(self) -> Result<Published> {
        let Decided { inputs, destinations, outputs, .. } = self.decided;
        if let Some(mark) = &self.cleaning_mark
            && !self.is_repeat
        {
            mark.write(&self.drafts)?;
        }
        let drafts_of_removed = Drafts::default();
        self.write_documents(&drafts_of_removed)?;

        // These are the last chances to fail or be cancelled with every file as it was.
        self.decided.check_unchanged()?;
        if !outputs.is_empty() {
            self.decided.meter(Stage::Committing, None).advance(0)?;
        }

        let mut marks: Vec<_> =
            outputs.files().filter_map(|file| mark_new_output(file, inputs)).collect();
        marks.extend(self.cleaning_mark.map(|mark| mark.path));

        // The removed documents come first, so that a kill loses none.
        drafts_of_removed.publish(new_folder(destinations.removed.as_ref()), inputs)?;
        self.drafts.publish(new_folder(destinations.kept.as_ref()), inputs)?;
        Ok(Published { marks })
    }

    fn write_documents(&self, drafts_of_removed: &Drafts) -> Result<()> {
        let Decided { sources, fields, selection, layout, options, destinations, .. } =
            self.decided;
        let Destinations { kept, removed, .. } = destinations;
        let total = selection.documents() * kept.iter().chain(removed).count();
        let of_kept = Writing {
            drafts: &self.drafts,
            layout,
            fields,
            sources,
            selection,
            fate: Fate::Kept,
            earlier: &EarlierFiles::new(),
            threads: options.thread_count(),
            meter: &self.decided.meter(Stage::Writing, Some(total as u64)),
        };
        if let Some(kept) = kept {
            of_kept.write(kept)?;
        }
        if let Some(removed) = removed {
            let of_removed = Writing {
                drafts: drafts_of_removed,
                fate: Fate::Removed,
                earlier: &self.earlier_removed,
                ..of_kept
            };
            of_removed.write(removed)?;
            self.tell_of_earlier(removed);
        }
        Ok(())
    }

    fn tell_of_earlier(&self, removed: &Destination) {
        let location = Location::of_file(&removed.path);
        if self.earlier_removed.values().any(|earlier| !earlier.is_complete) {
            self.decided.layout.notify(Notice::AddedTo(location));
        } else if !self.earlier_removed.is_empty() {
            self.decided.layout.notify(Notice::LeftFromEarlierRun(location));
        }
    }
}

/// The path of a destination that is a folder and does not exist yet.
fn new_folder(destination: Option<&Destination>) -> Option<&Path> {
    let Destination { path, is_folder } = destination?;
    (*is_folder && !path.exists()).then_some(path)
}

/// The published outputs of a run that may still have a batch to remember.
#[must_use]
pub struct Published {
    marks: Vec<PathBuf>,
}

impl Published {
    /// Removes the marks which say that the run is unfinished.
    pub fn finish(self) {
        for mark in self.marks {
            // One that stays only makes a later run take more care.
            let _ = std::fs::remove_file(mark);
        }
    }
}
