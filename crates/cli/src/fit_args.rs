//! The flags of `ergodic fit`.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;

use clap::value_parser;
use formats::Format;
use regression::{Family, FitOptions, GradientKind, Precondition, PriorLaw, Sampler, Spec};

use crate::file_args::FileArgs;
use crate::parsers::{choice, positive};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A CSV, Parquet, LIBSVM or .npy table, gzipped or not; - is standard input
    pub(crate) table: PathBuf,
    #[command(flatten, next_help_heading = "Model")]
    model: ModelArgs,
    #[command(flatten, next_help_heading = "File")]
    pub(crate) file: FileArgs,
    #[command(flatten, next_help_heading = "Sampler")]
    pub(crate) sampler: SamplerArgs,
    /// Report the log-loss, and for numbers the RMSE, on these held-out rows
    #[arg(long, value_name = "TABLE", help_heading = "Output")]
    pub(crate) test: Option<PathBuf>,
    /// The probability of the printed intervals [default: 0.9]
    #[arg(long, value_name = "P", value_parser = level, help_heading = "Output")]
    pub(crate) level: Option<f64>,
    /// Write the draws (Stan CSV) and the summary to this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub(crate) out: Option<PathBuf>,
    /// Replace a run that is already in the folder
    #[arg(long, requires = "out", help_heading = "Output")]
    pub(crate) force: bool,
    /// Seconds between checkpoints, from which `ergodic resume` goes on; 0 is after every round
    #[arg(
        long,
        value_name = "SECONDS",
        default_value_t = inference::Journal::DEFAULT_SECONDS,
        requires = "out",
        help_heading = "Output"
    )]
    #[arg(value_parser = |text: &str| if text == "0" { Ok(0.0) } else { positive(text) })]
    pub(crate) checkpoint_every: f64,
}

#[derive(clap::Args)]
struct ModelArgs {
    /// The likelihood
    #[arg(long, value_parser = choice(&Vec::from_iter(Family::all().map(|family| (family.name(), family)))))]
    family: Family,
    /// The model as in R and lme4, such as 'y ~ log(x) * sex + (1 + x | school)'
    #[arg(long, value_name = "F", conflicts_with_all = ["response", "predictors"])]
    formula: Option<String>,
    /// The column to explain; of its two values, the larger is the event [for LIBSVM: the label]
    #[arg(long, value_name = "NAME")]
    response: Option<String>,
    /// The columns to explain it by [default: every other named column]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    predictors: Option<Vec<String>>,
    /// Columns that are not predictors
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Columns of numbers that are categories; text columns are anyway
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    categorical: Vec<String>,
    /// A category's baseline; may be repeated [default: its first level]
    #[arg(long, value_name = "COLUMN=LEVEL", value_parser = reference)]
    reference: Vec<(String, String)>,
    /// For binomial, the column of trials; the response counts successes, or is their share
    #[arg(long, value_name = "NAME", required_if_eq("family", "binomial"))]
    trials: Option<String>,
    /// For ordinal, the response's values from the lowest up; numbers need none
    #[arg(long, value_name = "A,B,C", value_delimiter = ',')]
    order: Vec<String>,
    /// For lognormal and weibull, the column that is 1 where the event was seen and 0 where the time is censored
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// For counts, the column of times or sizes to which the means are proportional
    #[arg(long, value_name = "NAME")]
    exposure: Option<String>,
    /// The column that says how many times each row counts
    #[arg(long, value_name = "NAME")]
    weights: Option<String>,
    /// Drop rows with missing values [default: they are an error]
    #[arg(long)]
    drop_missing: bool,
    /// Leave out the constant term
    #[arg(long)]
    no_intercept: bool,
    /// N(0, S^2) on every coefficient, in the table's units [default: weak priors scaled to the data]
    #[arg(long, value_name = "S", value_parser = positive)]
    prior_sd: Option<f64>,
    /// The prior of a parameter, of a column's levels, or of every sd, cor or cut; may be repeated. LAW is normal(m,s),
    /// student-t(nu,m,s), cauchy(m,s), laplace(m,s), exponential(rate), lognormal(m,s) or lkj(eta)
    #[arg(long, value_name = "NAME=LAW", value_parser = prior)]
    prior: Vec<(String, PriorLaw)>,
}

fn level(text: &str) -> Result<f64, &'static str> {
    let level = text
        .parse()
        .ok()
        .filter(|level| 0.0 < *level && *level < 1.0);
    level.ok_or("it must lie between 0 and 1, as 0.95 does")
}

fn reference(text: &str) -> Result<(String, String), &'static str> {
    let (column, level) = text.split_once('=').ok_or("write it as in sex=Male")?;
    Ok((column.trim().into(), level.into()))
}

