//! Run folders: interrupted, finished, foreign and shared between ranks.

use std::fs;
use std::path::Path;
use std::sync::{Barrier, Mutex};

use formats::RunFolder;
use inference::{
    Cluster, Error, Fit, Journal, Options, Order, Sampler, Snapshot, Status, Subject, Supervisor,
};

use crate::{normal, normal_data};

/// Saves through its journal and stops, once the chains have kept some draws.
struct Stopper<'a>(Journal<'a>);

impl Supervisor for Stopper<'_> {
    fn after_round(&mut self, status: Status) -> Order {
        if status.progress.draws >= 100 {
            Order::SaveAndStop
        } else {
            Order::Continue
        }
    }

    fn save(&mut self, snapshot: Snapshot) -> Result<(), Error> {
        self.0.save(snapshot)
    }
}

/// Leaves in `path` what a killed run would, with the record of the finished one in `whole`.
fn interrupt(model: &dyn Subject, options: &Options, whole: &Path, path: &Path) {
    let folder = RunFolder::create(path, false).unwrap();
    let mut stopper = Stopper(Journal::every(&folder, 0.0).unwrap());
    assert!(matches!(
        inference::fit_supervised(model, options, &mut stopper, None),
        Err(Error::Interrupted)
    ));
    fs::copy(whole.join("run.json"), path.join("run.json")).unwrap();
}

#[test]
fn the_same_call_finishes_an_interrupted_run_and_reads_a_finished_one() {
    let y = normal_data(300, 1);
    let model = normal(&y, 1.0);
    for sampler in [Sampler::Nuts, Sampler::Sg] {
        let (place, options) = (
            tempfile::tempdir().unwrap(),
            Options {
                sampler,
                ..Options::new(1)
            },
        );
        let [first, second] = ["whole", "cut"].map(|name| place.path().join(name));
        let whole = inference::fit(&model, options.clone().out(&first)).unwrap();
        interrupt(&model, &options, &first, &second);
        assert!(matches!(Fit::open(&second), Err(Error::Unfinished(_))));
        for _ in 0..2 {
            let again = inference::fit(&model, options.clone().out(&second)).unwrap();
            assert!(again.draws.chains() == whole.draws.chains() && again.summary == whole.summary);
            assert_eq!(again.draws.facts.bias, whole.draws.facts.bias);
            assert_eq!(again.rows_visited, whole.rows_visited);
        }
    }
}

#[test]
fn a_run_of_other_data_or_options_is_replaced_only_by_force() {
    let (place, mut y) = (tempfile::tempdir().unwrap(), normal_data(300, 1));
    let first = inference::fit(&normal(&y, 1.0), Options::new(1).out(place.path())).unwrap();
    let is_refused = |outcome| matches!(outcome, Err(Error::File(formats::Error::RunExists(_))));
    assert!(is_refused(inference::fit(
        &normal(&y, 1.0),
        Options::new(2).out(place.path())
    )));
    y[7] += 1e-3;
    assert!(is_refused(inference::fit(
        &normal(&y, 1.0),
        Options::new(1).out(place.path())
    )));
    assert!(inference::fit(&normal(&y, 2.0), Options::new(1).out(place.path()).force()).is_err());
    assert_eq!(Fit::open(place.path()).unwrap().summary, first.summary);
    let second =
        inference::fit(&normal(&y, 1.0), Options::new(1).out(place.path()).force()).unwrap();
    assert!(
        second.summary != first.summary
            && Fit::open(place.path()).unwrap().summary == second.summary
    );
}

