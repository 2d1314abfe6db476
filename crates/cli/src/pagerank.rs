//! `ergodic pagerank`: the ranks of a graph's nodes.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use anyhow::bail;
use formats::{GraphForm, GraphOptions, Weights};
use markov::pagerank::{Graph, Settings};
use serde::Serialize;

use crate::file_args::InputArgs;
use crate::output::{Output, Usage, note};
use crate::parsers::{choice, positive};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Args {
    /// An edge list (source target, and perhaps a weight) or a matrix; - is standard input
    file: PathBuf,
    /// The probability of following a link rather than jumping
    #[arg(long, value_name = "D", default_value = "0.85", value_parser = damping)]
    damping: f64,
    /// The most that the ranks' errors may add up to
    #[arg(long, value_name = "T", default_value = "1e-10", value_parser = positive)]
    tolerance: f64,
    /// How many of the highest ranks to show
    #[arg(long, value_name = "N|all", default_value = "20", value_parser = top)]
    top: usize,
    /// Where jumps end: lines of a node and perhaps its weight [default: all nodes alike]
    #[arg(long, value_name = "FILE")]
    teleport: Option<PathBuf>,
    /// Let every edge run both ways
    #[arg(long)]
    undirected: bool,
    /// Let every edge run one way, even if the list calls itself undirected
    #[arg(long, conflicts_with = "undirected")]
    directed: bool,
    /// The column or attribute that holds the weights [default: judged from the file]
    #[arg(long, value_name = "NAME")]
    weights: Option<String>,
    /// Count every edge once
    #[arg(long, conflicts_with = "weights")]
    unweighted: bool,
    /// What the file holds; in a matrix, a row links to a column [default: edges, unless that is in doubt]
    #[arg(long = "input", value_name = "INPUT")]
    #[arg(value_parser = choice(&[("edges", GraphForm::Edges), ("matrix", GraphForm::Matrix)]))]
    form: Option<GraphForm>,
    /// The first row names the columns [default: judged from the file]
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row is an edge
    #[arg(long)]
    no_header: bool,
    #[command(flatten, next_help_heading = "File")]
    input: InputArgs,
}

impl Args {
    fn options(&self) -> GraphOptions {
        GraphOptions {
            format: self.input.format,
            encoding: self.input.encoding.clone(),
            header: (self.header || self.no_header).then_some(self.header),
            undirected: self.undirected,
            directed: self.directed,
            form: self.form,
            weights: match &self.weights {
                Some(name) => Weights::Named(name.clone()),
                None if self.unweighted => Weights::None,
                None => Weights::Judged,
            },
            conventions: self.input.conventions(),
        }
    }
}

fn damping(text: &str) -> Result<f64, &'static str> {
    let damping = text.parse().ok().filter(|value| (0.0..1.0).contains(value));
    damping.ok_or("give a number that is at least 0 and below 1")
}

fn top(text: &str) -> Result<usize, &'static str> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(usize::MAX);
    }
    let count = text.parse().ok().filter(|&count| count > 0);
    count.ok_or("give a positive whole number, or all")
}

#[derive(Serialize)]
struct Ranking<'a> {
    nodes: usize,
    edges: usize,
    damping: f64,
    error_bound: f64,
    ranks: Vec<Rank<'a>>,
}

#[derive(Serialize)]
struct Rank<'a> {
    node: &'a str,
    rank: f64,
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<bool> {
    if args.file == Path::new("-") && args.teleport.as_ref() == Some(&args.file) {
        bail!(Usage(
            "the graph and --teleport cannot both be standard input".into()
        ));
    }
    let options = args.options();
    let list = formats::read_graph(&args.file, &options)?;
    note(&list.reading.to_string());
    list.notes.iter().for_each(|line| note(line));
    let teleport = (args.teleport.as_ref()).map(|path| list.read_node_weights_with(path, &options));
    let settings = Settings {
        damping: args.damping,
        tolerance: args.tolerance,
        teleport: teleport.transpose()?.map(Into::into),
    };
    let graph = Graph::new(list.labels.len(), &list.edges, list.weights.as_deref())?;
    drop((list.edges, list.weights));
    let found = graph.pagerank(&settings)?;
    tracing::debug!(found.passes, found.error_bound, "ranked");

    let ranks = list.labels.iter().zip(found.ranks);
    let mut ranks: Vec<_> = ranks.map(|(node, rank)| Rank { node, rank }).collect();
    // Among equals, shorter labels go first, so that numbers are in order.
    let order = |a: &Rank, b: &Rank| {
        let by_label = || (a.node.len(), a.node).cmp(&(b.node.len(), b.node));
        b.rank.total_cmp(&a.rank).then_with(by_label)
    };
    if args.top < ranks.len() {
        ranks.select_nth_unstable_by(args.top, order);
        ranks.truncate(args.top);
    }
    ranks.sort_unstable_by(order);
    output.print(&Ranking {
        nodes: graph.nodes(),
        edges: list.listed,
        damping: args.damping,
        error_bound: found.error_bound,
        ranks,
    })?;
    Ok(true)
}

impl Display for Ranking<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            nodes,
            edges,
            damping,
            error_bound,
            ranks,
        } = self;
        writeln!(f, "{nodes} nodes, {edges} edges, damping {damping}\n")?;
        let decimals = (-error_bound.log10()).clamp(3.0, 12.0) as usize;
        writeln!(f, "{:<width$}  node", "rank", width = decimals + 2)?;
        for Rank { node, rank } in ranks {
            writeln!(f, "{rank:.decimals$}  {}", diagnostics::printable(node))?;
        }
        if ranks.len() < *nodes {
            writeln!(f, "... and {} more; see --top", nodes - ranks.len())?;
        }
        // Rounded up, so that what is printed is still a bound.
        let unit = 10_f64.powf(error_bound.log10().floor() - 1.0);
        let bound = (error_bound / unit).ceil() * unit;
        write!(
            f,
            "\nBefore rounding for this table, the errors of all ranks add up to at most {bound:.1e}."
        )
    }
}
