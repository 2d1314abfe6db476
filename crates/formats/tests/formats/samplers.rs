//! Draws as each sampler saves them.

use formats::{Axes, Choice, DrawsFile, DrawsOptions, Error, read_draws};
use mc_core::{Draws, Stream};
use ndarray::{Array2, Array3, Axis, ShapeBuilder};

use crate::{file, npy_bytes};

fn read(bytes: impl AsRef<[u8]>, axes: Option<Axes>) -> Result<DrawsFile, Error> {
    read_draws(
        &[file(bytes)],
        &DrawsOptions {
            axes,
            ..Default::default()
        },
    )
}

#[test]
fn bookkeeping_is_no_parameter_and_statistics_get_stans_names() {
    for (sampler, text, parameters, statistics) in [
        (
            "ArviZ",
            r#",chain,draw,"('posterior', 'mu')","('posterior', 'energy[0]', 'A, B')","('log_likelihood', 'y[0]', 0)","('sample_stats', 'diverging')","('sample_stats', 'perf_counter_start')","('sample_stats', 'lp')"
0,0,0,0.5,7.5,-1.5,False,10.5,-3.5
1,0,1,1.5,7.5,-1.5,True,11.5,-4.5
"#,
            "mu energy[0]",
            "divergent__ lp__",
        ),
        (
            "Turing",
            "iteration,chain,mu,lp,n_steps,is_accept,log_density,hamiltonian_energy,numerical_error,step_size,nom_step_size\n501,1,0.5,-3.5,7.0,1.0,-3.5,4.5,0.0,0.3,0.3\n502,1,1.5,-4.5,3.0,1.0,-4.5,5.5,1.0,0.3,0.3\n",
            "mu",
            "lp__ n_leapfrog__ energy__ divergent__ stepsize__",
        ),
        (
            "PyMC",
            "draw,mu,tune,depth,diverging,step_size_bar,warning\n0,9.5,True,2,True,0.3,\n0,0.5,False,2,False,0.3,\n1,1.5,False,3,True,0.3,Energy change is too large\n",
            "mu",
            "treedepth__ divergent__",
        ),
        (
            "NumPyro",
            "mu,diverging,num_steps,potential_energy,accept_prob\n0.5,False,7,3.5,0.9\n1.5,True,3,4.5,0.8\n",
            "mu",
            "divergent__ n_leapfrog__ accept_stat__",
        ),
        (
            "PyStan 2",
            "chain,draw,warmup,mu,lp__\n0,-1,1,9.5,-9\n0,0,0,0.5,-3\n0,1,0,1.5,-4\n",
            "mu",
            "lp__",
        ),
        (
            "CmdStanPy",
            "chain__,iter__,draw__,lp__,mu\n1.0,2.0,2.0,-4,1.5\n1.0,1.0,1.0,-3,0.5\n",
            "mu",
            "lp__",
        ),
        (
            "MrBayes",
            "[ID: 9409050143]\nGen\tLnL\tmu\t\n0\t-5.7e+03\t0.5\t\n500\t-5.6e+03\t1.5\t\n",
            "LnL mu",
            "",
        ),
        (
            "BEAST 1",
            "# BEAST v1.10.4\nstate\tjoint\tmu\n0\t-9.5\t0.5\n1000\t-8.5\t1.5\n",
            "joint mu",
            "",
        ),
        (
            "BEAST 2",
            "#\n#model:\n#<beast>\nSample\tposterior\tmu\t\n0\t-9.5\t0.5\t\n1000\t-8.5\t1.5\t\n",
            "posterior mu",
            "",
        ),
        (
            "RevBayes",
            "Iteration\tReplicate_ID\tPosterior\tmu\n0\t0\t-9.5\t0.5\n1\t1\t-8.5\t1.5\n",
            "Posterior mu",
            "",
        ),
        (
            "R",
            "\"mu\" \"nu\"\n\"1\" 0.5 2\n\"2\" 1.5 3\n",
            "mu nu",
            "",
        ),
        (
            "NumPy",
            "# mu nu\n5.0e-01 2.0e+00\n1.5e+00 3.0e+00\n",
            "mu nu",
            "",
        ),
        // With no sampler's mark beside them, and no rising numbers, these are parameters.
        (
            "none",
            "state,mu,energy,depth,tune\n2,0.5,1.5,3,0.2\n1,1.5,2.5,4,0.7\n",
            "state mu energy depth tune",
            "",
        ),
    ] {
        let draws = read(text, None)
            .unwrap_or_else(|error| panic!("{sampler}: {error}"))
            .draws;
        assert_eq!(draws.names().join(" "), parameters, "{sampler}");
        assert_eq!(
            draws.statistics().names().join(" "),
            statistics,
            "{sampler}"
        );
        assert_eq!(
            draws.pooled("mu").unwrap().to_vec(),
            [0.5, 1.5],
            "{sampler}"
        );
        if let Some(divergent) = draws.statistics().column("divergent__") {
            assert_eq!(divergent[0].to_vec(), [0.0, 1.0], "{sampler}");
        }
    }
    let reading = read("Gen,chain,mu,X\n1,1,0.5,1\n2,1,0.7,2\n", None)
        .unwrap()
        .reading
        .to_string();
    assert_eq!(
        reading,
        "Read 1 chain from a table; chains by: chain; draws ordered by: Gen; parameters: mu; left out: X."
    );
}

