//! A job in its steps, for a model that is made only after the folder has been claimed.

use formats::RunFolder;
use serde::Serialize;

use crate::console::Console;
use crate::course::fit_from;
use crate::ranks::from_leader;
use crate::{Error, Fit, Job, Journal, Record, Subject, leads};

/// A [`Job`] under way. [`fit`](crate::fit) takes these steps in order: `begin`, `finished`, `sample`, `finish`.
///
/// A session that ends with nothing to resume leaves no record behind.
pub struct Session<'a> {
    job: Job<'a>,
    /// Only the leading rank has one.
    folder: Option<RunFolder>,
    is_finished: bool,
    console: Console,
}

impl<'a> Session<'a> {
    /// Claims the job's folder. Unless the job resumes a run, `model` is recorded there as what is to be fitted.
    ///
    /// # Errors
    /// If the options make no sense, or the folder cannot be written, is in use, or holds another run.
    pub fn begin(job: Job<'a>, model: &impl Serialize) -> Result<Self, Error> {
        job.options.check()?;
        if job
            .ranks
            .is_some_and(|cluster| !cluster.all_agree(format!("{:?}", job.folder).as_bytes()))
        {
            return Err(Error::RanksDiffer("their folders"));
        }
        let path = job.folder.as_ref().filter(|_| leads(job.ranks));
        let claim = |path| {
            if job.resumes {
                RunFolder::open(path)
            } else {
                RunFolder::create(path, job.force)
            }
        };
        let folder = path.map(claim).transpose();
        let is_finished = job.resumes && path.is_some_and(|path| RunFolder::is_finished(path));
        // The others must not be left waiting for a leader that has failed or has nothing to do.
        let word = from_leader(
            job.ranks,
            folder
                .as_ref()
                .map(|_| is_finished)
                .map_err(ToString::to_string),
        )?;
        let session = Self {
            folder: folder?,
            is_finished: word.map_err(|problem| formats::Error::File {
                file: "on rank 0".into(),
                problem,
            })?,
            console: Console::new(job.shown && leads(job.ranks)),
            job,
        };
        if !session.job.resumes {
            session.describe(model)?;
        }
        Ok(session)
    }

    /// The folder, on the rank that writes it.
    pub fn folder(&self) -> Option<&RunFolder> {
        self.folder.as_ref()
    }

    /// The fit, if the run that is resumed was finished already.
    ///
    /// # Errors
    /// As [`Fit::open`].
    pub fn finished(&self) -> Result<Option<Fit>, Error> {
        self.job
            .folder
            .as_ref()
            .filter(|_| self.is_finished)
            .map(Fit::open)
            .transpose()
    }

    /// Records `model` anew, once more is known of it.
    ///
    /// # Errors
    /// If the record cannot be written.
    pub fn describe(&self, model: &impl Serialize) -> Result<(), Error> {
        let record = Record::new(self.job.options.clone(), self.job.checkpoint_seconds, model);
        Ok(self
            .folder
            .as_ref()
            .map_or(Ok(()), |folder| folder.write_record(&record))?)
    }

    /// Runs `print` with the progress bar out of the way.
    pub fn aside(&self, print: impl FnOnce()) {
        self.console.aside(print);
    }

    /// Samples `model`, from the folder's checkpoint if it has one.
    ///
    /// # Errors
    /// As [`fit`](crate::fit).
    pub fn sample(&mut self, model: &dyn Subject) -> Result<Fit, Error> {
        let job = &self.job;
        let journal = (self.folder.as_ref())
            .map(|folder| Journal::every(folder, job.checkpoint_seconds))
            .transpose()?;
        let listens = job.stops_on_signals && (journal.is_some() || job.ranks.is_some());
        let mut supervisor = self.console.supervise(journal, listens)?;
        let mut fit = fit_from(
            model,
            &job.options,
            job.start.clone(),
            &mut supervisor,
            job.ranks,
        )?;
        if self.folder.is_some() {
            fit.check(model);
        }
        Ok(fit)
    }

    /// Writes the results, if there is a folder.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn finish(self, fit: &Fit) -> Result<(), Error> {
        self.folder
            .as_ref()
            .map_or(Ok(()), |folder| fit.write(folder))
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if let Some(folder) = self.folder.as_ref().filter(|_| !self.job.resumes) {
            folder.withdraw();
        }
    }
}