#[test]
fn the_draws_in_another_versions_checkpoint_are_kept_and_the_chains_warm_up_again() {
    let (place, y) = (tempfile::tempdir().unwrap(), normal_data(300, 1));
    let (model, options) = (
        normal(&y, 1.0),
        Options {
            draws: Some(600),
            ..Options::new(1)
        },
    );
    let [first, second] = ["whole", "cut"].map(|name| place.path().join(name));
    let whole = inference::fit(&model, options.clone().out(&first)).unwrap();
    interrupt(&model, &options, &first, &second);

    // The layout that the manual gives, with a kernel part that no version can read.
    type Layout = (
        String,
        Vec<(usize, Vec<f64>, Vec<f64>)>,
        Vec<Vec<f64>>,
        String,
        Option<Vec<u8>>,
    );
    let folder = RunFolder::open(&second).unwrap();
    let (request, kept, positions, ..): Layout =
        postcard::from_bytes(&folder.read_checkpoint().unwrap().unwrap().1).unwrap();
    let foreign: Layout = (
        request,
        kept,
        positions,
        "9.9.9/9".into(),
        Some(vec![255; 9]),
    );
    folder
        .write_checkpoint(&postcard::to_stdvec(&foreign).unwrap())
        .unwrap();
    drop(folder);

    let fit = inference::fit(&model, options.out(&second)).unwrap();
    assert!(
        fit.summary.verdict.ok && fit.draws.draws_per_chain() == 600,
        "{fit}"
    );
    let (ours, theirs) = (&fit.draws.chains()[3], &whole.draws.chains()[3]);
    assert!(ours.row(99) == theirs.row(99) && ours.row(100) != theirs.row(100));
}

/// One of two threads that stand for ranks.
struct Rank<'a>(usize, &'a Barrier, &'a Mutex<[Vec<u8>; 2]>);

impl Cluster for Rank<'_> {
    fn rank(&self) -> usize {
        self.0
    }

    fn size(&self) -> usize {
        2
    }

    fn all_gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.2.lock().unwrap()[self.0] = bytes.to_vec();
        self.1.wait();
        let all = self.2.lock().unwrap().to_vec();
        self.1.wait();
        all
    }

    fn all_sum(&self, _: &mut [f64]) {
        unreachable!("chains over ranks sum nothing");
    }
}

#[test]
fn two_ranks_give_the_fit_of_one() {
    let y = normal_data(300, 1);
    let model = normal(&y, 1.0);
    for sampler in [Sampler::Nuts, Sampler::Sg] {
        let (place, options) = (
            tempfile::tempdir().unwrap(),
            Options {
                sampler,
                ..Options::new(1)
            },
        );
        let alone = inference::fit(&model, options.clone()).unwrap();
        let (barrier, slots) = (Barrier::new(2), Mutex::default());
        let on_rank = |rank| {
            inference::fit(
                &model,
                options
                    .clone()
                    .out(place.path())
                    .on(&Rank(rank, &barrier, &slots)),
            )
            .unwrap()
        };
        let fits = std::thread::scope(|scope| {
            [0, 1]
                .map(|rank| scope.spawn(move || on_rank(rank)))
                .map(|thread| thread.join().unwrap())
        });
        assert!(fits.iter().all(|fit| fit.draws == alone.draws));
        assert_eq!(Fit::open(place.path()).unwrap().summary, alone.summary);
    }
}

#[test]
fn huge_data_hide_no_change_in_the_prior_or_in_what_is_recorded() {
    use inference::laws::{lognormal, normal};
    let folder = tempfile::tempdir().unwrap();
    let fit = |prior_sd: f64, unit: f64| {
        let mut model = inference::Model::builder();
        let (mu, sd) = (
            model.scalar("mu", normal(0.0, prior_sd)),
            model.scalar("sd", lognormal(10.0, 2.0)),
        );
        model.transformed("price", 1, move |x| mcmc::array([x[mu] * unit]));
        model.observe(
            "y",
            Vec::from_iter((0..200).map(|row| 5e6 + 1e5 * f64::from(row % 7))),
            move |x, _| normal(x[mu], x[sd]),
        );
        let options = Options {
            draws: Some(20),
            ..Options::new(1)
        };
        inference::fit(
            &model.build().unwrap(),
            options.out(folder.path().join("run")),
        )
    };
    assert!(fit(1e7, 1.0).is_ok() && fit(1e7, 1.0).is_ok());
    assert!(fit(1e5, 1.0).is_err() && fit(1e7, 100.0).is_err());
}