#[test]
fn two_runs_pasted_together_are_not_one_chain() {
    let rows = String::from_iter((0..40).map(|row| format!("{}\t0.{row}\n", row % 20 * 1000)));
    let refusal = read(format!("state\tmu\n{rows}"), None)
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("column named chain"), "{refusal}");
}

/// Slowly moving chains, indexed by (chain, draw, parameter).
fn walks(chains: usize, draws: usize) -> Array3<f64> {
    let mut rng = Stream::new(1, 0);
    let mut values = Array3::from_shape_simple_fn((chains, draws, 2), || rng.normal());
    values.accumulate_axis_inplace(Axis(1), |&before, now| *now = 0.95 * before + 0.3 * *now);
    values
}

#[test]
fn an_array_whose_draws_may_come_first_needs_its_axes_named() {
    // The second has more walkers than steps, so its shape alone gives no cause for doubt.
    for (chains, draws) in [(32, 3000), (200, 100)] {
        let values = walks(chains, draws);
        let expected = Draws::from_array(values.view()).unwrap();
        assert_eq!(
            read(npy_bytes(&values), Some(Axes::ChainDraw))
                .unwrap()
                .draws,
            expected
        );
        assert_eq!(read(npy_bytes(&values), None).is_ok(), chains < draws);
        for fortran in [false, true] {
            let swapped = Array3::from_shape_fn((draws, chains, 2).set_f(fortran), |(d, c, p)| {
                values[[c, d, p]]
            });
            assert_eq!(
                read(npy_bytes(&swapped), None).unwrap_err().choice(),
                Some(Choice::Axes)
            );
            assert_eq!(
                read(npy_bytes(&swapped), Some(Axes::DrawChain))
                    .unwrap()
                    .draws,
                expected
            );
        }
    }
    let one = Array2::from_shape_fn((2, 3), |(chain, draw)| (3 * chain + draw) as f64);
    assert_eq!(
        read(npy_bytes(&one), None).unwrap_err().choice(),
        Some(Choice::Axes)
    );
    for (bytes, axes) in [
        (npy_bytes(&one), Axes::ChainDraw),
        (npy_bytes(&one.t()), Axes::DrawChain),
    ] {
        assert_eq!(
            read(bytes, Some(axes))
                .unwrap()
                .draws
                .pooled("x[1]")
                .unwrap()
                .to_vec(),
            [0., 1., 2., 3., 4., 5.]
        );
    }
}
