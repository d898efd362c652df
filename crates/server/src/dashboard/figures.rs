//! The page's charts and percentiles. Places are percentages of a chart's width and height.

use std::collections::BTreeMap;

use ibeam_models::Standing;
use serde_json::{Value, json};

use super::speeds::{AtLoad, Average};
use crate::events::{Event, Run};

/// A longer run shows its first ones.
const MOST_STEPS: usize = 40;

pub(super) fn deployment(standing: &Standing, curve: &BTreeMap<u32, AtLoad>) -> Value {
    let highest = curve.keys().copied().chain(standing.limit).fold(standing.in_flight, u32::max);
    let most_load = highest.saturating_add(1 + highest / 8).next_multiple_of(2);
    let across = |load: f64| 100.0 * load / f64::from(most_load);
    let chart = |title: &str, measure: fn(&AtLoad) -> Average| {
        let points =
            curve.iter().map(|(load, at)| (*load, measure(at))).filter(|it| it.1.count > 0);
        let top = round_up(points.clone().map(|it| it.1.value).fold(0.0, f64::max));
        let points = points.map(|(load, Average { count, value })| {
            let (x, y) = (across(load.into()), 100.0 - 100.0 * value / top);
            json!({ "x": x, "y": y, "load": load, "value": value, "count": count })
        });
        json!({ "title": title, "top": top, "points": points.collect::<Value>() })
    };
    json!({
        "name": standing.name,
        "model": standing.model,
        "zone": standing.zone.name(),
        "problem": standing.problem,
        "in_flight": standing.in_flight,
        "limit": standing.limit,
        "most_load": most_load,
        "now": across(standing.in_flight.into()),
        // As the router has it: from half the limit up to the limit.
        "sweet_spot": standing.limit.map(|limit| across(f64::from(limit) / 2.0)),
        "charts": [
            chart("Tokens a second, in one reply", |at| at.tokens_per_second),
            chart("Milliseconds to the first token", |at| at.first_token_ms),
        ],
    })
}

/// To 1, 2 or 5 times a power of ten, and at least 10.
fn round_up(value: f64) -> f64 {
    let power = 10f64.powf(value.max(10.0).log10().floor());
    [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|it| *it >= value).unwrap_or(10.0 * power)
}

/// `None` if there are no times.
pub(super) fn percentiles(name: &str, mut micros: Vec<u64>) -> Option<Value> {
    micros.sort_unstable();
    micros.first()?;
    let times = [50, 95, 99].map(|percent| micros[(micros.len() * percent).div_ceil(100) - 1]);
    Some(json!({ "name": name, "count": micros.len(), "times": times }))
}

pub(super) fn waterfall(Event { time_ms, team, user, what: run }: &Event<String, Run>) -> Value {
    let whole = run.spans.iter().map(|span| span.micros).sum::<u64>().max(run.ttlt_micros).max(1);
    let (part, mut elapsed) = (|micros: u64| 100.0 * micros as f64 / whole as f64, 0);
    let steps = run.spans.chunk_by(|left, right| left.step == right.step).take(MOST_STEPS);
    let steps = steps.map(|spans| {
        let bars = spans.iter().map(|span| {
            elapsed += span.micros;
            let (x, width) = (part(elapsed - span.micros), part(span.micros));
            json!({ "kind": span.kind, "micros": span.micros, "x": x, "width": width })
        });
        json!({ "number": spans[0].step, "bars": bars.collect::<Value>() })
    });
    json!({
        "time_ms": time_ms,
        "team": team,
        "user": user,
        "finished": run.finished,
        "is_background": run.is_background,
        "micros": run.ttlt_micros,
        "steps": steps.collect::<Value>(),
    })
}
