//! The real router on simulated deployments, beside an oracle; then on real llama-servers.

mod figures;
mod llama;
mod policy;
mod scenario;
mod server;

use anyhow::ensure;

use self::figures::{
    after_mishap, against_oracle, overload, quantile, recovery, seconds_after_mishap, sent_far,
    stall,
};
use self::policy::Policy;
use self::scenario::{Mishap, Scenario};

use crate::build;

const SEEDS: u64 = 10;

pub fn run() -> anyhow::Result<()> {
    let mut table = Table { seeds: SEEDS, misses: Vec::new() };
    simulate(&Scenario::STANDARD, &mut table)?;
    println!("A real llama-server:");
    let (engine, runtime) = (build::engine()?, tokio::runtime::Runtime::new()?);
    for slots in [1, 2, 4] {
        let limit = runtime.block_on(llama::learned_limit(&engine, slots))?;
        let error = limit.map_or(f64::INFINITY, |limit| u64::from(limit).abs_diff(slots) as f64);
        table.at_most(&format!("{slots} slots: the learned limit's error"), error, 1.0);
    }
    ensure!(table.misses.is_empty(), "missed: {}", table.misses.join("; "));
    Ok(())
}

fn simulate(standard: &Scenario, table: &mut Table) -> anyhow::Result<()> {
    println!("p95 time to first token, over the oracle's:");
    let policies = [Policy::RoundRobin, Policy::LeastConnections, Policy::Router];
    for (name, scenario, most) in [
        ("half speed when full", *standard, 1.15),
        ("fixed slots", Scenario { slowdown: 1.0, ..*standard }, 1.15),
        ("30% noise", Scenario { noise: 0.3, ..*standard }, 1.5),
        ("fixed slots, 30% noise", Scenario { slowdown: 1.0, noise: 0.3, ..*standard }, 1.5),
        (
            "30% noise, replies of any length",
            Scenario { noise: 0.3, reply_spread: 1.0, ..*standard },
            1.5,
        ),
    ] {
        let [in_turn, least, router] =
            table.medians(|seed| against_oracle(&scenario, policies, seed))?;
        println!("  {name}: round-robin {in_turn:.0}, least connections {least:.2}");
        table.at_most(&format!("{name}: router"), router, most);
    }

    println!("The largest deployment changes, halfway through 65% load:");
    let calm = Scenario { load: 0.65, ..*standard };
    for (name, calm) in [("half speed", calm), ("fixed slots", Scenario { slowdown: 1.0, ..calm })]
    {
        let halved = Scenario { mishap: Some(Mishap::Resize(8)), ..calm };
        let [seconds, ratio] = table.medians(|seed| {
            Ok([recovery(&calm, 8, seed)?, after_mishap(&halved, (10.0, 70.0), seed)?])
        })?;
        table.at_most(&format!("{name}, halved: seconds until its queue has gone"), seconds, 10.0);
        table.at_most(&format!("{name}, halved: p95 of the next minute"), ratio, 1.5);
    }
    let grown = Scenario { load: 1.15, mishap: Some(Mishap::Resize(32)), ..*standard };
    let [ratio] = table.medians(|seed| Ok([seconds_after_mishap(&grown, 120.0, seed)?]))?;
    table.at_most("doubled at 115% load: p95 after two minutes, in seconds", ratio, 2.0);
    let [lost, longest] = table.medians(|seed| stall(&Scenario { load: 0.4, ..calm }, seed))?;
    table.at_most("stalled at 40% load: later requests that fail", lost, 0.0);
    table.at_most("stalled at 40% load: longest wait in seconds", longest, 10.0);

    println!("Two regions of 12 slots:");
    for load in [0.25, 0.6] {
        let regions = Scenario { slots: &[12, 12], far: Some(1), load, ..*standard };
        let [far, needlessly] = table.medians(|seed| sent_far(&regions, seed))?;
        let name = format!("at {:.0}% of the near one's capacity", load * 200.0);
        println!("  {name}: {:.1}% go far", far * 100.0);
        table.at_most(&format!("{name}: % that go far while it has room"), needlessly * 100.0, 2.0);
    }

    println!("Twice the capacity, and a tenth of the arrivals are Tab's:");
    let flood = Scenario { load: 2.0, tab_share: 0.1, ..*standard };
    let [useful, tab, tab_seconds] = table.medians(|seed| overload(&flood, seed))?;
    table.at_least("useful throughput, % of capacity", useful * 100.0, 90.0);
    table.at_least("Tab served within a second, %", tab * 100.0, 95.0);
    println!("  Tab's p95 time to first token: {tab_seconds:.2} s");
    let [_, tab, _] = table.medians(|seed| overload(&Scenario { slots: &[4], ..flood }, seed))?;
    table.at_least("the same on 4 slots: Tab served within a second, %", tab * 100.0, 95.0);
    Ok(())
}

/// Prints each figure beside its target.
struct Table {
    seeds: u64,
    misses: Vec<String>,
}

impl Table {
    fn medians<const N: usize>(
        &self,
        measure: impl Fn(u64) -> anyhow::Result<[f64; N]>,
    ) -> anyhow::Result<[f64; N]> {
        let runs = (1..=self.seeds).map(measure).collect::<anyhow::Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| quantile(runs.iter().map(|it| it[index]).collect(), 0.5)))
    }

    fn at_most(&mut self, name: &str, value: f64, most: f64) {
        self.row(format!("{name}: {value:.2} (at most {most})"), value <= most);
    }

    fn at_least(&mut self, name: &str, value: f64, least: f64) {
        self.row(format!("{name}: {value:.1} (at least {least})"), value >= least);
    }

    fn row(&mut self, row: String, is_met: bool) {
        println!("  {row}");
        self.misses.extend((!is_met).then_some(row));
    }
}

/// Virtual time makes these figures the same on every machine, so a small run can be a test.
#[test]
fn the_router_meets_its_targets_in_simulation() -> anyhow::Result<()> {
    let mut table = Table { seeds: 1, misses: Vec::new() };
    simulate(&Scenario { arrivals: 4000, ..Scenario::STANDARD }, &mut table)?;
    assert_eq!(table.misses, [""; 0]);
    Ok(())
}
