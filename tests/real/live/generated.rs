//! Holds `--live` and `--probe` against the real harnesses on generated configurations.
//! `RECONCILE_CONFIGURATIONS` is how many, and `RECONCILE_SEED` the first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::thread;

use serde_json::Value;

use super::generate::{Configuration, generate};
use super::setting::{Harness, Setting, rows, tools_of};
use crate::drivers::Request;

const SAMPLE: u64 = 8;
const THREADS: usize = 2;

/// The first request of each session. None if it does not start.
type Truth = BTreeMap<Option<String>, Option<Request>>;

#[derive(Debug, Default)]
struct Figures {
    ordinary: usize,
    unusual: usize,
    rows: usize,
    live_rows_from_files: usize,
    live_unknown: Vec<String>,
    live_wrong: Vec<String>,
    probe_false_yes: Vec<String>,
    probe_false_no: Vec<String>,
    probe_unknown_ordinary: Vec<String>,
    probe_unknown_unusual: usize,
}

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect("the variable is a number"))
}

fn is_offered(setting: &Setting, truth: &Truth, row: &Value) -> bool {
    let mut tool = row["tool"].as_str().unwrap().to_owned();
    if setting.harness == Harness::Pi {
        tool = tool.replace('-', "_");
    }
    let request = &truth[&row["agent"].as_str().map(str::to_owned)];
    request.as_ref().is_some_and(|request| request.offers(&tool))
}

/// Whether the row says that all is as the policy wants, and whether that is so. None for "unknown".
fn claim(setting: &Setting, truth: &Truth, row: &Value) -> Option<(bool, bool)> {
    let is_withheld = row.get("except").is_some();
    let starts = truth[&row["agent"].as_str().map(str::to_owned)].is_some();
    // What an agent that does not start would have held, no request can show.
    if is_withheld && !starts {
        return Some((true, true));
    }
    let (said, real) = (row["offered"] == true, is_offered(setting, truth, row));
    (row["certain"] == true).then_some((said != is_withheld, real != is_withheld))
}

fn examine(seed: u64, figures: &Mutex<Figures>) {
    let Configuration { setting, oddity } = generate(seed);
    let (live, probe) = (setting.doctor("--live").json(), setting.doctor("--probe").json());
    assert!(!rows(&live).is_empty(), "seed {seed} has no rows: {live:#}");
    let agents: BTreeSet<_> =
        rows(&live).iter().map(|row| row["agent"].as_str().map(str::to_owned)).collect();
    let ask = |agent: Option<String>| (agent.clone(), setting.request(agent.as_deref()));
    let truth: Truth = agents.into_iter().map(ask).collect();

    let label = format!("seed {seed}, {:?}, {}", setting.harness, oddity.unwrap_or("ordinary"));
    let about = |row: &Value| {
        let reason = row["cause"]["message"].as_str().or(row["doubt"]["message"].as_str());
        format!("{label}: {} for {}: {}", row["tool"], row["agent"], reason.unwrap_or("as wanted"))
    };
    let mut figures = figures.lock().unwrap();
    figures.ordinary += usize::from(oddity.is_none());
    figures.unusual += usize::from(oddity.is_some());
    for (agent, request) in &truth {
        let real: Option<BTreeSet<_>> = request.as_ref().map(|request| request.tools().into_iter().collect());
        let said = tools_of(&live, agent.as_deref());
        if said != real {
            figures.live_wrong.push(format!("{label}: {agent:?} has {real:?}, not {said:?}"));
        }
    }
    for row in rows(&live) {
        figures.rows += 1;
        figures.live_rows_from_files += usize::from(row["observed"] == false);
        match claim(&setting, &truth, row) {
            None => figures.live_unknown.push(about(row)),
            Some((said, real)) if said != real => figures.live_wrong.push(about(row)),
            Some(_) => {}
        }
    }
    for row in rows(&probe) {
        match claim(&setting, &truth, row) {
            Some((true, false)) => figures.probe_false_yes.push(about(row)),
            Some((false, true)) => figures.probe_false_no.push(about(row)),
            _ => {}
        }
    }
    match (rows(&probe).into_iter().find(|row| row["certain"] == false), oddity) {
        (Some(row), None) => figures.probe_unknown_ordinary.push(about(row)),
        (Some(_), Some(_)) => figures.probe_unknown_unusual += 1,
        (None, _) => {}
    }
}

#[test]
#[ignore = "needs Claude Code, DSH and Pi: tests/real/run.sh"]
fn live_equals_the_real_harness_and_the_probe_gives_no_false_yes() {
    let first = number("RECONCILE_SEED", 0);
    let seeds = Mutex::new(first..first + number("RECONCILE_CONFIGURATIONS", SAMPLE));
    let next = || seeds.lock().unwrap().next();
    let figures = Mutex::new(Figures::default());
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| std::iter::from_fn(next).for_each(|seed| examine(seed, &figures)));
        }
    });

    let figures = figures.into_inner().unwrap();
    println!("{figures:#?}");
    assert!(figures.live_wrong.is_empty() && figures.live_unknown.is_empty());
    assert!(figures.probe_false_yes.is_empty());
    assert!(figures.probe_unknown_ordinary.len() * 20 < figures.ordinary.max(1));
}