fn prior(text: &str) -> Result<(String, PriorLaw), String> {
    // A level's name may hold an equals sign, but no law does.
    let (name, law) = text
        .rsplit_once('=')
        .ok_or("write it as in 'age=normal(0,1)'")?;
    Ok((name.trim().into(), law.parse()?))
}

#[derive(clap::Args)]
pub(crate) struct SamplerArgs {
    /// The sampler
    #[arg(long, default_value = "auto")]
    #[arg(value_parser = choice(&[("auto", Sampler::Auto), ("nuts", Sampler::Nuts), ("mala", Sampler::Mala), ("rwm", Sampler::Rwm), ("sg", Sampler::Sg), ("sgld", Sampler::Sgld), ("sghmc", Sampler::Sghmc), ("sgnht", Sampler::Sgnht), ("subsampled", Sampler::Subsampled), ("collapsed", Sampler::Collapsed), ("grouped", Sampler::Grouped)]))]
    sampler: Sampler,
    /// Run until every bulk ESS reaches this, or 100 times as many draws are kept
    #[arg(long, value_name = "N", default_value_t = 1000.0, value_parser = positive, conflicts_with = "draws")]
    ess: f64,
    /// Keep exactly this many draws from each chain instead
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    draws: Option<u64>,
    /// Steps of warm-up in each chain [default: chosen]
    #[arg(long, value_name = "N")]
    warmup: Option<u64>,
    /// Steps for each kept draw [default: chosen]
    #[arg(long, value_name = "K", value_parser = value_parser!(u64).range(1..))]
    thin: Option<u64>,
    /// Independent chains
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    chains: u32,
    /// The seed of all random numbers [default: a fresh one, which is reported]
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
    /// The bias allowed to a stochastic-gradient sampler, in sds
    #[arg(long, value_name = "T", default_value_t = 0.1, value_parser = positive)]
    tolerance: f64,
    /// The Langevin step h, NUTS's leapfrog step, or the sd of a random walk's proposal [default: chosen]
    #[arg(long, value_name = "H", value_parser = positive)]
    step_size: Option<f64>,
    /// Rows in a minibatch [default: chosen]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    batch_size: Option<u32>,
    /// Minibatch gradients, plain, with control variates, or those and rows picked by leverage [default: preferential]
    #[arg(long, value_parser = choice(&[("plain", GradientKind::Plain), ("cv", GradientKind::ControlVariates), ("preferential", GradientKind::Preferential)]))]
    gradient: Option<GradientKind>,
    /// The coordinates of a step; with none, the table's own units [default: dense]
    #[arg(long)]
    #[arg(value_parser = choice(&[("none", Precondition::None), ("diagonal", Precondition::Diagonal), ("dense", Precondition::Dense)]))]
    precondition: Option<Precondition>,
}

impl Args {
    pub(crate) fn spec(&self) -> anyhow::Result<Spec> {
        let model = &self.model;
        let by_name = Format::from_name(&self.table.to_string_lossy());
        let label = (self.file.options().format.unwrap_or(by_name) == Format::Libsvm)
            .then_some(formats::LIBSVM_LABEL);
        let plain = match (&model.formula, model.response.as_deref().or(label)) {
            (Some(formula), _) => Spec::from_formula(model.family, formula)?,
            (None, Some(response)) => Spec::new(model.family, response),
            (None, None) => anyhow::bail!(crate::output::Usage(
                "name the column to explain with --response NAME or --formula F, or pass --format libsvm for LIBSVM text".into()
            )),
        };
        Ok(Spec {
            predictors: model.predictors.clone(),
            exclude: model.exclude.clone(),
            categorical: model.categorical.clone(),
            exposure: model.exposure.clone(),
            weights: model.weights.clone(),
            drop_missing: model.drop_missing,
            intercept: !model.no_intercept,
            prior_sd: model.prior_sd,
            references: model.reference.clone(),
            priors: model.prior.clone(),
            trials: model.trials.clone(),
            event: model.event.clone(),
            order: model.order.clone(),
            ..plain
        })
    }
}

impl SamplerArgs {
    pub(crate) fn options(&self) -> Result<FitOptions, crate::output::Usage> {
        let options = FitOptions {
            sampler: self.sampler,
            // Short enough to type, and to pass through any JSON reader unharmed.
            seed: self
                .seed
                .unwrap_or_else(|| RandomState::new().hash_one(()) % 1_000_000_000),
            chains: self.chains as usize,
            ess: self.ess,
            draws: self.draws,
            warmup: self.warmup,
            thin: self.thin,
            step_size: self.step_size,
            batch_size: self.batch_size.map(|size| size as usize),
            gradient: self.gradient,
            precondition: self.precondition,
            tolerance: self.tolerance,
        };
        options.check().map_err(|cause| {
            crate::output::Usage(format!("{cause}; {}", crate::hints::flags(cause)))
        })?;
        Ok(options)
    }
}
