//! From the decisions to the outputs in their places: what may be replaced, and in which order.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::destination::Destination;
use super::drafts::Drafts;
use super::outputs::{Destinations, Outputs};
use super::replacing::{EarlierFiles, Replacing};
use super::selection::{Selection, Share};
use super::sink::Sink;
use super::unfinished::{Unfinished, mark_new_output};
use super::writing::Writing;
use crate::documents::notice::{Notice, Place};
use crate::documents::options::DocumentOptions;
use crate::documents::read::fields::Fields;
use crate::documents::read::source::Splitting;
use crate::documents::read::sources::Sources;
use crate::support::progress::{Meter, Stage};
use crate::{Options, Result};

/// What the kept documents are.
#[derive(Clone, Copy, PartialEq)]
pub enum Kept {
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

/// Outputs that may be written.
pub struct Publication<'a> {
    decided: Decided<'a>,
    /// For the audit and the report too.
    pub drafts: Drafts,
    earlier_removed: EarlierFiles,
    unfinished: Option<Unfinished>,
    /// Whether a run before this one may have cleaned the input in place, all or part of it.
    is_repeat: bool,
}

/// Outputs that are in their places, of a run that may still have a batch to remember.
#[must_use]
pub struct Published {
    marks: Vec<PathBuf>,
}

impl Published {
    pub fn finish(self) {
        // One that stays only makes a later run take more care.
        self.marks.into_iter().for_each(|mark| _ = std::fs::remove_file(mark));
    }
}

impl Decided<'_> {
    fn meter(&self, stage: Stage, total: Option<u64>) -> Meter<'_> {
        Meter::new(self.options.observer.as_deref(), stage, total)
    }

    fn check_unchanged(&self) -> Result<()> {
        let Destinations { kept, removed, .. } = self.destinations;
        let mut read =
            self.sources.with(Splitting::is_read).filter(|_| kept.is_some() || removed.is_some());
        read.try_for_each(|source| source?.check_unchanged())
    }

    /// In place, to leave out what was not checked would destroy it.
    fn refuse_unchecked_in_place(&self) -> Result<()> {
        let cause = "it could not all be checked, and in place nothing can be left out; mend it, or write to a new place";
        if let Some((place, _)) = &self.sources.first_unreadable {
            return Err(place.invalid(cause));
        }
        for source in self.sources.with(Splitting::is_read) {
            let source = source?;
            if self.selection.loses_unchecked(&source) {
                return Err(source.place.invalid(cause));
            }
        }
        Ok(())
    }
}

impl<'a> Publication<'a> {
    /// Refuses outputs that would destroy a record, or leave one that is not clean.
    pub fn new(decided: Decided<'a>, kept: Kept) -> Result<Self> {
        let Decided { sources, fields, selection, destinations, .. } = decided;
        decided.check_unchanged()?;
        let meter = &decided.meter(Stage::Checking, None);
        let replacing = Replacing { sources, fields, selection, meter };
        match (kept, &destinations.kept) {
            (Kept::Irreplaceable { .. }, Some(output)) => replacing.refuse_to_lose_kept(output)?,
            (Kept::Clean, Some(output)) => {
                if destinations.is_in_place {
                    decided.refuse_unchecked_in_place()?;
                }
                replacing.refuse_to_leave_unclean(output)?;
            }
            _ => {}
        }
        let record = decided.outputs.record_of_removals().filter(|_| destinations.is_in_place);
        let unfinished =
            record.map(|record| Unfinished::new(record, sources, selection)).transpose()?;
        let is_new_batch = kept == Kept::Irreplaceable { is_new_batch: true };
        let is_repeat = unfinished
            .as_ref()
            .is_some_and(|mark| mark.was_begun() || !selection.has_removed() && !is_new_batch);
        let is_output_stored =
            destinations.kept.as_ref().is_some_and(|kept| Sink::of(&kept.path) == Sink::File);
        let earlier_removed = match &destinations.removed {
            Some(removed) => replacing.earlier_removed(removed, is_repeat, is_output_stored)?,
            None => EarlierFiles::new(),
        };
        Ok(Self { decided, drafts: Drafts::default(), earlier_removed, unfinished, is_repeat })
    }

    /// Whether the audit or report at `path` is to be written. That of a run which has removed more stays.
    pub fn is_due(&self, path: &Path) -> bool {
        let stays = self.is_repeat && Sink::of(path) == Sink::File && path.exists();
        if stays {
            self.decided.layout.notify(Notice::LeftFromEarlierRun(Place::of_file(path)));
        }
        !stays
    }

    /// Writes the documents, and then puts everything in its place.
    pub fn publish(self) -> Result<Published> {
        let Decided { sources, fields, selection, layout, options, inputs, destinations, outputs } =
            self.decided;
        let Destinations { kept, removed, .. } = destinations;
        if let Some(mark) = self.unfinished.as_ref().filter(|_| !self.is_repeat) {
            mark.write(&self.drafts)?;
        }
        let total = selection.documents() * kept.iter().chain(removed).count();
        let of_removed = Drafts::default();
        let writing = Writing {
            drafts: &self.drafts,
            layout,
            fields,
            sources,
            selection,
            share: Share::Kept,
            earlier: &EarlierFiles::new(),
            threads: options.thread_count(),
            meter: &self.decided.meter(Stage::Writing, Some(total as u64)),
        };
        kept.iter().try_for_each(|kept| writing.write(kept))?;
        if let Some(removed) = removed {
            Writing {
                drafts: &of_removed,
                share: Share::Removed,
                earlier: &self.earlier_removed,
                ..writing
            }
            .write(removed)?;
            self.tell_of_earlier(removed);
        }
        self.decided.check_unchanged()?;
        if !outputs.is_empty() {
            self.decided.meter(Stage::Committing, None).advance(0)?;
        }
        let mut marks =
            Vec::from_iter(outputs.files().flat_map(|file| mark_new_output(file, inputs)));
        marks.extend(self.unfinished.map(|mark| mark.path));
        // The removed documents come first, so that a kill loses none.
        for (drafts, destination) in [(of_removed, removed), (self.drafts, kept)] {
            let new_folder =
                destination.as_ref().filter(|place| place.is_folder && !place.path.exists());
            drafts.publish(new_folder.map(|folder| &*folder.path), inputs)?;
        }
        Ok(Published { marks })
    }

    fn tell_of_earlier(&self, removed: &Destination) {
        let place = Place::of_file(&removed.path);
        if self.earlier_removed.values().any(|earlier| !earlier.is_complete) {
            self.decided.layout.notify(Notice::AddedTo(place));
        } else if !self.earlier_removed.is_empty() {
            self.decided.layout.notify(Notice::LeftFromEarlierRun(place));
        }
    }
}
