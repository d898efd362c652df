//! A report as one page, with no script and nothing to fetch.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde_json::json;

use crate::Report;

pub fn page(report: &Report) -> anyhow::Result<String> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("percent", |share: f64| format!("{:.0}%", share * 100.0));
    templates.add_filter("seconds", |millis: f64| format!("{:.1} s", millis / 1000.0));
    templates.add_filter("link", |path: &str| {
        path.replace('%', "%25").replace('#', "%23").replace('?', "%3F")
    });
    // Its name's ending has every value escaped.
    templates.add_template("page.html", include_str!("page.html"))?;
    let times = report.by_task.iter().flat_map(|row| &row.samples).map(|it| it.ttlt_ms);
    let facts = json!({
        "report": report,
        "lines": report.summary.lines(),
        "other_lines": report.against.as_ref().map(|it| it.summary.lines()),
        "comparison": report.against.as_ref().map(|it| it.sentence()),
        "longest_ms": times.fold(1, u64::max),
    });
    Ok(templates.get_template("page.html")?.render(Value::from(Serde(&facts)))?)
}
